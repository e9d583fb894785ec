//! The layout of the shared file: the job's state, each rank's, the rings, then the buffers.

use std::cell::UnsafeCell;
use std::fs::File;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::time::Duration;

use memmap2::{MmapOptions, MmapRaw};
use rustix::fs::{MemfdFlags, Mode};
use rustix::process::{Resource, getrlimit};
use rustix::thread::futex;

use super::ring::Ring;
use crate::error::Attempt;
use crate::{Error, Fault, Result};

/// The file is sparse, and its offsets are never reused.
const FILE_BYTES: u64 = if cfg!(target_pointer_width = "64") { 1 << 62 } else { 1 << 43 };
/// A multiple of every page size, and that of a huge page.
const EXTENT_ALIGNMENT: u64 = 2 << 20;

/// All zeros is the initial state of this and of [`RankState`].
#[repr(C, align(128))]
struct JobState {
    /// One more than the rank that announced the first fault.
    announcer: AtomicU32,
    allocated: AtomicU64,
}

#[repr(C, align(128))]
pub(super) struct RankState {
    /// Odd while the rank may be asleep.
    bell: AtomicU32,
    pub(super) has_left: AtomicBool,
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
    ring_capacity: usize,
    map: MmapRaw,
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
        // Large enough that a sender rarely waits, and small enough to stay in the cache.
        let ring_capacity = ((2 << 20) / size.next_power_of_two()).max(32 << 10);
        let bytes = Self::rings_offset(size) + size * size * Ring::bytes(ring_capacity);
        let file_bytes = file.metadata().trying_to("open shared memory")?.len();
        if file_bytes < bytes as u64 {
            return Err(Error::unavailable(
                "shared memory",
                format_args!("it needs a file of {bytes} bytes, and the limit is {file_bytes}"),
                "raise `ulimit -f`, or set XPU_TRANSPORT=zeromq",
            ));
        }
        let map = MmapOptions::new().len(bytes).map_raw(&file);
        let map = map.trying_to(format_args!("map {bytes} bytes of shared memory"))?;
        Ok(Self { file, size, file_bytes, ring_capacity, map })
    }

    fn rings_offset(size: usize) -> usize {
        (size_of::<JobState>() + size * size_of::<RankState>()).next_multiple_of(4096)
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

    pub(super) fn ring(&self, from: usize, to: usize) -> Ring {
        let offset = (to * self.size + from) * Ring::bytes(self.ring_capacity);
        let start = self.map.as_mut_ptr().wrapping_add(Self::rings_offset(self.size) + offset);
        Ring { start, capacity: self.ring_capacity }
    }

    pub(super) fn piece(&self) -> usize {
        (self.ring_capacity / 4).min(64 << 10)
    }

    /// The offset of `bytes` of the file that have never been used.
    pub(super) fn reserve(&self, bytes: usize) -> Option<u64> {
        let bytes = (bytes as u64).checked_next_multiple_of(EXTENT_ALIGNMENT)?;
        let start = (self.map.len() as u64).next_multiple_of(EXTENT_ALIGNMENT);
        let room = self.file_bytes.checked_sub(start)?;
        let grow = |used: u64| used.checked_add(bytes).filter(|&used| used <= room);
        let used = self.job().allocated.fetch_update(Ordering::Relaxed, Ordering::Relaxed, grow);
        used.ok().map(|used| start + used)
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
