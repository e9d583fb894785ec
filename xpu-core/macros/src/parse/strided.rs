//! `Strided` and `StridedMut`. Each is a slice and a layout: its shape, its strides and, for one that
//! is written, where the part that may be used starts and ends.

use quote::quote;
use syn::spanned::Spanned;
use syn::{Ident, Result};

use super::scope::{Binding, Parser};
use super::tree::{all_of, block, declare, literal, variable};
use super::{as_ident, refuse, without_parentheses};
use crate::ast::{Argument, Callee, Expr, Kind, Range, Role, Statement};

const SHAPE: usize = 0;
const STRIDES: usize = 1;
const START: usize = 2;
const END: usize = 3;

#[derive(Clone)]
pub struct View {
    pub layout: Ident,
    pub mutable: bool,
}

impl View {
    fn part(&self, part: usize) -> Expr {
        variable(&self.layout).nth(part)
    }

    pub fn shape(&self) -> Expr {
        self.part(SHAPE)
    }

    /// The indices along `axis` that may be used.
    fn range(&self, axis: Expr) -> Range {
        let along = |part| self.part(part).index(axis.clone());
        match self.mutable {
            true => Range { start: along(START), end: along(END) },
            false => Range { start: literal(quote!(0u32), axis.span), end: along(SHAPE) },
        }
    }
}

impl Parser {
    /// Narrows a kernel's `layout` to the tile of this item or row.
    pub fn own_tile(&self, layout: &Ident) -> Statement {
        let (support, span) = (&self.support, layout.span());
        let place = ["x", "y", "z"].map(|it| Kind::Position(Ident::new(it, span)).at(span));
        let arguments = [variable(layout)].into_iter().chain(place).map(Argument::Value);
        let helper = Callee::Helper(syn::parse_quote!(#support::own_tile));
        declare(layout.clone(), false, None, Kind::Call(helper, arguments.collect()).at(span))
    }

    /// The view and the axis, if `expr` is `view.range(axis)`.
    pub fn view_range<'a>(&self, expr: &'a syn::Expr) -> Option<(View, &'a syn::Expr)> {
        let syn::Expr::MethodCall(call) = without_parentheses(expr) else { return None };
        let (_, Binding::Strided(view)) = self.named(&call.receiver)? else { return None };
        (call.method == "range" && call.args.len() == 1).then(|| (view, &call.args[0]))
    }

    pub fn range_of_view(&mut self, (view, axis): (View, &syn::Expr)) -> Result<Range> {
        let index = self.expr(axis)?;
        if index.may_write() {
            return refuse(axis, "name the axis with `let` first");
        }
        Ok(view.range(index))
    }

    /// `a[[row, column]]`. An index that may not be used becomes one outside the buffer.
    pub fn strided(&mut self, name: Ident, view: &View, indices: &syn::Expr) -> Result<Kind> {
        let syn::Expr::Array(indices) = without_parentheses(indices) else {
            return refuse(
                indices,
                format!("give an index for each axis, as in `{name}[[row, column]]`"),
            );
        };
        if view.mutable && self.role == Role::Row && !self.ends_in_own_values(indices) {
            return refuse(indices, Self::only_own_indices(&name));
        }
        let (span, axes, support) = (indices.span(), indices.elems.len(), self.support.clone());
        let (end, mut statements) = (self.temporary(span), Vec::new());
        let ty = syn::parse_quote_spanned!(span=> [_; #axes]);
        let part = |part| variable(&view.layout).kind.at(span).nth(part);
        let limits = part(if view.mutable { END } else { SHAPE });
        statements.push(declare(end.clone(), false, Some(ty), limits));
        let (mut tests, mut offset) = (Vec::new(), literal(quote!(0u32), span));
        for (axis, index) in indices.elems.iter().enumerate() {
            let index = self.expr(index)?;
            let index = self.keep(index, &mut statements);
            tests.push(self.is_below(index.clone(), variable(&end).nth(axis)));
            let index = self.as_u32(index);
            tests.extend(view.mutable.then(|| index.clone().compare("ge", part(START).nth(axis))));
            offset = offset.with("add", index.with("mul", part(STRIDES).nth(axis)));
        }
        let outside = if view.mutable { quote!(OUTSIDE_TILE) } else { quote!(OUTSIDE_SHAPE) };
        let checked = all_of(tests, span).choose(offset, literal(quote!(#support::#outside), span));
        Ok(Kind::Slice(name).at(span).index(block(statements, checked)).kind)
    }

    /// Whether the last indices are the values that the open block has dealt to this item.
    fn ends_in_own_values(&mut self, indices: &syn::ExprArray) -> bool {
        let positions = indices.elems.iter().map(|it| self.position_of(as_ident(it)?));
        let positions: Vec<_> = positions.collect();
        self.item_block().is_some_and(|block| {
            let own = [Some(block.first_name), Some(block.first_name + 1)];
            !block.is_any_item && positions.ends_with(&own[..1 + usize::from(block.is_tile)])
        })
    }

    pub fn only_own_indices(name: &Ident) -> String {
        format!(
            "so that no two items meet, a row uses its tile only as `{name}[[.., y, x]]` inside \
             `for (y, x) in row.tile(..)`, or as `{name}[[.., i]]` inside `for i in row.items(..)`"
        )
    }
}
