//! What names mean at a point in a body, and what may be done there.

use std::collections::BTreeSet;

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::{Ident, Result};

use super::strided::View;
use super::{as_ident, refuse};
use crate::ast::{Expr, Kind, Length, Role};
use crate::names;

#[derive(Clone)]
pub enum Binding {
    Value,
    /// A copy that stands for a shared reference.
    Borrowed,
    Reference {
        mutable: bool,
    },
    Slice {
        mutable: bool,
    },
    /// A slice of `Atomic`s.
    Atomic,
    /// A row's own part of an output.
    Output,
    /// A tile kernel's own tile of an output.
    Tile,
    Strided(View),
    /// What `iter_mut` or `&mut` gives, with how many names there were when its array was named.
    Element(Box<Expr>, usize),
    /// With how many names there were when it was declared.
    Closure(Box<syn::ExprClosure>, usize),
    /// A helper's parameter that is a closure.
    Callable,
    PerItem {
        is_array: bool,
    },
    /// A constant that can also be an array's length.
    Length(Length),
    /// The `Item`, the `Row` or the `Group`.
    Position,
}

/// A loop, a block over items or a closure that encloses the code being parsed.
#[derive(Default)]
pub struct Enclosure {
    pub has_jumps: bool,
    pub is_closure: bool,
    pub items: Option<ItemBlock>,
}

#[derive(Default)]
pub struct ItemBlock {
    /// Names before this position were declared outside the block.
    pub first_name: usize,
    pub is_tile: bool,
    /// Whether it is a closure, which a helper may call for any item.
    pub is_any_item: bool,
    pub uses_per_item: bool,
    pub indexed: Vec<Ident>,
}

impl ItemBlock {
    pub fn new(first_name: usize, is_tile: bool) -> Self {
        Self { first_name, is_tile, ..Self::default() }
    }

    pub fn of_any_item(first_name: usize) -> Self {
        Self { is_any_item: true, ..Self::new(first_name, false) }
    }
}

pub struct Parser {
    /// The path of the module that generated code calls.
    pub support: TokenStream,
    pub role: Role,
    pub is_kernel: bool,
    pub names: Vec<(Ident, Binding)>,
    pub generic_constants: Vec<Ident>,
    pub enclosures: Vec<Enclosure>,
    /// Whether the body has a loop or a call, so that an item's cost is not evident.
    pub may_be_long: bool,
    pub calls_methods: bool,
    /// The helpers that it calls by a single name.
    pub helpers: BTreeSet<Ident>,
    temporaries: usize,
}

impl Parser {
    pub fn new(
        support: TokenStream,
        role: Role,
        is_kernel: bool,
        generic_constants: Vec<Ident>,
    ) -> Self {
        let (names, enclosures, may_be_long, calls_methods, temporaries) = Default::default();
        Self {
            support,
            role,
            is_kernel,
            helpers: BTreeSet::new(),
            names,
            generic_constants,
            enclosures,
            may_be_long,
            calls_methods,
            temporaries,
        }
    }

    pub fn bind(&mut self, name: &Ident, binding: Binding) {
        self.names.push((name.clone(), binding));
    }

    pub fn lookup(&self, name: &Ident) -> Option<&Binding> {
        self.names.iter().rev().find(|(known, _)| known == name).map(|(_, binding)| binding)
    }

    /// What `expr` is, if it is a name that the function declares.
    pub fn named(&self, expr: &syn::Expr) -> Option<(Ident, Binding)> {
        as_ident(expr).and_then(|name| Some((name.clone(), self.lookup(name)?.clone())))
    }

    pub fn position_of(&self, name: &Ident) -> Option<usize> {
        self.names.iter().rposition(|(known, _)| known == name)
    }

    /// Code that is written out elsewhere must find each name as it was with `depth` names declared.
    pub fn require_unshadowed(
        &self,
        name: &Ident,
        depth: usize,
        user: impl ToTokens,
    ) -> Result<()> {
        let was_declared = self.names[..depth].iter().any(|(known, _)| known == name);
        let may_be_an_item = name.to_string().starts_with(char::is_uppercase);
        if (was_declared || may_be_an_item) && self.position_of(name) >= Some(depth) {
            return refuse(
                user,
                format!("this uses a `{name}` that a later one hides; rename one of them"),
            );
        }
        Ok(())
    }

