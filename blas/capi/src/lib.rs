//! `libxpublas`: the Fortran BLAS, CBLAS and LAPACK's solvers over host pointers, and clBLAS over OpenCL's buffers.
//!
//! The BLAS's functions are generated from `routines.txt`. Each decodes its interface's arguments
//! and calls a function of `routines`, which is the same for all three.
//!
//! Every `unsafe` function here has the contract of the C function that it serves: its pointers and
//! handles are valid for what the other arguments describe.

#![allow(unsafe_op_in_unsafe_fn, reason = "one contract covers every step; see above")]
#![allow(clippy::too_many_arguments, reason = "the interfaces fix them")]

mod auxiliary;
mod clblas;
mod flags;
mod host;
mod lapack;
mod offload;
mod route;
mod routines;
mod site;
mod xerbla;

#[allow(
    unused_variables,
    clippy::unused_unit,
    clippy::unnecessary_cast,
    clippy::useless_conversion,
    reason = "generated"
)]
mod symbols {
    use std::ffi::c_int;

    use xpu::Element;
    use xpu_blas::{Layout, c32, c64};

    use crate::clblas::{self, Handle, Transfer, WaitList, Window};
    use crate::flags::{Cblas, ClBlas, Flags, Fortran};
    use crate::offload::Cost;
    use crate::site::{Array, Place};
    use crate::xerbla::Fortran64;
    use crate::{host, routines};

    include!(concat!(env!("OUT_DIR"), "/symbols.rs"));
}
