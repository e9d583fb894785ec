//! Blocks, declarations and array lengths.

use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{BinOp, Ident, Lit, Pat, Result, Stmt, Type};

use super::message::is_panic;
use super::pattern::without_reference;
use super::scope::{Binding, Parser};
use super::tree::{all_of, declare, variable};
use super::{as_ident, fixed_width, identifiers, refuse, without_parentheses};
use crate::ast::{Block, Expr, Kind, Length, Report, Statement};

impl Parser {
    pub fn block(&mut self, block: &syn::Block) -> Result<Block> {
        self.scoped(|parser| {
            let mut parsed = Block::default();
            for (position, statement) in block.stmts.iter().enumerate() {
                match statement {
                    Stmt::Local(local) => parser.local(local, &mut parsed.statements)?,
                    Stmt::Item(syn::Item::Const(it)) => {
                        parsed.statements.push(parser.constant(it)?)
                    }
                    Stmt::Expr(expr, semicolon) => {
                        let expr = parser.expr(expr)?;
                        let leaves =
                            matches!(expr.kind, Kind::Return(_) | Kind::Break | Kind::Continue);
                        if position + 1 == block.stmts.len() && (semicolon.is_none() || leaves) {
                            parsed.result = Some(Box::new(expr));
                        } else {
                            parsed.statements.push(Statement::Expr(expr));
                        }
                    }
                    Stmt::Macro(it) => {
                        let call = parser.macro_call(&it.mac)?.at(it.mac.path.span());
                        if is_panic(&it.mac) {
                            parsed.result = Some(Box::new(call));
                            break;
                        }
                        parsed.statements.push(Statement::Expr(call));
                    }
                    Stmt::Item(it) => return refuse(it, "declare this outside the kernel"),
                }
            }
            Ok(parsed)
        })
    }

    /// A `const` is a `let` that, where it is plain arithmetic, may also be a length.
    fn constant(&mut self, constant: &syn::ItemConst) -> Result<Statement> {
        let (ty, value) = (Some(fixed_width(&constant.ty)?), self.expr(&constant.expr)?);
        let binding = self.length(&constant.expr).map_or(Binding::Value, Binding::Length);
        self.bind(&constant.ident, binding);
        // It may be used only in lengths, where its `let` is not.
        let name = constant.ident.clone();
        Ok(Statement::Let { name, mutable: false, ty, value, may_be_unused: true })
    }

    fn local(&mut self, local: &syn::Local, statements: &mut Vec<Statement>) -> Result<()> {
        let Some(syn::LocalInit { expr, diverge, .. }) = &local.init else {
            return refuse(
                local,
                "give it a first value, as in `let mut x = 0.0;` or `let x = if ..;`",
            );
        };
        if let Some((_, otherwise)) = diverge {
            return self.let_else(&local.pat, expr, otherwise, statements);
        }
        if let Pat::Ident(it) = &local.pat {
            if let syn::Expr::Closure(closure) = &**expr {
                if let Some(word) = closure.capture {
                    return refuse(word, "a kernel's closures borrow what they use; remove `move`");
                }
                self.bind(&it.ident, Binding::Closure(Box::new(closure.clone()), self.names.len()));
                return Ok(());
            }
            if self.declare_part(&it.ident, expr, false, statements)? {
                return Ok(());
            }
            if let syn::Expr::Reference(reference) = &**expr {
                return self.declare_reference(it, reference, statements);
            }
        }
        if let Some(statement) = self.subgroup_result(&local.pat, expr)? {
            statements.push(statement);
            return Ok(());
        }
        if let syn::Expr::MethodCall(call) = &**expr
            && self.is_position(&call.receiver)
            && (call.method == "shared" || call.method == "per_item")
        {
            statements.extend(self.group_storage(&local.pat, call)?);
            return Ok(());
        }
        // Plain declarations read better in C than a tuple, and keep their constants.
        if let (Pat::Tuple(names), syn::Expr::Tuple(values)) = (&local.pat, &**expr)
            && names.elems.len() == values.elems.len()
            && identifiers(names).is_disjoint(&identifiers(values))
        {
            return names.elems.iter().zip(&values.elems).try_for_each(|(name, value)| {
                if let Pat::Ident(it) = name
                    && self.declare_part(&it.ident, value, false, statements)?
                {
                    return Ok(());
                }
                let value = self.expr(value)?;
                self.destructure(name, None, value, statements)
            });
        }
        let is_whole = matches!(local.pat, Pat::Ident(_) | Pat::Type(_));
        let value = if is_whole { self.expr(expr)? } else { self.borrowed(expr)? };
        self.destructure(&local.pat, None, value, statements)
    }

