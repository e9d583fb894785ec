//! The stages of conversions, whose data and controls are read in different cycles.

use super::Operands;
use crate::aie2::core::op::*;
use crate::aie2::core::stages::Stages;
use crate::aie2::isa::{Action, scalar};

impl Operands<'_> {
    pub(super) fn conversion(&self) -> Option<Conversion> {
        let meaning = self.instruction.encoding.meaning;
        Some(Conversion {
            converter: meaning.converter?,
            times: meaning.times,
            rows: self.to().count.max(self.source('a').count),
            sign: self.sign(),
            mode: self.optional('k').unwrap_or([ZERO, ONE][usize::from(meaning.mode)]),
            shift: self.scalar('s'),
        })
    }

    /// The cycle in which the shift, sign and saturation are read.
    fn controls_cycle(&self) -> u8 {
        // Loaded data arrives in the seventh cycle, and is converted no sooner.
        let arrival = if self.instruction.encoding.action() == Action::Load { 6 } else { 0 };
        self.delay('g').or(self.delay('k')).unwrap_or(arrival)
    }

    pub(super) fn mode_cycle(&self) -> u8 {
        self.delay('k').unwrap_or(self.controls_cycle())
    }

    /// Converts in `cycle`, with the controls of that cycle. `to` is as seen from issue.
    pub(super) fn convert_in(&self, cycle: u8, to: Rows, from: Rows, out: &mut Stages) {
        let op = self.convert_op(cycle, to, from, None, out);
        out.add(cycle, op);
    }

    /// Converts in the cycle in which the mode is read, though the other controls may be read sooner.
    pub(super) fn convert_late(&self, conversion: Conversion, from: Rows, out: &mut Stages) {
        let cycle = self.mode_cycle();
        let sampled = (self.controls_cycle() < cycle).then(|| {
            let to = out.scalar_link(cycle);
            out.add(self.controls_cycle(), Op::Sample { to, conversion });
            to.register
        });
        let op = self.convert_op(cycle, self.to(), from, sampled, out);
        out.add(cycle, op);
    }

    fn convert_op(
        &self,
        cycle: u8,
        to: Rows,
        from: Rows,
        sampled: Option<u8>,
        out: &mut Stages,
    ) -> Op {
        let conversion = self.conversion().expect("the table names a converter");
        let raised = self.instruction.encoding.implied.iter().rfind(|field| field.written);
        let raised = cycle + raised.map_or(0, |field| field.cycle - 1 - self.mode_cycle());
        let mut flags = |register, mask| out.flags(register, mask, raised);
        let flags = match conversion.converter {
            Converter::Upshift => flags(scalar::UPSHIFT_OVERFLOW, ONE),
            Converter::ShiftRoundSaturate => flags(scalar::NARROWING_OVERFLOW, ONE),
            Converter::ToBfloat => flags(scalar::TO_BFLOAT_FLAGS, scalar::TO_BFLOAT_MASK),
            Converter::Floor => flags(scalar::TO_INTEGER_FLAGS, scalar::TO_INTEGER_MASK),
            _ => NOWHERE,
        };
        let is_move = self.instruction.encoding.action() == Action::Convert;
        let to = match is_move && self.has_blocks() {
            true => out.blocks(to),
            false => Rows { delay: to.delay.saturating_sub(cycle), ..to },
        };
        Op::Convert { to, from, conversion, sampled, flags }
    }

    /// Copies the source at issue, for the cycle in which the mode is read.
    pub(super) fn keep_source(&self, out: &mut Stages) -> Rows {
        let from = self.source('a');
        let is_blocks = self.instruction.encoding.meaning.converter == Some(Converter::MergeBlocks);
        let to = out.rows_link(if is_blocks { 4 } else { from.count }, self.mode_cycle());
        out.add(0, if is_blocks { Op::GetBlocks { to, from } } else { Op::move_rows(to, from) });
        to
    }

    /// A conversion between registers.
    pub(super) fn convert(&self, out: &mut Stages) {
        let conversion = self.conversion().expect("the table names a converter");
        let whole = self.source('a');
        let part = self.instruction.encoding.meaning.part;
        let from = Rows { first: whole.first + part, count: whole.count - part, ..whole };
        if from.delay > 0 || self.mode_cycle() == 0 {
            return self.convert_in(from.delay, self.to(), from, out);
        }
        let copy = self.keep_source(out);
        self.convert_late(conversion, copy, out);
    }
}
