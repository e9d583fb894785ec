//! Branches, loops and the blocks over a group's items.

use syn::spanned::Spanned;
use syn::{Ident, Pat, RangeLimits, Result};

use super::pattern::Arm;
use super::scope::{Binding, ItemBlock, Parser};
use super::{refuse, without_parentheses};
use crate::ast::{Block, Expr, For, Items, Kind, Range, Space, Stepping};

impl Parser {
    pub fn control(&mut self, expr: &syn::Expr) -> Result<Kind> {
        use syn::Expr as E;
        match expr {
            E::Block(it) if it.label.is_none() => self.block(&it.block).map(Kind::Block),
            E::If(it) if matches!(*it.cond, E::Let(_)) => {
                let nothing = Kind::Block(Block::default()).at(expr.span());
                let no = it.else_branch.as_ref().map_or(Ok(nothing), |(_, no)| self.expr(no))?;
                self.if_let(&it.cond, &it.then_branch, no)
            }
            E::While(it) if it.label.is_none() && matches!(*it.cond, E::Let(_)) => {
                let stop = Kind::Break.at(expr.span());
                let (turn, _) =
                    self.enclosed(None, |parser| parser.if_let(&it.cond, &it.body, stop))?;
                Ok(Kind::While(None, turn.at(expr.span()).into()))
            }
            E::Let(_) => {
                refuse(expr, "a kernel's `if let` has one pattern; nest them, or use a guard")
            }
            E::If(it) => {
                let (condition, yes) = (self.boxed(&it.cond)?, self.block(&it.then_branch)?);
                let no = it.else_branch.as_ref().map(|(_, no)| self.expr(no)).transpose()?;
                Ok(Kind::If(condition, yes, no.map(Block::from).unwrap_or_default()))
            }
            E::Match(it) => {
                let arms = it.arms.iter().map(|arm| {
                    let guard = arm.guard.as_ref().map(|(_, guard)| &**guard);
                    Arm { pattern: &arm.pat, guard, body: &arm.body }
                });
                self.arms(&it.expr, &arms.collect::<Vec<_>>(), None)
            }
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
            E::Try(it) => self.tried(it),
            E::Return(it) => {
                self.require_may_return(expr)?;
                it.expr.as_deref().map(|it| self.boxed(it)).transpose().map(Kind::Return)
            }
            E::Break(syn::ExprBreak { label: None, .. }) => {
                refuse(expr, "a kernel's `break` has no value; assign it to a variable first")
            }
            E::Block(_)
            | E::ForLoop(_)
            | E::While(_)
            | E::Loop(_)
            | E::Break(_)
            | E::Continue(_) => {
                refuse(expr, "a kernel has no labels; put the loops in a helper, and `return`")
            }
            E::Unsafe(it) => refuse(
                it.unsafe_token,
                "a kernel has no `unsafe` inside; one that takes a `Group` writes anywhere",
            ),
            _ => refuse(expr, "this is outside the subset of Rust that kernels are written in"),
        }
    }

    fn jump(&mut self, expr: &syn::Expr, jump: Kind) -> Result<Kind> {
        match self.enclosures.last_mut().filter(|it| !it.is_closure) {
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

    fn if_let(&mut self, condition: &syn::Expr, yes: &syn::Block, no: Expr) -> Result<Kind> {
        let syn::Expr::Let(it) = condition else { return refuse(condition, "expected `let`") };
        let body = syn::ExprBlock { attrs: Vec::new(), label: None, block: yes.clone() }.into();
        self.arms(&it.expr, &[Arm { pattern: &it.pat, guard: None, body: &body }], Some(no))
    }

    fn for_loop(&mut self, expr: &syn::ExprForLoop) -> Result<Kind> {
        let unroll = expr.attrs.iter().any(|attribute| attribute.path().is_ident("unroll"));
        let is_half_open = |it: &syn::Expr| matches!(without_parentheses(it), syn::Expr::Range(it) if matches!(it.limits, RangeLimits::HalfOpen(_)));
        let (range, stepping) = match without_parentheses(&expr.expr) {
            syn::Expr::MethodCall(call) if self.is_position(&call.receiver) => {
                return self.items(expr, call);
            }
            syn::Expr::MethodCall(call) if call.method == "rev" && is_half_open(&call.receiver) => {
                (self.range(&call.receiver)?, Stepping::Down)
            }
            syn::Expr::MethodCall(call)
                if call.method == "step_by" && is_half_open(&call.receiver) =>
            {
                let [step] = Self::arguments(call)?;
                (self.range(&call.receiver)?, Stepping::By(self.expr(step)?))
            }
            syn::Expr::Range(syn::ExprRange {
                start: Some(start),
                limits: RangeLimits::Closed(_),
                end: Some(end),
                ..
            }) => (Range { start: self.expr(start)?, end: self.expr(end)? }, Stepping::UpThrough),
            range if is_half_open(range) => (self.range(range)?, Stepping::Up),
            _ => return self.for_each(expr, unroll),
        };
        let variable = self.loop_variable(&expr.pat)?;
        let (body, enclosure) = self.enclosed(None, |parser| {
            parser.bind(&variable, Binding::Value);
            parser.block(&expr.body)
        })?;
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
        let block = ItemBlock::new(self.names.len(), variables.len() == 2);
        let (body, enclosure) = self.enclosed(Some(block), |parser| {
            variables.iter().for_each(|name| parser.bind(name, Binding::Value));
            parser.block(&expr.body)
        })?;
        let ItemBlock { uses_per_item, indexed, .. } = enclosure.items.unwrap_or_default();
        Ok(Kind::Items(Box::new(Items { space, uses_per_item, indexed, body })))
    }

    pub fn range(&mut self, expr: &syn::Expr) -> Result<Range> {
        if let Some(along) = self.view_range(expr) {
            return self.range_of_view(along);
        }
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
            Pat::Wild(_) => Ok(self.temporary(pattern.span())),
            _ => refuse(pattern, "expected a name without `mut`"),
        }
    }
}
