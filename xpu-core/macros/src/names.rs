//! The names that generated code uses.

use proc_macro2::Span;
use quote::format_ident;
use syn::ext::IdentExt;
use syn::{Ident, Member};

/// Hygiene hides a name from the user's variables, but not from their constants and statics.
const HIDDEN: &str = "__xpu_";
const TEMPORARY: &str = "__xpu_temporary";

/// A name that the user's code cannot see or shadow.
pub fn hidden(name: &str) -> Ident {
    hidden_at(name, Span::mixed_site())
}

/// The same, with errors placed at `span`.
pub fn hidden_at(name: &str, span: Span) -> Ident {
    Ident::new(&format!("{HIDDEN}{name}"), Span::mixed_site().located_at(span))
}

/// A hidden name that has none in the IR either.
pub fn temporary(number: usize, span: Span) -> Ident {
    hidden_at(&format!("temporary{number}"), span)
}

/// The name that a variable has in the IR and in messages.
pub fn user_name(name: &Ident) -> String {
    let name = name.unraw().to_string();
    let shown = if name.starts_with(TEMPORARY) { "" } else { name.trim_start_matches(HIDDEN) };
    shown.to_owned()
}

pub fn member_name(member: &Member) -> String {
    match member {
        Member::Named(name) => name.unraw().to_string(),
        Member::Unnamed(position) => position.index.to_string(),
    }
}

/// `MulAdd` for `mul_add`.
pub fn camel_case(name: &str, span: Span) -> Ident {
    let words = name.split('_').map(|word| word[..1].to_uppercase() + &word[1..]);
    Ident::new(&words.collect::<String>(), span)
}

/// A method's form for the CPU. Where it is missing, rustc's error names the attribute to add.
pub fn cpu_form(name: &Ident) -> Ident {
    format_ident!("kernel_impl_of_{name}", span = name.span())
}

/// Its form over handles.
pub fn traced_form(name: &Ident) -> Ident {
    format_ident!("kernel_impl_tracing_{name}", span = name.span())
}

/// The same as a method, which rustc can find from the receiver's type.
pub fn method_form(name: &Ident) -> Ident {
    format_ident!("kernel_impl_finding_{name}", span = name.span())
}
