//! The AIE2 and AIE2P cores: their instruction sets, a disassembler, an assembler and an emulator.

mod assembler;
mod core;
mod disassemble;
mod isa;
mod tile;

pub use self::core::Core;
pub use assembler::{assemble, assemble_for, assemble_with};
pub use disassemble::{disassemble, disassemble_for, generation_of};
pub use tile::{
    CascadeWord, DATA_MEMORY_BYTES, DataMemory, Fault, Memories, PROGRAM_MEMORY_BYTES, Ports, Stop,
    StreamWord, Wait,
};
