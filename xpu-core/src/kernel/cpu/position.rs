use xpu_ir::Shape;

use super::context::{Context, Mode};
use super::tile::Corner;

/// The first parameter of an item kernel: which item this is.
#[derive(Debug, Clone, Copy)]
pub struct Item {
    pub(super) index: u32,
    pub(super) at: [u32; 3],
    pub(super) sides: [u32; 3],
}

/// The first parameter of a group kernel: which group this is.
///
/// Inside a kernel it also has `size`, `items`, `tile`, `barrier`, `shared`, `per_item`, `sum`,
/// `min`, `max` and `exclusive_sum`, which `#[kernel]` rewrites.
#[derive(Debug, Clone, Copy)]
pub struct Group {
    pub(super) index: u32,
    pub(super) at: [u32; 3],
    pub(super) sides: [u32; 3],
}

/// The first parameter of a row kernel: which row this is.
///
/// A group of items works on each row. Inside a kernel it also has `of`, `size`, `items`, `tile`,
/// `barrier`, `shared` of atomics, `per_item`, `sum`, `min`, `max` and `exclusive_sum`, which `#[kernel]` rewrites.
#[derive(Debug, Clone, Copy)]
pub struct Row {
    pub(super) index: u32,
    pub(super) at: [u32; 3],
    pub(super) sides: [u32; 3],
}

macro_rules! place_in_launch {
    ($($ty:ty)*) => {$(
        impl $ty {
            /// Its place in the launch, counted along rows.
            #[inline(always)]
            pub fn index(self) -> u32 {
                self.index
            }

            /// Its column.
            #[inline(always)]
            pub fn x(self) -> u32 {
                self.at[0]
            }

            /// Its row.
            #[inline(always)]
            pub fn y(self) -> u32 {
                self.at[1]
            }

            /// Its layer.
            #[inline(always)]
            pub fn z(self) -> u32 {
                self.at[2]
            }

            /// How many the launch has.
            #[inline(always)]
            pub fn count(self) -> u32 {
                self.sides[0] * self.sides[1] * self.sides[2]
            }
        }
    )*};
}

place_in_launch!(Item Row Group);

impl Item {
    /// The items in a row.
    #[inline(always)]
    pub fn width(self) -> u32 {
        self.sides[0]
    }

    /// The rows in a layer.
    #[inline(always)]
    pub fn height(self) -> u32 {
        self.sides[1]
    }
}

macro_rules! entries {
    ($($name:ident: $ty:ident as $shape:ident;)*) => {
        impl<M: Mode> Context<'_, M> {$(
            #[inline(always)]
            pub fn $name(&self, position: $ty) {
                self.enter(Shape::$shape, position.index, position.at);
            }
        )*}
    };
}

entries! {
    begin_item: Item as Item;
    begin_row: Row as Row;
    begin_group: Group as Group;
    begin_tile: Corner as Tile;
}
