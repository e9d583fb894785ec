//! Instructions that move lanes without changing them.

use xpu_core::host::Simd;

use super::lanes::{Lane, array, store};
use super::on_avx512;
use super::op::{Place, Rows, Target, Value};
use super::registers::{Blocks, ROW, Registers};
use crate::Generation;

const VECTOR: usize = 2 * ROW;
pub(super) type Vector = [u8; VECTOR];

/// Each shuffle mode transposes a matrix, given as element bytes, rows and columns, that lies row
/// by row in the two inputs. A matrix of 128 bytes has two modes, for the halves of the result.
/// A smaller one repeats through the first input.
const TRANSPOSES: [(usize, usize, usize); 39] = [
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
    (4, 8, 2),
    (4, 2, 8),
    (8, 4, 2),
    (8, 2, 4),
    (2, 8, 8),
    (4, 1, 16),
    (1, 1, 4),
];

/// The modes that are no transposes, each with the bits that it flips in a byte's place.
const FLIPS: [(usize, usize); 3] = [(38, 2), (54, 60), (55, 3)];

/// The modes of AIE2P. AIE2 has the first 48.
pub(super) const MOST_MODES: u8 = 56;

pub(super) fn shuffle_modes(generation: Generation) -> u8 {
    if generation == Generation::Npu1 { 48 } else { MOST_MODES }
}

/// The same as [`TRANSPOSES`] for the exponents of two vectors of block floats.
const EXPONENT_TRANSPOSES: [(usize, usize, usize); 6] =
    [(8, 1, 2), (4, 2, 2), (2, 4, 2), (1, 8, 2), (2, 2, 4), (1, 2, 8)];

/// For each mode and byte of a result of `BYTES`, the byte of the inputs that it takes.
const fn sources<const BYTES: usize, const MODES: usize>(
    transposes: &[(usize, usize, usize)],
) -> [[u8; BYTES]; MODES] {
    let mut sources = [[0; BYTES]; MODES];
    let (mut shape, mut mode) = (0, 0);
    while shape < transposes.len() {
        let (bytes, rows, columns) = transposes[shape];
        let size = bytes * rows * columns;
        let mut at = 0;
        while at < size || at < BYTES {
            let element = at % size / bytes;
            let mut source =
                at / size * size + (element % rows * columns + element / rows) * bytes + at % bytes;
            let mut flip = 0;
            while flip < FLIPS.len() {
                if FLIPS[flip].0 == mode {
                    source = at ^ FLIPS[flip].1;
                }
                flip += 1;
            }
            sources[mode + at / BYTES][at % BYTES] = source as u8;
            at += 1;
        }
        mode += at / BYTES;
        shape += 1;
    }
    sources
}

static SHUFFLES: [Vector; MOST_MODES as usize] = sources(&TRANSPOSES);
static EXPONENT_SHUFFLES: [[u8; 8]; 12] = sources(&EXPONENT_TRANSPOSES);

#[inline(always)]
pub(super) fn shuffle(
    simd: impl Simd,
    a: Vector,
    b: Vector,
    mode: u32,
    modes: u8,
) -> Result<Vector, String> {
    match SHUFFLES.get(mode as usize % 64).filter(|_| mode % 64 < modes.into()) {
        Some(sources) => Ok(permute(simd, [a, b], sources)),
        None => Err(no_such_mode(mode, modes)),
    }
}

#[cold]
fn no_such_mode(mode: u32, modes: u8) -> String {
    format!("there is no shuffle mode {mode}; they run from 0 to {}", modes - 1)
}

/// The mode's second byte shuffles the exponents.
#[inline(always)]
pub(super) fn shuffle_blocks(
    simd: impl Simd,
    a: &Blocks,
    b: &Blocks,
    mode: u32,
) -> Result<Blocks, String> {
    let mantissas = |blocks: &Blocks| *blocks.first_chunk().expect("64 mantissas");
    let mut blocks = [0; 72];
    blocks[..VECTOR].copy_from_slice(&shuffle(simd, mantissas(a), mantissas(b), mode, MOST_MODES)?);
    let sources = EXPONENT_SHUFFLES
        .get(mode as usize >> 8 & 15)
        .ok_or_else(|| no_such_mode(mode >> 8, 12))?;
    for (exponent, &source) in blocks[VECTOR..].iter_mut().zip(sources) {
        *exponent = if source < 8 { a } else { b }[VECTOR + usize::from(source % 8)];
    }
    Ok(blocks)
}

