//! Runs ops. Each reads all its operands before it writes any, as a result may share their register.

use xpu_core::host::Simd;

use super::convert::Controls;
use super::decompress::Decompressor;
use super::lanes::{Lane, load};
use super::memory::place;
use super::multiply::Multiplier;
use super::op::{NO_JUMP, Op, Rows};
use super::registers::{ROW, Registers, Wide};
use super::{rearrange, scalar};
use crate::aie2::isa::scalar::{LOOP_COUNT, LOOP_START};
use crate::aie2::{Memories, Ports, Stop};

/// Why an op did not complete.
pub(super) enum Interruption {
    Stop(Stop),
    Fault(String),
}

impl From<String> for Interruption {
    fn from(reason: String) -> Self {
        Self::Fault(reason)
    }
}

/// A core's state apart from its program.
#[repr(C)]
pub(super) struct Machine {
    pub registers: Registers,
    /// The address at which the program goes on after this passage.
    pub next: u32,
    /// The bundles that ran before this passage.
    pub started: u64,
    /// A bit for each of the program's approximate mnemonics that has run.
    pub approximated: u64,
    /// A copy of what is being converted.
    source: Wide,
    multiplier: Multiplier,
    decompressor: Decompressor,
}

impl Machine {
    pub fn new(core_id: u32) -> Self {
        Self {
            registers: Registers::new(core_id),
            next: 0,
            started: 0,
            approximated: 0,
            source: Wide::default(),
            multiplier: Multiplier::IDLE,
            decompressor: Decompressor::default(),
        }
    }

