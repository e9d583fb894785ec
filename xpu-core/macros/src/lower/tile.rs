//! Operations on tiles, in both forms.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};

use super::cpu::Cpu;
use super::support_at;
use super::trace::Trace;
use crate::ast::{Length, TileCall};
use crate::names::hidden;

/// A tile's sides on the CPU, as const arguments.
pub fn sides_on_cpu(sides: &[Length; 2], support: &TokenStream) -> TokenStream {
    let [rows, columns] = sides.each_ref().map(|it| it.on_cpu(support));
    quote!({ #rows }, { #columns })
}

/// The same for the device that is being traced, as an array.
pub fn traced_sides(sides: &[Length; 2], support: &TokenStream) -> TokenStream {
    let t = hidden("t");
    let sides = sides.iter().map(|it| it.on_device(support, &quote!(#t.capabilities())));
    quote!([#(#sides),*])
}

impl Cpu {
    pub(super) fn tile(&self, call: &TileCall, span: Span) -> TokenStream {
        let (support, position) = (support_at(&self.support, span), hidden("position"));
        match call {
            TileCall::Splat { ty, sides, value } => {
                let (sides, value) = (sides_on_cpu(sides, &support), self.expr(value));
                quote_spanned!(span=> #support::tile::splat::<#ty, #sides>(#value))
            }
            TileCall::Load { array, layout, sides, indices } => {
                let sides = sides_on_cpu(sides, &support);
                let indices = indices.iter().map(|it| self.expr(it));
                quote_spanned!(span=> #support::tile::load::<_, _, #sides>(#array, #layout, [#(#indices),*]))
            }
            TileCall::Read(output) => quote_spanned!(span=> #support::tile::read(&#output)),
            TileCall::Store(output, tile) => {
                let tile = self.expr(tile);
                quote_spanned!(span=> #support::tile::store(&#output, &#tile))
            }
            TileCall::Method(name, tiles) => {
                let mutable = (name == "add_product").then(|| quote!(mut));
                let (first, tiles) =
                    (self.expr(&tiles[0]), tiles[1..].iter().map(|it| self.expr(it)));
                quote_spanned!(span=> #support::tile::#name(#position, &#mutable (#first) #(, &(#tiles))*))
            }
            TileCall::Map { tiles, coordinates: [row, column], body } => {
                let (elements, body) =
                    (Vec::from_iter(tiles.iter().map(|it| &it.0)), self.expr(body));
                let (tiles, first) = (tiles.iter().map(|it| self.expr(&it.1)), elements[0]);
                quote_spanned!(span=> match (#(#support::tile::rows(&(#tiles)),)*) {
                    (#(#elements,)*) => #support::tile::map(#first, #[inline(always)] |#row, #column| {
                        #(let #elements = #support::tile::element(#elements, #row, #column);)*
                        let [#row, #column] = [#row as u32, #column as u32];
                        #body
                    }),
                })
            }
        }
    }
}

impl Trace {
    pub(super) fn tile(&self, call: &TileCall, span: Span) -> TokenStream {
        let (support, t) = (&self.support, hidden("t"));
        match call {
            TileCall::Splat { ty, sides, value } => {
                let (sides, value) = (traced_sides(sides, support), self.expr(value));
                quote_spanned!(span=> #t.splat::<#ty>(#sides, #value))
            }
            TileCall::Load { array, layout, sides, indices } => {
                let (sides, indices) = (traced_sides(sides, support), self.operands(indices));
                quote_spanned!(span=> #t.load_tile(#sides, &[#(#indices),*], #array, #layout))
            }
            TileCall::Read(output) => quote_spanned!(span=> #t.read_output(#output)),
            TileCall::Store(output, tile) => {
                let tile = self.expr(tile);
                quote_spanned!(span=> #t.store_tile(#output, #tile))
            }
            TileCall::Method(name, tiles) => {
                let (name, tiles) =
                    (format_ident!("tile_{}", name), tiles.iter().map(|it| self.expr(it)));
                quote_spanned!(span=> #t.#name(#(#tiles),*))
            }
            TileCall::Map { tiles, coordinates: [row, column], body } => {
                let (elements, body) =
                    (Vec::from_iter(tiles.iter().map(|it| &it.0)), self.expr(body));
                let (tiles, first) = (tiles.iter().map(|it| self.expr(&it.1)), elements[0]);
                quote_spanned!(span=> {
                    let (#(#elements,)*) = (#(#t.save(#tiles),)*);
                    #t.open_map(#first);
                    let [#row, #column] = [#t.coordinate(0), #t.coordinate(1)];
                    #(let #elements = #t.tile_element(#elements);)*
                    #t.close_map(#body)
                })
            }
        }
    }
}
