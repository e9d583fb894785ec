//! `#[kernel_struct]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{Attribute, Error, Fields, ItemStruct, Result, Type};

use crate::names::{hidden, member_name, user_name};
use crate::parse::{Options, fixed_width, identifiers};

pub fn structure(options: &Options, item: ItemStruct) -> Result<TokenStream> {
    if item.fields.is_empty() {
        return Err(Error::new_spanned(
            &item.ident,
            "a struct without fields needs no attribute, and serves kernels only as a type",
        ));
    }
    refuse_layout(&item.attrs, "kernel_struct")?;
    if options.is_wide && !item.generics.params.is_empty() {
        return Err(Error::new_spanned(&item.generics, "a `wide` struct cannot be generic"));
    }
    let (layout, described) = match options.is_wide {
        true => (quote!(C, align(16)), quote!(wide_structure)),
        false => (quote!(C), quote!(structure)),
    };
    let (home, support, name) = (&options.home, options.support(), &item.ident);
    let fields: Vec<_> = item.fields.members().collect();
    let types: Vec<_> = item.fields.iter().map(|field| &field.ty).collect();
    types.iter().try_for_each(|ty| fixed_width(ty).map(drop))?;
    let plain_data = (!options.is_local).then(|| plain_data(options, &item));
    let has_padding = has_padding(&item, &quote!(Self), &support);

    let mut generics = item.generics.clone();
    let bounds = &mut generics.make_where_clause().predicates;
    for ty in &types {
        bounds.push(syn::parse_quote!(#ty: #home::kernel::Value));
    }
    let (declared, used, bounds) = generics.split_for_impl();
    let (text, field_texts) = (user_name(name), fields.iter().map(member_name));
    let (twin, scalars) = (format_ident!("__{}", user_name(name)), hidden("scalars"));
    let (visibilities, positions) = (item.fields.iter().map(|field| &field.vis), 0..fields.len());
    let twin_types = types.iter().map(|ty| quote!(#support::Field<#name #used, #ty>));
    let twin_fields = match item.fields {
        Fields::Named(_) => quote!(#bounds { #(#visibilities #fields: #twin_types),* }),
        _ => quote!((#(#visibilities #twin_types),*) #bounds;),
    };
    let copy = super::derive_copy(&item.attrs, &support);
    Ok(quote! {
        #copy
        #[repr(#layout)]
        #item

        #plain_data
        // SAFETY: the fields are described in the order of `repr(C)`.
        unsafe impl #declared #home::kernel::Value for #name #used #bounds {
            const BLANK: Self = Self { #(#fields: <#types as #support::Value>::BLANK),* };
            const HAS_PADDING: #support::bool = #has_padding;

            fn describe() -> #support::Type {
                #support::Type::#described(#text, &[#((#field_texts, <#types as #home::kernel::Value>::describe())),*])
            }

            fn flatten(&self, #scalars: &mut #support::Vec<#support::Literal>) {
                #(#home::kernel::Value::flatten(&self.#fields, #scalars);)*
            }
        }

        #[allow(dead_code, missing_docs, non_camel_case_types, non_snake_case, private_interfaces)]
        const _: () = {
            pub struct #twin #declared #twin_fields

            impl #declared #support::Structure for #name #used #bounds {
                type Fields = #twin #used;
                const FIELDS: Self::Fields = #twin {
                    // SAFETY: these are the fields' own offsets.
                    #(#fields: unsafe { #support::Field::new(#positions, #support::offset_of!(Self, #fields)) }),*
                };
            }
        };
    })
}

/// A `repr` could add padding, and one inside `cfg_attr` takes effect only after this has run.
pub fn refuse_layout(attributes: &[Attribute], attribute: &str) -> Result<()> {
    let sets_layout = |it: &&Attribute| {
        it.path().is_ident("repr")
            || it.path().is_ident("cfg_attr") && identifiers(it).iter().any(|name| name == "repr")
    };
    match attributes.iter().find(sets_layout) {
        Some(repr) => {
            Err(Error::new_spanned(repr, format!("`#[{attribute}]` sets the layout itself")))
        }
        None => Ok(()),
    }
}

fn has_padding(item: &ItemStruct, ty: &TokenStream, support: &TokenStream) -> TokenStream {
    let types: Vec<_> = item.fields.iter().map(|field| &field.ty).collect();
    quote! {
        #support::size_of::<#ty>() != #(#support::size_of::<#types>())+*
            #(|| <#types as #support::Value>::HAS_PADDING)*
    }
}

/// Lets buffers hold the struct, if they can hold its fields. Without padding it is also `Pod`.
fn plain_data(options: &Options, item: &ItemStruct) -> TokenStream {
    let (home, support, name) = (&options.home, options.support(), &item.ident);
    let types: Vec<_> = item.fields.iter().map(|field| &field.ty).collect();
    let elements: Vec<_> = types.iter().map(|ty| element(ty)).collect();
    let (declared, used, _) = item.generics.split_for_impl();
    let given = item.generics.where_clause.iter().flat_map(|it| &it.predicates);
    let given = quote!(#(#given,)*);
    // Behind `for`, a bound that fails takes the `impl` away, and is no error.
    let implement = |it: TokenStream, condition: TokenStream| quote!(unsafe impl #declared #it for #name #used where #given #(for<'xpu> #elements: #it,)* #condition);
    let dense = |condition| {
        let head = implement(quote!(#home::Pod), condition);
        quote!(#head {})
    };
    let padded = |condition| {
        let is_value = quote!(#(for<'xpu> #elements: #support::Value,)*);
        let head = implement(quote!(#support::Plain), quote!(#is_value #condition));
        quote!(#head {
            fn plain_bytes(&self) -> #support::Cow<'_, [#support::u8]> {
                #support::padded_bytes(self)
            }
        })
    };
    let zeroable = implement(quote!(#home::Zeroable), quote!());
    let text = |ty: &Type| quote!(#ty).to_string();
    let implementations = if item.generics.params.is_empty() {
        let has_padding = has_padding(item, &quote!(#name), &support);
        let same = hidden("Same");
        let has = |answer: bool| quote!(for<'xpu> #support::Padding<{ #has_padding }>: #same<As = #support::Padding<#answer>>);
        let (dense, padded, it) = (dense(has(false)), padded(has(true)), hidden("IS_THERE"));
        // The trait is local, so that rustc can tell that only one of the two applies. Assuming
        // one bound, as rustc does within its `impl`, also makes the other fail.
        quote! {
            trait #same { type As; }
            impl<const #it: #support::bool> #same for #support::Padding<#it> { type As = Self; }
            #dense #padded
        }
    } else if elements.iter().all(|ty| text(ty) == text(elements[0])) {
        // A generic struct's size is not known here, but fields of one type never need padding.
        dense(quote!())
    } else {
        padded(quote!())
    };
    quote! {
        #[allow(dead_code, nonstandard_style, private_bounds, private_interfaces)]
        #[allow( clippy::all, clippy::pedantic)]
        const _: () = {
            // SAFETY: each trait holds for every field, and `Pod` also needs there to be no padding.
            #zeroable {}
            #implementations
        };
    }
}

fn element(ty: &Type) -> &Type {
    match ty {
        Type::Array(array) => element(&array.elem),
        _ => ty,
    }
}
