//! The kinds of NPU.

use std::fmt;

use serde::Serialize;
use xpu_core::{Architecture, Backend, Capabilities, DeviceInfo};

use crate::{Error, Result};

/// A kind of NPU. The arrays have the same registers; their widths and their cores differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Generation {
    /// Phoenix and Hawk Point, with AIE2 cores.
    #[default]
    Npu1,
    /// Strix and Krackan, with AIE2P cores.
    Npu2,
}

impl Generation {
    /// Every generation, from the oldest.
    pub const ALL: [Self; 2] = [Self::Npu1, Self::Npu2];

    /// The columns of its array.
    pub const fn columns(self) -> u8 {
        match self {
            Self::Npu1 => 5,
            Self::Npu2 => 8,
        }
    }

    /// The columns that reach host memory, and so the most that a design of ours takes.
    pub const fn usable_columns(self) -> u8 {
        match self {
            Self::Npu1 => 4,
            Self::Npu2 => 8,
        }
    }

    /// The name of its cores' instruction set.
    pub const fn core_name(self) -> &'static str {
        match self {
            Self::Npu1 => "AIE2",
            Self::Npu2 => "AIE2P",
        }
    }

    /// The name of the first processor that had it.
    pub const fn product(self) -> &'static str {
        match self {
            Self::Npu1 => "Phoenix",
            Self::Npu2 => "Strix",
        }
    }

    /// The backend that emulates it.
    pub const fn emulator(self) -> Backend {
        match self {
            Self::Npu1 => Backend::NpuEmulator,
            Self::Npu2 => Backend::Npu2Emulator,
        }
    }

    /// The generation that a backend emulates, if it is an NPU emulator.
    pub fn emulated_by(backend: Backend) -> Option<Self> {
        Self::ALL.into_iter().find(|generation| generation.emulator() == backend)
    }

    /// The generation of an NPU, real or emulated.
    pub fn of(device: &DeviceInfo) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.architecture() == device.capabilities.architecture)
    }

    fn architecture(self) -> Architecture {
        match self {
            Self::Npu1 => Architecture::Aie2,
            Self::Npu2 => Architecture::Aie2p,
        }
    }

    /// Fills in what an NPU of this generation can do. A launch is a grid of one item.
    pub fn describe(self, capabilities: &mut Capabilities) {
        capabilities.architecture = self.architecture();
        capabilities.compute_units = (4 * self.usable_columns()).into();
        capabilities.max_groups = [1; 3];
        // A row's items are the lanes of a vector.
        capabilities.max_group_size = 32;
        capabilities.some_kernels = Some(crate::compiler::TAKES);
    }

    /// Fails if `subject` is built for another generation than this, a device's.
    pub fn check(self, subject: &str, built_for: Option<Self>) -> Result<()> {
        let Some(other) = built_for.filter(|&other| other != self) else { return Ok(()) };
        let [wanted, found] =
            [other, self].map(|it| format!("{it} ({}, {})", it.product(), it.core_name()));
        Err(Error::Invalid(format!(
            "{subject} is for {wanted}, and the device is {found}; \
             build the design for {self}, or run it on {}",
            other.emulator()
        )))
    }

    /// Its number in the header of an instruction stream.
    pub(crate) const fn code(self) -> u8 {
        3 + self as u8
    }
}

impl fmt::Display for Generation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if *self == Self::Npu1 { "npu1" } else { "npu2" })
    }
}
