//! The constants that kernels name, some of which differ between devices.

use super::Value;
use crate::{Architecture, Capabilities, Device};

/// A `u32` constant with one value for the CPU device and another for the rest, such as a tile's
/// width.
///
/// A kernel uses it as any constant, in array lengths too. The host asks for it with
/// [`on`](Self::on).
#[derive(Debug, Clone, Copy)]
pub struct PerDevice {
    cpu: u32,
    gpu: GpuValue,
}

#[derive(Debug, Clone, Copy)]
enum GpuValue {
    Fixed(u32),
    Chosen(fn(&Capabilities) -> u32),
}

impl PerDevice {
    /// `cpu` on the CPU device, and `gpu` on every OpenCL, CUDA and HIP device.
    pub const fn new(cpu: u32, gpu: u32) -> Self {
        Self { cpu, gpu: GpuValue::Fixed(gpu) }
    }

    /// `cpu` on the CPU device, and elsewhere what `gpu` chooses.
    pub const fn with(cpu: u32, gpu: fn(&Capabilities) -> u32) -> Self {
        Self { cpu, gpu: GpuValue::Chosen(gpu) }
    }

    /// The value that kernels see on `device`.
    pub fn on(&self, device: &Device) -> u32 {
        self.given(device.capabilities())
    }

    /// The value that kernels see on a device with `capabilities`.
    pub fn given(&self, capabilities: &Capabilities) -> u32 {
        match (&capabilities.architecture, self.gpu) {
            (Architecture::Host(_), _) => self.cpu,
            (_, GpuValue::Fixed(value)) => value,
            (_, GpuValue::Chosen(choose)) => choose(capabilities),
        }
    }
}

/// The group size of a kernel that names none.
pub const DEFAULT_GROUP_SIZE: PerDevice = PerDevice::with(256, |it| it.max_group_size.min(256));

/// The same for a row kernel. On the CPU a row pays for each item that a reduction combines.
pub const DEFAULT_ROW_SIZE: PerDevice = PerDevice::with(64, |it| it.max_group_size.min(256));

/// What a kernel may name from outside its body.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot use a constant of type `{Self}`",
    note = "constants are numbers, `bool`, `PerDevice`, or arrays and `#[kernel_struct]`s of numbers; \
            to pass a helper to another, write a closure that calls it"
)]
pub trait Constant {
    /// Its type inside the kernel.
    type Value: Value;

    /// Its value on the CPU device.
    fn on_cpu(&self) -> Self::Value;

    /// Its value on any device.
    fn on_device(&self, _: &Capabilities) -> Self::Value {
        self.on_cpu()
    }
}

#[diagnostic::do_not_recommend]
impl<T: Value> Constant for T {
    type Value = T;

    #[inline(always)]
    fn on_cpu(&self) -> T {
        *self
    }
}

/// Array lengths are `usize`, whose width differs between hosts; kernels see them as `u32`.
impl Constant for usize {
    type Value = u32;

    #[inline(always)]
    fn on_cpu(&self) -> u32 {
        u32::try_from(*self).unwrap_or(u32::MAX)
    }
}

impl Constant for PerDevice {
    type Value = u32;

    #[inline(always)]
    fn on_cpu(&self) -> u32 {
        self.cpu
    }

    fn on_device(&self, capabilities: &Capabilities) -> u32 {
        self.given(capabilities)
    }
}

/// A constant as an array's length on a device.
pub fn length_on(constant: &impl Constant<Value = u32>, capabilities: &Capabilities) -> usize {
    constant.on_device(capabilities) as usize
}

/// A constant as an array's length on the CPU. That is needed in const context, which has no traits.
pub struct OnCpu<T>(pub T);

macro_rules! lengths {
    ($($ty:ty: |$it:ident| $length:expr;)*) => {$(
        impl OnCpu<$ty> {
            /// The length.
            pub const fn length(self) -> usize {
                let $it = self.0;
                $length
            }
        }
    )*};
}

lengths! {
    usize: |it| it;
    u32: |it| it as usize;
    PerDevice: |it| it.cpu as usize;
}
