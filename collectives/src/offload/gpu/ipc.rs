//! GPUs of one host that read each other's memory.
//!
//! Each rank exports one window, once, and passes its input through it a piece at a time. Users'
//! buffers are never exported, so they can be freed at any time.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use xpu_backends::driver::{self, IpcHandle};
use xpu_core::{Buffer, Device, Queue};

use super::signals::{self, Signals};
use super::watcher::Watcher;
use super::{kernels, together};
use crate::algorithms::Peers;
use crate::arithmetic::Arithmetic;
use crate::call::Call;
use crate::endpoint::Endpoint;
use crate::pattern::Operation;
use crate::{Error, Result};

/// A window has this much for input, and as much again for a share of an allreduce.
const HALF: usize = 32 << 20;
const WINDOW: usize = 2 * HALF + signals::BYTES;

/// Tells this process from the others, as a process id does not across containers.
static PROCESS: LazyLock<u64> = LazyLock::new(|| fastrand::u64(..));

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Export {
    handle: [u8; 64],
    process: u64,
    context: u64,
    address: u64,
}

pub(super) struct Windows {
    /// Without these, the hosts wait for their queues and then meet. They are declared first, as
    /// the windows must outlast the work.
    on_queue: Option<(Watcher, Signals)>,
    queue: Queue,
    /// Each rank's window, this one's too.
    all: Vec<Buffer<u8>>,
}

impl Windows {
    /// The inner error says why some rank cannot do IPC, and then every rank has one.
    pub(super) fn open(
        peers: &Peers<'_>,
        endpoint: &Arc<Endpoint>,
        device: &Device,
    ) -> Result<Result<Self>> {
        let export = || -> Result<_> {
            if !device.capabilities().kernels {
                return Err(Error::system("reduce on the GPU", "it has no kernel compiler"));
            }
            let window = device.zeros::<u8>(WINDOW)?;
            device.queue().finish()?;
            let (handle, address) = (driver::export(&window)?.0, driver::device_pointer(&window)?);
            Ok((
                window,
                Export {
                    handle,
                    process: *PROCESS,
                    context: driver::context(device)?.addr() as u64,
                    address,
                },
            ))
        };
        let (window, own) = match together(peers, export())? {
            Ok(exported) => exported,
            Err(reason) => return Ok(Err(reason)),
        };
        let exports = peers.share(own)?;
        let import = |other: &Export| -> Result<Buffer<u8>> {
            if other.process == own.process && other.context != own.context {
                return Err(Error::system("share memory between GPUs", "they are in one process"));
            }
            // SAFETY: its owner keeps a window through every call that uses it, and the ranks meet
            // between its writes and their reads.
            let window = unsafe {
                if other.process == own.process {
                    driver::wrap_buffer(device, other.address, WINDOW)
                } else {
                    driver::import(device, IpcHandle(other.handle), WINDOW)
                }
            };
            Ok(window?)
        };
        let all = exports.iter().map(import).collect::<Result<Vec<_>>>();
        let mut all = match together(peers, all)? {
            Ok(all) => all,
            Err(reason) => return Ok(Err(reason)),
        };
        all[peers.rank] = window;
        let queue = device.queue();
        let on_queue = || {
            // Ranks that share a queue would each wait for what is behind the wait.
            if exports.iter().filter(|it| it.process == own.process).count() > 1 {
                return Err(Error::system("meet on the queue", "another rank has the same one"));
            }
            let counters = all.iter().map(|it| Ok(driver::device_pointer(it)? + 2 * HALF as u64));
            let signals = Signals::new(device, counters.collect::<Result<_>>()?, peers.rank)?;
            let blocker = signals.override_on(device)?;
            Ok((Watcher::start(&queue, endpoint.clone(), peers.members, blocker)?, signals))
        };
        let on_queue = together(peers, on_queue())?
            .inspect_err(|reason| tracing::debug!(%reason, "the host will wait for collectives"));
        Ok(Ok(Self { on_queue: on_queue.ok(), queue, all }))
    }

    pub(super) fn run(
        &mut self,
        peers: &Peers<'_>,
        call: &Call<'_>,
        arithmetic: Arithmetic,
    ) -> Result<()> {
        let (pattern, block) = (call.signature.pattern, call.signature.block_bytes());
        let piece =
            HALF / if pattern.operation.splits_input() { peers.size() } else { 1 } / 256 * 256;
        for start in (0..block).step_by(piece) {
            let length = piece.min(block - start);
            let part = |index: usize| index * block + start..index * block + start + length;
            let slot = |index: usize| index * piece..index * piece + length;
            for index in 0..call.input.len() / block {
                self.queue.copy(
                    call.input.slice(part(index))?,
                    self.all[peers.rank].slice_mut(slot(index))?,
                )?;
            }
            self.meet(peers)?;
            let routes: Vec<_> = (0..peers.size())
                .filter_map(|from| Some((from, pattern.route(from, peers.rank)?)))
                .collect();
            if pattern.operation == Operation::Allreduce && peers.size() > 2 {
                self.allreduce_in_shares(peers, call, arithmetic, part(0))?;
            } else if !pattern.operation.reduces() {
                for (from, route) in routes {
                    let output = call.output_mut().into_slice(part(route.output_block))?;
                    self.queue.copy(self.all[from].slice(slot(route.input_block))?, output)?;
                }
            } else if !routes.is_empty() {
                let sources = routes
                    .iter()
                    .map(|(from, route)| self.all[*from].slice(slot(route.input_block)));
                let sources = sources.collect::<xpu_core::Result<Vec<_>>>()?;
                kernels::reduce(
                    &self.queue,
                    arithmetic,
                    &sources,
                    call.output_mut().into_slice(part(0))?,
                )?;
            }
            self.meet(peers)?;
            self.on_queue.as_mut().map_or(Ok(()), |(watcher, _)| watcher.follow())?;
        }
        Ok(())
    }

    /// Each rank reduces one share, so that what crosses its link does not grow with their number.
    fn allreduce_in_shares(
        &mut self,
        peers: &Peers<'_>,
        call: &Call<'_>,
        arithmetic: Arithmetic,
        part: Range<usize>,
    ) -> Result<()> {
        let size = part.len().div_ceil(peers.size()).next_multiple_of(256);
        let share =
            |rank: usize| (rank * size).min(part.len())..((rank + 1) * size).min(part.len());
        let result = |rank| call.output_mut().into_slice(part.clone())?.into_slice(share(rank));
        let published = |rank| HALF..HALF + share(rank).len();
        let sources = self.all.iter().map(|window| window.slice(share(peers.rank)));
        let sources = sources.collect::<xpu_core::Result<Vec<_>>>()?;
        kernels::reduce(&self.queue, arithmetic, &sources, result(peers.rank)?)?;
        self.queue
            .copy(result(peers.rank)?, self.all[peers.rank].slice_mut(published(peers.rank))?)?;
        self.meet(peers)?;
        for rank in (0..peers.size()).filter(|&rank| rank != peers.rank) {
            self.queue.copy(self.all[rank].slice(published(rank))?, result(rank)?)?;
        }
        Ok(())
    }

    fn meet(&self, peers: &Peers<'_>) -> Result<()> {
        if let Some((_, signals)) = &self.on_queue {
            return signals.meet(&self.queue);
        }
        self.queue.finish()?;
        peers.meet()
    }
}
