//! Misuse that only a launch can see is an error that says what happened.

use xpu::Error;
use xpu::prelude::*;

use super::{checked_cpu, everywhere, on_npus_too};

#[kernel]
fn gather(_item: Item, table: &[f32], index: &i32, value: &mut f32) {
    *value = table[*index];
}

pub(super) fn message(result: xpu::Result<impl std::fmt::Debug>) -> String {
    result.unwrap_err().to_string()
}

#[test]
fn a_read_out_of_bounds_is_an_error_and_the_device_goes_on() {
    on_npus_too(|device| {
        // Its own queue, so that the fault is not reported to another test.
        let (queue, table) = (device.new_queue()?, device.upload(&[1.0, 2.0, 3.0, 4.0])?);
        let run = |length: usize, bad: i32| {
            let mut indices = vec![0; 300];
            indices[277] = bad;
            let mut values = device.zeros(300)?;
            gather::launch(
                &queue,
                300,
                table.slice(..length)?,
                &device.upload(&indices)?,
                &mut values,
            )?;
            Ok(values.to_vec()?[277])
        };
        for bad in [3, -1, i32::MAX] {
            let message = message(run(3, bad));
            assert!(
                ["`gather`", "item 277", "`table`"].iter().all(|it| message.contains(it)),
                "{message}"
            );
        }
        assert!(matches!(run(0, 0), Err(Error::KernelFault { .. })));
        assert_eq!(run(3, 2)?, 3.0);
        Ok(())
    });
}

#[test]
fn a_fault_outlives_its_queue() {
    on_npus_too(|device| {
        let (table, indices) = (device.zeros(4)?, device.upload(&[9; 1000])?);
        let mut values = device.zeros(1000)?;
        let launched = gather::launch(&device.new_queue()?, 1000, &table, &indices, &mut values);
        assert!(message(launched.and_then(|()| values.to_vec())).contains("`table`"));
        Ok(())
    });
}

#[kernel]
fn gather_pair(_item: Item, table: &[f32], index: i64, pair: &mut [f32; 2]) {
    *pair = table.load::<2>(index);
}

#[test]
fn a_wide_load_out_of_bounds_is_an_error() {
    everywhere(|device| {
        let (queue, table, mut pair) = (device.new_queue()?, device.zeros(4)?, device.zeros(1)?);
        for index in [3, -1, i64::MAX] {
            let launched = gather_pair::launch(&queue, 1, &table, index, &mut pair);
            assert!(message(launched.and_then(|()| queue.finish())).contains("`table`"));
        }
        Ok(())
    });
}

#[kernel]
fn gather_near_pair(_item: Item, table: &[u32], index: u8, pair: &mut [u32; 2]) {
    *pair = table.load::<2>(index);
}

#[test]
fn a_wide_load_goes_past_the_range_of_a_narrow_index() {
    on_npus_too(|device| {
        let (table, mut pair) = (device.upload(&Vec::from_iter(0..257))?, device.zeros(1)?);
        gather_near_pair::launch(&device.queue(), 1, &table, 255, &mut pair)?;
        assert_eq!(pair.to_vec()?, [[255, 256]]);
        Ok(())
    });
}

#[kernel]
fn find_seven(_item: Item, values: &[u32], position: &mut u32) {
    while values[*position] != 7 {
        *position += 1;
    }
}

#[test]
fn a_search_past_the_end_stops_in_a_replay_too() {
    on_npus_too(|device| {
        let (queue, values, mut position) =
            (device.new_queue()?, device.upload(&[1, 2, 3])?, device.zeros(1)?);
        let search =
            queue.record_sequence(|queue| find_seven::launch(queue, 1, &values, &mut position))?;
        for _ in 0..2 {
            let outcome = search.replay((&values, &mut position)).and_then(|()| queue.finish());
            assert!(message(outcome).contains("`values`"));
        }
        Ok(())
    });
}

#[test]
fn lengths_and_devices_are_checked_at_launch() {
    on_npus_too(|device| {
        let (queue, table, indices) = (device.queue(), device.zeros(4)?, device.zeros(8)?);
        let short = message(gather::launch(&queue, 8, &table, &indices, &mut device.zeros(7)?));
        assert_eq!(short, "`value` of kernel `gather` has 7 elements where 8 are needed");
        let foreign =
            gather::launch(&queue, 8, &checked_cpu().zeros(4)?, &indices, &mut device.zeros(8)?);
        assert!(matches!(foreign, Err(Error::WrongDevice { .. })));
        let huge =
            gather::launch(&queue, [1 << 16, 1 << 16], &table, &indices, &mut device.zeros(8)?);
        assert!(message(huge).contains("65536 x 65536"));
        Ok(())
    });
}

#[kernel(group_size = 8)]
fn scatter(group: Group, to: &mut [u32], shift: u32) {
    for item in group.items() {
        to.store(group.index() * 16 + item * 2 + shift, [item, item]);
    }
}

#[test]
fn the_checked_cpu_names_the_kernel_item_and_index() -> xpu::Result<()> {
    let device = checked_cpu();
    // SAFETY: the checked device refuses every bad access.
    let run = |length, shift| unsafe {
        scatter::launch(&device.queue(), 3, &mut device.zeros(length)?, shift)
    };
    assert_eq!(
        message(run(42, 0)),
        "kernel `scatter` failed on cpu: item 5 of group 2 used index 42 of `to`, which has 42 elements"
    );
    assert!(message(run(64, 1)).contains("not aligned"));
    run(48, 0)
}

#[kernel_fn]
fn factorial(n: u32) -> u32 {
    if n < 2 { 1 } else { n * factorial(n - 1) }
}

#[kernel]
fn recurse(item: Item, value: &mut u32) {
    *value = factorial(item.index());
}

#[kernel]
fn hoard(group: Group, value: &mut [f64]) {
    let mut all = group.shared::<f64>(1 << 13);
    for item in group.items(0..1) {
        all[item] = 1.0;
        value[item] = all[item];
    }
}

#[test]
fn what_a_device_lacks_is_refused_before_compiling() {
    everywhere(|device| {
        assert!(
            message(recurse::definition().compile(device)).contains("`factorial` is recursive")
        );
        let mut info = device.info().clone();
        (info.capabilities.f64, info.capabilities.shared_memory) = (true, 32 << 10);
        assert!(
            message(hoard::definition().source(&info)).contains("65536 bytes of shared memory")
        );
        info.capabilities.f64 = false;
        assert!(message(hoard::definition().source(&info)).contains("does not support f64"));
        assert!(gather::definition().source(&info)?.text.contains("gather_kernel"));
        Ok(())
    });
}
