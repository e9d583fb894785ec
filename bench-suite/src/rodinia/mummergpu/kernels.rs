use xpu::prelude::*;

pub const ITEMS: PerDevice = PerDevice::with(512, |it| it.max_group_size.min(128));

/// Any match that is long enough holds a word that starts at a multiple of `stride` in the reads.
#[kernel_struct]
pub struct Seeds {
    pub word: u32,
    pub stride: u32,
    pub least: u32,
}

/// Looks up one word of the reads for each item, and extends its hits both ways.
///
/// Bases are 0 to 3. Both texts start and end with other values, which differ between them. Each
/// match is `[place in the reads, place in the reference, length]`; `count` may pass their room.
#[kernel(group_size = ITEMS)]
pub fn find(
    row: Row,
    reference: &[u8],
    buckets: &[u32],
    places: &[u32],
    reads: &[u8],
    seeds: Seeds,
    matches: &[Atomic<u32>],
    count: &[Atomic<u32>],
) {
    // Each step has a block of its own, so that the CPU overlaps the items' cache misses.
    let mut word = row.per_item(0);
    let mut is_word = row.per_item(false);
    for item in row.items() {
        let start = (row.index() * ITEMS + item) * seeds.stride;
        let mut all = 4;
        if start + seeds.word <= reads.len() {
            all = 0;
            for at in start..reads.len().min(start + seeds.word) {
                word = word << 2 | reads[at] as u32 & 3;
                all |= reads[at];
            }
        }
        is_word = all < 4;
    }
    let mut hits = row.per_item([0; 2]);
    for _ in row.items() {
        hits[0] = buckets[word];
        hits[1] = buckets[word + is_word as u32];
    }
    let mut first = row.per_item(0);
    for _ in row.items() {
        first = places[hits[0]];
    }
    let mut before_first = row.per_item(0);
    for _ in row.items() {
        before_first = reference[first - 1];
    }

    // An item keeps its first match, and the row claims room for all of those at once.
    let mut kept = row.per_item([0; 3]);
    let mut slot = row.per_item(0u32);
    for item in row.items() {
        let start = (row.index() * ITEMS + item) * seeds.stride;
        for hit in hits[0]..hits[1] {
            let place = places[hit];
            let mut back = 0;
            if hit > hits[0] || before_first == reads[start - 1] {
                back =
                    run_length(seeds.stride, |k| reference[place - k - 1] == reads[start - k - 1]);
            }
            // A match that reaches back to an earlier word is that word's to report.
            if back == seeds.stride {
                continue;
            }
            let (next, known) = (place + seeds.word, start + seeds.word);
            let ahead = run_length(reads.len(), |k| reference[next + k] == reads[known + k]);
            let found = [start - back, place - back, back + seeds.word + ahead];
            if found[2] >= seeds.least && slot == 0 {
                kept[0] = found[0];
                kept[1] = found[1];
                kept[2] = found[2];
                slot = 1;
            } else if found[2] >= seeds.least {
                store(matches, claim(count, 1), found);
            }
        }
    }
    let wanted = row.exclusive_sum(&mut slot);
    let first_slot = row.items(0..wanted.min(1)).map(|_| claim(count, wanted)).max();
    for _ in row.items() {
        if kept[2] > 0 {
            store(matches, first_slot + slot, [kept[0], kept[1], kept[2]]);
        }
    }
}

/// For how many values from 0, up to `most`, a condition holds.
#[kernel_fn]
fn run_length(most: u32, holds: impl Fn(u32) -> bool) -> u32 {
    for k in 0..most {
        if !holds(k) {
            return k;
        }
    }
    most
}

/// The first of `wanted` slots. The count stops before it could wrap.
#[kernel_fn]
fn claim(count: &[Atomic<u32>], wanted: u32) -> u32 {
    let first = count[0].atomic_add(wanted);
    if first >= 1 << 31 {
        count[0].atomic_sub(wanted);
    }
    first
}

#[kernel_fn]
fn store(matches: &[Atomic<u32>], slot: u32, found: [u32; 3]) {
    if slot < matches.len() / 3 {
        #[unroll]
        for part in 0..3 {
            matches[3 * slot + part].atomic_store(found[part]);
        }
    }
}
