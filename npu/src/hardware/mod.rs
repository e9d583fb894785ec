//! The array as its registers describe it: tiles, DMA descriptors and stream switches.
//!
//! `inspect` and the emulator read registers through this module and the builder writes them
//! through it, so each layout is stated once.

mod descriptor;
mod generation;
mod switch;
mod tile;

pub(crate) use descriptor::{
    CONTROL_PACKET_BUFFER, HOST_BUFFER_SHIFT, MOST_HOST_BUFFERS, symbolic_address,
};
pub use descriptor::{Descriptor, Dimension, LockStep, PacketHeader, Task};
pub use generation::Generation;
pub(crate) use switch::{DROP_HEADER, PORT_ENABLE, PORT_PACKETS, SHIM_MUX, shim_dma_port};
pub use switch::{Endpoint, Port, Route, Side};
pub(crate) use tile::{CASCADE_CONTROL, CORE_CONTROL, PROGRAM_MEMORY, ROWS, Register};
pub use tile::{Channel, Direction, Tile, TileKind};

/// Register values by array address; a register that was never written reads 0.
#[derive(Clone, Debug, Default)]
pub(crate) struct Registers(std::collections::BTreeMap<u32, u32>);

impl Registers {
    pub fn get(&self, tile: Tile, offset: u32) -> u32 {
        self.0.get(&tile.address(offset)).copied().unwrap_or(0)
    }

    pub fn set(&mut self, tile: Tile, offset: u32, value: u32) {
        self.0.insert(tile.address(offset), value);
    }

    pub fn descriptor(&self, tile: Tile, id: u8) -> Descriptor {
        let base = tile.descriptor_offset(id);
        let words = std::array::from_fn(|word| self.get(tile, base + 4 * word as u32));
        Descriptor::decode(tile.kind(), words)
    }
}
