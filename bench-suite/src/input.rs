use std::path::{Path, PathBuf};

use xpu::files::table::is_datum;

use crate::{Error, Result};

pub const LARGEST_FILE: u64 = (2 << 30) - 1;

/// The whole of a file, which must be smaller than 2 GiB.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    xpu::files::read_at_most(path, LARGEST_FILE).map_err(Error::reading(path))
}

/// The files that `path` names, one on each line and relative to it, if it is such a list.
pub fn listed_files(path: &Path) -> Option<Vec<PathBuf>> {
    // Looking into a pipe would empty it.
    let text = path.is_file().then(|| xpu::files::read_text(path, 1 << 20).ok())??;
    let names = text.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('#'));
    let files: Vec<_> = names.map(|name| path.with_file_name("").join(name)).collect();
    let is_one_word =
        |line: &str| !line.trim().contains([' ', '\t', ',', ';']) && !is_datum(line.trim());
    (files.first()?.is_file() || text.lines().all(is_one_word)).then_some(files)
}
