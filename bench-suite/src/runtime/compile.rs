//! The time from source text to a kernel that has run.

use xpu::{Arg, Buffer, Grid, Language, Source};

use super::Trial;
use crate::{Result, Workload, verify};

struct Compile {
    result: Buffer<u32>,
    /// What the kernel writes. A new one makes a text that no cache holds.
    mark: u32,
    is_from_disk: bool,
}

pub(super) fn measure(trial: &mut Trial<'_>) {
    let (device, mark) = (trial.device, fastrand::u32(..));
    let prepare = |is_from_disk| Ok(Compile { result: device.zeros(1)?, mark, is_from_disk });
    trial.session.measure(trial.case().param("from", "compiler"), || prepare(false));
    let has_cache = || -> Result<bool> {
        let (mut probe, before) = (prepare(true)?, device.statistics().programs_from_disk);
        probe.run()?;
        probe.run()?;
        Ok(device.statistics().programs_from_disk > before)
    };
    if has_cache().unwrap_or(false) {
        trial.session.measure(trial.case().param("from", "disk"), || prepare(true));
    }
}

impl Workload for Compile {
    fn reset(&mut self) -> Result<()> {
        if !self.is_from_disk {
            self.mark = fastrand::u32(..);
        }
        Ok(self.result.device().queue().fill(&mut self.result, !self.mark)?)
    }

    fn run(&mut self) -> Result<()> {
        let text = format!(
            "XPU_KERNEL(1) mark(XPU_BUFFER(u32, x)) {{ XPU_BIND(u32, x); *x = {}u; }}",
            self.mark
        );
        // The device remembers programs by their names too, and the disk does not.
        let source = Source::new(format!("mark_{}", fastrand::u64(..)), Language::Portable, text);
        let queue = self.result.device().queue();
        let kernel = queue.device().compile(&source)?.kernel("mark")?;
        // SAFETY: one item writes the one element.
        Ok(unsafe { queue.launch(&kernel, Grid::linear(1, 1), &[Arg::write(&mut self.result)]) }?)
    }

    fn verify(&mut self) -> Result<()> {
        verify::equal("mark", &self.result.to_vec()?, &[self.mark])
    }
}
