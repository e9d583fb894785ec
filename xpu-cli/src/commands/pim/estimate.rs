//! `xpu pim estimate`: cycles from shapes alone.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use serde::Serialize;
use xpu::pim::transformer::{DecodeStep, Transformer};
use xpu::pim::{Elementwise, Estimator, FeatureShape, Operation, Report, WeightShape};
use xpu_bench::results::{table, units};

use super::{Common, SMALL_FILE, parse_file, profile, show};
use crate::failure::Failure;
use crate::output;

/// Give an operation's cycles on PIM and on the host, without data
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    subject: Subject,
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    profile: profile::Outputs,
}

const EXAMPLES: &str = "\
Examples:
  xpu pim estimate gemv --outputs 4096 --inputs 4096 --json
  xpu pim estimate gemv --outputs 512..8192 --inputs 4096 --batch 1,2,3
  xpu pim estimate add --elements 1048576 --config study.toml
  xpu pim estimate model config.json --context 2048

A size may be a list, or a range FIRST..LAST that doubles; every combination is estimated.";

#[derive(Subcommand)]
enum Subject {
    /// Matrices times vectors
    #[command(visible_alias = "gemm", after_help = EXAMPLES)]
    Gemv {
        /// M: values that a matrix makes
        #[arg(long, value_parser = sizes)]
        outputs: Sizes,
        /// K: values that it takes
        #[arg(long, value_parser = sizes)]
        inputs: Sizes,
        /// Vectors for each matrix
        #[arg(long, value_parser = sizes, default_value = "1")]
        batch: Sizes,
        /// Independent matrices
        #[arg(long, value_parser = sizes, default_value = "1")]
        matrices: Sizes,
    },
    /// The sum of two vectors
    Add(Binary),
    /// The product of two vectors
    Mul(Binary),
    /// ReLU of a vector
    Relu(Unary),
    /// A copy within the banks
    Copy(Unary),
    /// Batch normalisation of an NCHW tensor
    #[command(after_help = "Example:\n  xpu pim estimate bn --features 64 --spatial 12544")]
    Bn {
        /// C
        #[arg(long, value_parser = sizes, default_value = "1")]
        features: Sizes,
        /// H x W
        #[arg(long, value_parser = sizes, visible_alias = "elements")]
        spatial: Sizes,
        /// N
        #[arg(long, value_parser = sizes, default_value = "1")]
        batch: Sizes,
    },
    /// Which layers of a transformer's decode step gain from PIM
    #[command(visible_alias = "transformer", after_help = EXAMPLES)]
    Model {
        /// The model's config.json, in Hugging Face's format
        file: PathBuf,
        /// Sequences decoded together
        #[arg(long, value_parser = size, default_value = "1")]
        batch: usize,
        /// Tokens in each sequence's cache
        #[arg(long, value_parser = size, default_value = "1024")]
        context: usize,
    },
}

#[derive(Args)]
#[command(after_help = EXAMPLES)]
struct Unary {
    /// The length of the vectors
    #[arg(long, value_parser = sizes)]
    elements: Sizes,
}

#[derive(Args)]
struct Binary {
    #[command(flatten)]
    vector: Unary,
    /// The second operand is a scalar
    #[arg(long)]
    scalar: bool,
}

#[derive(Clone)]
struct Sizes(Vec<usize>);

const MOST_COMBINATIONS: usize = 10_000;

fn size(text: &str) -> Result<usize, String> {
    let size = text.trim().replace('_', "").parse().ok().filter(|&size| size > 0);
    size.ok_or_else(|| format!("`{text}` is not a whole number from 1 to {}", usize::MAX))
}

fn sizes(text: &str) -> Result<Sizes, String> {
    let mut sizes = Vec::new();
    for item in text.split(',') {
        if item.len() > 1 && item.starts_with('0') {
            return Err(
                "commas separate the sizes of a sweep; write 1000000 or 1_000_000".to_owned()
            );
        }
        let (first, last) = item.split_once("..").unwrap_or((item, item));
        let (first, last) = (size(first)?, size(last)?);
        if first > last {
            return Err(format!("the range {item} runs backwards"));
        }
        let doubling = std::iter::successors(Some(first), |size| size.checked_mul(2));
        sizes.extend(doubling.take_while(|&size| size < last).chain([last]));
    }
    Ok(Sizes(sizes))
}

