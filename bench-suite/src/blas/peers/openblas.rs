//! OpenBLAS, MKL, or any library with the Fortran symbols, on the CPU device's buffers.

use libloading::Library;
use xpu::blas::{DType, c32, c64};
use xpu::{Buffer, Device};

use super::{Argument, Entry, Peer, Run, WORDS, arguments, open, padded, scalar};
use crate::blas::problem::Problem;
use crate::blas::routine::Operation;
use crate::{Error, Result};

pub(in crate::blas) struct Openblas(&'static Library);

impl Openblas {
    pub(in crate::blas) fn load(device: &Device) -> Result<Self> {
        let candidates =
            ["libopenblas.so.0", "libopenblas.so", "libopenblas.dylib"].map(Into::into).to_vec();
        let library = Self(open(
            "XPU_OPENBLAS",
            candidates,
            "install it, as with `apt install libopenblas0`",
        )?);
        library.share_threads("openblas_set_num_threads", device);
        Ok(library)
    }

    /// MKL's own library, or PyTorch's `libtorch_cpu.so`, which has it inside.
    pub(in crate::blas) fn load_mkl(device: &Device) -> Result<Self> {
        let candidates = ["libmkl_rt.so.2", "libmkl_rt.so", "mkl_rt.2.dll", "libtorch_cpu.so"];
        let remedy = "install it, as with `pip install mkl`, or find PyTorch's libtorch_cpu.so";
        let library = Self(open("XPU_MKL", candidates.map(Into::into).to_vec(), remedy)?);
        // PyTorch for other processors has another BLAS inside.
        let setters = ["MKL_Set_Num_Threads_Local", "mkl_serv_set_num_threads_local"];
        let setter = setters.into_iter().find(|name| library.find(name).is_ok());
        let problem = "the library that was loaded has no MKL in it; set XPU_MKL to one that has";
        library.share_threads(setter.ok_or_else(|| Error::Invalid(problem.to_owned()))?, device);
        Ok(library)
    }

    /// Gives it as many threads as `device` has, through its function `setter`.
    fn share_threads(&self, setter: &str, device: &Device) {
        if let (Ok(entry), Some(executor)) = (self.find(setter), device.executor()) {
            // SAFETY: it takes one integer.
            unsafe { entry.call::<()>(&padded(&[executor.threads()]), [0.0; 4]) };
        }
    }

    /// A batch as one group of MKL's `cblas_?gemm_batch`, which shares the items among its threads.
    fn prepare_batch<'a>(entry: Entry, problem: &'a Problem) -> Result<Run<'a>> {
        const COLUMN_MAJOR: usize = 102;
        const NOT_TRANSPOSED: usize = 111;
        let (mut cells, mut places) = (Vec::<[u64; 2]>::new(), [0; 3]);
        let mut factors = [problem.alpha, problem.beta].into_iter();
        for argument in arguments(problem)? {
            match argument {
                Argument::Transpose(it) => cells.push(integer(NOT_TRANSPOSED + it as usize)),
                Argument::Size(size) => cells.push(integer(size)),
                Argument::Operand(which, step) => {
                    places[which] = 1 + cells.len();
                    cells.extend([0].into_iter().chain(step).map(integer));
                }
                _ => cells.extend(factors.next().map(|value| scalar(problem, value))),
            }
        }
        let count = integer(problem.batch);
        let mut items: [Vec<usize>; 3] = Default::default();
        Ok(Box::new(move |inputs, c| {
            let address = |cell: &[u64; 2]| cell.as_ptr().expose_provenance();
            let words = [COLUMN_MAJOR].into_iter().chain(cells.iter().map(address));
            let mut words = padded(&words.chain([1, address(&count)]).collect::<Vec<_>>());
            for (which, start) in host_addresses(inputs, c)?.into_iter().enumerate() {
                let place = |item| {
                    start.expose_provenance() + problem.start(which, item) * problem.kind().size()
                };
                if items[which].first() != Some(&place(0)) {
                    items[which] = (0..problem.batch).map(place).collect();
                }
                words[places[which]] = items[which].as_ptr().expose_provenance();
            }
            // SAFETY: these are the routine's arguments, and the buffers have the problem's lengths.
            unsafe { entry.call::<()>(&words, [0.0; 4]) };
            Ok(())
        }))
    }

    /// SciPy's build, which is the one on PyPI, has a prefix.
    pub(in crate::blas) fn find(&self, name: &str) -> Result<Entry> {
        Entry::find(self.0, &format!("scipy_{name}")).or_else(|_| Entry::find(self.0, name))
    }
}

