//! What a design's files say, without running them. Works for npu1 and npu2.

mod svg;
mod text;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;

use crate::format::{Dialect, Generation, Image, Instructions, KernelSignature, Operation};
use crate::hardware::{
    CONTROL_PACKET_BUFFER, Channel, Descriptor, Direction, Endpoint, Register, Registers, Route,
    Task, Tile, TileKind,
};
use crate::trace::Unit;
use crate::{Binary, Error, Result};

/// The descriptors that a stream may start in the shims.
const MOST_DESCRIPTORS: usize = 1_000_000;

/// Host programs pass a few bytes for an argument that the design does not use.
pub(crate) const LARGEST_PLACEHOLDER: u64 = 64;

/// A description of an image, an instruction stream or both.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Inspection {
    /// The xclbin's identity, in hexadecimal.
    pub uuid: Option<String>,
    /// The NPU that the image's width or code is for, if that shows.
    pub generation: Option<Generation>,
    /// The columns that the design occupies.
    pub columns: u8,
    /// The kernels that the xclbin declares.
    pub kernels: Vec<KernelSignature>,
    /// The tiles that are in use.
    pub tiles: Vec<TileUse>,
    /// The streams.
    pub flows: Vec<Flow>,
    /// The instruction stream.
    pub stream: Option<StreamSummary>,
    /// The tasks that the stream gives the shims, in order.
    pub transfers: Vec<Started>,
    /// What the stream does to each host buffer, in argument order.
    pub buffers: Vec<BufferUse>,
}

/// What is set up in a tile.
#[derive(Clone, Debug, Serialize)]
pub struct TileUse {
    /// The tile.
    pub tile: Tile,
    /// The size of its core's program.
    pub program_bytes: usize,
    /// How much of its memory is given values.
    pub data_bytes: usize,
    /// Each lock that does not start at 0, and its value.
    pub locks: BTreeMap<u8, u32>,
    /// The first task of each of its channels.
    pub tasks: Vec<Started>,
}

/// A task with the descriptors that it runs.
#[derive(Clone, Debug, Serialize)]
pub struct Started {
    /// The channel that runs it.
    pub channel: Channel,
    /// The queue entry.
    pub task: Task,
    /// Its chain, by number. The last one has a successor if the chain is a ring.
    /// For an out-of-order channel, every descriptor that a packet could choose.
    pub descriptors: Vec<(u8, Descriptor)>,
}

/// A way that data takes through the switches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Flow {
    /// Where it starts.
    pub source: Endpoint,
    /// The packet ids that take it, if it is switched by packet.
    pub packets: Option<Vec<u8>>,
    /// The way, and where it ends.
    #[serde(flatten)]
    pub route: Route,
}

/// The outline of an instruction stream.
#[derive(Clone, Debug, Serialize)]
pub struct StreamSummary {
    /// Its layout.
    pub dialect: Dialect,
    /// The NPU that it is for.
    pub generation: Generation,
    /// How many operations it has.
    pub operations: usize,
    /// How many of them wait for a token.
    pub waits: usize,
}

/// The bytes of a host buffer that an instruction stream reaches.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct BufferUse {
    /// The end of what it reads.
    pub read: u64,
    /// The end of what it writes, apart from a trace.
    pub written: u64,
    /// Where it writes a trace.
    pub trace: Option<Range<u64>>,
    /// The span of each of those reads and writes, and the most bytes that it moves.
    #[serde(skip)]
    spans: Vec<(Range<u64>, u64)>,
}

impl BufferUse {
    /// The size that the buffer needs, apart from a trace.
    pub fn bytes(&self) -> u64 {
        self.read.max(self.written)
    }

    /// Fails if `bytes` are too few for buffer `index`.
    pub(crate) fn check_size(&self, index: usize, bytes: u64) -> Result<()> {
        if bytes >= self.bytes() {
            return Ok(());
        }
        let (verb, needed) = (if self.read > bytes { "reads" } else { "writes" }, self.bytes());
        Err(Error::Invalid(format!(
            "buffer {index} has {bytes} bytes, but the instruction stream {verb} {needed}"
        )))
    }

    /// Whether a buffer of `bytes` is at least twice what is used of it, as after a mistake in
    /// its element type or its shape.
    pub(crate) fn is_half_unused(&self, bytes: u64) -> bool {
        let traced = self.trace.as_ref().map_or(0, |trace| trace.end - trace.start);
        bytes > LARGEST_PLACEHOLDER && self.bytes() > 0 && bytes / 2 >= self.reached() + traced
    }

