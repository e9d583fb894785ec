//! Host memory for intermediate results.

use std::mem::MaybeUninit;

/// A cache line, which is also the widest pack.
#[repr(align(64))]
struct Line(#[allow(dead_code, reason = "it is used by address")] MaybeUninit<[u8; 64]>);

/// Aligned memory with undefined contents, on the stack while it is small.
pub(super) struct Scratch {
    small: MaybeUninit<[Line; 64]>,
    large: Vec<Line>,
}

impl Scratch {
    #[inline(always)]
    pub(super) fn new() -> Self {
        // As a constant, the compiler would fill `small` with zeros.
        Self { small: MaybeUninit::uninit(), large: Vec::with_capacity(0) }
    }

    /// Room for `length` elements and the rest of the last one's line, until the next call.
    #[inline(always)]
    pub(super) fn reserve<T>(&mut self, length: usize) -> *mut T {
        let bytes = length * size_of::<T>();
        if bytes <= size_of_val(&self.small) {
            return self.small.as_mut_ptr().cast();
        }
        let lines = bytes.div_ceil(size_of::<Line>());
        if lines > self.large.capacity() {
            self.large = Vec::with_capacity(lines);
        }
        self.large.as_mut_ptr().cast()
    }
}

/// `length`, rounded up to whole cache lines of `T`.
#[inline(always)]
pub(super) fn padded<T>(length: usize) -> usize {
    length.next_multiple_of(size_of::<Line>() / size_of::<T>())
}

/// A leading dimension for `rows`. An odd number of cache lines spreads columns over the cache's sets.
#[inline(always)]
pub(super) fn spread<T>(rows: usize) -> usize {
    padded::<T>(rows) | padded::<T>(1)
}
