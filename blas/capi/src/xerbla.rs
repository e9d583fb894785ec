//! The error handlers of Fortran and CBLAS: the program's own, or those here.

use std::cell::RefCell;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::io::Write;
use std::sync::atomic::AtomicI32;

use crate::flags::{Cblas, Fortran};

thread_local! {
    /// Why the device failed, which a handler's arguments have no room for.
    static CAUSE: RefCell<String> = const { RefCell::new(String::new()) };
}

pub trait Handler {
    /// Reports the argument at `position`, from 1, or with 0 a failure of the device.
    unsafe fn report(routine: &CStr, position: c_int, cause: &str);
}

/// The definition that the program sees. Calling ours by name would let the compiler assume that it
/// is the one that runs.
unsafe fn lookup(symbol: &CStr, own: *const ()) -> *mut c_void {
    #[cfg(unix)]
    if let Some(found) = std::ptr::NonNull::new(libc::dlsym(libc::RTLD_DEFAULT, symbol.as_ptr())) {
        return found.as_ptr();
    }
    let _ = symbol;
    own.cast_mut().cast()
}

impl Handler for Fortran {
    unsafe fn report(routine: &CStr, position: c_int, cause: &str) {
        type Xerbla = unsafe extern "C" fn(*const c_char, *const c_int, usize);
        CAUSE.set(cause.to_owned());
        let handler: Xerbla = std::mem::transmute(lookup(c"xerbla_", xerbla_ as _));
        handler(routine.as_ptr(), &position, routine.count_bytes());
    }
}

impl Handler for Cblas {
    unsafe fn report(routine: &CStr, position: c_int, cause: &str) {
        type Xerbla = unsafe extern "C" fn(c_int, *const c_char, *const c_char, ...);
        CAUSE.set(cause.to_owned());
        // While this is set, the reference's handlers expect the positions of a transposed call.
        lookup(c"RowMajorStrg", RowMajorStrg.as_ptr() as _).cast::<c_int>().write(0);
        let handler: Xerbla = std::mem::transmute(lookup(c"cblas_xerbla", cblas_xerbla as _));
        handler(position, routine.as_ptr(), c"".as_ptr());
    }
}

/// Prints the fault. These interfaces have no status, so a failed device ends the program rather
/// than let it go on without its result.
fn complain(routine: &[u8], position: c_int) {
    let routine = String::from_utf8_lossy(routine);
    let (routine, cause) = (routine.trim_end_matches([' ', '\0']), CAUSE.take());
    // There is nowhere left to report that standard error is closed.
    if cause.is_empty() {
        let _ =
            writeln!(std::io::stderr(), "xpublas: argument {position} of {routine} is not valid");
    } else {
        let _ = writeln!(std::io::stderr(), "xpublas: {routine}: {cause}");
        std::process::exit(1);
    }
}

#[unsafe(no_mangle)]
static RowMajorStrg: AtomicI32 = AtomicI32::new(0);

#[unsafe(no_mangle)]
unsafe extern "C" fn xerbla_(routine: *const c_char, position: *const c_int, length: usize) {
    // Callers in C pass the length as an `int`, whose upper half is undefined.
    complain(std::slice::from_raw_parts(routine.cast(), length as u32 as usize), *position);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cblas_xerbla(position: c_int, routine: *const c_char, _format: *const c_char) {
    complain(CStr::from_ptr(routine).to_bytes(), position);
}

/// LAPACK takes this from the BLAS.
#[unsafe(no_mangle)]
unsafe extern "C" fn lsame_(a: *const u8, b: *const u8) -> c_int {
    (*a).eq_ignore_ascii_case(&*b).into()
}
