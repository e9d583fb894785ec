//! Every collective against a plain reference, with different data on each rank.

use std::convert::identity;
use std::fmt::Debug;
use std::ops::{Add, Mul};

use half::{bf16, f16};
use xpu_collectives::Operation::{self, *};
use xpu_collectives::{Communicator, Element, Reduction, Transport};
use xpu_core::{Buffer, DType, Device, ViewMut, c32, c64, for_dtype};

use crate::support::{LINKS, assert_refused, host, on_ranks};

trait Sample: Element + PartialEq + Debug {
    fn from_f64(value: f64) -> Self;
    fn fold(values: impl Iterator<Item = Self>, reduction: Reduction) -> Self;
}

macro_rules! samples {
    ($($type:ty as $wide:ty: $from:expr, $narrow:expr, $add:expr, $multiply:expr;)*) => {$(
        impl Sample for $type {
            fn from_f64(value: f64) -> Self {
                $from(value)
            }

            fn fold(values: impl Iterator<Item = Self>, reduction: Reduction) -> Self {
                let step = |one: $wide, other: $wide| match reduction {
                    Reduction::Sum => $add(one, other),
                    Reduction::Max => one.max(other),
                    Reduction::Min => one.min(other),
                    Reduction::Product => $multiply(one, other),
                };
                $narrow(values.map(<$wide>::from).reduce(step).unwrap())
            }
        }
    )*};
}

samples! {
    f16 as f32: f16::from_f64, f16::from_f32, f32::add, f32::mul;
    bf16 as f32: bf16::from_f64, bf16::from_f32, f32::add, f32::mul;
    f32 as f32: |it| it as f32, identity, f32::add, f32::mul;
    f64 as f64: identity, identity, f64::add, f64::mul;
    i32 as i32: |it| (it * 1e9) as i32, identity, i32::wrapping_add, i32::wrapping_mul;
    i64 as i64: |it| (it * 4e18) as i64, identity, i64::wrapping_add, i64::wrapping_mul;
    i8 as i8: |it| (it * 60.0) as i8, identity, i8::wrapping_add, i8::wrapping_mul;
    i16 as i16: |it| (it * 16e3) as i16, identity, i16::wrapping_add, i16::wrapping_mul;
    u8 as u8: |it| (it * 60.0) as i8 as u8, identity, u8::wrapping_add, u8::wrapping_mul;
    u16 as u16: |it| (it * 16e3) as i16 as u16, identity, u16::wrapping_add, u16::wrapping_mul;
    u32 as u32: |it| (it * 1e9) as i32 as u32, identity, u32::wrapping_add, u32::wrapping_mul;
    u64 as u64: |it| (it * 4e18) as i64 as u64, identity, u64::wrapping_add, u64::wrapping_mul;
}

macro_rules! complex_samples {
    ($($type:ty),*) => {$(
        impl Sample for $type {
            /// Powers of two times 1 + i or 1 - i have exact products.
            fn from_f64(value: f64) -> Self {
                Self::from_c64(c64::new(value, value.abs()))
            }

            fn fold(values: impl Iterator<Item = Self>, reduction: Reduction) -> Self {
                values.reduce(if reduction == Reduction::Sum { Self::add } else { Self::mul }).unwrap()
            }
        }
    )*};
}

complex_samples!(c32, c64);

const COLLECTIVES: [Operation; 8] =
    [Broadcast, Scatter, Gather, Allgather, Alltoall, Reduce, Allreduce, ReduceScatter];

#[derive(Debug, Clone, Copy)]
struct Trial {
    operation: Operation,
    count: usize,
    reduction: Reduction,
    root: usize,
    is_in_place: bool,
    /// Whether floats must give the same result in any order, where it is not that of the ranks.
    is_any_order: bool,
    seed: u64,
}

impl Trial {
    fn value<T: Sample>(&self, rank: usize, index: usize) -> T {
        let random = fastrand::Rng::with_seed(self.seed ^ (rank as u64) << 40 ^ index as u64).f64();
        T::from_f64(if self.is_any_order {
            [-2.0, -1.0, 0.5, 1.0][(4.0 * random) as usize]
        } else {
            4.0 * random - 2.0
        })
    }

