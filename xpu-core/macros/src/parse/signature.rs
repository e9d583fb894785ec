//! An attribute's options, and a function's parameters.

use proc_macro2::{Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::Parser as _;
use syn::spanned::Spanned;
use syn::{
    FnArg, GenericArgument, Ident, ItemFn, ParenthesizedGenericArguments, Pat, PathArguments,
    Result, ReturnType, Type, TypeParamBound,
};

use super::scope::{Binding, Parser};
use super::strided::View;
use super::tree::{declare, literal, variable};
use super::{fixed_width, refuse, refuse_conditional_code};
use crate::ast::{Block, Length, Origin, Parameter, Passing, Role};
use crate::names::{hidden_at, user_name};

pub struct Options {
    /// The path of `xpu` or `xpu_core`.
    pub home: TokenStream,
    pub group_size: Option<syn::Expr>,
    pub resident_groups: Option<syn::Expr>,
    /// Whether a struct stays out of buffers, and so may have padding.
    pub is_local: bool,
    /// Whether a struct lies on 16 bytes.
    pub is_wide: bool,
}

impl Options {
    pub fn parse(tokens: TokenStream, home: TokenStream) -> Result<Self> {
        let mut options =
            Self { home, group_size: None, resident_groups: None, is_local: false, is_wide: false };
        let parser = syn::meta::parser(|option| {
            if option.path.is_ident("crate") {
                options.home = option.value()?.parse::<syn::Path>()?.into_token_stream();
            } else if option.path.is_ident("group_size") {
                options.group_size = Some(option.value()?.parse()?);
            } else if option.path.is_ident("resident_groups") {
                options.resident_groups = Some(option.value()?.parse()?);
            } else if option.path.is_ident("local") {
                options.is_local = true;
            } else if option.path.is_ident("wide") {
                options.is_wide = true;
            } else {
                return Err(
                    option.error("the options are `group_size = ..`, `resident_groups = ..`, `local`, `wide` and `crate = ..`")
                );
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
    pub is_kernel: bool,
    /// The type of its `Item`, `Row` or `Group`, as the user wrote it.
    pub position: Option<Type>,
    pub parameters: Vec<Parameter>,
    pub result: Type,
    pub group_size: Option<Length>,
    pub resident_groups: Option<Length>,
    pub may_be_long: bool,
    pub calls_methods: bool,
    pub helpers: Vec<Ident>,
    /// Whether its form for the CPU takes a method's `self` as `self`.
    pub keeps_receiver: bool,
    pub body: Block,
}

impl Function {
    pub fn parse(item: ItemFn, options: &Options, is_kernel: bool) -> Result<Self> {
        let signature = &item.sig;
        if options.is_local {
            return refuse(&signature.ident, "only a `#[kernel_struct]` can be `local`");
        }
        if options.is_wide {
            return refuse(&signature.ident, "only a `#[kernel_struct]` can be `wide`");
        }
        if signature.asyncness.is_some() || signature.unsafety.is_some() || signature.abi.is_some()
        {
            return refuse(signature, "expected a plain `fn`");
        }
        if let Some(lifetime) = signature.generics.lifetimes().next() {
            return refuse(lifetime, "kernels need no named lifetimes");
        }
        let block = &item.block;
        refuse_conditional_code(quote!(#signature #block))?;
        let mut parameters = Vec::new();
        for input in &signature.inputs {
            add_parameter(input, &options.support(), is_kernel, &mut parameters)?;
        }
        refuse_closure_bounds(&signature.generics)?;
        let role = role(&item, &parameters, is_kernel)?;
        let constants = signature.generics.const_params().map(|it| it.ident.clone()).collect();
        let mut parser = Parser::new(options.support(), role, is_kernel, constants);

        let has_groups = is_kernel && matches!(role, Role::Row | Role::Group);
        let of_groups = |name: &str, given: &Option<syn::Expr>| match given {
            Some(count) if has_groups => parser.length(count).map(Some),
            Some(count) => refuse(count, format!("only a row or a group kernel has a `{name}`")),
            None => Ok(None),
        };
        let group_size = of_groups("group_size", &options.group_size)?;
        let resident_groups = of_groups("resident_groups", &options.resident_groups)?;
        let position = (role != Role::Helper).then(|| parameters.remove(0)).map(|first| {
            parser.bind(&first.name, Binding::Position);
            first.ty
        });
        parameters.iter_mut().try_for_each(|it| parser.tile_output(it))?;
        let mut prologue = Vec::new();
        for (position, parameter) in parameters.iter().enumerate() {
            parser.bind(&parameter.name, binding(&parameters[position..], role, is_kernel)?);
            if parameter.is_strided_mut() && is_kernel && role != Role::Group {
                prologue.push(parser.own_tile(&parameters[position + 1].name));
            }
            if let Origin::Flag(flag) = &parameter.origin {
                let is_set =
                    variable(&parameter.name).compare("ne", literal(quote!(0), flag.span()));
                prologue.push(declare(flag.clone(), parameter.passing.is_mutable(), None, is_set));
                parser.bind(flag, Binding::Value);
            }
        }
        let result = match &signature.output {
            ReturnType::Default => syn::parse_quote!(()),
            ReturnType::Type(_, ty) if is_kernel => {
                return refuse(ty, "a kernel returns nothing: write to a `&mut` parameter");
            }
            ReturnType::Type(_, ty) => *fixed_width(ty)?,
        };
        let mut body = match parameters.first().filter(|it| matches!(it.origin, Origin::Receiver)) {
            Some(it) => parser.block(&syn::parse2(rename_self(quote!(#block), &it.name))?)?,
            None => parser.block(block)?,
        };
        body.statements.splice(0..0, prologue);
        let Parser { may_be_long, calls_methods, helpers, .. } = parser;
        Ok(Self {
            item,
            role,
            is_kernel,
            position,
            parameters,
            result,
            group_size,
            resident_groups,
            may_be_long,
            calls_methods,
            helpers: helpers.into_iter().collect(),
            keeps_receiver: true,
            body,
        })
    }

    /// Whether a parameter of this origin is written as `self` in the form for the CPU.
    pub fn is_method(&self, origin: &Origin) -> bool {
        self.keeps_receiver && matches!(origin, Origin::Receiver)
    }

    /// Whether it is a helper that shares its caller's group or variables.
    pub fn is_inlined(&self) -> bool {
        let is_closure = |it: &Parameter| matches!(it.origin, Origin::Callable(..));
        self.position.is_some() || self.parameters.iter().any(is_closure)
    }

    pub fn refuse_receiver(&self) -> Result<()> {
        let message = "for methods, put `#[kernel_impl]` on the whole `impl`";
        self.item.sig.receiver().map_or(Ok(()), |receiver| refuse(receiver, message))
    }

    pub fn name(&self) -> &Ident {
        &self.item.sig.ident
    }
}

fn role(item: &ItemFn, parameters: &[Parameter], is_kernel: bool) -> Result<Role> {
    let role_of = |parameter: &Parameter| {
        let Type::Path(ty) = &parameter.ty else { return None };
        let roles = [
            ("Item", Role::Item),
            ("Row", Role::Row),
            ("Group", Role::Group),
            ("Corner", Role::Tile),
        ];
        let last = ty.path.segments.last()?;
        roles.into_iter().find(|(name, _)| last.ident == name).map(|(_, role)| role)
    };
    match parameters.first().and_then(role_of) {
        Some(Role::Tile) if !is_kernel => refuse(
            &parameters[0].name,
            "a helper cannot take a `Corner`; pass it what it needs, such as `corner.x()`",
        ),
        Some(role) => Ok(role),
        None if is_kernel => refuse(
            &item.sig.ident,
            "a kernel's first parameter is an `Item`, a `Row`, a `Corner` or a `Group`; a helper is a `#[kernel_fn]`",
        ),
        None => Ok(Role::Helper),
    }
}

const CLOSURES: &str = "a helper takes a closure as in `f: impl Fn(f32) -> f32`";

/// The arguments of a bound that is written as `Fn(..)`, `FnMut(..)` or `FnOnce(..)`.
fn closure_bound(bound: &TypeParamBound) -> Option<(&Ident, &ParenthesizedGenericArguments)> {
    let TypeParamBound::Trait(it) = bound else { return None };
    let last = it.path.segments.last()?;
    let PathArguments::Parenthesized(arguments) = &last.arguments else { return None };
    Some((&last.ident, arguments))
}

/// The traced form takes a closure over handles, which a named type could not stand for as well.
fn refuse_closure_bounds(generics: &syn::Generics) -> Result<()> {
    let predicates = generics.where_clause.iter().flat_map(|it| &it.predicates);
    let later = predicates.filter_map(|it| match it {
        syn::WherePredicate::Type(it) => Some(&it.bounds),
        _ => None,
    });
    let mut bounds = generics.type_params().map(|it| &it.bounds).chain(later).flatten();
    bounds.find(|it| closure_bound(it).is_some()).map_or(Ok(()), |it| refuse(it, CLOSURES))
}

fn callable(written: &syn::TypeImplTrait, is_kernel: bool) -> Result<Origin> {
    let Some((name, arguments)) = written.bounds.iter().find_map(closure_bound) else {
        return refuse(written, "name a type parameter, as in `<A: Activation>`");
    };
    if is_kernel {
        return refuse(written, "a launch cannot pass a closure; name a `#[kernel_trait]` type");
    }
    if name != "Fn" || arguments.inputs.iter().any(|it| matches!(it, Type::Reference(_))) {
        return refuse(written, format!("{CLOSURES}, over values"));
    }
    let result = match &arguments.output {
        ReturnType::Default => syn::parse_quote!(()),
        ReturnType::Type(_, ty) => fixed_width(ty)?,
    };
    let inputs = arguments.inputs.iter().map(|it| Ok(*fixed_width(it)?));
    Ok(Origin::Callable(inputs.collect::<Result<_>>()?, result))
}

/// The traced form has a handle where the method has `self`, so the body calls it something else.
fn rename_self(tokens: TokenStream, name: &Ident) -> TokenStream {
    let mut tokens: Vec<_> = tokens.into_iter().collect();
    for position in 0..tokens.len() {
        let is_module =
            matches!(tokens.get(position + 1), Some(TokenTree::Punct(it)) if it.as_char() == ':');
        match &mut tokens[position] {
            TokenTree::Ident(it) if it == "self" && !is_module => {
                *it = hidden_at(&user_name(name), it.span())
            }
            TokenTree::Group(it) => {
                let span = it.span();
                *it = Group::new(it.delimiter(), rename_self(it.stream(), name));
                it.set_span(span);
            }
            _ => {}
        }
    }
    tokens.into_iter().collect()
}

fn ungrouped(ty: &Type) -> &Type {
    match ty {
        Type::Group(it) => ungrouped(&it.elem),
        _ => ty,
    }
}

/// The arguments of `ty`, if it is written as `name<..>`.
pub fn arguments_of<'a>(ty: &'a Type, name: &str) -> Option<Vec<&'a GenericArgument>> {
    let Type::Path(it) = ungrouped(ty) else { return None };
    let last = it.path.segments.last().filter(|last| last.ident == name)?;
    let PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };
    Some(arguments.args.iter().filter(|it| !matches!(it, GenericArgument::Lifetime(_))).collect())
}

fn add_parameter(
    input: &FnArg,
    support: &TokenStream,
    is_kernel: bool,
    all: &mut Vec<Parameter>,
) -> Result<()> {
    let (name, mutable, written, mut origin) = match input {
        FnArg::Receiver(it) => {
            (hidden_at("self", it.span()), it.mutability.is_some(), &it.ty, Origin::Receiver)
        }
        FnArg::Typed(input) => match &*input.pat {
            Pat::Ident(it) => {
                (it.ident.clone(), it.mutability.is_some(), &input.ty, Origin::Itself)
            }
            Pat::Wild(it) => (
                hidden_at(&format!("unused{}", all.len()), it.span()),
                false,
                &input.ty,
                Origin::Itself,
            ),
            other => {
                return refuse(other, "give the parameter a name, and take it apart with `let`");
            }
        },
    };
    let (mut passing, mut ty) = match ungrouped(written) {
        Type::Reference(reference) => {
            let mutable = reference.mutability.is_some();
            match &*reference.elem {
                Type::Slice(slice) => (Passing::Slice { mutable }, &*slice.elem),
                referent => (Passing::Reference { mutable }, referent),
            }
        }
        ty @ Type::ImplTrait(it) => {
            origin = callable(it, is_kernel)?;
            (Passing::Value { mutable: false }, ty)
        }
        Type::BareFn(_) => return refuse(written, CLOSURES),
        ty => (Passing::Value { mutable }, ty),
    };
    if ["Vec", "Buffer", "View", "ViewMut"].iter().any(|it| arguments_of(ty, it).is_some()) {
        return refuse(
            written,
            "a kernel takes a buffer as `&[T]`, or its own element as `&T` or `&mut T`",
        );
    }
    let beside = |ending: &str| hidden_at(&format!("{}_{ending}", user_name(&name)), name.span());
    if is_kernel
        && matches!(passing, Passing::Value { .. })
        && matches!(ty, Type::Path(it) if it.path.is_ident("bool"))
    {
        let (byte, ty) = (beside("byte"), syn::parse_quote!(#support::u8));
        all.push(Parameter { name: byte, passing, ty, origin: Origin::Flag(name) });
        return Ok(());
    }
    let written_view = arguments_of(ty, "StridedMut");
    let mutable = written_view.is_some();
    let view = written_view.or(arguments_of(ty, "Strided"));
    if let Some([GenericArgument::Type(element), axes]) = view.as_deref() {
        if !matches!(passing, Passing::Value { .. }) {
            return refuse(
                written,
                "take a `Strided` by value to read, or a `StridedMut` to write",
            );
        }
        let (layout, origin) =
            (beside("layout"), Origin::Strided(Box::new(ty.clone()), quote!(#axes)));
        all.push(Parameter {
            name,
            passing: Passing::Slice { mutable },
            ty: *fixed_width(element)?,
            origin,
        });
        let parts: usize = if mutable { 4 } else { 2 };
        let (passing, ty) = (
            Passing::Value { mutable: false },
            syn::parse_quote!([[#support::u32; #axes]; #parts]),
        );
        all.push(Parameter { name: layout, passing, ty, origin: Origin::Layout });
        return Ok(());
    }
    if let Some([GenericArgument::Type(element)]) = arguments_of(ty, "Atomic").as_deref() {
        if passing != (Passing::Slice { mutable: false }) {
            return refuse(written, "atomics are taken as `&[Atomic<T>]`");
        }
        (passing, origin, ty) = (Passing::Atomic, Origin::Atomic(Box::new(ty.clone())), element);
    }
    if let Some([GenericArgument::Type(value)]) = arguments_of(ty, "PerItem").as_deref() {
        (origin, ty) = (Origin::PerItem(Box::new(ty.clone())), value);
    }
    all.push(Parameter { name, passing, ty: *fixed_width(ty)?, origin });
    Ok(())
}

/// What the first of `parameters` is in the body.
fn binding(parameters: &[Parameter], role: Role, is_kernel: bool) -> Result<Binding> {
    let parameter = &parameters[0];
    let is_per_item = matches!(parameter.origin, Origin::PerItem(_));
    match (parameter.passing, role) {
        _ if matches!(parameter.origin, Origin::Tile(..)) => Ok(Binding::Tile),
        _ if matches!(parameter.origin, Origin::Strided(..)) => {
            let (layout, mutable) = (parameters[1].name.clone(), parameter.passing.is_mutable());
            Ok(Binding::Strided(View { layout, mutable }))
        }
        _ if matches!(parameter.origin, Origin::Callable(..)) => Ok(Binding::Callable),
        (_, Role::Row | Role::Group) if !is_kernel && is_per_item => {
            Ok(Binding::PerItem { is_array: matches!(parameter.ty, Type::Array(_)) })
        }
        _ if is_per_item => {
            refuse(&parameter.name, "only a helper that takes a `Row` or a `Group` has a `PerItem`")
        }
        (Passing::Slice { mutable: true }, Role::Item) => refuse(
            &parameter.name,
            "an item owns one element of each output: take `&mut T`, scatter through \
             `&[Atomic<T>]`, own a tile of a `StridedMut`, or own a row with a `Row` kernel",
        ),
        (Passing::Slice { mutable: true }, Role::Row) => Ok(Binding::Output),
        (Passing::Reference { .. }, Role::Group) if is_kernel => {
            refuse(&parameter.name, "a group kernel takes whole buffers: `&[T]` or `&mut [T]`")
        }
        (Passing::Slice { mutable }, _) => Ok(Binding::Slice { mutable }),
        (Passing::Reference { mutable }, _) => Ok(Binding::Reference { mutable }),
        (Passing::Value { .. }, _) => Ok(Binding::Value),
        (Passing::Atomic, _) => Ok(Binding::Atomic),
    }
}
