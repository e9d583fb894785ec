//! LAPACK's LU and Cholesky routines, with integers of either width.

use std::ffi::{CStr, c_int};

use xpu::{View, ViewMut, c32, c64};
use xpu_blas::{Error, Field, Layout, MatrixMut, Refinement};

use crate::flags::{Flags, Fortran, Transpose};
use crate::host::{self, count, size};
use crate::offload::Cost;
use crate::site::{Array, Place, Result, Site};
use crate::xerbla::{Fortran64, Handler};

trait Integer: Copy + TryInto<usize> + Into<i64> + From<c_int> {
    type Handler: Handler;
}

impl Integer for c_int {
    type Handler = Fortran;
}

impl Integer for i64 {
    type Handler = Fortran64;
}

/// Runs `routine`, and gives LAPACK's `info`: 0, a bad argument's position negated, or the column, from
/// 1, at which a factorisation failed. The results come back from a card then too.
unsafe fn call<I: Integer>(
    name: &CStr,
    parameters: &[&str],
    cost: Cost,
    mut routine: impl FnMut(&Site) -> Result<xpu_blas::Result<()>>,
) -> I {
    let mut failed_at = 0;
    let position = host::call::<I::Handler>(
        name,
        parameters,
        || Some(cost),
        |site| {
            match routine(site)? {
                Err(Error::Singular { column, .. } | Error::NotPositiveDefinite { column, .. }) => {
                    failed_at = column as c_int + 1;
                }
                other => other?,
            }
            Ok(())
        },
    );
    (failed_at - position).into()
}

/// The cost of `multiplications` on `elements`, of which a card waits for `order` steps in turn.
fn cost<T: Field>(multiplications: f64, elements: f64, order: f64) -> Cost {
    /// What the bus would carry during the latency of one step.
    const STEP_BYTES: f64 = 32e3;
    /// A solver reaches about half of a product's speed.
    const SLOWDOWN: f64 = 2.0;
    let elements = elements + order * STEP_BYTES / size_of::<T>() as f64;
    Cost { dtype: T::DTYPE, multiplications: multiplications * SLOWDOWN, elements }
}

/// The cost of a solve, after a factorisation of `share` times the order cubed multiplications.
fn system_cost<T: Field>(share: f64, order: impl Integer, sides: impl Integer) -> Cost {
    let [n, sides] = [count(order), count(sides)].map(|it| it as f64);
    let trips = if share > 0.0 { 2.0 } else { 1.0 };
    cost::<T>(n * n * (share * n + sides), n * (trips * n + 2.0 * sides), n)
}

/// A matrix argument with its leading dimension.
struct Dense<T, I>(&'static str, *const T, *const I);

impl<T: Field, I: Integer> Dense<T, I> {
    unsafe fn bind<'a>(
        &self,
        site: &Site<'a>,
        shape: (usize, usize),
        written: bool,
    ) -> Result<MatrixMut<'a, T>> {
        let &Self(name, address, ld) = self;
        let stride = (*ld).into() as isize;
        let array = Array { name, place: Place::host(address), stride, read: true, written };
        site.dense(&array, Layout::ColumnMajor, shape)
    }
}

/// Runs `routine` with room for `length` pivots from 0, and then stores them from 1.
unsafe fn finding_pivots<I: Integer>(
    ipiv: *mut I,
    length: usize,
    routine: impl FnOnce(&Array) -> I,
) -> I {
    // They take the first half of the room for wider ones.
    let found = ipiv.cast::<u32>();
    let info = routine(&Array { read: true, ..Array::result(Place::host(found)) });
    for index in (0..length).rev().filter(|_| info.into() >= 0) {
        *ipiv.add(index) = ((*found.add(index)).wrapping_add(1) as c_int).into();
    }
    info
}

unsafe fn letter(flag: *const u8) -> c_int {
    (*flag).to_ascii_uppercase().into()
}

