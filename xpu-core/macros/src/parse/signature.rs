//! An attribute's options, and a function's parameters.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::Parser as _;
use syn::{FnArg, Ident, ItemFn, Pat, Result, ReturnType, Type};

use super::scope::{Binding, Parser};
use super::{fixed_width, refuse, refuse_conditional_code};
use crate::ast::{Block, Length, Parameter, Passing, Role};

pub struct Options {
    /// The path of `xpu` or `xpu_core`.
    pub home: TokenStream,
    pub group_size: Option<syn::Expr>,
}

impl Options {
    pub fn parse(tokens: TokenStream, home: TokenStream) -> Result<Self> {
        let mut options = Self { home, group_size: None };
        let parser = syn::meta::parser(|option| {
            if option.path.is_ident("crate") {
                options.home = option.value()?.parse::<syn::Path>()?.into_token_stream();
            } else if option.path.is_ident("group_size") {
                options.group_size = Some(option.value()?.parse()?);
            } else {
                return Err(option.error("the options are `group_size = ..` and `crate = ..`"));
            }
            Ok(())
        });
        parser.parse2(tokens)?;
        Ok(options)
    }

    /// The module of what generated code calls.
    pub fn support(&self) -> TokenStream {
        let home = &self.home;
        quote!(#home::kernel::support)
    }
}

/// A kernel or a helper.
pub struct Function {
    pub item: ItemFn,
    pub role: Role,
    /// The type of a kernel's first parameter, as the user wrote it.
    pub position: Option<Type>,
    pub parameters: Vec<Parameter>,
    pub result: Type,
    pub group_size: Option<Length>,
    pub may_be_long: bool,
    pub body: Block,
}

impl Function {
    pub fn parse(item: ItemFn, options: &Options, is_kernel: bool) -> Result<Self> {
        let signature = &item.sig;
        if signature.asyncness.is_some() || signature.unsafety.is_some() || signature.abi.is_some()
        {
            return refuse(signature, "expected a plain `fn`");
        }
        if let Some(lifetime) = signature.generics.lifetimes().next() {
            return refuse(lifetime, "kernels need no named lifetimes");
        }
        let block = &item.block;
        refuse_conditional_code(quote!(#signature #block))?;
        let mut parameters = signature.inputs.iter().map(parameter).collect::<Result<Vec<_>>>()?;
        let role = if is_kernel { kernel_role(&item, parameters.first())? } else { Role::Helper };
        let constants = signature.generics.const_params().map(|it| it.ident.clone()).collect();
        let mut parser = Parser::new(role, constants);

        let group_size = match (&options.group_size, role) {
            (Some(size), Role::Group) => Some(parser.length(size)?),
            (Some(size), _) => return refuse(size, "only a group kernel has a `group_size`"),
            (None, _) => None,
        };
        let position = is_kernel.then(|| parameters.remove(0)).map(|first| {
            parser.bind(&first.name, Binding::Position);
            first.ty
        });
        for parameter in &parameters {
            parser.bind(&parameter.name, binding(parameter, role)?);
        }
        let result = match &signature.output {
            ReturnType::Default => syn::parse_quote!(()),
            ReturnType::Type(_, ty) if is_kernel => {
                return refuse(ty, "a kernel returns nothing: write to a `&mut` parameter");
            }
            ReturnType::Type(_, ty) => *fixed_width(ty)?,
        };
        let body = parser.block(block)?;
        let may_be_long = parser.may_be_long;
        Ok(Self { item, role, position, parameters, result, group_size, may_be_long, body })
    }

    pub fn name(&self) -> &Ident {
        &self.item.sig.ident
    }
}

fn kernel_role(item: &ItemFn, first: Option<&Parameter>) -> Result<Role> {
    let type_name = first.and_then(|parameter| match &parameter.ty {
        Type::Path(ty) => ty.path.segments.last().map(|segment| segment.ident.to_string()),
        _ => None,
    });
    match type_name.as_deref() {
        Some("Item") => Ok(Role::Item),
        Some("Group") => Ok(Role::Group),
        _ => refuse(
            &item.sig.ident,
            "a kernel's first parameter is an `Item` or a `Group`; a helper is a `#[kernel_fn]`",
        ),
    }
}

fn parameter(input: &FnArg) -> Result<Parameter> {
    let FnArg::Typed(input) = input else { return refuse(input, "kernels are free functions") };
    let (name, mutable) = match &*input.pat {
        Pat::Ident(pattern) => (pattern.ident.clone(), pattern.mutability.is_some()),
        Pat::Wild(wild) => (Ident::new("_unused", wild.underscore_token.span), false),
        other => return refuse(other, "expected a name"),
    };
    let (passing, ty) = match &*input.ty {
        Type::Reference(reference) => {
            let mutable = reference.mutability.is_some();
            match &*reference.elem {
                Type::Slice(slice) => (Passing::Slice { mutable }, &*slice.elem),
                referent => (Passing::Reference { mutable }, referent),
            }
        }
        ty => (Passing::Value { mutable }, ty),
    };
    Ok(Parameter { name, passing, ty: *fixed_width(ty)? })
}

fn binding(parameter: &Parameter, role: Role) -> Result<Binding> {
    match (parameter.passing, role) {
        (Passing::Slice { mutable: true }, Role::Item) => refuse(
            &parameter.name,
            "an item owns one element of each output: take `&mut T`, or write a group kernel",
        ),
        (Passing::Reference { .. }, Role::Group) => {
            refuse(&parameter.name, "a group kernel takes whole buffers: `&[T]` or `&mut [T]`")
        }
        (Passing::Slice { mutable }, _) => Ok(Binding::Slice { mutable }),
        (Passing::Reference { mutable }, _) => Ok(Binding::Reference { mutable }),
        (Passing::Value { .. }, _) => Ok(Binding::Value),
    }
}
