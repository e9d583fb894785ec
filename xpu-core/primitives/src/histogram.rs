use xpu_core::kernel::{Group, Integer, PerDevice};
use xpu_core::{Queue, Result, View, ViewMut, kernel};

use super::Shares;

/// The first bins, which each group counts in shared memory.
const LOCAL_BINS: PerDevice = PerDevice::new(16_384, 2048);
/// The values that an item loads before it counts them, so that the loads overlap.
const BATCH: PerDevice = PerDevice::new(1, 8);
const TILE: PerDevice = PerDevice::new(65_536, 8192);

#[kernel]
fn count_shares<T: Integer>(group: Group, values: &[T], counts: &mut [u32], length: u32) {
    let mut local = group.shared::<u32>(LOCAL_BINS);
    let local_bins = LOCAL_BINS.min(counts.len());
    for bin in group.items(0..local_bins) {
        local[bin] = 0;
    }
    group.barrier();
    let first = group.index() * length;
    let count = length.min(values.len() - first);
    let apart = count.div_ceil(BATCH * group.size()) * group.size();
    for i in group.items(0..apart.min(count)) {
        let mut bins = [0u64; BATCH];
        #[unroll]
        for k in 0..BATCH {
            let at = i + k * apart;
            bins[k] = if k == 0 || at < count { values[first + at] as u64 } else { u64::MAX };
        }
        #[unroll]
        for k in 0..BATCH {
            if bins[k] < local_bins as u64 {
                local[bins[k] as u32].atomic_add(1);
            } else if bins[k] < counts.len() as u64 {
                counts[bins[k] as u32].atomic_add(1);
            }
        }
    }
    group.barrier();
    for bin in group.items(0..local_bins) {
        if local[bin] > 0 {
            counts[bin].atomic_add(local[bin]);
        }
    }
}

/// Sets `counts[v]` to the number of `values` that equal `v`. Values with no such bin are not counted.
pub fn histogram<'a, T: Integer>(
    queue: &Queue,
    values: impl Into<View<'a, T>>,
    counts: impl Into<ViewMut<'a, u32>>,
) -> Result<()> {
    let (values, mut counts) = (values.into(), counts.into());
    let shares = Shares::new(queue.device(), values.len(), TILE.on(queue.device()));
    queue.fill(&mut counts, 0)?;
    // SAFETY: the shares partition the values, every bin is tested, and all counting is atomic.
    unsafe { count_shares::launch(queue, shares.groups, values, counts, shares.length) }
}
