//! Jobs under `mpirun`, whose ranks are this test program running an ignored test.

use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use xpu_collectives::mpi::Mpi;
use xpu_collectives::{Communicator, Fault, Job, Launcher, Options, Reduction, Transport};

use crate::processes::as_rank;
use crate::support::{assert_refused, fault_of, in_parallel};

pub const OPEN_MPI: &str = "openmpi";
const MPICH: &str = "mpich";

/// Makes each rank believe that it has a host to itself, and Open MPI use TCP.
pub const AS_IF_APART: &[&str] = &[
    "OMPI_COMM_WORLD_LOCAL_SIZE=1",
    "MPI_LOCALNRANKS=1",
    "OMPI_MCA_btl=tcp,self",
    "OMPI_MCA_btl_tcp_if_include=lo",
];

/// Whether the job succeeded and what it wrote to standard error, unless that MPI is missing.
fn mpirun(library: &str, size: usize, test: &str, variables: &[&str]) -> Option<(bool, String)> {
    launch(Command::new(format!("mpirun.{library}")), library, size, test, variables)
}

/// The same for a `command` that runs that library's `mpirun`.
pub fn launch(
    mut command: Command,
    library: &str,
    size: usize,
    test: &str,
    variables: &[&str],
) -> Option<(bool, String)> {
    let permissions = [
        "OMPI_ALLOW_RUN_AS_ROOT",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM",
        "OMPI_MCA_rmaps_base_oversubscribe",
    ];
    command
        .envs(permissions.map(|name| (name, "1")))
        .env("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe")
        .env("OMPI_MCA_odls_base_sigkill_timeout", "0");
    command
        .args(["-n", &size.to_string(), "env"])
        .args(variables)
        .arg(std::env::current_exe().unwrap());
    as_rank(&mut command, test, Transport::Mpi);
    let skip =
        |error: &_| xpu_core::testing::skip(library, format_args!("mpirun.{library}: {error}"));
    let output = command.output().inspect_err(skip).ok()?;
    Some((output.status.success(), String::from_utf8_lossy(&output.stderr).into()))
}

/// Says that a rank's checks have passed, and gives the others time to before `mpirun` ends the job.
pub fn report() {
    eprintln!("the fault was named");
    std::thread::sleep(Duration::from_secs(3));
}

fn assert_reports(library: &str, size: usize, test: &str, variables: &[&str], reports: usize) {
    if let Some((_, text)) = mpirun(library, size, test, variables) {
        assert_eq!(text.matches("the fault was named").count(), reports, "{library}: {text}");
    }
}

fn assert_succeeds(library: &str, size: usize, test: &str, variables: &[&str]) {
    if let Some((is_ok, text)) = mpirun(library, size, test, variables) {
        assert!(is_ok, "{library}: {text}");
    }
}

#[test]
fn open_mpi_and_mpich_run_everything() {
    for (library, size, variables) in
        [(OPEN_MPI, 3, AS_IF_APART), (OPEN_MPI, 8, &[]), (MPICH, 5, &[])]
    {
        assert_succeeds(library, size, "processes::rank_that_checks_everything", variables);
    }
}

#[test]
#[ignore = "a rank of another test"]
fn rank_that_sees_a_mismatch() {
    let world = Communicator::from_env().unwrap();
    let odd = |world: &Communicator| world.broadcast(&mut vec![0; 100_000], 0);
    crate::faults::check_mismatch(&world, odd, "broadcast");
    report();
}

#[test]
fn a_mismatch_is_named_to_all() {
    assert_reports(OPEN_MPI, 4, "mpi::rank_that_sees_a_mismatch", &[], 4);
}

#[test]
#[ignore = "a rank of another test"]
fn rank_that_misses_others() {
    let (job, mut options) = (Job::from_env().unwrap(), Options::from_env().unwrap());
    if std::env::var_os("STARTS_MPI").is_some() {
        Mpi::load(&job).unwrap();
    }
    if job.rank % 2 == 0 {
        return std::thread::sleep(Duration::from_secs(60));
    }
    options.timeout = Duration::from_secs(4);
    let outcome = Communicator::join(&job, &options);
    if job.launcher == Some(Launcher::Mpich) && std::env::var_os("STARTS_MPI").is_none() {
        assert_refused(outcome, "some rank has not started it after 4 s, and this launcher cannot");
    } else {
        assert_eq!(fault_of(outcome), Fault::NeverJoined { ranks: vec![0, 2], seconds: 4.0 });
    }
    report();
    std::process::exit(1);
}

#[test]
fn ranks_that_never_join_are_named_where_mpi_or_its_launcher_can_tell() {
    let started = [AS_IF_APART, &["STARTS_MPI=1"]].concat();
    let jobs = [OPEN_MPI, MPICH].map(|library| [(library, AS_IF_APART), (library, &started)]);
    in_parallel(jobs.concat(), |(library, variables)| {
        assert_reports(library, 4, "mpi::rank_that_misses_others", variables, 2);
    });
}

#[test]
#[ignore = "a rank of another test"]
fn rank_that_may_come_late() {
    let (job, mut options) = (Job::from_env().unwrap(), Options::from_env().unwrap());
    // After an eighth of this, the others turn to the launcher.
    options.timeout = Duration::from_secs(16);
    if job.rank == 1 {
        std::thread::sleep(Duration::from_millis(2500));
    }
    Communicator::join(&job, &options).unwrap().barrier().unwrap();
}

