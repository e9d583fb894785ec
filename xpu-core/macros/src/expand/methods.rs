//! `#[kernel_impl]` and `#[kernel_trait]`.
//!
//! Each function gets the two forms that a helper has, as hidden functions beside it. An operator's
//! go into an implementation of core's trait for that operator.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{
    Error, ImplItem, ImplItemFn, ItemFn, ItemImpl, ItemTrait, Path, Result, TraitItem, Visibility,
};

use super::helper::{host_function, on_cpu, trace, trace_signature};
use super::{Generics, cpu_signature, generated};
use crate::ast::{Operator, Origin, Passing};
use crate::names::{cpu_form, hidden, method_form, traced_form};
use crate::parse::{Function, Options, identifiers, is_built_in};

const OTHER_STANDARD_TRAITS: [&str; 8] =
    ["Default", "From", "Into", "PartialEq", "PartialOrd", "Index", "IndexMut", "Iterator"];

pub fn implementation(options: &Options, mut item: ItemImpl) -> Result<TokenStream> {
    let (support, implemented) = (options.support(), item.trait_.clone().map(|(_, path, _)| path));
    if let Some(path) = &implemented
        && let Some(operator) = operator_of(path)?
    {
        return operator_implementation(options, item, path, operator);
    }
    let owner = implemented.as_ref().map_or(quote!(Self), |path| quote!(<Self as #path>));
    let mut members = Vec::new();
    for member in std::mem::take(&mut item.items) {
        let ImplItem::Fn(member) = member else {
            members.push(quote!(#member));
            continue;
        };
        let function = parse(options, as_function(member))?;
        members.push(forms(&function, &support, &owner));
        if implemented.is_none() {
            members.push(finder(&function, &support, &owner));
        }
    }
    members.extend(implemented.map(|_| {
        quote!(
            const NEEDS_KERNEL_IMPL: () = ();
        )
    }));
    item.items = members.into_iter().map(ImplItem::Verbatim).collect();
    Ok(quote!(#item))
}

pub fn interface(options: &Options, mut item: ItemTrait) -> Result<TokenStream> {
    let (support, name) = (options.support(), item.ident.clone());
    let (_, used, _) = item.generics.split_for_impl();
    let owner = quote!(<Self as #name #used>);
    // Without this, a plain `impl` could replace a provided method for ordinary Rust alone.
    let mut members = vec![quote!(
        #[doc(hidden)]
        const NEEDS_KERNEL_IMPL: ();
    )];
    let mut is_for_values = false;
    for member in std::mem::take(&mut item.items) {
        let TraitItem::Fn(member) = member else {
            members.push(quote!(#member));
            continue;
        };
        is_for_values |= identifiers(&member.sig).iter().any(|it| it == "self" || it == "Self");
        let block = Box::new(member.default.clone().unwrap_or(syn::parse_quote!({})));
        let (attrs, sig) = (member.attrs.clone(), member.sig.clone());
        let function = parse(options, ItemFn { attrs, vis: Visibility::Inherited, sig, block })?;
        members.push(match member.default {
            Some(_) => forms(&function, &support, &owner),
            None => {
                let forms = declarations(&function, &support);
                quote!(#member #forms)
            }
        });
        members.push(finder(&function, &support, &owner));
    }
    item.colon_token.get_or_insert_default();
    item.supertraits.push(match is_for_values {
        true => syn::parse_quote!(#support::Value),
        false => syn::parse_quote!(#support::Sized),
    });
    item.items = members.into_iter().map(TraitItem::Verbatim).collect();
    Ok(quote!(#item))
}

fn as_function(ImplItemFn { attrs, vis, sig, block, .. }: ImplItemFn) -> ItemFn {
    ItemFn { attrs, vis, sig, block: Box::new(block) }
}

fn parse(options: &Options, item: ItemFn) -> Result<Function> {
    let name = &item.sig.ident;
    if item.sig.inputs.len().checked_sub(1).is_some_and(|it| is_built_in(&name.to_string(), it)) {
        let message = format!("a kernel takes `{name}` for its own method; give this another name");
        return Err(Error::new_spanned(name, message));
    }
    let function = Function::parse(item, options, false)?;
    if let Some(position) = &function.position {
        return Err(Error::new_spanned(position, "only a `#[kernel_fn]` can take this"));
    }
    let is_kernels_own =
        |origin: &Origin| matches!(origin, Origin::Atomic(_) | Origin::Strided(..));
    match function.parameters.iter().find(|it| is_kernels_own(&it.origin)) {
        Some(it) => Err(Error::new_spanned(&it.name, "only a `#[kernel_fn]` can take this")),
        None => Ok(function),
    }
}

/// What every hidden form of `function` starts with.
fn attributes(function: &Function) -> TokenStream {
    let is_kept = |it: &&syn::Attribute| it.path().is_ident("allow") || it.path().is_ident("cfg");
    let (kept, generated) = (function.item.attrs.iter().filter(is_kept), generated());
    quote!(#(#kept)* #generated)
}

fn forms(function: &Function, support: &TokenStream, owner: &TokenStream) -> TokenStream {
    let (visibility, attributes) = (&function.item.vis, attributes(function));
    let (cpu_name, traced_name) = (cpu_form(function.name()), traced_form(function.name()));
    let host = host_function(function, support, quote!(#owner::#cpu_name));
    let on_cpu = on_cpu(function, support, quote!(#attributes #visibility fn #cpu_name));
    let trace = trace(function, support, quote!(#attributes #visibility fn #traced_name));
    quote!(#host #on_cpu #trace)
}

fn declarations(function: &Function, support: &TokenStream) -> TokenStream {
    let attributes = attributes(function);
    let (cpu_name, traced_name) = (cpu_form(function.name()), traced_form(function.name()));
    let on_cpu = cpu_signature(function, support);
    let trace = trace_signature(function, support, quote!());
    quote! {
        #[doc(hidden)] #attributes fn #cpu_name #on_cpu;
        #[doc(hidden)] #attributes fn #traced_name #trace;
    }
}

/// For a method, the form through which rustc finds the traced one from the receiver's type.
fn finder(function: &Function, support: &TokenStream, owner: &TokenStream) -> TokenStream {
    if !function.parameters.first().is_some_and(|it| function.is_method(&it.origin)) {
        return quote!();
    }
    let (visibility, attributes, t) = (&function.item.vis, attributes(function), hidden("t"));
    let (name, traced_name) = (method_form(function.name()), traced_form(function.name()));
    // The receiver is taken as the CPU's form takes it, so that rustc finds the same method.
    let receiver = match function.parameters[0].passing {
        Passing::Reference { mutable: false } => quote!(&self,),
        Passing::Reference { mutable: true } => quote!(&mut self,),
        _ => quote!(self,),
    };
    let signature = trace_signature(function, support, receiver);
    let names = function.parameters.iter().map(|parameter| &parameter.name);
    let Generics { turbofish, .. } = Generics::of(function);
    quote! {
        #[doc(hidden)]
        #[inline(always)]
        #attributes
        #visibility fn #name #signature { #owner::#traced_name #turbofish(#(#names,)* #t) }
    }
}

fn operator_of(implemented: &Path) -> Result<Option<Operator>> {
    let name = implemented.segments.last().map(|it| it.ident.to_string()).unwrap_or_default();
    let named =
        |name: &str| Operator::ALL.into_iter().find(|it| it.name(Span::call_site()) == name);
    if OTHER_STANDARD_TRAITS.contains(&name.as_str()) {
        let message =
            format!("kernels do not have `{name}`; write its function in an inherent `impl`");
        return Err(Error::new_spanned(implemented, message));
    }
    match name.strip_suffix("Assign").filter(|plain| named(plain).is_some()) {
        Some(plain) => {
            let message = format!("a kernel assigns with `{plain}`, so this needs no attribute");
            Err(Error::new_spanned(implemented, message))
        }
        None => Ok(named(&name)),
    }
}

fn operator_implementation(
    options: &Options,
    mut item: ItemImpl,
    implemented: &Path,
    operator: Operator,
) -> Result<TokenStream> {
    let (support, name) = (options.support(), operator.name(Span::call_site()));
    let Some(member) = item.items.iter_mut().find(|it| matches!(it, ImplItem::Fn(_))) else {
        return Err(Error::new_spanned(implemented, "expected the operator's function"));
    };
    let function = as_function(syn::parse2(quote!(#member))?);
    let mut function = Function::parse(function, options, false)?;
    let right = function.parameters.get(1).map(|it| &it.ty).into_iter();
    let kernels = quote!(#support::#name #(<#right>)*);
    *member =
        ImplItem::Verbatim(host_function(&function, &support, quote!(<Self as #kernels>::on_cpu)));

    function.keeps_receiver = false;
    let attributes = attributes(&function);
    let on_cpu = on_cpu(&function, &support, quote!(#attributes fn on_cpu));
    let trace = trace(&function, &support, quote!(#attributes fn trace));
    let (owner, (declared, _, bounds)) = (&item.self_ty, item.generics.split_for_impl());
    Ok(quote! {
        #item

        // SAFETY: `IS_NUMBER` is left as it is.
        unsafe impl #declared #kernels for #owner #bounds {
            type Output = <Self as #implemented>::Output;
            #on_cpu
            #trace
        }
    })
}
