use std::fmt;

use xpu_ir::{Kernel, Passing, Shape};

use super::cpu::context::Outcome;
use super::cpu::work::Work;
use super::prepare::{self, Prepared};
use super::trace::{self, Handle, Tracer};
use crate::{Capabilities, Device, DeviceInfo, Result, Source};

/// A `#[kernel]`, from its `definition()` function.
pub struct Definition(#[doc(hidden)] pub Parts);

/// What `#[kernel]` knows of a kernel.
pub struct Parts {
    /// The function's name.
    pub name: &'static str,
    /// Those after the `Item`, `Row` or `Group`.
    pub parameters: &'static [Parameter],
    /// What it runs once for.
    pub shape: Shape,
    /// Whether it has a loop or a call, so that even a few items may be worth several threads.
    pub may_be_long: bool,
    /// The items in a group.
    pub group_size: fn(&Capabilities) -> usize,
    /// Describes the body.
    pub trace: fn(&Tracer) -> Handle<()>,
    /// Runs a part of a launch on the CPU. The work's arguments must match `parameters`.
    pub run: unsafe fn(&Work<'_>) -> Outcome,
}

/// A kernel's parameter.
pub struct Parameter {
    /// Its name.
    pub name: &'static str,
    /// How it is passed.
    pub passing: Passing,
    /// Bytes in the value, or in one element.
    pub size: usize,
    /// Whether it is a view with strides, which a launch does not cut into rows.
    pub is_strided: bool,
}

impl Definition {
    /// The function's name.
    pub fn name(&self) -> &'static str {
        self.0.name
    }

    /// The items in one of its groups on `device`.
    pub fn group_size(&self, device: &Device) -> u32 {
        u32::try_from((self.0.group_size)(device.capabilities())).unwrap_or(u32::MAX)
    }

    /// The kernel as it is traced for `device`, after the passes. It prints with `{}`.
    pub fn ir(&self, device: &DeviceInfo) -> Result<Kernel> {
        trace::trace(&self.0, &device.capabilities, (self.0.group_size)(&device.capabilities))
    }

    /// The kernel in the [portable C dialect](crate::dialect), as `device` would compile it.
    pub fn source(&self, device: &DeviceInfo) -> Result<Source> {
        let kernel = self.ir(device)?;
        Ok(prepare::source(&kernel, &prepare::print(&kernel, device)?))
    }

    /// Compiles it for `device` now, rather than at its first launch.
    pub fn compile(&'static self, device: &Device) -> Result<()> {
        match &*prepare::prepare(device, self)? {
            Prepared::Tiles(it) => it.compile_usual(device),
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for Definition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Definition({})", self.name())
    }
}
