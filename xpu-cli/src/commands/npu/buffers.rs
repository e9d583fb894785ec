//! The buffers and the checks of a user's own binary.

use std::path::{Path, PathBuf};

use clap::Args;
use xpu::DType;
use xpu::npu::builder::Streamed;
use xpu::npu::harness::{Buffers, Test, Tolerance, Values};

use crate::failure::Failure;

#[derive(Args)]
#[command(next_help_heading = "Buffers of your own binary or kernel")]
pub struct OwnBuffers {
    /// The kernel's next buffer: in:FILE, out:BYTES[:FILE] or inout:FILE[:FILE]; raw or .npy
    #[arg(long, value_name = "SPEC", value_parser = buffer)]
    pub buffer: Vec<Buffer>,

    /// What the next out or inout buffer must hold after each run; raw or .npy
    #[arg(long, value_name = "FILE", requires = "buffer")]
    expect: Vec<PathBuf>,

    /// The type of the outputs' values, where no .npy tells: u8 to i64, f16, bf16, f32 or f64
    #[arg(long, value_name = "TYPE", requires = "buffer")]
    dtype: Option<DType>,

    /// Accept |a - b| < EPSILON * (|a| + |b|), as mlir-aie's nearly_equal does [default: exact]
    #[arg(long, value_name = "EPSILON", value_parser = tolerance, requires = "expect")]
    tolerance: Option<f64>,

    /// Accept |a - b| < LIMIT as well
    #[arg(long, value_name = "LIMIT", value_parser = tolerance, requires = "expect")]
    absolute_tolerance: Option<f64>,
}

#[derive(Clone)]
pub enum Buffer {
    In(PathBuf),
    Out(usize, Option<PathBuf>),
    InOut(PathBuf, Option<PathBuf>),
}

impl Buffer {
    /// The file that is read, and the one that is written.
    pub fn files(&self) -> [Option<&Path>; 2] {
        match self {
            Self::In(read) => [Some(read), None],
            Self::Out(_, written) => [None, written.as_deref()],
            Self::InOut(read, written) => [Some(read), written.as_deref()],
        }
    }

    pub fn streamed(&self, bytes: usize) -> Streamed {
        match self {
            Self::In(_) => Streamed::In(bytes),
            Self::Out(..) => Streamed::Out(bytes),
            Self::InOut(..) => Streamed::InOut(bytes),
        }
    }

    /// Its size, where a number may stand in place of a file.
    pub fn bytes(&self) -> Result<usize, Failure> {
        match self {
            Self::Out(bytes, _) => Ok(*bytes),
            Self::In(file) | Self::InOut(file, _) => match file.to_string_lossy().parse() {
                Ok(bytes) => Ok(bytes),
                Err(_) => Ok(Values::read(file)?.bytes.len()),
            },
        }
    }
}

pub fn buffer(text: &str) -> Result<Buffer, String> {
    let usage = "expected in:FILE, out:BYTES[:FILE] or inout:FILE[:FILE]";
    let (role, rest) = text.split_once(':').filter(|(_, rest)| !rest.is_empty()).ok_or(usage)?;
    let (first, saved) =
        rest.split_once(':').map_or((rest, None), |(first, file)| (first, Some(file.into())));
    match role.to_lowercase().as_str() {
        "in" => Ok(Buffer::In(rest.into())),
        "out" => Ok(Buffer::Out(
            first.parse().map_err(|_| format!("{first:?} is no number of bytes; {usage}"))?,
            saved,
        )),
        "inout" => Ok(Buffer::InOut(first.into(), saved)),
        _ => Err(usage.to_owned()),
    }
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|value| (0.0..f64::INFINITY).contains(value))
        .ok_or("expected a number, 0 or more")
}

/// A buffer to save after the run.
pub struct Saved {
    index: usize,
    path: PathBuf,
    element: Option<DType>,
}

impl Saved {
    pub fn write(&self, buffers: &Buffers) -> xpu::npu::Result<()> {
        Values { bytes: buffers.bytes(self.index).to_vec(), element: self.element }
            .write(&self.path)
    }
}

impl OwnBuffers {
    pub fn test(&self) -> Result<(Test, Vec<Saved>), Failure> {
        let (mut test, mut saved) = (Test::new(), Vec::new());
        let mut expected_files = self.expect.iter();
        for (index, buffer) in self.buffer.iter().enumerate() {
            let (size, mut element, path) = match buffer {
                Buffer::In(file) => {
                    test = test.input(&Values::read(file)?.bytes);
                    continue;
                }
                Buffer::Out(size, path) => {
                    test = test.output::<u8>(*size);
                    (*size, self.dtype, path)
                }
                Buffer::InOut(file, path) => {
                    let values = Values::read(file)?;
                    test = test.input(&values.bytes);
                    (values.bytes.len(), self.dtype.or(values.element), path)
                }
            };
            if let Some(file) = expected_files.next() {
                let expected = Values::read(file)?;
                element = self.element_of(&expected).or(element);
                let element = self.check_expected(&expected, element, size).map_err(|problem| {
                    Failure::usage(format!("{}, for buffer {index}, {problem}", file.display()))
                })?;
                let tolerance = self.tolerance();
                test = test.check(move |buffers| {
                    buffers.compare_as(element, index, &expected.bytes, tolerance)
                });
            }
            saved.extend(path.clone().map(|path| Saved { index, path, element }));
        }
        match expected_files.next() {
            Some(file) => {
                Err(Failure::usage(format!("no output is left for --expect {}", file.display())))
            }
            None => Ok((test, saved)),
        }
    }

    /// NumPy has no bf16, so people save it as 16-bit integers and name the type apart.
    fn element_of(&self, expected: &Values) -> Option<DType> {
        match (expected.element, self.dtype) {
            (None, _) | (Some(DType::U16 | DType::I16), Some(DType::Bf16)) => self.dtype,
            _ => expected.element,
        }
    }

    fn tolerance(&self) -> Tolerance {
        let tolerance = self.tolerance.map_or(Tolerance::EXACT, Tolerance::relative);
        Tolerance { absolute: self.absolute_tolerance.unwrap_or(tolerance.absolute), ..tolerance }
    }

    fn check_expected(
        &self,
        expected: &Values,
        element: Option<DType>,
        size: usize,
    ) -> Result<DType, String> {
        match element {
            _ if expected.bytes.len() != size => {
                Err(format!("has {} bytes, not {size}", expected.bytes.len()))
            }
            None if self.tolerance() != Tolerance::EXACT => {
                Err("is raw, so a tolerance needs --dtype".into())
            }
            Some(element) if !size.is_multiple_of(element.size()) => {
                Err(format!("has {size} bytes, which is no whole number of {}", element.name()))
            }
            _ => Ok(element.unwrap_or(DType::U8)),
        }
    }
}
