use xpu::prelude::*;

pub const ITEMS: PerDevice = PerDevice::with(128, |it| it.max_group_size.min(128));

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
    group: Group,
    reference: &[u8],
    buckets: &[u32],
    places: &[u32],
    reads: &[u8],
    matches: &mut [[u32; 3]],
    count: &mut [u32],
    seeds: Seeds,
) {
    // Each step has a block of its own, so that the CPU overlaps the items' cache misses.
    let mut word = group.per_item(0);
    let mut is_word = group.per_item(false);
    for item in group.items() {
        let start = (group.index() * ITEMS + item) * seeds.stride;
        let mut all = 4;
        if start + seeds.word <= reads.len() {
            all = 0;
            for at in start..start + seeds.word {
                word = word << 2 | reads[at] as u32 & 3;
                all |= reads[at];
            }
        }
        is_word = all < 4;
    }
    let mut hits = group.per_item([0; 2]);
    for _ in group.items() {
        hits[0] = buckets[word];
        hits[1] = buckets[word + is_word as u32];
    }
    let mut first = group.per_item(0);
    for _ in group.items() {
        first = places[hits[0]];
    }
    let mut before_first = group.per_item(0);
    for _ in group.items() {
        before_first = reference[first - 1];
    }

    for item in group.items() {
        let start = (group.index() * ITEMS + item) * seeds.stride;
        for hit in hits[0]..hits[1] {
            let place = places[hit];
            let mut back = 0;
            if hit > hits[0] || before_first == reads[start - 1] {
                while back < seeds.stride && reference[place - back - 1] == reads[start - back - 1]
                {
                    back += 1;
                }
            }
            // A match that reaches back to an earlier word is that word's to report.
            if back == seeds.stride {
                continue;
            }
            let mut ahead = seeds.word;
            while reference[place + ahead] == reads[start + ahead] {
                ahead += 1;
            }
            if back + ahead >= seeds.least && count[0].atomic_load() < 1 << 31 {
                let slot = count[0].atomic_add(1);
                if slot < matches.len() {
                    matches[slot] = [start - back, place - back, back + ahead];
                }
            }
        }
    }
}
