//! Everything in the array but its memories and cores.

use std::collections::VecDeque;

use super::activity::Log;
use super::dma::Dma;
use super::host::HostMap;
use super::locks::Locks;
use super::streams::Streams;
use super::trace_units;
use crate::aie2::CascadeWord;
use crate::hardware::{Channel, Descriptor, Direction, ROWS, Register, Registers, Tile, TileKind};

const MOST_CHANNELS: usize = 12;
const MOST_WARNINGS: usize = 32;
const CHANNEL_RESET: u32 = 1 << 1;

pub struct Fabric {
    pub columns: u8,
    pub registers: Registers,
    /// Decoded when written; the DMAs advance their iteration steps here.
    pub descriptors: Vec<Vec<Descriptor>>,
    pub dmas: Vec<Dma>,
    /// The channels that have ever had a task.
    pub started_channels: Vec<Channel>,
    pub locks: Locks,
    pub streams: Streams,
    /// What waits at each core's cascade input, and since when.
    pub cascades: Vec<VecDeque<(CascadeWord, u64)>>,
    pub log: Log,
    pub warnings: Vec<String>,
    pub host_map: HostMap,
    pub host_clock: u64,
    /// Whether any channel has moved in this round.
    pub dmas_moved: bool,
    /// Whether a transfer that will end has moved host data in this round.
    pub host_traffic: bool,
    /// Bundles and words since one did.
    pub idle_work: u64,
}

pub fn dma_index(channel: Channel) -> usize {
    channel.tile.index() * MOST_CHANNELS + usize::from(channel.position())
}

impl Fabric {
    pub fn new(columns: u8, record: bool) -> Self {
        let tiles = Tile::all(columns).count();
        let blank =
            |kind: TileKind| vec![Descriptor::decode(kind, [0; 8]); kind.descriptors().into()];
        Self {
            columns,
            registers: Registers::default(),
            descriptors: Tile::all(columns).map(|tile| blank(tile.kind())).collect(),
            dmas: (0..tiles * MOST_CHANNELS).map(|_| Dma::default()).collect(),
            started_channels: Vec::new(),
            locks: Locks::new(tiles),
            streams: Streams::new(columns),
            cascades: vec![VecDeque::new(); tiles],
            log: Log::new(record),
            warnings: Vec::new(),
            host_map: HostMap::default(),
            host_clock: 0,
            dmas_moved: false,
            host_traffic: false,
            idle_work: 0,
        }
    }

    /// Clears the hardware's state, and keeps the record of the run.
    pub fn reset(&mut self) {
        let Self { log, warnings, host_map, host_clock, .. } =
            std::mem::replace(self, Self::new(self.columns, false));
        self.log = log;
        self.warnings = warnings;
        self.host_map = host_map;
        self.host_clock = host_clock;
    }

    pub fn has(&self, tile: Tile) -> bool {
        tile.column < self.columns && tile.row < ROWS
    }

    pub fn dma(&self, channel: Channel) -> &Dma {
        &self.dmas[dma_index(channel)]
    }

    pub fn dma_mut(&mut self, channel: Channel) -> &mut Dma {
        &mut self.dmas[dma_index(channel)]
    }

    pub fn warn(&mut self, warning: String) {
        if self.warnings.len() < MOST_WARNINGS && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub fn read(&self, tile: Tile, offset: u32) -> u32 {
        match tile.register(offset) {
            Register::Lock(id) => self.locks.get((tile, id)).value().into(),
            Register::ChannelStatus(channel) => self.dma(channel).status(),
            _ => self.registers.get(tile, offset),
        }
    }

    pub fn write(&mut self, tile: Tile, offset: u32, value: u32, now: u64) {
        self.registers.set(tile, offset, value);
        match tile.register(offset) {
            Register::Descriptor { id, word } => {
                let descriptor = &mut self.descriptors[tile.index()][usize::from(id)];
                let mut words = descriptor.encode(tile.kind());
                words[word] = value;
                *descriptor = Descriptor::decode(tile.kind(), words);
            }
            Register::ChannelControl(channel) => {
                if value & CHANNEL_RESET != 0 && tile.kind() != TileKind::Shim {
                    self.reset_channel(channel);
                }
                self.dma_mut(channel).control = value;
            }
            Register::Queue(channel) => self.enqueue(channel, value, now),
            Register::Lock(id) => self.locks.get_mut((tile, id)).set(value as u8 & 63, now),
            Register::Switch => self.streams.forget_routes(),
            _ => self.log.recording |= trace_units::starts_a_trace(tile, offset, value),
        }
    }

    /// Whether a task that a shim has yet to start, or to repeat, will read a descriptor.
    pub fn is_descriptor_queued(&self, tile: Tile, id: u8) -> bool {
        let mut in_order = tile.channels().filter(|it| !it.is_out_of_order(self.dma(*it).control));
        in_order.any(|channel| self.dma(channel).upcoming_tasks().any(|task| task.first == id))
    }

    pub fn warn_if_descriptor_queued(&mut self, tile: Tile, id: u8, value: u32, offset: u32) {
        if self.is_descriptor_queued(tile, id) && self.registers.get(tile, offset) != value {
            self.warn(format!(
                "the instruction stream rewrites descriptor {id} of {tile} while a queued task \
                 still needs it; wait for that task first"
            ));
        }
    }

    pub fn warn_of_late_results(&mut self) {
        let shims = (0..self.columns).flat_map(|column| Tile::shim(column).channels());
        for channel in shims.filter(|channel| channel.direction == Direction::ToMemory) {
            if self.dma(channel).last_word_at > self.host_clock && !self.carries_trace(channel) {
                self.warn(format!(
                    "the instruction stream ends without waiting for {channel}, so on the \
                     hardware the host may read its buffer before the data is there"
                ));
            }
        }
    }
}
