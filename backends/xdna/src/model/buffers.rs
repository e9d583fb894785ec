//! The buffers of one open device. All but the program's own memory are parts of that file.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use super::process::Process;
use super::{Answer, Errno, INVALID, NO_HANDLE};
use crate::abi::{CreateBuffer, DescribeBuffer, HEAP_BYTES, NO_ADDRESS, PAGE, UserMemory, kind};
use crate::mapping::Mapping;

/// Where the firmware sees the heap. It has the same offset in the file.
const HEAP_ADDRESS: u64 = HEAP_BYTES;
const LARGEST_HEAP: u64 = 8 * HEAP_BYTES;
const HEAP_ALIGNMENT: u64 = 32 << 10;
const LARGEST_BUFFER: u64 = 1 << 40;

pub struct Buffer {
    pub kind: u32,
    pub bytes: u64,
    pub backing: Backing,
}

pub enum Backing {
    /// A part of the file, at an offset.
    File(Arc<File>, u64, Mapping),
    /// A part of the heap, at an address.
    Heap(u64),
    User(Process, u64),
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Backing::File(file, offset, _) = &self.backing {
            let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
            let bytes = self.bytes.next_multiple_of(PAGE);
            // SAFETY: it takes no pointers. If it fails, the memory is freed with the file.
            unsafe { libc::fallocate(file.as_raw_fd(), mode, *offset as i64, bytes as i64) };
        }
    }
}

impl Buffer {
    /// The first `count` words of a command, or as many as it has.
    pub fn words(&self, count: usize) -> Answer<Vec<u32>> {
        let mut words = vec![0; count.min(self.bytes as usize / 4)];
        let Backing::File(file, offset, _) = &self.backing else { return Err(INVALID) };
        file.read_exact_at(bytemuck::cast_slice_mut(&mut words), *offset)?;
        Ok(words)
    }

    pub fn set_word(&self, index: u64, value: u32) -> Answer<()> {
        let Backing::File(file, offset, _) = &self.backing else { return Err(INVALID) };
        Ok(file.write_all_at(&value.to_ne_bytes(), offset + 4 * index)?)
    }
}

pub struct Buffers {
    file: Arc<File>,
    by_handle: BTreeMap<u32, Arc<Buffer>>,
    /// The handle of the buffer that the program has at each address.
    by_address: BTreeMap<u64, u32>,
    heap_bytes: u64,
    last_handle: u32,
    free_offset: u64,
}

impl Buffers {
    pub fn new(file: Arc<File>) -> Self {
        Self {
            file,
            by_handle: BTreeMap::new(),
            by_address: BTreeMap::new(),
            heap_bytes: 0,
            last_handle: 0,
            free_offset: HEAP_ADDRESS + LARGEST_HEAP,
        }
    }

    pub fn has_heap(&self) -> bool {
        self.heap_bytes > 0
    }

    pub fn get(&self, handle: u32) -> Answer<&Arc<Buffer>> {
        self.by_handle.get(&handle).ok_or(NO_HANDLE)
    }

    pub fn create(&mut self, process: Process, request: &mut CreateBuffer) -> Answer<()> {
        let CreateBuffer { flags, table, mut bytes, kind, .. } = *request;
        let backing = match kind {
            _ if flags != 0 => return Err(INVALID),
            kind::SHARED if table != 0 => {
                let memory: UserMemory = process.read(table)?;
                if memory.count != 1 || memory.bytes == 0 || !memory.address.is_multiple_of(PAGE) {
                    return Err(INVALID);
                }
                bytes = memory.bytes;
                process.read::<u8>(memory.address)?;
                process.read::<u8>(memory.address.checked_add(bytes - 1).ok_or(INVALID)?)?;
                Backing::User(process, memory.address)
            }
            _ if bytes == 0 || table != 0 => return Err(INVALID),
            _ if bytes > LARGEST_BUFFER => return Err(Errno(libc::ENOMEM)),
            kind::SHARED | kind::COMMAND => {
                let offset = self.free_offset;
                self.free_offset += bytes.next_multiple_of(16 * PAGE);
                self.in_file(offset, bytes)?
            }
            kind::HEAP if !bytes.is_multiple_of(HEAP_BYTES) => return Err(INVALID),
            kind::HEAP if self.heap_bytes + bytes > LARGEST_HEAP => {
                return Err(Errno(libc::ENOSPC));
            }
            kind::HEAP => {
                let backing = self.in_file(HEAP_ADDRESS + self.heap_bytes, bytes)?;
                self.heap_bytes += bytes;
                backing
            }
            kind::IN_HEAP => Backing::Heap(self.find_room(bytes)?),
            _ => return Err(INVALID),
        };
        self.last_handle += 1;
        request.handle = self.last_handle;
        let address = match backing {
            Backing::User(_, address) => Some(address),
            _ => None,
        };
        self.by_handle.insert(request.handle, Arc::new(Buffer { kind, bytes, backing }));
        self.by_address.extend(address.map(|address| (address, request.handle)));
        Ok(())
    }

