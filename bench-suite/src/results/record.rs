use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Limit, Needs, Picture};
use crate::power::Energy;

/// The outcome of one benchmark on one device. One that is not verified has no times.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// The suite.
    pub suite: String,
    /// The benchmark.
    pub name: String,
    /// The device's selector.
    pub device: String,
    /// The device's product name.
    pub device_name: String,
    /// Its driver and version.
    pub driver: String,
    /// The CPU device's threads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub threads: Option<usize>,
    /// Whether the times are an emulator's, which say nothing of the hardware that it models.
    pub emulated: bool,
    /// The precision of the arithmetic; none for integer work.
    pub precision: Option<Precision>,
    /// Sizes and other parameters, by their `--set` keys.
    pub params: BTreeMap<String, Value>,
    /// Whether it ran and its results are right.
    pub verified: bool,
    /// Why it is not verified.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Whether that error lies in the request or its files.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub bad_input: bool,
    /// The number of timed runs.
    pub iterations: usize,
    /// From inputs on the device to results on the device, with every host step and wait between.
    pub median_seconds: Option<f64>,
    /// The fastest run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_seconds: Option<f64>,
    /// The first and third quartiles.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quartile_seconds: Option<[f64; 2]>,
    /// The median on the device's own clock, which leaves out the host's last wait.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device_seconds: Option<f64>,
    /// The other implementation that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peer: Option<String>,
    /// Its median.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peer_seconds: Option<f64>,
    /// The bytes that a run must move.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<f64>,
    /// The floating-point operations in a run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flops: Option<f64>,
    /// What else a run needs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub needs: Option<Needs>,
    /// What bounds it, and how near it comes to that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<Limit>,
    /// What a power sensor saw.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub energy: Option<Energy>,
    /// The time spent outside the timed runs.
    pub phases: Phases,
    /// A suite's own figures, such as modelled cycles. Each is a column of the table.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub metrics: BTreeMap<String, Value>,
    /// What a reader should know.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// Results that are pictures, for the report.
    #[serde(skip)]
    pub pictures: Vec<Picture>,
}

impl Record {
    /// Adds a figure of the suite's own.
    pub fn metric(&mut self, name: &str, value: impl Into<Value>) {
        self.metrics.insert(name.to_owned(), value.into());
    }

    /// Bytes moved in a second.
    pub fn bandwidth(&self) -> Option<f64> {
        Some(self.bytes? / self.median_seconds?)
    }

    /// Floating-point operations in a second.
    pub fn flop_rate(&self) -> Option<f64> {
        Some(self.flops? / self.median_seconds?)
    }

    /// The operations in a run: its `flops`, or else those on integers.
    pub fn operations(&self) -> Option<f64> {
        self.flops.or(self.needs.map(|it| it.integer_operations).filter(|&it| it > 0.0))
    }

    /// How many times as fast as the peer it is.
    pub fn speedup(&self) -> Option<f64> {
        Some(self.peer_seconds? / self.median_seconds?)
    }

    /// The benchmark, the device and the error, if it failed.
    pub fn failure(&self) -> Option<String> {
        Some(format!("{} on {}: {}", self.name, self.device, self.error.as_ref()?))
    }

    /// The parameters, as in `n=512 steps=2`.
    pub fn params_text(&self) -> String {
        let pairs = self.params.iter().map(|(key, value)| format!("{key}={value}"));
        pairs.collect::<Vec<_>>().join(" ")
    }
}

/// The steps that are timed once and kept out of the median.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Phases {
    /// Reading or generating the inputs, and set-up on the host such as building an index.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load_seconds: Option<f64>,
    /// Allocating on the device and copying the inputs there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upload_seconds: Option<f64>,
    /// The first run, which compiles the kernels.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_run_seconds: Option<f64>,
    /// Copying the results to the host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub download_seconds: Option<f64>,
    /// Checking them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verify_seconds: Option<f64>,
}

/// The floating-point type in which a benchmark computes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "the names are the types'")]
pub enum Precision {
    F16,
    Bf16,
    Tf32,
    F32,
    F64,
}

impl Precision {
    /// Its name, as in `f32`.
    pub fn name(self) -> &'static str {
        ["f16", "bf16", "tf32", "f32", "f64"][self as usize]
    }
}

/// A parameter or a metric.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Value {
    /// A whole number.
    Count(u64),
    /// Any other number.
    Real(f64),
    /// A word or a file's name.
    Text(String),
}

macro_rules! value_from {
    ($($type:ty => $convert:expr),* $(,)?) => {$(
        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                $convert(value)
            }
        }
    )*};
}

value_from! {
    u64 => Self::Count,
    u32 => |value: u32| Self::Count(value.into()),
    usize => |value| Self::Count(value as u64),
    i32 => |value: i32| u64::try_from(value).map_or(Self::Real(value.into()), Self::Count),
    f64 => Self::Real,
    String => Self::Text,
    &str => |value: &str| Self::Text(value.to_owned()),
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => count.fmt(f),
            Self::Real(real) => real.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}
