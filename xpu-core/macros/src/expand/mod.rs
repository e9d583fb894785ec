//! The items that each attribute leaves in place of the one that it is on.

mod enumeration;
mod helper;
mod kernel;
mod methods;
mod structure;
mod unmarked;

pub use enumeration::enumeration;
pub use helper::helper;
pub use kernel::kernel;
pub use methods::{implementation, interface};
use proc_macro2::TokenStream;
use quote::quote;
pub use structure::structure;

use crate::ast::{Origin, Parameter, Passing, Role};
use crate::lower::cpu::Cpu;
use crate::lower::tile::sides_on_cpu;
use crate::lower::trace::Trace;
use crate::names::{hidden, user_name};
use crate::parse::{Function, identifiers};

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

/// Allows what generated code does and a person would not.
fn generated() -> TokenStream {
    quote! {
        #[allow(dead_code, non_snake_case, unreachable_code, unreachable_patterns)]
        #[allow(unused_braces, unused_parens)]
        #[allow(clippy::all, clippy::pedantic, clippy::undocumented_unsafe_blocks)]
    }
}

/// Derives `Clone` and `Copy`, but for those that the user does.
fn derive_copy(attributes: &[syn::Attribute], support: &TokenStream) -> TokenStream {
    let derives = attributes.iter().filter(|it| it.path().is_ident("derive"));
    let given = identifiers(quote!(#(#derives)*));
    let all = [quote::format_ident!("Clone"), quote::format_ident!("Copy")];
    let missing = all.iter().filter(|it| !given.contains(it));
    quote!(#[#support::derive(#(#support::#missing),*)])
}

/// Declares the type that holds a function's forms. It shares the function's name, so one `use`
/// imports all of them.
fn namespace(function: &Function, members: TokenStream) -> TokenStream {
    let (attributes, visibility, name) =
        (&function.item.attrs, &function.item.vis, function.name());
    let kept: Vec<_> = attributes.iter().filter(|it| !it.path().is_ident("inline")).collect();
    let generated = generated();
    let allowed = kept.iter().filter(|it| it.path().is_ident("allow"));
    quote! {
        #(#kept)*
        #[allow(non_camel_case_types, dead_code)]
        #visibility struct #name {}

        #(#allowed)*
        #generated
        impl #name { #members }
    }
}

/// The const parameter through which a helper learns how many items its caller's group has.
fn size_parameter() -> TokenStream {
    let name = hidden("SIZE");
    quote!(#name)
}

/// For a part of an output that a helper is lent, the type that tells it from a plain slice.
fn owner(function: &Function, parameter: &Parameter) -> Option<TokenStream> {
    match (function.role, parameter.is_strided_mut()) {
        _ if function.is_kernel || parameter.passing != (Passing::Slice { mutable: true }) => None,
        (Role::Row, true) => Some(quote!(OwnTile)),
        (Role::Row, false) => Some(quote!(OwnRow)),
        (_, is_view) => is_view.then(|| quote!(OwnView)),
    }
}

/// The parameters and result of the form that the CPU runs, for one item, one group or one call.
fn cpu_signature(function: &Function, support: &TokenStream) -> TokenStream {
    let mut generics = function.item.sig.generics.clone();
    let (cx, name, result) = (hidden("cx"), hidden("position"), &function.result);
    let size = size_parameter();
    let position = function.position.as_ref().map(|ty| {
        let role = match function.role {
            _ if function.is_kernel => return quote!(#name: #ty,),
            Role::Group => quote!(Group),
            Role::Row => quote!(Row),
            _ => quote!(Item),
        };
        generics
            .params
            .push(syn::parse_quote!(#[allow(non_upper_case_globals)] const #size: #support::usize));
        quote!(#name: #support::Team<#support::#role, #size>,)
    });
    let (declared, _, bounds) = generics.split_for_impl();
    let parameters = function.parameters.iter().map(|parameter| {
        let Parameter { name, passing, ty, origin } = parameter;
        if let Some(owner) = owner(function, parameter) {
            return quote!(#support::#owner(#name): #support::#owner<'_, #ty>);
        }
        let slice = |access| quote!(#name: #support::Slice<'_, #ty, #support::#access>);
        let mutable = passing.is_mutable().then(|| quote!(mut));
        if let Origin::Tile(_, sides) = origin {
            let sides = sides_on_cpu(sides, support);
            return quote!(#name: #support::tile::Output<'_, #ty, #sides>);
        }
        match passing {
            Passing::Reference { .. } if function.is_method(origin) => quote!(&#mutable self),
            _ if function.is_method(origin) => quote!(self),
            _ if matches!(origin, Origin::PerItem(_)) => {
                let borrow =
                    matches!(passing, Passing::Reference { .. }).then(|| quote!(&#mutable));
                let lanes = match ty {
                    syn::Type::Array(syn::TypeArray { elem, len, .. }) => {
                        quote!([[#elem; #size]; #len])
                    }
                    _ => quote!([#ty; #size]),
                };
                quote!(#[allow(unused_mut)] #mutable #name: #borrow #lanes)
            }
            Passing::Value { .. } => quote!(#mutable #name: #ty),
            Passing::Reference { .. } => quote!(#name: &#mutable #ty),
            Passing::Slice { mutable: false } => slice(quote!(ReadOnly)),
            Passing::Slice { mutable: true } => slice(quote!(Contended)),
            Passing::Atomic => slice(quote!(Atomically)),
        }
    });
    quote! {
        #declared(#position #(#parameters,)* #cx: &#support::Context<'_, impl #support::Mode>)
            -> #result #bounds
    }
}

fn cpu_body(function: &Function, cpu: &Cpu) -> TokenStream {
    let receiver = function.parameters.first().filter(|it| function.is_method(&it.origin));
    let receiver = receiver.map(|Parameter { name, passing, .. }| {
        let mutable = (*passing == Passing::Value { mutable: true }).then(|| quote!(mut));
        quote!(let #mutable #name = self;)
    });
    let (imports, body) = (imports(function, &cpu.support), cpu.block(&function.body));
    let name = hidden("position");
    let position = function.position.iter().filter(|_| !function.is_kernel);
    quote!({ #imports #receiver #(let #name: #position = #name.0;)* #body })
}

fn imports(function: &Function, support: &TokenStream) -> Option<TokenStream> {
    function
        .calls_methods
        .then(|| quote! {
            #[allow(unused_imports)]
            use #support::{ArrayMethods as _, ComplexMethods as _, HalfMethods as _, OptionMethods as _};
        })
}

/// The type of the handle that stands for a parameter.
fn handle_type(parameter: &Parameter, support: &TokenStream) -> TokenStream {
    let ty = &parameter.ty;
    if let Origin::Callable(inputs, result) = &parameter.origin {
        return quote!(impl #support::ops::Fn(#(#support::Handle<#inputs>),*) -> #support::Handle<#result>);
    }
    match parameter.passing {
        Passing::Slice { .. } | Passing::Atomic => quote!(#support::Handle<#support::SliceOf<#ty>>),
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
        Passing::Atomic => quote!(#support::Passing::Atomic),
    }
}

/// Binds each parameter with `bind`, given its name and how it is passed, and traces the body.
fn traced_body(
    function: &Function,
    support: &TokenStream,
    bind: impl Fn(&Parameter, TokenStream) -> TokenStream,
) -> TokenStream {
    let is_handle = |it: &&Parameter| !matches!(it.origin, Origin::Callable(..));
    let parameters = function.parameters.iter().filter(is_handle).map(|parameter| {
        let (name, text, passing) =
            (&parameter.name, user_name(&parameter.name), passing(parameter, support));
        let handle = bind(parameter, quote!(#text, #passing));
        // The type that the user wrote is named nowhere else, and its import would seem unused.
        let written = match &parameter.origin {
            Origin::Atomic(ty) | Origin::Strided(ty, _) | Origin::PerItem(ty) => {
                Some(quote!(let _: #support::Option<#ty>;))
            }
            Origin::Tile(path, _) => Some(quote!(let _: #support::Option<#path<(), 1, 1>>;)),
            _ => None,
        };
        quote!(#written let #name = #handle;)
    });
    let trace = Trace { support: support.clone(), result: function.result.clone() };
    let body = trace.block(&function.body);
    let imports = imports(function, support);
    let checks = function.helpers.iter().map(|name| unmarked::check(name, support));
    quote!({ #imports #(#checks)* #(#parameters)* #body })
}
