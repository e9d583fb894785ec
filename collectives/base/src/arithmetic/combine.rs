//! Element-wise kernels of two operands.

use xpu_core::host::{Executor, Simd, with_simd};

use crate::{DType, Reduction};

/// Writes `left` combined with `right`, over a number of bytes. The output may equal an operand.
pub(super) type Kernel = unsafe fn(*const u8, *const u8, *mut u8, usize);

trait Number: Copy {
    fn combine(self, other: Self, reduction: Reduction) -> Self;
}

macro_rules! numbers {
    (floats: $($float:ty),*; integers: $($integer:ty),*; complex: $($complex:ty),*) => {$(
        impl Number for $float {
            #[inline(always)]
            fn combine(self, other: Self, reduction: Reduction) -> Self {
                match reduction {
                    Reduction::Sum => self + other,
                    Reduction::Max => if (other > self) | other.is_nan() { other } else { self },
                    Reduction::Min => if (other < self) | other.is_nan() { other } else { self },
                    Reduction::Product => self * other,
                }
            }
        }
    )* $(
        impl Number for $integer {
            #[inline(always)]
            fn combine(self, other: Self, reduction: Reduction) -> Self {
                match reduction {
                    Reduction::Sum => self.wrapping_add(other),
                    Reduction::Max => self.max(other),
                    Reduction::Min => self.min(other),
                    Reduction::Product => self.wrapping_mul(other),
                }
            }
        }
    )* $(
        impl Number for $complex {
            #[inline(always)]
            fn combine(self, other: Self, reduction: Reduction) -> Self {
                if reduction == Reduction::Product { self * other } else { self + other }
            }
        }
    )*};
}

numbers! {
    floats: f32, f64;
    integers: i8, u8, i16, u16, i32, u32, i64, u64;
    complex: xpu_core::c32, xpu_core::c64
}

/// The kernel for a type. 16-bit floats are widened by the caller.
pub(super) fn kernel(data_type: DType, reduction: Reduction) -> Kernel {
    match data_type {
        DType::F16 | DType::Bf16 | DType::F32 => for_type::<f32>(reduction),
        DType::F64 => for_type::<f64>(reduction),
        DType::I8 => for_type::<i8>(reduction),
        DType::U8 => for_type::<u8>(reduction),
        DType::I16 => for_type::<i16>(reduction),
        DType::U16 => for_type::<u16>(reduction),
        DType::I32 => for_type::<i32>(reduction),
        DType::U32 => for_type::<u32>(reduction),
        DType::I64 => for_type::<i64>(reduction),
        DType::U64 => for_type::<u64>(reduction),
        DType::C32 => for_type::<xpu_core::c32>(reduction),
        DType::C64 => for_type::<xpu_core::c64>(reduction),
    }
}

fn for_type<T: Number>(reduction: Reduction) -> Kernel {
    let all: [Kernel; 4] = [widest::<T, 0>, widest::<T, 1>, widest::<T, 2>, widest::<T, 3>];
    all[reduction as usize]
}

unsafe fn widest<T: Number, const REDUCTION: usize>(
    left: *const u8,
    right: *const u8,
    output: *mut u8,
    bytes: usize,
) {
    with_simd!(Executor::shared().level(), simd => simd.call(
        #[inline(always)]
        // SAFETY: the contract is the same.
        move || unsafe { plain::<T, REDUCTION>(left, right, output, bytes) },
    ));
}

#[inline(always)]
unsafe fn plain<T: Number, const REDUCTION: usize>(
    left: *const u8,
    right: *const u8,
    output: *mut u8,
    bytes: usize,
) {
    let (left, right, output) = (left.cast::<T>(), right.cast::<T>(), output.cast::<T>());
    let count = bytes / size_of::<T>();
    // A loop vectorises only where its pointers are apart or the same one, hence three loops.
    // SAFETY: the pointers are valid for `count` elements.
    unsafe {
        if left == output.cast_const() {
            each::<T, REDUCTION>(output, right, output, count);
        } else if right == output.cast_const() {
            each::<T, REDUCTION>(left, output, output, count);
        } else {
            each::<T, REDUCTION>(left, right, output, count);
        }
    }
}

#[inline(always)]
unsafe fn each<T: Number, const REDUCTION: usize>(
    left: *const T,
    right: *const T,
    output: *mut T,
    count: usize,
) {
    for index in 0..count {
        // SAFETY: the pointers are valid for `count` elements.
        unsafe {
            let (one, other) =
                (left.add(index).read_unaligned(), right.add(index).read_unaligned());
            output.add(index).write_unaligned(one.combine(other, Reduction::ALL[REDUCTION]));
        }
    }
}
