//! Tiles on the CPU: arrays that one thread works through, row by row.

use super::arithmetic::Arithmetic;
use super::place::{Contended, ReadOnly, Slice};
use super::tile_memory::{Elements, end_row, prefetch};
use super::tile_product::{self, Factor};
use crate::host::Level;
use crate::kernel::{Number, Scalar};

/// A matrix of `R` rows and `C` columns, in a kernel whose first parameter is a [`Corner`].
///
/// Such a kernel takes each output as a `&mut Tile`. The manual's page on tiles has its methods,
/// which `#[kernel]` rewrites.
pub struct Tile<T, const R: usize, const C: usize>(Elements<T>);

/// The first parameter of a tile kernel: where, in each output, the tile that it owns starts.
#[derive(Debug, Clone, Copy)]
pub struct Corner {
    pub(super) index: u32,
    pub(super) at: [u32; 3],
    pub(super) sides: [u32; 3],
    pub(super) level: Option<Level>,
}

impl Corner {
    /// The tile's first column.
    #[inline(always)]
    pub fn x(self) -> u32 {
        self.at[0]
    }

    /// Its first row.
    #[inline(always)]
    pub fn y(self) -> u32 {
        self.at[1]
    }

    /// Its layer.
    #[inline(always)]
    pub fn z(self) -> u32 {
        self.at[2]
    }

    /// The columns of the whole output.
    #[inline(always)]
    pub fn width(self) -> u32 {
        self.sides[0]
    }

    /// The rows of one of its layers.
    #[inline(always)]
    pub fn height(self) -> u32 {
        self.sides[1]
    }
}

type Rows<T, const R: usize, const C: usize> = [[T; C]; R];

impl<T: Scalar, const R: usize, const C: usize> Tile<T, R, C> {
    #[inline(always)]
    fn unwritten() -> Self {
        Self(Elements::new(R * C))
    }

    #[inline(always)]
    fn rows_mut(&mut self) -> &mut Rows<T, R, C> {
        &mut bytemuck::cast_slice_mut(&mut self.0)[0]
    }
}

#[inline(always)]
pub fn rows<T: Scalar, const R: usize, const C: usize>(tile: &Tile<T, R, C>) -> &Rows<T, R, C> {
    &bytemuck::cast_slice(&tile.0)[0]
}

#[inline(always)]
pub fn splat<T: Scalar, const R: usize, const C: usize>(value: T) -> Tile<T, R, C> {
    let mut tile = Tile::unwritten();
    tile.0.fill(value);
    tile
}

/// A side of 1 repeats. The trace has refused a kernel in which any other side is too short.
#[inline(always)]
pub fn element<T: Copy, const R: usize, const C: usize>(
    rows: &Rows<T, R, C>,
    row: usize,
    column: usize,
) -> T {
    rows[if R == 1 { 0 } else { row }][if C == 1 { 0 } else { column }]
}

#[inline(always)]
pub fn map<T, U: Scalar, const R: usize, const C: usize>(
    _first: &Rows<T, R, C>,
    value_at: impl Fn(usize, usize) -> U,
) -> Tile<U, R, C> {
    let mut tile = Tile::unwritten();
    let values = tile.rows_mut();
    #[allow(clippy::needless_range_loop, reason = "a range shows LLVM that no index needs a check")]
    for row in 0..R {
        for column in 0..C {
            values[row][column] = value_at(row, column);
        }
        if C > 1 {
            end_row();
        }
    }
    tile
}

#[inline(always)]
pub fn load<T: Scalar, const N: usize, const R: usize, const C: usize>(
    array: Slice<'_, T, ReadOnly>,
    [shape, strides]: [[u32; N]; 2],
    first: [u32; N],
) -> Tile<T, R, C> {
    let mut tile = Tile::unwritten();
    let axis = |axis: usize| Axis {
        first: first[axis],
        side: shape[axis],
        stride: strides[axis] as usize,
    };
    let leading = (0..N.saturating_sub(2)).map(axis);
    let start = leading.map(|it| it.offset(0)).sum::<Option<usize>>();
    let down = N.checked_sub(2).map_or(Axis { first: 0, side: 1, stride: 0 }, axis);
    match start.and_then(|start| array.elements().get(start..)) {
        Some(elements) => gather(&mut tile.0, C, elements, [down, axis(N - 1)]),
        None => tile.0.fill(T::BLANK),
    }
    tile
}

