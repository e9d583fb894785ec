//! Keeps the memory of dropped buffers for the next ones, since drivers allocate slowly and free
//! by waiting for the whole device.

use std::collections::VecDeque;

use parking_lot::Mutex;

use crate::allocation::Block;
use crate::backend::DeviceBackend;
use crate::{DeviceInfo, DeviceKind, Error, Result};

/// Few enough to search one by one.
const MAX_BLOCKS: usize = 256;

/// Below this the host's own allocator is faster; above it, it faults in every page anew.
const MIN_HOST_BYTES: usize = 128 << 10;

pub(crate) struct Allocator {
    state: Mutex<State>,
    min_bytes: usize,
    max_cached: u64,
}

#[derive(Default)]
struct State {
    /// The longest unused first.
    blocks: VecDeque<Block>,
    cached: u64,
    in_use: u64,
}

fn size(block: &Block) -> u64 {
    block.bytes.unwrap_or(0) as u64
}

impl Allocator {
    pub(crate) fn new(info: &DeviceInfo, is_host: bool) -> Result<Self> {
        let default = match info.kind {
            // A checker sees an overrun only in memory of the exact size.
            DeviceKind::Emulator => 0,
            // The host does not tell when others need its memory.
            DeviceKind::Cpu => (info.memory / 16).min(1 << 30),
            _ => info.memory / 4,
        };
        Ok(Self {
            state: Mutex::default(),
            min_bytes: if is_host { MIN_HOST_BYTES } else { 0 },
            max_cached: limit_from_environment()?.unwrap_or(default),
        })
    }

    /// A block of at least `bytes`.
    pub(crate) fn take(
        &self,
        backend: &dyn DeviceBackend,
        info: &DeviceInfo,
        bytes: usize,
    ) -> Result<Block> {
        let (wanted, mut state) = (bytes as u64, self.state.lock());
        if let Some(block) = state.take_best_fit(wanted) {
            return Ok(block);
        }
        // Drivers that allocate lazily would fail later, in some other call, or be killed.
        let exceeds = |held: u64| info.memory > 0 && held + wanted > info.memory;
        if exceeds(state.in_use) {
            return Err(Error::OutOfMemory { device: info.selector, bytes });
        }
        let (cached, is_full) = (state.cached, exceeds(state.in_use + state.cached));
        state.in_use += wanted;
        drop(state);
        let is_scarce =
            || backend.available_memory().is_some_and(|it| it < wanted + info.memory / 8);
        if is_full || cached > info.memory / 256 && is_scarce() {
            self.release();
        }
        let memory = match backend.allocate(bytes) {
            Err(Error::OutOfMemory { .. }) if self.release() > 0 => backend.allocate(bytes),
            outcome => outcome,
        };
        let memory = memory.inspect_err(|_| self.state.lock().in_use -= wanted)?;
        Ok(Block::new(memory, Some(bytes)))
    }

    /// Keeps `block`, or frees it once its work is done.
    pub(crate) fn give_back(&self, block: Block) {
        let Some(bytes) = block.bytes else { return };
        // Declared before the lock, so that they are freed, which may wait, after it.
        let mut evicted = Vec::new();
        let mut state = self.state.lock();
        state.in_use -= size(&block);
        if bytes < self.min_bytes || size(&block) > self.max_cached {
            return;
        }
        state.cached += size(&block);
        state.blocks.push_back(block);
        while (state.cached > self.max_cached || state.blocks.len() > MAX_BLOCKS)
            && let Some(oldest) = state.blocks.pop_front()
        {
            state.cached -= size(&oldest);
            evicted.push(oldest);
        }
    }

    /// Frees every block that is kept, and gives their bytes.
    pub(crate) fn release(&self) -> u64 {
        let mut state = self.state.lock();
        let (blocks, bytes) =
            (std::mem::take(&mut state.blocks), std::mem::take(&mut state.cached));
        drop(state);
        drop(blocks);
        bytes
    }

    /// The bytes in use, and those kept.
    pub(crate) fn usage(&self) -> (u64, u64) {
        let state = self.state.lock();
        (state.in_use, state.cached)
    }
}

impl State {
    /// The smallest block that wastes at most a quarter; of equal ones, the last used.
    fn take_best_fit(&mut self, bytes: u64) -> Option<Block> {
        let sizes = self.blocks.iter().map(size).enumerate().rev();
        let fitting = sizes.filter(|(_, size)| (bytes..=bytes + bytes / 4).contains(size));
        let (index, size) = fitting.min_by_key(|&(_, size)| size)?;
        self.cached -= size;
        self.in_use += size;
        self.blocks.remove(index)
    }
}

fn limit_from_environment() -> Result<Option<u64>> {
    let name = "XPU_MEMORY_CACHE_MB";
    let value = std::env::var_os(name).unwrap_or_default().to_string_lossy().trim().to_owned();
    match value.parse::<u32>() {
        Ok(megabytes) => Ok(Some(u64::from(megabytes) << 20)),
        Err(_) if value.is_empty() => Ok(None),
        Err(_) => Err(Error::Setting { name, value, expected: "a number of MiB".to_owned() }),
    }
}

#[cfg(test)]
mod tests {
    use crate::host::HostDevice;
    use crate::{Backend, Device, DeviceInfo, Error};

    const MIB: usize = 1 << 20;

    fn device_of_64_mib() -> Device {
        let info = DeviceInfo::in_host_memory(Backend::Cpu, "small");
        let info = DeviceInfo { memory: 64 << 20, ..info };
        Device::new(info, HostDevice::without_kernels(Backend::Cpu)).unwrap()
    }

    fn usage(device: &Device) -> [usize; 2] {
        let statistics = device.statistics();
        [statistics.memory_in_use, statistics.memory_cached].map(|bytes| bytes as usize)
    }

    #[test]
    fn a_block_is_reused_for_a_size_near_its_own() {
        let device = device_of_64_mib();
        drop(device.zeros::<u8>(MIB).unwrap());
        let far = device.zeros::<u8>(MIB / 2).unwrap();
        assert_eq!(usage(&device), [MIB / 2, MIB]);
        let near = device.zeros::<u8>(MIB - 1000).unwrap();
        assert_eq!(usage(&device), [MIB + MIB / 2, 0]);
        drop((far, near));
        assert_eq!(device.release_cached_memory() as usize, MIB + MIB / 2);
    }

    #[test]
    fn the_cache_is_bounded_and_gives_way_under_pressure() {
        let device = device_of_64_mib();
        drop([0; 10].map(|_| device.zeros::<u8>(MIB).unwrap()));
        assert_eq!(usage(&device), [0, 4 * MIB]);
        let large = device.zeros::<u8>(62 * MIB).unwrap();
        assert_eq!(usage(&device), [62 * MIB, 0]);
        assert!(matches!(device.zeros::<u8>(3 * MIB), Err(Error::OutOfMemory { .. })));
        drop(large);
        assert!(device.zeros::<u8>(3 * MIB).is_ok());
    }
}
