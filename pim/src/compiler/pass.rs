//! One pass over the vectors: its steps, its scalars and its program.
//!
//! Each step takes eight columns, and so a whole register file. It reads one vector at most.

use xpu_core::f16;

use crate::Result;
use crate::address::LANES;
use crate::isa::{Arithmetic, CRF_WORDS, Instruction, Operand, Place, Program};
use crate::kernel::programs;

/// `JUMP` and `EXIT` take a word each.
const MOST_STEPS: usize = CRF_WORDS - 2;
const SCALARS: usize = LANES / 2;

/// A register file. A bank can store only its own: `GRF_A` if it is even, and else `GRF_B`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Register {
    Own,
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Source {
    Register(Register),
    Vector(usize),
    /// An entry of [`Pass::scalars`].
    Scalar(usize),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Step {
    Fill(Register, Source),
    Relu(Register, Source),
    Add(Register, [Source; 2]),
    Mul(Register, [Source; 2]),
    /// The product of the first two, plus the third.
    Mad(Register, [Source; 3]),
    /// Writes [`Register::Own`] to a vector.
    Store(Source),
}

impl Step {
    pub(super) fn sources_mut(&mut self) -> &mut [Source] {
        match self {
            Self::Fill(_, one) | Self::Relu(_, one) | Self::Store(one) => std::slice::from_mut(one),
            Self::Add(_, two) | Self::Mul(_, two) => two,
            Self::Mad(_, three) => three,
        }
    }

    /// The vector that it reads or writes.
    pub(crate) fn vector(mut self) -> Option<usize> {
        self.sources_mut().iter().find_map(|source| match source {
            Source::Vector(vector) => Some(*vector),
            _ => None,
        })
    }

    fn instruction(mut self, bank: u8) -> Instruction {
        let index = self.sources_mut().iter().rev().find_map(|source| match source {
            Source::Scalar(entry) => Some((entry % SCALARS) as u8),
            _ => None,
        });
        // The address chooses a file's register, so its index is free to match a scalar's.
        let file = |register| match (register == Register::Own) == (bank == 0) {
            true => Place::GrfA.at(index.unwrap_or(0)),
            false => Place::GrfB.at(index.unwrap_or(0)),
        };
        let operand = |source| -> Operand {
            match source {
                Source::Register(register) => file(register),
                Source::Vector(_) if bank == 0 => Place::EvenBank.at(0),
                Source::Vector(_) => Place::OddBank.at(0),
                Source::Scalar(entry) if entry < SCALARS => Place::SrfM.at(entry as u8),
                Source::Scalar(entry) => Place::SrfA.at((entry - SCALARS) as u8),
            }
        };
        let compute = |arithmetic, to, [left, right]: [Source; 2]| Instruction::Compute {
            arithmetic,
            to: file(to),
            left: operand(left),
            right: operand(right),
            auto: true,
        };
        match self {
            Self::Fill(to, from) | Self::Relu(to, from) => {
                let relu = matches!(self, Self::Relu(..));
                Instruction::Move { to: file(to), from: operand(from), relu, fill: true }
            }
            Self::Add(to, pair) => compute(Arithmetic::Add, to, pair),
            Self::Mul(to, pair) => compute(Arithmetic::Mul, to, pair),
            Self::Mad(to, [left, right, addend]) => {
                compute(Arithmetic::Mad(operand(addend)), to, [left, right])
            }
            Self::Store(_) => programs::STORE,
        }
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Pass {
    pub(crate) steps: Vec<Step>,
    /// The bits of eight factors, and then of eight addends.
    scalars: [Option<u16>; LANES],
}

impl Pass {
    /// The contents of the scalar register file.
    pub(crate) fn scalars(&self) -> [f16; LANES] {
        self.scalars.map(|bits| f16::from_bits(bits.unwrap_or(0)))
    }

    pub(crate) fn has_scalars(&self) -> bool {
        self.scalars.iter().any(Option::is_some)
    }

    /// Finds entries for a factor and an addend, which one instruction names by one index.
    pub(super) fn keep(&mut self, wanted: [Option<u16>; 2]) -> Option<[Source; 2]> {
        let entries = |index| [index, index + SCALARS].into_iter().zip(wanted);
        let new_entries = |index| {
            entries(index).try_fold(0, |count, (entry, bits)| match (self.scalars[entry], bits) {
                (None, Some(_)) => Some(count + 1),
                (held, bits) => (bits.is_none() || held == bits).then_some(count),
            })
        };
        let (_, index) = (0..SCALARS).filter_map(|it| Some((new_entries(it)?, it))).min()?;
        for (entry, bits) in entries(index) {
            self.scalars[entry] = self.scalars[entry].or(bits);
        }
        Some([Source::Scalar(index), Source::Scalar(index + SCALARS)])
    }

    /// Adds a step, if there is a word for it.
    pub(super) fn push(&mut self, step: Step) -> Option<()> {
        let is_loaded = matches!(step, Step::Fill(Register::Own, vector)
            if self.steps.last() == Some(&Step::Store(vector)));
        if !is_loaded {
            self.steps.push(step);
        }
        (self.steps.len() <= MOST_STEPS).then_some(())
    }

    /// The banks that each of its programs works on. Two programs do half each where one has no room
    /// for both halves.
    pub(crate) fn halves(&self) -> &'static [&'static [u8]] {
        if 2 * self.steps.len() <= MOST_STEPS { &[&[0, 1]] } else { &[&[0], &[1]] }
    }

    pub(crate) fn program(&self, banks: &[u8], tiles: usize) -> Result<Program> {
        let half = |&bank: &u8| self.steps.iter().map(move |step| step.instruction(bank));
        programs::finished(programs::repeated(banks.iter().flat_map(half).collect(), tiles))
    }
}