#[derive(Clone, Copy)]
struct Axis {
    first: u32,
    side: u32,
    stride: usize,
}

impl Axis {
    #[inline(always)]
    fn offset(self, step: usize) -> Option<usize> {
        let index = self.first.wrapping_add(step as u32);
        (index < self.side).then(|| index as usize * self.stride)
    }

    /// The steps, of `count`, that are inside the array. Those before them have wrapped.
    #[inline(always)]
    fn inside(self, count: usize) -> std::ops::Range<usize> {
        let start = if self.first < self.side { 0 } else { self.first.wrapping_neg() };
        let length = self.side - self.first.wrapping_add(start).min(self.side);
        (start as usize).min(count)..(start as usize).saturating_add(length as usize).min(count)
    }
}

#[inline(always)]
fn gather<T: Scalar>(tile: &mut [T], columns: usize, elements: &[T], [down, across]: [Axis; 2]) {
    /// A tile's rows are too short for the processor to see them coming.
    const ROWS_AHEAD: usize = 8;
    let (inside, rows) = (across.inside(columns), tile.len() / columns);
    for (row, values) in tile.chunks_exact_mut(columns).enumerate() {
        let start = down.offset(row).zip(across.offset(inside.start));
        let Some(line) = start.and_then(|(top, left)| elements.get(top + left..)) else {
            values.fill(T::BLANK);
            continue;
        };
        match line.get(..columns) {
            Some(whole) if across.stride == 1 && inside.len() == columns => {
                if row + ROWS_AHEAD < rows {
                    prefetch(whole.as_ptr().wrapping_add(ROWS_AHEAD * down.stride), columns);
                }
                values.copy_from_slice(whole);
            }
            _ => {
                values.fill(T::BLANK);
                for (step, value) in values[inside.clone()].iter_mut().enumerate() {
                    *value = line[step * across.stride];
                }
            }
        }
    }
}

/// A kernel's own tile of an output.
pub struct Output<'a, T, const R: usize, const C: usize> {
    pub(super) whole: Slice<'a, T, Contended>,
    pub(super) corner: Corner,
}

impl<T, const R: usize, const C: usize> Output<'_, T, R, C> {
    /// The part of each of its rows that is within the launch's extent.
    #[inline(always)]
    fn lines(&self) -> impl Iterator<Item = *mut [T]> {
        let [x, y, z] = self.corner.at.map(|it| it as usize);
        let [width, height, _] = self.corner.sides.map(|it| it as usize);
        let first = self.whole.start().wrapping_add(z * height * width + x);
        let line = move |row| {
            std::ptr::slice_from_raw_parts_mut(first.wrapping_add(row * width), C.min(width - x))
        };
        (y..height).take(R).map(line)
    }
}

#[inline(always)]
pub fn read<T: Scalar, const R: usize, const C: usize>(
    output: &Output<'_, T, R, C>,
) -> Tile<T, R, C> {
    let mut tile = splat(T::BLANK);
    for (values, line) in tile.rows_mut().iter_mut().zip(output.lines()) {
        // SAFETY: the launch checked the output's length, and no other thread has this tile.
        values[..line.len()].copy_from_slice(unsafe { &*line });
    }
    tile
}

#[inline(always)]
pub fn store<T: Scalar, const R: usize, const C: usize>(
    output: &Output<'_, T, R, C>,
    tile: &Tile<T, R, C>,
) {
    for (values, line) in rows(tile).iter().zip(output.lines()) {
        // SAFETY: as for `read`.
        unsafe { &mut *line }.copy_from_slice(&values[..line.len()]);
    }
}

