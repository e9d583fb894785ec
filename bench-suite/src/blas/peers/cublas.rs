//! cuBLAS, in its default math mode, on xpu's stream and buffers.

use libloading::Library;
use xpu::backends::cuda;
use xpu::blas::DType;
use xpu::{Arg, Device, Queue};

use super::{Argument, Entry, Peer, Run, arguments, open, padded, scalar};
use crate::blas::problem::Problem;
use crate::blas::routine::Operation;
use crate::{Error, Result};

const COMPUTE_IN_F32: usize = 68;
const DEFAULT_ALGORITHM: usize = u32::MAX as usize;

pub(super) struct Cublas {
    library: &'static Library,
    queue: Queue,
    handle: usize,
}

fn check(name: &str, status: u32) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(Error::Failed(format!("{name} gave status {status}"))) }
}

impl Cublas {
    pub(super) fn load(device: &Device) -> Result<Self> {
        let candidates = cuda::library_candidates("cublas", &[13, 12]);
        let library =
            open("XPU_CUBLAS", candidates, "install it, as with `pip install nvidia-cublas`")?;
        let (mut cublas, mut handle) =
            (Self { library, queue: device.queue(), handle: 0 }, 0_usize);
        // SAFETY: it writes a local, and the stream is the current context's.
        unsafe {
            cublas.control("cublasCreate_v2", &[(&raw mut handle).expose_provenance()])?;
            cublas.handle = handle;
            cublas.control(
                "cublasSetStream_v2",
                &[handle, cuda::stream(&cublas.queue)?.expose_provenance()],
            )?;
        }
        Ok(cublas)
    }

    /// # Safety
    ///
    /// The function takes these words.
    unsafe fn control(&self, name: &str, words: &[usize]) -> Result<()> {
        let entry = Entry::find(self.library, name)?;
        // SAFETY: the caller's promise is the same.
        check(
            name,
            cuda::enqueue(&self.queue, &[], |_| unsafe { entry.call(&padded(words), [0.0; 4]) })?,
        )
    }
}

impl Peer for Cublas {
    fn prepare<'a>(&'a self, problem: &'a Problem) -> Result<Run<'a>> {
        let (standard, operation) = (problem.name.standard(), problem.operation());
        let half_type =
            [(DType::F16, 2), (DType::Bf16, 14)].into_iter().find(|it| it.0 == problem.kind());
        let half_type = half_type.map(|(_, code)| code);
        let batched = if problem.name.batched { "StridedBatched" } else { "" };
        let name = match half_type {
            Some(_) if operation == Operation::Gemm => format!("cublasGemm{batched}Ex"),
            Some(_) => {
                return Err(Error::Failed("in 16 bits, only its gemm is compared".to_owned()));
            }
            None => {
                let suffix = if problem.name.batched { batched } else { "_v2" };
                format!("cublas{}{}{suffix}", standard[..1].to_uppercase(), &standard[1..])
            }
        };
        let (entry, arguments) = (Entry::find(self.library, &name)?, arguments(problem)?);
        // SAFETY: it takes the handle and a mode. Reductions leave their results on the device.
        unsafe {
            self.control("cublasSetPointerMode_v2", &[self.handle, operation.reduces().into()])
        }?;

        Ok(Box::new(move |[a, b], c| {
            let address = |which: usize, buffer| {
                Ok::<_, Error>(
                    cuda::device_pointer(buffer)? as usize
                        + problem.start(which, 0) * problem.kind().size(),
                )
            };
            let addresses = [address(0, a)?, address(1, b)?, address(2, &*c)?];
            // cuBLAS reads a `c64` with an instruction that needs 16 bytes' alignment.
            let aligned = |value| bytemuck::cast::<_, u128>(scalar(problem, value));
            let factors = [problem.alpha, problem.beta].map(aligned);
            let (mut words, mut factor) = (vec![self.handle], factors.iter());
            for &argument in &arguments {
                match argument {
                    Argument::Right(flag) | Argument::Unit(flag) => words.push(flag.into()),
                    Argument::Lower(lower) => words.push((!lower).into()),
                    Argument::Transpose(transpose) => words.push(transpose as usize),
                    Argument::Size(size) => words.push(size),
                    Argument::Factor(..) => words
                        .extend(factor.next().map(|it| std::ptr::from_ref(it).expose_provenance())),
                    Argument::Operand(which, step) => {
                        let stride = problem.name.batched.then_some(problem.operands[which].span);
                        words.extend(
                            [Some(addresses[which]), half_type, step, stride].into_iter().flatten(),
                        );
                    }
                }
            }
            // Its trmm has an output of its own, which may be the input.
            if operation.reduces() || operation == Operation::Trmm {
                words.extend([addresses[2], problem.operands[2].ld]);
            }
            words.extend(problem.name.batched.then_some(problem.batch));
            words.extend(half_type.iter().flat_map(|_| [COMPUTE_IN_F32, DEFAULT_ALGORITHM]));
            let buffers = [Arg::read(a), Arg::read(b), Arg::write(c)];
            // SAFETY: these are the routine's arguments, and the buffers have the problem's lengths.
            check(
                &name,
                cuda::enqueue(&self.queue, &buffers, |_| unsafe {
                    entry.call(&padded(&words), [0.0; 4])
                })?,
            )
        }))
    }
}

impl Drop for Cublas {
    fn drop(&mut self) {
        // SAFETY: the handle is cuBLAS's own or null, and is not used again.
        if let Err(error) = unsafe { self.control("cublasDestroy_v2", &[self.handle]) } {
            tracing::warn!(%error, "cannot close cuBLAS");
        }
    }
}
