//! Buffers in files, raw or `.npy`, whose element type is known only at run time.

use std::io::Write;
use std::path::Path;
use std::str::FromStr;

use half::{bf16, f16};
use npyz::{DType, Endianness, NpyHeader, Order, WriteOptions, WriterBuilder};
use xpu_core::npy::{LONGEST_HEADER, read_header};

use super::{Buffers, Element, LARGEST_BUFFER, Tolerance, Verdict};
use crate::format::{read_file, write_file};
use crate::{Error, Result};

/// The type of a buffer's values, by its Rust name: `u8` to `i64`, `f16`, `bf16`, `f32` or `f64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ElementType(&'static Kind);

#[derive(Debug)]
struct Kind {
    name: &'static str,
    /// NumPy's code. It has no bf16, and saves those of `ml_dtypes` as two raw bytes.
    code: &'static str,
    bytes: usize,
    compare: fn(&Buffers, usize, &[u8], Tolerance) -> Verdict,
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Kind {}

const fn kind<T: Element>(name: &'static str, code: &'static str) -> Kind {
    Kind { name, code, bytes: size_of::<T>(), compare: compare::<T> }
}

fn compare<T: Element>(
    buffers: &Buffers,
    index: usize,
    expected: &[u8],
    tolerance: Tolerance,
) -> Verdict {
    buffers.compare(index, &T::from_bytes(expected).collect::<Vec<_>>(), tolerance)
}

static KINDS: [Kind; 12] = [
    kind::<u8>("u8", "u1"),
    kind::<i8>("i8", "i1"),
    kind::<u16>("u16", "u2"),
    kind::<i16>("i16", "i2"),
    kind::<u32>("u32", "u4"),
    kind::<i32>("i32", "i4"),
    kind::<u64>("u64", "u8"),
    kind::<i64>("i64", "i8"),
    kind::<f16>("f16", "f2"),
    kind::<f32>("f32", "f4"),
    kind::<f64>("f64", "f8"),
    kind::<bf16>("bf16", "V2"),
];

impl ElementType {
    /// Bytes, for a buffer of which nothing more is known.
    pub const U8: Self = Self(&KINDS[0]);

    /// Its name.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// The size of a value.
    pub fn bytes(self) -> usize {
        self.0.bytes
    }

    /// [`Buffers::compare`], with the expected values as bytes.
    pub fn compare(
        self,
        buffers: &Buffers,
        index: usize,
        expected: &[u8],
        tolerance: Tolerance,
    ) -> Verdict {
        (self.0.compare)(buffers, index, expected, tolerance)
    }
}

impl FromStr for ElementType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        KINDS.iter().find(|kind| kind.name.eq_ignore_ascii_case(name.trim())).map(Self).ok_or_else(
            || {
                let known: Vec<_> = KINDS.iter().map(|kind| kind.name).collect();
                Error::Invalid(format!(
                    "there is no element type {name:?}; choose from {}",
                    known.join(", ")
                ))
            },
        )
    }
}

/// The content of a buffer.
#[derive(Clone, Debug)]
pub struct Values {
    /// Its bytes, with each value in little-endian order.
    pub bytes: Vec<u8>,
    /// The type of its values, if that is known.
    pub element: Option<ElementType>,
}

fn is_npy(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy"))
}

impl Values {
    /// Reads the array in a `.npy` file, or all the bytes of any other.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let mut bytes = read_file(path, LARGEST_BUFFER + LONGEST_HEADER as u64)?;
        if !is_npy(path) && !bytes.starts_with(b"\x93NUMPY") {
            return Ok(Self { bytes, element: None });
        }
        let malformed = |reason: String| Error::Malformed {
            format: ".npy file",
            reason: format!("{}: {reason}", path.display()),
        };
        let unreadable = |error: std::io::Error| malformed(error.to_string());
        let start = read_header(&mut &bytes[..]).map_err(unreadable)?;
        let header = NpyHeader::from_reader(&start[..]).map_err(unreadable)?;
        bytes.drain(..start.len());
        let unknown =
            || malformed(format!("its values are {}, not numbers", header.dtype().descr()));
        let DType::Plain(descriptor) = header.dtype() else { return Err(unknown()) };
        let kind = KINDS
            .iter()
            .find(|kind| descriptor.to_string()[1..] == *kind.code)
            .ok_or_else(unknown)?;
        let size =
            header.shape().iter().try_fold(kind.bytes as u64, |size, &axis| size.checked_mul(axis));
        if size != Some(bytes.len() as u64) {
            let (shape, size) = (header.shape(), bytes.len());
            return Err(malformed(format!("{size} bytes of data do not fit its shape, {shape:?}")));
        } else if header.order() == Order::Fortran
            && header.shape().iter().filter(|&&axis| axis > 1).count() > 1
        {
            return Err(malformed(
                "it is in Fortran order, which leaves open what order the buffer \
                                  should have; save `numpy.ascontiguousarray` of it"
                    .into(),
            ));
        } else if descriptor.endianness() == Endianness::Big {
            bytes.chunks_mut(kind.bytes).for_each(<[u8]>::reverse);
        }
        Ok(Self { bytes, element: Some(ElementType(kind)) })
    }

    /// Writes a flat array if the name ends in `.npy`, else the bytes.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        if !is_npy(path) {
            return write_file(path, &self.bytes);
        }
        let whole = self.element.filter(|element| self.bytes.len().is_multiple_of(element.bytes()));
        let kind = whole.unwrap_or(ElementType::U8).0;
        let write = |out: &mut dyn Write| {
            let descriptor = format!("<{}", kind.code).parse().map_err(std::io::Error::other)?;
            let options = WriteOptions::new_header_only().dtype(DType::Plain(descriptor));
            let shape = [(self.bytes.len() / kind.bytes) as u64];
            options.shape(&shape).writer(out).write_header_only()?.write_all(&self.bytes)
        };
        xpu_core::fs::write_atomically(path, write)
            .map_err(|source| Error::Io { path: path.into(), source })
    }
}
