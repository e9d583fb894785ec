use xpu::{Device, Lend, Queue, Sequence};

use super::{Outputs, Run};
use crate::Result;

/// A run that is always the same launches, with no host step between them.
pub trait Launches {
    /// As [`Run::reset`].
    fn reset(&mut self, _queue: &Queue) -> Result<()> {
        Ok(())
    }

    /// Puts one run on `queue`. It is called once.
    fn enqueue(&mut self, queue: &Queue) -> Result<()>;

    /// Every buffer that those launches use.
    fn buffers(&mut self) -> impl Lend<'_>;

    /// As [`Run::outputs`].
    fn outputs(&mut self) -> Result<Outputs>;

    /// A [`Run`] that records the launches when it first runs, and replays them each time.
    fn recorded<'a>(self, device: &Device) -> Box<dyn Run + 'a>
    where
        Self: Sized + 'a,
    {
        Box::new(Recorded { launches: self, queue: device.queue(), sequence: None })
    }
}

struct Recorded<L> {
    launches: L,
    queue: Queue,
    sequence: Option<Sequence>,
}

impl<L: Launches> Run for Recorded<L> {
    fn reset(&mut self) -> Result<()> {
        self.launches.reset(&self.queue)
    }

    fn run(&mut self) -> Result<()> {
        let sequence = match &mut self.sequence {
            Some(sequence) => sequence,
            none => none.insert(self.queue.record_sequence(|queue| self.launches.enqueue(queue))?),
        };
        Ok(sequence.replay(self.launches.buffers())?)
    }

    fn outputs(&mut self) -> Result<Outputs> {
        self.launches.outputs()
    }
}
