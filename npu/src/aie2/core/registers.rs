//! The register files, and the writes that are on their way to them.

use super::flags::FloatUnit;
use super::op::{AT_ONCE, ONE, Rows, Target, Value};
use crate::aie2::isa::{Forwarding, row, scalar};

/// Bytes in a row of the wide registers.
pub(super) const ROW: usize = 32;

/// The bytes of the widest register.
pub(super) const WIDEST: usize = 8 * ROW;

/// A vector of block floats: 64 mantissas, then an exponent for each eight.
pub(super) type Blocks = [u8; 72];

/// More cycles than the slowest result takes.
pub(super) const DEPTH: usize = 8;

/// The bits that each scalar register keeps.
const WIDTHS: [u32; 256] = {
    let mut widths = [0; 256];
    let mut index = 0;
    while index < ONE {
        widths[index as usize] = u32::MAX >> (32 - scalar::width(index));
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

/// The writes that land at the end of one cycle. The lists hold more than all slots together can fill.
#[derive(Clone, Copy)]
#[repr(C)]
struct Landing {
    scalar_count: u8,
    vector_count: u8,
    /// The floating-point flags that are raised, a byte for each unit.
    float_flags: u32,
    /// For each forwarding path, the first row of its write and its place in the list.
    forwarded: [(u8, u8); 4],
    /// Each vector write's first row and row count.
    places: [(u8, u8); 16],
    scalars: [(u8, u32); 32],
    /// The half of a mask that comes with a sparse load, and the row that its data goes to.
    mask_half: Option<(u8, u64)>,
    vectors: [Wide; 16],
}

const NOTHING_FORWARDED: [(u8, u8); 4] = [(u8::MAX, 0); 4];

#[repr(C, align(64))]
pub(super) struct Registers {
    /// Padded, so that the widest register can be read from any row.
    rows: [u8; 128 * ROW + WIDEST],
    pub scalars: [u32; 256],
    landings: [Landing; DEPTH],
    /// Bundles run since reset.
    pub now: u64,
    /// The least and the greatest value that the stack pointer has moved from.
    pub stack: (u32, u32),
    /// The exponents that the move slot wrote last: when they land, their first register, and the last.
    moved_exponents: (u64, u8, u8),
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
            vectors: [Wide::default(); 16],
        };
        let mut scalars = [0; 256];
        scalars[usize::from(scalar::CORE_ID)] = core_id;
        scalars[usize::from(scalar::LOOP_END)] = 0xf_ffff;
        let set = [ONE, scalar::CASCADE_IN_ENABLE, scalar::CASCADE_OUT_ENABLE];
        for register in set.into_iter().chain(scalar::SIGNED_AT_RESET) {
            scalars[usize::from(register)] = 1;
        }
        Self {
            rows: [0; 128 * ROW + WIDEST],
            scalars,
            landings: [landing; DEPTH],
            now: 0,
            stack: (u32::MAX, 0),
            moved_exponents: (u64::MAX, 0, 0),
        }
    }

    pub fn stack_so_far(&self) -> (u32, u32) {
        let pointer = self.get(scalar::STACK_POINTER);
        (self.stack.0.min(pointer), self.stack.1.max(pointer))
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
        let value = value & WIDTHS[usize::from(to.register)];
        if to.delay == AT_ONCE {
            self.scalars[usize::from(to.register)] = value;
        } else {
            let landing = &mut self.landings[self.after(to.delay)];
            let count = landing.scalar_count;
            landing.scalars[usize::from(count) % 32] = (to.register, value);
            landing.scalar_count = count + 1;
        }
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
        let rest = &self.rows[usize::from(first) % 128 * ROW..];
        rest.first_chunk().expect("the file is padded")
    }

    /// The result that is forwarded to a reader now, and its count of rows.
    #[inline(always)]
    fn forwarded(&self, from: Rows) -> Option<(&[u8; WIDEST], u8)> {
        let landing = &self.landings[self.after(0)];
        let (first, index) = landing.forwarded[from.forwarding as usize];
        let index = usize::from(index) % 16;
        (first == from.first).then(|| (&landing.vectors[index].0, landing.places[index].1))
    }

    /// What a reader sees now: the register file, under any result that is forwarded to it.
    #[inline(always)]
    pub fn read<const BYTES: usize>(&self, from: Rows) -> [u8; BYTES] {
        let mut bytes = *self.stored::<BYTES>(from.first);
        match self.forwarded(from) {
            None => self.forward_half(from, &mut bytes),
            Some((result, 1)) => bytes[..ROW].copy_from_slice(&result[..ROW]),
            Some((result, _)) => bytes.copy_from_slice(&result[..BYTES]),
        }
        bytes
    }

    /// Forwards a high half to its vector, or a vector to its high half.
    #[inline(always)]
    fn forward_half<const BYTES: usize>(&self, from: Rows, bytes: &mut [u8; BYTES]) {
        match self.forwarded(Rows { first: from.first ^ 1, ..from }) {
            Some((result, 1)) if from.first & 1 == 0 && BYTES > ROW => {
                bytes[ROW..2 * ROW].copy_from_slice(&result[..ROW]);
            }
            Some((result, 2)) => bytes[..ROW].copy_from_slice(&result[ROW..2 * ROW]),
            _ => {}
        }
    }

    /// What [`read`](Self::read) is for the vector slot, to which only whole accumulators are forwarded.
    #[inline(always)]
    pub fn accumulator(&self, from: Rows) -> &[u8; WIDEST] {
        self.forwarded(from).map_or(self.stored(from.first), |(result, _)| result)
    }

    /// Where to put a result that is to land in `to`.
    #[inline(always)]
    pub fn result(&mut self, to: Rows) -> &mut [u8; WIDEST] {
        let landing = &mut self.landings[self.after(to.delay)];
        let index = landing.vector_count % 16;
        landing.vector_count = index + 1;
        landing.places[usize::from(index)] = (to.first, to.count);
        if to.forwarding != Forwarding::None {
            landing.forwarded[to.forwarding as usize] = (to.first, index);
        }
        &mut landing.vectors[usize::from(index)].0
    }

    #[inline(always)]
    pub fn write<const BYTES: usize>(&mut self, to: Rows, bytes: &[u8; BYTES]) {
        self.result(to)[..BYTES].copy_from_slice(bytes);
    }

    /// A scalar register as the move slot sees it, to which its own exponents are forwarded.
    #[inline(always)]
    pub fn get_forwarded(&self, register: u8) -> u32 {
        let (landing_time, first, last) = self.moved_exponents;
        if landing_time != self.now || !(first..=last).contains(&register) {
            return self.get(register);
        }
        let landing = &self.landings[self.after(0)];
        let mut writes = landing.scalars.iter().take(landing.scalar_count.into());
        writes.rfind(|write| write.0 == register).map_or(self.get(register), |write| write.1)
    }

    /// Writes a scalar register from the move slot.
    pub fn set_forwarded(&mut self, to: Target, value: u32) {
        self.set(to, value);
        if to.register >= scalar::exponents(0) {
            self.moved_exponents = (self.now + 1, to.register, to.register);
        }
    }

    #[inline(always)]
    pub fn read_blocks(&self, from: Rows) -> Blocks {
        let low = scalar::exponents(from.first / 2);
        let mut blocks = [0; 72];
        blocks[..64].copy_from_slice(&self.read::<64>(from));
        for (bytes, register) in blocks[64..].chunks_mut(4).zip([low, low + 4]) {
            let is_move = from.forwarding == Forwarding::Move;
            let word = if is_move { self.get_forwarded(register) } else { self.get(register) };
            bytes.copy_from_slice(&word.to_le_bytes());
        }
        blocks
    }

    #[inline(always)]
    pub fn write_blocks(&mut self, to: Rows, blocks: &Blocks) {
        let (mantissas, exponents) = blocks.split_last_chunk().expect("eight exponents");
        let low = scalar::exponents(to.first / 2);
        self.result(to)[..64].copy_from_slice(mantissas);
        self.set_pair(Target { register: low, delay: to.delay }, u64::from_le_bytes(*exponents));
        if to.forwarding == Forwarding::Move {
            self.moved_exponents = (self.now + 1, low, low + 4);
        }
    }

    /// Writes the half of a mask register that belongs to the row `to`, as that row is written.
    pub fn write_mask_half(&mut self, to: Rows, mask: u64) {
        let landing = &mut self.landings[self.after(to.delay)];
        landing.mask_half = Some((to.first, mask));
        landing.float_flags |= HAS_MASK_HALF;
    }

    /// Raises flags `delay` cycles from now, as far as the unit's mask then allows.
    #[inline(always)]
    pub fn raise_float(&mut self, unit: FloatUnit, delay: u8, flags: u32) {
        self.landings[self.after(delay)].float_flags |= flags << (8 * unit as u32);
    }

    /// Ends the cycle.
    #[inline(always)]
    pub fn land(&mut self) {
        let cycle = self.after(0);
        // A move that lands with a flag wins.
        if self.landings[cycle].float_flags != 0 {
            self.land_rarities();
        }
        let landing = &mut self.landings[cycle];
        if landing.scalar_count > 0 {
            for index in 0..usize::from(std::mem::take(&mut landing.scalar_count)) {
                let (register, value) = landing.scalars[index % 32];
                self.scalars[usize::from(register)] = value;
            }
        }
        if landing.vector_count > 0 {
            for index in 0..usize::from(std::mem::take(&mut landing.vector_count)) {
                let (first, count) = landing.places[index % 16];
                let Wide(bytes) = &landing.vectors[index % 16];
                let rows = &mut self.rows[usize::from(first) % 128 * ROW..][..WIDEST];
                if count == 1 {
                    rows[..ROW].copy_from_slice(&bytes[..ROW]);
                    continue;
                }
                rows[..2 * ROW].copy_from_slice(&bytes[..2 * ROW]);
                if count > 2 {
                    rows[2 * ROW..4 * ROW].copy_from_slice(&bytes[2 * ROW..4 * ROW]);
                }
                if count > 4 {
                    rows[4 * ROW..].copy_from_slice(&bytes[4 * ROW..]);
                }
            }
            landing.forwarded = NOTHING_FORWARDED;
        }
        self.now += 1;
    }

    #[inline(never)]
    fn land_rarities(&mut self) {
        let landing = &mut self.landings[self.after(0)];
        let raised = std::mem::take(&mut landing.float_flags);
        if let Some((vector, mask)) = landing.mask_half.take() {
            let at = usize::from(row::MASKS + vector / 2) * ROW + usize::from(vector % 2) * 8;
            self.rows[at..][..8].copy_from_slice(&mask.to_le_bytes());
        }
        self.record_float_flags(raised);
    }
}

/// A bit of the flags that no unit has, so that one test finds all that is rare in a cycle.
const HAS_MASK_HALF: u32 = 1 << 31;
