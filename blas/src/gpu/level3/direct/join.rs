//! The slices of a product's depth, added up within its launch. See `join_slices` in `results.cl`.

use std::sync::Arc;

use parking_lot::Mutex;
use xpu_core::Buffer;

use crate::Result;
use crate::gpu::Gpu;

/// No launch in slices has more groups.
pub(super) const MOST_GROUPS: usize = 2048;
/// Nor more levels.
pub(super) const LEVELS: usize = 6;
/// About the most that one group should add up.
const JOINED_BYTES: u32 = 128 << 10;

/// Whether a group sees what another stored before a fence, which OpenCL does not promise.
pub(in crate::gpu::level3) fn joins(gpu: &Gpu) -> bool {
    super::nvidia_generation(gpu.info()) >= 70
}

pub(super) struct Tree {
    pub(super) levels: u32,
    /// The slices that meet at a time.
    pub(super) radix: u32,
}

/// How so many `slices` meet, whose sums have `bytes` each.
pub(super) fn tree(slices: usize, bytes: u32) -> Tree {
    let widest = (JOINED_BYTES / bytes).clamp(4, 64);
    let levels = (slices - 1).ilog(widest as usize) + 1;
    let radix = (2..widest).find(|&radix| (radix as usize).pow(levels) >= slices);
    Tree { levels, radix: radix.unwrap_or(widest) }
}

/// Zeros, in which groups count their arrivals, and which they leave as they found them.
#[derive(Default)]
pub(in crate::gpu::level3) struct Counters(Mutex<Option<Arc<Buffer<u32>>>>);

impl Counters {
    pub(super) fn get(&self, gpu: &Gpu) -> Result<Arc<Buffer<u32>>> {
        let zeros = || gpu.queue().device().upload(&vec![0; MOST_GROUPS * LEVELS]).map(Arc::new);
        // A sequence keeps its own, since it may be replayed while the others are in use.
        if gpu.queue().is_recording() {
            return Ok(zeros()?);
        }
        let mut kept = self.0.lock();
        let counters = kept.take().map_or_else(zeros, Ok)?;
        Ok(kept.insert(counters).clone())
    }
}
