//! A word's bytes are taken from the top, and codes fill the output's words from the top.

use xpu::prelude::*;

/// Consecutive words that one item encodes.
pub const RUN: PerDevice = PerDevice::new(4096, 8);
pub const ITEMS: PerDevice = PerDevice::with(1, |it| it.max_group_size.min(256));

/// The code and its length for byte `k` of word `index`, or nothing past the last of `count` bytes.
#[kernel_fn]
fn code_of(codes: &[u32], word: u32, index: u32, k: u32, count: u32) -> [u32; 2] {
    let symbol = if 4 * index + k < count { word >> (24 - 8 * k) & 0xff } else { 256 };
    codes.load::<2>(2 * symbol)
}

/// The bits that each run takes.
#[kernel(group_size = ITEMS)]
pub fn measure(group: Group, words: &[u32], codes: &[u32], bits: &mut [u32], count: u32) {
    for run in group.items(group.index() * ITEMS..bits.len().min((group.index() + 1) * ITEMS)) {
        let mut total = 0;
        for index in run * RUN..words.len().min((run + 1) * RUN) {
            #[unroll]
            for k in 0..4 {
                total += code_of(codes, words[index], index, k, count)[1];
            }
        }
        bits[run] = total;
    }
}

/// Writes each run's codes from its place in `starts`, into words that are zero.
#[kernel(group_size = ITEMS)]
pub fn encode(
    group: Group,
    words: &[u32],
    codes: &[u32],
    starts: &[u32],
    encoded: &mut [u32],
    count: u32,
) {
    for run in group.items(group.index() * ITEMS..starts.len().min((group.index() + 1) * ITEMS)) {
        let first = starts[run] / 32;
        let (mut at, mut waiting, mut bits) = (first, starts[run] % 32, 0u64);
        for index in run * RUN..words.len().min((run + 1) * RUN) {
            #[unroll]
            for k in 0..4 {
                let [code, length] = code_of(codes, words[index], index, k, count);
                bits = bits << length | code as u64;
                waiting += length;
                if waiting >= 32 {
                    waiting -= 32;
                    // A run shares its first and last words with its neighbours.
                    if at == first {
                        encoded[at].atomic_or((bits >> waiting) as u32);
                    } else {
                        encoded[at] = (bits >> waiting) as u32;
                    }
                    at += 1;
                }
            }
        }
        if waiting > 0 {
            encoded[at].atomic_or((bits << (32 - waiting)) as u32);
        }
    }
}
