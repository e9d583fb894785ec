//! Matrix products, with bias and ReLU.

use std::borrow::Cow;

use xpu_core::{View, ViewMut, f16};

use super::loss::{all_finite, first_overflow};
use super::weights::transposed;
use super::{GemmWeights, Pim, Route, on_host, route, through_host};
use crate::driver::{Job, JobWeights, Residence};
use crate::emulator::add_bias;
use crate::error::check_length;
use crate::operation::product;
use crate::{Error, Operation, Report, Result, Unit, WeightShape};

/// Which side the weights are on, and so how a batch of inputs and outputs is stored.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Order {
    /// The input is `(batch, inputs)` and the output `(batch, outputs)`.
    #[default]
    InputTimesWeight,
    /// The input is `(inputs, batch)` and the output `(outputs, batch)`.
    WeightTimesInput,
}

#[derive(Debug, Clone, Copy)]
enum Bias<'a> {
    None,
    Values(View<'a, f16>),
    Output,
}

/// `activation(product + bias)`, for each of a stack of matrices. The batch is as large as the
/// input's length makes it.
#[derive(Debug, Clone, Copy)]
#[must_use]
pub struct Gemm<'a> {
    pub(super) weights: GemmWeights<'a>,
    pub(super) input: View<'a, f16>,
    pub(super) order: Order,
    bias: Bias<'a>,
    relu: bool,
    route: Route<'a>,
}

impl<'a> Gemm<'a> {
    /// The product alone, on PIM, with a row of the input for each item of the batch.
    pub fn new(weights: impl Into<GemmWeights<'a>>, input: impl Into<View<'a, f16>>) -> Self {
        let (weights, input) = (weights.into(), input.into());
        Self {
            weights,
            input,
            order: Order::default(),
            bias: Bias::None,
            relu: false,
            route: Route::Pim,
        }
    }

    /// Chooses how the input and the output are stored.
    pub fn order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    /// Adds `bias`: a value for each element of the output, for each output of each matrix, or
    /// for each output.
    pub fn bias(self, bias: impl Into<View<'a, f16>>) -> Self {
        Self { bias: Bias::Values(bias.into()), ..self }
    }

    /// Takes what the output holds as the bias.
    pub fn accumulate(self) -> Self {
        Self { bias: Bias::Output, ..self }
    }

    /// Turns results below zero into +0, last of all.
    pub fn relu(self) -> Self {
        Self { relu: true, ..self }
    }

    /// Chooses where the product runs.
    pub fn route(self, route: Route<'a>) -> Self {
        Self { route, ..self }
    }

    fn residence(&self) -> Residence {
        let is_converted = matches!(self.weights, GemmWeights::Converted(_));
        Residence { operands: is_converted.into(), result: false }
    }

    /// The batch that the lengths agree on.
    fn batch(&self, output: usize) -> Result<usize> {
        let WeightShape { matrices, outputs, inputs } = self.weights.shape();
        let (input, each) = (self.input.len() as u64, product([matrices, inputs]));
        if !input.is_multiple_of(each) {
            return Err(Error::Shape(format!(
                "the input has {input} elements, which is not a multiple of {matrices} x {inputs}, \
                 the weights' matrices times their inputs"
            )));
        }
        let from_output = || (output as u64).checked_div(product([matrices, outputs]));
        let batch = input.checked_div(each).or_else(from_output).unwrap_or(0) as usize;
        let expected = product([matrices, batch, outputs]).try_into().unwrap_or(usize::MAX);
        check_length("the output", output, expected).map(|()| batch)
    }

