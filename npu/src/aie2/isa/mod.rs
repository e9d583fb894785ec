//! The AIE2 instruction set: one table that the decoder, the assembler and the emulator all read.

mod bundle;
mod instruction;
mod registers;
mod table;
mod timing;

pub(crate) use bundle::{ALIGNMENT, Bundle, bundle_bytes};
pub(crate) use instruction::{Instruction, Operand};
pub(crate) use registers::{File, Register, scalar};
pub(crate) use table::{Addressing, Encoding, Field, Piece, Slot, Values, encodings};
pub(crate) use timing::{Cause, DELAY_SLOTS, Effects, Forwarding, forwarding};
