//! What the runtime asks of a PIM device: the emulator, or a driver for hardware.

use std::any::Any;
use std::borrow::Cow;

use xpu_core::{Device, f16};

pub use crate::compiler::Fused;
use crate::error::check_length;
use crate::operation::{Elementwise, FeatureShape, Operation, WeightShape};
use crate::timing::Cost;
use crate::{Config, Result};

/// A PIM device. [`Pim`](crate::Pim) checks shapes, moves operands within the host's reach,
/// applies bias and ReLU, and reports; a driver lays operands out and runs the kernel.
pub trait Driver: Send + Sync {
    /// The device whose buffers are PIM memory.
    fn device(&self) -> &Device;

    /// Its geometry and timings.
    fn config(&self) -> &Config;

    /// Keeps weights, given output by output, in PIM memory until the result is dropped.
    fn store_weights(&self, shape: WeightShape, values: Vec<f16>)
    -> Result<Box<dyn StoredWeights>>;

    /// Runs a job that is not empty, and says what its kernel cost.
    fn execute(&self, job: &Job<'_>, residence: Residence, result: &mut [f16]) -> Result<Cost>;
}

/// Weights in a driver's keeping. The driver finds its own type by upcasting to [`Any`].
pub trait StoredWeights: Any + Send + Sync {
    /// The values, output by output.
    fn values(&self) -> Result<Cow<'_, [f16]>>;
}

/// Which of an operation's data is already laid out in PIM memory, or is to stay there.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Residence {
    /// How many of the vectors, or whether the weights.
    pub operands: usize,
    /// An element-wise result. GEMV's partial sums always go to the host.
    pub result: bool,
}

/// The weights of a job.
#[derive(Clone, Copy)]
pub enum JobWeights<'a> {
    /// Values, output by output, to be placed for this job only.
    Values(&'a [f16]),
    /// Weights that the driver has stored.
    Stored(&'a dyn StoredWeights),
}

impl<'a> JobWeights<'a> {
    pub(crate) fn values(self) -> Result<Cow<'a, [f16]>> {
        match self {
            Self::Values(values) => Ok(values.into()),
            Self::Stored(stored) => stored.values(),
        }
    }
}

/// An operation with its data.
#[derive(Clone, Copy)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant explains its fields")]
pub enum Job<'a> {
    /// `second` is the other vector, the scalar alone, or empty.
    Elementwise { kind: Elementwise, first: &'a [f16], second: &'a [f16] },
    /// Each feature's four scalars `[a, b, c, d]` make `(x * a + b) * c + d`.
    BatchNorm { shape: FeatureShape, input: &'a [f16], scalars: &'a [[f16; 4]] },
    /// The input is `(matrices, batch, inputs)` and the result `(matrices, batch, outputs)`.
    Gemv { shape: WeightShape, batch: usize, weights: JobWeights<'a>, input: &'a [f16] },
    /// The result is the kernel's outputs, one after another.
    Kernel { kernel: &'a Fused, inputs: &'a [&'a [f16]] },
}

impl Job<'_> {
    /// Its shape.
    pub fn operation(&self) -> Operation {
        match *self {
            Self::Elementwise { kind, first, .. } => {
                Operation::Elementwise { kind, elements: first.len() }
            }
            Self::BatchNorm { shape, .. } => Operation::BatchNorm(shape),
            Self::Gemv { shape, batch, .. } => Operation::Gemv { weights: shape, batch },
            Self::Kernel { kernel, .. } => kernel.operation(),
        }
    }

    /// Fails unless its data, and a result of `result` elements, have the lengths of its shape.
    pub fn check(&self, result: usize) -> Result<()> {
        let sizes = self.operation().sizes().map(|size| size.try_into().unwrap_or(usize::MAX));
        match *self {
            Self::Elementwise { kind, second, .. } => {
                let scalars = matches!(kind, Elementwise::AddScalar | Elementwise::MulScalar);
                check_length("the second operand", second.len(), sizes[1] + usize::from(scalars))?;
            }
            Self::BatchNorm { shape, input, scalars } => {
                check_length("the input", input.len(), sizes[0])?;
                check_length("each parameter", scalars.len(), shape.features)?;
            }
            Self::Kernel { kernel, inputs } => {
                check_length("the list of inputs", inputs.len(), kernel.inputs)?;
                for input in inputs {
                    check_length("each input", input.len(), kernel.elements)?;
                }
            }
            Self::Gemv { weights, input, .. } => {
                if let JobWeights::Values(values) = weights {
                    check_length("the weight matrix", values.len(), sizes[0])?;
                }
                check_length("the input", input.len(), sizes[1])?;
            }
        }
        check_length("the output", result, sizes[2])
    }
}
