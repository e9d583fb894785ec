//! The input's bytes are in their order, eight to a little-endian word. Codes fill the output's
//! words from the top. A table has each byte's length above its code.

use xpu::prelude::*;

/// Consecutive words that one item encodes.
pub const RUN: PerDevice = PerDevice::new(512, 4);
pub const ITEMS: PerDevice = PerDevice::with(1, |it| it.max_group_size.min(256));

/// A GPU's runs are so short that it treats all their words as shared, which saves a branch.
const SHARES_ALL: PerDevice = PerDevice::new(0, 1);

#[kernel_fn]
fn entry(table: &[[u64; 256]], bytes: u32, k: u32) -> (u32, u32) {
    let entry = table[0][bytes >> (8 * k) & 0xff];
    (entry as u32, (entry >> 32) as u32)
}

/// For one share of the input: the bit within it at which each run starts, and its bits in all.
#[kernel(group_size = ITEMS)]
pub fn measure(row: Row, words: &[u64], table: &[[u64; 256]], starts: &mut [u32], total: &mut u32) {
    let words = row.of(words);
    let mut before = 0;
    for first in (0..starts.len()).step_by(ITEMS) {
        let mut bits = row.per_item(0u32);
        for item in row.items() {
            #[unroll]
            for step in 0..RUN {
                let word = words[(first + item) * RUN + step];
                #[unroll]
                for k in 0..8 {
                    bits += entry(table, (word >> (k / 4 * 32)) as u32, k % 4).1;
                }
            }
        }
        let all = row.exclusive_sum(&mut bits);
        for run in row.items(first..first + ITEMS) {
            starts[run] = before + bits;
        }
        before += all;
    }
    *total = before;
}

/// Bits on their way to the output's word `at`.
#[kernel_struct(local)]
struct Writer {
    bits: u64,
    waiting: u32,
    at: u32,
    first: u32,
}

/// The codes of four bytes in one word, if they fit it, and their length.
#[kernel_fn]
fn joined(table: &[[u64; 256]], bytes: u32) -> (u32, u32) {
    let (mut codes, mut length) = (0, 0);
    #[unroll]
    for k in 0..4 {
        let (code, bits) = entry(table, bytes, k);
        codes = codes << bits | code;
        length += bits;
    }
    (codes, length)
}

/// A run shares its first and its last word with its neighbours.
#[kernel_fn]
fn write(writer: &mut Writer, encoded: &[Atomic<u32>], code: u32, length: u32) {
    writer.bits = writer.bits << length | code as u64;
    writer.waiting += length;
    if writer.waiting >= 32 {
        writer.waiting -= 32;
        let word = (writer.bits >> writer.waiting) as u32;
        if SHARES_ALL == 1 || writer.at == writer.first {
            encoded[writer.at].atomic_or(word);
        } else {
            encoded[writer.at].atomic_store(word);
        }
        writer.at += 1;
    }
}

/// Writes the codes of one share's bytes, up to the input's `count`, into words that are zero.
#[kernel(group_size = ITEMS)]
pub fn encode(
    row: Row,
    words: &[u64],
    table: &[[u64; 256]],
    starts: &[u32],
    totals: &[u32],
    count: u32,
    encoded: &[Atomic<u32>],
) {
    let before: u32 = row.items(0..row.index()).map(|share| totals[share]).sum();
    let runs = starts.len() / row.count();
    for run in row.items(row.index() * runs..count.div_ceil(8 * RUN).min((row.index() + 1) * runs))
    {
        let start = before + starts[run];
        let mut writer = Writer { bits: 0, waiting: start % 32, at: start / 32, first: start / 32 };
        for index in run * RUN..(run + 1) * RUN {
            let (word, left) = (words[index], count.saturating_sub(8 * index));
            let (early, early_bits) = joined(table, word as u32);
            let (late, late_bits) = joined(table, (word >> 32) as u32);
            if left >= 8 && early_bits + late_bits <= 32 {
                write(&mut writer, encoded, early << late_bits | late, early_bits + late_bits);
            } else if left >= 8 && early_bits.max(late_bits) <= 32 {
                write(&mut writer, encoded, early, early_bits);
                write(&mut writer, encoded, late, late_bits);
            } else {
                for k in 0..left.min(8) {
                    let (code, bits) = entry(table, (word >> (8 * k)) as u32, 0);
                    write(&mut writer, encoded, code, bits);
                }
            }
        }
        if writer.waiting > 0 {
            encoded[writer.at].atomic_or((writer.bits << (32 - writer.waiting)) as u32);
        }
    }
}
