//! The product of mixed types. A square of sums is completed in cache, and then finished.

use std::ops::Range;

use bytemuck::allocation::cast_vec;

use super::block::Block;
use super::product::{THREAD_WORK, Task};
use super::{Address, Cpu, pieces};
use crate::function::Line;
use crate::primitive::{Memory, Mixed};
use crate::{DType, Element, Field, Format, bf16, c64, f8e4m3, f8e5m2, f16};

/// How much of the depth of 8-bit factors is converted at once. So many products of `i8` have a sum
/// that `f32` holds exactly.
const CONVERTED_DEPTH: usize = 512;

/// Some results of one item.
struct Square {
    item: usize,
    rows: Range<usize>,
    columns: Range<usize>,
}

pub(super) unsafe fn run(cpu: &Cpu, problem: &Mixed) {
    let (m, n, k) = problem.product.shape();
    let work = |m: usize, n: usize| m.saturating_mul(n).saturating_mul(k.max(16));
    cpu.for_each_part(problem.product.batch, work(m, n), |cpu, item| {
        let threads = cpu.threads_for(work(m, n), THREAD_WORK);
        let has_enough = |side: &usize| m.div_ceil(*side) * n.div_ceil(*side) >= threads;
        let side = [512, 256, 128].into_iter().find(has_enough).unwrap_or(64);
        let down = m.div_ceil(side);
        cpu.for_each_part(down * n.div_ceil(side), work(m.min(side), n.min(side)), |cpu, index| {
            let (top, left) = (index % down * side, index / down * side);
            let square =
                Square { item, rows: top..m.min(top + side), columns: left..n.min(left + side) };
            square.compute(cpu, problem);
        });
    });
}

/// Stores the results of one item from sums that were made elsewhere, column after column. They are
/// the bits of `i32` for integer factors, and else of `f32`.
pub(crate) unsafe fn finish(problem: &Mixed, item: usize, sums: Vec<u32>) {
    let c = &problem.product.c;
    let whole = Square { item, rows: 0..c.rows, columns: 0..c.columns };
    match problem.formats[0] {
        Format::Plain(DType::I8) => whole.finish_integers(problem, cast_vec(sums)),
        _ => whole.finish_floats(problem, cast_vec(sums)),
    }
}

impl Square {
    unsafe fn compute(&self, cpu: &Cpu, problem: &Mixed) {
        let Mixed { product, formats, .. } = problem;
        let a = Block::of(&product.a, formats[0].dtype(), self.item).some_rows(self.rows.clone());
        let b = Block::of(&product.b, formats[1].dtype(), self.item);
        let b = b.some_columns(self.columns.clone());
        let sums = match (formats[0], product.kind) {
            (_, DType::F64) => return self.finish::<f64, f64>(problem, sums(cpu, a, b)),
            (Format::Plain(DType::I8), _) => {
                return self.finish_integers(problem, integer_sums(cpu, a, b));
            }
            (Format::Plain(_), _) => sums(cpu, a, b),
            _ => converted_sums(cpu, [a, b], [formats[0], formats[1]], |sum, part| sum + part),
        };
        self.finish_floats(problem, sums);
    }

    unsafe fn finish_integers(&self, problem: &Mixed, sums: Vec<i32>) {
        match problem.product.kind {
            DType::I32 => self.finish::<i32, i32>(problem, sums),
            _ => self.finish_floats(problem, sums.into_iter().map(|sum| sum as f32).collect()),
        }
    }

    unsafe fn finish_floats(&self, problem: &Mixed, sums: Vec<f32>) {
        match problem.product.kind {
            DType::F16 => self.finish::<f32, f16>(problem, sums),
            DType::Bf16 => self.finish::<f32, bf16>(problem, sums),
            _ => self.finish::<f32, f32>(problem, sums),
        }
    }

    /// Stores the results, whose `sums` lie column after column.
    unsafe fn finish<T: Finishing, C: Rounded<T>>(&self, problem: &Mixed, mut sums: Vec<T>) {
        let Mixed { product, scales, function, is_turned, .. } = problem;
        let [alpha, beta] = [product.alpha, product.beta].map(T::from_c64);
        let c = Block::of(&product.c, product.kind, self.item);
        let c = c.part(self.rows.clone(), self.columns.clone());
        let mut old = vec![T::default(); c.rows];
        for (values, column) in sums.chunks_exact_mut(c.rows).zip(self.columns.clone()) {
            let first = c.first.cast::<C>().add((column - self.columns.start) * c.across);
            let results = std::slice::from_raw_parts_mut(first, c.rows);
            if problem.reads_result() {
                combine(&mut old, results, |_, result| result.widen());
            }
            if let Some(scales) = scales[0] {
                combine(values, elements(scales, self.rows.clone()), T::times);
            }
            let scale = scales[1].map(|scales| elements::<T>(scales, column..column + 1)[0]);
            for factor in scale.into_iter().chain([alpha]) {
                values.iter_mut().for_each(|value| *value = value.times(factor));
            }
            if product.beta != c64::ZERO {
                combine(values, &old, |value, old| value.plus(old.times(beta)));
            }
            if let Some(bias) = product.epilogue.bias {
                if bias.per_row {
                    let biases = elements::<C>(bias.memory, self.rows.clone());
                    combine(values, biases, |value, bias| value.plus(bias.widen()));
                } else {
                    let bias = elements::<C>(bias.memory, column..column + 1)[0].widen();
                    values.iter_mut().for_each(|value| *value = value.plus(bias));
                }
            }
            if product.epilogue.relu {
                let zero = T::default();
                values.iter_mut().for_each(|it| *it = if *it < zero { zero } else { *it });
            }
            if let Some(function) = function {
                let top = self.rows.start;
                let first =
                    if *is_turned { [column, top, self.item] } else { [top, column, self.item] };
                (function.on_host)(Line {
                    values: bytemuck::cast_slice_mut(values),
                    old: bytemuck::cast_slice(&old),
                    first: first.map(|index| index as u32),
                    is_row: *is_turned,
                });
            }
            combine(results, values, |_, value| C::round(value));
        }
    }
}

