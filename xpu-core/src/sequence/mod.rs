//! Launches and copies that are recorded once and replayed many times.

mod command;
mod lend;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use command::{Command, OwnedRegion};
pub use lend::{Lend, Loans};
use parking_lot::Mutex;

use crate::allocation::Access;
use crate::backend::{GraphBackend, QueueBackend};
use crate::{Arg, Error, Queue, Result};

/// Recorded work, from [`Queue::record_sequence`].
///
/// CUDA and HIP replay it as one graph, at a fraction of the cost of its launches. Elsewhere a
/// replay skips only their checks. It keeps its buffers' memory for as long as it lives.
pub struct Sequence {
    graph: Option<Box<dyn GraphBackend>>,
    commands: Vec<Command>,
    /// All that the commands touch, in as few regions as can say it.
    footprint: Vec<OwnedRegion>,
    may_fault: bool,
    queue: Queue,
}

/// A recording. Its commands are `None` once it has ended.
pub(crate) struct Recorder {
    commands: Mutex<Option<Vec<Command>>>,
    /// Whether a command may fill the queue's fault record.
    pub(crate) may_fault: AtomicBool,
}

impl Queue {
    /// Records what `enqueue` puts on the queue that it is given, and runs none of it.
    ///
    /// Launches, fills and copies between buffers can be recorded; scalars keep the values that
    /// they had. Host slices, events and waiting cannot, and are errors.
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
        self.refuse_recording("another recording")?;
        let recorder =
            Arc::new(Recorder { commands: Some(Vec::new()).into(), may_fault: false.into() });
        let outcome = enqueue(&Self { recorder: Some(recorder.clone()), ..self.clone() });
        let commands = recorder.commands.lock().take().unwrap_or_default();
        outcome?;
        Ok(Sequence::new(self, commands, recorder.may_fault.load(Ordering::Relaxed)))
    }

    /// Whether this is the queue of a [recording](Self::record_sequence).
    pub fn is_recording(&self) -> bool {
        self.recorder.is_some()
    }

    pub(crate) fn refuse_recording(&self, what: &str) -> Result<()> {
        if self.is_recording() { Err(cannot_record(what)) } else { Ok(()) }
    }

    /// Adds to the recording a command that calls `run` with `args`. Whoever replays it has proved
    /// the same access to their buffers as the caller has now.
    pub(crate) fn record_command(
        &self,
        args: &[Arg<'_>],
        run: impl Fn(&dyn QueueBackend, &[Arg<'_>]) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        let command =
            Command::new(args, Box::new(run)).ok_or_else(|| cannot_record("a host slice"))?;
        let recorded = (self.recorder.as_ref()).and_then(|recorder| {
            recorder.commands.lock().as_mut().map(|commands| commands.push(command))
        });
        recorded.ok_or_else(|| Error::Invalid("this queue's recording has ended".to_owned()))
    }
}

fn cannot_record(what: &str) -> Error {
    Error::Invalid(format!(
        "a sequence cannot hold {what}; it takes launches, fills and copies, on buffers only"
    ))
}

impl Sequence {
    fn new(queue: &Queue, commands: Vec<Command>, may_fault: bool) -> Self {
        let device = queue.device.selector();
        let _span = tracing::debug_span!("record", %device, commands = commands.len()).entered();
        let footprint = command::footprint(&commands);
        let mut sequence =
            Self { graph: None, commands, footprint, may_fault, queue: queue.clone() };
        if !sequence.is_empty() {
            // Another library can spoil a capture. A bad command fails again when it is replayed.
            let graph = queue.state.backend.capture(&|backend| sequence.run_commands(backend));
            sequence.graph =
                graph.inspect_err(|error| tracing::debug!(%error, "no graph")).ok().flatten();
        }
        sequence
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
    /// `(&input, &mut output)`: the borrows prove that nothing else is using them.
    pub fn replay<'a>(&self, buffers: impl Lend<'a>) -> Result<()> {
        let mut loans = Loans::default();
        buffers.lend(&mut loans);
        self.replay_with(&loans)
    }

    fn replay_with(&self, loans: &Loans<'_>) -> Result<()> {
        let regions = self.footprint.iter().map(OwnedRegion::borrow);
        if let Some((region, access)) =
            regions.clone().find(|&(it, access)| !loans.cover(it, access))
        {
            let (verb, borrow) =
                if access == Access::Write { ("writes", "&mut") } else { ("reads", "&") };
            return Err(Error::Invalid(format!(
                "the sequence {verb} {} bytes of a buffer that its replay was not lent; \
                 pass that same buffer by `{borrow}`",
                region.bytes
            )));
        }
        let (queue, commands) = (&self.queue, self.len());
        let _span =
            tracing::trace_span!("replay", device = %queue.device.selector(), commands).entered();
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
