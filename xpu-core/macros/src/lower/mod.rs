//! From the kernel subset back to Rust, in its two forms.

pub mod cpu;
mod cpu_control;
mod subgroup;
pub mod tile;
pub mod trace;

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{ExprPath, Ident};

use crate::ast::{Expr, Kind, Length, Report};
use crate::names::{hidden, user_name};

/// The path of the support module, placed so that an error in a call points at the user's code.
pub fn support_at(support: &TokenStream, span: Span) -> TokenStream {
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

/// The path of an associated function's other form.
fn renamed(path: &ExprPath, rename: fn(&Ident) -> Ident) -> ExprPath {
    let mut path = path.clone();
    if let Some(last) = path.path.segments.last_mut() {
        last.ident = rename(&last.ident);
    }
    path
}

/// What a message about a bad index calls the array.
fn label(array: &Expr) -> String {
    match &array.kind {
        Kind::Variable(name)
        | Kind::Referent(name)
        | Kind::Slice(name)
        | Kind::PerItem(name, _) => name_in_messages(name),
        Kind::Constant(path) => path.to_string().replace(' ', ""),
        Kind::Field(base, member) => format!("{}.{}", label(base), quote!(#member)),
        Kind::Index(base, _) => format!("{}[..]", label(base)),
        _ => "an array".to_owned(),
    }
}

fn name_in_messages(name: &Ident) -> String {
    Some(user_name(name)).filter(|it| !it.is_empty()).unwrap_or("an array".to_owned())
}

impl Report {
    /// Its site, which formats the values on the host as Rust would.
    fn site(&self, support: &TokenStream) -> TokenStream {
        let (text, values) = (&self.text, hidden("values"));
        let arguments = self.values.iter().enumerate().map(|(position, (name, _))| {
            let name = name.iter();
            quote!(#(#name =)* #values[#position])
        });
        let kind = if self.is_assertion { quote!(Assertion) } else { quote!(Print) };
        quote!(#support::Site::#kind(#support::Message {
            text: #text,
            format: |#values| #support::format!(#text, #(#arguments),*),
        }))
    }
}

/// Splits `helper::<T>` into the helper's type and the arguments for its functions.
fn split_helper_path(path: &syn::Path) -> (syn::Path, syn::PathArguments) {
    let mut path = path.clone();
    let arguments = path.segments.last_mut().map(|last| std::mem::take(&mut last.arguments));
    (path, arguments.unwrap_or_default())
}
