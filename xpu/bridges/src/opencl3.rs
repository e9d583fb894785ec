//! The queues and buffers of `opencl3`.

use opencl3::command_queue::{CommandQueue, retain_command_queue};
use opencl3::error_codes::ClError;
use opencl3::memory::{
    Buffer as Native, CL_MEM_READ_ONLY, CL_MEM_WRITE_ONLY, ClMem, retain_mem_object,
};
use xpu_backends::opencl;
use xpu_core::{Arg, Backend, Buffer, Error, Pod, Queue, Result, Selector, View, ViewMut};

use crate::foreign::lend;

/// One command queue, which is both `opencl3`'s and a queue of xpu's.
#[derive(Debug)]
pub struct Bridge {
    queue: Queue,
    native: CommandQueue,
}

impl Bridge {
    /// Opens a device of xpu's in the context of `native`, and shares that queue with it.
    ///
    /// Each call makes a device of its own, with its own compiled programs, so keep the result.
    ///
    /// # Errors
    ///
    /// The driver cannot describe the queue or its device.
    pub fn new(native: &CommandQueue) -> Result<Self> {
        let failed = failure(Selector::new(Backend::OpenCl, 0), "clGetCommandQueueInfo");
        let context = native.context().map_err(&failed)?;
        // SAFETY: a queue keeps its context and its device, and xpu takes references of its own.
        let queue = unsafe {
            let device = opencl::wrap_context(context, native.device().map_err(&failed)?)?;
            opencl::wrap_queue(&device, native.get())?
        };
        Self::of(&queue)
    }

    /// Shares a queue of xpu's with `opencl3`.
    ///
    /// # Errors
    ///
    /// It is not an OpenCL device's.
    pub fn of(queue: &Queue) -> Result<Self> {
        let handle = opencl::command_queue(queue)?;
        let failed = failure(queue.device().selector(), "clRetainCommandQueue");
        // SAFETY: the queue is alive, and the new object gives this reference back.
        unsafe { retain_command_queue(handle) }.map_err(|status| failed(ClError(status)))?;
        Ok(Self { queue: queue.clone(), native: CommandQueue::new(handle, 3) })
    }

    /// The queue, for xpu's work.
    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    /// The queue, for `opencl3`'s work.
    pub fn command_queue(&self) -> &CommandQueue {
        &self.native
    }

    /// Lends a buffer of `opencl3`'s to xpu, to read. `work` may use any queue of the device, and is
    /// ordered with what `opencl3` does on this one.
    ///
    /// # Errors
    ///
    /// The buffer is in another context or kernels may not read it, a sequence is being recorded, or
    /// `work` fails.
    pub fn view<T: Pod, R>(
        &self,
        buffer: &Native<T>,
        work: impl FnOnce(View<'_, T>) -> Result<R>,
    ) -> Result<R> {
        lend(&self.queue, self.wrap(buffer, CL_MEM_WRITE_ONLY)?, |view| work(view.into()))
    }

    /// Lends a buffer of `opencl3`'s to xpu, to write.
    ///
    /// # Errors
    ///
    /// As for [`view`](Self::view), or kernels may not write it.
    pub fn view_mut<T: Pod, R>(
        &self,
        buffer: &mut Native<T>,
        work: impl FnOnce(ViewMut<'_, T>) -> Result<R>,
    ) -> Result<R> {
        lend(&self.queue, self.wrap(buffer, CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY)?, work)
    }

    /// Lends a buffer of xpu's to `opencl3`, for work on this queue that reads it. The memory may be
    /// longer than the buffer.
    ///
    /// # Errors
    ///
    /// The buffer is not on this device, or a sequence is being recorded.
    pub fn buffer<T: Pod, R>(
        &self,
        buffer: &Buffer<T>,
        work: impl FnOnce(&Native<T>) -> R,
    ) -> Result<R> {
        let native = self.native_of(buffer)?;
        opencl::enqueue(&self.queue, &[Arg::read(buffer)], |_| work(&native))
    }

    /// Lends a buffer of xpu's to `opencl3`, for work on this queue that writes it.
    ///
    /// # Errors
    ///
    /// As for [`buffer`](Self::buffer).
    pub fn buffer_mut<T: Pod, R>(
        &self,
        buffer: &mut Buffer<T>,
        work: impl FnOnce(&mut Native<T>) -> R,
    ) -> Result<R> {
        let mut native = self.native_of(buffer)?;
        opencl::enqueue(&self.queue, &[Arg::write(buffer)], |_| work(&mut native))
    }

    fn wrap<T: Pod>(&self, buffer: &Native<T>, forbidden: u64) -> Result<Buffer<T>> {
        let device = self.queue.device();
        if buffer.flags().map_err(failure(device.selector(), "clGetMemObjectInfo"))? & forbidden
            != 0
        {
            let problem = "this buffer's flags forbid that use; make it with CL_MEM_READ_WRITE";
            return Err(Error::Invalid(problem.to_owned()));
        }
        // SAFETY: the handle is alive. Making it, and using it on other queues, are `unsafe` calls
        // of opencl3, whose callers answer for its contents and for that order.
        unsafe { opencl::wrap_buffer(device, buffer.get()) }
    }

    fn native_of<T: Pod>(&self, buffer: &Buffer<T>) -> Result<Native<T>> {
        let (handle, _) = opencl::memory(buffer)?;
        let failed = failure(buffer.device().selector(), "clRetainMemObject");
        // SAFETY: the memory is alive, and the new object gives this reference back.
        unsafe { retain_mem_object(handle) }.map_err(|status| failed(ClError(status)))?;
        Ok(Native::new(handle))
    }
}

fn failure(device: Selector, call: &'static str) -> impl Fn(ClError) -> Error {
    move |error| Error::Driver { device, call, message: error.to_string() }
}
