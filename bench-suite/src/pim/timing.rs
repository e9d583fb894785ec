//! Timing without data. No run reuses what another simulated.

use xpu::pim::timing::{Cost, Request, schedule, simulate};
use xpu::pim::{Config, Estimator, Operation};

use super::lengths;
use crate::{Record, Result, Workload, verify};

/// The cycles of a PIM kernel.
pub(super) struct Kernel {
    operation: Operation,
    published_cycles: Option<u64>,
    cost: Cost,
}

impl Kernel {
    pub(super) fn new(operation: Operation, published_cycles: Option<u64>) -> Self {
        Self { operation, published_cycles, cost: Cost::default() }
    }
}

impl Workload for Kernel {
    fn run(&mut self) -> Result<()> {
        self.cost = Estimator::new(Config::default())?.kernel(self.operation)?;
        Ok(())
    }

    fn verify(&mut self) -> Result<()> {
        let Cost { cycles, commands, .. } = self.cost;
        if let Some(published) = self.published_cycles {
            return verify::equal("cycles", &[cycles], &[published]);
        }
        // Each read gives 8 blocks 16 values, and one of the 64 channels does one in 4 cycles.
        let (reads, elements) = (commands.all_bank_reads, lengths(self.operation)[0] as u64);
        verify::that(reads * 128 >= elements && cycles >= reads / 64 * 4, || {
            format!("{reads} reads in {cycles} cycles cannot cover {elements} elements")
        })
    }

    fn annotate(&mut self, record: &mut Record) -> Result<()> {
        record.metric("cycles", self.cost.cycles);
        Ok(())
    }
}

/// As many plain requests as the host needs for an operation, with no two channels alike.
pub(super) struct Traffic {
    streams: Vec<Vec<Request>>,
    cost: Cost,
}

impl Traffic {
    pub(super) fn new(operation: Operation, is_random: bool) -> Self {
        let [first, second, writes] = lengths(operation).map(|elements| elements.div_ceil(16 * 64));
        let (reads, mut random) = (first + second, fastrand::Rng::with_seed(1));
        let mut request = |channel: usize, index: usize| {
            let (burst, write) = match is_random {
                true => (random.usize(..1 << 21), random.u8(..3) == 0),
                false => (index + 512 * channel, index >= reads),
            };
            let (bank, column, row) =
                ((burst % 16) as u8, (burst / 16 % 32) as u8, (burst / 512) as u16);
            Request { bank, row, column, write, barrier: false }
        };
        let streams =
            (0..64).map(|channel| (0..reads + writes).map(|it| request(channel, it)).collect());
        Self { streams: streams.collect(), cost: Cost::default() }
    }

    fn requests(&self) -> u64 {
        self.streams.iter().map(|stream| stream.len() as u64).sum()
    }
}

impl Workload for Traffic {
    fn run(&mut self) -> Result<()> {
        self.cost = simulate(&Config::default(), &self.streams)?;
        Ok(())
    }

    fn verify(&mut self) -> Result<()> {
        let Cost { cycles, commands, .. } = self.cost;
        verify::equal("requests served", &[commands.reads + commands.writes], &[self.requests()])?;
        let alone = schedule(&Config::default(), 0, &self.streams[0])?.0.cycles;
        verify::that(cycles >= alone && alone >= 2 * self.streams[0].len() as u64, || {
            format!(
                "{cycles} cycles, of which channel 0 takes {alone}, are fewer than the bus allows"
            )
        })
    }

    fn annotate(&mut self, record: &mut Record) -> Result<()> {
        record.metric("cycles", self.cost.cycles);
        record.metric("requests", self.requests());
        Ok(())
    }
}
