//! A channel as its commands see it: modes, the register row and the program counter.

use super::block::{Banks, Block, Vector};
use crate::Result;
use crate::address::{
    Burst, CONTROL_COLUMN, CRF_COLUMN, GRF_A_COLUMN, GRF_B_COLUMN, REGISTER_ROW, SRF_COLUMN,
    holds_data, lanes_of,
};
use crate::isa::{CRF_WORDS, Instruction, Program};
use crate::mode::Mode;
use crate::timing::Request;

/// What the last control burst chose.
#[derive(Default)]
struct Control {
    runs_program: bool,
    moves_reach_both_files: bool,
    /// For even, then odd banks.
    is_muted: [bool; 2],
    reserved_rows_trigger: bool,
}

#[derive(Default)]
struct Progress {
    counter: usize,
    /// Commands that the current instruction has taken.
    commands: u32,
    /// The last `JUMP` met, and the turns it has left.
    jump: Option<(usize, u32)>,
}

pub(super) struct Channel {
    pub(super) banks: Banks,
    blocks: Vec<Block>,
    mode: Mode,
    control: Control,
    crf: [u32; CRF_WORDS],
    /// The CRF, once a command has needed it decoded.
    program: Option<Program>,
    progress: Progress,
}

/// The vector register behind a column of the register row.
fn vector_register(column: u8) -> Option<usize> {
    match column & !7 {
        GRF_A_COLUMN => Some(usize::from(column & 7)),
        GRF_B_COLUMN => Some(usize::from(column & 7) + 8),
        _ => None,
    }
}

impl Channel {
    pub(super) fn new(blocks: usize) -> Self {
        Self {
            banks: Banks::default(),
            blocks: (0..blocks as u8).map(|block| Block::new(2 * block)).collect(),
            mode: Mode::new(2 * blocks),
            control: Control::default(),
            crf: [0; CRF_WORDS],
            program: None,
            progress: Progress::default(),
        }
    }

    pub(super) fn restart(&mut self) {
        self.mode = Mode::new(2 * self.blocks.len());
        self.control = Control::default();
    }

    pub(super) fn activate(&mut self, bank: u8, row: u16) {
        self.mode.activate(bank, row);
    }

    pub(super) fn precharge(&mut self, bank: u8, row: u16) {
        self.mode.precharge(bank, row);
        self.control.runs_program &= self.mode.is_all_banks();
    }

    /// Does a read or a write, and gives the data that reaches the host, if any does.
    pub(super) fn column(&mut self, request: Request, data: &Burst) -> Result<Option<Vector>> {
        let Request { bank, row, column, write, .. } = request;
        if !self.mode.is_all_banks() {
            return Ok(self.single_bank(request, data));
        }
        if write && row == REGISTER_ROW {
            self.write_register(column, data);
            if column == CONTROL_COLUMN {
                return Ok(None);
            }
        }
        let triggers = self.control.runs_program
            && !self.control.is_muted[usize::from(bank & 1)]
            && (holds_data(row) || self.control.reserved_rows_trigger);
        match if triggers { self.next_instruction()? } else { Instruction::Exit } {
            Instruction::Nop { .. } if !write => {}
            Instruction::Nop { .. } | Instruction::Exit => self.move_vectors(request),
            instruction => {
                for block in &mut self.blocks {
                    block.step(instruction, request, &mut self.banks);
                }
            }
        }
        Ok(None)
    }

    fn single_bank(&mut self, request: Request, data: &Burst) -> Option<Vector> {
        let Request { bank, row, column, write, .. } = request;
        if write {
            self.banks.write(bank, row, column, lanes_of(data));
            return None;
        }
        Some(match vector_register(column).filter(|_| row == REGISTER_ROW) {
            Some(register) => self.blocks[usize::from(bank / 2)].grf[register],
            None => self.banks.read(bank, row, column),
        })
    }

    fn write_register(&mut self, column: u8, data: &Burst) {
        if let Some(register) = vector_register(column) {
            self.blocks.iter_mut().for_each(|block| block.grf[register] = lanes_of(data));
        } else if column == SRF_COLUMN {
            self.blocks.iter_mut().for_each(|block| block.srf = lanes_of(data));
        } else if column & !3 == CRF_COLUMN {
            let words = data.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes));
            let slots = &mut self.crf[usize::from(column & 3) * 8..];
            slots.iter_mut().zip(words).for_each(|(slot, word)| *slot = word);
            self.program = None;
        } else if column == CONTROL_COLUMN {
            self.progress = Progress::default();
            self.control = Control {
                runs_program: data[0] & 1 != 0,
                moves_reach_both_files: data[10] & 1 != 0,
                is_muted: [data[16] & 1 != 0, data[16] & 2 != 0],
                reserved_rows_trigger: data[16] & 4 != 0,
            };
            for block in &mut self.blocks {
                let cleared = block.grf.chunks_mut(8).zip(&data[20..]).filter(|(_, it)| **it != 0);
                cleared.for_each(|(file, _)| file.fill(Vector::default()));
            }
        }
    }

    /// A command that steps no instruction moves a vector between each block and one of its banks.
    fn move_vectors(&mut self, Request { bank, row, column, write, .. }: Request) {
        if !holds_data(row) {
            return;
        }
        let register = usize::from(match (self.control.moves_reach_both_files, write) {
            (true, _) => column & 15,
            (false, true) => 8 * (bank & 1) + (column & 7),
            (false, false) => 8 + (column & 7),
        });
        for block in &mut self.blocks {
            let bank = block.even_bank + (bank & 1);
            if write {
                self.banks.write(bank, row, column, block.grf[register]);
            } else {
                block.grf[register] = self.banks.read(bank, row, column);
            }
        }
    }

    /// Follows jumps to the instruction that this command steps, and counts the command.
    fn next_instruction(&mut self) -> Result<Instruction> {
        let program = match &self.program {
            Some(program) => program,
            None => self.program.insert(Program::from_words(&self.crf)?),
        };
        let progress = &mut self.progress;
        loop {
            let instruction = program.instructions().get(progress.counter).copied();
            let instruction = instruction.unwrap_or(Instruction::Exit);
            let length = match instruction {
                Instruction::Exit => return Ok(instruction),
                Instruction::Jump { count, offset } => {
                    let turns = match progress.jump {
                        Some((jump, turns)) if jump == progress.counter => turns,
                        _ => count,
                    };
                    // A loop with no body only runs its counter down.
                    let turns = if offset < 2 { 0 } else { turns };
                    progress.jump = Some((progress.counter, turns.saturating_sub(1)));
                    progress.counter += 1;
                    progress.counter -= if turns > 0 { offset as usize } else { 0 };
                    continue;
                }
                Instruction::Nop { count } => count + 1,
                Instruction::Compute { auto: true, .. } | Instruction::Move { fill: true, .. } => 8,
                _ => 1,
            };
            progress.commands += 1;
            if progress.commands >= length {
                (progress.counter, progress.commands) = (progress.counter + 1, 0);
            }
            return Ok(instruction);
        }
    }
}
