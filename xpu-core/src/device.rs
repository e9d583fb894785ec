use std::any::Any;
use std::fmt;
use std::sync::{Arc, Weak};

use crate::allocation::Allocation;
use crate::allocator::Allocator;
use crate::backend::DeviceBackend;
use crate::host::Executor;
use crate::kernel::prepare::Kernels;
use crate::pinned::PinnedRanges;
use crate::program::Programs;
use crate::queue::QueueState;
use crate::sequence::recorder::{Contents, initialise};
use crate::staging::Staging;
use crate::{Buffer, Capabilities, DeviceInfo, Error, Plain, Queue, Result, Selector};

/// An open device. Clones share it, and it may be used from many threads.
#[derive(Clone)]
pub struct Device(pub(crate) Arc<DeviceState>);

// Fields drop in this order: queued work ends before its programs and its context go.
pub(crate) struct DeviceState {
    default_queue: Arc<QueueState>,
    pub(crate) allocator: Allocator,
    pub(crate) staging: Staging,
    pub(crate) pinned: PinnedRanges,
    pub(crate) kernels: Kernels,
    pub(crate) programs: Programs,
    pub(crate) backend: Box<dyn DeviceBackend>,
    is_host: bool,
    info: DeviceInfo,
}

/// What a device holds and has done since it was opened.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Statistics {
    /// Bytes in live buffers.
    pub memory_in_use: u64,
    /// Bytes of dropped buffers that are kept for new ones.
    pub memory_cached: u64,
    /// Programs that went to the compiler.
    pub programs_compiled: usize,
    /// Programs that came from the kernel cache on disk instead.
    pub programs_from_disk: usize,
}

pub(crate) struct WeakDevice(Weak<DeviceState>);

impl WeakDevice {
    pub(crate) fn upgrade(&self) -> Option<Device> {
        self.0.upgrade().map(Device)
    }
}

impl Device {
    /// Makes a device of a backend's. A [`Provider`](crate::Provider) calls this.
    pub fn new(info: DeviceInfo, backend: impl DeviceBackend) -> Result<Self> {
        Ok(Self(Arc::new(DeviceState {
            default_queue: QueueState::new(backend.create_queue()?),
            allocator: Allocator::new(&info, backend.is_host())?,
            staging: Staging::default(),
            pinned: PinnedRanges::default(),
            kernels: Kernels::default(),
            programs: Programs::default(),
            is_host: backend.is_host(),
            backend: Box::new(backend),
            info,
        })))
    }

    /// Its description.
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// The name by which it was opened.
    pub fn selector(&self) -> Selector {
        self.0.info.selector
    }

    /// What it can do.
    pub fn capabilities(&self) -> &Capabilities {
        &self.0.info.capabilities
    }

    /// Whether its buffers are host memory. Calls on such a device complete before they return,
    /// and take plain slices wherever they take views.
    #[inline]
    pub fn is_host(&self) -> bool {
        self.0.is_host
    }

    /// The CPU device's threads, for host code that wants to share them.
    pub fn executor(&self) -> Option<&Executor> {
        self.0.backend.executor()
    }

    /// What the BLAS multiplies with, if the device cannot compile its kernels.
    #[doc(hidden)]
    pub fn multiplier(&self) -> Option<&dyn crate::backend::Multiplier> {
        self.0.backend.multiplier()
    }

    /// The backend's own object, if it is a `B`.
    pub fn backend<B: DeviceBackend>(&self) -> Option<&B> {
        (self.0.backend.as_ref() as &dyn Any).downcast_ref()
    }

    /// The queue that every user of this device shares.
    pub fn queue(&self) -> Queue {
        Queue::new(self, self.0.default_queue.clone())
    }

    /// A queue whose work may overlap that of the others.
    pub fn new_queue(&self) -> Result<Queue> {
        Ok(Queue::new(self, QueueState::new(self.0.backend.create_queue()?)))
    }

    /// A buffer of `length` zeros.
    pub fn zeros<T: Plain>(&self, length: usize) -> Result<Buffer<T>> {
        // SAFETY: it is filled before anyone can read it.
        let mut buffer = unsafe { self.uninitialized::<T>(length)? };
        initialise(&mut buffer, Contents::Zeros, |it| self.queue().fill(it, T::zeroed()))?;
        Ok(buffer)
    }

    /// A buffer that holds a copy of `values`.
    pub fn upload<T: Plain>(&self, values: &[T]) -> Result<Buffer<T>> {
        // SAFETY: it is filled before anyone can read it.
        let mut buffer = unsafe { self.uninitialized::<T>(values.len())? };
        initialise(&mut buffer, Contents::Values, |it| self.queue().copy(values, it))?;
        Ok(buffer)
    }

    /// A buffer of `length` elements that have no values yet.
    ///
    /// # Safety
    ///
    /// Each element is written before it is read.
    pub unsafe fn uninitialized<T: Plain>(&self, length: usize) -> Result<Buffer<T>> {
        const { assert!(size_of::<T>() > 0 && align_of::<T>() <= 64) };
        // An empty buffer still has an address to give to a kernel.
        let bytes = self.check_size(length.max(1) as u128 * size_of::<T>() as u128)?;
        let _span = tracing::trace_span!("allocate", device = %self.selector(), bytes).entered();
        let block = self.0.allocator.take(self.0.backend.as_ref(), self.info(), bytes)?;
        Ok(Buffer::new(Allocation::new(self.clone(), block), length))
    }

    /// Gives the driver back the memory of dropped buffers, and says how many bytes that was.
    ///
    /// xpu does so itself when it runs short; call this before another library needs the room.
    pub fn release_cached_memory(&self) -> u64 {
        self.0.allocator.release()
    }

    /// The bytes that the driver has free, if it tells: CUDA and HIP do.
    pub fn available_memory(&self) -> Option<u64> {
        self.0.backend.available_memory()
    }

    /// What it holds and has done since it was opened.
    pub fn statistics(&self) -> Statistics {
        let (memory_in_use, memory_cached) = self.0.allocator.usage();
        let (programs_compiled, programs_from_disk) = self.0.programs.counts();
        Statistics { memory_in_use, memory_cached, programs_compiled, programs_from_disk }
    }

    fn check_size(&self, bytes: u128) -> Result<usize> {
        let limit = self.info().max_allocation.min(isize::MAX as u64);
        if bytes > limit.into() {
            return Err(Error::TooLarge { device: self.selector(), bytes, limit });
        }
        Ok(bytes as usize)
    }

    pub(crate) fn is_default(&self, queue: &Arc<QueueState>) -> bool {
        Arc::ptr_eq(queue, &self.0.default_queue)
    }

    pub(crate) fn downgrade(&self) -> WeakDevice {
        WeakDevice(Arc::downgrade(&self.0))
    }

    /// Fails unless `what`, which belongs to `owner`, can be used here.
    #[inline]
    pub(crate) fn check_owner(&self, owner: &Self, what: impl fmt::Display) -> Result<()> {
        if owner == self { Ok(()) } else { Err(self.wrong_owner(owner, &what)) }
    }

    #[cold]
    fn wrong_owner(&self, owner: &Self, what: &dyn fmt::Display) -> Error {
        let reopened = if owner.selector() == self.selector() { "another opening of " } else { "" };
        Error::WrongDevice {
            what: what.to_string(),
            owner: format!("{reopened}{}", owner.selector()),
            device: self.selector(),
        }
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.selector(), self.info().name)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