    fn expected<T: Sample>(&self, rank: usize, size: usize) -> Vec<T> {
        let Self { count, root, .. } = *self;
        let fold = |index| T::fold((0..size).map(|from| self.value(from, index)), self.reduction);
        match self.operation {
            Gather | Reduce if rank != root => Vec::new(),
            Broadcast => (0..count).map(|it| self.value(root, it)).collect(),
            Scatter => (0..count).map(|it| self.value(root, rank * count + it)).collect(),
            Gather | Allgather => {
                (0..size * count).map(|it| self.value(it / count, it % count)).collect()
            }
            Alltoall => (0..size * count)
                .map(|it| self.value(it / count, rank * count + it % count))
                .collect(),
            Reduce | Allreduce => (0..count).map(fold).collect(),
            _ => (0..count).map(|it| fold(rank * count + it)).collect(),
        }
    }

    fn check<T: Sample>(&self, world: &Communicator, device: Option<&Device>) {
        let Self { operation, count, reduction, root, .. } = *self;
        let (rank, size) = (world.rank(), world.size());
        let expected = self.expected::<T>(rank, size);
        let has_blocks = operation.splits_input() && (operation != Scatter || rank == root);
        let input: Vec<T> = (0..if has_blocks { size * count } else { count })
            .map(|it| self.value(rank, it))
            .collect();
        let own = rank * count..(rank + 1) * count;
        let result = if self.is_in_place || operation == Broadcast {
            let mut values = input.clone();
            if expected.len() > input.len() {
                values = vec![T::from_f64(1.5); expected.len()];
                values[own.clone()].copy_from_slice(&input);
            }
            let mut data = Operand::new(world, device, &values);
            match operation {
                Broadcast => world.broadcast(data.view(), root),
                Scatter => world.scatter_in_place(data.view(), root),
                Gather => world.gather_in_place(data.view(), root),
                Allgather => world.allgather_in_place(data.view()),
                Alltoall => world.alltoall_in_place(data.view()),
                Reduce => world.reduce_in_place(data.view(), reduction, root),
                Allreduce => world.allreduce_in_place(data.view(), reduction),
                _ => world.reduce_scatter_in_place(data.view(), reduction),
            }
            .unwrap();
            let mut result = data.contents();
            if expected.len() < result.len() {
                let part = if expected.is_empty() { 0..0 } else { own };
                let written: Vec<_> =
                    result.splice(part.clone(), values[part].iter().copied()).collect();
                assert!(result == values, "rank {rank} lost input in {self:?}");
                result = written;
            }
            result
        } else {
            let mut from = Operand::new(world, device, &input);
            let mut to = Operand::new(world, device, &vec![T::from_f64(1.5); expected.len()]);
            match operation {
                Scatter => world.scatter(from.view(), to.view(), root),
                Gather => world.gather(from.view(), to.view(), root),
                Allgather => world.allgather(from.view(), to.view()),
                Alltoall => world.alltoall(from.view(), to.view()),
                Reduce => world.reduce(from.view(), to.view(), reduction, root),
                Allreduce => world.allreduce(from.view(), to.view(), reduction),
                _ => world.reduce_scatter(from.view(), to.view(), reduction),
            }
            .unwrap();
            assert!(from.contents() == input, "rank {rank} lost input in {self:?}");
            to.contents()
        };
        let wrong = result.iter().zip(&expected).position(|(one, other)| one != other);
        assert_eq!(
            (result.len(), wrong),
            (expected.len(), None),
            "rank {rank} of {size}, {}, {self:?}",
            T::DTYPE
        );
    }
}

fn check<T: Sample>(trial: &Trial, world: &Communicator, device: Option<&Device>) {
    trial.check::<T>(world, device);
}

/// Values with a guard element on each side, which also keeps them unaligned.
enum Operand<T> {
    Slice(Vec<T>),
    Buffer(Buffer<T>),
}

impl<T: Sample> Operand<T> {
    fn new(world: &Communicator, device: Option<&Device>, values: &[T]) -> Self {
        let guarded = [&[T::from_f64(0.75)], values, &[T::from_f64(0.75)]].concat();
        let Some(device) = device else { return Self::Slice(guarded) };
        let mut buffer = world.allocate(device, guarded.len()).unwrap();
        device.queue().copy(&guarded, &mut buffer).unwrap();
        Self::Buffer(buffer)
    }

    fn whole(&mut self) -> ViewMut<'_, T> {
        match self {
            Self::Slice(values) => values.into(),
            Self::Buffer(buffer) => buffer.into(),
        }
    }

    fn view(&mut self) -> ViewMut<'_, T> {
        let end = self.whole().len() - 1;
        self.whole().into_slice(1..end).unwrap()
    }

    fn contents(&mut self) -> Vec<T> {
        let mut values = self.whole().view().to_vec().unwrap();
        assert_eq!(
            [values.remove(0), values.pop().unwrap()],
            [T::from_f64(0.75); 2],
            "a guard changed"
        );
        values
    }
}

