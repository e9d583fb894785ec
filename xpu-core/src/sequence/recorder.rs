//! A recording in progress, and which work belongs to it.
//!
//! It takes what is sent to the queue that its closure was given, and what its own thread sends to
//! any clone of that queue, such as the one inside a `Blas`. Whatever else that thread does to a
//! device would run once and never again, so it is refused.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::bystanders::Bystanders;
use super::command::Command;
use crate::allocation::{Access, Allocation};
use crate::backend::QueueBackend;
use crate::queue::QueueState;
use crate::view::Region;
use crate::{Arg, Buffer, Error, Plain, Queue, Result};

/// The recordings in progress in this process. While there is none, a call looks no further.
static IN_PROGRESS: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static THIS_THREAD: RefCell<Option<Arc<Recorder>>> = const { RefCell::new(None) };
}

pub(crate) struct Recorder {
    queue: Arc<QueueState>,
    /// `None` once it has ended.
    pub(super) tape: Mutex<Option<Tape>>,
    /// Whether a command may fill the queue's fault record.
    pub(crate) may_fault: AtomicBool,
}

#[derive(Default)]
pub(super) struct Tape {
    pub(super) commands: Vec<Command>,
    /// The buffers that were made, with contents, during the recording.
    pub(super) made: Vec<(Weak<Allocation>, Contents)>,
    /// Scratch memory that the commands so far have finished with.
    pub(super) spare: Vec<Arc<Allocation>>,
    pub(super) bystanders: Bystanders,
}

/// What a buffer was made with.
#[derive(Clone, Copy)]
pub(crate) enum Contents {
    Zeros,
    Values,
}

/// Keeps a recording in progress until it is dropped, by a panic too.
pub(super) struct Recording(pub(super) Arc<Recorder>);

impl Recording {
    pub(super) fn start(queue: &Queue) -> Self {
        let tape = Mutex::new(Some(Tape::default()));
        let recorder =
            Arc::new(Recorder { queue: queue.state.clone(), tape, may_fault: false.into() });
        IN_PROGRESS.fetch_add(1, Relaxed);
        queue.state.recordings.lock().push(recorder.clone());
        THIS_THREAD.set(Some(recorder.clone()));
        Self(recorder)
    }

    pub(super) fn end(self) -> Tape {
        self.0.tape.lock().take().unwrap_or_default()
    }
}

impl Drop for Recording {
    fn drop(&mut self) {
        THIS_THREAD.set(None);
        self.0.queue.recordings.lock().retain(|it| !Arc::ptr_eq(it, &self.0));
        IN_PROGRESS.fetch_sub(1, Relaxed);
        self.0.tape.lock().take();
    }
}

#[inline]
fn of_this_thread() -> Option<Arc<Recorder>> {
    if IN_PROGRESS.load(Relaxed) == 0 {
        return None;
    }
    THIS_THREAD.try_with(|recorder| recorder.borrow().clone()).ok().flatten()
}

/// Fails if this thread is [recording a sequence](Queue::record_sequence).
///
/// A library calls this before work that takes no queue and so cannot be recorded. `what` names
/// that work, as in "a collective".
#[inline]
pub fn refuse_while_recording(what: &str) -> Result<()> {
    if of_this_thread().is_some() { Err(cannot_record(what)) } else { Ok(()) }
}

#[cold]
fn cannot_record(what: &str) -> Error {
    Error::Invalid(format!(
        "a sequence cannot hold {what}; it takes launches, fills, copies, the primitives and the \
         BLAS, on buffers and on its own queue, so do this before the recording or between replays"
    ))
}

/// Lets `write` give a new buffer its contents at once, even during a recording.
#[inline]
pub(crate) fn initialise<T: Plain>(
    buffer: &mut Buffer<T>,
    contents: Contents,
    write: impl FnOnce(&mut Buffer<T>) -> Result<()>,
) -> Result<()> {
    let recorder = of_this_thread().inspect(|_| THIS_THREAD.set(None));
    let outcome = write(buffer);
    if IN_PROGRESS.load(Relaxed) > 0 {
        let queue = buffer.device().queue();
        queue.tell_recordings(|tape| tape.bystanders.forget(&buffer.allocation));
    }
    if let Some(recorder) = recorder {
        if let Some(tape) = recorder.tape.lock().as_mut() {
            tape.made.push((Arc::downgrade(&buffer.allocation), contents));
        }
        THIS_THREAD.set(Some(recorder));
    }
    outcome
}

