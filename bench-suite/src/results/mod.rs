//! What a run of a suite produces, and its forms as a table, JSON and CSV.

mod compare;
mod csv;
mod limit;
mod picture;
mod record;
mod table;
pub mod units;

use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

pub use compare::{Change, Comparison, ScoreChange, Verdict};
pub use limit::{Bound, Limit, Needs, Score};
pub use picture::Picture;
pub use record::{Phases, Precision, Record, Value};
use serde::{Deserialize, Serialize};
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};
pub(crate) use table::shown_columns;
pub use table::table;

use crate::input::LARGEST_FILE;
use crate::{Error, Peak, Result};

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
    /// The devices' measured limits, where the results or a report needed them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub peaks: Vec<Peak>,
    /// The devices' scores, in a suite that has them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scores: Vec<Score>,
    /// A record for each benchmark and device.
    pub results: Vec<Record>,
}

impl Results {
    /// `records`, as measured just now on this machine.
    pub fn new(records: Vec<Record>) -> Self {
        Self {
            schema: SCHEMA,
            machine: Machine::this_one(),
            peaks: Vec::new(),
            scores: Vec::new(),
            results: records,
        }
    }

    /// Reads a file of the JSON form.
    pub fn read(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            schema: u32,
        }
        let text = xpu::files::read_text(path, LARGEST_FILE).map_err(Error::reading(path))?;
        let malformed = |error: serde_json::Error| {
            let problem = format!("not the output of `xpu bench --json` ({error})");
            Error::malformed(path, format!("line {}", error.line()), problem)
        };
        let Version { schema } = serde_json::from_str(&text).map_err(malformed)?;
        if schema > SCHEMA {
            let problem = format!("this xpu reads up to schema {SCHEMA}; use a newer one");
            return Err(Error::malformed(path, format!("schema {schema}"), problem));
        }
        serde_json::from_str(&text).map_err(malformed)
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
    /// Which ones, as in `0-3,6`, where the system says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_list: Option<String>,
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
            cpu_list: crate::harness::cpu_list(),
            memory: system.total_memory(),
            system: format!("{name}, {}", std::env::consts::ARCH),
            xpu: env!("CARGO_PKG_VERSION").to_owned(),
            unix_time: SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |it| it.as_secs()),
        }
    }
}
