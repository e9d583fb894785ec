//! Copies that can leave the caches alone.

/// How results are written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Store {
    Cached,
    /// Straight to memory, which saves reading the lines that are about to be overwritten.
    Streaming,
}

impl Store {
    /// With its operands, such a result would not stay in a last-level cache anyway.
    const UNCACHEABLE_BYTES: usize = 16 << 20;

    /// The faster way for a result of `bytes`.
    pub(crate) fn for_result(bytes: usize) -> Self {
        if bytes >= Self::UNCACHEABLE_BYTES { Self::Streaming } else { Self::Cached }
    }
}

/// # Safety
///
/// Both pointers are valid for `bytes`, and are equal or do not overlap.
#[inline]
pub(crate) unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize, store: Store) {
    if from == to.cast_const() {
        return;
    }
    if store == Store::Streaming && bytes >= 256 {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx") {
            // SAFETY: AVX is present, and the caller vouches for the pointers.
            return unsafe { stream(from, to, bytes) };
        }
    }
    // SAFETY: the caller vouches for the pointers, and they differ.
    unsafe { to.copy_from_nonoverlapping(from, bytes) }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
unsafe fn stream(from: *const u8, to: *mut u8, bytes: usize) {
    use std::arch::x86_64::{_mm_sfence, _mm256_loadu_si256, _mm256_stream_si256};

    let head = to.align_offset(64).min(bytes);
    let tail = head + (bytes - head) / 64 * 64;
    // SAFETY: every access lies within `bytes`, and the streamed stores are aligned. The fence
    // orders them before whatever follows, as for ordinary stores.
    unsafe {
        to.copy_from_nonoverlapping(from, head);
        for offset in (head..tail).step_by(32) {
            _mm256_stream_si256(to.add(offset).cast(), _mm256_loadu_si256(from.add(offset).cast()));
        }
        to.add(tail).copy_from_nonoverlapping(from.add(tail), bytes - tail);
        _mm_sfence();
    }
}
