//! Element-wise kernels of two operands, for each instruction set.

use crate::{DataType, Reduction};

/// Writes `left` combined with `right`, over a number of bytes. The output may equal an operand.
pub(super) type Kernel = unsafe fn(*const u8, *const u8, *mut u8, usize);

trait Number: Copy {
    fn combine(self, other: Self, reduction: Reduction) -> Self;
}

macro_rules! numbers {
    ($($float:ty, $integer:ty);*) => {$(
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
    )*};
}

numbers!(f32, i32; f64, i64);

/// The kernel for a type. 16-bit floats are widened by the caller.
pub(super) fn kernel(data_type: DataType, reduction: Reduction) -> Kernel {
    match data_type {
        DataType::F16 | DataType::Bf16 | DataType::F32 => for_type::<f32>(reduction),
        DataType::F64 => for_type::<f64>(reduction),
        DataType::I32 => for_type::<i32>(reduction),
        DataType::I64 => for_type::<i64>(reduction),
    }
}

fn for_type<T: Number>(reduction: Reduction) -> Kernel {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512f") {
        let all: [Kernel; 4] = [avx512::<T, 0>, avx512::<T, 1>, avx512::<T, 2>, avx512::<T, 3>];
        return all[reduction as usize];
    } else if is_x86_feature_detected!("avx2") {
        let all: [Kernel; 4] = [avx2::<T, 0>, avx2::<T, 1>, avx2::<T, 2>, avx2::<T, 3>];
        return all[reduction as usize];
    }
    let all: [Kernel; 4] = [plain::<T, 0>, plain::<T, 1>, plain::<T, 2>, plain::<T, 3>];
    all[reduction as usize]
}

macro_rules! for_instruction_set {
    ($name:ident, $feature:literal) => {
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = $feature)]
        unsafe fn $name<T: Number, const REDUCTION: usize>(
            left: *const u8,
            right: *const u8,
            output: *mut u8,
            bytes: usize,
        ) {
            // SAFETY: the contract is the same.
            unsafe { plain::<T, REDUCTION>(left, right, output, bytes) }
        }
    };
}

for_instruction_set!(avx2, "avx2");
for_instruction_set!(avx512, "avx512f");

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
