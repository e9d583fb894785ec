//! AIE2P's load and store FIFOs, which move data of any alignment and of sizes other than a line.
//!
//! A FIFO holds up to two lines, oldest byte first, and a register counts them. Each access moves at
//! most one line between it and memory. In memory, each block's exponent comes before its mantissas.
//! A load's pointer is the address of the next pop, so the line that it fetches lies `count` further on.

use xpu_core::host::Simd;

use super::memory::{place, try_place};
use super::op::{Fifo, Rows, Target, Transfer};
use super::rearrange::{Vector, permute, shift, splice};
use super::registers::{Blocks, Registers};
use crate::aie2::Memories;
use crate::aie2::isa::{row, scalar};

const LINE: u32 = 64;
const CAPACITY: u32 = 2 * LINE;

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
fn reorder(simd: impl Simd, lines: [Vector; 2], bytes: u8, tables: &[[Vector; 2]; 2]) -> Blocks {
    let [low, high] = &tables[usize::from(bytes == 72)];
    let mut to = [0; 72];
    to[..64].copy_from_slice(&permute(simd, lines, low));
    to[64..].copy_from_slice(&permute(simd, lines, high)[..8]);
    to
}

/// The bytes from an address to the end of its line.
#[inline(always)]
fn rest_of_line(address: u32) -> u32 {
    LINE - address % LINE
}

#[cold]
fn overfull(held: u32) -> String {
    format!("the FIFO's count is {held}, and it holds {CAPACITY} bytes; start it at 0")
}

#[cold]
fn starved(bytes: u32, there: u32) -> String {
    format!("it pops {bytes} bytes, and the load FIFO has {there}; it needs a fill first")
}

impl Registers {
    /// The pointer and the count.
    #[inline(always)]
    fn position(&self, op: &Fifo) -> Result<(u32, u32), String> {
        let held = self.get(op.count);
        if held > CAPACITY { Err(overfull(held)) } else { Ok((self.get(op.address.pointer), held)) }
    }

    #[inline(always)]
    fn advance(&mut self, op: &Fifo, pointer: u32, count: u32) {
        self.set(op.address.moved, pointer.wrapping_add(self.value(op.address.by)));
        self.set(op.counted, if op.restarts { 0 } else { count });
    }

    /// Leaves an address and a count for the end of an access.
    #[inline(always)]
    fn note(&mut self, to: Target, address: u32, held: u32) {
        self.set(to, address << 8 | held);
    }

    #[inline(always)]
    fn noted(&self, op: &Transfer) -> (u32, u8) {
        (self.get(op.note) >> 8, self.get(op.note) as u8)
    }

    /// Fetching ahead past the end of memory does no harm.
    #[inline(always)]
    fn fetch(&mut self, to: Rows, memories: &mut Memories<'_>, address: u32) {
        self.note_load(address);
        self.write(to, &try_place::<64>(memories, address).map_or([0; 64], |line| *line));
    }

    #[inline(always)]
    fn lines(&self, from: Rows) -> [Vector; 2] {
        [*self.stored(from.first), *self.stored(from.first + 2)]
    }

    #[inline(always)]
    fn keep(&mut self, op: &Transfer, lines: [Vector; 2]) {
        self.result(op.kept)[..128].copy_from_slice(lines.as_flattened());
    }

    #[inline(always)]
    pub fn start_pop(
        &mut self,
        op: &Fifo,
        line: Rows,
        memories: &mut Memories<'_>,
    ) -> Result<(), String> {
        let (pointer, held) = self.position(op)?;
        let bytes = u32::from(op.bytes);
        let address = pointer + held;
        let filled = held + rest_of_line(address);
        let there = if filled > CAPACITY + bytes { held } else { filled };
        let left = there.checked_sub(bytes).ok_or_else(|| starved(bytes, there))?;
        self.advance(op, pointer + bytes, left);
        self.note(op.note, address, held);
        self.fetch(line, memories, address);
        Ok(())
    }

