use serde::Serialize;

use crate::host::{self, InstructionSet};
use crate::{Backend, Language, Selector};

/// What sort of processor a device is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DeviceKind {
    /// Host cores, directly or through OpenCL.
    Cpu,
    /// A graphics or compute card.
    Gpu,
    /// A neural processing unit.
    Npu,
    /// An FPGA or another accelerator.
    Accelerator,
    /// A model of hardware; its times are not the hardware's.
    Emulator,
}

/// The instructions that source text may use beyond the portable dialect.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Architecture {
    /// Nothing is known.
    #[default]
    Generic,
    /// Kernels run as Rust compiled for these host instructions.
    Host(InstructionSet),
    /// Inline PTX for this compute capability, as in 90 for 9.0.
    Nvidia(u32),
    /// An AMD target, as in `gfx90a`.
    Amd(String),
    /// The array of a Phoenix or Hawk Point NPU.
    Aie2,
    /// The array of a Strix or Krackan NPU.
    Aie2p,
}

/// What a device can do. Ask these rather than the vendor's name.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Capabilities {
    /// Runs `#[kernel]` functions.
    pub kernels: bool,
    /// Which `#[kernel]` functions it runs, in words, where it runs only some.
    pub some_kernels: Option<&'static str>,
    /// What its compiler of source text reads, if it has one. The portable dialect is put into this.
    pub language: Option<Language>,
    /// Has `f64` arithmetic.
    pub f64: bool,
    /// Has `f16` arithmetic. Every device that runs kernels can store `f16` and `bf16`.
    pub f16: bool,
    /// Has matrix units.
    pub tensor_cores: bool,
    /// Items that run in lock step, or 1 where that is not known.
    pub subgroup_width: u32,
    /// The most items in a group of a kernel that needs many registers. Shape kernels by this.
    ///
    /// Some OpenCL drivers allow such a kernel less than they announce, which shows only when the
    /// device is opened; until then this is what they announce.
    pub max_group_size: u32,
    /// The most items in a group of a simple kernel, where that is more.
    pub max_simple_group_size: Option<u32>,
    /// The most groups in a launch, along each axis.
    pub max_groups: [u32; 3],
    /// Bytes of shared memory that a kernel may declare.
    pub shared_memory: u32,
    /// Bytes of shared memory that a launch of source text may ask for.
    pub dynamic_shared_memory: u32,
    /// Cores, multiprocessors or compute units.
    pub compute_units: u32,
    /// The device's own instructions.
    pub architecture: Architecture,
}

impl Capabilities {
    /// The most items in a group of any kernel.
    pub fn largest_group(&self) -> u32 {
        self.max_simple_group_size.unwrap_or(self.max_group_size)
    }
}

/// Where OpenCL itself lists a device.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct OpenClPlace {
    /// The index of its platform.
    pub platform: u32,
    /// Its index among all the devices of that platform.
    pub device: u32,
}

/// A device's description, known without opening it.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct DeviceInfo {
    /// The name by which it is opened.
    pub selector: Selector,
    /// Its stack.
    pub backend: Backend,
    /// The product name.
    pub name: String,
    /// What sort of processor it is.
    pub kind: DeviceKind,
    /// The driver and its version.
    pub driver: String,
    /// Bytes of memory.
    pub memory: u64,
    /// Bytes in the largest buffer.
    pub max_allocation: u64,
    /// The highest clock rate, or 0 where that is not known.
    pub clock_mhz: u32,
    /// The PCI address, as in `0000:3b:00.0`, in lower case.
    pub pci_address: Option<String>,
    /// Where OpenCL lists it.
    pub opencl: Option<OpenClPlace>,
    /// What limits the device and how to mend that, such as a missing compiler.
    pub note: Option<String>,
    /// What it can do.
    pub capabilities: Capabilities,
}

impl DeviceInfo {
    /// A card's lanes times its clock in MHz: enough to rank a discrete one above an integrated one.
    pub fn estimated_speed(&self) -> u64 {
        let lanes_per_unit = match self.capabilities.architecture {
            Architecture::Nvidia(_) => 128,
            Architecture::Amd(_) => 64,
            _ => 8,
        };
        lanes_per_unit
            * u64::from(self.capabilities.compute_units)
            * u64::from(self.clock_mhz.max(1))
    }

    /// A description with no memory or capabilities, for a provider to complete.
    pub fn new(selector: Selector, kind: DeviceKind, name: impl Into<String>) -> Self {
        Self {
            selector,
            backend: selector.backend,
            name: name.into(),
            kind,
            driver: concat!("xpu ", env!("CARGO_PKG_VERSION")).to_owned(),
            memory: 0,
            max_allocation: 0,
            clock_mhz: 0,
            pci_address: None,
            opencl: None,
            note: None,
            // Host code divides by sizes that follow from this, before a launch can refuse.
            capabilities: Capabilities { max_group_size: 1, ..Capabilities::default() },
        }
    }

    /// Describes the CPU or an emulator: a device whose buffers are in host memory.
    pub fn in_host_memory(backend: Backend, name: impl Into<String>) -> Self {
        let kind = if backend == Backend::Cpu { DeviceKind::Cpu } else { DeviceKind::Emulator };
        let memory = host::installed_memory();
        Self { memory, max_allocation: memory, ..Self::new(Selector::new(backend, 0), kind, name) }
    }
}
