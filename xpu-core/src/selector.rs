use std::fmt;

use serde::{Serialize, Serializer};

/// The stack through which a device is reached, known by the word that starts its selectors.
///
/// A backend declares its own as a constant, which also serves as a pattern:
///
/// ```
/// use xpu_core::{Backend, Selector};
///
/// const VULKAN: Backend = Backend::numbered("vulkan");
/// assert_eq!(Selector::new(VULKAN, 0).to_string(), "vulkan:0");
/// assert_eq!(Selector::new(Backend::single("model"), 0).to_string(), "model");
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Backend {
    name: &'static str,
    has_one_device: bool,
}

#[allow(non_upper_case_globals, reason = "they are matched like the variants of an enum")]
impl Backend {
    /// The host's own cores.
    pub const Cpu: Self = Self::single("cpu");
    /// NVIDIA's driver and NVRTC.
    pub const Cuda: Self = Self::numbered("cuda");
    /// AMD's ROCm.
    pub const Hip: Self = Self::numbered("hip");
    /// Any OpenCL driver.
    pub const OpenCl: Self = Self::numbered("opencl");
    /// AMD's runtime for NPUs and Alveo cards.
    pub const Xrt: Self = Self::numbered("xrt");
    /// The AIE2 array emulator.
    pub const NpuEmulator: Self = Self::single("npu-emu");
    /// The AIE2P array emulator.
    pub const Npu2Emulator: Self = Self::single("npu2-emu");
    /// The HBM-PIM emulator.
    pub const PimEmulator: Self = Self::single("pim-emu");
}

impl Backend {
    /// A stack whose devices are `name:0`, `name:1` and so on. The name has no colon.
    pub const fn numbered(name: &'static str) -> Self {
        Self { name, has_one_device: false }
    }

    /// A stack of one device, which is called `name`. The name has no colon.
    pub const fn single(name: &'static str) -> Self {
        Self { name, has_one_device: true }
    }

    /// The word that starts this backend's selectors.
    pub const fn name(self) -> &'static str {
        self.name
    }
}

/// Names one device, as in `cpu`, `cuda:0` or `opencl:1`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Selector {
    /// The device's stack.
    pub backend: Backend,
    /// Its position among that stack's devices.
    pub index: u32,
}

impl Selector {
    /// The device at `index` of `backend`.
    pub const fn new(backend: Backend, index: u32) -> Self {
        Self { backend, index }
    }

    /// Reads `text` as one of `backend`'s selectors. Case is ignored, and no index means 0.
    pub(crate) fn parse(backend: Backend, text: &str) -> Option<Self> {
        let (name, index) = text.trim().split_once(':').unwrap_or((text.trim(), "0"));
        name.eq_ignore_ascii_case(backend.name()).then_some(Self::new(backend, index.parse().ok()?))
    }
}

impl fmt::Debug for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Backend({})", self.name)
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.backend.has_one_device && self.index == 0 {
            self.backend.fmt(f)
        } else {
            f.pad(&format!("{}:{}", self.backend, self.index))
        }
    }
}

impl Serialize for Backend {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl Serialize for Selector {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
