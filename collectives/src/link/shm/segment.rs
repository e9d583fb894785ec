//! The layout of the shared file: the job's state, each rank's, the first board, the rings, and
//! then the buffers and further boards. The file is sparse, so only what is used takes memory.

use std::cell::UnsafeCell;
use std::fs::File;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::time::Duration;

use memmap2::{MmapOptions, MmapRaw};
use rustix::fs::{FallocateFlags, MemfdFlags, Mode};
use rustix::process::{Resource, getrlimit};
use rustix::thread::futex;

use super::MAX_RANKS;
use super::board::Board;
use crate::error::Attempt;
use crate::{Error, Fault, Result};

/// The file is sparse, and its offsets are never reused.
const FILE_BYTES: u64 = if cfg!(target_pointer_width = "64") { 1 << 62 } else { 1 << 43 };
/// A multiple of every page size.
pub(super) const PAGE_BYTES: u64 = 64 << 10;
/// A multiple of every page size, and that of a huge page.
const EXTENT_ALIGNMENT: u64 = 2 << 20;

const REMEDY: &str = "raise `ulimit -f`, or set XPU_TRANSPORT=zeromq";

/// All zeros is the initial state of this and of [`RankState`].
#[repr(C, align(128))]
struct JobState {
    /// One more than the rank that announced the first fault.
    announcer: AtomicU32,
    /// The bytes that rings have taken, and those that buffers and boards have.
    ringed: AtomicU64,
    allocated: AtomicU64,
}

#[repr(C, align(128))]
pub(super) struct Directory(pub(super) [AtomicU64; MAX_RANKS]);

#[repr(C, align(128))]
pub(super) struct RankState {
    /// Odd while the rank may be asleep.
    bell: AtomicU32,
    pub(super) has_left: AtomicBool,
    /// Where each rank's ring to this one is, or 0 before its first packet.
    pub(super) rings: Directory,
    fault_length: UnsafeCell<usize>,
    fault: UnsafeCell<[u8; 4080]>,
}

impl RankState {
    pub(super) fn arm(&self) -> u32 {
        self.bell.fetch_or(1, Ordering::SeqCst) | 1
    }

    pub(super) fn sleep(&self, armed: u32, limit: Duration) {
        let limit = futex::Timespec::try_from(limit).unwrap_or_default();
        // However the wait ends, the caller looks again.
        let _ = futex::wait(&self.bell, futex::Flags::empty(), armed, Some(&limit));
    }

    /// Has no fence, which would slow every packet. A ring lost to the race costs one short sleep.
    #[inline]
    pub(super) fn ring(&self) {
        let state = self.bell.load(Ordering::Relaxed);
        if state & 1 == 1 {
            let next = state.wrapping_add(1);
            let _ = self.bell.compare_exchange(state, next, Ordering::SeqCst, Ordering::Relaxed);
            let _ = futex::wake(&self.bell, futex::Flags::empty(), i32::MAX as u32);
        }
    }
}

pub(super) struct Segment {
    pub(super) file: File,
    pub(super) size: usize,
    file_bytes: u64,
    map: MmapRaw,
}

fn map(file: &File, offset: u64, bytes: usize) -> Result<MmapRaw> {
    let map = MmapOptions::new().offset(offset).len(bytes).map_raw(file);
    map.trying_to(format_args!("map {bytes} bytes of shared memory"))
}

/// Takes `bytes` from the part of the file in `room`, of which `used` are gone.
fn take(used: &AtomicU64, room: Range<u64>, bytes: u64) -> Option<u64> {
    let fits = |used: &u64| *used <= room.end.saturating_sub(room.start);
    let grow = |used: u64| used.checked_add(bytes).filter(fits);
    Some(room.start + used.fetch_update(Ordering::Relaxed, Ordering::Relaxed, grow).ok()?)
}

