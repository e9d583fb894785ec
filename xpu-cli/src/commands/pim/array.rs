//! `f16` arrays in `.npy` files.

use std::fmt;
use std::path::{Path, PathBuf};

use xpu::f16;
use xpu::files::npy;

use super::in_file;
use crate::failure::Failure;

/// The most elements in a file: as many as the default PIM memory holds.
const MOST_ELEMENTS: u64 = 1 << 32;

pub struct Array {
    path: PathBuf,
    pub shape: Vec<usize>,
    array: npy::Array,
}

impl Array {
    pub fn read(path: &Path) -> Result<Self, Failure> {
        let array = npy::Array::read(path, 2 * MOST_ELEMENTS).map_err(in_file(path))?;
        array.values::<f16>().map_err(in_file(path))?;
        Ok(Self { path: path.to_owned(), shape: array.shape().to_vec(), array })
    }

    pub fn values(&self) -> &[f16] {
        self.array.values().unwrap_or_default()
    }
}

impl fmt::Display for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} has the shape {:?}", self.path.display(), self.shape)
    }
}

pub fn write(path: &Path, shape: &[usize], values: &[f16]) -> Result<(), Failure> {
    Ok(npy::write(path, shape, values).map_err(xpu_bench::Error::writing(path))?)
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
