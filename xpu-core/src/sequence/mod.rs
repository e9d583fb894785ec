//! Launches and copies that are recorded once and replayed many times.

mod bystanders;
mod command;
mod lend;
pub(crate) mod recorder;
mod scratch;
mod temporaries;

use std::fmt;
use std::sync::atomic::Ordering;

use bystanders::Bystanders;
use command::{Command, OwnedRegion};
pub use lend::{Lend, Loans};
use parking_lot::Mutex;
pub use recorder::refuse_while_recording;
use recorder::{Recording, Tape};
pub use scratch::Scratch;
use temporaries::Temporaries;

use crate::allocation::Access;
use crate::backend::{GraphBackend, QueueBackend};
use crate::{Error, Queue, Result};

/// Recorded work, from [`Queue::record_sequence`].
///
/// CUDA and HIP replay it as one graph, at a fraction of the cost of its launches. Elsewhere a
/// replay skips only their checks. It keeps its buffers' memory for as long as it lives.
pub struct Sequence {
    graph: Option<Box<dyn GraphBackend>>,
    commands: Vec<Command>,
    /// All that the commands touch, in as few regions as can say it.
    footprint: Vec<OwnedRegion>,
    /// The part of that which a replay must be lent.
    borrowed: Vec<OwnedRegion>,
    /// Makes replays take turns, if they write memory for which no loan does that.
    turn: Option<Mutex<()>>,
    bystanders: Bystanders,
    may_fault: bool,
    queue: Queue,
}

impl Queue {
    /// Records what `enqueue` puts on this queue, and runs none of it.
    ///
    /// Launches, fills, copies between buffers, the primitives and the BLAS can be recorded, through
    /// the queue that `enqueue` is given or, on this thread, through any clone of this one. Scalars
    /// keep the values that they had. A buffer that `enqueue` makes and drops belongs to the sequence,
    /// and starts each replay with the contents that it was made with.
    ///
    /// # Errors
    ///
    /// Those of `enqueue`. In it, all that would run once instead of at each replay fails: host
    /// slices, downloads, events, waits, other queues' work, PIM operations and collectives. So does
    /// a recording during which another thread ran work on its buffers.
    ///
    /// ```
    /// # use xpu_core::{Backend, Device, DeviceInfo, host::HostDevice};
    /// # let memory = HostDevice::without_kernels(Backend::Cpu);
    /// # let device = Device::new(DeviceInfo::in_host_memory(Backend::Cpu, "memory"), memory)?;
    /// let (mut input, mut output) = (device.zeros::<u32>(2)?, device.zeros(2)?);
    /// let sequence = device.queue().record_sequence(|queue| queue.copy(&input, &mut output))?;
    /// device.queue().copy(&[1, 2], &mut input)?;
    /// sequence.replay((&input, &mut output))?;
    /// assert_eq!(output.to_vec()?, [1, 2]);
    /// # Ok::<(), xpu_core::Error>(())
    /// ```
    pub fn record_sequence<E: From<Error>>(
        &self,
        enqueue: impl FnOnce(&Self) -> Result<(), E>,
    ) -> Result<Sequence, E> {
        if self.recorder.is_some() {
            self.refuse_recording("another recording")?;
        }
        refuse_while_recording("another recording")?;
        let recording = Recording::start(self);
        let recorder = recording.0.clone();
        enqueue(&Self { recorder: Some(recorder.clone()), ..self.clone() })?;
        let may_fault = recorder.may_fault.load(Ordering::Relaxed);
        Ok(Sequence::new(self, recording.end(), may_fault)?)
    }
}

