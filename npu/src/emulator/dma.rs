//! DMA channels: queues of tasks, each a chain of descriptors.

use std::collections::VecDeque;

use super::activity::{Activity, Stalls};
use super::fabric::{Fabric, dma_index};
use super::locks::LockId;
use super::pattern::Cursor;
use super::{Actor, CacheLine, Cause, Diagnosis, Step, Word};
use crate::hardware::{Channel, Descriptor, Direction, Endpoint, LockStep, Task, Tile, TileKind};

/// The tasks that a channel holds: one running and four waiting.
pub const QUEUE_DEPTH: usize = 5;

/// How much a channel does before the others get their turn.
const WORDS_PER_MOVE: usize = 16 * 1024;
const MOVES_PER_STEP: usize = 64;

const OUT_OF_ORDER: u32 = 1 << 3;
const COMPRESSION: u32 = 1 << 4;
const FINISH_ON_LAST: u32 = 3 << 16;

/// The memory that a transfer reads or writes.
#[derive(Clone, Copy)]
enum Space {
    Host(usize),
    /// With the address at which the DMA sees its first word.
    Tile(Tile, u64),
}

/// A descriptor under way.
pub struct Transfer {
    pub id: u8,
    pub descriptor: Descriptor,
    /// The lock that it acquires, and the request while it has yet to get it.
    pub lock: Option<LockId>,
    pub awaited: Option<(LockId, i32)>,
    pub remaining: u32,
    header: Option<Word>,
    space: Space,
    cursor: Cursor,
    since: u64,
}

#[derive(Default)]
pub struct Dma {
    pub control: u32,
    /// The running task and those behind it, with the time at which each was queued.
    pub tasks: VecDeque<(Task, u64)>,
    /// The last task that it was given.
    pub latest: Option<Task>,
    pub transfer: Option<Transfer>,
    /// The descriptor that follows in the running task, and how many have run in this pass.
    next: Option<u8>,
    chained: u32,
    /// When each token that the host has not collected was sent.
    pub tokens: VecDeque<u64>,
    pub clock: u64,
    pub last_word_at: u64,
    pub words: u64,
    pub lock_stalls: Stalls,
    pub stream_stalls: Stalls,
    staging: Vec<Word>,
}

impl Dma {
    pub fn queued(&self) -> usize {
        self.tasks.len()
    }

    /// The tasks that will read their first descriptor again.
    pub fn upcoming_tasks(&self) -> impl Iterator<Item = Task> {
        let on_last_run = self.transfer.is_some() && self.tasks[0].0.runs == 1;
        self.tasks.iter().skip(on_last_run.into()).map(|&(task, _)| task)
    }
}

fn stop(cause: Cause, channel: Channel, id: u8, reason: &str) -> Box<Diagnosis> {
    Diagnosis::new(cause, Actor::Dma(channel), format!("descriptor {id} {reason}"))
}

impl Fabric {
    pub fn enqueue(&mut self, channel: Channel, word: u32, now: u64) {
        let task = Task::decode(channel.tile.kind(), word);
        if self.dma(channel).queued() == QUEUE_DEPTH {
            return self.warn(format!("the queue of {channel} is full, so a task is dropped"));
        }
        if !self.started_channels.contains(&channel) {
            self.started_channels.push(channel);
        }
        let dma = self.dma_mut(channel);
        dma.tasks.push_back((task, now));
        dma.latest = Some(task);
    }

    pub fn reset_channel(&mut self, channel: Channel) {
        let dma = self.dma_mut(channel);
        (dma.tasks, dma.transfer, dma.next, dma.chained) = Default::default();
        if channel.direction == Direction::ToMemory {
            self.streams.inbox_mut(Endpoint::Dma(channel)).demand = 0;
        }
    }

    /// Runs a channel until it has to wait, and says whether it moved.
    pub fn step(
        &mut self,
        channel: Channel,
        memories: &mut [Vec<CacheLine>],
        host: &mut [&mut [u8]],
    ) -> Step<bool> {
        for moves in 0..MOVES_PER_STEP {
            let moved = match &self.dma(channel).transfer {
                None => self.load(channel, host.len())?,
                Some(Transfer { awaited: Some((lock, _)), .. }) => {
                    self.laggard(*lock, channel).is_none() && self.acquire(channel)
                }
                Some(Transfer { remaining: 0, header: None, .. }) => self.finish(channel)?,
                Some(_) => self.move_words(channel, memories, host)?,
            };
            if !moved {
                return Ok(moves > 0);
            }
            self.idle_work += 8;
        }
        Ok(true)
    }

