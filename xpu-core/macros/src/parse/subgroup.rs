//! `group.subgroups(WIDTH).method(..)`.

use syn::spanned::Spanned;
use syn::{ExprMethodCall, Pat, Result};

use super::scope::{Binding, ItemBlock, Parser};
use super::{refuse, without_parentheses};
use crate::ast::{Expr, Kind, Reduction, Role, Statement, Subgroup, SubgroupOp};

/// Each with its number of arguments.
const METHODS: [(&str, SubgroupOp, usize); 11] = [
    ("sum", SubgroupOp::Reduce(Reduction::Sum), 1),
    ("min", SubgroupOp::Reduce(Reduction::Min), 1),
    ("max", SubgroupOp::Reduce(Reduction::Max), 1),
    ("exclusive_sum", SubgroupOp::RunningSum { is_inclusive: false }, 1),
    ("inclusive_sum", SubgroupOp::RunningSum { is_inclusive: true }, 1),
    ("ballot", SubgroupOp::Ballot, 1),
    ("shuffle", SubgroupOp::Shuffle("At"), 2),
    ("shuffle_xor", SubgroupOp::Shuffle("Xor"), 2),
    ("shuffle_up", SubgroupOp::Shuffle("Up"), 2),
    ("shuffle_down", SubgroupOp::Shuffle("Down"), 2),
    ("barrier", SubgroupOp::Barrier, 0),
];

impl Parser {
    /// The operation, if `call` is a method of subgroups.
    fn subgroup(&mut self, call: &ExprMethodCall) -> Result<Option<Subgroup>> {
        let syn::Expr::MethodCall(receiver) = without_parentheses(&call.receiver) else {
            return Ok(None);
        };
        if receiver.method != "subgroups" || !self.is_position(&receiver.receiver) {
            return Ok(None);
        }
        if self.role == Role::Item {
            return refuse(receiver, "only a `Row` or a `Group` has subgroups");
        }
        self.require_uniform(call, "a subgroup operation")?;
        let width = self.length(Self::arguments::<1>(receiver)?[0])?;
        let Some((_, op, count)) = METHODS.into_iter().find(|(name, ..)| call.method == name)
        else {
            let names = METHODS.map(|(name, ..)| name).join(", ");
            return refuse(&call.method, format!("subgroups have {names}"));
        };
        let operands = self.for_each_item(call, |parser| parser.operands(call, count))?;
        Ok(Some(Subgroup { op, width, operands }))
    }

    /// Parses what each item evaluates for itself, in a `call` that the whole group makes.
    pub fn for_each_item<T>(
        &mut self,
        call: &ExprMethodCall,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let each_item = ItemBlock::new(self.names.len(), false);
        let (parsed, _) = self.enclosed(Some(each_item), |parser| {
            // The first name in a block is its item, so one that nothing can use takes that place.
            let placeholder = parser.temporary(call.span());
            parser.bind(&placeholder, Binding::Value);
            parse(parser)
        })?;
        Ok(parsed)
    }

    /// `let name = group.subgroups(..).method(..)`, which declares a per-item variable.
    pub fn subgroup_result(
        &mut self,
        pattern: &Pat,
        value: &syn::Expr,
    ) -> Result<Option<Statement>> {
        let syn::Expr::MethodCall(call) = value else { return Ok(None) };
        let Some(subgroup) = self.subgroup(call)? else { return Ok(None) };
        let (Pat::Ident(name), false) = (pattern, subgroup.operands.is_empty()) else {
            return refuse(pattern, "expected a name without a type, for each item's result");
        };
        self.bind(&name.ident, Binding::PerItem { is_array: false });
        let value: Expr = Kind::Subgroup(Box::new(subgroup)).at(call.method.span());
        Ok(Some(Statement::EachItem { name: name.ident.clone(), value }))
    }

    /// A subgroup operation that is not the value of a `let`.
    pub fn subgroup_statement(&mut self, call: &ExprMethodCall) -> Result<Option<Kind>> {
        match self.subgroup(call)? {
            Some(subgroup) if !subgroup.operands.is_empty() => refuse(
                call,
                "each item gets its own result, so this must be the whole value of a `let`",
            ),
            barrier => Ok(barrier.map(|it| Kind::Subgroup(Box::new(it)))),
        }
    }
}
