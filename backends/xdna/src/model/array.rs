//! The NPU behind the model: one thread that runs every context's commands, in the order given.

use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Instant;

use parking_lot::{Condvar, Mutex};
use xpu_npu::emulator::{Cause, Emulator, HostMap, Settings, Window};
use xpu_npu::format::HOST_APERTURE;
use xpu_npu::{Error, Result};

use super::buffers::{Backing, Buffer};
use super::packets::Run;
use super::{Answer, Errno};
use crate::abi::packet;
use crate::exec::Options;

/// The word of a chain that tells which of its commands failed.
const FAILED_COMMAND: u64 = 3;

/// A hardware context's part of the array, and how far its commands have come.
#[derive(Default)]
pub struct Partition {
    pub columns: u8,
    /// With the number of its warnings that have been logged.
    emulator: Mutex<Option<(Emulator, usize)>>,
    ended: Mutex<u64>,
    progress: Condvar,
}

impl Partition {
    pub fn new(columns: u8) -> Self {
        Self { columns, ..Self::default() }
    }

    /// Waits until `count` commands have ended.
    pub fn wait(&self, count: u64, deadline: Option<Instant>) -> Answer<()> {
        let mut ended = self.ended.lock();
        let is_early = |ended: &mut u64| *ended < count;
        match deadline {
            Some(deadline) => drop(self.progress.wait_while_until(&mut ended, is_early, deadline)),
            None => self.progress.wait_while(&mut ended, is_early),
        }
        if *ended < count { Err(Errno(libc::ETIME)) } else { Ok(()) }
    }
}

/// One submission: a command, or a chain of them.
pub struct Job {
    pub partition: Arc<Partition>,
    pub command: Arc<Buffer>,
    pub header: u32,
    pub runs: Vec<Result<Run>>,
    /// The memory that the shims can reach, each at its address in the program.
    pub memory: Vec<(u64, Arc<Buffer>)>,
}

/// What has become of the commands.
#[derive(Default)]
pub struct Tally {
    pub runs: u64,
    pub stops: u64,
    /// Why the timeline or the dump was not written.
    pub unsaved: Option<Error>,
}

/// Works until `None` comes.
pub fn serve(jobs: &Receiver<Option<Job>>, options: &Options) -> Tally {
    let mut tally = Tally::default();
    let mut latest = None;
    for Job { partition, command, header, runs, memory } in jobs.iter().map_while(|job| job) {
        let mut state = packet::COMPLETED;
        for (run, index) in runs.into_iter().zip(0..) {
            tally.runs += 1;
            let Err(error) = run.and_then(|run| partition.run(&run, &memory, options)) else {
                continue;
            };
            tracing::error!("run {} on the NPU stopped: {error}", tally.runs);
            if tally.stops == 0 {
                tally.unsaved = partition.save(options).err();
            }
            tally.stops += 1;
            state = match error {
                Error::Stopped(stop) if matches!(stop.cause, Cause::Deadlock | Cause::Runaway) => {
                    packet::TIMED_OUT
                }
                _ => packet::FAILED,
            };
            if packet::opcode(header) == packet::CHAIN {
                let _ = command.set_word(FAILED_COMMAND, index);
            }
            break;
        }
        // The command was read from the same place, so this cannot fail.
        let _ = command.set_word(0, header & !15 | state);
        *partition.ended.lock() += 1;
        partition.progress.notify_all();
        latest = Some(partition);
    }
    if let Some(partition) = latest.filter(|_| tally.stops == 0) {
        tally.unsaved = partition.save(options).err();
    }
    tally
}

impl Partition {
    fn run(&self, run: &Run, memory: &[(u64, Arc<Buffer>)], options: &Options) -> Result<()> {
        let mut emulator = self.emulator.lock();
        let (emulator, logged) = emulator.get_or_insert_with(|| {
            let generation = options.generation.unwrap_or(run.stream.generation());
            let (max_bundles, timeline) = (options.max_bundles, options.timeline.is_some());
            let settings = Settings { max_bundles, timeline };
            (Emulator::blank(generation, self.columns, settings), 0)
        });
        run.unit.iter().try_for_each(|image| emulator.load(image, ""))?;
        let outcome = with_memory(memory, |host| {
            emulator.run_mapped(&run.stream, host, map(memory, &run.arguments))
        });
        for warning in emulator.warnings().iter().skip(*logged) {
            tracing::warn!("{warning}");
            *logged += 1;
        }
        outcome
    }

    fn save(&self, options: &Options) -> Result<()> {
        let Some((emulator, _)) = &*self.emulator.lock() else { return Ok(()) };
        options.timeline.iter().try_for_each(|path| emulator.timeline().write(path))?;
        options.dump.iter().try_for_each(|folder| emulator.dump(folder))
    }
}

fn map(memory: &[(u64, Arc<Buffer>)], arguments: &[u64]) -> HostMap {
    let windows = memory.iter().enumerate().map(|(index, (address, buffer))| {
        let start = address.wrapping_add(HOST_APERTURE);
        let name = match arguments.iter().position(|&it| it.wrapping_sub(start) < buffer.bytes) {
            Some(argument) => format!("host buffer {argument}"),
            None => format!("the buffer at {address:#x}"),
        };
        Window { start, bytes: buffer.bytes, memory: index, name }
    });
    HostMap { windows: windows.collect(), arguments: arguments.to_vec() }
}

/// Lends `work` the content of each buffer. The program's own memory is copied, and what has
/// changed in it is copied back.
fn with_memory(
    memory: &[(u64, Arc<Buffer>)],
    work: impl FnOnce(&mut [&mut [u8]]) -> Result<()>,
) -> Result<()> {
    let lost = |_| Error::Invalid("the program has freed the memory behind a buffer".into());
    let originals = memory.iter().map(|(_, buffer)| match buffer.backing {
        Backing::User(process, address) => process.read_all(address, buffer.bytes as usize),
        _ => Ok(Vec::new()),
    });
    let originals = originals.collect::<Answer<Vec<Vec<u8>>>>().map_err(lost)?;
    let mut copies = originals.clone();
    let lent = memory.iter().zip(&mut copies).map(|((_, buffer), copy)| match &buffer.backing {
        // SAFETY: the mapping has that size, each buffer is listed once, and no other thread of
        // this process uses it. What the program writes meanwhile can change only the bytes read.
        Backing::File(_, _, mapping) => unsafe {
            std::slice::from_raw_parts_mut(mapping.start(), buffer.bytes as usize)
        },
        _ => &mut copy[..],
    });
    let outcome = work(&mut lent.collect::<Vec<_>>());
    for ((_, buffer), (original, copy)) in memory.iter().zip(originals.iter().zip(&copies)) {
        if let Backing::User(process, address) = buffer.backing {
            for range in changes(original, copy) {
                process.write(address + range.start as u64, &copy[range]).map_err(lost)?;
            }
        }
    }
    outcome
}

/// The runs of words that differ.
fn changes<'a>(old: &'a [u8], new: &'a [u8]) -> impl Iterator<Item = std::ops::Range<usize>> + 'a {
    let mut differs = old.chunks_exact(4).zip(new.chunks_exact(4)).map(|(old, new)| old != new);
    let mut word = 0;
    std::iter::from_fn(move || {
        let start = word + differs.position(|it| it)?;
        let end = start + 1 + differs.by_ref().take_while(|&it| it).count();
        word = end + 1;
        Some(4 * start..4 * end)
    })
}
