//! What tile kernels have.

use super::Builder;
use crate::{
    Block, DType, Effect, Expr, Items, Kind, Op, Passing, Reduction, Shape, Site, Statement,
    TileOp, Type, sum_type,
};

/// The most elements in a tile.
const MAX_ELEMENTS: usize = 1 << 20;

impl Builder {
    pub(super) fn check_tile(&mut self, [rows, columns]: [usize; 2]) {
        if self.kernel.shape != Shape::Tile {
            self.refuse("only a kernel whose first parameter is a `Corner` has tiles");
        } else if !self.callers.is_empty() {
            self.refuse("a helper cannot take a tile; call it on each element, inside a `map`");
        } else if self.is_in_items() {
            self.refuse("a `map` works on single elements; make this tile before it");
        } else if !(1..=MAX_ELEMENTS).contains(&rows.saturating_mul(columns)) {
            self.refuse(format!(
                "a tile of {rows} x {columns} must have from 1 to {MAX_ELEMENTS} elements"
            ));
        }
    }

    /// A tile kernel owns one tile of each output, and writes nothing else.
    pub(super) fn check_tile_parameter(&mut self, passing: Passing, ty: &Type) {
        let function = &self.frame.function;
        let owned = function.parameters.iter().find_map(|id| function[*id].ty.tile());
        match (passing, ty.tile()) {
            (Passing::Reference { mutable: true }, Some((_, sides))) => {
                if owned.is_some_and(|(_, first)| first != sides) {
                    self.refuse("the tiles of all outputs must have one size");
                }
            }
            (Passing::Value { .. } | Passing::Slice { mutable: false }, None) => {}
            _ => _ = self.refuse("a tile kernel's outputs are `&mut Tile`s, and nothing else is"),
        }
    }

    fn tile_operation(&mut self, op: TileOp, operands: Vec<Expr>, result: Type) -> Expr {
        let is_variable = |it: &Expr| it.ty.tile().is_none() || it.root().is_some();
        let name = |it: Expr| if is_variable(&it) { it } else { self.declare("", false, it) };
        let operands = operands.into_iter().map(name).collect();
        if result == Type::Unit {
            self.check_tile([1, 1]);
        }
        self.perform(Effect::Tile(op), operands, result)
    }

    /// A tile of `value`s.
    pub fn splat(&mut self, value: Expr, sides: [usize; 2]) -> Expr {
        match value.ty.dtype() {
            Some(dtype) => {
                self.tile_operation(TileOp::Splat, vec![value], Type::Tile(dtype, sides))
            }
            None => self.mistyped("`splat`", &[value]),
        }
    }

    /// The tile that starts at `indices` in a parameter, whose `layout` is its shape and strides.
    pub fn load_tile(
        &mut self,
        [elements, layout]: [Expr; 2],
        indices: &[Expr],
        sides: [usize; 2],
    ) -> Expr {
        let function = &self.frame.function;
        let position =
            |it: &Expr| function.parameters.iter().position(|id| it.kind == Kind::Variable(*id));
        let fits = matches!(elements.ty, Type::Slice(_))
            && position(&elements).is_some_and(|at| position(&layout) == Some(at + 1))
            && function.is_stable(&layout)
            && layout.ty == Type::U32.array(indices.len()).array(2)
            && indices.iter().all(|it| it.ty == Type::U32);
        let Some(dtype) = elements.ty.element().and_then(Type::dtype).filter(|_| fits) else {
            return self.mistyped("`tile`", &[&[elements], indices].concat());
        };
        let mut operands = vec![elements, layout];
        operands.extend(indices.iter().map(|it| self.save(it.clone())));
        self.tile_operation(TileOp::Load, operands, Type::Tile(dtype, sides))
    }

    fn is_tile_output(&self, expr: &Expr) -> bool {
        expr.ty.tile().is_some() && self.root(expr).is_some_and(|it| !it.passing.is_value())
    }

    /// What the kernel's own tile of `output` holds.
    pub fn read_output(&mut self, output: Expr) -> Expr {
        if !self.is_tile_output(&output) {
            return self.mistyped("reading an output", &[output]);
        }
        let ty = output.ty.clone();
        self.tile_operation(TileOp::ReadOutput, vec![output], ty)
    }

    /// Writes the kernel's own tile of `output`.
    pub fn store_tile(&mut self, output: Expr, tile: Expr) {
        if self.is_tile_output(&output) && output.ty == tile.ty {
            self.tile_operation(TileOp::Store, vec![output, tile], Type::Unit);
        } else {
            self.mistyped("an assignment", &[output, tile]);
        }
    }

    /// A tile with rows and columns exchanged.
    pub fn transpose(&mut self, tile: Expr) -> Expr {
        let Some((dtype, [rows, columns])) = tile.ty.tile() else {
            return self.mistyped("`transposed`", &[tile]);
        };
        self.tile_operation(TileOp::Transpose, vec![tile], Type::Tile(dtype, [columns, rows]))
    }

    /// The matrix product of two tiles.
    pub fn product(&mut self, left: Expr, right: Expr) -> Expr {
        match product_type(&left, &right) {
            Some(ty) => self.tile_operation(TileOp::Product, vec![left, right], ty),
            None => self.mistyped("`product`", &[left, right]),
        }
    }

