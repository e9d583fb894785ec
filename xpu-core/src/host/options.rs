use std::num::NonZeroUsize;

use super::{InstructionSet, threads};
use crate::{Error, Result};

const MAX_THREADS: usize = 4096;

/// How work runs on the CPU.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CpuOptions {
    /// How many threads work at once. The default is one for each core that the process may use.
    pub threads: NonZeroUsize,
    /// The default is the best that the processor has.
    pub instruction_set: InstructionSet,
    /// Checks every access of every kernel, slowly, and names the item and index of a bad one.
    pub checked: bool,
}

impl Default for CpuOptions {
    fn default() -> Self {
        Self {
            threads: threads::cores(),
            instruction_set: InstructionSet::detect(),
            checked: false,
        }
    }
}

impl CpuOptions {
    /// The defaults, changed by `XPU_CPU_THREADS` (a count) and `XPU_CPU_MODE` (`checked`,
    /// `baseline`, `neon`, `avx2` or `avx512`).
    pub fn from_environment() -> Result<Self> {
        let mut options = Self::default();
        let invalid = |name, value, expected| Error::Setting { name, value, expected };
        if let Some(value) = variable("XPU_CPU_THREADS") {
            let threads = value.parse().ok().filter(|it: &NonZeroUsize| it.get() <= MAX_THREADS);
            options.threads = threads.ok_or_else(|| {
                invalid("XPU_CPU_THREADS", value, format!("a count from 1 to {MAX_THREADS}"))
            })?;
        }
        if let Some(value) = variable("XPU_CPU_MODE") {
            match value.to_ascii_lowercase().as_str() {
                "checked" => options.checked = true,
                "baseline" => options.instruction_set = InstructionSet::Baseline,
                "neon" => options.instruction_set = InstructionSet::Neon,
                "avx2" => options.instruction_set = InstructionSet::Avx2,
                "avx512" => options.instruction_set = InstructionSet::Avx512,
                _ => {
                    let expected = "checked, baseline, neon, avx2 or avx512".to_owned();
                    return Err(invalid("XPU_CPU_MODE", value, expected));
                }
            }
        }
        Ok(options)
    }
}

fn variable(name: &str) -> Option<String> {
    Some(std::env::var_os(name)?.to_string_lossy().trim().to_owned()).filter(|it| !it.is_empty())
}
