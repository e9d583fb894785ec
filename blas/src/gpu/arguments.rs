//! The arguments of a launch.

use smallvec::SmallVec;
use xpu_core::{Arg, Grid, Pod};

use super::{Gpu, Kernel};
use crate::primitive::{Memory, Step, Strided};
use crate::{DType, Result, c64};

/// A list of arguments that owns its plain values.
#[derive(Default)]
pub(crate) struct Arguments<'a>(SmallVec<[Argument<'a>; 32]>);

enum Argument<'a> {
    Memory(Arg<'a>),
    Value(SmallVec<[u8; 16]>),
}

impl<'a> Arguments<'a> {
    /// An `XPU_BUFFER` that the kernel only reads.
    pub(crate) fn read(&mut self, memory: Memory<'a>) -> &mut Self {
        self.buffer(memory, false)
    }

    /// An `XPU_BUFFER` that the kernel writes.
    pub(crate) fn write(&mut self, memory: Memory<'a>) -> &mut Self {
        self.buffer(memory, true)
    }

    /// An `XPU_BUFFER`.
    pub(crate) fn buffer(&mut self, memory: Memory<'a>, written: bool) -> &mut Self {
        self.0.push(Argument::Memory(if written { memory.write() } else { memory.read() }));
        self
    }

    pub(crate) fn value<T: Pod>(&mut self, value: T) -> &mut Self {
        self.0.push(Argument::Value(SmallVec::from_slice(bytemuck::bytes_of(&value))));
        self
    }

    /// An `i64`.
    pub(crate) fn index(&mut self, value: usize) -> &mut Self {
        self.value(value as i64)
    }

    /// A `scalar` of `scalar.cl`.
    pub(crate) fn scalar(&mut self, kind: DType, value: c64) -> &mut Self {
        match kind {
            DType::F64 => self.value(value.re),
            DType::C32 => self.value([value.re as f32, value.im as f32]),
            DType::C64 => self.value(value),
            _ => self.value(value.re as f32),
        }
    }

    /// A `STEP` of `scalar.cl`. `operand` stands in for a table that is not there.
    pub(crate) fn step(&mut self, step: Step<'a>, operand: Memory<'a>) -> &mut Self {
        match step {
            Step::Stride(stride) => self.index(stride).read(operand),
            Step::Table(table) => self.value(-1_i64).read(table),
            Step::Nested { .. } => unreachable!("the engine lists the items of two levels"),
        }
    }

    /// A `VECTOR` of `scalar.cl`.
    pub(crate) fn vector(&mut self, vector: &Strided<'a>, written: bool) -> &mut Self {
        self.buffer(vector.memory, written).index(vector.first()).value(vector.increment as i64)
    }

    /// Enqueues `kernel` with these arguments.
    ///
    /// # Safety
    ///
    /// As for [`Queue::launch`](xpu_core::Queue::launch).
    pub(crate) unsafe fn launch(&self, gpu: &Gpu, kernel: &Kernel, grid: Grid) -> Result<()> {
        let args: SmallVec<[Arg<'_>; 32]> = (self.0.iter())
            .map(|argument| match argument {
                Argument::Memory(arg) => *arg,
                Argument::Value(bytes) => Arg::bytes(bytes),
            })
            .collect();
        // SAFETY: the caller's promise is the same.
        unsafe { gpu.launch(kernel, grid, &args) }
    }
}