impl Sequence {
    fn new(queue: &Queue, tape: Tape, may_fault: bool) -> Result<Self> {
        let Tape { commands, made, spare, bystanders } = tape;
        drop(spare);
        let device = queue.device.selector();
        let _span = tracing::debug_span!("record", %device, commands = commands.len()).entered();
        let mut temporaries = Temporaries::of(&commands);
        let commands: Vec<_> = temporaries.restoring(&made)?.into_iter().chain(commands).collect();
        let footprint = command::footprint(&commands);
        bystanders.check(footprint.iter().map(OwnedRegion::borrow))?;
        let mut borrowed = footprint.clone();
        borrowed.retain(|region| !temporaries.contains(&region.owner));
        let turn = temporaries.any_is_written().then(Mutex::default);
        let queue = queue.clone();
        let mut sequence =
            Self { graph: None, commands, footprint, borrowed, turn, bystanders, may_fault, queue };
        if !sequence.is_empty() {
            // Another library can spoil a capture. A bad command fails again when it is replayed.
            let graph = sequence.queue.state.backend.capture(&|it| sequence.run_commands(it));
            sequence.graph =
                graph.inspect_err(|error| tracing::debug!(%error, "no graph")).ok().flatten();
        }
        Ok(sequence)
    }

    /// The number of commands.
    pub fn len(&self) -> usize {
        self.commands.len()
    }

    /// Whether it has no commands.
    pub fn is_empty(&self) -> bool {
        self.commands.is_empty()
    }

    /// Whether the driver replays it as one graph.
    pub fn is_graph(&self) -> bool {
        self.graph.is_some()
    }

    /// Enqueues the recorded work on the queue that recorded it.
    ///
    /// `buffers` lends it the very buffers that were recorded, in any order, as in
    /// `(&input, &mut output)`: the borrows prove that nothing else is using them. [`Lend`] lists
    /// the ways to lend many.
    ///
    /// # Errors
    ///
    /// A recorded buffer is missing, or is lent by `&` though it is written; or a kernel fails.
    pub fn replay<'a>(&self, buffers: impl Lend<'a>) -> Result<()> {
        let mut loans = Loans::default();
        buffers.lend(&mut loans);
        loans.sort();
        self.replay_with(&loans)
    }

    fn replay_with(&self, loans: &Loans<'_>) -> Result<()> {
        self.queue.refuse_recording("a replay")?;
        let mut borrowed = self.borrowed.iter().map(OwnedRegion::borrow);
        if let Some((region, access)) = borrowed.find(|&(it, access)| !loans.cover(it, access)) {
            let (verb, borrow) =
                if access == Access::Write { ("writes", "&mut") } else { ("reads", "&") };
            return Err(Error::Invalid(format!(
                "the sequence {verb} {} bytes of a buffer that its replay was not lent; \
                 pass that same buffer by `{borrow}`",
                region.bytes
            )));
        }
        // Lending what only a bystander wrote shows that its work was meant to be replayed.
        self.bystanders.check(loans.regions().map(|region| (region, Access::Read)))?;
        let (queue, commands) = (&self.queue, self.len());
        let _span =
            tracing::trace_span!("replay", device = %queue.device.selector(), commands).entered();
        let _turn = self.turn.as_ref().map(Mutex::lock);
        let regions = self.footprint.iter().map(OwnedRegion::borrow);
        queue.submit_timed("replay", regions, |backend| match &self.graph {
            // SAFETY: the commands hold their kernels and memory, each was sound when it was
            // recorded, and the loans give the same access now.
            Some(graph) => unsafe { graph.launch(backend) },
            None => self.run_commands(backend),
        })?;
        if self.may_fault {
            queue.expect_fault();
        }
        Ok(())
    }

    fn run_commands(&self, backend: &dyn QueueBackend) -> Result<()> {
        self.commands.iter().try_for_each(|command| command.run(backend))
    }
}

impl Drop for Sequence {
    fn drop(&mut self) {
        if self.is_graph() {
            self.queue.state.finish_before_drop("sequence");
        }
    }
}

impl fmt::Debug for Sequence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Sequence({} commands on {})", self.len(), self.queue.device.selector())
    }
}
