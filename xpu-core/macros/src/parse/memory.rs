//! Indexing, parts of slices, wide accesses and atomics.

use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{ExprMethodCall, Ident, RangeLimits, Result};

use super::scope::{Binding, Parser};
use super::tree::{any_number, block, literal};
use super::{as_ident, refuse, without_parentheses};
use crate::ast::{Expr, Kind, Operation, Operator, Range, Report, Role, Statement};

const ATOMICS: [(&str, usize); 11] = [
    ("add", 1),
    ("sub", 1),
    ("min", 1),
    ("max", 1),
    ("and", 1),
    ("or", 1),
    ("xor", 1),
    ("swap", 1),
    ("compare_swap", 2),
    ("load", 0),
    ("store", 1),
];

impl Parser {
    pub fn index(&mut self, expr: &syn::ExprIndex) -> Result<Kind> {
        if matches!(without_parentheses(&expr.index), syn::Expr::Range(_)) {
            return refuse(
                expr,
                "name a part of a slice first, as in `let part = &a[start..end];`",
            );
        }
        let named = self.named(&expr.expr);
        if let Some((name, Binding::Strided(view))) = named {
            return self.strided(name, &view, &expr.index);
        }
        let index = self.boxed(&expr.index)?;
        if let (Some((name, Binding::Slice { .. } | Binding::Output)), Kind::Variable(_)) =
            (&named, &index.kind)
            && let position = self.position_of(name)
            && let Some(block) = self.item_block()
            && position < Some(block.first_name)
            && !block.indexed.contains(name)
        {
            block.indexed.push(name.clone());
        }
        match named {
            Some((name, Binding::PerItem { is_array: true })) => self.per_item(name, Some(index)),
            Some((name, Binding::Output)) => {
                let position = as_ident(&expr.index).and_then(|it| self.position_of(it));
                if !self.item_block().is_some_and(|it| {
                    !it.is_tile && !it.is_any_item && position == Some(it.first_name)
                }) {
                    return refuse(expr, Self::only_own_element(&name));
                }
                Ok(Kind::Index(Box::new(Kind::Slice(name).at(expr.expr.span())), index))
            }
            _ => Ok(Kind::Index(Box::new(self.base(&expr.expr)?), index)),
        }
    }

    pub fn only_own_element(name: &Ident) -> String {
        format!(
            "so that no two items meet, a row's output is used only as `{name}[i]` inside \
             `for i in row.items(..)`; to write elsewhere, take `&[Atomic<T>]`"
        )
    }

    /// If `expr` is `a[start..end]` or `row.of(a)`, declares that part and gives its name.
    pub fn sliced(
        &mut self,
        expr: &syn::Expr,
        mutable: bool,
        statements: &mut Vec<Statement>,
    ) -> Result<Option<Ident>> {
        let name = self.temporary(expr.span());
        Ok(self.declare_part(&name, expr, mutable, statements)?.then_some(name))
    }

    /// If `expr` is `a[start..end]` or `row.of(a)`, declares that part as `name`.
    pub fn declare_part(
        &mut self,
        name: &Ident,
        expr: &syn::Expr,
        mutable: bool,
        statements: &mut Vec<Statement>,
    ) -> Result<bool> {
        let (whole, range) = match without_parentheses(expr) {
            syn::Expr::Reference(it) => {
                return self.declare_part(name, &it.expr, it.mutability.is_some(), statements);
            }
            syn::Expr::MethodCall(call)
                if call.method == "of" && self.is_position(&call.receiver) =>
            {
                let whole = self.whole_slice(Self::arguments::<1>(call)?[0])?;
                let range = self.own_range(&whole, statements);
                (whole, range)
            }
            syn::Expr::Index(it) => {
                let syn::Expr::Range(range) = without_parentheses(&it.index) else {
                    return Ok(false);
                };
                let whole = self.whole_slice(&it.expr)?;
                let range = self.bounds(range, &whole)?;
                (whole, range)
            }
            _ => return Ok(false),
        };
        let binding = match self.lookup(&whole) {
            Some(Binding::Atomic) => Binding::Atomic,
            Some(Binding::Slice { mutable: false }) if mutable => {
                return refuse(expr, format!("`{whole}` is read-only; declare it `&mut`"));
            }
            _ => Binding::Slice { mutable },
        };
        self.bind(name, binding);
        statements.push(Statement::Slice { name: name.clone(), whole, range });
        Ok(true)
    }

    fn whole_slice(&mut self, expr: &syn::Expr) -> Result<Ident> {
        match self.base(expr)?.kind {
            Kind::Slice(name) => Ok(name),
            _ => refuse(expr, "only a buffer, a shared array or a named part of one can be sliced"),
        }
    }

