//! Packs straight-line code into bundles.
//!
//! Each instruction, in source order, takes the earliest bundle that its dependences and the
//! hardware allow. A late write may issue before the last read of the value that it replaces, so
//! unrolled code overlaps its iterations without renaming. All results land before a block ends.

use super::{Item, Packing, Row, Statement, error};
use crate::Result;
use crate::aie2::isa::{Action, DELAY_SLOTS, Effects, Register, Slot, scalar};

/// No instruction affects one that issues this many bundles later.
pub(super) const REACH: usize = 12;

/// Whether two instructions compete for a place in a bundle.
pub(super) fn share_a_slot(first: &Statement, second: &Statement) -> bool {
    match (first.instruction.encoding.slot, second.instruction.encoding.slot) {
        (Slot::Lng, Slot::Alu | Slot::Mv) | (Slot::Alu | Slot::Mv, Slot::Lng) => true,
        (first, second) => first == second,
    }
}

pub(super) fn schedule(items: Vec<Item>) -> Result<Vec<Row>> {
    let mut scheduler = Scheduler { aliasing: true, ..Scheduler::default() };
    for item in items {
        match item {
            Item::NoAlias => scheduler.aliasing = false,
            Item::Label(line, name) => {
                scheduler.end_block();
                scheduler.labels.push((line, name));
            }
            Item::Row(row) => {
                scheduler.end_block();
                scheduler.emit(row);
            }
            Item::Instruction(statement) => scheduler.place(statement)?,
        }
    }
    scheduler.end_block();
    if let Some(&(line, _)) = scheduler.labels.first() {
        scheduler.emit(Row { line, ..Row::default() });
    }
    Ok(scheduler.rows)
}

#[derive(Default)]
struct Scheduler {
    rows: Vec<Row>,
    /// Labels that wait for the next row.
    labels: Vec<(usize, String)>,
    /// The bundles of the block in hand.
    block: Vec<Vec<(Statement, Effects)>>,
    /// The length that the block needs for all its results to land.
    length: usize,
    aliasing: bool,
}

impl Scheduler {
    fn emit(&mut self, row: Row) {
        self.rows.push(Row { labels: std::mem::take(&mut self.labels), ..row });
    }

    fn end_block(&mut self) {
        let mut bundles = std::mem::take(&mut self.block);
        bundles.resize(std::mem::take(&mut self.length), Vec::new());
        let mut line = bundles.iter().flatten().next().map_or(0, |(first, _)| first.line);
        for bundle in bundles {
            let statements: Vec<_> = bundle.into_iter().map(|(statement, _)| statement).collect();
            line = statements.first().map_or(line, |first| first.line);
            self.emit(Row { line, statements, ..Row::default() });
        }
    }

    /// Lets the results of hand-packed code land before scheduled code follows it.
    fn drain_packed(&mut self) {
        let recent = self.rows.iter().rev().take(REACH).enumerate();
        let packed = recent.filter(|(_, row)| row.packing != Packing::Scheduled);
        let waits = packed.flat_map(|(age, row)| {
            row.statements.iter().map(move |statement| {
                let delay = if statement.jumps() { DELAY_SLOTS + 1 } else { 0 };
                Effects::of(&statement.instruction).duration().max(delay).saturating_sub(age + 1)
            })
        });
        let idle = Row { line: self.rows.last().map_or(0, |row| row.line), ..Row::default() };
        let count = waits.max().unwrap_or(0);
        self.rows.extend(std::iter::repeat_n(idle, count));
    }

    fn place(&mut self, statement: Statement) -> Result<()> {
        let loop_end = Register::scalar(scalar::LOOP_END);
        if statement.instruction.registers().any(|(field, own)| field.written && own == loop_end) {
            let reason = "a hardware loop names its last bundle, so write it between `.packed` and `.end`, \
                          or loop with `jnz`";
            return Err(error(statement.line, reason));
        }
        if self.block.is_empty() {
            self.drain_packed();
        }

        let effects = Effects::of(&statement.instruction);
        let (jumps, halts) = (statement.jumps(), statement.action() == Action::Done);
        let mut time = match (jumps, halts) {
            (true, _) => self.length.saturating_sub(DELAY_SLOTS + 1),
            (_, true) => self.length,
            _ => 0,
        };
        for (earlier, bundle) in self.block.iter().enumerate().rev() {
            if earlier + REACH <= time {
                break;
            }
            for (_, other) in bundle {
                other.dependences(&effects, self.aliasing, |dependence| {
                    time = time.max(earlier.saturating_add_signed(dependence.bundles as isize));
                });
            }
        }
        while !self.is_free(time, &statement, &effects) {
            time += 1;
        }

        self.length =
            self.length.max(time + if jumps { DELAY_SLOTS + 1 } else { effects.duration() });
        self.block.resize(self.block.len().max(time + 1), Vec::new());
        self.block[time].push((statement, effects));
        if jumps || halts {
            self.end_block();
        }
        Ok(())
    }

    fn is_free(&self, time: usize, statement: &Statement, effects: &Effects) -> bool {
        let mut beside = self.block.get(time).into_iter().flatten();
        let mut nearby =
            self.block.iter().enumerate().take(time + REACH).skip(time.saturating_sub(REACH));
        !beside.any(|(other, _)| share_a_slot(other, statement))
            && nearby.all(|(at, bundle)| {
                bundle.iter().all(|(_, other)| match time.checked_sub(at) {
                    Some(distance) => other.clash(effects, distance).is_none(),
                    None => effects.clash(other, at - time).is_none(),
                })
            })
    }
}
