//! Calls of helpers and methods.

use quote::ToTokens;
use syn::{ExprMethodCall, Result};

use super::scope::{Binding, ItemBlock, Parser};
use super::{as_ident, refuse, without_parentheses};
use crate::ast::{Argument, Expr, Kind, Role, Signature};

/// The methods of numbers: their signature, how many arguments follow the receiver, and names.
const METHODS: &[(Signature, usize, &[&str])] = &[
    (Signature::Same, 0, &["abs", "sqrt", "recip", "floor", "ceil", "round", "trunc"]),
    (Signature::Same, 0, &["exp", "exp2", "ln", "log2", "log10", "sin", "cos", "atan", "tanh"]),
    (Signature::Same, 1, &["min", "max", "powf", "atan2", "copysign"]),
    (Signature::Same, 1, &["div_ceil", "saturating_add", "saturating_sub"]),
    (Signature::Same, 2, &["clamp", "mul_add"]),
    (Signature::Test, 0, &["is_nan", "is_finite", "is_infinite"]),
    (Signature::Count, 0, &["count_ones", "leading_zeros", "trailing_zeros"]),
    (Signature::ByInteger, 1, &["powi", "rotate_left", "rotate_right"]),
    (Signature::Bits, 0, &["to_bits"]),
];

const WRAPPING: [&str; 3] = ["add", "sub", "mul"];
const ATOMICS: [&str; 9] = ["add", "sub", "min", "max", "and", "or", "xor", "swap", "store"];
const REDUCTIONS: [(&str, &str); 3] = [("sum", "add"), ("min", "min"), ("max", "max")];

impl Parser {
    pub fn arguments<const N: usize>(call: &ExprMethodCall) -> Result<[&syn::Expr; N]> {
        let arguments: Vec<_> = call.args.iter().collect();
        arguments.try_into().or_else(|_| wrong_count(call, N))
    }

    fn operands(&mut self, call: &ExprMethodCall, count: usize) -> Result<Vec<Expr>> {
        if call.args.len() == count { self.all(&call.args) } else { wrong_count(call, count) }
    }

    pub fn is_position(&self, expr: &syn::Expr) -> bool {
        matches!(as_ident(expr).and_then(|name| self.lookup(name)), Some(Binding::Position))
    }

    pub fn call(&mut self, call: &syn::ExprCall) -> Result<Kind> {
        let syn::Expr::Path(syn::ExprPath { path, qself: None, .. }) = &*call.func else {
            return refuse(&call.func, "expected the name of a `#[kernel_fn]`");
        };
        let segments: Vec<_> = path.segments.iter().map(|segment| &segment.ident).collect();
        if let ([ty, function], Some(bits)) = (&segments[..], call.args.first())
            && *function == "from_bits"
        {
            return Ok(Kind::FromBits(self.boxed(bits)?, (*ty).clone()));
        }
        self.may_be_long = true;
        let arguments = call.args.iter().map(|argument| self.argument(argument));
        Ok(Kind::Call(path.clone(), arguments.collect::<Result<_>>()?))
    }

    fn argument(&mut self, argument: &syn::Expr) -> Result<Argument> {
        let (borrow, inner) = match without_parentheses(argument) {
            syn::Expr::Reference(it) => (Some(it.mutability.is_some()), &*it.expr),
            other => (None, other),
        };
        let place = self.base(inner)?;
        if borrow == Some(true) {
            self.require_writable(&place, argument)?;
        }
        let is_mutable = matches!(
            as_ident(inner).and_then(|name| self.lookup(name)),
            Some(Binding::Slice { mutable: true } | Binding::Reference { mutable: true })
        );
        let mutable = borrow.unwrap_or(is_mutable && !self.is_uniform());
        match &place.kind {
            Kind::Slice(name) => Ok(Argument::Slice { name: name.clone(), writable: mutable }),
            Kind::Referent(_) if as_ident(inner).is_some() => {
                Ok(Argument::Reference { place, mutable })
            }
            _ if borrow.is_none() => Ok(Argument::Value(place)),
            _ if is_variable_or_field(&place) => Ok(Argument::Reference { place, mutable }),
            _ => refuse(argument, "only a variable, a field of one or a whole buffer can be lent"),
        }
    }