#[inline(always)]
pub fn transposed<T: Scalar, const R: usize, const C: usize>(
    _: Corner,
    tile: &Tile<T, R, C>,
) -> Tile<T, C, R> {
    let source = rows(tile);
    let mut result = Tile::<T, C, R>::unwritten();
    for (column, values) in result.rows_mut().iter_mut().enumerate() {
        for (value, row) in values.iter_mut().zip(source) {
            *value = row[column];
        }
    }
    result
}

#[inline(always)]
pub fn add_product<T: Factor, const R: usize, const K: usize, const C: usize>(
    corner: Corner,
    sums: &mut Tile<T::Sum, R, C>,
    left: &Tile<T, R, K>,
    right: &Tile<T, K, C>,
) {
    tile_product::add_product(corner.level, &mut sums.0, &left.0, &right.0, [K, C]);
}

#[inline(always)]
pub fn product<T: Factor, const R: usize, const K: usize, const C: usize>(
    corner: Corner,
    left: &Tile<T, R, K>,
    right: &Tile<T, K, C>,
) -> Tile<T::Sum, R, C> {
    let mut sums = splat(Default::default());
    add_product(corner, &mut sums, left, right);
    sums
}

/// Enough partial results to fill two of the widest vectors.
const LANES: usize = 32;

macro_rules! reductions {
    ($($of_rows:ident, $of_columns:ident: $combine:ident from $identity:expr;)*) => {$(
        #[inline(always)]
        pub fn $of_rows<T: Number, const R: usize, const C: usize>(_: Corner, tile: &Tile<T, R, C>) -> Tile<T, R, 1> {
            let mut result = Tile::<T, R, 1>::unwritten();
            for ([total], values) in result.rows_mut().iter_mut().zip(rows(tile)) {
                let mut lanes = [$identity.cast(); LANES];
                let (whole, rest) = values.as_chunks::<LANES>();
                for chunk in whole {
                    combine_each(&mut lanes, chunk, <T as Arithmetic>::$combine);
                    end_row();
                }
                combine_each(&mut lanes, rest, <T as Arithmetic>::$combine);
                *total = combine_lanes(lanes, <T as Arithmetic>::$combine);
            }
            result
        }

        #[inline(always)]
        pub fn $of_columns<T: Number, const R: usize, const C: usize>(_: Corner, tile: &Tile<T, R, C>) -> Tile<T, 1, C> {
            let mut result = splat($identity.cast());
            for values in rows(tile) {
                combine_each(&mut result.0, values, <T as Arithmetic>::$combine);
                end_row();
            }
            result
        }
    )*};
}

reductions! {
    row_sums, column_sums: sum from 0.0f64;
    row_minima, column_minima: least from f64::INFINITY;
    row_maxima, column_maxima: greatest from f64::NEG_INFINITY;
}

#[inline(always)]
fn combine_each<T: Copy>(totals: &mut [T], values: &[T], combine: impl Fn(T, T) -> T) {
    for (total, value) in totals.iter_mut().zip(values) {
        *total = combine(*total, *value);
    }
}

#[inline(always)]
fn combine_lanes<T: Copy>(lanes: [T; LANES], combine: impl Fn(T, T) -> T + Copy) -> T {
    let half: [T; LANES / 2] = halved(lanes, combine);
    let quarter: [T; LANES / 4] = halved(half, combine);
    let [a, b, c, d] = halved(quarter, combine);
    combine(combine(a, b), combine(c, d))
}

/// The lanes pass through memory, since LLVM vectorises best what ends in a store.
#[inline(always)]
fn halved<T: Copy, const N: usize, const HALF: usize>(
    lanes: [T; N],
    combine: impl Fn(T, T) -> T,
) -> [T; HALF] {
    let lanes = std::hint::black_box(lanes);
    let mut half = [lanes[0]; HALF];
    for (lane, value) in half.iter_mut().enumerate() {
        *value = combine(lanes[lane], lanes[lane + HALF]);
    }
    half
}
