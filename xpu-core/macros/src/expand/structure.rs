//! `#[kernel_struct]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::{Attribute, Error, Fields, ItemStruct, Result, Type};

use crate::lower::support_at;
use crate::names::{hidden, user_name};
use crate::parse::{Options, identifiers};

pub fn structure(options: &Options, item: ItemStruct) -> Result<TokenStream> {
    if !matches!(item.fields, Fields::Named(_)) || item.fields.is_empty() {
        return Err(Error::new_spanned(&item.ident, "a kernel's structs have named fields"));
    }
    refuse_layout(&item.attrs, "kernel_struct")?;
    let (home, support, name) = (&options.home, options.support(), &item.ident);
    let fields: Vec<_> = item.fields.iter().flat_map(|field| &field.ident).collect();
    let types: Vec<_> = item.fields.iter().map(|field| &field.ty).collect();
    let is_plain = !options.is_local;
    let no_padding = is_plain.then(|| no_padding(&item, &types, &support)).transpose()?;
    let pod = is_plain.then(|| quote!(+ #home::Pod));

    let mut generics = item.generics.clone();
    let bounds = &mut generics.make_where_clause().predicates;
    for ty in &types {
        bounds.push(syn::parse_quote!(#ty: #home::kernel::Value #pod));
    }
    let (declared, used, bounds) = generics.split_for_impl();
    let (text, field_texts) = (user_name(name), fields.iter().map(|field| user_name(field)));
    let (twin, scalars) = (format_ident!("__{}", user_name(name)), hidden("scalars"));
    let (visibilities, positions) = (item.fields.iter().map(|field| &field.vis), 0..fields.len());
    let plain_data = no_padding.map(|no_padding| {
        quote! {
            #no_padding
            // SAFETY: every field is plain data, and there is no padding.
            unsafe impl #declared #home::Zeroable for #name #used #bounds {}
            // SAFETY: as above.
            unsafe impl #declared #home::Pod for #name #used #bounds {}
        }
    });
    Ok(quote! {
        #[#support::derive(#support::Clone, #support::Copy)]
        #[repr(C)]
        #item

        #plain_data
        // SAFETY: the fields are described in the order of `repr(C)`.
        unsafe impl #declared #home::kernel::Value for #name #used #bounds {
            const BLANK: Self = Self { #(#fields: <#types as #support::Value>::BLANK),* };

            fn describe() -> #support::Type {
                #support::Type::structure(#text, &[#((#field_texts, <#types as #home::kernel::Value>::describe())),*])
            }

            fn flatten(&self, #scalars: &mut #support::Vec<#support::Literal>) {
                #(#home::kernel::Value::flatten(&self.#fields, #scalars);)*
            }
        }

        #[allow(dead_code, missing_docs, non_camel_case_types, non_snake_case, private_interfaces)]
        const _: () = {
            pub struct #twin #declared #bounds {
                #(#visibilities #fields: #support::Field<#name #used, #types>),*
            }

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

/// Padding would make the struct's bytes unfit to copy to a device.
fn no_padding(item: &ItemStruct, types: &[&Type], support: &TokenStream) -> Result<TokenStream> {
    let name = &item.ident;
    if item.generics.params.is_empty() {
        let message = format!(
            "`{name}` has padding: put its widest fields first and fill the end, or \
             keep it out of buffers with `#[kernel_struct(local)]`"
        );
        let support = support_at(support, name.span());
        return Ok(quote_spanned! {name.span()=>
            const _: () = #support::assert!(#support::size_of::<#name>() == #(#support::size_of::<#types>())+*, #message);
        });
    }
    // A generic struct's size is not known here, but fields of one type never need padding.
    match types.iter().find(|ty| element(ty) != element(types[0])) {
        Some(ty) => Err(Error::new_spanned(ty, "a generic struct's fields share one element type")),
        None => Ok(quote!()),
    }
}

fn element(ty: &Type) -> String {
    match ty {
        Type::Array(array) => element(&array.elem),
        _ => quote!(#ty).to_string(),
    }
}
