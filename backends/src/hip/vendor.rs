//! What HIP does not share with CUDA.

use std::ffi::{CStr, c_char};

use xpu_core::backend::Place;
use xpu_core::{Architecture, DeviceInfo, Rect, Result};

use super::hiprtc::Target;
use crate::driver::api::{Address, Entry, Handle, Status};
use crate::driver::library::Symbols;
use crate::driver::{Attributes, Card, Compiler, Vendor, address_of};
use crate::shared::c_text;

/// Several times any release's `hipDeviceProp_t`, in words.
const PROPERTIES_WORDS: usize = 1024;

/// `hipMemcpy2DAsync`. The variant that takes a struct changed its constants in ROCm 6.
type CopyLayer =
    unsafe extern "C" fn(Address, usize, Address, usize, usize, usize, i32, Handle) -> Status;

pub(super) struct Amd {
    error_text: Entry<unsafe extern "C" fn(Status) -> *const c_char>,
    copy_layer: Entry<CopyLayer>,
    properties: Entry<unsafe extern "C" fn(*mut u64, i32) -> Status>,
}

impl Amd {
    pub(super) fn load(symbols: &Symbols) -> Result<Self, String> {
        // SAFETY: these are the signatures of hip_runtime_api.h.
        unsafe {
            Ok(Self {
                error_text: symbols.entry("hipGetErrorString")?,
                copy_layer: symbols.entry("hipMemcpy2DAsync")?,
                properties: (symbols.entry("hipGetDevicePropertiesR0600"))
                    .or_else(|_| symbols.entry("hipGetDeviceProperties"))?,
            })
        }
    }

    /// The card's target with its features, as in `gfx90a:sramecc+:xnack-`.
    fn target(&self, card: &Card) -> Result<String> {
        let mut properties = [0_u64; PROPERTIES_WORDS];
        // SAFETY: the buffer is larger than the struct, and as aligned.
        let status = unsafe { (self.properties.function)(properties.as_mut_ptr(), card.device) };
        card.check(self.properties.name, status)?;
        Ok(find_target(xpu_core::bytemuck::cast_slice(&properties)).unwrap_or_default())
    }
}

/// The struct's layout changes between releases, but after the card's name only one field holds
/// text that starts like this.
fn find_target(properties: &[u8]) -> Option<String> {
    const NAME_BYTES: usize = 256;
    (NAME_BYTES..properties.len())
        .map(|start| &properties[start..])
        .find(|rest| matches!(rest, [b'g', b'f', b'x', b'0'..=b'9', b'0'..=b'9', ..]))
        .map(c_text)
}

impl Vendor for Amd {
    fn attributes(&self) -> &'static Attributes {
        &Attributes {
            clock_khz: 5,
            compute_units: 63,
            integrated: 16,
            max_groups: 29,
            max_group_size: 56,
            shared_memory: 74,
            subgroup_width: 87,
        }
    }

    fn explain(&self, status: Status) -> String {
        // SAFETY: it gives a static string, or null.
        let text = unsafe {
            let text = (self.error_text.function)(status);
            (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy())
        };
        format!("{} ({status})", text.unwrap_or("unknown error".into()))
    }

    fn complete(&self, card: &Card, info: &mut DeviceInfo) -> Result<()> {
        let version = card.driver.version();
        info.driver = format!("HIP {}.{}", version / 10_000_000, version / 100_000 % 100);
        let target = self.target(card)?;
        let processor = target.split(':').next().unwrap_or_default();
        info.capabilities.tensor_cores = ["gfx908", "gfx90a", "gfx94", "gfx95", "gfx11", "gfx12"]
            .iter()
            .any(|family| processor.starts_with(family));
        info.capabilities.architecture = Architecture::Amd(processor.to_owned());
        Ok(())
    }

    fn compiler(&self, card: &Card, _: &DeviceInfo) -> Result<Box<dyn Compiler>, String> {
        Ok(Box::new(Target::new(&self.target(card).map_err(|error| error.to_string())?)?))
    }

    unsafe fn copy_layer(
        &self,
        card: &Card,
        [from, to]: [Place<'_>; 2],
        rect: &Rect,
        stream: Handle,
    ) -> Result<()> {
        let direction = match (from, to) {
            (Place::Host(_), _) => 1,
            (_, Place::Host(_)) => 2,
            _ => 3,
        };
        let (from, to) = (address_of(from)?, address_of(to)?);
        let (Entry { function: copy, name }, Rect { width, height, .. }) =
            (&self.copy_layer, *rect);
        // SAFETY: the caller vouches for the places.
        card.check(name, unsafe {
            copy(to, rect.to.row, from, rect.from.row, width, height, direction, stream)
        })
    }

    unsafe fn allow_shared_memory(&self, _: &Card, _: Handle) -> Result<()> {
        // AMD's cards give all of it without being asked.
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_target_is_found_in_both_layouts_and_not_in_the_name() {
        for offset in [396, 1160] {
            let mut properties = vec![0; 1500];
            properties[..7].copy_from_slice(b"gfx1030");
            properties[offset..][..13].copy_from_slice(b"gfx90a:xnack-");
            assert_eq!(super::find_target(&properties).unwrap(), "gfx90a:xnack-");
        }
    }
}
