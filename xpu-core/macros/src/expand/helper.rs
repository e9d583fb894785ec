//! `#[kernel_fn]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{ItemFn, Result};

use super::{Generics, cpu_function, handle_type, namespace, traced_body};
use crate::ast::{Parameter, Passing};
use crate::lower::cpu::Cpu;
use crate::lower::hidden;
use crate::lower::trace::c_name;
use crate::parse::{Function, Options};

pub fn helper(options: &Options, item: ItemFn) -> Result<TokenStream> {
    let function = Function::parse(item, options, false)?;
    let (support, t, result) = (options.support(), hidden("t"), &function.result);
    let Generics { declared, bounds, .. } = Generics::of(&function);
    let on_cpu = cpu_function(&function, &Cpu { support: support.clone(), group_size: quote!(1) });

    let names = function.parameters.iter().map(|parameter| &parameter.name);
    let handles = function.parameters.iter().map(|parameter| handle_type(parameter, &support));
    let body = traced_body(
        &function,
        &support,
        |Parameter { name, .. }, description| quote!(#t.helper_parameter(#description, #name)),
    );
    let text = c_name(function.name());
    let namespace = namespace(
        &function,
        quote! {
            #on_cpu

            #[doc(hidden)]
            #[cold]
            #[inline(never)]
            #[allow(unused_variables)]
            pub fn trace #declared(#t: &#support::Tracer, #(#names: #handles),*) -> #support::Handle<#result> #bounds {
                if !#t.open_helper::<#result>(#text) {
                    return #t.nothing();
                }
                #t.close_helper(#body)
            }
        },
    );
    let host = host_function(&function, &support);
    Ok(quote!(#namespace #host))
}

/// A helper that takes no buffer stays callable from ordinary Rust.
fn host_function(function: &Function, support: &TokenStream) -> Option<TokenStream> {
    let parameter = |Parameter { name, passing, ty }: &Parameter| match passing {
        Passing::Value { .. } => Some(quote!(#name: #ty)),
        Passing::Reference { mutable: false } => Some(quote!(#name: &#ty)),
        Passing::Reference { mutable: true } => Some(quote!(#name: &mut #ty)),
        Passing::Slice { .. } => None,
    };
    let parameters = function.parameters.iter().map(parameter).collect::<Option<Vec<_>>>()?;
    let names = function.parameters.iter().map(|parameter| &parameter.name);
    let (attributes, visibility) = (&function.item.attrs, &function.item.vis);
    let (name, result, cx) = (function.name(), &function.result, hidden("cx"));
    let Generics { declared, turbofish, bounds } = Generics::of(function);
    Some(quote! {
        #(#attributes)*
        #[allow(dead_code, clippy::too_many_arguments, clippy::unused_unit)]
        #visibility fn #name #declared(#(#parameters),*) -> #result #bounds {
            #support::call_from_host(|#cx| #name::on_cpu #turbofish(#cx, #(#names),*))
        }
    })
}