    /// The bias for each element of `output`.
    fn full_bias(&self, batch: usize, output: View<'_, f16>) -> Result<Option<Cow<'a, [f16]>>> {
        let WeightShape { matrices, outputs, .. } = self.weights.shape();
        let bias = match self.bias {
            Bias::None => return Ok(None),
            Bias::Output => return Ok(Some(output.to_vec()?.into())),
            Bias::Values(bias) if bias.len() == output.len() => return on_host(bias).map(Some),
            Bias::Values(bias) => on_host(bias)?,
        };
        if bias.len() != outputs && bias.len() as u64 != product([matrices, outputs]) {
            return Err(Error::Shape(format!(
                "the bias has {} elements; it needs {outputs}, one for each output, or {}, one for \
                 each element of the result",
                bias.len(),
                output.len()
            )));
        }
        let mut full = Vec::with_capacity(output.len());
        for bias in bias.chunks(outputs.max(1)).cycle().take(matrices) {
            match self.order {
                Order::InputTimesWeight => (0..batch).for_each(|_| full.extend_from_slice(bias)),
                Order::WeightTimesInput => {
                    full.extend(bias.iter().flat_map(|&it| std::iter::repeat_n(it, batch)));
                }
            }
        }
        Ok(Some(full.into()))
    }

    fn has_finite_operands(&self) -> Result<bool> {
        let weights = match self.weights {
            GemmWeights::Plain(matrix) => on_host(matrix.values)?,
            GemmWeights::Converted(weights) => weights.stored.values()?,
        };
        Ok(all_finite(&weights) && all_finite(&on_host(self.input)?))
    }
}

impl Pim {
    /// `output = weights * input`.
    pub fn gemv<'a>(
        &self,
        weights: impl Into<GemmWeights<'a>>,
        input: impl Into<View<'a, f16>>,
        output: impl Into<ViewMut<'a, f16>>,
    ) -> Result<Report> {
        self.gemm(Gemm::new(weights, input), output)
    }

    /// Computes `gemm` into `output`.
    pub fn gemm<'a>(&self, gemm: Gemm<'_>, output: impl Into<ViewMut<'a, f16>>) -> Result<Report> {
        let output = output.into();
        self.call(|| {
            let batch = gemm.batch(output.len())?;
            let bias = gemm.full_bias(batch, output.view())?;
            let operation = Operation::Gemv { weights: gemm.weights.shape(), batch };
            let predict = || self.estimator().predict(operation, gemm.residence());
            let elsewhere = gemm.route.choose(predict)?;
            through_host(output, |result| {
                let in_blas = |blas, predicted, result: &mut [f16]| {
                    route::multiply(blas, &gemm, batch, result)?;
                    Ok(Report { ran_on: Unit::Blas, ..predicted })
                };
                let report = match elsewhere {
                    Some((blas, predicted)) => in_blas(blas, predicted, result),
                    None => match (self.product(&gemm, batch, result), gemm.route.fallback()) {
                        (Err(Error::LostSum { .. }), Some(blas)) => {
                            in_blas(blas, predict()?, result)
                        }
                        (outcome, _) => outcome,
                    },
                }?;
                self.finish(&gemm, bias.as_deref(), operation, result).map(|()| report)
            })
        })
    }

    /// What the host does to the product.
    fn finish(
        &self,
        gemm: &Gemm<'_>,
        bias: Option<&[f16]>,
        operation: Operation,
        result: &mut [f16],
    ) -> Result<()> {
        if let Some(bias) = bias {
            add_bias(result, bias);
        }
        if let Some(index) = first_overflow(result, |at| bias.is_none_or(|it| it[at].is_finite()))
            && gemm.has_finite_operands()?
        {
            self.judge(Err(Error::Overflow { operation, index }))?;
        }
        if gemm.relu {
            result.iter_mut().for_each(|it| *it = if *it < f16::ZERO { f16::ZERO } else { *it });
        }
        Ok(())
    }

    fn product(&self, gemm: &Gemm<'_>, batch: usize, result: &mut [f16]) -> Result<Report> {
        let shape = gemm.weights.shape();
        let values;
        let weights = match gemm.weights {
            GemmWeights::Plain(matrix) => {
                values = matrix.by_output()?;
                JobWeights::Values(&values)
            }
            GemmWeights::Converted(weights) if weights.device == *self.device() => {
                JobWeights::Stored(weights.stored.as_ref())
            }
            GemmWeights::Converted(_) => {
                let problem = "the weights were converted on another PIM device; convert them here";
                return Err(xpu_core::Error::Invalid(problem.to_owned()).into());
            }
        };
        let by_column = gemm.order == Order::WeightTimesInput && batch > 1;
        let mut input = on_host(gemm.input)?;
        if by_column {
            input = transposed(input, shape.inputs, batch);
        }
        let job = Job::Gemv { shape, batch, weights, input: &input };
        let report = self.execute(&job, gemm.residence(), result)?;
        if by_column {
            let by_output = transposed(Cow::Borrowed(result), batch, shape.outputs).into_owned();
            result.copy_from_slice(&by_output);
        }
        Ok(report)
    }
}
