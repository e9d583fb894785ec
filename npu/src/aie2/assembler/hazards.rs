//! Finds hazards in hand-packed code, along every path through it.

use std::collections::{BTreeSet, HashMap};

use super::schedule::{REACH, share_a_slot};
use super::{Packing, Row, Statement, error};
use crate::Result;
use crate::aie2::isa::{Action, Cause, DELAY_SLOTS, Effects, Jump, Operand, Register, scalar};

pub(super) fn check(rows: &[Row]) -> Result<()> {
    for row in rows {
        for (index, second) in row.statements.iter().enumerate() {
            if let Some(first) =
                row.statements[..index].iter().find(|own| share_a_slot(own, second))
            {
                let reason = format!(
                    "`{}` and `{}` need the same slot",
                    first.instruction, second.instruction
                );
                return Err(error(row.line, reason));
            }
        }
    }
    if rows.iter().all(|row| row.packing != Packing::ByHand) {
        return Ok(());
    }

    let successors = successors(rows);
    let effects: Vec<Vec<_>> = rows
        .iter()
        .map(|row| row.statements.iter().map(|own| Effects::of(&own.instruction)).collect())
        .collect();
    let contents = |at: usize| rows[at].statements.iter().zip(&effects[at]).enumerate();
    for (start, row) in rows.iter().enumerate().filter(|(_, row)| row.packing != Packing::Verbatim)
    {
        let mut reached = BTreeSet::from([start]);
        for distance in 0..REACH {
            for &end in &reached {
                let packings = [row.packing, rows[end].packing];
                if !packings.contains(&Packing::ByHand) || packings.contains(&Packing::Verbatim) {
                    continue;
                }
                for (index, first) in contents(start) {
                    let skipped = if distance == 0 { index + 1 } else { 0 };
                    for (_, second) in contents(end).skip(skipped) {
                        if let Some(reason) = hazard(first, second, distance) {
                            return Err(error(second.0.line, reason));
                        }
                    }
                }
            }
            reached = reached.iter().flat_map(|at| &successors[*at]).copied().collect();
        }
    }
    Ok(())
}

fn hazard(
    (first, first_effects): (&Statement, &Effects),
    (second, second_effects): (&Statement, &Effects),
    distance: usize,
) -> Option<String> {
    let mut found = first_effects
        .clash(second_effects, distance)
        .map(|port| (format!("needs {port} together with"), 0));
    if first.jumps() && second.jumps() && distance <= DELAY_SLOTS {
        found = Some(("jumps in a delay slot of".into(), DELAY_SLOTS as i32 + 1));
    }
    first_effects.dependences(second_effects, false, |dependence| {
        let what = match (dependence.cause, distance) {
            _ if dependence.bundles <= distance as i32 => return,
            (Cause::WriteAfterWrite(register), 0) if dependence.bundles == 1 => {
                format!("writes {register} in the same cycle as")
            }
            (Cause::Lock, _) => "lets a memory access cross a lock, being too close to".into(),
            // A bundle's instructions all see the registers as they were before it.
            (Cause::Memory | Cause::Order, _) | (_, 0) => return,
            (Cause::ReadAfterWrite(register), _) => {
                format!("reads {register} before it is written by")
            }
            (Cause::WriteAfterRead(register), _) => {
                format!("overwrites {register} before it is read by")
            }
            (Cause::WriteAfterWrite(register), _) => format!("writes {register} no later than"),
        };
        found = Some((what, dependence.bundles));
    });
    let (what, needed) = found?;
    let remedy = match needed {
        0 => "move one of them".into(),
        _ => format!("they are {distance} bundles apart and must be {needed}"),
    };
    Some(format!(
        "`{}` {what} `{}` of line {}; {remedy}",
        second.instruction, first.instruction, first.line
    ))
}

/// The rows that can run straight after each row.
fn successors(rows: &[Row]) -> Vec<Vec<usize>> {
    let mut labels = HashMap::new();
    for (at, row) in rows.iter().enumerate() {
        labels.extend(row.labels.iter().map(|(_, name)| (name, at)));
    }
    let statements = || {
        rows.iter()
            .enumerate()
            .flat_map(|(at, row)| row.statements.iter().map(move |own| (at, own)))
    };
    let target = |statement: &Statement| labels.get(statement.label.as_ref()?).copied();
    // The labels that are moved into a register, which a jump through it may reach.
    let loaded = |register: Operand| {
        let moves = statements()
            .filter(move |(_, own)| own.instruction.operands.first() == Some(&register));
        moves.filter(|(_, own)| !own.jumps()).filter_map(|(_, own)| target(own))
    };

    let mut successors: Vec<_> = (1..=rows.len()).map(|next| vec![next]).collect();
    for (at, jump) in statements().filter(|(_, own)| own.jumps()) {
        let Some(next) = successors.get_mut(at + DELAY_SLOTS) else { continue };
        if matches!(jump.action(), Action::Jump(Jump::Always | Jump::Call | Jump::Return)) {
            next.clear();
        }
        if jump.action() == Action::Jump(Jump::Return) {
            let calls = statements().filter(|(_, own)| own.action() == Action::Jump(Jump::Call));
            next.extend(calls.map(|(call, _)| call + DELAY_SLOTS + 1));
        }
        next.extend(target(jump));
        next.extend(jump.instruction.operands.last().into_iter().flat_map(|last| loaded(*last)));
    }
    let special = |index| loaded(Operand::Register(Register::scalar(index)));
    for (end, start) in special(scalar::LOOP_END).zip(special(scalar::LOOP_START)) {
        successors[end].push(start);
    }
    successors.iter_mut().for_each(|next| next.retain(|at| *at < rows.len()));
    successors
}
