//! A model of the amdxdna driver and its firmware, over the emulators.

pub mod array;
mod buffers;
mod packets;
mod process;
mod queries;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use xpu_npu::Generation;

use self::array::{Job, Partition};
use self::buffers::{Backing, Buffers};
use self::packets::Pdis;
pub use self::process::Process;
use crate::abi::{
    CONFIGURE_UNITS, CORE_ROWS, CloseBuffer, ConfigureContext, CreateBuffer, CreateContext,
    DescribeBuffer, DestroyContext, DestroyTimeline, Execute, PAGE, Quality, Query, QueryArray,
    Request, SyncBuffer, Unit, WaitForCommand, WaitForTimeline, kind, packet,
};

/// Why the driver refuses a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Errno(pub i32);

pub type Answer<T> = Result<T, Errno>;

const INVALID: Errno = Errno(libc::EINVAL);
const NO_HANDLE: Errno = Errno(libc::ENOENT);
const UNSUPPORTED: Errno = Errno(libc::EOPNOTSUPP);

const MOST_ARGUMENTS: u32 = 4095;
/// The words of a chain before the handles of its commands, the first of which is their count.
const CHAIN_HEADER: usize = 6;

impl From<io::Error> for Errno {
    fn from(error: io::Error) -> Self {
        Self(error.raw_os_error().unwrap_or(libc::EIO))
    }
}

/// What the driver keeps for one open device.
pub struct Client {
    generation: Generation,
    has_deadlines: bool,
    jobs: Sender<Option<Job>>,
    state: Mutex<State>,
}

struct State {
    buffers: Buffers,
    /// A context and its timeline have the same handle.
    contexts: BTreeMap<u32, Context>,
    timelines: BTreeSet<u32>,
    last_context: u32,
}

struct Context {
    partition: Arc<Partition>,
    pdis: Pdis,
    submitted: u64,
}

/// An ioctl's caller and its argument.
#[derive(Clone, Copy)]
struct Call {
    process: Process,
    address: u64,
}

impl Call {
    /// Lets `work` see and change the argument.
    fn with<R: Request>(self, work: impl FnOnce(&mut R) -> Answer<()>) -> Answer<()> {
        let mut request: R = self.process.read(self.address)?;
        work(&mut request).inspect_err(|errno| {
            tracing::debug!("{} fails: {}", R::NAME, io::Error::from_raw_os_error(errno.0));
        })?;
        match R::DIRECTION {
            1 => Ok(()),
            _ => self.process.write(self.address, bytemuck::bytes_of(&request)),
        }
    }
}

impl Client {
    pub fn new(
        file: Arc<File>,
        generation: Generation,
        has_deadlines: bool,
        jobs: Sender<Option<Job>>,
    ) -> Self {
        let state = State {
            buffers: Buffers::new(file),
            contexts: BTreeMap::new(),
            timelines: BTreeSet::new(),
            last_context: 0,
        };
        Self { generation, has_deadlines, jobs, state: Mutex::new(state) }
    }

    pub fn mapped(&self, offset: u64, address: u64) -> Answer<()> {
        self.state.lock().buffers.mapped(offset, address)
    }

