//! NumPy's `.npy` files, of every [`DType`].
//!
//! ```
//! use xpu_files::npy::{self, Array};
//!
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("x.npy");
//! npy::write(&path, &[2, 2], &[1.0f32, 2.0, 3.0, 4.0])?;
//! let array = Array::read(&path, 1 << 30)?;
//! assert_eq!((array.shape(), array.values::<f32>()?), (&[2, 2][..], &[1.0, 2.0, 3.0, 4.0][..]));
//! # Ok::<(), std::io::Error>(())
//! ```

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use npyz::{Endianness, NpyHeader, Order, WriteOptions, WriterBuilder};
use xpu_core::{DType, Element};

use crate::invalid;

/// How every `.npy` file begins.
pub const MAGIC: &[u8] = b"\x93NUMPY";
/// The longest header that is read.
pub const LONGEST_HEADER: usize = 4096;

/// An array in row-major order and in this machine's byte order, however its file held it.
#[derive(Clone, Debug)]
pub struct Array {
    dtype: DType,
    shape: Vec<usize>,
    was_column_major: bool,
    /// Aligned for every element, and so up to 7 bytes longer than they are.
    words: Vec<u64>,
}

impl Array {
    /// Reads a file or a pipe whose elements take at most `limit` bytes.
    pub fn read(path: impl AsRef<Path>, limit: u64) -> io::Result<Self> {
        Self::from_reader(File::open(path)?, limit)
    }

    /// The same, from anywhere.
    ///
    /// # Errors
    ///
    /// Unless `file` holds exactly one array of numbers, within the limit.
    pub fn from_reader(mut file: impl Read, limit: u64) -> io::Result<Self> {
        let header = NpyHeader::from_reader(&read_header(&mut file)?[..])?;
        let descriptor = header.dtype().descr();
        let is_named =
            |dtype: &DType| descriptor.trim_matches('\'').get(1..) == Some(&code(*dtype));
        let (Some(dtype), npyz::DType::Plain(stored)) =
            (DType::ALL.into_iter().find(is_named), header.dtype())
        else {
            return Err(invalid(format!("its elements are {descriptor}, not numbers")));
        };
        let shape = header.shape();
        let most = limit.min(isize::MAX as u64);
        let size = shape.iter().fold(dtype.size() as u64, |size, &it| size.saturating_mul(it));
        if size > most || shape.iter().any(|&extent| extent > most) {
            return Err(invalid(format!("its shape {shape:?} is over the limit of {most} bytes")));
        }
        let mut array = Self::zeros(dtype, shape.iter().map(|&it| it as usize).collect())?;
        file.read_exact(array.bytes_mut()).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => {
                invalid(format!("it ends before its shape {shape:?} is full"))
            }
            _ => error,
        })?;
        if file.read(&mut [0])? > 0 {
            return Err(invalid(format!("it goes on after its shape {shape:?}; save one array")));
        }
        if (stored.endianness() == Endianness::Big) != cfg!(target_endian = "big") {
            array.bytes_mut().chunks_mut(dtype.real().size()).for_each(<[u8]>::reverse);
        }
        let has_one_order = size == 0 || shape.iter().filter(|&&extent| extent > 1).count() < 2;
        if header.order() == Order::C || has_one_order {
            return Ok(array);
        }
        let mut by_rows =
            Self { was_column_major: true, ..Self::zeros(dtype, array.shape.clone())? };
        xpu_core::for_dtype!(dtype, transpose(&array, by_rows.bytes_mut()));
        Ok(by_rows)
    }

    /// Zeroed memory costs nothing until it is filled, so a header's claim alone takes none.
    fn zeros(dtype: DType, shape: Vec<usize>) -> io::Result<Self> {
        let size = dtype.size() * shape.iter().product::<usize>();
        let words = bytemuck::try_zeroed_vec(size.div_ceil(8))
            .map_err(|()| io::Error::other(format!("there is no memory for its {size} bytes")))?;
        Ok(Self { dtype, shape, was_column_major: false, words })
    }

    /// The type of its elements.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// Its extent along each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Whether the file was in Fortran order, so that its elements lay otherwise than they do here.
    pub fn was_column_major(&self) -> bool {
        self.was_column_major
    }

    /// The bytes of its elements.
    pub fn bytes(&self) -> &[u8] {
        let size = self.dtype.size() * self.shape.iter().product::<usize>();
        &bytemuck::cast_slice(&self.words)[..size]
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        let size = self.bytes().len();
        &mut bytemuck::cast_slice_mut(&mut self.words)[..size]
    }

    /// Its elements, or an error if they are not `T`.
    pub fn values<T: Element>(&self) -> io::Result<&[T]> {
        if self.dtype != T::DTYPE {
            let (found, wanted) = (self.dtype, T::DTYPE);
            return Err(invalid(format!(
                "its elements are {found}, not {wanted}; save `array.astype('{}')`",
                code(wanted)
            )));
        }
        Ok(bytemuck::cast_slice(self.bytes()))
    }
}