    /// An op that has to wait changes nothing.
    #[inline(always)]
    pub fn execute(
        &mut self,
        simd: impl Simd,
        op: &Op,
        memories: &mut Memories<'_>,
        ports: &mut dyn Ports,
    ) -> Result<(), Interruption> {
        let registers = &mut self.registers;
        match *op {
            Op::Sum { to, a, b } => {
                registers.set(to, registers.get(a).wrapping_add(registers.value(b)))
            }
            Op::Scalar { arithmetic, to, also, a, b } => {
                let value =
                    registers.calculate(arithmetic, registers.get(a), registers.value(b), also);
                registers.set(to, value);
            }
            Op::Function { function, to, a, shift } => {
                let shift = shift.map(|shift| registers.get(shift));
                registers.set(to, scalar::evaluate(function, registers.get(a), shift).to_bits());
            }
            Op::ToFixed { to, float, shift } => {
                let float = f32::from_bits(registers.get(float));
                registers.set(to, scalar::to_fixed(float, registers.get(shift)));
            }
            Op::Walk { to, counters, walk } => {
                let step = registers.walk(walk, counters);
                registers.set(to, step);
            }
            Op::Decide { to, target, condition, if_zero } => {
                let is_taken = (registers.get(condition) == 0) == if_zero;
                registers.set(to, if is_taken { registers.value(target) } else { NO_JUMP });
            }
            Op::Jump { decision } => {
                if registers.get(decision) != NO_JUMP {
                    self.next = registers.get(decision);
                }
            }
            Op::EndLoop => {
                let count = registers.get(LOOP_COUNT);
                registers.scalars[usize::from(LOOP_COUNT)] = count.saturating_sub(1);
                if count > 1 {
                    self.next = registers.get(LOOP_START);
                }
            }
            Op::Locate { to, ref address } => {
                let address = registers.address(address);
                place::<4>(memories, address)?;
                registers.set(to, address);
            }
            Op::LoadWord { to, ref address } => {
                let word = *place(memories, registers.load_address(address))?;
                registers.set(to, u32::from_le_bytes(word));
            }
            Op::LoadPart { to, ref address, bytes, signed } => {
                let address = registers.load_address(address) & !(u32::from(bytes) - 1);
                let word = u32::from_le_bytes(*place(memories, address)?);
                let unused = 32 - 8 * bytes;
                let top = word >> (address % 4 * 8) << unused;
                registers
                    .set(to, if signed { (top as i32 >> unused) as u32 } else { top >> unused });
            }
            Op::StoreWord { from, ref address } => {
                let word = registers.get(from).to_le_bytes();
                *place(memories, registers.address(address))? = word;
            }
            Op::StorePart { from, ref address, bytes } => {
                let [low, high, ..] = registers.get(from).to_le_bytes();
                let address = registers.address(address);
                match bytes {
                    1 => *place(memories, address)? = [low],
                    _ => *place(memories, address)? = [low, high],
                }
            }
            Op::LoadHalfRow { to, ref address } => {
                let half = *place::<16>(memories, registers.load_address(address))?;
                registers.result(to)[..ROW].copy_from_slice([half, [0; 16]].as_flattened());
            }
            Op::LoadRow { to, ref address } => {
                let row = place::<ROW>(memories, registers.load_address(address))?;
                registers.write(to, row);
            }
            Op::LoadTwoRows { to, ref address } => {
                let rows = place::<{ 2 * ROW }>(memories, registers.load_address(address))?;
                registers.write(to, rows);
            }
            Op::StoreHalfRow { from, ref address } => {
                *place(memories, registers.address(address))? = registers.read::<16>(from);
            }
            Op::StoreRow { from, ref address } => {
                *place(memories, registers.address(address))? = registers.read::<ROW>(from);
            }
            Op::StoreTwoRows { from, ref address } => {
                *place(memories, registers.address(address))? = registers.read::<{ 2 * ROW }>(from);
            }
            Op::Gather { to, addresses, high, bytes, bank } => {
                let bank = u32::from(bank);
                let addresses = load::<i32, 8>(&registers.read::<ROW>(addresses));
                let mut row = [0; ROW];
                for lane in 0..4 {
                    let address = addresses[4 * usize::from(high) + lane] as u32 & 0xf_ffff;
                    // A table holds each bank's width twice, and odd lanes read the second copy.
                    let offset = ((address & (2 * bank - 1)) / 2) & !(u32::from(bytes) - 1);
                    let copy = place(
                        memories,
                        (address & !(2 * bank - 1)) + bank * (lane as u32 % 2) + offset,
                    )?;
                    ((u128::from_le_bytes(*copy) >> (8 * (offset % 16))) as i64)
                        .store(&mut row[8 * lane..]);
                }
                registers.write(to, &row);
            }
            Op::Decompress(ref op) => {
                let address = registers.address(&op.address);
                self.decompressor.load(registers, op, address, place(memories, address)?)?;
            }
            Op::SetMaskHalf { to, from, high } => {
                let half = registers.read::<8>(from);
                registers.result(to)[8 * usize::from(high)..][..8].copy_from_slice(&half);
            }
            Op::StartPop { ref fifo, line } => registers.start_pop(fifo, line, memories)?,
            Op::FinishPop { ref transfer, to } => registers.finish_pop(simd, transfer, to),
            Op::StartSlide { ref fifo, line } => registers.start_slide(fifo, line, memories)?,
            Op::FinishSlide { ref transfer, to, window } => {
                registers.finish_slide(simd, transfer, to, window);
            }
            Op::StartPush(ref fifo) => registers.start_push(fifo)?,
            Op::FinishPush(ref transfer) => registers.finish_push(simd, transfer, memories)?,
            Op::MoveHalfRow { to, from } => {
                let half = registers.read::<16>(from);
                registers.result(to)[..ROW].copy_from_slice([half, [0; 16]].as_flattened());
            }
            Op::MoveRow { to, from } => registers.move_rows::<ROW>(to, from),
            Op::MoveTwoRows { to, from } => registers.move_rows::<{ 2 * ROW }>(to, from),
            Op::MoveFourRows { to, from } => registers.move_rows::<{ 4 * ROW }>(to, from),
            Op::MoveEightRows { to, from } => registers.move_rows::<{ 8 * ROW }>(to, from),
            Op::GetBlocks { to, from } => registers.write(to, &registers.read_blocks(from)),
            Op::SetBlocks { to, from } => registers.write_blocks(to, &registers.read(from)),
            Op::Sample { to, ref conversion } => {
                registers.set(to, registers.controls(conversion).to_word());
            }
            Op::Convert { to, from, ref conversion, sampled, flags } => {
                let mut controls = registers.controls(conversion);
                if let Some(sampled) = sampled {
                    controls = Controls::from_word(registers.get(sampled), controls.mode);
                }
                // Wider loads would have to wait for the stores of single rows.
                let Wide(source) = &mut self.source;
                match from.count {
                    1 => source[..ROW].copy_from_slice(registers.stored::<ROW>(from.first)),
                    2 => source[..2 * ROW].copy_from_slice(registers.stored::<64>(from.first)),
                    _ => *source = registers.read(from),
                }
                let raised = conversion.apply(simd, controls, source, registers.result(to));
                registers.set(flags, raised);
            }
            Op::Raise { register, flags, mask } => {
                let raised = registers.get(flags) & registers.get(mask);
                registers.scalars[usize::from(register)] |= raised;
            }
            Op::Lanewise(ref op) => registers.lanewise(simd, op),
            Op::Shuffle { to, a, b, mode, modes } => {
                let (a, b) = (registers.read(a), registers.read(b));
                registers.write(to, &rearrange::shuffle(simd, a, b, registers.get(mode), modes)?);
            }
            Op::ShuffleBlocks { to, a, b, mode } => {
                let (a, b) = (registers.read_blocks(a), registers.read_blocks(b));
                registers.write(to, &rearrange::shuffle_blocks(simd, &a, &b, registers.get(mode))?);
            }
            Op::Shift { to, a, b, by, step } => {
                let (a, b) = (registers.read(a), registers.read(b));
                let (by, step) = (registers.get(by), registers.get(step));
                registers.write(to, &rearrange::slide(simd, a, b, by, step));
            }
            Op::Broadcast { to, from, bytes, shuffle, modes } => {
                let vector = rearrange::broadcast(registers.pair(from), bytes);
                registers.write_shuffled(simd, to, vector, shuffle, modes)?;
            }
            Op::BroadcastLane { to, from, lane, bytes, shuffle } => {
                let vector = registers.broadcast_lane(from, registers.value(lane), bytes);
                registers.write_shuffled(simd, to, vector, shuffle, rearrange::MOST_MODES)?;
            }
            Op::Extract { to, from, lane, bytes, sign } => {
                registers.extract(to, from, lane, bytes, sign)
            }
            Op::Insert { to, into, from, bytes, place } => {
                registers.write(to, &registers.insert(simd, into, from, bytes, place));
            }
            Op::Multiply(ref op) => self.multiplier.multiply(simd, registers, op)?,
            Op::Add(ref op) => self.multiplier.add(simd, registers, op),
            Op::Accumulate(ref multiply, ref add) => {
                self.multiplier.accumulate(simd, registers, multiply, add)?;
            }
            Op::Clear(to) => registers.fill(to, &Wide::default()),
            Op::NoteStack => registers.stack = registers.stack_so_far(),
            Op::NoteApproximation(number) => self.approximated |= 1 << number,
            Op::Port { ref op, bundle } => {
                registers.use_port(op, self.started + u64::from(bundle), ports)?;
            }
        }
        Ok(())
    }
}

impl Registers {
    #[inline(always)]
    fn move_rows<const BYTES: usize>(&mut self, to: Rows, from: Rows) {
        self.write(to, &self.read::<BYTES>(from));
    }
}
