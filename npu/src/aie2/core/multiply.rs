//! The vector slot: products and sums of accumulators, shaped by a configuration word.

use xpu_core::host::Simd;

use super::floats::FloatSum;
use super::lanes::{Lane, array, load, store};
use super::op::{Add, Factors, Multiply, Rows};
use super::registers::{ROW, Registers, WIDEST, Wide};
use super::terms::Multiplication;
use super::{blocks, on_avx512, shapes};

pub(super) const ZERO_FIRST: u32 = 1;
pub(super) const Y_SIGNED: u32 = 1 << 8;
pub(super) const X_SIGNED: u32 = 1 << 9;
const SHIFT_FIRST: u32 = 1 << 10;
pub(super) const NEGATE_PRODUCT: u32 = 1 << 11;
pub(super) const NEGATE_FIRST: u32 = 1 << 12;
pub(super) const NEGATE_SECOND: u32 = 1 << 13;
const NEGATED_TERMS: u32 = 255 << 16;
const UNUSUAL: u32 = SHIFT_FIRST | NEGATE_PRODUCT | NEGATE_FIRST | NEGATE_SECOND;

/// The accumulator's lane type, the factors' widths, and which shape of that kind.
#[inline(always)]
pub(super) fn mode(configuration: u32) -> (u32, u32, u32) {
    (configuration >> 1 & 3, configuration >> 3 & 3, configuration >> 5 & 7)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Lanes {
    Words,
    Longs,
    Floats,
}

/// An instruction between its first cycle, in which it multiplies, and the one in which it adds.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Sum {
    lanes: Lanes,
    configuration: u32,
    pub integers: Wide,
    /// One for each 16 lanes.
    pub floats: [FloatSum; 4],
}

/// The instructions that have multiplied and have yet to add, which they do in the same order.
pub(super) struct Multiplier {
    sums: [Sum; 4],
    multiplied: u8,
    added: u8,
    at_once: Sum,
}

impl Multiplier {
    pub const IDLE: Self = {
        let sum = Sum {
            lanes: Lanes::Words,
            configuration: 0,
            integers: Wide([0; WIDEST]),
            floats: [FloatSum::EMPTY; 4],
        };
        Self { sums: [sum; 4], multiplied: 0, added: 0, at_once: sum }
    };

    #[inline(always)]
    pub fn multiply(
        &mut self,
        simd: impl Simd,
        registers: &Registers,
        op: &Multiply,
    ) -> Result<(), String> {
        self.sums[usize::from(self.multiplied % 4)].start(simd, registers, op)?;
        self.multiplied = self.multiplied.wrapping_add(1);
        Ok(())
    }

    /// Multiplies and adds, past any products that wait.
    #[inline(always)]
    pub fn accumulate<S: Simd>(
        &mut self,
        simd: S,
        registers: &mut Registers,
        multiply: &Multiply,
        add: &Add,
    ) -> Result<(), String> {
        let configuration = registers.get(multiply.configuration) ^ u32::from(multiply.negations);
        let is_plain = configuration & (UNUSUAL | NEGATED_TERMS) == 0
            && !multiply.float
            && multiply.factors == Factors::Dense
            && add.second.count == 0;
        if is_plain
            && on_avx512!(S, accumulate(registers, multiply, add, configuration)) == Some(true)
        {
            return Ok(());
        }
        self.at_once.start(simd, registers, multiply)?;
        self.at_once.finish(simd, registers, add);
        Ok(())
    }

    #[inline(always)]
    pub fn add(&mut self, simd: impl Simd, registers: &mut Registers, op: &Add) {
        self.sums[usize::from(self.added % 4)].finish(simd, registers, op);
        self.added = self.added.wrapping_add(1);
    }
}

impl Sum {
    /// Multiplies, or says why the configuration is of no use.
    #[inline(always)]
    fn start(
        &mut self,
        simd: impl Simd,
        registers: &Registers,
        op: &Multiply,
    ) -> Result<(), String> {
        let given = registers.get(op.configuration);
        let configuration = given ^ u32::from(op.negations);
        self.configuration = configuration;
        let is_plain = configuration & NEGATED_TERMS == 0;
        let (lanes, is_known) = if op.float {
            let is_known = simd.call(
                #[inline(always)]
                || self.multiply_floats(simd, registers, op, is_plain),
            );
            // The hardware would shift the bits of floats, which no intrinsic asks for.
            let shifts =
                op.accumulates && configuration & (SHIFT_FIRST | ZERO_FIRST) == SHIFT_FIRST;
            (Lanes::Floats, is_known && !shifts)
        } else {
            let is_known = match op.factors {
                Factors::None => {
                    self.integers = Wide::default();
                    mode(configuration).0 < 2
                }
                Factors::Dense
                    if is_plain
                        && shapes::multiply(
                            simd,
                            registers,
                            op,
                            configuration,
                            &mut self.integers.0,
                        ) =>
                {
                    true
                }
                _ => Multiplication::run(registers, op, configuration, self),
            };
            (if mode(configuration).0 == 0 { Lanes::Words } else { Lanes::Longs }, is_known)
        };
        if !is_known {
            return Err(unknown(given));
        }
        self.lanes = lanes;
        Ok(())
    }

