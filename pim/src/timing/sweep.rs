//! Plain traffic over consecutive addresses: the host's way of doing an operation.

use std::ops::Range;

use super::{Controller, Cost, Request};
use crate::address::{COLUMNS, data_row};
use crate::{Config, Result};

/// Channels that have had the same requests so far.
struct Alike {
    channels: Range<u64>,
    controller: Controller,
}

/// Reads `reads` bursts from address 0 and, once every channel has finished, writes the next
/// `writes`. Addresses follow [`Scheme8`](crate::address::AddressMap::Scheme8).
pub(crate) fn sweep(config: &Config, reads: u64, writes: u64) -> Result<Cost> {
    let channels = u64::from(config.channels);
    let mut sets = vec![Alike { channels: 0..channels, controller: Controller::new(config, 0) }];
    let mut cost = Cost::default();
    for (bursts, write) in [(0..reads, false), (reads..reads + writes, true)] {
        if bursts.is_empty() {
            continue;
        }
        // Burst `n` is number `n / channels` of channel `n % channels`, so channels differ only
        // in the number at which they start and in whether they have one more at the end.
        let (start, first_early) = (bursts.start / channels, bursts.start % channels);
        let (end, first_short) = (bursts.end / channels, bursts.end % channels);
        let start_of = |set: &Alike| start + u64::from(set.channels.start < first_early);
        split(&mut sets, first_early);
        for set in &mut sets {
            set.controller.idle_until(cost.cycles);
            set.push(config, start_of(set)..end, write);
        }
        split(&mut sets, first_short);
        cost = Cost::default();
        for set in &mut sets {
            if set.channels.start < first_short {
                set.push(config, start_of(set).max(end)..end + 1, write);
            }
            let copies = set.channels.end - set.channels.start;
            cost = cost.beside(set.controller.finish()?.on_channels(copies));
        }
    }
    Ok(cost)
}

/// Makes `channel` the first of a set.
fn split(sets: &mut Vec<Alike>, channel: u64) {
    let is_cut = |set: &&mut Alike| set.channels.start < channel && channel < set.channels.end;
    if let Some(set) = sets.iter_mut().find(is_cut) {
        let rest =
            Alike { channels: channel..set.channels.end, controller: set.controller.clone() };
        set.channels.end = channel;
        sets.push(rest);
    }
}

impl Alike {
    fn push(&mut self, config: &Config, numbers: Range<u64>, write: bool) {
        let banks = config.banks() as u64;
        let (mut bank, mut line) = (numbers.start % banks, (numbers.start / banks) as usize);
        for _ in numbers {
            let (row, column) = (data_row(line / COLUMNS), (line % COLUMNS) as u8);
            self.controller.push(Request { bank: bank as u8, row, column, write, barrier: false });
            bank += 1;
            if bank == banks {
                (bank, line) = (0, line + 1);
            }
        }
    }
}
