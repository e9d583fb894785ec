//! Instruction streams that wait by polling a register, which is also how they take locks.

use super::locks::LockId;
use super::{Actor, Emulator, Step};
use crate::hardware::{Register, Tile};

impl Emulator {
    pub(super) fn poll(
        &mut self,
        address: u32,
        mask: u32,
        value: u32,
        host: &mut [&mut [u8]],
    ) -> Step<()> {
        let (tile, offset) = self.locate(address)?;
        let since = match tile.register(offset) {
            Register::LockRequest { id, acquire: true, value } => {
                self.acquire_for_host((tile, id), value.into(), host)?
            }
            Register::LockRequest { id, acquire: false, value } => {
                self.fabric.release((tile, id), value.into(), self.fabric.host_clock);
                return Ok(());
            }
            _ if self.run_until(host, |array| array.read(tile, offset) & mask == value)? => {
                self.changed_at(tile, offset)
            }
            register => {
                let now = self.read(tile, offset);
                let (subject, actors) = match register {
                    Register::ChannelStatus(channel) => {
                        (format!("the status of {channel}"), vec![Actor::Dma(channel)])
                    }
                    _ => (format!("{offset:#x} of {tile}"), self.actors_in(tile)),
                };
                let reason =
                    format!("polls {subject} for {value:#x} under mask {mask:#x}; it is {now:#x}");
                return Err(self.deadlock(reason, actors));
            }
        };
        self.fabric.host_clock = self.fabric.host_clock.max(since);
        Ok(())
    }

    /// Waits for a lock, takes it, and says since when that was possible.
    fn acquire_for_host(&mut self, id: LockId, request: i32, host: &mut [&mut [u8]]) -> Step<u64> {
        self.run_until(host, |array| array.fabric.locks.get(id).grants(request))?;
        self.fabric.locks.get_mut(id).acquire(request).ok_or_else(|| {
            let (state, depends_on) = self.lock_need(Actor::Host, id, request);
            self.deadlock(state, depends_on)
        })
    }

    /// The latest time at which a register can have got its value.
    fn changed_at(&self, tile: Tile, offset: u32) -> u64 {
        match tile.register(offset) {
            Register::ChannelStatus(channel) => self.fabric.dma(channel).clock,
            Register::Lock(id) => self.fabric.locks.get((tile, id)).released_at(),
            _ => {
                let channels = tile.channels().map(|channel| self.fabric.dma(channel).clock);
                channels.chain(self.core(tile).map(|core| core.clock())).max().unwrap_or(0)
            }
        }
    }
}
