//! How an item kernel on a GPU reports an index out of bounds.
//!
//! The first item to meet one fills a record that belongs to its queue. The host reads the record
//! whenever it next waits for that queue, and only if such a kernel has run since it last looked.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use crate::backend::{Memory, Place, QueueBackend};
use crate::queue::QueueState;
use crate::{Device, Error, Queue, Result};

/// The kernel's number on its device (0 for no fault), the array's number in the kernel, the item.
type Record = [u32; 3];

#[derive(Default)]
pub(crate) struct Faults {
    record: OnceLock<Box<dyn Memory>>,
    unchecked: AtomicBool,
    checking: Mutex<()>,
}

fn clear(queue: &dyn QueueBackend, record: &dyn Memory) -> Result<()> {
    // SAFETY: the memory holds a record.
    unsafe { queue.fill(Place::Device(record, 0), &[0; 4], size_of::<Record>()) }
}

impl Queue {
    /// Notes that a kernel which may fill the record has been enqueued, or recorded.
    pub(crate) fn expect_fault(&self) {
        let flag = self.recorder.as_ref().map_or(&self.state.faults.unchecked, |it| &it.may_fault);
        flag.store(true, Ordering::Release);
    }
}

impl QueueState {
    /// The record that this queue's kernels are given.
    pub(super) fn fault_record(&self, device: &Device) -> Result<&dyn Memory> {
        if let Some(record) = self.faults.record.get() {
            return Ok(record.as_ref());
        }
        let _only_one = self.faults.checking.lock();
        if let Some(record) = self.faults.record.get() {
            return Ok(record.as_ref());
        }
        let record = device.0.backend.allocate(size_of::<Record>())?;
        clear(self.backend.as_ref(), record.as_ref())?;
        Ok(self.faults.record.get_or_init(|| record).as_ref())
    }

    /// Waits for the kernels that may fail, and reports the first that did.
    pub(crate) fn check_faults(&self, device: &Device) -> Result<()> {
        let Some(memory) = self.faults.record.get() else { return Ok(()) };
        let _only_one = self.faults.checking.lock();
        if !self.faults.unchecked.swap(false, Ordering::AcqRel) {
            return Ok(());
        }
        let mut record = Record::default();
        let (from, to) =
            (Place::Device(memory.as_ref(), 0), Place::Host(record.as_mut_ptr().cast()));
        // SAFETY: both places hold a record.
        unsafe { self.backend.copy(from, to, size_of::<Record>())? };
        let [kernel, array, item] = record;
        let Some(prepared) = device.0.kernels.numbered(kernel) else { return Ok(()) };
        clear(self.backend.as_ref(), memory.as_ref())?;
        let array = prepared.arrays.get((array as usize).wrapping_sub(1)).unwrap_or(&"an array");
        Err(Error::KernelFault {
            device: device.selector(),
            kernel: prepared.name.to_owned(),
            fault: format!(
                "item {item} used an index outside `{array}`; the CPU device also gives the index"
            ),
        })
    }
}
