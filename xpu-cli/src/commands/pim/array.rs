//! `f16` arrays in `.npy` files.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use npyz::{NpyHeader, Order, WriterBuilder};
use xpu::{bytemuck, f16};

use super::in_file;
use crate::failure::Failure;
use crate::output;

/// The most elements in a file: as many as the default PIM memory holds.
const MOST_ELEMENTS: u64 = 1 << 32;

pub struct Array {
    path: PathBuf,
    pub shape: Vec<usize>,
    /// Zeroed `u16`s, unlike `f16`s, cost nothing until they are filled.
    bits: Vec<u16>,
}

impl Array {
    /// Reads an array into row-major order.
    pub fn read(path: &Path) -> Result<Self, Failure> {
        Self::try_read(path).map_err(in_file(path))
    }

    fn try_read(path: &Path) -> io::Result<Self> {
        let refuse = |problem: String| Err(io::Error::other(problem));
        let mut file = File::open(path)?;
        let length = Some(file.metadata()?).filter(|it| it.is_file()).map(|it| it.len());
        let header = NpyHeader::from_reader(&xpu::npy::read_header(&mut file)?[..])?;
        let is_big_endian = match header.dtype().descr().trim_matches('\'') {
            "<f2" => false,
            ">f2" => true,
            other => {
                return refuse(format!(
                    "its elements are {other}, and PIM works on float16 (<f2); save `array.astype('float16')`"
                ));
            }
        };
        let count = header.shape().iter().fold(1u64, |count, &extent| count.saturating_mul(extent));
        let most = MOST_ELEMENTS.min(isize::MAX as u64 / 2);
        if count > most || header.shape().iter().any(|&extent| extent > most) {
            return refuse(format!(
                "its shape {:?} is over the limit of {most} elements",
                header.shape()
            ));
        }
        let shape: Vec<_> = header.shape().iter().map(|&extent| extent as usize).collect();
        let (order, mut bits) =
            (header.order(), room(count.min(length.unwrap_or(count)) as usize)?);
        match file.read_exact(bytemuck::cast_slice_mut(&mut bits)) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                return refuse(format!("it ends before the {count} elements of its shape"));
            }
            outcome => outcome?,
        }
        if is_big_endian != cfg!(target_endian = "big") {
            bits.iter_mut().for_each(|it| *it = it.swap_bytes());
        }
        if order == Order::Fortran && count > 0 {
            bits = to_row_major(&bits, &shape)?;
        }
        Ok(Self { path: path.to_owned(), shape, bits })
    }

    pub fn values(&self) -> &[f16] {
        bytemuck::cast_slice(&self.bits)
    }
}

fn room(count: usize) -> io::Result<Vec<u16>> {
    let problem = || format!("there is no memory for {count} elements; split the array");
    bytemuck::try_zeroed_vec(count).map_err(|()| io::Error::other(problem()))
}

/// Reorders elements of which the first index changes fastest.
fn to_row_major(bits: &[u16], shape: &[usize]) -> io::Result<Vec<u16>> {
    let Some((&columns, outer)) = shape.split_last() else { return Ok(bits.to_vec()) };
    let (mut starts, mut stride) = (vec![0], 1);
    for &extent in outer {
        starts = starts
            .iter()
            .flat_map(|start| (0..extent).map(move |it| start + it * stride))
            .collect();
        stride *= extent;
    }
    let mut result = room(bits.len())?;
    // A strip of columns at a time, so that the lines being read stay in the cache.
    for first in (0..columns).step_by(16) {
        for (row, start) in result.chunks_mut(columns).zip(&starts) {
            (first..columns.min(first + 16))
                .for_each(|column| row[column] = bits[start + column * stride]);
        }
    }
    Ok(result)
}

impl fmt::Display for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} has the shape {:?}", self.path.display(), self.shape)
    }
}

pub fn write(path: &Path, shape: &[usize], values: &[f16]) -> Result<(), Failure> {
    let shape: Vec<_> = shape.iter().map(|&extent| extent as u64).collect();
    output::file(path, |out| {
        let options = npyz::WriteOptions::<f16>::new().default_dtype().shape(&shape);
        options.writer(out).write_header_only()?.write_all(bytemuck::cast_slice(values))
    })
}

/// Room for a result, which small inputs can make huge.
pub fn zeros(shape: &[usize]) -> Result<Vec<f16>, Failure> {
    let count = shape.iter().fold(1usize, |count, &extent| count.saturating_mul(extent));
    let mut values = Vec::new();
    if count as u64 > MOST_ELEMENTS || values.try_reserve_exact(count).is_err() {
        return Err(Failure::usage(format!(
            "a result of the shape {shape:?} is too large; split the batch"
        )));
    }
    values.resize(count, f16::ZERO);
    Ok(values)
}
