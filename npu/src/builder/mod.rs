//! Designs written in Rust: kernels on tiles, FIFOs between them, and transfers to and from the host.
//!
//! Sizes and offsets are in bytes, and multiples of 4.

mod access;
mod allocation;
mod configuration;
mod kernel;
mod routing;
mod sequence;
mod streaming;
mod tracing;

pub use access::Access;
pub use kernel::Kernel;
pub use streaming::Streamed;

use crate::format::{Image, Instructions};
use crate::hardware::{PacketHeader, ROWS, TileKind};
use crate::{Binary, Error, Generation, Result, Tile};

const MOST_HOST_BUFFERS: usize = 16;
/// A packet id has five bits, and traces take the last.
const MOST_PACKET_FIFOS: u8 = 31;

/// A queue of equal objects from one tile to one or more others.
#[derive(Clone, Debug)]
pub struct Fifo {
    name: String,
    bytes: usize,
    producer: Tile,
    consumers: Vec<Tile>,
    depth: usize,
    gather: Option<Access>,
    scatter: Option<Access>,
    packet: Option<PacketHeader>,
}

impl Fifo {
    /// A double-buffered FIFO. Each consumer gets every object. The name appears in errors.
    pub fn new(
        name: impl Into<String>,
        object_bytes: usize,
        producer: Tile,
        consumers: impl IntoIterator<Item = Tile>,
    ) -> Self {
        Self {
            name: name.into(),
            bytes: object_bytes,
            producer,
            consumers: consumers.into_iter().collect(),
            depth: 2,
            gather: None,
            scatter: None,
            packet: None,
        }
    }

    /// Sets the number of buffers at each end.
    pub fn depth(self, depth: usize) -> Self {
        Self { depth, ..self }
    }

    /// Sets the order in which the producer's DMA reads an object.
    pub fn gather(self, order: Access) -> Self {
        Self { gather: Some(order), ..self }
    }

    /// Sets the order in which the consumers' DMAs write an object.
    pub fn scatter(self, order: Access) -> Self {
        Self { scatter: Some(order), ..self }
    }

    /// Sends the objects as packets, to one consumer. Such FIFOs share wires, and up to four of them
    /// share a channel out of a shim, in the order of their [`send`](Design::send)s. A packet that
    /// its consumer has no room for holds up those behind it.
    pub fn packets(self) -> Self {
        Self { packet: Some(PacketHeader { id: 0, kind: 0 }), ..self }
    }

    fn ends(&self) -> impl Iterator<Item = Tile> {
        std::iter::once(self.producer).chain(self.consumers.iter().copied())
    }

    fn error(&self, problem: impl std::fmt::Display) -> Error {
        Error::Invalid(format!("FIFO `{}` {problem}", self.name))
    }

    fn check(&self, generation: Generation) -> Result<()> {
        let is_shim = |tile: &Tile| tile.kind() == TileKind::Shim;
        let repeated =
            self.ends().enumerate().find(|&(at, tile)| self.ends().take(at).any(|it| it == tile));
        if self.bytes == 0 || !self.bytes.is_multiple_of(4) || self.bytes > u32::MAX as usize {
            Err(self
                .error(format!("has objects of {} bytes; DMAs move whole words of 4", self.bytes)))
        } else if !(1..64).contains(&self.depth) {
            Err(self.error(format!("has a depth of {}; a lock counts from 1 to 63", self.depth)))
        } else if self.consumers.is_empty() {
            Err(self.error("has no consumer"))
        } else if self.packet.is_some() && self.consumers.len() > 1 {
            Err(self.error("sends packets, and so takes one consumer"))
        } else if self.packet.is_some_and(|header| header.id >= MOST_PACKET_FIFOS) {
            Err(self.error(format!("finds all {MOST_PACKET_FIFOS} packet ids taken")))
        } else if let Some((_, tile)) = repeated {
            Err(self.error(format!("has two ends in {tile}")))
        } else if self.gather.is_some() && is_shim(&self.producer)
            || self.scatter.is_some() && self.consumers.iter().all(is_shim)
        {
            Err(self.error("has an order for its end in a shim; give that to `send` or `receive`"))
        } else {
            self.ends().try_for_each(|tile| check_tile(generation, tile))
        }
    }
}

