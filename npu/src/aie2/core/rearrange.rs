//! Instructions that move lanes without changing them.

use xpu_core::host::Simd;

use super::lanes::{Lane, array, store};
use super::op::{Place, Rows, Target};
use super::registers::{ROW, Registers};
use crate::aie2::isa::scalar;

const VECTOR: usize = 2 * ROW;
type Vector = [u8; VECTOR];

/// Each shuffle mode transposes a matrix, given as element bytes, rows and columns, that lies row
/// by row in the two inputs. A matrix of 128 bytes has two modes, for the halves of the result.
/// A smaller one repeats through the first input.
const TRANSPOSES: [(usize, usize, usize); 32] = [
    (1, 64, 2),
    (2, 32, 2),
    (4, 16, 2),
    (8, 8, 2),
    (16, 4, 2),
    (32, 2, 2),
    (16, 2, 4),
    (8, 2, 8),
    (4, 2, 16),
    (2, 2, 32),
    (1, 2, 64),
    (64, 1, 2),
    (2, 16, 4),
    (2, 4, 16),
    (2, 8, 4),
    (2, 4, 8),
    (4, 8, 4),
    (4, 4, 8),
    (4, 4, 4),
    (1, 8, 8),
    (1, 16, 4),
    (1, 4, 16),
    (2, 1, 2),
    (2, 4, 4),
    (2, 4, 2),
    (2, 2, 4),
    (2, 8, 2),
    (2, 2, 8),
    (2, 16, 2),
    (2, 2, 16),
    (1, 8, 4),
    (1, 4, 8),
];

/// The one mode that is no transpose: it swaps neighbouring 16-bit lanes.
const FLIP: usize = 38;

/// For each mode and byte of the result, the byte of the inputs that it takes.
static SHUFFLES: [Vector; 48] = {
    let mut sources = [[0; VECTOR]; 48];
    let (mut shape, mut mode) = (0, 0);
    while shape < TRANSPOSES.len() {
        let (bytes, rows, columns) = TRANSPOSES[shape];
        let size = bytes * rows * columns;
        let mut at = 0;
        while at < size || at < VECTOR {
            let element = at % size / bytes;
            let source =
                at / size * size + (element % rows * columns + element / rows) * bytes + at % bytes;
            sources[mode + at / VECTOR][at % VECTOR] =
                if mode == FLIP { at ^ 2 } else { source } as u8;
            at += 1;
        }
        mode += at / VECTOR;
        shape += 1;
    }
    sources
};

#[inline(always)]
pub(super) fn shuffle(simd: impl Simd, a: Vector, b: Vector, mode: u32) -> Result<Vector, String> {
    let sources = SHUFFLES
        .get(mode as usize % 64)
        .ok_or_else(|| format!("there is no shuffle mode {mode}; they run from 0 to 47"))?;
    Ok(permute(simd, [a, b], sources))
}

/// The bytes of `inputs` that `sources` names.
#[inline(always)]
fn permute<S: Simd>(_: S, inputs: [[u8; 64]; 2], sources: &[u8; 64]) -> [u8; 64] {
    #[cfg(target_arch = "x86_64")]
    if S::HAS_VBMI {
        use std::arch::x86_64::{__m512i, _mm512_permutex2var_epi8};
        use std::mem::transmute;
        // SAFETY: an `S` proves AVX-512 VBMI, and any 64 bytes are valid as either type.
        unsafe {
            let [a, b, sources] =
                transmute::<[[u8; 64]; 3], [__m512i; 3]>([inputs[0], inputs[1], *sources]);
            return transmute::<__m512i, [u8; 64]>(_mm512_permutex2var_epi8(a, sources, b));
        }
    }
    super::lanes::array(|at| inputs.as_flattened()[usize::from(sources[at]) % 128])
}

/// 64 bytes of `a` followed by `b` followed by zeros.
#[inline(always)]
fn shift(a: Vector, b: Vector, by: u32) -> Vector {
    let all = [a, b, [0; VECTOR]];
    *all.as_flattened()[(by as usize).min(2 * VECTOR)..].first_chunk().expect("three vectors")
}

/// A shift in which, with a step of 1 to 4, `a` moves by 4, 8, 16 or 32 bytes instead.
#[inline(always)]
pub(super) fn slide(a: Vector, b: Vector, by: u32, step: u32) -> Vector {
    let plain = shift(a, b, by);
    let step @ 1..=4 = step % 8 else { return plain };
    let stepped = shift(a, [0; VECTOR], 2 << step);
    array(|at| if by < (VECTOR - at) as u32 { stepped[at] } else { plain[at] })
}

/// A vector of the low `bytes` of `value`, over and over.
#[inline(always)]
pub(super) fn broadcast(value: u64, bytes: u8) -> Vector {
    let ones = match bytes {
        1 => 0x0101_0101_0101_0101,
        2 => 0x0001_0001_0001_0001,
        4 => 0x0000_0001_0000_0001,
        _ => 1,
    };
    let mut vector = [0; VECTOR];
    store([((value & u64::MAX >> (64 - 8 * bytes)) * ones) as i64; 8], &mut vector);
    vector
}

impl Registers {
    /// A lane in the low bytes of the result, and what follows it above.
    #[inline(always)]
    pub fn lane(&self, from: Rows, lane: u32, bytes: u8) -> u64 {
        let at = (lane as usize).wrapping_mul(bytes.into()) % VECTOR;
        i64::load(&self.read::<VECTOR>(from)[at & !7..]) as u64 >> (at % 8 * 8)
    }

    #[inline(always)]
    pub fn extract(&mut self, to: Target, from: Rows, lane: u8, bytes: u8, signed: bool) {
        let unused = 64 - 8 * bytes;
        let top = self.lane(from, self.get(lane), bytes) << unused;
        if bytes == 8 {
            self.set_pair(to, top);
        } else if signed || self.get(scalar::ADD_SIGN) != 0 {
            self.set(to, (top as i64 >> unused) as u32);
        } else {
            self.set(to, (top >> unused) as u32);
        }
    }

    #[inline(always)]
    pub fn insert(&self, into: Rows, from: u8, bytes: u8, place: Place) -> Vector {
        let (vector, value) = (self.read::<VECTOR>(into), broadcast(self.pair(from), bytes));
        match place {
            Place::PushLow => shift(value, vector, 64 - u32::from(bytes)),
            Place::PushHigh => shift(vector, value, bytes.into()),
            Place::Lane(lane) => {
                let start = (self.get(lane) as u8).wrapping_mul(bytes) % 64;
                array(
                    |at| {
                        if (at as u8).wrapping_sub(start) < bytes { value[at] } else { vector[at] }
                    },
                )
            }
        }
    }
}
