//! Reductions, in an order that depends only on the length, the alignment and the device.

use xpu_core::{Grid, Source};

use super::{chunk_length, text};
use crate::gpu::{Arguments, Gpu};
use crate::primitive::{NormScales, Reduce, Reduction};
use crate::{DType, Result};

const UNROLL: usize = 4;
/// No kernel's `total` is larger.
const TOTAL_BYTES: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Variant {
    kind: DType,
    reduction: Reduction,
    chunk: usize,
}

impl Variant {
    fn source(self, group: u32) -> Source {
        let Self { kind, reduction, chunk } = self;
        let text = text(group, kind, chunk, UNROLL).flag("READS_Y", reduction.reads_y());
        let sum = |text: crate::gpu::Text, term, result, outcome| {
            text.define("TERM", term).define("RESULT", result).define("OUTCOME", outcome)
        };
        let text = match reduction {
            Reduction::Dot => sum(text, "multiply(x, y)", "scalar", "t"),
            Reduction::DotConjugated => sum(text, "multiply(conjugate(x), y)", "scalar", "t"),
            Reduction::Sum => sum(text, "x", "scalar", "t"),
            Reduction::AbsoluteSum => sum(text, "from_real(magnitude(x))", "real", "real_part(t)"),
            Reduction::DotInDouble { narrowed } => {
                text.flag("IN_DOUBLE", true).define("RESULT", if narrowed { "f32" } else { "f64" })
            }
            Reduction::Norm => {
                let NormScales { least_safe_sum, up, down } = NormScales::of(kind);
                let literal =
                    |value: f64| format!("{value:e}{}", if kind.is_double() { "" } else { "f" });
                text.flag("NORM", true)
                    .define("RESULT", "real")
                    .define("LEAST_SAFE_SUM", literal(least_safe_sum))
                    .define("UP", literal(up))
                    .define("DOWN", literal(down))
            }
            Reduction::Extreme { smallest, from_one } => text
                .flag("EXTREME", true)
                .flag("SMALLEST", smallest)
                .flag("FROM_ONE", from_one)
                .define("RESULT", if from_one { "u32" } else { "u64" }),
        };
        text.source("reduce", &[include_str!("chunk.cl"), include_str!("reduce.cl")])
    }
}

pub(in crate::gpu) fn reduce(gpu: &Gpu, problem: &Reduce) -> Result<()> {
    let &Reduce { kind, reduction, x, y, addend, result } = problem;
    let variant = Variant { kind, reduction, chunk: chunk_length(kind, &[x, y]) };
    let kernel =
        |entry| gpu.fitted_kernel(&variant, entry, gpu.group_size(), |it| variant.source(it));
    let (first, group) = kernel("reduce")?;
    let rounds = x.length.div_ceil(group as usize * variant.chunk * UNROLL);
    // A few rounds of one group take less time than a second launch.
    let groups =
        if rounds <= 4 { 1 } else { rounds.min(4 * gpu.resident_items() / group as usize) };
    let partials = gpu.scratch(groups * TOTAL_BYTES)?;
    let start = || {
        let mut arguments = Arguments::default();
        arguments.index(x.length).value(addend as f32).write(result).write(partials.memory());
        arguments
    };
    let grid = Grid::linear(groups as u32, group);
    // SAFETY: these are the kernel's parameters; it keeps within the vectors and its group's total.
    unsafe { start().vector(x, false).vector(y, false).launch(gpu, &first, grid)? };
    if groups > 1 {
        let (finish, group) = kernel("finish")?;
        // SAFETY: these are the kernel's parameters, and the first launch wrote `groups` totals.
        unsafe { start().value(groups as u32).launch(gpu, &finish, Grid::linear(1, group))? };
    }
    Ok(())
}
