//! C libraries that are loaded at run time.

use std::error::Error;
use std::ffi::{OsStr, OsString};

use libloading::Library;

/// Opens the library that `variable` names if it is set, and else the first of `names` that loads.
pub fn open(variable: &str, names: &[impl AsRef<OsStr>]) -> Result<Library, String> {
    let named = std::env::var_os(variable).filter(|name| !name.is_empty());
    let names = named.map_or_else(|| names.iter().map(OsString::from).collect(), |name| vec![name]);
    let mut reasons = Vec::new();
    for name in names {
        match open_one(&name) {
            Ok(library) => return Ok(library),
            Err(error) => {
                reasons.push(error.source().map_or_else(|| error.to_string(), ToString::to_string))
            }
        }
    }
    Err(reasons.join("; "))
}

fn open_one(name: &OsString) -> Result<Library, libloading::Error> {
    // SAFETY: these libraries have ordinary initialisers. Open MPI's plug-ins need global symbols.
    #[cfg(unix)]
    return unsafe {
        use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
        Library::open(Some(name), RTLD_NOW | RTLD_GLOBAL).map(Into::into)
    };
    // SAFETY: these libraries have ordinary initialisers.
    #[cfg(not(unix))]
    return unsafe { Library::new(name) };
}

/// Declares a table of C functions that each return an `int` status.
#[macro_export]
macro_rules! functions {
    ($visibility:vis struct $table:ident { $($name:ident($($parameter:ty),*);)* }) => {
        #[allow(non_snake_case, reason = "the library's own names")]
        $visibility struct $table {
            $($visibility $name: unsafe extern "C" fn($($parameter),*) -> std::ffi::c_int,)*
        }

        impl $table {
            /// # Safety
            ///
            /// The declared signatures are the library's, and it outlives the table.
            unsafe fn find(library: &libloading::Library) -> Result<Self, String> {
                let missing = |name| format!("the library has no {name}");
                // SAFETY: as the caller promises.
                unsafe {
                    Ok(Self { $($name: *library.get(stringify!($name)).map_err(|_| missing(stringify!($name)))?,)* })
                }
            }
        }
    };
}
pub use crate::functions;
