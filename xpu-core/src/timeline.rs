//! Times each command on its device's own clock, while a `tracing` subscriber asks for that.
//!
//! Each finished command becomes an event with the target [`DEVICE_TIME_TARGET`].

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use tracing::Level;

use crate::allocation::Access;
use crate::backend::{EventBackend, QueueBackend};
use crate::view::Region;
use crate::{Queue, Result, Selector};

/// The `tracing` target, at the level `TRACE`, of the events that time commands on a device.
///
/// Their fields are `command`, `device`, `queue` (a number), `seconds` (the command's duration) and
/// `seconds_ago` (from its start to the event). Asking for them slows launches.
pub const DEVICE_TIME_TARGET: &str = "xpu::device_time";

/// The clocks drift, and CUDA gives intervals as `f32`, so they are matched again after this.
const MAX_ORIGIN_AGE: Duration = Duration::from_millis(200);

#[derive(Default)]
pub(crate) struct Timeline {
    /// One moment, on the device's clock and on the host's.
    origin: Option<(Box<dyn EventBackend>, Instant)>,
    pending: VecDeque<Command>,
}

struct Command {
    name: String,
    device: Selector,
    queue: u64,
    start: Box<dyn EventBackend>,
    end: Box<dyn EventBackend>,
}

impl Queue {
    /// Submits `command`, and shows it in the timeline as `name`.
    #[inline]
    pub(crate) fn submit_timed<'a>(
        &self,
        name: &str,
        regions: impl Iterator<Item = (Region<'a>, Access)> + Clone,
        command: impl FnOnce(&dyn QueueBackend) -> Result<()>,
    ) -> Result<()> {
        if !tracing::enabled!(target: DEVICE_TIME_TARGET, Level::TRACE) || self.device.is_host() {
            return self.submit(regions, command);
        }
        self.submit(regions, |backend| self.time_command(name, || command(backend)))
    }

    fn time_command(&self, name: &str, enqueue: impl FnOnce() -> Result<()>) -> Result<()> {
        let backend = self.state.backend.as_ref();
        self.state.timeline.lock().match_clocks(backend)?;
        let start = backend.record_timed()?;
        enqueue()?;
        let (name, device, queue) = (name.to_owned(), self.device.selector(), self.state.number);
        let mut timeline = self.state.timeline.lock();
        timeline.pending.push_back(Command {
            name,
            device,
            queue,
            start,
            end: backend.record_timed()?,
        });
        timeline.report_finished();
        Ok(())
    }
}

impl Timeline {
    fn match_clocks(&mut self, queue: &dyn QueueBackend) -> Result<()> {
        let is_fresh = self.origin.as_ref().is_some_and(|(_, at)| at.elapsed() < MAX_ORIGIN_AGE);
        if !is_fresh && self.pending.is_empty() {
            let event = queue.record_timed()?;
            event.wait()?;
            self.origin = Some((event, Instant::now()));
        }
        Ok(())
    }

    pub(crate) fn report_finished(&mut self) {
        let Some((origin, origin_instant)) = &self.origin else { return };
        while self.pending.front().is_some_and(|next| next.end.is_complete().unwrap_or(true))
            && let Some(Command { name, device, queue, start, end }) = self.pending.pop_front()
        {
            let times = (start.elapsed_since(origin.as_ref()), end.elapsed_since(start.as_ref()));
            if let (Ok(offset), Ok(duration)) = times {
                tracing::trace!(
                    target: DEVICE_TIME_TARGET,
                    command = name,
                    %device,
                    queue,
                    seconds = duration.as_secs_f64(),
                    seconds_ago = origin_instant.elapsed().as_secs_f64() - offset.as_secs_f64(),
                );
            }
        }
    }
}
