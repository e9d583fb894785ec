//! The reference library's small functions, which LAPACK and SciPy take from it.

use xpu::{c32, c64};

macro_rules! comparisons {
    ($($name:ident -> $logical:ty),*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(a: *const u8, b: *const u8) -> $logical {
            (*a).eq_ignore_ascii_case(&*b).into()
        }
    )*};
}

comparisons!(lsame_ -> i32, lsame_64_ -> i64);

macro_rules! sizes {
    ($($complex:ty => $real:ty: $($name:ident)*, $subroutine:ident;)*) => {$(
        $(
            #[unsafe(no_mangle)]
            unsafe extern "C" fn $name(z: *const $complex) -> $real {
                (*z).l1_norm()
            }
        )*

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $subroutine(z: *const $complex, size: *mut $real) {
            *size = (*z).l1_norm();
        }
    )*};
}

sizes! {
    c32 => f32: scabs1_ scabs1_64_ cblas_scabs1, scabs1sub_;
    c64 => f64: dcabs1_ dcabs1_64_ cblas_dcabs1, dcabs1sub_;
}
