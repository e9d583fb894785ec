//! Safe kernels that own a row of each output, and reduce over it.

use xpu::prelude::*;

use super::everywhere;

use super::on_npus_too;
use crate::support::random_words;

#[kernel]
fn softmax(row: Row, logits: &[f32], probabilities: &mut [f32], likeliest: &mut u32) {
    let x = row.of(logits);
    let top = row.items(0..x.len()).map(|i| x[i]).max();
    *likeliest = row.items(0..x.len()).filter(|&i| x[i] == top).min();
    let mut total = row.per_item(0.0);
    for i in row.items(0..x.len()) {
        probabilities[i] = (x[i] - top).exp();
        total += probabilities[i];
    }
    let scale = row.sum(total).recip();
    for i in row.items(0..probabilities.len()) {
        probabilities[i] *= scale;
    }
}

#[test]
fn rows_reduce_and_write_their_own_parts() {
    on_npus_too(|device| {
        for (rows, width) in [(1, 1), (5, 37), (3, 700)] {
            let logits: Vec<_> =
                random_words(12, rows * width).iter().map(|it| (it % 90) as f32 - 200.0).collect();
            let (mut probabilities, mut likeliest) =
                (device.zeros(logits.len())?, device.zeros(rows)?);
            softmax::launch(
                &device.queue(),
                rows,
                &device.upload(&logits)?,
                &mut probabilities,
                &mut likeliest,
            )?;
            let (probabilities, likeliest) = (probabilities.to_vec()?, likeliest.to_vec()?);
            for (row, x) in logits.chunks(width).enumerate() {
                let top = x.iter().copied().fold(f32::MIN, f32::max);
                assert_eq!(x.iter().position(|it| *it == top), Some(likeliest[row] as usize));
                let weight = |it: &f32| f64::from(it - top).exp();
                let total: f64 = x.iter().map(weight).sum();
                for (it, found) in x.iter().zip(&probabilities[row * width..]) {
                    assert!((weight(it) / total - f64::from(*found)).abs() < 1e-6);
                }
            }
        }
        Ok(())
    });
}

/// Each block deals an element to another item than the block before it did.
#[kernel(group_size = 32)]
fn count_turns(row: Row, turns: &mut [u32], total: &mut u32) {
    for start in 0..3 {
        for i in row.items(start..turns.len()) {
            turns[i] += row.index() + 1;
        }
        *total += *total + 1;
    }
}

#[test]
fn blocks_over_one_output_run_in_order() {
    on_npus_too(|device| {
        let (mut turns, mut totals) = (device.zeros(2 * 70)?, device.upload(&[0, 1])?);
        count_turns::launch(&device.queue(), 2, &mut turns, &mut totals)?;
        let expected = (0..140).map(|i| (i / 70 + 1) * (i % 70 + 1).min(3));
        assert_eq!(turns.to_vec()?, expected.collect::<Vec<_>>());
        assert_eq!(totals.to_vec()?, [7, 15]);
        Ok(())
    });
}

#[kernel(group_size = 32)]
fn sparse_product(
    row: Row,
    starts: &[u32],
    columns: &[u32],
    values: &[i32],
    x: &[i32],
    y: &mut i32,
) {
    let (start, end) = (starts[row.index()], starts[row.index() + 1]);
    *y = row.items(start..end).map(|k| values[k] * x[columns[k]]).sum();
}

/// Only one item meets the end, inside a loop that the others wait in.
#[kernel(group_size = 32)]
fn search_together(row: Row, values: &[u32], found: &mut u32) {
    let mut first = 0;
    while row.items(first..first + 32).map(|i| values[i]).max() == 0 {
        first += 1;
    }
    *found = first;
}

