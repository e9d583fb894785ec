//! How long requests take. Nothing here touches data.
//!
//! Each channel has a controller that issues one command a cycle: a refresh step, else the oldest
//! ready row hit, else an activation, else a precharge. Cycles in which it can do nothing are
//! skipped, and channels with equal streams are simulated once.

mod controller;
mod cost;
mod queue;
mod rules;
mod sweep;

use std::collections::HashMap;

use xpu_core::host::Executor;

pub(crate) use controller::Controller;
pub use cost::{Breakdown, Commands, Cost};
pub(crate) use sweep::sweep;

use crate::address::{COLUMNS, ROWS};
use crate::{Config, Error, Result};

/// A read or a write of one burst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Request {
    /// The bank within the channel.
    pub bank: u8,
    /// The row.
    pub row: u16,
    /// The column.
    pub column: u8,
    /// Whether it writes.
    pub write: bool,
    /// Whether it ends a group: it follows every earlier request, and every later one follows it.
    pub barrier: bool,
}

/// A command on a channel's bus.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields are those of a request")]
pub enum Command {
    /// Opens a row.
    Activate { bank: u8, row: u16 },
    /// Closes a row.
    Precharge { bank: u8, row: u16 },
    /// The read or write of the request at this position in the stream.
    Column { request: u64 },
    /// Refreshes a rank.
    Refresh { rank: u32 },
}

/// The cost of any traffic, given as a stream for each of the first channels.
pub fn simulate(config: &Config, streams: &[Vec<Request>]) -> Result<Cost> {
    config.check()?;
    check_channels(config, streams.len())?;
    // A stream's two ends tell most streams apart without hashing all of it.
    let mut alike = HashMap::<_, Vec<usize>>::new();
    let mut distinct: Vec<(usize, u64)> = Vec::new();
    for (channel, stream) in streams.iter().enumerate() {
        let known = alike.entry((stream.len(), stream.first(), stream.last())).or_default();
        if let Some(&index) = known.iter().find(|&&index| streams[distinct[index].0] == *stream) {
            distinct[index].1 += 1;
        } else {
            known.push(distinct.len());
            distinct.push((channel, 1));
        }
    }
    let costs = Executor::shared().map(distinct.into_iter(), |(channel, copies)| {
        let mut controller = Controller::new(config, channel);
        run(&mut controller, config, &streams[channel]).map(|cost| cost.on_channels(copies))
    });
    costs.into_iter().try_fold(Cost::default(), |all, cost| Ok(all.beside(cost?)))
}

/// The cost of one channel's stream, and each command that serves it with its cycle.
pub fn schedule(
    config: &Config,
    channel: usize,
    stream: &[Request],
) -> Result<(Cost, Vec<(u64, Command)>)> {
    config.check()?;
    let mut controller = Controller::new(config, channel);
    controller.log = Some(Vec::new());
    let cost = run(&mut controller, config, stream)?;
    Ok((cost, controller.log.unwrap_or_default()))
}

pub(crate) fn check_channels(config: &Config, streams: usize) -> Result<()> {
    if streams <= config.channels as usize {
        return Ok(());
    }
    Err(Error::Shape(format!("there are {streams} streams for {} channels", config.channels)))
}

fn run(controller: &mut Controller, config: &Config, stream: &[Request]) -> Result<Cost> {
    let banks = config.banks();
    for (position, &request) in (0..).zip(stream) {
        let Request { bank, row, column, .. } = request;
        if usize::from(bank) >= banks || usize::from(row) >= ROWS || usize::from(column) >= COLUMNS
        {
            let problem = format!(
                "bank {bank}, row {row}, column {column} is outside {banks} x {ROWS} x {COLUMNS}"
            );
            return Err(Error::Stream { channel: controller.channel, request: position, problem });
        }
        controller.push(request);
    }
    controller.finish()
}
