//! Links xpu's BLAS into a Rust program, in the manner of `blas-src`.
//!
//! It defines the Fortran and CBLAS symbols that `ndarray`'s feature `blas`, `cblas-sys` and
//! `blas-sys` call, and builds with only Rust. A program names it once, so that it is linked:
//!
//! ```
//! use xpu_blas_src as _;
//!
//! unsafe extern "C" {
//!     fn cblas_ddot(n: i32, x: *const f64, incx: i32, y: *const f64, incy: i32) -> f64;
//! }
//!
//! let x = [3.0, 4.0];
//! // SAFETY: both vectors have two elements.
//! assert_eq!(unsafe { cblas_ddot(2, x.as_ptr(), 1, x.as_ptr(), 1) }, 25.0);
//! ```
//!
//! The symbols are libxpublas's, so `XPU_CPU_THREADS` sets their threads, and `XPU_DEVICE` names a
//! card for the calls that repay their copies. Those on a card have run only through CUDA on an H200.

use xpublas as _;
