//! How an item kernel on a GPU reports an index out of bounds.
//!
//! The first item to meet one fills a record that belongs to its queue. Where kernels can write
//! host memory, it also raises a flag there, so that a host that has waited for the queue learns for
//! nothing that all is well. Elsewhere the host reads the record if such a kernel has run since it
//! last looked.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use parking_lot::Mutex;

use crate::backend::{Memory, Place, QueueBackend};
use crate::queue::QueueState;
use crate::{Device, Error, Queue, Result};

/// The kernel's number on its device (0 for no fault), the array's number in the kernel, the item.
#[derive(Clone, Copy)]
pub(crate) struct Fault([u32; 3]);

/// The record's fields, and then the address of its flag or 0.
type Layout = [u64; 3];

#[derive(Default)]
pub(crate) struct Faults {
    record: OnceLock<Record>,
    unchecked: AtomicBool,
    checking: Mutex<()>,
}

struct Record {
    /// On the device, since every failing item contends for it.
    memory: Box<dyn Memory>,
    flag: Option<Box<dyn Memory>>,
}

impl Record {
    fn new(device: &Device, queue: &dyn QueueBackend) -> Result<Self> {
        let backend = &device.0.backend;
        let flag = backend.maps_pinned_memory().then(|| backend.allocate_pinned(size_of::<u32>()));
        let flag = flag.and_then(Result::ok).flatten();
        let record = Self { memory: backend.allocate(size_of::<Layout>())?, flag };
        let address = record.flag().map_or(0, |flag| {
            flag.store(0, Ordering::Release);
            flag.as_ptr().expose_provenance()
        });
        let words: Layout = [0, 0, address as u64];
        // Fills, since a copy would wait for all earlier work.
        for (index, word) in bytemuck::bytes_of(&words).chunks(4).enumerate() {
            // SAFETY: the memory holds the layout.
            unsafe { queue.fill(Place::Device(record.memory.as_ref(), index * 4), word, 4)? };
        }
        Ok(record)
    }

    fn flag(&self) -> Option<&AtomicU32> {
        // SAFETY: the memory holds an aligned word, which is only ever accessed whole.
        Some(unsafe { self.flag.as_ref()?.host_address()?.cast().as_ref() })
    }

    /// Waits for the queue, and takes the fault out of the record.
    fn take(&self, queue: &dyn QueueBackend) -> Result<Option<Fault>> {
        let (place, mut fields) = (Place::Device(self.memory.as_ref(), 0), [0; 3]);
        // SAFETY: both places hold the fields.
        unsafe { queue.copy(place, Place::Host(fields.as_mut_ptr().cast()), size_of::<Fault>())? };
        if fields[0] == 0 {
            return Ok(None);
        }
        // No kernel raises the flag again until the record has been cleared.
        self.flag().inspect(|flag| flag.store(0, Ordering::Release));
        // SAFETY: the memory holds the fields.
        unsafe { queue.fill(place, &[0; 4], size_of::<Fault>())? };
        Ok(Some(Fault(fields)))
    }
}

impl Fault {
    pub(crate) fn error(self, device: &Device) -> Error {
        let [kernel, array, item] = self.0;
        let prepared = device.0.kernels.numbered(kernel);
        let array =
            prepared.as_ref().and_then(|it| it.arrays.get((array as usize).wrapping_sub(1)));
        Error::KernelFault {
            device: device.selector(),
            kernel: prepared.as_ref().map_or("unknown", |it| it.name).to_owned(),
            fault: format!(
                "item {item} used an index outside `{}`; the CPU device also gives the index",
                array.unwrap_or(&"an array")
            ),
        }
    }
}

impl Queue {
    /// Notes that a kernel which may fill the record has been enqueued, or recorded.
    pub(crate) fn expect_fault(&self) {
        let recorder = self.recorder();
        let flag = recorder.as_ref().map_or(&self.state.faults.unchecked, |it| &it.may_fault);
        flag.store(true, Ordering::Release);
    }
}

impl QueueState {
    /// The record that this queue's kernels are given.
    pub(super) fn fault_record(&self, device: &Device) -> Result<&dyn Memory> {
        if let Some(record) = self.faults.record.get() {
            return Ok(record.memory.as_ref());
        }
        let _only_one = self.faults.checking.lock();
        if let Some(record) = self.faults.record.get() {
            return Ok(record.memory.as_ref());
        }
        let record = Record::new(device, self.backend.as_ref())?;
        Ok(self.faults.record.get_or_init(|| record).memory.as_ref())
    }

    /// The first fault since the last, among at least the kernels that the caller has waited for.
    pub(crate) fn take_fault(&self) -> Result<Option<Fault>> {
        let Some(record) = self.faults.record.get() else { return Ok(None) };
        if record.flag().is_some_and(|flag| flag.load(Ordering::Acquire) == 0) {
            return Ok(None);
        }
        let _only_one = self.faults.checking.lock();
        if record.flag.is_none() && !self.faults.unchecked.swap(false, Ordering::AcqRel) {
            return Ok(None);
        }
        record.take(self.backend.as_ref())
    }

    /// Reports what [`take_fault`](Self::take_fault) finds.
    pub(crate) fn check_faults(&self, device: &Device) -> Result<()> {
        self.take_fault()?.map_or(Ok(()), |fault| Err(fault.error(device)))
    }
}
