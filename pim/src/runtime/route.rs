//! Sending a product to `xpu-blas` instead of PIM.

use std::fmt;

use xpu_blas::{Blas, Layout, MatrixMut};
use xpu_core::{Buffer, Device, View, ViewMut, f16};

use super::{Gemm, GemmWeights, Order};
use crate::{Report, Result, WeightShape};

/// Where a product is to run. The two places round differently; [`Report::ran_on`] says which it
/// was.
#[derive(Clone, Copy, Default)]
pub enum Route<'a> {
    /// In memory.
    #[default]
    Pim,
    /// On the device of this BLAS, to which operands are copied if they are elsewhere.
    Blas(&'a Blas),
    /// On PIM if it [wins](Report::pim_wins) by predicted cycles and its `f16` sums hold, else on
    /// this BLAS.
    /// `PIM_KERNEL_TYPE=1` in the environment forces PIM, and `2` the BLAS.
    Auto(&'a Blas),
}

impl fmt::Debug for Route<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pim => f.write_str("Pim"),
            Self::Blas(blas) => write!(f, "Blas({})", blas.device().selector()),
            Self::Auto(blas) => write!(f, "Auto({})", blas.device().selector()),
        }
    }
}

impl<'a> Route<'a> {
    /// The BLAS with the prediction, unless the product is for PIM.
    pub(super) fn choose(
        self,
        predict: impl FnOnce() -> Result<Report>,
    ) -> Result<Option<(&'a Blas, Report)>> {
        Ok(match self {
            Self::Pim => None,
            Self::Blas(blas) => Some((blas, predict()?)),
            Self::Auto(blas) => match forced().trim() {
                "1" => None,
                "2" => Some((blas, predict()?)),
                _ => Some((blas, predict()?)).filter(|(_, report)| !report.pim_wins()),
            },
        })
    }

    /// The BLAS that takes over a product whose sums PIM lost.
    pub(super) fn fallback(self) -> Option<&'a Blas> {
        match self {
            Self::Auto(blas) if forced().trim() != "1" => Some(blas),
            _ => None,
        }
    }
}

fn forced() -> String {
    std::env::var("PIM_KERNEL_TYPE").unwrap_or_default()
}

/// `view` itself if `device` can use it, else a copy there, which `copy` then holds.
fn reachable<'a>(
    device: &Device,
    view: View<'a, f16>,
    copy: &'a mut Option<Buffer<f16>>,
) -> Result<View<'a, f16>> {
    if let Some(values) = view.as_host().filter(|_| device.is_host()) {
        return Ok(values.into());
    }
    if view.device() == Some(device) {
        return Ok(view);
    }
    let buffer = copy.insert(device.zeros(view.len())?);
    view.copy_to(&mut *buffer)?;
    Ok(buffer.view())
}

/// The product alone, without bias or ReLU.
pub(super) fn multiply(
    blas: &Blas,
    gemm: &Gemm<'_>,
    batch: usize,
    result: &mut [f16],
) -> Result<()> {
    let (WeightShape { matrices, outputs, inputs }, device) = (gemm.weights.shape(), blas.device());
    let stored;
    let (weights, is_input_major) = match gemm.weights {
        GemmWeights::Plain(matrix) => {
            (matrix.check().map(|()| matrix.values)?, matrix.is_input_major)
        }
        GemmWeights::Converted(weights) => {
            stored = weights.stored.values()?;
            (View::from(&*stored), false)
        }
    };
    if result.is_empty() || inputs == 0 {
        result.fill(f16::ZERO);
        return Ok(());
    }
    let [weights_copy, input_copy] = &mut [None, None];
    let (weights, input) =
        (reachable(device, weights, weights_copy)?, reachable(device, gemm.input, input_copy)?);
    // Every matrix is seen as in `W @ X`: the other way of storing it is column-major.
    let by_item = gemm.order == Order::InputTimesWeight;
    let layout = |by_column, rows, columns| {
        if by_column { (Layout::ColumnMajor, rows) } else { (Layout::RowMajor, columns) }
    };
    let operand = |values, by_column, rows, columns| {
        let (layout, leading) = layout(by_column, rows, columns);
        xpu_blas::Matrix::new(values, layout, rows, columns, leading)
            .strided_batch(matrices, rows * columns)
    };
    let (weights, input) =
        (operand(weights, is_input_major, outputs, inputs), operand(input, by_item, inputs, batch));
    let product_into = |values: ViewMut<'_, f16>| {
        let (layout, leading) = layout(by_item, outputs, batch);
        let product = MatrixMut::new(values, layout, outputs, batch, leading);
        blas.gemm(1.0, weights, input, 0.0, product.strided_batch(matrices, outputs * batch))
    };
    if device.is_host() {
        return Ok(product_into(result.into())?);
    }
    let mut product = device.zeros(result.len())?;
    product_into(product.view_mut())?;
    Ok(product.view().copy_to(result)?)
}
