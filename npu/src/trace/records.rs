//! The compressed records that a trace unit sends in event-time mode.

use std::ops::Range;

pub const PACKET_WORDS: usize = 8;
const FILLER: u8 = 0xFE;
const SYNC: u8 = 0xFF;
/// The cycles that a sync record stands for: one more than the longest record holds.
pub const SYNC_CYCLES: u64 = 1 << 18;

/// One record of a trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Record {
    /// The unit started, at this value of its timer.
    Start(u64),
    /// After quiet cycles, a cycle with events.
    Events {
        /// A bit for each of the eight slots.
        slots: u8,
        /// The quiet cycles before it.
        cycles: u32,
    },
    /// The previous record, this many more times.
    Repeat(u32),
    /// 2^18 quiet cycles.
    Sync,
}

/// The records in the payload bytes of one unit's packets. One that is cut short is left out.
pub fn decode(mut bytes: &[u8]) -> Vec<Record> {
    let mut records = Vec::new();
    while let Some(&first) = bytes.first() {
        // The record's length, and its bits of cycles or count.
        let (length, bits) = match first {
            0x00..=0x7F | 0xE0..=0xEF => (1, 4),
            0x80..=0x9F | 0xD8..=0xDB => (2, 10),
            0xA0..=0xBF => (3, 18),
            0xC0..=0xCF => (2, 4),
            0xD0..=0xD3 => (3, 10),
            0xD4..=0xD7 | 0xDC..=0xDF => (4, 18),
            0xF0 | 0xF4 => (8, 56),
            _ => (1, 0),
        };
        let Some((record, rest)) = bytes.split_at_checked(length) else { break };
        let value = record.iter().fold(0, |value, &byte| value << 8 | u64::from(byte));
        let (upper, number) = ((value >> bits) as u8, value & ((1 << bits) - 1));
        records.extend(match first {
            0x00..=0xBF => Some(Record::Events { slots: 1 << (upper & 7), cycles: number as u32 }),
            0xC0..=0xD7 => Some(Record::Events { slots: upper, cycles: number as u32 }),
            0xD8..=0xDB | 0xE0..=0xEF => Some(Record::Repeat(number as u32)),
            0xF0 | 0xF4 => Some(Record::Start(number)),
            SYNC => Some(Record::Sync),
            _ => None,
        });
        bytes = rest;
    }
    records
}

/// The packets of a unit that started at `start` and saw slots raised in these cycles.
pub fn encode(header: u32, start: u64, raised: &[(u8, Range<u64>)]) -> Vec<u32> {
    let edges = raised.iter().flat_map(|(slot, cycles)| {
        [(cycles.start, 1), (cycles.end, -1)].map(|(time, step)| (time.max(start), *slot, step))
    });
    let mut edges: Vec<(u64, u8, i32)> = edges.collect();
    edges.sort_unstable();
    let mut bytes = (0xF0 << 56 | start).to_be_bytes().to_vec();
    let (mut levels, mut reported) = ([0; 8], start);
    for (&(from, slot, step), &(until, ..)) in edges.iter().zip(edges.iter().skip(1)) {
        levels[usize::from(slot)] += step;
        let slots = (0..8).fold(0, |slots, slot| slots | u8::from(levels[slot] > 0) << slot);
        if slots == 0 || from == until {
            continue;
        }
        put_events(&mut bytes, slots, from - reported);
        if until - from > 1 {
            put_events(&mut bytes, slots, 0);
        }
        let mut repeats = (until - from).saturating_sub(2);
        while repeats > 0 {
            let count = repeats.min(1023);
            bytes.extend((0xD800 | count as u16).to_be_bytes());
            repeats -= count;
        }
        reported = until;
    }
    let payload = 4 * (PACKET_WORDS - 1);
    bytes.resize(bytes.len().next_multiple_of(payload), FILLER);
    let packets = bytes.chunks(payload).flat_map(|payload| {
        std::iter::once(header)
            .chain(payload.as_chunks().0.iter().map(|&word| u32::from_be_bytes(word)))
    });
    packets.collect()
}

fn put_events(bytes: &mut Vec<u8>, slots: u8, quiet: u64) {
    bytes.extend((0..quiet / SYNC_CYCLES).map(|_| SYNC));
    let (cycles, slot) = ((quiet % SYNC_CYCLES) as u32, slots.trailing_zeros());
    let (length, value) = match (slots.is_power_of_two(), cycles) {
        (true, ..16) => (1, slot << 4),
        (true, ..1024) => (2, 0x8000 | slot << 10),
        (true, _) => (3, 0xA0_0000 | slot << 18),
        (false, ..16) => (2, 0xC000 | u32::from(slots) << 4),
        (false, ..1024) => (3, 0xD0_0000 | u32::from(slots) << 10),
        (false, _) => (4, 0xD400_0000 | u32::from(slots) << 18),
    };
    bytes.extend(&(value | cycles).to_be_bytes()[4 - length..]);
}
