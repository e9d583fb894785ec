//! Tiles. Their sides may depend on the device, so the builder checks them and the types do not.

use std::marker::PhantomData;

use xpu_ir::{Passing, Reduction, Type};

use super::{Handle, SliceOf, Tracer, steps};
use crate::kernel::Scalar;
use crate::kernel::cpu::tile_product::Factor;

/// The type of a tile.
pub struct TileOf<T>(PhantomData<T>);

type Sides = [usize; 2];

steps! { t, b:
    fn tile_parameter[T: Scalar](
        sides: Sides, name: &'static str, passing: Passing; dtype: crate::DType = T::DTYPE;
    ) -> TileOf<T> {
        b.parameter(name, passing, Type::Tile(dtype, sides))
    }
    fn splat[T](sides: Sides;; value: T) -> TileOf<T> { b.splat(value, sides) }
    fn load_tile[T, L](sides: Sides, indices: &[Handle<u32>];; array: SliceOf<T>, layout: L) -> TileOf<T> {
        b.load_tile([array, layout], &Vec::from_iter(indices.iter().map(|it| t.expr(it.0))), sides)
    }
    fn read_output[T](;; output: TileOf<T>) -> TileOf<T> { b.read_output(output) }
    fn store_tile[T](;; output: TileOf<T>, tile: TileOf<T>) -> () { b.store_tile(output, tile) }

    fn tile_transposed[T](;; tile: TileOf<T>) -> TileOf<T> { b.transpose(tile) }
    fn tile_product[T: Factor](;; left: TileOf<T>, right: TileOf<T>) -> TileOf<T::Sum> {
        b.product(left, right)
    }
    fn tile_add_product[T: Factor](;; sums: TileOf<T::Sum>, left: TileOf<T>, right: TileOf<T>) -> () {
        b.add_product(sums, left, right)
    }
    fn tile_row_sums[T](;; tile: TileOf<T>) -> TileOf<T> { b.reduce_tile(Reduction::Sum, 1, tile) }
    fn tile_row_minima[T](;; tile: TileOf<T>) -> TileOf<T> { b.reduce_tile(Reduction::Min, 1, tile) }
    fn tile_row_maxima[T](;; tile: TileOf<T>) -> TileOf<T> { b.reduce_tile(Reduction::Max, 1, tile) }
    fn tile_column_sums[T](;; tile: TileOf<T>) -> TileOf<T> { b.reduce_tile(Reduction::Sum, 0, tile) }
    fn tile_column_minima[T](;; tile: TileOf<T>) -> TileOf<T> { b.reduce_tile(Reduction::Min, 0, tile) }
    fn tile_column_maxima[T](;; tile: TileOf<T>) -> TileOf<T> { b.reduce_tile(Reduction::Max, 0, tile) }

    fn open_map[T](;; first: TileOf<T>) -> () { b.open_map(first) }
    fn coordinate[](axis: usize;;) -> u32 { b.coordinate(axis) }
    fn tile_element[T](;; tile: TileOf<T>) -> T { b.tile_element(tile) }
    fn close_map[T](;; value: T) -> TileOf<T> { b.close_map(value) }
}