unsafe fn getrf<T: Field, I: Integer>(
    name: &CStr,
    m: *const I,
    n: *const I,
    a: *mut T,
    lda: *const I,
    ipiv: *mut I,
) -> I {
    let order = count(*m).min(count(*n));
    let area = count(*m) as f64 * count(*n) as f64;
    let cost = cost::<T>(area * order as f64 / 3.0, 2.0 * area, order as f64);
    finding_pivots(ipiv, order, |pivots| {
        call(name, &["m", "n", "a"], cost, |site| {
            let a = Dense("a", a, lda).bind(site, (size("m", *m)?, size("n", *n)?), true)?;
            Ok(site.blas.getrf(a, site.elements::<u32>(pivots, order)?))
        })
    })
}

unsafe fn getrs<T: Field, I: Integer>(
    name: &CStr,
    trans: *const u8,
    n: *const I,
    nrhs: *const I,
    a: *const T,
    lda: *const I,
    ipiv: *const I,
    b: *mut T,
    ldb: *const I,
) -> I {
    let parameters = ["trans", "n", "nrhs", "a", "lda", "ipiv", "b"];
    call(name, &parameters, system_cost::<T>(0.0, *n, *nrhs), |site| {
        let transpose = match Fortran::transpose("trans", letter(trans))? {
            Transpose::None => xpu_blas::Transpose::None,
            Transpose::Plain => xpu_blas::Transpose::Plain,
            _ => xpu_blas::Transpose::Conjugate,
        };
        let [n, sides] = [size("n", *n)?, size("nrhs", *nrhs)?];
        let a = Dense("a", a, lda).bind(site, (n, n), false)?;
        let b = Dense("b", b, ldb).bind(site, (n, sides), true)?;
        let rows: Vec<u32> =
            (0..n).map(|index| (*ipiv.add(index)).into().wrapping_sub(1) as u32).collect();
        let pivots = Array {
            name: "ipiv",
            place: Place::host(rows.as_ptr()),
            stride: 1,
            read: true,
            written: false,
        };
        Ok(site.blas.getrs(transpose, a.view(), View::from(site.elements::<u32>(&pivots, n)?), b))
    })
}

unsafe fn gesv<T: Field, I: Integer>(
    name: &CStr,
    n: *const I,
    nrhs: *const I,
    a: *mut T,
    lda: *const I,
    ipiv: *mut I,
    b: *mut T,
    ldb: *const I,
) -> I {
    let cost = system_cost::<T>(1.0 / 3.0, *n, *nrhs);
    finding_pivots(ipiv, count(*n), |pivots| {
        call(name, &["n", "nrhs", "a", "lda", "ipiv", "b"], cost, |site| {
            let [n, sides] = [size("n", *n)?, size("nrhs", *nrhs)?];
            let a = Dense("a", a, lda).bind(site, (n, n), true)?;
            let b = Dense("b", b, ldb).bind(site, (n, sides), true)?;
            Ok(site.blas.gesv(a, site.elements::<u32>(pivots, n)?, b))
        })
    })
}

unsafe fn gesv_refined<T: Field<Real = f64>, I: Integer>(
    name: &CStr,
    n: *const I,
    nrhs: *const I,
    a: *mut T,
    lda: *const I,
    ipiv: *mut I,
    b: *const T,
    ldb: *const I,
    x: *mut T,
    ldx: *const I,
    iter: *mut I,
) -> I {
    let cost = system_cost::<T>(1.0 / 6.0, *n, *nrhs);
    *iter = 0.into();
    finding_pivots(ipiv, if count(*nrhs) > 0 { count(*n) } else { 0 }, |pivots| {
        call(name, &["n", "nrhs", "a", "lda", "ipiv", "b", "ldb", "x"], cost, |site| {
            let [n, sides] = [size("n", *n)?, size("nrhs", *nrhs)?];
            let a = Dense("a", a, lda).bind(site, (n, n), true)?;
            let b = Dense("b", b, ldb).bind(site, (n, sides), false)?;
            let x = Dense("x", x, ldx).bind(site, (n, sides), true)?;
            let pivots: ViewMut<u32> = site.elements(pivots, n)?;
            let outcome = site.blas.gesv_refined(a, pivots, b.view(), x);
            *iter = I::from(match outcome {
                Ok(Refinement::Converged { steps }) => steps as c_int,
                Ok(Refinement::OutOfRange) => -2,
                Ok(Refinement::SingularInSingle) | Err(_) => -3,
                Ok(_) => -31,
            });
            Ok(outcome.map(drop))
        })
    })
}

