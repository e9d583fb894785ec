//! NCCL, or AMD's RCCL, which has the same interface.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use libloading::Library;
use xpu_backends::driver;
use xpu_core::{Arg, Backend, Device, Queue, View};

use super::together;
use crate::algorithms::Peers;
use crate::call::Call;
use crate::pattern::Operation;
use crate::{DataType, Error, Result};

/// A communicator, or an address on the device.
type Pointer = usize;
type Stream = *mut c_void;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct UniqueId([u8; 128]);

const BYTE: c_int = 0;
/// NCCL's number for each [`DataType`], and for each [`Reduction`](crate::Reduction).
const TYPES: [c_int; DataType::ALL.len()] = [6, 9, 7, 8, 2, 4];
const REDUCTIONS: [c_int; 4] = [0, 2, 3, 1];

crate::library::functions! {
    struct Functions {
        ncclGetUniqueId(*mut UniqueId);
        ncclCommInitRank(*mut Pointer, c_int, UniqueId, c_int);
        ncclCommAbort(Pointer);
        ncclCommGetAsyncError(Pointer, *mut c_int);
        ncclGroupStart();
        ncclGroupEnd();
        ncclSend(Pointer, usize, c_int, c_int, Pointer, Stream);
        ncclRecv(Pointer, usize, c_int, c_int, Pointer, Stream);
        ncclBroadcast(Pointer, Pointer, usize, c_int, c_int, Pointer, Stream);
        ncclAllGather(Pointer, Pointer, usize, c_int, Pointer, Stream);
        ncclReduce(Pointer, Pointer, usize, c_int, c_int, c_int, Pointer, Stream);
        ncclAllReduce(Pointer, Pointer, usize, c_int, c_int, Pointer, Stream);
        ncclReduceScatter(Pointer, Pointer, usize, c_int, c_int, Pointer, Stream);
    }
}

struct Api {
    functions: Functions,
    library: Library,
}

impl Api {
    fn load(backend: Backend) -> Result<&'static Self> {
        static LOADED: [OnceLock<Result<Api>>; 2] = [const { OnceLock::new() }; 2];
        let open = || {
            let (name, variable, candidates) = match backend {
                Backend::Hip => (
                    "RCCL",
                    "XPU_RCCL",
                    ["librccl.so.1", "/opt/rocm/lib/librccl.so.1"].map(PathBuf::from).to_vec(),
                ),
                _ => ("NCCL", "XPU_NCCL", xpu_backends::cuda::library_candidates("nccl", &[2])),
            };
            let unavailable = |reason| {
                Error::unavailable(
                    name,
                    reason,
                    &format!("install it, or set {variable} to its library"),
                )
            };
            let library = crate::library::open(variable, &candidates).map_err(unavailable)?;
            // SAFETY: the signatures are those of NCCL 2.7 and later.
            let functions = unsafe { Functions::find(&library) }.map_err(unavailable)?;
            Ok(Self { functions, library })
        };
        LOADED[usize::from(backend == Backend::Hip)]
            .get_or_init(open)
            .as_ref()
            .map_err(Clone::clone)
    }

    fn check(&self, action: impl ToString, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: that is the function's signature, and it returns a static string for any status.
        let text = unsafe {
            let describe = self
                .library
                .get::<unsafe extern "C" fn(c_int) -> *const c_char>("ncclGetErrorString");
            describe
                .map(|describe| CStr::from_ptr(describe(status)).to_string_lossy())
                .unwrap_or_default()
        };
        Err(Error::system(
            action,
            format_args!("NCCL says `{text}` ({status}); NCCL_DEBUG=WARN shows why"),
        ))
    }
}

pub(super) struct Nccl {
    api: &'static Api,
    communicator: Pointer,
    queue: Queue,
}

impl Nccl {
    /// The inner error says why some rank cannot use NCCL, and then every rank has one.
    pub(super) fn open(peers: &Peers<'_>, device: &Device) -> Result<Result<Self>> {
        let mut id = UniqueId([0; 128]);
        let api = Api::load(device.selector().backend).and_then(|api| {
            if peers.rank == 0 {
                // SAFETY: it fills the id.
                let status = unsafe { (api.functions.ncclGetUniqueId)(&mut id) };
                api.check("start NCCL", status)?;
            }
            Ok(api)
        });
        let api = match together(peers, api)? {
            Ok(api) => api,
            Err(reason) => return Ok(Err(reason)),
        };
        let (id, queue, mut communicator) = (peers.share(id)?[0], device.queue(), 0);
        // SAFETY: the device's context is current, and every rank makes this call with one id.
        let status = driver::enqueue(&queue, &[], |_| unsafe {
            (api.functions.ncclCommInitRank)(
                &mut communicator,
                peers.size() as c_int,
                id,
                peers.rank as c_int,
            )
        })?;
        together(
            peers,
            api.check("start NCCL, which needs a GPU for each rank", status).map(|()| Self {
                api,
                communicator,
                queue,
            }),
        )
    }

