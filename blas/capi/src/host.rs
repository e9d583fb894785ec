//! Calls over host pointers, on the device in `XPU_DEVICE` or else the CPU.

use std::ffi::{CStr, c_int};
use std::sync::LazyLock;

use xpu::Registry;
use xpu_blas::Blas;

use crate::site::{Fault, Problem, Result, Site, guarded};
use crate::xerbla::Handler;

static BLAS: LazyLock<std::result::Result<Blas, String>> = LazyLock::new(|| {
    let selector = Registry::selector_from_environment();
    let device = xpu::open(selector.as_deref().unwrap_or("cpu")).map_err(|it| it.to_string())?;
    Blas::new(&device.queue()).map_err(|it| it.to_string())
});

/// Runs `routine`, and reports a fault to the interface's handler.
#[inline(always)]
pub unsafe fn call<H: Handler>(
    name: &CStr,
    parameters: &[&str],
    mut routine: impl FnMut(&Site) -> Result,
) {
    let outcome = guarded(
        #[inline(always)]
        || match &*BLAS {
            Ok(blas) if blas.device().is_host() => routine(&Site { blas, buffers: None }),
            Ok(blas) => Site::on_device(blas, &mut routine),
            Err(message) => Err(xpu::Error::Invalid(message.clone()).into()),
        },
    );
    if let Err(fault) = outcome {
        report::<H>(name, parameters, *fault);
    }
}

#[cold]
unsafe fn report<H: Handler>(name: &CStr, parameters: &[&str], fault: Fault) {
    match fault {
        Fault::Argument(argument, problem) => {
            let index = parameters.iter().position(|&it| it == argument).unwrap_or(0);
            H::report(name, index as c_int + 1 + c_int::from(problem == Problem::Stride), "");
        }
        Fault::Blas(error) => H::report(name, 0, &error.to_string()),
    }
}

#[inline(always)]
pub fn size(name: &'static str, value: c_int) -> Result<usize> {
    usize::try_from(value).map_err(|_| Fault::argument(name, Problem::Value))
}

#[inline(always)]
pub fn count(value: c_int) -> usize {
    value.max(0) as usize
}
