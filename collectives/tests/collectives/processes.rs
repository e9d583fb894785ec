//! Ranks as processes, which are this test program running one of the ignored tests below.

use std::process::{Command, Stdio};

use xpu_collectives::launch::Ranks;
use xpu_collectives::{Communicator, Fault, Reduction, Transport};

use crate::support::{LINKS, fault_of, host};

pub fn as_rank(command: &mut Command, test: &str, transport: Transport) {
    command.args(["--ignored", "--exact", "--nocapture", test]).stdout(Stdio::null());
    command.env("XPU_TRANSPORT", transport.name()).env("XPU_COLLECTIVES_TIMEOUT", "60");
}

pub fn start(size: usize, test: &str, transport: Transport, variables: &[(&str, String)]) -> Ranks {
    let command = |_| {
        let mut command = Command::new(std::env::current_exe().unwrap());
        as_rank(command.envs(variables.iter().cloned()), test, transport);
        command
    };
    Ranks::start(size, command).unwrap()
}

#[test]
#[ignore = "a rank of other tests"]
fn rank_that_checks_everything() {
    let world = Communicator::from_env().unwrap();
    assert!(world.size() > 1);
    assert_eq!(world.transport().name(), std::env::var("XPU_TRANSPORT").unwrap());
    check_everything(&world);
}

pub fn check_everything(world: &Communicator) {
    crate::properties::check_world_and_halves(world, &host(), true, 3);
    crate::properties::check_same_bits(world);
    crate::messages::check_messages(world);
    crate::messages::check_backlogs(world);
    crate::messages::check_requests(world);
}

#[test]
fn launched_processes_run_everything() {
    for &transport in LINKS {
        let failure =
            start(3, "processes::rank_that_checks_everything", transport, &[]).wait().unwrap();
        assert!(failure.is_none(), "{transport}: {failure:?}");
    }
}

#[test]
#[ignore = "a rank of another test"]
fn rank_that_sees_another_die() {
    let world = Communicator::from_env().unwrap();
    let victim: usize = std::env::var("VICTIM").unwrap().parse().unwrap();
    let mut values = world.allocate::<f32>(&host(), 300_000).unwrap();
    let outcome = (0..1000).try_for_each(|round| {
        if round == 3 && world.rank() == victim {
            // No destructor runs, as after a kill.
            std::process::exit(9);
        }
        world.allreduce_in_place(&mut values, Reduction::Sum)
    });
    assert_eq!(fault_of(outcome), Fault::Died { rank: victim });
}

#[test]
fn a_dead_process_is_named_to_all() {
    for &transport in LINKS {
        for victim in [0, 2] {
            let mut ranks = start(
                4,
                "processes::rank_that_sees_another_die",
                transport,
                &[("VICTIM", victim.to_string())],
            );
            for (rank, child) in ranks.children.iter_mut().enumerate() {
                assert_eq!(
                    child.wait().unwrap().code(),
                    Some(if rank == victim { 9 } else { 0 }),
                    "{transport}"
                );
            }
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "a rank of another test"]
fn rank_with_a_file_size_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

    let limit = |bytes| {
        let limit = Rlimit { current: Some(bytes), ..getrlimit(Resource::Fsize) };
        setrlimit(Resource::Fsize, limit).unwrap();
    };
    limit(1 << 20);
    crate::support::assert_refused(Communicator::threads(2), "ulimit -f");
    limit(16 << 20);
    let world = Communicator::from_env().unwrap();
    // Each takes 2 MiB of the file, so the later ones do not fit.
    for _ in 0..10 {
        let mut values = world.allocate::<i32>(&host(), 5000).unwrap();
        world.copy(&[1; 5000], &mut values).unwrap();
        world.allreduce_in_place(&mut values, Reduction::Sum).unwrap();
        assert!(values.to_vec().unwrap() == [2; 5000]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn shared_memory_stays_within_the_file_size_limit() {
    let test = "processes::rank_with_a_file_size_limit";
    let failure = start(2, test, Transport::SharedMemory, &[]).wait().unwrap();
    assert!(failure.is_none(), "{failure:?}");
}
