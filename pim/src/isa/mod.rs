//! The nine instructions of a PIM block, as words and as text.
//!
//! ```
//! use xpu_pim::isa::Program;
//!
//! let program: Program = "MAC GRF_B, GRF_A, EVEN_BANK auto\nJUMP count 7 offset 2\nEXIT".parse()?;
//! assert_eq!(program.words(), [0x3B10_8000, 0xE000_3802, 0xF000_0000]);
//! # Ok::<(), xpu_pim::Error>(())
//! ```

mod assembly;
mod instruction;
mod program;

pub use instruction::{Arithmetic, Instruction, Operand, Place};
pub use program::{CRF_WORDS, Program};