    pub fn method(&mut self, call: &ExprMethodCall) -> Result<Kind> {
        if self.is_position(&call.receiver) {
            return self.position_method(call);
        }
        let (receiver, name) = (self.base(&call.receiver)?, call.method.to_string());
        if name == "len" {
            return self.operands(call, 0).map(|_| Kind::Len(Box::new(receiver)));
        }
        if let Kind::Slice(slice) = &receiver.kind {
            return self.slice_method(slice.clone(), &receiver, call);
        }
        if let Some(operation) = name.strip_prefix("atomic_") {
            return self.atomic(operation, receiver, call);
        }
        let wrapping = WRAPPING.into_iter().find(|it| name.strip_prefix("wrapping_") == Some(it));
        let known = METHODS.iter().find_map(|&(signature, count, names)| {
            Some((*names.iter().find(|known| **known == name)?, signature, count))
        });
        let Some((name, signature, count)) = known.or(wrapping.map(|it| (it, Signature::Same, 1)))
        else {
            let names: Vec<_> = METHODS.iter().flat_map(|(_, _, names)| *names).copied().collect();
            return refuse(&call.method, format!("a kernel's methods are {}", names.join(", ")));
        };
        let operands = std::iter::once(receiver).chain(self.operands(call, count)?).collect();
        Ok(Kind::Operation(name, signature, operands))
    }

    fn slice_method(
        &mut self,
        slice: syn::Ident,
        receiver: &Expr,
        call: &ExprMethodCall,
    ) -> Result<Kind> {
        let width = call.turbofish.as_ref().map(|it| it.args.to_token_stream());
        match (call.method.to_string().as_str(), width) {
            ("load", Some(width)) => {
                let [index] = Self::arguments(call)?;
                Ok(Kind::WideLoad { slice, index: self.boxed(index)?, width })
            }
            ("store", None) => {
                let [index, value] = Self::arguments(call)?;
                self.require_writable(receiver, call)?;
                Ok(Kind::WideStore { slice, index: self.boxed(index)?, value: self.boxed(value)? })
            }
            _ => refuse(&call.method, "a buffer has `len()`, `load::<N>(i)` and `store(i, array)`"),
        }
    }

    fn atomic(&mut self, operation: &str, place: Expr, call: &ExprMethodCall) -> Result<Kind> {
        let count = match operation {
            "load" => 0,
            "compare_swap" => 2,
            _ if ATOMICS.contains(&operation) => 1,
            _ => {
                let names = ATOMICS.join(", ");
                return refuse(
                    &call.method,
                    format!("the atomics are load, compare_swap, {names}"),
                );
            }
        };
        if !matches!(place.root().kind, Kind::Slice(_)) {
            return refuse(&call.receiver, "expected an element of a buffer or a shared array");
        }
        self.require_writable(&place, call)?;
        let operands = self.operands(call, count)?;
        Ok(Kind::Atomic { name: call.method.clone(), place: Box::new(place), operands })
    }

    fn position_method(&mut self, call: &ExprMethodCall) -> Result<Kind> {
        let name = call.method.to_string();
        let questions: &[&str] = match self.role {
            Role::Group => &["index", "x", "y", "z", "count", "size"],
            _ => &["index", "x", "y", "z", "count", "width", "height"],
        };
        if questions.contains(&name.as_str()) {
            return self.operands(call, 0).map(|_| Kind::Position(call.method.clone()));
        }
        if self.role != Role::Group {
            return refuse(&call.method, format!("an item has {}", questions.join(", ")));
        }
        self.require_uniform(call, &format!("`{name}`"))?;
        if let Some((_, operation)) = REDUCTIONS.into_iter().find(|(known, _)| *known == name) {
            let [value] = Self::arguments(call)?;
            let first_name = self.names.len();
            let each_item = ItemBlock { first_name, is_tile: false, uses_per_item: false };
            let (value, _) = self.enclosed(Some(each_item), |parser| parser.boxed(value))?;
            return Ok(Kind::Reduce(operation, value));
        }
        match name.as_str() {
            "barrier" => self.operands(call, 0).map(|_| Kind::Barrier),
            "exclusive_sum" => {
                if let [syn::Expr::Reference(it)] = Self::arguments(call)?
                    && let (Some(_), Some(name)) = (it.mutability, as_ident(&it.expr))
                    && let Some(Binding::PerItem { is_array: false }) = self.lookup(name)
                {
                    return Ok(Kind::ExclusiveSum(name.clone()));
                }
                refuse(&call.args, "expected `&mut name`, a number from `group.per_item(..)`")
            }
            "shared" | "per_item" => refuse(call, "this must be the whole value of a `let`"),
            "items" | "tile" => refuse(call, "this must be what a `for` loop runs over"),
            _ => refuse(
                &call.method,
                format!(
                    "a group has {}, items, tile, barrier, shared, per_item, sum, min, max and \
                     exclusive_sum",
                    questions.join(", ")
                ),
            ),
        }
    }
}

fn is_variable_or_field(place: &Expr) -> bool {
    match &place.kind {
        Kind::Field(base, _) => is_variable_or_field(base),
        kind => matches!(kind, Kind::Variable(_) | Kind::Referent(_)),
    }
}

fn wrong_count<T>(call: &ExprMethodCall, count: usize) -> Result<T> {
    let plural = if count == 1 { "" } else { "s" };
    refuse(call, format!("`{}` takes {count} argument{plural}", call.method))
}
