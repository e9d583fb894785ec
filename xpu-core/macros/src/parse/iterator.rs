//! Iterator chains, reduced to one counting loop.

use proc_macro2::Span;
use quote::quote;
use syn::spanned::Spanned;
use syn::{ExprMethodCall, Ident, RangeLimits, Result};

use super::closure::Given;
use super::scope::{Binding, ItemBlock, Parser};
use super::tree::{literal, variable};
use super::{refuse, refuse_at, without_parentheses};
use crate::ast::{Block, Expr, For, Items, Kind, Range, Space, Statement, Stepping};

const SOURCES: [&str; 3] = ["iter", "iter_mut", "into_iter"];
const ADAPTERS: [&str; 10] =
    ["map", "filter", "zip", "enumerate", "rev", "skip", "take", "step_by", "copied", "cloned"];

/// A loop over `range`, and what each turn makes of its counter.
pub struct Chain<'a> {
    range: Range,
    stepping: Stepping,
    step: Step<'a>,
    /// Whether the counter is a `u32` that counts up from 0.
    is_counted: bool,
    is_filtered: bool,
    /// Whether a group's items share the turns.
    pub is_dealt: bool,
    /// For a tile, what each of the turns over `range` runs over, and with which name.
    columns: Option<(Ident, Range)>,
}

enum Step<'a> {
    Counter,
    /// The counter and a tile's column.
    Cell(Ident),
    /// An array or a slice, with how many names there were if its elements may be written.
    Elements(Expr, Option<usize>),
    /// Runs the inner step at `first + counter * stride`, in the type of `first`.
    Moved {
        inner: Box<Step<'a>>,
        first: Expr,
        stride: Option<Expr>,
    },
    Zip(Box<Step<'a>>, Box<Step<'a>>),
    Map(Box<Step<'a>>, &'a syn::Expr),
    Filter(Box<Step<'a>>, &'a syn::Expr),
}

impl<'a> Chain<'a> {
    fn counted(count: Expr, step: Step<'a>) -> Self {
        let range = Range { start: literal(quote!(0u32), count.span), end: count };
        Self { is_counted: true, ..Self::over(range, Stepping::Up, step) }
    }

    fn over(range: Range, stepping: Stepping, step: Step<'a>) -> Self {
        Self {
            range,
            stepping,
            step,
            is_counted: false,
            is_filtered: false,
            is_dealt: false,
            columns: None,
        }
    }
}

impl Parser {
    /// Whether `expr` is written as an iterator.
    pub fn is_chain(&self, expr: &syn::Expr) -> bool {
        match without_parentheses(expr) {
            syn::Expr::Range(_) => true,
            syn::Expr::MethodCall(call) => {
                SOURCES.iter().any(|it| call.method == it)
                    || self.view_range(expr).is_some()
                    || (call.method == "items" || call.method == "tile")
                        && self.is_position(&call.receiver)
                    || self.is_chain(&call.receiver) && ADAPTERS.iter().any(|it| call.method == it)
            }
            _ => false,
        }
    }

