use xpu::{Backend, Buffer, Error, Language, Loans, Rect, primitives};

use crate::support::{Stepper, on_each_compiler, on_each_device, random_words, scaled, step};

#[test]
fn recorded_fills_and_copies_run_at_each_replay_and_not_before() {
    on_each_device(|device| {
        let (mut input, mut output) = (device.zeros::<u64>(4)?, device.upload(&[9_u64; 8])?);
        let sequence = device.new_queue()?.record_sequence(|queue| {
            queue.fill(output.slice_mut(..7)?, 1 << 40)?;
            queue.copy_rect(&input, &mut output, Rect::rows(2, 2, 2, 3))?;
            queue.copy(input.slice(..1)?, output.slice_mut(6..7)?)
        })?;
        assert_eq!(output.to_vec()?, [9; 8]);
        assert_eq!(
            sequence.is_graph(),
            matches!(device.info().backend, Backend::Cuda | Backend::Hip)
        );
        for first in [10, 20] {
            device.queue().copy(&[first, 1, 2, 3], &mut input)?;
            sequence.replay((&mut output, &input))?;
            assert_eq!(output.to_vec()?, [first, 1, 1 << 40, 2, 3, 1 << 40, first, 9]);
        }
        Ok(())
    });
}

#[test]
fn recorded_launches_keep_their_scalars_and_their_order() {
    on_each_compiler(Language::Portable, |device| {
        let mut expected = random_words(9, 100);
        let (stepper, mut buffer) = (Stepper::new(device)?, device.upload(&expected)?);
        let sequence = device.queue().record_sequence(|queue| {
            (0..20)
                .try_for_each(|start| stepper.run(queue, buffer.slice_mut(start..)?, start as u32))
        })?;
        drop(stepper);
        for _ in 0..3 {
            sequence.replay(&mut buffer)?;
            for start in 0..20 {
                expected[start..].iter_mut().for_each(|value| *value = step(*value, start as u32));
            }
        }
        drop(sequence);
        assert_eq!(buffer.to_vec()?, expected);
        Ok(())
    });
}

#[test]
fn a_replay_needs_the_recorded_buffers_and_the_right_to_write() {
    on_each_device(|device| {
        let (mut buffer, mut other) = (device.zeros::<u32>(8)?, device.zeros::<u32>(8)?);
        let sequence = device.queue().record_sequence(|queue| queue.fill(&mut buffer, 1))?;
        assert!(sequence.replay(&mut other).is_err());
        assert!(sequence.replay(&buffer).is_err());
        assert!(sequence.replay(buffer.slice_mut(..7)?).is_err());
        assert_eq!(buffer.to_vec()?, [0; 8]);
        sequence.replay(buffer.view_mut().split_at(3)?)?;
        assert_eq!(buffer.to_vec()?, [1; 8]);
        Ok(())
    });
}

#[test]
fn host_slices_waits_and_late_commands_are_not_recorded() {
    on_each_device(|device| {
        let (mut buffer, mut escaped) = (device.zeros::<u32>(2)?, None);
        let sequence = device.queue().record_sequence(|queue| {
            assert!(queue.copy(&[1, 2], &mut buffer).is_err());
            assert!(queue.finish().is_err() && queue.record().is_err());
            escaped = Some(queue.clone());
            Ok::<(), Error>(())
        })?;
        assert!(escaped.unwrap().fill(&mut buffer, 1).is_err());
        assert!(sequence.is_empty());
        sequence.replay(&buffer)
    });
}

#[test]
fn a_kept_clone_of_the_queue_records_too() {
    on_each_device(|device| {
        let mut buffer = device.zeros::<u32>(2)?;
        let kept = device.queue();
        let sequence = device.queue().record_sequence(|_| kept.fill(&mut buffer, 7))?;
        assert_eq!(buffer.to_vec()?, [0, 0]);
        sequence.replay(&mut buffer)?;
        assert_eq!(buffer.to_vec()?, [7, 7]);
        Ok(())
    });
}

#[track_caller]
fn assert_refused<T, E: std::fmt::Display>(outcome: Result<T, E>) {
    let message = outcome.err().expect("it ran during a recording").to_string();
    assert!(message.contains("a sequence cannot hold"), "{message}");
}

