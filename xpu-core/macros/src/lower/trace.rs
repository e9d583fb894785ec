//! The body that describes itself.
//!
//! Each value becomes a typed handle and each step a call on core's `Tracer`. Running the result
//! once, for a device, passes through every branch and loop and leaves their C behind.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::Ident;
use syn::ext::IdentExt;

use super::cpu::label;
use super::{hidden, split_helper_path, support_at};
use crate::ast::{
    Argument, Block, Expr, For, Items, Kind, Length, Signature, Space, Statement, Stepping,
};

pub struct Trace {
    pub support: TokenStream,
    /// The function's return type.
    pub result: syn::Type,
}

/// The name that a variable should have in C.
pub fn c_name(name: &Ident) -> String {
    name.unraw().to_string()
}

impl Trace {
    pub fn block(&self, block: &Block) -> TokenStream {
        let statements = block.statements.iter().map(|statement| self.statement(statement));
        let t = hidden("t");
        let result = block.result.as_ref().map_or(quote!(#t.unit()), |result| self.expr(result));
        quote!({ #(#statements)* #result })
    }

    fn length(&self, length: &Length) -> TokenStream {
        let t = hidden("t");
        length.on_device(&self.support, &quote!(#t.capabilities()))
    }

    fn statement(&self, statement: &Statement) -> TokenStream {
        let (support, t) = (&self.support, hidden("t"));
        match statement {
            Statement::Let { name, mutable, ty, value } => {
                let (text, ty, value) = (c_name(name), ty.iter(), self.expr(value));
                quote!(let #name #(: #support::Handle<#ty>)* = #t.declare(#text, #mutable, #value);)
            }
            Statement::Shared { name, ty, length } => {
                let (text, length) = (c_name(name), self.length(length));
                quote!(let #name = #t.shared::<#ty>(#text, #length);)
            }
            Statement::PerItem { name, value, length } => {
                let value = match length {
                    Some(length) => {
                        Kind::Repeat(Box::new(value.clone()), length.clone()).at(value.span)
                    }
                    None => value.clone(),
                };
                self.statement(&Statement::Let {
                    name: name.clone(),
                    mutable: true,
                    ty: None,
                    value,
                })
            }
            Statement::Expr(expr) => {
                let lowered = self.expr(expr);
                match expr.kind {
                    // These may never end, and then nothing else says what their type is.
                    Kind::If(..)
                    | Kind::Block(_)
                    | Kind::While(..)
                    | Kind::Return(_)
                    | Kind::Break
                    | Kind::Continue => {
                        quote!(let _: #support::Handle<()> = #lowered;)
                    }
                    _ => quote!(#t.discard(#lowered);),
                }
            }
        }
    }

    /// Operands in order. C has no order, so one is saved if a later one might change it.
    fn operands<'a>(&self, operands: impl IntoIterator<Item = &'a Expr>) -> Vec<TokenStream> {
        let operands: Vec<_> = operands.into_iter().collect();
        let lower = |(position, operand): (usize, &&Expr)| {
            self.saved_if(operands[position + 1..].iter().any(|later| later.may_write()), operand)
        };
        operands.iter().enumerate().map(lower).collect()
    }

    fn saved_if(&self, save: bool, expr: &Expr) -> TokenStream {
        let (t, lowered) = (hidden("t"), self.expr(expr));
        if save { quote!(#t.save(#lowered)) } else { lowered }
    }

    /// A place. With `save`, what picks it out is evaluated now, since something later may change that.
    fn place(&self, expr: &Expr, save: bool) -> TokenStream {
        let (span, t) = (expr.span, hidden("t"));
        match &expr.kind {
            Kind::PerItem(name, Some(index)) => {
                let (index, label) = (self.saved_if(save, index), name.to_string());
                quote_spanned!(span=> #t.element(#name, #index, #label))
            }
            Kind::Field(base, member) => {
                let (base, whole) = (self.place(base, save), hidden("whole"));
                let name = match member {
                    syn::Member::Named(name) => c_name(name),
                    syn::Member::Unnamed(position) => position.index.to_string(),
                };
                quote_spanned!(span=> #t.field(#base, #name, |#whole| #whole.#member))
            }
            Kind::Index(base, index) => {
                let (label, base) = (label(base), self.place(base, save || index.may_write()));
                let index = self.saved_if(save, index);
                quote_spanned!(span=> #t.element(#base, #index, #label))
            }
            Kind::Constant(_)
            | Kind::Variable(_)
            | Kind::Referent(_)
            | Kind::Slice(_)
            | Kind::PerItem(_, None) => self.expr(expr),
            _ => self.saved_if(save, expr),
        }
    }

    /// Traces `body` apart from the statements around it.
    fn branch(&self, body: TokenStream) -> TokenStream {
        let t = hidden("t");
        quote!({ #t.open(); #t.close(#body) })
    }

    fn expr(&self, expr: &Expr) -> TokenStream {
        let (span, t) = (expr.span, hidden("t"));
        match &expr.kind {
            Kind::Literal(tokens) => quote_spanned!(span=> #t.literal(#tokens)),
            Kind::Constant(path) => {
                let name = label(expr);
                quote_spanned!(span=> #t.constant(#name, &#path))
            }
            Kind::Variable(name)
            | Kind::Referent(name)
            | Kind::Slice(name)
            | Kind::PerItem(name, None) => {
                quote!(#name)
            }
            Kind::PerItem(..) | Kind::Field(..) | Kind::Index(..) => self.place(expr, false),
            Kind::Len(base) => {
                let base = self.expr(base);
                quote_spanned!(span=> #t.len(#base))
            }
            Kind::Position(question) => {
                let question = question.to_string();
                quote_spanned!(span=> #t.position(#question))
            }

            Kind::Operation(name, signature, operands) => {
                operation(name, *signature, &self.operands(operands), span)
            }
            Kind::Cast(value, ty) => {
                let value = self.expr(value);
                quote_spanned!(span=> #t.cast::<_, #ty>(#value))
            }
            Kind::FromBits(bits, ty) => {
                let bits = self.expr(bits);
                quote_spanned!(span=> #t.reinterpret::<#ty>(#bits))
            }
            Kind::And(left, right) | Kind::Or(left, right) => {
                let is_and = matches!(expr.kind, Kind::And(..));
                let (left, right) = (self.expr(left), self.branch(self.expr(right)));
                quote_spanned!(span=> #t.short_circuit(#is_and, #left, #right))
            }
            Kind::Call(path, arguments) => {
                let (helper, generics) = split_helper_path(path);
                let arguments = arguments.iter().enumerate().map(|(position, argument)| {
                    self.argument(
                        argument,
                        arguments[position + 1..].iter().any(Argument::may_write),
                    )
                });
                quote_spanned!(span=> #helper::trace #generics(#t, #(#arguments),*))
            }

            Kind::Array(elements) => {
                let elements = self.operands(elements);
                quote_spanned!(span=> #t.array([#(#elements),*]))
            }
            Kind::Repeat(value, length) => {
                let on_cpu = length.on_cpu(&support_at(&self.support, span));
                let (value, length) = (self.expr(value), self.length(length));
                quote_spanned!(span=> #t.repeat::<_, { #on_cpu }>(#value, #length))
            }
            Kind::Tuple(parts) => {
                let names: Vec<_> = (0..parts.len()).map(|position| position.to_string()).collect();
                self.aggregate(&names, parts, |values| quote!((#(#values),*)))
            }
            Kind::Struct(path, fields) => {
                let (fields, values): (Vec<_>, Vec<_>) = fields.iter().cloned().unzip();
                let names: Vec<_> = fields.iter().map(c_name).collect();
                self.aggregate(&names, &values, |values| quote!(#path { #(#fields: #values),* }))
            }

            Kind::Assign { place, operation: combine, value } => {
                let (target, new) = (hidden("target"), hidden("new"));
                let (value, place) = (self.saved_if(place.may_write(), value), self.expr(place));
                let combined = combine.map_or(quote!(#new), |(name, signature)| {
                    operation(name, signature, &[quote!(#target), quote!(#new)], span)
                });
                quote_spanned!(span=> { let #new = #value; let #target = #place; #t.assign(#target, #combined) })
            }
            Kind::Atomic { name, place, operands } => {
                let place = self.place(place, operands.iter().any(Expr::may_write));
                let (name, operands) = (name.to_string(), self.operands(operands));
                let call = quote_spanned!(span=> #t.atomic(#name, #place, [#(#operands),*]));
                if name == "atomic_store" { quote!({ #call; #t.unit() }) } else { call }
            }
            Kind::WideLoad { slice, index, width } => {
                let (index, label) = (self.expr(index), slice.to_string());
                quote_spanned!(span=> #t.wide_load::<_, _, #width>(#slice, #index, #label))
            }
            Kind::WideStore { slice, index, value } => {
                let operands = self.operands([&**index, value]);
                quote_spanned!(span=> #t.wide_store(#slice, #(#operands),*))
            }
            _ => self.control(expr),
        }
    }

    /// A tuple or a struct. The closure is never run: it tells rustc how the parts' types relate.
    fn aggregate(
        &self,
        names: &[String],
        values: &[Expr],
        build: impl FnOnce(Vec<TokenStream>) -> TokenStream,
    ) -> TokenStream {
        let t = hidden("t");
        let parts: Vec<_> = (0..values.len()).map(|it| hidden(&format!("part{it}"))).collect();
        let (values, whole) =
            (self.operands(values), build(parts.iter().map(|it| quote!(#it.example())).collect()));
        quote!({
            let (#(#parts,)*) = (#(#values,)*);
            #t.aggregate(|| #whole, &[#((#names, #parts.untyped())),*])
        })
    }

    fn argument(&self, argument: &Argument, save: bool) -> TokenStream {
        match argument {
            Argument::Value(value) => self.saved_if(save, value),
            Argument::Reference { place, .. } => self.place(place, save),
            Argument::Slice { name, .. } => quote!(#name),
        }
    }

    fn control(&self, expr: &Expr) -> TokenStream {
        let (span, t) = (expr.span, hidden("t"));
        match &expr.kind {
            Kind::Block(block) => self.block(block),
            Kind::If(condition, yes, no) => {
                let (yes, no) = (self.branch(self.block(yes)), self.branch(self.block(no)));
                let condition = self.expr(condition);
                quote_spanned!(span=> #t.choose(#condition, #yes, #no))
            }
            Kind::For(for_loop) => self.for_loop(for_loop),
            Kind::While(condition, body) => {
                let body = self.branch(self.block(body));
                match condition.as_ref().map(|condition| self.branch(self.expr(condition))) {
                    Some(condition) => quote_spanned!(span=> #t.while_loop(#condition, #body)),
                    None => quote_spanned!(span=> #t.endless_loop(#body)),
                }
            }
            Kind::Break => quote_spanned!(span=> #t.jump("break")),
            Kind::Continue => quote_spanned!(span=> #t.jump("continue")),
            Kind::Return(value) => {
                let (result, value) =
                    (&self.result, value.as_ref().map_or(quote!(#t.unit()), |it| self.expr(it)));
                quote_spanned!(span=> #t.leave::<#result, _>(#value))
            }
            Kind::Items(items) => self.items(items),
            Kind::Reduce(operation, value) => {
                let value = self.expr(value);
                quote_spanned!(span=> #t.reduce(#operation, #value))
            }
            Kind::ExclusiveSum(name) => quote_spanned!(span=> #t.exclusive_sum(#name)),
            _ => quote_spanned!(span=> #t.barrier()),
        }
    }

    fn for_loop(&self, for_loop: &For) -> TokenStream {
        let For { variable, range, stepping, unroll, body, .. } = for_loop;
        let (support, t, name, body) =
            (&self.support, hidden("t"), c_name(variable), self.block(body));
        let step = if let Stepping::By(step) = stepping { Some(step) } else { None };
        let mut bounds = self.operands([&range.start, &range.end].into_iter().chain(step));
        let step = bounds.split_off(2);
        let stepping = match stepping {
            Stepping::Up => quote!(Up),
            Stepping::UpThrough => quote!(UpThrough),
            Stepping::Down => quote!(Down),
            Stepping::By(_) => quote!(By(#(#step)*)),
        };
        quote!({
            let #variable = #t.open_for(#name, [#(#bounds),*], #support::Stepping::#stepping, #unroll);
            #t.close_loop(#body)
        })
    }

    fn items(&self, items: &Items) -> TokenStream {
        let (t, body, has_continue) = (hidden("t"), self.block(&items.body), items.has_continue);
        let open = match &items.space {
            Space::Group(item) => {
                let name = c_name(item);
                quote!(let #item = #t.open_group(#name, #has_continue);)
            }
            Space::Line(item, range) => {
                let (name, bounds) = (c_name(item), self.operands([&range.start, &range.end]));
                quote!(let #item = #t.open_line(#name, [#(#bounds),*]);)
            }
            Space::Tile { row, rows, column, columns } => {
                let names = [c_name(row), c_name(column)];
                let bounds = self.operands([&rows.start, &rows.end, &columns.start, &columns.end]);
                quote!(let (#row, #column) = #t.open_tile([#(#names),*], [#(#bounds),*]);)
            }
        };
        quote!({ #open #t.close_loop(#body) })
    }
}

fn operation(
    name: &str,
    signature: Signature,
    operands: &[TokenStream],
    span: proc_macro2::Span,
) -> TokenStream {
    let t = hidden("t");
    match signature {
        Signature::Same => quote_spanned!(span=> #t.compute(#name, [#(#operands),*])),
        Signature::Test => quote_spanned!(span=> #t.test(#name, [#(#operands),*])),
        Signature::Count => quote_spanned!(span=> #t.count(#name, #(#operands),*)),
        Signature::ByInteger => quote_spanned!(span=> #t.by_integer(#name, #(#operands),*)),
        Signature::Bits => quote_spanned!(span=> #t.bits(#(#operands),*)),
    }
}
