//! A PIM block: its registers, its two banks and its arithmetic.

use std::collections::BTreeMap;

use xpu_core::f16;

use crate::address::{COLUMNS, LANES, holds_data};
use crate::isa::{Arithmetic, Instruction, Operand, Place};
use crate::timing::Request;

pub(super) type Vector = [f16; LANES];

/// The rows of a channel that have been written.
#[derive(Default)]
pub(super) struct Banks(BTreeMap<(u8, u16), Box<[Vector; COLUMNS]>>);

impl Banks {
    pub(super) fn read(&self, bank: u8, row: u16, column: u8) -> Vector {
        self.0.get(&(bank, row)).map(|row| row[usize::from(column)]).unwrap_or_default()
    }

    pub(super) fn write(&mut self, bank: u8, row: u16, column: u8, value: Vector) {
        if holds_data(row) {
            self.0.entry((bank, row)).or_default()[usize::from(column)] = value;
        }
    }
}

#[derive(Default)]
pub(super) struct Block {
    pub(super) even_bank: u8,
    /// `GRF_A`, then `GRF_B`.
    pub(super) grf: [Vector; 16],
    /// `SRF_M`, then `SRF_A`.
    pub(super) srf: Vector,
    latches: [Vector; 2],
}

fn each(left: Vector, right: Vector, operation: impl Fn(f32, f32) -> f32) -> Vector {
    std::array::from_fn(|lane| f16::from_f32(operation(left[lane].into(), right[lane].into())))
}

impl Block {
    pub(super) fn new(even_bank: u8) -> Self {
        Self { even_bank, ..Self::default() }
    }

    /// Does one step of an instruction that computes or moves.
    pub(super) fn step(&mut self, instruction: Instruction, at: Request, banks: &mut Banks) {
        let (by_address, is_mac) = match instruction {
            Instruction::Compute { auto, arithmetic, .. } => (auto, arithmetic == Arithmetic::Mac),
            Instruction::Move { fill, .. } => (fill, false),
            _ => return,
        };
        let resolve = |operand: Operand| match operand.place {
            Place::GrfA if by_address && is_mac => {
                Place::GrfA.at(4 * (at.row & 1) as u8 + (at.column >> 3))
            }
            Place::GrfA | Place::GrfB if by_address => operand.place.at(at.column & 7),
            _ => operand,
        };
        let read = |operand| self.read(resolve(operand), at, banks);
        let (to, value) = match instruction {
            Instruction::Compute { arithmetic, to, left, right, .. } => {
                let sum = |left, right| each(left, right, |a, b| a + b);
                let product = || each(read(left), read(right), |a, b| a * b);
                let value = match arithmetic {
                    Arithmetic::Add => sum(read(left), read(right)),
                    Arithmetic::Mul => product(),
                    Arithmetic::Mac => sum(product(), read(to)),
                    Arithmetic::Mad(addend) => sum(product(), read(addend)),
                };
                (to, value)
            }
            Instruction::Move { to, from, relu, .. } => {
                let rectify = |it: f16| if relu && it.is_sign_negative() { f16::ZERO } else { it };
                (to, read(from).map(rectify))
            }
            _ => return,
        };
        self.write(resolve(to), at, banks, value);
    }

    fn read(&self, Operand { place, index }: Operand, at: Request, banks: &Banks) -> Vector {
        let index = usize::from(index);
        match place {
            Place::AOut | Place::MOut => self.latches[place as usize],
            Place::EvenBank => banks.read(self.even_bank, at.row, at.column),
            Place::OddBank => banks.read(self.even_bank + 1, at.row, at.column),
            Place::GrfA => self.grf[index],
            Place::GrfB => self.grf[8 + index],
            Place::SrfM => [self.srf[index]; LANES],
            Place::SrfA => [self.srf[8 + index]; LANES],
        }
    }

    fn write(&mut self, to: Operand, at: Request, banks: &mut Banks, value: Vector) {
        match to.place {
            Place::AOut | Place::MOut => self.latches[to.place as usize] = value,
            Place::EvenBank => banks.write(self.even_bank, at.row, at.column, value),
            Place::OddBank => banks.write(self.even_bank + 1, at.row, at.column, value),
            Place::GrfA => self.grf[usize::from(to.index)] = value,
            Place::GrfB => self.grf[usize::from(8 + to.index)] = value,
            Place::SrfM | Place::SrfA => self.srf = value,
        }
    }
}
