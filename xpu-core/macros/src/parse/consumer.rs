//! The methods that end an iterator chain in one value.

use quote::quote;
use syn::{ExprMethodCall, GenericArgument, Result};

use super::closure::Given;
use super::iterator::Chain;
use super::scope::Parser;
use super::tree::{any_number, block, declare, literal, variable};
use super::{fixed_width, refuse};
use crate::ast::{Expr, Kind, Reduction, Statement};

const ENDS: &str = "a kernel's iterators end in `for`, `for_each`, `sum`, `product`, `count`, `min`, \
                    `max`, `any`, `all`, `find`, `position`, `reduce` or `fold`";

impl Parser {
    pub fn consumed(&mut self, call: &ExprMethodCall) -> Result<Kind> {
        let (name, span) = (call.method.to_string(), call.method.span());
        let mut statements = Vec::new();
        let chain = self.chain(&call.receiver, &mut statements)?;
        if chain.is_dealt {
            return self.reduced(chain, call);
        }
        let first = match (name.as_str(), call.args.len()) {
            ("for_each", 1) => Kind::Block(Default::default()).at(span),
            ("sum", 0) => any_number(quote!(0), span),
            ("product", 0) => any_number(quote!(1), span),
            ("count", 0) => literal(quote!(0u32), span),
            ("any", 1) => literal(quote!(false), span),
            ("all", 1) => literal(quote!(true), span),
            ("min" | "max", 0) | ("find" | "position" | "reduce", 1) => self.none(span),
            ("fold", 2) => self.expr(&call.args[0])?,
            _ => return refuse(&call.method, ENDS),
        };
        let (total, passed) = (self.temporary(span), self.temporary(span));
        statements.push(declare(total.clone(), name != "for_each", result_type(call)?, first));
        if name == "position" {
            statements.push(declare(passed.clone(), true, None, literal(quote!(0u32), span)));
        }
        let (total, passed) = (variable(&total), variable(&passed));
        let is_decided = match name.as_str() {
            "any" => Some(total.clone()),
            "all" => Some(total.clone().unary("not")),
            "find" | "position" => Some(self.opened(total.clone()).0),
            _ => None,
        };
        let repeated =
            self.run(chain, (false, is_decided.is_some()), |parser, element, body| {
                let new = parser.folded(call, total.clone(), element, passed.clone())?;
                let mut steps =
                    vec![if name == "for_each" { new } else { total.clone().assign(new) }];
                steps.extend(is_decided.map(|it| it.then([Kind::Break.at(span)])));
                if name == "position" {
                    steps.push(passed.clone().assign(passed.with("add", literal(quote!(1), span))));
                }
                body.extend(steps.into_iter().map(Statement::Expr));
                Ok(())
            })?;
        statements.push(repeated);
        Ok(block(statements, total).kind)
    }

    /// What the total becomes with one more element, before which others have `passed`.
    fn folded(
        &mut self,
        call: &ExprMethodCall,
        total: Expr,
        element: Given,
        passed: Expr,
    ) -> Result<Expr> {
        let (span, value) = (call.method.span(), element.clone().value());
        Ok(match call.method.to_string().as_str() {
            "sum" => total.with("add", value),
            "product" => total.with("mul", value),
            "count" => total.with("add", literal(quote!(1), span)),
            "fold" => self.apply(&call.args[1], vec![Given::Value(total), element])?,
            name @ ("find" | "position") => {
                let found = self.some(if name == "find" { value } else { passed });
                self.apply(&call.args[0], vec![element])?.choose(found, self.none(span))
            }
            name @ ("min" | "max" | "reduce") => {
                let (has_begun, so_far) = self.opened(total.clone());
                let combined = match name {
                    "min" => so_far.with("min", value.clone()),
                    "max" => so_far.with("max", value.clone()),
                    _ => self.apply(&call.args[0], vec![Given::Value(so_far), element])?,
                };
                // `Some(value)` comes first, so that rustc knows the type within the closure.
                let first = total.clone().assign(self.some(value));
                let later = total.clone().assign(self.some(combined));
                block(vec![Statement::Expr(has_begun.unary("not").choose(first, later))], total)
            }
            _ => self.apply(&call.args[0], vec![element])?,
        })
    }

    /// Each item combines the elements that it is dealt, and then the group combines the items.
    fn reduced(&mut self, chain: Chain<'_>, call: &ExprMethodCall) -> Result<Kind> {
        let (span, support) = (call.method.span(), &self.support);
        let (reduction, first) = match (call.method.to_string().as_str(), call.args.len()) {
            ("sum", 0) => (Reduction::Sum, any_number(quote!(0), span)),
            ("min", 0) => (Reduction::Min, literal(quote!(#support::greatest()), span)),
            ("max", 0) => (Reduction::Max, literal(quote!(#support::least()), span)),
            _ => {
                return refuse(
                    &call.method,
                    "`items(..)` ends in `for`, `sum()`, `min()` or `max()`",
                );
            }
        };
        let (typed, name) = (self.temporary(span), self.temporary(span));
        let own = Kind::PerItem(name.clone(), None).at(span);
        let repeated = self.run(chain, (false, false), |_, element, body| {
            let combined = own.clone().with(reduction.function(), element.value());
            body.push(Statement::Expr(own.clone().assign(combined)));
            Ok(())
        })?;
        let statements = vec![
            declare(typed.clone(), false, result_type(call)?, first),
            Statement::PerItem { name, value: variable(&typed), length: None },
            repeated,
        ];
        Ok(block(statements, Kind::Reduce(reduction, Box::new(own)).at(span)).kind)
    }
}

/// The `T` of `sum::<T>()`.
fn result_type(call: &ExprMethodCall) -> Result<Option<Box<syn::Type>>> {
    match call.turbofish.as_ref().and_then(|it| it.args.first()) {
        Some(GenericArgument::Type(ty)) => fixed_width(ty).map(Some),
        _ => Ok(None),
    }
}
