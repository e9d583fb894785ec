use std::fmt;

use serde::{Serialize, Serializer};

/// The stack through which a device is reached.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Backend {
    /// The host's own cores.
    Cpu,
    /// NVIDIA's driver and NVRTC.
    Cuda,
    /// AMD's ROCm.
    Hip,
    /// Any OpenCL driver.
    OpenCl,
    /// AMD's runtime for NPUs and Alveo cards.
    Xrt,
    /// The AIE2 array emulator.
    NpuEmulator,
    /// The AIE2P array emulator.
    Npu2Emulator,
    /// The HBM-PIM emulator.
    PimEmulator,
}

impl Backend {
    /// The word that starts this backend's selectors.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Cuda => "cuda",
            Self::Hip => "hip",
            Self::OpenCl => "opencl",
            Self::Xrt => "xrt",
            Self::NpuEmulator => "npu-emu",
            Self::Npu2Emulator => "npu2-emu",
            Self::PimEmulator => "pim-emu",
        }
    }

    fn has_one_device(self) -> bool {
        matches!(self, Self::Cpu | Self::NpuEmulator | Self::Npu2Emulator | Self::PimEmulator)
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

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.backend.has_one_device() && self.index == 0 {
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
