//! The PIM heap: best fit, in granules of 2 MiB.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::{Error, Result};

const GRANULE: u64 = 2 << 20;

/// Accounts for the banks' space. The data itself is in host memory, which holds no padding.
pub(super) struct Heap {
    /// The start and length of each free run of granules. No two touch.
    free: Mutex<BTreeMap<u64, u64>>,
}

/// A part of the heap, which is freed on drop.
pub(super) struct Lease {
    heap: Arc<Heap>,
    start: u64,
    granules: u64,
}

impl Heap {
    pub(super) fn new(bytes: u64) -> Arc<Self> {
        Arc::new(Self { free: Mutex::new([(0, bytes / GRANULE)].into()) })
    }

    pub(super) fn free_bytes(&self) -> u64 {
        self.free.lock().values().sum::<u64>() * GRANULE
    }

    pub(super) fn lease(self: &Arc<Self>, bytes: u64) -> Result<Lease> {
        let granules = bytes.div_ceil(GRANULE).max(1);
        let mut free = self.free.lock();
        let fitting = free.iter().filter(|&(_, &length)| length >= granules);
        let Some((&start, &length)) = fitting.min_by_key(|&(_, &length)| length) else {
            let runs = || free.values().map(|length| length * GRANULE);
            let (free, largest) = (runs().sum(), runs().max().unwrap_or(0));
            return Err(Error::HeapExhausted { bytes, free, largest });
        };
        free.remove(&start);
        if length > granules {
            free.insert(start + granules, length - granules);
        }
        Ok(Lease { heap: self.clone(), start, granules })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut free = self.heap.free.lock();
        let length = self.granules + free.remove(&(self.start + self.granules)).unwrap_or(0);
        match free.range_mut(..self.start).next_back() {
            Some((start, before)) if start + *before == self.start => *before += length,
            _ => drop(free.insert(self.start, length)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_the_tightest_gap_and_joins_freed_neighbours() {
        let heap = Heap::new(8 * GRANULE);
        let [wide, first, narrow, second] =
            [3, 1, 2, 2].map(|it| heap.lease(it * GRANULE).unwrap());
        drop((wide, narrow));
        let refused = heap.lease(4 * GRANULE);
        assert!(
            matches!(refused, Err(Error::HeapExhausted { largest, .. }) if largest == 3 * GRANULE)
        );
        assert_eq!(heap.lease(GRANULE + 1).unwrap().start, 4);
        drop((first, second));
        assert_eq!(heap.lease(8 * GRANULE).unwrap().start, 0);
    }
}
