//! Asks for many of another core's cache lines at once, which is quicker than meeting them in turn.

use crate::arithmetic::{Arithmetic, Store};
use crate::call::Span;

/// So much of every source of a reduction is asked for at a time.
const STRETCH_BYTES: usize = 4096;

macro_rules! prefetch {
    ($instruction:literal, $span:expr) => {
        let span: Span = $span;
        for line in (0..span.length).step_by(64).map(|it| span.start.wrapping_add(it)) {
            // SAFETY: a prefetch has no effect but on the caches.
            #[cfg(target_arch = "x86_64")]
            unsafe {
                std::arch::asm!($instruction, in(reg) line, options(nostack, readonly, preserves_flags));
            }
            #[cfg(not(target_arch = "x86_64"))]
            let _ = line;
        }
    };
}

#[inline]
pub(super) fn for_writing(span: Span) {
    prefetch!("prefetchw [{}]", span);
}

/// Reduces `sources` into `to`. All ranks fold in one order, and would all wait for the first one's
/// cache. So each asks for the others' data ahead, starting with the source after its `own`.
///
/// # Safety
///
/// As for [`Arithmetic::reduce`].
#[inline]
pub(super) unsafe fn reduce(
    arithmetic: Arithmetic,
    sources: &mut [*const u8],
    own: usize,
    to: Span,
    store: Store,
) {
    if sources.len() <= 2 {
        // SAFETY: as the caller promises.
        return unsafe { arithmetic.reduce(sources, to.start, to.length, store) };
    }
    for start in (0..to.length).step_by(STRETCH_BYTES) {
        let part = to.part(start..start + STRETCH_BYTES);
        for source in sources[own + 1..].iter().chain(&sources[..own]) {
            prefetch!("prefetcht1 [{}]", Span { start: source.cast_mut(), ..part });
        }
        // SAFETY: as the caller promises.
        unsafe { arithmetic.reduce(sources, part.start, part.length, store) };
        sources.iter_mut().for_each(|source| *source = source.wrapping_add(part.length));
    }
}
