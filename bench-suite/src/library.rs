//! Loading a peer's shared library.

use std::ffi::OsString;
use std::path::PathBuf;

use libloading::Library;

use crate::{Error, Result};

/// Opens the library that `variable` names, or else the first of `candidates`. It stays loaded,
/// since a peer's threads and kernels may outlive any call.
pub(crate) fn open(
    variable: &str,
    candidates: Vec<PathBuf>,
    remedy: &str,
) -> Result<&'static Library> {
    let named = std::env::var_os(variable).filter(|path| !path.is_empty());
    let paths = named
        .map_or_else(|| candidates.into_iter().map(OsString::from).collect(), |path| vec![path]);
    // SAFETY: the user asked for this library to be run.
    let library = paths.iter().find_map(|path| unsafe { Library::new(path.as_os_str()) }.ok());
    library.map(|library| &*Box::leak(Box::new(library))).ok_or_else(|| {
        let wanted = paths.first().map(|path| path.display().to_string()).unwrap_or_default();
        Error::Invalid(format!("cannot load {wanted}; {remedy}, or set {variable} to its path"))
    })
}
