//! Calls of helpers, methods and associated functions.

use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{ExprMethodCall, Result};

use super::closure::Given;
use super::scope::{Binding, Parser};
use super::tree::{block, declare, variable};
use super::{as_ident, is_type_name, numbers, option, refuse, without_parentheses};
use crate::ast::{Argument, Callee, Expr, Kind, Reduction, Role};

const NUMBERS: [&str; 12] =
    ["i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64", "f16", "bf16", "f32", "f64"];
const REDUCTIONS: [(&str, Reduction); 3] =
    [("sum", Reduction::Sum), ("min", Reduction::Min), ("max", Reduction::Max)];

impl Parser {
    pub fn arguments<const N: usize>(call: &ExprMethodCall) -> Result<[&syn::Expr; N]> {
        let arguments: Vec<_> = call.args.iter().collect();
        arguments.try_into().or_else(|_| wrong_count(call, N))
    }

    pub fn operands(&mut self, call: &ExprMethodCall, count: usize) -> Result<Vec<Expr>> {
        if call.args.len() == count { self.all(&call.args) } else { wrong_count(call, count) }
    }

    pub fn is_position(&self, expr: &syn::Expr) -> bool {
        matches!(self.named(expr), Some((_, Binding::Position)))
    }

    /// The case of a path's names tells a helper, an associated function and a variant apart.
    pub fn call(&mut self, call: &syn::ExprCall) -> Result<Kind> {
        let syn::Expr::Path(function) = without_parentheses(&call.func) else {
            return refuse(&call.func, "expected the name of a `#[kernel_fn]` or a closure");
        };
        match self.named(&call.func) {
            Some((_, Binding::Closure(..))) => return self.call_closure(call),
            Some((name, Binding::Callable)) => {
                let values = call.args.iter().map(|it| self.borrowed(it).map(Argument::Value));
                return Ok(Kind::Call(Callee::Callable(name), values.collect::<Result<_>>()?));
            }
            Some(_) => {
                return refuse(function, "only a helper or a closure can be called");
            }
            None => {}
        }
        let path = &function.path;
        if let Some(splat) = self.splat(path, call)? {
            return Ok(splat);
        }
        let names: Vec<_> = path.segments.iter().map(|segment| &segment.ident).collect();
        let is_upper = |name: &syn::Ident| name.to_string().starts_with(char::is_uppercase);
        let is_type = |name: &syn::Ident| {
            is_upper(name) || name == "c32" || name == "c64" || NUMBERS.iter().any(|it| name == it)
        };
        match (&names[..], &function.qself) {
            ([root, ..], None) if ["std", "core"].iter().any(|it| root == it) => refuse(
                function,
                "a kernel cannot call the standard library: write `a.max(b)` for `cmp::max`, \
                 `(a, b) = (b, a)` for `mem::swap`, and a loop for `array::from_fn`",
            ),
            ([.., last], None) if is_type_name(last) || is_upper(last) && names.len() > 1 => {
                let fields = self.all(&call.args)?.into_iter().enumerate();
                Ok(Kind::Struct(path.clone(), fields.map(|(at, it)| (at.into(), it)).collect()))
            }
            ([ty, name], None) if is_type(ty) => self.associated(call, function, Some(ty), name),
            ([.., name], Some(_)) => self.associated(call, function, None, name),
            ([.., ty, name], None) if is_type(ty) => self.associated(call, function, None, name),
            _ => self.call_with(Callee::Helper(path.clone()), &call.args),
        }
    }

    fn call_closure(&mut self, call: &syn::ExprCall) -> Result<Kind> {
        let (mut statements, mut arguments) = (Vec::new(), Vec::new());
        for argument in &call.args {
            let value = self.borrowed(argument)?;
            arguments.push(Given::Value(self.keep(value, &mut statements)));
        }
        let result = self.apply(&call.func, arguments)?;
        Ok(block(statements, result).kind)
    }

