//! A design that is loaded on a device, with its buffers.

use std::time::Instant;

use xpu_core::{Arg, Backend, Buffer, Device, Grid, Kernel};

use super::fit::{Fit, fit};
use super::{Buffers, Element, Options, Test, Verdict};
use crate::emulator::{Emulator, Settings};
use crate::format::KernelSignature;
use crate::trace::Trace;
use crate::{Binary, Error, Generation, Result};

/// The opcode with which the firmware runs a transaction stream.
const RUN_TRANSACTIONS: u64 = 3;

enum Target {
    Emulator(Box<Emulator>),
    Hardware(Hardware),
}

/// A test that is ready to run, for callers that decide themselves how often.
pub struct Session<'a> {
    test: &'a Test,
    binary: &'a Binary,
    target: Target,
    fit: Fit,
    trace_bytes: usize,
    buffers: Buffers,
}

impl<'a> Session<'a> {
    /// Checks the buffers against the design, and loads it.
    pub fn new(
        test: &'a Test,
        device: &Device,
        binary: &'a Binary,
        options: &Options,
    ) -> Result<Self> {
        let fit = fit(&test.arguments, binary, options)?;
        let target = match (device.info().backend, Generation::emulated_by(device.info().backend)) {
            (_, Some(generation)) => {
                let settings = Settings {
                    max_bundles: options.max_bundles,
                    timeline: options.timeline.is_some(),
                };
                let emulator = Emulator::of(generation, &binary.image, &options.kernel, settings)?;
                Target::Emulator(Box::new(emulator))
            }
            (Backend::Xrt, _) => Target::Hardware(Hardware::new(device, binary, options, &fit)?),
            _ => {
                let remedy = "choose npu-emu, npu2-emu or an xrt device";
                return Err(
                    xpu_core::Error::unsupported(device.selector(), "NPU designs", remedy).into()
                );
            }
        };
        let zeros = |&bytes: &usize| {
            let full = xpu_core::Error::OutOfMemory { device: device.selector(), bytes };
            xpu_core::bytemuck::try_zeroed_vec(bytes).map_err(|()| full)
        };
        let buffers = Buffers {
            storage: fit.sizes.iter().map(zeros).collect::<Result<_, _>>()?,
            sizes: test.arguments.iter().map(|argument| argument.size).collect(),
        };
        Ok(Self { test, binary, target, fit, trace_bytes: options.trace_bytes, buffers })
    }

    /// Restores the buffers and runs once. Returns the seconds from launch to completion.
    pub fn run(&mut self) -> Result<f64> {
        xpu_core::refuse_while_recording("a run of an NPU design")?;
        for (storage, argument) in self.buffers.storage.iter_mut().zip(&self.test.arguments) {
            let (start, rest) = storage[..argument.size].split_at_mut(argument.start.len());
            start.copy_from_slice(&argument.start);
            rest.fill(0);
        }
        match &mut self.target {
            Target::Emulator(emulator) => {
                let mut host: Vec<_> =
                    self.buffers.storage.iter_mut().map(Vec::as_mut_slice).collect();
                let start = Instant::now();
                emulator.run(&self.binary.instructions, &mut host)?;
                Ok(start.elapsed().as_secs_f64())
            }
            Target::Hardware(hardware) => hardware.run(&mut self.buffers.storage),
        }
    }

    /// Checks the buffers as the latest run left them.
    pub fn verify(&self) -> Verdict {
        let mut verdict = Verdict::default();
        self.test.checks.iter().for_each(|check| verdict.merge(check(&self.buffers)));
        verdict
    }

    /// The emulator, if that is what runs the design.
    pub fn emulator(&self) -> Option<&Emulator> {
        match &self.target {
            Target::Emulator(emulator) => Some(emulator),
            Target::Hardware(_) => None,
        }
    }

    /// Likely mistakes that have not stopped the design.
    pub fn warnings(&self) -> Vec<String> {
        [&self.fit.warnings[..], self.emulator().map_or(&[], Emulator::warnings)].concat()
    }

    /// The hardware trace, if the options asked for one.
    pub fn trace(&self) -> Option<Trace> {
        let (buffer, place) = self.fit.trace.clone().filter(|_| self.trace_bytes > 0)?;
        let words = u32::from_bytes(&self.buffers.storage[buffer][place]);
        Some(Trace(words.take(self.trace_bytes.div_ceil(4)).collect()))
    }

    /// The buffers as the latest run left them.
    pub fn into_buffers(self) -> Buffers {
        self.buffers
    }
}

struct Hardware {
    device: Device,
    kernel: Kernel,
    signature: KernelSignature,
    instructions: Buffer<u32>,
    buffers: Vec<Buffer<u8>>,
}

impl Hardware {
    fn new(device: &Device, binary: &Binary, options: &Options, fit: &Fit) -> Result<Self> {
        let invalid = |reason: &str| Err(Error::Invalid(reason.into()));
        let Some(signature) = binary.image.kernel(&options.kernel)?.cloned() else {
            return invalid("XRT needs an xclbin; a bare PDI or CDO runs only on npu-emu");
        };
        if options.timeline.is_some() || options.dump.is_some() {
            return invalid("a timeline and a dump come from the emulator; run on npu-emu");
        } else if let Some(escape) = &fit.escape {
            return invalid(&format!("{escape}, so the design is not sent to the hardware"));
        }
        let buffers = fit.sizes.iter().map(|&size| device.zeros(size));
        Ok(Self {
            kernel: device.load(binary.image.bytes())?.kernel(&signature.name)?,
            signature,
            instructions: device.upload(binary.instructions.words())?,
            buffers: buffers.collect::<Result<_, _>>()?,
            device: device.clone(),
        })
    }

    fn run(&mut self, host: &mut [Vec<u8>]) -> Result<f64> {
        let queue = self.device.queue();
        for (buffer, bytes) in self.buffers.iter_mut().zip(&*host) {
            queue.copy(&bytes[..], buffer)?;
        }
        // Riallto's kernels have no opcode before the instructions, and a wider count after them.
        let has_opcode = self.signature.arguments.first().is_some_and(|it| !it.is_buffer);
        let count = (self.instructions.len() as u64).to_le_bytes();
        let count_argument = self.signature.arguments.get(1 + usize::from(has_opcode));
        let is_wide = count_argument.is_some_and(|argument| argument.c_type.contains("64"));
        let mut arguments = Vec::from_iter(has_opcode.then(|| Arg::value(&RUN_TRANSACTIONS)));
        arguments.push(Arg::read(&self.instructions));
        arguments.push(Arg::bytes(&count[..if is_wide { 8 } else { 4 }]));
        arguments.extend(self.buffers.iter_mut().map(Arg::write));
        let start = Instant::now();
        // SAFETY: the arguments follow the kernel's signature. The array reaches host memory only
        // through shim descriptors, and `fit` has found each of them within these buffers.
        unsafe { queue.launch(&self.kernel, Grid::linear(1, 1), &arguments) }?;
        queue.finish()?;
        let seconds = start.elapsed().as_secs_f64();
        for (buffer, bytes) in self.buffers.iter().zip(host) {
            queue.copy(buffer, &mut bytes[..])?;
        }
        Ok(seconds)
    }
}
