//! The vector slot: products and sums of accumulators, shaped by a configuration word.

use xpu_core::host::Simd;

use super::floats::FloatSum;
use super::lanes::{Lane, array, load, store};
use super::op::{Accumulate, Factors, Rows};
use super::registers::{Registers, WIDEST, Wide};
use super::terms::Multiplication;
use super::{blocks, shapes};

const ZERO_FIRST: u32 = 1;
pub(super) const Y_SIGNED: u32 = 1 << 8;
pub(super) const X_SIGNED: u32 = 1 << 9;
const SHIFT_FIRST: u32 = 1 << 10;
pub(super) const NEGATE_PRODUCT: u32 = 1 << 11;
pub(super) const NEGATE_FIRST: u32 = 1 << 12;
pub(super) const NEGATE_SECOND: u32 = 1 << 13;
const NEGATED_TERMS: u32 = 255 << 16;

/// The accumulator's lane type, the factors' widths, and which shape of that kind.
#[inline(always)]
pub(super) fn mode(configuration: u32) -> (u32, u32, u32) {
    (configuration >> 1 & 3, configuration >> 3 & 3, configuration >> 5 & 7)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Lanes {
    /// No instruction is waiting.
    None,
    Words,
    Longs,
    Floats,
}

/// An instruction between its first cycle, in which it multiplies, and the one in which it adds.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Sum {
    lanes: Lanes,
    to: Rows,
    first: Rows,
    second: Rows,
    configuration: u32,
    pub integers: Wide,
    /// One for each 16 lanes.
    pub floats: [FloatSum; 4],
}

impl Sum {
    pub const IDLE: Self = {
        let none =
            Rows { first: 0, count: 0, delay: 0, forwarding: crate::aie2::isa::Forwarding::None };
        Self {
            lanes: Lanes::None,
            to: none,
            first: none,
            second: none,
            configuration: 0,
            integers: Wide([0; WIDEST]),
            floats: [FloatSum::EMPTY; 4],
        }
    };

    /// Multiplies, or says why the configuration is of no use.
    #[inline(always)]
    pub fn start(
        &mut self,
        simd: impl Simd,
        registers: &Registers,
        op: &Accumulate,
    ) -> Result<(), String> {
        let given = registers.get(op.configuration);
        let configuration = given ^ u32::from(op.negations);
        self.configuration = configuration;
        self.to = op.to;
        self.first = if configuration & ZERO_FIRST == 0 { op.first } else { Rows::default() };
        self.second = op.second;
        let is_plain = configuration & NEGATED_TERMS == 0;
        let (lanes, is_known) = if op.float {
            let is_known = simd.call(
                #[inline(always)]
                || self.multiply_floats(simd, registers, op, is_plain),
            );
            // The hardware would shift the bits of floats, which no intrinsic asks for.
            (Lanes::Floats, is_known && (configuration & SHIFT_FIRST == 0 || self.first.count == 0))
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
    fn multiply_floats(
        &mut self,
        simd: impl Simd,
        registers: &Registers,
        op: &Accumulate,
        is_plain: bool,
    ) -> bool {
        let configuration = self.configuration;
        let negate = configuration & NEGATE_PRODUCT != 0;
        let sums = &mut self.floats[..usize::from(op.to.count / 2).min(4)];
        sums.iter_mut().for_each(FloatSum::clear);
        let [x, y] = [op.x, op.y].map(|rows| registers.stored::<WIDEST>(rows.first));
        let float = |bytes: &[u8; WIDEST], at: usize| i32::from(i16::load(&bytes[2 * at..])) << 16;
        match (op.factors, mode(configuration), sums) {
            (Factors::None, ..) => {}
            _ if !is_plain => return false,
            (Factors::Dense, (2, 3, 0), [sum]) => {
                for k in 0..8 {
                    let rows = array(|lane| float(x, lane / 4 * 8 + k));
                    sum.add(rows, array(|lane| float(y, 4 * k + lane % 4)), negate);
                }
            }
            (Factors::Dense, (2, 3, 1), [sum]) => {
                for k in [0, 16] {
                    sum.add(
                        array(|lane| float(x, k + lane)),
                        array(|lane| float(y, k + lane)),
                        negate,
                    );
                }
            }
            (Factors::Dense, (2, 3, 1), sums) => {
                for (sum, k) in sums.iter_mut().take(op.x.count.into()).zip([0, 16, 32, 48]) {
                    sum.add(
                        array(|lane| float(x, k + lane)),
                        array(|lane| float(y, k + lane)),
                        negate,
                    );
                }
            }
            (Factors::Blocks, (2, 1, _), sums) => {
                blocks::multiply(simd, registers, op, configuration, sums)
            }
            _ => return Multiplication::run(registers, op, configuration, self),
        }
        true
    }

    /// Adds the accumulators, if this is the cycle of an instruction, and sends the sum on its way.
    #[inline(always)]
    pub fn finish(&mut self, simd: impl Simd, registers: &mut Registers) {
        if self.lanes == Lanes::None {
            return;
        }
        match (std::mem::replace(&mut self.lanes, Lanes::None), self.to.count) {
            (Lanes::Words, 4) => self.add_integers::<i32, 32>(registers),
            (Lanes::Words, _) => self.add_integers::<i32, 64>(registers),
            (Lanes::Longs, 4) => self.add_integers::<i64, 16>(registers),
            (Lanes::Longs, _) => self.add_integers::<i64, 32>(registers),
            _ => simd.call(
                #[inline(always)]
                || {
                    registers.finish_floats(
                        &mut self.floats,
                        [self.first, self.second],
                        self.configuration,
                        self.to,
                    )
                },
            ),
        }
    }

    #[inline(always)]
    fn add_integers<T: Lane, const N: usize>(&self, registers: &mut Registers) {
        const UNUSUAL: u32 = SHIFT_FIRST | NEGATE_PRODUCT | NEGATE_FIRST | NEGATE_SECOND;
        if self.configuration & UNUSUAL != 0 || self.second.count > 0 {
            return self.add_any_integers::<T, N>(registers);
        }
        let mut sum = load::<T, N>(&self.integers.0);
        if self.first.count > 0 {
            let first = load::<T, N>(registers.accumulator(self.first));
            sum = array(|lane| T::wrap(sum[lane].signed().wrapping_add(first[lane].signed())));
        }
        store(sum, registers.result(self.to));
    }

    #[inline(never)]
    fn add_any_integers<T: Lane, const N: usize>(&self, registers: &mut Registers) {
        let shift = if self.configuration & SHIFT_FIRST != 0 { 16 } else { 0 };
        let accumulator = |rows: Rows| (rows.count > 0).then(|| registers.accumulator(rows));
        let terms = [
            (Some(&self.integers.0), NEGATE_PRODUCT, 0),
            (accumulator(self.first), NEGATE_FIRST, shift),
            (accumulator(self.second), NEGATE_SECOND, 0),
        ];
        let mut sum = [T::default(); N];
        for (term, negation, shift) in terms {
            let Some(term) = term.map(|bytes| load::<T, N>(bytes)) else { continue };
            let flip = -i64::from(self.configuration & negation != 0);
            let signed = |lane: usize| (term[lane].signed() << shift ^ flip).wrapping_sub(flip);
            sum = array(|lane| T::wrap(sum[lane].signed().wrapping_add(signed(lane))));
        }
        store(sum, registers.result(self.to));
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