/// Runs every collective `rounds` times, in place and not. With `mixes`, each rank picks for itself
/// between slices and buffers of `device`.
pub fn check_collectives(world: &Communicator, device: &Device, mixes: bool, rounds: usize) {
    let size = world.size();
    let mut common = fastrand::Rng::with_seed(size as u64);
    let mut own = fastrand::Rng::with_seed(1000 + world.rank() as u64);
    for number in 0..16 * rounds {
        let count = match common.usize(..8) {
            0 => common.usize(..3),
            1..4 => common.usize(..70),
            4..6 => common.usize(..3000),
            _ => common.usize(..600_000 / (size * size)),
        };
        let data_type = DType::ALL[common.usize(..14)];
        let reductions: &[_] = if data_type.is_complex() {
            &[Reduction::Sum, Reduction::Product]
        } else {
            &Reduction::ALL
        };
        let is_in_rank_order = match world.transport() {
            Transport::SharedMemory => true,
            Transport::Accl | Transport::Nccl => false,
            // Left to choose the transport, xpu also combines within each host first.
            _ => size <= 4 && !std::env::var("XPU_TRANSPORT").is_ok_and(|it| it.is_empty()),
        };
        let trial = Trial {
            operation: COLLECTIVES[number % 8],
            count,
            reduction: reductions[common.usize(..reductions.len())],
            root: common.usize(..size),
            is_in_place: number % 16 >= 8,
            is_any_order: !is_in_rank_order,
            seed: common.u64(..),
        };
        let device = Some(device).filter(|_| !mixes || own.bool());
        for_dtype!(data_type, check(&trial, world, device));
    }
    world.barrier().unwrap();
}

/// Sends messages and puts of any length between any two ranks, and takes them in another order.
fn check_traffic<T: Sample>(world: &Communicator, common: &mut fastrand::Rng) {
    let (rank, size) = (world.rank(), world.size());
    let mut messages = Vec::from_iter((0..2 * size as u32).map(|tag| {
        let most = [3, 70, 3000, 100_000 / size][common.usize(..4)];
        let (count, seed) = (common.usize(..most), common.u64(..));
        (common.usize(..size), common.usize(..size), tag, common.usize(..3) == 0, count, seed)
    }));
    let values = |count: usize, seed: u64| {
        let mut random = fastrand::Rng::with_seed(seed);
        Vec::from_iter((0..count).map(|_| T::from_f64(4.0 * random.f64() - 2.0)))
    };
    for &(_, to, tag, is_put, count, seed) in messages.iter().filter(|it| it.0 == rank) {
        let data = values(count, seed);
        if is_put { world.stream_put(&data, to, tag) } else { world.send(&data, to, tag) }.unwrap();
    }
    common.shuffle(&mut messages);
    for &(from, _, tag, is_put, count, seed) in messages.iter().filter(|it| it.1 == rank) {
        let mut data = vec![T::from_f64(1.5); count];
        if is_put { world.stream(tag).read(&mut data) } else { world.recv(&mut data, from, tag) }
            .unwrap();
        assert!(data == values(count, seed), "{count} x {} from rank {from} to {rank}", T::DTYPE);
    }
    // The next round's puts use the same streams.
    world.barrier().unwrap();
}

/// Collectives and messages, on the world and on its two halves at once.
pub fn check_world_and_halves(world: &Communicator, device: &Device, mixes: bool, rounds: usize) {
    check_collectives(world, device, mixes, rounds);
    let (rank, size) = (world.rank(), world.size());
    let half = world.split(Some(rank as u32 % 2), (size - rank) as u32).unwrap().unwrap();
    assert_eq!(half.members(), Vec::from_iter((0..size).rev().filter(|it| it % 2 == rank % 2)));
    check_collectives(&half, device, mixes, 1);
    let mut common = fastrand::Rng::with_seed(size as u64);
    check_traffic::<f16>(world, &mut common);
    check_traffic::<i64>(world, &mut common);
    check_traffic::<f32>(&half, &mut common);
}

