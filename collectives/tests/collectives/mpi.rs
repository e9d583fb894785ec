//! Jobs under `mpirun`, whose ranks are this test program running an ignored test.

use std::process::Command;
use std::time::Duration;

use xpu_collectives::{Communicator, Fault, Job, Options, Transport};

use crate::processes::as_rank;
use crate::support::fault_of;

const OPEN_MPI: &str = "openmpi";
const MPICH: &str = "mpich";

/// Whether the job succeeded and what it wrote to standard error, unless that MPI is missing.
fn mpirun(library: &str, size: usize, test: &str) -> Option<(bool, String)> {
    mpirun_with(library, size, test, &[])
}

fn mpirun_with(
    library: &str,
    size: usize,
    test: &str,
    variables: &[&str],
) -> Option<(bool, String)> {
    let mut command = Command::new(format!("mpirun.{library}"));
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
fn report() {
    eprintln!("the fault was named");
    std::thread::sleep(Duration::from_secs(3));
}

fn assert_reports(library: &str, size: usize, test: &str, reports: usize) {
    if let Some((_, text)) = mpirun(library, size, test) {
        assert_eq!(text.matches("the fault was named").count(), reports, "{library}: {text}");
    }
}

#[test]
fn open_mpi_and_mpich_run_everything() {
    let as_if_apart =
        ["OMPI_COMM_WORLD_LOCAL_SIZE=1", "OMPI_MCA_btl=tcp,self", "OMPI_MCA_btl_tcp_if_include=lo"];
    // From four ranks, large calls are MPI's own, and with eight so are those of a half.
    for (library, size, variables) in
        [(OPEN_MPI, 3, &as_if_apart[..]), (OPEN_MPI, 8, &[]), (MPICH, 4, &[])]
    {
        let test = "processes::rank_that_checks_everything";
        if let Some((is_ok, text)) = mpirun_with(library, size, test, variables) {
            assert!(is_ok, "{library}: {text}");
        }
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
fn a_mismatch_is_named_before_mpi_sees_it() {
    assert_reports(OPEN_MPI, 4, "mpi::rank_that_sees_a_mismatch", 4);
}

#[test]
#[ignore = "a rank of another test"]
fn rank_that_misses_another() {
    let (job, mut options) = (Job::from_env().unwrap(), Options::from_env().unwrap());
    if job.rank == 1 {
        return std::thread::sleep(Duration::from_secs(60));
    }
    options.timeout = Duration::from_secs(4);
    let fault = fault_of(Communicator::join(&job, &options));
    assert_eq!(fault, Fault::NeverJoined { ranks: vec![1], seconds: 4.0 });
    eprintln!("the fault was named");
    std::process::exit(1);
}

#[test]
fn a_rank_that_never_starts_mpi_is_named() {
    if let Some((is_ok, text)) = mpirun(OPEN_MPI, 3, "mpi::rank_that_misses_another") {
        assert!(!is_ok && text.contains("the fault was named"), "{text}");
    }
}

#[test]
#[ignore = "a rank of another test"]
fn rank_that_receives_too_late() {
    let (world, mut values) = (Communicator::from_env().unwrap(), vec![1; 100_000]);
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
    assert_reports(OPEN_MPI, 2, "mpi::rank_that_receives_too_late", 2);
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
    if let Some((is_ok, text)) = mpirun(OPEN_MPI, 2, "mpi::rank_that_may_work_on_alone") {
        assert!(is_ok, "{text}");
    }
}

/// Elements whose first reader stops for ever.
fn trap(length: usize) -> &'static [i32] {
    extern "C" fn stall(_signal: libc::c_int) {
        // SAFETY: a handler may sleep, and may end the process.
        unsafe {
            libc::sleep(60);
            libc::_exit(2);
        }
    }
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: the mapping is new and never freed, and no read of it returns.
    unsafe {
        libc::signal(libc::SIGSEGV, stall as *const () as libc::sighandler_t);
        let start = libc::mmap(std::ptr::null_mut(), 4 * length, libc::PROT_NONE, flags, -1, 0);
        assert_ne!(start, libc::MAP_FAILED);
        std::slice::from_raw_parts(start.cast(), length)
    }
}

#[test]
#[ignore = "a rank of another test"]
fn rank_that_sees_another_stall_inside_mpi() {
    let (world, ones) = (Communicator::from_env().unwrap(), vec![1; 100_000]);
    // Only MPI reads the input, after the ranks have agreed on the call.
    let input = if world.rank() == 2 { trap(ones.len()) } else { &ones };
    world.barrier().unwrap();
    world.set_timeout(Duration::from_secs(2));
    let outcome = world.allgather(input, &mut vec![0; 4 * ones.len()]);
    panic!("MPI still holds the output, but the call gave {outcome:?}");
}

#[test]
fn a_rank_that_stalls_inside_mpis_collective_is_named() {
    if let Some((is_ok, text)) = mpirun(OPEN_MPI, 4, "mpi::rank_that_sees_another_stall_inside_mpi")
    {
        let is_named = text.contains("error: rank 2 did not answer within 2 s in allgather(");
        assert!(!is_ok && is_named && !text.contains("still holds"), "{text}");
    }
}