unsafe fn potrf<T: Field, I: Integer>(
    name: &CStr,
    uplo: *const u8,
    n: *const I,
    a: *mut T,
    lda: *const I,
) -> I {
    call(name, &["uplo", "n", "a"], system_cost::<T>(1.0 / 6.0, *n, 0), |site| {
        let triangle = Fortran::triangle("uplo", letter(uplo))?;
        let n = size("n", *n)?;
        Ok(site.blas.potrf(Dense("a", a, lda).bind(site, (n, n), true)?.hermitian(triangle)))
    })
}

/// potrs, or posv if it `FACTORS`.
unsafe fn cholesky_solve<T: Field, I: Integer, const FACTORS: bool>(
    name: &CStr,
    uplo: *const u8,
    n: *const I,
    nrhs: *const I,
    a: *mut T,
    lda: *const I,
    b: *mut T,
    ldb: *const I,
) -> I {
    let cost = system_cost::<T>(if FACTORS { 1.0 / 6.0 } else { 0.0 }, *n, *nrhs);
    call(name, &["uplo", "n", "nrhs", "a", "lda", "b"], cost, |site| {
        let triangle = Fortran::triangle("uplo", letter(uplo))?;
        let [n, sides] = [size("n", *n)?, size("nrhs", *nrhs)?];
        let a = Dense("a", a, lda).bind(site, (n, n), FACTORS)?.hermitian(triangle);
        let b = Dense("b", b, ldb).bind(site, (n, sides), true)?;
        Ok(if FACTORS { site.blas.posv(a, b) } else { site.blas.potrs(a.view(), b) })
    })
}

/// Exports `$function` for both widths. All of LAPACK's arguments are pointers, and `info` is the last.
macro_rules! export {
    ($symbol:expr, $name:expr, $function:path, $($argument:ident)* $(; $($unused:ident)* ; $last:ident)?) => {
        export!(@as c_int, "_", $symbol, $name, $function, $($argument)* $(; $($unused)* ; $last)?);
        export!(@as i64, "_64_", $symbol, $name, $function, $($argument)* $(; $($unused)* ; $last)?);
    };
    (@as $integer:ty, $suffix:literal, $symbol:expr, $name:expr, $function:path,
     $($argument:ident)* $(; $($unused:ident)* ; $last:ident)?) => {
        const _: () = {
            #[unsafe(export_name = concat!($symbol, $suffix))]
            unsafe extern "C-unwind" fn export(
                $($argument: *mut u8,)* $($($unused: *mut u8,)* $last: *mut u8,)? info: *mut $integer,
            ) {
                let name = CStr::from_bytes_with_nul_unchecked(concat!($name, "\0").as_bytes());
                *info = $function(name, $($argument.cast(),)* $($last.cast())?);
            }
        };
    };
}

macro_rules! precisions {
    ($($type:ty: $lower:literal $upper:literal),*) => {$(
        export!(concat!($lower, "getrf"), concat!($upper, "GETRF"), getrf::<$type, _>, m n a lda ipiv);
        export!(concat!($lower, "getrs"), concat!($upper, "GETRS"), getrs::<$type, _>, trans n nrhs a lda ipiv b ldb);
        export!(concat!($lower, "gesv"), concat!($upper, "GESV "), gesv::<$type, _>, n nrhs a lda ipiv b ldb);
        export!(concat!($lower, "potrf"), concat!($upper, "POTRF"), potrf::<$type, _>, uplo n a lda);
        export!(concat!($lower, "potrs"), concat!($upper, "POTRS"), cholesky_solve::<$type, _, false>, uplo n nrhs a lda b ldb);
        export!(concat!($lower, "posv"), concat!($upper, "POSV "), cholesky_solve::<$type, _, true>, uplo n nrhs a lda b ldb);
    )*};
}

precisions!(f32: "s" "S", f64: "d" "D", c32: "c" "C", c64: "z" "Z");
export!("dsgesv", "DSGESV", gesv_refined::<f64, _>, n nrhs a lda ipiv b ldb x ldx; _work _swork; iter);
export!("zcgesv", "ZCGESV", gesv_refined::<c64, _>, n nrhs a lda ipiv b ldb x ldx; _work _swork _rwork; iter);
