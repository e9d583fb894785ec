//! The forward transform, one lifting step at a time over the whole plane.

use rayon::prelude::*;

use super::Dwt2d;

const FACTORS: [f32; 4] = [-1.586_134_3, -0.052_980_118, 0.882_911_1, 0.443_506_87];
const GAIN: f32 = 1.230_174_1;

pub fn forward(problem: &Dwt2d, plane: usize) -> Vec<f32> {
    let samples = problem.image.iter().skip(plane).step_by(3).map(|&it| f32::from(it));
    let (mut values, steps): (Vec<f32>, _) = match problem.is_reversible {
        true => (samples.map(|it| it - 128.0).collect(), 2),
        false => (samples.map(|it| it / 255.0 - 0.5).collect(), 4),
    };
    let change = |step: usize, sum: f32| match (problem.is_reversible, step) {
        (true, 0) => -(sum as i32 / 2) as f32,
        (true, _) => ((sum as i32 + 2) / 4) as f32,
        (false, _) => FACTORS[step] * sum,
    };
    let gains = if problem.is_reversible { [1.0; 2] } else { [1.0 / GAIN, GAIN] };
    for level in 0..problem.levels {
        let [width, height] = problem.sides(level);
        let mut mixed = values[..width * height].to_vec();
        for step in 0..steps {
            for (y, above, below) in lifted(step, height) {
                for x in 0..width {
                    mixed[y * width + x] +=
                        change(step, mixed[above * width + x] + mixed[below * width + x]);
                }
            }
        }
        mixed.par_chunks_mut(width).for_each(|row| {
            for step in 0..steps {
                lifted(step, width)
                    .for_each(|(x, left, right)| row[x] += change(step, row[left] + row[right]));
            }
        });
        let mut places = values.iter_mut();
        for (odd_x, odd_y) in [(0, 0), (1, 0), (0, 1), (1, 1)] {
            for row in mixed.chunks(width).skip(odd_y).step_by(2) {
                for (value, place) in row[odd_x..].iter().step_by(2).zip(&mut places) {
                    *place = value * gains[odd_x] * gains[odd_y];
                }
            }
        }
    }
    values
}

/// The positions that a step changes, odd ones first, each with its two neighbours.
fn lifted(step: usize, length: usize) -> impl Iterator<Item = (usize, usize, usize)> {
    let positions = (1 - step % 2..length).step_by(2);
    positions.map(move |it| (it, it.abs_diff(1), if it + 1 < length { it + 1 } else { it - 1 }))
}
