//! From the kernel subset back to Rust, in its two forms.

pub mod cpu;
pub mod trace;

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::Ident;

use crate::ast::Length;

/// A name that the user's code cannot see or shadow.
pub fn hidden(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

/// The path of the support module, placed so that an error in a call points at the user's code.
fn support_at(support: &TokenStream, span: Span) -> TokenStream {
    let relocate = |mut token: proc_macro2::TokenTree| {
        token.set_span(token.span().located_at(span));
        token
    };
    support.clone().into_iter().map(relocate).collect()
}

impl Length {
    /// Its value on the CPU, as a constant `usize`.
    pub fn on_cpu(&self, support: &TokenStream) -> TokenStream {
        self.lower(&|path| quote!(#support::OnCpu(#path).length()))
    }

    /// Its value, as a `usize`, for the `Capabilities` that `device` evaluates to.
    pub fn on_device(&self, support: &TokenStream, device: &TokenStream) -> TokenStream {
        self.lower(&|path| quote!(#support::length_on(&#path, #device)))
    }

    fn lower(&self, constant: &dyn Fn(&syn::Path) -> TokenStream) -> TokenStream {
        match self {
            Self::Literal(value) => quote!(#value),
            Self::Constant(path) => constant(path),
            Self::Generic(name) => quote!(#name),
            Self::Binary(left, operator, right) => {
                let (left, right) = (left.lower(constant), right.lower(constant));
                quote!((#left #operator #right))
            }
        }
    }
}

/// Splits `helper::<T>` into the helper's type and the arguments for its functions.
fn split_helper_path(path: &syn::Path) -> (syn::Path, syn::PathArguments) {
    let mut path = path.clone();
    let arguments = path.segments.last_mut().map(|last| std::mem::take(&mut last.arguments));
    (path, arguments.unwrap_or_default())
}
