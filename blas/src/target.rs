//! Typical devices, to generate kernels for without having them.

use xpu_core::{Architecture, Backend, Capabilities, DeviceInfo, DeviceKind, Language, Selector};

/// A sort of device, for [`Blas::sources`](crate::Blas::sources).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// Any GPU, through OpenCL 1.2.
    OpenCl,
    /// An NVIDIA A100 through CUDA.
    Ampere,
    /// An NVIDIA H100 or H200 through CUDA.
    Hopper,
    /// An AMD MI210 through HIP.
    Hip,
}

impl Target {
    /// Every target.
    pub const ALL: [Self; 4] = [Self::OpenCl, Self::Ampere, Self::Hopper, Self::Hip];

    /// Its name, in lower case.
    pub const fn name(self) -> &'static str {
        ["opencl", "ampere", "hopper", "hip"][self as usize]
    }

    /// A description of such a device.
    pub fn info(self) -> DeviceInfo {
        // Shared memory is in KiB: what a kernel may declare, and what a launch may ask for.
        let (backend, architecture, subgroup_width, compute_units, shared) = match self {
            Self::OpenCl => (Backend::OpenCl, Architecture::Generic, 1, 32, [32, 0]),
            Self::Ampere => (Backend::Cuda, Architecture::Nvidia(80), 32, 108, [48, 163]),
            Self::Hopper => (Backend::Cuda, Architecture::Nvidia(90), 32, 132, [48, 227]),
            Self::Hip => (Backend::Hip, Architecture::Amd("gfx90a".into()), 64, 104, [64, 64]),
        };
        let mut info = DeviceInfo::new(Selector::new(backend, 0), DeviceKind::Gpu, self.name());
        (info.memory, info.max_allocation) = (32 << 30, 32 << 30);
        info.capabilities = Capabilities {
            kernels: true,
            language: Some(if self == Self::OpenCl { Language::OpenCl } else { Language::Cuda }),
            f64: true,
            tensor_cores: backend == Backend::Cuda,
            subgroup_width,
            max_group_size: if self == Self::OpenCl { 256 } else { 1024 },
            max_groups: [i32::MAX as u32, 65535, 65535],
            shared_memory: shared[0] << 10,
            dynamic_shared_memory: shared[1] << 10,
            compute_units,
            architecture,
            ..Capabilities::default()
        };
        info
    }
}
