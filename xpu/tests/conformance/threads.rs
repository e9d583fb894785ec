//! One device and one queue in many threads, and memory over a long run.

use std::thread;

use xpu::prelude::*;

use crate::support::{is_emulator, on_each_device, on_each_device_in_child};

const THREADS: usize = 8;

#[kernel]
fn add(item: Item, amount: u32, value: &mut u32) {
    *value += amount + item.index();
}

fn in_threads(work: impl Fn(usize) -> xpu::Result<()> + Sync) -> xpu::Result<()> {
    let work = &work;
    thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS).map(|index| scope.spawn(move || work(index))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}

#[test]
fn threads_share_a_device_its_queue_and_its_buffers() {
    on_each_device(|device| {
        // Oclgrind takes one thread at a time.
        if is_emulator(device) {
            return Ok(());
        }
        let shared = device.upload(&[1000_u32; 300])?;
        in_threads(|thread| {
            for round in 0..40 {
                let queue = if round % 2 == 0 { device.queue() } else { device.new_queue()? };
                let (amount, mut own) = ((thread * 40 + round) as u32, device.zeros(300)?);
                queue.copy(&shared, &mut own)?;
                let sequence =
                    queue.record_sequence(|queue| add::launch(queue, 300, amount, &mut own))?;
                sequence.replay(&mut own)?;
                add::launch(&device.queue(), 300, 0, &mut own)?;
                assert!(
                    own.to_vec()?.into_iter().eq((0..300).map(|index| 1000 + amount + 2 * index))
                );
            }
            Ok(())
        })
    });
}

/// What xpu and the driver have allocated and not freed. The resident size would also count what
/// the allocator keeps from the busiest moment.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn heap_bytes() -> u64 {
    // SAFETY: it only reads the allocator's counters.
    let heap = unsafe { libc::mallinfo() };
    u64::from(heap.uordblks as u32) + u64::from(heap.hblkhd as u32)
}

#[test]
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn a_hundred_thousand_cycles_leave_memory_flat() {
    on_each_device_in_child(
        |device| !is_emulator(device),
        |device| {
            let cycles = |count: usize| {
                in_threads(|thread| {
                    let queue =
                        if thread % 2 == 0 { device.queue() } else { device.new_queue()? };
                    let mut random = fastrand::Rng::with_seed(thread as u64);
                    for _ in 0..count / THREADS {
                        let mut buffer = device.zeros(random.usize(1..2000))?;
                        add::launch(&queue, buffer.len(), 1, &mut buffer)?;
                    }
                    queue.finish()
                })?;
                device.queue().finish().map(|()| heap_bytes())
            };
            let (warm, after) = (cycles(10_000)?, cycles(100_000)?);
            let statistics = device.statistics();
            println!("{device}: {warm} bytes on the heap, then {after}; {statistics:?}");
            // Leaking the smallest allocation in each cycle would exceed this.
            assert!(after < warm + (2 << 20), "{warm} bytes on the heap, then {after}");
            assert!(
                statistics.memory_in_use == 0 && statistics.memory_cached < 2 << 20,
                "{statistics:?}"
            );
            Ok(())
        },
    );
}
