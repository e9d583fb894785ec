//! Programs and their kernels.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use cl3::kernel::{
    CL_KERNEL_COMPILE_WORK_GROUP_SIZE, CL_KERNEL_NUM_ARGS, CL_KERNEL_WORK_GROUP_SIZE,
    create_kernel, get_kernel_info, get_kernel_work_group_info, release_kernel,
};
use cl3::program::{
    CL_PROGRAM_BINARIES, CL_PROGRAM_BUILD_LOG, build_program, create_program_with_binary,
    create_program_with_source, get_program_build_data, get_program_info, release_program,
};
use parking_lot::Mutex;
use xpu_core::backend::{KernelBackend, ProgramBackend, RawArg};
use xpu_core::{Architecture, DeviceKind, Error, Language, Result, Source};

use super::api::{Owned, call, failure};
use super::device::Context;
use super::memory::DeviceMemory;
use crate::shared::{c_string, c_text, own};

/// Starts the image of a program in the portable dialect, whose kernels take offsets.
const PORTABLE_MARK: &[u8] = b"xpu portable\0\0\0\0";

pub(super) struct Program {
    handle: Owned,
    context: Arc<Context>,
    takes_offsets: bool,
}

impl Program {
    pub(super) fn compile(context: &Arc<Context>, source: &Source) -> Result<Self> {
        let text = source.complete_text(Language::OpenCl);
        c_string(&text, "the source text")?;
        // A length of 0 would make the driver look for a terminator.
        let handle = create_program_with_source(context.handle.get(), &[&(text + "\n")])
            .map_err(failure(context.selector(), "clCreateProgramWithSource"))?;
        let is_portable = source.language == Language::Portable;
        let ptx;
        let mut options = Vec::new();
        if is_portable {
            // Drivers print their count of warnings on standard error.
            options.push("-w");
            // As on CUDA and on the CPU.
            let asks_for_1_1 = source.options.iter().any(|option| option == "-cl-std=CL1.1");
            if context.device.rounds_division && context.device.has_version_1_2 && !asks_for_1_1 {
                options.push("-cl-fp32-correctly-rounded-divide-sqrt");
            }
            // Oclgrind lacks the intrinsics that optimising and inlining make.
            if context.device.info.kind == DeviceKind::Emulator {
                options.extend(["-cl-opt-disable", "-Dalways_inline=noinline"]);
            }
            // PoCL, from 3.1 to 7.1, gives wrong results when it optimises or unrolls a loop with
            // barriers whose blocks test the item.
            if context.device.pocl_version().is_some() && source.text.contains("xpu_barrier") {
                options.extend(["-cl-opt-disable", "-DXPU_KEEP_LOOPS"]);
            }
            if let Architecture::Nvidia(version) = context.device.info.capabilities.architecture {
                ptx = format!("-DXPU_PTX={version}");
                options.push(&ptx);
            }
        }
        options.extend(source.options.iter().map(String::as_str));
        // SAFETY: the new program's reference is ours.
        let handle = unsafe { Owned::new(handle, release_program) };
        Self { handle, context: context.clone(), takes_offsets: is_portable }
            .build(&source.name, &options.join(" "))
    }

    pub(super) fn load(context: &Arc<Context>, image: &[u8]) -> Result<Self> {
        let portable = image.strip_prefix(PORTABLE_MARK);
        let (devices, binaries) = ([context.device.native.id()], [portable.unwrap_or(image)]);
        // SAFETY: the device is one of the context's, and the new program's reference is ours.
        let handle = unsafe {
            let handle = create_program_with_binary(context.handle.get(), &devices, &binaries)
                .map_err(failure(context.selector(), "clCreateProgramWithBinary"))?;
            Owned::new(handle, release_program)
        };
        Self { handle, context: context.clone(), takes_offsets: portable.is_some() }
            .build("the image", "")
    }

    fn build(self, name: &str, options: &str) -> Result<Self> {
        let (program, native) = (self.handle.get(), self.context.device.native.id());
        let options = c_string(options, "a compiler option")?;
        let Err(status) = build_program(program, &[native], &options, None, null_mut()) else {
            return Ok(self);
        };
        let log = get_program_build_data(program, native, CL_PROGRAM_BUILD_LOG).unwrap_or_default();
        let log = Some(c_text(&log)).filter(|log| !log.is_empty());
        Err(Error::Compile {
            device: self.context.selector(),
            program: name.to_owned(),
            log: log.unwrap_or_else(|| cl3::error_codes::error_text(status).to_owned()),
        })
    }

