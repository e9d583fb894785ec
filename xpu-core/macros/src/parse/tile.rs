//! What a tile kernel does to tiles. The macro sees no types, so there these names are reserved.

use syn::spanned::Spanned;
use syn::{ExprMethodCall, GenericArgument, Ident, PathArguments, Result, Type};

use super::closure::Given;
use super::scope::{Binding, ItemBlock, Parser};
use super::tree::variable;
use super::{fixed_width, refuse, without_parentheses};
use crate::ast::{Expr, Kind, Length, Origin, Parameter, Passing, Role, TileCall};

/// The methods of a tile, but for `map`, and how many other tiles each takes.
const METHODS: [(&str, usize); 9] = [
    ("transposed", 0),
    ("product", 1),
    ("add_product", 2),
    ("row_sums", 0),
    ("row_minima", 0),
    ("row_maxima", 0),
    ("column_sums", 0),
    ("column_minima", 0),
    ("column_maxima", 0),
];

/// What the closure of a `map` is given.
struct Zipped {
    tiles: Vec<(Ident, Expr)>,
    coordinates: [Ident; 2],
}

impl Parser {
    /// Makes a parameter that is written as `&mut Tile<T, R, C>` an output of `T`s.
    pub fn tile_output(&self, parameter: &mut Parameter) -> Result<()> {
        let Type::Path(written) = parameter.ty.clone() else { return Ok(()) };
        let is_tile = written.path.segments.last().is_some_and(|it| it.ident == "Tile");
        match parameter.passing {
            _ if self.role != Role::Tile => Ok(()),
            Passing::Reference { mutable: true } if is_tile => {
                let (ty, sides) = self.tile_type(&written.path)?;
                parameter.origin = Origin::Tile(without_arguments(written.path), sides);
                parameter.ty = ty;
                Ok(())
            }
            Passing::Value { .. } | Passing::Slice { mutable: false } if !is_tile => Ok(()),
            _ => refuse(
                &parameter.name,
                "a tile kernel loads from a `Strided`, and its outputs are `&mut Tile<T, ROWS, COLUMNS>`",
            ),
        }
    }

    /// The elements and sides in the first arguments of `path`.
    fn tile_type(&self, path: &syn::Path) -> Result<(Type, [Length; 2])> {
        let arguments = path.segments.iter().find_map(|it| match &it.arguments {
            PathArguments::AngleBracketed(it) => Some(it.args.iter().collect::<Vec<_>>()),
            _ => None,
        });
        match arguments.as_deref() {
            Some([GenericArgument::Type(ty), rows, columns]) => {
                Ok((*fixed_width(ty)?, [self.side(rows)?, self.side(columns)?]))
            }
            _ => refuse(
                path,
                "give a tile's elements, rows and columns, as in `Tile::<f32, 64, 64>`",
            ),
        }
    }

