//! Queues, events, and the order of work between them.

use std::time::{Duration, Instant};

use xpu::Language;

use crate::support::{
    Stepper, on_each_compiler, on_each_device, on_each_device_in_child, random_words, scaled, step,
};

#[test]
fn queues_that_share_a_buffer_take_turns_unasked() {
    on_each_compiler(Language::Portable, |device| {
        let (stepper, slow) = (Stepper::new(device)?, scaled(device, 100_000) as u32);
        let (first, second) = (device.new_queue()?, device.new_queue()?);
        let values = random_words(6, 64);
        let (mut shared, mut copy) = (device.upload(&values)?, device.zeros(64)?);
        stepper.run(&first, &mut shared, slow)?;
        second.copy(&shared, &mut copy)?;
        stepper.run(&second, &mut copy, slow)?;
        second.copy(&shared, &mut copy)?;
        first.fill(&mut shared, 0)?;
        let expected: Vec<u32> = values.iter().map(|&value| step(value, slow)).collect();
        assert_eq!(copy.to_vec()?, expected);
        assert_eq!(shared.to_vec()?, [0; 64]);
        Ok(())
    });
}

#[test]
fn a_dropped_buffer_or_queue_outlives_its_work() {
    on_each_compiler(Language::Portable, |device| {
        let (stepper, slow) = (Stepper::new(device)?, scaled(device, 100_000) as u32);
        let (queue, mut result) = (device.new_queue()?, device.zeros(64)?);
        let mut temporary = device.upload(&[1; 64])?;
        stepper.run(&queue, &mut temporary, slow)?;
        queue.copy(&temporary, &mut result)?;
        drop(temporary);
        let successor = device.upload(&[2_u32; 64])?;
        drop(queue);
        assert_eq!(result.to_vec()?, [step(1, slow); 64]);
        assert_eq!(successor.to_vec()?, [2; 64]);
        Ok(())
    });
}

#[test]
fn an_event_completes_and_other_queues_can_wait_for_it() {
    on_each_device(|device| {
        let (first, second) = (device.new_queue()?, device.new_queue()?);
        let mut buffer = device.zeros::<u32>(scaled(device, 1 << 22))?;
        first.fill(&mut buffer, 3)?;
        let event = first.record()?;
        second.wait_for(&event)?;
        second.record()?.wait()?;
        assert!(event.is_complete()?);
        Ok(())
    });
}

#[test]
fn the_device_times_its_work_within_the_time_that_the_host_saw() {
    on_each_compiler(Language::Portable, |device| {
        let (stepper, queue) = (Stepper::new(device)?, device.new_queue()?);
        let (mut buffer, rounds) = (device.zeros(64)?, scaled(device, 200_000) as u32);
        let start = Instant::now();
        let time = queue.time(|| stepper.run(&queue, &mut buffer, rounds))?;
        // The rounds depend on each other, so no device does one in under a tenth of a nanosecond.
        assert!(time.as_nanos() > u128::from(rounds / 10), "{time:?}");
        assert!(time <= start.elapsed().mul_f64(1.1), "{time:?}");
        Ok(())
    });
}

#[test]
fn a_queue_that_has_used_one_half_still_waits_for_the_other() {
    on_each_compiler(Language::Portable, |device| {
        let (stepper, slow) = (Stepper::new(device)?, scaled(device, 100_000) as u32);
        let (first, second) = (device.queue(), device.new_queue()?);
        let mut buffer = device.upload(&[1; 128])?;
        for round in 1..=3 {
            stepper.run(&first, &mut buffer, 1)?;
            stepper.run(&first, buffer.slice_mut(..64)?, slow)?;
            stepper.run(&second, buffer.slice_mut(64..)?, slow)?;
            stepper.run(&first, &mut buffer, 1)?;
            assert_eq!(buffer.to_vec()?, [step(1, round * (slow + 2)); 128]);
        }
        Ok(())
    });
}

#[test]
fn two_queues_run_one_kernel_at_once_over_a_small_and_a_large_grid() {
    // Which grids the process has run before matters to PoCL.
    on_each_device_in_child(
        |device| device.info().opencl.is_some(),
        |device| {
            let (stepper, slow) = (Stepper::new(&device)?, scaled(&device, 500_000) as u32);
            let (first, second) = (device.new_queue()?, device.new_queue()?);
            let (mut small, mut large) =
                (device.zeros(64)?, device.zeros(scaled(&device, 1 << 17))?);
            stepper.run(&first, &mut small, slow)?;
            std::thread::sleep(Duration::from_millis(5));
            stepper.run(&second, &mut large, slow / 500)?;
            assert_eq!(small.to_vec()?, [step(0, slow); 64]);
            assert!(large.to_vec()? == vec![step(0, slow / 500); large.len()]);
            Ok(())
        },
    );
}
