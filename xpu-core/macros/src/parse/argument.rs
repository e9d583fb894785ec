//! What a call passes.

use syn::Result;
use syn::spanned::Spanned;

use super::closure::Given;
use super::scope::{Binding, ItemBlock, Parser};
use super::tree::{block, variable};
use super::{as_ident, refuse, without_parentheses};
use crate::ast::{Argument, Callee, Kind, Role, Statement};

const LATE: &str = "name this with `let` before the call";

/// A call whose arguments are being parsed.
#[derive(Default)]
struct Call {
    /// The parts of slices and the copies that it passes.
    statements: Vec<Statement>,
    arguments: Vec<Argument>,
    /// Whether the whole group makes it, for a helper that takes the group.
    is_by_group: bool,
    is_method: bool,
}

impl Parser {
    pub fn call_with<'a>(
        &mut self,
        callee: Callee,
        given: impl IntoIterator<Item = &'a syn::Expr>,
    ) -> Result<Kind> {
        self.may_be_long = true;
        match &callee {
            Callee::Helper(path) => {
                let name = path.segments.first().filter(|_| path.segments.len() == 1);
                self.helpers.extend(name.map(|it| it.ident.clone()));
            }
            _ => self.calls_methods = true,
        }
        let mut call =
            Call { is_method: matches!(callee, Callee::Method { .. }), ..Call::default() };
        for argument in given {
            let declared = call.statements.len();
            let has_effect = |it: &Argument| matches!(it, Argument::Value(it) if it.may_write());
            let is_late = call.arguments.iter().any(has_effect);
            self.argument(argument, &mut call)?;
            // A part is declared before the call, and so before the arguments to its left.
            if is_late && call.statements.len() > declared {
                return refuse(argument, LATE);
            }
        }
        let kind = Kind::Call(callee, call.arguments);
        Ok(block(call.statements, kind.at(proc_macro2::Span::call_site())).kind)
    }

    fn argument(&mut self, argument: &syn::Expr, call: &mut Call) -> Result<()> {
        let (borrow, inner) = match without_parentheses(argument) {
            syn::Expr::Reference(it) => (Some(it.mutability.is_some()), &*it.expr),
            other => (None, other),
        };
        let passed = match (without_parentheses(inner), self.named(inner)) {
            (_, Some((name, Binding::Position))) => {
                if self.role == Role::Tile {
                    return refuse(
                        argument,
                        format!("pass a helper what it needs, as in `{name}.x()`"),
                    );
                }
                if !call.arguments.is_empty() {
                    return refuse(argument, format!("a helper takes `{name}` first"));
                }
                call.is_by_group = self.role != Role::Item;
                if call.is_by_group {
                    self.require_uniform(argument, "a helper that takes the group")?;
                }
                Argument::Position(name)
            }
            (_, Some((name, Binding::Strided(view)))) => {
                call.arguments.push(match view.mutable {
                    false => Argument::Slice { name, writable: false },
                    true if call.is_by_group => Argument::StridedMut(name),
                    true if self.role == Role::Row => {
                        return refuse(argument, Self::only_own_indices(&name));
                    }
                    true => {
                        self.require_writable(
                            &Kind::Slice(name.clone()).at(name.span()),
                            argument,
                        )?;
                        Argument::StridedMut(name)
                    }
                });
                Argument::Value(variable(&view.layout))
            }
            (_, Some((name, Binding::Output))) if call.is_by_group => Argument::Output(name),
            (_, Some((name, Binding::PerItem { .. }))) if call.is_by_group => {
                Argument::PerItem { name, borrow }
            }
            (_, Some((name, Binding::Callable))) => Argument::Callable(name),
            (_, Some((_, Binding::Closure(it, _)))) => {
                self.closure(inner, it.inputs.len(), call)?
            }
            (syn::Expr::Closure(it), _) => self.closure(inner, it.inputs.len(), call)?,
            (syn::Expr::Path(it), None) if call.is_method && names_a_function(&it.path) => {
                self.closure(inner, 1, call)?
            }
            _ => self.place_or_value(argument, (borrow, inner), call)?,
        };
        call.arguments.push(passed);
        Ok(())
    }

    /// A helper that takes the group may call it from any item, so it has no more than each may do.
    fn closure(&mut self, closure: &syn::Expr, count: usize, call: &Call) -> Result<Argument> {
        let names: Vec<_> = (0..count).map(|_| self.temporary(closure.span())).collect();
        let given = names.iter().map(|it| Given::Value(variable(it))).collect();
        let any_item = call.is_by_group.then(|| ItemBlock::of_any_item(self.names.len()));
        let (body, _) = self.enclosed(any_item, |parser| parser.apply(closure, given))?;
        Ok(Argument::Closure(names, body))
    }

    fn place_or_value(
        &mut self,
        argument: &syn::Expr,
        (borrow, inner): (Option<bool>, &syn::Expr),
        call: &mut Call,
    ) -> Result<Argument> {
        let part = self.sliced(argument, false, &mut call.statements)?;
        let name = part.as_ref().or(as_ident(inner));
        let place = match &part {
            Some(part) => Kind::Slice(part.clone()).at(inner.span()),
            None => self.base(inner)?,
        };
        let is_borrowed = matches!(self.named(inner), Some((_, Binding::Borrowed)));
        let may_write = call.is_by_group || !self.is_uniform();
        let mutable = match name.and_then(|name| self.lookup(name)) {
            Some(Binding::Atomic) => true,
            Some(Binding::Slice { mutable: true }) => borrow.unwrap_or(may_write),
            Some(Binding::Reference { mutable: true }) => {
                borrow.unwrap_or(may_write || !self.is_kernel)
            }
            _ => borrow == Some(true),
        };
        // A helper that takes the group has its own blocks to write a slice in.
        if mutable && !(call.is_by_group && matches!(place.kind, Kind::Slice(_))) {
            self.require_lendable(&place, argument)?;
        }
        Ok(match &place.kind {
            Kind::Slice(name) => Argument::Slice { name: name.clone(), writable: mutable },
            Kind::Referent(_) if name.is_some() => Argument::Reference { place, mutable },
            _ if borrow.is_none() && !is_borrowed => Argument::Value(place),
            _ if place.is_variable_or_field() => Argument::Reference { place, mutable },
            _ if mutable => {
                return refuse(
                    argument,
                    "an element cannot be lent to write; change a copy, and assign that",
                );
            }
            _ if place.may_write() => return refuse(argument, LATE),
            _ => Argument::Reference { place: self.keep(place, &mut call.statements), mutable },
        })
    }
}

fn names_a_function(path: &syn::Path) -> bool {
    path.segments.last().is_some_and(|it| it.ident.to_string().starts_with(char::is_lowercase))
}