#[test]
fn what_would_run_only_once_is_refused() {
    on_each_device(|device| {
        let mut buffer = device.zeros::<u32>(2)?;
        let mut total = device.zeros::<u32>(1)?;
        let other = device.new_queue()?;
        let event = other.record()?;
        let earlier = device.queue().record_sequence(|queue| queue.fill(&mut buffer, 1))?;
        device.queue().record_sequence(|queue| {
            assert_refused(other.fill(&mut buffer, 2));
            assert_refused(primitives::sum(&other, &buffer, &mut total));
            assert_refused(buffer.to_vec());
            assert_refused(buffer.view().copy_to(&mut [0; 2]));
            assert_refused(device.queue().finish());
            assert_refused(event.wait());
            assert_refused(earlier.replay(&mut buffer));
            assert_refused(queue.record_sequence(|_| Ok::<(), Error>(())));
            Ok::<(), Error>(())
        })?;
        assert_eq!(buffer.to_vec()?, [0, 0]);
        Ok(())
    });
}

#[test]
#[cfg(all(feature = "pim", feature = "collectives"))]
fn pim_operations_and_collectives_are_refused() -> Result<(), Box<dyn std::error::Error>> {
    let pim = xpu::pim::Pim::new(&xpu::open("pim-emu")?)?;
    let world = xpu::collectives::Communicator::threads(1)?.remove(0);
    let input = pim.device().upload(&[xpu::f16::ONE; 16])?;
    let mut output = pim.device().zeros::<xpu::f16>(16)?;
    pim.device().queue().record_sequence(|_| {
        assert_refused(pim.add(&input, &input, &mut output));
        assert_refused(world.allreduce(&input, &mut output, xpu::collectives::Reduction::Sum));
        assert_refused(world.send(&input, 0, 0));
        assert_refused(world.recv(&mut output, 0, 0));
        assert_refused(world.start(|world| world.barrier()));
        Ok::<(), Error>(())
    })?;
    assert_eq!(output.to_vec()?, [xpu::f16::ZERO; 16]);
    Ok(())
}

#[test]
fn another_thread_records_through_the_given_queue_and_is_refused_a_private_one() {
    on_each_device(|device| {
        let mut buffer = device.zeros::<u32>(2)?;
        let private = device.new_queue()?;
        let sequence = private.record_sequence(|given| {
            let other_thread = || {
                let refusal = private.fill(&mut buffer, 1).unwrap_err().to_string();
                assert!(refusal.contains("another thread is recording"), "{refusal}");
                given.fill(&mut buffer, 2)
            };
            std::thread::scope(|scope| scope.spawn(other_thread).join().unwrap())
        })?;
        sequence.replay(&mut buffer)?;
        assert_eq!(buffer.to_vec()?, [2, 2]);
        Ok(())
    });
}

#[test]
fn another_threads_work_on_the_default_queue_is_never_left_out_in_silence() {
    fn elsewhere<T: Send>(work: impl FnOnce() -> T + Send) -> T {
        std::thread::scope(|scope| scope.spawn(work).join().unwrap())
    }
    on_each_device(|device| {
        let shared = device.queue();
        let (mut first, mut second) = (device.zeros::<u32>(2)?, device.zeros::<u32>(2)?);
        let half_recorded = shared.record_sequence(|given| {
            elsewhere(|| shared.fill(&mut first, 1))?;
            given.copy(&first, &mut second)
        });
        assert!(half_recorded.unwrap_err().to_string().contains("ran once"));

        let empty = shared.record_sequence(|_| {
            elsewhere(|| primitives::exclusive_sum(&shared, &first, &mut second))
        })?;
        assert!(empty.replay((&first, &mut second)).unwrap_err().to_string().contains("ran once"));

        // A new buffer, another buffer and a shared input are no part of the sequence's work.
        let mut unrelated = device.zeros::<u32>(2)?;
        let sound = shared.record_sequence(|given| {
            elsewhere(|| shared.copy(&first, &mut unrelated))?;
            let made = elsewhere(|| device.upload(&[7_u32]))?;
            given.copy(&first, &mut second)?;
            given.copy(&made, second.slice_mut(1..)?)
        })?;
        sound.replay((&first, &mut second))?;
        assert_eq!((second.to_vec()?, unrelated.to_vec()?), (vec![1, 7], vec![1, 1]));
        Ok(())
    });
}

