use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use cl3::command_queue::{CL_QUEUE_PROFILING_ENABLE, create_command_queue, release_command_queue};
use cl3::event::release_event;
use cl3::types::cl_event;
use parking_lot::Mutex;
use xpu_core::backend::{EventBackend, KernelBackend, Place, QueueBackend, RawArg};
use xpu_core::{Grid, Rect, Result, Selector};

use super::api::{Owned, call, failure};
use super::device::Context;
use super::event::Marker;
use super::program::Kernel;
use crate::shared::own;

/// Drivers keep every command that the device has not reached, without limit. So after this many,
/// the host waits for the batch before the last.
const BATCH: u32 = 1024;

pub(super) struct CommandQueue {
    pub(super) handle: Owned,
    pub(super) context: Arc<Context>,
    order: Order,
}

pub(super) enum Order {
    /// Made by xpu, which paces it.
    Own { commands: AtomicU32, last_batch: Mutex<Option<Marker>> },
    /// Another library's, in order. It may wait for an event that the caller has yet to set, so
    /// pacing it could wait for ever.
    Foreign,
    /// Another library's, out of order: barriers put xpu's commands in order.
    Unordered,
}

impl CommandQueue {
    pub(super) fn new(context: &Arc<Context>) -> Result<Self> {
        let (native, device) = (context.handle.get(), context.device.native.id());
        // SAFETY: the device is one of the context's, and the new queue's reference is ours.
        let handle = unsafe {
            let handle = create_command_queue(native, device, CL_QUEUE_PROFILING_ENABLE)
                .map_err(failure(context.selector(), "clCreateCommandQueue"))?;
            Owned::new(handle, release_command_queue)
        };
        let order = Order::Own { commands: AtomicU32::new(0), last_batch: Mutex::default() };
        Ok(Self::of(context, handle, order))
    }

    pub(super) fn of(context: &Arc<Context>, handle: Owned, order: Order) -> Self {
        Self { handle, context: context.clone(), order }
    }

    pub(super) fn device(&self) -> Selector {
        self.context.selector()
    }

    /// Runs `enqueue`, which enqueues one command, after all earlier ones.
    pub(super) fn in_order(&self, enqueue: impl FnOnce() -> Result<()>) -> Result<()> {
        match &self.order {
            Order::Own { commands, last_batch } => {
                if commands.fetch_add(1, Relaxed) % BATCH == BATCH - 1 {
                    let earlier = last_batch.lock().replace(self.mark()?);
                    earlier.map_or(Ok(()), |marker| marker.wait())?;
                }
                enqueue()
            }
            Order::Foreign => enqueue(),
            Order::Unordered => {
                self.barrier()?;
                enqueue()?;
                self.barrier()
            }
        }
    }

    fn barrier(&self) -> Result<()> {
        let queue = self.handle.get();
        if self.context.device.has_version_1_2 {
            call!(self.device(), clEnqueueBarrierWithWaitList(queue, 0, null(), null_mut()))
        } else {
            call!(self.device(), clEnqueueBarrier(queue))
        }
    }

    fn mark(&self) -> Result<Marker> {
        let (device, queue, mut event) = (self.device(), self.handle.get(), null_mut());
        let enqueued = Instant::now();
        if self.context.device.has_version_1_2 {
            call!(device, clEnqueueMarkerWithWaitList(queue, 0, null(), &mut event))?;
        } else {
            call!(device, clEnqueueMarker(queue, &mut event))?;
        }
        // SAFETY: the new event's reference is ours.
        let handle = unsafe { Owned::new(event, release_event) };
        // Until it is flushed, neither another queue nor a poll would see it complete.
        call!(device, clFlush(queue))?;
        let (context, queue) = (self.context.clone(), queue.addr());
        Ok(Marker { handle, context, queue, enqueued, seen: OnceLock::new(), has_host_time: false })
    }

    pub(super) fn mark_and_wait(&self) -> Result<Marker> {
        let marker = self.mark()?;
        marker.wait()?;
        Ok(Marker { has_host_time: true, ..marker })
    }
}

impl QueueBackend for CommandQueue {
    unsafe fn copy(&self, from: Place<'_>, to: Place<'_>, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the places, and the call blocks for the host's.
        unsafe { self.enqueue_copy(from, to, bytes, true) }
    }

    unsafe fn start_copy(&self, from: Place<'_>, to: Place<'_>, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for the places until the copy is done.
        unsafe { self.enqueue_copy(from, to, bytes, false) }
    }

    unsafe fn copy_rect(&self, from: Place<'_>, to: Place<'_>, rect: &Rect) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.enqueue_rect(from, to, rect) }
    }

    unsafe fn fill(&self, to: Place<'_>, pattern: &[u8], bytes: usize) -> Result<()> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.enqueue_fill(to, pattern, bytes) }
    }

    unsafe fn launch(
        &self,
        kernel: &dyn KernelBackend,
        grid: &Grid,
        args: &[RawArg<'_>],
    ) -> Result<()> {
        let kernel = own::<Kernel>(kernel)?;
        let local = grid.group_size.map(|items| items as usize);
        let global: [usize; 3] =
            std::array::from_fn(|axis| local[axis].saturating_mul(grid.groups[axis] as usize));
        let axes = global.iter().rposition(|&items| items > 1).unwrap_or(0) as u32 + 1;
        let enqueue = |after: Option<cl_event>, event: *mut cl_event| {
            kernel.with_arguments(&self.context, args, |kernel| {
                call!(
                    self.device(),
                    clEnqueueNDRangeKernel(
                        self.handle.get(),
                        kernel,
                        axes,
                        null(),
                        global.as_ptr(),
                        local.as_ptr(),
                        after.is_some().into(),
                        after.as_ref().map_or(null(), std::ptr::from_ref),
                        event
                    )
                )
            })
        };
        self.in_order(|| match (&self.context.last_launch, &self.order) {
            // A kernel in another library's queue may wait for the caller, so none follows it.
            (Some(last_launch), Order::Own { .. }) => {
                let (mut last_launch, mut event) = (last_launch.lock(), null_mut());
                enqueue(last_launch.as_ref().map(Owned::get), &mut event)?;
                // SAFETY: the new event's reference is ours.
                *last_launch = Some(unsafe { Owned::new(event, release_event) });
                Ok(())
            }
            _ => enqueue(None, null_mut()),
        })
    }

    fn record(&self) -> Result<Box<dyn EventBackend>> {
        Ok(Box::new(self.mark()?))
    }

    fn record_timed(&self) -> Result<Box<dyn EventBackend>> {
        // Waiting for another library's queue could last for ever.
        let is_own = matches!(self.order, Order::Own { .. });
        if is_own && !super::probes::clock_is_good(&self.context) {
            return Ok(Box::new(self.mark_and_wait()?));
        }
        self.record()
    }

    fn wait_for(&self, event: &dyn EventBackend) -> Result<()> {
        let (queue, event) = (self.handle.get(), own::<Marker>(event)?.handle.get());
        if self.context.device.has_version_1_2 {
            call!(self.device(), clEnqueueBarrierWithWaitList(queue, 1, &event, null_mut()))
        } else {
            wait_for_event(self.device(), event)
        }
    }

    fn finish(&self) -> Result<()> {
        call!(self.device(), clFinish(self.handle.get()))
    }
}

/// Waits on the host, since drivers leave OpenCL 1.1's own call for this unimplemented.
fn wait_for_event(device: Selector, event: cl_event) -> Result<()> {
    call!(device, clWaitForEvents(1, &event))
}