    /// At most this many different bytes are read or written, apart from a trace.
    pub fn reached(&self) -> u64 {
        let mut spans: Vec<_> = self.spans.iter().collect();
        spans.sort_by_key(|(span, moved)| (span.start, span.end, *moved));
        let mut covered = 0;
        let mut end = 0;
        for (span, _) in &spans {
            covered += span.end.saturating_sub(span.start.max(end));
            end = end.max(span.end);
        }
        covered.min(spans.iter().fold(0, |sum: u64, (_, moved)| sum.saturating_add(*moved)))
    }
}

/// The effect of a series of operations on the registers.
#[derive(Default)]
struct Replay {
    registers: Registers,
    tiles: BTreeMap<Tile, TileUse>,
    transfers: Vec<Started>,
    descriptors: usize,
    /// The PDI that a stream has loaded last, and the flows from before that.
    loaded: Option<Arc<[Operation]>>,
    flows: Vec<Flow>,
}

impl Replay {
    fn apply(&mut self, operations: &[Operation]) {
        for operation in operations {
            let Operation::LoadPdi { configuration: Some(pdi), .. } = operation else {
                self.write(operation);
                continue;
            };
            if self.loaded.as_ref().is_none_or(|latest| !Arc::ptr_eq(latest, pdi)) {
                self.keep_flows(Generation::Npu2.columns());
                self.registers = Registers::default();
                self.tiles.clear();
                self.loaded = Some(pdi.clone());
                self.apply(pdi);
            }
        }
    }

    fn keep_flows(&mut self, columns: u8) {
        for source in Tile::all(columns).flat_map(Tile::sources) {
            let routes = self.registers.all_routes(source).into_iter();
            // Packet ids that nobody sends lead nowhere as a matter of course.
            let set_up = routes.filter(|(route, _)| match route.destination {
                Endpoint::Open(_) => !route.by_packet && !route.hops.is_empty(),
                _ => true,
            });
            for (route, ids) in set_up {
                let packets = (0..32).filter(|id| ids >> id & 1 == 1);
                let flow =
                    Flow { source, packets: route.by_packet.then(|| packets.collect()), route };
                if !self.flows.contains(&flow) {
                    self.flows.push(flow);
                }
            }
        }
    }

    fn write(&mut self, operation: &Operation) {
        for (address, mask, value) in operation.writes() {
            let (tile, offset) = Tile::locate(address);
            let register = tile.register(offset);
            match register {
                Register::Data => self.tile(tile).data_bytes += 4,
                Register::Program => self.tile(tile).program_bytes += 4,
                _ => {
                    let value = self.registers.get(tile, offset) & !mask | value & mask;
                    self.registers.set(tile, offset, value);
                    match register {
                        Register::Lock(id) if value != 0 => {
                            self.tile(tile).locks.extend([(id, value)])
                        }
                        Register::Queue(channel) => self.start(channel, value),
                        _ => {}
                    }
                }
            }
        }
    }

    fn tile(&mut self, tile: Tile) -> &mut TileUse {
        self.tiles.entry(tile).or_insert_with(|| TileUse {
            tile,
            program_bytes: 0,
            data_bytes: 0,
            locks: BTreeMap::new(),
            tasks: Vec::new(),
        })
    }

    fn start(&mut self, channel: Channel, word: u32) {
        let (tile, task) = (channel.tile, Task::decode(channel.tile.kind(), word));
        let is_shim = tile.kind() == TileKind::Shim;
        let is_repeat = !is_shim && self.tile(tile).tasks.iter().any(|it| it.channel == channel);
        if is_repeat || self.descriptors > MOST_DESCRIPTORS {
            return;
        }
        let mut descriptors: Vec<(u8, Descriptor)> = Vec::new();
        let mut next = Some(task.first);
        if channel.is_out_of_order(self.registers.get(tile, channel.control_offset())) {
            let all =
                (0..tile.kind().descriptors()).map(|id| (id, self.registers.descriptor(tile, id)));
            (descriptors, next) = (all.filter(|(_, descriptor)| descriptor.valid).collect(), None);
        }
        while let Some(id) = next.filter(|&id| descriptors.iter().all(|seen| seen.0 != id)) {
            let descriptor = self.registers.descriptor(tile, id);
            descriptors.push((id, descriptor));
            next = descriptor.next;
        }
        self.descriptors += descriptors.len();
        let tasks = if is_shim { &mut self.transfers } else { &mut self.tile(tile).tasks };
        tasks.push(Started { channel, task, descriptors });
    }
}

