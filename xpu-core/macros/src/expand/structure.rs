//! `#[kernel_struct]`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Error, Fields, ItemStruct, Result, Type};

use crate::lower::trace::c_name;
use crate::parse::Options;

pub fn structure(options: &Options, item: ItemStruct) -> Result<TokenStream> {
    if !matches!(item.fields, Fields::Named(_)) || item.fields.is_empty() {
        return Err(Error::new_spanned(&item.ident, "a kernel's structs have named fields"));
    }
    if let Some(repr) = item.attrs.iter().find(|attribute| attribute.path().is_ident("repr")) {
        return Err(Error::new_spanned(repr, "`#[kernel_struct]` sets the layout itself"));
    }
    let (home, support, name) = (&options.home, options.support(), &item.ident);
    let fields: Vec<_> = item.fields.iter().flat_map(|field| &field.ident).collect();
    let types: Vec<_> = item.fields.iter().map(|field| &field.ty).collect();
    let no_padding = no_padding(&item, &types)?;

    let mut generics = item.generics.clone();
    let bounds = &mut generics.make_where_clause().predicates;
    for ty in &types {
        bounds.push(syn::parse_quote!(#ty: #home::kernel::Value + #home::Pod));
    }
    let (declared, used, bounds) = generics.split_for_impl();
    let (text, field_texts) = (c_name(name), fields.iter().map(|field| c_name(field)));
    Ok(quote! {
        #[derive(Clone, Copy)]
        #[repr(C)]
        #item

        #no_padding
        // SAFETY: every field is plain data, and there is no padding.
        unsafe impl #declared #home::Zeroable for #name #used #bounds {}
        // SAFETY: as above.
        unsafe impl #declared #home::Pod for #name #used #bounds {}
        // SAFETY: as above, and the fields are described in the order of `repr(C)`.
        unsafe impl #declared #home::kernel::Value for #name #used #bounds {
            fn describe() -> #support::Type {
                #support::Type::structure(#text, &[#((#field_texts, <#types as #home::kernel::Value>::describe())),*])
            }

            fn flatten(&self, scalars: &mut Vec<#support::Literal>) {
                #(#home::kernel::Value::flatten(&self.#fields, scalars);)*
            }
        }
    })
}

/// Padding would make the struct's bytes unfit to copy to a device.
fn no_padding(item: &ItemStruct, types: &[&Type]) -> Result<TokenStream> {
    let name = &item.ident;
    if item.generics.params.is_empty() {
        let message =
            format!("`{name}` has padding: put its widest fields first, and fill the end");
        return Ok(quote_spanned! {name.span()=>
            const _: () = assert!(size_of::<#name>() == #(size_of::<#types>())+*, #message);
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
