//! The tiles' trace units. They report a run when it has ended, from the record of its activity.

use super::activity::{Activity, Span};
use super::fabric::Fabric;
use super::{Actor, Emulator, Step};
use crate::hardware::{Channel, Direction, Endpoint, Tile};
use crate::trace::{self, Event, Module, Unit};

const MEMORY_TILE_CHANNEL_SELECTION: u32 = 0xA_06A0;

/// Whether a register write gives a trace unit its start event.
pub fn starts_a_trace(tile: Tile, offset: u32, value: u32) -> bool {
    value >> 16 & 255 != 0
        && Module::of(tile).iter().any(|module| module.control_offset() == offset)
}

impl Fabric {
    pub fn carries_trace(&self, channel: Channel) -> bool {
        let sources = self.registers.sources_of(Endpoint::Dma(channel), self.columns);
        sources.iter().any(|source| matches!(source, Endpoint::Trace(..)))
    }

    /// The cycles of `span` in which `event` of a unit in `tile` is raised.
    fn raised(&self, tile: Tile, event: Event, span: &Span) -> Option<std::ops::Range<u64>> {
        let (whole, at_end) = (span.start..span.end, span.end - 1..span.end);
        match event {
            Event::Core(name) if span.actor == Actor::Core(tile) => {
                let happens = match span.activity {
                    Activity::Event(0) => "INSTR_EVENT_0",
                    Activity::Event(1) => "INSTR_EVENT_1",
                    Activity::Acquire => "INSTR_LOCK_ACQUIRE_REQ",
                    Activity::Release => "INSTR_LOCK_RELEASE_REQ",
                    Activity::LockStall(_) => "LOCK_STALL",
                    Activity::StreamStall => "STREAM_STALL",
                    Activity::CascadeStall => "CASCADE_STALL",
                    _ => return None,
                };
                (name == happens).then_some(whole)
            }
            Event::Dma(direction, selector, name) => {
                let selection = self.registers.get(tile, MEMORY_TILE_CHANNEL_SELECTION);
                let shift = 8 * selector + if direction == Direction::ToStream { 16 } else { 0 };
                let index = if tile.row == 1 { (selection >> shift) as u8 & 7 } else { selector };
                match (name, span.activity) {
                    _ if span.actor != Actor::Dma(Channel { tile, direction, index }) => None,
                    ("START_TASK", Activity::TaskStarted)
                    | ("FINISHED_TASK", Activity::TaskFinished)
                    | ("STALLED_LOCK", Activity::LockStall(_))
                    | ("STREAM_STARVATION" | "STREAM_BACKPRESSURE", Activity::StreamStall) => {
                        Some(whole)
                    }
                    ("FINISHED_BD", Activity::Transfer(_)) => Some(at_end),
                    _ => None,
                }
            }
            _ => None,
        }
    }
}

fn is_emulated(event: Event) -> bool {
    match event {
        Event::Core(name) => ["INSTR_EVENT", "INSTR_LOCK", "LOCK_", "STREAM_", "CASCADE_"]
            .iter()
            .any(|prefix| name.starts_with(prefix)),
        Event::Dma(..) | Event::Other(0) => true,
        Event::Port(..) | Event::Other(_) => false,
    }
}

impl Emulator {
    /// Sends each started unit's packets, until they end or nothing takes more.
    pub(super) fn send_traces(&mut self, host: &mut [&mut [u8]]) -> Step<()> {
        if !self.fabric.log.recording {
            return Ok(());
        }
        let mut outgoing = Vec::new();
        for unit in Unit::all_started(&self.fabric.registers, self.fabric.columns) {
            let source = Endpoint::Trace(unit.tile, u8::from(unit.module == Module::Memory));
            outgoing.push((source, self.trace_of(&unit), 0));
        }
        let mut sent = true;
        while std::mem::take(&mut sent) {
            for (source, words, position) in &mut outgoing {
                let Fabric { streams, registers, host_clock, .. } = &mut self.fabric;
                while let Some(word) = words.get(*position)
                    && streams.room(registers, *source) > 0
                {
                    *position += 1;
                    let last = *position % trace::PACKET_WORDS == 0;
                    streams.send(registers, *source, &[word.to_le_bytes()], last, *host_clock);
                    sent = true;
                }
            }
            self.settle(host)?;
        }
        Ok(())
    }

    fn trace_of(&mut self, unit: &Unit) -> Vec<u32> {
        let events = unit.events.map(|number| unit.module.event(number));
        for event in events.into_iter().filter(|&event| !is_emulated(event)) {
            self.fabric.warn(format!("the emulator never raises the traced event {event}"));
        }
        let mut raised = Vec::new();
        for span in self.fabric.log.spans.iter().filter(|span| span.actor.tile() == Some(unit.tile))
        {
            for (slot, event) in (0..).zip(events) {
                raised.extend(
                    self.fabric.raised(unit.tile, event, span).map(|cycles| (slot, cycles)),
                );
            }
        }
        trace::encode(unit.header.word(unit.tile), self.started, &raised)
    }
}