#[test]
fn a_panic_ends_the_recording() {
    on_each_device(|device| {
        let record = || device.queue().record_sequence::<Error>(|_| panic!("on purpose"));
        assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(record)).is_err());
        assert_eq!(device.upload(&[4])?.to_vec()?, [4]);
        Ok(())
    });
}

#[test]
fn a_temporary_starts_each_replay_as_it_was_made() {
    on_each_device(|device| {
        let mut seen = device.zeros::<u32>(4)?;
        let sequence = device.queue().record_sequence(|queue| {
            for (at, mut temporary) in [(0, device.zeros(2)?), (2, device.upload(&[5, 6])?)] {
                queue.copy(&temporary, seen.slice_mut(at..at + 2)?)?;
                queue.fill(&mut temporary, 9)?;
            }
            Ok::<(), Error>(())
        })?;
        for _ in 0..2 {
            sequence.replay(&mut seen)?;
            assert_eq!(seen.to_vec()?, [0, 0, 5, 6]);
        }
        Ok(())
    });
}

#[test]
fn the_primitives_replay_on_new_values() {
    on_each_device(|device| {
        let count = scaled(device, 70_000);
        let mut keys = device.zeros::<u32>(count)?;
        let mut sums = device.zeros::<u32>(count)?;
        let mut total = device.zeros::<u32>(1)?;
        let mut counts = device.zeros::<u32>(1000)?;
        let sequence = device.queue().record_sequence(|queue| {
            primitives::sort(queue, &mut keys)?;
            primitives::inclusive_sum(queue, &keys, &mut sums)?;
            primitives::sum(queue, &keys, &mut total)?;
            primitives::histogram(queue, &keys, &mut counts)
        })?;
        for seed in 0..2 {
            let mut values: Vec<_> = random_words(seed, count).iter().map(|it| it % 1000).collect();
            device.queue().copy(&values, &mut keys)?;
            sequence.replay([&mut keys, &mut sums, &mut total, &mut counts])?;
            values.sort();
            assert!(keys.to_vec()? == values);
            assert_eq!(total.to_vec()?, [values.iter().sum::<u32>()]);
            assert_eq!(sums.slice(count - 1..)?.to_vec()?, total.to_vec()?);
            assert_eq!(counts.to_vec()?[0] as usize, values.partition_point(|&it| it == 0));
        }
        Ok(())
    });
}

#[test]
fn the_calls_of_a_recording_share_their_scratch_memory() -> xpu::Result<()> {
    let device = xpu::backends::cpu::open(xpu::backends::cpu::CpuOptions::from_environment()?)?;
    let mut keys = device.zeros::<u32>(1 << 16)?;
    let _sequence = (device.queue())
        .record_sequence(|queue| (0..20).try_for_each(|_| primitives::sort(queue, &mut keys)))?;
    assert!(device.statistics().memory_in_use < 3 * 4 * (1 << 16));
    Ok(())
}

#[test]
fn two_hundred_buffers_are_lent_as_they_are_kept() {
    on_each_device(|device| {
        let buffers: xpu::Result<Vec<Buffer<u32>>> = (0..200).map(|_| device.zeros(1)).collect();
        let mut buffers = buffers?;
        let sequence = device.queue().record_sequence(|queue| {
            buffers.iter_mut().zip(0..).try_for_each(|(buffer, value)| queue.fill(buffer, value))
        })?;
        assert!(sequence.replay(&mut buffers[1..]).is_err() && sequence.replay(&buffers).is_err());
        sequence.replay(&mut buffers)?;
        let mut loans: Loans = buffers.iter_mut().rev().collect();
        (0..2).try_for_each(|_| sequence.replay(&mut loans))?;
        drop(loans);
        assert_eq!(buffers[199].to_vec()?, [199]);
        Ok(())
    });
}
