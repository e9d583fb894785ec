//! Jobs whose ranks have several host names, so that only some of them share memory.

use std::os::unix::process::CommandExt;
use std::process::Command;

use xpu_collectives::launch::Ranks;
use xpu_collectives::mpi::Mpi;
use xpu_collectives::{Communicator, Fault, Job, Reduction, Transport};

use crate::mpi::{AS_IF_APART, OPEN_MPI, launch, report};
use crate::processes::as_rank;
use crate::support::{fault_of, host};

/// More hosts than form one circle, with their ranks out of order.
const HOSTS: [&str; 9] = ["a", "b", "a", "c", "b", "b", "d", "e", "e"];

/// Runs `test` on [`HOSTS`], with the transport left to xpu.
fn run(test: &str) -> Option<(bool, String)> {
    let mpirun = || {
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "mpirun.openmpi"]);
        command
    };
    if !mpirun().arg("--version").output().is_ok_and(|it| it.status.success()) {
        xpu_core::testing::skip(OPEN_MPI, "mpirun.openmpi does not run in a user namespace");
        return None;
    }
    launch(mpirun(), OPEN_MPI, HOSTS.len(), test, &[AS_IF_APART, &["XPU_TRANSPORT="]].concat())
}

fn join() -> Communicator {
    let job = Job::from_env().unwrap();
    let name = HOSTS[job.rank];
    let transport = if job.meeting.is_some() { Transport::ZeroMq } else { Transport::Mpi };
    if transport == Transport::Mpi {
        Mpi::load(&job).unwrap();
    }
    // SAFETY: the name has that length, and only this thread takes it.
    unsafe {
        assert_eq!(libc::unshare(libc::CLONE_NEWUTS), 0);
        assert_eq!(libc::sethostname(name.as_ptr().cast(), name.len()), 0);
    }
    let world = Communicator::from_env().unwrap();
    assert_eq!(world.transport(), transport);
    world
}

#[test]
#[ignore = "a rank of another test"]
fn rank_that_checks_everything() {
    let world = join();
    crate::processes::check_everything(&world);
    // Enough that MPI takes even a scatter or a gather.
    let all = Vec::from_iter(0..HOSTS.len() as u32 * 20_000);
    let (mut own, mut gathered) = (vec![0; 20_000], vec![0; all.len()]);
    world.scatter(&all, &mut own, 4).unwrap();
    assert!(own == all[world.rank() * 20_000..][..20_000]);
    world.gather(&own, &mut gathered, 8).unwrap();
    assert!(world.rank() != 8 || gathered == all);
    crate::properties::check_collectives(&world, &host(), true, 5);
    // Three hosts, which form one circle.
    if let Some(some) = world.subgroup(&[5, 0, 3, 1, 2]).unwrap() {
        crate::properties::check_collectives(&some, &host(), true, 3);
    }
}

#[test]
fn zeromq_joins_hosts_whose_ranks_share_memory() {
    let unshare = || {
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "env", "XPU_LOCAL_SIZE=1", "XPU_TRANSPORT="]);
        command
    };
    if !unshare().output().is_ok_and(|it| it.status.success()) {
        return xpu_core::testing::skip(OPEN_MPI, "there are no user namespaces");
    }
    let rank = |_| {
        let mut command = unshare();
        command.arg(std::env::current_exe().unwrap());
        as_rank(&mut command, "hosts::rank_that_checks_everything", Transport::ZeroMq);
        command
    };
    let failure = Ranks::start(HOSTS.len(), rank).unwrap().wait().unwrap();
    assert!(failure.is_none(), "{failure:?}");
}

#[test]
#[ignore = "a rank of another test"]
fn rank_that_sees_a_mismatch() {
    crate::faults::check_mismatch(&join(), Communicator::barrier, "barrier(");
    report();
}

#[test]
fn a_mismatch_within_a_host_is_named_on_every_host() {
    if let Some((_, text)) = run("hosts::rank_that_sees_a_mismatch") {
        assert_eq!(text.matches("the fault was named").count(), HOSTS.len(), "{text}");
    }
}

#[test]
fn ranks_on_several_hosts_run_everything() {
    if let Some((is_ok, text)) = run("hosts::rank_that_checks_everything") {
        assert!(is_ok, "{text}");
    }
}

#[test]
#[ignore = "a rank of another test"]
fn rank_that_sees_another_die() {
    let world = join();
    let mut values = world.allocate::<f32>(&host(), 300_000).unwrap();
    world.barrier().unwrap();
    if world.rank() == 4 {
        // No destructor runs, as after a kill, yet `mpirun` sees no death and lets the others speak.
        panic!("{}", Command::new("sleep").arg("60").exec());
    }
    // Only a neighbour can know at once, so the others wait for one of those.
    let fault = fault_of(match world.rank() {
        1 | 5 => world.allreduce_in_place(&mut values, Reduction::Sum),
        _ => world.recv(&mut [0], 1, 0),
    });
    assert_eq!(fault, Fault::Died { rank: 4 });
    report();
    std::process::exit(1);
}

#[test]
fn a_death_that_neighbours_see_is_named_on_every_host() {
    if let Some((_, text)) = run("hosts::rank_that_sees_another_die") {
        assert_eq!(text.matches("the fault was named").count(), HOSTS.len() - 1, "{text}");
    }
}
