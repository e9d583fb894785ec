//! Closures, which are written out where they are called.

use syn::spanned::Spanned;
use syn::{ExprClosure, Pat, Result, ReturnType};

use super::pattern::without_reference;
use super::scope::{Binding, Enclosure, Parser};
use super::tree::{block, declare, variable};
use super::{as_ident, fixed_width, identifiers, refuse, without_parentheses};
use crate::ast::{Expr, Kind, Statement};

/// What a closure's parameter or a loop's pattern is given. Each part costs nothing to repeat.
#[derive(Clone)]
pub enum Given {
    Value(Expr),
    /// An element that may be written, with how many names there were when its array was named.
    Element(Expr, usize),
    Tuple(Vec<Given>),
}

impl Given {
    pub fn value(self) -> Expr {
        match self {
            Self::Value(value) | Self::Element(value, _) => value,
            Self::Tuple(parts) => {
                let parts: Vec<_> = parts.into_iter().map(Self::value).collect();
                let span = parts[0].span;
                Kind::Tuple(parts).at(span)
            }
        }
    }
}

impl Parser {
    /// Binds `pattern`, without making a tuple only to take it apart.
    pub fn bind_given(
        &mut self,
        pattern: &Pat,
        given: Given,
        statements: &mut Vec<Statement>,
    ) -> Result<()> {
        match (pattern, given) {
            (Pat::Wild(_), _) => Ok(()),
            (Pat::Reference(_) | Pat::Paren(_), given) => {
                self.bind_given(without_reference(pattern), given, statements)
            }
            (Pat::Tuple(it), Given::Tuple(parts)) if it.elems.len() == parts.len() => it
                .elems
                .iter()
                .zip(parts)
                .try_for_each(|(it, part)| self.bind_given(it, part, statements)),
            (Pat::Ident(it), Given::Element(place, depth)) => {
                self.bind(&it.ident, Binding::Element(Box::new(place), depth));
                Ok(())
            }
            (_, given) => self.destructure(pattern, None, given.value(), statements),
        }
    }

    /// Calls `function`: a closure, the name of one, or the path of a helper or a method.
    pub fn apply(&mut self, function: &syn::Expr, arguments: Vec<Given>) -> Result<Expr> {
        if let syn::Expr::Closure(closure) = without_parentheses(function) {
            return self.inline(closure, arguments);
        }
        if let Some(Binding::Closure(closure, depth)) =
            as_ident(function).and_then(|it| self.lookup(it))
        {
            let (closure, depth) = (closure.clone(), *depth);
            let parameters = identifiers(&closure.inputs);
            for name in identifiers(&closure.body).difference(&parameters) {
                self.require_unshadowed(name, depth, function)?;
            }
            // It cannot see later names, its own among them.
            let unseen = self.temporary(function.span());
            let later: Vec<_> = self.names[depth..]
                .iter_mut()
                .map(|it| std::mem::replace(&mut it.0, unseen.clone()))
                .collect();
            let inlined = self.inline(&closure, arguments);
            self.names[depth..].iter_mut().zip(later).for_each(|(it, name)| it.0 = name);
            return inlined;
        }
        let names: Vec<_> = arguments.iter().map(|_| self.temporary(function.span())).collect();
        let closure =
            syn::parse_quote_spanned!(function.span()=> |#(#names),*| #function(#(#names),*));
        self.inline(&closure, arguments)
    }

    fn inline(&mut self, closure: &ExprClosure, arguments: Vec<Given>) -> Result<Expr> {
        if closure.inputs.len() != arguments.len() {
            return refuse(
                &closure.inputs,
                format!("this closure is given {} arguments", arguments.len()),
            );
        }
        let enclosure = Enclosure { is_closure: true, ..Enclosure::default() };
        let (body, _) = self.within(enclosure, |parser| {
            let mut statements = Vec::new();
            for (pattern, given) in closure.inputs.iter().zip(arguments) {
                parser.bind_given(pattern, given, &mut statements)?;
            }
            let mut result = parser.expr(&closure.body)?;
            if let ReturnType::Type(_, ty) = &closure.output {
                let name = parser.temporary(result.span);
                statements.push(declare(name.clone(), false, Some(fixed_width(ty)?), result));
                result = variable(&name);
            }
            Ok(block(statements, result))
        })?;
        Ok(body)
    }
}
