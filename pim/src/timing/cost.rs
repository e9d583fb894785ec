//! Cycles, where they went, and the commands that filled them.

use serde::{Deserialize, Serialize};

use crate::Config;

/// What some traffic cost.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Cost {
    /// The cycle at which the last channel finished.
    pub cycles: u64,
    /// Where that channel's cycles went.
    pub breakdown: Breakdown,
    /// The commands of all channels.
    pub commands: Commands,
}

/// Parts that add up to a channel's cycles.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Breakdown {
    /// Parking, entering and leaving all-bank mode, starting and stopping the program.
    pub mode_switches: u64,
    /// Writing the program, scalars and GEMV inputs to registers.
    pub loads: u64,
    /// Reads that step the program: MACs, other arithmetic and fills.
    pub macs: u64,
    /// Writing results from registers to the banks.
    pub stores: u64,
    /// Plain reads and writes.
    pub transfers: u64,
    /// Waiting for a row to close and the next to open.
    pub row_changes: u64,
    /// Waiting for a refresh.
    pub refresh: u64,
}

impl Breakdown {
    /// Each part with its name.
    pub fn parts(&self) -> [(&'static str, u64); 7] {
        [
            ("mode switches", self.mode_switches),
            ("loads", self.loads),
            ("MACs", self.macs),
            ("stores", self.stores),
            ("transfers", self.transfers),
            ("row changes", self.row_changes),
            ("refresh", self.refresh),
        ]
    }
}

/// Counts of commands. One on all banks reaches one bank of every PIM block.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each field names a command")]
pub struct Commands {
    pub activates: u64,
    pub reads: u64,
    pub writes: u64,
    pub all_bank_activates: u64,
    pub all_bank_reads: u64,
    pub all_bank_writes: u64,
    pub refreshes: u64,
}

impl Commands {
    fn plus(self, other: Self, copies: u64) -> Self {
        Self {
            activates: self.activates + other.activates * copies,
            reads: self.reads + other.reads * copies,
            writes: self.writes + other.writes * copies,
            all_bank_activates: self.all_bank_activates + other.all_bank_activates * copies,
            all_bank_reads: self.all_bank_reads + other.all_bank_reads * copies,
            all_bank_writes: self.all_bank_writes + other.all_bank_writes * copies,
            refreshes: self.refreshes + other.refreshes * copies,
        }
    }
}

// Milliamperes and volts of a plain 128-bit HBM2 channel, from DRAMsim3's HBM2_8Gb_x128.
const VDD: f64 = 1.2;
const IDD0: f64 = 65.0;
const IDD2N: f64 = 40.0;
const IDD3N: f64 = 55.0;
const IDD4R: f64 = 390.0;
const IDD4W: f64 = 500.0;
const IDD5AB: f64 = 250.0;
/// An assumption: the share of a burst's energy spent before its data leaves the bank.
const SPENT_IN_BANK: f64 = 0.25;

impl Cost {
    /// The cost of `count` channels that each do this.
    pub(crate) fn on_channels(self, count: u64) -> Self {
        Self { commands: Commands::default().plus(self.commands, count), ..self }
    }

    /// The cost of this and of `other`, on different channels at the same time.
    pub(crate) fn beside(self, other: Self) -> Self {
        let slowest = if other.cycles > self.cycles { other } else { self };
        Self { commands: self.commands.plus(other.commands, 1), ..slowest }
    }

    /// An uncalibrated estimate of the memory's energy, from command counts and the currents of
    /// plain HBM2. It leaves out arithmetic, in the PIM blocks and in the host.
    pub fn joules(&self, config: &Config) -> f64 {
        let blocks = config.blocks() as f64;
        let count = |single: u64, all_banks: u64, share: f64| {
            single as f64 + all_banks as f64 * blocks * share
        };
        let Commands { activates, reads, writes, refreshes, .. } = self.commands;
        let (ras, rc) = (f64::from(config.t_ras), f64::from(config.t_rc));
        let burst = f64::from(config.burst_length / 2);
        let picocoulombs = count(activates, self.commands.all_bank_activates, 1.0)
            * (IDD0 * rc - IDD3N * ras - IDD2N * (rc - ras))
            + count(reads, self.commands.all_bank_reads, SPENT_IN_BANK) * (IDD4R - IDD3N) * burst
            + count(writes, self.commands.all_bank_writes, SPENT_IN_BANK) * (IDD4W - IDD3N) * burst
            + refreshes as f64 * (IDD5AB - IDD3N) * f64::from(config.t_rfc)
            + self.cycles as f64 * f64::from(config.channels) * IDD3N;
        // A pseudo-channel is half of the channel that the currents describe.
        picocoulombs * VDD / 2.0 * 1e-12
    }
}
