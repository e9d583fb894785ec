//! CLBlast, on xpu's OpenCL queue and buffers.

use libloading::Library;
use xpu::backends::opencl;
use xpu::blas::DType;
use xpu::{Arg, Device, Queue};

use super::{Argument, Entry, Peer, Run, arguments, open, padded, scalar};
use crate::blas::problem::Problem;
use crate::blas::routine::Operation;
use crate::{Error, Result};

const COLUMN_MAJOR: usize = 102;

pub(super) struct Clblast {
    library: &'static Library,
    queue: Queue,
}

impl Clblast {
    pub(super) fn load(device: &Device) -> Result<Self> {
        // Its scalars go by value, in registers of their own, which only this convention promises.
        if !cfg!(all(target_arch = "x86_64", unix)) {
            return Err(Error::Invalid(
                "the comparison with CLBlast needs Unix on x86-64".to_owned(),
            ));
        }
        let candidates =
            ["libclblast.so.1", "libclblast.so", "libclblast.dylib"].map(Into::into).to_vec();
        let library =
            open("XPU_CLBLAST", candidates, "install it, as with `apt install libclblast1`")?;
        Ok(Self { library, queue: device.queue() })
    }
}

impl Peer for Clblast {
    fn prepare<'a>(&'a self, problem: &'a Problem) -> Result<Run<'a>> {
        let (standard, operation, kind) =
            (problem.name.standard(), problem.operation(), problem.kind());
        if kind.size() == 2 || operation == Operation::Iamax {
            return Err(Error::Failed(
                "it sums 16-bit types in 16 bits, and counts from 0".to_owned(),
            ));
        }
        let batched = if problem.name.batched { "StridedBatched" } else { "" };
        let name = format!("CLBlast{}{}{batched}", standard[..1].to_uppercase(), &standard[1..]);
        let (entry, mut arguments) = (Entry::find(self.library, &name)?, arguments(problem)?);
        if operation.reduces() {
            arguments.insert(1, Argument::Operand(2, None));
        }

        Ok(Box::new(move |[a, b], c| {
            let memories = [opencl::memory(a)?.0, opencl::memory(b)?.0, opencl::memory(&*c)?.0];
            let (mut words, mut registers) = (Vec::new(), Vec::new());
            words.extend((operation.level() > 1).then_some(COLUMN_MAJOR));
            for &argument in &arguments {
                match argument {
                    Argument::Transpose(transpose) => words.push(111 + transpose as usize),
                    Argument::Lower(lower) => words.push(121 + usize::from(lower)),
                    Argument::Unit(unit) => words.push(131 + usize::from(unit)),
                    Argument::Right(right) => words.push(141 + usize::from(right)),
                    Argument::Size(size) => words.push(size),
                    Argument::Factor(value, real) => {
                        let count = if kind == DType::C64 && !real { 2 } else { 1 };
                        registers.extend(
                            scalar(problem, value).map(f64::from_bits).into_iter().take(count),
                        );
                    }
                    Argument::Operand(which, step) => {
                        words
                            .extend([memories[which].expose_provenance(), problem.start(which, 0)]);
                        words.extend(
                            step.into_iter().chain(
                                problem.name.batched.then_some(problem.operands[which].span),
                            ),
                        );
                    }
                }
            }
            words.extend(problem.name.batched.then_some(problem.batch));
            let registers =
                std::array::from_fn(|index| registers.get(index).copied().unwrap_or(0.0));
            let status = opencl::enqueue(
                &self.queue,
                &[Arg::read(a), Arg::read(b), Arg::write(c)],
                |mut queue| {
                    words.push((&raw mut queue).expose_provenance());
                    // SAFETY: these are the routine's arguments, with no event, and the buffers have the
                    // problem's lengths.
                    unsafe { entry.call::<i32>(&padded(&words), registers) }
                },
            )?;
            if status == 0 {
                Ok(())
            } else {
                Err(Error::Failed(format!("{name} gave status {status}")))
            }
        }))
    }
}
