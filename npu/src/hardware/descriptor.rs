//! DMA buffer descriptors, the tasks that start them and the packet headers that they send.

use serde::Serialize;

use super::{Tile, TileKind};

/// Outside the hardware, a patched host address is the buffer's number plus one, above this many
/// bits of byte offset.
pub const HOST_BUFFER_SHIFT: u32 = 40;

/// The most buffers that a stream can number.
pub const MOST_HOST_BUFFERS: usize = 254;
/// The number of the buffer that holds an ELF's control packets.
pub const CONTROL_PACKET_BUFFER: usize = MOST_HOST_BUFFERS;

/// The address that stands for a host buffer outside the hardware.
pub const fn symbolic_address(buffer: usize) -> u64 {
    (buffer as u64 + 1) << HOST_BUFFER_SHIFT
}

/// One dimension of a descriptor's address pattern, in 32-bit words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Dimension {
    /// The steps before it wraps; with 0 it never does.
    pub wrap: u32,
    /// The distance between steps.
    pub stride: u32,
    /// Steps of zeros that a memory tile sends before and after the data.
    pub padding: [u32; 2],
}

impl Default for Dimension {
    fn default() -> Self {
        Self { wrap: 0, stride: 1, padding: [0; 2] }
    }
}

/// What a descriptor does to a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct LockStep {
    /// The lock as the DMA numbers it: a memory tile's own start at 64.
    pub lock: u8,
    /// What is added or, when acquiring, waited for.
    pub value: i8,
}

/// The first word of a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct PacketHeader {
    /// What switches route by.
    pub id: u8,
    /// Free for the sender to choose; traces put their module here.
    pub kind: u8,
}

impl PacketHeader {
    /// The word that `source` sends, with odd parity.
    pub(crate) fn word(self, source: Tile) -> u32 {
        self.word_for(source, 0)
    }

    /// The same, naming the descriptor that an out-of-order channel is to receive it with.
    pub(crate) fn word_for(self, source: Tile, descriptor: u8) -> u32 {
        let word = u32::from(self.id)
            | u32::from(descriptor) << 5
            | u32::from(self.kind) << 12
            | u32::from(source.row) << 16
            | u32::from(source.column) << 21;
        word | (!word.count_ones() & 1) << 31
    }

    /// The descriptor that a header's word names.
    pub(crate) fn descriptor_in(word: u32) -> u8 {
        (word >> 5 & 63) as u8
    }
}

/// An entry in a channel's queue: a chain of descriptors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Task {
    /// The first descriptor.
    pub first: u8,
    /// How often the chain runs, from 1 to 256.
    pub runs: u32,
    /// Whether it sends the host a token when it ends.
    pub token: bool,
}

impl Task {
    pub(crate) fn decode(kind: TileKind, word: u32) -> Self {
        let first = word as u8 & if kind == TileKind::Memory { 63 } else { 15 };
        Self { first, runs: (word >> 16 & 255) + 1, token: word >> 31 == 1 }
    }

    pub(crate) fn encode(self) -> u32 {
        u32::from(self.first) | (self.runs - 1) << 16 | u32::from(self.token) << 31
    }
}

/// A buffer descriptor. Addresses and lengths are in 32-bit words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Descriptor {
    /// Whether it may be run.
    pub valid: bool,
    /// Where the pattern starts. A memory tile's own memory starts at word 0x20000.
    pub address: u64,
    /// The words that it moves.
    pub length: u32,
    /// The address pattern, innermost first.
    pub dimensions: [Dimension; 4],
    /// An offset that advances each time the descriptor is run.
    pub iteration: Dimension,
    /// The step that `iteration` is at.
    pub iteration_step: u32,
    /// The lock taken before the transfer.
    pub acquire: Option<LockStep>,
    /// The lock released after it.
    pub release: Option<LockStep>,
    /// The descriptor that follows.
    pub next: Option<u8>,
    /// The header sent before the data.
    pub packet: Option<PacketHeader>,
    /// The descriptor with which an out-of-order channel is to receive the packet.
    pub receiving_descriptor: u8,
    /// Whether the packet goes on after the last word.
    pub suppress_last: bool,
    /// Whether the data is compressed on the stream.
    pub compressed: bool,
}

/// A bit field: its word, lowest bit and width. A field that a tile lacks has no width.
#[derive(Clone, Copy)]
struct Field(usize, u32, u32);

const ABSENT: Field = Field(0, 0, 0);

impl Field {
    fn largest(self) -> u32 {
        ((1u64 << self.2) - 1) as u32
    }
}

struct Fields {
    valid: Field,
    address: [Field; 2],
    length: Field,
    wraps: [Field; 4],
    strides: [Field; 4],
    padding: [[Field; 2]; 4],
    /// Wrap, stride and current step.
    iteration: [Field; 3],
    /// Enable, lock and value.
    acquire: [Field; 3],
    /// Lock and value.
    release: [Field; 2],
    /// Enable and descriptor.
    next: [Field; 2],
    /// Enable, id and type.
    packet: [Field; 3],
    receiving_descriptor: Field,
    suppress_last: Field,
    compressed: Field,
}

