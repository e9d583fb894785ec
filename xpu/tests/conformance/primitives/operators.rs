use xpu::prelude::*;
use xpu::primitives::{self, Max, Operator, Predicate};

use super::for_each_length;
use crate::support::{on_each_device, random_words, scaled};

/// Composes the maps `x * a[0] + a[1]`, whose order matters.
pub struct Compose;

#[kernel_impl]
impl Operator<[u32; 2]> for Compose {
    fn identity() -> [u32; 2] {
        [1, 0]
    }

    fn combine(a: [u32; 2], b: [u32; 2]) -> [u32; 2] {
        [a[0] * b[0], a[1] * b[0] + b[1]]
    }
}

pub fn maps(words: &[u32]) -> Vec<[u32; 2]> {
    words.iter().map(|it| [it | 1, it >> 7]).collect()
}

/// The composition before each map, and then that of all.
pub fn compositions(maps: &[[u32; 2]]) -> Vec<[u32; 2]> {
    let mut all = vec![[1u32, 0]];
    for &[factor, term] in maps {
        let [a, b] = all[all.len() - 1];
        all.push([a.wrapping_mul(factor), b.wrapping_mul(factor).wrapping_add(term)]);
    }
    all
}

#[test]
fn an_operator_is_applied_in_order_also_in_a_replay() {
    for_each_length(|device, words| {
        let queue = device.queue();
        let expected = compositions(&maps(&words));
        let input = device.upload(&maps(&words))?;
        let mut output = device.zeros(words.len() + 1)?;
        let run = |queue: &Queue, output: &mut Buffer<[u32; 2]>| {
            let (before, all) = output.view_mut().split_at(words.len())?;
            primitives::exclusive_scan(queue, Compose, &input, before)?;
            primitives::reduce(queue, Compose, &input, all)
        };
        run(&queue, &mut output)?;
        assert!(output.to_vec()? == expected);
        let sequence = queue.record_sequence(|queue| run(queue, &mut output))?;
        for _ in 0..2 {
            queue.fill(&mut output, [0; 2])?;
            sequence.replay((&input, &mut output))?;
            assert!(output.to_vec()? == expected);
        }
        Ok(())
    });
}

#[test]
fn a_predicate_selects_from_a_view_that_is_not_aligned() {
    struct Below;

    #[kernel_impl]
    impl Predicate<u64> for Below {
        fn holds(value: u64, limit: u64) -> bool {
            value < limit
        }
    }

    for_each_length(|device, words| {
        let values: Vec<_> = [0].iter().chain(&words).map(|&it| u64::from(it) << 9).collect();
        let input = device.upload(&values)?;
        let mut kept = device.zeros(words.len())?;
        let mut count = device.zeros(1)?;
        let queue = device.queue();
        primitives::select_if(&queue, Below, 1 << 40, input.slice(1..)?, &mut kept, &mut count)?;
        let expected = values[1..].iter().filter(|it| **it < 1 << 40);
        assert!(kept.to_vec()?[..count.to_vec()?[0] as usize].iter().eq(expected));
        Ok(())
    });
}

#[test]
fn any_axis_can_be_reduced() {
    on_each_device(|device| {
        for shape in [[3, 70, 5], [2, 2, scaled(device, 40_000)], [2, 0, 3]] {
            let values = maps(&random_words(5, shape.iter().product()));
            let input = device.upload(&values)?;
            for axis in 0..3 {
                let outer: usize = shape[..axis].iter().product();
                let inner: usize = shape[axis + 1..].iter().product();
                let mut results = device.zeros(outer * inner)?;
                primitives::reduce_axis(
                    &device.queue(),
                    Compose,
                    &input,
                    &shape,
                    axis,
                    &mut results,
                )?;
                let expected = (0..outer * inner).map(|at| {
                    let element = |k| values[(at / inner * shape[axis] + k) * inner + at % inner];
                    compositions(&Vec::from_iter((0..shape[axis]).map(element)))[shape[axis]]
                });
                assert!(results.to_vec()?.into_iter().eq(expected), "{shape:?} along {axis}");
            }
        }
        let (input, mut results) = (device.upload(&[1, 2])?, device.zeros(1)?);
        assert!(
            primitives::reduce_axis(&device.queue(), Max, &input, &[2], 1, &mut results).is_err()
        );
        Ok(())
    });
}
