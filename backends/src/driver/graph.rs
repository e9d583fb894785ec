use std::sync::Arc;

use parking_lot::Mutex;
use xpu_core::Result;
use xpu_core::backend::{Enqueue, GraphBackend, QueueBackend};

use super::api::{Handle, call};
use super::context::Context;
use super::queue::Stream;
use crate::shared::own;

/// Lets other threads allocate and copy during a capture.
const RELAXED: i32 = 2;

pub(super) struct Graph {
    context: Arc<Context>,
    /// The drivers' graphs are not for two threads at once.
    instance: Mutex<Handle>,
}

impl Graph {
    pub(super) fn capture(context: &Arc<Context>, enqueue: &Enqueue<'_>) -> Result<Self> {
        let _entered = context.enter()?;
        // On a stream of its own, the graph gets no other thread's work.
        let stream = Stream::new(context)?;
        let (mut graph, mut instance) = (Handle::NULL, Handle::NULL);
        let _capturing = context.capture.lock();
        // SAFETY: the stream is alive; the graph is used after it is made and destroyed once.
        unsafe {
            call!(context, capture_begin(stream.handle, RELAXED))?;
            let enqueued = enqueue(&stream);
            call!(context, capture_end(stream.handle, &mut graph))?;
            let made =
                enqueued.and_then(|()| call!(context, graph_instantiate(&mut instance, graph, 0)));
            context.release(|| call!(context, graph_destroy(graph)));
            made?;
        }
        Ok(Self { context: context.clone(), instance: Mutex::new(instance) })
    }
}

impl GraphBackend for Graph {
    unsafe fn launch(&self, queue: &dyn QueueBackend) -> Result<()> {
        let _entered = self.context.enter()?;
        let (instance, stream) = (self.instance.lock(), own::<Stream>(queue)?);
        // SAFETY: the caller vouches for the graph's work.
        unsafe { call!(self.context, instance_launch(*instance, stream.handle)) }
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        let instance = *self.instance.get_mut();
        // SAFETY: `capture` made it, and its launches have finished.
        self.context.release(|| unsafe { call!(self.context, instance_destroy(instance)) });
    }
}
