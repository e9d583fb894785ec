//! DMA channels: queues of tasks, each a chain of descriptors.

use std::collections::VecDeque;

use super::activity::{Activity, Stalls};
use super::fabric::{Fabric, dma_index};
use super::host::HostMap;
use super::locks::LockId;
use super::packing::{BLOCK_WORDS, Packed};
use super::pattern::Cursor;
use super::{Actor, CacheLine, Cause, Diagnosis, Step, Word};
use crate::hardware::{
    Channel, Descriptor, Direction, Endpoint, LockStep, PacketHeader, ROWS, Task, Tile, TileKind,
};

/// The tasks that a channel holds: one running and four waiting.
pub const QUEUE_DEPTH: usize = 5;

/// How much a channel does before the others get their turn.
#[derive(Clone, Copy)]
pub struct Pace {
    pub moves: usize,
    /// The most words in one of those.
    pub words: usize,
}

impl Pace {
    pub const FULL: Self = Self { moves: 64, words: 16 * 1024 };
}

const COMPRESSION: u32 = 1 << 4;
const FINISH_ON_LAST: u32 = 3 << 16;

/// The memory that a transfer reads or writes.
#[derive(Clone, Copy)]
enum Space {
    /// With the start of its window in the [`HostMap`].
    Host(u64),
    /// With the address at which the DMA sees its first word, and how many memory tiles to the
    /// east the transfer runs on into.
    Tile(Tile, u64, usize),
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
    packed: Option<Packed>,
    space: Space,
    cursor: Cursor,
    since: u64,
}

impl Transfer {
    fn is_complete(&self) -> bool {
        self.remaining == 0
            && self.header.is_none()
            && self.packed.as_ref().is_none_or(Packed::is_empty)
    }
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

    /// Its status register. A channel with a task has run as far as it can, so it is stalled.
    pub fn status(&self) -> u32 {
        const RUNNING: u32 = 1 << 19 | 2;
        const WAITS_FOR_LOCK: u32 = 1 << 2;
        const WAITS_FOR_STREAM: u32 = 1 << 4;
        let Some(waiting) = self.queued().checked_sub(1) else { return 0 };
        let transfer = self.transfer.as_ref().map_or(0, |transfer| {
            let stall = if transfer.awaited.is_some() { WAITS_FOR_LOCK } else { WAITS_FOR_STREAM };
            u32::from(transfer.id) << 24 | stall
        });
        (waiting as u32) << 20 | RUNNING | transfer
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
        pace: Pace,
        memories: &mut [Vec<CacheLine>],
        host: &mut [&mut [u8]],
    ) -> Step<bool> {
        for moves in 0..pace.moves {
            let moved = match &self.dma(channel).transfer {
                None => self.load(channel)?,
                Some(Transfer { awaited: Some((lock, _)), .. }) => {
                    self.laggard(*lock, channel).is_none() && self.acquire(channel)
                }
                Some(transfer) if transfer.is_complete() => self.finish(channel)?,
                Some(_) => self.move_words(channel, pace.words, memories, host)?,
            };
            if !moved {
                return Ok(moves > 0);
            }
            self.idle_work += 8;
        }
        Ok(true)
    }

