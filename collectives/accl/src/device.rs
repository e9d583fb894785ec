//! What the driver needs from whatever holds an engine.

use super::Command;
use crate::Result;

/// Where a buffer lives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Placement {
    /// In the card's bank for user data.
    Device,
    /// In one of the card's banks.
    Bank(u32),
    /// In the card's bank for the engine's own receive and scratch buffers.
    Internal,
    /// In host memory, which the engine reaches over PCIe.
    Host,
    /// On the card, where other PCIe devices can reach it.
    PeerToPeer,
}

/// An engine: its exchange memory, its buffers, and one call at a time.
pub trait EngineDevice: Send + 'static {
    /// Reads the word at a byte offset of exchange memory.
    fn read(&mut self, offset: u32) -> Result<u32>;

    /// Writes the word at a byte offset of exchange memory.
    fn write(&mut self, offset: u32, value: u32) -> Result<()>;

    /// Allocates at least one byte.
    fn allocate(&mut self, bytes: usize, placement: Placement) -> Result<Box<dyn EngineMemory>>;

    /// Starts a call.
    fn start(&mut self, command: &Command) -> Result<()>;

    /// Whether the call has finished, which it says once. It may wait a few milliseconds.
    fn poll(&mut self) -> Result<bool>;
}

/// One allocation that an engine can address. The driver has checked every range.
pub trait EngineMemory: Send + Sync {
    /// The address by which the engine knows it.
    fn address(&self) -> u64;

    /// Whether that is an address in host memory.
    fn is_host(&self) -> bool;

    /// Writes `bytes` at `offset`, and makes them visible to the engine.
    fn upload(&self, offset: usize, bytes: &[u8]) -> Result<()>;

    /// Reads what the engine sees at `offset`.
    fn download(&self, offset: usize, bytes: &mut [u8]) -> Result<()>;
}
