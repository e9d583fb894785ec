//! Issues ops, and finishes those that read their operands late.
//!
//! Memory is touched in an instruction's fifth cycle at the earliest. Every access here happens
//! four cycles sooner, which keeps their order and lets most of them run at issue.

use xpu_core::host::Simd;

use super::convert::Controls;
use super::decompress::Decompressor;
use super::lanes::{Lane, load};
use super::memory::{place, read_narrow, write_narrow};
use super::multiply::Sum;
use super::op::{CascadeRead, Conversion, Converter, Fifo, Op, Rows, Target};
use super::registers::{DEPTH, ROW, Registers, WIDEST, Wide};
use super::{fifo, rearrange, scalar};
use crate::aie2::isa::DELAY_SLOTS;
use crate::aie2::{Memories, Ports, Stop};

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

/// The rest of an instruction, which runs before the bundle of its cycle issues.
#[derive(Clone, Copy)]
#[repr(u8)]
enum Remainder {
    AddTo {
        register: u8,
        value: u32,
    },
    ToFixed {
        to: Target,
        shift: u8,
        float: f32,
    },
    /// Reads the controls of the entry `index` that is due `delay` cycles later.
    Sample {
        conversion: Conversion,
        delay: u8,
        index: u8,
    },
    /// Converts the data. `to` is as seen from this cycle.
    Convert {
        to: Rows,
        conversion: Conversion,
    },
    ConvertRegister {
        to: Rows,
        from: u8,
        conversion: Conversion,
    },
    Store {
        address: u32,
        rows: u8,
    },
    StorePart {
        from: u8,
        address: u32,
        bytes: u8,
    },
    Pop(fifo::Transfer),
    Push(fifo::Transfer, Option<Conversion>),
    ReadCascade(CascadeRead),
}

/// What falls due in one cycle. The lists hold more than all slots together can fill.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Due {
    count: u8,
    /// How many remainders ran before one stalled.
    finished: u8,
    pub jump: Option<u32>,
    remainders: [(Remainder, Controls); 16],
    data: [Wide; 16],
}

/// A core's state apart from its program.
pub(super) struct Pipeline {
    pub registers: Registers,
    pub due: [Due; DEPTH],
    /// The vector slot's sums, by the cycle in which they read their accumulators.
    sums: [Sum; 4],
    decompressor: Decompressor,
}

/// The cycle after issue in which loaded data arrives.
const LOAD_DELAY: u8 = 6;

impl Pipeline {
    pub fn new(core_id: u32) -> Self {
        let unused = (Remainder::Store { address: 0, rows: 0 }, Controls::default());
        let due = Due {
            count: 0,
            finished: 0,
            jump: None,
            remainders: [unused; 16],
            data: [Wide::default(); 16],
        };
        Self {
            registers: Registers::new(core_id),
            due: [due; DEPTH],
            sums: [Sum::IDLE; 4],
            decompressor: Decompressor::default(),
        }
    }

    /// Adds a remainder, and gives the room for its data.
    #[inline(always)]
    fn defer(&mut self, delay: u8, remainder: Remainder) -> &mut [u8; WIDEST] {
        let due = &mut self.due[self.registers.after(delay)];
        let index = due.count % 16;
        due.count = index + 1;
        due.remainders[usize::from(index)].0 = remainder;
        &mut due.data[usize::from(index)].0
    }

    /// The same for one that converts, whose controls may be read before it runs.
    #[inline(always)]
    fn defer_conversion(
        &mut self,
        delay: u8,
        conversion: Conversion,
        remainder: Remainder,
    ) -> &mut [u8; WIDEST] {
        let cycle = self.registers.after(delay);
        let index = self.due[cycle].count % 16;
        if conversion.controls_delay == 0 {
            self.due[cycle].remainders[usize::from(index)].1 = self.registers.controls(&conversion);
        } else if conversion.controls_delay < delay {
            let sample =
                Remainder::Sample { conversion, delay: delay - conversion.controls_delay, index };
            self.defer(conversion.controls_delay, sample);
        }
        self.defer(delay, remainder)
    }

