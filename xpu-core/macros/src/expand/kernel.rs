//! `#[kernel]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{ItemFn, Result};

use super::{Generics, cpu_function, namespace, passing, traced_body};
use crate::ast::{Length, Parameter, Passing, Role};
use crate::lower::cpu::Cpu;
use crate::lower::hidden;
use crate::lower::trace::c_name;
use crate::parse::{Function, Options};

pub fn kernel(options: &Options, item: ItemFn) -> Result<TokenStream> {
    let function = Function::parse(item, options, true)?;
    let support = options.support();
    let default_size = Length::Constant(syn::parse_quote!(#support::DEFAULT_GROUP_SIZE));
    let group_size = function.group_size.clone().unwrap_or(default_size);
    let cpu = Cpu { support: support.clone(), group_size: group_size.on_cpu(&support) };
    let members = [
        launch(&function, options),
        definition(&function, options, &group_size),
        trace(&function, &support),
        run(&function, &support),
        cpu_function(&function, &cpu),
    ];
    Ok(namespace(&function, members.into_iter().collect()))
}

fn launch(function: &Function, options: &Options) -> TokenStream {
    let (home, support, visibility) = (&options.home, options.support(), &function.item.vis);
    let Generics { turbofish, bounds, .. } = Generics::of(function);
    let generics = &function.item.sig.generics.params;
    let [queue, extent, definition] = ["queue", "extent", "definition"].map(hidden);
    let (parameters, arguments): (Vec<_>, Vec<_>) = (function.parameters.iter())
        .map(|Parameter { name, passing, ty }| match passing {
            Passing::Value { .. } => (quote!(#name: #ty), quote!(value(&#name))),
            Passing::Reference { mutable: false } | Passing::Slice { mutable: false } => {
                (quote!(#name: impl Into<#home::View<'views, #ty>>), quote!(read(#name)))
            }
            _ => (quote!(#name: impl Into<#home::ViewMut<'views, #ty>>), quote!(write(#name))),
        })
        .unzip();
    let (safety, documentation) = match function.role {
        Role::Group => (
            quote!(unsafe),
            "Enqueues the kernel once for each group of `extent`.\n\n# Safety\n\nWith these \
             arguments every index is in bounds, every wide access is aligned, shared memory is \
             written before it is read, and accesses that might race are atomic or have a barrier \
             between them.",
        ),
        _ => (quote!(), "Enqueues the kernel once for each item of `extent`."),
    };
    quote! {
        #[doc = #documentation]
        #visibility #safety fn launch<'views, #generics>(
            #queue: &#home::Queue,
            #extent: impl Into<#home::kernel::Extent>,
            #(#parameters),*
        ) -> #home::Result<()> #bounds {
            let #definition = Self::definition #turbofish();
            unsafe { #support::launch(#queue, #definition, #extent.into(), &[#(#home::Arg::#arguments),*]) }
        }
    }
}

fn definition(function: &Function, options: &Options, group_size: &Length) -> TokenStream {
    let (home, support, visibility) = (&options.home, options.support(), &function.item.vis);
    let Generics { declared, turbofish, bounds } = Generics::of(function);
    let (name, is_group, may_be_long) =
        (c_name(function.name()), function.role == Role::Group, function.may_be_long);
    let parameters = function.parameters.iter().map(|parameter| {
        let (name, passing, ty) =
            (c_name(&parameter.name), passing(parameter, &support), &parameter.ty);
        quote!(#support::Parameter { name: #name, passing: #passing, size: size_of::<#ty>() })
    });
    let device = hidden("device");
    let group_size = group_size.on_device(&support, &quote!(#device));
    quote! {
        /// Describes the kernel: its source, its group size, and a way to compile it early.
        #visibility fn definition #declared() -> &'static #home::kernel::Definition #bounds {
            const {
                &#home::kernel::Definition(#support::Parts {
                    name: #name,
                    parameters: &[#(#parameters),*],
                    is_group: #is_group,
                    may_be_long: #may_be_long,
                    group_size: |#device| #group_size,
                    trace: Self::trace #turbofish,
                    run: Self::run #turbofish,
                })
            }
        }
    }
}

fn trace(function: &Function, support: &TokenStream) -> TokenStream {
    let Generics { declared, bounds, .. } = Generics::of(function);
    let t = hidden("t");
    let body =
        traced_body(
            function,
            support,
            |Parameter { passing, ty, .. }, description| match passing {
                Passing::Slice { .. } => quote!(#t.slice_parameter::<#ty>(#description)),
                _ => quote!(#t.parameter::<#ty>(#description)),
            },
        );
    quote! {
        #[cold]
        #[inline(never)]
        #[allow(unused_variables)]
        fn trace #declared(#t: &#support::Tracer) -> #support::Handle<()> #bounds #body
    }
}

/// `run` unpacks the arguments and calls the copy of the body that suits the processor. Each copy
/// takes the buffers as references, which is how LLVM learns that they do not overlap.
fn run(function: &Function, support: &TokenStream) -> TokenStream {
    let Generics { declared, turbofish, bounds } = Generics::of(function);
    let [work, cx, position, row, offset] = ["work", "cx", "position", "row", "offset"].map(hidden);
    let (mut parameters, mut unpacked, mut passed) = (Vec::new(), Vec::new(), Vec::new());
    for (index, Parameter { name, passing, ty }) in function.parameters.iter().enumerate() {
        let (ty, unpack, pass) = match passing {
            Passing::Value { .. } => (quote!(#ty), quote!(value), quote!(#name)),
            Passing::Reference { mutable: false } => {
                (quote!(&[#ty]), quote!(elements), quote!(#name.get_unchecked(#offset)))
            }
            Passing::Reference { mutable: true } => {
                (quote!(&mut [#ty]), quote!(elements_mut), quote!(#name.get_unchecked_mut(#offset)))
            }
            Passing::Slice { mutable: false } => {
                (quote!(&[#ty]), quote!(slice), quote!(#support::Slice::of(#name)))
            }
            Passing::Slice { mutable: true } => (
                quote!(#support::Slice<'_, #ty, #support::Contended>),
                quote!(slice_mut),
                quote!(#name),
            ),
        };
        parameters.push(quote!(#name: #ty));
        unpacked.push(quote!(#work.#unpack(#index)));
        passed.push(pass);
    }
    let call = quote!(Self::on_cpu #turbofish(&#cx, #position, #(#passed),*););
    let (fast_mode, each) = match function.role {
        Role::Group => (
            quote!(Trusted),
            quote!(for #position in #work.groups() { #cx.enter_group(#position); #call }),
        ),
        _ => (
            quote!(Guarded),
            quote! {
                for #row in #work.rows() {
                    for (#offset, #position) in #row {
                        #cx.enter_item(#position.index());
                        #call
                    }
                }
            },
        ),
    };
    let versions = [
        ("avx512", quote!(Avx512), quote!(#fast_mode<true>)),
        ("avx2", quote!(Avx2), quote!(#fast_mode<true>)),
        ("baseline", quote!(Baseline), quote!(#fast_mode<{ #support::BASELINE_FUSES }>)),
        ("checked", quote!(Baseline #[cold]), quote!(Checked)),
    ];
    let versions = versions.map(|(name, attributes, mode)| {
        let name = hidden(name);
        quote! { #support::compiled_for! {
            #attributes
            #[inline(never)]
            #[allow(unused_unsafe, unused_variables)]
            unsafe fn #name #declared(#work: &#support::Work<'_>, #(#parameters),*) -> #support::Outcome #bounds {
                unsafe {
                    let #cx = #support::Context::<#support::#mode>::new();
                    #each
                    #cx.outcome()
                }
            }
        } }
    });
    let arguments = quote!(#turbofish(#work, #(#unpacked),*));
    quote! {
        #(#versions)*

        unsafe fn run #declared(#work: &#support::Work<'_>) -> #support::Outcome #bounds {
            unsafe {
                match #work.version() {
                    #[cfg(target_arch = "x86_64")]
                    ::core::option::Option::Some(#support::Level::Avx512(_)) => Self::avx512 #arguments,
                    #[cfg(target_arch = "x86_64")]
                    ::core::option::Option::Some(#support::Level::Avx2(_)) => Self::avx2 #arguments,
                    ::core::option::Option::None => Self::checked #arguments,
                    _ => Self::baseline #arguments,
                }
            }
        }
    }
}
