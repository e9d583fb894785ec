//! Asking for memory before it is needed.

use super::Value;
use super::cpu::context::{Context, Mode};
use super::cpu::place::{ReadOnly, Slice};
use super::trace::{Handle, SliceOf, Tracer};

/// In a kernel, `prefetch(buffer, first, count)` asks for those elements to be brought into the cache.
///
/// It is a hint, which x86 processors and CUDA from Hopper on take. Elements past the end are ignored.
/// One item's call is enough for a whole tile.
#[allow(non_camel_case_types, reason = "kernels call it as a helper")]
pub struct prefetch {}

#[doc(hidden)]
impl prefetch {
    #[inline(always)]
    pub fn on_cpu<T: Value>(
        buffer: Slice<'_, T, ReadOnly>,
        first: u32,
        count: u32,
        _: &Context<'_, impl Mode>,
    ) {
        const LINE: usize = 64;
        let start = buffer.address_of(first).cast::<i8>();
        for offset in (0..count as usize * size_of::<T>()).step_by(LINE) {
            prefetch_line(start.wrapping_add(offset));
        }
    }

    pub fn trace<T>(
        buffer: Handle<SliceOf<T>>,
        first: Handle<u32>,
        count: Handle<u32>,
        tracer: &Tracer,
    ) -> Handle<()> {
        tracer.prefetch(buffer, first, count)
    }
}

#[inline(always)]
fn prefetch_line(_address: *const i8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every such processor has the instruction, and it takes any address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(_address);
    }
}