#[inline(always)]
fn combine<T: Copy, U: Copy>(values: &mut [T], others: &[U], with: impl Fn(T, U) -> T) {
    values.iter_mut().zip(others).for_each(|(value, other)| *value = with(*value, *other));
}

unsafe fn elements<'a, T>(memory: Memory<'a>, range: Range<usize>) -> &'a [T] {
    std::slice::from_raw_parts(Address::of(memory).cast::<T>().add(range.start), range.len())
}

/// `a * b`, column after column, for floats of 16 bits or more.
unsafe fn sums<T: Field>(cpu: &Cpu, a: Block, b: Block) -> Vec<T> {
    let mut sums = vec![T::ZERO; a.rows * b.columns];
    if a.columns > 0 {
        let c = Block::dense(sums.as_mut_ptr(), a.rows, b.columns, a.rows);
        Task { alpha: c64::ONE, a, b, beta: c64::ZERO, c }.multiply::<T>(cpu);
    }
    sums
}

unsafe fn integer_sums(cpu: &Cpu, a: Block, b: Block) -> Vec<i32> {
    #[cfg(target_arch = "x86_64")]
    if let Some(unit) = super::words::Unit::of(cpu.isa, &a, &b) {
        return unit.integer_sums(&a, &b);
    }
    let formats = [Format::Plain(DType::I8); 2];
    converted_sums(cpu, [a, b], formats, |sum: i32, part| sum.wrapping_add(part as i32))
}

/// `a * b` for 8-bit factors, through `f32`. `add` takes the sums of each piece of the depth.
unsafe fn converted_sums<T: Element>(
    cpu: &Cpu,
    [a, b]: [Block; 2],
    formats: [Format; 2],
    add: impl Fn(T, f32) -> T,
) -> Vec<T> {
    let mut totals = vec![T::default(); a.rows * b.columns];
    let [mut left, mut right] = [Vec::new(), Vec::new()];
    for depths in pieces(a.columns, CONVERTED_DEPTH, 64) {
        let a = convert(a.some_columns(depths.clone()), formats[0], &mut left);
        let b = convert(b.some_rows(depths), formats[1], &mut right);
        combine(&mut totals, &sums::<f32>(cpu, a, b), &add);
    }
    totals
}

/// The same 8-bit matrix in `f32`, in `room`.
unsafe fn convert(block: Block, format: Format, room: &mut Vec<f32>) -> Block {
    if block.down != 1 {
        return convert(block.transpose(), format, room).transpose();
    }
    room.clear();
    for column in 0..block.columns {
        let first = block.first.cast::<u8>().add(column * block.across);
        let bytes = std::slice::from_raw_parts(first, block.rows).iter();
        match format {
            Format::Plain(_) => room.extend(bytes.map(|&bits| f32::from(bits as i8))),
            Format::E4m3 => room.extend(bytes.map(|&bits| f8e4m3::from_bits(bits).to_f32())),
            Format::E5m2 => room.extend(bytes.map(|&bits| f8e5m2::from_bits(bits).to_f32())),
        }
    }
    Block::dense(room.as_mut_ptr(), block.rows, block.columns, block.rows)
}

/// A type in which results are finished.
trait Finishing: Element + PartialOrd {
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
}

macro_rules! finishing {
    ($($type:ty: $plus:path, $times:path;)*) => {$(
        impl Finishing for $type {
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                $times(self, other)
            }
        }
    )*};
}

finishing! {
    f32: std::ops::Add::add, std::ops::Mul::mul;
    f64: std::ops::Add::add, std::ops::Mul::mul;
    i32: i32::wrapping_add, i32::wrapping_mul;
}

/// A type in which results that were finished in `T` are stored.
trait Rounded<T>: Copy {
    fn widen(self) -> T;
    fn round(value: T) -> Self;
}

impl<T: Finishing> Rounded<T> for T {
    fn widen(self) -> T {
        self
    }

    fn round(value: T) -> Self {
        value
    }
}

macro_rules! halves {
    ($($type:ty)*) => {$(
        impl Rounded<f32> for $type {
            fn widen(self) -> f32 {
                self.to_f32()
            }

            fn round(value: f32) -> Self {
                Self::from_f32(value)
            }
        }
    )*};
}

halves!(f16 bf16);
