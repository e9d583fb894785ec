//! The error for a call of a function that lacks `#[kernel_fn]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::Ident;

use crate::lower::support_at;
use crate::names::user_name;

/// A constant that fails with the fix, if the module has a function `name` and no type of that name.
///
/// rustc's own error is about a missing type. Here a type and a constant stand in for the name,
/// and the module's own items hide them: as a pattern, the name then matches anything.
pub fn check(name: &Ident, support: &TokenStream) -> TokenStream {
    let message = format!(
        "a kernel calls only marked functions: put `#[kernel_fn]` on `{}`",
        user_name(name)
    );
    let located = support_at(support, name.span());
    let assertion = quote_spanned! {name.span()=>
        #located::assert!(#located::size_of::<#name>() == 0 || match 1 { #name => false, _ => true }, #message)
    };
    quote! {
        #[allow(nonstandard_style, unused, unreachable_patterns, clippy::all, clippy::pedantic)]
        const _: () = {
            struct #name { byte: #support::u8 }
            const #name: #support::u8 = 0;
            {
                use self::*;
                #assertion
            }
        };
    }
}
