//! The body that the CPU runs.
//!
//! Every operator, cast and access becomes a call of an inlined function in core, which gives it the
//! meaning that it has on every device.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::Ident;

use super::{label, name_in_messages, renamed, split_helper_path, support_at};
use crate::ast::{Argument, Block, Callee, Expr, Kind, Operation, Operator, Statement};
use crate::names::{cpu_form, hidden, hidden_at};

pub struct Cpu {
    pub support: TokenStream,
    /// A constant `usize`.
    pub group_size: TokenStream,
    pub is_row: bool,
}

impl Cpu {
    pub fn block(&self, block: &Block) -> TokenStream {
        let statements = block.statements.iter().map(|statement| self.statement(statement));
        let result = block.result.as_ref().map(|result| self.expr(result));
        quote!({ #(#statements)* #result })
    }

    fn statement(&self, statement: &Statement) -> TokenStream {
        let (support, size, cx) = (&self.support, &self.group_size, hidden("cx"));
        match statement {
            Statement::Let { name, mutable, ty, value, may_be_unused } => {
                let (mutable, ty) = (mutable.then(|| quote!(mut)), ty.iter());
                let value = self.expr(value);
                let allow = may_be_unused.then(|| quote!(#[allow(unused_variables, unused_mut)]));
                quote!(#allow let #mutable #name #(: #ty)* = #value;)
            }
            Statement::Slice { name, whole, range } => {
                let (range, label) = (self.range(range), name_in_messages(whole));
                quote_spanned!(whole.span()=> let #name = #whole.part(#cx, #range, #label);)
            }
            Statement::Exhaustive(name, patterns) => quote_spanned! {name.span()=>
                #[allow(unused_variables, unused_mut)]
                let () = match #name { #(#patterns => (),)* };
            },
            Statement::Shared { name, ty, length } => {
                let (length, storage) = (length.on_cpu(support), hidden("storage"));
                let label = name_in_messages(name);
                quote! {
                    let mut #storage = #support::SharedArray::<#ty, { #length }>::UNINITIALIZED;
                    let #name = #support::SharedArray::slice(&mut #storage, #cx, #label);
                }
            }
            Statement::SharedOfLength { name, ty, length } => {
                let (length, storage) = (self.expr(length), hidden("storage"));
                let label = name_in_messages(name);
                quote! {
                    let mut #storage = #support::SharedVec::<#ty>::new(#length);
                    let #name = #support::SharedVec::slice(&mut #storage, #cx, #label);
                }
            }
            Statement::Atomics(name, written) => quote! {
                let _: #support::Option<#written>;
                let #name = #name.lend::<#support::Atomically>();
            },
            Statement::PerItem { name, value, length } => {
                // Items are innermost, so that a vector holds one element of many items.
                let value = self.expr(value);
                let lanes = match length.as_ref().map(|length| length.on_cpu(support)) {
                    Some(length) => quote!([[#value; #size]; #length]),
                    None => quote!([#value; #size]),
                };
                quote!(#[allow(unused_mut)] let mut #name = #lanes;)
            }
            Statement::EachItem { name, value } => {
                let value = self.expr(value);
                quote!(#[allow(unused_mut)] let mut #name = #value;)
            }
            Statement::Expr(expr) => {
                let expr = self.expr(expr);
                quote!(#expr;)
            }
        }
    }

    pub(super) fn expr(&self, expr: &Expr) -> TokenStream {
        let (span, cx) = (expr.span, hidden("cx"));
        let support = support_at(&self.support, span);
        let all = |exprs: &[Expr]| exprs.iter().map(|it| self.expr(it)).collect::<Vec<_>>();
        match &expr.kind {
            Kind::Literal(tokens) => tokens.clone(),
            Kind::Constant(path) => quote_spanned!(span=> #support::Constant::on_cpu(&#path)),
            Kind::Variable(name) | Kind::Slice(name) => quote!(#name),
            Kind::Referent(name) => quote_spanned!(span=> (*#name)),
            Kind::Field(base, member) if !is_indexed(base) => {
                let base = self.expr(base);
                quote_spanned!(span=> (#base).#member)
            }
            Kind::Field(..) | Kind::Index(..) | Kind::PerItem(..) => {
                // Named, so that an error about it points at the user's code.
                let source = hidden_at("source", span);
                self.with_place(
                    expr,
                    false,
                    |it| quote_spanned!(span=> let #source = #it; #support::read(#cx, #source)),
                )
            }
            Kind::Len(base) => {
                self.with_place(base, false, |it| quote_spanned!(span=> #support::len(#it)))
            }
            Kind::Position(question) => {
                let (position, size) = (hidden("position"), &self.group_size);
                if question == "size" {
                    quote!((#size as #support::u32))
                } else {
                    quote!(#position.#question())
                }
            }

            Kind::Operation(operation, operands) => self.operation(*operation, operands, span),
            Kind::Widen(value, ty) => {
                let value = self.expr(value);
                quote_spanned!(span=> #support::widen::<_, #ty>(#value))
            }
            Kind::Cast(value, ty) => {
                let value = self.expr(value);
                quote_spanned!(span=> #support::cast::<_, #ty>(#value))
            }
            Kind::FromBits(bits, ty) => {
                let bits = self.expr(bits);
                quote_spanned!(span=> #support::from_bits::<#ty>(#bits))
            }
            Kind::And(left, right) | Kind::Or(left, right) => {
                let (left, right) = (self.expr(left), self.expr(right));
                let operator =
                    if matches!(expr.kind, Kind::And(..)) { quote!(&&) } else { quote!(||) };
                quote_spanned!(span=> ((#left) #operator (#right)))
            }
            Kind::Call(callee, arguments) => self.call(callee, arguments, span),

            Kind::Array(elements) => {
                let elements = all(elements);
                quote_spanned!(span=> [#(#elements),*])
            }
            Kind::Repeat(value, length) => {
                let (value, length) = (self.expr(value), length.on_cpu(&support));
                quote_spanned!(span=> [#value; #length])
            }
            Kind::Tuple(parts) => {
                let parts = all(parts);
                quote_spanned!(span=> (#(#parts),*))
            }
            Kind::Struct(path, fields) => {
                let names = fields.iter().map(|(name, _)| name);
                let values = fields.iter().map(|(_, value)| self.expr(value));
                quote_spanned!(span=> (#path { #(#names: #values),* }))
            }
            Kind::IsVariant(value, path) => {
                let value = self.expr(value);
                quote_spanned!(span=> (match #value { #path { .. } => true, _ => false }))
            }
            Kind::VariantField(value, path, member) => {
                let (value, part) = (self.expr(value), hidden("part"));
                quote_spanned!(span=> (match #value { #path { #member: #part, .. } => #part, _ => #support::blank() }))
            }

            Kind::Assign { place, operation, value } => self.assignment(place, *operation, value),
            Kind::Report(report) => {
                let values = report.values.iter().map(|(_, value)| {
                    let (support, lowered) =
                        (support_at(&self.support, value.span), self.expr(value));
                    quote_spanned!(value.span=> #support::shown(#lowered))
                });
                let site = report.site(&support);
                quote!(#cx.report(#site, &[#(#values),*]))
            }
            Kind::Atomic { name, place, operands } => {
                let (name, operands) = (Ident::new(&format!("atomic_{name}"), span), all(operands));
                self.with_place(
                    place,
                    true,
                    |it| quote_spanned!(span=> #support::#name(#cx, #it, #(#operands),*)),
                )
            }
            Kind::WideLoad { slice, index, width } => {
                let (index, label) = (self.expr(index), name_in_messages(slice));
                quote_spanned!(span=> #support::read(#cx, #slice.wide::<#width, _, _>(#cx, #index, #label)))
            }
            Kind::WideStore { slice, index, value } => {
                let (index, value, label) =
                    (self.expr(index), self.expr(value), name_in_messages(slice));
                quote_spanned!(span=> #support::write(#cx, #slice.wide(#cx, #index, #label), #value))
            }
            Kind::Tile(call) => self.tile(call, span),
            _ => self.control(expr),
        }
    }

    fn call(&self, callee: &Callee, arguments: &[Argument], span: Span) -> TokenStream {
        let (cx, size) = (hidden("cx"), &self.group_size);
        let takes_position = matches!(arguments.first(), Some(Argument::Position(_)));
        let passed: Vec<_> = arguments.iter().map(|it| self.argument(it)).collect();
        let arguments = quote_spanned!(span=> (#(#passed,)* #cx));
        match callee {
            Callee::Callable(name) => quote_spanned!(span=> #name(#(#passed),*)),
            Callee::Helper(path) => {
                let (helper, mut generics) = split_helper_path(path);
                if let syn::PathArguments::AngleBracketed(it) = &mut generics {
                    it.args.extend(
                        takes_position
                            .then(|| -> syn::GenericArgument { syn::parse_quote!({ #size }) }),
                    );
                }
                quote_spanned!(span=> <#helper>::on_cpu #generics #arguments)
            }
            Callee::Associated(path) => {
                let path = renamed(path, cpu_form);
                quote!(#path #arguments)
            }
            Callee::Method { receiver, is_lent, name, turbofish } => {
                let (value, name) = (self.expr(receiver), cpu_form(name));
                let copy = hidden_at("copy_that_a_method_cannot_change", receiver.span);
                match is_lent {
                    true => quote_spanned!(span=> (#value).#name #turbofish #arguments),
                    false => quote!({ let #copy = #value; #copy.#name #turbofish #arguments }),
                }
            }
        }
    }

    /// Calls an operation. A product under a sum may fuse with it, as it does on a GPU.
    fn operation(&self, operation: Operation, operands: &[Expr], span: Span) -> TokenStream {
        let (support, cx) = (support_at(&self.support, span), hidden("cx"));
        let fused = match (operation, operands) {
            (Operation::Operator(it @ (Operator::Add | Operator::Sub)), [left, right]) => {
                match (factors(left), factors(right), it) {
                    (_, Some([a, b]), Operator::Add) => Some(("add_product", [left, a, b])),
                    (_, Some([a, b]), _) => Some(("sub_product", [left, a, b])),
                    (Some([a, b]), _, Operator::Add) => Some(("product_add", [a, b, right])),
                    (Some([a, b]), _, _) => Some(("product_sub", [a, b, right])),
                    _ => None,
                }
            }
            _ => None,
        };
        if let Some((name, operands)) = fused {
            let (name, operands) = (Ident::new(name, span), operands.map(|it| self.expr(it)));
            return quote_spanned!(span=> #support::#name(#(#operands,)* #cx));
        }
        let operands = operands.iter().map(|operand| self.expr(operand));
        match operation {
            Operation::Operator(operator) => {
                let name = operator.name(span);
                quote_spanned!(span=> #support::#name::on_cpu(#(#operands,)* #cx))
            }
            Operation::Function(name, _) => {
                let name = Ident::new(name, span);
                quote_spanned!(span=> #support::#name(#cx, #(#operands),*))
            }
        }
    }

    fn assignment(&self, place: &Expr, operation: Option<Operation>, value: &Expr) -> TokenStream {
        let (span, target) = (value.span, hidden_at("target", place.span));
        let [first, second, old] = ["first", "second", "old"].map(|name| hidden_at(name, span));
        let variable = |name: &Ident| Kind::Variable(name.clone()).at(span);
        // Rust evaluates the value before the place. A product stays in two factors, to fuse.
        let (evaluate, operand) = match (factors(value), operation) {
            (Some(factors), Some(Operation::Operator(Operator::Add | Operator::Sub))) => {
                let [a, b] = factors.map(|factor| self.expr(factor));
                let factors = vec![variable(&first), variable(&second)];
                let product = Kind::Operation(Operation::Operator(Operator::Mul), factors).at(span);
                (quote!(let (#first, #second) = (#a, #b);), product)
            }
            _ => {
                let value = self.expr(value);
                (quote!(let #first = #value;), variable(&first))
            }
        };
        let new = match operation {
            Some(operation) => self.operation(operation, &[variable(&old), operand], span),
            None => self.expr(&operand),
        };
        let read_old = |current| operation.map(|_| quote!(let #old = #current;));
        let write = if is_indexed(place) {
            let (support, cx) = (support_at(&self.support, place.span), hidden("cx"));
            let read_old = read_old(quote_spanned!(place.span=> #support::read(#cx, #target)));
            self.with_place(
                place,
                true,
                |it| quote_spanned!(place.span=> { let #target = #it; #read_old #support::write(#cx, #target, #new) }),
            )
        } else {
            let place = self.expr(place);
            let read_old = read_old(place.clone());
            quote!(#read_old #place = #new)
        };
        quote!({ #evaluate #write; })
    }

    /// Evaluates a place's indices, then gives `using` an expression for its `Place` or `Slice`.
    fn with_place(
        &self,
        expr: &Expr,
        mutable: bool,
        using: impl FnOnce(TokenStream) -> TokenStream,
    ) -> TokenStream {
        let mut setup = Vec::new();
        let used = using(self.place(expr, mutable, &mut setup));
        quote!({ #(#setup)* #used })
    }

    fn place(&self, expr: &Expr, mutable: bool, setup: &mut Vec<TokenStream>) -> TokenStream {
        let (span, cx) = (expr.span, hidden("cx"));
        let support = support_at(&self.support, span);
        let evaluate = |value: &Expr, setup: &mut Vec<TokenStream>| {
            let name = hidden_at(&format!("part{}", setup.len()), value.span);
            let value = self.expr(value);
            setup.push(quote!(let #name = #value;));
            name
        };
        let borrow = |place: TokenStream| match mutable {
            true => quote_spanned!(span=> #support::Place::of_mut(&mut #place)),
            false => quote_spanned!(span=> #support::Place::of(&#place)),
        };
        match &expr.kind {
            Kind::Slice(name) => quote!(#name),
            Kind::Constant(path) => borrow(path.clone()),
            Kind::Variable(_) | Kind::Referent(_) => borrow(self.expr(expr)),
            Kind::Field(base, member) => {
                let (base, whole) = (self.place(base, mutable, setup), hidden("whole"));
                quote_spanned!(span=> (match #base { #whole => #whole.field(#whole.fields().#member) }))
            }
            Kind::Index(base, index) => {
                let may_be_dealt = self.is_row
                    && matches!((&base.kind, &index.kind), (Kind::Slice(_), Kind::Variable(_)));
                let function =
                    Ident::new(if may_be_dealt { "dealt_element" } else { "element" }, span);
                let (label, base) = (label(base), self.place(base, mutable, setup));
                let index = evaluate(index, setup);
                quote_spanned!(span=> #support::#function(#cx, #base, #index, #label))
            }
            Kind::PerItem(name, index) => {
                // The type makes a helper's reference to them as good as the lanes themselves.
                let mut lanes = match mutable {
                    true => quote_spanned!(span=> #support::Place::<[_; _], _>::of_mut(&mut #name)),
                    false => quote_spanned!(span=> #support::Place::<[_; _], _>::of(&#name)),
                };
                let (lane, label) = (hidden("lane"), name.to_string());
                if let Some(index) = index.as_ref().map(|index| evaluate(index, setup)) {
                    lanes = quote_spanned!(span=> #support::element(#cx, #lanes, #index, #label));
                }
                // A block over items counts its lanes up to the group's size at most.
                let all = hidden("all");
                quote!((match #lanes { #all => unsafe { #support::of_lane(#all, #lane) } }))
            }
            _ => {
                let value = evaluate(expr, setup);
                borrow(quote!(#value))
            }
        }
    }

    fn argument(&self, argument: &Argument) -> TokenStream {
        match argument {
            Argument::Value(value) => self.expr(value),
            Argument::Reference { place, mutable } => {
                let (span, mutable, place) =
                    (place.span, mutable.then(|| quote!(mut)), self.expr(place));
                quote_spanned!(span=> &#mutable #place)
            }
            Argument::Slice { name, writable: true } => quote_spanned!(name.span()=> #name.lend()),
            Argument::Slice { name, .. } => quote_spanned!(name.span()=> #name.read_only()),
            Argument::Position(name) => {
                let (support, size) = (support_at(&self.support, name.span()), &self.group_size);
                let position = hidden_at("position", name.span());
                quote_spanned!(name.span()=> #support::Team::<_, { #size }>(#position))
            }
            Argument::Output(name) => {
                let support = support_at(&self.support, name.span());
                quote_spanned!(name.span()=> #support::OwnRow(#name))
            }
            Argument::StridedMut(name) => {
                let support = support_at(&self.support, name.span());
                let owner =
                    Ident::new(if self.is_row { "OwnTile" } else { "OwnView" }, name.span());
                quote_spanned!(name.span()=> #support::#owner(#name))
            }
            Argument::PerItem { name, borrow: None } => quote!(#name),
            Argument::PerItem { name, borrow: Some(true) } => quote!(&mut #name),
            Argument::PerItem { name, .. } | Argument::Callable(name) => quote!(&#name),
            Argument::Closure(names, body) => {
                let (span, body) = (body.span, self.expr(body));
                quote_spanned!(span=> #[inline(always)] |#(#names),*| #body)
            }
        }
    }
}

fn is_indexed(place: &Expr) -> bool {
    match &place.kind {
        Kind::Field(base, _) => is_indexed(base),
        kind => matches!(kind, Kind::Index(..) | Kind::PerItem(..)),
    }
}

fn factors(expr: &Expr) -> Option<[&Expr; 2]> {
    match &expr.kind {
        Kind::Operation(Operation::Operator(Operator::Mul), operands) => {
            Some([operands.first()?, operands.get(1)?])
        }
        _ => None,
    }
}
