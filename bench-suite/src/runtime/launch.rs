//! The cost of a launch that has almost nothing to do.

use xpu::prelude::*;
use xpu::{Buffer, Queue, Sequence};

use super::Trial;
use crate::{Result, Workload, verify};

pub(super) const ITEMS: usize = 256;

#[kernel]
fn increment(_item: Item, counter: &mut u32) {
    *counter += 1;
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Manner {
    InARow,
    WithWaits,
    Replayed,
}

struct Launches {
    queue: Queue,
    counters: Buffer<u32>,
    count: u32,
    manner: Manner,
    sequence: Option<Sequence>,
}

pub(super) fn in_a_row(trial: &mut Trial<'_>) {
    measure(trial, Manner::InARow);
}

pub(super) fn with_waits(trial: &mut Trial<'_>) {
    measure(trial, Manner::WithWaits);
}

pub(super) fn replayed(trial: &mut Trial<'_>) {
    measure(trial, Manner::Replayed);
}

fn measure(trial: &mut Trial<'_>, manner: Manner) {
    let (device, count) = (trial.device, trial.launches);
    let case = trial.case().param("launches", count).operations(count);
    #[cfg(feature = "cudarc")]
    let case = trial.with_cudarc(case, move |peer| peer.launches(count, manner));
    trial.session.measure(case, || {
        let (queue, mut counters) = (device.queue(), device.zeros(ITEMS)?);
        let record = || {
            queue.record_sequence(|queue| {
                (0..count).try_for_each(|_| increment::launch(queue, ITEMS, &mut counters))
            })
        };
        let sequence = (manner == Manner::Replayed).then(record).transpose()?;
        Ok(Launches { queue, counters, count, manner, sequence })
    });
}

impl Workload for Launches {
    fn reset(&mut self) -> Result<()> {
        Ok(self.queue.fill(&mut self.counters, 0)?)
    }

    fn run(&mut self) -> Result<()> {
        if let Some(sequence) = &self.sequence {
            return Ok(sequence.replay(&mut self.counters)?);
        }
        for _ in 0..self.count {
            increment::launch(&self.queue, ITEMS, &mut self.counters)?;
            if self.manner == Manner::WithWaits {
                self.queue.finish()?;
            }
        }
        Ok(())
    }

    fn verify(&mut self) -> Result<()> {
        verify::equal("counters", &self.counters.to_vec()?, &[self.count; ITEMS])
    }
}
