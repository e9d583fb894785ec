//! Tiles, their DMA channels and their register maps.

use std::fmt;

use serde::Serialize;

use crate::aie2::{DATA_MEMORY_BYTES, PROGRAM_MEMORY_BYTES};

/// The shim row, the memory row and four rows of cores.
pub const ROWS: u8 = 6;
pub const PROGRAM_MEMORY: u32 = 0x2_0000;
pub const CORE_CONTROL: u32 = 0x3_2000;
/// Bit 0 takes the cascade from the west, not the north; bit 1 sends it east, not south.
pub const CASCADE_CONTROL: u32 = 0x3_6060;

/// A position in the array. Columns count from the first one of the design's partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Tile {
    /// The column.
    pub column: u8,
    /// Row 0 holds the shims, row 1 the memory tiles, rows 2 to 5 the cores.
    pub row: u8,
}

/// What a tile is, which follows from its row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TileKind {
    /// The interface to host memory.
    Shim,
    /// 512 KiB of memory and six DMA channels each way.
    Memory,
    /// A core with 64 KiB of memory.
    Core,
}

/// The way that a DMA channel moves data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub enum Direction {
    /// From a stream to memory.
    #[serde(rename = "S2MM")]
    ToMemory,
    /// From memory to a stream.
    #[serde(rename = "MM2S")]
    ToStream,
}

/// A DMA channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Channel {
    /// Its tile.
    pub tile: Tile,
    /// Its direction.
    pub direction: Direction,
    /// Its number among the tile's channels of that direction.
    pub index: u8,
}

/// What lies at an offset in a tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    Data,
    Program,
    CoreControl,
    Descriptor {
        id: u8,
        word: usize,
    },
    ChannelControl(Channel),
    Queue(Channel),
    ChannelStatus(Channel),
    Lock(u8),
    /// Reading it acquires or releases a lock, and tells in bit 0 whether that was possible.
    LockRequest {
        id: u8,
        acquire: bool,
        value: i8,
    },
    Switch,
    Other,
}

/// Where a kind of tile keeps its DMA, lock and switch registers, and how many it has.
struct Layout {
    memory_bytes: u32,
    descriptors: (u32, u8),
    channels: (u32, u8),
    /// The first status register of each direction.
    statuses: [u32; 2],
    locks: (u32, u8),
    lock_requests: u32,
    switch: u32,
}

impl TileKind {
    const fn layout(self) -> Layout {
        match self {
            Self::Shim => Layout {
                memory_bytes: 0,
                descriptors: (0x1_D000, 16),
                channels: (0x1_D200, 2),
                statuses: [0x1_D220, 0x1_D228],
                locks: (0x1_4000, 16),
                lock_requests: 0x4_0000,
                switch: 0x3_F000,
            },
            Self::Memory => Layout {
                memory_bytes: 512 * 1024,
                descriptors: (0xA_0000, 48),
                channels: (0xA_0600, 6),
                statuses: [0xA_0660, 0xA_0680],
                locks: (0xC_0000, 64),
                lock_requests: 0xD_0000,
                switch: 0xB_0000,
            },
            Self::Core => Layout {
                memory_bytes: DATA_MEMORY_BYTES as u32,
                descriptors: (0x1_D000, 16),
                channels: (0x1_DE00, 2),
                statuses: [0x1_DF00, 0x1_DF10],
                locks: (0x1_F000, 16),
                lock_requests: 0x4_0000,
                switch: 0x3_F000,
            },
        }
    }

    /// The size of its data memory.
    pub const fn memory_bytes(self) -> u32 {
        self.layout().memory_bytes
    }

    /// How many buffer descriptors it has.
    pub const fn descriptors(self) -> u8 {
        self.layout().descriptors.1
    }

    /// How many DMA channels it has in each direction.
    pub const fn channels(self) -> u8 {
        self.layout().channels.1
    }

    /// How many locks it has.
    pub const fn locks(self) -> u8 {
        self.layout().locks.1
    }
}

impl Tile {
    /// The shim of a column.
    pub const fn shim(column: u8) -> Self {
        Self { column, row: 0 }
    }

    /// The memory tile of a column.
    pub const fn memory(column: u8) -> Self {
        Self { column, row: 1 }
    }

    /// Core 0 to 3 of a column, which is in row 2 to 5.
    pub const fn core(column: u8, index: u8) -> Self {
        Self { column, row: index.saturating_add(2) }
    }

    /// What the tile is.
    pub const fn kind(self) -> TileKind {
        match self.row {
            0 => TileKind::Shim,
            1 => TileKind::Memory,
            _ => TileKind::Core,
        }
    }

    /// The array address of an offset in this tile.
    pub const fn address(self, offset: u32) -> u32 {
        (self.column as u32) << 25 | (self.row as u32) << 20 | offset
    }

