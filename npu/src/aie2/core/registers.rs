//! The register files. Both have spare registers, in which results wait until they land.

use super::op::{ONE, Rows, Target, Value};
use crate::aie2::DATA_MEMORY_BYTES;
use crate::aie2::isa::scalar;

/// Bytes in a row of the wide registers.
pub(super) const ROW: usize = 32;

/// The bytes of the widest register.
pub(super) const WIDEST: usize = 8 * ROW;

/// A vector of block floats: 64 mantissas, then an exponent for each eight.
pub(super) type Blocks = [u8; 72];

/// The lines of 64 bytes in a data memory.
pub(super) const LINES: usize = DATA_MEMORY_BYTES / 64;

const FIRST_SPARE_ROW: u8 = 96;

pub(super) const fn is_spare_row(row: u8) -> bool {
    row >= FIRST_SPARE_ROW
}

/// The spare scalars lie between the exponents.
pub(super) const fn is_spare_scalar(register: u8) -> bool {
    register > scalar::exponents(0)
        && register < scalar::exponents(12)
        && !register.is_multiple_of(4)
}

pub(super) fn spare_scalars() -> impl DoubleEndedIterator<Item = u8> {
    (scalar::exponents(0)..scalar::exponents(12)).filter(|&register| is_spare_scalar(register))
}

/// The first row of each spare register of `count` rows.
pub(super) fn spare_rows(count: u8) -> impl DoubleEndedIterator<Item = u8> {
    (usize::from(FIRST_SPARE_ROW)..256).step_by(count.into()).map(|row| row as u8)
}

/// The bits that each scalar register keeps.
const WIDTHS: [u32; 256] = {
    let mut widths = [0; 256];
    let mut index = 0;
    while index < ONE {
        let width = if is_spare_scalar(index) { 32 } else { scalar::width(index) };
        widths[index as usize] = u32::MAX >> (32 - width);
        index += 1;
    }
    widths
};

/// Up to eight rows.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Wide(pub [u8; WIDEST]);

impl Default for Wide {
    fn default() -> Self {
        Self([0; WIDEST])
    }
}

#[repr(C, align(64))]
pub(super) struct Registers {
    /// Padded, so that the widest register can be read from any row.
    rows: [u8; 256 * ROW + WIDEST],
    pub scalars: [u32; 256],
    /// The least and the greatest value that the stack pointer has moved from.
    pub stack: (u32, u32),
    /// For each line of the four memories that the core sees, whether it has loaded from there.
    pub loaded: [bool; 4 * LINES],
}

impl Registers {
    pub fn new(core_id: u32) -> Self {
        let mut scalars = [0; 256];
        scalars[usize::from(scalar::CORE_ID)] = core_id;
        scalars[usize::from(scalar::LOOP_END)] = 0xf_ffff;
        let set = [ONE, scalar::CASCADE_IN_ENABLE, scalar::CASCADE_OUT_ENABLE];
        for register in set.into_iter().chain(scalar::SIGNED_AT_RESET) {
            scalars[usize::from(register)] = 1;
        }
        Self {
            rows: [0; 256 * ROW + WIDEST],
            scalars,
            stack: (u32::MAX, 0),
            loaded: [false; 4 * LINES],
        }
    }

    pub fn stack_so_far(&self) -> (u32, u32) {
        let pointer = self.get(scalar::STACK_POINTER);
        (self.stack.0.min(pointer), self.stack.1.max(pointer))
    }

    #[inline(always)]
    pub fn note_load(&mut self, address: u32) {
        self.loaded[address as usize / 64 % (4 * LINES)] = true;
    }

    #[inline(always)]
    pub fn get(&self, register: u8) -> u32 {
        self.scalars[usize::from(register)]
    }

    #[inline(always)]
    pub fn value(&self, value: Value) -> u32 {
        self.get(value.register).wrapping_add(value.constant)
    }

    /// A register together with the next one, which is its upper half if it starts a pair.
    #[inline(always)]
    pub fn pair(&self, low: u8) -> u64 {
        u64::from(self.get(low)) | u64::from(self.get(low.wrapping_add(4))) << 32
    }

    #[inline(always)]
    pub fn set(&mut self, to: Target, value: u32) {
        self.scalars[usize::from(to.register)] = value & WIDTHS[usize::from(to.register)];
    }

    #[inline(always)]
    pub fn set_pair(&mut self, [low, high]: [Target; 2], value: u64) {
        self.set(low, value as u32);
        self.set(high, (value >> 32) as u32);
    }

    /// The register file's bytes from a row on.
    #[inline(always)]
    pub fn stored<const BYTES: usize>(&self, first: u8) -> &[u8; BYTES] {
        self.rows[usize::from(first) * ROW..].first_chunk().expect("the file is padded")
    }

    #[inline(always)]
    pub fn read<const BYTES: usize>(&self, from: Rows) -> [u8; BYTES] {
        *self.stored(from.first)
    }

    /// The register file's bytes from `to` on, of which only its own may be written.
    #[inline(always)]
    pub fn result(&mut self, to: Rows) -> &mut [u8; WIDEST] {
        self.rows[usize::from(to.first) * ROW..].first_chunk_mut().expect("the file is padded")
    }

    #[inline(always)]
    pub fn write<const BYTES: usize>(&mut self, to: Rows, bytes: &[u8; BYTES]) {
        debug_assert!(BYTES <= usize::from(to.count) * ROW);
        self.result(to)[..BYTES].copy_from_slice(bytes);
    }

    /// Writes as many rows as `to` has.
    #[inline(always)]
    pub fn fill(&mut self, to: Rows, Wide(bytes): &Wide) {
        let result = self.result(to);
        match to.count {
            1 => result[..ROW].copy_from_slice(&bytes[..ROW]),
            2 => result[..2 * ROW].copy_from_slice(&bytes[..2 * ROW]),
            4 => result[..4 * ROW].copy_from_slice(&bytes[..4 * ROW]),
            _ => *result = *bytes,
        }
    }

    #[inline(always)]
    pub fn read_blocks(&self, from: Rows) -> Blocks {
        let mut blocks = [0; 72];
        blocks[..64].copy_from_slice(self.stored::<64>(from.first));
        blocks[64..].copy_from_slice(&self.pair(scalar::exponents(from.first / 2)).to_le_bytes());
        blocks
    }

    #[inline(always)]
    pub fn write_blocks(&mut self, to: Rows, blocks: &Blocks) {
        let (mantissas, exponents) = blocks.split_last_chunk().expect("eight exponents");
        let low = scalar::exponents(to.first / 2);
        self.result(to)[..64].copy_from_slice(mantissas);
        self.set_pair([low, low + 4].map(Target::now), u64::from_le_bytes(*exponents));
    }
}
