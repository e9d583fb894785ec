//! The load unit's buffer, through which compressed and sparse data reach the registers.

use std::collections::VecDeque;

use super::op::{Decompress, Packing, Step};
use super::registers::{ROW, Registers};
use super::terms::kept_places;
use crate::compression::{expand, payload_bytes};

/// The rows that the buffer holds.
const CAPACITY: usize = 10;

/// The flag for running low is up when no more than this many bytes are left.
const LOW_WATER: usize = 2 * ROW;

#[derive(Default)]
pub(super) struct Decompressor {
    /// What has been fetched and not yet popped, and its address, which the program sees as `dp`.
    unread: VecDeque<u8>,
    position: u32,
    /// Whether a row came when there was no room, so that nothing after it can be read.
    overrun: bool,
}

impl Decompressor {
    /// Runs a load whose pointer is `address`, in the row `fetched`.
    #[inline(never)]
    pub fn load(
        &mut self,
        registers: &mut Registers,
        op: &Decompress,
        address: u32,
        fetched: &[u8; ROW],
    ) -> Result<(), String> {
        let rows_ahead = self.unread.len().div_ceil(ROW);
        let mut fetched = &fetched[..];
        let has_room = match op.step {
            Step::Reset => {
                self.unread.clear();
                (self.position, self.overrun) = (address & !3, false);
                fetched = &fetched[self.position as usize % ROW..];
                true
            }
            Step::Fill => {
                if rows_ahead >= CAPACITY {
                    // It overwrites the row that is being read.
                    self.unread.clear();
                }
                rows_ahead < CAPACITY
            }
            Step::Peek | Step::Pop => {
                let bytes = self.read(registers, op)?;
                if op.step == Step::Pop {
                    self.unread.drain(..bytes);
                    self.position += bytes as u32;
                }
                rows_ahead < CAPACITY - 1
            }
        };
        self.overrun |= !has_room;
        if !self.overrun {
            self.unread.extend(fetched);
        }
        registers.set(op.position, self.position);
        Ok(())
    }

    /// Expands the next block into the op's register, and gives its length.
    fn read(&mut self, registers: &mut Registers, op: &Decompress) -> Result<usize, String> {
        let mask_bytes = if op.packing == Packing::Compressed { 4 } else { 8 };
        let unread = self.unread.make_contiguous();
        let mask =
            unread.iter().take(mask_bytes).rev().fold(0, |mask, &byte| mask << 8 | u64::from(byte));
        let length = mask_bytes + payload_bytes(mask);
        let Some(payload) = unread.get(mask_bytes..length) else {
            let cause = match self.overrun {
                true => "more was fetched than the buffer holds; reset it from dp",
                false => {
                    "it needs a reset first, and a fill for each 32 bytes that pops fall behind"
                }
            };
            return Err(format!(
                "the data at {:#x} is not in the load unit's buffer: {cause}",
                self.position
            ));
        };
        match op.packing {
            Packing::Compressed => registers.write(op.to, &expand::<ROW>(mask, payload)),
            Packing::Sparse { unit } => {
                let (row, crowded) = two_of_each_four(mask, payload, unit.into());
                registers.write(op.to, &row);
                registers.write(op.mask, &mask.to_le_bytes());
                registers.set(op.crowded, crowded.into());
            }
        }
        registers.set(op.low, (unread.len() <= LOW_WATER).into());
        Ok(length)
    }
}

/// The two places that a register has for each four values of `unit` bytes, and whether any four
/// had more than two. Those give zeros, and take nothing from the payload.
fn two_of_each_four(mask: u64, mut payload: &[u8], unit: usize) -> ([u8; ROW], bool) {
    let (mut row, mut crowded) = ([0; ROW], false);
    for (group, places) in row.chunks_mut(2 * unit).enumerate() {
        let bits = mask >> (4 * unit * group) & ((1 << (4 * unit)) - 1);
        let Some(kept) = kept_places(bits as u8, unit) else {
            crowded = true;
            continue;
        };
        let values = expand::<8>(bits, payload);
        payload = &payload[bits.count_ones() as usize..];
        for (place, value) in places.chunks_mut(unit).zip(kept) {
            if let Some(value) = value {
                place.copy_from_slice(&values[unit * value..][..unit]);
            }
        }
    }
    (row, crowded)
}
