//! Messages, requests, streams, subgroups and local operations.

use std::sync::{Arc, Barrier, Mutex};
use std::time::Duration;

use half::f16;
use xpu_collectives::accl::model::{Cluster, ModelDevice};
use xpu_collectives::accl::{
    Command, Driver, EngineDevice, EngineMemory, Placement, Rank, Settings,
};
use xpu_collectives::{Communicator, Reduction, RequestState, Result};

use crate::support::{LINKS, TRANSPORTS, assert_refused, host, in_parallel, on_ranks};

/// Both directions at once, past every buffer's size, with tags taken out of order.
pub fn check_messages(world: &Communicator) {
    let (rank, size) = (world.rank(), world.size());
    let (next, previous) = ((rank + 1) % size, (rank + size - 1) % size);
    let message =
        |from: usize, length: usize| Vec::from_iter((0..length).map(|it| (from * 7 + it) as i64));
    let lengths = [0, 1, 28, 29, 5000, 700_000];
    for (length, tag) in lengths.into_iter().zip(0..) {
        let mut shared = world.allocate::<i64>(&host(), length).unwrap();
        world.copy(&message(rank, length), &mut shared).unwrap();
        world.send(&shared, next, tag).unwrap();
        world.send(&message(rank + 1, length), next, tag).unwrap();
    }
    world.barrier().unwrap();
    for (tag, length) in lengths.into_iter().enumerate().rev() {
        for from in [previous, previous + 1] {
            let mut received = vec![-1; length];
            world.recv(&mut received, previous, tag as u32).unwrap();
            assert!(received == message(from, length), "{length} elements");
        }
    }
}

/// Rank 0 takes the others' short messages one rank at a time, so that they pile up.
pub fn check_backlogs(world: &Communicator) {
    for from in (1..world.size()).rev() {
        for index in 0..300 {
            let (sent, mut received) =
                (vec![(from * index) as i32; index % 7], vec![-1; index % 7]);
            if world.rank() == from {
                world.send(&sent, 0, 0).unwrap();
            } else if world.rank() == 0 {
                world.recv(&mut received, from, 0).unwrap();
                assert_eq!(received, sent);
            }
        }
    }
}

#[test]
fn messages_keep_their_order_within_a_tag() {
    for &transport in TRANSPORTS {
        for size in 1..=3 {
            on_ranks(transport, size, |world| check_messages(&world));
        }
    }
}

#[test]
fn a_long_backlog_is_taken_in_any_order() {
    on_ranks(LINKS[0], 2, |world| {
        for index in 0..200_000 {
            if world.rank() == 0 {
                world.send(&[index], 1, index as u32 / 2).unwrap();
            } else {
                let (mut value, tag) = ([0], 99_999 - index / 2);
                world.recv(&mut value, 0, tag as u32).unwrap();
                assert_eq!(value, [2 * tag + index % 2]);
            }
        }
    });
}

/// An engine that logs the opcode and count of each send and receive.
struct Logged(ModelDevice, Arc<Mutex<Vec<(u32, u32)>>>);

const SEND: u32 = 3;
const RECV: u32 = 4;

impl EngineDevice for Logged {
    fn read(&mut self, offset: u32) -> Result<u32> {
        self.0.read(offset)
    }

    fn write(&mut self, offset: u32, value: u32) -> Result<()> {
        self.0.write(offset, value)
    }

    fn allocate(&mut self, bytes: usize, placement: Placement) -> Result<Box<dyn EngineMemory>> {
        self.0.allocate(bytes, placement)
    }

    fn start(&mut self, command: &Command) -> Result<()> {
        if [SEND, RECV].contains(&command.scenario) {
            self.1.lock().unwrap().push((command.scenario, command.count));
        }
        self.0.start(command)
    }

    fn poll(&mut self) -> Result<bool> {
        self.0.poll()
    }
}

