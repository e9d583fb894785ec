//! Instructions that reach locks, streams, the cascade and the tile's registers.

use super::execute::Interruption;
use super::lanes::{load, store};
use super::op::{Payload, PortOp};
use super::registers::{ROW, Registers, Wide};
use crate::aie2::isa::scalar;
use crate::aie2::{Ports, Stop, StreamWord, Wait};

/// Where a core sees its tile's registers.
const PROCESSOR_BUS: u32 = 0x8_0000;

impl Registers {
    /// Changes nothing if it has to wait. `now` counts the bundles since reset.
    pub fn use_port(
        &mut self,
        op: &PortOp,
        now: u64,
        ports: &mut dyn Ports,
    ) -> Result<(), Interruption> {
        let wait = |wait| Err(Interruption::Stop(Stop::Waiting(wait)));
        if !ports.is_within_reach() {
            return Err(Interruption::Stop(Stop::Budget));
        }
        ports.clock(now);
        match *op {
            PortOp::Lock { condition, .. } if self.get(condition) == 0 => {}
            PortOp::Lock { acquire, lock, value, .. } => {
                let (lock, value) = (self.value(lock), self.get(value) as i32);
                if !acquire {
                    ports.release(lock, value)?;
                } else if !ports.acquire(lock, value)? {
                    return wait(Wait::Lock { lock, value });
                }
            }
            PortOp::ReadStream { to, status, blocking } => {
                let word = ports.read_stream();
                if word.is_none() && blocking {
                    return wait(Wait::StreamIn);
                }
                self.set(to, word.unwrap_or_default().data);
                self.set(status, word.map_or(0, |word| 2 | u32::from(word.last)));
            }
            PortOp::WriteStream { payload, last, status, blocking } => {
                let word =
                    StreamWord { data: self.payload(payload), last: self.get(last) & 1 == 1 };
                let written = ports.write_stream(word);
                if blocking && !written {
                    return wait(Wait::StreamOut);
                }
                self.set(status, written.into());
            }
            PortOp::ReadCascade { to, part, next_part } => {
                // AMD's kernels count up to the first quarter from below zero, and read nothing on the way.
                let part = self.value(part);
                let enabled = self.get(scalar::CASCADE_IN_ENABLE) != 0 && part < 4;
                let word = if enabled { ports.read_cascade() } else { Some([0; 16]) };
                let Some(word) = word else { return wait(Wait::CascadeIn) };
                let mut result = Wide::default();
                store(word.map(u32::cast_signed), &mut result.0[2 * ROW * (part % 4) as usize..]);
                self.fill(to, &result);
                self.set(next_part, part.wrapping_add(1));
            }
            PortOp::WriteCascade { from } => {
                let word = load(self.stored::<{ 2 * ROW }>(from.first)).map(i32::cast_unsigned);
                if self.get(scalar::CASCADE_OUT_ENABLE) != 0 && !ports.write_cascade(&word) {
                    return wait(Wait::CascadeOut);
                }
            }
            PortOp::ReadRegister { to, ref address } => {
                let offset = self.address(address) & !PROCESSOR_BUS;
                self.set(to, ports.read_register(offset)?);
            }
            PortOp::WriteRegister { .. } if !ports.is_bus_ready() => return wait(Wait::Bus),
            PortOp::WriteRegister { from, ref address } => {
                let value = self.get(from);
                ports.write_register(self.address(address) & !PROCESSOR_BUS, value)?;
            }
            PortOp::ReadCounter { to } => self.set_pair(to, now),
            PortOp::Event(event) => ports.event(event.into(), now),
        }
        Ok(())
    }

    fn payload(&self, payload: Payload) -> u32 {
        let header = match payload {
            Payload::Register(register) => return self.get(register),
            Payload::PacketHeader { id, kind } => {
                let core = self.get(scalar::CORE_ID);
                self.get(id) & 31 | u32::from(kind) << 12 | (core & 31) << 16 | core >> 16 << 21
            }
            Payload::ControlHeader { address, words, operation, id } => {
                let request = u32::from(words) << 20 | u32::from(operation) << 22;
                self.get(address) | request | (self.get(id) & 31) << 24
            }
        };
        // The top bit makes the parity odd.
        header | (!header.count_ones() & 1) << 31
    }
}
