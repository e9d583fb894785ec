//! Trace units, and the events that they can be set to record.

use std::fmt;

use serde::Serialize;

use crate::hardware::{Direction, PacketHeader, Registers, Tile, TileKind};

/// The part of a tile that a trace unit watches. The order is that of packet types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Module {
    /// A core.
    Core,
    /// The memory, DMA and locks of a core's tile.
    Memory,
    /// A shim.
    Shim,
    /// A memory tile.
    MemoryTile,
}

/// What an event number means, in the names of AMD's register reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Core(&'static str),
    /// Of a channel, which in a memory tile is one of two selected ones.
    Dma(Direction, u8, &'static str),
    /// Of one of eight selected switch ports.
    Port(u8, &'static str),
    Other(u8),
}

#[rustfmt::skip]
const CORE_EVENTS: [(u8, &str); 19] = [
    (23, "MEMORY_STALL"), (24, "STREAM_STALL"), (25, "CASCADE_STALL"), (26, "LOCK_STALL"),
    (28, "ACTIVE"), (29, "DISABLED"), (33, "INSTR_EVENT_0"), (34, "INSTR_EVENT_1"),
    (35, "INSTR_CALL"), (36, "INSTR_RETURN"), (37, "INSTR_VECTOR"), (38, "INSTR_LOAD"),
    (39, "INSTR_STORE"), (40, "INSTR_STREAM_GET"), (41, "INSTR_STREAM_PUT"),
    (42, "INSTR_CASCADE_GET"), (43, "INSTR_CASCADE_PUT"), (44, "INSTR_LOCK_ACQUIRE_REQ"),
    (45, "INSTR_LOCK_RELEASE_REQ"),
];

impl Module {
    pub(crate) fn of(tile: Tile) -> &'static [Self] {
        match tile.kind() {
            TileKind::Shim => &[Self::Shim],
            TileKind::Memory => &[Self::MemoryTile],
            TileKind::Core => &[Self::Core, Self::Memory],
        }
    }

    pub(crate) fn control_offset(self) -> u32 {
        match self {
            Self::Core | Self::Shim => 0x3_40D0,
            Self::Memory => 0x1_40D0,
            Self::MemoryTile => 0x9_40D0,
        }
    }

    pub(crate) fn event(self, number: u8) -> Event {
        let (first_dma, first_port) = match self {
            Self::Core => (None, Some(74)),
            Self::Memory => (Some(19), None),
            Self::Shim => (Some(14), Some(77)),
            Self::MemoryTile => (Some(21), Some(79)),
        };
        let within = |first: Option<u8>, count| number.checked_sub(first?).filter(|&at| at < count);
        if let Some(at) = within(first_dma, 20) {
            let (direction, stream) = match at & 2 {
                0 => (Direction::ToMemory, "STREAM_STARVATION"),
                _ => (Direction::ToStream, "STREAM_BACKPRESSURE"),
            };
            let names = ["START_TASK", "FINISHED_BD", "FINISHED_TASK", "STALLED_LOCK", stream];
            Event::Dma(direction, at & 1, names[usize::from(at / 4)])
        } else if let Some(at) = within(first_port, 32) {
            Event::Port(at / 4, ["IDLE", "RUNNING", "STALLED", "TLAST"][usize::from(at % 4)])
        } else {
            let named = CORE_EVENTS.iter().find(|event| self == Self::Core && event.0 == number);
            named.map_or(Event::Other(number), |event| Event::Core(event.1))
        }
    }
}

/// A trace unit that has been given a start event.
pub struct Unit {
    pub tile: Tile,
    pub module: Module,
    pub header: PacketHeader,
    /// The event in each slot.
    pub events: [u8; 8],
}

impl Unit {
    pub(crate) fn all_started(registers: &Registers, columns: u8) -> Vec<Self> {
        let modules =
            Tile::all(columns).flat_map(|tile| Module::of(tile).iter().map(move |&it| (tile, it)));
        let units = modules.filter_map(|(tile, module)| {
            let [control, packet, low, high] =
                [0, 4, 0x10, 0x14].map(|at| registers.get(tile, module.control_offset() + at));
            (control >> 16 & 255 != 0).then(|| Self {
                tile,
                module,
                header: PacketHeader { id: packet as u8 & 31, kind: (packet >> 12) as u8 & 7 },
                events: (u64::from(high) << 32 | u64::from(low)).to_le_bytes(),
            })
        });
        units.collect()
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Core(name) => f.write_str(name),
            Self::Dma(direction, channel, name) => write!(f, "DMA_{direction}_{channel}_{name}"),
            Self::Port(port, name) => write!(f, "PORT_{name}_{port}"),
            Self::Other(number) => write!(f, "event {number}"),
        }
    }
}