    /// A name that cannot clash with the user's.
    pub fn temporary(&mut self, span: Span) -> Ident {
        self.temporaries += 1;
        names::temporary(self.temporaries, span)
    }

    pub fn scoped<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outer = self.names.len();
        let parsed = parse(self);
        self.names.truncate(outer);
        parsed
    }

    pub fn enclosed<T>(
        &mut self,
        items: Option<ItemBlock>,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Enclosure)> {
        self.may_be_long = true;
        self.within(Enclosure { items, ..Enclosure::default() }, parse)
    }

    pub fn within<T>(
        &mut self,
        enclosure: Enclosure,
        parse: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<(T, Enclosure)> {
        self.enclosures.push(enclosure);
        let parsed = self.scoped(parse)?;
        Ok((parsed, self.enclosures.pop().unwrap_or_default()))
    }

    pub fn item_block(&mut self) -> Option<&mut ItemBlock> {
        self.enclosures.iter_mut().find_map(|it| it.items.as_mut())
    }

    /// Whether the whole group runs this code as one.
    pub fn is_uniform(&self) -> bool {
        matches!(self.role, Role::Row | Role::Group)
            && self.enclosures.iter().all(|it| it.items.is_none())
    }

    pub fn require_uniform(&self, tokens: impl ToTokens, what: &str) -> Result<()> {
        if self.is_uniform() {
            return Ok(());
        }
        refuse(tokens, format!("{what} belongs outside the blocks over a group's items"))
    }

    pub fn require_may_return(&mut self, tokens: impl ToTokens) -> Result<()> {
        if self.enclosures.iter().any(|it| it.is_closure) {
            return refuse(tokens, "a kernel's closures have no `return`; use `if` and `else`");
        }
        if self.item_block().is_some() {
            return refuse(
                tokens,
                "one item cannot leave its group; `continue` ends its part of a block",
            );
        }
        Ok(())
    }

    /// Fails unless a helper may write `place` here.
    pub fn require_lendable(&mut self, place: &Expr, tokens: impl ToTokens) -> Result<()> {
        if self.is_kernel && self.is_uniform() && matches!(place.root().kind, Kind::Referent(_)) {
            return refuse(tokens, "every item would write this; change a copy, and assign that");
        }
        self.require_writable(place, tokens)
    }

    /// Fails unless `place`, parsed from `tokens`, may be written here.
    pub fn require_writable(&mut self, place: &Expr, tokens: impl ToTokens) -> Result<()> {
        match &place.root().kind {
            Kind::Variable(name) => {
                let position = self.position_of(name);
                if self.item_block().is_some_and(|block| position < Some(block.first_name)) {
                    if self.role == Role::Tile {
                        let message = "a `map` has no order, so it cannot change a variable outside \
                                       it; reduce its result, as with `row_sums()`";
                        return refuse(tokens, message);
                    }
                    let message = format!(
                        "`{name}` is one value for the whole group, so an item cannot change it; \
                         declare it with `group.per_item(..)`"
                    );
                    return refuse(tokens, message);
                }
                Ok(())
            }
            Kind::Slice(name) | Kind::Referent(name) => match self.lookup(name) {
                Some(Binding::Slice { mutable: false } | Binding::Reference { mutable: false }) => {
                    refuse(tokens, format!("`{name}` is read-only; declare it `&mut`"))
                }
                Some(Binding::Strided(View { mutable: false, .. })) => {
                    refuse(tokens, format!("`{name}` is read-only; declare it `StridedMut`"))
                }
                Some(Binding::Reference { .. }) if matches!(self.role, Role::Row | Role::Group) => {
                    match self.is_uniform() {
                        true => Ok(()),
                        false => refuse(
                            tokens,
                            format!(
                                "a row has one `{name}`: write it outside the blocks over its items"
                            ),
                        ),
                    }
                }
                _ if self.is_uniform() => refuse(
                    tokens,
                    "every item would write this; put it in a block, as in \
                     `for _ in group.items(0..1) { .. }`",
                ),
                _ => Ok(()),
            },
            Kind::PerItem(..) => Ok(()),
            _ => refuse(tokens, "this cannot be assigned to"),
        }
    }
}
