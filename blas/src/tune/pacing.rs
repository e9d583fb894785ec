//! Measures how each method of multiplying does on the card at hand.

use std::path::Path;

use parking_lot::Mutex;
use xpu_core::{Backend, DeviceInfo, DeviceKind};

use super::trial::{Entrant, Trial};
use super::{Family, Size, store};
use crate::gpu::Gpu;
use crate::gpu::level3::{self, Method, Paces};
use crate::{DType, Error, Result};

/// Whether the figures of the cost model are this card's own.
pub(crate) fn is_modelled(info: &DeviceInfo) -> bool {
    let has = |model| info.name.contains(model);
    info.backend == Backend::Cuda && (has("H100") || has("H200"))
}

/// The stored paces of `kind`, or else new ones, which are stored. Nothing is measured where it
/// could not be kept, so that results do not vary between runs.
pub(crate) fn paces(gpu: &Gpu, kind: DType) -> Paces {
    let Some(path) = store::path(gpu.info()).filter(|_| gpu.info().kind == DeviceKind::Gpu) else {
        return Paces::UNMEASURED;
    };
    find_or_measure(gpu, kind, &path).unwrap_or_else(|error| {
        tracing::warn!(%error, %kind, "choosing kernels without a measurement");
        Paces::UNMEASURED
    })
}

fn find_or_measure(gpu: &Gpu, kind: DType, path: &Path) -> Result<Paces> {
    /// Measurements would disturb each other.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    if let Some(paces) = store::paces(path, kind)? {
        return Ok(paces);
    }
    let name = &gpu.info().name;
    store::check_writable(path, name)?;
    if !gpu.queue().is_recording() {
        gpu.queue().finish()?;
    }
    // This thread may be recording a sequence, which cannot hold a wait.
    let device = gpu.queue().device();
    let apart = || measure(&Gpu::new(&device.new_queue()?), kind);
    let outcome = std::thread::scope(|scope| scope.spawn(apart).join());
    let paces = outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    store::save_paces(path, name, kind, paces).map(|()| paces)
}

/// Checks and times one product by each method. One that fails gets no pace.
fn measure(gpu: &Gpu, kind: DType) -> Result<Paces> {
    let ladder = level3::required_ladder(gpu, Family::Portable, kind)?;
    let mut trial = Trial::new(gpu, kind, Size::Large, ladder[Size::Large as usize])?;
    let mut pace = |method| {
        let Some(expected) = trial.expected_seconds(method) else { return Ok(None) };
        match trial.time(Entrant::Method(method)) {
            Ok(seconds) => Ok(Some(seconds / expected)),
            Err(error @ Error::Device(xpu_core::Error::OutOfMemory { .. })) => Err(error),
            Err(error) if method == Method::Portable => Err(error),
            Err(error) => {
                tracing::warn!(%kind, ?method, %error, "leaving out a kernel");
                Ok(None)
            }
        }
    };
    Ok(Paces {
        portable: pace(Method::Portable)?.unwrap_or(1.0),
        tensor: pace(Method::Tensor)?,
        direct_units: pace(Method::DirectUnits)?,
        direct_plain: pace(Method::DirectPlain)?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_methods_that_a_device_has_are_checked_and_timed() {
        for device in xpu::testing::devices_of(Backend::OpenCl) {
            let paces = measure(&Gpu::new(&device.queue()), DType::F32).unwrap();
            assert!(paces.is_valid() && paces.direct_plain.is_some(), "{paces:?} on {device}");
        }
    }
}
