//! What the backends of vendor libraries have in common.

use std::any::Any;
use std::ffi::OsStr;

use xpu_core::{Error, Rect, Result};

/// Finds a backend's own type behind one of core's traits.
pub(crate) fn own<T: Any>(object: &dyn Any) -> Result<&T> {
    object.downcast_ref().ok_or_else(foreign_object)
}

pub(crate) fn foreign_object() -> Error {
    Error::Invalid("this buffer, queue, event or device belongs to another backend".to_owned())
}

/// Opens a vendor library, or gives the loader's reason.
pub(crate) fn open_library(path: impl AsRef<OsStr>) -> Result<libloading::Library, String> {
    // SAFETY: loading runs the library's initialisers; those of a driver that the user installed
    // or named are trusted.
    unsafe { libloading::Library::new(path.as_ref()) }.map_err(|error| {
        let reason = std::error::Error::source(&error).unwrap_or(&error);
        // Only Unix's loaders name the file.
        if cfg!(unix) {
            reason.to_string()
        } else {
            format!("{}: {reason}", path.as_ref().display())
        }
    })
}

/// The text before the first zero.
pub(crate) fn c_text(bytes: &[u8]) -> String {
    let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    String::from_utf8_lossy(text).trim().to_owned()
}

/// `text` for a C function; `what` names it in the error.
pub(crate) fn c_string(text: &str, what: &str) -> Result<std::ffi::CString> {
    std::ffi::CString::new(text).map_err(|_| Error::Invalid(format!("{what} holds a zero byte")))
}

/// The offsets of each row of a box, in its source and in its destination.
pub(crate) fn row_offsets(rect: &Rect) -> impl Iterator<Item = (usize, usize)> {
    let Rect { height, depth, from, to, .. } = *rect;
    (0..depth).flat_map(move |layer| {
        (0..height)
            .map(move |row| (layer * from.layer + row * from.row, layer * to.layer + row * to.row))
    })
}