    /// Versions of the driver's header disagree on directions, so only the number counts.
    pub fn ioctl(&self, process: Process, code: u32, address: u64) -> Answer<()> {
        let call = Call { process, address };
        let state = || self.state.lock();
        match code as u8 {
            CreateBuffer::NUMBER => call.with(|request: &mut CreateBuffer| {
                let CreateBuffer { flags, table, bytes, kind, .. } = *request;
                tracing::debug!(kind, bytes, flags, is_user_memory = table != 0, "CREATE_BO");
                state().buffers.create(process, request)
            }),
            DescribeBuffer::NUMBER => call.with(|request: &mut DescribeBuffer| {
                tracing::debug!(extension = ?request.extension, request.padding, "GET_BO_INFO");
                state().buffers.describe(request)
            }),
            CloseBuffer::NUMBER => {
                call.with(|request: &mut CloseBuffer| state().buffers.close(request.handle))
            }
            SyncBuffer::NUMBER => call.with(|request: &mut SyncBuffer| {
                let size = state().buffers.get(request.handle)?.bytes;
                request
                    .offset
                    .checked_add(request.bytes)
                    .filter(|&end| end <= size)
                    .ok_or(INVALID)?;
                Ok(())
            }),
            CreateContext::NUMBER => call.with(|request| self.create_context(process, request)),
            ConfigureContext::NUMBER => call.with(|request| state().configure(process, request)),
            DestroyContext::NUMBER => call.with(|request: &mut DestroyContext| {
                tracing::debug!(request.padding, "DESTROY_HWCTX");
                let context = state().contexts.remove(&request.handle).ok_or(INVALID)?;
                context.partition.wait(context.submitted, None)
            }),
            DestroyTimeline::NUMBER => call.with(|request: &mut DestroyTimeline| {
                tracing::debug!(request.padding, "SYNCOBJ_DESTROY");
                state().timelines.take(&request.handle).map(drop).ok_or(INVALID)
            }),
            Execute::NUMBER => call.with(|request| self.execute(process, request)),
            WaitForTimeline::NUMBER => {
                call.with(|request| self.wait_for_timeline(process, request))
            }
            WaitForCommand::NUMBER => call.with(|request: &mut WaitForCommand| {
                let limit = Duration::from_millis(request.milliseconds.into());
                self.wait(request.context, request.sequence, Some(limit).filter(|it| !it.is_zero()))
            }),
            Query::NUMBER => {
                call.with(|request| queries::answer(self.generation, process, request))
            }
            QueryArray::NUMBER => call.with(queries::answer_array),
            _ => {
                tracing::warn!("the model of the NPU's driver has no ioctl {code:#x}");
                Err(UNSUPPORTED)
            }
        }
    }

    fn create_context(&self, process: Process, request: &mut CreateContext) -> Answer<()> {
        let Quality { wishes } = process.read(request.quality)?;
        tracing::debug!(?wishes, fields = ?CreateContext { quality: 0, ..*request }, "CREATE_HWCTX");
        let (state, columns) = (&mut *self.state.lock(), request.tiles / CORE_ROWS);
        let most = self.generation.columns().into();
        if columns > most {
            tracing::error!(
                "the design needs {columns} columns, and {} has {most}",
                self.generation
            );
        }
        if request.extension != [0; 2] || !(1..=most).contains(&columns) {
            return Err(INVALID);
        } else if !state.buffers.has_heap() {
            return Err(NO_HANDLE);
        }
        state.last_context += 1;
        request.handle = state.last_context;
        request.timeline = request.handle;
        request.doorbell = !0;
        let partition = Arc::new(Partition::new(columns as u8));
        state
            .contexts
            .insert(request.handle, Context { partition, pdis: Pdis::default(), submitted: 0 });
        state.timelines.insert(request.timeline);
        Ok(())
    }

    fn execute(&self, process: Process, request: &mut Execute) -> Answer<()> {
        let Execute { extension, kind, command_count, argument_count, .. } = *request;
        if (extension, kind, command_count) != ([0; 2], 0, 1) || argument_count > MOST_ARGUMENTS {
            return Err(INVALID);
        }
        let handles: Vec<u32> = process.read_all(request.arguments, argument_count as usize)?;
        let State { buffers, contexts, .. } = &mut *self.state.lock();
        let context = contexts.get_mut(&request.context).ok_or(INVALID)?;
        let arguments = handles.iter().map(|&it| buffers.get(it).map(|it| (it.kind, it.bytes)));
        let mut arguments = arguments.collect::<Answer<Vec<_>>>()?;
        arguments.sort_unstable();

        let (header, words) = read_packet(buffers, request.commands)?;
        let packets = match packet::opcode(header) {
            packet::CHAIN => {
                let (count, list) = (words.first().ok_or(INVALID)?, words.get(CHAIN_HEADER..));
                let list =
                    list.and_then(|it| it.as_chunks().0.get(..*count as usize)).ok_or(INVALID)?;
                let handles = list.iter().map(|&[low, high]| packets::join(low, high));
                handles.map(|handle| read_packet(buffers, handle)).collect::<Answer<_>>()?
            }
            // It takes its turn, and by then the other has ended.
            packet::ABORT => Vec::new(),
            _ => vec![(header, words)],
        };
        let runs = packets.iter().map(|(header, words)| {
            let packet = || packets::describe(*header, words, buffers);
            tracing::debug!(?arguments, packet = packet(), "EXEC_CMD");
            context.pdis.read(*header, words, buffers)
        });
        let runs: Vec<_> = runs.collect();
        // Copying all of the program's own buffers for each run would take too long.
        let pointers = || runs.iter().flatten().flat_map(|run| &run.arguments);
        let mut listed = BTreeSet::new();
        let memory = buffers.addressed().filter(|&(address, handle, buffer)| {
            let start = address.wrapping_add(xpu_npu::format::HOST_APERTURE);
            let is_named = handles.contains(&handle)
                || pointers().any(|pointer| pointer.wrapping_sub(start) < buffer.bytes);
            let is_own = matches!(buffer.backing, Backing::User(..));
            // XRT keeps an ELF's control packets in a buffer of the kind that commands have.
            buffer.kind != kind::HEAP && (is_named || !is_own) && listed.insert(handle)
        });
        let job = Job {
            partition: context.partition.clone(),
            command: buffers.get(request.commands as u32)?.clone(),
            header,
            memory: memory.map(|(address, _, buffer)| (address, buffer.clone())).collect(),
            runs,
        };
        self.jobs.send(Some(job)).map_err(|_| Errno(libc::ENODEV))?;
        request.sequence = context.submitted;
        context.submitted += 1;
        Ok(())
    }

