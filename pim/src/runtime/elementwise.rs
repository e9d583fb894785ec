//! Operations on each element: add, multiply, ReLU, copy and batch normalisation.

use xpu_core::{View, ViewMut, f16};

use super::{BatchNorm, Pim, on_host, through_host};
use crate::driver::{Job, Residence};
use crate::kernel::LinearLayout;
use crate::{Elementwise, FeatureShape, Report, Result};

impl Pim {
    /// `output = left + right`.
    pub fn add<'a>(
        &self,
        left: impl Into<View<'a, f16>>,
        right: impl Into<View<'a, f16>>,
        output: impl Into<ViewMut<'a, f16>>,
    ) -> Result<Report> {
        self.elementwise(Elementwise::Add, left.into(), right.into(), output.into())
    }

    /// `output = left * right`.
    pub fn mul<'a>(
        &self,
        left: impl Into<View<'a, f16>>,
        right: impl Into<View<'a, f16>>,
        output: impl Into<ViewMut<'a, f16>>,
    ) -> Result<Report> {
        self.elementwise(Elementwise::Mul, left.into(), right.into(), output.into())
    }

    /// `output = input + scalar`. The scalar stays in a register.
    pub fn add_scalar<'a>(
        &self,
        input: impl Into<View<'a, f16>>,
        scalar: f16,
        output: impl Into<ViewMut<'a, f16>>,
    ) -> Result<Report> {
        self.elementwise(Elementwise::AddScalar, input.into(), (&[scalar]).into(), output.into())
    }

    /// `output = input * scalar`. The scalar stays in a register.
    pub fn mul_scalar<'a>(
        &self,
        input: impl Into<View<'a, f16>>,
        scalar: f16,
        output: impl Into<ViewMut<'a, f16>>,
    ) -> Result<Report> {
        self.elementwise(Elementwise::MulScalar, input.into(), (&[scalar]).into(), output.into())
    }

    /// Copies `input`, but turns whatever has the sign bit, -0 and such NaNs too, into +0.
    pub fn relu<'a>(
        &self,
        input: impl Into<View<'a, f16>>,
        output: impl Into<ViewMut<'a, f16>>,
    ) -> Result<Report> {
        self.elementwise(Elementwise::Relu, input.into(), (&[]).into(), output.into())
    }

    /// Copies `input` within the banks, without the host's bus.
    pub fn copy<'a>(
        &self,
        input: impl Into<View<'a, f16>>,
        output: impl Into<ViewMut<'a, f16>>,
    ) -> Result<Report> {
        self.elementwise(Elementwise::Copy, input.into(), (&[]).into(), output.into())
    }

    /// `output = (input - mean) / sqrt(variance + epsilon) * gamma + beta`, for each feature of a
    /// tensor in NCHW order.
    pub fn batch_norm<'a>(
        &self,
        input: impl Into<View<'a, f16>>,
        shape: FeatureShape,
        parameters: BatchNorm<'_>,
        output: impl Into<ViewMut<'a, f16>>,
    ) -> Result<Report> {
        let (input, output) = (input.into(), output.into());
        self.call(|| {
            // Several features have to be sorted into channels, wherever they come from.
            let residence = match shape.features {
                1 => self.residence(&[input], output.view()),
                _ => Residence::default(),
            };
            let (input, scalars) = (&on_host(input)?, &parameters.scalars(shape.features)?);
            let job = Job::BatchNorm { shape, input, scalars };
            through_host(output, |result| self.execute(&job, residence, result))
        })
    }

    fn elementwise(
        &self,
        kind: Elementwise,
        first: View<'_, f16>,
        second: View<'_, f16>,
        output: ViewMut<'_, f16>,
    ) -> Result<Report> {
        self.call(|| {
            let residence = self.residence(&[first, second], output.view());
            let job = Job::Elementwise { kind, first: &on_host(first)?, second: &on_host(second)? };
            through_host(output, |result| self.execute(&job, residence, result))
        })
    }

    /// A vector is in place if it starts on a tile, so that each block meets matching elements.
    fn residence(&self, operands: &[View<'_, f16>], output: View<'_, f16>) -> Residence {
        let tile_bytes = LinearLayout::tile(self.shared.driver.config()) * size_of::<f16>();
        let is_in_place = |view: &&View<'_, f16>| {
            view.device() == Some(self.device()) && view.byte_offset().is_multiple_of(tile_bytes)
        };
        Residence {
            operands: operands.iter().filter(is_in_place).count(),
            result: is_in_place(&&output),
        }
    }
}
