//! From `syn`'s tree to the kernel subset. Whatever is outside it is an error at its own span.

mod argument;
mod call;
mod closure;
mod consumer;
mod control;
mod expression;
mod iterator;
mod memory;
mod message;
mod numbers;
mod option;
mod pattern;
mod reference;
mod scope;
mod signature;
mod statement;
mod storage;
mod strided;
mod subgroup;
mod tile;
mod tree;

use std::collections::HashSet;

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
pub use signature::{Function, Options};

/// Whether a call with this many arguments after the receiver is the language's own.
pub fn is_built_in(name: &str, arguments: usize) -> bool {
    numbers::has_method(name, arguments) || numbers::is_among(&option::METHODS, name, arguments)
}

fn refuse<T>(tokens: impl quote::ToTokens, message: impl std::fmt::Display) -> syn::Result<T> {
    Err(syn::Error::new_spanned(tokens, message))
}

fn refuse_at<T>(span: Span, message: impl std::fmt::Display) -> syn::Result<T> {
    Err(syn::Error::new(span, message))
}

/// Every name among some tokens.
pub fn identifiers(tokens: impl quote::ToTokens) -> HashSet<syn::Ident> {
    let within = |token| match token {
        TokenTree::Ident(name) => HashSet::from([name]),
        TokenTree::Group(group) => identifiers(group.stream()),
        _ => HashSet::new(),
    };
    tokens.into_token_stream().into_iter().flat_map(within).collect()
}

/// Whether a name is written as a type's or a variant's is, and not as a constant's.
fn is_type_name(name: &syn::Ident) -> bool {
    let name = name.to_string();
    name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase)
}

fn without_parentheses(mut expr: &syn::Expr) -> &syn::Expr {
    loop {
        match expr {
            syn::Expr::Paren(inner) => expr = &inner.expr,
            syn::Expr::Group(inner) => expr = &inner.expr,
            _ => return expr,
        }
    }
}

fn as_ident(expr: &syn::Expr) -> Option<&syn::Ident> {
    match without_parentheses(expr) {
        syn::Expr::Path(path) => path.path.get_ident(),
        _ => None,
    }
}

/// Refuses the types whose width differs between a host and its devices.
pub fn fixed_width(ty: &syn::Type) -> syn::Result<Box<syn::Type>> {
    match ty {
        syn::Type::Path(it) if it.path.is_ident("usize") || it.path.is_ident("isize") => {
            refuse(ty, "kernels have fixed-width integers: use `u32`; any integer is an index")
        }
        syn::Type::Array(array) => fixed_width(&array.elem).map(|_| Box::new(ty.clone())),
        _ => Ok(Box::new(ty.clone())),
    }
}

/// An attribute sees its item before rustc removes what `#[cfg]` turns off, so that code would run.
fn refuse_conditional_code(tokens: TokenStream) -> syn::Result<()> {
    let mut follows_hash = false;
    for token in tokens {
        if let TokenTree::Group(group) = &token {
            if follows_hash
                && group.delimiter() == Delimiter::Bracket
                && let Some(TokenTree::Ident(name)) = group.stream().into_iter().next()
                && (name == "cfg" || name == "cfg_attr")
            {
                return refuse(name, "a kernel has no `#[cfg]` inside; branch on a `const`");
            }
            refuse_conditional_code(group.stream())?;
        }
        follows_hash = matches!(&token, TokenTree::Punct(it) if it.as_char() == '#');
    }
    Ok(())
}