    pub(super) fn run(&mut self, peers: &Peers<'_>, call: &Call<'_>) -> Result<()> {
        let address = |view: View<'_, u8>| {
            if view.is_empty() { Ok(0) } else { driver::device_pointer(view).map(|it| it as usize) }
        };
        let (input, output) = (address(call.input)?, address(call.output)?);
        let uses =
            [(call.input, Arg::read(call.input)), (call.output, Arg::write(call.output_mut()))];
        let uses: Vec<_> =
            uses.into_iter().filter(|(view, _)| !view.is_empty()).map(|(_, arg)| arg).collect();
        // SAFETY: the addresses are those of the checked call, on this queue's device.
        let status = driver::enqueue(&self.queue, &uses, |stream| unsafe {
            self.enqueue(peers, call, input, output, stream)
        })?;
        let outcome =
            self.api.check(format_args!("start {}", call.signature.pattern.operation), status);
        // NCCL's kernels would wait for ever for a rank that is gone.
        outcome.and_then(|()| self.wait(peers)).inspect_err(|_| self.abort())
    }

    unsafe fn enqueue(
        &self,
        peers: &Peers<'_>,
        call: &Call<'_>,
        input: Pointer,
        output: Pointer,
        stream: Stream,
    ) -> c_int {
        let (nccl, communicator, signature) =
            (&self.api.functions, self.communicator, &call.signature);
        let (pattern, count, bytes) = (signature.pattern, signature.count, signature.block_bytes());
        let element = TYPES[signature.arithmetic.data_type as usize];
        let (reduction, root) =
            (REDUCTIONS[signature.arithmetic.reduction as usize], pattern.root as c_int);
        // SAFETY: the caller vouches for the addresses, and all ranks agreed on the call.
        unsafe {
            match pattern.operation {
                Operation::Broadcast => {
                    (nccl.ncclBroadcast)(input, output, bytes, BYTE, root, communicator, stream)
                }
                Operation::Allgather => {
                    (nccl.ncclAllGather)(input, output, bytes, BYTE, communicator, stream)
                }
                Operation::Reduce => (nccl.ncclReduce)(
                    input,
                    output,
                    count,
                    element,
                    reduction,
                    root,
                    communicator,
                    stream,
                ),
                Operation::Allreduce => (nccl.ncclAllReduce)(
                    input,
                    output,
                    count,
                    element,
                    reduction,
                    communicator,
                    stream,
                ),
                Operation::ReduceScatter => (nccl.ncclReduceScatter)(
                    input,
                    output,
                    count,
                    element,
                    reduction,
                    communicator,
                    stream,
                ),
                _ => {
                    let mut status = (nccl.ncclGroupStart)();
                    for other in 0..peers.size() {
                        let from = pattern
                            .route(peers.rank, other)
                            .map(|it| input + it.input_block * bytes);
                        let to = pattern
                            .route(other, peers.rank)
                            .map(|it| output + it.output_block * bytes);
                        for (address, transfer) in [(from, nccl.ncclSend), (to, nccl.ncclRecv)] {
                            // An in-place call's own block is where it belongs.
                            if let Some(address) = address.filter(|_| from != to) {
                                status = status.max(transfer(
                                    address,
                                    bytes,
                                    BYTE,
                                    other as c_int,
                                    communicator,
                                    stream,
                                ));
                            }
                        }
                    }
                    status.max((nccl.ncclGroupEnd)())
                }
            }
        }
    }

    fn wait(&self, peers: &Peers<'_>) -> Result<()> {
        let (end, start) = (self.queue.record()?, Instant::now());
        while !end.is_complete()? {
            if start.elapsed() < Duration::from_millis(20) {
                std::thread::yield_now();
                continue;
            }
            peers.endpoint.check_alive(peers.members)?;
            let mut status = 0;
            // SAFETY: the communicator is alive, and it fills the status.
            unsafe { (self.api.functions.ncclCommGetAsyncError)(self.communicator, &mut status) };
            self.api.check("finish a collective", status)?;
            if start.elapsed() > *peers.endpoint.timeout.lock() {
                return Err(Error::system(
                    "finish a collective",
                    "NCCL timed out; NCCL_DEBUG=WARN may show why",
                ));
            }
            std::thread::sleep(Duration::from_micros(200));
        }
        Ok(())
    }

    /// Frees the communicator without waiting for other ranks, as destroying it would.
    fn abort(&mut self) {
        let communicator = std::mem::take(&mut self.communicator);
        // SAFETY: the communicator is alive, and is used no more: a failure breaks the job.
        if communicator != 0 && unsafe { (self.api.functions.ncclCommAbort)(communicator) } != 0 {
            tracing::warn!("cannot free an NCCL communicator");
        }
    }
}

impl Drop for Nccl {
    fn drop(&mut self) {
        self.abort();
    }
}
