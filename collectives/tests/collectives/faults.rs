//! A rank that goes wrong is named to every other.

use std::sync::Barrier;
use std::time::Duration;

use xpu_collectives::{Communicator, Fault, Job, Options, Reduction, Result};

use crate::support::{LINKS, TRANSPORTS, fault_of, host, in_parallel, on_ranks};

type Call = fn(&Communicator) -> Result<()>;

const USUAL: Call = |world| world.reduce_in_place(&mut vec![1.0_f32; 100_000], Reduction::Sum, 0);

/// Rank 1 of at least three makes the call `odd`, whose description has `named`.
pub fn check_mismatch(world: &Communicator, odd: Call, named: &str) {
    let fault = fault_of(if world.rank() == 1 { odd(world) } else { USUAL(world) });
    assert!(matches!(&fault, Fault::Mismatch { call, .. } if call.contains(named)), "{fault}");
    assert!(fault.to_string().starts_with("rank 1 called"), "{fault}");
    assert_eq!(fault_of(world.barrier()), fault);
}

#[test]
fn another_call_is_named_to_all() {
    let calls: [(Call, &str); 7] = [
        (Communicator::barrier, "barrier("),
        (
            |world| world.reduce_in_place(&mut vec![1.0_f32; 99_999], Reduction::Sum, 0),
            "99999 x f32",
        ),
        (|world| world.reduce_in_place(&mut [0.0_f32; 0], Reduction::Sum, 0), "(0 x f32"),
        (|world| world.reduce_in_place(&mut vec![1_i32; 100_000], Reduction::Sum, 0), "x i32"),
        (|world| world.reduce_in_place(&mut vec![1.0_f32; 100_000], Reduction::Max, 0), "max"),
        (|world| world.reduce_in_place(&mut vec![1.0_f32; 100_000], Reduction::Sum, 2), "root 2"),
        // A refused call must not let the next one take its place.
        (|world| world.broadcast(&mut [0], 99).or_else(|_| USUAL(world)), "sum, root 0, call"),
    ];
    for &transport in TRANSPORTS {
        for (odd, named) in calls {
            on_ranks(transport, 4, |world| check_mismatch(&world, odd, named));
        }
    }
}

#[test]
fn a_message_of_another_length_is_an_error() {
    for &transport in TRANSPORTS {
        on_ranks(transport, 2, |world| {
            let outcome = match world.rank() {
                0 => world.send(&[1, 2, 3], 1, 7).and_then(|()| world.barrier()),
                _ => world.recv(&mut [0; 2], 0, 7),
            };
            let text = fault_of(outcome).to_string();
            assert_eq!(
                text,
                "rank 1 called send/recv(2 x i32, tag 7) where rank 0 called send/recv(3 x i32, tag 7)"
            );
        });
    }
}

#[test]
fn a_rank_that_leaves_is_named_even_to_those_that_wait_for_another() {
    for &transport in TRANSPORTS {
        on_ranks(transport, 3, |world| match world.rank() {
            0 => assert_eq!(fault_of(world.recv(&mut [0], 1, 0)), Fault::Left { rank: 2 }),
            1 => assert_eq!(fault_of(world.recv(&mut [0], 2, 0)), Fault::Left { rank: 2 }),
            _ => {}
        });
    }
}

#[test]
fn a_silent_rank_is_named_at_the_deadline() {
    for &transport in LINKS {
        let (ready, over) = (Barrier::new(2), Barrier::new(3));
        on_ranks(transport, 3, |world| {
            let shared = world.allocate::<f32>(&host(), 50_000).unwrap();
            let call = || world.allreduce(&shared, &mut vec![0.0; 50_000], Reduction::Sum);
            if world.rank() == 1 {
                over.wait();
                // What the others lent may have changed since, so it must not give a result.
                assert!(fault_of(call()).ranks().contains(&1));
                return;
            }
            ready.wait();
            world.set_timeout(Duration::from_secs(2));
            let fault = fault_of(call());
            over.wait();
            assert!(matches!(&fault, Fault::Timeout { ranks, .. } if ranks == &[1]), "{fault}");
        });
    }
}

#[test]
fn ranks_that_never_join_are_named() {
    for &transport in LINKS {
        for (present, missing) in [([0, 2], vec![1, 3]), ([1, 2], vec![0])] {
            let name = format!("test-{}", fastrand::u64(..));
            // Other tests listen on 127.0.0.1, and could be given the port while it is free.
            let host = if cfg!(target_os = "linux") { "127.0.0.2" } else { "127.0.0.1" };
            let meeting = std::net::TcpListener::bind((host, 0)).unwrap().local_addr().unwrap();
            in_parallel(present, |rank| {
                let (mut job, mut options) = (Job::new(&name, rank, 4), Options::default());
                job.meeting = Some(meeting.to_string());
                (options.transport, options.timeout) = (Some(transport), Duration::from_secs(2));
                let fault = fault_of(Communicator::join(&job, &options));
                assert_eq!(fault, Fault::NeverJoined { ranks: missing.clone(), seconds: 2.0 });
            });
        }
    }
}
