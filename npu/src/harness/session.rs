//! A design that is loaded on a device, with its buffers.

use std::ops::Deref;
use std::time::Instant;

use xpu_core::{Buffer, Device};

use super::fit::{Fit, fit};
use super::{Buffers, Options, Test, Verdict};
use crate::emulator::{Emulator, Settings};
use crate::trace::Trace;
use crate::{Binary, Error, Loaded, Operand, Result, device, emulator_of};

/// A test that is ready to run, for callers that decide themselves how often.
pub struct Session<'a> {
    test: &'a Test,
    device: Device,
    design: Loaded,
    fit: Fit,
    trace_bytes: usize,
    on_device: Vec<Buffer<u8>>,
    buffers: Buffers,
}

impl<'a> Session<'a> {
    /// Loads the design, and checks the buffers against it.
    pub fn new(
        test: &'a Test,
        device: &Device,
        binary: &Binary,
        options: &Options,
    ) -> Result<Self> {
        let design = binary.load_kernel(device, &options.kernel)?;
        let fit = fit(&test.arguments, &design, options)?;
        design.check_confined()?;
        device::keep_warnings(design.kernel());
        if let Some(mut emulator) = emulator_of(design.kernel()) {
            let timeline = options.timeline.is_some();
            emulator.adjust(Settings { max_bundles: options.max_bundles, timeline });
        } else if options.timeline.is_some() || options.dump.is_some() || options.orders > 0 {
            let remedy = binary.instructions.generation().emulator();
            let problem =
                format!("timelines, dumps and other orders need the emulator; run on {remedy}");
            return Err(Error::Invalid(problem));
        }
        let zeros = |&bytes: &usize| {
            let full = xpu_core::Error::OutOfMemory { device: device.selector(), bytes };
            bytemuck::try_zeroed_vec(bytes).map_err(|()| full)
        };
        let buffers = Buffers {
            storage: fit.sizes.iter().map(zeros).collect::<Result<_, _>>()?,
            sizes: test.arguments.iter().map(|argument| argument.size).collect(),
        };
        let on_device = fit.sizes.iter().map(|&size| device.zeros(size));
        Ok(Self {
            test,
            device: device.clone(),
            design,
            on_device: on_device.collect::<Result<_, _>>()?,
            fit,
            trace_bytes: options.trace_bytes,
            buffers,
        })
    }

    /// Restores the buffers and runs once. Returns the seconds from launch to completion.
    pub fn run(&mut self) -> Result<f64> {
        xpu_core::refuse_while_recording("a run of an NPU design")?;
        let queue = self.device.queue();
        for (buffer, argument) in self.on_device.iter_mut().zip(&self.test.arguments) {
            let given = argument.start.len();
            queue.copy(&argument.start, buffer.slice_mut(..given)?)?;
            queue.fill(buffer.slice_mut(given..argument.size)?, 0)?;
        }
        queue.finish()?;
        let start = Instant::now();
        self.design
            .run(&queue, self.on_device.iter_mut().map(|it| Operand::write(it).partial()))?;
        queue.finish()?;
        let seconds = start.elapsed().as_secs_f64();
        for (buffer, bytes) in self.on_device.iter().zip(&mut self.buffers.storage) {
            queue.copy(buffer, &mut bytes[..])?;
        }
        Ok(seconds)
    }

    /// Checks the buffers as the latest run left them.
    pub fn verify(&self) -> Verdict {
        let mut verdict = Verdict::default();
        self.test.checks.iter().for_each(|check| verdict.merge(check(&self.buffers)));
        verdict
    }

    /// The emulator, if that is what runs the design.
    pub fn emulator(&self) -> Option<impl Deref<Target = Emulator>> {
        emulator_of(self.design.kernel())
    }

    pub(super) fn shuffle(&self, seed: u64) {
        if let Some(mut emulator) = emulator_of(self.design.kernel()) {
            emulator.shuffle(seed);
        }
    }

    /// Writes the timeline and the dump that `options` ask for.
    pub(super) fn save(&self, options: &Options) -> Result<()> {
        let Some(emulator) = self.emulator() else { return Ok(()) };
        options.timeline.iter().try_for_each(|path| emulator.timeline().write(path))?;
        options.dump.iter().try_for_each(|folder| emulator.dump(folder))
    }

    /// Likely mistakes that have not stopped the design.
    pub fn warnings(&self) -> Vec<String> {
        let emulator = self.emulator();
        [&self.fit.warnings[..], emulator.as_deref().map_or(&[], Emulator::warnings)].concat()
    }

    /// The hardware trace, if the options asked for one.
    pub fn trace(&self) -> Option<Trace> {
        let (buffer, place) = self.fit.trace.clone().filter(|_| self.trace_bytes > 0)?;
        let words = super::values(&self.buffers.storage[buffer][place]);
        Some(Trace(words.take(self.trace_bytes.div_ceil(4)).collect()))
    }

    /// The buffers as the latest run left them.
    pub fn into_buffers(self) -> Buffers {
        self.buffers
    }
}
