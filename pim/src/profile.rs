//! A record of calls, summed by call and by module.

use serde::{Deserialize, Serialize};

use crate::{Error, Report, Result, Unit};

const SCHEMA: u32 = 1;

/// The calls of a program, in the order in which they finished.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    schema: u32,
    calls: Vec<Call>,
}

/// One call of a profile.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Call {
    /// The [module](crate::Pim::in_module) that made it, or nothing.
    pub module: String,
    /// Its start on a timeline where each call follows the one before.
    pub start_cycle: u64,
    /// The time that the host spent emulating it.
    pub emulation_seconds: f64,
    /// Its costs.
    pub report: Report,
}

impl Call {
    /// Its length on the timeline: all of its cycles, on the unit where it ran.
    pub fn cycles(&self) -> u64 {
        match self.report.ran_on {
            Unit::Pim => self.report.total_cycles,
            Unit::Blas => self.report.host_cycles,
        }
    }
}

/// The sum of some calls.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The module or the operation that they share.
    pub name: String,
    /// How many they are.
    pub calls: u64,
    /// Their length on the timeline.
    pub cycles: u64,
    /// Their kernels' cycles.
    pub pim_cycles: u64,
    /// The host's cycles for the same work.
    pub host_cycles: u64,
    /// The time spent emulating them.
    pub emulation_seconds: f64,
}

impl Default for Profile {
    fn default() -> Self {
        Self { schema: SCHEMA, calls: Vec::new() }
    }
}

impl FromIterator<Report> for Profile {
    fn from_iter<I: IntoIterator<Item = Report>>(reports: I) -> Self {
        let mut profile = Self::default();
        reports.into_iter().for_each(|report| profile.push("", report, 0.0));
        profile
    }
}

impl Profile {
    /// Reads what [`to_json`](Self::to_json) wrote.
    pub fn from_json(text: &str) -> Result<Self> {
        let profile: Self = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| Error::Syntax(format!("not a PIM profile: {error}")))?;
        if profile.schema != SCHEMA {
            return Err(Error::key(
                "schema",
                format!("is {}; this xpu reads {SCHEMA}", profile.schema),
            ));
        }
        Ok(profile)
    }

    /// The profile as JSON, for `xpu pim profile`.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// Adds a call at the end of the timeline.
    pub fn push(&mut self, module: &str, report: Report, emulation_seconds: f64) {
        let start_cycle = self.cycles();
        self.calls.push(Call { module: module.to_owned(), start_cycle, emulation_seconds, report });
    }

    /// Its calls.
    pub fn calls(&self) -> &[Call] {
        &self.calls
    }

    /// The length of the timeline.
    pub fn cycles(&self) -> u64 {
        self.calls.last().map_or(0, |call| call.start_cycle.saturating_add(call.cycles()))
    }

    /// A sum for each module, in order of appearance.
    pub fn by_module(&self) -> Vec<Summary> {
        self.summed(|call| call.module.clone())
    }

    /// A sum for each operation and shape, in order of appearance.
    pub fn by_operation(&self) -> Vec<Summary> {
        self.summed(|call| call.report.operation.to_string())
    }

    fn summed(&self, name_of: impl Fn(&Call) -> String) -> Vec<Summary> {
        let (mut sums, mut places) = (Vec::new(), std::collections::HashMap::new());
        for call in &self.calls {
            let place = *places.entry(name_of(call)).or_insert_with_key(|name| {
                sums.push(Summary { name: name.clone(), ..Summary::default() });
                sums.len() - 1
            });
            let sum = &mut sums[place];
            sum.calls += 1;
            sum.cycles = sum.cycles.saturating_add(call.cycles());
            sum.pim_cycles = sum.pim_cycles.saturating_add(call.report.pim_cycles);
            sum.host_cycles = sum.host_cycles.saturating_add(call.report.host_cycles);
            sum.emulation_seconds += call.emulation_seconds;
        }
        sums
    }
}
