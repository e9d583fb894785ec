use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use cl3::event::{
    CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, CL_PROFILING_COMMAND_END, get_event_info,
    get_event_profiling_info, wait_for_events,
};
use xpu_core::Result;
use xpu_core::backend::EventBackend;

use super::api::{Owned, failure};
use super::device::Context;
use crate::shared::own;

/// No driver's clock is coarser.
const CLOCK_STEP: Duration = Duration::from_micros(100);

pub(super) struct Marker {
    pub(super) handle: Owned,
    pub(super) context: Arc<Context>,
    /// Tells its queue from others.
    pub(super) queue: usize,
    pub(super) enqueued: Instant,
    /// When the host first knew that it had been reached.
    pub(super) seen: OnceLock<Instant>,
    /// Whether the host waited for it at once, so that `seen` stands in for its timestamp.
    pub(super) has_host_time: bool,
}

impl Marker {
    /// In nanoseconds.
    pub(super) fn timestamp(&self) -> Result<u64> {
        get_event_profiling_info(self.handle.get(), CL_PROFILING_COMMAND_END)
            .map(u64::from)
            .map_err(failure(self.context.selector(), "clGetEventProfilingInfo"))
    }

    fn seen(&self) -> Instant {
        *self.seen.get_or_init(Instant::now)
    }
}

impl EventBackend for Marker {
    fn wait(&self) -> Result<()> {
        wait_for_events(&[self.handle.get()])
            .map_err(failure(self.context.selector(), "clWaitForEvents"))?;
        self.seen();
        Ok(())
    }

    fn is_complete(&self) -> Result<bool> {
        let status = get_event_info(self.handle.get(), CL_EVENT_COMMAND_EXECUTION_STATUS)
            .map_err(failure(self.context.selector(), "clGetEventInfo"))?;
        match i32::from(status) {
            status @ ..0 => Err(failure(self.context.selector(), "queued work")(status)),
            status => Ok(status == CL_COMPLETE),
        }
    }

    fn elapsed_since(&self, earlier: &dyn EventBackend) -> Result<Duration> {
        let earlier = own::<Self>(earlier)?;
        if self.has_host_time && earlier.has_host_time {
            return Ok(self.seen().saturating_duration_since(earlier.seen()));
        }
        let (start, end) = (earlier.timestamp()?, self.timestamp()?);
        let elapsed = Duration::from_nanos(end.saturating_sub(start));
        let at_most = self.seen().saturating_duration_since(earlier.enqueued);
        let is_in_order = self.queue == earlier.queue && self.enqueued >= earlier.enqueued;
        let is_impossible = end < start || start == 0 || elapsed > at_most * 5 / 4 + CLOCK_STEP;
        if is_in_order && is_impossible {
            // The host times the markers that follow.
            if self.context.trust.clock_failed.set(()).is_ok() {
                let device = self.context.selector();
                tracing::info!(%device, start, end, "not using the driver's timestamps");
            }
            return Ok(at_most);
        }
        Ok(elapsed)
    }
}
