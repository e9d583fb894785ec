//! Shared arrays and per-item variables.

use quote::quote;
use syn::{ExprMethodCall, GenericArgument, Ident, Pat, Result};

use super::scope::{Binding, Parser};
use super::signature::arguments_of;
use super::tree::{any_number, literal, variable};
use super::{fixed_width, refuse, without_parentheses};
use crate::ast::{Block, Expr, Items, Kind, Length, Range, Role, Space, Statement};

impl Parser {
    /// Declares what a call of `shared` or `per_item` gives.
    pub fn group_storage(
        &mut self,
        pattern: &Pat,
        call: &ExprMethodCall,
    ) -> Result<Vec<Statement>> {
        self.require_uniform(call, "this declaration")?;
        let Pat::Ident(syn::PatIdent { ident: name, .. }) = pattern else {
            return refuse(pattern, "expected a name without a type");
        };
        if call.method == "shared" {
            return self.shared(name, call);
        }
        let [argument] = Self::arguments(call)?;
        let (value, length) = match without_parentheses(argument) {
            syn::Expr::Repeat(array) => (self.expr(&array.expr)?, Some(self.length(&array.len)?)),
            value => (self.expr(value)?, None),
        };
        self.bind(name, Binding::PerItem { is_array: length.is_some() });
        Ok(vec![Statement::PerItem { name: name.clone(), value, length }])
    }

    fn shared(&mut self, name: &Ident, call: &ExprMethodCall) -> Result<Vec<Statement>> {
        let [length] = Self::arguments(call)?;
        let Some(GenericArgument::Type(written)) =
            call.turbofish.as_ref().and_then(|it| it.args.first())
        else {
            return refuse(call, "name the element type, as in `group.shared::<f32>(256)`");
        };
        if let Some([GenericArgument::Type(element)]) = arguments_of(written, "Atomic").as_deref() {
            let array = self.shared_array(name, element, length)?;
            let barrier = Statement::Expr(Kind::Barrier.at(name.span()));
            let mut statements = vec![array];
            // In a loop, some items may still be using the last turn's values.
            if !self.is_kernel || !self.enclosures.is_empty() {
                statements.push(barrier.clone());
            }
            statements.push(Statement::Expr(self.cleared(name)));
            statements.push(barrier);
            statements.push(Statement::Atomics(name.clone(), Box::new(written.clone())));
            self.bind(name, Binding::Atomic);
            return Ok(statements);
        }
        if self.role == Role::Row {
            let advice = "items could race on these, so a row takes `shared::<Atomic<T>>(n)`";
            return refuse(call, advice);
        }
        let array = self.shared_array(name, written, length)?;
        self.bind(name, Binding::Slice { mutable: true });
        Ok(vec![array])
    }

    fn shared_array(
        &mut self,
        name: &Ident,
        element: &syn::Type,
        length: &syn::Expr,
    ) -> Result<Statement> {
        let name = name.clone();
        let ty = fixed_width(element)?;
        Ok(match self.length(length).ok().filter(Length::suits_an_array) {
            Some(length) => Statement::Shared { name, ty, length },
            None => {
                let length = self.expr(length)?;
                Statement::SharedOfLength { name, ty, length: self.as_u32(length) }
            }
        })
    }

    /// A block over items that stores zero in each element of `array`.
    fn cleared(&mut self, array: &Ident) -> Expr {
        let span = array.span();
        let array = Kind::Slice(array.clone()).at(span);
        let index = self.temporary(span);
        let all = Range { start: literal(quote!(0u32), span), end: array.clone().length() };
        let store = Kind::Atomic {
            name: "store",
            place: Box::new(array.index(variable(&index))),
            operands: vec![any_number(quote!(0), span)],
        };
        let body = Block { statements: vec![Statement::Expr(store.at(span))], result: None };
        let space = Space::Line(index, all);
        Kind::Items(Box::new(Items { space, uses_per_item: false, indexed: Vec::new(), body }))
            .at(span)
    }
}
