//! Branches, loops and the blocks over a group's items.

use quote::quote;
use syn::spanned::Spanned;
use syn::{Ident, Pat, RangeLimits, Result};

use super::scope::{Binding, ItemBlock, Parser};
use super::{refuse, without_parentheses};
use crate::ast::{Block, Expr, For, Items, Kind, Range, Signature, Space, Statement, Stepping};

impl Parser {
    pub fn control(&mut self, expr: &syn::Expr) -> Result<Kind> {
        use syn::Expr as E;
        match expr {
            E::Block(it) if it.label.is_none() => self.block(&it.block).map(Kind::Block),
            E::If(it) => {
                let (condition, yes) = (self.boxed(&it.cond)?, self.block(&it.then_branch)?);
                let no = it.else_branch.as_ref().map(|(_, no)| self.expr(no)).transpose()?;
                Ok(Kind::If(condition, yes, no.map(Block::from).unwrap_or_default()))
            }
            E::Match(it) => self.matching(it),
            E::ForLoop(it) if it.label.is_none() => self.for_loop(it),
            E::While(it) if it.label.is_none() => {
                let condition = self.boxed(&it.cond)?;
                let (body, _) = self.enclosed(None, |parser| parser.block(&it.body))?;
                Ok(Kind::While(Some(condition), body))
            }
            E::Loop(it) if it.label.is_none() => {
                let (body, _) = self.enclosed(None, |parser| parser.block(&it.body))?;
                Ok(Kind::While(None, body))
            }
            E::Break(syn::ExprBreak { label: None, expr: None, .. }) => {
                self.jump(expr, Kind::Break)
            }
            E::Continue(it) if it.label.is_none() => self.jump(expr, Kind::Continue),
            E::Return(_) if self.item_block().is_some() => {
                refuse(expr, "one item cannot leave its group; `continue` ends its part of a block")
            }
            E::Return(it) => {
                it.expr.as_deref().map(|it| self.boxed(it)).transpose().map(Kind::Return)
            }
            _ => refuse(expr, "this is outside the subset of Rust that kernels are written in"),
        }
    }

    fn jump(&mut self, expr: &syn::Expr, jump: Kind) -> Result<Kind> {
        match self.enclosures.last_mut() {
            None => refuse(expr, "there is no loop here"),
            Some(it) if it.items.is_some() && matches!(jump, Kind::Break) => {
                refuse(expr, "items run side by side, so one cannot stop the rest; use `continue`")
            }
            Some(enclosure) => {
                enclosure.has_jumps = true;
                Ok(jump)
            }
        }
    }

    fn matching(&mut self, expr: &syn::ExprMatch) -> Result<Kind> {
        let (name, value) = (self.temporary("matched"), self.expr(&expr.expr)?);
        let Some((last, arms)) = expr
            .arms
            .split_last()
            .filter(|(last, _)| matches!(last.pat, Pat::Wild(_)) && last.guard.is_none())
        else {
            return refuse(expr.match_token, "a kernel's `match` ends with a `_` arm");
        };
        let mut chain = self.expr(&last.body)?;
        for arm in arms.iter().rev() {
            let mut condition = self.pattern_test(&name, &arm.pat)?;
            if let Some((_, guard)) = &arm.guard {
                condition = Kind::And(Box::new(condition), self.boxed(guard)?).at(guard.span());
            }
            let body = self.expr(&arm.body)?;
            chain = Kind::If(Box::new(condition), body.into(), chain.into()).at(arm.pat.span());
        }
        let statements = vec![Statement::Let { name, mutable: false, ty: None, value }];
        Ok(Kind::Block(Block { statements, result: Some(Box::new(chain)) }))
    }