/// Writes `values`, which lie in row-major order, whole or not at all.
pub fn write<T: Element>(path: impl AsRef<Path>, shape: &[usize], values: &[T]) -> io::Result<()> {
    write_bytes(path, T::DTYPE, shape, bytemuck::cast_slice(values))
}

/// [`write()`], for a type that is known only at run time. Fails if `bytes` do not fill the shape.
pub fn write_bytes(
    path: impl AsRef<Path>,
    dtype: DType,
    shape: &[usize],
    bytes: &[u8],
) -> io::Result<()> {
    if shape.iter().try_fold(dtype.size(), |size, &it| size.checked_mul(it)) != Some(bytes.len()) {
        return Err(invalid(format!("{} bytes are not {shape:?} of {dtype}", bytes.len())));
    }
    let order = if cfg!(target_endian = "big") { '>' } else { '<' };
    let descriptor = format!("{order}{}", code(dtype)).parse().map_err(io::Error::other)?;
    let shape: Vec<_> = shape.iter().map(|&extent| extent as u64).collect();
    crate::write_atomically(path, |out| {
        let options = WriteOptions::new_header_only().dtype(npyz::DType::Plain(descriptor));
        options.shape(&shape).writer(out).write_header_only()?.write_all(bytes)
    })
}

/// NumPy's name. It has no bf16, and saves those of `ml_dtypes` as two raw bytes.
fn code(dtype: DType) -> String {
    let kind = match dtype {
        DType::Bf16 => "V",
        _ => &dtype.name()[..1],
    };
    format!("{kind}{}", dtype.size())
}

/// Reorders elements of which the first index changes fastest.
fn transpose<T: Element>(array: &Array, result: &mut [u8]) {
    let values: &[T] = bytemuck::cast_slice(array.bytes());
    let result: &mut [T] = bytemuck::cast_slice_mut(result);
    let Some((&columns, outer)) = array.shape.split_last() else { return };
    let mut starts = vec![0];
    for &extent in outer {
        let stride = starts.len();
        starts = starts.iter().flat_map(|at| (0..extent).map(move |it| at + it * stride)).collect();
    }
    // A strip of columns at a time, so that the lines being read stay in the cache.
    for first in (0..columns).step_by(16) {
        for (row, start) in result.chunks_mut(columns).zip(&starts) {
            for column in first..columns.min(first + 16) {
                row[column] = values[start + column * starts.len()];
            }
        }
    }
}

