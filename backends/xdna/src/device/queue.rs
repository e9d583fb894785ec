//! A queue with one launch in flight. Copies wait for it, and keep the host's caches out of its way:
//! what they write is flushed after them, and what they read before.

use std::any::Any;

use parking_lot::Mutex;
use xpu_core::backend::{DeviceBackend, EventBackend, KernelBackend, Place, QueueBackend, RawArg};
use xpu_core::host::{HostDevice, HostEvent};
use xpu_core::{Grid, Pitch, Rect, Result};
use xpu_npu::launch::Call;

use super::node::Buffer;
use super::own;
use super::program::{Running, XdnaKernel};
use crate::XDNA;

pub struct XdnaQueue {
    host: Box<dyn QueueBackend>,
    running: Mutex<Option<Running>>,
}

impl XdnaQueue {
    pub fn new() -> Result<Self> {
        let host = HostDevice::without_kernels(XDNA).create_queue()?;
        Ok(Self { host, running: Mutex::new(None) })
    }

    /// Lets `work` write `bytes` at `to`. A stale line would overwrite the NPU's results around
    /// them; the lines between the first and the last are replaced, unless the range has gaps.
    fn write(
        &self,
        to: Place<'_>,
        bytes: usize,
        has_gaps: bool,
        work: impl FnOnce(Place<'_>) -> Result<()>,
    ) -> Result<()> {
        on_host(to.after(bytes - 1), 1)?;
        work(on_host(to, if has_gaps { bytes } else { 1 })?)?;
        on_host(to, bytes).map(drop)
    }
}

/// Flushes `bytes` at `place`, and gives its address on the host.
fn on_host(place: Place<'_>, bytes: usize) -> Result<Place<'static>> {
    match place {
        Place::Host(address) => Ok(Place::Host(address)),
        Place::Device(memory, offset) => {
            let buffer: &Buffer = own(memory)?;
            buffer.flush(offset, bytes);
            Ok(Place::Host(buffer.at(offset)))
        }
    }
}

impl QueueBackend for XdnaQueue {
    unsafe fn copy(&self, from: Place<'_>, to: Place<'_>, bytes: usize) -> Result<()> {
        self.finish()?;
        let from = on_host(from, bytes)?;
        // SAFETY: the caller's promise is the same.
        self.write(to, bytes, false, |to| unsafe { self.host.copy(from, to, bytes) })
    }

    unsafe fn copy_rect(&self, from: Place<'_>, to: Place<'_>, rect: &Rect) -> Result<()> {
        self.finish()?;
        let span = |pitch: Pitch| {
            (rect.depth - 1) * pitch.layer + (rect.height - 1) * pitch.row + rect.width
        };
        let from = on_host(from, span(rect.from))?;
        // SAFETY: the caller's promise is the same.
        self.write(to, span(rect.to), true, |to| unsafe { self.host.copy_rect(from, to, rect) })
    }

    unsafe fn fill(&self, to: Place<'_>, pattern: &[u8], bytes: usize) -> Result<()> {
        self.finish()?;
        // SAFETY: the caller's promise is the same.
        self.write(to, bytes, false, |to| unsafe { self.host.fill(to, pattern, bytes) })
    }

    unsafe fn launch(
        &self,
        kernel: &dyn KernelBackend,
        _: &Grid,
        args: &[RawArg<'_>],
    ) -> Result<()> {
        let kernel: &XdnaKernel = own(kernel as &dyn Any)?;
        let call = Call::new(kernel.signature(), args)?;
        let mut running = self.running.lock();
        running.take().map_or(Ok(()), Running::wait)?;
        // SAFETY: the caller vouches for the design, and core keeps its memory until it has ended.
        *running = Some(unsafe { kernel.start(&call) }?);
        Ok(())
    }

    fn record(&self) -> Result<Box<dyn EventBackend>> {
        self.finish()?;
        Ok(Box::new(HostEvent::now()))
    }

    fn wait_for(&self, _: &dyn EventBackend) -> Result<()> {
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        // The lock is held for the whole wait, so that a second thread does not return early.
        let mut running = self.running.lock();
        running.take().map_or(Ok(()), Running::wait)
    }
}
