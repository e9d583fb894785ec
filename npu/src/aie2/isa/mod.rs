//! The instruction sets: a table for each, which the decoder, the assembler and the emulator all read.

mod bundle;
mod classes;
mod instruction;
mod meaning;
mod registers;
mod table;
mod timing;

pub(crate) use bundle::{ALIGNMENT, Bundle, bundle_bytes};
pub(crate) use classes::scalars_of;
pub(crate) use instruction::{Instruction, Operand};
pub(crate) use meaning::{Action, Arithmetic, Converter, Function, Jump, Lanewise, Mark, Step};
pub(crate) use registers::{File, Register, row, scalar};
pub(crate) use table::{Addressing, Encoding, Field, Piece, Slot, Values, encodings};
pub(crate) use timing::{Cause, DELAY_SLOTS, Effects, Forwarding, forwarding};
