//! Buffers in the shared file, which other ranks read where they lie.

use std::collections::BTreeMap;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use memmap2::{MmapOptions, MmapRaw};
use rustix::mm::{MapFlags, ProtFlags};
use xpu_core::backend::Memory;

use super::segment::Segment;
use crate::Result;
use crate::call::Span;
use crate::error::Attempt;

/// Part of a buffer, as any rank can find it.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Loan {
    file_offset: u64,
    buffer_bytes: u64,
    start: u64,
    length: u64,
}

struct Extent {
    segment: Arc<Segment>,
    file_offset: u64,
    map: MmapRaw,
    is_detached: AtomicBool,
}

impl Extent {
    /// Makes this rank's later writes its own, and leaves the file as others may be reading it.
    fn detach(&self) -> rustix::io::Result<()> {
        if self.is_detached.swap(true, Ordering::Relaxed) {
            return Ok(());
        }
        let access = ProtFlags::READ | ProtFlags::WRITE;
        let flags = MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE;
        let (start, bytes) = (self.map.as_mut_ptr().cast(), self.map.len());
        // SAFETY: it replaces the extent's own map, in one step, by one with the same contents.
        unsafe {
            rustix::mm::mmap(start, bytes, access, flags, &self.segment.file, self.file_offset)
        }
        .map(drop)
    }
}

impl Drop for Extent {
    fn drop(&mut self) {
        if !*self.is_detached.get_mut() {
            self.segment.free(self.file_offset, self.map.len());
        }
    }
}

struct SharedBuffer(Arc<Extent>);

impl Memory for SharedBuffer {
    fn host_address(&self) -> Option<NonNull<u8>> {
        NonNull::new(self.0.map.as_mut_ptr())
    }
}

/// This rank's buffers, by address.
pub(super) struct Heap {
    segment: Arc<Segment>,
    extents: BTreeMap<usize, Weak<Extent>>,
}

impl Heap {
    pub(super) fn new(segment: Arc<Segment>) -> Self {
        Self { segment, extents: BTreeMap::new() }
    }

    /// `None` once the file is used up.
    pub(super) fn allocate(&mut self, bytes: usize) -> Result<Option<Box<dyn Memory>>> {
        let Some(file_offset) = self.segment.reserve(bytes) else { return Ok(None) };
        let map = self.segment.map(file_offset, bytes)?;
        let (start, end) = (map.as_ptr().addr(), map.as_ptr().addr() + bytes);
        let extent = Arc::new(Extent {
            segment: self.segment.clone(),
            file_offset,
            map,
            is_detached: false.into(),
        });
        // Dropped buffers that lay within this one would hide it.
        while let Some((&stale, _)) = self.extents.range(start..end).next() {
            self.extents.remove(&stale);
        }
        self.extents.insert(start, Arc::downgrade(&extent));
        Ok(Some(Box::new(SharedBuffer(extent))))
    }

    /// Ends every loan without waiting for its reader, who may never finish. The buffers keep their
    /// addresses and contents, and nothing that this rank does to them reaches another any more.
    pub(super) fn detach(&mut self) {
        for extent in std::mem::take(&mut self.extents).values().filter_map(Weak::upgrade) {
            if let Err(error) = extent.detach() {
                tracing::warn!(%error, "a buffer stays shared with the broken job");
            }
        }
    }

    /// Describes `data`, if it lies in one of the buffers.
    #[inline]
    pub(super) fn loan_of(&self, data: Span) -> Option<Loan> {
        let (address, extent) = self.extents.range(..=data.start.addr()).next_back()?;
        let (extent, start) = (extent.upgrade()?, data.start.addr() - address);
        (start + data.length <= extent.map.len()).then(|| Loan {
            file_offset: extent.file_offset,
            buffer_bytes: extent.map.len() as u64,
            start: start as u64,
            length: data.length as u64,
        })
    }
}

/// One peer's buffers that this rank has mapped, the most recently used last.
#[derive(Default)]
pub(super) struct Borrowed(Vec<(u64, MmapRaw)>);

impl Borrowed {
    const MOST: usize = 128;

    /// The loan's bytes, which stay mapped at least until the next loan.
    pub(super) fn map(&mut self, segment: &Segment, loan: Loan) -> Result<Span> {
        let entry = match self.0.iter().rposition(|(offset, _)| *offset == loan.file_offset) {
            Some(index) => self.0.remove(index),
            None => {
                if self.0.len() == Self::MOST {
                    self.0.remove(0);
                }
                let mut options = MmapOptions::new();
                options.offset(loan.file_offset).len(loan.buffer_bytes as usize);
                let map = options.map_raw_read_only(&segment.file);
                (loan.file_offset, map.trying_to("map another rank's buffer")?)
            }
        };
        let whole = Span { start: entry.1.as_mut_ptr(), length: entry.1.len() };
        self.0.push(entry);
        Ok(whole.part(loan.start as usize..(loan.start + loan.length) as usize))
    }
}
