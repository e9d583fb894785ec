//! Weights as the caller has them, and as PIM keeps them.

use std::borrow::Cow;
use std::fmt;

use xpu_core::host::Executor;
use xpu_core::{Device, View, f16};

use super::{Pim, on_host};
use crate::address::{AddressMap, LANES};
use crate::driver::StoredWeights;
use crate::error::check_length;
use crate::kernel::GemvLayout;
use crate::{Config, Result, WeightShape};

/// Weights in an ordinary buffer or slice.
#[derive(Debug, Clone, Copy)]
pub struct Matrix<'a> {
    pub(super) values: View<'a, f16>,
    pub(super) shape: WeightShape,
    pub(super) is_input_major: bool,
}

impl<'a> Matrix<'a> {
    /// A row for each output, as in `W @ x` and PyTorch's `Linear`.
    pub fn output_major(values: impl Into<View<'a, f16>>, outputs: usize, inputs: usize) -> Self {
        let shape = WeightShape { matrices: 1, outputs, inputs };
        Self { values: values.into(), shape, is_input_major: false }
    }

    /// A row for each input, as in `x @ W`.
    pub fn input_major(values: impl Into<View<'a, f16>>, inputs: usize, outputs: usize) -> Self {
        Self { is_input_major: true, ..Self::output_major(values, outputs, inputs) }
    }

    /// Says that the values are so many `matrices`, one after another, each with its own inputs.
    #[must_use]
    pub fn stacked(mut self, matrices: usize) -> Self {
        self.shape.matrices = matrices;
        self
    }

    pub(super) fn check(&self) -> Result<()> {
        let expected = self.shape.elements().try_into().unwrap_or(usize::MAX);
        check_length("the weight matrix", self.values.len(), expected)
    }

    /// The values in host memory, output by output.
    pub(super) fn by_output(&self) -> Result<Cow<'a, [f16]>> {
        self.check()?;
        let (values, WeightShape { outputs, inputs, .. }) = (on_host(self.values)?, self.shape);
        Ok(if self.is_input_major { transposed(values, inputs, outputs) } else { values })
    }
}

/// Transposes each of a stack of `rows` x `columns` matrices.
pub(super) fn transposed(values: Cow<'_, [f16]>, rows: usize, columns: usize) -> Cow<'_, [f16]> {
    /// A cache line of elements.
    const BLOCK: usize = 32;
    const ELEMENTS_PER_THREAD: usize = 1 << 15;
    if values.is_empty() || rows == 1 || columns == 1 {
        return values;
    }
    let mut result = vec![f16::ZERO; values.len()];
    let matrices = result.chunks_mut(rows * columns).zip(values.chunks(rows * columns));
    let strips = matrices.flat_map(|(result, matrix)| {
        result.chunks_mut(BLOCK * rows).enumerate().map(move |strip| (matrix, strip))
    });
    let transpose = |(matrix, (strip, result)): (&[f16], (usize, &mut [f16]))| {
        // Through a block of its own, since rows a power of two apart share cache sets.
        let (width, mut block) = (result.len() / rows, [[f16::ZERO; BLOCK]; BLOCK]);
        for (index, source) in matrix.chunks(BLOCK * columns).enumerate() {
            for (to, row) in block.iter_mut().zip(source.chunks(columns)) {
                to[..width].copy_from_slice(&row[strip * BLOCK..][..width]);
            }
            for (column, row) in result.chunks_mut(rows).enumerate().take(BLOCK) {
                row[index * BLOCK..]
                    .iter_mut()
                    .zip(&block)
                    .for_each(|(to, from)| *to = from[column]);
            }
        }
    };
    let threads = values.len() / ELEMENTS_PER_THREAD;
    Executor::with_at_most(threads, || Executor::shared().for_each_of(strips, transpose));
    result.into()
}

/// Weights that have been laid out in PIM memory, which they hold until they are dropped.
pub struct Weights {
    pub(super) stored: Box<dyn StoredWeights>,
    pub(super) device: Device,
    shape: WeightShape,
    config: Config,
}

impl Weights {
    /// Their size.
    pub fn shape(&self) -> WeightShape {
        self.shape
    }

    /// Their rows of the banks, padding included, as a GPU addresses them. For one matrix this is
    /// the buffer that PIMLibrary's `PimConvertGemmWeight` makes.
    pub fn to_image(&self) -> Result<Vec<f16>> {
        let WeightShape { outputs, inputs, .. } = self.shape;
        let layout = GemvLayout::new(&self.config, self.shape);
        let elements = layout.weight_rows() as u64 * self.config.row_bytes() / 2;
        let mut image = vec![f16::ZERO; elements as usize];
        for (row, values) in self.stored.values()?.chunks(inputs.max(1)).enumerate() {
            for (burst, values) in values.chunks(LANES).enumerate() {
                let location = layout.weights(row / outputs, row % outputs, burst);
                let start = AddressMap::Vega20.address(&self.config, location) / 2;
                image[start as usize..][..values.len()].copy_from_slice(values);
            }
        }
        Ok(image)
    }
}

impl fmt::Debug for Weights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Weights({:?} on {})", self.shape, self.device.selector())
    }
}

/// The weights of a product: a [`Matrix`] or `&`[`Weights`].
#[derive(Debug, Clone, Copy)]
pub enum GemmWeights<'a> {
    /// Placed in PIM memory anew by each call.
    Plain(Matrix<'a>),
    /// In place already.
    Converted(&'a Weights),
}

impl GemmWeights<'_> {
    pub(super) fn shape(&self) -> WeightShape {
        match self {
            Self::Plain(matrix) => matrix.shape,
            Self::Converted(weights) => weights.shape,
        }
    }
}

impl<'a> From<Matrix<'a>> for GemmWeights<'a> {
    fn from(matrix: Matrix<'a>) -> Self {
        Self::Plain(matrix)
    }
}

impl<'a> From<&'a Weights> for GemmWeights<'a> {
    fn from(weights: &'a Weights) -> Self {
        Self::Converted(weights)
    }
}

impl Pim {
    /// Lays weights out in PIM memory, once for any number of products.
    pub fn convert_weights(&self, matrix: Matrix<'_>) -> Result<Weights> {
        xpu_core::refuse_while_recording("a PIM operation")?;
        let (driver, shape) = (&self.shared.driver, matrix.shape);
        let stored = driver.store_weights(shape, matrix.by_output()?.into_owned())?;
        Ok(Weights {
            stored,
            device: self.device().clone(),
            shape,
            config: driver.config().clone(),
        })
    }
}