    fn associated(
        &mut self,
        call: &syn::ExprCall,
        function: &syn::ExprPath,
        ty: Option<&syn::Ident>,
        name: &syn::Ident,
    ) -> Result<Kind> {
        let (name, arguments) = (name.to_string(), call.args.iter().collect::<Vec<_>>());
        let as_type = |ty| Box::new(syn::Type::Verbatim(quote!(#ty)));
        match (ty, name.as_str(), &arguments[..]) {
            (Some(ty), "from_bits", [bits]) => Ok(Kind::FromBits(self.boxed(bits)?, ty.clone())),
            (Some(ty), "from", [value]) if NUMBERS.iter().any(|it| ty == it) => {
                Ok(Kind::Widen(self.boxed(value)?, as_type(ty)))
            }
            (Some(ty), _, [first, rest @ ..]) if numbers::has_method(&name, rest.len()) => {
                let typed = self.temporary(first.span());
                let declaration =
                    declare(typed.clone(), false, Some(as_type(ty)), self.borrowed(first)?);
                let rest = rest.iter().map(|it| self.borrowed(it)).collect::<Result<_>>()?;
                let result = numbers::method(self, &name, variable(&typed), rest, call.func.span());
                Ok(block(vec![declaration], result).kind)
            }
            _ => self.call_with(Callee::Associated(function.clone()), &call.args),
        }
    }

    pub fn method(&mut self, call: &ExprMethodCall) -> Result<Kind> {
        let name = call.method.to_string();
        if self.is_position(&call.receiver) {
            return self.position_method(call);
        }
        if let Some(barrier) = self.subgroup_statement(call)? {
            return Ok(barrier);
        }
        if self.is_chain(&call.receiver) {
            return self.consumed(call);
        }
        if let Some(parsed) = self.tile_method(call)? {
            return Ok(parsed);
        }
        match (self.named(&call.receiver), name.as_str()) {
            (Some((_, Binding::Strided(view))), "shape") => return Ok(view.shape().kind),
            (Some((slice, Binding::Output)), "len") => {
                return Ok(Kind::Slice(slice).at(call.receiver.span()).length().kind);
            }
            _ => {}
        }
        let receiver = self.base(&call.receiver)?;
        if let Some(operation) = name.strip_prefix("atomic_") {
            return self.atomic(operation, receiver, call);
        }
        if let (Kind::Slice(slice), Some(operation)) =
            (&receiver.root().kind, name.strip_prefix("fetch_"))
        {
            return refuse(&call.method, format!("write `{slice}[i].atomic_{operation}(value)`"));
        }
        if name == "into" && call.args.is_empty() {
            return Ok(Kind::Widen(Box::new(receiver), Box::new(syn::parse_quote!(_))));
        }
        if numbers::is_among(&option::METHODS, &name, call.args.len()) {
            return self.option_method(receiver, call);
        }
        if numbers::has_method(&name, call.args.len()) {
            let operands = call.args.iter().map(|it| self.borrowed(it)).collect::<Result<_>>()?;
            return Ok(numbers::method(self, &name, receiver, operands, call.method.span()).kind);
        }
        if let Kind::Slice(slice) = receiver.kind {
            return self.slice_method(slice, call);
        }
        let is_lent =
            receiver.is_variable_or_field() && self.require_lendable(&receiver, call).is_ok();
        let (name, turbofish) = (call.method.clone(), call.turbofish.to_token_stream());
        self.call_with(
            Callee::Method { receiver: Box::new(receiver), is_lent, name, turbofish },
            &call.args,
        )
    }

    fn position_method(&mut self, call: &ExprMethodCall) -> Result<Kind> {
        let name = call.method.to_string();
        let questions: &[&str] = match self.role {
            Role::Item => &["index", "x", "y", "z", "count", "width", "height"],
            Role::Tile => &["x", "y", "z", "width", "height"],
            _ => &["index", "x", "y", "z", "count", "size"],
        };
        if questions.contains(&name.as_str()) {
            return self.operands(call, 0).map(|_| Kind::Position(call.method.clone()));
        }
        if self.role == Role::Tile {
            return refuse(&call.method, format!("a corner has {}", questions.join(", ")));
        }
        if name == "of" {
            return refuse(call, "name the part first, as in `let part = row.of(a);`");
        }
        if self.role == Role::Item {
            return refuse(&call.method, format!("an item has {} and of", questions.join(", ")));
        }
        self.require_uniform(call, &format!("`{name}`"))?;
        if let Some((_, reduction)) = REDUCTIONS.into_iter().find(|(known, _)| *known == name) {
            let [value] = Self::arguments(call)?;
            if let Some((array, Binding::PerItem { is_array: true })) = self.named(value) {
                return Ok(Kind::ReduceEach(reduction, array));
            }
            let value = self.for_each_item(call, |parser| parser.boxed(value))?;
            return Ok(Kind::Reduce(reduction, value));
        }
        match name.as_str() {
            "barrier" => self.operands(call, 0).map(|_| Kind::Barrier),
            "fence" => self.operands(call, 0).map(|_| Kind::Fence),
            "subgroups" => refuse(call, "call a method on it, as in `group.subgroups(32).sum(x)`"),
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
            "items" | "tile" => {
                refuse(call, "this goes to `for`, or on to `sum()`, `min()` or `max()`")
            }
            _ => refuse(
                &call.method,
                format!(
                    "a group has {}, of, items, tile, barrier, shared, per_item, sum, min, max, \
                     exclusive_sum, subgroups and fence",
                    questions.join(", ")
                ),
            ),
        }
    }
}

fn wrong_count<T>(call: &ExprMethodCall, count: usize) -> Result<T> {
    let plural = if count == 1 { "" } else { "s" };
    refuse(call, format!("`{}` takes {count} argument{plural}", call.method))
}