    fn wait_for_timeline(&self, process: Process, request: &mut WaitForTimeline) -> Answer<()> {
        let WaitForTimeline { deadline, count, flags, .. } = *request;
        tracing::debug!(count, flags, has_deadline = deadline < i64::MAX, "SYNCOBJ_TIMELINE_WAIT");
        let timeline = process.read(request.handles)?;
        if count != 1 {
            return Err(INVALID);
        } else if !self.state.lock().timelines.contains(&timeline) {
            return Err(NO_HANDLE);
        }
        let limit = Duration::from_nanos(deadline.max(0) as u64).saturating_sub(monotonic_time());
        self.wait(timeline, process.read(request.points)?, Some(limit))
    }

    fn wait(&self, context: u32, sequence: u64, limit: Option<Duration>) -> Answer<()> {
        let partition = match self.state.lock().contexts.get(&context) {
            Some(context) if sequence < context.submitted => context.partition.clone(),
            _ => return Err(INVALID),
        };
        let deadline = limit.and_then(|limit| Instant::now().checked_add(limit));
        partition.wait(sequence + 1, deadline.filter(|_| self.has_deadlines))
    }
}

impl State {
    fn configure(&mut self, process: Process, request: &mut ConfigureContext) -> Answer<()> {
        let ConfigureContext { handle, parameter, value, bytes, padding } = *request;
        let context = self.contexts.get_mut(&handle).ok_or(INVALID)?;
        if parameter != CONFIGURE_UNITS {
            return Err(UNSUPPORTED);
        } else if u64::from(bytes) > PAGE || padding != 0 || !context.pdis.units.is_empty() {
            return Err(INVALID);
        }
        let list: Vec<Unit> = process.read_all(value, bytes as usize / size_of::<Unit>())?;
        let count = usize::from(list.first().ok_or(INVALID)?.pdi as u16);
        let units = list.get(1..=count).ok_or(INVALID)?.iter().map(|unit| {
            let Backing::Heap(address) = self.buffers.get(unit.pdi)?.backing else {
                return Err(INVALID);
            };
            let pdi = self.buffers.heap_content(address).ok_or(INVALID)?;
            tracing::debug!(bytes, count, pdi_bytes = pdi.len(), unit.function, "CONFIG_HWCTX");
            Ok(pdi)
        });
        context.pdis.units = units.collect::<Answer<_>>()?;
        Ok(())
    }
}

/// A command's header, and the words that it counts.
fn read_packet(buffers: &Buffers, handle: u64) -> Answer<(u32, Vec<u32>)> {
    let command = u32::try_from(handle).ok().and_then(|handle| buffers.get(handle).ok());
    let command = command.ok_or(INVALID)?;
    let header = *command.words(1)?.first().ok_or(INVALID)?;
    let words = command.words(1 + packet::words(header))?;
    Ok((header, words.get(1..=packet::words(header)).ok_or(INVALID)?.to_vec()))
}

fn monotonic_time() -> Duration {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: it writes only `now`.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}

#[cfg(test)]
mod tests;