    /// The tile that an array address lies in, and the offset there.
    pub const fn locate(address: u32) -> (Self, u32) {
        (
            Self { column: (address >> 25) as u8, row: (address >> 20 & 31) as u8 },
            address & 0xF_FFFF,
        )
    }

    /// Every tile of an array, column by column.
    pub(crate) fn all(columns: u8) -> impl Iterator<Item = Self> {
        (0..columns).flat_map(|column| (0..ROWS).map(move |row| Self { column, row }))
    }

    /// Its position in [`Tile::all`].
    pub(crate) fn index(self) -> usize {
        usize::from(self.column) * usize::from(ROWS) + usize::from(self.row)
    }

    pub(crate) fn shifted(self, columns: i8, rows: i8) -> Option<Self> {
        let column = self.column.checked_add_signed(columns)?;
        let row = self.row.checked_add_signed(rows).filter(|&row| row < ROWS)?;
        Some(Self { column, row })
    }

    /// The tiles whose memories and locks a core addresses: south, west, north and its own.
    pub(crate) fn core_view(self) -> [Option<Self>; 4] {
        [self.shifted(0, -1), self.shifted(-1, 0), self.shifted(0, 1), Some(self)]
            .map(|tile| tile.filter(|tile| tile.kind() == TileKind::Core))
    }

    /// Its DMA channels, those to memory first.
    pub(crate) fn channels(self) -> impl Iterator<Item = Channel> {
        [Direction::ToMemory, Direction::ToStream].into_iter().flat_map(move |direction| {
            (0..self.kind().channels()).map(move |index| Channel { tile: self, direction, index })
        })
    }

    pub(crate) fn descriptor_offset(self, id: u8) -> u32 {
        self.kind().layout().descriptors.0 + 32 * u32::from(id)
    }

    pub(crate) fn lock_offset(self, id: u8) -> u32 {
        self.kind().layout().locks.0 + 16 * u32::from(id)
    }

    pub(crate) fn switch_offset(self) -> u32 {
        self.kind().layout().switch
    }

    pub(crate) fn register(self, offset: u32) -> Register {
        let layout = self.kind().layout();
        let within = |base: u32, bytes: u32| offset.checked_sub(base).filter(|&at| at < bytes);
        let table = |(base, count): (u32, u8), stride: u32| within(base, stride * u32::from(count));
        let is_core = self.kind() == TileKind::Core;
        if offset < layout.memory_bytes {
            Register::Data
        } else if is_core && within(PROGRAM_MEMORY, PROGRAM_MEMORY_BYTES as u32).is_some() {
            Register::Program
        } else if is_core && offset == CORE_CONTROL {
            Register::CoreControl
        } else if let Some(at) = table(layout.descriptors, 32) {
            Register::Descriptor { id: (at / 32) as u8, word: (at % 32 / 4) as usize }
        } else if let Some(at) = table(layout.channels, 16)
            && let Some(channel) = self.channels().nth(at as usize / 8)
        {
            if at % 8 == 0 { Register::ChannelControl(channel) } else { Register::Queue(channel) }
        } else if let Some(at) = table(layout.locks, 16).filter(|at| at % 16 == 0) {
            Register::Lock((at / 16) as u8)
        } else if let Some(channel) = self.channels().find(|it| it.status_offset() == offset) {
            Register::ChannelStatus(channel)
        } else if let Some(at) = table((layout.lock_requests, layout.locks.1), 0x400) {
            let value = (at >> 1) as i8 >> 1;
            Register::LockRequest { id: (at / 0x400) as u8, acquire: at & 0x200 != 0, value }
        } else if within(layout.switch, 0x400).is_some()
            || self.kind() == TileKind::Shim && within(super::SHIM_MUX, 8).is_some()
        {
            Register::Switch
        } else {
            Register::Other
        }
    }
}

impl Channel {
    /// Its position in [`Tile::channels`].
    pub(crate) fn position(self) -> u8 {
        self.direction as u8 * self.tile.kind().channels() + self.index
    }

    pub(crate) fn control_offset(self) -> u32 {
        self.tile.kind().layout().channels.0 + 8 * u32::from(self.position())
    }

    /// Whether, with this in its control register, each packet chooses its own descriptor.
    pub(crate) fn is_out_of_order(self, control: u32) -> bool {
        self.direction == Direction::ToMemory && control & 1 << 3 != 0
    }

    fn status_offset(self) -> u32 {
        self.tile.kind().layout().statuses[self.direction as usize] + 4 * u32::from(self.index)
    }

    pub(crate) fn queue_offset(self) -> u32 {
        self.control_offset() + 4
    }
}

impl fmt::Display for Tile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind() {
            TileKind::Shim => "shim",
            TileKind::Memory => "memory tile",
            TileKind::Core => "tile",
        };
        write!(f, "{kind} ({},{})", self.column, self.row)
    }
}

impl fmt::Display for Direction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::ToMemory { "S2MM" } else { "MM2S" })
    }
}

impl fmt::Display for Channel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} {}", self.tile, self.direction, self.index)
    }
}