fn integer(value: usize) -> [u64; 2] {
    bytemuck::cast([value as u32, 0, 0, 0])
}

fn host_addresses([a, b]: &[Buffer<u8>; 2], c: &mut Buffer<u8>) -> Result<[*mut u8; 3]> {
    match [a.view().host_address(), b.view().host_address(), c.view_mut().host_address()] {
        [Some(a), Some(b), Some(c)] => Ok([a, b, c]),
        _ => Err(Error::Failed("the buffers are not in host memory".to_owned())),
    }
}

/// Makes one call, and stores what a function returns at `result`.
///
/// # Safety
///
/// As for [`Entry::call`]; a reduction's `result` has room for two elements.
#[inline]
unsafe fn call(entry: Entry, problem: &Problem, words: &[usize; WORDS], result: *mut u8) {
    /// # Safety
    ///
    /// As above, for a function that returns an `R`.
    unsafe fn store<R>(entry: Entry, words: &[usize; WORDS], result: *mut u8) {
        // SAFETY: the caller's promise is the same.
        unsafe { result.cast::<R>().write_unaligned(entry.call(words, [0.0; 4])) }
    }
    // SAFETY: each routine returns this type.
    unsafe {
        match (problem.operation(), problem.kind()) {
            (operation, _) if !operation.reduces() => entry.call(words, [0.0; 4]),
            (Operation::Iamax, _) => store::<u32>(entry, words, result),
            (Operation::Dot, DType::C32) => store::<c32>(entry, words, result),
            (Operation::Dot, DType::C64) => store::<c64>(entry, words, result),
            (_, kind) if kind.is_double() => store::<f64>(entry, words, result),
            _ => store::<f32>(entry, words, result),
        }
    }
}

impl Peer for Openblas {
    fn prepare<'a>(&'a self, problem: &'a Problem) -> Result<Run<'a>> {
        if problem.kind().size() == 2 {
            return Err(Error::Failed("it has no such routine in 16 bits".to_owned()));
        }
        if problem.name.batched
            && self.find("openblas_set_num_threads").is_err()
            && let Ok(entry) = self.find(&format!("cblas_{}_batch", problem.name.standard()))
        {
            return Self::prepare_batch(entry, problem);
        }
        let entry = self.find(&format!("{}_", problem.name.standard()))?;
        // Fortran takes everything by address, and then the length of each string.
        let (mut cells, mut places, mut strings) = (Vec::<[u64; 2]>::new(), [None; 3], 0);
        for argument in arguments(problem)? {
            let mut letter = |letters: &[u8], index: usize| {
                strings += 1;
                bytemuck::cast([letters[index]; 16])
            };
            match argument {
                Argument::Right(right) => cells.push(letter(b"LR", right.into())),
                Argument::Lower(lower) => cells.push(letter(b"UL", lower.into())),
                Argument::Transpose(transpose) => cells.push(letter(b"NTC", transpose as usize)),
                Argument::Unit(unit) => cells.push(letter(b"NU", unit.into())),
                Argument::Size(size) => cells.push(integer(size)),
                Argument::Factor(value, _) => cells.push(scalar(problem, value)),
                Argument::Operand(which, step) => {
                    places[which] = Some(cells.len());
                    cells.extend([0].into_iter().chain(step).map(integer));
                }
            }
        }

        Ok(Box::new(move |inputs, c| {
            let addresses = cells.iter().map(|cell| cell.as_ptr().expose_provenance());
            let mut words =
                padded(&addresses.chain(std::iter::repeat_n(1, strings)).collect::<Vec<_>>());
            let starts = host_addresses(inputs, c)?;
            for item in 0..problem.items() {
                let mut operands = starts;
                for (which, operand) in operands.iter_mut().enumerate() {
                    *operand =
                        operand.wrapping_add(problem.start(which, item) * problem.kind().size());
                    if let Some(place) = places[which] {
                        words[place] = operand.expose_provenance();
                    }
                }
                // SAFETY: these are the routine's arguments, and the buffers have the problem's lengths.
                unsafe { call(entry, problem, &words, operands[2]) };
            }
            Ok(())
        }))
    }
}