const SHIM: Fields = Fields {
    valid: Field(7, 25, 1),
    address: [Field(1, 2, 30), Field(2, 0, 16)],
    length: Field(0, 0, 32),
    wraps: [Field(3, 20, 10), Field(4, 20, 10), ABSENT, ABSENT],
    strides: [Field(3, 0, 20), Field(4, 0, 20), Field(5, 0, 20), ABSENT],
    padding: [[ABSENT; 2]; 4],
    iteration: [Field(6, 20, 6), Field(6, 0, 20), Field(6, 26, 6)],
    acquire: [Field(7, 12, 1), Field(7, 0, 4), Field(7, 5, 7)],
    release: [Field(7, 13, 4), Field(7, 18, 7)],
    next: [Field(7, 26, 1), Field(7, 27, 4)],
    packet: [Field(2, 30, 1), Field(2, 19, 5), Field(2, 16, 3)],
    receiving_descriptor: Field(2, 24, 6),
    suppress_last: Field(7, 31, 1),
    compressed: ABSENT,
};

const MEMORY: Fields = Fields {
    valid: Field(7, 31, 1),
    address: [Field(1, 0, 19), ABSENT],
    length: Field(0, 0, 17),
    wraps: [Field(2, 17, 10), Field(3, 17, 10), Field(4, 17, 10), ABSENT],
    strides: [Field(2, 0, 17), Field(3, 0, 17), Field(4, 0, 17), Field(5, 0, 17)],
    padding: [
        [Field(1, 26, 6), Field(5, 17, 6)],
        [Field(3, 27, 5), Field(5, 23, 5)],
        [Field(4, 27, 4), Field(5, 28, 4)],
        [ABSENT; 2],
    ],
    iteration: [Field(6, 17, 6), Field(6, 0, 17), Field(6, 23, 6)],
    acquire: [Field(7, 15, 1), Field(7, 0, 8), Field(7, 8, 7)],
    release: [Field(7, 16, 8), Field(7, 24, 7)],
    next: [Field(1, 19, 1), Field(1, 20, 6)],
    packet: [Field(0, 31, 1), Field(0, 23, 5), Field(0, 28, 3)],
    receiving_descriptor: Field(0, 17, 6),
    suppress_last: Field(2, 31, 1),
    compressed: Field(4, 31, 1),
};

const CORE: Fields = Fields {
    valid: Field(5, 25, 1),
    address: [Field(0, 14, 14), ABSENT],
    length: Field(0, 0, 14),
    wraps: [Field(3, 13, 8), Field(3, 21, 8), ABSENT, ABSENT],
    strides: [Field(2, 0, 13), Field(2, 13, 13), Field(3, 0, 13), ABSENT],
    padding: [[ABSENT; 2]; 4],
    iteration: [Field(4, 13, 6), Field(4, 0, 13), Field(4, 19, 6)],
    acquire: [Field(5, 12, 1), Field(5, 0, 4), Field(5, 5, 7)],
    release: [Field(5, 13, 4), Field(5, 18, 7)],
    next: [Field(5, 26, 1), Field(5, 27, 4)],
    packet: [Field(1, 30, 1), Field(1, 19, 5), Field(1, 16, 3)],
    receiving_descriptor: Field(1, 24, 6),
    suppress_last: Field(5, 31, 1),
    compressed: Field(1, 31, 1),
};

impl TileKind {
    fn fields(self) -> &'static Fields {
        match self {
            Self::Shim => &SHIM,
            Self::Memory => &MEMORY,
            Self::Core => &CORE,
        }
    }

    /// The dimensions of a descriptor, and the largest wrap and stride of each.
    pub(crate) fn pattern_limits(self) -> (usize, u32, u32) {
        let fields = self.fields();
        let dimensions = fields.strides.iter().filter(|field| field.2 > 0).count();
        (dimensions, fields.wraps[0].largest(), fields.strides[0].largest() + 1)
    }

    /// The words of a descriptor that hold fields.
    pub(crate) fn descriptor_words(self) -> usize {
        self.fields().valid.0 + 1
    }
}