    fn load(&mut self, channel: Channel, host_buffers: usize) -> Step<bool> {
        let dma = &mut self.dmas[dma_index(channel)];
        let Some(&(task, queued_at)) = dma.tasks.front() else { return Ok(false) };
        dma.clock = dma.clock.max(queued_at);
        let (id, since) = (dma.next.unwrap_or(task.first), dma.clock);
        if dma.next.is_none() {
            self.log.instant(Actor::Dma(channel), since, Activity::TaskStarted);
        }
        let stored = self.descriptors[channel.tile.index()].get_mut(usize::from(id));
        let Some(stored) = stored.filter(|descriptor| descriptor.valid) else {
            return Err(stop(Cause::BadAccess, channel, id, "is started, but was never set up"));
        };
        let descriptor = *stored;
        stored.iteration_step = (stored.iteration_step + 1) % stored.iteration.wrap;
        if dma.control & OUT_OF_ORDER != 0 {
            return Err(stop(Cause::NotEmulated, channel, id, "runs in out-of-order mode"));
        } else if descriptor.compressed && dma.control & COMPRESSION != 0 {
            return Err(stop(Cause::NotEmulated, channel, id, "uses compression"));
        }
        let (space, start) = self.locate(channel, id, &descriptor, host_buffers)?;
        let sends = channel.direction == Direction::ToStream;
        let awaited = descriptor.acquire.map(|step| self.lock_of(channel, id, step)).transpose()?;
        let header = descriptor.packet.filter(|_| sends);
        self.dma_mut(channel).transfer = Some(Transfer {
            id,
            descriptor,
            lock: awaited.map(|(lock, _)| lock),
            awaited,
            remaining: descriptor.length,
            header: header.map(|header| header.word(channel.tile).to_le_bytes()),
            space,
            cursor: Cursor::new(&descriptor, start, sends),
            since,
        });
        match awaited {
            Some((lock, _)) => self.locks.get_mut(lock).add_turns(channel, 0),
            None => self.open(channel),
        }
        Ok(true)
    }

    /// The memory that a descriptor addresses, and its first word there.
    fn locate(
        &self,
        channel: Channel,
        id: u8,
        descriptor: &Descriptor,
        host_buffers: usize,
    ) -> Step<(Space, u64)> {
        let iterated =
            u64::from(descriptor.iteration_step) * u64::from(descriptor.iteration.stride);
        let (tile, address) = (channel.tile, descriptor.address + iterated);
        match tile.kind() {
            TileKind::Core => Ok((Space::Tile(tile, 0), address)),
            TileKind::Memory => {
                let words = u64::from(tile.kind().memory_bytes() / 4);
                let owner = self.memory_neighbour(tile, address / words).ok_or_else(|| {
                    let reason = format!(
                        "addresses {:#x}, where there is no memory tile; its own starts at 0x80000",
                        4 * address
                    );
                    stop(Cause::BadAccess, channel, id, &reason)
                })?;
                Ok((Space::Tile(owner, address / words * words), address % words))
            }
            TileKind::Shim => {
                let reason = match descriptor.host_place() {
                    Some((buffer, word)) if buffer < host_buffers => {
                        return Ok((Space::Host(buffer), word + iterated));
                    }
                    Some((buffer, _)) => {
                        format!("uses buffer {buffer}, but {host_buffers} were given")
                    }
                    None => "was never patched with the address of a host buffer".to_owned(),
                };
                Err(stop(Cause::HostAccess, channel, id, &reason))
            }
        }
    }

    fn lock_of(&self, channel: Channel, id: u8, step: LockStep) -> Step<(LockId, i32)> {
        let lock = self.dma_lock(channel.tile, step.lock).ok_or_else(|| {
            let reason =
                format!("uses lock {}, which no tile has; its own are 64 to 127", step.lock);
            stop(Cause::BadAccess, channel, id, &reason)
        })?;
        Ok((lock, step.value.into()))
    }

    pub fn acquire(&mut self, channel: Channel) -> bool {
        let dma = &mut self.dmas[dma_index(channel)];
        let Some(transfer) = &mut dma.transfer else { return false };
        let Some((lock, value)) = transfer.awaited else { return false };
        let Some(granted) = self.locks.get_mut(lock).acquire(value) else { return false };
        self.log.span(Actor::Dma(channel), dma.clock, granted, Activity::LockStall(lock));
        dma.clock += dma.lock_stalls.add(dma.clock, granted);
        (transfer.awaited, transfer.since) = (None, dma.clock);
        self.open(channel);
        true
    }

