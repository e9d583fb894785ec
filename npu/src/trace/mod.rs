//! Hardware traces: the packets that trace units send to a host buffer, in mlir-aie's text format
//! and decoded.

mod events;
mod records;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

pub use events::Module;
pub(crate) use events::{Event, Unit};
pub use records::Record;
pub(crate) use records::{PACKET_WORDS, encode};

use crate::format::{parse_file, parse_words, write_file};
use crate::timeline::Timeline;
use crate::{Binary, Result, Tile};

/// The stretches that one unit's records are expanded to.
const MOST_STRETCHES: usize = 1_000_000;

/// The words of a trace buffer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trace(pub Vec<u32>);

/// What one trace unit sent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recording {
    /// Its tile. The hardware counts columns from the array's edge, not the partition's.
    pub tile: Tile,
    /// What it watches.
    pub module: Module,
    /// Its records.
    pub records: Vec<Record>,
}

impl Trace {
    /// Reads a `trace.txt`, or raw words.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        parse_file(path.as_ref(), |bytes| parse_words("trace", &bytes).map(Self))
    }

    /// Writes a hexadecimal word on each line, as mlir-aie's tools expect.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let lines: Vec<_> = self.0.iter().map(|word| format!("{word:08x}\n")).collect();
        write_file(path, lines.concat().as_bytes())
    }

    /// Sorts the packets by their unit and decodes them. Words that are no packet are left out.
    pub fn recordings(&self) -> Vec<Recording> {
        let mut payloads = BTreeMap::<_, Vec<u8>>::new();
        for packet in self.0.chunks(PACKET_WORDS) {
            let header = packet[0];
            if header.count_ones() % 2 == 1 && header & 0x7000_0FE0 == 0 {
                let tile =
                    Tile { column: (header >> 21) as u8 & 127, row: (header >> 16) as u8 & 31 };
                let modules = [Module::Core, Module::Memory, Module::Shim, Module::MemoryTile];
                let payload =
                    payloads.entry((tile, modules[header as usize >> 12 & 3])).or_default();
                payload.extend(packet[1..].iter().flat_map(|word| word.to_be_bytes()));
            }
        }
        let recordings = payloads.into_iter().map(|((tile, module), payload)| Recording {
            tile,
            module,
            records: records::decode(&payload),
        });
        recordings.collect()
    }

    /// A track for each slot of each unit. The design that was traced gives the events' names.
    pub fn timeline(&self, design: Option<&Binary>) -> Timeline {
        let units = design.map(crate::inspect::trace_units).unwrap_or_default();
        let recordings = self.recordings();
        let first_columns = (
            recordings.iter().map(|recording| recording.tile.column).min().unwrap_or(0),
            units.iter().map(|unit| unit.tile.column).min().unwrap_or(0),
        );
        let mut timeline = Timeline::default();
        for recording in recordings {
            let Recording { tile, module, .. } = recording;
            let own = Tile { column: tile.column - first_columns.0 + first_columns.1, ..tile };
            let unit = units.iter().find(|unit| (unit.tile, unit.module) == (own, module));
            for (slot, cycles) in recording.stretches() {
                let name = unit.map_or(format!("slot {slot}"), |unit| {
                    module.event(unit.events[usize::from(slot)]).to_string()
                });
                timeline.add(format!("{tile} {module:?}"), name.clone(), name, cycles);
            }
        }
        timeline
    }
}

impl Recording {
    /// Each stretch of cycles, counted from the first start, in which a slot's event was raised.
    /// It stops after a million.
    pub fn stretches(&self) -> Vec<(u8, Range<u64>)> {
        let mut stretches: Vec<(u8, Range<u64>)> = Vec::new();
        let mut latest = [usize::MAX; 8];
        let (mut now, mut origin, mut previous) = (0, None, (0, 0));
        for &record in &self.records {
            let times = match record {
                Record::Start(timer) => {
                    now = timer.saturating_sub(*origin.get_or_insert(timer)).max(now);
                    0
                }
                Record::Sync => {
                    now += records::SYNC_CYCLES;
                    0
                }
                Record::Events { slots, cycles } => {
                    previous = (slots, u64::from(cycles));
                    1
                }
                Record::Repeat(times) => u64::from(times),
            };
            let (slots, quiet) = previous;
            let (times, length) = if quiet == 0 { (times.min(1), times) } else { (times, 1) };
            for _ in 0..times {
                now += quiet;
                for slot in (0..8).filter(|slot| slots >> slot & 1 == 1) {
                    match stretches.get_mut(latest[usize::from(slot)]) {
                        Some((_, cycles)) if cycles.end == now => cycles.end += length,
                        _ => {
                            latest[usize::from(slot)] = stretches.len();
                            stretches.push((slot, now..now + length));
                        }
                    }
                }
                now += length;
            }
            if stretches.len() >= MOST_STRETCHES {
                tracing::warn!(
                    "{} has over {MOST_STRETCHES} events; the rest are left out",
                    self.tile
                );
                break;
            }
        }
        stretches
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hardware::PacketHeader;

    #[test]
    fn encoded_events_decode_to_the_same_cycles() {
        let random = &mut fastrand::Rng::with_seed(5);
        let tile = Tile::core(1, 2);
        for _ in 0..50 {
            let mut raised = Vec::new();
            for slot in 0..8 {
                let mut now = 0;
                for _ in 0..random.usize(0..6) {
                    let scale = random.choice([10, 2000, 600_000]).unwrap();
                    let start = now + random.u64(1..scale);
                    now = start + random.u64(1..scale);
                    raised.push((slot, start..now));
                }
            }
            let trace = Trace(encode(PacketHeader { id: 3, kind: 1 }.word(tile), 0, &raised));
            let [recording] = &trace.recordings()[..] else { panic!("one unit was traced") };
            assert_eq!((recording.tile, recording.module), (tile, Module::Memory));
            let mut stretches = recording.stretches();
            stretches.sort_by_key(|(slot, cycles)| (*slot, cycles.start));
            assert_eq!(stretches, raised);
        }
    }
}