fn check_tile(generation: Generation, tile: Tile) -> Result<()> {
    let columns = generation.usable_columns();
    if tile.column < columns && tile.row < ROWS {
        return Ok(());
    }
    Err(Error::Invalid(format!("{generation} has {columns} columns of four cores, and no {tile}")))
}

/// A FIFO of a [`Design`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FifoId(usize);

/// A host buffer of a [`Design`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HostBuffer(usize);

/// FIFOs that share buffers in a memory tile: one on one side, one or more on the other.
#[derive(Clone, Debug)]
struct Link {
    inputs: Vec<FifoId>,
    outputs: Vec<FifoId>,
}

#[derive(Clone, Debug)]
struct HostTransfer {
    fifo: FifoId,
    buffer: HostBuffer,
    access: Access,
    sends: bool,
}

/// A design. Its methods only record; [`Design::build`] checks everything.
#[derive(Clone, Debug, Default)]
pub struct Design {
    generation: Generation,
    host_buffers: Vec<usize>,
    fifos: Vec<Fifo>,
    links: Vec<Link>,
    kernels: Vec<(Tile, Kernel)>,
    transfers: Vec<HostTransfer>,
    keeps_order: bool,
    cascades: Vec<[Tile; 2]>,
    /// The traced cores, and the bytes of their trace.
    trace: Option<(Vec<Tile>, usize)>,
}

impl Design {
    /// An empty design for npu1.
    pub fn new() -> Self {
        Self::default()
    }

    /// Has it built for this generation. Its kernels see that as the symbol `NPU`, 1 or 2.
    pub fn target(&mut self, generation: Generation) {
        self.generation = generation;
    }

    /// Declares the kernel's next buffer argument.
    pub fn host_buffer(&mut self, bytes: usize) -> HostBuffer {
        self.host_buffers.push(bytes);
        HostBuffer(self.host_buffers.len() - 1)
    }

    /// Adds a FIFO. One between neighbouring cores lives in memory that both can reach.
    pub fn fifo(&mut self, mut fifo: Fifo) -> FifoId {
        if let Some(header) = &mut fifo.packet {
            let earlier = self.fifos.iter().filter(|other| other.packet.is_some());
            header.id = earlier.count().try_into().unwrap_or(u8::MAX);
        }
        self.fifos.push(fifo);
        FifoId(self.fifos.len() - 1)
    }

    /// Passes a FIFO's objects on in a memory tile. The larger size of object is buffered there,
    /// and must be a multiple of the smaller.
    pub fn forward(&mut self, from: FifoId, to: FifoId) {
        self.split(from, &[to]);
    }

    /// Cuts each object of `whole` into consecutive parts in a memory tile, one for each of `parts`.
    /// Every part holds the same number of its FIFO's objects.
    pub fn split(&mut self, whole: FifoId, parts: &[FifoId]) {
        self.links.push(Link { inputs: vec![whole], outputs: parts.to_vec() });
    }

    /// The reverse of [`split`](Self::split).
    pub fn join(&mut self, parts: &[FifoId], whole: FifoId) {
        self.links.push(Link { inputs: parts.to_vec(), outputs: vec![whole] });
    }

    /// Places a kernel on a core.
    pub fn kernel(&mut self, tile: Tile, kernel: Kernel) {
        self.kernels.push((tile, kernel));
    }

    /// The tiles that have a kernel.
    pub fn cores(&self) -> Vec<Tile> {
        self.kernels.iter().map(|&(tile, _)| tile).collect()
    }

    /// Leads the cascade of one core (`mcd`) to that of the core below it or to its right (`scd`).
    pub fn cascade(&mut self, from: Tile, to: Tile) {
        self.cascades.push([from, to]);
    }

    /// Has cores report their events, lock operations and stalls. The trace fills one more host
    /// buffer of `bytes`, which the harness supplies, and takes a channel into a shim.
    pub fn trace(&mut self, cores: impl IntoIterator<Item = Tile>, bytes: usize) {
        self.trace = Some((cores.into_iter().collect(), bytes));
    }

