//! Values, places and operators.

use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{BinOp, Lit, Result, UnOp};

use super::scope::{Binding, Parser};
use super::tree::{block, declare, variable};
use super::{fixed_width, refuse, without_parentheses};
use crate::ast::{Block, Expr, Kind, Operation, Operator, Signature, Statement, TileCall};

impl Parser {
    pub fn expr(&mut self, expr: &syn::Expr) -> Result<Expr> {
        use syn::Expr as E;
        let expr = without_parentheses(expr);
        let kind = match expr {
            E::Lit(it) => literal(&it.lit, false)?,
            E::Path(it) => self.name(it)?,
            E::Field(it) => Kind::Field(Box::new(self.base(&it.base)?), it.member.clone()),
            E::Index(it) => self.index(it)?,
            E::Unary(it) => match self.starred_output(expr) {
                Some(output) => TileCall::Read(output).into(),
                None => self.unary(it)?,
            },
            E::Binary(it) => self.binary(it)?,
            E::Assign(it) => match without_parentheses(&it.left) {
                E::Tuple(targets) => self.assign_each(targets, &it.right)?,
                target => self.assignment(target, None, &it.right)?,
            },
            E::Cast(it) => Kind::Cast(self.cast_operand(&it.expr)?, fixed_width(&it.ty)?),
            E::Call(it) => self.call(it)?,
            E::MethodCall(it) if self.is_chain(expr) && !self.is_position(&it.receiver) => {
                return refuse(expr, "an iterator is no value: end it where it is written");
            }
            E::MethodCall(it) => self.method(it)?,
            E::Array(it) if !it.elems.is_empty() => Kind::Array(self.all(&it.elems)?),
            E::Repeat(it) => Kind::Repeat(self.boxed(&it.expr)?, self.length(&it.len)?),
            E::Tuple(it) if it.elems.is_empty() => Kind::Block(Default::default()),
            E::Tuple(it) if (2..=4).contains(&it.elems.len()) => Kind::Tuple(self.all(&it.elems)?),
            E::Range(_) => {
                return refuse(expr, "a range goes to `for`, to an iterator or to a slice");
            }
            E::Tuple(_) => return refuse(expr, "a kernel's tuples have 2 to 4 parts"),
            E::Struct(it) => self.structure(it)?,
            E::Reference(_) => {
                return refuse(
                    expr,
                    "a reference goes to `let name =` or to a helper; here, use the value",
                );
            }
            E::Macro(it) => self.macro_call(&it.mac)?,
            E::Closure(_) => {
                return refuse(expr, "a closure goes to `let`, to an iterator or to a helper");
            }
            _ => self.control(expr)?,
        };
        Ok(kind.at(match expr {
            E::Binary(it) => it.op.span(),
            E::MethodCall(it) => it.method.span(),
            _ => expr.span(),
        }))
    }

    pub fn boxed(&mut self, expr: &syn::Expr) -> Result<Box<Expr>> {
        self.expr(expr).map(Box::new)
    }

