//! An assembler that schedules: source text, then statements, then bundles, then bytes.

mod expression;
mod hazards;
mod layout;
mod parse;
mod schedule;
mod source;

use super::isa::{Action, Instruction};
use crate::{Error, Generation, Result};

/// Assembles an AIE2 core program from llvm-aie's syntax.
///
/// Write one instruction a line, as if each finished before the next began and jumps had no delay
/// slots: the assembler packs them into bundles and keeps that meaning. Between `.packed` and `.end`
/// each line is one bundle, with `;` between its instructions, and a hazard is an error. Between
/// `.verbatim` and `.end` nothing is checked. `docs/npu-assembly.md` lists the other directives.
///
/// ```
/// let program = xpu_npu::aie2::assemble("lda r1, [p0], #4 \n add r1, r1, #1 \n done")?;
/// assert!(xpu_npu::aie2::disassemble(&program).contains("add r1, r1, #1"));
/// # Ok::<(), xpu_npu::Error>(())
/// ```
pub fn assemble(source: &str) -> Result<Vec<u8>> {
    assemble_with(source, [])
}

/// [`assemble`], with constants defined as if by `.equ`.
pub fn assemble_with(
    source: &str,
    constants: impl IntoIterator<Item = (String, i64)>,
) -> Result<Vec<u8>> {
    assemble_for(Generation::Npu1, source, constants)
}

/// [`assemble_with`], for the cores of either generation. The constant `NPU` is 1 or 2.
pub fn assemble_for(
    generation: Generation,
    source: &str,
    constants: impl IntoIterator<Item = (String, i64)>,
) -> Result<Vec<u8>> {
    let own = [("NPU".to_owned(), generation as i64 + 1)];
    let items = source::read(generation, source, own.into_iter().chain(constants).collect())?;
    let rows = schedule::schedule(items)?;
    hazards::check(&rows)?;
    layout::encode(generation, rows)
}

fn error(line: usize, reason: impl Into<String>) -> Error {
    Error::Assembly { line, reason: reason.into() }
}

/// An instruction with its place in the source.
#[derive(Clone, Debug)]
struct Statement {
    line: usize,
    instruction: Instruction,
    /// The label whose address becomes the last operand.
    label: Option<String>,
}

impl Statement {
    fn action(&self) -> Action {
        self.instruction.encoding.action()
    }

    fn jumps(&self) -> bool {
        matches!(self.action(), Action::Jump(_))
    }
}

/// Who packed a bundle.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Packing {
    #[default]
    Scheduled,
    ByHand,
    Verbatim,
}

/// One bundle of the program.
#[derive(Clone, Debug, Default)]
struct Row {
    line: usize,
    packing: Packing,
    statements: Vec<Statement>,
    labels: Vec<(usize, String)>,
    /// Whether the source asked for a plain `nop` beside the instructions.
    padded: bool,
    /// Raw bytes, in place of instructions.
    data: Vec<u8>,
}

/// What a line of source amounts to.
enum Item {
    Label(usize, String),
    Instruction(Statement),
    Row(Row),
    NoAlias,
}