/// An operation for each choice of one size from every axis.
fn combinations<const N: usize>(
    axes: [Sizes; N],
    operation: impl Fn([usize; N]) -> Operation,
) -> Result<Vec<Operation>, Failure> {
    let count = axes.iter().fold(1usize, |count, axis| count.saturating_mul(axis.0.len()));
    if count > MOST_COMBINATIONS {
        return Err(Failure::usage(format!(
            "the sweep has {count} shapes; the most is {MOST_COMBINATIONS}"
        )));
    }
    let choice = |mut number: usize| {
        operation(axes.each_ref().map(|Sizes(sizes)| {
            let size = sizes[number % sizes.len()];
            number /= sizes.len();
            size
        }))
    };
    Ok((0..count).map(choice).collect())
}

#[derive(Serialize)]
struct Sweep {
    results: Vec<Report>,
}

impl Arguments {
    pub fn run(self) -> Result<(), Failure> {
        let estimator = Estimator::new(self.common.config()?)?;
        let elementwise = |kind, Unary { elements }| {
            combinations([elements], |[elements]| Operation::Elementwise { kind, elements })
        };
        let operations = match self.subject {
            Subject::Gemv { outputs, inputs, batch, matrices } => combinations(
                [batch, inputs, outputs, matrices],
                |[batch, inputs, outputs, matrices]| Operation::Gemv {
                    weights: WeightShape { matrices, outputs, inputs },
                    batch,
                },
            ),
            Subject::Add(Binary { vector, scalar: false }) => elementwise(Elementwise::Add, vector),
            Subject::Add(Binary { vector, .. }) => elementwise(Elementwise::AddScalar, vector),
            Subject::Mul(Binary { vector, scalar: false }) => elementwise(Elementwise::Mul, vector),
            Subject::Mul(Binary { vector, .. }) => elementwise(Elementwise::MulScalar, vector),
            Subject::Relu(vector) => elementwise(Elementwise::Relu, vector),
            Subject::Copy(vector) => elementwise(Elementwise::Copy, vector),
            Subject::Bn { features, spatial, batch } => {
                combinations([spatial, features, batch], |[spatial, features, batch]| {
                    Operation::BatchNorm(FeatureShape { batch, features, spatial })
                })
            }
            Subject::Model { file, batch, context } => {
                let model = parse_file(&file, SMALL_FILE, Transformer::from_json)?;
                let step = model.decode_step(&estimator, batch, context)?;
                self.profile.write(|| Ok(step.profile()?))?;
                return if self.common.json {
                    output::json(&step)
                } else {
                    output::text(layers(&step))
                };
            }
        }?;
        let results = estimator.estimate_all(&operations)?;
        self.profile.write(|| Ok(results.iter().copied().collect()))?;
        match (&results[..], self.common.json) {
            ([report], true) => output::json(report),
            ([report], false) => output::text(show::report(report)),
            (_, true) => output::json(&Sweep { results }),
            (_, false) => {
                let rows: Vec<_> = results.iter().map(show::cells).collect();
                output::text(format!(
                    "{}\n\n{}",
                    table(&show::COLUMNS, &rows).trim_end(),
                    show::LEGEND
                ))
            }
        }
    }
}

fn layers(step: &DecodeStep) -> String {
    let rows: Vec<_> = (step.layers.iter())
        .map(|it| {
            [vec![it.name.to_owned(), it.count.to_string()], show::cells(&it.report)].concat()
        })
        .collect();
    let totals = [
        ("all on the host", step.host_cycles),
        ("all on PIM", step.pim_cycles),
        ("each where it is faster", step.best_cycles),
    ];
    let totals = totals.map(|(name, cycles)| {
        vec![name.to_owned(), cycles.to_string(), show::ratio(step.host_cycles, cycles)]
    });
    let [needed, heap] = [step.needed_bytes, step.heap_bytes].map(|it| units::bytes(it as f64));
    let verdict = match step.fits {
        true => "They fit.",
        false => {
            "They DO NOT FIT, and the cycles assume that they do; --config sets `channels` and `heap_mib`."
        }
    };
    format!(
        "{}\n\n{}\n\nThe weights and the cache take {needed} with their padding, and PIM has {heap}.\n{verdict}\n\n{}",
        table(&[&["Layer", "Runs"], &show::COLUMNS[..]].concat(), &rows).trim_end(),
        table(&["One decode step", "Cycles", "Speed-up"], &totals).trim_end(),
        show::LEGEND
    )
}
