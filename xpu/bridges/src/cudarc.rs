//! The streams and slices of `cudarc`.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use cudarc::driver::{
    CudaSlice, CudaStream, CudaView, CudaViewMut, DevicePtr, DevicePtrMut, DeviceSlice,
};
use xpu_backends::cuda;
use xpu_core::{Arg, Device, Error, Pod, Queue, Result, View, ViewMut};

use crate::foreign::lend_address;

/// `CU_STREAM_PER_THREAD`, which stands for another stream on each thread.
const PER_THREAD: usize = 2;

/// One stream, which is both `cudarc`'s and a queue of xpu's.
#[derive(Debug, Clone)]
pub struct Bridge {
    queue: Queue,
    stream: Arc<CudaStream>,
}

impl Bridge {
    /// Shares `stream` with `device`.
    ///
    /// # Errors
    ///
    /// The stream is another card's, is not in the card's primary context, or is the per-thread one.
    pub fn new(device: &Device, stream: &Arc<CudaStream>) -> Result<Self> {
        if cuda::context(device)? != stream.context().cu_ctx().cast() {
            return Err(elsewhere(device, "the stream"));
        }
        if stream.cu_stream().addr() == PER_THREAD {
            let problem = "the per-thread stream cannot be a queue; use `new_stream`";
            return Err(Error::Invalid(problem.to_owned()));
        }
        // SAFETY: the stream is in the device's context, and the queue keeps it.
        let queue =
            unsafe { cuda::adopt_stream(device, stream.cu_stream().cast(), stream.clone())? };
        Ok(Self { queue, stream: stream.clone() })
    }

    /// The stream, for xpu's work.
    pub fn queue(&self) -> &Queue {
        &self.queue
    }

    /// The stream, for `cudarc`'s work.
    pub fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }

    /// Lends a slice of `cudarc`'s to xpu, to read. `work` may use any queue of the device.
    ///
    /// # Errors
    ///
    /// The slice is in another context, a sequence is being recorded, or `work` fails.
    pub fn view<T: Pod, R>(
        &self,
        slice: CudaView<'_, T>,
        work: impl FnOnce(View<'_, T>) -> Result<R>,
    ) -> Result<R> {
        self.check(&slice)?;
        let (address, _note_the_read) = slice.device_ptr(&self.stream);
        // SAFETY: the slice is borrowed, and cudarc frees it only after the read that is noted.
        unsafe { lend_address(&self.queue, address, slice.len(), |view| work(view.into())) }
    }

    /// Lends a slice of `cudarc`'s to xpu, to write.
    ///
    /// # Errors
    ///
    /// As for [`view`](Self::view).
    pub fn view_mut<T: Pod, R>(
        &self,
        mut slice: CudaViewMut<'_, T>,
        work: impl FnOnce(ViewMut<'_, T>) -> Result<R>,
    ) -> Result<R> {
        self.check(&slice)?;
        let length = slice.len();
        let (address, _note_the_write) = slice.device_ptr_mut(&self.stream);
        // SAFETY: the slice is borrowed exclusively, and cudarc frees it only after the write.
        unsafe { lend_address(&self.queue, address, length, work) }
    }

    /// Lends a view of xpu's to `cudarc`, to read.
    ///
    /// # Errors
    ///
    /// The view is not on this device, or a sequence is being recorded.
    pub fn slice<'a, T: Pod, R>(
        &self,
        view: impl Into<View<'a, T>>,
        work: impl FnOnce(CudaView<'_, T>) -> R,
    ) -> Result<R> {
        let view = view.into();
        self.borrow(view, Arg::read(view), |slice| work(slice.as_view()))
    }

    /// Lends a view of xpu's to `cudarc`, to write.
    ///
    /// # Errors
    ///
    /// As for [`slice`](Self::slice).
    pub fn slice_mut<'a, T: Pod, R>(
        &self,
        view: impl Into<ViewMut<'a, T>>,
        work: impl FnOnce(CudaViewMut<'_, T>) -> R,
    ) -> Result<R> {
        let view = View::from(view.into());
        // SAFETY: it was exclusive, and only `work` uses it.
        let access = Arg::write(unsafe { view.assume_mut() });
        self.borrow(view, access, |slice| work(slice.as_view_mut()))
    }

    fn borrow<T: Pod, R>(
        &self,
        view: View<'_, T>,
        access: Arg<'_>,
        work: impl FnOnce(&mut CudaSlice<T>) -> R,
    ) -> Result<R> {
        view.check_on(self.queue.device(), "the view")?;
        let address = cuda::device_pointer(view)?;
        cuda::enqueue(&self.queue, &[access], |_| {
            // SAFETY: the view has these elements, and `Borrowed` does not free them.
            let slice = unsafe { self.stream.upgrade_device_ptr(address, view.len()) };
            let mut borrowed = Borrowed(ManuallyDrop::new(slice));
            // cudarc's other streams wait for the write that this notes.
            drop(borrowed.0.device_ptr_mut(&self.stream));
            work(&mut borrowed.0)
        })
    }

    fn check<T>(&self, slice: &impl DeviceSlice<T>) -> Result<()> {
        // cudarc orders its streams only within one of these objects.
        if Arc::ptr_eq(slice.stream().context(), self.stream.context()) {
            return Ok(());
        }
        Err(elsewhere(self.queue.device(), "the slice"))
    }
}

fn elsewhere(device: &Device, what: &str) -> Error {
    let owner = "another CUDA context".to_owned();
    Error::WrongDevice { what: what.to_owned(), owner, device: device.selector() }
}

/// A slice whose memory is xpu's.
struct Borrowed<T>(ManuallyDrop<CudaSlice<T>>);

impl<T> Drop for Borrowed<T> {
    fn drop(&mut self) {
        let stream = self.0.stream().clone();
        // SAFETY: it is not used again. This also makes the stream wait for the others' work on it.
        unsafe { ManuallyDrop::take(&mut self.0) }.leak();
        // A panic keeps xpu from noting the work.
        if std::thread::panicking() {
            let _ = stream.synchronize();
        }
    }
}
