//! The operands' values. They repeat after a prime number of elements, so that the device can fill
//! large buffers itself and the check needs no copy of them.

use xpu::blas::{DType, c64};
use xpu::{Buffer, Device, Rect};

use super::problem::{Problem, Storage, Structure};
use crate::Result;

const PERIOD: usize = 65_521;
/// The diagonal of a triangle. The rest is small enough to keep it well conditioned.
pub(super) const DIAGONAL: f64 = 1.5;

#[inline]
pub(super) fn decode(kind: DType, bytes: &[u8], index: usize) -> c64 {
    kind.decode(&bytes[index * kind.size()..]).next().unwrap_or(f64::NAN.into())
}

/// What the three buffers hold before a call: uniform random numbers.
pub(super) struct Values([Vec<c64>; 3]);

impl Values {
    pub(super) fn new(problem: &Problem) -> Self {
        Self([0, 1, 2].map(|which| {
            let (kind, operand) = (problem.kind(), problem.operands[which]);
            let scale = match (operand.structure, operand.storage) {
                (Structure::Triangular, Storage::Band { .. }) => {
                    0.5 / (problem.band as f64 + 1.0).sqrt()
                }
                (Structure::Triangular, _) => 0.5 / (operand.rows as f64).sqrt(),
                _ => 1.0,
            };
            let mut generator = fastrand::Rng::with_seed(which as u64);
            let mut part = || (generator.f64() * 2.0 - 1.0) * scale;
            let count = problem.length(which).min(PERIOD);
            let values: Vec<_> = (0..count).map(|_| c64::new(part(), part())).collect();
            kind.decode(&kind.encode(&values)).collect()
        }))
    }

    /// An element of a buffer, unless it is on a triangle's diagonal.
    #[inline]
    pub(super) fn at(&self, operand: usize, index: usize) -> c64 {
        self.0[operand][index % PERIOD]
    }

    pub(super) fn upload(
        &self,
        device: &Device,
        problem: &Problem,
        which: usize,
    ) -> Result<Buffer<u8>> {
        let (kind, operand, queue) = (problem.kind(), problem.operands[which], device.queue());
        let (size, period) = (kind.size(), kind.encode(&self.0[which]));
        let mut buffer = device.zeros(problem.length(which) * size)?;
        queue.copy(&period, buffer.slice_mut(..period.len())?)?;
        let (mut filled, length) = (period.len(), buffer.len());
        while filled < length {
            let (from, to) = buffer.view_mut().split_at(filled)?;
            let count = filled.min(length - filled);
            queue.copy(from.view().slice(..count)?, to.into_slice(..count)?)?;
            filled += count;
        }

        if operand.structure == Structure::Triangular {
            let diagonal = device.upload(&kind.encode(&vec![DIAGONAL.into(); operand.rows]))?;
            let place = |i: usize| (problem.start(which, 0) + operand.position(i, i)) * size;
            if operand.storage == Storage::Packed {
                for i in 0..operand.rows {
                    queue.copy(
                        diagonal.slice(..size)?,
                        buffer.slice_mut(place(i)..place(i) + size)?,
                    )?;
                }
            } else {
                let rect = Rect::rows(size, operand.rows, size, place(1) - place(0));
                queue.copy_rect(&diagonal, buffer.slice_mut(place(0)..)?, rect)?;
            }
        }
        Ok(buffer)
    }
}
