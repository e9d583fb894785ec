//! The register files, and the writes that are on their way to them.

use super::flags::FloatUnit;
use super::op::{Rows, Target, Value};
use crate::aie2::isa::{Forwarding, scalar};

/// Bytes in a row of the vector and accumulator registers.
pub(super) const ROW: usize = 32;

/// The first of the rows that hold the sparsity masks, each in its low half.
pub(super) const MASK_ROWS: u8 = 60;

/// More cycles than the slowest result takes.
pub(super) const DEPTH: usize = 8;

/// The bits that each scalar register keeps.
const WIDTHS: [u32; 256] = {
    let mut widths = [0; 256];
    let mut index = 0;
    while index < 128 {
        widths[index as usize] = match index {
            scalar::LOOP_COUNT => u32::MAX,
            scalar::ROUNDING => 15,
            scalar::SATURATION | scalar::STREAM_IN_STATUS => 3,
            scalar::TO_BFLOAT_MASK | scalar::TO_INTEGER_MASK | scalar::SUM_MASK => 31,
            scalar::TO_BFLOAT_FLAGS | scalar::TO_INTEGER_FLAGS | scalar::SUM_FLAGS => 31,
            _ if index & 3 == 0 => u32::MAX,
            _ if index & 3 == 1 => 1,
            _ if index & 31 == 11 => 63,
            _ => 0xf_ffff,
        };
        index += 1;
    }
    widths
};

/// Up to four rows.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Wide(pub [u8; 4 * ROW]);

/// The writes that land at the end of one cycle. The lists hold more than all slots together can fill.
#[derive(Clone, Copy)]
struct Landing {
    scalar_count: u8,
    vector_count: u8,
    /// The floating-point flags that are raised, a byte for each unit.
    float_flags: u32,
    /// The half of a mask that comes with a sparse load, and the row that its data goes to.
    mask_half: Option<(u8, u64)>,
    /// For each forwarding path, the first row of its write and its place in the list.
    forwarded: [(u8, u8); 3],
    /// Each vector write's first row and row count.
    places: [(u8, u8); 16],
    scalars: [(u8, u32); 32],
    vectors: [Wide; 16],
}

const NOTHING_FORWARDED: [(u8, u8); 3] = [(u8::MAX, 0); 3];

#[repr(C, align(64))]
pub(super) struct Registers {
    /// Padded, so that four rows can be read from any row.
    rows: [u8; 68 * ROW],
    pub scalars: [u32; 256],
    landings: [Landing; DEPTH],
    /// Bundles run since reset.
    pub now: u64,
}

impl Registers {
    pub fn new(core_id: u32) -> Self {
        let landing = Landing {
            scalar_count: 0,
            vector_count: 0,
            float_flags: 0,
            mask_half: None,
            forwarded: NOTHING_FORWARDED,
            places: [(0, 0); 16],
            scalars: [(0, 0); 32],
            vectors: [Wide([0; 4 * ROW]); 16],
        };
        let mut scalars = [0; 256];
        for (register, value) in [
            (scalar::CORE_ID, core_id),
            (scalar::LOOP_END, 0xf_ffff),
            (scalar::CASCADE_IN_ENABLE, 1),
            (scalar::CASCADE_OUT_ENABLE, 1),
        ] {
            scalars[usize::from(register)] = value;
        }
        Self { rows: [0; 68 * ROW], scalars, landings: [landing; DEPTH], now: 0 }
    }

    /// The place in a ring of the cycle `delay` from now.
    #[inline(always)]
    pub fn after(&self, delay: u8) -> usize {
        (self.now as usize).wrapping_add(delay.into()) % DEPTH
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
        let landing = &mut self.landings[self.after(to.delay)];
        let value = value & WIDTHS[usize::from(to.register)];
        landing.scalars[usize::from(landing.scalar_count) % 32] = (to.register, value);
        landing.scalar_count += 1;
    }

    /// Writes a register at the end of this cycle.
    #[inline(always)]
    pub fn set_now(&mut self, register: u8, value: u32) {
        self.set(Target { register, delay: 0 }, value);
    }

