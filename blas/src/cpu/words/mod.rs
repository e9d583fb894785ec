//! Products of `bf16` and of `i8` on the x86 instructions that multiply 32-bit words, each of which
//! holds two or four terms of a sum. One thread computes each product; callers share out squares.

mod amx;
mod pack;
mod vectors;

use std::arch::x86_64::*;
use std::ops::Range;

use xpu_core::host::{Amx, Avx512, Level};

use self::pack::{Form, LINES, Tile};
use super::block::Block;
use super::pieces;
use super::product::Task;
use super::scratch::Scratch;
use super::simd::Isa;
use crate::DType;
use crate::primitive::Structure;

/// The rows, and the columns, that a unit computes at once.
const SIDE: usize = 2 * LINES;
/// What is packed at once. Both factors then fit the second-level cache, beside their sums.
const MOST_ROWS: usize = 512;
const MOST_COLUMNS: usize = 128;
const MOST_BYTES_OF_DEPTH: usize = 1024;

/// A square of sums, column after column.
type Sums = [[__m512i; 2]; SIDE];

/// Instructions that this processor has.
#[derive(Clone, Copy, Debug)]
pub(super) enum Unit {
    Amx(Avx512),
    Vectors,
}

/// Some packed rows and columns. Each factor is two runs of `tiles`, for [`LINES`] lines each.
struct Factors {
    a: *const Tile,
    b: *const Tile,
    tiles: usize,
    rows: usize,
    columns: usize,
}

impl Unit {
    /// The best unit for `a * b`, if there is any.
    pub(super) fn of(isa: Isa, a: &Block, b: &Block) -> Option<Self> {
        let is_general = |it: &Block| it.structure == Structure::General;
        let suits = matches!(a.kind, DType::Bf16 | DType::I8) && a.kind == b.kind;
        if !suits || !is_general(a) || !is_general(b) {
            return None;
        }
        Self::all(isa, a.kind).next()
    }

    fn all(isa: Isa, kind: DType) -> impl Iterator<Item = Self> {
        let simd = if let Level::Avx512(simd) = isa.0 { Some(simd) } else { None };
        let units = simd.into_iter().flat_map(|simd| [Self::Amx(simd), Self::Vectors]);
        units.filter(move |unit| match (unit, kind) {
            (Self::Amx(simd), _) => Amx::is_usable(*simd),
            (_, DType::I8) => is_x86_feature_detected!("avx512vnni"),
            _ => is_x86_feature_detected!("avx512bf16"),
        })
    }

    /// Computes a task of `bf16` factors and a general `f32` result. The units treat subnormal
    /// numbers as zero, so `exactly` is given each part in which one could occur.
    #[target_feature(enable = "avx512f,avx512bw,avx512vl")]
    pub(super) unsafe fn multiply(self, task: &Task, exactly: impl Fn(&Task)) {
        let part = |[rows, columns, depth]: [Range<usize>; 3]| Task {
            a: task.a.part(rows.clone(), depth.clone()),
            b: task.b.part(depth.clone(), columns.clone()),
            beta: if depth.start == 0 { task.beta } else { 1.0.into() },
            c: task.c.part(rows, columns),
            ..*task
        };
        let alpha = _mm512_set1_ps(task.alpha.re as f32);
        let add = |[row, column]: [usize; 2], mask, is_first: bool, sums| {
            let place = task.c.first.cast::<f32>().add(row + column * task.c.across);
            let beta = if is_first { task.beta.re as f32 } else { 1.0 };
            let sums = _mm512_castsi512_ps(sums);
            let results = if beta == 0.0 {
                _mm512_mul_ps(alpha, sums)
            } else {
                let old = _mm512_mul_ps(_mm512_set1_ps(beta), _mm512_maskz_loadu_ps(mask, place));
                _mm512_fmadd_ps(alpha, sums, old)
            };
            _mm512_mask_storeu_ps(place, mask, results);
        };
        self.run::<2>(&task.a, &task.b, add, |ranges| exactly(&part(ranges)));
    }

