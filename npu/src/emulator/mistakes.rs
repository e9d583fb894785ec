//! Mistakes that show only in how a run has left the array.

use super::{Actor, Emulator};
use crate::hardware::{Direction, Tile};

/// Where a core sees its own memory.
pub const OWN_MEMORY: u64 = 0x7_0000;

impl Emulator {
    /// Each core whose stack has reached memory that its tile's DMAs use, and how.
    pub(super) fn overgrown_stacks(&self) -> Vec<(Actor, String)> {
        let overgrown = self.cores.iter().filter_map(|state| {
            let (tile, stack) = (state.account.tile, state.core.stack());
            let descriptors = self.fabric.descriptors[tile.index()].iter().enumerate();
            let buffers = descriptors.filter(|(_, it)| it.valid && it.length > 0);
            let starts = buffers.map(|(id, it)| (OWN_MEMORY + 4 * it.address, id));
            let within = u64::from(stack.start)..u64::from(stack.end);
            let is_own = within.start >= OWN_MEMORY;
            let (start, id) = starts.filter(|(start, _)| is_own && within.contains(start)).min()?;
            let (actor, needed, room) = (Actor::Core(tile), stack.len(), start - within.start);
            let text = format!(
                "the stack of {actor} has grown to {needed} bytes, into the buffer of descriptor \
                 {id} at {start:#x}; it has room for {room}, so give it more (mlir-aie's stack_size)"
            );
            Some((actor, text))
        });
        overgrown.collect()
    }

    pub(super) fn warn_of_unread_input(&mut self) {
        let shims = (0..self.fabric.columns).flat_map(|column| Tile::shim(column).channels());
        for channel in shims.filter(|channel| channel.direction == Direction::ToStream) {
            // A chain may be a ring, which is not meant to end.
            let transfer = self.fabric.dma(channel).transfer.as_ref();
            if let Some(transfer) = transfer.filter(|it| it.descriptor.next.is_none()) {
                let bytes = 4 * u64::from(transfer.remaining);
                self.fabric.warn(format!(
                    "the stream sends more than the design takes: {channel} still has {bytes} \
                     bytes, which the next run gets first; were both built for the same sizes?"
                ));
            }
        }
    }
}
