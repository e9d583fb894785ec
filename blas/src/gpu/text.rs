//! Assembles the text of a program.

use std::fmt::Display;

use xpu_core::{Language, Source};

use super::structs::KernelArgument;
use crate::DType;

/// A program in the making: the definitions that specialise it, then the files that use them.
pub(crate) struct Text {
    kind: DType,
    definitions: String,
    structs: String,
}

impl Text {
    /// A program over elements of `kind`. Its files can use all of `scalar.cl`.
    pub(crate) fn new(kind: DType) -> Self {
        Self { kind, definitions: String::new(), structs: String::new() }
            .flag("F16", kind == DType::F16)
            .flag("BF16", kind == DType::Bf16)
            .flag("DOUBLE", kind.is_double())
            .flag("COMPLEX", kind.is_complex())
            .flag("INTEGER", kind.is_integer())
    }

    /// Starts with `text`, which no definition then affects.
    pub(crate) fn before(mut self, text: &str) -> Self {
        self.definitions.insert_str(0, text);
        self
    }

    pub(crate) fn define(mut self, name: &str, value: impl Display) -> Self {
        self.definitions += &format!("#define {name} {value}\n");
        self
    }

    /// Defines `name` as 1 or 0.
    pub(crate) fn flag(self, name: &str, value: bool) -> Self {
        self.define(name, u8::from(value))
    }

    /// Defines the struct `S`, after those that were declared before it.
    pub(crate) fn declare<S: KernelArgument>(mut self) -> Self {
        self.structs += &S::definition();
        self
    }

    pub(crate) fn source(self, name: &str, files: &[&str]) -> Source {
        let preamble = [&self.definitions, include_str!("scalar.cl"), &self.structs];
        let text = [&preamble, files].concat().join("\n");
        Source::new(format!("{name}_{}", self.kind), Language::Portable, text)
    }
}