fn check_sizes(transport: Transport, rounds: impl Fn(usize) -> usize) {
    let device = host();
    for size in 1..=16 {
        let rounds = rounds(size);
        on_ranks(transport, size, |world| check_world_and_halves(&world, &device, true, rounds));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn shared_memory_matches_the_reference_bit_for_bit() {
    check_sizes(Transport::SharedMemory, |size| if size <= 4 { 10 } else { 3 });
}

#[test]
fn zeromq_matches_the_reference_bit_for_bit() {
    check_sizes(Transport::ZeroMq, |size| if size <= 4 { 4 } else { 1 });
}

#[test]
fn the_engine_matches_the_reference() {
    check_sizes(Transport::Accl, |size| if size <= 4 { 4 } else { 1 });
}

/// Past the caches, and past a GPU's window.
pub fn check_large(world: &Communicator, device: &Device) {
    for (operation, count) in [(Allreduce, (4 << 20) + 5), (Alltoall, (2 << 20) + 5)] {
        let trial = Trial {
            operation,
            count,
            reduction: Reduction::Sum,
            root: 0,
            is_in_place: false,
            is_any_order: true,
            seed: 1,
        };
        trial.check::<f64>(world, Some(device));
    }
}

#[test]
fn results_too_large_for_the_cache_are_right() {
    on_ranks(LINKS[0], 2, |world| check_large(&world, &host()));
}

/// On values whose sums depend on their order, below and above the size at which the way changes.
pub fn check_same_bits(world: &Communicator) {
    for count in [3, 30_001] {
        let mut random = fastrand::Rng::with_seed(world.rank() as u64);
        let own = Vec::from_iter((0..count).map(|_| random.f32() - 0.5));
        let [mut first, mut second] = [own.clone(), own];
        world.allreduce_in_place(&mut first, Reduction::Sum).unwrap();
        world.allreduce_in_place(&mut second, Reduction::Sum).unwrap();
        world.broadcast(&mut second, world.size() - 1).unwrap();
        assert!(first == second);

        // Partial sums in 16 bits would overflow, or lose the ones.
        let own = [60_000.0, 60_000.0, -60_000.0, -60_000.0].get(world.rank()).unwrap_or(&1.0);
        let mut halves = vec![f16::from_f32(*own); count];
        world.allreduce_in_place(&mut halves, Reduction::Sum).unwrap();
        assert!(
            world.size() < 4 || halves == vec![f16::from_f32(world.size() as f32 - 4.0); count]
        );
    }
}

#[test]
fn every_rank_and_every_run_gets_the_same_bits() {
    for size in [5, 19] {
        on_ranks(Transport::ZeroMq, size, |world| check_same_bits(&world));
    }
}

#[test]
fn complex_numbers_have_no_largest() {
    let world = Communicator::threads(1).unwrap().remove(0);
    let outcome = world.allreduce_in_place(&mut [c32::new(1.0, 2.0)], Reduction::Max);
    assert_refused(outcome, "c32 has no order");
}

#[test]
fn a_nan_wins_max_and_min_wherever_it_is() {
    on_ranks(LINKS[0], 3, |world| {
        for reduction in [Reduction::Max, Reduction::Min] {
            let mut values: Vec<_> =
                (0..99).map(|it| if it % 3 == world.rank() { f32::NAN } else { 1.0 }).collect();
            world.allreduce_in_place(&mut values, reduction).unwrap();
            assert!(values.iter().all(|value| value.is_nan()));
        }
    });
}

#[test]
fn compression_gives_every_rank_the_same_rounded_values() {
    let round = |value: f32| f16::from_f32(value).to_f32();
    for transport in [LINKS[0], Transport::Accl] {
        on_ranks(transport, 3, |world| {
            let value = |rank: usize, index: usize| (rank * 1000 + index) as f32 * 0.001_37;
            let own: Vec<_> = (0..2000).map(|it| value(world.rank(), it)).collect();
            let mut sums = vec![0.0; 2000];
            world.compressed().allreduce(&own, &mut sums, Reduction::Sum).unwrap();
            assert!(
                (0..2000)
                    .all(|it| sums[it] == round((0..3).map(|rank| round(value(rank, it))).sum()))
            );

            let mut copy = own.clone();
            world.compressed().broadcast(&mut copy, 1).unwrap();
            assert!((0..2000).all(|it| copy[it] == round(value(1, it))));

            world.compressed().send(&own, (world.rank() + 1) % 3, 0).unwrap();
            world.compressed().recv(&mut copy, (world.rank() + 2) % 3, 0).unwrap();
            assert!((0..2000).all(|it| copy[it] == round(value((world.rank() + 2) % 3, it))));
            assert_refused(world.compressed().broadcast(&mut [1_i32], 0), "only f32");
        });
    }
}
