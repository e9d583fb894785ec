//! The backend: what XRT's plug-in asks of the driver, without XRT.

mod discovery;
mod node;
mod program;
mod queue;

use std::path::Path;
use std::sync::Arc;

use xpu_core::backend::{
    DeviceBackend, IrKernelBackend, Memory, Multiplier, ProgramBackend, QueueBackend,
};
use xpu_core::kernel::ir;
use xpu_core::{Device, DeviceInfo, Error, Result, Source, Unavailable};

use self::node::{Buffer, Node};
use crate::abi::kind;

pub fn discover() -> Result<Vec<DeviceInfo>, Unavailable> {
    let npus = discovery::find(Path::new("/"))?;
    npus.iter().zip(0..).map(|(npu, index)| npu.describe(index)).collect()
}

pub fn open(info: DeviceInfo) -> Result<Device> {
    let device = info.selector;
    let gone = |message| Error::Driver { device, call: "open", message };
    let npus = discovery::find(Path::new("/")).map_err(|absent| gone(absent.reason))?;
    let npu = npus.get(device.index as usize).ok_or_else(|| gone("it has gone".into()))?;
    let file = npu.open().map_err(|absent| gone(format!("{}; {}", absent.reason, absent.fix)))?;
    Device::new(info, XdnaDevice(Arc::new(Node::new(file, device, npu.generation)?)))
}

struct XdnaDevice(Arc<Node>);

// SAFETY: its memory has no host address, and its queue waits for a launch before it goes on.
unsafe impl DeviceBackend for XdnaDevice {
    fn allocate(&self, bytes: usize) -> Result<Box<dyn Memory>> {
        Ok(Box::new(Buffer::new(&self.0, kind::SHARED, bytes)?))
    }

    fn create_queue(&self) -> Result<Box<dyn QueueBackend>> {
        Ok(Box::new(queue::XdnaQueue::new()?))
    }

    fn compile(&self, _: &Source) -> Result<Box<dyn ProgramBackend>> {
        Err(Error::unsupported(self.0.selector, "source text", "load an xclbin or a full ELF"))
    }

    fn load(&self, image: &[u8]) -> Result<Box<dyn ProgramBackend>> {
        Ok(Box::new(program::XdnaProgram::load(&self.0, image)?))
    }

    fn compile_ir(&self, kernel: &ir::Kernel) -> Option<Result<Box<dyn IrKernelBackend>>> {
        let device = Box::new(Self(self.0.clone()));
        Some(xpu_npu::compiler::for_device(device, self.0.selector, self.0.generation, kernel))
    }

    fn multiplier(&self) -> Option<&dyn Multiplier> {
        Some(&xpu_npu::compiler::ArrayMultiplier)
    }
}

/// Finds this backend's own type behind one of core's traits.
fn own<T: std::any::Any>(object: &dyn std::any::Any) -> Result<&T> {
    let foreign = || Error::Invalid("this buffer or kernel belongs to another backend".into());
    object.downcast_ref().ok_or_else(foreign)
}