#[test]
fn a_late_rank_still_joins() {
    in_parallel([OPEN_MPI, MPICH], |library| {
        assert_succeeds(library, 3, "mpi::rank_that_may_come_late", AS_IF_APART);
    });
}

#[test]
#[ignore = "a rank of another test"]
fn rank_that_starts_mpi_without_threads() {
    use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

    // SAFETY: these are the signatures of MPI's functions, and they are called in order.
    unsafe {
        let mpi = Library::open(Some("libmpi.so.40"), RTLD_NOW | RTLD_GLOBAL).unwrap();
        assert_eq!(mpi.get::<extern "C" fn(usize, usize) -> i32>("MPI_Init").unwrap()(0, 0), 0);
        assert_refused(Communicator::from_env(), "it runs at MPI_THREAD_SINGLE");
        assert_eq!(mpi.get::<extern "C" fn() -> i32>("MPI_Finalize").unwrap()(), 0);
        std::mem::forget(mpi);
    }
}

#[test]
fn too_low_a_thread_level_is_refused() {
    assert_succeeds(OPEN_MPI, 1, "mpi::rank_that_starts_mpi_without_threads", &[]);
}

#[test]
#[ignore = "a rank of another test"]
fn rank_that_receives_too_late() {
    let (world, mut values) = (Communicator::from_env().unwrap(), vec![1; 1_000_000]);
    let sign =
        std::env::temp_dir().join(format!("xpu-late-{}", std::os::unix::process::parent_id()));
    let fault = if world.rank() == 0 {
        world.set_timeout(Duration::from_millis(100));
        let fault = fault_of(world.send(&values, 1, 0));
        values.fill(2);
        std::fs::write(&sign, "").unwrap();
        fault
    } else {
        while std::fs::remove_file(&sign).is_err() {
            std::thread::sleep(Duration::from_millis(10));
        }
        fault_of(world.recv(&mut values, 0, 0))
    };
    assert!(matches!(&fault, Fault::Timeout { ranks, .. } if ranks == &[1]), "{fault}");
    report();
}

#[test]
fn a_message_that_its_sender_gave_up_on_is_not_received() {
    assert_reports(OPEN_MPI, 2, "mpi::rank_that_receives_too_late", &[], 2);
}

#[test]
#[ignore = "a rank of another test"]
fn rank_that_may_work_on_alone() {
    let world = Communicator::from_env().unwrap();
    world.set_timeout(Duration::from_millis(10));
    if world.rank() == 0 {
        std::thread::sleep(Duration::from_secs(1));
    }
}

#[test]
fn a_rank_may_outlast_the_others_by_more_than_the_timeout() {
    assert_succeeds(OPEN_MPI, 2, "mpi::rank_that_may_work_on_alone", &[]);
}

/// Ones, whose reader stops halfway through them, for longer than a timeout and a roll call.
fn trap(length: usize) -> &'static [i32] {
    const PAGE: usize = 64 << 10;
    static GUARD: OnceLock<usize> = OnceLock::new();
    extern "C" fn stall(_signal: libc::c_int) {
        // SAFETY: a handler may sleep, and the page is part of the leaked ones.
        unsafe {
            libc::sleep(5);
            libc::mprotect(*GUARD.wait() as _, PAGE, libc::PROT_READ);
        }
    }
    let ones = vec![1; length].leak();
    let guard = *GUARD.get_or_init(|| (&raw const ones[length / 2]) as usize / PAGE * PAGE);
    // SAFETY: the page is never freed, and the handler makes it readable again.
    unsafe {
        libc::signal(libc::SIGSEGV, stall as *const () as libc::sighandler_t);
        assert_eq!(libc::mprotect(guard as _, PAGE, libc::PROT_NONE), 0);
    }
    ones
}

#[test]
#[ignore = "a rank of another test"]
fn rank_that_sees_another_stall_halfway() {
    const LENGTH: usize = 3 << 20;
    let [world, other] = [(); 2].map(|()| Communicator::from_env().unwrap());
    let (mut input, mut output) = (vec![1; LENGTH], vec![0; LENGTH]);
    let stalls = world.rank() == 2;
    let ones = if stalls { trap(LENGTH) } else { &input };
    world.barrier().unwrap();
    world.set_timeout(Duration::from_millis(1500));
    let fault = fault_of(world.allreduce(ones, &mut output, Reduction::Sum));
    assert!(matches!(&fault, Fault::Timeout { ranks, .. } if ranks == &[2]), "{fault}");
    // The operands are the caller's again, though MPI goes on and the stalled rank wakes.
    input.fill(100);
    output.fill(-1);
    for _ in 0..100 {
        other.barrier().unwrap();
    }
    assert!(output.iter().all(|&it| it == -1));
    report();
}

#[test]
fn a_rank_that_stalls_halfway_is_named_and_the_others_live_on() {
    // Without a single copy, a large message moves only while its sender polls MPI.
    let needs_sender = &["OMPI_MCA_btl_vader_single_copy_mechanism=none"][..];
    in_parallel(
        [(OPEN_MPI, needs_sender), (OPEN_MPI, AS_IF_APART), (MPICH, &[])],
        |(library, variables)| {
            assert_reports(library, 3, "mpi::rank_that_sees_another_stall_halfway", variables, 3);
        },
    );
}
