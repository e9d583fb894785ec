//! What a core sees of the tile around it.

/// The size of a core's program memory.
pub const PROGRAM_MEMORY_BYTES: usize = 16 * 1024;

/// The size of a core tile's data memory.
pub const DATA_MEMORY_BYTES: usize = 64 * 1024;

/// A core tile's data memory.
pub type DataMemory = [u8; DATA_MEMORY_BYTES];

/// The memories that a core addresses from 0x40000 on: south, west, north and its own.
/// A neighbour that does not exist is `None`.
pub type Memories<'a> = [Option<&'a mut DataMemory>; 4];

/// One transfer on the cascade: 512 bits of accumulator.
pub type CascadeWord = [u32; 16];

/// One transfer on a stream.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StreamWord {
    /// The payload.
    pub data: u32,
    /// Whether it ends a packet.
    pub last: bool,
}

/// The locks, streams and cascade of a tile.
///
/// A call that cannot complete yet changes nothing and says so; the core then stops and repeats it
/// in its next run. An `Err` says why the call can never succeed, and becomes a [`Fault`].
pub trait Ports {
    /// Tries to acquire a lock: 0 to 15 are south, then west, north and, from 48, the tile's own.
    /// A negative value waits for at least that much and takes it; any other waits for equality.
    fn acquire(&mut self, lock: u32, value: i32) -> Result<bool, String>;

    /// Adds `value` to a lock.
    fn release(&mut self, lock: u32, value: i32) -> Result<(), String>;

    /// Takes a word from the core's input stream.
    fn read_stream(&mut self) -> Option<StreamWord>;

    /// Puts a word on the core's output stream, if there is room.
    fn write_stream(&mut self, word: StreamWord) -> bool;

    /// Takes a word from the incoming cascade.
    fn read_cascade(&mut self) -> Option<CascadeWord>;

    /// Puts a word on the outgoing cascade, if there is room.
    fn write_cascade(&mut self, word: &CascadeWord) -> bool;

    /// Reads one of the tile's own registers over the processor bus.
    fn read_register(&mut self, offset: u32) -> Result<u32, String>;

    /// Whether a write over the processor bus may happen now.
    fn is_bus_ready(&mut self) -> bool {
        true
    }

    /// Writes one of the tile's own registers over the processor bus.
    fn write_register(&mut self, offset: u32, value: u32) -> Result<(), String>;

    /// Whether the core may use the tile now. If not, it stops before any instruction that would,
    /// as if its budget were spent.
    fn is_within_reach(&self) -> bool {
        true
    }

    /// Comes before each other call, with the bundles that the core has run since its reset.
    fn clock(&mut self, _bundles: u64) {}

    /// The core ran `event #0` or `event #1`, having run `bundles` bundles since its reset.
    fn event(&mut self, _event: u32, _bundles: u64) {}
}

/// What a stalled core waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// A lock, with the arguments of [`Ports::acquire`].
    Lock {
        /// The lock as the core numbers it.
        lock: u32,
        /// The value asked for.
        value: i32,
    },
    /// A word on the input stream.
    StreamIn,
    /// Room on the output stream.
    StreamOut,
    /// A word on the incoming cascade.
    CascadeIn,
    /// Room on the outgoing cascade.
    CascadeOut,
    /// Its turn to write over the processor bus.
    Bus,
}

/// Why [`Core::run`](super::Core::run) returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// It ran all the bundles that it was allowed.
    Budget,
    /// It is stalled, and the next run tries again.
    Waiting(Wait),
    /// It ran `done`, and stays so until it is reset.
    Done,
}

/// Something a core did that ends the run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at {pc:#06x} `{bundle}`: {reason}")]
pub struct Fault {
    /// The address of the bundle.
    pub pc: u32,
    /// Its disassembly.
    pub bundle: String,
    /// What went wrong.
    pub reason: String,
}
