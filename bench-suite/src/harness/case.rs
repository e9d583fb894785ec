use std::time::Duration;

use xpu::{Device, DeviceKind};

use crate::{Precision, Record, Result, Value};

/// Work that is ready to run, with its inputs already on the device.
///
/// The harness calls `reset` and `run` in turn, many times, and then `verify` once. After each
/// call it waits for the device's default queue; work on any other queue is the workload's to
/// wait for.
pub trait Workload {
    /// Restores the original inputs and discards all that a run computed. Not timed.
    fn reset(&mut self) -> Result<()> {
        Ok(())
    }

    /// Does the work once. Timed.
    fn run(&mut self) -> Result<()>;

    /// The time of the last run, where the workload measures that itself, as one that runs in
    /// other processes must.
    fn own_time(&self) -> Option<Duration> {
        None
    }

    /// Checks the last run's results, with the functions of [`verify`](crate::verify).
    fn verify(&mut self) -> Result<()>;

    /// Adds to a verified record, whose times are known by now, what only running reveals:
    /// metrics, notes, pictures, or the amount of work.
    fn annotate(&mut self, _record: &mut Record) -> Result<()> {
        Ok(())
    }
}

impl<W: Workload + ?Sized> Workload for Box<W> {
    fn reset(&mut self) -> Result<()> {
        (**self).reset()
    }

    fn run(&mut self) -> Result<()> {
        (**self).run()
    }

    fn own_time(&self) -> Option<Duration> {
        (**self).own_time()
    }

    fn verify(&mut self) -> Result<()> {
        (**self).verify()
    }

    fn annotate(&mut self, record: &mut Record) -> Result<()> {
        (**self).annotate(record)
    }
}

pub(super) type PreparePeer<'a> = Box<dyn FnOnce() -> Result<Box<dyn Workload + 'a>> + 'a>;

/// What is to be measured: one benchmark, with one set of parameters, on one device.
#[must_use]
pub struct Case<'a> {
    pub(crate) record: Record,
    pub(super) device: Device,
    pub(super) operations: u32,
    pub(super) peer: Option<PreparePeer<'a>>,
    pub(super) takes_turns: bool,
}

impl<'a> Case<'a> {
    /// The benchmark `name` on `device`.
    pub fn new(name: impl Into<String>, device: &Device) -> Self {
        let info = device.info();
        let record = Record {
            name: name.into(),
            device: info.selector.to_string(),
            device_name: info.name.clone(),
            driver: info.driver.clone(),
            threads: device.executor().map(|executor| executor.threads()),
            emulated: info.kind == DeviceKind::Emulator,
            ..Record::default()
        };
        Self { record, device: device.clone(), operations: 1, peer: None, takes_turns: true }
    }

    /// Records a parameter.
    pub fn param(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.record.params.insert(key.to_owned(), value.into());
        self
    }

    /// Records the precision of the arithmetic.
    pub fn precision(mut self, precision: Precision) -> Self {
        self.record.precision = Some(precision);
        self
    }

    /// The bytes that one operation must move, from which its bandwidth follows.
    pub fn bytes(mut self, bytes: f64) -> Self {
        self.record.bytes = Some(bytes);
        self
    }

    /// The floating-point operations in one operation.
    pub fn flops(mut self, flops: f64) -> Self {
        self.record.flops = Some(flops);
        self
    }

    /// Says something that a reader of the result should know.
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.record.notes.push(note.into());
        self
    }

    /// Says that one run, of the peer too, does `count` operations. Times are then for one.
    pub fn operations(mut self, count: u32) -> Self {
        self.operations = count.max(1);
        self
    }

    /// Says that the peer has threads of its own on the CPU. Idle threads spin for a while and slow
    /// the other library's, so each is timed in a stretch of its own and not in turns.
    pub fn peer_has_threads(mut self) -> Self {
        self.takes_turns = self.record.threads.is_none_or(|threads| threads == 1);
        self
    }

    /// Adds another implementation of the same work, timed in turns with ours and verified too.
    ///
    /// A peer that fails leaves a note and no `peer_seconds`. To refuse a missing peer instead,
    /// load it before making any case.
    pub fn peer<W: Workload + 'a>(
        mut self,
        name: impl Into<String>,
        prepare: impl FnOnce() -> Result<W> + 'a,
    ) -> Self {
        self.record.peer = Some(name.into());
        self.peer = Some(Box::new(|| Ok(Box::new(prepare()?))));
        self
    }
}