    pub fn chain<'a>(
        &mut self,
        expr: &'a syn::Expr,
        setup: &mut Vec<Statement>,
    ) -> Result<Chain<'a>> {
        match without_parentheses(expr) {
            syn::Expr::Range(syn::ExprRange {
                start: Some(start), limits, end: Some(end), ..
            }) => {
                let is_closed = matches!(limits, RangeLimits::Closed(_));
                let stepping = if is_closed { Stepping::UpThrough } else { Stepping::Up };
                Ok(Chain::over(
                    Range { start: self.expr(start)?, end: self.expr(end)? },
                    stepping,
                    Step::Counter,
                ))
            }
            _ if self.view_range(expr).is_some() => {
                Ok(Chain::over(self.range(expr)?, Stepping::Up, Step::Counter))
            }
            syn::Expr::Range(_) => refuse(expr, "expected a range with both ends, as in `0..n`"),
            syn::Expr::Reference(it) => self.elements(&it.expr, it.mutability.is_some(), setup),
            syn::Expr::MethodCall(call) if self.is_chain(expr) => self.link(call, setup),
            syn::Expr::MethodCall(call) if self.is_chain(&call.receiver) => {
                refuse(&call.method, format!("a kernel's iterators have {}", ADAPTERS.join(", ")))
            }
            _ => self.elements(expr, false, setup),
        }
    }

    fn elements<'a>(
        &mut self,
        array: &syn::Expr,
        mutable: bool,
        setup: &mut Vec<Statement>,
    ) -> Result<Chain<'a>> {
        let array = match self.sliced(array, mutable, setup)? {
            Some(name) => Kind::Slice(name).at(array.span()),
            None => self.base(array)?,
        };
        let array = match array.kind {
            Kind::Slice(_) | Kind::Constant(_) => array,
            _ if mutable && array.is_variable_or_field() => array,
            _ if mutable => {
                return refuse_at(
                    array.span,
                    "only a variable, a field of one or a slice can be lent",
                );
            }
            _ => self.keep(array, setup),
        };
        let count = self.keep(array.clone().length(), setup);
        Ok(Chain::counted(count, Step::Elements(array, mutable.then_some(self.names.len()))))
    }

    fn link<'a>(
        &mut self,
        call: &'a ExprMethodCall,
        setup: &mut Vec<Statement>,
    ) -> Result<Chain<'a>> {
        let (name, span) = (call.method.to_string(), call.method.span());
        if self.is_position(&call.receiver) {
            return self.dealt(call);
        }
        if SOURCES.contains(&name.as_str()) && !self.is_chain(&call.receiver) {
            return self.elements(&call.receiver, name == "iter_mut", setup);
        }
        let mut chain = self.chain(&call.receiver, setup)?;
        match name.as_str() {
            "map" => chain.step = Step::Map(Box::new(chain.step), Self::arguments::<1>(call)?[0]),
            "filter" => {
                chain.step = Step::Filter(Box::new(chain.step), Self::arguments::<1>(call)?[0]);
                chain.is_filtered = true;
            }
            "copied" | "cloned" | "into_iter" => {}
            _ => {
                let (count, step) = self.counted(chain, span, setup)?;
                let (count, step) = self.rearranged(call, count, Box::new(step), setup)?;
                chain = Chain::counted(self.keep(count, setup), step);
            }
        }
        Ok(chain)
    }

    /// `group.items(range)` or `group.tile(rows, columns)`.
    fn dealt<'a>(&mut self, call: &ExprMethodCall) -> Result<Chain<'a>> {
        self.require_uniform(call, &format!("`{}`", call.method))?;
        let (range, step, columns) = if call.method == "tile" {
            let ([rows, columns], column) = (Self::arguments(call)?, self.temporary(call.span()));
            (self.range(rows)?, Step::Cell(column.clone()), Some((column, self.range(columns)?)))
        } else {
            (self.range(Self::arguments::<1>(call)?[0])?, Step::Counter, None)
        };
        Ok(Chain { is_dealt: true, columns, ..Chain::over(range, Stepping::Up, step) })
    }

    /// How many turns a chain has, and its step for a `u32` that counts them.
    fn counted<'a>(
        &mut self,
        chain: Chain<'a>,
        span: Span,
        setup: &mut Vec<Statement>,
    ) -> Result<(Expr, Step<'a>)> {
        if chain.is_filtered || chain.is_dealt {
            return refuse_at(span, "only `map` and `filter` can follow `filter` or `items`");
        }
        if chain.is_counted {
            return Ok((chain.range.end, chain.step));
        }
        let (first, end) = (self.keep(chain.range.start, setup), self.keep(chain.range.end, setup));
        let top = self.as_u64(end.clone().with("max", first.clone()));
        let mut count = top.with("sub", self.as_u64(first.clone()));
        if matches!(chain.stepping, Stepping::UpThrough) {
            count = count.with("saturating_add", self.as_u64(first.clone().compare("le", end)));
        }
        let count = self.as_u32(count.with("min", literal(quote!(0xffff_ffff), span)));
        Ok((
            self.keep(count, setup),
            Step::Moved { inner: Box::new(chain.step), first, stride: None },
        ))
    }

    /// Applies an adapter that needs the positions of the elements.
    fn rearranged<'a>(
        &mut self,
        call: &'a ExprMethodCall,
        count: Expr,
        inner: Box<Step<'a>>,
        setup: &mut Vec<Statement>,
    ) -> Result<(Expr, Step<'a>)> {
        let (name, span) = (call.method.to_string(), call.method.span());
        let number = |value: u32| literal(quote!(#value), span);
        match name.as_str() {
            "enumerate" => return Ok((count, Step::Zip(Box::new(Step::Counter), inner))),
            "rev" => {
                let first = count.clone().with("sub", number(1));
                return Ok((count, Step::Moved { inner, first, stride: Some(number(u32::MAX)) }));
            }
            _ => {}
        }
        let [argument] = Self::arguments(call)?;
        if name == "zip" {
            let other = self.chain(argument, setup)?;
            let (other_count, other) = self.counted(other, argument.span(), setup)?;
            return Ok((count.with("min", other_count), Step::Zip(inner, Box::new(other))));
        }
        let amount = self.expr(argument)?;
        let amount = self.as_u64(amount).with("min", self.as_u64(count.clone()));
        let amount = self.keep(self.as_u32(amount), setup);
        Ok(match name.as_str() {
            "take" => (amount, *inner),
            "skip" => (
                count.with("sub", amount.clone()),
                Step::Moved { inner, first: amount, stride: None },
            ),
            _ => {
                let stride = self.keep(amount.with("max", number(1)), setup);
                (
                    count.with("div_ceil", stride.clone()),
                    Step::Moved { inner, first: number(0), stride: Some(stride) },
                )
            }
        })
    }

    /// Appends a turn's statements, and gives its element.
    fn turn(&mut self, step: &Step<'_>, counter: Expr, body: &mut Vec<Statement>) -> Result<Given> {
        Ok(match step {
            Step::Counter => Given::Value(counter),
            Step::Cell(column) => {
                Given::Tuple([counter, variable(column)].map(Given::Value).into())
            }
            Step::Elements(array, Some(depth)) => {
                Given::Element(array.clone().index(counter), *depth)
            }
            Step::Elements(array, None) => {
                Given::Value(self.keep(array.clone().index(counter), body))
            }
            Step::Moved { inner, first, stride } => {
                let steps =
                    stride.iter().fold(counter, |counter, it| counter.with("mul", it.clone()));
                let moved = self.keep(first.clone().with("add", steps.cast(quote!(_))), body);
                self.turn(inner, moved, body)?
            }
            Step::Zip(first, second) => Given::Tuple(vec![
                self.turn(first, counter.clone(), body)?,
                self.turn(second, counter, body)?,
            ]),
            Step::Map(inner, function) => {
                let element = self.turn(inner, counter, body)?;
                let mapped = self.apply(function, vec![element])?;
                Given::Value(self.keep(mapped, body))
            }
            Step::Filter(inner, function) => {
                let element = self.turn(inner, counter, body)?;
                let passes = self.apply(function, vec![element.clone()])?;
                body.push(Statement::Expr(
                    passes.unary("not").then([Kind::Continue.at(function.span())]),
                ));
                element
            }
        })
    }

    /// The loop, with `consume` writing what follows each element. `has_jumps` says that it does.
    pub fn run(
        &mut self,
        chain: Chain<'_>,
        (unroll, has_jumps): (bool, bool),
        consume: impl FnOnce(&mut Self, Given, &mut Vec<Statement>) -> Result<()>,
    ) -> Result<Statement> {
        let Chain { range, stepping, step, is_filtered, is_dealt, columns, .. } = chain;
        let (span, counter) = (range.end.span, self.temporary(range.end.span));
        let items = is_dealt.then(|| ItemBlock::new(self.names.len(), columns.is_some()));
        let (statements, enclosure) = self.enclosed(items, |parser| {
            parser.bind(&counter, Binding::Value);
            columns.iter().for_each(|(column, _)| parser.bind(column, Binding::Value));
            let mut body = Vec::new();
            let element = parser.turn(&step, variable(&counter), &mut body)?;
            consume(parser, element, &mut body).map(|()| body)
        })?;
        let (body, has_jumps) =
            (Block { statements, result: None }, has_jumps || is_filtered || enclosure.has_jumps);
        let kind = match is_dealt {
            true => Kind::Items(Box::new(Items {
                space: match columns {
                    Some((column, columns)) => {
                        Space::Tile { row: counter, rows: range, column, columns }
                    }
                    None => Space::Line(counter, range),
                },
                uses_per_item: true,
                indexed: enclosure.items.unwrap_or_default().indexed,
                body,
            })),
            false => Kind::For(Box::new(For {
                variable: counter,
                range,
                stepping,
                unroll,
                has_jumps,
                body,
            })),
        };
        Ok(Statement::Expr(kind.at(span)))
    }

    pub fn for_each(&mut self, expr: &syn::ExprForLoop, unroll: bool) -> Result<Kind> {
        let mut statements = Vec::new();
        self.scoped(|parser| {
            let chain = parser.chain(&expr.expr, &mut statements)?;
            let repeated = parser.run(chain, (unroll, false), |parser, element, body| {
                parser.bind_given(&expr.pat, element, body)?;
                body.push(Statement::Expr(
                    Kind::Block(parser.block(&expr.body)?).at(expr.body.span()),
                ));
                Ok(())
            })?;
            statements.push(repeated);
            Ok(())
        })?;
        Ok(Kind::Block(Block { statements, result: None }))
    }
}
