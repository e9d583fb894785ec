//! Products, by every way in which a factor can reach them.

use xpu::Architecture;
use xpu::prelude::*;

use super::super::{everywhere, has_f64, on_npus_too};
use super::{Lying, Matrix};
use crate::support::{is_child, is_emulator, run_in_child};

#[kernel]
pub fn multiply<T: Factor, const R: usize, const C: usize, const K: usize>(
    corner: Corner,
    a: Strided<T, 2>,
    b: Strided<T, 2>,
    c: &mut Tile<T::Sum, R, C>,
) {
    let mut sums = Tile::<T::Sum, R, C>::splat(0 as T::Sum);
    for k in (0..a.shape()[1]).step_by(K as u32) {
        sums.add_product(&a.tile::<R, K>([corner.y(), k]), &b.tile::<K, C>([k, corner.x()]));
    }
    *c = sums;
}

fn check_product<T: Factor, const R: usize, const C: usize, const K: usize>(
    device: &Device,
    [m, n, k]: [usize; 3],
    orders: &[[Lying; 2]],
) -> xpu::Result<()> {
    let (a, b) = (Matrix::random(1, [m, k]), Matrix::random(2, [k, n]));
    let expected = a.times(&b);
    for order @ [left, right] in orders {
        let (a, b) = (a.store::<T>(device, *left)?, b.store::<T>(device, *right)?);
        let mut c = expected.blank(device)?;
        multiply::launch::<T, R, C, K>(&device.queue(), [n, m], a.view()?, b.view()?, &mut c)?;
        expected.assert_is(&c, &format!("{} in {order:?}", T::DTYPE))?;
    }
    Ok(())
}

/// More than one tile each way, and more steps than a pipeline has stages.
fn sides(device: &Device) -> [usize; 3] {
    if is_emulator(device) { [16, 16, 48] } else { [80, 112, 496] }
}

#[test]
fn every_type_of_factor_is_multiplied() {
    everywhere(|device| {
        let (sides, order) = (sides(device), &[[Lying::Rows, Lying::Columns]]);
        check_product::<f16, 64, 64, 32>(device, sides, order)?;
        check_product::<i8, 64, 64, 32>(device, sides, order)?;
        check_product::<i16, 64, 64, 32>(device, sides, order)?;
        check_product::<f32, 64, 64, 32>(device, sides, order)?;
        if has_f64(device) {
            check_product::<f64, 64, 64, 32>(device, sides, order)?;
        }
        Ok(())
    });
}

#[test]
fn factors_may_lie_in_any_way() {
    use Lying::{Askew, Columns, Rows};
    on_npus_too(|device| {
        let orders = [[Rows, Rows], [Columns, Columns], [Askew, Askew]];
        check_product::<bf16, 64, 64, 32>(device, sides(device), &orders)?;
        check_product::<bf16, 64, 64, 32>(device, [1, 1, 1], &orders[2..])?;
        check_product::<i8, 64, 64, 32>(device, sides(device), &[[Columns, Rows]])
    });
}

#[test]
fn the_cpu_keeps_subnormal_factors_and_sums() -> xpu::Result<()> {
    let device = xpu::open("cpu")?;
    for exponents in [[-130, 20], [20, -130], [-70, -70]] {
        let [a, b] = exponents.map(|it| Matrix::from_fn([32, 32], |_, _| f64::from(it).exp2()));
        let (expected, mut c) = (a.times(&b), a.blank(&device)?);
        let (a, b) = (a.store(&device, Lying::Rows)?, b.store(&device, Lying::Rows)?);
        multiply::launch::<bf16, 64, 64, 32>(
            &device.queue(),
            [32, 32],
            a.view()?,
            b.view()?,
            &mut c,
        )?;
        expected.assert_is(&c, &format!("{exponents:?}"))?;
    }
    Ok(())
}

#[test]
fn tiles_may_have_any_size() {
    everywhere(|device| {
        check_product::<f32, 5, 3, 7>(device, [11, 7, 15], &[[Lying::Askew; 2]])?;
        check_product::<bf16, 1, 40, 16>(device, [3, 48, 40], &[[Lying::Rows; 2]])?;
        check_product::<f16, 256, 72, 80>(device, [20, 80, 96], &[[Lying::Rows; 2]])?;
        check_product::<f16, 192, 16, 16>(device, [200, 16, 32], &[[Lying::Columns; 2]])?;
        check_product::<bf16, 48, 24, 16>(device, [50, 32, 40], &[[Lying::Rows; 2]])
    });
}

/// `clamp(a bᵀ) b`, and with `both` the same again from two factors in registers.
#[kernel]
pub fn chain<T: Factor, const BOTH: bool>(
    corner: Corner,
    a: Strided<T, 2>,
    b: Strided<T, 2>,
    c: &mut Tile<T::Sum, 64, 64>,
) {
    let left = a.tile::<64, 64>([corner.y(), 0]);
    let mut sums = Tile::<T::Sum, 64, 64>::splat(0 as T::Sum);
    for k in (0..b.shape()[0]).step_by(32) {
        let right = b.tile::<32, 64>([k, 0]);
        let scores = left.product(&right.transposed());
        let clamped = scores.map(|score| score.clamp(-9 as T::Sum, 9 as T::Sum) as T);
        sums.add_product(&clamped, &right);
        if BOTH {
            sums.add_product(&clamped, &right.map(|it| it));
        }
    }
    *c = sums;
}