    /// `a * b` for `i8` factors, column after column. The sums wrap.
    #[target_feature(enable = "avx512f,avx512bw,avx512vl")]
    pub(super) unsafe fn integer_sums(self, a: &Block, b: &Block) -> Vec<i32> {
        let mut totals = vec![0; a.rows * b.columns];
        let first = totals.as_mut_ptr();
        let add = |[row, column]: [usize; 2], mask, _, sums| {
            let place = first.add(row + column * a.rows);
            let old = _mm512_maskz_loadu_epi32(mask, place);
            _mm512_mask_storeu_epi32(place, mask, _mm512_add_epi32(old, sums));
        };
        self.run::<1>(a, b, add, |_| unreachable!("integers do not underflow"));
        totals
    }

    /// Multiplies factors whose elements have `SIZE` bytes. `add` takes the place of some sums of a
    /// column, their mask, whether they are of the first terms, and the sums. `decline` takes the
    /// rows, columns and depth of what could underflow.
    #[target_feature(enable = "avx512f,avx512bw,avx512vl")]
    unsafe fn run<const SIZE: usize>(
        self,
        a: &Block,
        b: &Block,
        add: impl Fn([usize; 2], __mmask16, bool, __m512i),
        decline: impl Fn([Range<usize>; 3]),
    ) {
        let _registers = if let Self::Amx(simd) = self { Amx::claim(simd) } else { None };
        let [mut a_scratch, mut b_scratch] = [Scratch::new(), Scratch::new()];
        let mut sums = [[_mm512_setzero_si512(); 2]; SIDE];
        let terms_in_tile = size_of::<__m512i>() / SIZE;
        for rows in pieces(a.rows, MOST_ROWS, SIDE) {
            for depth in pieces(a.columns, MOST_BYTES_OF_DEPTH / SIZE, terms_in_tile) {
                let tiles = depth.len().div_ceil(terms_in_tile);
                let room = |lines: usize| 2 * lines.div_ceil(SIDE) * tiles;
                let left = a_scratch.reserve::<Tile>(room(rows.len()));
                let from = a.part(rows.clone(), depth.clone());
                let a_exponent = pack::pack::<SIZE>(&from, Form::WordByWord, left);
                for columns in pieces(b.columns, MOST_COLUMNS, SIDE) {
                    let right = b_scratch.reserve::<Tile>(room(columns.len()));
                    let from = b.part(depth.clone(), columns.clone()).transpose();
                    let b_exponent = pack::pack::<SIZE>(&from, Form::LineByLine, right);
                    if SIZE == 2 && could_underflow(a_exponent, b_exponent) {
                        decline([rows.clone(), columns, depth.clone()]);
                        continue;
                    }
                    for column in columns.clone().step_by(SIDE) {
                        for row in rows.clone().step_by(SIDE) {
                            let factors = Factors {
                                a: left.add(room(row - rows.start)),
                                b: right.add(room(column - columns.start)),
                                tiles,
                                rows: SIDE.min(rows.end - row),
                                columns: SIDE.min(columns.end - column),
                            };
                            match (self, SIZE) {
                                (Self::Amx(_), _) => amx::square::<SIZE>(&factors, &mut sums),
                                (_, 1) => vectors::square_of_i8(&factors, &mut sums),
                                _ => vectors::square_of_bf16(&factors, &mut sums),
                            }
                            for half in 0..factors.rows.div_ceil(LINES) {
                                let mask = pack::first_bits(factors.rows - half * LINES) as u16;
                                for (index, sums) in sums[..factors.columns].iter().enumerate() {
                                    let place = [row + half * LINES, column + index];
                                    add(place, mask, depth.start == 0, sums[half]);
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}

/// Whether factors with these least biased exponents could be subnormal, or have a subnormal sum.
fn could_underflow(a_exponent: u16, b_exponent: u16) -> bool {
    // Every sum is a multiple of the product of the two least last places.
    let last_place = |exponent: u16| i32::from(exponent) - 127 - 7;
    a_exponent == 0 || b_exponent == 0 || last_place(a_exponent) + last_place(b_exponent) < -126
}

#[cfg(test)]
mod tests;