#[test]
fn messages_and_puts_go_through_the_engine_and_never_overfill_it() {
    let (cluster, log, settings) = (Cluster::new(4), Arc::default(), Settings::default());
    in_parallel(Communicator::threads(4).unwrap(), |world| {
        let (rank, ranks) = (world.rank(), Rank::loopback(4, 5500).unwrap());
        let device = Logged(cluster.device(rank).unwrap(), Arc::clone(&log));
        let world =
            world.with_engine(Driver::new(device, &ranks, rank, settings).unwrap()).unwrap();
        let mut values = vec![rank as i32; 10_000];
        match rank {
            0 => {
                // The senders run as far ahead as they may.
                std::thread::sleep(Duration::from_millis(50));
                world.stream(5).read(&mut values).unwrap();
                assert!(values == [3; 10_000]);
                for from in [2, 1] {
                    world.recv(&mut values, from, 0).unwrap();
                    assert!(values == [from as i32; 10_000]);
                }
            }
            3 => world.stream_put(&values, 0, 5).unwrap(),
            _ => world.send(&values, 0, 0).unwrap(),
        }
    });
    let (log, mut waiting) = (log.lock().unwrap(), 0);
    for opcode in [SEND, RECV] {
        assert_eq!(log.iter().filter(|it| it.0 == opcode).map(|it| it.1).sum::<u32>(), 30_000);
    }
    for &(opcode, count) in log.iter() {
        waiting = if opcode == SEND { waiting + 1 } else { waiting - 1 };
        assert!(waiting <= settings.rx_buffers && 4 * count <= settings.rx_buffer_bytes);
    }
}

#[test]
fn a_request_runs_while_its_caller_does_not() {
    for &transport in TRANSPORTS {
        let gate = Barrier::new(2);
        on_ranks(transport, 2, |world| {
            let mut values = vec![world.rank() as i32 + 1; 500_000];
            if world.rank() == 1 {
                gate.wait();
                world.allreduce_in_place(&mut values, Reduction::Sum).unwrap();
                world.barrier().unwrap();
                gate.wait();
                return;
            }
            let first = world.start(move |world| {
                world.allreduce_in_place(&mut values, Reduction::Sum).map(|()| values)
            });
            let (first, second) = (first.unwrap(), world.start(Communicator::barrier).unwrap());
            assert!(!first.wait_for(Duration::from_millis(20)));
            assert_eq!(second.state(), RequestState::Queued);
            gate.wait();
            // Rank 1 gets here only if both requests ran without this thread.
            gate.wait();
            assert_eq!(first.wait().unwrap(), vec![3; 500_000]);
            assert!(second.wait_for(Duration::from_secs(60)) && second.is_complete());
        });
    }
}

/// Receives that start before their sends, and both beside collectives.
pub fn check_requests(world: &Communicator) {
    let (rank, size) = (world.rank(), world.size());
    let others = || (0..size).filter(|&other| other != rank);
    for _ in 0..5 {
        let receives: Vec<_> = others()
            .map(|from| world.start_recv(vec![0.0_f64; 90_000], from, 4).unwrap())
            .collect();
        let earlier = world.start(|world| world.broadcast(&mut [0_i32; 9], 1)).unwrap();
        let sends: Vec<_> = others()
            .map(|to| world.start_send(vec![rank as f64; 90_000], to, 4).unwrap())
            .collect();
        let mut sums = vec![1; 5000];
        world.allreduce_in_place(&mut sums, Reduction::Sum).unwrap();
        assert!(sums == vec![size as i32; 5000]);
        for (request, from) in receives.into_iter().zip(others()) {
            assert!(request.wait().unwrap() == vec![from as f64; 90_000]);
        }
        sends.into_iter().for_each(|request| drop(request.wait().unwrap()));
        earlier.wait().unwrap();
    }
}

#[test]
fn requests_do_not_hold_each_other_up() {
    for &transport in TRANSPORTS {
        on_ranks(transport, 3, |world| check_requests(&world));
    }
}

