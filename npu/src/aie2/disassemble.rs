//! Machine code as text.

use std::fmt::Write;

use super::isa::{Bundle, Operand, Slot, bundle_bytes};

/// A core program in llvm-aie's syntax, one bundle a line after its address.
///
/// [`assemble`](super::assemble) turns the text back into the same instructions at the same
/// addresses. Bytes that are no instruction appear as `.byte` lines.
pub fn disassemble(program: &[u8]) -> String {
    let mut text = String::from(".verbatim\n");
    let mut address = 0;
    while address < program.len() {
        let (line, bytes) = bundle_text(&program[address..]);
        let _ = writeln!(text, "/* {address:04x} */  {line}");
        address += bytes;
    }
    text + ".end\n"
}

/// The text and length of the bundle that `code` starts with.
pub(super) fn bundle_text(code: &[u8]) -> (String, usize) {
    let Some(bundle) = Bundle::decode(code) else {
        let bytes = code.first().map_or(0, |first| bundle_bytes(*first).min(code.len()));
        let values: Vec<_> = code[..bytes].iter().map(|byte| format!("{byte:#04x}")).collect();
        return (format!(".byte {}", values.join(", ")), bytes);
    };
    let jump = bundle.instructions.iter().find(|instruction| {
        instruction.encoding.slot == Slot::Lng && instruction.encoding.operation.starts_with('j')
    });
    match jump.and_then(|jump| jump.operands.last()) {
        Some(Operand::Number(target)) => (format!("{bundle}  // to {target:04x}"), bundle.bytes),
        _ => (bundle.to_string(), bundle.bytes),
    }
}
