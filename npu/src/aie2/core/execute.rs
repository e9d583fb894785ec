//! Issues ops, and finishes those that read their operands late.
//!
//! Memory is touched in an instruction's fifth cycle at the earliest. Every access here happens
//! four cycles sooner, which keeps their order and lets most of them run at issue.

use std::collections::VecDeque;

use xpu_core::host::Simd;

use super::decompress::Decompressor;
use super::lanes::{Lane, load};
use super::op::{Accumulate, Conversion, Factors, Op, Rows};
use super::registers::{DEPTH, MASK_ROWS, ROW, Registers, Wide};
use super::terms::Multiplication;
use super::{multiply, rearrange};
use crate::aie2::isa::DELAY_SLOTS;
use crate::aie2::{DATA_MEMORY_BYTES, Memories, Ports, Stop};

/// Why a bundle did not complete.
pub(super) enum Interruption {
    Stop(Stop),
    Fault(String),
}

impl From<String> for Interruption {
    fn from(reason: String) -> Self {
        Self::Fault(reason)
    }
}

/// The rest of an instruction.
#[derive(Clone, Copy)]
#[repr(u32)]
enum Remainder {
    /// Finishes [`Due::accumulation`] with this configuration.
    Accumulate(u32),
    /// The same, with the multiplication that has waited longest.
    Multiply(u32),
    /// Converts the data, or `from` where there is one.
    Convert {
        to: Rows,
        from: Option<u8>,
        conversion: Conversion,
    },
    StoreRow {
        address: u32,
    },
    StorePart {
        from: u8,
        address: u32,
        bytes: u8,
    },
}

/// What falls due in one cycle: at most one remainder from each of four slots, and a jump.
#[derive(Clone, Copy)]
pub(super) struct Due {
    count: u8,
    pub jump: Option<u32>,
    remainders: [Remainder; 4],
    /// Kept out of the list, where copying it field by field costs more than multiplying.
    accumulation: Accumulate,
    data: [Wide; 4],
}

/// A core's state apart from its program.
pub(super) struct Pipeline {
    pub registers: Registers,
    pub due: [Due; DEPTH],
    multiplications: VecDeque<Multiplication>,
    decompressor: Decompressor,
}

/// The cycle after issue in which loaded data arrives.
const LOAD_DELAY: u8 = 6;

impl Pipeline {
    pub fn new(core_id: u32) -> Self {
        let remainders = [Remainder::StoreRow { address: 0 }; 4];
        let due = Due {
            count: 0,
            jump: None,
            remainders,
            accumulation: Accumulate::default(),
            data: [Wide([0; 4 * ROW]); 4],
        };
        Self {
            registers: Registers::new(core_id),
            due: [due; DEPTH],
            multiplications: VecDeque::new(),
            decompressor: Decompressor::default(),
        }
    }