impl Segment {
    pub(super) fn create(size: usize) -> Result<Self> {
        // A longer file would end the process with SIGXFSZ.
        let limit = getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX);
        let create = || {
            let file = rustix::fs::memfd_create("xpu-collectives", MemfdFlags::CLOEXEC)?;
            rustix::fs::fchmod(&file, Mode::RUSR | Mode::WUSR)?;
            rustix::fs::ftruncate(&file, FILE_BYTES.min(limit)).map(|()| file)
        };
        Self::open(create().trying_to("create shared memory")?.into(), size)
    }

    pub(super) fn open(file: File, size: usize) -> Result<Self> {
        let states = size_of::<JobState>() + size * size_of::<RankState>();
        // The rings get as much again as this, at least.
        let bytes = 2 * (states + Board::bytes(size)).next_multiple_of(EXTENT_ALIGNMENT as usize);
        let file_bytes = file.metadata().trying_to("open shared memory")?.len();
        if file_bytes < bytes as u64 {
            return Err(Error::unavailable(
                "shared memory",
                format_args!("it needs a file of {bytes} bytes, and the limit is {file_bytes}"),
                REMEDY,
            ));
        }
        let map = map(&file, 0, states)?;
        Ok(Self { file, size, file_bytes, map })
    }

    pub(super) fn map(&self, offset: u64, bytes: usize) -> Result<MmapRaw> {
        map(&self.file, offset, bytes)
    }

    /// The offset of the board for all the ranks.
    pub(super) fn first_board(&self) -> u64 {
        (self.map.len() as u64).next_multiple_of(PAGE_BYTES)
    }

    fn job(&self) -> &JobState {
        // SAFETY: the map starts with a `JobState`, all of which is atomic.
        unsafe { &*self.map.as_ptr().cast() }
    }

    #[inline]
    pub(super) fn rank(&self, rank: usize) -> &RankState {
        assert!(rank < self.size);
        // SAFETY: `size` of them follow the job's state, and they have interior mutability.
        unsafe { &*self.map.as_ptr().add(size_of::<JobState>()).cast::<RankState>().add(rank) }
    }

    /// Where the rings' part of the file ends.
    fn middle(&self) -> u64 {
        let rings = self.rings_offset();
        (rings + (self.file_bytes - rings) / 2) / EXTENT_ALIGNMENT * EXTENT_ALIGNMENT
    }

    fn rings_offset(&self) -> u64 {
        (self.first_board() + Board::bytes(self.size) as u64).next_multiple_of(PAGE_BYTES)
    }

    /// The offset of `bytes` for a ring, which have never been used.
    pub(super) fn reserve_ring(&self, bytes: usize) -> Result<u64> {
        let bytes = (bytes as u64).next_multiple_of(PAGE_BYTES);
        take(&self.job().ringed, self.rings_offset()..self.middle(), bytes).ok_or_else(|| {
            let reason = format!("its file of {} bytes has no room for a ring", self.file_bytes);
            Error::unavailable("shared memory", reason, REMEDY)
        })
    }

    /// The offset of `bytes` for a buffer or a board, which have never been used.
    pub(super) fn reserve(&self, bytes: usize) -> Option<u64> {
        let bytes = (bytes as u64).checked_next_multiple_of(EXTENT_ALIGNMENT)?;
        take(&self.job().allocated, self.middle()..self.file_bytes, bytes)
    }

    /// Gives the memory of a buffer or a board back to the system.
    pub(super) fn free(&self, offset: u64, bytes: usize) {
        let flags = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        let bytes = (bytes as u64).next_multiple_of(PAGE_BYTES);
        if let Err(error) = rustix::fs::fallocate(&self.file, flags, offset, bytes) {
            tracing::warn!(%error, "shared memory stays in use until the job ends");
        }
    }

    pub(super) fn ring_all(&self) {
        (0..self.size).for_each(|rank| self.rank(rank).ring());
    }

    pub(super) fn announce(&self, rank: usize, fault: &Fault) {
        let announcer = &self.job().announcer;
        if announcer.load(Ordering::Acquire) == 0 {
            let (state, encoded) = (self.rank(rank), fault.encode());
            // SAFETY: only this rank writes its record, and nobody reads it until it is announced.
            let (record, length) =
                unsafe { (&mut *state.fault.get(), &mut *state.fault_length.get()) };
            *length = encoded.len().min(record.len());
            record[..*length].copy_from_slice(&encoded[..*length]);
            let _ =
                announcer.compare_exchange(0, rank as u32 + 1, Ordering::SeqCst, Ordering::Relaxed);
            self.ring_all();
        }
    }

    pub(super) fn fault(&self) -> Option<Fault> {
        let rank = self.job().announcer.load(Ordering::Acquire).checked_sub(1)? as usize;
        let state = self.rank(rank);
        // SAFETY: an announced record is never written again.
        let (record, length) = unsafe { (&*state.fault.get(), *state.fault_length.get()) };
        Some(Fault::decode(&record[..length], rank))
    }
}