impl Descriptor {
    /// Reads a descriptor's registers.
    pub fn decode(kind: TileKind, words: [u32; 8]) -> Self {
        let fields = kind.fields();
        let get = |field: Field| words[field.0] >> field.1 & field.largest();
        let lock = |lock: Field, value: Field| LockStep {
            lock: get(lock) as u8,
            value: (get(value) << 1) as i8 >> 1,
        };
        Self {
            valid: get(fields.valid) == 1,
            address: u64::from(get(fields.address[0])) | u64::from(get(fields.address[1])) << 30,
            length: get(fields.length),
            dimensions: std::array::from_fn(|index| Dimension {
                wrap: get(fields.wraps[index]),
                stride: get(fields.strides[index]) + 1,
                padding: fields.padding[index].map(get),
            }),
            iteration: Dimension {
                wrap: get(fields.iteration[0]) + 1,
                stride: get(fields.iteration[1]) + 1,
                padding: [0; 2],
            },
            iteration_step: get(fields.iteration[2]),
            acquire: (get(fields.acquire[0]) == 1)
                .then(|| lock(fields.acquire[1], fields.acquire[2])),
            release: Some(lock(fields.release[0], fields.release[1]))
                .filter(|step| step.value != 0),
            next: (get(fields.next[0]) == 1).then(|| get(fields.next[1]) as u8),
            packet: (get(fields.packet[0]) == 1).then(|| PacketHeader {
                id: get(fields.packet[1]) as u8,
                kind: get(fields.packet[2]) as u8,
            }),
            receiving_descriptor: get(fields.receiving_descriptor) as u8,
            suppress_last: get(fields.suppress_last) == 1,
            compressed: get(fields.compressed) == 1,
        }
    }

    /// The descriptor's registers. A value too wide for its field loses its upper bits.
    pub fn encode(&self, kind: TileKind) -> [u32; 8] {
        let fields = kind.fields();
        let mut words = [0; 8];
        let mut put = |fields: &[Field], values: &[u32]| {
            for (field, value) in fields.iter().zip(values) {
                words[field.0] |= (value & field.largest()) << field.1;
            }
        };
        put(
            &[fields.valid, fields.length, fields.suppress_last, fields.compressed],
            &[self.valid.into(), self.length, self.suppress_last.into(), self.compressed.into()],
        );
        put(&[fields.receiving_descriptor], &[self.receiving_descriptor.into()]);
        put(&fields.address, &[self.address as u32, (self.address >> 30) as u32]);
        put(&fields.wraps, &self.dimensions.map(|dimension| dimension.wrap));
        put(&fields.strides, &self.dimensions.map(|dimension| dimension.stride.saturating_sub(1)));
        for (fields, dimension) in fields.padding.iter().zip(&self.dimensions) {
            put(fields, &dimension.padding);
        }
        let Dimension { wrap, stride, .. } = self.iteration;
        put(
            &fields.iteration,
            &[wrap.saturating_sub(1), stride.saturating_sub(1), self.iteration_step],
        );
        if let Some(step) = self.acquire {
            put(&fields.acquire, &[1, step.lock.into(), step.value as u32]);
        }
        if let Some(step) = self.release {
            put(&fields.release, &[step.lock.into(), step.value as u32]);
        }
        if let Some(next) = self.next {
            put(&fields.next, &[1, next.into()]);
        }
        if let Some(header) = self.packet {
            put(&fields.packet, &[1, header.id.into(), header.kind.into()]);
        }
        if kind == TileKind::Shim {
            // 256-byte bursts and modifiable AXI accesses, as AMD's compiler sets them.
            put(&[Field(4, 30, 2), Field(5, 24, 4)], &[2, 2]);
        }
        words
    }

    /// The host buffer that a shim's descriptor was patched to, and the word there.
    pub(crate) fn host_place(&self) -> Option<(usize, u64)> {
        let shift = HOST_BUFFER_SHIFT - 2;
        Some((((self.address >> shift) as usize).checked_sub(1)?, self.address % (1 << shift)))
    }

    /// How many words from `address` on the first `runs` runs can touch. Padding is not counted.
    pub fn extent(&self, runs: u32) -> u64 {
        if self.length == 0 {
            return 0;
        }
        let first = self.iteration_step;
        let step = first.saturating_add(runs.max(1) - 1).min(self.iteration.wrap.max(1) - 1);
        let iterated = u64::from(step.max(first)) * u64::from(self.iteration.stride);
        iterated + farthest(&self.dimensions, u64::from(self.length) - 1) + 1
    }
}

/// The largest offset among positions 0 to `last` of a pattern.
fn farthest(dimensions: &[Dimension], last: u64) -> u64 {
    let Some((inner, outer)) = dimensions.split_first() else { return 0 };
    let (wrap, stride) = (u64::from(inner.wrap), u64::from(inner.stride));
    if wrap == 0 || last < wrap {
        return last * stride;
    }
    let whole_rows = (wrap - 1) * stride + farthest(outer, (last + 1) / wrap - 1);
    let mut row = last / wrap;
    let mut last_row = last % wrap * stride;
    for dimension in outer {
        let wrap = if dimension.wrap == 0 { u64::MAX } else { dimension.wrap.into() };
        last_row += row % wrap * u64::from(dimension.stride);
        row /= wrap;
    }
    whole_rows.max(last_row)
}
