//! The primitives over vectors as generated kernels.

mod map;
mod reduce;
mod rotation;

pub(super) use self::map::map;
pub(super) use self::reduce::reduce;
pub(super) use self::rotation::rotation;
use super::Text;
use crate::DType;
use crate::primitive::Strided;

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
