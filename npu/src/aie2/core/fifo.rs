//! AIE2P's load and store FIFOs, which move data of any alignment and of sizes other than a line.
//!
//! A FIFO holds up to two lines, oldest byte first, and a register counts them. Each access moves at
//! most one line between it and memory. In memory, each block's exponent comes before its mantissas.

use xpu_core::host::Simd;

use super::memory::{place, try_place};
use super::op::{Fifo, Mode, Rows, Target};
use super::rearrange::permute;
use super::registers::{Blocks, Registers, WIDEST};
use crate::aie2::Memories;

const LINE: u32 = 64;
const CAPACITY: u32 = 2 * LINE;

/// An access whose pointer and count have moved, and whose data has yet to.
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    address: u32,
    content: u8,
    /// The bytes in the FIFO before it, those that cross to or from memory, and the vector's.
    held: u8,
    crossing: u8,
    bytes: u8,
    vector: Rows,
}

/// For blocks of 16 and of 8: where in memory each mantissa, then each exponent, of a register lies.
static IN_MEMORY: [[[u8; 64]; 2]; 2] = [places(16, false), places(8, false)];
/// The reverse: which of those each byte in memory is.
static IN_REGISTER: [[[u8; 64]; 2]; 2] = [places(16, true), places(8, true)];

const fn places(block: usize, reverse: bool) -> [[u8; 64]; 2] {
    let mut places = [[0; 64]; 2];
    let mut byte = 72;
    while byte > 0 {
        byte -= 1;
        // A block of 16 has its exponent twice in a register.
        let in_memory = match byte {
            ..64 => byte + byte / block + 1,
            _ => (byte - 64) * 8 / block * (block + 1),
        };
        let (at, value) = if reverse { (in_memory, byte) } else { (byte, in_memory) };
        places[at / 64][at % 64] = value as u8;
    }
    places
}

#[inline(always)]
fn reorder(simd: impl Simd, from: &[u8], bytes: u8, tables: &[[[u8; 64]; 2]; 2]) -> Blocks {
    let [low, high] = &tables[usize::from(bytes == 72)];
    let lines = *from.as_chunks().0.first_chunk().expect("two lines");
    let mut to = [0; 72];
    to[..64].copy_from_slice(&permute(simd, lines, low));
    to[64..].copy_from_slice(&permute(simd, lines, high)[..8]);
    to
}

impl Transfer {
    /// Reads the rest of the line. Fetching ahead past the end of memory does no harm.
    #[inline(always)]
    pub fn fetch(self, memories: &mut Memories<'_>, data: &mut [u8; WIDEST]) {
        let line = try_place::<64>(memories, self.address).map_or([0; 64], |line| *line);
        data[..64].copy_from_slice(&line);
    }
}

impl Registers {
    #[inline(always)]
    fn transfer(&self, op: &Fifo) -> Result<Transfer, String> {
        let (address, held) = (self.get(op.address.pointer.register), self.get(op.count));
        if held > CAPACITY {
            return Err(format!(
                "the FIFO's count is {held}, and it holds {CAPACITY} bytes; start it at 0"
            ));
        }
        let crossing = (LINE - address % LINE) as u8;
        let vector = Rows { delay: op.vector.delay.saturating_sub(op.content.delay), ..op.vector };
        Ok(Transfer {
            address,
            content: op.content.first,
            held: held as u8,
            crossing,
            bytes: op.bytes,
            vector,
        })
    }

    /// Sets the pointer and the count. `end` is where the program's own data has got to.
    #[inline(always)]
    fn advance(&mut self, op: &Fifo, pointer: u32, count: u32, end: u32) {
        let (pointer, count) = match op.address.mode {
            Mode::Offset => (pointer, count),
            _ => (end.wrapping_add(self.step(&op.address)), 0),
        };
        self.set(op.address.pointer, pointer);
        self.set(Target { register: op.count, ..op.address.pointer }, count);
    }

    #[inline(always)]
    pub fn start_pop(&mut self, op: &Fifo) -> Result<Transfer, String> {
        let mut transfer = self.transfer(op)?;
        let (held, bytes) = (u32::from(transfer.held), u32::from(op.bytes));
        if held + u32::from(transfer.crossing) > CAPACITY + bytes {
            transfer.crossing = 0;
        }
        let there = held + u32::from(transfer.crossing);
        let Some(left) = there.checked_sub(bytes) else {
            return Err(format!(
                "it pops {bytes} bytes, and the load FIFO has {there}; it needs a fill first"
            ));
        };
        let pointer = transfer.address + u32::from(transfer.crossing);
        self.advance(op, pointer, left, pointer.wrapping_sub(left));
        Ok(transfer)
    }

    #[inline(always)]
    pub fn finish_pop(&mut self, simd: impl Simd, transfer: Transfer, line: &[u8; WIDEST]) {
        let Transfer { content, held, bytes, vector, .. } = transfer;
        let mut all = [0; 512];
        all[..128].copy_from_slice(self.stored::<128>(content));
        let fetched = &line[(transfer.address % LINE) as usize..][..64];
        all[held.into()..][..64].copy_from_slice(fetched);
        match bytes {
            0 => {}
            64 => self.result(vector)[..64].copy_from_slice(&all[..64]),
            _ => self.write_blocks(vector, &reorder(simd, &all, bytes, &IN_MEMORY)),
        }
        self.keep(content, &all[bytes.into()..]);
    }

    #[inline(always)]
    pub fn start_push(&mut self, op: &Fifo) -> Result<Transfer, String> {
        let mut transfer = self.transfer(op)?;
        let there = u32::from(transfer.held) + u32::from(op.bytes);
        transfer.crossing = u32::from(transfer.crossing).min(there) as u8;
        let left = there - u32::from(transfer.crossing);
        if left > CAPACITY || left > 0 && op.address.mode != Mode::Offset {
            return Err(format!(
                "the store FIFO would lose some of its {left} bytes; it needs a flush first"
            ));
        }
        let pointer = transfer.address + u32::from(transfer.crossing);
        self.advance(op, pointer, left, pointer);
        Ok(transfer)
    }

    #[inline(always)]
    pub fn finish_push(
        &mut self,
        simd: impl Simd,
        transfer: Transfer,
        vector: &[u8; WIDEST],
        memories: &mut Memories<'_>,
    ) -> Result<(), String> {
        let Transfer { address, content, held, bytes, .. } = transfer;
        let mut all = [0; 512];
        all[..128].copy_from_slice(self.stored::<128>(content));
        match bytes {
            0 | 64 => all[held.into()..][..64].copy_from_slice(&vector[..64]),
            _ => all[held.into()..][..72].copy_from_slice(&reorder(
                simd,
                vector,
                bytes,
                &IN_REGISTER,
            )),
        }
        let crossing = usize::from(transfer.crossing);
        if crossing > 0 {
            let line = place::<64>(memories, address)?;
            line[(address % LINE) as usize..][..crossing].copy_from_slice(&all[..crossing]);
        }
        self.keep(content, &all[crossing..]);
        Ok(())
    }

    #[inline(always)]
    fn keep(&mut self, first: u8, bytes: &[u8]) {
        self.result(Rows { first, count: 4, ..Rows::default() })[..128]
            .copy_from_slice(&bytes[..128]);
    }
}
