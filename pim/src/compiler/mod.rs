//! The compiler from a kernel's IR to PIM programs.
//!
//! PIM has no branches, so a launch is compiled with its scalars known. `unfold` runs what all items
//! share, and leaves a `graph` of sums and products, which `schedule` cuts into passes.

mod arithmetic;
mod graph;
mod launch;
mod pass;
mod schedule;
mod unfold;
mod value;

use xpu_core::f16;

pub(crate) use launch::{Launcher, TAKES};
pub(crate) use pass::{Pass, Register, Source, Step};

use crate::Operation;
use crate::isa::Program;

/// An element-wise kernel, compiled for one launch.
///
/// Its vectors are numbered: the inputs, the outputs, and then any that hold values in between.
#[derive(Debug)]
pub struct Fused {
    pub(crate) elements: usize,
    pub(crate) inputs: usize,
    pub(crate) outputs: usize,
    pub(crate) vectors: usize,
    pub(crate) passes: Vec<Pass>,
    graph: graph::Graph,
    /// The node of each output.
    results: Vec<graph::NodeId>,
}

impl Fused {
    /// Its size.
    pub fn operation(&self) -> Operation {
        let Self { elements, inputs, outputs, .. } = *self;
        Operation::Kernel { elements, inputs, outputs, passes: self.passes.len() }
    }

    /// The programs that it loads on a memory in which a vector takes `tiles`, in order.
    pub fn programs(&self, tiles: usize) -> crate::Result<Vec<Program>> {
        let of_pass = |pass| Pass::halves(pass).iter().map(move |it| pass.program(it, tiles));
        self.passes.iter().flat_map(of_pass).collect()
    }

    /// PIM's ReLU lets a NaN through, where `max` gives 0. The host redoes those items.
    pub(crate) fn mend_nans(&self, inputs: &[&[f16]], outputs: &mut [f16]) {
        if !self.graph.has_relu() {
            return;
        }
        let mut values = Vec::new();
        for (output, result) in outputs.chunks_mut(self.elements).zip(&self.results) {
            for (item, element) in output.iter_mut().enumerate().filter(|(_, it)| it.is_nan()) {
                self.graph.evaluate(|input| inputs[input][item], &mut values);
                *element = values[*result];
            }
        }
    }
}
