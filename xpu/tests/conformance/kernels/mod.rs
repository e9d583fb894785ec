//! `#[kernel]` means the same on every device.

mod abstraction;
mod atomics;
mod casts;
mod faults;
mod groups;
mod helpers;
mod hygiene;
mod integers;
mod language;
mod launch_shared;
mod maths;
mod messages;
mod misuse;
mod numbers;
mod padding;
mod passes;
mod races;
mod random;
mod rows;
mod rustc;
mod strided;
mod subgroups;
mod tiles;
mod tuning;
mod writable_views;

use std::sync::LazyLock;

use xpu::backends::cpu::{self, CpuOptions};
use xpu::host::InstructionSet;
use xpu::{Architecture, Device, Pod};

/// Runs `check` on every device, and on each other copy of the bodies that this CPU can run.
fn everywhere(check: impl Fn(&Device) -> xpu::Result<()>) {
    static OTHER_CPUS: LazyLock<Vec<Device>> = LazyLock::new(|| {
        let sets = [InstructionSet::Baseline, InstructionSet::Avx2].into_iter();
        let sets = sets.filter(|set| set.is_available());
        let options =
            sets.map(|instruction_set| CpuOptions { instruction_set, ..Default::default() });
        options.map(|options| cpu::open(options).unwrap()).chain([checked_cpu()]).collect()
    });
    crate::support::on_each_device(&check);
    for device in OTHER_CPUS.iter() {
        println!("on the CPU with {:?}", device.capabilities().architecture);
        check(device).unwrap_or_else(|error| panic!("{error}"));
    }
}

/// The same, and on both NPU emulators, for kernels that keep to what an NPU takes.
fn on_npus_too(check: impl Fn(&Device) -> xpu::Result<()>) {
    everywhere(&check);
    on_npus(check);
}

fn on_npus(check: impl Fn(&Device) -> xpu::Result<()>) {
    static NPUS: LazyLock<Vec<Device>> = LazyLock::new(|| {
        let names = ["npu-emu", "npu2-emu"].into_iter().filter(|_| cfg!(feature = "npu"));
        names.map(|name| xpu::open(name).unwrap()).collect()
    });
    for device in NPUS.iter().filter(|_| xpu::Registry::selector_from_environment().is_none()) {
        println!("on {device}");
        check(device).unwrap_or_else(|error| panic!("{error}"));
    }
}

fn is_npu(device: &Device) -> bool {
    matches!(device.capabilities().architecture, Architecture::Aie2 | Architecture::Aie2p)
}

fn has_f64(device: &Device) -> bool {
    if !device.capabilities().f64 && !is_npu(device) {
        xpu::testing::skip("f64", format!("{device} has none"));
    }
    device.capabilities().f64
}

fn checked_cpu() -> Device {
    cpu::open(CpuOptions { checked: true, ..Default::default() }).unwrap()
}

/// Seeded values of any bits, with many that are small, at a limit or near a power of two.
fn awkward_bits<T: Pod>(seed: u64, count: usize) -> Vec<T> {
    let (mut random, width) = (fastrand::Rng::with_seed(seed), size_of::<T>() as u32 * 8);
    let value = |_| {
        let nudge = random.i64(-2..=2) as u64;
        let bits = match random.u8(..5) {
            0 => nudge,
            1 => (1u64 << (width - 1)).wrapping_add(nudge),
            2 => (1u64 << random.u32(..width)).wrapping_add(nudge),
            _ => random.u64(..),
        };
        xpu::bytemuck::pod_read_unaligned(&bits.to_le_bytes()[..size_of::<T>()])
    };
    (0..count).map(value).collect()
}
