//! Each row takes one share of the input, whose bytes are in their order, four to a little-endian
//! word. Codes fill the output's words from the top. A table has each byte's length above its code.

use xpu::prelude::*;

pub const ITEMS: PerDevice =
    PerDevice::with(64, |it| 1 << it.max_group_size.min(it.shared_memory / 160).min(256).ilog2());

/// The copies of each count. With one for each bank of shared memory, no two lanes wait for each other.
const COPIES: PerDevice = PerDevice::with(4, |it| if it.shared_memory < 48_000 { 8 } else { 32 });
/// A CPU's consecutive bytes go to different copies, so that it need not wait for the last store.
const NEXT_COPY: PerDevice = PerDevice::new(1, 0);

/// The longest code that shares a word with its length, and the mark of any other.
const SHORT: u32 = 20;
const IS_LONG: u32 = 256;

/// The most words that a tile's codes can touch.
const WORDS: PerDevice = PerDevice::with(32 * 64 + 2, |it| 32 * ITEMS.given(it) + 2);

/// The consecutive bytes of one item.
#[kernel_struct(wide)]
pub struct Bytes {
    words: [u32; 8],
}

/// Counts the bytes of each share, and adds them to `all`.
#[kernel(group_size = ITEMS)]
pub fn count(row: Row, input: &[Bytes], own: &mut [u32], all: &[Atomic<u32>]) {
    let input = row.of(input);
    let bins = row.shared::<Atomic<u32>>(256 * COPIES);
    for i in row.items(0..input.len()) {
        let bytes = input[i];
        #[unroll]
        for k in 0..32 {
            let byte = bytes.words[k / 4] >> (k % 4 * 8) & 0xff;
            bins[byte * COPIES + (i + k * NEXT_COPY) % COPIES].atomic_add(1);
        }
    }
    row.barrier();
    for byte in row.items(0..256) {
        let copy = |k: u32| bins[byte * COPIES + (byte + k) % COPIES].atomic_load();
        own[byte] = (0..COPIES).map(copy).sum();
        if own[byte] > 0 {
            all[byte].atomic_add(own[byte]);
        }
    }
}

/// The bits of each share.
#[kernel(group_size = ITEMS)]
pub fn measure(row: Row, counts: &[u32], table: &[u64], bits: &mut u32) {
    let counts = row.of(counts);
    *bits = row.items(0..256).map(|byte| counts[byte] * (table[byte] >> 32) as u32).sum();
}

/// A code at the top of a word, and its length at the bottom.
#[kernel_fn]
fn shortened(entry: u64) -> u32 {
    let length = (entry >> 32) as u32;
    if length > SHORT { IS_LONG | length } else { (entry << (32 - length)) as u32 | length }
}

/// The codes of four bytes and their length, which is over 32 if they are not all in that word.
#[kernel_fn]
fn joined(entries: [u32; 4]) -> (u32, u32) {
    let (mut codes, mut lengths) = (0, 0);
    #[unroll]
    for k in 0..4 {
        codes = (codes | entries[k] & !(u32::MAX >> SHORT)).rotate_left(entries[k]);
        lengths += entries[k];
    }
    (codes, lengths & u32::MAX >> SHORT)
}

/// Packs a share's codes, one tile at a time, in shared memory. Those past `all_bits` are padding.
#[kernel(group_size = ITEMS, resident_groups = 4)]
pub fn encode(
    row: Row,
    input: &[Bytes],
    table: &[u64],
    share_bits: &[u32],
    all_bits: &[u32],
    encoded: &[Atomic<u32>],
) {
    let input = row.of(input);
    let all_bits = all_bits[0];
    let short = row.shared::<Atomic<u32>>(256);
    let packed = row.shared::<Atomic<u32>>(WORDS);
    for byte in row.items(0..256) {
        short[byte].atomic_store(shortened(table[byte]));
    }
    let mut start: u32 = row.items(0..row.index()).map(|share| share_bits[share]).sum();
    for first in (0..input.len()).step_by(ITEMS) {
        let mut codes = row.per_item([0u32; 8]);
        let mut lengths = row.per_item([0u32; 8]);
        let mut place = row.per_item(0u32);
        for item in row.items() {
            let bytes = input[first + item];
            #[unroll]
            for k in 0..8 {
                let entry = |shift: u32| short[bytes.words[k] >> shift & 0xff].atomic_load();
                (codes[k], lengths[k]) = joined([entry(0), entry(8), entry(16), entry(24)]);
                place += lengths[k] % IS_LONG;
            }
        }
        let tile_bits = row.exclusive_sum(&mut place);
        for item in row.items() {
            let place = start % 32 + place;
            // The bits that are on their way to the word `at`, and how many they are.
            let (mut bits, mut waiting, mut at) = (0u64, place % 32, place / 32);
            let mut write = |code: u32, length: u32| {
                bits = bits << length | code as u64;
                waiting += length;
                if waiting >= 32 {
                    waiting -= 32;
                    packed[at.min(WORDS - 1)].atomic_or((bits >> waiting) as u32);
                    at += 1;
                }
            };
            #[unroll]
            for k in 0..8 {
                if lengths[k] <= 32 {
                    write(codes[k], lengths[k]);
                } else {
                    let word = input[first + item].words[k];
                    for shift in (0..32).step_by(8) {
                        let entry = table[word >> shift & 0xff];
                        write(entry as u32, (entry >> 32) as u32);
                    }
                }
            }
            write(0, 32);
        }
        row.barrier();

        let end = all_bits.min(start + tile_bits);
        let touched = &encoded[start.min(end) / 32..end.div_ceil(32)];
        for at in row.items(0..touched.len().min(WORDS)) {
            let word = packed[at].atomic_load();
            packed[at].atomic_store(0);
            if at > 0 && at + 1 < touched.len() {
                touched[at].atomic_store(word);
            } else if start < end {
                // The rest of this word is another tile's, or lies past the end.
                let from_start = u32::MAX >> if at == 0 { start % 32 } else { 0 };
                let to_end = u32::MAX << if at + 1 == touched.len() { (32 - end) % 32 } else { 0 };
                touched[at].atomic_and(!from_start | if end == all_bits { 0 } else { !to_end });
                touched[at].atomic_or(word & to_end);
            }
        }
        start += tile_bits;
    }
}