    /// Has `to` receive the conversion of what is put in the room that this gives.
    #[inline(always)]
    fn convert_later(&mut self, to: Rows, conversion: Conversion) -> &mut [u8; WIDEST] {
        let to = Rows { delay: to.delay - conversion.mode_delay, ..to };
        self.defer_conversion(
            conversion.mode_delay,
            conversion,
            Remainder::Convert { to, conversion },
        )
    }

    #[inline(always)]
    pub fn issue(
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
            Op::Scalar { arithmetic, to, a, b } => {
                let value =
                    registers.calculate(arithmetic, registers.get(a), registers.value(b), to.delay);
                registers.set(to, value);
            }
            Op::MultiplyAdd { to, a, b, negate } => {
                let product = registers.get(a).wrapping_mul(registers.get(b));
                let value = if negate { product.wrapping_neg() } else { product };
                self.defer(1, Remainder::AddTo { register: to, value });
            }
            Op::Function { function, to, a, argument_shift, result_shift } => {
                let shift = argument_shift.map(|shift| registers.get(shift));
                let float = scalar::evaluate(function, registers.get(a), shift);
                match result_shift {
                    None => registers.set(to, float.to_bits()),
                    Some(Target { register, delay: 0 }) => {
                        registers.set(to, scalar::to_fixed(float, registers.get(register)));
                    }
                    Some(Target { register: shift, delay }) => {
                        let to = Target { delay: to.delay - delay, ..to };
                        self.defer(delay, Remainder::ToFixed { to, shift, float });
                    }
                }
            }
            Op::MoveExponent { to, from } => {
                registers.set_forwarded(to, registers.get_forwarded(from))
            }
            Op::Jump { target, condition, if_zero } => {
                if (registers.get(condition) == 0) == if_zero {
                    self.due[registers.after(DELAY_SLOTS as u8)].jump =
                        Some(registers.value(target));
                }
            }
            Op::MovePointer(ref address) => _ = registers.address(address),
            Op::LoadWord { to, ref address } => {
                let word = *place(memories, registers.address(address))?;
                registers.set(to, u32::from_le_bytes(word));
            }
            Op::LoadPart { to, ref address, bytes, signed } => {
                let address = registers.address(address) & !(u32::from(bytes) - 1);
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
                let address = registers.address(address) & !(u32::from(bytes) - 1);
                place::<4>(memories, address)?;
                self.defer(LOAD_DELAY, Remainder::StorePart { from, address, bytes });
            }
            Op::LoadHalfRow { to, ref address } => {
                let half = *place::<16>(memories, registers.address(address))?;
                registers.result(to)[..ROW].copy_from_slice([half, [0; 16]].as_flattened());
            }
            Op::LoadRow { to, ref address } => {
                let row = place::<ROW>(memories, registers.address(address))?;
                registers.write(to, row);
            }
            Op::LoadTwoRows { to, ref address } => {
                let rows = place::<{ 2 * ROW }>(memories, registers.address(address))?;
                registers.write(to, rows);
            }
            Op::LoadConverted { to, ref address, conversion } => {
                let address = registers.address(address);
                let data = self.convert_later(to, conversion);
                read_narrow(memories, address, conversion.narrow_rows(), data)?;
            }
            Op::Gather { to, addresses, high, bytes, bank } => {
                let bank = u32::from(bank);
                let addresses = load::<i32, 8>(registers.stored::<ROW>(addresses));
                let mut row = [0; ROW];
                for lane in 0..4 {
                    let address = addresses[4 * usize::from(high) + lane] as u32 & 0xf_ffff;
                    // A table holds each bank's width twice, and odd lanes read the second copy.
                    let offset = (address % (2 * bank) / 2) & !(u32::from(bytes) - 1);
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
                let address = registers.get(op.pointer);
                self.decompressor.load(registers, op, address, place(memories, address)?)?;
                registers.set_now(op.pointer, address + ROW as u32);
            }
            Op::Pop(ref op) => {
                let transfer = registers.start_pop(op)?;
                let data = self.defer(op.content.delay, Remainder::Pop(transfer));
                transfer.fetch(memories, data);
            }
            Op::Push(ref op, conversion) => self.push(op, conversion)?,
            Op::StoreHalfRow { from, ref address } => {
                *place(memories, registers.address(address))? = *registers.stored::<16>(from);
            }
            Op::StoreRow { from, ref address } => {
                *place(memories, registers.address(address))? = *registers.stored::<ROW>(from);
            }
            Op::StoreTwoRows { from, ref address } => {
                *place(memories, registers.address(address))? =
                    *registers.stored::<{ 2 * ROW }>(from);
            }
            Op::StoreConverted { from, ref address, ref conversion, delay } => {
                let (address, rows) = (registers.address(address), conversion.narrow_rows());
                let mut narrow = Wide::default();
                let controls = registers.controls(conversion);
                let flags =
                    conversion.apply(simd, controls, registers.stored(from.first), &mut narrow.0);
                registers.raise_conversion_flags(conversion, flags);
                if delay == 0 {
                    write_narrow(memories, address, rows, &narrow.0)?;
                } else {
                    place::<ROW>(memories, address)?;
                    // A load in the cycle of the store still sees what was there before.
                    let data = self.defer(delay + 1, Remainder::Store { address, rows });
                    data[..2 * ROW].copy_from_slice(&narrow.0[..2 * ROW]);
                }
            }
            Op::MoveVector { to, from } if from.count <= 2 => {
                registers.write(to, &registers.read::<{ 2 * ROW }>(from));
            }
            Op::MoveVector { to, from } => {
                registers.write(to, &registers.read::<{ 4 * ROW }>(from))
            }
            Op::MoveHalfRow { to, from } => {
                let mut row = registers.read::<ROW>(from);
                row[16..].fill(0);
                registers.write(to, &row);
            }
            Op::MoveBlocks { to, from } => registers.write_blocks(to, &registers.read_blocks(from)),
            Op::Convert { to, from, conversion } if from.delay > 0 => {
                let to = Rows { delay: to.delay - from.delay, ..to };
                self.defer(
                    from.delay,
                    Remainder::ConvertRegister { to, from: from.first, conversion },
                );
            }
            Op::Convert { to, from, conversion } => {
                let source = self.source(from, Some(conversion));
                if conversion.mode_delay > 0 {
                    *self.convert_later(to, conversion) = source.0;
                } else {
                    let controls = self.registers.controls(&conversion);
                    self.registers.convert(simd, &conversion, controls, &source.0, to);
                }
            }
            Op::Lanewise(ref op) => registers.lanewise(simd, op),
            Op::Shuffle { to, a, b, mode, modes } => {
                let (a, b) = (registers.read(a), registers.read(b));
                registers.write(to, &rearrange::shuffle(simd, a, b, registers.get(mode), modes)?);
            }
            Op::ShuffleBlocks { to, a, b, mode } => {
                let (a, b) = (registers.read_blocks(a), registers.read_blocks(b));
                registers.write_blocks(
                    to,
                    &rearrange::shuffle_blocks(simd, &a, &b, registers.get(mode))?,
                );
            }
            Op::Shift { to, a, b, by, step } => {
                let (a, b) = (registers.read(a), registers.read(b));
                let (by, step) = (registers.get(by), registers.get(step));
                registers.write(to, &rearrange::slide(a, b, by, step));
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
                registers.write(to, &registers.insert(into, from, bytes, place));
            }
            Op::Accumulate(ref op) => {
                self.sums[registers.after(op.delay) % 4].start(simd, registers, op)?
            }
            Op::NoteStack => registers.stack = registers.stack_so_far(),
            Op::Clear(to) => registers.result(to).fill(0),
            Op::ReadCascade { read, delay } => _ = self.defer(delay, Remainder::ReadCascade(read)),
            Op::Port(ref op) => registers.use_port(op, ports)?,
        }
        Ok(())
    }