    fn pattern_test(&mut self, matched: &Ident, pattern: &Pat) -> Result<Expr> {
        let span = pattern.span();
        let always = || Kind::Literal(quote!(true)).at(span);
        let mut compare = |operation, with: &syn::Expr| -> Result<Expr> {
            let operands = vec![Kind::Variable(matched.clone()).at(span), self.expr(with)?];
            Ok(Kind::Operation(operation, Signature::Test, operands).at(span))
        };
        match pattern {
            Pat::Wild(_) => Ok(always()),
            Pat::Ident(it) if it.ident.to_string().chars().any(char::is_lowercase) => {
                refuse(pattern, "a kernel's patterns do not bind names")
            }
            Pat::Lit(_) | Pat::Path(_) | Pat::Ident(_) => {
                compare("eq", &syn::parse2(quote!(#pattern))?)
            }
            Pat::Range(range) => {
                let below =
                    if matches!(range.limits, RangeLimits::Closed(_)) { "le" } else { "lt" };
                let low = range.start.as_ref().map_or(Ok(always()), |it| compare("ge", it))?;
                let high = range.end.as_ref().map_or(Ok(always()), |it| compare(below, it))?;
                Ok(Kind::And(Box::new(low), Box::new(high)).at(span))
            }
            Pat::Or(or) => {
                let tests = or.cases.iter().map(|case| self.pattern_test(matched, case));
                let either = |a, b| Kind::Or(Box::new(a), Box::new(b)).at(span);
                Ok(tests
                    .collect::<Result<Vec<_>>>()?
                    .into_iter()
                    .reduce(either)
                    .unwrap_or(always()))
            }
            _ => refuse(pattern, "expected an integer, a constant, a range or `_`"),
        }
    }

    fn for_loop(&mut self, expr: &syn::ExprForLoop) -> Result<Kind> {
        let (range, stepping) = match without_parentheses(&expr.expr) {
            syn::Expr::MethodCall(call) if self.is_position(&call.receiver) => {
                return self.items(expr, call);
            }
            syn::Expr::MethodCall(call) if call.method == "rev" && call.args.is_empty() => {
                (self.range(&call.receiver)?, Stepping::Down)
            }
            syn::Expr::MethodCall(call) if call.method == "step_by" => {
                let [step] = Self::arguments(call)?;
                (self.range(&call.receiver)?, Stepping::By(self.expr(step)?))
            }
            syn::Expr::Range(syn::ExprRange {
                start: Some(start),
                limits: RangeLimits::Closed(_),
                end: Some(end),
                ..
            }) => (Range { start: self.expr(start)?, end: self.expr(end)? }, Stepping::UpThrough),
            range => (self.range(range)?, Stepping::Up),
        };
        let variable = self.loop_variable(&expr.pat)?;
        let (body, enclosure) = self.enclosed(None, |parser| {
            parser.bind(&variable, Binding::Value);
            parser.block(&expr.body)
        })?;
        let unroll = expr.attrs.iter().any(|attribute| attribute.path().is_ident("unroll"));
        let has_jumps = enclosure.has_jumps;
        Ok(Kind::For(Box::new(For { variable, range, stepping, unroll, has_jumps, body })))
    }

    fn items(&mut self, expr: &syn::ExprForLoop, call: &syn::ExprMethodCall) -> Result<Kind> {
        self.require_uniform(call, "a block over items")?;
        let arguments: Vec<_> = call.args.iter().collect();
        let space = match (call.method.to_string().as_str(), &arguments[..], &*expr.pat) {
            ("items", [], item) => Space::Group(self.loop_variable(item)?),
            ("items", [range], item) => Space::Line(self.loop_variable(item)?, self.range(range)?),
            ("tile", [rows, columns], Pat::Tuple(it)) if it.elems.len() == 2 => Space::Tile {
                row: self.loop_variable(&it.elems[0])?,
                rows: self.range(rows)?,
                column: self.loop_variable(&it.elems[1])?,
                columns: self.range(columns)?,
            },
            _ => {
                let expected = "expected `for i in group.items()`, `for i in group.items(a..b)` \
                                or `for (row, column) in group.tile(a..b, c..d)`";
                return refuse(call, expected);
            }
        };
        let variables = match &space {
            Space::Group(item) | Space::Line(item, _) => vec![item],
            Space::Tile { row, column, .. } => vec![row, column],
        };
        let (first_name, is_tile) = (self.names.len(), variables.len() == 2);
        let block = ItemBlock { first_name, is_tile, uses_per_item: false };
        let (body, enclosure) = self.enclosed(Some(block), |parser| {
            variables.iter().for_each(|name| parser.bind(name, Binding::Value));
            parser.block(&expr.body)
        })?;
        let uses_per_item = enclosure.items.is_some_and(|block| block.uses_per_item);
        let has_continue = enclosure.has_jumps;
        Ok(Kind::Items(Box::new(Items { space, uses_per_item, has_continue, body })))
    }

    fn range(&mut self, expr: &syn::Expr) -> Result<Range> {
        match without_parentheses(expr) {
            syn::Expr::Range(syn::ExprRange {
                start: Some(start),
                limits: RangeLimits::HalfOpen(_),
                end: Some(end),
                ..
            }) => Ok(Range { start: self.expr(start)?, end: self.expr(end)? }),
            _ => refuse(expr, "expected a range, as in `0..n`"),
        }
    }

    fn loop_variable(&mut self, pattern: &Pat) -> Result<Ident> {
        match pattern {
            Pat::Ident(it) if it.mutability.is_none() => Ok(it.ident.clone()),
            Pat::Wild(_) => Ok(self.temporary("i")),
            _ => refuse(pattern, "expected a name without `mut`"),
        }
    }
}
