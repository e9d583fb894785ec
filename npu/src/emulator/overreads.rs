//! Kernels that were built for larger buffers than their DMAs fill.
//!
//! Loads past a buffer's end prove nothing, as compilers fetch ahead and kernels round their sizes
//! up. So where a core has read far into memory that holds nothing, the run is repeated with noise
//! there. Only a result that then changes is an error.

use std::ops::Range;

use super::cores::CoreState;
use super::mistakes::OWN_MEMORY;
use super::{Actor, Cause, Diagnosis, Emulator, Settings, Step};
use crate::format::Operation;
use crate::hardware::{Descriptor, Tile};

const LINE: usize = 64;

/// A core is suspected once it reads this many bytes too far, and a quarter of the buffer.
const LEAST_EXCESS: usize = 256;

/// Bytes of a core's memory that follow a descriptor's buffer.
#[derive(Clone, PartialEq, Eq)]
pub struct Overread {
    tile: Tile,
    descriptor: usize,
    buffer: Range<usize>,
    end: usize,
}

/// The bytes that a descriptor covers in each of its iterations.
fn buffers(descriptor: &Descriptor) -> impl Iterator<Item = Range<usize>> {
    let bytes = 4 * Descriptor { iteration_step: 0, ..*descriptor }.extent(1) as usize;
    let steps = if descriptor.valid && bytes > 0 { descriptor.iteration.wrap.max(1) } else { 0 };
    (0..steps as usize).map(move |step| {
        let start = 4 * (descriptor.address as usize + step * descriptor.iteration.stride as usize);
        start..start + bytes
    })
}

impl Emulator {
    fn overreads(&self, state: &CoreState) -> Vec<Overread> {
        let tile = state.account.tile;
        let descriptors = self.fabric.descriptors[tile.index()].iter().enumerate();
        let all: Vec<_> =
            descriptors.flat_map(|(id, it)| buffers(it).map(move |bytes| (id, bytes))).collect();
        let is_read_in_vain = |&at: &usize| {
            state.core.loaded_lines().get(at / LINE) == Some(&true)
                && self.memory(tile)[at..][..LINE] == [0; LINE]
                && all.iter().all(|(_, buffer)| buffer.end <= at || at + LINE <= buffer.start)
        };
        let overreads = all.iter().filter_map(|(descriptor, buffer)| {
            let lines = (buffer.end.next_multiple_of(LINE)..).step_by(LINE);
            let end = lines.take_while(is_read_in_vain).last()? + LINE;
            let is_far = end - buffer.end >= LEAST_EXCESS.max(buffer.len() / 4);
            is_far.then(|| Overread { tile, descriptor: *descriptor, buffer: buffer.clone(), end })
        });
        overreads.collect()
    }

    /// Fails if the results of a run that has just ended depend on memory past a buffer's end.
    pub(super) fn check_overreads(
        &mut self,
        operations: &[Operation],
        host: &[&mut [u8]],
    ) -> Step<()> {
        let found = self.cores.iter().flat_map(|state| self.overreads(state));
        let suspects: Vec<_> = found.filter(|it| !self.harmless.contains(it)).collect();
        if suspects.is_empty() {
            return Ok(());
        }
        // A stream that builds on earlier runs cannot be repeated by itself.
        let usual = self.repeat(operations, host, &[]);
        if usual.is_none() || usual == self.repeat(operations, host, &suspects) {
            self.harmless.extend(suspects);
            return Ok(());
        }
        let Overread { tile, descriptor, buffer, end } = &suspects[0];
        let reason = format!(
            "it reads {} bytes from {:#x}, where descriptor {descriptor} has only {}, and the \
             results depend on the rest, which nothing has written; were the kernel, the design \
             and the instructions built for the same sizes?",
            end - buffer.start,
            OWN_MEMORY + buffer.start as u64,
            buffer.len(),
        );
        Err(Diagnosis::new(Cause::BadAccess, Actor::Core(*tile), reason))
    }

    /// Copies of the host's buffers after a run on a fresh array with noise in some places.
    fn repeat(
        &self,
        operations: &[Operation],
        host: &[&mut [u8]],
        noisy: &[Overread],
    ) -> Option<Vec<Vec<u8>>> {
        let settings = Settings { timeline: false, ..self.settings };
        let mut array = Self::blank(self.generation, self.fabric.columns, settings);
        array.pending.clone_from(&self.configuration);
        array.fabric.host_map = self.fabric.host_map.clone();
        let mut noise = fastrand::Rng::with_seed(0);
        for Overread { tile, buffer, end, .. } in noisy {
            let memory: &mut [u8] = bytemuck::cast_slice_mut(&mut array.memories[tile.index()]);
            noise.fill(&mut memory[buffer.end..*end]);
        }
        let mut copies: Vec<_> = host.iter().map(|buffer| buffer.to_vec()).collect();
        let mut host: Vec<_> = copies.iter_mut().map(Vec::as_mut_slice).collect();
        array.carry_out(operations, &mut host).ok()?;
        Some(copies)
    }
}