    fn in_file(&self, offset: u64, bytes: u64) -> Answer<Backing> {
        let mapping = Mapping::new(&self.file, offset, bytes as usize, 16 * PAGE as usize, 0)?;
        Ok(Backing::File(self.file.clone(), offset, mapping))
    }

    fn in_heap(&self) -> impl Iterator<Item = std::ops::Range<u64>> {
        self.by_handle.values().filter_map(|buffer| match buffer.backing {
            Backing::Heap(address) => Some(address..address + buffer.bytes),
            _ => None,
        })
    }

    fn find_room(&self, bytes: u64) -> Answer<u64> {
        let mut taken: Vec<_> = self.in_heap().collect();
        taken.sort_by_key(|range| range.start);
        let mut start = HEAP_ADDRESS;
        for range in taken {
            if start + bytes <= range.start {
                break;
            }
            start = range.end.next_multiple_of(HEAP_ALIGNMENT);
        }
        match self.heap_bytes {
            0 => Err(INVALID),
            size if start + bytes <= HEAP_ADDRESS + size => Ok(start),
            LARGEST_HEAP => Err(Errno(libc::ENOSPC)),
            // It asks the program to add to the heap.
            _ => Err(Errno(libc::EAGAIN)),
        }
    }

    pub fn describe(&self, request: &mut DescribeBuffer) -> Answer<()> {
        let buffer = self.get(request.handle)?;
        (request.map_offset, request.device_address) = match buffer.backing {
            Backing::File(_, offset, _) if buffer.kind == kind::HEAP => (offset, offset),
            Backing::File(_, offset, _) => (offset, NO_ADDRESS),
            Backing::Heap(address) => (NO_ADDRESS, address),
            Backing::User(..) => (NO_ADDRESS, NO_ADDRESS),
        };
        request.host_address = NO_ADDRESS;
        Ok(())
    }

    pub fn close(&mut self, handle: u32) -> Answer<()> {
        self.by_address.retain(|_, mapped| *mapped != handle);
        self.by_handle.remove(&handle).map(drop).ok_or(INVALID)
    }

    /// Notes that the program has mapped the buffer at `offset`, and so that the NPU finds it there.
    pub fn mapped(&mut self, offset: u64, address: u64) -> Answer<()> {
        let is_it =
            |buffer: &Buffer| matches!(buffer.backing, Backing::File(_, at, _) if at == offset);
        let (&handle, buffer) = self.by_handle.iter().rfind(|(_, it)| is_it(it)).ok_or(INVALID)?;
        let replaced = address..address.saturating_add(buffer.bytes);
        self.by_address.retain(|start, _| !replaced.contains(start));
        self.by_address.insert(address, handle);
        Ok(())
    }

    /// Each buffer that has an address in the program, from the highest, with that and its handle.
    pub fn addressed(&self) -> impl Iterator<Item = (u64, u32, &Arc<Buffer>)> {
        let all = self.by_address.iter().rev();
        all.filter_map(|(&address, &handle)| Some((address, handle, self.by_handle.get(&handle)?)))
    }

    /// The bytes from a heap address to the end of the buffer that it lies in.
    pub fn heap_content(&self, address: u64) -> Option<Vec<u8>> {
        let range = self.in_heap().find(|range| range.contains(&address))?;
        let mut content = vec![0; (range.end - address) as usize];
        self.file.read_exact_at(&mut content, address).ok().map(|()| content)
    }

    /// What lies at an address, in words that do not depend on the order of allocation.
    pub fn name(&self, address: u64) -> Option<String> {
        let in_heap = self.in_heap().map(|range| ("heap", range));
        let mapped = self.addressed().map(|(start, _, it)| ("host", start..start + it.bytes));
        let (place, range) = in_heap.chain(mapped).find(|(_, range)| range.contains(&address))?;
        Some(format!("{place}[{}]+{}", range.end - range.start, address - range.start))
    }
}
