//! What a product of mixed types adds to a plain one, on its way to the kernels.

use std::hash::{Hash, Hasher};

use super::call::Call;
use crate::gpu::{Gpu, Text};
use crate::primitive::{Memory, Mixed, Product};
use crate::{DType, Format, Result};

/// By default, nothing.
#[derive(Clone, Copy, Default)]
pub(super) struct Mixture<'a> {
    pub(super) scales: [Option<Memory<'a>>; 2],
    pub(super) form: MixedForm,
}

/// The part of that on which a kernel's text depends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct MixedForm {
    /// Those of the factors, unless both are the product's own.
    factors: Option<[Format; 2]>,
    /// That of the result, unless it is the product's own.
    pub(super) result: Option<DType>,
    scales: [bool; 2],
    function: Option<Function>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Function {
    text: &'static str,
    reads_old: bool,
    is_turned: bool,
}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.len().hash(state);
    }
}

impl<'a> Mixture<'a> {
    /// Divides `problem` into this and a product, whose type is that of its factors if every kernel
    /// can read them, and otherwise that in which results are finished.
    pub(super) fn of(gpu: &Gpu, problem: &Mixed<'a>) -> Result<(Self, Product<'a>)> {
        let &Mixed { product, formats: [a, b, _], scales, function, is_turned } = problem;
        let is_readable = a == b && !a.dtype().is_integer();
        let kind = if is_readable { a.dtype() } else { problem.finished_in() };
        let function = function.map(|it| {
            it.text(gpu.info()).map(|text| Function { text, reads_old: it.reads_old, is_turned })
        });
        let form = MixedForm {
            factors: (!is_readable).then_some([a, b]),
            result: (product.kind != kind).then_some(product.kind),
            scales: scales.map(|it| it.is_some()),
            function: function.transpose()?,
        };
        Ok((Self { scales, form }, Product { kind, ..product }))
    }
}

impl MixedForm {
    /// The definitions for `problem.cl`.
    pub(super) fn define(self, text: Text) -> Text {
        let function = |has: fn(Function) -> bool| self.function.is_some_and(has);
        text.before(self.function.map_or("", |it| it.text))
            .flag("FUNCTION", self.function.is_some())
            .flag("FUNCTION_READS", function(|it| it.reads_old))
            .flag("FUNCTION_TURNED", function(|it| it.is_turned))
            .flag("ROW_SCALES", self.scales[0])
            .flag("COLUMN_SCALES", self.scales[1])
            .flag("C_F16", self.result == Some(DType::F16))
            .flag("C_BF16", self.result == Some(DType::Bf16))
            .flag("C_MIXED", self.result.is_some())
    }
}

impl Call<'_> {
    /// Those of `a`, `b` and `c`.
    pub(super) fn formats(&self) -> [Format; 3] {
        let (form, own) = (self.mixture.form, Format::Plain(self.product.kind));
        let [a, b] = form.factors.unwrap_or([own; 2]);
        [a, b, form.result.map_or(own, Format::Plain)]
    }

    /// Whether every kernel can compute it, and not only the direct one.
    pub(super) fn suits_every_kernel(&self) -> bool {
        let form = self.mixture.form;
        form.factors.is_none() && form.scales == [false; 2] && self.product.a.columns > 0
    }
}
