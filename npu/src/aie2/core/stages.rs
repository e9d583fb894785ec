//! A bundle as ops in time.

use super::op::{Op, Rows, Target};
use super::operands::Operand;
use super::registers::{spare_rows, spare_scalars};
use crate::aie2::isa::{Forwarding, scalar};

/// The parts of a cycle, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Phase {
    /// Earlier instructions go on.
    Resume,
    Issue,
    /// The adder is the last to read, so that what is forwarded to it may land just before.
    Add,
    /// From here on, ops write the registers themselves. A move that lands with a flag wins.
    Flags,
    /// A jump overrules the end of a loop.
    Jump,
    Land,
}

/// An op that runs `cycle` cycles from now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Stage {
    pub op: Op,
    pub cycle: u8,
    pub phase: Phase,
    /// The path on which its results are forwarded, or for a landing, the one that it takes.
    pub gives: Forwarding,
    /// The path on which it sees results a cycle before they land.
    pub takes: Forwarding,
}

impl Stage {
    pub fn new(cycle: u8, phase: Phase, mut op: Op) -> Self {
        let mut gives = Forwarding::None;
        let mut takes = Forwarding::None;
        op.visit(&mut |operand| match operand {
            Operand::Result(rows) if gives == Forwarding::None => gives = rows.forwarding,
            Operand::Source(rows) if takes == Forwarding::None => takes = rows.forwarding,
            _ => {}
        });
        Self { op, cycle, phase, gives, takes }
    }

    /// The cycle after which the program goes on elsewhere, or with another end of its loop.
    pub fn redirects(mut self) -> Option<u8> {
        let mut cycle = matches!(self.op, Op::Jump { .. }).then_some(self.cycle);
        self.op.visit(&mut |operand| {
            if let Operand::Target(Target { register: scalar::LOOP_END, delay }) = operand {
                cycle = Some(self.cycle + *delay);
            }
        });
        cycle
    }
}

/// A spare register through which one stage hands a value to another. The translation renames it.
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub name: u8,
    /// None for a scalar.
    pub rows: u8,
    /// The last cycle in which it is read.
    pub until: u8,
}

/// All that a bundle does.
#[derive(Clone, Default)]
pub(super) struct Stages {
    pub stages: Vec<Stage>,
    pub links: Vec<Link>,
    pub is_done: bool,
}

impl Stages {
    pub fn add(&mut self, cycle: u8, op: Op) {
        self.add_in(cycle, if cycle == 0 { Phase::Issue } else { Phase::Resume }, op);
    }

    pub fn add_in(&mut self, cycle: u8, phase: Phase, op: Op) {
        self.stages.push(Stage::new(cycle, phase, op));
    }

    pub fn scalar_link(&mut self, until: u8) -> Target {
        let name = spare_scalars().nth(self.links.len()).expect("a bundle has few links");
        self.links.push(Link { name, rows: 0, until });
        Target::now(name)
    }

    pub fn rows_link(&mut self, rows: u8, until: u8) -> Rows {
        let earlier = self.links.iter().filter(|link| link.rows > 0).count();
        let name = spare_rows(8).nth(earlier).expect("a bundle has few links");
        self.links.push(Link { name, rows, until });
        Rows::new(name, rows)
    }

    /// Where to put flags that are raised at the end of `cycle`, as far as `mask` then allows.
    pub fn flags(&mut self, register: u8, mask: u8, cycle: u8) -> Target {
        let link = self.scalar_link(cycle);
        self.add_in(cycle, Phase::Flags, Op::Raise { register, flags: link.register, mask });
        link
    }

    /// Where to put block floats, with their exponents after them, that are to land in `to`.
    pub fn blocks(&mut self, to: Rows) -> Rows {
        let from = self.rows_link(4, to.delay);
        self.add_in(to.delay, Phase::Land, Op::SetBlocks { to, from });
        from
    }
}
