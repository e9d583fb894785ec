use std::fmt;
use std::path::PathBuf;

use xpu::Device;

use crate::{Error, Result, Session, Settings};

/// A family of benchmarks, which the command line offers as `xpu bench NAME`.
#[derive(Debug, Clone, Copy)]
pub struct Suite {
    /// Its name.
    pub name: &'static str,
    /// One line on what it measures.
    pub about: &'static str,
    /// The end of its `--help`: its benchmarks, their `--set` keys, and examples.
    pub help: fn() -> String,
    /// Whether it has a benchmark of this name.
    pub has: fn(&str) -> bool,
    /// The parts of a [`Request`] that it reads, beyond names, devices and settings.
    pub flags: &'static [Flag],
    /// What `--against` accepts.
    pub peers: &'static [&'static str],
    /// The device to use when none is named.
    pub default_device: fn() -> xpu::Result<Device>,
    /// Measures what the request asks for. An error means that the request as a whole is refused.
    pub run: fn(&Request, &mut Session) -> Result<()>,
}

/// A command-line option that only some suites take.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Flag {
    /// `--size`, for [`Request::size`].
    Size,
    /// `--input`, for [`Request::inputs`].
    Input,
    /// `--output`, for [`Request::output`].
    Output,
    /// `--ranks`, for [`Request::ranks`].
    Ranks,
}

/// One of a benchmark's three preset sizes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Size {
    /// For tests and slow devices.
    Small,
    /// The usual one.
    #[default]
    Standard,
    /// Enough to fill a large GPU.
    Large,
}

impl Size {
    /// All three, from the smallest.
    pub const ALL: [Self; 3] = [Self::Small, Self::Standard, Self::Large];

    /// This size's entry of `[small, standard, large]`.
    pub fn pick<T: Copy>(self, values: [T; 3]) -> T {
        values[self as usize]
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.pick(["small", "standard", "large"]))
    }
}

/// What a user asks of a suite.
#[derive(Debug, Clone, Default)]
pub struct Request {
    /// The benchmarks to run; none means the suite's usual ones.
    pub names: Vec<String>,
    /// The devices to run each on.
    pub devices: Vec<Device>,
    /// Parameters that replace the size's.
    pub settings: Settings,
    /// The preset size.
    pub size: Size,
    /// Files to read in place of generated inputs.
    pub inputs: Vec<PathBuf>,
    /// A folder for the computed arrays.
    pub output: Option<PathBuf>,
    /// The peer to time beside xpu: one of [`Suite::peers`].
    pub against: Option<String>,
    /// How many ranks take part.
    pub ranks: Option<usize>,
}

impl Request {
    /// The entries of `known` that were named, in any case, or all of them if none was.
    pub fn select<'a, T>(&self, known: &'a [T], name: impl Fn(&T) -> &str) -> Result<Vec<&'a T>> {
        if self.names.is_empty() {
            return Ok(known.iter().collect());
        }
        let find = |wanted: &String| {
            known.iter().find(|entry| is_same_name(name(entry), wanted)).ok_or_else(|| {
                let names = known.iter().map(&name).collect::<Vec<_>>().join(", ");
                Error::Invalid(format!("there is no benchmark `{wanted}`; choose from: {names}"))
            })
        };
        self.names.iter().map(find).collect()
    }
}

/// Whether two names differ at most in case and punctuation.
pub fn is_same_name(a: &str, b: &str) -> bool {
    let letters = |text: &str| text.to_lowercase().replace(['+', '-', '_'], "");
    letters(a) == letters(b)
}
