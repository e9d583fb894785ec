//! Scaled copies of matrices.

use xpu_core::Grid;

use super::{Arguments, Gpu, Text};
use crate::primitive::{Operand, Structure, Transfer, Triangle};
use crate::{DType, Result, c64};

const TILE: usize = 32;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Variant {
    kind: DType,
    structure: Structure,
    transposed: bool,
    conjugated: bool,
    in_place: bool,
    bias: bool,
    relu: bool,
}

impl Gpu {
    /// Copies a dense matrix that is not empty.
    pub(crate) fn copy(&self, kind: DType, from: Operand, to: Operand, batch: usize) -> Result<()> {
        self.run_transfer(&Transfer::new(kind, c64::ONE, from, to, batch))
    }

    pub(super) fn run_transfer(&self, problem: &Transfer) -> Result<()> {
        let &Transfer { kind, alpha, to, epilogue, batch, .. } = problem;
        let from = problem.from.unwrap_or(to);
        let variant = Variant {
            kind,
            structure: to.structure,
            transposed: from.transposed && alpha != c64::ZERO,
            conjugated: from.conjugated && alpha != c64::ZERO,
            in_place: problem.from.is_none(),
            bias: epilogue.bias.is_some(),
            relu: epilogue.relu,
        };
        let (kernel, group) =
            self.fitted_kernel(&variant, "transfer", self.group_size(), |group| {
                Text::new(kind)
                    .define("GROUP", group)
                    .flag("UPPER", variant.structure.triangle() == Some(Triangle::Upper))
                    .flag("LOWER", variant.structure.triangle() == Some(Triangle::Lower))
                    .flag("HERMITIAN", matches!(variant.structure, Structure::Hermitian(_)))
                    .flag("TRANSPOSED", variant.transposed)
                    .flag("CONJUGATED", variant.conjugated)
                    .flag("IN_PLACE", variant.in_place)
                    .flag("BIAS", variant.bias)
                    .flag("RELU", variant.relu)
                    .source("transfer", &[include_str!("transfer.cl")])
            })?;
        let tiles = to.rows.div_ceil(TILE) * to.columns.div_ceil(TILE) * batch;
        let (bias, per_row) = match epilogue.bias {
            Some(bias) => (bias.memory.skip(bias.offset * kind.size())?, bias.per_row),
            None => (from.memory, false),
        };
        let mut arguments = Arguments::default();
        arguments.index(to.rows).index(to.columns).index(tiles).scalar(kind, alpha);
        arguments.read(from.start(kind)?).index(from.ld).step(from.step, from.memory);
        arguments.write(to.start(kind)?).index(to.ld).step(to.step, to.memory);
        arguments.read(bias).index(per_row.into()).index((!per_row).into());
        // SAFETY: these are the kernel's parameters, and it keeps within the checked operands.
        unsafe { arguments.launch(self, &kernel, Grid::linear(self.at_most_groups(tiles), group)) }
    }
}
