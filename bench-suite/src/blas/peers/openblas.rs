//! OpenBLAS, or any library with the Fortran symbols, on the CPU device's buffers.

use libloading::Library;
use xpu::Device;
use xpu::blas::{DType, c32, c64};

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
        if let (Ok(entry), Some(executor)) =
            (library.find("openblas_set_num_threads"), device.executor())
        {
            // SAFETY: it takes one integer.
            unsafe { entry.call::<()>(&padded(&[executor.threads()]), [0.0; 4]) };
        }
        Ok(library)
    }

    /// SciPy's build, which is the one on PyPI, has a prefix.
    pub(in crate::blas) fn find(&self, name: &str) -> Result<Entry> {
        Entry::find(self.0, &format!("scipy_{name}")).or_else(|_| Entry::find(self.0, name))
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
        let entry = self.find(&format!("{}_", problem.name.standard()))?;
        // Fortran takes everything by address, and then the length of each string.
        let (mut cells, mut places, mut strings) = (Vec::<[u64; 2]>::new(), [None; 3], 0);
        for argument in arguments(problem)? {
            let integer = |value: usize| bytemuck::cast([value as u32, 0, 0, 0]);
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

        Ok(Box::new(move |[a, b], c| {
            let addresses = cells.iter().map(|cell| cell.as_ptr().expose_provenance());
            let mut words =
                padded(&addresses.chain(std::iter::repeat_n(1, strings)).collect::<Vec<_>>());
            let starts =
                [a.view().host_address(), b.view().host_address(), c.view_mut().host_address()];
            let [Some(a), Some(b), Some(c)] = starts else {
                return Err(Error::Failed("the buffers are not in host memory".to_owned()));
            };
            for item in 0..problem.items() {
                let mut operands = [a, b, c];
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