    #[inline(always)]
    pub fn finish_pop(&mut self, simd: impl Simd, op: &Transfer, to: Rows) {
        let (address, held) = self.noted(op);
        let line = self.read(op.data);
        // Turned so that the new bytes fall in place behind the old, whichever line those end in.
        let new = shift(simd, line, line, address.wrapping_sub(held.into()) % LINE);
        let [first, second] = self.lines(op.content);
        let first = splice(simd, first, new, held);
        let second = splice(simd, second, new, held.saturating_sub(64));
        if op.bytes == 0 {
            return self.keep(op, [first, second]);
        }
        match op.bytes {
            64 => self.write(to, &first),
            _ => self.write(to, &reorder(simd, [first, second], op.bytes, &IN_MEMORY)),
        }
        let more = u32::from(op.bytes) - LINE;
        self.keep(op, [shift(simd, second, new, more), shift(simd, new, new, more)]);
    }

    /// It fetches the line in which the vector ends. What lies before comes from the previous one.
    #[inline(always)]
    pub fn start_slide(
        &mut self,
        op: &Fifo,
        line: Rows,
        memories: &mut Memories<'_>,
    ) -> Result<(), String> {
        let mask = self.get(scalar::SLIDE_CONTROL) % LINE;
        if mask != LINE - 1 {
            return Err(format!("its mask is {mask}, and only 63 is emulated"));
        }
        let pointer = self.get(op.address.pointer);
        let held = pointer.wrapping_neg() % LINE;
        self.advance(op, pointer + LINE, held);
        self.note(op.note, pointer, held);
        self.fetch(line, memories, pointer + held);
        Ok(())
    }

    #[inline(always)]
    pub fn finish_slide(&mut self, simd: impl Simd, op: &Transfer, to: Rows, window: Rows) {
        let (pointer, held) = self.noted(op);
        let line = self.read(op.data);
        let new = shift(simd, line, line, pointer % LINE);
        let step = 8 << (self.get(scalar::SLIDE_CONTROL) >> 6).min(3);
        let vector = splice(simd, shift(simd, *self.stored(row::WINDOW), [0; 64], step), new, held);
        self.keep(op, [new, new]);
        self.write(to, &vector);
        self.write(window, &vector);
    }

    #[inline(always)]
    pub fn start_push(&mut self, op: &Fifo) -> Result<(), String> {
        let (address, held) = self.position(op)?;
        let there = held + u32::from(op.bytes);
        let crossing = rest_of_line(address).min(there);
        let left = there - crossing;
        if left > CAPACITY || left > 0 && op.restarts {
            return Err(format!(
                "the store FIFO would lose some of its {left} bytes; it needs a flush first"
            ));
        }
        self.advance(op, address + crossing, left);
        self.note(op.note, address, held);
        Ok(())
    }

    #[inline(always)]
    pub fn finish_push(
        &mut self,
        simd: impl Simd,
        op: &Transfer,
        memories: &mut Memories<'_>,
    ) -> Result<(), String> {
        let (address, held) = self.noted(op);
        let mut all = [0; 328];
        all[..128].copy_from_slice(self.stored::<128>(op.content.first));
        let end = &mut all[held.into()..];
        match op.bytes {
            0 => {}
            64 => end[..64].copy_from_slice(&self.read::<64>(op.data)),
            _ => end[..72].copy_from_slice(&reorder(
                simd,
                self.lines(op.data),
                op.bytes,
                &IN_REGISTER,
            )),
        }
        let crossing = rest_of_line(address).min(u32::from(held) + u32::from(op.bytes)) as usize;
        if crossing > 0 {
            let line = place::<64>(memories, address)?;
            line[(address % LINE) as usize..][..crossing].copy_from_slice(&all[..crossing]);
        }
        self.result(op.kept)[..128].copy_from_slice(&all[crossing..][..128]);
        Ok(())
    }
}
