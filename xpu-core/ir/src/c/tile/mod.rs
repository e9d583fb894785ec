//! Tile kernels in C: one group for each tile, with its tiles spread over its items' registers.
//!
//! The entry point takes each parameter in order, and after a buffer the [`Sizes`](super::Sizes)
//! that the body uses. Then come a tile map for each of the [`Launch::copies`], the six `u32` of
//! the extent, the tiles along its width and height and the kernel's number, and last any record.

mod ahead;
mod elements;
mod entry;
mod hopper;
mod layout;
mod memory;
mod plan;
mod product;
mod rings;
mod units;

use layout::{Axis, COUNTERS};
pub(super) use plan::Plan;
pub use units::MatrixUnits;

use super::Printer;
use crate::{DType, Expr, TileOp, Type, VariableId};

/// The device, and the arguments, for which a tile kernel is printed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Target {
    /// Its matrix units. Without any, products are plain arithmetic.
    pub units: Option<MatrixUnits>,
    /// The items that can shuffle values among themselves, or 1.
    pub subgroup_width: usize,
    /// The most items in a group.
    pub max_group_size: usize,
    /// The bytes of shared memory that a kernel may declare.
    pub shared_bytes: usize,
    /// The bytes that a launch may ask for.
    pub dynamic_shared_bytes: usize,
    /// How each parameter lies in memory. Any that is left out may lie in any way.
    pub orders: Vec<Order>,
}

impl Default for Target {
    /// What any device can run.
    fn default() -> Self {
        Self {
            units: None,
            subgroup_width: 1,
            max_group_size: 64,
            shared_bytes: 16 << 10,
            dynamic_shared_bytes: 0,
            orders: Vec::new(),
        }
    }
}

/// How an array lies in memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Order {
    /// Its last axis is contiguous, and each line along it starts and ends on 16 bytes.
    Rows,
    /// The same holds for the axis before the last.
    Columns,
    /// Nothing is known.
    Any,
}

/// What a launch of a tile kernel must know.
#[derive(Debug, Clone, Default)]
pub struct Launch {
    /// The items in a group.
    pub group_size: usize,
    /// The shared memory to ask for.
    pub dynamic_shared_bytes: usize,
    /// What the copy engine fetches. With any, a group takes many tiles in turn, so one group for
    /// each compute unit is enough.
    pub copies: Vec<Fetch>,
    /// The types of the factors that go to matrix units.
    pub factors: Vec<DType>,
}

/// Tiles that the copy engine fetches from an array, contiguous axis first.
#[derive(Debug, Clone, Copy)]
pub struct Fetch {
    /// The position of the array among the parameters.
    pub parameter: usize,
    /// The elements along each of the first two axes.
    pub tile: [u32; 2],
}

