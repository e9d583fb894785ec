//! Descriptions of arrays for a device's copy engine.

use crate::{Pod, View, Zeroable};

/// A three-dimensional array, and the tiles in which a kernel copies it to shared memory. Every
/// number counts elements, and the first axis is the contiguous one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct TileLayout {
    /// The length of each axis. What a tile has past them arrives as zero.
    pub shape: [usize; 3],
    /// The steps along the second and the third axis.
    pub strides: [usize; 2],
    /// The size of a tile along the first two axes. Its rows are swizzled by 128 bytes.
    pub tile: [u32; 2],
}

/// A `CUtensorMap`, which a kernel takes by value. It does not keep its buffer alive, so the launch
/// must also have the buffer among its arguments.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct TileMap(pub [u64; 16]);

impl<T: Pod> View<'_, T> {
    /// Describes the array that starts here, if it lies within this view, the device has such a copy
    /// engine, and that can read it: Hopper's wants the start and the strides aligned to 16 bytes.
    pub fn tile_map(self, layout: &TileLayout) -> Option<TileMap> {
        let steps = [1, layout.strides[0], layout.strides[1]];
        let last = layout.shape.iter().zip(steps).try_fold(0_usize, |last, (length, step)| {
            last.checked_add(length.checked_sub(1)?.checked_mul(step)?)
        })?;
        let memory = &self.region.owner.filter(|_| last < self.len())?.memory;
        memory.tile_map(self.region.offset, size_of::<T>(), layout)
    }
}
