//! Streams and events.

use std::sync::Arc;
use std::time::Duration;

use smallvec::SmallVec;
use xpu_core::backend::{
    Enqueue, EventBackend, GraphBackend, KernelBackend, Place, QueueBackend, RawArg,
};
use xpu_core::{Error, Grid, Rect, Result};

use super::address_of;
use super::api::{Address, Handle, NOT_READY, call};
use super::context::Context;
use super::graph::Graph;
use super::program::Function;
use crate::shared::{own, row_offsets};

/// Keeps a stream from waiting for the default one, which other libraries use.
const NON_BLOCKING: u32 = 1;

/// The drivers' rectangular copies take no longer rows.
const MAX_PITCH: usize = i32::MAX as usize;

pub(super) struct Stream {
    pub(super) context: Arc<Context>,
    pub(super) handle: Handle,
    /// For another library's stream, whatever keeps that alive.
    pub(super) keeper: Option<Box<dyn Send + Sync>>,
}

impl Stream {
    pub(super) fn new(context: &Arc<Context>) -> Result<Self> {
        let _entered = context.enter()?;
        let mut handle = Handle::NULL;
        // SAFETY: it writes a local.
        unsafe { call!(context, stream_create(&mut handle, NON_BLOCKING))? };
        Ok(Self { context: context.clone(), handle, keeper: None })
    }

    fn finish_with_host(&self, places: [Place<'_>; 2]) -> Result<()> {
        if places.iter().any(|place| matches!(place, Place::Host(_))) {
            self.finish()?;
        }
        Ok(())
    }
}

impl QueueBackend for Stream {
    unsafe fn copy(&self, from: Place<'_>, to: Place<'_>, bytes: usize) -> Result<()> {
        let Self { context, handle, .. } = self;
        if let (Place::Host(from), true) = (from, context.stages_uploads) {
            let _entered = context.enter()?;
            // SAFETY: the caller vouches for the places, and the context is current.
            if unsafe {
                context.driver.vendor.upload_at_once(
                    context,
                    from,
                    address_of(to)?,
                    bytes,
                    *handle,
                )?
            } {
                return Ok(());
            }
        }
        // SAFETY: the caller vouches for the places, and the host's are held until the copy ends.
        unsafe { self.start_copy(from, to, bytes)? };
        self.finish_with_host([from, to])
    }

    unsafe fn start_copy(&self, from: Place<'_>, to: Place<'_>, bytes: usize) -> Result<()> {
        let Self { context, handle, .. } = self;
        let _entered = context.enter()?;
        let (source, target) = (address_of(from)?, address_of(to)?);
        // SAFETY: the caller vouches for both places.
        unsafe {
            match (from, to) {
                (Place::Host(from), _) => call!(context, upload(target, from, bytes, *handle)),
                (_, Place::Host(to)) => call!(context, download(to, source, bytes, *handle)),
                _ => call!(context, copy(target, source, bytes, *handle)),
            }
        }
    }

    unsafe fn copy_rect(&self, from: Place<'_>, to: Place<'_>, rect: &Rect) -> Result<()> {
        let Self { context, handle, .. } = self;
        let _entered = context.enter()?;
        // SAFETY: the caller vouches for every row, and the host's are held until the copies end.
        let started = unsafe {
            if rect.from.row.max(rect.to.row) > MAX_PITCH {
                row_offsets(rect).try_for_each(|(source, target)| {
                    self.start_copy(from.after(source), to.after(target), rect.width)
                })
            } else {
                (0..rect.depth).try_for_each(|layer| {
                    let (source, target) = (layer * rect.from.layer, layer * rect.to.layer);
                    let places = [from.after(source), to.after(target)];
                    context.driver.vendor.copy_layer(context, places, rect, *handle)
                })
            }
        };
        started.and(self.finish_with_host([from, to]))
    }

    unsafe fn fill(&self, to: Place<'_>, pattern: &[u8], bytes: usize) -> Result<()> {
        let (context, stream) = (&self.context, self.handle);
        let _entered = context.enter()?;
        let (to, count) = (address_of(to)?, bytes / pattern.len());
        // SAFETY: the caller vouches for the place and its alignment.
        unsafe {
            match *pattern {
                [a, b] => call!(context, fill_16(to, u16::from_ne_bytes([a, b]), count, stream)),
                [a, b, c, d] => {
                    call!(context, fill_32(to, u32::from_ne_bytes([a, b, c, d]), count, stream))
                }
                _ => call!(context, fill_8(to, pattern[0], count, stream)),
            }
        }
    }