/// What [`chain`] gives.
pub fn chained(a: &Matrix, b: &Matrix, both: bool) -> Matrix {
    let mut scores = a.times(&b.transposed());
    let turns = if both { 2.0 } else { 1.0 };
    scores.values.iter_mut().for_each(|it| *it = it.clamp(-9.0, 9.0) * turns);
    scores.times(b)
}

fn check_chain<T: Factor, const BOTH: bool>(device: &Device) -> xpu::Result<()> {
    let rows = if is_emulator(device) { 8 } else { 72 };
    let (a, b) = (Matrix::random(3, [rows, 64]), Matrix::random(4, [3 * rows, 64]));
    let expected = chained(&a, &b, BOTH);
    let (a, b) = (a.store::<T>(device, Lying::Rows)?, b.store::<T>(device, Lying::Rows)?);
    let mut c = expected.blank(device)?;
    chain::launch::<T, BOTH>(&device.queue(), expected.extent(), a.view()?, b.view()?, &mut c)?;
    expected.assert_is(&c, T::DTYPE.name())
}

#[test]
fn a_result_can_be_a_factor() {
    everywhere(|device| {
        check_chain::<f16, false>(device)?;
        check_chain::<bf16, true>(device)?;
        check_chain::<i8, false>(device)
    });
}

/// Adds to `c` the products of the blocks that `plan` names, as a block-sparse kernel does.
#[kernel]
fn follow(corner: Corner, plan: &[u32], a: Strided<bf16, 2>, c: &mut Tile<bf16, 64, 64>) {
    let mut sums = c.map(|it| it as f32);
    for step in 0..4u32 {
        let order = plan[corner.z() * 4 + step];
        let left = a.tile::<64, 16>([0, order / 4 * 16]);
        match order % 4 {
            0 => continue,
            1 => break,
            2 if step == 3 => return,
            _ => sums.add_product(&left, &a.tile::<16, 64>([step * 16, 0])),
        }
    }
    *c = sums.map(|it| it as bf16);
}

#[test]
fn loads_follow_branches_and_jumps() {
    everywhere(|device| {
        // More tiles than a large card has compute units.
        let layers = if is_emulator(device) { 2 } else { 300 };
        let mut random = fastrand::Rng::with_seed(5);
        let plan = Vec::from_iter((0..4 * layers).map(|_| random.u32(..16)));
        let a = Matrix::random(6, [64, 64]);
        let expected = Matrix::from_fn([layers * 2, 64], |row, column| {
            let mut sum = 77.0;
            for (step, order) in plan[row / 2 * 4..][..4].iter().map(|it| *it as usize).enumerate()
            {
                let term = |k| a.at(row % 2, order / 4 * 16 + k) * a.at(step * 16 + k, column);
                match order % 4 {
                    0 => {}
                    1 => break,
                    2 if step == 3 => return 77.0,
                    _ => sum += (0..16).map(term).sum::<f64>(),
                }
            }
            sum
        });
        let (a, mut c) = (a.store(device, Lying::Rows)?, expected.blank(device)?);
        follow::launch(
            &device.queue(),
            [64, 2, layers],
            &device.upload(&plan)?,
            a.view()?,
            &mut c,
        )?;
        expected.assert_is(&c, "the sums")
    });
}

#[test]
fn a_recorded_product_runs_at_each_replay() {
    everywhere(|device| {
        let (a, b) = (Matrix::random(7, [16, 16]), Matrix::random(8, [16, 16]));
        let mut stored = a.store::<f16>(device, Lying::Rows)?;
        let mut c = a.blank(device)?;
        let sequence = device.queue().record_sequence(|queue| {
            multiply::launch::<f16, 64, 64, 32>(
                queue,
                [16, 16],
                stored.view()?,
                stored.view()?,
                &mut c,
            )
        })?;
        for it in [a, b] {
            device.queue().copy(&it.store(device, Lying::Rows)?.buffer, &mut stored.buffer)?;
            sequence.replay((&stored.buffer, &mut c))?;
            it.times(&it).assert_is(&c, "the square")?;
        }
        Ok(())
    });
}

#[test]
fn a_card_runs_the_instructions_of_older_ones() {
    if is_child() {
        // The units' trial then comes in the middle of a recording.
        a_recorded_product_runs_at_each_replay();
        every_type_of_factor_is_multiplied();
        factors_may_lie_in_any_way();
        return a_result_can_be_a_factor();
    }
    let is_new =
        |it: &&Device| matches!(it.capabilities().architecture, Architecture::Nvidia(80..));
    let Some(card) = xpu::testing::devices().iter().find(is_new) else {
        return xpu::testing::skip("cuda", "there is no card of Ampere or later");
    };
    for units in ["80", "75", "none"] {
        let selector = card.selector().to_string();
        run_in_child(&[("XPU_DEVICE", selector.as_ref()), ("XPU_MATRIX_UNITS", units.as_ref())]);
    }
}
