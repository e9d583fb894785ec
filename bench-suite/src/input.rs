use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use crate::{Error, Result};

const LARGEST_FILE: u64 = (2 << 30) - 1;

/// The whole of a file, which must be smaller than 2 GiB.
pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let read = || {
        let file = File::open(path)?;
        let (mut bytes, mut length) = (Vec::new(), file.metadata()?.len());
        if length <= LARGEST_FILE {
            bytes.try_reserve_exact(length as usize)?;
            length = file.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64;
        }
        if length > LARGEST_FILE {
            return Err(io::Error::other("an input must be smaller than 2 GiB"));
        }
        Ok(bytes)
    };
    read().map_err(Error::reading(path))
}