    unsafe fn launch(
        &self,
        kernel: &dyn KernelBackend,
        grid: &Grid,
        args: &[RawArg<'_>],
    ) -> Result<()> {
        let (context, function) = (&self.context, own::<Function>(kernel)?);
        let _entered = context.enter()?;
        // The driver takes a pointer to each argument, so addresses need somewhere to lie.
        let mut addresses = SmallVec::<[Address; 24]>::new();
        for arg in args {
            addresses.push(match *arg {
                RawArg::Memory(memory, offset) => address_of(Place::Device(memory, offset))?,
                RawArg::Value(_) => 0,
                RawArg::Shared(_) => {
                    let remedy = "declare `extern __shared__` memory and set `Grid::shared_bytes`";
                    return Err(Error::unsupported(context.selector, "`Arg::shared`", remedy));
                }
            });
        }
        // Filled in place: `collect` would copy the whole array.
        let mut pointers = SmallVec::<[*const u8; 24]>::new();
        for (arg, address) in args.iter().zip(&addresses) {
            pointers.push(match arg {
                RawArg::Value(bytes) => bytes.as_ptr(),
                _ => std::ptr::from_ref(address).cast(),
            });
        }
        function.allow_shared_memory(grid.shared_bytes)?;
        let Grid { groups: [x, y, z], group_size: [width, height, depth], shared_bytes } = *grid;
        // SAFETY: the caller vouches for the arguments, which the driver copies before it returns.
        unsafe {
            call!(
                context,
                launch(
                    function.handle,
                    x,
                    y,
                    z,
                    width,
                    height,
                    depth,
                    shared_bytes,
                    self.handle,
                    pointers.as_ptr(),
                    std::ptr::null()
                )
            )
        }
    }

    fn record(&self) -> Result<Box<dyn EventBackend>> {
        let context = &self.context;
        let _entered = context.enter()?;
        let mut handle = Handle::NULL;
        // SAFETY: it writes a local.
        unsafe { call!(context, event_create(&mut handle, 0))? };
        let event = Event { context: context.clone(), handle };
        // SAFETY: both handles are alive.
        unsafe { call!(context, event_record(handle, self.handle))? };
        Ok(Box::new(event))
    }

    fn wait_for(&self, event: &dyn EventBackend) -> Result<()> {
        let _entered = self.context.enter()?;
        // SAFETY: both handles are alive.
        unsafe { call!(self.context, stream_wait(self.handle, own::<Event>(event)?.handle, 0)) }
    }

    fn finish(&self) -> Result<()> {
        let _entered = self.context.enter()?;
        // SAFETY: the stream is alive.
        unsafe { call!(self.context, stream_finish(self.handle)) }
    }

    fn capture(&self, enqueue: &Enqueue<'_>) -> Result<Option<Box<dyn GraphBackend>>> {
        Ok(Some(Box::new(Graph::capture(&self.context, enqueue)?)))
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if self.keeper.is_none() {
            // SAFETY: `new` made it, and nothing else destroys it.
            self.context.release(|| unsafe { call!(self.context, stream_destroy(self.handle)) });
        }
    }
}

pub(super) struct Event {
    context: Arc<Context>,
    pub(super) handle: Handle,
}

impl EventBackend for Event {
    fn wait(&self) -> Result<()> {
        let _entered = self.context.enter()?;
        // SAFETY: the event is alive.
        unsafe { call!(self.context, event_wait(self.handle)) }
    }

    fn is_complete(&self) -> Result<bool> {
        let _entered = self.context.enter()?;
        let entry = &self.context.driver.api.event_query;
        // SAFETY: the event is alive.
        match unsafe { (entry.function)(self.handle) } {
            NOT_READY => Ok(false),
            status => self.context.check(entry.name, status).map(|()| true),
        }
    }

    fn elapsed_since(&self, earlier: &dyn EventBackend) -> Result<Duration> {
        let _entered = self.context.enter()?;
        let (earlier, mut milliseconds) = (own::<Self>(earlier)?.handle, 0.0);
        // SAFETY: both events are alive, and it writes a local.
        unsafe { call!(self.context, event_elapsed(&mut milliseconds, earlier, self.handle))? };
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: `record` made it; the driver keeps an event that a stream still needs.
        self.context.release(|| unsafe { call!(self.context, event_destroy(self.handle)) });
    }
}
