//! Walks down a few columns of any storage at once. All of level 2 is made of this.

use std::ops::Range;

use super::run::{Run, is_narrow};
use super::scratch::padded;
use super::simd::{Factor, Instructions, Mask, Pack, Products, for_each_pack};
use super::{Address, share, share_of_triangle};
use crate::primitive::{Operand, Profile};
use crate::{DType, Field, Triangle};

/// The columns that are walked together.
pub(super) const WIDTH: usize = 4;

/// A stored matrix in host memory.
#[derive(Clone, Copy)]
pub(super) struct Stored {
    pub(super) profile: Profile,
    elements: Run,
}

impl Stored {
    #[inline(always)]
    pub(super) fn of<T: Field>(a: &Operand, kind: DType, item: usize) -> Self {
        let elements = Run { first: Address::of(a.memory), increment: 1, kind };
        Self { profile: Profile::of(a), elements: elements.skip::<T>(a.step.of(item)) }
    }

    /// A column, from where its row 0 is or would be.
    #[inline(always)]
    pub(super) fn column<T: Field>(&self, column: usize) -> Run {
        self.elements.skip::<T>(self.profile.column_start(column))
    }

    /// The bytes in its columns, roughly.
    #[inline(always)]
    pub(super) fn bytes<T>(&self) -> usize {
        let Profile { rows, columns, .. } = self.profile;
        let length = if self.triangle().is_some() {
            rows.div_ceil(2)
        } else {
            rows.min(self.profile.width())
        };
        length.saturating_mul(columns * size_of::<T>())
    }

    /// The shape of its profile, if that is most of a triangle.
    #[inline(always)]
    fn triangle(&self) -> Option<Triangle> {
        let Profile { rows, columns, top, bottom, .. } = self.profile;
        match (top >= 0, bottom <= 0) {
            _ if rows != columns || self.profile.width() < rows / 2 => None,
            (true, _) => Some(Triangle::Lower),
            (_, true) => Some(Triangle::Upper),
            _ => None,
        }
    }

    /// The columns of part `index` of `count`, which hold about equally many elements.
    #[inline(always)]
    pub(super) fn share(&self, index: usize, count: usize) -> Range<usize> {
        match self.triangle() {
            _ if count == 1 => 0..self.profile.columns,
            Some(triangle) => {
                share_of_triangle(triangle, self.profile.columns, WIDTH, index, count)
            }
            None => share(self.profile.columns, WIDTH, index, count),
        }
    }

    /// Calls `visit` with the first column and the group for each group in `columns`.
    #[inline(always)]
    pub(super) unsafe fn for_each_group<T: Field>(
        &self,
        columns: Range<usize>,
        may_be_full: bool,
        mut visit: impl FnMut(usize, &Group<T>),
    ) {
        let (Profile { rows, pitch, .. }, is_narrow) =
            (self.profile, is_narrow::<T>(self.elements.kind));
        let is_full = self.profile.width() == rows + self.profile.columns - 1 && !is_narrow;
        let mut first = columns.start;
        // A second copy of `visit`, in which the compiler sees that all columns have all rows.
        while may_be_full && is_full && first + WIDTH <= columns.end {
            let start = self.column::<T>(first).first.cast::<T>();
            let columns = [start, start.add(pitch), start.add(2 * pitch), start.add(3 * pitch)];
            visit(first, &Group { columns, starts: [0; WIDTH], ends: [rows; WIDTH] });
            first += WIDTH;
        }
        let mut spare = Vec::<T>::with_capacity(if is_narrow { WIDTH * rows } else { 0 });
        while first < columns.end {
            visit(first, &self.group(first, spare.as_mut_ptr()));
            first += WIDTH;
        }
    }

    /// The columns from `first`, which `spare` has room to widen. Those past the last have no rows.
    #[inline(always)]
    pub(super) unsafe fn group<T: Field>(&self, first: usize, spare: *mut T) -> Group<T> {
        let mut group = Group { columns: [spare; WIDTH], starts: [0; WIDTH], ends: [0; WIDTH] };
        for index in 0..WIDTH {
            let column = (first + index).min(self.profile.columns - 1);
            let (rows, run) = (self.profile.rows_of(column), self.column::<T>(column));
            let end = if column == first + index { rows.end } else { rows.start };
            (group.starts[index], group.ends[index]) = (rows.start, end);
            group.columns[index] = run.first.cast();
            if is_narrow::<T>(run.kind) {
                group.columns[index] = spare.add(index * self.profile.rows);
                run.skip::<T>(rows.start)
                    .gather(end - rows.start, group.columns[index].add(rows.start));
            }
        }
        group
    }

