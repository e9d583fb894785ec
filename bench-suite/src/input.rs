use std::path::Path;

use crate::{Error, Result};

pub const LARGEST_FILE: u64 = (2 << 30) - 1;

/// The whole of a file, which must be smaller than 2 GiB.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    xpu::files::read_at_most(path, LARGEST_FILE).map_err(Error::reading(path))
}
