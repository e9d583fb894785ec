//! How a kernel on a GPU reports an index out of bounds, a failed assertion or a printed line.
//!
//! It writes to a [record] that belongs to its queue. Where kernels can write
//! host memory, it also raises a flag there, so that a host that has waited for the queue learns for
//! nothing that all is well. Elsewhere the host reads the record if such a kernel has run since it
//! last looked.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use parking_lot::Mutex;
use xpu_ir::c::record;
use xpu_ir::{Literal, Site, Type};

use super::prepare::{Reporter, Reporters};
use super::report;
use crate::backend::{Memory, Place, QueueBackend};
use crate::queue::QueueState;
use crate::{Device, Error, Queue, Result};

/// The words of a record that come before its lines.
#[derive(Clone, Copy)]
pub(crate) struct Fault([u32; record::LINES]);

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
    reporters: Reporters,
}

impl Record {
    fn new(device: &Device, queue: &dyn QueueBackend) -> Result<Self> {
        let backend = &device.0.backend;
        let (flag, address) = backend.allocate_flag().map(|it| (it.memory, it.address)).unzip();
        let (memory, reporters) =
            (backend.allocate(record::WORDS * 4)?, &device.0.kernels.reporters);
        let made = Self { memory, flag, reporters: reporters.clone() };
        made.flag().inspect(|flag| flag.store(0, Ordering::Release));
        let address = address.unwrap_or(0);
        // Fills, since a copy would wait for all earlier work.
        made.fill(queue, 0..record::WORDS, 0)?;
        made.fill(queue, record::FLAG..record::FLAG + 1, address as u32)?;
        made.fill(queue, record::FLAG + 1..record::FLAG + 2, (address >> 32) as u32)?;
        Ok(made)
    }

    fn fill(&self, queue: &dyn QueueBackend, words: Range<usize>, value: u32) -> Result<()> {
        let place = Place::Device(self.memory.as_ref(), words.start * 4);
        // SAFETY: the callers name words of the record.
        unsafe { queue.fill(place, &value.to_ne_bytes(), words.len() * 4) }
    }

    /// Waits for the queue, and reads `words` from `first` on.
    fn read(&self, queue: &dyn QueueBackend, first: usize, words: &mut [u32]) -> Result<()> {
        let place = Place::Device(self.memory.as_ref(), first * 4);
        // SAFETY: the callers name words of the record.
        unsafe { queue.copy(place, Place::Host(words.as_mut_ptr().cast()), size_of_val(words)) }
    }

    fn flag(&self) -> Option<&AtomicU32> {
        // SAFETY: the memory holds an aligned word, which is only ever accessed whole.
        Some(unsafe { self.flag.as_ref()?.host_address()?.cast().as_ref() })
    }

    /// Waits for the queue, prints the lines, and takes the fault out of the record.
    fn take(&self, queue: &dyn QueueBackend) -> Result<Option<Fault>> {
        // Lowered first, so that a kernel which runs after the read leaves it raised.
        self.flag().inspect(|flag| flag.store(0, Ordering::Release));
        let mut words = [0; record::LINES];
        self.read(queue, 0, &mut words)?;
        if words[record::LINE_COUNT] > 0 {
            self.print(queue, words[record::LINE_COUNT] as usize)?;
        }
        if words[record::KERNEL] == 0 {
            return Ok(None);
        }
        self.fill(queue, 0..record::LINE_COUNT, 0)?;
        Ok(Some(Fault(words)))
    }

    fn print(&self, queue: &dyn QueueBackend, count: usize) -> Result<()> {
        let mut lines = vec![0; count.min(record::MAX_LINES) * record::LINE_WORDS];
        self.read(queue, record::LINES, &mut lines)?;
        self.fill(queue, record::LINE_COUNT..record::LINE_COUNT + 1, 0)?;
        for line in lines.chunks(record::LINE_WORDS) {
            let reporter = self.reporters.numbered(line[0]);
            if let Some((Site::Print(message), types)) =
                reporter.as_ref().and_then(|it| it.site(line[1]))
            {
                report::print(*message, &values(types, &line[2..]));
            }
        }
        report::print_omitted(count);
        queue.finish()
    }
}

impl Reporter {
    fn site(&self, number: u32) -> Option<&(Site, Vec<Type>)> {
        self.sites.get((number as usize).wrapping_sub(1))
    }
}

fn values(types: &[Type], words: &[u32]) -> Vec<Literal> {
    let bits = words.chunks(2).map(|it| u64::from(it[0]) | u64::from(it[1]) << 32);
    types.iter().zip(bits).map(|(ty, bits)| Literal::from_bits(ty, bits)).collect()
}

impl Fault {
    pub(crate) fn error(self, device: &Device) -> Error {
        let (words, position) = (&self.0, self.0[record::POSITION]);
        let reporter = device.0.kernels.reporters.numbered(words[record::KERNEL]);
        let fault = match reporter
            .as_ref()
            .and_then(|it| Some((it.shape, it.site(words[record::SITE])?)))
        {
            Some((shape, (site, types))) => report::describe_fault(
                shape,
                position,
                *site,
                &values(types, &words[record::VALUES..]),
            ),
            None => "something has overwritten the queue's record of faults".to_owned(),
        };
        let kernel = reporter.map_or("unknown", |it| it.name).to_owned();
        Error::KernelFault { device: device.selector(), kernel, fault }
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
