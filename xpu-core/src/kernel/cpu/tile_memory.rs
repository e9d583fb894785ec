//! Memory for the CPU's tiles, which are too large for a stack and too short-lived for `malloc`.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use crate::{Pod, Zeroable};

/// A thread keeps this many blocks for its next tiles.
const MAX_SPARE: usize = 32;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([u8; 64]);

thread_local! {
    static SPARE: RefCell<Vec<Box<[Line]>>> = const { RefCell::new(Vec::new()) };
}

/// Elements that start on a cache line.
pub struct Elements<T> {
    lines: Box<[Line]>,
    length: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Elements<T> {
    /// They hold whatever the last user left.
    #[inline]
    pub fn new(length: usize) -> Self {
        let lines = take((length * size_of::<T>()).div_ceil(size_of::<Line>()));
        Self { lines, length, element: PhantomData }
    }
}

/// The block that was used last is the likeliest to be in the cache.
fn take(count: usize) -> Box<[Line]> {
    let spare = SPARE.try_with(|spare| {
        let mut spare = spare.borrow_mut();
        spare.iter().rposition(|it| it.len() == count).map(|position| spare.remove(position))
    });
    spare.ok().flatten().unwrap_or_else(|| bytemuck::zeroed_slice_box(count))
}

fn give_back(lines: Box<[Line]>) {
    let _ = SPARE.try_with(|spare| {
        let mut spare = spare.borrow_mut();
        if spare.len() == MAX_SPARE {
            spare.remove(0);
        }
        spare.push(lines);
    });
}

impl<T> Drop for Elements<T> {
    fn drop(&mut self) {
        give_back(std::mem::take(&mut self.lines));
    }
}

impl<T: Pod> Deref for Elements<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        &bytemuck::cast_slice(&self.lines)[..self.length]
    }
}

impl<T: Pod> DerefMut for Elements<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..self.length]
    }
}

/// Ends each turn of a loop over rows. LLVM would otherwise write a short row out, and vectorise
/// across the rows with gathers.
#[inline(always)]
pub fn end_row() {
    std::hint::black_box(());
}

/// Asks for `count` elements to be brought to the second-level cache. They need not exist.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub fn prefetch<T>(first: *const T, count: usize) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..count * size_of::<T>()).step_by(size_of::<Line>()) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        // SAFETY: every x86-64 processor has the instruction, which never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(first.cast::<i8>().wrapping_add(offset)) };
    }
}