/// Reads a `.npy` file up to its data, unless the header is long, nested or vast in shape.
///
/// Parse only what this returns: `npyz` allocates any length that a header claims, takes
/// exponential time on nested brackets, and overflows on a vast shape. A real array has none of them.
fn read_header(file: &mut impl Read) -> io::Result<Vec<u8>> {
    let refuse = |reason| Err(invalid(reason));
    let mut header = Vec::new();
    file.take(12).read_to_end(&mut header)?;
    let end = match header.strip_prefix(MAGIC) {
        None => return refuse("it is not a .npy file; write it with `numpy.save`"),
        Some(&[1, _, a, b, _, _]) => 10 + usize::from(u16::from_le_bytes([a, b])),
        Some(&[_, _, a, b, 0, 0]) => 12 + usize::from(u16::from_le_bytes([a, b])),
        Some(_) => usize::MAX,
    };
    file.take(end.min(LONGEST_HEADER).saturating_sub(12) as u64).read_to_end(&mut header)?;
    if header.len() != end || header[10..].iter().filter(|byte| b"{[(".contains(byte)).count() > 4 {
        return refuse("its header is cut short, or not that of an array of numbers");
    }
    let shape = header[10..].rsplit(|&byte| byte == b'(').next().unwrap_or_default();
    let extents =
        shape.split(|byte| !byte.is_ascii_digit()).filter_map(|it| str::from_utf8(it).ok());
    let mut extents = extents.filter_map(|it| it.parse::<u128>().ok());
    let count = extents.try_fold(1u128, |count, extent| count.checked_mul(extent.max(1)));
    if count.is_none_or(|count| count > u64::MAX.into()) {
        return refuse("its shape is over the limit of 2^64 elements");
    }
    Ok(header)
}

#[cfg(test)]
mod tests {
    use xpu_core::c32;

    use super::*;

    fn file(descriptor: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
        let text = format!(
            "{{'descr': '{descriptor}', 'fortran_order': {fortran}, 'shape': ({shape})}}\n"
        );
        [MAGIC, &[1, 0], &(text.len() as u16).to_le_bytes(), text.as_bytes(), data].concat()
    }

    fn read(bytes: &[u8]) -> io::Result<Array> {
        Array::from_reader(bytes, 1 << 20)
    }

    #[test]
    fn every_type_comes_back_as_it_was_written() {
        let path = tempfile::NamedTempFile::new().unwrap();
        let bytes: Vec<u8> = (0..48).collect();
        for dtype in DType::ALL {
            let shape = [3, 16 / dtype.size()];
            write_bytes(&path, dtype, &shape, &bytes).unwrap();
            let array = Array::read(&path, 48).unwrap();
            assert_eq!(
                (array.dtype(), array.shape(), array.bytes()),
                (dtype, &shape[..], &bytes[..])
            );
        }
        assert!(write(&path, &[2], &[1u8]).is_err());
    }

    #[test]
    fn fortran_order_and_big_endian_parts_are_put_right() {
        let by_columns = [0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11].map(i16::to_be_bytes).concat();
        let array = read(&file(">i2", "True", "2, 3, 2", &by_columns)).unwrap();
        assert!(
            array.values::<i16>().unwrap().iter().copied().eq(0..12) && array.was_column_major()
        );
        let complex =
            read(&file(">c8", "True", "1,", &[1.0, 2.0].map(f32::to_be_bytes).concat())).unwrap();
        assert_eq!(complex.values::<c32>().unwrap(), [c32::new(1.0, 2.0)]);
        assert!(complex.values::<f64>().is_err() && !complex.was_column_major());
        assert!(read(&file("<f8", "True", "0, 3, 3", &[])).unwrap().bytes().is_empty());
    }

    #[test]
    fn all_but_one_whole_array_of_numbers_is_refused() {
        let whole = file("<f2", "False", "2,", b"data");
        assert!(read(&whole).is_ok() && (0..whole.len()).all(|end| read(&whole[..end]).is_err()));
        for bytes in [
            whole.repeat(2),
            file("<U1", "False", "1,", b"data"),
            file("<f2", &format!("{}1{}", "{".repeat(40), "}".repeat(40)), "2,", b"data"),
            b"\x93NUMPY\x02\x00\xff\xff\xff\xff{}".to_vec(),
            file("<f2", "False", "0, 99999999999, 99999999999", &[]),
            file("<f2", "False", "9999999,", &[]),
            file("<f2", "False", &format!("2,{}", " ".repeat(LONGEST_HEADER)), b"data"),
        ] {
            assert!(read(&bytes).is_err());
        }
    }
}
