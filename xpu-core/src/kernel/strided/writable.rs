//! Strided views that a launch cuts into tiles, each of which one item or one row writes.

use std::ops::RangeBounds;

use xpu_ir::Shape;

use super::Strided;
use super::axes::{Axes, narrowed};
use crate::kernel::{Definition, Extent};
use crate::{Error, Plain, Result, ViewMut, kernel_fn};

/// Elements to write, with a shape and a stride for each of `N` axes, from 1 to 4.
///
/// A kernel declares one as `out: StridedMut<f32, 2>`. Each item of an item kernel, or each row of a
/// row kernel, owns one [tile](Self::tiles) of it, which is one element unless it is set. There
/// `out.range(axis)` gives the tile's indices, and `out[[row, column]]` checks that it is given those.
/// A group kernel has the whole view.
pub struct StridedMut<'a, T, const N: usize> {
    /// Starts at the element whose indices are all 0.
    elements: ViewMut<'a, T>,
    /// No two indices lead to one element.
    axes: Axes<N>,
    tile: [u32; N],
}

impl<'a, T: Plain, const N: usize> StridedMut<'a, T, N> {
    /// Sees `elements` as an array of `shape`, whose last axis is contiguous.
    ///
    /// # Errors
    ///
    /// If the shape does not have exactly that many elements.
    pub fn new(elements: impl Into<ViewMut<'a, T>>, shape: [usize; N]) -> Result<Self> {
        let elements = elements.into();
        let strides = Axes::dense_strides(shape, elements.len())?;
        Self::with_strides(elements, shape, strides)
    }

    /// Sees `elements` as an array of `shape`, with `strides` elements between neighbours.
    ///
    /// # Errors
    ///
    /// As for [`Strided::with_strides`], and if an axis does not step past those with shorter strides.
    pub fn with_strides(
        elements: impl Into<ViewMut<'a, T>>,
        shape: [usize; N],
        strides: [usize; N],
    ) -> Result<Self> {
        let elements = elements.into();
        let axes = Axes::new(shape, strides, elements.len())?;
        if !axes.are_nested() {
            return Err(Error::Invalid(format!(
                "in a shape of {shape:?} with strides of {strides:?}, two indices may lead to one \
                 element; give each axis a stride past all the elements of the shorter ones"
            )));
        }
        Ok(Self { elements, axes, tile: [1; N] })
    }

    /// Its length along each axis.
    pub fn shape(&self) -> [usize; N] {
        self.view().shape()
    }

    /// The same elements, to read.
    pub fn view(&self) -> Strided<'_, T, N> {
        Strided { elements: self.elements.view(), axes: self.axes }
    }

    /// The same elements and tiles, for a shorter time.
    pub fn view_mut(&mut self) -> StridedMut<'_, T, N> {
        StridedMut { elements: self.elements.view_mut(), axes: self.axes, tile: self.tile }
    }

    /// The part whose indices along `axis` lie in `range`.
    ///
    /// # Errors
    ///
    /// If there is no such axis, or the range is not within it.
    pub fn slice(mut self, axis: usize, range: impl RangeBounds<usize>) -> Result<Self> {
        self.elements = self.elements.into_slice(self.axes.slice(axis, range)?..)?;
        Ok(self)
    }

    /// The same with two axes exchanged.
    ///
    /// # Errors
    ///
    /// If there is no such axis.
    pub fn transpose(mut self, first: usize, second: usize) -> Result<Self> {
        self.axes.transpose(first, second)?;
        self.tile.swap(first, second);
        Ok(self)
    }

    /// Cuts it into tiles with these sides. Those at the far edges may be smaller.
    ///
    /// # Errors
    ///
    /// If a side is 0, or past [`Extent::LIMIT`].
    pub fn tiles(self, sides: [usize; N]) -> Result<Self> {
        if sides.contains(&0) {
            return Err(Error::Invalid(format!("a tile of {sides:?} has no elements")));
        }
        Ok(Self { tile: narrowed(sides)?, ..self })
    }

    /// The launch that has an item or a row for each tile: `x` runs along the last axis, `y` along
    /// the one before it, and `z` along the rest.
    pub fn extent(&self) -> Extent {
        let mut sides = [1; 3];
        for (back, count) in self.counts().into_iter().rev().enumerate() {
            sides[back.min(2)] *= u64::from(count);
        }
        sides.into()
    }

    fn counts(&self) -> [u32; N] {
        std::array::from_fn(|axis| self.axes.shape[axis].div_ceil(self.tile[axis]))
    }
}

/// The two arguments that the parameter `name` of a kernel gets for one. After the shape and the
/// strides, a group kernel has where its part starts and ends, and the others what [`own_tile`] takes.
pub fn unpack_mut<'a, T: Plain, const N: usize>(
    it: StridedMut<'a, T, N>,
    (kernel, name): (&Definition, &str),
    extent: Extent,
) -> Result<(ViewMut<'a, T>, [[u32; N]; 4])> {
    let Axes { shape, strides } = it.axes;
    let [third, fourth] = match kernel.0.shape {
        Shape::Group => [[0; N], shape],
        _ if extent == it.extent() => [it.tile, it.counts()],
        _ => {
            return Err(Error::Invalid(format!(
                "`{name}` of kernel `{}` has {} tiles of {:?}, and the launch is over {extent}; \
                 launch over the view's `extent()`",
                kernel.name(),
                it.extent(),
                it.tile
            )));
        }
    };
    Ok((it.elements, [shape, strides, third, fourth]))
}

/// Replaces the sides of a tile and the counts of tiles by where the one at `x`, `y` and `z` starts
/// and ends.
#[kernel_fn]
pub fn own_tile<const N: usize>(layout: [[u32; N]; 4], x: u32, y: u32, z: u32) -> [[u32; N]; 4] {
    let [shape, strides, sides, counts] = layout;
    let (mut start, mut end, mut rest) = (shape, shape, z);
    #[unroll]
    for axis in (0..N).rev() {
        let place = match N - axis {
            1 => x,
            2 => y,
            _ if axis == 0 => rest,
            _ => {
                rest = z / counts[axis];
                z - rest * counts[axis]
            }
        };
        start[axis] = place * sides[axis];
        end[axis] = start[axis] + sides[axis].min(shape[axis] - start[axis]);
    }
    [shape, strides, start, end]
}
