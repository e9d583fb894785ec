//! Host memory that kernels write, through NVIDIA's extension `cl_nv_create_buffer`.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use cl3::memory::{CL_MEM_READ_WRITE, release_mem_object};
use xpu_core::backend::{Flag, KernelBackend, Memory, ProgramBackend, QueueBackend, RawArg};
use xpu_core::{Grid, Language, Source};

use super::api::Owned;
use super::device::Context;
use super::memory::{DeviceMemory, PinnedMemory};
use super::program::Program;

const LOCATION_HOST: u64 = 1;
const BYTES: usize = size_of::<u64>();

type CreateBuffer =
    unsafe extern "system" fn(*mut c_void, u64, u64, usize, *mut c_void, *mut i32) -> *mut c_void;

const LOCATE: &str = "__kernel void locate(__global ulong* word) { *word = (ulong)word; }";

pub(super) struct Flags {
    create: CreateBuffer,
    locate: Box<dyn KernelBackend>,
}

impl Flags {
    pub(super) fn new(context: &Arc<Context>) -> Option<Self> {
        // Windows keeps a buffer within a kernel's reach only while it is an argument.
        (cfg!(target_os = "linux") && context.is_nvidia()).then_some(())?;
        let (library, platform) =
            (cl3::load_library().as_ref().ok()?, context.device.native.platform().ok()?);
        let name = c"clCreateBufferNV".as_ptr();
        let address = library.clGetExtensionFunctionAddressForPlatform(platform, name)?;
        // SAFETY: the address is null, or that of a function with this signature.
        let create = unsafe { std::mem::transmute::<*mut c_void, Option<CreateBuffer>>(address) }?;
        let program = Program::compile(context, &Source::new("locate", Language::OpenCl, LOCATE));
        Some(Self { create, locate: program.and_then(|it| it.kernel("locate")).ok()? })
    }

    /// A kernel writes the memory's address into it, which also shows that the host sees its writes.
    pub(super) fn allocate(&self, context: &Arc<Context>) -> Option<Flag> {
        let (native, mut status) = (context.handle.get(), 0);
        // SAFETY: no host pointer is given, and the new buffer's reference is ours.
        let handle = unsafe {
            let handle = (self.create)(
                native,
                CL_MEM_READ_WRITE,
                LOCATION_HOST,
                BYTES,
                null_mut(),
                &mut status,
            );
            (status == 0).then(|| Owned::new(handle, release_mem_object))?
        };
        let memory = PinnedMemory::map(context, DeviceMemory { handle, bytes: BYTES }).ok()?;
        let word = memory.host_address()?.cast::<u64>();
        let args = [RawArg::Memory(&memory.buffer, 0)];
        // SAFETY: the word is mapped, and the kernel, which writes only that, ends before the read.
        let address = unsafe {
            word.write_volatile(0);
            memory.queue.launch(self.locate.as_ref(), &Grid::linear(1, 1), &args).ok()?;
            memory.queue.finish().ok()?;
            word.read_volatile()
        };
        (address != 0).then(|| Flag { memory: Box::new(memory), address })
    }
}
