//! Collectives of `f32`, with the sizes and columns of nccl-tests.
//!
//! Rank 0 runs the harness and orders each sample; the other ranks follow its orders. They are
//! threads, unless a launcher started this process as one rank of a job.

mod benchmark;
mod memory;
mod rank;

use std::cell::RefCell;
use std::time::Duration;

use xpu::Device;
use xpu::collectives::{self, Communicator, Job, Options, launch};

use self::benchmark::{BENCHMARKS, Benchmark};
use self::rank::{Buffers, Order, Rank, Task};
use crate::{
    Case, Error, Flag, Precision, Record, Request, Result, Session, Suite, Workload, verify,
};

/// `xpu bench collectives`.
pub const SUITE: Suite = Suite {
    name: "collectives",
    about: "Collective operations between ranks, with nccl-tests' columns",
    help,
    has: |name| BENCHMARKS.iter().any(|it| crate::is_same_name(it.name, name)),
    flags: &[Flag::Ranks],
    peers: &["mpi"],
    default_device: || xpu::open("cpu"),
    run,
};

const SIZES: [usize; 5] = [8, 4 << 10, 64 << 10, 1 << 20, 16 << 20];
const MOST_BYTES: usize = 1 << 30;

fn help() -> String {
    let names: Vec<_> = BENCHMARKS.iter().map(|it| it.name).collect();
    format!(
        "Benchmarks: {}

Settings:
  bytes=N,...              the larger of a rank's two buffers [default: 8 to 16MiB]
  buffers=shared|plain     the communicator's buffers, or ordinary ones: slices on the CPU [default: shared]
  transport=NAME           shm, zeromq, mpi, nccl or accl [default: XPU_TRANSPORT, or the best]

With --ranks the ranks are threads; under a launcher they are its processes. With -d cuda or
-d cuda:0, and likewise hip and opencl, each rank of a host takes the next card.

Examples:
  xpu bench collectives allreduce --ranks 4 --set bytes=64KiB,1MiB
  xpu collectives launch -n 2 -- xpu bench collectives -d cuda
  mpirun -n 2 xpu bench collectives --against mpi --set buffers=plain",
        names.join(", ")
    )
}

impl From<collectives::Error> for Error {
    fn from(error: collectives::Error) -> Self {
        if error.is_bad_input() {
            Self::Invalid(error.to_string())
        } else {
            Self::Failed(error.to_string())
        }
    }
}

fn run(request: &Request, session: &mut Session) -> Result<()> {
    let settings = &request.settings;
    settings.allow(&["buffers", "bytes", "transport"])?;
    let benchmarks = request.select(&BENCHMARKS, |it| it.name)?;
    let sizes = settings.counts("bytes", 0..=MOST_BYTES)?.unwrap_or(SIZES.to_vec());
    let is_plain = settings.choice("buffers", &["shared", "plain"])? == Some("plain");
    let buffers = if is_plain { Buffers::Plain } else { Buffers::Shared };
    let (job, mut options) = (Job::from_env()?, Options::from_env()?);
    options.transport =
        settings.text("transport").map(str::parse).transpose()?.or(options.transport);
    let has_peer = request.against.is_some();
    let [device] = &request.devices[..] else {
        return Err(Error::Invalid("collectives are measured on one device at a time".into()));
    };
    if has_peer && job.launcher.is_none() {
        let remedy = "start it as `mpirun -n 2 xpu bench collectives --against mpi`";
        return Err(Error::Invalid(format!("MPI needs its own launcher; {remedy}")));
    }

    let mut take_part = |world: Communicator, job: &Job| {
        let rank = RefCell::new(Rank::new(world, job, device, has_peer)?);
        lead(&rank, session, &benchmarks, &sizes, buffers, has_peer);
        rank.borrow_mut().dismiss()
    };
    if job.launcher.is_some() {
        if let Some(ranks) = request.ranks.filter(|&ranks| ranks != job.size) {
            return Err(Error::Invalid(format!(
                "--ranks is {ranks}, but the launcher started {}",
                job.size
            )));
        }
        let world = Communicator::join(&job, &options)?;
        return if job.rank == 0 {
            bound(&job, || take_part(world, &job))
        } else {
            follow(world, &job, device, has_peer)
        };
    }
    let size = request.ranks.unwrap_or(2);
    let mut worlds = Communicator::threads_with(size, &options)?;
    std::thread::scope(|scope| {
        for world in worlds.split_off(1) {
            // Rank 0 hears of a follower's failure, and reports it.
            scope.spawn(move || {
                let job = Job::new("bench", world.rank(), size);
                follow(world, &job, device, false).is_ok()
            });
        }
        let job = Job::new("bench", 0, size);
        bound(&job, || take_part(worlds.remove(0), &job))
    })
}

