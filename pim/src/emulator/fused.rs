//! The fast path's data for a compiled kernel: its steps, each on a strip of elements at a time.

use xpu_core::f16;
use xpu_core::host::Executor;

use crate::address::LANES;
use crate::compiler::{Fused, Register, Source, Step};
use crate::lanes::{Kernel, Lanes, dispatch};

/// Elements in a strip, of which a few stay in the first cache.
const STRIP: usize = 1 << 10;
/// Elements that are worth handing to another thread.
const TASK: usize = 1 << 16;

pub(super) fn run(kernel: &Fused, inputs: &[&[f16]], result: &mut [f16]) {
    let mut outputs: Vec<_> =
        result.chunks_mut(kernel.elements).map(|it| it.chunks_mut(TASK)).collect();
    let pieces = (0..kernel.elements).step_by(TASK).map(|start| Piece {
        kernel,
        inputs: inputs.iter().map(|input| &input[start..]).collect(),
        outputs: outputs.iter_mut().filter_map(Iterator::next).collect(),
    });
    Executor::shared().for_each_of(pieces.collect::<Vec<_>>().into_iter(), dispatch);
}

struct Piece<'a> {
    kernel: &'a Fused,
    inputs: Vec<&'a [f16]>,
    outputs: Vec<&'a mut [f16]>,
}

impl Kernel for Piece<'_> {
    #[inline(always)]
    fn run<L: Lanes>(mut self) {
        let length = self.outputs[0].len();
        let bursts = length.min(STRIP).div_ceil(LANES);
        // A strip of each vector, and then of each register file.
        let mut strips = vec![[f16::ZERO; LANES]; (self.kernel.vectors + 2) * bursts];
        for start in (0..length).step_by(STRIP) {
            let count = STRIP.min(length - start);
            for (strip, input) in strips.chunks_mut(bursts).zip(&self.inputs) {
                strip.as_flattened_mut()[..count].copy_from_slice(&input[start..][..count]);
            }
            for pass in &self.kernel.passes {
                let scalars = pass.scalars();
                for &step in &pass.steps {
                    Strips { values: &mut strips, bursts, scalars }.step::<L>(step);
                }
            }
            let results = strips.chunks(bursts).skip(self.inputs.len());
            for (output, strip) in self.outputs.iter_mut().zip(results) {
                output[start..][..count].copy_from_slice(&strip.as_flattened()[..count]);
            }
        }
    }
}

struct Strips<'a> {
    values: &'a mut [[f16; LANES]],
    bursts: usize,
    scalars: [f16; LANES],
}

impl Strips<'_> {
    #[inline(always)]
    fn step<L: Lanes>(&mut self, step: Step) {
        for at in 0..self.bursts {
            let (to, value) = match step {
                Step::Store(to) => (to, self.read(Source::Register(Register::Own), at)),
                Step::Fill(to, from) => (Source::Register(to), self.read(from, at)),
                Step::Relu(to, from) => {
                    let rectify = |it: f16| f16::from_bits((it.to_bits() as i16).max(0) as u16);
                    (Source::Register(to), self.read(from, at).map(rectify))
                }
                Step::Add(to, [left, right]) => (
                    Source::Register(to),
                    self.load::<L>(left, at).add(self.load(right, at)).store(),
                ),
                Step::Mul(to, [left, right]) => (
                    Source::Register(to),
                    self.load::<L>(left, at).mul(self.load(right, at)).store(),
                ),
                Step::Mad(to, [left, right, addend]) => {
                    let product = self.load::<L>(left, at).mul(self.load(right, at));
                    (Source::Register(to), product.add(self.load(addend, at)).store())
                }
            };
            self.values[self.start(to) + at] = value;
        }
    }

    #[inline(always)]
    fn start(&self, source: Source) -> usize {
        match source {
            Source::Vector(vector) => vector * self.bursts,
            Source::Register(Register::Own) => self.values.len() - self.bursts,
            _ => self.values.len() - 2 * self.bursts,
        }
    }

    #[inline(always)]
    fn read(&self, source: Source, at: usize) -> [f16; LANES] {
        match source {
            Source::Scalar(entry) => [self.scalars[entry]; LANES],
            _ => self.values[self.start(source) + at],
        }
    }

    #[inline(always)]
    fn load<L: Lanes>(&self, source: Source, at: usize) -> L {
        L::load(&self.read(source, at))
    }
}
