//! Copies that can leave the caches alone.

/// How results are written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Store {
    /// As usual.
    Cached,
    /// Straight to memory, which saves reading the lines that are about to be overwritten.
    Streaming,
}

impl Store {
    /// With its operands, such a result would not stay in a last-level cache anyway.
    const UNCACHEABLE_BYTES: usize = 16 << 20;

    /// The faster way for a result of `bytes`.
    pub fn for_result(bytes: usize) -> Self {
        if bytes >= Self::UNCACHEABLE_BYTES { Self::Streaming } else { Self::Cached }
    }

    /// The same where one rank alone writes, and so has a large last-level cache to itself.
    pub fn for_message(bytes: usize) -> Self {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        static CACHE: std::sync::LazyLock<usize> = std::sync::LazyLock::new(|| {
            // SAFETY: it only reads a setting.
            unsafe { libc::sysconf(libc::_SC_LEVEL3_CACHE_SIZE) }.max(0) as usize
        });
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        let fits = || bytes < *CACHE / 4;
        #[cfg(not(all(target_os = "linux", target_env = "gnu")))]
        let fits = || false;
        if bytes >= Self::UNCACHEABLE_BYTES && !fits() { Self::Streaming } else { Self::Cached }
    }
}

/// # Safety
///
/// Both pointers are valid for `bytes`, and are equal or do not overlap.
#[inline]
pub unsafe fn copy(from: *const u8, to: *mut u8, bytes: usize, store: Store) {
    if from == to.cast_const() {
        return;
    }
    if store == Store::Streaming && bytes >= 256 {
        // SAFETY: the caller vouches for the pointers, and they differ.
        return unsafe { xpu_core::host::copy_past_caches(from, to, bytes) };
    }
    // SAFETY: the caller vouches for the pointers, and they differ.
    unsafe { to.copy_from_nonoverlapping(from, bytes) }
}
