//! The programs that the operations load into the command register file.

use crate::Result;
use crate::isa::Place::{EvenBank, GrfA, GrfB, OddBank, SrfA, SrfM};
use crate::isa::{Arithmetic, Instruction, Operand, Place, Program};
use crate::operation::Elementwise;

/// Lets eight writes store a register file.
pub(crate) const STORE: Instruction = Instruction::Nop { count: 7 };

fn automatic(arithmetic: Arithmetic, to: Place, left: Place, right: Operand) -> Instruction {
    Instruction::Compute { arithmetic, to: to.at(0), left: left.at(0), right, auto: true }
}

/// Repeats `body` so that it runs `turns` times.
pub(crate) fn repeated(mut body: Vec<Instruction>, turns: usize) -> Vec<Instruction> {
    let Some(count) = turns.checked_sub(1) else { return Vec::new() };
    body.push(Instruction::Jump { count: count as u32, offset: body.len() as u32 + 1 });
    body
}

pub(crate) fn finished(mut instructions: Vec<Instruction>) -> Result<Program> {
    instructions.push(Instruction::Exit);
    Program::new(instructions)
}

pub(super) fn elementwise(kind: Elementwise, tiles: usize) -> Result<Program> {
    let half = |(file, bank): (Place, Place)| {
        let relu = kind == Elementwise::Relu;
        let fill = Instruction::Move { to: file.at(0), from: bank.at(0), relu, fill: true };
        match kind {
            Elementwise::Add => {
                vec![fill, automatic(Arithmetic::Add, file, file, bank.at(0)), STORE]
            }
            Elementwise::Mul => {
                vec![fill, automatic(Arithmetic::Mul, file, file, bank.at(0)), STORE]
            }
            Elementwise::AddScalar => {
                vec![automatic(Arithmetic::Add, file, bank, SrfA.at(0)), STORE]
            }
            Elementwise::MulScalar => {
                vec![automatic(Arithmetic::Mul, file, bank, SrfM.at(0)), STORE]
            }
            Elementwise::Relu | Elementwise::Copy => vec![fill, STORE],
        }
    };
    finished(repeated([(GrfA, EvenBank), (GrfB, OddBank)].map(half).concat(), tiles))
}

/// Two multiply-adds, each followed by a pause in which the pipeline drains.
pub(super) fn batch_norm(tiles: usize) -> Result<Program> {
    let step = |to, from, scalars, pause| {
        let multiply_add = automatic(Arithmetic::Mad(SrfA.at(scalars)), to, from, SrfM.at(scalars));
        [multiply_add, Instruction::Nop { count: pause }]
    };
    let steps = [
        step(GrfA, EvenBank, 0, 7),
        step(GrfA, GrfA, 1, 7),
        step(GrfB, OddBank, 0, 7),
        step(GrfB, GrfB, 1, 23),
    ];
    finished(repeated(steps.concat(), tiles))
}

pub(super) fn gemv(tiles: usize) -> Result<Program> {
    let accumulate = |bank: Place, tiles: usize| {
        repeated(vec![automatic(Arithmetic::Mac, GrfB, GrfA, bank.at(0))], 8 * tiles)
    };
    let parts =
        [accumulate(EvenBank, tiles.div_ceil(2)), accumulate(OddBank, tiles / 2), vec![STORE]];
    finished(parts.concat())
}
