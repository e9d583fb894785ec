//! `xpu pim run`: an operation on `.npy` files.

use std::path::PathBuf;

use clap::{Args, Subcommand, ValueEnum};
use xpu::blas::Blas;
use xpu::f16;
use xpu::pim::{BatchNorm, Emulator, FeatureShape, Gemm, Matrix, Order, Pim, Report, Route};

use super::array::{self, Array};
use super::{Common, profile, show};
use crate::failure::Failure;
use crate::output;

/// Run an operation on float16 .npy files, with the hardware's rounding, and give its cycles
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    operation: Operation,
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    profile: profile::Outputs,
    /// Write the requests as fmtd16.dat and fmtd32.dat in this folder
    #[arg(long, global = true, value_name = "DIR")]
    trace_dir: Option<PathBuf>,
    /// Run every command in the interpreter: the same results, more slowly
    #[arg(long, global = true)]
    interpret: bool,
    /// Keep the hardware's result where it overflowed or a sum lost its terms
    #[arg(long, global = true)]
    unchecked: bool,
}

const EXAMPLES: &str = "\
Examples:
  xpu pim run gemv --weight W.npy --input X.npy --output Y.npy
  xpu pim run gemm --order i_x_w --weight W.npy --input X.npy --bias B.npy --relu --output Y.npy
  xpu pim run add --input A.npy --input B.npy --output C.npy --trace-dir trace
  xpu pim run mul --input A.npy --scalar 0.5 --output C.npy
  xpu pim run relu --input A.npy --output C.npy
  xpu pim run bn --input X.npy --mean M.npy --variance V.npy --gamma G.npy --beta B.npy --output Y.npy";

#[derive(Subcommand)]
enum Operation {
    /// Weights times a vector, or times each of a batch, with bias and ReLU
    #[command(visible_alias = "gemm", after_help = EXAMPLES)]
    Gemv(Product),
    /// The sum of two arrays of one shape, or of an array and a scalar
    #[command(after_help = EXAMPLES)]
    Add(Binary),
    /// The product of two arrays of one shape, or of an array and a scalar
    #[command(after_help = EXAMPLES)]
    Mul(Binary),
    /// ReLU of an array
    #[command(after_help = EXAMPLES)]
    Relu(Files),
    /// A copy within the banks
    #[command(after_help = EXAMPLES)]
    Copy(Files),
    /// Batch normalisation of an array of shape (N, C, ...)
    #[command(after_help = EXAMPLES)]
    Bn(Normalization),
}

