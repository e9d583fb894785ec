//! Short ways to write the subset's tree, for what is reduced to it.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::Ident;

use super::scope::Parser;
use crate::ast::{Block, Expr, Kind, Operation, Signature, Statement};

pub fn variable(name: &Ident) -> Expr {
    Kind::Variable(name.clone()).at(name.span())
}

pub fn literal(tokens: TokenStream, span: Span) -> Expr {
    Kind::Literal(tokens).at(span)
}

/// A constant of whatever number is wanted there.
pub fn any_number(tokens: TokenStream, span: Span) -> Expr {
    literal(tokens, span).cast(quote!(_))
}

pub fn declare(name: Ident, mutable: bool, ty: Option<Box<syn::Type>>, value: Expr) -> Statement {
    Statement::Let { name, mutable, ty, value, may_be_unused: false }
}

pub fn block(statements: Vec<Statement>, result: Expr) -> Expr {
    if statements.is_empty() {
        return result;
    }
    let span = result.span;
    Kind::Block(Block { statements, result: Some(Box::new(result)) }).at(span)
}

/// Whether all of `tests` hold.
pub fn all_of(tests: impl IntoIterator<Item = Expr>, span: Span) -> Expr {
    let both = |a, b| Kind::And(Box::new(a), Box::new(b)).at(span);
    tests.into_iter().reduce(both).unwrap_or(literal(quote!(true), span))
}

impl Expr {
    fn function(self, name: &'static str, signature: Signature, other: Option<Self>) -> Self {
        let span = self.span;
        Kind::Operation(
            Operation::Function(name, signature),
            [self].into_iter().chain(other).collect(),
        )
        .at(span)
    }

    pub fn unary(self, name: &'static str) -> Self {
        self.function(name, Signature::Same, None)
    }

    /// A function of two numbers of one type.
    pub fn with(self, name: &'static str, other: Self) -> Self {
        self.function(name, Signature::Same, Some(other))
    }

    pub fn compare(self, name: &'static str, other: Self) -> Self {
        self.function(name, Signature::Compare, Some(other))
    }

    pub fn cast(self, ty: TokenStream) -> Self {
        let span = self.span;
        Kind::Cast(Box::new(self), Box::new(syn::Type::Verbatim(ty))).at(span)
    }

    pub fn index(self, index: Self) -> Self {
        let span = self.span;
        Kind::Index(Box::new(self), Box::new(index)).at(span)
    }

    pub fn nth(self, position: usize) -> Self {
        let (span, position) = (self.span, position as u32);
        self.index(literal(quote!(#position), span))
    }

    pub fn length(self) -> Self {
        let span = self.span;
        Kind::Len(Box::new(self)).at(span)
    }

    pub fn choose(self, yes: Self, no: Self) -> Self {
        let span = self.span;
        Kind::If(Box::new(self), yes.into(), no.into()).at(span)
    }

    /// `if self { statements }`.
    pub fn then(self, statements: impl IntoIterator<Item = Self>) -> Self {
        let (span, statements) = (self.span, statements.into_iter().map(Statement::Expr).collect());
        Kind::If(Box::new(self), Block { statements, result: None }, Block::default()).at(span)
    }

    pub fn assign(self, value: Self) -> Self {
        let span = value.span;
        Kind::Assign { place: Box::new(self), operation: None, value: Box::new(value) }.at(span)
    }
}

impl Parser {
    /// Evaluates `value` once, into a temporary.
    pub fn keep(&mut self, value: Expr, statements: &mut Vec<Statement>) -> Expr {
        let name = self.temporary(value.span);
        statements.push(declare(name.clone(), false, None, value));
        variable(&name)
    }

    pub fn as_u32(&self, value: Expr) -> Expr {
        let support = &self.support;
        value.cast(quote!(#support::u32))
    }

    pub fn as_u64(&self, value: Expr) -> Expr {
        let support = &self.support;
        value.cast(quote!(#support::u64))
    }

    /// Whether `index`, of any integer type, is in `0..length`.
    pub fn is_below(&self, index: Expr, length: Expr) -> Expr {
        self.as_u64(index).compare("lt", self.as_u64(length))
    }
}