#[test]
fn bad_indices_and_uneven_rows_are_errors() {
    on_npus_too(|device| {
        let queue = device.new_queue()?;
        let message = |launched: xpu::Result<()>| {
            launched.and_then(|()| queue.finish()).unwrap_err().to_string()
        };
        let (starts, values) = (device.upload(&[0, 2, 2, 3])?, device.upload(&[2, 3, 4])?);
        let (x, mut y) = (device.upload(&[10, 100])?, device.upload(&[-1; 3])?);
        sparse_product::launch(
            &queue,
            3,
            &starts,
            &device.upload(&[0, 1, 1])?,
            &values,
            &x,
            &mut y,
        )?;
        assert_eq!(y.to_vec()?, [320, 0, 400]);
        let bad = message(sparse_product::launch(
            &queue,
            3,
            &starts,
            &device.upload(&[0, 1, 2])?,
            &values,
            &x,
            &mut y,
        ));
        assert!(bad.contains("row 2") && bad.contains("`x`"), "{bad}");

        let (zeros, mut found) = (device.zeros(40)?, device.zeros(2)?);
        assert!(
            message(search_together::launch(&queue, 2, &zeros, &mut found)).contains("`values`")
        );

        let run = |logits, outputs| {
            softmax::launch(
                &queue,
                2,
                &device.zeros(logits)?,
                &mut device.zeros(outputs)?,
                &mut device.zeros(2)?,
            )
        };
        assert!(message(run(6, 7)).contains("7 elements, which do not make 2 equal rows"));
        assert!(
            message(run(7, 6)).contains("`logits` has 7 elements, which do not make 2 equal rows")
        );
        assert!(message(run(8, 6)).contains("`probabilities`"));
        Ok(())
    });
}

#[kernel_struct(wide)]
struct Four {
    at: [u32; 4],
}

#[kernel(group_size = 32, resident_groups = 4)]
fn reverse_fours(row: Row, fours: &[Four], reversed: &mut [Four]) {
    let fours = row.of(fours);
    for i in row.items(0..fours.len()) {
        xpu::kernel::prefetch(fours, i + 40, 20);
        let [a, b, c, d] = fours[i].at;
        reversed[i] = Four { at: [d, c, b, a] };
    }
}

#[test]
fn numbers_are_seen_as_wide_structs_only_where_those_are_aligned() {
    everywhere(|device| {
        let mut words = random_words(3, 400);
        let (input, mut output) = (device.upload(&words)?, device.zeros::<u32>(400)?);
        reverse_fours::launch(&device.queue(), 2, input.view().cast()?, output.view_mut().cast()?)?;
        words.chunks_mut(4).for_each(<[u32]>::reverse);
        assert_eq!(output.to_vec()?, words);
        assert!(input.slice(1..5)?.cast::<Four>().is_err());
        Ok(())
    });
}

/// Each turn's bins are new, and each item reads what others have counted.
#[kernel(group_size = 32)]
fn tally_twice(row: Row, values: &[u32], bin_count: u32, counts: &mut [u32], total: &mut f32) {
    let values = row.of(values);
    let halves = row.shared::<Atomic<f32>>(1);
    for turn in 1..3 {
        let bins = row.shared::<Atomic<u32>>(bin_count);
        for i in row.items(0..values.len()) {
            bins[values[i]].atomic_add(turn);
            halves[0].atomic_add(0.5);
        }
        row.barrier();
        for bin in row.items(0..counts.len()) {
            counts[bin] += bins[bin].atomic_load();
        }
    }
    *total = row.items(0..1).map(|i| halves[i].atomic_load()).sum();
}

#[test]
fn a_rows_shared_atomics_start_as_zeros_and_have_their_indices_checked() {
    everywhere(|device| {
        let queue = device.new_queue()?;
        let values = Vec::from_iter(random_words(5, 3 * 200).iter().map(|it| it % 41));
        let input = device.upload(&values)?;
        let (mut counts, mut totals) = (device.zeros(3 * 41)?, device.zeros(3)?);
        tally_twice::launch(&queue, 3, &input, 41, &mut counts, &mut totals)?;
        let mut expected = vec![0; 3 * 41];
        for (at, value) in values.iter().enumerate() {
            expected[at / 200 * 41 + *value as usize] += 3;
        }
        assert_eq!(counts.to_vec()?, expected);
        assert_eq!(totals.to_vec()?, [200.0; 3]);

        let mut counts = device.zeros(3 * 40)?;
        let too_few = tally_twice::launch(&queue, 3, &input, 40, &mut counts, &mut totals);
        let message = too_few.and_then(|()| queue.finish()).unwrap_err().to_string();
        assert!(message.contains("`bins`"), "{message}");
        Ok(())
    });
}
