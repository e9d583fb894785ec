//! `#[kernel_fn]`, and what methods share with it.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{ItemFn, Result};

use super::{
    Generics, cpu_body, cpu_signature, handle_type, namespace, size_parameter, traced_body,
};
use crate::ast::{Origin, Parameter, Passing, Role};
use crate::lower::cpu::Cpu;
use crate::names::{hidden, user_name};
use crate::parse::{Function, Options};

pub fn helper(options: &Options, item: ItemFn) -> Result<TokenStream> {
    let function = Function::parse(item, options, false)?;
    function.refuse_receiver()?;
    let (support, name) = (options.support(), function.name());
    let on_cpu = on_cpu(&function, &support, quote!(pub fn on_cpu));
    let trace = trace(&function, &support, quote!(pub fn trace));
    let namespace = namespace(&function, quote!(#on_cpu #trace));
    // One that takes no buffer and no group stays callable from ordinary Rust.
    let takes_buffer =
        |it: &Parameter| matches!(it.passing, Passing::Slice { .. } | Passing::Atomic);
    let host = (function.position.is_none() && !function.parameters.iter().any(takes_buffer))
        .then(|| host_function(&function, &support, quote!(#name::on_cpu)));
    Ok(quote!(#namespace #host))
}

/// The form for the CPU, after `head`, which ends in its name.
pub fn on_cpu(function: &Function, support: &TokenStream, head: TokenStream) -> TokenStream {
    let group_size = function.position.as_ref().map_or(quote!(1), |_| size_parameter());
    let cpu = Cpu { support: support.clone(), group_size, is_row: function.role == Role::Row };
    let (signature, body) = (cpu_signature(function, support), cpu_body(function, &cpu));
    quote!(#[doc(hidden)] #[inline(always)] #head #signature #body)
}

/// The parameters and result of the form over handles, after any in `receiver`.
pub fn trace_signature(
    function: &Function,
    support: &TokenStream,
    receiver: TokenStream,
) -> TokenStream {
    let (t, result) = (hidden("t"), &function.result);
    let Generics { declared, bounds, .. } = Generics::of(function);
    let names = function.parameters.iter().map(|parameter| &parameter.name);
    let handles = function.parameters.iter().map(|parameter| handle_type(parameter, support));
    quote!(#declared(#receiver #(#names: #handles,)* #t: &#support::Tracer) -> #support::Handle<#result> #bounds)
}

/// The form over handles, after `head`, which ends in its name.
pub fn trace(function: &Function, support: &TokenStream, head: TokenStream) -> TokenStream {
    let (t, text) = (hidden("t"), user_name(function.name()));
    let signature = trace_signature(function, support, quote!());
    let body = traced_body(
        function,
        support,
        |Parameter { name, .. }, description| quote!(#t.helper_parameter(#description, #name)),
    );
    let open = if function.is_inlined() { quote!(open_inlined) } else { quote!(open_helper) };
    quote! {
        #[doc(hidden)]
        #[cold]
        #[inline(never)]
        #[allow(unused_variables)]
        #head #signature {
            if !#t.#open(#text) {
                return #t.nothing();
            }
            #t.close_helper(#body)
        }
    }
}

/// The function as ordinary Rust sees it, which calls its form for the CPU.
pub fn host_function(
    function: &Function,
    support: &TokenStream,
    on_cpu: TokenStream,
) -> TokenStream {
    let parameter = |Parameter { name, passing, ty, origin }: &Parameter| {
        let mutable = passing.is_mutable().then(|| quote!(mut));
        match (passing, origin) {
            (Passing::Value { .. }, Origin::Receiver) => (quote!(self), quote!(self)),
            (_, Origin::Receiver) => (quote!(&#mutable self), quote!(self)),
            (Passing::Value { .. }, _) => (quote!(#name: #ty), quote!(#name)),
            (Passing::Reference { .. }, _) => (quote!(#name: &#mutable #ty), quote!(#name)),
            _ if passing.is_mutable() => {
                (quote!(#name: &mut [#ty]), quote!(#support::Slice::of_mut(#name)))
            }
            _ => (quote!(#name: &[#ty]), quote!(#support::Slice::of(#name))),
        }
    };
    let (parameters, arguments): (Vec<_>, Vec<_>) =
        function.parameters.iter().map(parameter).unzip();
    let (attributes, visibility) = (&function.item.attrs, &function.item.vis);
    let (name, result, cx) = (function.name(), &function.result, hidden("cx"));
    let Generics { declared, turbofish, bounds } = Generics::of(function);
    quote! {
        #(#attributes)*
        #[allow(dead_code, clippy::too_many_arguments, clippy::unused_unit)]
        #visibility fn #name #declared(#(#parameters),*) -> #result #bounds {
            #support::call_from_host(|#cx| #on_cpu #turbofish(#(#arguments,)* #cx))
        }
    }
}
