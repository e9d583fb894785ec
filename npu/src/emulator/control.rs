//! Control packets, which read and write a tile's registers and memory over a stream.
//!
//! A packet is a stream header, a word that says what to do, and up to four words to write.
//! A read is answered by a packet of its own.

use std::collections::VecDeque;

use super::{Actor, Cause, Diagnosis, Emulator, Step};
use crate::hardware::{Endpoint, PacketHeader, Tile};

/// A tile may answer to itself for ever, so the others get their turn after this many.
const WORDS_PER_STEP: u64 = 1024;

const WRITE: u32 = 0;
const READ: u32 = 1;

/// The receiver of a tile's control packets.
#[derive(Default)]
pub struct Controller {
    request: Vec<u32>,
    reply: VecDeque<u32>,
    clock: u64,
}

impl Emulator {
    /// Serves the packets that have reached a tile, and says whether a word moved.
    pub(super) fn serve_control(&mut self, tile: Tile) -> Step<bool> {
        let mut words = 0;
        while words < WORDS_PER_STEP && self.move_control_word(tile)? {
            words += 1;
        }
        self.fabric.idle_work += words;
        Ok(words > 0)
    }

    fn move_control_word(&mut self, tile: Tile) -> Step<bool> {
        let (end, fabric) = (Endpoint::Control(tile), &mut self.fabric);
        let controller = &mut self.controllers[tile.index()];
        if let Some(word) = controller.reply.front().map(|word| word.to_le_bytes()) {
            if fabric.streams.room(&fabric.registers, end) == 0 {
                return Ok(false);
            }
            controller.reply.pop_front();
            let (last, now) = (controller.reply.is_empty(), controller.clock);
            controller.clock = fabric.streams.send(&fabric.registers, end, &[word], last, now);
            return Ok(true);
        }
        let Some((words, time, _)) = fabric.streams.inbox_mut(end).take(1) else {
            return Ok(false);
        };
        controller.request.push(u32::from_le_bytes(words[0]));
        controller.clock = time.max(controller.clock + 1);
        let (now, request) = (controller.clock, std::mem::take(&mut controller.request));
        if !self.obey(tile, &request, now)? {
            self.controllers[tile.index()].request = request;
        }
        Ok(true)
    }

    /// Carries out a request if it is complete.
    fn obey(&mut self, tile: Tile, request: &[u32], now: u64) -> Step<bool> {
        let [_, command, ref data @ ..] = *request else { return Ok(false) };
        let (start, count) = (command & 0xF_FFFF, (command >> 20 & 3) + 1);
        let offsets = (0..count).map(|word| (start + 4 * word) & 0xF_FFFF);
        let stop = |cause, problem: &str| {
            let reason = format!("the control packet {command:#010x} to {tile} {problem}");
            Err(Diagnosis::new(cause, Actor::Host, reason))
        };
        match command >> 22 & 3 {
            _ if command.count_ones() % 2 == 0 => {
                return stop(Cause::BadAccess, "has even parity; its top bit must make it odd");
            }
            _ if start % 4 != 0 => return stop(Cause::BadAccess, "is for no whole word"),
            WRITE if data.len() < count as usize => return Ok(false),
            WRITE => offsets.zip(data).for_each(|(at, &value)| self.store(tile, at, value, now)),
            READ => {
                let header = PacketHeader { id: (command >> 24 & 31) as u8, kind: 0 }.word(tile);
                let values = offsets.map(|offset| self.read(tile, offset));
                self.controllers[tile.index()].reply = [header].into_iter().chain(values).collect();
            }
            _ => return stop(Cause::NotEmulated, "is neither a read nor a plain write"),
        }
        Ok(true)
    }
}
