//! Joins the ranks within a deadline, and names those that do not come. MPI does neither.

#[cfg(unix)]
mod pmi;
#[cfg(unix)]
mod pmix;

use std::ffi::c_int;
use std::sync::mpsc;
use std::thread::Builder;
use std::time::{Duration, Instant};

use crate::error::Attempt;
use crate::mpi::{Channel, GRACE, Mpi, poll_for};
use crate::{Error, Fault, Job, Result};

/// The tag of the one message that is ever sent on `MPI_COMM_WORLD`, once joining has failed.
const ROLL_CALL: c_int = 30_837;

/// The launcher's list of the ranks that wait for MPI to start.
trait Register {
    /// Waits for a moment, in which MPI's start-up gets what it needs from this.
    fn tend(&mut self) {
        std::thread::sleep(Duration::from_millis(2));
    }

    /// Enters this rank, and says whether it could yet.
    fn sign(&mut self) -> bool {
        true
    }

    /// The ranks that have not signed. MPI's start-up is left waiting.
    fn absentees(self: Box<Self>, _size: usize) -> Option<Vec<usize>> {
        None
    }
}

#[cfg(unix)]
fn register(job: &Job) -> Box<dyn Register> {
    match pmi::Relay::new(job) {
        Some(relay) => Box::new(relay),
        None => Box::new(pmix::Store::default()),
    }
}

#[cfg(not(unix))]
fn register(_job: &Job) -> Box<dyn Register> {
    struct Blank;
    impl Register for Blank {}
    Box::new(Blank)
}

/// Two private channels between all the job's ranks.
pub(super) fn join(job: &Job, timeout: Duration) -> Result<[Channel; 2]> {
    let outcome = start(job, timeout).and_then(|mpi| {
        let world = Channel::world(mpi);
        Ok([duplicate(world, timeout)?, duplicate(world, timeout)?])
    });
    outcome.inspect_err(|_| Mpi::abandon())
}

fn never_joined(ranks: Option<Vec<usize>>, timeout: Duration) -> Error {
    let seconds = timeout.as_secs_f64();
    let cause = format_args!(
        "it still waits for some rank after {seconds} s, and the launcher does not say which; look for the one that does not report this, or set XPU_MEETING"
    );
    match ranks.filter(|ranks| !ranks.is_empty()) {
        Some(ranks) => Fault::NeverJoined { ranks, seconds }.into(),
        None => Error::system("start MPI", cause),
    }
}

/// Loads MPI, on a thread that is left behind if some rank never does the same.
fn start(job: &Job, timeout: Duration) -> Result<&'static Mpi> {
    let mut register = register(job);
    let ((report, outcome), own, began) = (mpsc::channel(), job.clone(), Instant::now());
    let thread = || Builder::new().name("xpu-mpi-start".into());
    thread().spawn(move || drop(report.send(Mpi::load(&own)))).trying_to("start MPI")?;
    let (mut has_signed, mut meeting) = (false, None);
    while began.elapsed() < timeout {
        if let Ok(outcome) = outcome.try_recv() {
            return outcome;
        }
        register.tend();
        // A start that goes well asks nothing of the launcher.
        has_signed = has_signed || (began.elapsed() > timeout / 8 && register.sign());
        if meeting.is_none() && began.elapsed() > timeout / 2 {
            let own = job.clone();
            meeting = Some(thread().spawn(move || meet(&own, timeout / 2)).trying_to("start MPI")?);
        }
    }
    let listed = register.absentees(job.size);
    Err(never_joined(listed.or_else(|| meeting?.join().ok()?), timeout))
}

/// The ranks that are not waiting for MPI too, where that can be found out without the launcher.
fn meet(job: &Job, limit: Duration) -> Option<Vec<usize>> {
    if job.size == 2 {
        return Some(vec![1 - job.rank]);
    }
    let outcome = match &job.meeting {
        Some(place) => crate::link::zeromq::meet(job, place, limit).map(drop),
        #[cfg(target_os = "linux")]
        None if job.is_on_one_host => crate::link::shm::join(job, limit).map(drop),
        None => Ok(()),
    };
    match outcome {
        Err(Error::Fault(Fault::NeverJoined { ranks, .. })) => Some(ranks),
        _ => None,
    }
}

/// A rank may have started MPI and yet never join. The first to tire of waiting calls the roll.
fn duplicate(world: Channel, timeout: Duration) -> Result<Channel> {
    world.duplicate(|is_made| {
        let mut is_called = false;
        let is_over = poll_for(timeout, || {
            is_called = world.probe(Some(ROLL_CALL), None)?.is_some();
            Ok(is_called || is_made()?)
        })?;
        if is_over && !is_called {
            return Ok(());
        }
        world.tell(world.mpi.others(), &[], ROLL_CALL);
        let mut absent: Vec<_> = world.mpi.others().collect();
        poll_for(GRACE, || {
            absent.retain(|&rank| !matches!(world.probe(Some(ROLL_CALL), Some(rank)), Ok(Some(_))));
            Ok(absent.is_empty())
        })?;
        Err(never_joined(Some(absent), timeout))
    })
}
