//! Both forms of the operations within subgroups.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::Ident;

use super::cpu::Cpu;
use super::support_at;
use super::trace::Trace;
use crate::ast::{Expr, Reduction, Subgroup, SubgroupOp};
use crate::names::hidden;

impl Cpu {
    /// An array of what `value` is for each item.
    pub(super) fn of_each_item(&self, value: &Expr) -> TokenStream {
        let (support, size) = (support_at(&self.support, value.span), &self.group_size);
        let [cx, lane, values] = ["cx", "lane", "values"].map(hidden);
        let (span, value) = (value.span, self.expr(value));
        quote_spanned!(span=> {
            let mut #values = [#support::blank(); #size];
            for #lane in 0..#size as #support::u32 {
                #cx.enter_item(#lane);
                #values[#lane as #support::usize] = #value;
            }
            #cx.leave_items();
            #values
        })
    }

    /// A closure that combines two numbers.
    pub(super) fn combining(&self, reduction: Reduction, span: Span) -> TokenStream {
        let support = support_at(&self.support, span);
        let function = Ident::new(reduction.function(), span);
        let [cx, a, b] = ["cx", "a", "b"].map(hidden);
        quote_spanned!(span=> #[inline(always)] |#a, #b| #support::#function(#cx, #a, #b))
    }

    pub(super) fn subgroup(&self, subgroup: &Subgroup, span: Span) -> TokenStream {
        let (support, cx) = (support_at(&self.support, span), hidden("cx"));
        let width = subgroup.width.on_cpu(&support);
        let operands = subgroup.operands.iter().map(|it| self.of_each_item(it));
        let (function, last) = match subgroup.op {
            SubgroupOp::Shuffle(how) => {
                let how = Ident::new(how, span);
                ("subgroup_shuffle", quote!(#support::Lane::#how))
            }
            SubgroupOp::Ballot => ("subgroup_ballot", quote!()),
            SubgroupOp::Reduce(reduction) => ("subgroup_reduce", self.combining(reduction, span)),
            SubgroupOp::RunningSum { is_inclusive } => {
                ("subgroup_running_sum", quote!(#is_inclusive))
            }
            SubgroupOp::Barrier => return quote!(#cx.barrier()),
        };
        let function = Ident::new(function, span);
        quote_spanned!(span=> #support::#function(#(#operands,)* #width, #last))
    }
}

impl Trace {
    pub(super) fn subgroup(&self, subgroup: &Subgroup, span: Span) -> TokenStream {
        let (support, t) = (support_at(&self.support, span), hidden("t"));
        let width = self.length(&subgroup.width);
        let operands = self.operands(&subgroup.operands);
        let (method, first) = match subgroup.op {
            SubgroupOp::Shuffle(how) => {
                let how = Ident::new(how, span);
                ("subgroup_shuffle", quote!(#support::Lane::#how,))
            }
            SubgroupOp::Ballot => ("subgroup_ballot", quote!()),
            SubgroupOp::Reduce(reduction) => {
                let reduction = Ident::new(&format!("{reduction:?}"), span);
                (
                    "subgroup_combine",
                    quote!(#support::SubgroupOp::Reduce(#support::Reduction::#reduction),),
                )
            }
            SubgroupOp::RunningSum { is_inclusive } => {
                let op = if is_inclusive { quote!(InclusiveSum) } else { quote!(ExclusiveSum) };
                ("subgroup_combine", quote!(#support::SubgroupOp::#op,))
            }
            SubgroupOp::Barrier => ("subgroup_barrier", quote!()),
        };
        let method = Ident::new(method, span);
        quote_spanned!(span=> #t.#method(#first #width, #(#operands),*))
    }
}
