//! The core: its run loop, over bundles that are decoded once.

mod blocks;
mod convert;
mod decompress;
mod execute;
mod fifo;
mod flags;
mod floats;
mod lanes;
mod lanewise;
mod lower;
mod memory;
mod multiply;
mod op;
mod ports;
mod rearrange;
mod registers;
mod scalar;
mod shapes;
mod terms;

use std::fmt;

use xpu_core::host::{Executor, Level, Simd, with_simd};

use self::execute::{Interruption, Pipeline};
use self::op::Op;
use self::registers::{DEPTH, ROW};
use super::disassemble::bundle_text;
use super::isa::scalar::{LOOP_COUNT, LOOP_END, LOOP_START};
use super::isa::{Bundle, DELAY_SLOTS, File, Register, bundle_bytes, scalars_of};
use super::{Fault, Memories, PROGRAM_MEMORY_BYTES, Ports, Stop};
use crate::Generation;

/// One core: its program, registers and pipeline.
///
/// The pipeline is exposed as on the hardware: results land late, and nothing waits for them.
pub struct Core {
    program: Program,
    pipeline: Box<Pipeline>,
    host: Level,
    pc: u32,
    /// How many ops of the bundle at `pc` issued before one stalled.
    issued: usize,
    done: bool,
}

struct Program {
    generation: Generation,
    bytes: Vec<u8>,
    /// For each even address, the bundle there once it has been reached.
    bundles: Vec<Option<Lowered>>,
    approximations: Vec<&'static str>,
}

#[derive(Clone)]
struct Lowered {
    ops: Box<[Op]>,
    next: u32,
}

impl Program {
    #[cold]
    fn decode(&mut self, pc: u32) -> Result<(), String> {
        let start = pc as usize;
        if start >= self.bytes.len() || start % 2 == 1 {
            return Err(format!(
                "the core left its program, which has {:#x} bytes",
                self.bytes.len()
            ));
        }
        let generation = self.generation;
        let mut bundle = Bundle::decode(generation, &self.bytes[start..])
            .ok_or_else(|| format!("this is no {} instruction", generation.core_name()))?;
        let after =
            |at: usize| at + self.bytes.get(at).map_or(0, |first| bundle_bytes(generation, *first));
        let link = (0..=DELAY_SLOTS).fold(start, |at, _| after(at)) as u32;
        let ops = lower::lower(&mut bundle.instructions, link)?;
        for instruction in bundle.instructions.iter().filter(|own| lower::is_approximate(own)) {
            if !self.approximations.contains(&&*instruction.encoding.mnemonic) {
                self.approximations.push(&instruction.encoding.mnemonic);
            }
        }
        self.bundles[start / 2] = Some(Lowered { ops: ops.into(), next: after(start) as u32 });
        Ok(())
    }
}

impl Core {
    /// An AIE2 core fresh from reset, about to run `program` from address 0.
    /// `column` and `row` are what it reads from `CORE_ID`.
    pub fn new(program: &[u8], column: u8, row: u8) -> Self {
        Self::of(Generation::Npu1, program, column, row)
    }

    /// The same, of either generation.
    pub fn of(generation: Generation, program: &[u8], column: u8, row: u8) -> Self {
        let bytes = program[..program.len().min(PROGRAM_MEMORY_BYTES)].to_vec();
        Self {
            program: Program {
                generation,
                bundles: vec![None; bytes.len().div_ceil(2)],
                bytes,
                approximations: Vec::new(),
            },
            pipeline: Box::new(Pipeline::new(u32::from(column) << 16 | u32::from(row))),
            host: Executor::shared().level(),
            pc: 0,
            issued: 0,
            done: false,
        }
    }

    /// Runs until the core stalls, is done or has run `budget` bundles.
    pub fn run(
        &mut self,
        mut memories: Memories<'_>,
        ports: &mut dyn Ports,
        budget: u64,
    ) -> Result<Stop, Fault> {
        if self.done {
            return Ok(Stop::Done);
        }
        let result = with_simd!(for bytes self.host, simd => self.run_on(simd, &mut memories, ports, budget));
        let reason = match result {
            Ok(()) => return Ok(Stop::Budget),
            Err(Interruption::Stop(stop)) => return Ok(stop),
            Err(Interruption::Fault(reason)) => reason,
        };
        let bundle = bundle_text(
            self.program.generation,
            self.program.bytes.get(self.pc as usize..).unwrap_or(&[]),
        );
        Err(Fault { pc: self.pc, bundle, reason })
    }

    fn run_on(
        &mut self,
        simd: impl Simd,
        memories: &mut Memories<'_>,
        ports: &mut dyn Ports,
        budget: u64,
    ) -> Result<(), Interruption> {
        simd.call(
            #[inline(always)]
            || self.run_bundles(simd, memories, ports, budget),
        )
    }

