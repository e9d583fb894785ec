use std::time::Duration;

use cl3::event::{
    CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, CL_PROFILING_COMMAND_END, get_event_info,
    get_event_profiling_info, wait_for_events,
};
use xpu_core::backend::EventBackend;
use xpu_core::{Result, Selector};

use super::api::{Owned, failure};
use crate::shared::own;

pub(super) struct Marker {
    pub(super) handle: Owned,
    pub(super) device: Selector,
}

impl Marker {
    fn nanoseconds(&self) -> Result<u64> {
        get_event_profiling_info(self.handle.get(), CL_PROFILING_COMMAND_END)
            .map(u64::from)
            .map_err(failure(self.device, "clGetEventProfilingInfo"))
    }
}

impl EventBackend for Marker {
    fn wait(&self) -> Result<()> {
        wait_for_events(&[self.handle.get()]).map_err(failure(self.device, "clWaitForEvents"))
    }

    fn is_complete(&self) -> Result<bool> {
        let status = get_event_info(self.handle.get(), CL_EVENT_COMMAND_EXECUTION_STATUS)
            .map_err(failure(self.device, "clGetEventInfo"))?;
        match i32::from(status) {
            status @ ..0 => Err(failure(self.device, "queued work")(status)),
            status => Ok(status == CL_COMPLETE),
        }
    }

    fn elapsed_since(&self, earlier: &dyn EventBackend) -> Result<Duration> {
        let start = own::<Self>(earlier)?.nanoseconds()?;
        Ok(Duration::from_nanos(self.nanoseconds()?.saturating_sub(start)))
    }
}
