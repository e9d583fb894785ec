//! Counting loops over any integer, and the operations across a group's items.

use std::ops::Range;

use crate::kernel::{Integer, Number};

/// `start..end`.
#[derive(Clone)]
pub struct Up<T> {
    start: T,
    end: T,
}

#[inline(always)]
pub fn up<T: Integer>(start: T, end: T) -> Up<T> {
    Up { start, end }
}

impl<T: Integer> Iterator for Up<T> {
    type Item = T;

    #[inline(always)]
    fn next(&mut self) -> Option<T> {
        let value = self.start;
        if value >= self.end {
            return None;
        }
        // SAFETY: it is less than `end`.
        self.start = unsafe { T::successor(value) };
        Some(value)
    }
}

impl<T: Integer> DoubleEndedIterator for Up<T> {
    #[inline(always)]
    fn next_back(&mut self) -> Option<T> {
        if self.start >= self.end {
            return None;
        }
        self.end = T::difference(self.end, T::from_u32(1));
        Some(self.end)
    }
}

/// `(start..end).rev()`.
#[inline(always)]
pub fn down<T: Integer>(start: T, end: T) -> std::iter::Rev<Up<T>> {
    Up { start, end }.rev()
}

impl<T: Integer> Up<T> {
    #[inline(always)]
    pub fn again(&self) -> Self {
        self.clone()
    }

    /// The next value of an unrolled loop, which knows how many there are.
    #[inline(always)]
    pub fn step(&mut self) -> T {
        let value = self.start;
        self.start = after(value, 1);
        value
    }
}

/// A number of evenly spaced values.
pub struct Counted<T> {
    next: T,
    step: T,
    left: u64,
}

impl<T: Integer> Iterator for Counted<T> {
    type Item = T;

    #[inline(always)]
    fn next(&mut self) -> Option<T> {
        self.left = self.left.checked_sub(1)?;
        let value = self.next;
        self.next = T::sum(value, self.step);
        Some(value)
    }
}

#[inline(always)]
fn distance<T: Integer>(start: T, end: T) -> u64 {
    if start < end { end.cast::<u64>().wrapping_sub(start.cast()) } else { 0 }
}

/// `start..=last`.
#[inline(always)]
pub fn up_through<T: Integer>(start: T, last: T) -> Counted<T> {
    let left = distance(start, last).saturating_add((start <= last).into());
    Counted { next: start, step: T::from_u32(1), left }
}

/// `(start..end).step_by(step)`, where a step below 1 counts as 1.
#[inline(always)]
pub fn up_by<T: Integer>(start: T, end: T, step: T) -> Counted<T> {
    let step = step.max(T::from_u32(1));
    Counted { next: start, step, left: distance(start, end).div_ceil(step.cast()) }
}

/// Deals `start..end` to a group of `size` items: each round's first value, and how many get one.
#[inline(always)]
pub fn rounds<T: Integer>(start: T, end: T, size: u32) -> impl Iterator<Item = (T, u32)> {
    let (mut first, mut left) = (start, distance(start, end));
    std::iter::from_fn(
        #[inline(always)]
        move || {
            let round = (first, left.min(size.into()) as u32);
            (first, left) = (after(first, size), left.saturating_sub(size.into()));
            (round.1 > 0).then_some(round)
        },
    )
}

/// Deals `start..end` to a group of `size` items from the item `next` on, which it moves past them.
/// Gives, for each round, the value that item 0 would get and the items that get one.
#[inline(always)]
pub fn rounds_from<T: Integer>(
    next: &mut u32,
    columns: &Up<T>,
    size: u32,
) -> impl Iterator<Item = (T, Range<u32>)> {
    let (mut first, mut left) = (columns.start, distance(columns.start, columns.end));
    std::iter::from_fn(
        #[inline(always)]
        move || {
            let start = *next % size;
            let count = left.min((size - start).into()) as u32;
            let round = (T::difference(first, T::from_u32(start)), start..start + count);
            (first, left, *next) = (after(first, count), left - u64::from(count), start + count);
            (count > 0).then_some(round)
        },
    )
}

#[inline(always)]
pub fn after<T: Integer>(first: T, steps: u32) -> T {
    T::sum(first, T::from_u32(steps))
}

/// Combines the items' values by halves, which vectorises without reordering any sum.
#[inline(always)]
pub fn reduce<T: Number, const N: usize>(mut values: [T; N], combine: impl Fn(T, T) -> T) -> T {
    let mut count = N;
    while count > 1 {
        let (kept, folded) = values[..count].split_at_mut(count.div_ceil(2));
        for (kept, folded) in kept.iter_mut().zip(folded) {
            *kept = combine(*kept, *folded);
        }
        count = count.div_ceil(2);
    }
    values[0]
}

#[inline(always)]
pub fn exclusive_sum<T: Number, const N: usize>(values: &mut [T; N]) -> T {
    let mut total = T::default();
    for value in values {
        (*value, total) = (total, T::sum(total, *value));
    }
    total
}
