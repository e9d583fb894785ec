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
    crate::properties::check_world_and_halves(&world, &host(), true, 3);
    crate::messages::check_messages(&world);
    crate::messages::check_requests(&world);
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

#[cfg(feature = "mpi")]
mod mpi {
    use super::*;

    fn mpirun(
        requirement: &str,
        launcher: &str,
        size: usize,
        test: &str,
    ) -> Option<std::process::Output> {
        let mut command = Command::new(launcher);
        let permissions = [
            "OMPI_ALLOW_RUN_AS_ROOT",
            "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM",
            "OMPI_MCA_rmaps_base_oversubscribe",
        ];
        command
            .envs(permissions.map(|name| (name, "1")))
            .env("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe");
        command.args(["-n", &size.to_string()]).arg(std::env::current_exe().unwrap());
        as_rank(&mut command, test, Transport::Mpi);
        command
            .output()
            .inspect_err(|error| {
                xpu_core::testing::skip(requirement, format_args!("{launcher}: {error}"))
            })
            .ok()
    }

    #[test]
    fn open_mpi_and_mpich_run_everything() {
        for (requirement, launcher, size) in [
            ("openmpi", "mpirun.openmpi", 3),
            ("openmpi", "mpirun.openmpi", 6),
            ("mpich", "mpirun.mpich", 2),
        ] {
            if let Some(output) =
                mpirun(requirement, launcher, size, "processes::rank_that_checks_everything")
            {
                assert!(
                    output.status.success(),
                    "{launcher}: {}",
                    String::from_utf8_lossy(&output.stderr)
                );
            }
        }
    }

    #[test]
    #[ignore = "a rank of another test"]
    fn rank_that_sees_a_mismatch() {
        let world = Communicator::from_env().unwrap();
        crate::faults::check_mismatch(
            &world,
            |world| world.broadcast(&mut vec![0; 100_000], 0),
            "broadcast",
        );
        eprintln!("the mismatch was named");
        // mpirun ends the job when the first rank exits.
        std::thread::sleep(std::time::Duration::from_secs(1));
    }

    #[test]
    fn a_mismatch_is_named_before_mpi_sees_it() {
        if let Some(output) =
            mpirun("openmpi", "mpirun.openmpi", 3, "processes::mpi::rank_that_sees_a_mismatch")
        {
            let text = String::from_utf8_lossy(&output.stderr);
            assert_eq!(text.matches("the mismatch was named").count(), 3, "{text}");
        }
    }
}
