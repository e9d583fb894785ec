//! The items that each attribute leaves in place of the one that it is on.

mod helper;
mod kernel;
mod structure;

pub use helper::helper;
pub use kernel::kernel;
use proc_macro2::TokenStream;
use quote::quote;
pub use structure::structure;

use crate::ast::{Parameter, Passing};
use crate::lower::cpu::Cpu;
use crate::lower::hidden;
use crate::lower::trace::{Trace, c_name};
use crate::parse::Function;

/// A function's generic parameters, in the three places where they are written.
struct Generics {
    declared: TokenStream,
    turbofish: TokenStream,
    bounds: TokenStream,
}

impl Generics {
    fn of(function: &Function) -> Self {
        let (declared, used, bounds) = function.item.sig.generics.split_for_impl();
        let turbofish = used.as_turbofish();
        Self { declared: quote!(#declared), turbofish: quote!(#turbofish), bounds: quote!(#bounds) }
    }
}

/// Declares the type that holds a function's forms. It shares the function's name, so one `use`
/// imports all of them.
fn namespace(function: &Function, members: TokenStream) -> TokenStream {
    let (attributes, visibility, name) =
        (&function.item.attrs, &function.item.vis, function.name());
    let kept: Vec<_> = attributes.iter().filter(|it| !it.path().is_ident("inline")).collect();
    let allowed = kept.iter().filter(|it| it.path().is_ident("allow"));
    quote! {
        #(#kept)*
        #[allow(non_camel_case_types, dead_code)]
        #visibility struct #name {}

        #(#allowed)*
        #[allow(dead_code, non_snake_case, unreachable_code, unused_braces, unused_parens)]
        #[allow(clippy::all, clippy::pedantic, clippy::undocumented_unsafe_blocks)]
        impl #name { #members }
    }
}

/// `on_cpu`: the body, for one item, one group or one call.
fn cpu_function(function: &Function, cpu: &Cpu) -> TokenStream {
    let (support, result, body) = (&cpu.support, &function.result, cpu.block(&function.body));
    let Generics { declared, bounds, .. } = Generics::of(function);
    let (cx, position) = (hidden("cx"), hidden("position"));
    let position = function.position.iter().map(|ty| quote!(#position: #ty));
    let parameters =
        function.parameters.iter().map(|Parameter { name, passing, ty }| match passing {
            Passing::Value { mutable: false } => quote!(#name: #ty),
            Passing::Value { mutable: true } => quote!(mut #name: #ty),
            Passing::Reference { mutable: false } => quote!(#name: &#ty),
            Passing::Reference { mutable: true } => quote!(#name: &mut #ty),
            Passing::Slice { mutable: false } => {
                quote!(#name: #support::Slice<'_, #ty, #support::ReadOnly>)
            }
            Passing::Slice { mutable: true } => {
                quote!(#name: #support::Slice<'_, #ty, #support::Contended>)
            }
        });
    let visibility = function.position.is_none().then(|| quote!(pub));
    quote! {
        #[doc(hidden)]
        #[inline(always)]
        #visibility fn on_cpu #declared(
            #cx: &#support::Context<impl #support::Mode>,
            #(#position,)*
            #(#parameters),*
        ) -> #result #bounds #body
    }
}

/// The type of the handle that stands for a parameter.
fn handle_type(parameter: &Parameter, support: &TokenStream) -> TokenStream {
    let ty = &parameter.ty;
    match parameter.passing {
        Passing::Slice { .. } => quote!(#support::Handle<#support::SliceOf<#ty>>),
        _ => quote!(#support::Handle<#ty>),
    }
}

/// Core's description of how a parameter is passed.
fn passing(parameter: &Parameter, support: &TokenStream) -> TokenStream {
    match parameter.passing {
        Passing::Value { mutable } => quote!(#support::Passing::Value { mutable: #mutable }),
        Passing::Reference { mutable } => {
            quote!(#support::Passing::Reference { mutable: #mutable })
        }
        Passing::Slice { mutable } => quote!(#support::Passing::Slice { mutable: #mutable }),
    }
}

/// Binds each parameter with `bind`, given its name in C and how it is passed, and traces the body.
fn traced_body(
    function: &Function,
    support: &TokenStream,
    bind: impl Fn(&Parameter, TokenStream) -> TokenStream,
) -> TokenStream {
    let parameters = function.parameters.iter().map(|parameter| {
        let (name, text, passing) =
            (&parameter.name, c_name(&parameter.name), passing(parameter, support));
        let handle = bind(parameter, quote!(#text, #passing));
        quote!(let #name = #handle;)
    });
    let trace = Trace { support: support.clone(), result: function.result.clone() };
    let body = trace.block(&function.body);
    quote!({ #(#parameters)* #body })
}
