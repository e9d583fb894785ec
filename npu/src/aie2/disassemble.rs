//! Machine code as text.

use std::fmt::Write;

use super::isa::{ALIGNMENT, Action, Bundle, DELAY_SLOTS, Jump, Operand, Slot, bundle_bytes};
use crate::Generation;

/// An AIE2 core program in llvm-aie's syntax, one bundle a line after its address.
///
/// [`assemble`](super::assemble) turns the text back into the same instructions at the same
/// addresses. Bytes that are no instruction appear as `.byte` lines.
pub fn disassemble(program: &[u8]) -> String {
    disassemble_for(Generation::Npu1, program)
}

/// [`disassemble`], for the cores of either generation.
pub fn disassemble_for(generation: Generation, program: &[u8]) -> String {
    let mut text = String::from(".verbatim\n");
    let mut address = 0;
    // Bundles until the delay slots of a jump that never falls through are over.
    let mut until_gap = usize::MAX;
    while address < program.len() {
        let code = &program[address..];
        let to_boundary = &code[..(ALIGNMENT - address % ALIGNMENT).min(code.len())];
        // What a linker leaves before the next function may decode as a bundle that runs into it.
        let gap = until_gap == 0 && bundle_bytes(generation, code[0]) > to_boundary.len();
        until_gap = until_gap.wrapping_sub(1);
        let (line, bytes) = match Bundle::decode(generation, code).filter(|_| !gap) {
            Some(bundle) => {
                if bundle.instructions.iter().any(|own| {
                    matches!(own.encoding.action(), Action::Jump(Jump::Always | Jump::Return))
                }) {
                    until_gap = DELAY_SLOTS;
                }
                (with_target(&bundle), bundle.bytes)
            }
            None if gap => (raw(to_boundary) + "  // padding", to_boundary.len()),
            None => (raw(to_boundary), to_boundary.len()),
        };
        let _ = writeln!(text, "/* {address:04x} */  {line}");
        address += bytes;
    }
    text + ".end\n"
}

/// The generation under which more of a core program decodes, unless they tie.
pub fn generation_of(program: &[u8]) -> Option<Generation> {
    let sample = &program[..program.len().min(512)];
    let [npu1, npu2] = Generation::ALL.map(|generation| {
        let (mut address, mut unknown) = (0, 0);
        while let Some(&first) = sample.get(address) {
            let bytes = bundle_bytes(generation, first);
            // Zeros fill the gaps in both generations' programs.
            let is_gap = sample[address..].iter().take(bytes).all(|&byte| byte == 0);
            if !is_gap && Bundle::decode(generation, &program[address..]).is_none() {
                unknown += bytes;
            }
            address += bytes;
        }
        unknown
    });
    (npu1 != npu2).then_some(if npu1 < npu2 { Generation::Npu1 } else { Generation::Npu2 })
}

/// The text of the bundle that `code` starts with.
pub(super) fn bundle_text(generation: Generation, code: &[u8]) -> String {
    match (Bundle::decode(generation, code), code.first()) {
        (Some(bundle), _) => bundle.to_string(),
        (None, Some(first)) => raw(&code[..bundle_bytes(generation, *first).min(code.len())]),
        (None, None) => String::new(),
    }
}

fn raw(bytes: &[u8]) -> String {
    let values: Vec<_> = bytes.iter().map(|byte| format!("{byte:#04x}")).collect();
    format!(".byte {}", values.join(", "))
}

fn with_target(bundle: &Bundle) -> String {
    let jump = bundle.instructions.iter().find(|instruction| {
        instruction.encoding.slot == Slot::Lng
            && matches!(instruction.encoding.action(), Action::Jump(_))
    });
    match jump.and_then(|jump| jump.operands.last()) {
        Some(Operand::Number(target)) => format!("{bundle}  // to {target:04x}"),
        _ => bundle.to_string(),
    }
}