    /// Stores a group that was changed, unless that happened in place.
    #[inline(always)]
    pub(super) unsafe fn put_back<T: Field>(&self, first: usize, group: &Group<T>) {
        if is_narrow::<T>(self.elements.kind) {
            for index in 0..WIDTH.min(self.profile.columns - first) {
                let (start, end) = (group.starts[index], group.ends[index]);
                self.column::<T>(first + index)
                    .skip::<T>(start)
                    .scatter(end - start, group.columns[index].add(start));
            }
        }
    }
}

/// Some adjacent columns: the place of row 0, and the rows that each has.
pub(super) struct Group<T> {
    pub(super) columns: [*mut T; WIDTH],
    pub(super) starts: [usize; WIDTH],
    pub(super) ends: [usize; WIDTH],
}

impl<T: Field> Group<T> {
    /// Calls `visit` with each multiple of the pack length that the columns' rows touch, and with
    /// the lanes that each column has there.
    #[inline(always)]
    pub(super) fn walk<S: Instructions>(
        &self,
        simd: S,
        mut visit: impl FnMut(usize, [Mask<S>; WIDTH]),
    ) {
        let lanes = Pack::<S, T>::LANES;
        let (mut first, mut end, mut common) = (usize::MAX, 0, 0..usize::MAX);
        for index in 0..WIDTH {
            (first, end) = (first.min(self.starts[index]), end.max(self.ends[index]));
            common = common.start.max(self.starts[index])..common.end.min(self.ends[index]);
        }
        let mut row = first / lanes * lanes;
        while row < end {
            if row >= common.start {
                while row + lanes <= common.end {
                    visit(row, [None; WIDTH]);
                    row += lanes;
                }
                if row >= end {
                    break;
                }
            }
            let mut masks = [None; WIDTH];
            for (index, mask) in masks.iter_mut().enumerate() {
                let (start, end) = (self.starts[index], self.ends[index]);
                *mask =
                    Pack::<S, T>::mask(simd, start.saturating_sub(row), end.saturating_sub(row));
            }
            visit(row, masks);
            row += lanes;
        }
    }

    /// Reads the columns once. With `ADD` it adds them, times `factors`, to `sums`; with `DOT` it
    /// gives their products with `x`. Both vectors are padded to whole packs.
    #[inline(always)]
    pub(super) unsafe fn sweep<S: Instructions, const ADD: bool, const DOT: bool>(
        &self,
        simd: S,
        factors: [T; WIDTH],
        sums: *mut T,
        x: *const T,
    ) -> [Products<S, T>; WIDTH] {
        let [a, b, c, d] = factors;
        let factors = [
            Factor::new(simd, a),
            Factor::new(simd, b),
            Factor::new(simd, c),
            Factor::new(simd, d),
        ];
        let mut products = [Products::zero(simd); WIDTH];
        self.walk(
            simd,
            #[inline(always)]
            |row, masks| {
                let mut sum =
                    if ADD { Pack::load(simd, sums.add(row), None) } else { Pack::zero(simd) };
                let x = if DOT { Pack::load(simd, x.add(row), None) } else { Pack::zero(simd) };
                for index in 0..WIDTH {
                    let elements =
                        Pack::load(simd, self.columns[index].wrapping_add(row), masks[index]);
                    if ADD {
                        sum = factors[index].times_plus(elements, sum).within(masks[index], sum);
                    }
                    if DOT {
                        products[index].include(elements, x, masks[index]);
                    }
                }
                if ADD {
                    sum.store(sums.add(row), None);
                }
            },
        );
        products
    }
}

/// Copies `x` to `to`, conjugated if asked, with zeros up to a whole cache line, which is
/// also a whole number of groups.
#[inline(always)]
pub(super) unsafe fn stage_padded<S: Instructions, T: Field>(
    simd: S,
    x: Run,
    length: usize,
    conjugated: bool,
    to: *mut T,
) {
    let last_line = to.add(padded::<T>(length) - padded::<T>(1));
    last_line.write_bytes(0, padded::<T>(1));
    let from = x.stage(length, true, to);
    for_each_pack::<S, T>(
        simd,
        length,
        #[inline(always)]
        |start, mask| {
            let elements = Pack::load(simd, from.add(start), mask);
            (if conjugated { elements.conjugate() } else { elements }).store(to.add(start), None);
        },
    );
}
