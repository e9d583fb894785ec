//! `#[kernel_enum]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, ItemEnum, Result, Variant};

use crate::names::{hidden, member_name, user_name};
use crate::parse::Options;

pub fn enumeration(options: &Options, item: ItemEnum) -> Result<TokenStream> {
    let (support, name) = (options.support(), &item.ident);
    let Some(first) = item.variants.first() else {
        return Err(Error::new_spanned(name, "a kernel's enums have at least one variant"));
    };
    let mut generics = item.generics.clone();
    for field in item.variants.iter().flat_map(|it| &it.fields) {
        let ty = &field.ty;
        generics.make_where_clause().predicates.push(syn::parse_quote!(#ty: #support::Value));
    }
    let (declared, used, bounds) = generics.split_for_impl();
    let [scalars, tag, part, a, b] = ["scalars", "tag", "part", "a", "b"].map(hidden);
    let (text, first) = (user_name(name), blank(first, &support));
    let names: Vec<_> = item.variants.iter().map(|it| &it.ident).collect();
    let (texts, tags): (Vec<_>, Vec<_>) = names.iter().map(|it| user_name(it)).zip(0u32..).unzip();
    let blanks = item.variants.iter().map(|it| blank(it, &support));

    let with_data = || item.variants.iter().filter(|it| !it.fields.is_empty());
    let described = with_data().map(|it| {
        let (text, types) = (user_name(&it.ident), it.fields.iter().map(|field| &field.ty));
        let members = it.fields.members().map(|member| member_name(&member));
        let fields = quote!(#((#members, <#types as #support::Value>::describe())),*);
        quote!((#text, #support::Type::structure(#text, &[#fields])))
    });
    let fields = with_data().flat_map(|Variant { ident, fields, .. }| {
        let (support, part) = (&support, &part);
        fields.members().map(move |member| {
            quote!(match *self { Self::#ident { #member: #part, .. } => #part, _ => #support::blank() })
        })
    });
    let comparable = with_data().next().is_none().then(|| {
        quote! {
            impl #declared #support::Comparable for #name #used #bounds {
                #[inline(always)]
                fn equal(#a: Self, #b: Self) -> #support::bool {
                    #support::Value::variant_tag(&#a) == #support::Value::variant_tag(&#b)
                }
            }
        }
    });
    let copy = super::derive_copy(&item.attrs, &support);
    Ok(quote! {
        #copy
        #item

        #comparable

        // SAFETY: it is described as every enum is. It is not `Pod`, so its layout stays private.
        #[allow(unreachable_patterns, unused_variables, clippy::all)]
        unsafe impl #declared #support::Value for #name #used #bounds {
            const BLANK: Self = #first;

            fn describe() -> #support::Type {
                #support::Type::structure(#text, &[("tag", #support::Type::U32), #(#described),*])
            }

            fn flatten(&self, #scalars: &mut #support::Vec<#support::Literal>) {
                #support::Value::flatten(&#support::Value::variant_tag(self), #scalars);
                #(#support::Value::flatten(&#fields, #scalars);)*
            }

            #[inline(always)]
            fn variant_tag(&self) -> #support::u32 {
                match *self { #(Self::#names { .. } => #tags),* }
            }

            fn variant_with_tag(#tag: #support::u32) -> #support::Option<(Self, &'static #support::str)> {
                match #tag { #(#tags => #support::Some((#blanks, #texts)),)* _ => #support::None }
            }
        }
    })
}

fn blank(Variant { ident, fields, .. }: &Variant, support: &TokenStream) -> TokenStream {
    let (members, types) = (fields.members(), fields.iter().map(|field| &field.ty));
    quote!(Self::#ident { #(#members: <#types as #support::Value>::BLANK),* })
}
