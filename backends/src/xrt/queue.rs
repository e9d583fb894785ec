//! A queue with one kernel in flight. Everything else waits for that kernel, and is done at once.

use std::any::Any;
use std::sync::Arc;

use parking_lot::Mutex;
use xpu_core::backend::{EventBackend, KernelBackend, Place, QueueBackend, RawArg};
use xpu_core::host::HostEvent;
use xpu_core::{Architecture, Error, Grid, Rect, Result};
use xpu_xrt_sys::{self as sys, UniquePtr};

use super::device::{Handle, failed};
use super::memory::{Bank, XrtMemory, zeros};
use super::program::{CACHEABLE, HOST_ONLY, XrtKernel};
use crate::shared::{own, row_offsets};

const COMPLETED: u32 = 4;
const FAILED: u32 = 5;
const ABORTED: u32 = 6;
const TIMED_OUT: u32 = 8;

struct Running {
    run: UniquePtr<sys::Run>,
    kernel: String,
    _buffers: Vec<UniquePtr<sys::Buffer>>,
}

pub struct XrtQueue {
    running: Mutex<Option<Running>>,
    handle: Arc<Handle>,
}

impl XrtQueue {
    pub fn new(handle: Arc<Handle>) -> Self {
        Self { running: Mutex::new(None), handle }
    }

    fn complete(&self, running: &mut Option<Running>) -> Result<()> {
        let Some(Running { mut run, kernel, _buffers }) = running.take() else { return Ok(()) };
        let (device, limit) = (self.handle.selector, self.handle.timeout_milliseconds);
        let mut fault = match run.wait(limit).map_err(failed(device, "xrt::run::wait"))? {
            COMPLETED => return Ok(()),
            FAILED => "the device reported an error".to_owned(),
            ABORTED => "the driver aborted it; `dmesg` may say why".to_owned(),
            TIMED_OUT => {
                if let Err(error) = run.pin_mut().abort() {
                    // It may still be running, so its memory must never be reused.
                    tracing::warn!("cannot abort `{kernel}`: {error}");
                    std::mem::forget((run, _buffers));
                }
                format!("it timed out, in the driver or after {limit} ms (XPU_XRT_TIMEOUT)")
            }
            state => format!("it ended in command state {state}"),
        };
        if self.handle.is_npu {
            fault += "; npu-emu and npu2-emu explain a deadlock or a bad access";
        }
        Err(Error::KernelFault { device, kernel, fault })
    }

    /// Keeps an instruction stream from a firmware that cannot run it.
    fn check_stream(&self, memory: &XrtMemory, offset: usize) -> Result<()> {
        let mut header = [0; 4];
        memory.read(offset, &mut header)?;
        let (what, remedy) = match (header, &self.handle.architecture) {
            ([0x7F, b'E', b'L', b'F'], _) => ("instruction ELFs", "run it on xdna:0"),
            ([0, 1, 3, _] | [1, 0, 3, _], Architecture::Aie2p) => ("npu1's code", "build for npu2"),
            ([0, 1, 4, _] | [1, 0, 4, _], Architecture::Aie2) => ("npu2's code", "build for npu1"),
            _ => return Ok(()),
        };
        Err(Error::unsupported(self.handle.selector, what, remedy))
    }

    /// # Safety
    ///
    /// A host place is valid for `bytes`.
    unsafe fn transfer(&self, from: Place<'_>, to: Place<'_>, bytes: usize) -> Result<()> {
        let staged;
        let source = match (from, to) {
            (Place::Device(memory, offset), Place::Host(address)) => {
                // SAFETY: the caller vouches for the place, and zeros make it initialised.
                let target = unsafe {
                    address.write_bytes(0, bytes);
                    std::slice::from_raw_parts_mut(address, bytes)
                };
                return own::<XrtMemory>(memory)?.read(offset, target);
            }
            (Place::Device(memory, offset), _) => {
                let mut content = zeros(&self.handle, bytes)?;
                own::<XrtMemory>(memory)?.read(offset, &mut content)?;
                staged = content;
                &staged[..]
            }
            // SAFETY: the caller vouches for the place.
            (Place::Host(address), _) => unsafe { std::slice::from_raw_parts(address, bytes) },
        };
        match to {
            Place::Device(memory, offset) => own::<XrtMemory>(memory)?.write(offset, source),
            Place::Host(address) => {
                // SAFETY: the caller vouches for the place.
                unsafe { address.copy_from(source.as_ptr(), bytes) };
                Ok(())
            }
        }
    }
}