    fn side(&self, argument: &GenericArgument) -> Result<Length> {
        match syn::parse2(quote::quote!(#argument))? {
            syn::Expr::Block(it) => match &it.block.stmts[..] {
                [syn::Stmt::Expr(side, None)] => self.length(side),
                _ => refuse(argument, "expected arithmetic on constants"),
            },
            side => self.length(&side),
        }
    }

    /// `Tile::<T, R, C>::splat(value)`, if that is what `call` is.
    pub fn splat(&mut self, path: &syn::Path, call: &syn::ExprCall) -> Result<Option<Kind>> {
        let names: Vec<_> = path.segments.iter().map(|it| &it.ident).collect();
        if self.role != Role::Tile || !matches!(names[..], [.., owner, _] if owner == "Tile") {
            return Ok(None);
        }
        let (true, [value]) = (names[names.len() - 1] == "splat", &Vec::from_iter(&call.args)[..])
        else {
            return refuse(call, "expected `Tile::<T, ROWS, COLUMNS>::splat(value)`");
        };
        let (ty, sides) = self.tile_type(path)?;
        Ok(Some(TileCall::Splat { ty, sides, value: self.expr(value)? }.into()))
    }

    /// A method of a tile, if that is what `call` is.
    pub fn tile_method(&mut self, call: &ExprMethodCall) -> Result<Option<Kind>> {
        let name = call.method.to_string();
        let parsed = match (self.named(&call.receiver), name.as_str()) {
            _ if self.role != Role::Tile => return Ok(None),
            (Some((array, Binding::Strided(view))), "tile") => {
                self.load(array, view.layout, call)?
            }
            (_, "map") => self.map(call)?,
            (_, "zip" | "enumerate") => return refuse(call, "end this with `.map(..)`"),
            _ if METHODS.contains(&(name.as_str(), call.args.len())) => {
                let tiles = [&*call.receiver].into_iter().chain(&call.args);
                let tiles = tiles.map(|it| self.tile(it)).collect::<Result<Vec<_>>>()?;
                if name == "add_product" {
                    self.require_writable(&tiles[0], &call.receiver)?;
                }
                TileCall::Method(call.method.clone(), tiles)
            }
            _ => return Ok(None),
        };
        self.may_be_long = true;
        Ok(Some(parsed.into()))
    }

    /// An operand that is a tile, which is only borrowed.
    fn tile(&mut self, expr: &syn::Expr) -> Result<Expr> {
        match (without_parentheses(expr), self.named(expr)) {
            (syn::Expr::Reference(it), _) => self.tile(&it.expr),
            (_, Some((name, Binding::Tile))) => {
                Ok(Kind::from(TileCall::Read(name)).at(expr.span()))
            }
            _ => self.expr(expr),
        }
    }

    fn load(&mut self, array: Ident, layout: Ident, call: &ExprMethodCall) -> Result<TileCall> {
        let sides = Vec::from_iter(call.turbofish.iter().flat_map(|it| &it.args));
        let ([rows, columns], [syn::Expr::Array(indices)]) = (&sides[..], Self::arguments(call)?)
        else {
            return refuse(
                call,
                format!("expected `{array}.tile::<ROWS, COLUMNS>([row, column])`"),
            );
        };
        let sides = [self.side(rows)?, self.side(columns)?];
        Ok(TileCall::Load { array, layout, sides, indices: self.all(&indices.elems)? })
    }

    fn map(&mut self, call: &ExprMethodCall) -> Result<TileCall> {
        let [function] = Self::arguments(call)?;
        let coordinates = [(); 2].map(|()| self.temporary(call.method.span()));
        let mut zipped = Zipped { tiles: Vec::new(), coordinates };
        let given = self.zipped(&call.receiver, &mut zipped)?;
        let each = ItemBlock::of_any_item(self.names.len());
        let (body, _) = self.enclosed(Some(each), |parser| parser.apply(function, vec![given]))?;
        Ok(TileCall::Map { tiles: zipped.tiles, coordinates: zipped.coordinates, body })
    }

    fn zipped(&mut self, expr: &syn::Expr, all: &mut Zipped) -> Result<Given> {
        match without_parentheses(expr) {
            syn::Expr::MethodCall(call) if call.method == "zip" => {
                let [other] = Self::arguments(call)?;
                Ok(Given::Tuple(vec![self.zipped(&call.receiver, all)?, self.zipped(other, all)?]))
            }
            syn::Expr::MethodCall(call) if call.method == "enumerate" => {
                let [] = Self::arguments(call)?;
                let place = all.coordinates.iter().map(|it| Given::Value(variable(it))).collect();
                Ok(Given::Tuple(vec![Given::Tuple(place), self.zipped(&call.receiver, all)?]))
            }
            _ => {
                let element = self.temporary(expr.span());
                all.tiles.push((element.clone(), self.tile(expr)?));
                Ok(Given::Value(variable(&element)))
            }
        }
    }

    /// The output that `expr` names with a `*`.
    pub fn starred_output(&self, expr: &syn::Expr) -> Option<Ident> {
        match without_parentheses(expr) {
            syn::Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), expr, .. }) => {
                self.named(expr).filter(|(_, it)| matches!(it, Binding::Tile)).map(|(name, _)| name)
            }
            _ => None,
        }
    }
}

fn without_arguments(mut path: syn::Path) -> syn::Path {
    path.segments.iter_mut().for_each(|it| it.arguments = PathArguments::None);
    path
}