/// The bytes of `inputs` that `sources` names.
#[inline(always)]
pub(super) fn permute<S: Simd>(_: S, inputs: [[u8; 64]; 2], sources: &[u8; 64]) -> [u8; 64] {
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
pub(super) fn shift<S: Simd>(_: S, a: Vector, b: Vector, by: u32) -> Vector {
    if by as usize <= VECTOR
        && let Some(shifted) = on_avx512!(S, shift(a, b, by as u8))
    {
        return shifted;
    }
    let all = [a, b, [0; VECTOR]];
    *all.as_flattened()[(by as usize).min(2 * VECTOR)..].first_chunk().expect("three vectors")
}

/// The first `count` bytes of `a`, and the others of `b`.
#[inline(always)]
pub(super) fn splice<S: Simd>(_: S, a: Vector, b: Vector, count: u8) -> Vector {
    match on_avx512!(S, splice(a, b, count)) {
        Some(spliced) => spliced,
        None => array(|at| if (at as u8) < count { a[at] } else { b[at] }),
    }
}

/// A shift in which, with a step of 1 to 4, `a` moves by 4, 8, 16 or 32 bytes instead.
#[inline(always)]
pub(super) fn slide(simd: impl Simd, a: Vector, b: Vector, by: u32, step: u32) -> Vector {
    let plain = shift(simd, a, b, by);
    let step @ 1..=4 = step % 8 else { return plain };
    let stepped = shift(simd, a, [0; VECTOR], 2 << step);
    splice(simd, stepped, plain, (VECTOR as u32).saturating_sub(by) as u8)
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
    fn lane(&self, from: Rows, lane: u32, bytes: u8) -> u64 {
        let at = (lane as usize).wrapping_mul(bytes.into()) % VECTOR;
        i64::load(&self.stored::<VECTOR>(from.first)[at & !7..]) as u64 >> (at % 8 * 8)
    }

    #[inline(always)]
    pub fn broadcast_lane(&self, from: Rows, lane: u32, bytes: u8) -> Vector {
        if bytes < 16 {
            return broadcast(self.lane(from, lane, bytes), bytes);
        }
        let quarter = self.stored::<VECTOR>(from.first).as_chunks::<16>().0[lane as usize % 4];
        array(|at| quarter[at % 16])
    }

    /// Writes a vector, shuffled with zeros if there is a register with a mode.
    #[inline(always)]
    pub fn write_shuffled(
        &mut self,
        simd: impl Simd,
        to: Rows,
        mut vector: Vector,
        mode: Option<u8>,
        modes: u8,
    ) -> Result<(), String> {
        if let Some(mode) = mode {
            vector = shuffle(simd, vector, [0; VECTOR], self.get(mode), modes)?;
        }
        self.write(to, &vector);
        Ok(())
    }

    #[inline(always)]
    pub fn extract(&mut self, to: [Target; 2], from: Rows, lane: Value, bytes: u8, sign: u8) {
        let unused = 64 - 8 * bytes;
        let top = self.lane(from, self.value(lane), bytes) << unused;
        let is_signed = self.get(sign) != 0;
        self.set_pair(to, if is_signed { (top as i64 >> unused) as u64 } else { top >> unused });
    }

    #[inline(always)]
    pub fn insert(&self, simd: impl Simd, into: Rows, from: u8, bytes: u8, place: Place) -> Vector {
        let (vector, value) = (self.read::<VECTOR>(into), broadcast(self.pair(from), bytes));
        match place {
            Place::Low => shift(simd, value, vector, 64 - u32::from(bytes)),
            Place::High => shift(simd, vector, value, bytes.into()),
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
