//! NCCL, or AMD's RCCL, which has the same interface.

mod api;
mod session;

use std::ffi::c_int;
use std::sync::Arc;

use parking_lot::Mutex;
use xpu_backends::driver;
use xpu_core::{Arg, Device, Queue, View};

use self::api::{Api, Functions, Pointer, Stream, UniqueId};
use self::session::Session;
use super::together;
use super::watcher::{Blocker, Watcher};
use crate::algorithms::Peers;
use crate::arithmetic::Arithmetic;
use crate::call::Call;
use crate::endpoint::Endpoint;
use crate::{DType, Operation, Result};

const BYTE: c_int = 0;
/// NCCL's number for each [`Reduction`](crate::Reduction).
const REDUCTIONS: [c_int; 4] = [0, 2, 3, 1];

/// NCCL's number for a type that it can reduce.
fn number_of(data_type: DType) -> Option<c_int> {
    use DType::*;
    [I8, U8, I32, U32, I64, U64, F16, F32, F64, Bf16]
        .into_iter()
        .zip(0..)
        .find(|it| it.0 == data_type)
        .map(|it| it.1)
}

pub(super) struct Nccl {
    // Declared first, as the session closes only when its work has ended.
    watcher: Watcher,
    session: Arc<Mutex<Session>>,
    queue: Queue,
}

impl Blocker for Arc<Mutex<Session>> {
    fn check(&mut self) -> Result<()> {
        self.lock().check()
    }

    fn release(&mut self) {
        self.lock().abort();
    }
}

impl Nccl {
    /// The inner error says why some rank cannot use NCCL, and then every rank has one.
    pub(super) fn open(
        peers: &Peers<'_>,
        endpoint: &Arc<Endpoint>,
        device: &Device,
    ) -> Result<Result<Self>> {
        let mut id = UniqueId([0; 128]);
        let api = Api::load(device.selector().backend == xpu_core::Backend::Hip).and_then(|api| {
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
        peers.broadcast(&mut id.0)?;
        let open = || {
            let queue = device.queue();
            // Another queue, so that the device's own takes work meanwhile.
            let session = driver::enqueue(&device.new_queue()?, &[], |_| {
                Session::open(api, id, endpoint.clone(), peers.members, peers.rank)
            })??;
            let session = Arc::new(Mutex::new(session));
            let watcher = Watcher::start(&queue, endpoint.clone(), peers.members, session.clone())?;
            Ok(Self { watcher, session, queue })
        };
        together(peers, open())
    }

    /// Puts the call on the queue, unless it is a reduction that NCCL lacks.
    pub(super) fn run(
        &mut self,
        peers: &Peers<'_>,
        call: &Call<'_>,
        arithmetic: Arithmetic,
    ) -> Result<bool> {
        let operation = call.signature.pattern.operation;
        if operation.reduces() && number_of(arithmetic.data_type).is_none() {
            return Ok(false);
        }
        let address = |view: View<'_, u8>| {
            if view.is_empty() { Ok(0) } else { driver::device_pointer(view).map(|it| it as usize) }
        };
        let operands = [address(call.input)?, address(call.output)?];
        let uses =
            [(call.input, Arg::read(call.input)), (call.output, Arg::write(call.output_mut()))];
        let uses: Vec<_> =
            uses.into_iter().filter(|(view, _)| !view.is_empty()).map(|(_, arg)| arg).collect();
        driver::enqueue(&self.queue, &uses, |stream| {
            let mut session = self.session.lock();
            let nccl = &session.api.functions;
            // SAFETY: the addresses are those of the checked call, on this queue's device.
            session.call("start a collective", |communicator| unsafe {
                Self::enqueue(nccl, communicator, peers, call, arithmetic, operands, stream)
            })
        })??;
        self.watcher.follow().map(|()| true)
    }

    unsafe fn enqueue(
        nccl: &Functions,
        communicator: Pointer,
        peers: &Peers<'_>,
        call: &Call<'_>,
        arithmetic: Arithmetic,
        [input, output]: [Pointer; 2],
        stream: Stream,
    ) -> c_int {
        let pattern = call.signature.pattern;
        let bytes = call.signature.block_bytes();
        let count = bytes / arithmetic.data_type.size();
        let element = number_of(arithmetic.data_type).unwrap_or(BYTE);
        let reduction = REDUCTIONS[arithmetic.reduction as usize];
        let root = pattern.root as c_int;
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
}

#[cfg(all(test, target_os = "linux"))]
#[test]
fn rccl_is_sought_below_rocm_path() {
    // Another process, since the environment cannot safely be changed beside other tests.
    if let Some(folder) = std::env::var_os("MOCK_ROCM") {
        let library = std::path::Path::new(&folder).join("lib/librccl.so.1");
        return assert!(api::candidates(true).contains(&library));
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("lib")).unwrap();
    std::fs::write(folder.path().join("lib/librccl.so.1"), "").unwrap();
    let mut test = std::process::Command::new(std::env::current_exe().unwrap());
    test.arg("rccl_is_sought").envs(["ROCM_PATH", "MOCK_ROCM"].map(|it| (it, folder.path())));
    let output = test.output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
}
