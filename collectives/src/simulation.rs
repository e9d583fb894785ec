//! Jobs of up to 4,096 ranks on threads, over a link that counts their packets.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::call::{Header, Span};
use crate::communicator::Connection;
use crate::link::{Bell, Link, Packet, Patience};
use crate::{Communicator, Error, Fault, Job, Options, Reduction, Result, Transport};

thread_local! {
    /// The bytes that this thread has allocated and not freed, and the most that they have been.
    static HELD: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
    /// Packets are allocated by one rank and freed by another, so they count for neither.
    static IS_IN_LINK: Cell<bool> = const { Cell::new(false) };
}

struct Counting;

fn count(bytes: isize) {
    if !IS_IN_LINK.get() {
        let (held, most) = HELD.get();
        HELD.set((held + bytes, most.max(held + bytes)));
    }
}

// SAFETY: it is the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the contract is the same.
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn in_link<R>(work: impl FnOnce() -> R) -> R {
    IS_IN_LINK.set(true);
    let result = work();
    IS_IN_LINK.set(false);
    result
}

#[derive(Default)]
struct State {
    packets: HashMap<usize, VecDeque<(Header, Vec<u8>)>>,
    rings: u32,
    sent: usize,
    partners: HashSet<usize>,
}

#[derive(Default)]
struct Port {
    state: Mutex<State>,
    changed: Condvar,
}

impl Bell for Port {
    fn patience(&self) -> Patience {
        Patience { spins: 0, yielding: Duration::ZERO }
    }

    fn arm(&self) -> u32 {
        self.state.lock().rings
    }

    /// Every event rings here, and thousands of ranks that looked around would leave no core free.
    fn sleep(&self, armed: u32, _limit: Duration) {
        let limit = Duration::from_millis(500);
        self.changed.wait_while_for(&mut self.state.lock(), |it| it.rings == armed, limit);
    }

    fn ring(&self) {
        self.state.lock().rings += 1;
        self.changed.notify_all();
    }
}

struct Network {
    ports: Vec<Arc<Port>>,
    fault: Mutex<Option<Fault>>,
}

pub(crate) struct Simulated {
    network: Arc<Network>,
    rank: usize,
}

pub(crate) fn links(size: usize) -> Vec<Simulated> {
    let ports = (0..size).map(|_| Arc::default()).collect();
    let network = Arc::new(Network { ports, fault: Mutex::default() });
    (0..size).map(|rank| Simulated { network: network.clone(), rank }).collect()
}

impl Simulated {
    fn with_port<R>(&self, rank: usize, work: impl FnOnce(&mut State) -> R) -> R {
        in_link(|| work(&mut self.network.ports[rank].state.lock()))
    }
}

impl Link for Simulated {
    fn piece(&self) -> usize {
        256 << 10
    }

    fn send(&mut self, peer: usize, header: &Header, data: &[u8]) -> Result<bool> {
        self.with_port(peer, |it| {
            it.packets.entry(self.rank).or_default().push_back((*header, data.into()))
        });
        self.with_port(self.rank, |it| {
            it.sent += 1;
            it.partners.insert(peer);
        });
        self.network.ports[peer].ring();
        Ok(true)
    }

    fn senders(&mut self) -> Vec<usize> {
        let state = self.network.ports[self.rank].state.lock();
        state.packets.iter().filter(|it| !it.1.is_empty()).map(|it| *it.0).collect()
    }

    fn peek(&mut self, peer: usize) -> Result<Option<Packet>> {
        Ok(self.with_port(self.rank, |it| {
            let (header, data) = it.packets.get(&peer)?.front()?;
            Some(Packet { header: *header, data: Span::of(data) })
        }))
    }

    fn release(&mut self, peer: usize) -> Result<()> {
        self.with_port(self.rank, |it| drop(it.packets.entry(peer).or_default().pop_front()));
        Ok(())
    }

    fn absence(&mut self, _peer: usize) -> Option<Fault> {
        None
    }

    fn fault(&mut self) -> Option<Fault> {
        self.network.fault.lock().clone()
    }

    fn announce(&mut self, fault: &Fault) {
        let mut first = self.network.fault.lock();
        if first.is_none() {
            *first = Some(fault.clone());
            drop(first);
            self.network.ports.iter().for_each(|port| port.ring());
        }
    }