    pub fn all<'a>(&mut self, exprs: impl IntoIterator<Item = &'a syn::Expr>) -> Result<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    /// What precedes `.field`, `[index]` or a method, where references are followed.
    pub fn base(&mut self, expr: &syn::Expr) -> Result<Expr> {
        match self.named(expr) {
            Some((name, Binding::Slice { .. } | Binding::Atomic)) => {
                Ok(Kind::Slice(name).at(expr.span()))
            }
            Some((name, Binding::Reference { .. })) => Ok(Kind::Referent(name).at(expr.span())),
            _ => self.expr(expr),
        }
    }

    /// A value that is only read, where Rust would take a reference to it as well.
    pub fn borrowed(&mut self, expr: &syn::Expr) -> Result<Expr> {
        match (without_parentheses(expr), self.named(expr)) {
            (syn::Expr::Reference(it), _) if it.mutability.is_none() => self.borrowed(&it.expr),
            (_, Some((_, Binding::Reference { .. }))) => self.base(expr),
            _ => self.expr(expr),
        }
    }

    /// Rust's operators take a shared reference for its value.
    fn operand(&mut self, expr: &syn::Expr) -> Result<Expr> {
        match self.named(expr) {
            Some((_, Binding::Reference { mutable: false })) => self.base(expr),
            _ => self.expr(expr),
        }
    }

    fn name(&mut self, path: &syn::ExprPath) -> Result<Kind> {
        let Some((name, binding)) =
            path.path.get_ident().and_then(|name| Some((name.clone(), self.lookup(name)?.clone())))
        else {
            return Ok(Kind::Constant(path.to_token_stream()));
        };
        match binding {
            Binding::Value | Binding::Borrowed | Binding::Length(_) => Ok(Kind::Variable(name)),
            Binding::PerItem { is_array: false } => self.per_item(name, None),
            Binding::Reference { .. } => {
                refuse(path, format!("write `*{}` for its value", crate::names::user_name(&name)))
            }
            Binding::Element(place, depth) => {
                if let Kind::Variable(array) | Kind::Referent(array) | Kind::Slice(array) =
                    &place.root().kind
                {
                    self.require_unshadowed(array, depth, path)?;
                }
                Ok(place.kind)
            }
            Binding::Tile => refuse(path, format!("write `*{name}` for the tile that it holds")),
            Binding::Output => refuse(path, Self::only_own_element(&name)),
            Binding::Strided(_) => refuse(
                path,
                format!(
                    "`{name}` has `{name}[[i, j]]` and `shape()`, and a loop may run over `{name}.range(axis)`"
                ),
            ),
            Binding::Closure(..) | Binding::Callable => {
                refuse(path, "a closure can only be called, or given to an iterator or a helper")
            }
            Binding::Slice { .. } | Binding::Atomic | Binding::PerItem { is_array: true } => {
                refuse(path, format!("`{name}` is used by element, as in `{name}[i]`"))
            }
            Binding::Position => refuse(
                path,
                format!("call a method, as in `{name}.index()`, or pass it first to a helper"),
            ),
        }
    }

    pub fn per_item(&mut self, name: syn::Ident, index: Option<Box<Expr>>) -> Result<Kind> {
        match self.item_block() {
            Some(block) if !block.is_any_item => {
                block.uses_per_item = true;
                Ok(Kind::PerItem(name, index))
            }
            _ => refuse(
                &name,
                format!(
                    "each item has its own `{name}`: use it in a `group.items(..)` block, or \
                     combine it with `group.sum({name})`"
                ),
            ),
        }
    }

    fn unary(&mut self, expr: &syn::ExprUnary) -> Result<Kind> {
        let operation = match (expr.op, without_parentheses(&expr.expr)) {
            (UnOp::Neg(_), syn::Expr::Lit(it)) => return literal(&it.lit, true),
            (UnOp::Neg(_), _) => Operation::Operator(Operator::Neg),
            (UnOp::Not(_), _) => Operation::Function("not", Signature::Same),
            // Where Rust's patterns and iterators give a reference, a kernel's give the value.
            _ => return self.borrowed(&expr.expr).map(|it| it.kind),
        };
        Ok(Kind::Operation(operation, vec![self.operand(&expr.expr)?]))
    }

    fn binary(&mut self, expr: &syn::ExprBinary) -> Result<Kind> {
        let (left, right) = (&*expr.left, &*expr.right);
        match expr.op {
            BinOp::And(_) => return Ok(Kind::And(self.boxed(left)?, self.boxed(right)?)),
            BinOp::Or(_) => return Ok(Kind::Or(self.boxed(left)?, self.boxed(right)?)),
            _ => {}
        }
        let symbol = expr.op.to_token_stream().to_string();
        if let Some(operation) = operator(&symbol) {
            let operands = vec![self.operand(left)?, self.operand(right)?];
            return Ok(Kind::Operation(operation, operands));
        }
        match symbol.strip_suffix('=').and_then(operator) {
            Some(operation) => self.assignment(left, Some(operation), right),
            None => refuse(expr.op, "kernels do not have this operator"),
        }
    }

    fn assignment(
        &mut self,
        target: &syn::Expr,
        operation: Option<Operation>,
        value: &syn::Expr,
    ) -> Result<Kind> {
        if let (Some(output), None) = (self.starred_output(target), operation) {
            return Ok(TileCall::Store(output, self.expr(value)?).into());
        }
        let value = if operation.is_some() { self.operand(value) } else { self.expr(value) };
        let (value, place) = (Box::new(value?), self.boxed(target)?);
        self.require_writable(&place, target)?;
        Ok(Kind::Assign { place, operation, value })
    }

    /// `(a, b) = value`.
    fn assign_each(&mut self, targets: &syn::ExprTuple, value: &syn::Expr) -> Result<Kind> {
        let (span, whole) = (targets.span(), self.temporary(value.span()));
        let holes = targets.elems.iter().map(|_| quote!(_));
        let ty = syn::parse_quote_spanned!(span=> (#(#holes,)*));
        let mut statements = vec![declare(whole.clone(), false, Some(ty), self.expr(value)?)];
        for (position, target) in targets.elems.iter().enumerate() {
            if !matches!(target, syn::Expr::Infer(_)) {
                let place = self.expr(target)?;
                self.require_writable(&place, target)?;
                let part = Kind::Field(Box::new(variable(&whole)), position.into()).at(span);
                statements.push(Statement::Expr(place.assign(part)));
            }
        }
        Ok(Kind::Block(Block { statements, result: None }))
    }

    /// rustc lets a cast decide a literal's type, so `0xFFFF_FFFF as u32` must not be an `i32`.
    fn cast_operand(&mut self, expr: &syn::Expr) -> Result<Box<Expr>> {
        let (is_negative, magnitude) = match without_parentheses(expr) {
            syn::Expr::Unary(it) if matches!(it.op, UnOp::Neg(_)) => (true, &*it.expr),
            other => (false, other),
        };
        match without_parentheses(magnitude) {
            syn::Expr::Lit(syn::ExprLit { lit: Lit::Int(it), .. }) if it.suffix().is_empty() => {
                let magnitude: u64 = it.base10_parse()?;
                let wide = match (is_negative, 0_i64.checked_sub_unsigned(magnitude)) {
                    (false, _) => quote!(#magnitude),
                    (true, Some(negative)) => quote!(#negative),
                    (true, None) => return refuse(expr, "this is less than any `i64`"),
                };
                Ok(Box::new(Kind::Literal(wide).at(it.span())))
            }
            _ => self.boxed(expr),
        }
    }

    fn structure(&mut self, expr: &syn::ExprStruct) -> Result<Kind> {
        let fields = expr.fields.iter().map(|it| Ok((it.member.clone(), self.expr(&it.expr)?)));
        let mut fields: Vec<_> = fields.collect::<Result<_>>()?;
        let Some(rest) = &expr.rest else { return Ok(Kind::Struct(expr.path.clone(), fields)) };
        let (path, whole, mut statements) = (&expr.path, self.temporary(rest.span()), Vec::new());
        for (_, value) in &mut fields {
            *value = self.keep(value.clone(), &mut statements);
        }
        statements.push(declare(whole.clone(), true, None, self.borrowed(rest)?));
        statements.push(Statement::Exhaustive(whole.clone(), vec![quote!(#path { .. })]));
        statements.extend(fields.into_iter().map(|(member, value)| {
            let field = Kind::Field(Box::new(variable(&whole)), member).at(value.span);
            Statement::Expr(field.assign(value))
        }));
        Ok(block(statements, variable(&whole)).kind)
    }
}

fn literal(literal: &Lit, negative: bool) -> Result<Kind> {
    match literal {
        Lit::Int(it) if it.suffix().ends_with("size") => {
            refuse(literal, "kernels have fixed-width integers: use `u32`")
        }
        Lit::Int(_) | Lit::Float(_) if negative => Ok(Kind::Literal(quote!(-#literal))),
        Lit::Int(_) | Lit::Float(_) | Lit::Bool(_) | Lit::Byte(_) if !negative => {
            Ok(Kind::Literal(quote!(#literal)))
        }
        _ => refuse(literal, "a kernel's literals are numbers and booleans"),
    }
}

fn operator(symbol: &str) -> Option<Operation> {
    use Signature::{ByInteger, Compare, Same};
    let (name, signature) = match symbol {
        "+" => return Some(Operation::Operator(Operator::Add)),
        "-" => return Some(Operation::Operator(Operator::Sub)),
        "*" => return Some(Operation::Operator(Operator::Mul)),
        "/" => return Some(Operation::Operator(Operator::Div)),
        "%" => return Some(Operation::Operator(Operator::Rem)),
        "&" => ("and", Same),
        "|" => ("or", Same),
        "^" => ("xor", Same),
        "<<" => ("shl", ByInteger),
        ">>" => ("shr", ByInteger),
        "==" => ("eq", Compare),
        "!=" => ("ne", Compare),
        "<" => ("lt", Compare),
        "<=" => ("le", Compare),
        ">" => ("gt", Compare),
        ">=" => ("ge", Compare),
        _ => return None,
    };
    Some(Operation::Function(name, signature))
}
