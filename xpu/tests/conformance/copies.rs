use xpu::{Language, Pitch, Rect};

use crate::support::{Stepper, on_each_compiler, on_each_device, random_words, scaled};

#[test]
fn copies_between_views_match_those_between_slices() {
    on_each_device(|device| {
        let (queue, mut random) = (device.queue(), fastrand::Rng::with_seed(2));
        let mut expected: Vec<u8> = (0..2000).map(|_| random.u8(..)).collect();
        let mut buffer = device.upload(&expected)?;
        for _ in 0..40 {
            let length = random.usize(..500);
            let (from, to) = (random.usize(..500), random.usize(..500));
            let (low, mut high) = buffer.view_mut().split_at(1000)?;
            queue.copy(low.view().slice(from..from + length)?, high.slice_mut(to..to + length)?)?;
            expected.copy_within(from..from + length, 1000 + to);

            let fresh: Vec<u8> = (0..length).map(|_| random.u8(..)).collect();
            queue.copy(&fresh, buffer.slice_mut(to..to + length)?)?;
            expected[to..to + length].copy_from_slice(&fresh);
            assert_eq!(buffer.slice(from..)?.to_vec()?, expected[from..]);
        }
        Ok(())
    });
}

#[test]
fn large_transfers_are_whole_and_leave_the_host_free_at_once() {
    on_each_device(|device| {
        for length in [100_003, 1_300_001, 9_000_017].map(|full| scaled(device, full)) {
            let expected = random_words(3, length);
            let (mut values, mut buffer) = (expected.clone(), device.zeros::<u32>(length + 2)?);
            device.queue().copy(&values, buffer.slice_mut(1..=length)?)?;
            values.fill(0);
            let all = buffer.to_vec()?;
            assert!(all[1..=length] == expected && all[0] == 0 && all[length + 1] == 0);
        }
        Ok(())
    });
}

fn copy_box(from: &[u32], to: &mut [u32], rect: Rect) {
    for layer in 0..rect.depth {
        for row in 0..rect.height {
            let start = |pitch: Pitch| layer * pitch.layer + row * pitch.row;
            to[start(rect.to)..][..rect.width]
                .copy_from_slice(&from[start(rect.from)..][..rect.width]);
        }
    }
}

#[test]
fn boxes_copy_in_every_direction() {
    on_each_device(|device| {
        let (queue, mut random) = (device.queue(), fastrand::Rng::with_seed(4));
        for case in 0..24 {
            let [width, height, depth] = [12, 6, 4].map(|most| random.usize(1..most));
            let mut side = || {
                let row = width + random.usize(..5);
                let pitch = Pitch { row, layer: row * (height + random.usize(..3)) };
                let offset = random.usize(..30);
                // The memory ends with the box's last element.
                (pitch, offset, offset + (depth - 1) * pitch.layer + (height - 1) * row + width)
            };
            let ((from, from_offset, from_length), (to, to_offset, to_length)) = (side(), side());
            let rect = Rect { width, height, depth, from, to };
            let (source, target) =
                (random_words(case, from_length), random_words(!case, to_length));
            let mut expected = target.clone();
            copy_box(&source[from_offset..], &mut expected[to_offset..], rect);
            let on_device = device.upload(&source)?;

            let mut uploaded = device.upload(&target)?;
            queue.copy_rect(&source[from_offset..], uploaded.slice_mut(to_offset..)?, rect)?;
            assert_eq!(uploaded.to_vec()?, expected, "upload of {rect:?}");

            let mut downloaded = target.clone();
            queue.copy_rect(on_device.slice(from_offset..)?, &mut downloaded[to_offset..], rect)?;
            assert_eq!(downloaded, expected, "download of {rect:?}");

            let mut copied = device.upload(&target)?;
            queue.copy_rect(
                on_device.slice(from_offset..)?,
                copied.slice_mut(to_offset..)?,
                rect,
            )?;
            assert_eq!(copied.to_vec()?, expected, "copy of {rect:?}");

            let mut both = device.upload(&[source, target].concat())?;
            let (low, high) = both.view_mut().split_at(from_length)?;
            queue.copy_rect(
                low.view().slice(from_offset..)?,
                high.into_slice(to_offset..)?,
                rect,
            )?;
            assert_eq!(both.slice(from_length..)?.to_vec()?, expected, "{rect:?} in one buffer");
        }
        Ok(())
    });
}

#[test]
fn buffers_copy_between_any_two_devices() {
    let values = random_words(5, 5000);
    on_each_device(|from| {
        for to in xpu::testing::devices() {
            let mut target = to.zeros(values.len())?;
            from.upload(&values)?.view().copy_to(&mut target)?;
            assert_eq!(target.to_vec()?, values, "to {to}");
        }
        Ok(())
    });
}

#[test]
fn pinned_buffers_are_slices_that_copy_both_ways() {
    on_each_device(|device| {
        let values = random_words(10, scaled(device, 3_000_000));
        let (mut pinned, mut buffer) = (device.pinned(values.len())?, device.zeros(values.len())?);
        assert!(pinned.iter().all(|&value| value == 0));
        pinned.copy_from_slice(&values);
        device.queue().copy(&pinned, &mut buffer)?;
        // A copy that had not finished would take these zeros.
        pinned.iter_mut().rev().for_each(|value| *value = 0);
        device.queue().copy(&buffer, &mut pinned)?;
        assert!(pinned[..] == values);
        Ok(())
    });
}

#[test]
fn many_small_uploads_behind_a_slow_kernel_each_keep_their_bytes() {
    on_each_compiler(Language::Portable, |device| {
        let (queue, expected) = (device.new_queue()?, random_words(11, scaled(device, 400_000)));
        let (mut busy, mut buffer) = (device.zeros(1)?, device.zeros(expected.len())?);
        Stepper::new(device)?.run(&queue, &mut busy, scaled(device, 200_000) as u32)?;
        let mut reused = Vec::new();
        for (index, part) in expected.chunks(777).enumerate() {
            part.clone_into(&mut reused);
            queue.copy(&reused, buffer.slice_mut(index * 777..index * 777 + part.len())?)?;
        }
        assert!(buffer.to_vec()? == expected);
        Ok(())
    });
}
