//! Another library's device memory, for as long as a closure runs.

use xpu_core::{Arg, Buffer, Pod, Queue, Result, ViewMut};

/// Makes `queue` wait for all work on `buffer`, and all later work on it wait for `queue`.
pub(crate) fn pass_through<T: Pod>(queue: &Queue, buffer: &mut Buffer<T>) -> Result<()> {
    queue.enqueue_native(&[Arg::write(buffer)], || ())
}

/// Calls `work` on `buffer`, which wraps memory that its owner uses in order with `queue`. Whichever
/// queues `work` uses, its work comes after what is on `queue` now and before what follows.
pub(crate) fn lend<T: Pod, R>(
    queue: &Queue,
    mut buffer: Buffer<T>,
    work: impl FnOnce(ViewMut<'_, T>) -> Result<R>,
) -> Result<R> {
    pass_through(queue, &mut buffer)?;
    let mut loan = Loan { queue, buffer };
    let outcome = work(loan.buffer.view_mut());
    pass_through(queue, &mut loan.buffer)?;
    outcome
}

struct Loan<'a, T: Pod> {
    queue: &'a Queue,
    buffer: Buffer<T>,
}

impl<T: Pod> Drop for Loan<'_, T> {
    /// A panic is about to free the memory.
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = pass_through(self.queue, &mut self.buffer).and_then(|()| self.queue.finish());
        }
    }
}

/// [`lend`]s `length` elements at `address`, on CUDA or HIP.
///
/// # Safety
///
/// They are initialised, lie in an allocation of the queue's device, and last until the work that
/// is on `queue` when this returns has finished. `work` writes them only if the caller may.
#[cfg(any(feature = "cudarc", feature = "dlpack"))]
pub(crate) unsafe fn lend_address<T: Pod, R>(
    queue: &Queue,
    address: u64,
    length: usize,
    work: impl FnOnce(ViewMut<'_, T>) -> Result<R>,
) -> Result<R> {
    if length == 0 {
        return work(queue.device().zeros(0)?.view_mut());
    }
    // Kernels take a buffer's start to be aligned, as the allocation's is.
    let skipped = (address % 64) as usize;
    let bytes = skipped + length * size_of::<T>();
    // SAFETY: the caller vouches for the elements, and the bytes before them are not used.
    let buffer = unsafe {
        xpu_backends::driver::wrap_buffer::<u8>(queue.device(), address - skipped as u64, bytes)?
    };
    lend(queue, buffer, |all| work(all.into_slice(skipped..)?.cast()?))
}
