//! The CPU body's branches and loops. A block over items becomes a loop for LLVM to vectorise.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::Ident;

use super::cpu::Cpu;
use super::support_at;
use crate::ast::{Expr, For, Items, Kind, Range, Space, Stepping};
use crate::names::hidden;

/// The longest loop that `#[unroll]` writes out.
const MAX_UNROLLED: u32 = 64;

impl Cpu {
    pub(super) fn control(&self, expr: &Expr) -> TokenStream {
        let (span, cx) = (expr.span, hidden("cx"));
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
                quote!(#head { if #cx.has_failed() { return #support::blank(); } #body })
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
            Kind::Reduce(reduction, value) => {
                let (value, values) = (self.of_each_item(value), hidden("values"));
                let combine = self.combining(*reduction, span);
                quote_spanned!(span=> {
                    let #values = #value;
                    #cx.barrier();
                    #support::reduce(#values, #combine)
                })
            }
            Kind::ReduceEach(reduction, name) => {
                let combine = self.combining(*reduction, span);
                quote_spanned!(span=> { #cx.barrier(); #support::reduce_each(&#name, #combine) })
            }
            Kind::Subgroup(subgroup) => self.subgroup(subgroup, span),
            Kind::Fence => quote!(#cx.fence()),
            Kind::ExclusiveSum(name) => {
                quote_spanned!(span=> { #cx.barrier(); #support::exclusive_sum(&mut #name) })
            }
            // One thread runs the group's blocks in turn, so only the checked mode minds a barrier.
            _ => quote!(#cx.barrier()),
        }
    }

    pub(super) fn range(&self, range: &Range) -> TokenStream {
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
            let step = quote!({ let #variable = #support::Up::step(&mut #counter); #body });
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
            Stepping::Down => quote_spanned!(span=> #support::down(#range)),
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
        // Both loops below give only values before the range's end.
        let deal =
            |item: &Ident| self.is_row.then(|| quote!(unsafe { #cx.deal(#item, #bounds.1) };));
        // The same loop twice: LLVM drops the first one's checks, but seldom makes such a copy itself.
        let twice = |repeated: TokenStream| match &items.indexed[..] {
            all @ [_, ..] if self.is_row => quote! {
                if #(#cx.may_skip_checks(#bounds.1, #support::len(#all)))&* { #repeated } else { #repeated }
            },
            _ => repeated,
        };
        match &items.space {
            Space::Group(item) => quote! {
                for #lane in 0..#size as #support::u32 {
                    let #item = #lane;
                    #cx.enter_item(#item);
                    #body
                }
            },
            Space::Line(item, range) if items.uses_per_item => {
                let (range, deal) = (self.range(range), deal(item));
                let repeated = twice(quote_spanned! {span=>
                    for (#first, #lanes) in #support::rounds(#bounds.0, #bounds.1, #size as #support::u32) {
                        for #lane in 0..#lanes {
                            let #item = #support::after(#first, #lane);
                            #deal
                            #cx.enter_item(#item);
                            #body
                        }
                    }
                });
                quote_spanned!(span=> { let #bounds = (#range); #repeated })
            }
            Space::Line(item, range) => {
                let (range, deal) = (self.range(range), deal(item));
                let repeated = twice(quote_spanned! {span=>
                    for #item in #support::up(#bounds.0, #bounds.1) { #deal #cx.enter_item(#item); #body }
                });
                quote_spanned!(span=> { let #bounds = (#range); #repeated })
            }
            Space::Tile { row, rows, column, columns } if items.uses_per_item => {
                let (rows, columns, next) = (self.range(rows), self.range(columns), hidden("next"));
                quote_spanned!(span=> {
                    let (#bounds, mut #next) = ((#support::up(#rows), #support::up(#columns)), 0);
                    for #row in #bounds.0 {
                        for (#first, #lanes) in #support::rounds_from(&mut #next, &#bounds.1, #size as #support::u32) {
                            for #lane in #lanes {
                                let #column = #support::after(#first, #lane);
                                #cx.enter_tile_item(#row, #column);
                                #body
                            }
                        }
                    }
                })
            }
            Space::Tile { row, rows, column, columns } => {
                let (rows, columns) = (self.range(rows), self.range(columns));
                quote_spanned!(span=> {
                    let #bounds = (#support::up(#rows), #support::up(#columns));
                    for #row in #bounds.0 {
                        for #column in #support::Up::again(&#bounds.1) {
                            #cx.enter_tile_item(#row, #column);
                            #body
                        }
                    }
                })
            }
        }
    }
}

fn small_literal(expr: &Expr) -> Option<u32> {
    let Kind::Literal(tokens) = &expr.kind else { return None };
    syn::parse2::<syn::LitInt>(tokens.clone()).ok()?.base10_parse::<u16>().ok().map(u32::from)
}