    #[inline(always)]
    pub fn issue(
        &mut self,
        simd: impl Simd,
        op: &Op,
        memories: &mut Memories<'_>,
        ports: &mut dyn Ports,
    ) -> Result<(), Interruption> {
        let Self { registers, due, multiplications, decompressor } = self;
        match *op {
            Op::Scalar { arithmetic, to, a, b } => {
                let value = registers.calculate(arithmetic, registers.get(a), registers.value(b));
                registers.set(to, value);
            }
            Op::Jump { target, condition, if_zero } => {
                if (registers.get(condition) == 0) == if_zero {
                    due[registers.after(DELAY_SLOTS as u8)].jump = Some(registers.value(target));
                }
            }
            Op::MovePointer(address) => _ = registers.address(address),
            Op::Load { to, address, bytes, signed } => {
                let address = registers.address(address) & !(u32::from(bytes) - 1);
                let word = u32::from_le_bytes(*place(memories, address)?);
                let unused = 32 - 8 * bytes;
                let top = word >> (address % 4 * 8) << unused;
                registers
                    .set(to, if signed { (top as i32 >> unused) as u32 } else { top >> unused });
            }
            Op::Store { from, address } => {
                *place(memories, registers.address(address))? = registers.get(from).to_le_bytes();
            }
            Op::StorePart { from, address, bytes } => {
                let address = registers.address(address) & !(u32::from(bytes) - 1);
                place::<4>(memories, address)?;
                due[registers.after(LOAD_DELAY)].add(Remainder::StorePart { from, address, bytes });
            }
            Op::LoadVector { to, address } => {
                let row = place::<ROW>(memories, registers.address(address))?;
                registers.write(to, row);
            }
            Op::LoadHalfRow { to, address } => {
                let half = *place::<16>(memories, registers.address(address))?;
                registers.result(to)[..ROW].copy_from_slice([half, [0; 16]].as_flattened());
            }
            Op::LoadConverted { to, address, conversion } => {
                let row = place::<ROW>(memories, registers.address(address))?;
                let remainder = Remainder::Convert { to, from: None, conversion };
                due[registers.after(LOAD_DELAY)].add(remainder)[..ROW].copy_from_slice(row);
            }
            Op::Gather { to, addresses, high, bytes } => {
                let addresses = load::<i32, 8>(registers.stored::<ROW>(addresses));
                let mut row = [0; ROW];
                for lane in 0..4 {
                    let address = addresses[4 * usize::from(high) + lane] as u32 & 0xf_ffff;
                    // A table holds each 16 bytes twice, and odd lanes read the second copy.
                    let copy = place(memories, address & !31 | (16 * (lane as u32 % 2)))?;
                    let offset = (address % 32 / 2) & !(u32::from(bytes) - 1);
                    ((u128::from_le_bytes(*copy) >> (8 * offset)) as i64)
                        .store(&mut row[8 * lane..]);
                }
                registers.write(to, &row);
            }
            Op::Decompress(ref op) => {
                let address = registers.get(op.pointer);
                decompressor.load(registers, op, address, place(memories, address)?)?;
                registers.set_now(op.pointer, address + ROW as u32);
            }
            Op::StoreVector { from, address } => {
                *place(memories, registers.address(address))? = *registers.stored::<ROW>(from);
            }
            Op::StoreHalfRow { from, address } => {
                *place(memories, registers.address(address))? = *registers.stored::<16>(from);
            }
            Op::StoreConverted { from, address, conversion, delay } => {
                let address = registers.address(address);
                place::<ROW>(memories, address)?;
                let row = due[registers.after(delay)].add(Remainder::StoreRow { address });
                let wide = *registers.stored(from.first);
                registers.convert(simd, conversion, &wide, row, from.count);
            }
            Op::MoveVector { to, from } if from.first.max(to.first) >= MASK_ROWS => {
                let mut row = registers.read::<ROW>(from);
                row[16..].fill(0);
                registers.write(to, &row);
            }
            Op::MoveVector { to, from } => {
                registers.write(to, &registers.read::<{ 4 * ROW }>(from))
            }
            Op::Convert { to, from, conversion } if from.delay > 0 => {
                let remainder = Remainder::Convert { to, from: Some(from.first), conversion };
                due[registers.after(LOAD_DELAY)].add(remainder);
            }
            Op::Convert { to, from, conversion } => {
                let (mut converted, rows) = ([0; 4 * ROW], to.count.max(from.count));
                registers.convert(simd, conversion, &registers.read(from), &mut converted, rows);
                registers.write(to, &converted);
            }
            Op::Lanewise(ref op) => registers.lanewise(simd, op),
            Op::Shuffle { to, a, b, mode } => {
                let (a, b) = (registers.read(a), registers.read(b));
                registers.write(to, &rearrange::shuffle(simd, a, b, registers.get(mode))?);
            }
            Op::Shift { to, a, b, by, step } => {
                let (a, b) = (registers.read(a), registers.read(b));
                let (by, step) = (registers.get(by), registers.get(step));
                registers.write(to, &rearrange::slide(a, b, by, step));
            }
            Op::Broadcast { to, from, bytes, shuffle } => {
                let mut vector = rearrange::broadcast(registers.pair(from), bytes);
                if let Some(mode) = shuffle {
                    vector = rearrange::shuffle(simd, vector, [0; 2 * ROW], registers.get(mode))?;
                }
                registers.write(to, &vector);
            }
            Op::BroadcastLane { to, from, lane, bytes } => {
                let value = registers.lane(from, registers.value(lane), bytes);
                registers.write(to, &rearrange::broadcast(value, bytes));
            }
            Op::Extract { to, from, lane, bytes, signed } => {
                registers.extract(to, from, lane, bytes, signed);
            }
            Op::Insert { to, into, from, bytes, place } => {
                registers.write(to, &registers.insert(into, from, bytes, place));
            }
            Op::Accumulate(ref op) => {
                let configuration = registers.get(op.configuration);
                let due = &mut due[registers.after(2)];
                due.accumulation = *op;
                if multiply::is_plain(op, configuration) {
                    let data = due.add(Remainder::Accumulate(configuration));
                    if let Some(Factors { x, y, .. }) = op.factors {
                        data[..2 * ROW].copy_from_slice(registers.stored::<{ 2 * ROW }>(x));
                        data[2 * ROW..].copy_from_slice(registers.stored::<{ 2 * ROW }>(y));
                    }
                } else {
                    multiplications.push_back(Multiplication::start(registers, op, configuration)?);
                    due.add(Remainder::Multiply(configuration));
                }
            }
            Op::Clear(to) => registers.result(to).fill(0),
            Op::Port(ref op) => registers.use_port(op, ports)?,
        }
        Ok(())
    }