impl QueueBackend for XrtQueue {
    unsafe fn copy(&self, from: Place<'_>, to: Place<'_>, bytes: usize) -> Result<()> {
        self.finish()?;
        // SAFETY: the caller's promise is the same.
        unsafe { self.transfer(from, to, bytes) }
    }

    unsafe fn copy_rect(&self, from: Place<'_>, to: Place<'_>, rect: &Rect) -> Result<()> {
        self.finish()?;
        // SAFETY: the caller vouches for every row.
        row_offsets(rect)
            .try_for_each(|(a, b)| unsafe { self.transfer(from.after(a), to.after(b), rect.width) })
    }

    unsafe fn fill(&self, to: Place<'_>, pattern: &[u8], bytes: usize) -> Result<()> {
        self.finish()?;
        let mut chunk = pattern.repeat(bytes.min(1 << 20) / pattern.len());
        let (from, size) = (Place::Host(chunk.as_mut_ptr()), chunk.len());
        // SAFETY: the caller vouches for `to`, and no piece is longer than the chunk.
        (0..bytes)
            .step_by(size)
            .try_for_each(|at| unsafe { self.transfer(from, to.after(at), size.min(bytes - at)) })
    }

    unsafe fn launch(
        &self,
        kernel: &dyn KernelBackend,
        _: &Grid,
        args: &[RawArg<'_>],
    ) -> Result<()> {
        let XrtKernel { kernel, name, parameters, .. } = own(kernel as &dyn Any)?;
        let failed = failed(self.handle.selector, "xrt::run");
        let mut running = self.running.lock();
        self.complete(&mut running)?;
        if args.len() > parameters.len() {
            let (most, given) = (parameters.len(), args.len());
            return Err(Error::Invalid(format!("`{name}` takes {most} arguments, not {given}")));
        }
        let mut run = kernel.prepare().map_err(&failed)?;
        let (mut buffers, mut placed) = (Vec::new(), Vec::new());
        for ((arg, (parameter, bank)), index) in args.iter().zip(parameters).zip(0..) {
            let wrong = |need: String| {
                Error::Invalid(format!("argument `{}` of `{name}` {need}", parameter.name))
            };
            match (*arg, *bank) {
                (RawArg::Memory(memory, offset), Some(bank)) => {
                    let memory: &XrtMemory = own(memory)?;
                    if placed.iter().any(|&(other, its)| std::ptr::eq(other, memory) && its != bank)
                    {
                        return Err(wrong(
                            "is in another bank than an earlier one, so needs its own buffer"
                                .into(),
                        ));
                    }
                    placed.push((memory, bank));
                    if bank.flags == CACHEABLE {
                        self.check_stream(memory, offset)?;
                    }
                    let buffer = memory.in_bank(bank, offset)?;
                    run.pin_mut().set_buffer(index, &buffer).map_err(&failed)?;
                    buffers.push(buffer);
                }
                // AMD's own kernels declare their buffers as integers.
                (RawArg::Memory(memory, offset), None)
                    if self.handle.is_npu && parameter.bytes == 8 =>
                {
                    let bank = Bank { group: 0, flags: HOST_ONLY };
                    let buffer = own::<XrtMemory>(memory)?.in_bank(bank, offset)?;
                    let address = buffer.address().map_err(&failed)?.to_le_bytes();
                    run.pin_mut().set_value(index, &address).map_err(&failed)?;
                    buffers.push(buffer);
                }
                (RawArg::Value(bytes), None) if bytes.len() == parameter.bytes => {
                    run.pin_mut().set_value(index, bytes).map_err(&failed)?;
                }
                (_, Some(_)) => return Err(wrong("is a buffer".into())),
                (_, None) => return Err(wrong(format!("is a value of {} bytes", parameter.bytes))),
            }
        }
        // SAFETY: the caller vouches for the kernel, and `Running` keeps the buffers.
        unsafe { run.pin_mut().start() }.map_err(failed)?;
        *running = Some(Running { run, kernel: name.clone(), _buffers: buffers });
        Ok(())
    }

    fn record(&self) -> Result<Box<dyn EventBackend>> {
        self.finish()?;
        Ok(Box::new(HostEvent::now()))
    }

    fn wait_for(&self, _: &dyn EventBackend) -> Result<()> {
        Ok(())
    }

    fn finish(&self) -> Result<()> {
        self.complete(&mut self.running.lock())
    }
}
