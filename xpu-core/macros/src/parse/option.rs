//! `Option`, its methods and `?`.

use proc_macro2::Span;
use quote::quote;
use syn::spanned::Spanned;
use syn::{ExprMethodCall, Path, Result};

use super::scope::Parser;
use super::tree::{block, literal};
use crate::ast::{Expr, Kind, Statement};

/// By how many arguments follow the receiver. The rest are written in core, as kernels are.
pub const METHODS: [&[&str]; 2] = [&["is_some", "is_none"], &["unwrap_or"]];

impl Parser {
    fn some_path(&self) -> Path {
        let support = &self.support;
        syn::parse_quote!(#support::Some)
    }

    pub fn some(&self, value: Expr) -> Expr {
        let span = value.span;
        Kind::Struct(self.some_path(), vec![(0.into(), value)]).at(span)
    }

    pub fn none(&self, span: Span) -> Expr {
        let support = &self.support;
        literal(quote!(#support::None), span)
    }

    /// Whether `option` is `Some`, and what it then holds. It must cost nothing to repeat.
    pub fn opened(&self, option: Expr) -> (Expr, Expr) {
        let (span, option) = (option.span, Box::new(option));
        let is_some = Kind::IsVariant(option.clone(), self.some_path()).at(span);
        (is_some, Kind::VariantField(option, self.some_path(), 0.into()).at(span))
    }

    /// A call of one of [`METHODS`].
    pub fn option_method(&mut self, option: Expr, call: &ExprMethodCall) -> Result<Kind> {
        let mut statements = Vec::new();
        let option = self.keep(option, &mut statements);
        let (is_some, inside) = self.opened(option);
        let result = match call.method.to_string().as_str() {
            "is_some" => is_some,
            "is_none" => is_some.unary("not"),
            _ => {
                let default = self.borrowed(&call.args[0])?;
                is_some.choose(inside, self.keep(default, &mut statements))
            }
        };
        Ok(block(statements, result).kind)
    }

    /// `option?`.
    pub fn tried(&mut self, expr: &syn::ExprTry) -> Result<Kind> {
        let (span, mut statements) = (expr.question_token.span(), Vec::new());
        self.require_may_return(expr.question_token)?;
        let option = self.expr(&expr.expr)?;
        let option = self.keep(option, &mut statements);
        let (is_some, inside) = self.opened(option);
        let leave = Kind::Return(Some(Box::new(self.none(span)))).at(span);
        statements.push(Statement::Expr(is_some.unary("not").then([leave])));
        Ok(block(statements, inside).kind)
    }
}
