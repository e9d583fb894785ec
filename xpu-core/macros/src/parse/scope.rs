//! What names mean at a point in a body, and what may be done there.

use proc_macro2::Span;
use quote::ToTokens;
use syn::{Ident, Result};

use super::refuse;
use crate::ast::{Expr, Kind, Length, Role};

#[derive(Clone)]
pub enum Binding {
    Value,
    Reference {
        mutable: bool,
    },
    Slice {
        mutable: bool,
    },
    PerItem {
        is_array: bool,
    },
    /// A constant that can also be an array's length.
    Length(Length),
    /// The `Item` or the `Group`.
    Position,
}

/// A loop, or a block over items, that encloses the code being parsed.
#[derive(Default)]
pub struct Enclosure {
    pub has_jumps: bool,
    pub items: Option<ItemBlock>,
}

pub struct ItemBlock {
    /// Names before this position were declared outside the block.
    pub first_name: usize,
    pub is_tile: bool,
    pub uses_per_item: bool,
}

pub struct Parser {
    pub role: Role,
    pub names: Vec<(Ident, Binding)>,
    pub generic_constants: Vec<Ident>,
    pub enclosures: Vec<Enclosure>,
    /// Whether the body has a loop or a call, so that an item's cost is not evident.
    pub may_be_long: bool,
    temporaries: usize,
}

impl Parser {
    pub fn new(role: Role, generic_constants: Vec<Ident>) -> Self {
        let (names, enclosures) = Default::default();
        Self { role, names, generic_constants, enclosures, may_be_long: false, temporaries: 0 }
    }

    pub fn bind(&mut self, name: &Ident, binding: Binding) {
        self.names.push((name.clone(), binding));
    }

    pub fn lookup(&self, name: &Ident) -> Option<&Binding> {
        self.names.iter().rev().find(|(known, _)| known == name).map(|(_, binding)| binding)
    }

    /// A name that cannot clash with the user's.
    pub fn temporary(&mut self, purpose: &str) -> Ident {
        self.temporaries += 1;
        Ident::new(&format!("_{purpose}{}", self.temporaries), Span::mixed_site())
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
        self.enclosures.push(Enclosure { has_jumps: false, items });
        let parsed = self.scoped(parse)?;
        Ok((parsed, self.enclosures.pop().unwrap_or_default()))
    }

    pub fn item_block(&mut self) -> Option<&mut ItemBlock> {
        self.enclosures.iter_mut().find_map(|it| it.items.as_mut())
    }

    /// Whether the whole group runs this code as one.
    pub fn is_uniform(&self) -> bool {
        self.role == Role::Group && self.enclosures.iter().all(|it| it.items.is_none())
    }

    pub fn require_uniform(&self, tokens: impl ToTokens, what: &str) -> Result<()> {
        if self.is_uniform() {
            return Ok(());
        }
        refuse(tokens, format!("{what} belongs outside the blocks over a group's items"))
    }

    /// Fails unless `place`, parsed from `tokens`, may be written here.
    pub fn require_writable(&mut self, place: &Expr, tokens: impl ToTokens) -> Result<()> {
        match &place.root().kind {
            Kind::Variable(name) => {
                let position = self.names.iter().rposition(|(known, _)| known == name);
                if self.item_block().is_some_and(|block| position < Some(block.first_name)) {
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