impl Queue {
    /// Whether work sent to this queue now would be [recorded](Self::record_sequence), or refused
    /// because of a recording, rather than run.
    #[inline]
    pub fn is_recording(&self) -> bool {
        self.recorder.is_some() || IN_PROGRESS.load(Relaxed) > 0 && self.meets_a_recording()
    }

    /// Unrelated threads share a device's default queue, so one's recording leaves the rest alone.
    #[cold]
    fn meets_a_recording(&self) -> bool {
        of_this_thread().is_some()
            || !self.device.is_default(&self.state) && !self.state.recordings.lock().is_empty()
    }

    /// Whether any thread's recording needs to know of this queue's work. Host code must then go
    /// through [`host_work`](Self::host_work).
    #[inline]
    pub fn is_watched(&self) -> bool {
        self.recorder.is_some()
            || IN_PROGRESS.load(Relaxed) > 0
                && (of_this_thread().is_some() || !self.state.recordings.lock().is_empty())
    }

    /// Tells other threads' recordings of this queue about work that runs now.
    #[inline]
    pub(crate) fn note_running<'a>(
        &self,
        regions: impl Iterator<Item = (Region<'a>, Access)> + Clone,
    ) {
        if IN_PROGRESS.load(Relaxed) > 0 {
            self.tell_recordings(|tape| {
                regions.clone().for_each(|(region, access)| tape.bystanders.note(region, access));
            });
        }
    }

    #[cold]
    fn tell_recordings(&self, tell: impl Fn(&mut Tape)) {
        for recorder in self.state.recordings.lock().iter() {
            recorder.tape.lock().iter_mut().for_each(&tell);
        }
    }

    pub(crate) fn refuse_recording(&self, what: &str) -> Result<()> {
        if self.is_recording() { Err(cannot_record(what)) } else { Ok(()) }
    }

    /// The recording that takes this queue's work.
    #[inline]
    pub(crate) fn recorder(&self) -> Option<Arc<Recorder>> {
        let is_ours = |recorder: &Arc<Recorder>| Arc::ptr_eq(&recorder.queue, &self.state);
        self.recorder.clone().or_else(|| of_this_thread().filter(is_ours))
    }

    /// Adds to the recording a command that calls `run` with `args`. Whoever replays it has proved
    /// the same access to their buffers as the caller has now.
    pub(crate) fn record_command(
        &self,
        args: &[Arg<'_>],
        run: impl Fn(&dyn QueueBackend, &[Arg<'_>]) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        let recorder = self.recorder().ok_or_else(|| match of_this_thread() {
            Some(_) => cannot_record("work for another queue"),
            None => Error::Invalid(
                "another thread is recording this queue; use the queue that its closure was \
                 given, or wait until it has finished"
                    .to_owned(),
            ),
        })?;
        let command =
            Command::new(args, Box::new(run)).ok_or_else(|| cannot_record("a host slice"))?;
        let recorded = recorder.tape.lock().as_mut().map(|tape| tape.commands.push(command));
        recorded.ok_or_else(|| Error::Invalid("this queue's recording has ended".to_owned()))
    }

    /// Runs host code, or records it if the queue [is recording](Self::is_recording), for a library
    /// whose work on a [host device](crate::Device::is_host) is not a kernel.
    ///
    /// A sequence keeps the memory of `buffers` at the same addresses, and calls `work` in each
    /// replay, while it has the same access to them as the caller has now.
    pub fn host_work(
        &self,
        buffers: &[Arg<'_>],
        work: impl Fn() -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        if !self.device.is_host() {
            return Err(cannot_record("host code for a device with memory of its own"));
        }
        if !self.is_recording() {
            self.note_running(buffers.iter().filter_map(Arg::region));
            return work();
        }
        self.record_command(buffers, move |_, _| work())
    }
}
