use xpu::{Backend, Error, Language, Rect};

use crate::support::{Stepper, on_each_compiler, on_each_device, random_words, step};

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