    fn max_group_size(&self, kernel: &Owned) -> Result<u32, i32> {
        let device = &self.context.device;
        let query = |what| get_kernel_work_group_info(kernel.get(), device.native.id(), what);
        // NVIDIA's driver answers 256 for every kernel.
        if !self.context.is_nvidia() {
            return Ok(usize::from(query(CL_KERNEL_WORK_GROUP_SIZE)?) as u32);
        }
        match Vec::<usize>::from(query(CL_KERNEL_COMPILE_WORK_GROUP_SIZE)?).iter().product() {
            0_usize => Ok(device.info.capabilities.max_group_size),
            required => Ok(required as u32),
        }
    }
}

impl Context {
    pub(super) fn is_nvidia(&self) -> bool {
        matches!(self.device.info.capabilities.architecture, Architecture::Nvidia(_))
    }
}

impl ProgramBackend for Program {
    fn kernel(&self, name: &str) -> Result<Box<dyn KernelBackend>> {
        let device = self.context.selector();
        let handle = match create_kernel(self.handle.get(), &c_string(name, "the kernel's name")?) {
            // SAFETY: the new kernel's reference is ours, and it holds the program.
            Ok(handle) => unsafe { Owned::new(handle, release_kernel) },
            Err(cl3::error_codes::CL_INVALID_KERNEL_NAME) => {
                return Err(Error::Invalid(format!("the program has no kernel `{name}`")));
            }
            Err(status) => return Err(failure(device, "clCreateKernel")(status)),
        };
        let unknown = failure(device, "clGetKernelInfo");
        Ok(Box::new(Kernel {
            max_group_size: self.max_group_size(&handle).map_err(&unknown)?,
            parameters: get_kernel_info(handle.get(), CL_KERNEL_NUM_ARGS).map_err(&unknown)?.into(),
            handle: Mutex::new(handle),
            takes_offsets: self.takes_offsets,
            name: name.to_owned(),
        }))
    }

    fn image(&self) -> Option<Vec<u8>> {
        let binaries = get_program_info(self.handle.get(), CL_PROGRAM_BINARIES).ok()?;
        // Of a context's several devices, only ours has a binary.
        let binary = Vec::<Vec<u8>>::from(binaries).into_iter().find(|it| !it.is_empty())?;
        Some(if self.takes_offsets { [PORTABLE_MARK, &binary].concat() } else { binary })
    }
}

pub(super) struct Kernel {
    /// Locked from the first argument to the launch, since the arguments are the object's state.
    handle: Mutex<Owned>,
    name: String,
    parameters: u32,
    max_group_size: u32,
    takes_offsets: bool,
}

impl Kernel {
    /// Sets `args`, and calls `launch` while no other thread can change them.
    pub(super) fn with_arguments(
        &self,
        context: &Context,
        args: &[RawArg<'_>],
        launch: impl FnOnce(*mut c_void) -> Result<()>,
    ) -> Result<()> {
        let is_buffer = |arg: &&RawArg<'_>| matches!(arg, RawArg::Memory(..));
        let offsets = if self.takes_offsets { args.iter().filter(is_buffer).count() } else { 0 };
        if args.len() + offsets != self.parameters as usize {
            let (name, count) = (&self.name, args.len());
            return Err(Error::Invalid(format!(
                "kernel `{name}` does not take these {count} arguments"
            )));
        }
        let kernel = self.handle.lock();
        let mut indices = 0..;
        let mut set = |bytes: usize, value: *const c_void| {
            let index = indices.next().unwrap_or_default();
            call!(context.selector(), clSetKernelArg(kernel.get(), index, bytes, value))
        };
        let mut sub_buffers = Vec::new();
        for arg in args {
            match *arg {
                RawArg::Memory(memory, offset) => {
                    let memory = own::<DeviceMemory>(memory)?;
                    let mut handle = memory.handle.get();
                    if offset > 0 && !self.takes_offsets {
                        let tail = memory.tail(context, offset)?;
                        handle = tail.get();
                        sub_buffers.push(tail);
                    }
                    set(size_of_val(&handle), (&raw const handle).cast())?;
                    if self.takes_offsets {
                        let offset = offset as u64;
                        set(size_of_val(&offset), (&raw const offset).cast())?;
                    }
                }
                RawArg::Value(bytes) => set(bytes.len(), bytes.as_ptr().cast())?,
                RawArg::Shared(bytes) => set(bytes, std::ptr::null())?,
            }
        }
        launch(kernel.get())
    }
}

impl KernelBackend for Kernel {
    fn max_group_size(&self) -> u32 {
        self.max_group_size
    }
}