/// Runs `work` on the rank's own core, and then frees the thread.
fn bound<R>(job: &Job, work: impl FnOnce() -> R) -> R {
    let _binding = launch::CoreBinding::new(job);
    work()
}

fn follow(world: Communicator, job: &Job, device: &Device, has_peer: bool) -> Result<()> {
    bound(job, || Rank::new(world, job, device, has_peer)?.follow())
}

fn lead(
    rank: &RefCell<Rank>,
    session: &mut Session,
    benchmarks: &[&Benchmark],
    sizes: &[usize],
    buffers: Buffers,
    has_peer: bool,
) {
    let (size, transport, device, peer) = {
        let rank = rank.borrow();
        (rank.world.size(), rank.world.transport(), rank.device.clone(), rank.peer_name())
    };
    let mut tasks: Vec<_> = (benchmarks.iter())
        .flat_map(|benchmark| {
            sizes.iter().map(move |&bytes| Task::new(benchmark, bytes, size, buffers))
        })
        .collect();
    tasks.dedup();
    session.expect(tasks.len());
    for task in tasks {
        let mut case = Case::new(task.benchmark().name, &device)
            .param("bytes", task.bytes(size))
            .param("ranks", size)
            .param("transport", transport.name())
            .param("buffers", if buffers == Buffers::Plain { "plain" } else { "shared" })
            .precision(Precision::F32);
        if has_peer {
            case = case
                .peer(peer, move || Samples::new(rank, Task { buffers: Buffers::Peer, ..task }));
        }
        session.measure(case, || Samples::new(rank, task));
    }
}

/// One task, as rank 0's harness sees it.
struct Samples<'a> {
    rank: &'a RefCell<Rank>,
    task: Task,
    last: Duration,
}

impl<'a> Samples<'a> {
    fn new(rank: &'a RefCell<Rank>, task: Task) -> Result<Self> {
        rank.borrow_mut().order(Order::Prepare, task)?;
        Ok(Self { rank, task, last: Duration::ZERO })
    }
}

impl Workload for Samples<'_> {
    fn run(&mut self) -> Result<()> {
        self.last = Duration::from_nanos(self.rank.borrow_mut().order(Order::Sample, self.task)?);
        Ok(())
    }

    fn own_time(&self) -> Option<Duration> {
        Some(self.last)
    }

    fn verify(&mut self) -> Result<()> {
        let wrong = self.rank.borrow_mut().order(Order::Verify, self.task)?;
        verify::that(wrong == 0, || format!("{wrong} elements are wrong, over all ranks"))
    }

    fn annotate(&mut self, record: &mut Record) -> Result<()> {
        let size = self.rank.borrow().world.size();
        let bytes = self.task.bytes(size);
        record.metric("count", self.task.count);
        if let Some(seconds) = record.median_seconds.filter(|&seconds| seconds > 0.0 && bytes > 0) {
            let bandwidth = bytes as f64 / seconds / 1e9;
            record.metric("algbw_GB/s", bandwidth);
            record.metric("busbw_GB/s", bandwidth * self.task.benchmark().bus_factor(size));
        }
        Ok(())
    }
}