impl Printer<'_> {
    fn axis(&self, axis: usize) -> Axis {
        self.tiles.layout[axis].clone()
    }

    /// The rows and columns that an item holds of a tile.
    fn held(&self, sides: [usize; 2]) -> [usize; 2] {
        [0, 1].map(|axis| self.tiles.layout[axis].held(sides[axis]))
    }

    /// The row and the column in the tile of the element that [`COUNTERS`] name.
    fn coordinates(&self, sides: [usize; 2]) -> [String; 2] {
        [0, 1].map(|axis| self.tiles.layout[axis].coordinate(sides[axis], COUNTERS[axis]))
    }

    /// What must hold for that element to be in the tile.
    fn within_tile(&self, sides: [usize; 2]) -> Vec<String> {
        let coordinates = self.coordinates(sides);
        let ragged = (0..2).filter(|&axis| self.tiles.layout[axis].is_ragged(sides[axis]));
        ragged.map(|axis| format!("{} < {}", coordinates[axis], sides[axis])).collect()
    }

    /// What must hold for the item to be the first of those that hold the same elements.
    fn is_first_holder(&self, sides: [usize; 2]) -> Vec<String> {
        let repeated =
            self.tiles.layout.iter().zip(sides).filter(|(it, side)| it.is_repeated(*side));
        repeated.map(|(axis, _)| format!("{} == 0", axis.name)).collect()
    }

    /// That element of a variable, where a side of 1 repeats.
    fn own_element(&mut self, tile: &Expr) -> String {
        let (_, sides) = tile_of(tile);
        let [i, j] = [0, 1].map(|axis| if sides[axis] == 1 { "0" } else { COUNTERS[axis] });
        format!("{}.at[{i}][{j}]", self.expr(tile).text)
    }

    /// A loop that is written out, so that the arrays which it indexes stay in registers.
    fn unrolled(&mut self, counter: &str, end: usize, step: usize, body: impl FnOnce(&mut Self)) {
        let head = format!("for (u32 {counter} = 0; {counter} < {end}; {counter} += {step})");
        self.nest(&format!("XPU_UNROLL {head}"), body);
    }

    /// Runs `body` for every `step`th column of each row that the item holds.
    fn each_held(&mut self, sides: [usize; 2], step: usize, body: impl FnOnce(&mut Self)) {
        let [rows, columns] = self.held(sides);
        self.unrolled(COUNTERS[0], rows, 1, |it| it.unrolled(COUNTERS[1], columns, step, body));
    }

    fn only_if(&mut self, tests: &[String], body: impl FnOnce(&mut Self)) {
        match tests {
            [] => body(self),
            _ => self.nest(&format!("if ({})", tests.join(" && ")), body),
        }
    }

    /// Declares `name` as `length` elements of the group's scratch memory, after `offset` bytes.
    fn borrow_scratch(&mut self, name: &str, dtype: DType, offset: usize, length: usize) {
        self.tiles.scratch_bytes = self.tiles.scratch_bytes.max(offset + length * dtype.size());
        let pointer = format!("XPU_LOCAL {dtype}*");
        self.line(format!("{pointer} const {name} = ({pointer})(xpu_tile_scratch + {offset});"));
    }

    pub(super) fn tile_type(&mut self, dtype: DType, sides: [usize; 2]) -> String {
        let (element, [rows, columns]) = (self.type_name(&dtype.into()), self.held(sides));
        let text = format!("typedef struct {{ {element} at[{rows}][{columns}]; }} $NAME;");
        self.define(&format!("xpu_tile_{element}_{rows}x{columns}"), "_t", &text)
    }

    /// Declares a tile that the next lines fill in.
    fn declare_tile(&mut self, id: VariableId) -> Expr {
        self.declare_mutable(id, "");
        self.scope.function.read(id)
    }

    fn splat(&mut self, id: VariableId, value: &str) -> Expr {
        let tile = self.declare_tile(id);
        let element = self.own_element(&tile);
        self.each_held(tile_of(&tile).1, 1, |it| it.line(format!("{element} = {value};")));
        tile
    }

    pub(super) fn tile_operation(
        &mut self,
        result: Option<VariableId>,
        op: TileOp,
        operands: &[Expr],
    ) {
        match (op, operands, result) {
            (TileOp::Splat, [value], Some(id)) => {
                let value = self.expr(value).text;
                self.splat(id, &value);
            }
            (TileOp::Load | TileOp::Transpose, _, Some(id)) => self.fetch(id, operands),
            (TileOp::ReadOutput, [output], Some(id)) => self.read_output(id, output),
            (TileOp::Store, [output, tile], _) => self.store(output, tile),
            (TileOp::Product, _, Some(id)) if self.tiles.rings.is_some() => {
                let sums = self.declare_tile(id);
                self.multiply_from_rings(&sums, operands, false);
            }
            (TileOp::AddProduct, [sums, factors @ ..], _) if self.tiles.rings.is_some() => {
                self.multiply_from_rings(sums, factors, true);
            }
            (TileOp::Product, _, Some(id)) => {
                let sums = self.splat(id, "0");
                self.add_product(&sums, operands);
            }
            (TileOp::AddProduct, [sums, factors @ ..], _) => self.add_product(sums, factors),
            (TileOp::Reduce(reduction, axis), [tile], Some(id)) => {
                self.reduce_tile(id, reduction, axis, tile);
            }
            (TileOp::Discard, [tile], _) => self.release_stage(tile),
            _ => {}
        }
    }
}

/// The elements and sides of what the builder has checked to be a tile.
fn tile_of(expr: &Expr) -> (DType, [usize; 2]) {
    expr.ty.tile().unwrap_or((DType::U32, [1, 1]))
}

fn scalar_of(expr: &Expr) -> Type {
    tile_of(expr).0.into()
}
