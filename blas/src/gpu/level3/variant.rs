//! What the text of a product's kernels depends on, besides their tiles.

use super::call::{Place, Problem};
use super::mixture::MixedForm;
use super::tensor::Packing;
use super::tiles::parts;
use crate::DType;
use crate::gpu::{Gpu, Text};
use crate::primitive::{Diagonal, Operand, Product, Step, Structure, Triangle};

/// How a factor is read: the bits that `operand.cl` names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Form(u32);

impl Form {
    const NAMES: [&str; 7] =
        ["DEPTH_ADJACENT", "LEADING", "MIRRORED", "HERMITIAN", "TRIANGULAR", "UNIT", "CONJUGATED"];

    /// The form of a factor whose rows are its lines.
    pub(super) fn of(operand: &Operand) -> Self {
        let bits = [
            operand.transposed,
            operand.triangle() == Some(Triangle::Lower),
            matches!(operand.structure, Structure::Symmetric(_) | Structure::Hermitian(_)),
            matches!(operand.structure, Structure::Hermitian(_)),
            is_triangular(operand),
            matches!(operand.structure, Structure::Triangular(_, Diagonal::Unit)),
            operand.conjugated,
        ];
        Self(bits.iter().rev().fold(0, |form, &bit| form << 1 | u32::from(bit)))
    }

    pub(super) fn is_depth_adjacent(self) -> bool {
        self.0 & 1 != 0
    }
}

impl std::fmt::Display for Form {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let set = Self::NAMES.iter().enumerate().filter(|(bit, _)| self.0 >> bit & 1 != 0);
        let names: Vec<&str> = set.map(|(_, name)| *name).collect();
        write!(formatter, "({})", if names.is_empty() { "0".into() } else { names.join(" | ") })
    }
}

pub(super) fn is_triangular(operand: &Operand) -> bool {
    matches!(operand.structure, Structure::Triangular(..))
}

/// Whether loops stay loops; see `operand.cl`.
pub(super) fn is_rolled(gpu: &Gpu) -> bool {
    gpu.info().kind == xpu_core::DeviceKind::Cpu
}

pub(super) fn is_tabled(operand: &Operand) -> bool {
    matches!(operand.step, Step::Table(_))
}

/// A product without its sizes, scalars and memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Variant {
    pub(super) kind: DType,
    pub(super) a: Form,
    pub(super) b: Form,
    c: Structure,
    tabled: [bool; 3],
    /// Whether some operand is a batch on two levels.
    nested: bool,
    mixed: MixedForm,
    /// Whether there is a bias, and then whether it goes by rows.
    bias_per_row: Option<bool>,
    relu: bool,
    /// Whether the results are raw sums over slices of the depth.
    sliced: bool,
    /// See `Call::condition`.
    conditional: bool,
}

impl Variant {
    pub(super) fn of(product: &Product, sliced: bool) -> Self {
        Self {
            kind: product.kind,
            a: Form::of(&product.a),
            b: Form::of(&product.b.transpose()),
            c: product.c.structure,
            tabled: [&product.a, &product.b, &product.c].map(is_tabled),
            nested: [product.a, product.b, product.c]
                .iter()
                .any(|it| matches!(it.step, Step::Nested { .. })),
            mixed: MixedForm::default(),
            bias_per_row: product.epilogue.bias.map(|bias| bias.per_row),
            relu: product.epilogue.relu,
            sliced,
            conditional: false,
        }
    }

    pub(super) fn conditional(self, conditional: bool) -> Self {
        Self { conditional, ..self }
    }

    /// The variant of a kernel that does not touch the factors.
    pub(super) fn result_only(self) -> Self {
        Self { a: Form(0), b: Form(0), ..self }
    }

    /// The variant of a kernel that does not touch the result, which products can then share.
    pub(super) fn factors_only(self) -> Self {
        let tabled = [self.tabled[0], self.tabled[1], false];
        Self { c: Structure::General, tabled, bias_per_row: None, relu: false, ..self }
            .mixed(MixedForm::default())
    }

    pub(super) fn mixed(self, mixed: MixedForm) -> Self {
        Self { mixed, ..self }
    }

    /// The type of what its kernels store.
    pub(super) fn result(self) -> DType {
        if self.sliced { self.kind.accumulator() } else { self.mixed.result.unwrap_or(self.kind) }
    }

    pub(super) fn text(self) -> Text {
        let text = operand_text(self.kind, [self.a, self.b], [self.tabled[0], self.tabled[1]]);
        (self.mixed.define(text))
            .flag("NESTED", self.nested)
            .define("PARTS", parts(self.kind))
            .define("RESULT_BYTES", self.result().size())
            .flag("C_TABLED", self.tabled[2])
            .flag("C_LOWER", self.c.triangle() == Some(Triangle::Lower))
            .flag("C_UPPER", self.c.triangle() == Some(Triangle::Upper))
            .flag("C_HERMITIAN", matches!(self.c, Structure::Hermitian(_)))
            .flag("ROW_BIAS", self.bias_per_row == Some(true))
            .flag("COLUMN_BIAS", self.bias_per_row == Some(false))
            .flag("RELU", self.relu)
            .flag("SLICED", self.sliced)
            .flag("CONDITIONAL", self.conditional)
            .declare::<Problem>()
            .declare::<Packing>()
    }
}

/// The definitions for `operand.cl` and two operands.
pub(super) fn operand_text(kind: DType, forms: [Form; 2], tabled: [bool; 2]) -> Text {
    Text::new(kind)
        .define("ELEMENT_BYTES", kind.size())
        .define("A_FORM", forms[0])
        .define("B_FORM", forms[1])
        .flag("A_TABLED", tabled[0])
        .flag("B_TABLED", tabled[1])
        .declare::<Place>()
}

pub(super) const OPERAND: &str = include_str!("kernels/operand.cl");
pub(super) const PROBLEM: &str = include_str!("kernels/problem.cl");
