//! The core: its run loop, over bundles that are decoded once.

mod convert;
mod decompress;
mod execute;
mod flags;
mod floats;
mod lanes;
mod lanewise;
mod lower;
mod multiply;
mod op;
mod ports;
mod rearrange;
mod registers;
mod scalar;
mod terms;

use std::fmt;

use xpu_core::host::{Executor, Level, Simd, with_simd};

use self::execute::{Interruption, Pipeline};
use self::op::{Op, PortOp};
use self::registers::{DEPTH, ROW};
use super::disassemble::bundle_text;
use super::isa::scalar::{LOOP_COUNT, LOOP_END, LOOP_START};
use super::isa::{Bundle, DELAY_SLOTS, File, Register, bundle_bytes};
use super::{Fault, Memories, PROGRAM_MEMORY_BYTES, Ports, Stop};

/// One AIE2 core: its program, registers and pipeline.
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
    bytes: Vec<u8>,
    /// For each even address, the bundle there once it has been reached.
    bundles: Vec<Option<Lowered>>,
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
        let mut bundle =
            Bundle::decode(&self.bytes[start..]).ok_or("this is no AIE2 instruction")?;
        let after = |at: usize| at + self.bytes.get(at).map_or(0, |first| bundle_bytes(*first));
        let link = (0..=DELAY_SLOTS).fold(start, |at, _| after(at)) as u32;
        // A load sees memory as it was before a store in the same bundle.
        bundle.instructions.sort_by_key(|instruction| instruction.encoding.slot);
        let mut ops = Vec::new();
        for instruction in &bundle.instructions {
            lower::lower(instruction, link, &mut ops)?;
        }
        // `done` must not keep the rest of its bundle from issuing.
        ops.sort_by_key(|op| matches!(op, Op::Port(PortOp::Done)));
        self.bundles[start / 2] = Some(Lowered { ops: ops.into(), next: after(start) as u32 });
        Ok(())
    }
}

impl Core {
    /// A core fresh from reset, about to run `program` from address 0.
    /// `column` and `row` are what it reads from `CORE_ID`.
    pub fn new(program: &[u8], column: u8, row: u8) -> Self {
        let bytes = program[..program.len().min(PROGRAM_MEMORY_BYTES)].to_vec();
        Self {
            program: Program { bundles: vec![None; bytes.len().div_ceil(2)], bytes },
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
        let bundle = bundle_text(self.program.bytes.get(self.pc as usize..).unwrap_or(&[]));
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
        let mut end = pipeline.registers.now.saturating_add(budget);
        let mut issued = std::mem::take(&mut self.issued);
        while pipeline.registers.now < end {
            let pc = self.pc;
            let Some(Some(bundle)) = self.program.bundles.get(pc.rotate_right(1) as usize) else {
                self.program.decode(pc)?;
                continue;
            };
            for (index, op) in bundle.ops.iter().enumerate().skip(std::mem::take(&mut issued)) {
                match pipeline.issue(simd, op, memories, ports) {
                    Ok(()) => {}
                    Err(Interruption::Stop(Stop::Done)) => (self.done, end) = (true, 0),
                    Err(interruption) => {
                        self.issued = index;
                        return Err(interruption);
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
            next = pipeline.due[registers.after(0)].jump.take().unwrap_or(next);
            // After `done`, what is in flight still lands.
            for _ in 0..if self.done { DEPTH } else { 1 } {
                pipeline.finish_cycle(simd, memories)?;
            }
            self.pc = next;
        }
        if self.done {
            pipeline.registers.now -= DEPTH as u64 - 1;
            return Err(Interruption::Stop(Stop::Done));
        }
        self.issued = issued;
        Ok(())
    }

    /// The address of the next bundle.
    pub fn pc(&self) -> u32 {
        self.pc
    }

    /// The bundles run since reset. A stall counts for none.
    pub fn bundles(&self) -> u64 {
        self.pipeline.registers.now
    }

    /// Every register's name and its value in hexadecimal. A vector is its 32-bit words, from the lowest.
    pub fn registers(&self) -> Vec<(String, String)> {
        let registers = &self.pipeline.registers;
        let mut scalars: Vec<_> = Register::all(File::Scalar).collect();
        scalars.sort_by_key(|Register { index, .. }| match index & 3 {
            0 | 2 => (index & 3, 0),
            3 => (3, index & 15),
            _ => (4, index & 7),
        });
        let scalars =
            scalars.into_iter().map(|own| (own, format!("{:08x}", registers.get(own.index))));
        let vectors = [File::X, File::Bm, File::Q].into_iter().flat_map(Register::all).map(|own| {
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
