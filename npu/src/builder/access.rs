//! Strided access, and how it is cut into descriptors.

use std::collections::VecDeque;

use crate::hardware::{Descriptor, Dimension, TileKind};

/// The most descriptors that one access becomes.
const MOST_PIECES: u64 = 100_000;
const MOST_ITERATIONS: u64 = 64;
const MOST_RUNS: u64 = 256;

/// An order in which bytes are visited: a run of them, repeated at strides.
///
/// Tile (1, 2) of a matrix of `i16`, with tiles of 8 rows and 4 columns and 100 values in a row,
/// is `Access::bytes(4 * 2).repeat(8, 100 * 2).at((8 * 100 + 2 * 4) * 2)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    offset: usize,
    bytes: usize,
    repeats: Vec<(usize, usize)>,
}

/// A count of steps and their stride, in words.
type Axis = (u64, u64);

impl Access {
    /// Consecutive bytes from offset 0.
    pub fn bytes(bytes: usize) -> Self {
        Self { offset: 0, bytes, repeats: Vec::new() }
    }

    /// Sets where it starts.
    pub fn at(self, offset: usize) -> Self {
        Self { offset, ..self }
    }

    /// Does everything so far `count` times, each `stride` bytes after the one before.
    /// Only a host transfer may have a stride of 0.
    pub fn repeat(mut self, count: usize, stride: usize) -> Self {
        self.repeats.push((count, stride));
        self
    }

    /// How many bytes it visits.
    pub(super) fn total(&self) -> u64 {
        self.repeats.iter().fold(self.bytes as u64, |total, it| total.saturating_mul(it.0 as u64))
    }

    /// Its axes, innermost first, with those merged that continue each other.
    fn axes(&self, within: usize) -> Result<VecDeque<Axis>, String> {
        let sizes = self.repeats.iter().map(|&(_, stride)| stride).chain([self.offset, self.bytes]);
        if let Some(size) = sizes.into_iter().find(|size| size % 4 != 0) {
            return Err(format!(
                "uses {size} bytes as a size, stride or offset; DMAs move words of 4"
            ));
        } else if self.total() == 0 || self.total() >> 40 != 0 {
            return Err(format!("visits {} bytes", self.total()));
        }
        let reach =
            self.repeats.iter().map(|&(count, stride)| (count as u128 - 1) * stride as u128);
        let end = reach.sum::<u128>() + self.offset as u128 + self.bytes as u128;
        if end > within as u128 {
            return Err(format!("reaches byte {end} of {within}"));
        }
        let repeats = self.repeats.iter().map(|&(count, stride)| (count as u64, stride as u64 / 4));
        let mut axes: VecDeque<Axis> = VecDeque::new();
        for (count, stride) in [(self.bytes as u64 / 4, 1)].into_iter().chain(repeats) {
            match axes.back_mut() {
                _ if count == 1 => {}
                Some(inner) if inner.0 * inner.1 == stride => inner.0 *= count,
                _ => axes.push_back((count, stride)),
            }
        }
        Ok(axes)
    }

    /// One descriptor that visits each of the `bytes` of an object in a tile's memory.
    pub(super) fn in_tile(&self, kind: TileKind, bytes: usize) -> Result<Descriptor, String> {
        if self.total() != bytes as u64 {
            return Err(format!("visits {} bytes of a buffer of {bytes}", self.total()));
        }
        let mut axes = self.axes(bytes)?;
        let descriptor = self.inner_axes(kind, &mut axes);
        let (dimensions, wrap, stride) = kind.pattern_limits();
        if axes.is_empty() {
            return Ok(descriptor);
        }
        Err(format!(
            "does not fit a descriptor there, which has {dimensions} dimensions of up to {wrap} \
             steps, with strides from 4 to {} bytes",
            4 * stride
        ))
    }

    /// Shim descriptors, each with the number of times that it runs.
    pub(super) fn in_host(&self, bytes: usize) -> Result<Vec<(Descriptor, u32)>, String> {
        let mut axes = self.axes(bytes)?;
        let mut descriptor = self.inner_axes(TileKind::Shim, &mut axes);
        let largest_stride = u64::from(TileKind::Shim.pattern_limits().2);
        let (count, stride) = match axes.front() {
            Some(&(_, stride)) if stride <= largest_stride => axes.pop_front().unwrap_or_default(),
            _ => (1, 0),
        };
        let most = if stride == 0 { MOST_RUNS } else { MOST_ITERATIONS };
        let outer: u64 = axes.iter().map(|axis| axis.0).product();
        if outer * count.div_ceil(most) > MOST_PIECES {
            return Err(format!("needs over {MOST_PIECES} descriptors; move larger runs of bytes"));
        }
        let start = descriptor.address;
        let mut pieces = Vec::new();
        for mut position in 0..outer {
            let mut offset = start;
            for &(count, stride) in &axes {
                offset += position % count * stride;
                position /= count;
            }
            for done in (0..count).step_by(most as usize) {
                let runs = most.min(count - done) as u32;
                descriptor.address = offset + done * stride;
                if stride != 0 {
                    descriptor.iteration =
                        Dimension { wrap: runs, stride: stride as u32, padding: [0; 2] };
                }
                pieces.push((descriptor, runs));
            }
        }
        Ok(pieces)
    }

    /// Takes as many axes as a descriptor's dimensions hold.
    fn inner_axes(&self, kind: TileKind, axes: &mut VecDeque<Axis>) -> Descriptor {
        let (dimensions, largest_wrap, largest_stride) = kind.pattern_limits();
        let usable = |axis: &Axis| (1..=largest_stride.into()).contains(&axis.1);
        let address = self.offset as u64 / 4;
        let mut descriptor =
            Descriptor { valid: true, address, length: 1, ..Descriptor::default() };
        let mut used = 0;
        while let Some((mut count, stride)) = axes.front().copied().filter(usable)
            && u64::from(descriptor.length) * count <= u32::MAX.into()
        {
            axes.pop_front();
            let continues = used + 1 < dimensions && axes.front().is_some_and(usable);
            let factors = (2..=u64::from(largest_wrap)).rev();
            if continues
                && count > largest_wrap.into()
                && let Some(factor) = factors.into_iter().find(|factor| count % factor == 0)
            {
                axes.push_front((count / factor, stride * factor));
                count = factor;
            }
            descriptor.dimensions[used] =
                Dimension { wrap: count as u32, stride: stride as u32, padding: [0; 2] };
            descriptor.length *= count as u32;
            used += 1;
            if !continues || count > largest_wrap.into() {
                break;
            }
        }
        // The length ends the outermost dimension.
        descriptor.dimensions[used.saturating_sub(1)].wrap = 0;
        descriptor
    }
}
