//! A helper that no kernel could write for itself.

use super::Value;
use super::cpu::context::{Context, Mode};
use super::trace::{Handle, Tracer};
use crate::Pod;

/// The `B` that has the bytes of `value`, cut off or followed by zeros. Kernels can call it too.
///
/// ```
/// # use xpu_core::kernel::repack;
/// assert_eq!(repack::<[u8; 2], u32>([1, 2]), 0x0201);
/// ```
#[inline(always)]
pub fn repack<A: Value + Pod, B: Value + Pod>(value: A) -> B {
    let mut packed = B::zeroed();
    let bytes = size_of::<A>().min(size_of::<B>());
    bytemuck::bytes_of_mut(&mut packed)[..bytes]
        .copy_from_slice(&bytemuck::bytes_of(&value)[..bytes]);
    packed
}

/// Its two forms in a kernel, as `#[kernel_fn]` names them.
#[doc(hidden)]
#[allow(non_camel_case_types)]
pub struct repack {}

#[allow(missing_docs)]
impl repack {
    #[inline(always)]
    pub fn on_cpu<A: Value + Pod, B: Value + Pod>(value: A, _: &Context<'_, impl Mode>) -> B {
        repack(value)
    }

    pub fn trace<A: Value + Pod, B: Value + Pod>(value: Handle<A>, tracer: &Tracer) -> Handle<B> {
        tracer.repack(value)
    }
}
