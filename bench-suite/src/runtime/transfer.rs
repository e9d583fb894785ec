//! Copies to, from and within a device, and making buffers.

use std::ops::DerefMut;

use xpu::{Buffer, Device, DeviceKind};

use super::Trial;
use crate::{Result, Workload, verify};

const USUAL_BYTES: &[usize] = &[4 << 10, 256 << 20];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Upload,
    Download,
    Within,
}

/// The word at `index` of every source.
pub(super) fn pattern(index: usize) -> u32 {
    (index as u32).wrapping_mul(2_654_435_761) | 1
}

pub(super) fn verify_pattern(words: &[u32]) -> Result<()> {
    let wrong = words.iter().enumerate().position(|(index, &word)| word != pattern(index));
    verify::that(wrong.is_none(), || format!("word {} did not arrive", wrong.unwrap_or_default()))
}

/// Small operations are timed in runs of many, which a clock can resolve.
pub(super) fn repeats(words: usize) -> u32 {
    ((1 << 20) / words).clamp(1, 200) as u32
}

struct Transfer {
    host: Box<dyn DerefMut<Target = [u32]>>,
    source: Buffer<u32>,
    target: Buffer<u32>,
    direction: Direction,
}

pub(super) fn upload(trial: &mut Trial<'_>) {
    measure(trial, Direction::Upload, USUAL_BYTES);
}

pub(super) fn download(trial: &mut Trial<'_>) {
    measure(trial, Direction::Download, USUAL_BYTES);
}

pub(super) fn copy(trial: &mut Trial<'_>) {
    measure(trial, Direction::Within, &[1 << 30]);
}

fn measure(trial: &mut Trial<'_>, direction: Direction, usual: &[usize]) {
    let device = trial.device;
    let has_bus = direction != Direction::Within && device.info().kind == DeviceKind::Gpu;
    let pinning: &[bool] = match trial.memory {
        Some(memory) => &[memory == "pinned"],
        None if has_bus => &[false, true],
        None => &[false],
    };
    let sizes = trial.word_counts(usual);
    for (words, &is_pinned) in sizes.iter().flat_map(|&it| std::iter::repeat(it).zip(pinning)) {
        let case = trial.case().param("bytes", words * 4).operations(repeats(words));
        let case = match direction {
            Direction::Within => case.bytes(words as f64 * 8.0),
            _ => case
                .bytes(words as f64 * 4.0)
                .param("memory", if is_pinned { "pinned" } else { "ordinary" }),
        };
        #[cfg(feature = "cudarc")]
        let case = trial.with_cudarc(case, move |peer| peer.transfer(words, direction, is_pinned));
        trial.session.measure(case, || {
            let (mut source, target) = (device.zeros(words)?, device.zeros(words)?);
            let mut host: Box<dyn DerefMut<Target = [u32]>> =
                if is_pinned { Box::new(device.pinned(words)?) } else { Box::new(vec![0; words]) };
            host.iter_mut().enumerate().for_each(|(index, word)| *word = pattern(index));
            device.queue().copy(&host[..], &mut source)?;
            Ok(Transfer { host, source, target, direction })
        });
    }
}

impl Workload for Transfer {
    fn reset(&mut self) -> Result<()> {
        match self.direction {
            Direction::Download => self.host.fill(0),
            _ => self.source.device().queue().fill(&mut self.target, 0)?,
        }
        Ok(())
    }

    fn run(&mut self) -> Result<()> {
        let queue = self.source.device().queue();
        for _ in 0..repeats(self.source.len()) {
            match self.direction {
                Direction::Upload => queue.copy(&self.host[..], &mut self.target)?,
                Direction::Download => queue.copy(&self.source, &mut self.host[..])?,
                Direction::Within => queue.copy(&self.source, &mut self.target)?,
            }
        }
        Ok(())
    }

    fn verify(&mut self) -> Result<()> {
        match self.direction {
            Direction::Download => verify_pattern(&self.host),
            _ => verify_pattern(&self.target.to_vec()?),
        }
    }
}

struct Allocate {
    device: Device,
    last: Option<Buffer<u32>>,
    words: usize,
}

pub(super) fn allocate(trial: &mut Trial<'_>) {
    for words in trial.word_counts(USUAL_BYTES) {
        let case = trial.case().param("bytes", words * 4).operations(repeats(words));
        #[cfg(feature = "cudarc")]
        let case = trial.with_cudarc(case, move |peer| Ok(peer.allocations(words)));
        trial
            .session
            .measure(case, || Ok(Allocate { device: trial.device.clone(), last: None, words }));
    }
}

impl Workload for Allocate {
    /// Leaves something in the memory that the next buffer may get.
    fn reset(&mut self) -> Result<()> {
        Ok(self.last.iter_mut().try_for_each(|last| self.device.queue().fill(last, 1))?)
    }

    fn run(&mut self) -> Result<()> {
        for _ in 0..repeats(self.words) {
            self.last = None;
            self.last = Some(self.device.zeros(self.words)?);
        }
        Ok(())
    }

    fn verify(&mut self) -> Result<()> {
        let words = self.last.as_ref().map(Buffer::to_vec).transpose()?.unwrap_or_default();
        verify::equal("buffer", &words, &vec![0; self.words])
    }
}