    fn bounds(&mut self, range: &syn::ExprRange, whole: &Ident) -> Result<Range> {
        let span = range.span();
        let start =
            range.start.as_ref().map_or(Ok(any_number(quote!(0), span)), |it| self.expr(it))?;
        Ok(match (&range.end, range.limits) {
            (Some(end), RangeLimits::HalfOpen(_)) => Range { start, end: self.expr(end)? },
            // In 64 bits, so that neither end can wrap.
            (Some(last), _) => {
                let last = self.expr(last)?;
                let end = self.as_u64(last).with("saturating_add", literal(quote!(1), span));
                Range { start: self.as_u64(start), end }
            }
            (None, _) => {
                let end = Kind::Slice(whole.clone()).at(span).length();
                Range { start: self.as_u64(start), end: self.as_u64(end) }
            }
        })
    }

    /// The part of `whole` that belongs to this row or group, when each has as much.
    fn own_range(&mut self, whole: &Ident, statements: &mut Vec<Statement>) -> Range {
        let span = whole.span();
        let position = |question| Kind::Position(Ident::new(question, span)).at(span);
        let length = Kind::Slice(whole.clone()).at(span).length();
        let quotient = vec![length.clone(), position("count")];
        let width = self.keep(
            Kind::Operation(Operation::Operator(Operator::Div), quotient).at(span),
            statements,
        );
        let text = format!("`{whole}` has {{}} elements, which do not make {{}} equal rows");
        let values = vec![(None, length.clone()), (None, position("count"))];
        let report = Report { is_assertion: true, text: syn::LitStr::new(&text, span), values };
        let is_uneven = width.clone().with("mul", position("count")).compare("ne", length);
        statements.push(Statement::Expr(is_uneven.then([Kind::Report(report).at(span)])));
        let start = self.keep(position("index").with("mul", width.clone()), statements);
        Range { start: start.clone(), end: start.with("add", width) }
    }

    pub fn slice_method(&mut self, slice: Ident, call: &ExprMethodCall) -> Result<Kind> {
        let (span, width) =
            (call.method.span(), call.turbofish.as_ref().map(|it| it.args.to_token_stream()));
        let receiver = Kind::Slice(slice.clone()).at(slice.span());
        match (call.method.to_string().as_str(), width) {
            ("is_empty", None) => {
                Ok(receiver.length().compare("eq", literal(quote!(0), span)).kind)
            }
            (name @ ("get" | "first" | "last"), None) => {
                let mut statements = Vec::new();
                let index = match name {
                    "first" => literal(quote!(0u32), span),
                    "last" => receiver.clone().length().with("sub", literal(quote!(1), span)),
                    _ => self.expr(Self::arguments::<1>(call)?[0])?,
                };
                let index = self.keep(index, &mut statements);
                let element = self.some(receiver.clone().index(index.clone()));
                let is_inside = self.is_below(index, receiver.length());
                Ok(block(statements, is_inside.choose(element, self.none(span))).kind)
            }
            ("load", Some(width)) => {
                let [index] = Self::arguments(call)?;
                Ok(Kind::WideLoad { slice, index: self.boxed(index)?, width })
            }
            ("store", None) if self.role != Role::Row => {
                let [index, value] = Self::arguments(call)?;
                self.require_writable(&receiver, call)?;
                Ok(Kind::WideStore { slice, index: self.boxed(index)?, value: self.boxed(value)? })
            }
            _ => refuse(
                &call.method,
                "a buffer has `len()`, `is_empty()`, `get(i)`, `first()`, `last()`, `iter()`, `load::<N>(i)` and `store(i, array)`; \
                 for its parts, loop over a range and take `&a[start..end]`",
            ),
        }
    }

    pub fn atomic(&mut self, operation: &str, place: Expr, call: &ExprMethodCall) -> Result<Kind> {
        let Some((name, count)) = ATOMICS.into_iter().find(|(name, _)| *name == operation) else {
            let names = ATOMICS.map(|(name, _)| name).join(", ");
            return refuse(&call.method, format!("the atomics are {names}"));
        };
        let Kind::Slice(slice) = &place.root().kind else {
            return refuse(&call.receiver, "expected an element of a buffer or a shared array");
        };
        if matches!(self.lookup(slice), Some(Binding::Slice { mutable: false })) {
            return refuse(call, format!("`{slice}` is read-only; declare it `&[Atomic<T>]`"));
        }
        self.require_writable(&place, call)?;
        Ok(Kind::Atomic { name, place: Box::new(place), operands: self.operands(call, count)? })
    }
}
