//! Copies a factor into tiles of 16 lines and 16 words. A line is a row of `a` or a column of `b`.

use std::arch::x86_64::*;

use super::SIDE;
use crate::cpu::block::Block;

pub(super) const LINES: usize = 16;

pub(super) type Tile = [__m512i; LINES];

/// What each register of a tile holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// One word of every line.
    WordByWord,
    /// Every word of one line.
    LineByLine,
}

/// A mask of the first `count` lanes, or of all.
#[inline(always)]
pub(super) fn first_bits(count: usize) -> u64 {
    if count >= 64 { !0 } else { (1 << count) - 1 }
}

/// Packs the rows of `from`, padded with zeros to a multiple of [`SIDE`] and to whole tiles. The
/// tiles of the same lines are adjacent. For `bf16` it gives the least exponent, zeros aside.
#[target_feature(enable = "avx512f,avx512bw,avx512vl")]
pub(super) unsafe fn pack<const SIZE: usize>(from: &Block, form: Form, to: *mut Tile) -> u16 {
    let terms = size_of::<__m512i>() / SIZE;
    let runs = from.rows.next_multiple_of(SIDE) / LINES;
    let tiles = from.columns.div_ceil(terms);
    let stored = if from.across == 1 { Form::LineByLine } else { Form::WordByWord };
    // Tiles are taken in the order of memory.
    let [outer, inner] = if stored == Form::LineByLine { [runs, tiles] } else { [tiles, runs] };
    let mut least = _mm512_set1_epi16(-1);
    for slow in 0..outer {
        for fast in 0..inner {
            let [run, step] = if stored == Form::LineByLine { [slow, fast] } else { [fast, slow] };
            let corner = run * LINES * from.down + step * terms * from.across;
            let first = from.first.cast::<i8>().wrapping_add(corner * SIZE);
            let lines = from.rows.saturating_sub(run * LINES).min(LINES);
            let depth = terms.min(from.columns - step * terms);
            let mut tile = match stored {
                Form::LineByLine => load_lines(first, from.down * SIZE, lines, depth * SIZE),
                Form::WordByWord => interleave::<SIZE>(first, from.across * SIZE, lines, depth),
            };
            if SIZE == 2 {
                for words in tile {
                    // Doubling drops the sign, and taking 1 off makes zero the greatest.
                    let doubled = _mm512_add_epi16(words, words);
                    least =
                        _mm512_min_epu16(least, _mm512_sub_epi16(doubled, _mm512_set1_epi16(1)));
                }
            }
            if stored != form {
                tile = transposed(tile);
            }
            to.add(run * tiles + step).write(tile);
        }
    }
    let least = bytemuck::cast::<_, [u16; 32]>(least).into_iter().fold(u16::MAX, u16::min);
    least.saturating_add(1) >> 8
}

#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512vl")]
unsafe fn load_lines(first: *const i8, pitch: usize, lines: usize, bytes: usize) -> Tile {
    let mut tile = [_mm512_setzero_si512(); LINES];
    for (line, words) in tile.iter_mut().enumerate() {
        let place = first.wrapping_add(line * pitch);
        if line < lines {
            *words = _mm512_maskz_loadu_epi8(first_bits(bytes), place);
        }
    }
    tile
}

/// Makes each word from the terms of one line, which are `pitch` bytes apart.
#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512vl")]
unsafe fn interleave<const SIZE: usize>(
    first: *const i8,
    pitch: usize,
    lines: usize,
    depth: usize,
) -> Tile {
    let mask = first_bits(lines) as u16;
    let mut tile = [_mm512_setzero_si512(); LINES];
    for (word, words) in tile.iter_mut().enumerate() {
        for part in 0..4 / SIZE {
            let term = word * (4 / SIZE) + part;
            if term < depth && lines > 0 {
                let place = first.wrapping_add(term * pitch);
                let wide = match SIZE {
                    1 => _mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(mask, place)),
                    _ => _mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(mask, place.cast())),
                };
                let shift = _mm512_set1_epi32((8 * SIZE * part) as i32);
                *words = _mm512_or_si512(*words, _mm512_sllv_epi32(wide, shift));
            }
        }
    }
    tile
}

/// Four perfect shuffles of 16 registers transpose them.
#[inline]
#[target_feature(enable = "avx512f")]
fn transposed(mut tile: Tile) -> Tile {
    let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
    for _ in 0..4 {
        let old = tile;
        for index in 0..LINES / 2 {
            let [upper, lower] = [old[index], old[index + LINES / 2]];
            tile[2 * index] = _mm512_permutex2var_epi32(upper, low, lower);
            tile[2 * index + 1] = _mm512_permutex2var_epi32(upper, high, lower);
        }
    }
    tile
}