    #[inline(always)]
    fn run_bundles(
        &mut self,
        simd: impl Simd,
        memories: &mut Memories<'_>,
        ports: &mut dyn Ports,
        budget: u64,
    ) -> Result<(), Interruption> {
        let pipeline = &mut *self.pipeline;
        let end = pipeline.registers.now.saturating_add(budget);
        let mut issued = std::mem::take(&mut self.issued);
        // After `done`, what is in flight still lands.
        let mut draining = 0;
        let mut pc = self.pc;
        let result = 'run: loop {
            if pipeline.registers.now >= end && draining == 0 {
                break Ok(());
            }
            if let Err(interruption) = pipeline.catch_up(simd, memories, ports) {
                break Err(match interruption {
                    Interruption::Stop(_) if draining > 0 => {
                        Interruption::Fault("`done` came before a word from the cascade did".into())
                    }
                    other => other,
                });
            }
            if draining > 0 {
                pipeline.registers.land();
                draining -= 1;
                if draining > 0 {
                    continue;
                }
                pipeline.registers.now -= DEPTH as u64;
                self.done = true;
                break Err(Interruption::Stop(Stop::Done));
            }
            let Some(Some(bundle)) = self.program.bundles.get(pc.rotate_right(1) as usize) else {
                match self.program.decode(pc) {
                    Ok(()) => continue,
                    Err(reason) => break Err(reason.into()),
                }
            };
            let mut ops = bundle.ops.get(std::mem::take(&mut issued)..).unwrap_or(&[]).iter();
            while let Some(op) = ops.next() {
                match pipeline.issue(simd, op, memories, ports) {
                    Ok(()) => {}
                    Err(Interruption::Stop(Stop::Done)) => draining = DEPTH,
                    Err(interruption) => {
                        issued = bundle.ops.len() - ops.len() - 1;
                        break 'run Err(interruption);
                    }
                }
            }

            let registers = &mut pipeline.registers;
            let mut next = bundle.next;
            if pc == registers.get(LOOP_END) && registers.get(LOOP_COUNT) > 0 {
                registers.scalars[usize::from(LOOP_COUNT)] -= 1;
                if registers.get(LOOP_COUNT) > 0 {
                    next = registers.get(LOOP_START);
                }
            }
            let jump = &mut pipeline.due[registers.after(0)].jump;
            if let Some(target) = *jump {
                next = target;
                *jump = None;
            }
            registers.land();
            pc = next;
        };
        self.pc = pc;
        self.issued = issued;
        result
    }

    /// The address of the next bundle.
    pub fn pc(&self) -> u32 {
        self.pc
    }

    /// The mnemonics that it has reached whose results no open source defines to the bit.
    /// They give the nearest value, which an NPU may not.
    pub fn approximations(&self) -> &[&'static str] {
        &self.program.approximations
    }

    /// The addresses that its stack has covered since reset.
    pub fn stack(&self) -> std::ops::Range<u32> {
        let (least, greatest) = self.pipeline.registers.stack_so_far();
        least..greatest
    }

    /// The bundles run since reset. A stall counts for none.
    pub fn bundles(&self) -> u64 {
        self.pipeline.registers.now
    }

    /// Every register's name and its value in hexadecimal. A vector is its 32-bit words, from the lowest.
    pub fn registers(&self) -> Vec<(String, String)> {
        let registers = &self.pipeline.registers;
        let mut scalars: Vec<_> = scalars_of(self.program.generation).collect();
        scalars.sort_by_key(|&Register { index, .. }| match index & 3 {
            _ if index >= 128 => (5, 0, index),
            0 | 2 => (index & 3, 0, index),
            3 => (3, index & 15, index),
            _ => (4, index & 7, index),
        });
        let scalars =
            scalars.into_iter().map(|own| (own, format!("{:08x}", registers.get(own.index))));
        let files: &[_] = match self.program.generation {
            Generation::Npu1 => &[File::X, File::Bm, File::Q],
            Generation::Npu2 => &[File::X, File::DmQuarter, File::FifoHalf, File::Q],
        };
        let vectors = files.iter().copied().flat_map(Register::all).map(|own| {
            let words = lanes::load::<i32, 16>(registers.stored::<{ 2 * ROW }>(own.rows().0));
            let count = if own.file == File::Q { 4 } else { 16 };
            (own, words.map(|word| format!("{word:08x}"))[..count].join(" "))
        });
        scalars.chain(vectors).map(|(register, value)| (register.to_string(), value)).collect()
    }
}

impl fmt::Debug for Core {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Core").field("pc", &self.pc).field("bundles", &self.bundles()).finish()
    }
}

#[cfg(test)]
mod silicon;
#[cfg(test)]
mod tests;