#[test]
fn subgroups_work_at_once_on_different_threads() {
    on_ranks(LINKS[0], 4, |world| {
        let (some, all) =
            (world.subgroup(&[3, 0, 2]).unwrap(), world.subgroup(&[0, 1, 2, 3]).unwrap());
        assert_eq!(
            some.as_ref().map(Communicator::rank),
            [Some(1), None, Some(2), Some(0)][world.rank()]
        );
        in_parallel([some, all].into_iter().flatten(), |group| {
            for _ in 0..20 {
                let mut gathered = vec![0; 20_000 * group.size()];
                group
                    .allgather(&vec![group.members()[group.rank()] as i32; 20_000], &mut gathered)
                    .unwrap();
                assert!(
                    gathered
                        .chunks(20_000)
                        .zip(group.members())
                        .all(|(block, &rank)| block == vec![rank as i32; 20_000])
                );
            }
        });
        assert_refused(world.subgroup(&[1, 1]), "twice");
    });
}

#[test]
fn puts_arrive_whole_and_streams_stand_in_for_buffers() {
    for &transport in TRANSPORTS {
        on_ranks(transport, 3, |world| {
            let (rank, stream) = (world.rank(), world.stream(9));
            world.stream_put(&vec![rank as i32; 100_000], 0, 9).unwrap();
            if rank == 0 {
                let mut all = vec![-1; 300_000];
                stream.read(&mut all).unwrap();
                let mut senders: Vec<_> =
                    all.chunk_by(i32::eq).map(|run| (run[0], run.len())).collect();
                senders.sort_unstable();
                assert_eq!(senders, [(0, 100_000), (1, 100_000), (2, 100_000)]);
            }
            stream.write(&[rank as f32, 1.0, 5.0]).unwrap();
            world.reduce_streams::<f32>(&stream, &world.stream(1), 2, Reduction::Sum, 1).unwrap();
            let mut read = [0.0_f32; 3];
            if rank == 1 {
                world.send_from_stream::<f32>(&world.stream(1), 2, 2, 0).unwrap();
            } else if rank == 2 {
                world.recv_to_stream::<f32>(&stream, 2, 1, 0).unwrap();
                stream.read(&mut read).unwrap();
                assert_eq!(read, [5.0, 3.0, 3.0]);
                world.set_timeout(Duration::from_millis(10));
                assert_refused(stream.read(&mut read), "12 bytes from stream 9");
            }
        });
    }
}

#[test]
fn copy_converts_and_combine_reduces() {
    let world = Communicator::threads(1).unwrap().remove(0);
    let (mut halves, mut floats) = ([f16::ZERO; 2], [0.0_f32; 2]);
    world.copy(&[0.1_f32, 65_504.0], &mut halves).unwrap();
    world.copy(&halves, &mut floats).unwrap();
    assert_eq!(floats, [0.099_975_586, 65_504.0]);
    let mut products = [0; 2];
    world.combine(&[3, i32::MAX], &[-4, 2], &mut products, Reduction::Product).unwrap();
    assert_eq!(products, [-12, -2]);
    assert_refused(world.copy(&floats, &mut products), "not from f32 to i32");
    assert_refused(world.combine(&[1], &[1, 2], &mut products, Reduction::Sum), "[1, 2, 2]");
}

#[test]
fn bad_operands_are_refused_and_the_job_goes_on() {
    on_ranks(LINKS[0], 2, |world| {
        assert_refused(
            world.allgather(&[1, 2], &mut [0; 3]),
            "output of allgather has 3 elements, not 2 x 2",
        );
        assert_refused(
            world.alltoall_in_place(&mut [0; 3]),
            "cannot divide 3 elements among 2 ranks",
        );
        assert_refused(
            world.allreduce(&[1], &mut [0; 2], Reduction::Sum),
            "input of allreduce has 1",
        );
        assert_refused(world.broadcast(&mut [0], 2), "has no rank 2");
        assert_refused(world.send(&[0], 2, 0), "has no rank 2");
        assert_refused(world.allocate::<f64>(&host(), usize::MAX / 2), "cannot allocate");
        world.barrier().unwrap();
    });
}
