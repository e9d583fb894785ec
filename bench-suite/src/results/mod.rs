//! What a run of a suite produces, and its forms as a table, JSON and CSV.

mod csv;
mod picture;
mod record;
mod table;
pub mod units;

use std::time::{SystemTime, UNIX_EPOCH};

pub use picture::Picture;
pub use record::{Phases, Precision, Record, Value};
use serde::{Deserialize, Serialize};
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};
pub use table::table;

/// The version of the JSON form. Fields may be added within a version, never changed or removed.
pub const SCHEMA: u32 = 1;

/// The document that `--json` prints.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Results {
    /// The [`SCHEMA`] that it follows.
    pub schema: u32,
    /// Where and when it was measured.
    #[serde(default)]
    pub machine: Machine,
    /// A record for each benchmark and device.
    pub results: Vec<Record>,
}

impl Results {
    /// `records`, as measured just now on this machine.
    pub fn new(records: Vec<Record>) -> Self {
        Self { schema: SCHEMA, machine: Machine::this_one(), results: records }
    }
}

/// The host of a measurement. It holds no host or user name, so results can be shared.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Machine {
    /// The processor's name.
    pub cpu: String,
    /// The cores that the process could use.
    pub cores: usize,
    /// Bytes of memory.
    pub memory: u64,
    /// The operating system and architecture.
    pub system: String,
    /// The version of xpu.
    pub xpu: String,
    /// Seconds since 1970.
    pub unix_time: u64,
}

impl Machine {
    fn this_one() -> Self {
        let wanted = RefreshKind::nothing()
            .with_cpu(CpuRefreshKind::nothing())
            .with_memory(MemoryRefreshKind::nothing().with_ram());
        let system = System::new_with_specifics(wanted);
        let name = System::long_os_version().unwrap_or_else(|| std::env::consts::OS.to_owned());
        Self {
            cpu: system.cpus().first().map(|it| it.brand().trim().to_owned()).unwrap_or_default(),
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            memory: system.total_memory(),
            system: format!("{name}, {}", std::env::consts::ARCH),
            xpu: env!("CARGO_PKG_VERSION").to_owned(),
            unix_time: SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |it| it.as_secs()),
        }
    }
}