    /// Tells senders that a transfer which holds its lock will take its whole length.
    fn open(&mut self, channel: Channel) {
        let dma = &self.dmas[dma_index(channel)];
        if let (Direction::ToMemory, Some(transfer)) = (channel.direction, &dma.transfer) {
            let inbox = self.streams.inbox_mut(Endpoint::Dma(channel));
            (inbox.demand, inbox.demand_since) = (transfer.remaining as usize, dma.clock);
        }
    }

    fn move_words(
        &mut self,
        channel: Channel,
        memories: &mut [Vec<CacheLine>],
        host: &mut [&mut [u8]],
    ) -> Step<bool> {
        let (dma, end) = (&mut self.dmas[dma_index(channel)], Endpoint::Dma(channel));
        let Some(transfer) = &mut dma.transfer else { return Ok(false) };
        let memory: &mut [Word] = match transfer.space {
            Space::Host(buffer) => {
                host.get_mut(buffer).map_or(&mut [], |bytes| bytes.as_chunks_mut().0)
            }
            Space::Tile(tile, _) => bytemuck::cast_slice_mut(&mut memories[tile.index()]),
        };
        let (id, space, size) = (transfer.id, transfer.space, memory.len());
        let outside = |word: u64| outside(channel, id, space, word, size);
        let most = WORDS_PER_MOVE.min(transfer.remaining as usize);
        let (count, time) = if channel.direction == Direction::ToMemory {
            let inbox = self.streams.inbox_mut(end);
            let Some((words, time, last)) = inbox.take(most) else { return Ok(false) };
            transfer.cursor.scatter(memory, words).map_err(outside)?;
            let count = words.len();
            transfer.remaining -= count as u32;
            if last && dma.control & FINISH_ON_LAST != 0 {
                (transfer.remaining, inbox.demand) = (0, 0);
            }
            (count, time)
        } else {
            let room = self.streams.room(&self.registers, end);
            if room == 0 {
                return Ok(false);
            } else if let Some(header) = transfer.header.take() {
                dma.staging.clear();
                dma.staging.push(header);
            } else {
                transfer
                    .cursor
                    .gather(memory, most.min(room), &mut dma.staging)
                    .map_err(outside)?;
                transfer.remaining -= dma.staging.len() as u32;
            }
            let last = transfer.remaining == 0 && !transfer.descriptor.suppress_last;
            let time = self.streams.send(&self.registers, end, &dma.staging, last, dma.clock);
            (dma.staging.len(), time)
        };
        let ready = time.saturating_sub(count as u64);
        self.log.span(Actor::Dma(channel), dma.clock, ready, Activity::StreamStall);
        dma.clock += dma.stream_stalls.add(dma.clock, ready) + count as u64;
        dma.last_word_at = dma.clock;
        dma.words += count as u64;
        self.idle_work += count as u64;
        // A chain longer than the shim has descriptors is a ring, which never ends.
        self.host_traffic |=
            matches!(space, Space::Host(_)) && dma.chained < TileKind::Shim.descriptors().into();
        Ok(true)
    }

    fn finish(&mut self, channel: Channel) -> Step<bool> {
        let dma = &mut self.dmas[dma_index(channel)];
        let Some(Transfer { id, descriptor, lock, since, .. }) = dma.transfer.take() else {
            return Ok(false);
        };
        let (actor, now) = (Actor::Dma(channel), dma.clock);
        self.log.span(actor, since, now, Activity::Transfer(id));
        dma.next = descriptor.next;
        dma.chained = if dma.next.is_some() { dma.chained.saturating_add(1) } else { 0 };
        if let (None, Some((task, _))) = (dma.next, dma.tasks.front_mut()) {
            task.runs -= 1;
            if task.runs == 0 {
                dma.tokens.extend(task.token.then_some(now));
                dma.tasks.pop_front();
                self.log.instant(actor, now, Activity::TaskFinished);
            }
        }
        if let Some(lock) = lock {
            self.locks.get_mut(lock).add_turns(channel, 1);
        }
        if let Some(step) = descriptor.release {
            let (lock, amount) = self.lock_of(channel, id, step)?;
            self.release(lock, amount, now);
        }
        Ok(true)
    }
}

fn outside(channel: Channel, id: u8, space: Space, word: u64, words: usize) -> Box<Diagnosis> {
    let verb = if channel.direction == Direction::ToMemory { "writes" } else { "reads" };
    let (cause, reason) = match space {
        Space::Host(buffer) => (
            Cause::HostAccess,
            format!("{verb} byte {} of host buffer {buffer}, which has {}", 4 * word, 4 * words),
        ),
        Space::Tile(tile, base) => (
            Cause::BadAccess,
            format!(
                "{verb} address {:#x}, past the end of the memory of {tile}",
                4 * (base + word)
            ),
        ),
    };
    stop(cause, channel, id, &reason)
}