    /// Runs the remainders that are due, then ends the cycle.
    #[inline(always)]
    pub fn finish_cycle(
        &mut self,
        simd: impl Simd,
        memories: &mut Memories<'_>,
    ) -> Result<(), String> {
        let registers = &mut self.registers;
        let due = &mut self.due[registers.after(0)];
        for (remainder, Wide(data)) in due.remainders.iter().zip(&due.data).take(due.count.into()) {
            match *remainder {
                Remainder::Accumulate(configuration) => {
                    registers.accumulate(simd, &due.accumulation, configuration, data);
                }
                Remainder::Multiply(configuration) => {
                    if let Some(multiplication) = self.multiplications.pop_front() {
                        multiplication.finish(registers, &due.accumulation, configuration);
                    }
                }
                Remainder::Convert { to, from, conversion } => {
                    let data = from.map_or(*data, |from| *registers.stored(from));
                    let mut converted = [0; 4 * ROW];
                    registers.convert(simd, conversion, &data, &mut converted, to.count);
                    registers.write(Rows { delay: to.delay - LOAD_DELAY, ..to }, &converted);
                }
                Remainder::StoreRow { address } => {
                    place::<ROW>(memories, address)?.copy_from_slice(&data[..ROW]);
                }
                Remainder::StorePart { from, address, bytes } => {
                    let word = place(memories, address)?;
                    let shift = address % 4 * 8;
                    let mask = ((1 << (8 * bytes)) - 1) << shift;
                    let merged =
                        u32::from_le_bytes(*word) & !mask | registers.get(from) << shift & mask;
                    *word = merged.to_le_bytes();
                }
            }
        }
        due.count = 0;
        registers.land();
        Ok(())
    }
}

impl Due {
    /// Adds a remainder, and gives the room for its data.
    #[inline(always)]
    fn add(&mut self, remainder: Remainder) -> &mut [u8; 4 * ROW] {
        let index = usize::from(self.count) % 4;
        self.count += 1;
        self.remainders[index] = remainder;
        &mut self.data[index].0
    }
}

/// The aligned block that holds `address`: like the hardware, an access ignores the bits below its size.
#[inline(always)]
fn place<'a, const BYTES: usize>(
    memories: &'a mut Memories<'_>,
    address: u32,
) -> Result<&'a mut [u8; BYTES], String> {
    let memory = memories.get_mut((address >> 16).wrapping_sub(4) as usize);
    let Some(Some(memory)) = memory else { return Err(unmapped(address)) };
    Ok(&mut memory.as_chunks_mut().0[address as usize % DATA_MEMORY_BYTES / BYTES])
}

#[cold]
fn unmapped(address: u32) -> String {
    match ["south", "west", "north"].get((address >> 16).wrapping_sub(4) as usize) {
        Some(side) => format!(
            "address {address:#x} is in the memory to the {side}, and this core has none there"
        ),
        None => format!(
            "address {address:#x} is outside data memory, which is 0x70000 to 0x7ffff, and from 0x40000 the neighbours'"
        ),
    }
}
