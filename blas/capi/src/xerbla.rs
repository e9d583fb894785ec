//! The error handlers of Fortran and CBLAS: the program's own, or those here.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fmt::Display;
use std::io::Write;
use std::sync::atomic::AtomicI32;

use crate::flags::{Cblas, Fortran};

pub trait Handler {
    /// Reports the argument at `position`, from 1. The handler may unwind.
    unsafe fn report(routine: &CStr, position: c_int);
}

/// Fortran with 64-bit integers.
pub enum Fortran64 {}

type Xerbla<Integer> = unsafe extern "C-unwind" fn(*const c_char, *const Integer, usize);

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

/// Defines a Fortran interface's handler, and its entry for callers with no Fortran strings.
macro_rules! fortran_handlers {
    ($($interface:ty, $integer:ty: $symbol:literal $xerbla:ident $array:ident;)*) => {$(
        impl Handler for $interface {
            unsafe fn report(routine: &CStr, position: c_int) {
                let handler: Xerbla<$integer> = std::mem::transmute(lookup($symbol, $xerbla as _));
                handler(routine.as_ptr(), &position.into(), routine.count_bytes());
            }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $xerbla(routine: *const c_char, position: *const $integer, length: usize) {
            // Callers in C pass the length as an `int`, whose upper half is undefined.
            complain(std::slice::from_raw_parts(routine.cast(), length as u32 as usize), *position);
        }

        #[unsafe(no_mangle)]
        unsafe extern "C-unwind" fn $array(routine: *const c_char, length: *const $integer, position: *const $integer) {
            let mut name = [b' ' as c_char; 32];
            name.as_mut_ptr().copy_from(routine, (*length).clamp(0, 32) as usize);
            let handler: Xerbla<$integer> = std::mem::transmute(lookup($symbol, $xerbla as _));
            handler(name.as_ptr(), position, name.len());
        }
    )*};
}

fortran_handlers! {
    Fortran, c_int: c"xerbla_" xerbla_ xerbla_array_;
    Fortran64, i64: c"xerbla_64_" xerbla_64_ xerbla_array_64_;
}

impl Handler for Cblas {
    unsafe fn report(routine: &CStr, position: c_int) {
        type Xerbla = unsafe extern "C-unwind" fn(c_int, *const c_char, *const c_char, ...);
        // While this is set, the reference's handlers expect the positions of a transposed call.
        lookup(c"RowMajorStrg", RowMajorStrg.as_ptr() as _).cast::<c_int>().write(0);
        let handler: Xerbla = std::mem::transmute(lookup(c"cblas_xerbla", cblas_xerbla as _));
        handler(position, routine.as_ptr(), c"".as_ptr());
    }
}

/// Ends the program, which has no status to learn from that a result is missing. No handler is asked:
/// they know only of arguments, LAPACK's exits with 0, and others return.
pub fn fail(routine: &CStr, cause: &dyn Display) -> ! {
    print(routine.to_bytes(), cause);
    std::process::exit(1)
}

pub fn print(routine: &[u8], cause: &dyn Display) {
    write_line(format_args!("{}: {cause}", trimmed(routine)));
}

fn complain(routine: &[u8], position: impl Display) {
    write_line(format_args!("argument {position} of {} is not valid", trimmed(routine)));
}

fn trimmed(routine: &[u8]) -> String {
    String::from_utf8_lossy(routine).trim_end_matches([' ', '\0']).to_owned()
}

fn write_line(text: std::fmt::Arguments) {
    // There is nowhere left to report that standard error is closed.
    let _ = writeln!(std::io::stderr(), "xpublas: {text}");
}

#[unsafe(no_mangle)]
static RowMajorStrg: AtomicI32 = AtomicI32::new(0);

#[unsafe(no_mangle)]
static CBLAS_CallFromC: AtomicI32 = AtomicI32::new(0);

#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn cblas_xerbla(
    position: c_int,
    routine: *const c_char,
    _format: *const c_char,
) {
    complain(CStr::from_ptr(routine).to_bytes(), position);
}
