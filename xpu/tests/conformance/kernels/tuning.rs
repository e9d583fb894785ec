//! Choosing among a kernel's variants.

use xpu::kernel::{fastest, time_variants};
use xpu::prelude::*;

use crate::support::{is_child, is_emulator, on_each_device, run_in_child, step};

/// With `SLOW`, it takes the long way to the same result.
#[kernel(group_size = SIZE)]
fn stepped<const SIZE: usize, const SLOW: bool>(_row: Row, rounds: u32, value: &mut u32) {
    let mut state = 1;
    for _ in 0..if SLOW { rounds } else { 0 } {
        state = (state ^ state >> 7) * 1_664_525 + 1;
    }
    *value = if SLOW { state } else { *value };
}

type Launch = fn(&Queue, u32, &mut Buffer<u32>) -> xpu::Result<()>;

#[test]
fn the_fastest_variant_that_the_device_supports_is_kept() {
    if !is_child() {
        let cache = tempfile::tempdir().unwrap();
        return run_in_child(&[("XPU_KERNEL_CACHE", cache.path().as_os_str())]);
    }
    let all = xpu::variants!(Launch; SIZE: usize = [8192, 2], SLOW: bool = [true, false] => {
        |queue, rounds, value| stepped::launch::<SIZE, SLOW>(queue, 1, rounds, value)
    });
    on_each_device(|device| {
        let (queue, mut value) = (device.queue(), device.zeros(1)?);
        let rounds = if is_emulator(device) { 10_000 } else { 3_000_000 };
        let mut run = |launch: &Launch| launch(&queue, rounds, &mut value);
        let job = device.to_string();
        assert_eq!(fastest(&queue, &job, &all, &mut run)?.name, "SIZE = 2, SLOW = false");
        let kept = fastest(&queue, &job, &all, |_| panic!("the choice was not kept"))?;
        assert_eq!(kept.name, "SIZE = 2, SLOW = false");

        let refusal = time_variants(&queue, &all[..2], &mut run).unwrap_err().to_string();
        assert!(refusal.contains("groups of 8192 items"), "{refusal}");
        assert!(fastest(&queue, "another job", &all[..0], &mut run).is_err());
        assert_eq!(value.to_vec()?, [step(1, rounds)]);
        Ok(())
    });
}
