//! Gives bundles their lengths and addresses, and encodes them.

use std::collections::HashMap;

use super::{Packing, Row, error};
use crate::aie2::PROGRAM_MEMORY_BYTES;
use crate::aie2::isa::{ALIGNMENT, Action, Bundle, DELAY_SLOTS, Jump, Operand, Slot};
use crate::{Generation, Result};

pub(super) fn encode(generation: Generation, rows: Vec<Row>) -> Result<Vec<u8>> {
    let lengths = aligned_lengths(generation, &rows)?;
    let mut labels = HashMap::new();
    let mut address = 0;
    for (row, length) in rows.iter().zip(&lengths) {
        for (line, name) in &row.labels {
            if let Some((first, _)) = labels.insert(name.clone(), (*line, address)) {
                return Err(error(*line, format!("the label `{name}` is already on line {first}")));
            }
        }
        address += length;
        if address > PROGRAM_MEMORY_BYTES {
            let total: usize = lengths.iter().sum();
            let reason = format!(
                "the program has {total} bytes and a core holds {PROGRAM_MEMORY_BYTES}; unroll less"
            );
            return Err(error(row.line, reason));
        }
    }

    let mut program = Vec::new();
    for (row, bytes) in rows.into_iter().zip(lengths) {
        if !row.data.is_empty() {
            program.extend(row.data);
            continue;
        }
        let mut instructions = Vec::new();
        for mut statement in row.statements {
            if let (Some(name), Some(last)) =
                (&statement.label, statement.instruction.operands.last_mut())
            {
                let missing =
                    || error(statement.line, format!("`{name}` is no label and no constant"));
                *last = Operand::Number(labels.get(name).ok_or_else(missing)?.1 as i64);
            }
            instructions.push(statement.instruction);
        }
        let code = Bundle { instructions, bytes }.encode(generation);
        program.extend(
            code.ok_or_else(|| error(row.line, "no bundle format holds these instructions"))?,
        );
    }
    Ok(program)
}

/// The lengths that a row can have, from the shortest.
fn choices(generation: Generation, row: &Row) -> Vec<usize> {
    if !row.data.is_empty() {
        return vec![row.data.len()];
    }
    let slots: Vec<_> = row.statements.iter().map(|own| own.instruction.encoding.slot).collect();
    let shortest = if row.padded && slots == [Slot::Lng] { 8 } else { 0 };
    Bundle::lengths(generation, &slots).filter(|length| *length >= shortest).collect()
}

/// Aligns labels and return addresses by giving earlier bundles longer formats, which costs no cycles.
fn aligned_lengths(generation: Generation, rows: &[Row]) -> Result<Vec<usize>> {
    let mut lengths: Vec<usize> = Vec::new();
    let mut since_aligned = 0;
    for (at, row) in rows.iter().enumerate() {
        let returns_here = at.checked_sub(DELAY_SLOTS + 1).is_some_and(|call| {
            rows[call].packing != Packing::Verbatim
                && rows[call].statements.iter().any(|own| own.action() == Action::Jump(Jump::Call))
        });
        if returns_here || !row.labels.is_empty() {
            for earlier in (0..at).rev() {
                if since_aligned % ALIGNMENT == 0 {
                    break;
                }
                let others = since_aligned - lengths[earlier];
                let choices = choices(generation, &rows[earlier]);
                let exact =
                    choices.iter().find(|length| (others + *length).is_multiple_of(ALIGNMENT));
                lengths[earlier] = *exact.or(choices.last()).unwrap_or(&lengths[earlier]);
                since_aligned = others + lengths[earlier];
            }
            if std::mem::take(&mut since_aligned) % ALIGNMENT != 0 {
                return Err(error(
                    row.line,
                    "the `.byte` lines before this label keep it from a 16-byte boundary",
                ));
            }
        }
        let shortest = choices(generation, row).first().copied().unwrap_or(ALIGNMENT);
        since_aligned += shortest;
        lengths.push(shortest);
    }
    Ok(lengths)
}