    fn let_else(
        &mut self,
        pattern: &Pat,
        value: &syn::Expr,
        otherwise: &syn::Expr,
        statements: &mut Vec<Statement>,
    ) -> Result<()> {
        let (name, otherwise) = (self.scrutinee(value, statements)?, self.expr(otherwise)?);
        let last = if let Kind::Block(it) = &otherwise.kind { it.result.as_deref() } else { None };
        if !last.is_some_and(ends_its_path) {
            return refuse(
                pattern,
                "the `else` must end in `return`, `break`, `continue` or `panic!`",
            );
        }
        let matched = self.pattern(pattern, variable(&name))?;
        let fails = all_of(matched.tests.clone(), pattern.span()).unary("not");
        let nothing = Kind::Block(Block::default()).at(pattern.span());
        statements.push(Statement::Expr(fails.choose(otherwise, nothing)));
        statements.extend(self.bind_matched(&matched, false));
        Ok(())
    }

    pub fn destructure(
        &mut self,
        pattern: &Pat,
        ty: Option<Box<Type>>,
        value: Expr,
        statements: &mut Vec<Statement>,
    ) -> Result<()> {
        let (pattern, span) = (without_reference(pattern), pattern.span());
        let part = |whole: &Ident, position: usize| {
            let whole = Box::new(Kind::Variable(whole.clone()).at(span));
            let index = syn::Index { index: position as u32, span };
            match pattern {
                Pat::Tuple(_) => Kind::Field(whole, index.into()),
                _ => Kind::Index(whole, Box::new(Kind::Literal(quote!(#index)).at(span))),
            }
        };
        match pattern {
            Pat::Type(typed) => {
                let ty = match &*typed.ty {
                    Type::Reference(it) if it.mutability.is_none() => &it.elem,
                    ty => ty,
                };
                self.destructure(&typed.pat, Some(fixed_width(ty)?), value, statements)
            }
            Pat::Ident(it) if it.by_ref.is_none() && it.subpat.is_none() => {
                self.bind(&it.ident, Binding::Value);
                let (name, mutable) = (it.ident.clone(), it.mutability.is_some());
                statements.push(declare(name, mutable, ty, value));
                Ok(())
            }
            Pat::Wild(_) => {
                statements.push(declare(self.temporary(span), false, ty, value));
                Ok(())
            }
            Pat::Tuple(syn::PatTuple { elems, .. }) | Pat::Slice(syn::PatSlice { elems, .. }) => {
                let (name, count) = (self.temporary(span), elems.len());
                let holes = elems.iter().map(|_| quote!(_));
                let shape = match pattern {
                    Pat::Tuple(_) => syn::parse_quote_spanned!(span=> (#(#holes,)*)),
                    _ => syn::parse_quote_spanned!(span=> [_; #count]),
                };
                let ty = ty.or(Some(shape));
                statements.push(declare(name.clone(), false, ty, value));
                elems.iter().enumerate().try_for_each(|(position, element)| {
                    self.destructure(element, None, part(&name, position).at(span), statements)
                })
            }
            _ => {
                let name = self.temporary(span);
                statements.push(declare(name.clone(), false, ty, value));
                statements.push(Statement::Exhaustive(name.clone(), vec![quote!(#pattern)]));
                let matched = self.pattern(pattern, variable(&name))?;
                statements.extend(self.bind_matched(&matched, false));
                Ok(())
            }
        }
    }

    pub fn length(&self, expr: &syn::Expr) -> Result<Length> {
        let expected = "a length is arithmetic on constants; for a size that varies, take a buffer or a shared array";
        if let Some(name) = as_ident(expr) {
            match self.lookup(name) {
                Some(Binding::Length(length)) => return Ok(length.clone()),
                Some(_) => return refuse(expr, expected),
                None if self.generic_constants.contains(name) => {
                    return Ok(Length::Generic(name.clone()));
                }
                None => {}
            }
        }
        match without_parentheses(expr) {
            syn::Expr::Lit(syn::ExprLit { lit: Lit::Int(it), .. }) => {
                it.base10_parse().map(Length::Literal)
            }
            syn::Expr::Path(it) => Ok(Length::Constant(it.path.clone())),
            syn::Expr::Binary(it) if is_arithmetic(it.op) => {
                let (left, right) = (self.length(&it.left)?, self.length(&it.right)?);
                Ok(Length::Binary(Box::new(left), it.op, Box::new(right)))
            }
            _ => refuse(expr, expected),
        }
    }
}

fn ends_its_path(expr: &Expr) -> bool {
    match &expr.kind {
        Kind::Block(it) => matches!(
            &it.statements[..],
            [Statement::Expr(Expr { kind: Kind::Report(Report { is_assertion: true, .. }), .. })]
        ),
        kind => matches!(kind, Kind::Return(_) | Kind::Break | Kind::Continue),
    }
}

fn is_arithmetic(operator: BinOp) -> bool {
    ["+", "-", "*", "/", "%", "<<", ">>"].contains(&operator.to_token_stream().to_string().as_str())
}
