//! What PIM can do, by shape alone.

use std::fmt;

use serde::{Deserialize, Serialize};

/// An operation on each element of a vector.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Elementwise {
    /// The sum of two vectors.
    Add,
    /// The product of two vectors.
    Mul,
    /// A vector plus a scalar.
    AddScalar,
    /// A vector times a scalar.
    MulScalar,
    /// Turns whatever has the sign bit, -0 too, into +0.
    Relu,
    /// A copy.
    Copy,
}

impl Elementwise {
    /// How many vectors it reads.
    pub fn vectors(self) -> usize {
        if matches!(self, Self::Add | Self::Mul) { 2 } else { 1 }
    }
}

/// The size of some weights.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct WeightShape {
    /// Independent matrices, each with inputs of its own.
    pub matrices: usize,
    /// Values that a matrix makes: M.
    pub outputs: usize,
    /// Values that it takes: K.
    pub inputs: usize,
}

/// The size of a tensor in NCHW order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FeatureShape {
    /// N.
    pub batch: usize,
    /// C: the channels of the tensor, each with parameters of its own.
    pub features: usize,
    /// H x W.
    pub spatial: usize,
}

/// An operation without its data: all that its timing depends on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "type")]
#[non_exhaustive]
pub enum Operation {
    /// Element-wise work on vectors.
    Elementwise {
        /// What is done to each element.
        kind: Elementwise,
        /// The vectors' length.
        elements: usize,
    },
    /// Batch normalisation, for inference.
    BatchNorm(FeatureShape),
    /// Matrices times vectors.
    Gemv {
        /// The matrices.
        #[serde(flatten)]
        weights: WeightShape,
        /// Vectors for each matrix. Each takes a pass of its own over the weights.
        batch: usize,
    },
    /// A launch of a `#[kernel]`. Its timing also depends on its steps, so it cannot be estimated.
    Kernel {
        /// The items.
        elements: usize,
        /// The vectors that it reads.
        inputs: usize,
        /// The vectors that it writes.
        outputs: usize,
        /// How many times it goes over the elements.
        passes: usize,
    },
}

/// A product that cannot overflow unnoticed: no slice or memory is `u64::MAX` long.
pub(crate) fn product<const N: usize>(factors: [usize; N]) -> u64 {
    factors.into_iter().fold(1, |product, factor| product.saturating_mul(factor as u64))
}

impl WeightShape {
    pub(crate) fn elements(self) -> u64 {
        product([self.matrices, self.outputs, self.inputs])
    }
}

impl Operation {
    /// One matrix times `batch` vectors.
    pub fn gemv(outputs: usize, inputs: usize, batch: usize) -> Self {
        Self::Gemv { weights: WeightShape { matrices: 1, outputs, inputs }, batch }
    }

    /// The name of its kind.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Elementwise { kind: Elementwise::Add, .. } => "add",
            Self::Elementwise { kind: Elementwise::Mul, .. } => "mul",
            Self::Elementwise { kind: Elementwise::AddScalar, .. } => "add scalar",
            Self::Elementwise { kind: Elementwise::MulScalar, .. } => "mul scalar",
            Self::Elementwise { kind: Elementwise::Relu, .. } => "relu",
            Self::Elementwise { kind: Elementwise::Copy, .. } => "copy",
            Self::BatchNorm(_) => "bn",
            Self::Gemv { batch: 1, .. } => "gemv",
            Self::Gemv { .. } => "gemm",
            Self::Kernel { .. } => "kernel",
        }
    }

    /// The elements of its first operand, its second (or 0) and its result.
    pub(crate) fn sizes(&self) -> [u64; 3] {
        match *self {
            Self::Elementwise { kind, elements } => {
                [1, kind.vectors() - 1, 1].map(|copies| product([copies, elements]))
            }
            Self::BatchNorm(FeatureShape { batch, features, spatial }) => {
                let elements = product([batch, features, spatial]);
                [elements, product([4, features]), elements]
            }
            Self::Kernel { elements, inputs, outputs, .. } => {
                [inputs, 0, outputs].map(|copies| product([copies, elements]))
            }
            Self::Gemv { weights, batch } => [
                weights.elements(),
                product([weights.matrices, batch, weights.inputs]),
                product([weights.matrices, batch, weights.outputs]),
            ],
        }
    }

    /// Whether there is nothing to compute.
    pub(crate) fn is_empty(&self) -> bool {
        let [first, _, result] = self.sizes();
        first == 0 && !matches!(self, Self::Kernel { .. }) || result == 0
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", self.name())?;
        match *self {
            Self::Elementwise { elements, .. } | Self::Kernel { elements, .. } => {
                write!(f, "{elements}")
            }
            Self::BatchNorm(FeatureShape { batch, features, spatial }) => {
                write!(f, "{batch}x{features}x{spatial}")
            }
            Self::Gemv { weights: WeightShape { matrices, outputs, inputs }, batch } => {
                if matrices != 1 {
                    write!(f, "{matrices} of ")?;
                }
                write!(f, "{outputs}x{inputs}")?;
                if batch == 1 { Ok(()) } else { write!(f, ", batch {batch}") }
            }
        }
    }
}