    fn bell(&self) -> Arc<dyn Bell> {
        self.network.ports[self.rank].clone()
    }
}

/// Runs `work` on ranks that each have a host to themselves. It can read the rank's own port.
fn simulate<R: Send>(
    size: usize,
    timeout: Duration,
    work: impl Fn(Communicator, &Port) -> R + Sync,
) -> Vec<R> {
    let (work, ready) = (&work, &std::sync::Barrier::new(size));
    std::thread::scope(|scope| {
        let start = |link: Simulated| {
            let rank = move || {
                // A thread's first wait may grow a table that all threads share.
                in_link(|| Condvar::new().wait_for(&mut Mutex::new(()).lock(), Duration::ZERO));
                let job = Job::new("simulation", link.rank, size);
                let port = link.network.ports[link.rank].clone();
                let connection = Connection::new(link, Transport::ZeroMq, &job, timeout);
                let world = Communicator::over(connection, &job, &Options::default()).unwrap();
                ready.wait();
                work(world, &port)
            };
            std::thread::Builder::new().stack_size(256 << 10).spawn_scoped(scope, rank).unwrap()
        };
        let threads = Vec::from_iter(links(size).into_iter().map(start));
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

const PATIENT: Duration = Duration::from_secs(600);

/// It checks its result.
type Call = fn(&Communicator);

const CALLS: [(&str, Call); 9] = [
    ("barrier", |world| world.barrier().unwrap()),
    ("allreduce, 8 B", |world| sum(world, 2)),
    ("allreduce, 64 KiB", |world| sum(world, 16 << 10)),
    ("broadcast, 8 B", |world| {
        let mut value = [world.rank() as u64];
        world.broadcast(&mut value, 5).unwrap();
        assert_eq!(value, [5]);
    }),
    ("reduce, 8 B", |world| {
        let mut value = [1_u64];
        world.reduce_in_place(&mut value, Reduction::Sum, 5).unwrap();
        assert_eq!(value, [if world.rank() == 5 { world.size() as u64 } else { 1 }]);
    }),
    ("allgather, 2 B a rank", |world| {
        let mut all = vec![0; world.size()];
        world.allgather(&[world.rank() as u16], &mut all).unwrap();
        assert!(all.into_iter().eq(0..world.size() as u16));
    }),
    ("gather, 2 B a rank", |world| {
        let mut all = vec![0; world.size()];
        world.gather(&[world.rank() as u16], &mut all, 5).unwrap();
        assert!(world.rank() != 5 || all.into_iter().eq(0..world.size() as u16));
    }),
    ("scatter, 2 B a rank", |world| {
        let mut own = [0];
        world.scatter(&Vec::from_iter(0..world.size() as u16), &mut own, 5).unwrap();
        assert_eq!(own, [world.rank() as u16]);
    }),
    ("reduce_scatter, 2 B a rank", |world| {
        let (all, mut own) = (Vec::from_iter(0..world.size() as u16), [0]);
        world.reduce_scatter(&all, &mut own, Reduction::Sum).unwrap();
        assert_eq!(own, [(world.rank() * world.size()) as u16]);
    }),
];

fn sum(world: &Communicator, count: usize) {
    let mut values = vec![world.rank() as u32; count];
    world.allreduce_in_place(&mut values, Reduction::Sum).unwrap();
    assert!(values.iter().all(|&it| it as usize == world.size() * (world.size() - 1) / 2));
}

#[test]
fn a_call_costs_a_rank_a_logarithmic_number_of_packets() {
    // Other systems give a process too few threads for the last.
    for size in [64, 1000].into_iter().chain(cfg!(target_os = "linux").then_some(4096)) {
        let ranks = simulate(size, PATIENT, |world, port| {
            let kept = HELD.get().0;
            let sent = CALLS.map(|(_, call)| {
                call(&world);
                std::mem::take(&mut port.state.lock().sent)
            });
            (sent, port.state.lock().partners.len(), [kept, HELD.get().1].map(|it| it as usize))
        });
        let levels = size.next_power_of_two().ilog2() as usize;
        println!("{size} ranks, the most for any one:");
        for (index, (name, _)) in CALLS.iter().enumerate() {
            let packets = ranks.iter().map(|it| it.0[index]).max().unwrap();
            println!("  {name}: {packets} packets");
            assert!(packets <= if name.contains("KiB") { 6 } else { 2 } * levels);
        }
        let partners = ranks.iter().map(|it| it.1).max().unwrap();
        let [kept, most] = [0, 1].map(|index| ranks.iter().map(|it| it.2[index]).max().unwrap());
        println!("  {partners} partners, {kept} bytes after joining, {most} at most with operands");
        assert!(
            partners <= 3 * levels && kept <= 4096 + 32 * size && most <= (256 << 10) + 96 * size
        );
    }
}

/// The fault that every rank but the `silent` ones gets, and the packets that all sent.
fn fault_among(
    size: usize,
    timeout: Duration,
    silent: &[usize],
    call: impl Fn(&Communicator) -> Result<()> + Sync,
) -> (Fault, usize) {
    let ranks = simulate(size, timeout, |world, port| {
        let outcome = (!silent.contains(&world.rank())).then(|| call(&world))?;
        let Err(Error::Fault(fault)) = outcome else { panic!("{outcome:?}") };
        Some((fault, port.state.lock().sent))
    });
    let ranks = Vec::from_iter(ranks.into_iter().flatten());
    assert!(ranks.iter().all(|it| it.0 == ranks[0].0));
    (ranks[0].0.clone(), ranks.iter().map(|it| it.1).sum())
}

#[test]
fn all_that_are_missing_are_found_after_the_timeout() {
    // One is the root of the tree, and one is hidden behind another.
    let silent = [0, 64, 65, 99];
    let (fault, _) = fault_among(100, Duration::from_secs(2), &silent, Communicator::barrier);
    assert!(matches!(&fault, Fault::Timeout { ranks, .. } if ranks == &silent), "{fault}");
}

#[test]
fn another_call_is_named_among_a_thousand() {
    let (fault, packets) = fault_among(1000, PATIENT, &[], |world| {
        let count = if world.rank() == 777 { 1 } else { 100_000 };
        world.broadcast(&mut vec![0_u8; count], 0)
    });
    assert!(fault.to_string().starts_with("rank 777 called broadcast(1 x u8"), "{fault}");
    assert!(packets < 10_000, "{packets}");
}

#[test]
fn a_rank_that_waits_in_another_call_is_blamed_only_if_none_is_silent() {
    let call = |world: &Communicator| match world.rank() {
        2 => {
            world.set_timeout(PATIENT);
            world.recv(&mut [0], 5, 0)
        }
        _ => world.barrier(),
    };
    assert_eq!(fault_among(6, Duration::from_secs(2), &[5], call).0.ranks(), [5]);
    assert_eq!(fault_among(6, Duration::from_secs(2), &[], call).0.ranks(), [2]);
}

#[test]
fn an_offer_is_taken_only_if_every_rank_makes_it() {
    simulate(21, PATIENT, |world, _| {
        let mut common = fastrand::Rng::with_seed(1);
        for trial in 0..60 {
            // No rank, one rank or many differ, by making another offer or none.
            let odd = [0, 1, 10][trial % 3];
            let offers: HashMap<_, _> =
                (0..odd).map(|_| (common.usize(..21), 3 * common.u8(..2))).collect();
            let offer = offers.get(&world.rank()).copied().unwrap_or(2);
            let count = [1, 2000][trial / 3 % 2];
            let operation = crate::Operation::ALL[2 + trial % 7];
            let mut signature = crate::call::Signature::new(operation, crate::DType::I32, count);
            signature.count *= usize::from(operation != crate::Operation::Barrier);
            let peers = world.next_call();
            if offer != 0 {
                assert_eq!(peers.vote(&signature, offer).unwrap(), odd == 0);
            }
            let pattern = signature.pattern;
            let blocks =
                [pattern.input_blocks(world.rank(), 21), pattern.output_blocks(world.rank(), 21)];
            let [input, mut output] = blocks.map(|it| vec![0; it * signature.block_bytes()]);
            // SAFETY: the operands have the pattern's blocks.
            unsafe { peers.run(&signature, Span::of(&input), Span::of_mut(&mut output)) }.unwrap();
        }
    });
}