    /// A register as a conversion or a FIFO takes it: block floats with their exponents.
    #[inline(always)]
    fn source(&self, from: Rows, conversion: Option<Conversion>) -> Wide {
        let mut source = Wide(*self.registers.stored(from.first));
        if conversion.is_none_or(|it| it.converter == Converter::MergeBlocks) {
            source.0[..72].copy_from_slice(&self.registers.read_blocks(from));
        } else if from.count <= 2 {
            source.0[..2 * ROW].copy_from_slice(&self.registers.read::<{ 2 * ROW }>(from));
        }
        source
    }

    #[inline(always)]
    fn push(&mut self, op: &Fifo, conversion: Option<Conversion>) -> Result<(), String> {
        let source = self.source(op.vector, conversion);
        let remainder = Remainder::Push(self.registers.start_push(op)?, conversion);
        *match conversion {
            Some(conversion) => self.defer_conversion(op.content.delay, conversion, remainder),
            None => self.defer(op.content.delay, remainder),
        } = source.0;
        Ok(())
    }

    /// Starts a cycle with what is due in it. After a stall it goes on where it stopped.
    #[inline(always)]
    pub fn catch_up(
        &mut self,
        simd: impl Simd,
        memories: &mut Memories<'_>,
        ports: &mut dyn Ports,
    ) -> Result<(), Interruption> {
        let cycle = self.registers.after(0);
        self.sums[cycle % 4].finish(simd, &mut self.registers);
        if self.due[cycle].count == 0 {
            return Ok(());
        }
        let registers = &mut self.registers;
        for index in self.due[cycle].finished..self.due[cycle].count {
            let due = &mut self.due[cycle];
            let (remainder, sampled) = &due.remainders[usize::from(index) % 16];
            let Wide(data) = &due.data[usize::from(index) % 16];
            match *remainder {
                Remainder::AddTo { register, value } => {
                    registers.set_now(register, registers.get(register).wrapping_add(value));
                }
                Remainder::ToFixed { to, shift, float } => {
                    registers.set(to, scalar::to_fixed(float, registers.get(shift)));
                }
                Remainder::Sample { conversion, delay, index } => {
                    let later = &mut self.due[registers.after(delay)];
                    later.remainders[usize::from(index) % 16].1 = registers.controls(&conversion);
                }
                Remainder::Convert { to, ref conversion } => {
                    let mut controls = registers.controls(conversion);
                    if conversion.controls_delay < conversion.mode_delay {
                        controls = Controls { mode: controls.mode, ..*sampled };
                    }
                    registers.convert(simd, conversion, controls, data, to);
                }
                Remainder::ConvertRegister { to, from, ref conversion } => {
                    let source = *registers.stored(from);
                    registers.convert(
                        simd,
                        conversion,
                        registers.controls(conversion),
                        &source,
                        to,
                    );
                }
                Remainder::Store { address, rows } => write_narrow(memories, address, rows, data)?,
                Remainder::StorePart { from, address, bytes } => {
                    let word = place(memories, address)?;
                    let shift = address % 4 * 8;
                    let mask = ((1 << (8 * bytes)) - 1) << shift;
                    let merged =
                        u32::from_le_bytes(*word) & !mask | registers.get(from) << shift & mask;
                    *word = merged.to_le_bytes();
                }
                Remainder::Pop(transfer) => registers.finish_pop(simd, transfer, data),
                Remainder::Push(transfer, conversion) => {
                    let mut blocks = Wide(*data);
                    if let Some(conversion) = conversion {
                        conversion.apply(simd, *sampled, data, &mut blocks.0);
                    }
                    registers.finish_push(simd, transfer, &blocks.0, memories)?;
                }
                Remainder::ReadCascade(read) => {
                    due.finished = index;
                    registers.read_cascade(read, ports)?;
                }
            }
        }
        self.due[cycle].count = 0;
        self.due[cycle].finished = 0;
        Ok(())
    }
}
