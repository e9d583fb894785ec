//! A design on a device, which a safe call runs on views.

use xpu_core::{Arg, Buffer, Device, DeviceKind, Grid, Kernel, Pod, Queue, View, ViewMut};

use crate::format::{KernelSignature, Operation};
use crate::inspect::{BufferUse, Inspection};
use crate::launch::RUN_TRANSACTIONS;
use crate::{Binary, Error, Generation, Result, Tile};

/// One of a design's host buffers.
pub struct Operand<'a> {
    arg: Arg<'a>,
    bytes: u64,
    is_written: bool,
    is_partial: bool,
}

impl<'a> Operand<'a> {
    /// Elements that the design only reads.
    pub fn read<T: Pod>(view: impl Into<View<'a, T>>) -> Self {
        let view = view.into();
        let bytes = (view.len() * size_of::<T>()) as u64;
        Self { arg: Arg::read(view), bytes, is_written: false, is_partial: false }
    }

    /// Elements that the design may read and write.
    pub fn write<T: Pod>(view: impl Into<ViewMut<'a, T>>) -> Self {
        let view = view.into();
        let bytes = (view.len() * size_of::<T>()) as u64;
        Self { arg: Arg::write(view), bytes, is_written: true, is_partial: false }
    }

    /// Says that the design is meant to leave much of it alone.
    pub fn partial(self) -> Self {
        Self { is_partial: true, ..self }
    }
}

/// A design that is loaded on an NPU, real or emulated. The array keeps its state between runs.
///
/// ```
/// use xpu_core::bf16;
/// use xpu_npu::{Operand, designs};
///
/// let device = xpu_npu::emulator_device()?;
/// let relu = designs::find("relu")?.design(&[])?.build()?.load(&device)?;
/// let x = device.upload(&[bf16::NEG_ONE, bf16::ONE].repeat(32_768))?;
/// let mut y = device.zeros::<bf16>(x.len())?;
/// relu.run(&device.queue(), [Operand::read(&x), Operand::write(&mut y)])?;
/// assert_eq!(y.to_vec()?[..2], [bf16::ZERO, bf16::ONE]);
/// # Ok::<(), xpu_npu::Error>(())
/// ```
pub struct Loaded {
    kernel: Kernel,
    signature: KernelSignature,
    /// A full ELF has its own.
    stream: Option<Buffer<u32>>,
    pub(crate) uses: Vec<BufferUse>,
    /// How the design could reach host memory outside its buffers.
    pub(crate) escape: Option<String>,
}

impl Binary {
    /// Loads the first NPU kernel on `device`.
    pub fn load(&self, device: &Device) -> Result<Loaded> {
        self.load_kernel(device, "")
    }

    /// Loads the first NPU kernel whose name starts with `prefix`.
    pub fn load_kernel(&self, device: &Device, prefix: &str) -> Result<Loaded> {
        let signature = self.image.signature(prefix)?;
        let own_stream = self.image.instructions(prefix)?;
        let stream = own_stream.as_ref().unwrap_or(&self.instructions);
        stream.check_patches()?;
        let unsupported = |remedy: &str| {
            Err(xpu_core::Error::unsupported(device.selector(), "NPU designs", remedy).into())
        };
        match (Generation::of(device.info()), device.info().kind) {
            (Some(generation), _) => {
                generation.check("the instruction stream", Some(stream.generation()))?;
                generation.check("the design", self.image.generation())?;
            }
            (None, DeviceKind::Accelerator) => {}
            (None, DeviceKind::Npu) => return unsupported("xpu does not know its generation"),
            (None, _) => return unsupported("choose npu-emu, npu2-emu, or an NPU such as xdna:0"),
        }
        if own_stream.is_none() && !matches!(signature.instruction_argument(), Some(0 | 1)) {
            let name = &signature.name;
            return Err(Error::Invalid(format!(
                "kernel {name:?} does not take (opcode, instructions, length, buffers...); \
                 launch it with its own arguments"
            )));
        }
        let tiles = stream.operations().iter().flat_map(Operation::writes);
        let used = tiles.map(|(address, ..)| Tile::locate(address).0.column + 1).max();
        if let Some(used) = used.filter(|&used| used > self.image.columns()) {
            return Err(Error::Invalid(format!(
                "the instruction stream uses {used} columns, and the design has {}; \
                 do the xclbin and the instructions belong together?",
                self.image.columns()
            )));
        }
        let design = Inspection::new(Some(&self.image), prefix, Some(stream))?;
        Ok(Loaded {
            kernel: device.load(self.image.bytes())?.kernel(&signature.name)?,
            stream: own_stream.is_none().then(|| device.upload(stream.words())).transpose()?,
            signature,
            escape: design.escape(),
            uses: design.buffers,
        })
    }
}

