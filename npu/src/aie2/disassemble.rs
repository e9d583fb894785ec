//! Machine code as text.

use std::fmt::Write;

use super::isa::{ALIGNMENT, Bundle, DELAY_SLOTS, Operand, Slot, bundle_bytes};
use crate::Generation;

/// A core program in llvm-aie's syntax, one bundle a line after its address.
///
/// [`assemble`](super::assemble) turns the text back into the same instructions at the same
/// addresses. Bytes that are no instruction appear as `.byte` lines.
pub fn disassemble(program: &[u8]) -> String {
    let mut text = String::from(".verbatim\n");
    let mut address = 0;
    // Bundles until the delay slots of a jump that never falls through are over.
    let mut until_gap = usize::MAX;
    while address < program.len() {
        let code = &program[address..];
        let to_boundary = &code[..(ALIGNMENT - address % ALIGNMENT).min(code.len())];
        // What a linker leaves before the next function may decode as a bundle that runs into it.
        let gap = until_gap == 0 && bundle_bytes(code[0]) > to_boundary.len();
        until_gap = until_gap.wrapping_sub(1);
        let (line, bytes) = match Bundle::decode(code).filter(|_| !gap) {
            Some(bundle) => {
                if bundle
                    .instructions
                    .iter()
                    .any(|own| matches!(&*own.encoding.operation, "j" | "ret"))
                {
                    until_gap = DELAY_SLOTS;
                }
                (with_target(&bundle), bundle.bytes)
            }
            None => (raw(to_boundary), to_boundary.len()),
        };
        let _ = writeln!(text, "/* {address:04x} */  {line}");
        address += bytes;
    }
    text + ".end\n"
}

/// The generation that a core program is for, unless it is too short to tell.
pub fn generation_of(program: &[u8]) -> Option<Generation> {
    let text = disassemble(&program[..program.len().min(512)]);
    let is_foreign = 4 * text.matches(".byte").count() > text.lines().count();
    (program.len() >= 16).then_some(if is_foreign { Generation::Npu2 } else { Generation::Npu1 })
}

/// The text of the bundle that `code` starts with.
pub(super) fn bundle_text(code: &[u8]) -> String {
    match (Bundle::decode(code), code.first()) {
        (Some(bundle), _) => bundle.to_string(),
        (None, Some(first)) => raw(&code[..bundle_bytes(*first).min(code.len())]),
        (None, None) => String::new(),
    }
}

fn raw(bytes: &[u8]) -> String {
    let values: Vec<_> = bytes.iter().map(|byte| format!("{byte:#04x}")).collect();
    format!(".byte {}", values.join(", "))
}

fn with_target(bundle: &Bundle) -> String {
    let jump = bundle.instructions.iter().find(|instruction| {
        instruction.encoding.slot == Slot::Lng && instruction.encoding.operation.starts_with('j')
    });
    match jump.and_then(|jump| jump.operands.last()) {
        Some(Operand::Number(target)) => format!("{bundle}  // to {target:04x}"),
        _ => bundle.to_string(),
    }
}