    fn load(&mut self, channel: Channel) -> Step<bool> {
        let dma = &mut self.dmas[dma_index(channel)];
        let Some(&(task, queued_at)) = dma.tasks.front() else { return Ok(false) };
        dma.clock = dma.clock.max(queued_at);
        let (mut id, out_of_order) =
            (dma.next.unwrap_or(task.first), channel.is_out_of_order(dma.control));
        if out_of_order {
            let inbox = self.streams.inbox_mut(Endpoint::Dma(channel));
            let Some((header, time, _)) = inbox.take(1) else { return Ok(false) };
            id = PacketHeader::descriptor_in(u32::from_le_bytes(header[0]));
            dma.clock = dma.clock.max(time);
        }
        let since = dma.clock;
        if dma.next.is_none() {
            self.log.instant(Actor::Dma(channel), since, Activity::TaskStarted);
        }
        let stored = self.descriptors[channel.tile.index()].get_mut(usize::from(id));
        let Some(stored) = stored.filter(|descriptor| descriptor.valid) else {
            let reason = match out_of_order {
                true => {
                    "is named by a packet's header, but was never set up; do the switches keep the header?"
                }
                false => "is started, but was never set up",
            };
            return Err(stop(Cause::BadAccess, channel, id, reason));
        };
        let descriptor = Descriptor { next: stored.next.filter(|_| !out_of_order), ..*stored };
        stored.iteration_step = (stored.iteration_step + 1) % stored.iteration.wrap;
        let compressed = descriptor.compressed && dma.control & COMPRESSION != 0;
        if compressed && !(descriptor.length as usize).is_multiple_of(BLOCK_WORDS) {
            let reason = "is compressed, and no open source says how a block under 32 bytes is";
            return Err(stop(Cause::NotEmulated, channel, id, reason));
        }
        let (space, start) = self.locate(channel, id, &descriptor)?;
        let sends = channel.direction == Direction::ToStream;
        let awaited = descriptor.acquire.map(|step| self.lock_of(channel, id, step)).transpose()?;
        let header = descriptor.packet.filter(|_| sends);
        self.dma_mut(channel).transfer = Some(Transfer {
            id,
            descriptor,
            lock: awaited.map(|(lock, _)| lock),
            awaited,
            remaining: descriptor.length,
            header: header.map(|header| {
                header.word_for(channel.tile, descriptor.receiving_descriptor).to_le_bytes()
            }),
            packed: compressed.then(Packed::default),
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
    fn locate(&self, channel: Channel, id: u8, descriptor: &Descriptor) -> Step<(Space, u64)> {
        let iterated =
            u64::from(descriptor.iteration_step) * u64::from(descriptor.iteration.stride);
        let (tile, address) = (channel.tile, descriptor.address + iterated);
        match tile.kind() {
            // It is there for its locks alone.
            _ if descriptor.length == 0 => Ok((Space::Tile(tile, 0, 0), 0)),
            TileKind::Core => Ok((Space::Tile(tile, 0, 0), address)),
            TileKind::Memory => {
                let words = u64::from(tile.kind().memory_bytes() / 4);
                let owner = self.memory_neighbour(tile, address / words).ok_or_else(|| {
                    let reason = format!(
                        "addresses {:#x}, where there is no memory tile; its own starts at 0x80000",
                        4 * address
                    );
                    stop(Cause::BadAccess, channel, id, &reason)
                })?;
                let extent = Descriptor { iteration_step: 0, ..*descriptor }.extent(1);
                let further = address / words + 1..=(address + extent - 1) / words;
                let further = further.map_while(|which| self.memory_neighbour(tile, which)).count();
                Ok((Space::Tile(owner, address / words * words, further), address % words))
            }
            TileKind::Shim => {
                let reason = match (self.host_map.locate(descriptor.address), descriptor.address) {
                    (Some((window, word)), _) => return Ok((Space::Host(window), word + iterated)),
                    (None, ..0x2000_0000) => {
                        "was never patched with the address of a host buffer".to_owned()
                    }
                    (None, word) => format!("addresses {:#x}, where no buffer lies", 4 * word),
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
            // A compressed block may be no more than its mask.
            let least = transfer.remaining as usize
                / if transfer.packed.is_some() { BLOCK_WORDS } else { 1 };
            (inbox.demand, inbox.demand_since) = (least, dma.clock);
        }
    }

    fn move_words(
        &mut self,
        channel: Channel,
        most: usize,
        memories: &mut [Vec<CacheLine>],
        host: &mut [&mut [u8]],
    ) -> Step<bool> {
        let (dma, end) = (&mut self.dmas[dma_index(channel)], Endpoint::Dma(channel));
        let Some(transfer) = &mut dma.transfer else { return Ok(false) };
        let mut reached: [&mut [Word]; 3] = Default::default();
        let memory = match transfer.space {
            Space::Host(window) => {
                reached[0] = (self.host_map.window_at(window))
                    .and_then(|window| host.get_mut(window.memory))
                    .map_or(&mut [], |bytes| bytes.as_chunks_mut().0);
                &mut reached[..1]
            }
            Space::Tile(tile, _, further) => {
                let eastwards = memories[tile.index()..].iter_mut().step_by(ROWS.into());
                for (words, lines) in reached[..=further].iter_mut().zip(eastwards) {
                    *words = bytemuck::cast_slice_mut(lines);
                }
                &mut reached[..=further]
            }
        };
        let (id, space, size) = (transfer.id, transfer.space, memory[0].len());
        let outside = |word: u64| outside(channel, id, space, word, size, &self.host_map);
        let most = most.min(transfer.remaining as usize);
        let (count, time) = if channel.direction == Direction::ToMemory {
            let inbox = self.streams.inbox_mut(end);
            let received = match &mut transfer.packed {
                None => {
                    inbox.take(most).map(|(words, time, last)| (words, (words.len(), time, last)))
                }
                Some(packed) => {
                    packed.receive(inbox, &mut dma.staging).map(|it| (&dma.staging[..], it))
                }
            };
            let Some((words, (count, time, last))) = received else { return Ok(false) };
            transfer.cursor.scatter(memory, words).map_err(outside)?;
            transfer.remaining -= words.len() as u32;
            if last && dma.control & FINISH_ON_LAST != 0 {
                (transfer.remaining, transfer.packed, inbox.demand) = (0, None, 0);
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
                let count = match &transfer.packed {
                    None => most.min(room),
                    Some(packed) if packed.is_empty() => {
                        most.min(room).next_multiple_of(BLOCK_WORDS)
                    }
                    Some(_) => 0,
                };
                transfer.cursor.gather(memory, count, &mut dma.staging).map_err(outside)?;
                transfer.remaining -= count as u32;
                if let Some(packed) = &mut transfer.packed {
                    packed.exchange(&mut dma.staging, room);
                }
            }
            let last = transfer.is_complete() && !transfer.descriptor.suppress_last;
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

fn outside(
    channel: Channel,
    id: u8,
    space: Space,
    word: u64,
    words: usize,
    map: &HostMap,
) -> Box<Diagnosis> {
    let verb = if channel.direction == Direction::ToMemory { "writes" } else { "reads" };
    let (cause, reason) = match space {
        Space::Host(window) => {
            let name = map.window_at(window).map_or("a buffer of an earlier run", |it| &it.name);
            let reason = format!("{verb} byte {} of {name}, which has {}", 4 * word, 4 * words);
            (Cause::HostAccess, reason)
        }
        Space::Tile(tile, base, _) => (
            Cause::BadAccess,
            format!(
                "{verb} address {:#x}, past the end of the memory of {tile}",
                4 * (base + word)
            ),
        ),
    };
    stop(cause, channel, id, &reason)
}
