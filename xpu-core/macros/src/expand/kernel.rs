//! `#[kernel]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{ItemFn, Result};

use super::{Generics, cpu_body, cpu_signature, namespace, passing, traced_body};
use crate::ast::{Length, Origin, Parameter, Passing, Role};
use crate::lower::cpu::Cpu;
use crate::lower::tile::traced_sides;
use crate::names::{hidden, user_name};
use crate::parse::{Function, Options};

pub fn kernel(options: &Options, item: ItemFn) -> Result<TokenStream> {
    let function = Function::parse(item, options, true)?;
    let support = options.support();
    let default_size = Length::Constant(match function.role {
        Role::Row => syn::parse_quote!(#support::DEFAULT_ROW_SIZE),
        _ => syn::parse_quote!(#support::DEFAULT_GROUP_SIZE),
    });
    let group_size = function.group_size.clone().unwrap_or(default_size);
    let cpu = Cpu {
        support: support.clone(),
        group_size: group_size.on_cpu(&support),
        is_row: function.role == Role::Row,
    };
    let (signature, body) = (cpu_signature(&function, &support), cpu_body(&function, &cpu));
    let members = [
        launch(&function, options),
        definition(&function, options, &group_size),
        trace(&function, &support),
        run(&function, &support),
        quote!(#[inline(always)] fn on_cpu #signature #body),
    ];
    Ok(namespace(&function, members.into_iter().collect()))
}

fn launch(function: &Function, options: &Options) -> TokenStream {
    let (home, support, visibility) = (&options.home, options.support(), &function.item.vis);
    let Generics { turbofish, bounds, .. } = Generics::of(function);
    let generics = &function.item.sig.generics.params;
    let [queue, extent, definition] = ["queue", "extent", "definition"].map(hidden);
    let (mut parameters, mut conversions, mut arguments) = (Vec::new(), Vec::new(), Vec::new());
    for (position, Parameter { name, passing, ty, origin }) in
        function.parameters.iter().enumerate()
    {
        let (declared, argument) = match passing {
            Passing::Value { .. } => {
                (quote!(#ty), quote!(bytes(&#support::Plain::plain_bytes(&#name))))
            }
            _ if passing.is_mutable() => {
                (quote!(impl #support::Into<#home::ViewMut<'views, #ty>>), quote!(write(#name)))
            }
            _ => (quote!(impl #support::Into<#home::View<'views, #ty>>), quote!(read(#name))),
        };
        arguments.push(argument);
        match origin {
            Origin::Flag(flag) => {
                parameters.push(quote!(#flag: #support::bool));
                conversions.push(quote!(let #name = #flag as #ty;));
            }
            Origin::Strided(_, axes) => {
                let layout = &function.parameters[position + 1].name;
                let text = user_name(name);
                let (view, unpacked) = match passing.is_mutable() {
                    true => (
                        quote!(StridedMut),
                        quote!(unpack_mut(#name, (#definition, #text), #extent)?),
                    ),
                    false => (quote!(Strided), quote!(unpack(#name))),
                };
                parameters.push(quote!(#name: #home::kernel::#view<'views, #ty, #axes>));
                conversions.push(quote!(let (#name, #layout) = #support::#unpacked;));
            }
            Origin::Layout => {}
            _ => parameters.push(quote!(#name: #declared)),
        }
    }
    let (safety, documentation) = match function.role {
        Role::Group => (
            quote!(unsafe),
            "Enqueues the kernel once for each group of `extent`.\n\n# Safety\n\nWith these \
             arguments every index is in bounds, every wide access is aligned, shared memory is \
             written before it is read, and accesses that might race are atomic or have a barrier \
             between them.",
        ),
        Role::Tile => (quote!(), "Enqueues the kernel once for each tile of outputs of `extent`."),
        Role::Row => (quote!(), "Enqueues the kernel once for each row of `extent`."),
        _ => (quote!(), "Enqueues the kernel once for each item of `extent`."),
    };
    quote! {
        #[doc = #documentation]
        #visibility #safety fn launch<'views, #generics>(
            #queue: &#home::Queue,
            #extent: impl #support::Into<#home::kernel::Extent>,
            #(#parameters),*
        ) -> #home::Result<()> #bounds {
            let (#definition, #extent) = (Self::definition #turbofish(), #support::Into::into(#extent));
            #(#conversions)*
            unsafe { #support::launch(#queue, #definition, #extent, &[#(#home::Arg::#arguments),*]) }
        }
    }
}

fn definition(function: &Function, options: &Options, group_size: &Length) -> TokenStream {
    let (home, support, visibility) = (&options.home, options.support(), &function.item.vis);
    let Generics { declared, turbofish, bounds } = Generics::of(function);
    let (name, may_be_long) = (user_name(function.name()), function.may_be_long);
    let shape = match function.role {
        Role::Group => quote!(Group),
        Role::Row => quote!(Row),
        Role::Tile => quote!(Tile),
        _ => quote!(Item),
    };
    let parameters = function.parameters.iter().map(|parameter| {
        let (name, passing, ty) =
            (user_name(&parameter.name), passing(parameter, &support), &parameter.ty);
        let is_strided = matches!(parameter.origin, Origin::Strided(..));
        let size = quote!(<#ty as #support::Plain>::BYTES);
        quote!(#support::Parameter { name: #name, passing: #passing, size: #size, is_strided: #is_strided })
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
                    shape: #support::Shape::#shape,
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
    let body = traced_body(
        function,
        support,
        |parameter @ Parameter { passing, ty, origin, .. }, description| match (passing, origin) {
            _ if parameter.is_strided_mut() => quote!(#t.whole_parameter::<#ty>(#description)),
            (_, Origin::Tile(_, sides)) => {
                let sides = traced_sides(sides, support);
                quote!(#t.tile_parameter::<#ty>(#sides, #description))
            }
            (Passing::Slice { .. } | Passing::Atomic, _) => {
                quote!(#t.slice_parameter::<#ty>(#description))
            }
            _ => quote!(#t.parameter::<#ty>(#description)),
        },
    );
    let body = match &function.resident_groups {
        Some(count) => {
            let count = count.on_device(support, &quote!(#t.capabilities()));
            quote!({ #t.keep_resident(#count); #body })
        }
        None => quote!(#body),
    };
    quote! {
        #[cold]
        #[inline(never)]
        #[allow(unused_variables, unused_braces)]
        fn trace #declared(#t: &#support::Tracer) -> #support::Handle<()> #bounds #body
    }
}

/// `run` unpacks the arguments and calls the copy of the body that suits the processor. Each copy
/// takes the buffers as references, which is how LLVM learns that they do not overlap.
fn run(function: &Function, support: &TokenStream) -> TokenStream {
    let Generics { declared, turbofish, bounds } = Generics::of(function);
    let [work, cx, position, line, offset] =
        ["work", "cx", "position", "line", "offset"].map(hidden);
    let (mut parameters, mut unpacked, mut passed) = (Vec::new(), Vec::new(), Vec::new());
    for (index, parameter) in function.parameters.iter().enumerate() {
        let Parameter { name, passing, ty, .. } = parameter;
        let (ty, unpack, pass) = match passing {
            Passing::Value { .. } => (quote!(#ty), quote!(value), quote!(#name)),
            Passing::Reference { mutable: false } => {
                (quote!(&[#ty]), quote!(elements), quote!(#name.get_unchecked(#offset)))
            }
            Passing::Reference { mutable: true } if function.role == Role::Tile => (
                quote!(#support::Slice<'_, #ty, #support::Contended>),
                quote!(slice_mut),
                quote!(#work.own_tile(#name, #position)),
            ),
            Passing::Reference { mutable: true } => {
                (quote!(&mut [#ty]), quote!(elements_mut), quote!(#name.get_unchecked_mut(#offset)))
            }
            Passing::Slice { mutable: false } => {
                (quote!(&[#ty]), quote!(slice), quote!(#support::Slice::of(#name)))
            }
            Passing::Slice { mutable: true }
                if function.role == Role::Row && !parameter.is_strided_mut() =>
            {
                (quote!(&mut [#ty]), quote!(rows_mut), quote!(#work.own_row(#name, #offset)))
            }
            Passing::Atomic => (
                quote!(#support::Slice<'_, #ty, #support::Atomically>),
                quote!(atomics),
                quote!(#name),
            ),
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
    let call = quote!(Self::on_cpu #turbofish(#position, #(#passed,)* #cx););
    let (fast_mode, each) = match function.role {
        Role::Group => (
            quote!(Trusted),
            quote!(for (_, #position) in #work.groups() { #cx.begin_group(#position); #call }),
        ),
        Role::Tile => (
            quote!(Guarded),
            quote!(for #position in #work.corners() { #cx.begin_tile(#position); #call }),
        ),
        Role::Row => (
            quote!(Guarded),
            quote!(for (#offset, #position) in #work.rows() { #cx.begin_row(#position); #call }),
        ),
        _ => (
            quote!(Guarded),
            quote! {
                for #line in #work.lines() {
                    for (#offset, #position) in #line {
                        #cx.begin_item(#position);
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
        let name = syn::Ident::new(name, proc_macro2::Span::mixed_site());
        quote! { #support::compiled_for! {
            #attributes
            #[inline(never)]
            #[allow(unused_unsafe, unused_variables)]
            unsafe fn #name #declared(#work: &#support::Work<'_>, #(#parameters),*) -> #support::Outcome #bounds {
                unsafe {
                    let #cx = &#work.context::<#support::#mode>();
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
                    #support::Some(#support::Level::Avx512(_)) => Self::avx512 #arguments,
                    #[cfg(target_arch = "x86_64")]
                    #support::Some(#support::Level::Avx2(_)) => Self::avx2 #arguments,
                    #support::None => Self::checked #arguments,
                    _ => Self::baseline #arguments,
                }
            }
        }
    }
}
