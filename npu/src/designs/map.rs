//! The shape of the element-wise designs: one core in each column streams through its share of the data.

use xpu_core::kernel::Definition;

use super::{MOST_ELEMENTS, Sizes};
use crate::Result;
use crate::builder::Design;
use crate::compiler::{Argument, Compiled};

/// A core's share is whole vectors.
const VECTOR_BYTES: usize = 64;

/// A kernel's buffer.
#[derive(Clone, Copy)]
pub(super) enum Buffer {
    /// 16 bits for each item.
    Stream,
    Word,
}

pub(super) fn check_sizes<T>(sizes: &Sizes) -> Result<()> {
    let step = sizes.columns("cores")? * VECTOR_BYTES / size_of::<T>();
    sizes.checked("elements", step, MOST_ELEMENTS).map(drop)
}

/// A design with the sizes `elements` and `cores`.
pub(super) fn design(
    sizes: &Sizes,
    element_bytes: usize,
    kernel: &Definition,
    buffers: &[Buffer],
) -> Result<Design> {
    let (cores, bytes) = (sizes.get("cores"), sizes.get("elements") * element_bytes);
    let arguments =
        buffers.iter().map(|it| Argument::Buffer(if let Buffer::Word = it { 4 } else { bytes }));
    let compiled = Compiled::new(kernel, sizes.generation)?;
    Ok(compiled.placed((bytes / 2).into(), &Vec::from_iter(arguments), Some(cores))?.design)
}
