//! The primitives over vectors as generated kernels.

mod map;
mod reduce;

use xpu_core::Grid;

pub(super) use self::map::map;
pub(super) use self::reduce::reduce;
use super::{Arguments, Gpu, Text};
use crate::primitive::{Rotation, Strided};
use crate::{DType, Result};

/// The widest access, in bytes.
const CHUNK_BYTES: usize = 16;

/// How many elements of all `vectors` can be accessed at once.
fn chunk_length(kind: DType, vectors: &[&Strided]) -> usize {
    let is_wide = |it: &&Strided| {
        it.increment == 1 && it.memory.is_aligned(it.offset * kind.size(), CHUNK_BYTES)
    };
    if vectors.iter().all(is_wide) { CHUNK_BYTES / kind.size() } else { 1 }
}

/// A program whose kernels take `chunk` elements at once, `unroll` times.
fn text(group: u32, kind: DType, chunk: usize, unroll: usize) -> Text {
    Text::new(kind)
        .define("GROUP", group)
        .define("CHUNK", chunk)
        .define("CHUNK_BYTES", chunk * kind.size())
        .define("UNROLL", unroll)
}

pub(super) fn rotation(gpu: &Gpu, problem: &Rotation) -> Result<()> {
    #[derive(Clone, PartialEq, Eq, Hash)]
    struct Variant(DType);
    let entry = if problem.modified { "modified_rotation" } else { "plane_rotation" };
    let source = || Text::new(problem.kind).source("rotation", &[include_str!("rotation.cl")]);
    let kernel = gpu.kernel(&Variant(problem.kind), entry, source)?;
    let [first, second, third, fourth, y1] = problem.operands;
    let mut arguments = Arguments::default();
    arguments.write(first).write(second).write(third).write(fourth);
    if problem.modified {
        arguments.read(y1);
    }
    // SAFETY: these are the kernel's parameters, with as many elements as it uses.
    unsafe { arguments.launch(gpu, &kernel, Grid::linear(1, 1)) }
}