    #[inline(always)]
    pub fn set_pair(&mut self, to: Target, value: u64) {
        self.set(to, value as u32);
        self.set(Target { register: to.register + 4, ..to }, (value >> 32) as u32);
    }

    /// The register file's bytes from a row on.
    #[inline(always)]
    pub fn stored<const BYTES: usize>(&self, first: u8) -> &[u8; BYTES] {
        let rest = &self.rows[usize::from(first) % 64 * ROW..];
        rest.first_chunk().expect("the file is padded")
    }

    /// What a reader sees now: the register file, under any result that is forwarded to it.
    #[inline(always)]
    pub fn read<const BYTES: usize>(&self, from: Rows) -> [u8; BYTES] {
        let mut bytes = *self.stored::<BYTES>(from.first);
        let landing = &self.landings[self.after(0)];
        let (first, index) = landing.forwarded[from.forwarding as usize];
        if first == from.first && from.forwarding != Forwarding::None {
            let index = usize::from(index) % 16;
            match landing.places[index].1 {
                1 => bytes[..ROW].copy_from_slice(&landing.vectors[index].0[..ROW]),
                _ => bytes.copy_from_slice(&landing.vectors[index].0[..BYTES]),
            }
        }
        bytes
    }

    /// Where to put a result that is to land in `to`.
    #[inline(always)]
    pub fn result(&mut self, to: Rows) -> &mut [u8; 4 * ROW] {
        let landing = &mut self.landings[self.after(to.delay)];
        let index = landing.vector_count % 16;
        landing.vector_count += 1;
        landing.places[usize::from(index)] = (to.first, to.count);
        landing.forwarded[to.forwarding as usize] = (to.first, index);
        &mut landing.vectors[usize::from(index)].0
    }

    #[inline(always)]
    pub fn write<const BYTES: usize>(&mut self, to: Rows, bytes: &[u8; BYTES]) {
        self.result(to)[..BYTES].copy_from_slice(bytes);
    }

    /// Writes the half of a mask register that belongs to the row `to`, as that row is written.
    pub fn write_mask_half(&mut self, to: Rows, mask: u64) {
        self.landings[self.after(to.delay)].mask_half = Some((to.first, mask));
    }

    /// Raises flags `delay` cycles from now, as far as the unit's mask then allows.
    #[inline(always)]
    pub fn raise_float(&mut self, unit: FloatUnit, delay: u8, flags: u32) {
        self.landings[self.after(delay)].float_flags |= flags << (8 * unit as u32);
    }

    /// Ends the cycle.
    #[inline(always)]
    pub fn land(&mut self) {
        // A move that lands with a flag wins.
        if let raised @ 1.. = self.landings[self.after(0)].float_flags {
            self.landings[self.after(0)].float_flags = 0;
            self.record_float_flags(raised);
        }
        let landing = &mut self.landings[self.after(0)];
        for &(register, value) in landing.scalars.iter().take(landing.scalar_count.into()) {
            self.scalars[usize::from(register)] = value;
        }
        landing.scalar_count = 0;
        if landing.vector_count > 0 {
            let writes = landing.places.iter().zip(&landing.vectors);
            for (&(first, count), Wide(bytes)) in writes.take(landing.vector_count.into()) {
                let rows = &mut self.rows[usize::from(first) % 64 * ROW..];
                match count {
                    1 => rows[..ROW].copy_from_slice(&bytes[..ROW]),
                    2 => rows[..2 * ROW].copy_from_slice(&bytes[..2 * ROW]),
                    _ => rows[..4 * ROW].copy_from_slice(bytes),
                }
            }
            if let Some((row, mask)) = landing.mask_half.take() {
                let at = usize::from(MASK_ROWS + row / 2) * ROW + usize::from(row % 2) * 8;
                self.rows[at..][..8].copy_from_slice(&mask.to_le_bytes());
            }
            landing.vector_count = 0;
            landing.forwarded = NOTHING_FORWARDED;
        }
        self.now += 1;
    }
}
