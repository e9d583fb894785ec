//! `let name = &place;` and `let name = &mut place;`.

use syn::{ExprReference, PatIdent, Result};

use super::scope::{Binding, Parser};
use super::tree::declare;
use super::{refuse, refuse_at};
use crate::ast::{Expr, Kind, Statement};

impl Parser {
    /// A shared reference is a copy, and a mutable one another name for its place.
    pub fn declare_reference(
        &mut self,
        name: &PatIdent,
        reference: &ExprReference,
        statements: &mut Vec<Statement>,
    ) -> Result<()> {
        if name.mutability.is_some() {
            return refuse(name, "a kernel's references cannot move; change an index instead");
        }
        let value = self.borrowed(&reference.expr)?;
        let binding = if reference.mutability.is_some() {
            self.require_writable(&value, reference)?;
            Binding::Element(Box::new(self.pinned(value, statements)?), self.names.len())
        } else {
            statements.push(declare(name.ident.clone(), false, None, value));
            Binding::Borrowed
        };
        self.bind(&name.ident, binding);
        Ok(())
    }

    /// `place`, with its indices evaluated now.
    fn pinned(&mut self, place: Expr, statements: &mut Vec<Statement>) -> Result<Expr> {
        let kind = match place.kind {
            Kind::Field(base, member) => {
                Kind::Field(Box::new(self.pinned(*base, statements)?), member)
            }
            Kind::Index(base, index) => {
                self.pinned(*base, statements)?.index(self.keep(*index, statements)).kind
            }
            Kind::PerItem(..) => {
                return refuse_at(place.span, "use a per-item variable by its name");
            }
            whole => whole,
        };
        Ok(kind.at(place.span))
    }
}