/// The trace units that a design starts.
pub(crate) fn trace_units(binary: &Binary) -> Vec<Unit> {
    let mut replay = Replay::default();
    replay.apply(binary.image.configuration("").unwrap_or_default());
    replay.apply(binary.instructions.operations());
    Unit::all_started(&replay.registers, binary.image.columns())
}

impl Inspection {
    /// Describes an image as it is set up for the kernel that starts with `kernel`, and a stream.
    pub fn new(image: Option<&Image>, kernel: &str, stream: Option<&Instructions>) -> Result<Self> {
        let mut inspection = Self::default();
        let mut replay = Replay::default();
        if let Some(image) = image {
            replay.apply(image.configuration(kernel)?);
            inspection.uuid =
                image.uuid().map(|uuid| format!("{:032x}", u128::from_be_bytes(uuid)));
            inspection.generation = image.generation();
            inspection.columns = image.columns();
            inspection.kernels = image.kernels().to_vec();
        }
        if let Some(stream) = stream {
            let operations = stream.operations();
            replay.apply(operations);
            inspection.stream = Some(StreamSummary {
                dialect: stream.dialect(),
                generation: stream.generation(),
                operations: operations.len(),
                waits: operations
                    .iter()
                    .filter(|it| {
                        matches!(it, Operation::Wait { .. } | Operation::WaitForAny { .. })
                    })
                    .count(),
            });
        }
        if replay.descriptors > MOST_DESCRIPTORS {
            let reason = format!("the design starts more than {MOST_DESCRIPTORS} descriptors");
            return Err(Error::Invalid(reason));
        }
        replay.keep_flows(inspection.columns);
        inspection.flows = replay.flows;
        inspection.tiles = replay.tiles.into_values().collect();
        inspection.transfers = replay.transfers;
        inspection.buffers = inspection.buffer_uses();
        Ok(inspection)
    }

    /// How the design could reach host memory outside its buffers.
    pub(crate) fn escape(&self) -> Option<String> {
        let unpatched = self.transfers.iter().find(|transfer| {
            transfer.descriptors.iter().any(|(_, it)| it.length > 0 && it.host_place().is_none())
        });
        let controlled = (self.flows.iter().map(|flow| flow.route.destination))
            .find(|end| matches!(end, Endpoint::Control(tile) if tile.kind() == TileKind::Shim));
        unpatched
            .map(|it| format!("{} is started without the address of a host buffer", it.channel))
            .or(controlled.map(|end| format!("packets to {end} could point its DMA anywhere")))
    }

    fn buffer_uses(&self) -> Vec<BufferUse> {
        let traces = self.flows.iter().filter(|flow| matches!(flow.source, Endpoint::Trace(..)));
        let traced: Vec<_> = traces.map(|flow| flow.route.destination).collect();
        let mut buffers = Vec::new();
        for Started { channel, task, descriptors } in &self.transfers {
            for (_, descriptor) in descriptors {
                let Some((index @ ..CONTROL_PACKET_BUFFER, word)) = descriptor.host_place() else {
                    continue;
                };
                let runs = if descriptors.iter().all(|it| it.1.next.is_some()) {
                    u32::MAX
                } else {
                    task.runs
                };
                let (start, end) = (4 * word, 4 * (word + descriptor.extent(runs)));
                buffers.resize(buffers.len().max(index + 1), BufferUse::default());
                let buffer = &mut buffers[index];
                if channel.direction == Direction::ToStream {
                    buffer.read = buffer.read.max(end);
                } else if traced.contains(&Endpoint::Dma(*channel)) {
                    let earlier = buffer.trace.take().unwrap_or(start..end);
                    buffer.trace = Some(earlier.start.min(start)..earlier.end.max(end));
                    continue;
                } else {
                    buffer.written = buffer.written.max(end);
                }
                let places = runs.min(descriptor.iteration.wrap);
                let moved = 4 * u64::from(descriptor.length) * u64::from(places);
                buffer.spans.push((start..end, moved));
            }
        }
        buffers
    }
}
