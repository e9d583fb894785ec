//! A `#[kernel]` on the emulator: each launch is compiled, and run as a job.

use std::sync::Arc;

use xpu_core::backend::{IrArg, IrKernelBackend, Place, QueueBackend};
use xpu_core::kernel::ir::{Kernel, Passing, Shape, Type};
use xpu_core::{DType, Error, Result, f16};

use super::Fused;
use super::schedule::schedule;
use super::unfold::{Unfolded, refusal, unfold};
use crate::driver::{Job, Residence};
use crate::emulator::State;
use crate::kernel::LinearLayout;

/// What `list-devices` says.
pub(crate) const TAKES: &str = "item kernels of f16 sums, products and ReLU";

pub(crate) struct Launcher {
    kernel: Kernel,
    state: Arc<State>,
}

impl Launcher {
    /// Refuses a kernel that no launch could run.
    pub(crate) fn new(kernel: &Kernel, state: Arc<State>) -> Result<Self> {
        if kernel.shape != Shape::Item {
            return Err(refusal(kernel, "rows or groups", "PIM runs only item kernels"));
        }
        for parameter in kernel.entry.parameters.iter().map(|&id| &kernel.entry[id]) {
            let reason = match parameter.passing {
                Passing::Value { .. } | Passing::Slice { mutable: false } => continue,
                Passing::Reference { .. } if parameter.ty == Type::Scalar(DType::F16) => continue,
                Passing::Reference { .. } => "PIM has only f16",
                _ => "an item on PIM writes only its own element",
            };
            return Err(refusal(kernel, &format!("the parameter `{}`", parameter.name), reason));
        }
        Ok(Self { kernel: kernel.clone(), state })
    }

    /// Whether a vector starts on a tile of PIM memory, where each block meets matching elements.
    fn is_in_place(&self, arg: &IrArg<'_>, start: usize) -> bool {
        let tile = LinearLayout::tile(self.state.estimator.config());
        matches!(arg, IrArg::Buffer { offset: Some(bytes), .. }
            if (bytes / size_of::<f16>() + start).is_multiple_of(tile))
    }
}

fn address(place: Place<'_>) -> Result<*mut u8> {
    match place {
        Place::Host(address) => Ok(address),
        Place::Device(..) => Err(Error::Invalid("the buffer is not in PIM memory".to_owned())),
    }
}

impl IrKernelBackend for Launcher {
    unsafe fn launch(
        &self,
        _: &dyn QueueBackend,
        sides: [u32; 3],
        args: &[IrArg<'_>],
    ) -> Result<()> {
        let bytes_of = |arg: &IrArg<'_>| match *arg {
            IrArg::Value(bytes) => Ok((bytes.as_ptr().cast_mut(), bytes.len())),
            IrArg::Buffer { place, bytes, .. } => Ok((address(place)?, bytes)),
        };
        let spans = args.iter().map(bytes_of).collect::<Result<Vec<_>>>()?;
        let read = |&(address, bytes): &(*mut u8, usize)| match bytes {
            0 => &[][..],
            // SAFETY: the launch has borrowed these bytes, and none is written while this lives.
            _ => unsafe { std::slice::from_raw_parts(address, bytes) },
        };
        let arguments: Vec<_> = spans.iter().map(read).collect();
        let Unfolded { mut graph, inputs, outputs } = unfold(&self.kernel, sides, &arguments)?;
        if outputs.is_empty() {
            return Ok(());
        }

        let elements: usize = sides.iter().map(|&side| side as usize).product();
        let results: Vec<_> = outputs.iter().map(|&(_, node)| node).collect();
        let inputs: Vec<_> = graph.renumber_inputs(&results).iter().map(|&it| inputs[it]).collect();
        let (passes, vectors) = schedule(&graph, inputs.len(), &results);
        let residence = Residence {
            operands: inputs.iter().filter(|it| self.is_in_place(&args[it.0], it.1)).count(),
            result: outputs.iter().all(|it| self.is_in_place(&args[it.0], 0)),
        };
        let vector = |&(argument, start): &(usize, usize)| {
            &bytemuck::cast_slice::<u8, f16>(arguments[argument])[start..][..elements]
        };
        let inputs: Vec<_> = inputs.iter().map(vector).collect();
        let kernel = Fused {
            elements,
            inputs: inputs.len(),
            outputs: outputs.len(),
            vectors,
            passes,
            graph,
            results,
        };
        let mut result = vec![f16::ZERO; outputs.len() * elements];
        self.state.submit(
            &Job::Kernel { kernel: &kernel, inputs: &inputs },
            residence,
            &mut result,
        )?;
        kernel.mend_nans(&inputs, &mut result);
        for (&(argument, _), values) in outputs.iter().zip(result.chunks(elements)) {
            // SAFETY: an output has an element for each item, and its old ones are read no more.
            unsafe { spans[argument].0.cast::<f16>().copy_from(values.as_ptr(), elements) };
        }
        Ok(())
    }
}
