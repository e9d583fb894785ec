//! Vectors in host memory, and their passage to and from the form that the kernels take.

use std::slice;

use bytemuck::cast;
use half::slice::HalfFloatSliceExt;

use super::Address;
use crate::primitive::Strided;
use crate::{DType, Field, bf16, f16};

/// Evenly spaced elements. The methods' `T` is the type that they are computed in.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub(super) first: Address,
    pub(super) increment: isize,
    pub(super) kind: DType,
}

/// The size of a stored element that is computed as a `T`.
#[inline(always)]
pub(super) fn stored_size<T: Field>(kind: DType) -> usize {
    if is_narrow::<T>(kind) { 2 } else { size_of::<T>() }
}

/// Whether `kind` is a 16-bit type. For all but `f32` the compiler knows that it is not.
#[inline(always)]
pub(super) fn is_narrow<T: Field>(kind: DType) -> bool {
    T::DTYPE == DType::F32 && kind != DType::F32
}

impl Run {
    /// One item of an operand.
    #[inline(always)]
    pub(super) fn of<T: Field>(vector: &Strided, kind: DType, item: usize) -> Self {
        let start = (vector.first() + vector.step.of(item)) * stored_size::<T>(kind);
        Self {
            first: Address::of(vector.memory).offset(start as isize),
            increment: vector.increment,
            kind,
        }
    }

    /// What follows the first `count` elements.
    #[inline(always)]
    pub(super) fn skip<T: Field>(self, count: usize) -> Self {
        let bytes = (count as isize)
            .wrapping_mul(self.increment)
            .wrapping_mul(stored_size::<T>(self.kind) as isize);
        Self { first: self.first.offset(bytes), ..self }
    }

    /// Whether kernels can use it where it is.
    #[inline(always)]
    pub(super) fn is_plain<T: Field>(self) -> bool {
        self.increment == 1 && !is_narrow::<T>(self.kind)
    }

    #[inline(always)]
    pub(super) unsafe fn get<T: Field>(self, index: usize) -> T {
        let place = self.skip::<T>(index).first;
        match self.kind {
            DType::F16 if T::DTYPE == DType::F32 => cast(place.cast::<f16>().read().to_f32()),
            DType::Bf16 if T::DTYPE == DType::F32 => cast(place.cast::<bf16>().read().to_f32()),
            _ => place.cast::<T>().read(),
        }
    }

    #[inline(always)]
    pub(super) unsafe fn set<T: Field>(self, index: usize, value: T) {
        let place = self.skip::<T>(index).first;
        match self.kind {
            DType::F16 if T::DTYPE == DType::F32 => {
                place.cast::<f16>().write(f16::from_f32(cast(value)))
            }
            DType::Bf16 if T::DTYPE == DType::F32 => {
                place.cast::<bf16>().write(bf16::from_f32(cast(value)))
            }
            _ => place.cast::<T>().write(value),
        }
    }

    /// Copies `length` elements to `to`.
    #[inline]
    pub(super) unsafe fn gather<T: Field>(self, length: usize, to: *mut T) {
        if self.is_plain::<T>() {
            to.copy_from_nonoverlapping(self.first.cast(), length);
        } else if self.increment == 1 && self.kind == DType::F16 {
            to.write_bytes(0, length);
            let halves = slice::from_raw_parts(self.first.cast::<f16>(), length);
            halves.convert_to_f32_slice(slice::from_raw_parts_mut(to.cast(), length));
        } else if self.increment == 1 && T::DTYPE == DType::F32 {
            let (from, to) = (self.first.cast::<u16>(), to.cast::<u32>());
            (0..length).for_each(|index| to.add(index).write(u32::from(*from.add(index)) << 16));
        } else {
            (0..length).for_each(|index| to.add(index).write(self.get(index)));
        }
    }

    /// Copies `length` elements from `from`.
    #[inline]
    pub(super) unsafe fn scatter<T: Field>(self, length: usize, from: *const T) {
        if self.is_plain::<T>() {
            self.first.cast::<T>().copy_from_nonoverlapping(from, length);
        } else if self.increment == 1 && self.kind == DType::F16 {
            let halves = slice::from_raw_parts_mut(self.first.cast::<f16>(), length);
            halves.convert_from_f32_slice(slice::from_raw_parts(from.cast(), length));
        } else if self.increment == 1 && T::DTYPE == DType::F32 {
            let halves = slice::from_raw_parts_mut(self.first.cast::<bf16>(), length);
            halves.convert_from_f32_slice(slice::from_raw_parts(from.cast(), length));
        } else {
            (0..length).for_each(|index| self.set(index, from.add(index).read()));
        }
    }

    /// Where kernels find `length` elements: in place, or in `spare` with their values if `wanted`.
    #[inline(always)]
    pub(super) unsafe fn stage<T: Field>(
        self,
        length: usize,
        wanted: bool,
        spare: *mut T,
    ) -> *mut T {
        if self.is_plain::<T>() {
            return self.first.cast();
        }
        if wanted {
            self.gather(length, spare);
        }
        spare
    }

    /// Stores what [`stage`](Self::stage) gave, unless it is in place.
    #[inline(always)]
    pub(super) unsafe fn unstage<T: Field>(self, length: usize, staged: *const T) {
        if !self.is_plain::<T>() {
            self.scatter(length, staged);
        }
    }
}
