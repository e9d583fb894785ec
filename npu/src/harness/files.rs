//! Buffers in files, raw or `.npy`, whose element type is known only at run time.

use std::borrow::Cow;
use std::path::Path;

use xpu_core::{DType, for_dtype};
use xpu_files::npy::{self, Array};

use super::{Buffers, Element, LARGEST_BUFFER, Tolerance, Verdict};
use crate::format::{read_file, write_file};
use crate::{Error, Result};

impl Buffers {
    /// [`compare`](Self::compare), with the expected values as bytes.
    pub fn compare_as(
        &self,
        dtype: DType,
        index: usize,
        expected: &[u8],
        tolerance: Tolerance,
    ) -> Verdict {
        fn compare<T: Element>(
            all: &Buffers,
            index: usize,
            bytes: &[u8],
            within: Tolerance,
        ) -> Verdict {
            all.compare(index, &super::values::<T>(bytes).collect::<Vec<_>>(), within)
        }
        for_dtype!(dtype, compare(self, index, expected, tolerance))
    }
}

/// The content of a buffer.
#[derive(Clone, Debug)]
pub struct Values {
    /// Its bytes, with each value in little-endian order.
    pub bytes: Vec<u8>,
    /// The type of its values, if that is known.
    pub element: Option<DType>,
}

fn is_npy(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy"))
}

/// Whether it holds numbers as text or in an archive.
fn is_other_array(path: &Path, bytes: &[u8]) -> bool {
    let has_numbers = |text: Cow<'_, str>| {
        let last = text.trim_end().lines().next_back().unwrap_or_default();
        last.split([' ', '\t', ',', ';']).any(|word| word.parse::<f64>().is_ok())
    };
    match &*path.extension().unwrap_or_default().to_string_lossy().to_lowercase() {
        "csv" | "tsv" | "txt" => xpu_files::decode_text(bytes).is_ok_and(has_numbers),
        "npz" | "pt" | "xlsx" => bytes.starts_with(b"PK"),
        _ => false,
    }
}

impl Values {
    /// Reads the array in a `.npy` file, or all the bytes of any other.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let bytes = read_file(path, LARGEST_BUFFER + npy::LONGEST_HEADER as u64)?;
        if is_other_array(path, &bytes) {
            return Err(Error::Invalid(format!(
                "{} would be taken byte for byte, not as the numbers that it holds; write them with \
                 `numpy.save`, or name it .bin if its bytes are meant",
                path.display()
            )));
        } else if !is_npy(path) && !bytes.starts_with(npy::MAGIC) {
            return Ok(Self { bytes, element: None });
        }
        let malformed = |reason: &dyn std::fmt::Display| Error::Malformed {
            format: ".npy file",
            reason: format!("{}: {reason}", path.display()),
        };
        let array = Array::from_reader(&bytes[..], LARGEST_BUFFER).map_err(|it| malformed(&it))?;
        drop(bytes);
        if array.was_column_major() {
            return Err(malformed(
                &"it is in Fortran order, which leaves open what order the buffer should have; \
                  save `numpy.ascontiguousarray` of it",
            ));
        }
        Ok(Self { bytes: array.bytes().to_vec(), element: Some(array.dtype()) })
    }

    /// Writes a flat array if the name ends in `.npy`, else the bytes.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        if !is_npy(path) {
            return write_file(path, &self.bytes);
        }
        let whole = self.element.filter(|element| self.bytes.len().is_multiple_of(element.size()));
        let dtype = whole.unwrap_or(DType::U8);
        npy::write_bytes(path, dtype, &[self.bytes.len() / dtype.size()], &self.bytes)
            .map_err(|source| Error::Io { path: path.into(), source })
    }
}
