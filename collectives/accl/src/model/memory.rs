//! Modelled memory, and the addresses that a driver picks in it.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

const PAGE: usize = 4096;
const ADDRESSES: u64 = 1 << 36;
/// The most bytes in one operand.
pub(crate) const ROOM: usize = 1 << 30;

/// A flat address space of 64 GiB, in which only pages that hold something cost anything.
#[derive(Default)]
pub struct Memory {
    pages: HashMap<u64, Box<[u8; PAGE]>>,
    end: u64,
}

impl Memory {
    /// Grows to include a range, and keeps what it holds. Returns false past its limit.
    pub fn allocate(&mut self, address: u64, bytes: u64) -> bool {
        let end = address.checked_add(bytes).filter(|&end| end <= ADDRESSES);
        end.map(|end| self.end = self.end.max(end)).is_some()
    }

    pub(super) fn contains(&self, address: u64, bytes: usize) -> bool {
        bytes <= ROOM && address.checked_add(bytes as u64).is_some_and(|end| end <= self.end)
    }

    /// The bytes of a range, if it is allocated.
    pub fn read(&self, address: u64, bytes: usize) -> Option<Vec<u8>> {
        let mut data = self.contains(address, bytes).then(|| vec![0; bytes])?;
        for (page, start, part) in pieces(address, bytes) {
            if let Some(page) = self.pages.get(&page) {
                data[part.clone()].copy_from_slice(&page[start..][..part.len()]);
            }
        }
        Some(data)
    }

    /// Writes a range, and says whether it is allocated.
    pub fn write(&mut self, address: u64, data: &[u8]) -> bool {
        if !self.contains(address, data.len()) {
            return false;
        }
        for (page, start, part) in pieces(address, data.len()) {
            let page = self.pages.entry(page).or_insert_with(|| Box::new([0; PAGE]));
            page[start..][..part.len()].copy_from_slice(&data[part]);
        }
        true
    }
}

/// For each page that a range touches: its number, the offset in it, and the part of the range.
fn pieces(address: u64, bytes: usize) -> impl Iterator<Item = (u64, usize, Range<usize>)> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let at = address + done as u64;
        let start = (at % PAGE as u64) as usize;
        let part = done..bytes.min(done + PAGE - start);
        done = part.end;
        (!part.is_empty()).then_some((at / PAGE as u64, start, part))
    })
}

/// Hands out whole pages below 2 GiB, where the addresses of ACCL's emulator end.
#[derive(Default)]
pub(crate) struct Addresses {
    /// The end of each range in use, by its start.
    used: BTreeMap<u64, u64>,
}

impl Addresses {
    pub(crate) fn take(&mut self, bytes: usize) -> crate::Result<u64> {
        let length = (bytes as u64).min(1 << 31).next_multiple_of(PAGE as u64);
        let mut start = PAGE as u64;
        for (&next, &end) in &self.used {
            if start + length <= next {
                break;
            }
            start = end;
        }
        if start + length >= 1 << 31 {
            let action = format_args!("allocate {bytes} bytes");
            return Err(crate::Error::system(action, "an emulated engine has 2 GiB of addresses"));
        }
        self.used.insert(start, start + length);
        Ok(start)
    }

    pub(crate) fn free(&mut self, address: u64) {
        self.used.remove(&address);
    }
}