impl Loaded {
    /// Enqueues one run on buffers of the design's device, in the order of its arguments.
    ///
    /// # Errors
    ///
    /// It refuses too few buffers, one that is too small, one of which the design uses half or
    /// less unless it is [partial](Operand::partial), one to read that the design writes, and
    /// a design whose DMAs it cannot follow. The check sees each descriptor as it is when its task
    /// is queued: it catches mistakes, and is no sandbox for a binary that you do not trust.
    pub fn run<'a>(
        &self,
        queue: &Queue,
        buffers: impl IntoIterator<Item = Operand<'a>>,
    ) -> Result<()> {
        let buffers: Vec<_> = buffers.into_iter().collect();
        self.check_count(buffers.len())?;
        self.check_confined()?;
        for (index, (used, buffer)) in self.uses.iter().zip(&buffers).enumerate() {
            used.check_size(index, buffer.bytes)?;
            let invalid = |problem| Err(Error::Invalid(format!("buffer {index} {problem}")));
            if let Some(trace) = used.trace.as_ref().filter(|trace| trace.end > buffer.bytes) {
                return invalid(format!("has no room for the design's trace in bytes {trace:?}"));
            } else if !buffer.is_written && (used.written > 0 || used.trace.is_some()) {
                return invalid("is written by the design; give it as `Operand::write`".into());
            } else if !buffer.is_partial
                && self.escape.is_none()
                && used.is_half_unused(buffer.bytes)
            {
                return invalid(format!(
                    "has {} bytes, but the instruction stream uses only {} of them; give a slice \
                     of the size and type that the design was built for, or `Operand::partial`",
                    buffer.bytes,
                    used.reached()
                ));
            }
        }
        // SAFETY: the array reaches host memory only through shim descriptors, each of which has
        // been found within a buffer that allows what it does.
        unsafe { self.launch(queue, buffers.iter().map(|buffer| buffer.arg)) }
    }

    /// The kernel, for [`Queue::launch`] and [`emulator_of`](crate::emulator_of).
    pub fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    /// What the design does to each of its buffers.
    pub fn buffers(&self) -> &[BufferUse] {
        &self.uses
    }

    pub(crate) fn check_count(&self, count: usize) -> Result<()> {
        let is_used = |used: &BufferUse| used.bytes() > 0 || used.trace.is_some();
        let needed = self.uses.iter().rposition(is_used).map_or(0, |last| last + 1);
        let (name, most) = (&self.signature.name, self.signature.host_buffers());
        if count < needed {
            let uses = self.uses.iter().enumerate().map(|(index, it)| format!("{index}: {it}"));
            return Err(Error::Invalid(format!(
                "the instruction stream needs {needed} buffers, but got {count} ({})",
                uses.collect::<Vec<_>>().join("; ")
            )));
        } else if count > most {
            let problem = format!("kernel {name:?} takes at most {most} buffers, not {count}");
            return Err(Error::Invalid(problem));
        }
        Ok(())
    }

    /// The emulator checks every access as it happens, and the hardware none.
    pub(crate) fn check_confined(&self) -> Result<()> {
        match &self.escape {
            Some(escape) if self.kernel.backend::<crate::device::EmulatedKernel>().is_none() => {
                Err(Error::Invalid(format!("{escape}, so the design is not sent to the hardware")))
            }
            _ => Ok(()),
        }
    }

    /// # Safety
    ///
    /// The design stays within `buffers`, and writes only those that allow it.
    unsafe fn launch<'a>(
        &self,
        queue: &Queue,
        buffers: impl Iterator<Item = Arg<'a>>,
    ) -> Result<()> {
        let words = (self.stream.as_ref().map_or(0, Buffer::len) as u64).to_le_bytes();
        let mut arguments = Vec::new();
        if let Some((stream, at)) = self.stream.as_ref().zip(self.signature.instruction_argument())
        {
            // Riallto's kernels have no opcode before the instructions, and a wider count after.
            arguments.extend((at == 1).then(|| Arg::value(&RUN_TRANSACTIONS)));
            let width = self.signature.arguments[at + 1].bytes.min(8);
            arguments.extend([Arg::read(stream), Arg::bytes(&words[..width])]);
        }
        buffers.for_each(|buffer| arguments.push(buffer));
        // SAFETY: the arguments follow the kernel's signature, and the caller promises the rest.
        Ok(unsafe { queue.launch(&self.kernel, Grid::linear(1, 1), &arguments) }?)
    }
}
