//! The body that describes itself.
//!
//! Each value becomes a typed handle and each step a call on core's `Tracer`. Running the result
//! once, for a device, passes through every branch and loop and leaves the IR behind.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Ident, Member, Path};

use super::{label, name_in_messages, renamed, split_helper_path, support_at};
use crate::ast::{
    Argument, Block, Callee, Expr, For, Items, Kind, Length, Operation, Signature, Space,
    Statement, Stepping,
};
use crate::names::{camel_case, hidden, member_name, method_form, traced_form, user_name};

pub struct Trace {
    pub support: TokenStream,
    /// The function's return type.
    pub result: syn::Type,
}

impl Trace {
    pub fn block(&self, block: &Block) -> TokenStream {
        let statements = block.statements.iter().map(|statement| self.statement(statement));
        let t = hidden("t");
        let result = block.result.as_ref().map_or(quote!(#t.unit()), |result| self.expr(result));
        quote!({ #(#statements)* #result })
    }

    pub(super) fn length(&self, length: &Length) -> TokenStream {
        let t = hidden("t");
        length.on_device(&self.support, &quote!(#t.capabilities()))
    }

    fn statement(&self, statement: &Statement) -> TokenStream {
        let (support, t) = (&self.support, hidden("t"));
        match statement {
            Statement::Let { name, mutable, ty, value, .. } => {
                let (text, ty, value) = (user_name(name), ty.iter(), self.expr(value));
                quote!(let #name #(: #support::Handle<#ty>)* = #t.declare(#text, #mutable, #value);)
            }
            Statement::Slice { name, whole, range } => {
                let (text, label) = (user_name(name), name_in_messages(whole));
                let bounds = self.operands([&range.start, &range.end]);
                quote!(let #name = #t.part(#text, #label, #whole, #(#bounds),*);)
            }
            Statement::Exhaustive(..) | Statement::Atomics(..) => quote!(),
            Statement::Shared { name, ty, length } => {
                let (text, length) = (user_name(name), self.length(length));
                quote!(let #name = #t.shared::<#ty>(#text, #length);)
            }
            Statement::SharedOfLength { name, ty, length } => {
                let (text, length) = (user_name(name), self.expr(length));
                quote!(let #name = #t.shared_of_length::<#ty>(#text, #length);)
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
                    may_be_unused: false,
                })
            }
            Statement::EachItem { name, value } => {
                let (text, value) = (user_name(name), self.expr(value));
                quote!(let #name = #t.declare(#text, true, #value);)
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

    /// Operands in order. The IR evaluates one where it is used, so it is saved if a later one might change it.
    pub(super) fn operands<'a>(
        &self,
        operands: impl IntoIterator<Item = &'a Expr>,
    ) -> Vec<TokenStream> {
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
                quote_spanned!(span=> #t.element(#label, #name, #index))
            }
            Kind::Field(base, member) => {
                let (base, whole) = (self.place(base, save), hidden("whole"));
                quote_spanned!(span=> { let #whole = #base; #t.field(#whole, #whole.fields().#member) })
            }
            Kind::Index(base, index) => {
                let (label, base) = (label(base), self.place(base, save || index.may_write()));
                let index = self.saved_if(save, index);
                quote_spanned!(span=> #t.element(#label, #base, #index))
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

    pub(super) fn expr(&self, expr: &Expr) -> TokenStream {
        let (span, t) = (expr.span, hidden("t"));
        let support = support_at(&self.support, span);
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
            Kind::Position(question) if question == "size" => {
                quote_spanned!(span=> #t.group_size())
            }
            Kind::Position(question) => {
                let question = camel_case(&question.to_string(), span);
                quote_spanned!(span=> #t.position(#support::Position::#question))
            }

            Kind::Operation(operation, operands) => {
                self.operation(*operation, &self.operands(operands), span)
            }
            Kind::Cast(value, ty) | Kind::Widen(value, ty) => {
                let value = self.expr(value);
                quote_spanned!(span=> #t.cast::<_, #ty>(#value))
            }
            Kind::FromBits(bits, ty) => {
                let bits = self.expr(bits);
                quote_spanned!(span=> #t.from_bits::<#ty>(#bits))
            }
            Kind::And(left, right) | Kind::Or(left, right) => {
                let name =
                    if matches!(expr.kind, Kind::And(..)) { quote!(and) } else { quote!(or) };
                let (left, right) = (self.expr(left), self.branch(self.expr(right)));
                quote_spanned!(span=> #t.#name(#left, #right))
            }
            Kind::Call(callee, arguments) => self.call(callee, arguments, span),

            Kind::Array(elements) => {
                let elements = self.operands(elements);
                quote_spanned!(span=> #t.array([#(#elements),*]))
            }
            Kind::Repeat(value, length) => {
                let on_cpu = length.on_cpu(&support);
                let (value, length) = (self.expr(value), self.length(length));
                quote_spanned!(span=> #t.repeat::<_, { #on_cpu }>(#length, #value))
            }
            Kind::Tuple(parts) => {
                let names: Vec<_> = (0..parts.len()).map(|position| position.to_string()).collect();
                self.aggregate(&names, parts, span, |values| quote!((#(#values),*)))
            }
            Kind::Struct(path, fields) => {
                let (fields, values): (Vec<_>, Vec<_>) = fields.iter().cloned().unzip();
                let names: Vec<_> = fields.iter().map(member_name).collect();
                self.aggregate(
                    &names,
                    &values,
                    span,
                    |values| quote_spanned!(span=> #path { #(#fields: #values),* }),
                )
            }
            Kind::IsVariant(value, path) => {
                let (value, take) = (self.expr(value), self.taking(path, None));
                quote_spanned!(span=> #t.is_variant(#value, #take))
            }
            Kind::VariantField(value, path, member) => {
                let (value, name) = (self.expr(value), member_name(member));
                let take = self.taking(path, Some(member));
                quote_spanned!(span=> #t.variant_field(#value, #name, #take))
            }

            Kind::Assign { place, operation: combine, value } => {
                let (target, new) = (hidden("target"), hidden("new"));
                let (value, place) = (self.saved_if(place.may_write(), value), self.expr(place));
                let combined = combine.map_or(quote!(#new), |operation| {
                    self.operation(operation, &[quote!(#target), quote!(#new)], span)
                });
                quote_spanned!(span=> { let #new = #value; let #target = #place; #t.assign(#target, #combined) })
            }
            Kind::Atomic { name, place, operands } => {
                let place = self.place(place, operands.iter().any(Expr::may_write));
                let operands = self.operands(operands);
                if matches!(*name, "load" | "store" | "compare_swap") {
                    let method = Ident::new(&format!("atomic_{name}"), span);
                    return quote_spanned!(span=> #t.#method(#place, #(#operands),*));
                }
                let op = camel_case(name, span);
                quote_spanned!(span=> #t.atomic_update(#support::AtomicOp::#op, #place, #(#operands),*))
            }
            Kind::WideLoad { slice, index, width } => {
                let (index, label) = (self.expr(index), name_in_messages(slice));
                quote_spanned!(span=> #t.wide_load::<_, _, #width>(#label, #slice, #index))
            }
            Kind::WideStore { slice, index, value } => {
                let operands = self.operands([&**index, value]);
                quote_spanned!(span=> #t.wide_store(#slice, #(#operands),*))
            }
            Kind::Report(report) => {
                let values = self.operands(report.values.iter().map(|(_, value)| value));
                let site = report.site(&support);
                quote!(#t.report(#site, &[#(#values.untyped()),*]))
            }
            Kind::Tile(call) => self.tile(call, span),
            _ => self.control(expr),
        }
    }

    /// A closure that gives a field of the variant `path`, or `()`, and nothing for other variants.
    fn taking(&self, path: &Path, member: Option<&Member>) -> TokenStream {
        let (support, whole, part) = (&self.support, hidden("whole"), hidden("part"));
        let (field, taken) = match member {
            Some(member) => (quote!(#member: #part,), quote!(#part)),
            None => (quote!(), quote!(())),
        };
        quote!(|#whole| match #whole { #path { #field .. } => #support::Some(#taken), _ => #support::None })
    }

    fn operation(&self, operation: Operation, operands: &[TokenStream], span: Span) -> TokenStream {
        let (support, t) = (support_at(&self.support, span), hidden("t"));
        let (name, signature) = match operation {
            Operation::Function(name, signature) => (name, signature),
            Operation::Operator(operator) => {
                let name = operator.name(span);
                return quote_spanned!(span=> #support::#name::trace(#(#operands,)* #t));
            }
        };
        let method = match (signature, operands.len()) {
            (Signature::Bits, _) => return quote_spanned!(span=> #t.to_bits(#(#operands),*)),
            (Signature::Same, 1) => "unary",
            (Signature::Same, 2) => "binary",
            (Signature::Same, _) => "ternary",
            (Signature::Test, _) => "test",
            (Signature::Compare, _) => "compare",
            (Signature::SignedDot, _) => "signed_dot",
            (Signature::Count, _) => "count",
            (Signature::ByInteger, _) => "by_integer",
        };
        let (method, op) = (Ident::new(method, span), camel_case(name, span));
        quote_spanned!(span=> #t.#method(#support::Op::#op, #(#operands),*))
    }

    fn call(&self, callee: &Callee, arguments: &[Argument], span: Span) -> TokenStream {
        let (t, this) = (hidden("t"), hidden("receiver"));
        let writes_from = |position: usize| arguments[position..].iter().any(Argument::may_write);
        let passed = arguments
            .iter()
            .enumerate()
            .filter_map(|(at, it)| self.argument(it, writes_from(at + 1)));
        match callee {
            Callee::Callable(name) => quote_spanned!(span=> #name(#(#passed),*)),
            Callee::Helper(path) => {
                let (helper, generics) = split_helper_path(path);
                quote_spanned!(span=> <#helper>::trace #generics(#(#passed,)* #t))
            }
            Callee::Associated(path) => {
                let path = renamed(path, traced_form);
                quote_spanned!(span=> #path(#(#passed,)* #t))
            }
            Callee::Method { receiver, is_lent, name, turbofish } => {
                let (name, value) = (method_form(name), self.saved_if(!is_lent, receiver));
                let value =
                    if *is_lent && writes_from(0) { quote!(#t.receiver(#value)) } else { value };
                quote_spanned!(span=> {
                    let #this = #value;
                    #this.example().#name #turbofish(#this, #(#passed,)* #t)
                })
            }
        }
    }

    /// A tuple, a struct or a variant. One made of blanks tells rustc how the parts' types relate.
    fn aggregate(
        &self,
        names: &[String],
        values: &[Expr],
        span: Span,
        build: impl FnOnce(Vec<TokenStream>) -> TokenStream,
    ) -> TokenStream {
        let t = hidden("t");
        let parts: Vec<_> = (0..values.len()).map(|it| hidden(&format!("part{it}"))).collect();
        let (values, whole) =
            (self.operands(values), build(parts.iter().map(|it| quote!(#it.example())).collect()));
        quote_spanned!(span=> {
            let (#(#parts,)*) = (#(#values,)*);
            #t.aggregate(#whole, &[#((#names, #parts.untyped())),*])
        })
    }

    /// The tracer knows the position, so that is not passed.
    fn argument(&self, argument: &Argument, save: bool) -> Option<TokenStream> {
        Some(match argument {
            Argument::Value(value) => self.saved_if(save, value),
            Argument::Reference { place, .. } => self.place(place, save),
            Argument::Slice { name, .. }
            | Argument::Output(name)
            | Argument::StridedMut(name)
            | Argument::PerItem { name, .. } => quote!(#name),
            Argument::Callable(name) => quote!(&#name),
            Argument::Closure(names, body) => {
                let body = self.expr(body);
                quote!(|#(#names),*| #body)
            }
            Argument::Position(_) => return None,
        })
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
            Kind::Break => quote_spanned!(span=> #t.break_loop()),
            Kind::Continue => quote_spanned!(span=> #t.continue_loop()),
            Kind::Return(value) => {
                let (result, value) =
                    (&self.result, value.as_ref().map_or(quote!(#t.unit()), |it| self.expr(it)));
                quote_spanned!(span=> #t.leave::<#result, _>(#value))
            }
            Kind::Items(items) => self.items(items),
            Kind::Reduce(reduction, value) => {
                let (support, value) = (&self.support, self.expr(value));
                let reduction = Ident::new(&format!("{reduction:?}"), span);
                quote_spanned!(span=> #t.reduce(#support::Reduction::#reduction, #value))
            }
            Kind::ReduceEach(reduction, name) => {
                let (support, reduction) =
                    (&self.support, Ident::new(&format!("{reduction:?}"), span));
                quote_spanned!(span=> #t.reduce_each(#support::Reduction::#reduction, #name))
            }
            Kind::Subgroup(subgroup) => self.subgroup(subgroup, span),
            Kind::Fence => quote_spanned!(span=> #t.fence()),
            Kind::ExclusiveSum(name) => quote_spanned!(span=> #t.exclusive_sum(#name)),
            _ => quote_spanned!(span=> #t.barrier()),
        }
    }

    fn for_loop(&self, for_loop: &For) -> TokenStream {
        let For { variable, range, stepping, unroll, body, .. } = for_loop;
        let (support, t, name, body) =
            (&self.support, hidden("t"), user_name(variable), self.block(body));
        let step = if let Stepping::By(step) = stepping { Some(step) } else { None };
        let bounds = self.operands([&range.start, &range.end].into_iter().chain(step));
        let open = match stepping {
            Stepping::Up => quote!(open_for(#name, #unroll, #support::Stepping::Up, #(#bounds),*)),
            Stepping::Down => {
                quote!(open_for(#name, #unroll, #support::Stepping::Down, #(#bounds),*))
            }
            Stepping::UpThrough => {
                quote!(open_for(#name, #unroll, #support::Stepping::UpThrough, #(#bounds),*))
            }
            Stepping::By(_) => quote!(open_for_by(#name, #unroll, #(#bounds),*)),
        };
        quote!({
            let #variable = #t.#open;
            #t.close_loop(#body)
        })
    }

    fn items(&self, items: &Items) -> TokenStream {
        let (t, body) = (hidden("t"), self.block(&items.body));
        let open = match &items.space {
            Space::Group(item) => {
                let name = user_name(item);
                quote!(let #item = #t.open_line(#name, #t.literal(0u32), #t.group_size());)
            }
            Space::Line(item, range) => {
                let (name, bounds) = (user_name(item), self.operands([&range.start, &range.end]));
                quote!(let #item = #t.open_line(#name, #(#bounds),*);)
            }
            Space::Tile { row, rows, column, columns } => {
                let names = [user_name(row), user_name(column)];
                let bounds = self.operands([&rows.start, &rows.end, &columns.start, &columns.end]);
                quote!(let (#row, #column) = #t.open_tile([#(#names),*], [#(#bounds),*]);)
            }
        };
        quote!({ #open #t.close_loop(#body) })
    }
}