#[derive(Args)]
struct Files {
    /// The input
    #[arg(short, long, value_name = "FILE")]
    input: PathBuf,
    /// Where to write the result
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

#[derive(Args)]
struct Binary {
    /// An operand; give two, or one and --scalar
    #[arg(short, long, value_name = "FILE", required = true, num_args = 1..=2)]
    input: Vec<PathBuf>,
    /// The second operand, rounded to float16
    #[arg(long, allow_negative_numbers = true)]
    scalar: Option<f64>,
    /// Where to write the result
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

#[derive(Args)]
struct Normalization {
    #[command(flatten)]
    files: Files,
    /// The mean of each of the C channels
    #[arg(long, value_name = "FILE")]
    mean: PathBuf,
    /// Their variances
    #[arg(long, value_name = "FILE")]
    variance: PathBuf,
    /// Their factors
    #[arg(long, value_name = "FILE")]
    gamma: PathBuf,
    /// Their last terms
    #[arg(long, value_name = "FILE")]
    beta: PathBuf,
    /// Added to each variance
    #[arg(long, default_value = "1e-5")]
    epsilon: f64,
}

#[derive(Args)]
struct Product {
    /// The weights; leading axes, which the input must share, stack independent matrices
    #[arg(short, long, value_name = "FILE")]
    weight: PathBuf,
    #[command(flatten)]
    files: Files,
    /// What is multiplied
    #[arg(long, value_enum, ignore_case = true, default_value = "linear")]
    order: Formula,
    /// Added to the product: shaped like it, or a vector with a value for each output
    #[arg(long, value_name = "FILE")]
    bias: Option<PathBuf>,
    /// Apply ReLU last
    #[arg(long)]
    relu: bool,
    /// Where to run; xpu-blas sums in f32, so its results differ in the last bits
    #[arg(long, value_enum, ignore_case = true, default_value = "pim")]
    route: Destination,
    /// The device for xpu-blas [default: XPU_DEVICE, else the fastest]
    #[arg(long, value_name = "DEVICE")]
    blas_device: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Formula {
    /// X @ W.T: W is (outputs, inputs), X (inputs) or (batch, inputs)
    Linear,
    /// X @ W: W is (inputs, outputs), X (batch, inputs)
    #[value(name = "i_x_w", alias = "i-x-w")]
    InputTimesWeight,
    /// W @ X: W is (outputs, inputs), X (inputs, batch)
    #[value(name = "w_x_i", alias = "w-x-i")]
    WeightTimesInput,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Destination {
    /// In memory
    Pim,
    /// In xpu-blas
    Blas,
    /// Where fewer cycles are predicted, with the weights taken as in place
    Auto,
}

impl Arguments {
    pub fn run(self) -> Result<(), Failure> {
        let emulator = Emulator::new(self.common.config()?)?;
        let mut pim =
            Pim::with_driver(if self.interpret { emulator.interpreted() } else { emulator })?;
        if let Some(folder) = self.trace_dir {
            pim = pim.tracing_to(folder);
        }
        if self.unchecked {
            pim = pim.unchecked();
        }
        pim.start_profile();
        let report = match self.operation {
            Operation::Gemv(product) => product.run(&pim),
            Operation::Add(binary) => {
                binary.run(|a, b, out| pim.add(a, b, out), |a, b, out| pim.add_scalar(a, b, out))
            }
            Operation::Mul(binary) => {
                binary.run(|a, b, out| pim.mul(a, b, out), |a, b, out| pim.mul_scalar(a, b, out))
            }
            Operation::Relu(files) => files.map(|input, out| Ok(pim.relu(input.values(), out)?)),
            Operation::Copy(files) => files.map(|input, out| Ok(pim.copy(input.values(), out)?)),
            Operation::Bn(normalization) => normalization.run(&pim),
        }?;
        self.profile.write(|| Ok(pim.finish_profile()))?;
        if self.common.json { output::json(&report) } else { output::text(show::report(&report)) }
    }
}

impl Files {
    /// Makes an output with the input's shape.
    fn map(
        &self,
        operation: impl FnOnce(&Array, &mut [f16]) -> Result<Report, Failure>,
    ) -> Result<Report, Failure> {
        let input = Array::read(&self.input)?;
        let mut result = array::zeros(&input.shape)?;
        let report = operation(&input, &mut result)?;
        array::write(&self.output, &input.shape, &result).map(|()| report)
    }
}

impl Binary {
    fn run(
        self,
        vectors: impl FnOnce(&[f16], &[f16], &mut [f16]) -> xpu::pim::Result<Report>,
        with_scalar: impl FnOnce(&[f16], f16, &mut [f16]) -> xpu::pim::Result<Report>,
    ) -> Result<Report, Failure> {
        let files = Files { input: self.input[0].clone(), output: self.output };
        match (&self.input[1..], self.scalar) {
            ([], Some(scalar)) if scalar.is_finite() && f16::from_f64(scalar).is_infinite() => Err(
                Failure::usage(format!("--scalar {scalar} is beyond float16, which ends at 65504")),
            ),
            ([], Some(scalar)) => {
                files.map(|input, out| Ok(with_scalar(input.values(), f16::from_f64(scalar), out)?))
            }
            ([second], None) => files.map(|first, out| {
                let second = Array::read(second)?;
                if first.shape != second.shape {
                    return Err(Failure::usage(format!(
                        "{first} and {second}; they must be equal"
                    )));
                }
                Ok(vectors(first.values(), second.values(), out)?)
            }),
            _ => Err(Failure::usage("give two --input files, or one and --scalar")),
        }
    }
}

impl Normalization {
    fn run(self, pim: &Pim) -> Result<Report, Failure> {
        self.files.map(|input, result| {
            let shape = match input.shape[..] {
                [batch, features, ref rest @ ..] => {
                    FeatureShape { batch, features, spatial: rest.iter().product() }
                }
                _ => FeatureShape { batch: 1, features: 1, spatial: result.len() },
            };
            let read = |path: &PathBuf| {
                let parameter = Array::read(path)?;
                if parameter.values().len() == shape.features {
                    return Ok(parameter);
                }
                let channels = shape.features;
                Err(Failure::usage(format!(
                    "{input}, with {channels} channels on its second axis, but {parameter}"
                )))
            };
            let arrays =
                [read(&self.mean)?, read(&self.variance)?, read(&self.gamma)?, read(&self.beta)?];
            let [mean, variance, gamma, beta] = arrays.each_ref().map(Array::values);
            let parameters = BatchNorm { mean, variance, gamma, beta, epsilon: self.epsilon };
            Ok(pim.batch_norm(input.values(), shape, parameters, result)?)
        })
    }
}

impl Product {
    fn run(self, pim: &Pim) -> Result<Report, Failure> {
        let (weights, input) = (Array::read(&self.weight)?, Array::read(&self.files.input)?);
        let [ref stack @ .., rows, columns] = weights.shape[..] else {
            return Err(Failure::usage(format!("{weights}; weights need two axes")));
        };
        let (matrix, inputs, outputs) = match self.order {
            Formula::InputTimesWeight => {
                (Matrix::input_major(weights.values(), rows, columns), rows, columns)
            }
            _ => (Matrix::output_major(weights.values(), rows, columns), columns, rows),
        };
        // A column vector can only mean one thing, whatever the order.
        let is_column = inputs != 1 && input.shape.strip_prefix(stack) == Some(&[inputs, 1]);
        let by_column =
            self.order == Formula::WeightTimesInput || self.order == Formula::Linear && is_column;
        let axis = match input.shape.strip_prefix(stack) {
            Some([_, _]) if by_column => Some(input.shape.len() - 2),
            Some([_]) => Some(input.shape.len() - 1),
            Some([_, ..]) if !by_column => Some(input.shape.len() - 1),
            _ => None,
        };
        let Some(axis) = axis.filter(|&axis| input.shape[axis] == inputs) else {
            let form =
                if by_column { format!("[{inputs}, batch]") } else { format!("[batch, {inputs}]") };
            let stacked =
                if stack.is_empty() { String::new() } else { format!(" after the axes {stack:?}") };
            return Err(Failure::usage(format!(
                "{weights}, which takes an input of [{inputs}] or {form}{stacked}, but {input}; \
                 --order chooses other layouts"
            )));
        };
        let mut shape = input.shape.clone();
        shape[axis] = outputs;

        let order = if by_column { Order::WeightTimesInput } else { Order::InputTimesWeight };
        let mut gemm =
            Gemm::new(matrix.stacked(stack.iter().product()), input.values()).order(order);
        let bias = self.bias.as_deref().map(Array::read).transpose()?;
        if let Some(bias) = &bias {
            // As NumPy would spread it over the batch, or over the stack too.
            let spread = |kept: usize| {
                let extent =
                    |(index, &extent)| if index < kept || index == axis { extent } else { 1 };
                shape.iter().enumerate().map(extent).collect()
            };
            let trim =
                |shape: Vec<usize>| shape.into_iter().skip_while(|&it| it == 1).collect::<Vec<_>>();
            let fitting = [shape.clone(), spread(stack.len()), spread(0)].map(trim);
            if bias.shape != [outputs] && !fitting.contains(&trim(bias.shape.clone())) {
                return Err(Failure::usage(format!("{bias}; it must be [{outputs}] or {shape:?}")));
            }
            gemm = gemm.bias(bias.values());
        }
        let device = || self.blas_device.as_deref().map_or_else(xpu::default_device, xpu::open);
        let blas;
        if self.route != Destination::Pim {
            blas = Blas::new(&device()?.queue()).map_err(Failure::usage)?;
            gemm = gemm.route(if self.route == Destination::Auto {
                Route::Auto(&blas)
            } else {
                Route::Blas(&blas)
            });
        }
        let mut result = array::zeros(&shape)?;
        let report = pim.gemm(if self.relu { gemm.relu() } else { gemm }, &mut result)?;
        array::write(&self.files.output, &shape, &result).map(|()| report)
    }
}
