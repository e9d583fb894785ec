//! The body that the CPU runs.
//!
//! Every operator, cast and access becomes a call of an inlined function in core, which gives it the
//! meaning that it has on every device. A block over items becomes a loop for LLVM to vectorise.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::Ident;

use super::{hidden, split_helper_path, support_at};
use crate::ast::{Argument, Block, Expr, For, Items, Kind, Range, Space, Statement, Stepping};

/// The longest loop that `#[unroll]` writes out.
const MAX_UNROLLED: u32 = 64;

pub struct Cpu {
    pub support: TokenStream,
    /// A constant `usize`.
    pub group_size: TokenStream,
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
            Statement::Let { name, mutable, ty, value } => {
                let (mutable, ty) = (mutable.then(|| quote!(mut)), ty.iter());
                let value = self.expr(value);
                // A constant may be used only in lengths, where its `let` is not.
                let is_constant = !name.to_string().chars().any(char::is_lowercase);
                let allow = is_constant.then(|| quote!(#[allow(unused_variables)]));
                quote!(#allow let #mutable #name #(: #ty)* = #value;)
            }
            Statement::Shared { name, ty, length } => {
                let (length, storage) = (length.on_cpu(support), hidden("storage"));
                quote! {
                    let mut #storage = #support::SharedArray::<#ty, { #length }>::UNINITIALIZED;
                    let #name = #storage.slice(#cx);
                }
            }
            Statement::PerItem { name, value, length } => {
                // Items are innermost, so that a vector holds one element of many items.
                let value = self.expr(value);
                let lanes = match length.as_ref().map(|length| length.on_cpu(support)) {
                    Some(length) => quote!([[#value; #size]; #length]),
                    None => quote!([#value; #size]),
                };
                quote!(#[allow(unused_mut)] let mut #name = #lanes;)
            }
            Statement::Expr(expr) => {
                let expr = self.expr(expr);
                quote!(#expr;)
            }
        }
    }

    fn expr(&self, expr: &Expr) -> TokenStream {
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
                self.with_place(expr, false, |place| quote_spanned!(span=> #place.read()))
            }
            Kind::Len(base) => {
                self.with_place(base, false, |it| quote_spanned!(span=> #support::len(#it)))
            }
            Kind::Position(question) => {
                let (position, size) = (hidden("position"), &self.group_size);
                if question == "size" {
                    quote!((#size as u32))
                } else {
                    quote!(#position.#question())
                }
            }

            Kind::Operation(name, _, operands) => self.operation(name, operands, span),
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
            Kind::Call(path, arguments) => {
                let (helper, generics) = split_helper_path(path);
                let arguments = arguments.iter().map(|argument| self.argument(argument));
                quote_spanned!(span=> #helper::on_cpu #generics(#cx, #(#arguments),*))
            }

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

            Kind::Assign { place, operation, value } => {
                self.assignment(place, operation.map(|(name, _)| name), value)
            }
            Kind::Atomic { name, place, operands } => {
                let operands = all(operands);
                self.with_place(place, true, |it| quote_spanned!(span=> #it.#name(#(#operands),*)))
            }
            Kind::WideLoad { slice, index, width } => {
                let (index, label) = (self.expr(index), slice.to_string());
                quote_spanned!(span=> #slice.wide::<#width, _, _>(#cx, #index, #label).read())
            }
            Kind::WideStore { slice, index, value } => {
                let (index, value, label) = (self.expr(index), self.expr(value), slice.to_string());
                quote_spanned!(span=> #slice.wide(#cx, #index, #label).write(#value))
            }
            _ => self.control(expr),
        }
    }

    fn control(&self, expr: &Expr) -> TokenStream {
        let (span, cx, size) = (expr.span, hidden("cx"), &self.group_size);
        let support = support_at(&self.support, span);
        match &expr.kind {
            Kind::Block(block) => self.block(block),
            Kind::If(condition, yes, no) => {
                let (condition, yes, no) = (self.expr(condition), self.block(yes), self.block(no));
                quote_spanned!(span=> if (#condition) #yes else #no)
            }
            Kind::For(for_loop) => self.for_loop(for_loop, span),
            Kind::While(condition, body) => {
                let head = match condition.as_ref().map(|condition| self.expr(condition)) {
                    Some(condition) => quote!(while (#condition)),
                    None => quote!(loop),
                };
                let body = self.block(body);
                // A refused read gives 0, on which a search might never end.
                quote!(#head { if #cx.has_failed() { return #support::zeroed(); } #body })
            }
            Kind::Break => quote_spanned!(span=> break),
            Kind::Continue => quote_spanned!(span=> continue),
            Kind::Return(value) => {
                let value = value.as_ref().map(|value| self.expr(value));
                quote_spanned!(span=> return #value)
            }
            Kind::Items(items) => {
                let items = self.items(items, span);
                quote!({ #items; #cx.leave_items() })
            }
            Kind::Reduce(operation, value) => {
                let (value, lane, values) = (self.expr(value), hidden("lane"), hidden("values"));
                let operation = Ident::new(operation, span);
                quote_spanned!(span=> {
                    let mut #values = [#support::zeroed(); #size];
                    for #lane in 0..#size as u32 {
                        #values[#lane as usize] = #value;
                    }
                    #support::reduce(#values, #[inline(always)] |a, b| #support::#operation(#cx, a, b))
                })
            }
            Kind::ExclusiveSum(name) => quote_spanned!(span=> #support::exclusive_sum(&mut #name)),
            // One thread runs the group's blocks in turn, so a barrier has nothing to do.
            _ => quote!(()),
        }
    }

    /// Calls an operation. A product under a sum may fuse with it, as it does on a GPU.
    fn operation(&self, name: &str, operands: &[Expr], span: Span) -> TokenStream {
        let (name, operands): (&str, Vec<&Expr>) = match (name, operands) {
            ("add" | "sub", [left, right]) => match (factors(left), factors(right), name) {
                (_, Some([a, b]), "add") => ("add_product", vec![left, a, b]),
                (_, Some([a, b]), _) => ("sub_product", vec![left, a, b]),
                (Some([a, b]), _, "add") => ("product_add", vec![a, b, right]),
                (Some([a, b]), _, _) => ("product_sub", vec![a, b, right]),
                _ => (name, vec![left, right]),
            },
            _ => (name, operands.iter().collect()),
        };
        let (support, name, cx) =
            (support_at(&self.support, span), Ident::new(name, span), hidden("cx"));
        let operands = operands.into_iter().map(|operand| self.expr(operand));
        quote_spanned!(span=> #support::#name(#cx, #(#operands),*))
    }

    fn assignment(&self, place: &Expr, operation: Option<&str>, value: &Expr) -> TokenStream {
        let (span, target) = (value.span, hidden("target"));
        let named = |name: &str| Ident::new(name, Span::mixed_site().located_at(span));
        let variable = |name: &str| Kind::Variable(named(name)).at(span);
        let (first, second, old) = (named("first"), named("second"), named("old"));
        // Rust evaluates the value before the place. A product stays in two factors, to fuse.
        let (evaluate, operand) = match (factors(value), &value.kind) {
            (Some(factors), Kind::Operation(name, signature, _)) => {
                let [a, b] = factors.map(|factor| self.expr(factor));
                let factors = vec![variable("first"), variable("second")];
                let product = Kind::Operation(name, *signature, factors).at(span);
                (quote!(let (#first, #second) = (#a, #b);), product)
            }
            _ => {
                let value = self.expr(value);
                (quote!(let #first = #value;), variable("first"))
            }
        };
        let new = match operation {
            Some(name) => self.operation(name, &[variable("old"), operand], span),
            None => self.expr(&operand),
        };
        let read_old = |current| operation.map(|_| quote!(let #old = #current;));
        let write = if is_indexed(place) {
            let read_old = read_old(quote!(#target.read()));
            self.with_place(
                place,
                true,
                |it| quote!({ let #target = #it; #read_old #target.write(#new) }),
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
            let name = format_ident!(
                "part{}",
                setup.len(),
                span = Span::mixed_site().located_at(value.span)
            );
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
                quote_spanned!(span=> #base.field(#[inline(always)] |#whole| &#whole.#member))
            }
            Kind::Index(base, index) => {
                let (label, base) = (label(base), self.place(base, mutable, setup));
                let index = evaluate(index, setup);
                quote_spanned!(span=> #support::element(#cx, #base, #index, #label))
            }
            Kind::PerItem(name, index) => {
                let (mut lanes, lane, label) =
                    (borrow(quote!(#name)), hidden("lane"), name.to_string());
                if let Some(index) = index.as_ref().map(|index| evaluate(index, setup)) {
                    lanes = quote_spanned!(span=> #support::element(#cx, #lanes, #index, #label));
                }
                quote_spanned!(span=> #support::element(#cx, #lanes, #lane, #label))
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
        }
    }

    fn range(&self, range: &Range) -> TokenStream {
        let (start, end) = (self.expr(&range.start), self.expr(&range.end));
        quote!(#start, #end)
    }

    fn for_loop(&self, for_loop: &For, span: Span) -> TokenStream {
        let For { variable, range, stepping, unroll, has_jumps, body } = for_loop;
        let (support, body) = (support_at(&self.support, span), self.block(body));
        if let (Stepping::Up, true, false) = (stepping, unroll, has_jumps)
            && let (Some(start), Some(end)) =
                (small_literal(&range.start), small_literal(&range.end))
            && end <= start + MAX_UNROLLED
        {
            // LLVM vectorises a block over items only if no loop remains inside it.
            let (bounds, counter) = (self.range(range), hidden("counter"));
            let step = quote!(if let Some(#variable) = #counter.next() #body);
            let steps = (start..end).map(|_| &step);
            // What the last step assigns for the next one is never read.
            return quote!({
                let mut #counter = #support::up(#bounds);
                #[allow(unused_assignments)]
                let () = { #(#steps)* };
            });
        }
        let range = self.range(range);
        let values = match stepping {
            Stepping::Up => quote_spanned!(span=> #support::up(#range)),
            Stepping::UpThrough => quote_spanned!(span=> #support::up_through(#range)),
            Stepping::Down => quote_spanned!(span=> #support::up(#range).rev()),
            Stepping::By(step) => {
                let step = self.expr(step);
                quote_spanned!(span=> #support::up_by(#range, #step))
            }
        };
        quote!(for #variable in #values #body)
    }

    fn items(&self, items: &Items, span: Span) -> TokenStream {
        let (support, size) = (support_at(&self.support, span), &self.group_size);
        let (cx, lane, body) = (hidden("cx"), hidden("lane"), self.block(&items.body));
        let (first, lanes, bounds) = (hidden("first"), hidden("lanes"), hidden("bounds"));
        match &items.space {
            Space::Group(item) => quote! {
                for #lane in 0..#size as u32 {
                    let #item = #lane;
                    #cx.enter_item(#item);
                    #body
                }
            },
            Space::Line(item, range) if items.uses_per_item => {
                let range = self.range(range);
                quote_spanned! {span=>
                    for (#first, #lanes) in #support::rounds(#range, #size as u32) {
                        for #lane in 0..#lanes {
                            let #item = #support::after(#first, #lane);
                            #cx.enter_item(#item);
                            #body
                        }
                    }
                }
            }
            Space::Line(item, range) => {
                let range = self.range(range);
                quote_spanned!(span=> for #item in #support::up(#range) { #cx.enter_item(#item); #body })
            }
            Space::Tile { row, rows, column, columns } => {
                let (rows, columns) = (self.range(rows), self.range(columns));
                quote_spanned!(span=> {
                    let #bounds = (#support::up(#rows), #support::up(#columns));
                    for #row in #bounds.0 {
                        for #column in #bounds.1.clone() {
                            #cx.enter_tile_item(#row, #column);
                            #body
                        }
                    }
                })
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
        Kind::Operation("mul", _, operands) => Some([operands.first()?, operands.get(1)?]),
        _ => None,
    }
}

fn small_literal(expr: &Expr) -> Option<u32> {
    let Kind::Literal(tokens) = &expr.kind else { return None };
    syn::parse2::<syn::LitInt>(tokens.clone()).ok()?.base10_parse::<u16>().ok().map(u32::from)
}

/// What a message about a bad index calls the array.
pub fn label(array: &Expr) -> String {
    match &array.kind {
        Kind::Variable(name)
        | Kind::Referent(name)
        | Kind::Slice(name)
        | Kind::PerItem(name, _) => name.to_string(),
        Kind::Constant(path) => path.to_string().replace(' ', ""),
        Kind::Field(base, member) => format!("{}.{}", label(base), quote!(#member)),
        Kind::Index(base, _) => format!("{}[..]", label(base)),
        _ => "an array".to_owned(),
    }
}
