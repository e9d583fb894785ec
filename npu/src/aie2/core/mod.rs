//! The core: its run loop, over passages that are translated once.

#[cfg(target_arch = "x86_64")]
mod avx512;
mod blocks;
mod convert;
mod decompress;
mod execute;
mod fifo;
mod flags;
mod floats;
mod fusion;
mod lanes;
mod lanewise;
mod lower;
mod memory;
mod multiply;
mod op;
mod operands;
mod passage;
mod ports;
mod program;
mod rearrange;
mod registers;
mod scalar;
mod shapes;
mod stages;
mod terms;

use std::fmt;

use xpu_core::host::{Executor, Level, Simd, with_simd};

use self::execute::{Interruption, Machine};
use self::program::Program;
use self::registers::{LINES, ROW};
use super::disassemble::bundle_text;
use super::isa::scalar::LOOP_END;
use super::isa::{File, Register, scalars_of};
use super::{Fault, Memories, PROGRAM_MEMORY_BYTES, Ports, Stop};
use crate::Generation;

/// The result of a function in `avx512`, if the `Simd` type says that the host can run it.
macro_rules! on_avx512 {
    ($simd:ty, $name:ident $(::<$($constant:literal),*>)? ($($argument:expr),*)) => {{
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a value of that type is in scope, and proves the instructions.
        let result = if <$simd>::HAS_VBMI { Some(unsafe { super::avx512::$name$(::<$($constant),*>)?($($argument),*) }) } else { None };
        #[cfg(not(target_arch = "x86_64"))]
        let result = { $(_ = &$argument;)* None };
        result
    }};
}
use on_avx512;

/// One core: its program, registers and pipeline.
///
/// The pipeline is exposed as on the hardware: results land late, and nothing waits for them.
pub struct Core {
    program: Program,
    machine: Box<Machine>,
    host: Level,
    /// The passage that it is in, and the next bundle and op there.
    passage: usize,
    bundle: usize,
    op: usize,
    approximations: Vec<&'static str>,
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
            program: Program::new(generation, bytes),
            machine: Box::new(Machine::new(u32::from(column) << 16 | u32::from(row))),
            host: Executor::shared().level(),
            passage: 0,
            bundle: 0,
            op: 0,
            approximations: Vec::new(),
        }
    }

    /// Runs until the core stalls, is done or has run `budget` bundles.
    pub fn run(
        &mut self,
        mut memories: Memories<'_>,
        ports: &mut dyn Ports,
        budget: u64,
    ) -> Result<Stop, Fault> {
        if budget == 0 {
            return Ok(Stop::Budget);
        }
        let noted = self.machine.approximated;
        let result = with_simd!(for bytes self.host, simd => self.run_on(simd, &mut memories, ports, budget));
        let fresh = self.machine.approximated & !noted;
        let names = self.program.approximate.iter().enumerate();
        self.approximations.extend(names.filter(|(bit, _)| fresh >> bit & 1 == 1).map(|it| it.1));
        match result {
            Interruption::Stop(stop) => Ok(stop),
            Interruption::Fault(reason) => {
                let pc = self.pc();
                let code = self.program.bytes.get(pc as usize..).unwrap_or(&[]);
                Err(Fault { pc, bundle: bundle_text(self.program.generation, code), reason })
            }
        }
    }

    fn run_on(
        &mut self,
        simd: impl Simd,
        memories: &mut Memories<'_>,
        ports: &mut dyn Ports,
        budget: u64,
    ) -> Interruption {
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
    ) -> Interruption {
        let end = self.bundles().saturating_add(budget);
        let machine = &mut *self.machine;
        loop {
            let passage = &self.program.passages[self.passage];
            let length = passage.bundles.len() - 1;
            let allowed = end - machine.started;
            let until = allowed.min(length as u64) as usize;
            let last_op = passage.bundles[until].1 as usize;
            let mut ops = passage.ops[self.op..last_op].iter();
            while let Some(op) = ops.next() {
                if let Err(interruption) = machine.execute(simd, op, memories, ports) {
                    self.op = last_op - ops.len() - 1;
                    self.bundle =
                        passage.bundles.partition_point(|it| it.1 as usize <= self.op) - 1;
                    return interruption;
                }
            }
            self.bundle = until;
            self.op = last_op;
            if passage.is_done && until == length {
                return Interruption::Stop(Stop::Done);
            } else if allowed <= length as u64 {
                return Interruption::Stop(Stop::Budget);
            }
            let start = [machine.next, machine.registers.get(LOOP_END)];
            match self.program.successor(self.passage, start) {
                Ok(successor) => self.passage = successor,
                Err(reason) => return reason.into(),
            }
            self.op = 0;
            machine.started += length as u64;
            machine.next = self.program.passages[self.passage].bundles.last().map_or(0, |it| it.0);
        }
    }

    /// The address of the next bundle.
    pub fn pc(&self) -> u32 {
        match self.program.passages[self.passage].bundles[self.bundle..] {
            [(address, _), _, ..] => address,
            _ => self.machine.next,
        }
    }

    /// The mnemonics that it has reached whose results no open source defines to the bit.
    /// They give the nearest value, which an NPU may not.
    pub fn approximations(&self) -> &[&'static str] {
        &self.approximations
    }

    /// The addresses that its stack has covered since reset.
    pub fn stack(&self) -> std::ops::Range<u32> {
        let (least, greatest) = self.machine.registers.stack_so_far();
        least..greatest
    }

    /// For each 64 bytes of its own tile's memory, whether it has loaded from there since reset.
    pub(crate) fn loaded_lines(&self) -> &[bool] {
        &self.machine.registers.loaded[3 * LINES..]
    }

    /// The bundles run since reset. A stall counts for none.
    pub fn bundles(&self) -> u64 {
        self.machine.started + self.bundle as u64
    }

    /// Every register's name and its value in hexadecimal. A vector is its 32-bit words, from the lowest.
    /// A result that is in flight may show already, if no instruction could tell.
    pub fn registers(&self) -> Vec<(String, String)> {
        let registers = &self.machine.registers;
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
        out.debug_struct("Core").field("pc", &self.pc()).field("bundles", &self.bundles()).finish()
    }
}

#[cfg(test)]
mod silicon;
#[cfg(test)]
mod tests;