    /// Adds the matrix product of two tiles to the variable `sums`.
    pub fn add_product(&mut self, sums: Expr, left: Expr, right: Expr) {
        let fits = product_type(&left, &right).as_ref() == Some(&sums.ty)
            && self.is_writable(&sums)
            && !self.is_tile_output(&sums)
            && sums != left
            && sums != right;
        if fits {
            self.tile_operation(TileOp::AddProduct, vec![sums, left, right], Type::Unit);
        } else {
            self.mistyped("`add_product`", &[sums, left, right]);
        }
    }

    /// Combines a tile's elements along `axis`, which is 0 or 1.
    pub fn reduce_tile(&mut self, reduction: Reduction, axis: usize, tile: Expr) -> Expr {
        let adds = |dtype: DType| Op::Add.result(&[&dtype.into(), &dtype.into()]).is_some();
        let Some((dtype, mut sides)) = tile.ty.tile().filter(|it| adds(it.0) && axis < 2) else {
            return self.mistyped("a reduction", &[tile]);
        };
        sides[axis] = 1;
        self.tile_operation(TileOp::Reduce(reduction, axis), vec![tile], Type::Tile(dtype, sides))
    }

    /// Starts a map whose result has the size of the tile `first`.
    pub fn open_map(&mut self, first: Expr) {
        let sides = first.ty.tile().map(|(_, sides)| sides).unwrap_or_else(|| {
            self.mistyped("`map`", &[first]);
            [1, 1]
        });
        self.check_tile(sides);
        let variable = self.local("", Type::U32, false);
        let head =
            Items { variable, count: Expr::count(sides[0] * sides[1]), body: Block::default() };
        self.open_body_of(Some(Statement::Items(head.into())));
        self.map = Some((variable, sides));
    }

    /// The row (0) or the column (1) of the open map's element.
    pub fn coordinate(&mut self, axis: usize) -> Expr {
        let Some((dealt, _)) = self.map.filter(|_| axis < 2) else {
            return self.refuse("no map is open");
        };
        self.perform(Effect::Tile(TileOp::Coordinate(axis)), vec![self.read(dealt)], Type::U32)
    }

    /// The element of the variable `tile` that goes with the open map's.
    pub fn tile_element(&mut self, tile: Expr) -> Expr {
        let is_held = tile.root().is_some() && !self.is_tile_output(&tile);
        let (Some((dealt, wanted)), Some((dtype, sides)), true) =
            (self.map, tile.ty.tile(), is_held)
        else {
            return self.mistyped("`zip`", &[tile]);
        };
        if sides.iter().zip(wanted).any(|(&side, wanted)| side != wanted && side != 1) {
            let ([rows, columns], [height, width]) = (sides, wanted);
            return self.refuse(format!(
                "a tile of {rows} x {columns} cannot be zipped to one of {height} x {width}: only a \
                 side of 1 repeats, and the largest tile comes first"
            ));
        }
        self.perform(Effect::Tile(TileOp::Element), vec![tile, self.read(dealt)], dtype.into())
    }

    /// Ends a map with the `value` of its element, and gives the result.
    pub fn close_map(&mut self, value: Expr) -> Expr {
        let Some((dealt, sides)) = self.map.take() else { return self.refuse("no map is open") };
        let (mut body, head) = self.close_body();
        let (Some(Statement::Items(mut items)), Some(dtype)) = (head, value.ty.dtype()) else {
            return self.mistyped("a tile, as an element,", &[value]);
        };
        // Several items may hold one element, so an effect would happen more than once.
        if self.prints(&body) || body.any(|it| self.changes_any_before(dealt.0, it)) {
            return self.refuse("a `map` cannot print, or change a variable outside it");
        }
        let result = self.local("", Type::Tile(dtype, sides), true);
        self.push(Statement::Let(result, None));
        let operands = vec![self.read(result), self.read(dealt), value];
        body.0.push(Statement::Perform(None, Effect::Tile(TileOp::SetElement), operands));
        items.body = body;
        self.push(Statement::Items(items));
        self.read(result)
    }

    fn prints(&self, block: &Block) -> bool {
        block.any(|statement| match statement {
            Statement::Perform(_, Effect::Report(site), _) => {
                matches!(self.kernel[*site], Site::Print(_))
            }
            Statement::Perform(_, Effect::Call(callee), _) => {
                self.prints(&self.kernel[*callee].body)
            }
            _ => false,
        })
    }

    fn changes_any_before(&self, variable: usize, statement: &Statement) -> bool {
        let is_outer = |place: &Expr| place.root().is_some_and(|id| id.0 < variable);
        match statement {
            Statement::Assign(place, _) => is_outer(place),
            Statement::Perform(_, Effect::Call(callee), arguments) => {
                let callee = &self.kernel[*callee];
                callee.parameters.iter().zip(arguments).any(|(parameter, argument)| {
                    callee[*parameter].passing == (Passing::Reference { mutable: true })
                        && is_outer(argument)
                })
            }
            _ => false,
        }
    }
}

fn product_type(left: &Expr, right: &Expr) -> Option<Type> {
    let (dtype, [rows, depth]) = left.ty.tile()?;
    let (other, [other_depth, columns]) = right.ty.tile()?;
    let sum = sum_type(dtype).filter(|_| dtype == other && depth == other_depth)?;
    Some(Type::Tile(sum, [rows, columns]))
}