    /// Has each run read from a host buffer into a FIFO that starts in a shim.
    pub fn send(&mut self, fifo: FifoId, buffer: HostBuffer, access: Access) {
        self.transfers.push(HostTransfer { fifo, buffer, access, sends: true });
    }

    /// Has each run write to a host buffer from a FIFO that ends in a shim.
    pub fn receive(&mut self, fifo: FifoId, buffer: HostBuffer, access: Access) {
        self.transfers.push(HostTransfer { fifo, buffer, access, sends: false });
    }

    /// Allocates, routes and assembles the design. One that does not fit is an
    /// [`Error::Exhausted`].
    pub fn build(&self) -> Result<Binary> {
        let mut plan = self.plan()?;
        plan.assemble(self)?;
        let switches = routing::route(self, &plan, self.columns())?;
        let configuration = configuration::operations(self, &plan, switches);
        Ok(Binary {
            image: Image::with_buffers(
                self.generation,
                &configuration,
                self.columns(),
                self.buffer_count(),
            )?,
            instructions: self.stream(&plan)?,
        })
    }

    /// Only the instruction stream, for a design whose xclbin has been built already.
    pub(crate) fn instructions(&self) -> Result<Instructions> {
        self.stream(&self.plan()?)
    }

    /// Has the host start the transfers in the order in which they were added.
    pub(crate) fn keep_order(&mut self) {
        self.keeps_order = true;
    }

    fn plan(&self) -> Result<allocation::Plan> {
        self.check()?;
        allocation::allocate(self, self.columns())
    }

    fn stream(&self, plan: &allocation::Plan) -> Result<Instructions> {
        let operations = sequence::operations(self, plan)?;
        Instructions::from_operations(self.generation, &operations, self.columns())
    }

    fn columns(&self) -> u8 {
        let tiles = self.fifos.iter().flat_map(Fifo::ends).chain(self.cores());
        tiles.map(|tile| tile.column + 1).max().unwrap_or(1)
    }

    fn buffer_count(&self) -> usize {
        self.host_buffers.len() + usize::from(self.trace.is_some())
    }

    fn get(&self, id: FifoId) -> Result<&Fifo> {
        self.fifos
            .get(id.0)
            .ok_or_else(|| Error::Invalid("a FIFO belongs to another design".into()))
    }

    fn check(&self) -> Result<()> {
        let invalid = |reason: String| Err(Error::Invalid(reason));
        if self.buffer_count() > MOST_HOST_BUFFERS {
            let count = self.buffer_count();
            return invalid(format!(
                "a kernel takes {MOST_HOST_BUFFERS} host buffers, not {count}"
            ));
        }
        for (position, &(tile, _)) in self.kernels.iter().enumerate() {
            check_tile(self.generation, tile)?;
            if tile.kind() != TileKind::Core {
                return invalid(format!("{tile} has no core to run a kernel"));
            } else if self.kernels[..position].iter().any(|earlier| earlier.0 == tile) {
                return invalid(format!("{tile} is given two kernels"));
            }
        }
        let traced = self.trace.iter().flat_map(|(cores, _)| cores);
        let cores = self.cores();
        if let Some(tile) =
            traced.chain(self.cascades.as_flattened()).find(|it| !cores.contains(it))
        {
            return invalid(format!(
                "{tile} has no kernel, so it cannot be traced or be on a cascade"
            ));
        }
        for (position, &[from, to]) in self.cascades.iter().enumerate() {
            if ![from.shifted(0, -1), from.shifted(1, 0)].contains(&Some(to)) {
                return invalid(format!(
                    "a cascade goes one core down or to the right, not from {from} to {to}"
                ));
            } else if self.cascades[..position]
                .iter()
                .any(|other| other[0] == from || other[1] == to)
            {
                return invalid(format!(
                    "the cascade from {from} to {to} shares an end with another"
                ));
            }
        }
        if let Some((_, bytes)) = self.trace
            && (bytes == 0 || bytes > 1 << 30 || !bytes.is_multiple_of(32))
        {
            return invalid(format!(
                "a trace is whole packets of 32 bytes, up to 1 GiB, and not {bytes} bytes"
            ));
        }
        self.fifos.iter().try_for_each(|fifo| fifo.check(self.generation))
    }
}
