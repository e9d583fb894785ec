//! Reports on work that reaches PIM through a queue: kernels, and the BLAS's products.

use std::cell::RefCell;

use xpu_core::{Queue, f16};

use super::{Pim, loss};
use crate::driver::{Job, Residence};
use crate::emulator::State;
use crate::{Report, Result};

thread_local! {
    /// The runtime that this thread's queued work goes through, and its reports so far.
    static MEASURING: RefCell<Option<(Pim, Vec<Report>)>> = const { RefCell::new(None) };
}

/// Puts back what was being measured before, after a panic too.
struct Outer(Option<(Pim, Vec<Report>)>);

impl Drop for Outer {
    fn drop(&mut self) {
        MEASURING.set(self.0.take());
    }
}

impl Pim {
    /// Calls `work` with the device's queue, and gives a report for each kernel and each product of a
    /// `Blas` that this thread runs on the device meanwhile. They are profiled, logged and traced
    /// like other calls.
    pub fn measure(
        &self,
        work: impl FnOnce(&Queue) -> xpu_core::Result<()>,
    ) -> Result<Vec<Report>> {
        let _outer = Outer(MEASURING.replace(Some((self.clone(), Vec::new()))));
        work(&self.device().queue())?;
        Ok(MEASURING.take().map(|(_, reports)| reports).unwrap_or_default())
    }
}

impl State {
    /// Runs a job from a queue. Its cycles are simulated only if it is being measured.
    pub(crate) fn submit(
        &self,
        job: &Job<'_>,
        residence: Residence,
        result: &mut [f16],
    ) -> Result<()> {
        let measurer = MEASURING.with_borrow(|it| Some(it.as_ref()?.0.clone()));
        let Some(pim) = measurer.filter(|pim| self.is_behind(pim.device())) else {
            self.compute(job, residence, result)?;
            return loss::check(job, result);
        };
        let report = pim.call(|| pim.execute(job, residence, result))?;
        MEASURING.with_borrow_mut(|it| it.iter_mut().for_each(|(_, reports)| reports.push(report)));
        Ok(())
    }
}
