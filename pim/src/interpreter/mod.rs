//! The command-level interpreter: it runs any request stream, and is the fast path's reference.
//!
//! Each channel's controller turns requests into commands, and the commands move the channel
//! through its modes and step the program, one burst at a time in scalar arithmetic.

mod block;
mod channel;

use xpu_core::f16;
use xpu_core::host::Executor;

use crate::address::{
    AddressMap, BURST_BYTES, Burst, LANES, Location, burst_of, holds_data, lanes_of,
};
use crate::timing::{self, Command, Cost, Request};
use crate::{Config, Error, Result};
use channel::Channel;

/// A request with the bytes that it carries if it is a write.
pub type Access = (Request, Burst);

/// What a run gave.
#[derive(Debug, Clone)]
pub struct Run {
    /// Its cycles and commands.
    pub cost: Cost,
    /// For each channel, the data of its reads in single-bank mode, with their stream positions.
    pub reads: Vec<Vec<(u64, Burst)>>,
}

/// The banks and registers of every channel. Rows take host memory once they are written.
pub struct Machine {
    config: Config,
    channels: Vec<Channel>,
}

impl Machine {
    /// A machine that is all zeros.
    pub fn new(config: &Config) -> Result<Self> {
        config.check()?;
        let channels = (0..config.channels).map(|_| Channel::new(config.blocks())).collect();
        Ok(Self { config: config.clone(), channels })
    }

    /// Puts `values` at consecutive addresses, at no cost. Zeros complete the last burst.
    pub fn write(&mut self, map: AddressMap, address: u64, values: &[f16]) -> Result<()> {
        for (index, lanes) in values.chunks(LANES).enumerate() {
            self.store(self.locate(map, address, index)?, lanes);
        }
        Ok(())
    }

    /// The `count` values at consecutive addresses, at no cost.
    pub fn read(&self, map: AddressMap, address: u64, count: usize) -> Result<Vec<f16>> {
        self.locate(map, address, count.saturating_sub(1) / LANES)?;
        let mut values = Vec::new();
        for index in 0..count.div_ceil(LANES) {
            values.extend(self.load(self.locate(map, address, index)?));
        }
        values.truncate(count);
        Ok(values)
    }

    /// Runs a stream on each of the first channels, from cycle 0 in single-bank mode with every
    /// bank closed. Banks and registers keep their contents between runs.
    pub fn run(&mut self, streams: &[Vec<Access>]) -> Result<Run> {
        timing::check_channels(&self.config, streams.len())?;
        let channels = self.channels.iter_mut().zip(streams).enumerate();
        let runs = Executor::shared().map(channels, |(number, (channel, stream))| {
            run_channel(&self.config, number, channel, stream)
        });
        let mut whole = Run { cost: Cost::default(), reads: Vec::new() };
        for run in runs {
            let (cost, reads) = run?;
            whole.cost = whole.cost.beside(cost);
            whole.reads.push(reads);
        }
        Ok(whole)
    }

    pub(crate) fn store(&mut self, at: Location, values: &[f16]) {
        let lanes = lanes_of(&burst_of(values));
        self.channels[at.channel].banks.write(at.bank, at.row, at.column, lanes);
    }

    pub(crate) fn load(&self, at: Location) -> [f16; LANES] {
        self.channels[at.channel].banks.read(at.bank, at.row, at.column)
    }

    fn locate(&self, map: AddressMap, start: u64, burst: usize) -> Result<Location> {
        if !start.is_multiple_of(BURST_BYTES as u64) {
            return Err(Error::Shape(format!("the address {start:#X} is not a multiple of 32")));
        }
        let address = start.saturating_add(burst as u64 * BURST_BYTES as u64);
        let location = map.locate(&self.config, address).filter(|it| holds_data(it.row));
        location.ok_or_else(|| Error::Shape(format!("no data is kept at the address {address:#X}")))
    }
}

fn run_channel(
    config: &Config,
    number: usize,
    channel: &mut Channel,
    stream: &[Access],
) -> Result<(Cost, Vec<(u64, Burst)>)> {
    let requests: Vec<_> = stream.iter().map(|&(request, _)| request).collect();
    let (cost, commands) = timing::schedule(config, number, &requests)?;
    let mut reads = Vec::new();
    channel.restart();
    for (_, command) in commands {
        match command {
            Command::Activate { bank, row } => channel.activate(bank, row),
            Command::Precharge { bank, row } => channel.precharge(bank, row),
            Command::Refresh { .. } => {}
            Command::Column { request } => {
                let (access, data) = &stream[request as usize];
                let read = channel.column(*access, data).map_err(|error| Error::Stream {
                    channel: number,
                    request,
                    problem: format!("the program that it steps is illegal at {error}"),
                })?;
                reads.extend(read.map(|lanes| (request, burst_of(&lanes))));
            }
        }
    }
    Ok((cost, reads))
}
