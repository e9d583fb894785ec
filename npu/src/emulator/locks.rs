//! The semaphores through which cores and DMAs hand buffers over.

use std::collections::VecDeque;

use super::fabric::Fabric;
use crate::hardware::{Channel, Tile, TileKind};

const MOST_LOCKS: usize = 64;
const LARGEST_VALUE: usize = 63;

/// A tile and the number of a lock there.
pub type LockId = (Tile, u8);

#[derive(Clone, Default)]
pub struct Lock {
    /// When each unit of its value was released, oldest first.
    units: VecDeque<u64>,
    /// The cores that have released it, as bits by [`Tile::index`].
    pub releasing_cores: u64,
    /// The channels that acquire it, and how many transfers each has finished under it.
    turns: Vec<(Channel, u64)>,
}

pub struct Locks(Vec<Lock>);

impl Locks {
    pub fn new(tiles: usize) -> Self {
        Self(vec![Lock::default(); tiles * MOST_LOCKS])
    }

    pub fn get(&self, (tile, id): LockId) -> &Lock {
        &self.0[tile.index() * MOST_LOCKS + usize::from(id)]
    }

    pub fn get_mut(&mut self, (tile, id): LockId) -> &mut Lock {
        &mut self.0[tile.index() * MOST_LOCKS + usize::from(id)]
    }
}

impl Lock {
    pub fn value(&self) -> u8 {
        self.units.len() as u8
    }

    pub fn set(&mut self, value: u8, now: u64) {
        self.units.resize(value.into(), now);
    }

    /// Counts the turns of a channel that acquires it.
    pub fn add_turns(&mut self, channel: Channel, count: u64) {
        match self.turns.iter_mut().find(|(known, _)| *known == channel) {
            Some((_, turns)) => *turns += count,
            None => self.turns.push((channel, count)),
        }
    }

    /// A negative request waits for at least that much; any other for exactly that much.
    pub fn grants(&self, request: i32) -> bool {
        let (value, wanted) = (u32::from(self.value()), request.unsigned_abs());
        if request < 0 { value >= wanted } else { value == wanted }
    }

    /// When its latest unit was released.
    pub fn released_at(&self) -> u64 {
        self.units.back().copied().unwrap_or(0)
    }

    /// Acquires if it can, and says since when that has been possible.
    pub fn acquire(&mut self, request: i32) -> Option<u64> {
        self.grants(request).then(|| match request {
            ..0 => self.units.drain(..request.unsigned_abs() as usize).max().unwrap_or(0),
            _ => self.released_at(),
        })
    }
}

impl Fabric {
    /// A channel that shares a lock with `channel` and has yet to finish its turn.
    ///
    /// Older compilers split and join with one lock for all the parts. That works on the hardware
    /// because the channels run side by side, so here none may get a turn ahead of the others.
    pub fn laggard(&self, id: LockId, channel: Channel) -> Option<Channel> {
        let turns = &self.locks.get(id).turns;
        let own = turns.iter().find(|(known, _)| *known == channel)?.1;
        let mut behind = turns.iter().filter(|(_, turns)| *turns < own).map(|&(other, _)| other);
        behind.find(|&other| match &self.dma(other).transfer {
            Some(transfer) => transfer.lock == Some(id),
            None => self.dma(other).queued() > 0,
        })
    }

    /// Lets a channel go ahead of its laggard, when nothing else can move. Says whether one did.
    pub fn skip_a_turn(&mut self) -> bool {
        let held = self.started_channels.iter().find_map(|&channel| {
            let (id, request) = self.dma(channel).transfer.as_ref()?.awaited?;
            let laggard =
                self.laggard(id, channel).filter(|_| self.locks.get(id).grants(request))?;
            Some((channel, laggard, id))
        });
        let Some((channel, laggard, (tile, number))) = held else { return false };
        self.warn(format!(
            "{channel} gets ahead of {laggard} on lock {number} of {tile}; if they are meant to \
             take turns, the data is mixed up"
        ));
        self.acquire(channel)
    }

    pub fn release(&mut self, id: LockId, amount: i32, now: u64) {
        let lock = self.locks.get_mut(id);
        let wanted = i64::from(lock.value()) + i64::from(amount);
        let value = wanted.clamp(0, LARGEST_VALUE as i64);
        lock.set(value as u8, now);
        if value != wanted {
            let (tile, number) = id;
            self.warn(format!("a release takes lock {number} of {tile} out of its range, 0 to 63"));
        }
    }

    /// The lock that a core calls `number`.
    pub fn core_lock(&self, core: Tile, number: u32) -> Option<LockId> {
        Some(((*core.core_view().get(number as usize / 16)?)?, number as u8 % 16))
    }

    /// The lock that a DMA calls `number`. A memory tile's reaches west and east too.
    pub fn dma_lock(&self, tile: Tile, number: u8) -> Option<LockId> {
        match tile.kind() {
            TileKind::Memory => {
                Some((self.memory_neighbour(tile, u64::from(number / 64))?, number % 64))
            }
            _ => Some((tile, number)),
        }
    }

    /// Of the memory tiles to the west, here and to the east, number `which`.
    pub fn memory_neighbour(&self, tile: Tile, which: u64) -> Option<Tile> {
        let step = [-1, 0, 1].get(usize::try_from(which).ok()?)?;
        tile.shifted(*step, 0).filter(|&tile| self.has(tile))
    }
}