    /// Says whether the shape is known.
    #[inline(always)]
    fn multiply_floats<S: Simd>(
        &mut self,
        simd: S,
        registers: &Registers,
        op: &Multiply,
        is_plain: bool,
    ) -> bool {
        let configuration = self.configuration;
        let sums = &mut self.floats[..usize::from(op.rows / 2).min(4)];
        sums.iter_mut().for_each(FloatSum::clear);
        let [x, y] = [op.x, op.y].map(|rows| registers.stored::<WIDEST>(rows.first));
        let float = |bytes: &[u8], at: usize| i32::from(i16::load(&bytes[2 * at..])) << 16;
        match (op.factors, mode(configuration), sums) {
            (Factors::None, ..) => {}
            _ if !is_plain => return false,
            (Factors::Dense, (2, 3, 0), [sum]) => {
                let Option::<()>::None = on_avx512!(S, bfloat_matrices(x, y, sum)) else {
                    return true;
                };
                for k in 0..8 {
                    let column = array(|lane| float(x, lane / 4 * 8 + k));
                    sum.add(column, array(|lane| float(y, 4 * k + lane % 4)));
                }
            }
            // AIE2 adds the products of both halves of a vector to one sum.
            (Factors::Dense, (2, 3, 1), sums) => {
                for (vector, sums) in
                    sums.chunks_mut(2).take(usize::from(op.x.count / 2)).enumerate()
                {
                    let [x, y] = [x, y].map(|bytes| &bytes[2 * ROW * vector..]);
                    let Option::<()>::None = on_avx512!(S, bfloat_lanes(x, y, sums)) else {
                        continue;
                    };
                    for half in 0..2 {
                        let [x, y] =
                            [x, y].map(|bytes| array(|lane| float(bytes, 16 * half + lane)));
                        sums[half.min(sums.len() - 1)].add(x, y);
                    }
                }
            }
            (Factors::Blocks, (2, 1, _), sums) => {
                blocks::multiply(simd, registers, op, configuration, sums)
            }
            _ => return Multiplication::run(registers, op, configuration, self),
        }
        true
    }

    /// Adds the accumulators.
    #[inline(always)]
    fn finish(&mut self, simd: impl Simd, registers: &mut Registers, op: &Add) {
        let first = if self.configuration & ZERO_FIRST == 0 { op.first } else { Rows::default() };
        match (self.lanes, op.to.count) {
            (Lanes::Words, 8) => self.add_integers::<i32, 64>(simd, registers, op, first),
            (Lanes::Words, _) => self.add_integers::<i32, 32>(simd, registers, op, first),
            (Lanes::Longs, 8) => self.add_integers::<i64, 32>(simd, registers, op, first),
            (Lanes::Longs, _) => self.add_integers::<i64, 16>(simd, registers, op, first),
            (Lanes::Floats, _) => simd.call(
                #[inline(always)]
                || {
                    let accumulators = [first, op.second];
                    let sums = &self.floats;
                    let flags = registers.finish_floats(
                        simd,
                        sums,
                        accumulators,
                        self.configuration,
                        op.to,
                    );
                    registers.set(op.flags, flags);
                },
            ),
        }
    }

    #[inline(always)]
    fn add_integers<T: Lane, const N: usize>(
        &self,
        simd: impl Simd,
        registers: &mut Registers,
        op: &Add,
        first: Rows,
    ) {
        if self.configuration & UNUSUAL != 0 || op.second.count > 0 {
            return simd.call(
                #[inline(always)]
                || self.add_any_integers::<T, N>(registers, op, first),
            );
        }
        let mut sum = load::<T, N>(&self.integers.0);
        if first.count > 0 {
            let first = load::<T, N>(registers.stored::<WIDEST>(first.first));
            sum = array(|lane| T::wrap(sum[lane].signed().wrapping_add(first[lane].signed())));
        }
        store(sum, registers.result(op.to));
    }

    #[inline(always)]
    fn add_any_integers<T: Lane, const N: usize>(
        &self,
        registers: &mut Registers,
        op: &Add,
        first: Rows,
    ) {
        let shift = if self.configuration & SHIFT_FIRST != 0 { 16 } else { 0 };
        let accumulator = |rows: Rows| (rows.count > 0).then(|| registers.stored(rows.first));
        let terms = [
            (Some(&self.integers.0), NEGATE_PRODUCT, 0),
            (accumulator(first), NEGATE_FIRST, shift),
            (accumulator(op.second), NEGATE_SECOND, 0),
        ];
        let mut sum = [T::default(); N];
        for (term, negation, shift) in terms {
            let Some(term) = term else { continue };
            let term = load::<T, N>(term);
            let flip = -i64::from(self.configuration & negation != 0);
            let signed = |lane: usize| (term[lane].signed() << shift ^ flip).wrapping_sub(flip);
            sum = array(|lane| T::wrap(sum[lane].signed().wrapping_add(signed(lane))));
        }
        store(sum, registers.result(op.to));
    }
}

#[cold]
fn unknown(configuration: u32) -> String {
    let (accumulator, factors, variant) = mode(configuration);
    format!(
        "configuration {configuration:#x} (accumulator mode {accumulator}, factor mode {factors}, \
         variant {variant}, negated terms {:#x}) is none that AMD's intrinsics give this instruction, \
         or none that is emulated",
        configuration >> 16 & 255
    )
}
