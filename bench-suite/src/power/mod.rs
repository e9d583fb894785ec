//! Energy from a sensor or an external meter. With neither there is a reason, never an estimate.

mod external;
mod lines;
mod nvml;
mod sysfs;
mod watch;

use std::collections::HashMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use xpu::{DeviceInfo, DeviceKind};

/// Where readings come from.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// Each device's own sensor: NVML, RAPL or hwmon.
    Automatic {
        /// Where sysfs is mounted, normally `/sys`.
        sysfs: PathBuf,
    },
    /// The sum of these hwmon files, each a `power*_input`, `power*_average` or `energy*_input`.
    Hwmon(Vec<PathBuf>),
    /// An external meter.
    Meter {
        /// A shell command that prints watts, a reading to a line. It is run again when it ends.
        command: Option<String>,
        /// A file to which readings are appended. The command's output is then ignored.
        file: Option<PathBuf>,
    },
}

impl Default for Source {
    fn default() -> Self {
        Self::Automatic { sysfs: "/sys".into() }
    }
}

/// What a sensor saw while a benchmark ran over and over.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Energy {
    /// The energy of one run, idle power included: the mean watts times the median time.
    pub joules: f64,
    /// The mean power while runs and resets alternated.
    pub mean_watts: f64,
    /// The mean power before the first benchmark.
    pub idle_watts: f64,
    /// The share of the watched time that went on runs rather than resets.
    pub duty: f64,
    /// The sensor, and what it covers.
    pub sensor: String,
    /// The readings, as seconds from the start and watts.
    #[serde(skip)]
    pub samples: Vec<[f64; 2]>,
}

/// Why there is no figure.
type Void = String;

/// One look at a sensor.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Reading {
    /// Nothing new.
    Pending,
    /// The present power.
    Watts(f64),
    /// The energy since the previous look.
    Joules(f64),
}

trait Sensor: Send {
    /// Its name and what it covers.
    fn describe(&self) -> String;

    /// The last thing that it said that was no reading.
    fn passed_over(&self) -> Option<String> {
        None
    }

    /// Returns at once.
    fn read(&mut self) -> Result<Reading, Void>;
}

struct Meter {
    sensor: Box<dyn Sensor>,
    idle_watts: f64,
}

/// The meters of a session, each opened on first use. One that fails is closed for good.
pub(crate) struct Meters {
    source: Source,
    open: HashMap<Option<String>, Result<Meter, Void>>,
}

impl Meters {
    pub fn new(source: Source) -> Self {
        Self { source, open: HashMap::new() }
    }

    /// Opens the meter of `device`, which must be idle.
    pub fn prepare(&mut self, device: &DeviceInfo) {
        self.meter(device);
    }

    /// Repeats `run`, which gives its own seconds, until the sensor has resolved its power.
    ///
    /// The outer error is the run's, and the inner one says why there is no figure.
    pub fn measure(
        &mut self,
        device: &DeviceInfo,
        median_seconds: f64,
        run: &mut dyn FnMut() -> crate::Result<f64>,
    ) -> crate::Result<Result<Energy, Void>> {
        let slot = self.meter(device);
        let meter = match slot {
            Ok(meter) => meter,
            Err(reason) => return Ok(Err(reason.clone())),
        };
        let energy = watch::during(meter.sensor.as_mut(), run)?.map(|watched| Energy {
            joules: watched.mean_watts * median_seconds,
            mean_watts: watched.mean_watts,
            idle_watts: meter.idle_watts,
            duty: watched.duty,
            sensor: meter.sensor.describe(),
            samples: watched.samples,
        });
        if let Err(reason) = &energy {
            *slot = Err(reason.clone());
        }
        Ok(energy)
    }

    fn meter(&mut self, device: &DeviceInfo) -> &mut Result<Meter, Void> {
        let has_own = matches!(self.source, Source::Automatic { .. }) && !is_host(device);
        let key =
            has_own.then(|| device.pci_address.clone().unwrap_or(device.selector.to_string()));
        self.open.entry(key).or_insert_with(|| {
            let mut sensor = open(&self.source, device)?;
            let idle_watts = watch::idle(sensor.as_mut())?.mean_watts;
            Ok(Meter { sensor, idle_watts })
        })
    }
}

fn is_host(device: &DeviceInfo) -> bool {
    matches!(device.kind, DeviceKind::Cpu | DeviceKind::Emulator)
}

fn open(source: &Source, device: &DeviceInfo) -> Result<Box<dyn Sensor>, Void> {
    let sysfs = match source {
        Source::Automatic { sysfs } => sysfs,
        Source::Hwmon(files) => return sysfs::hwmon_files(files),
        Source::Meter { command, file } => return external::open(command.as_deref(), file.clone()),
    };
    let or_else =
        |first: Void, second: Result<_, Void>| second.map_err(|it| format!("{first}; {it}"));
    let found = match &device.pci_address {
        _ if is_host(device) => {
            sysfs::rapl(sysfs).or_else(|first| or_else(first, sysfs::hwmon_of_board(sysfs)))
        }
        Some(address) => nvml::open(address)
            .or_else(|first| or_else(first, sysfs::hwmon_of_card(sysfs, address))),
        None => sysfs::hwmon_of_board(sysfs),
    };
    found.map_err(|reason| format!("{reason}; an external meter can be used with --meter"))
}
