//! Loads, maps, reductions and stores.

use xpu::prelude::*;

use super::super::everywhere;
use super::{Lying, Matrix};

#[kernel]
fn summarise<T: Number, const R: usize, const C: usize>(
    corner: Corner,
    a: Strided<T, 2>,
    by_rows: &mut Tile<T, R, C>,
    by_columns: &mut Tile<T, R, C>,
) {
    let tile = a.tile::<R, C>([corner.y(), corner.x()]);
    *by_rows = (tile.zip(&tile.row_sums()).zip(&tile.row_minima()).zip(&tile.row_maxima()))
        .map(|(((it, sum), least), most)| it + sum * 2 as T + least * 3 as T + most * 5 as T);
    *by_columns = (tile.zip(&tile.column_sums()).zip(&tile.column_minima()))
        .zip(&tile.column_maxima().row_sums())
        .map(|(((it, sum), least), most)| it + sum * 2 as T + least * 3 as T + most * 5 as T);
}

fn check_summaries<T: Number, const R: usize, const C: usize>(
    device: &Device,
    shape: [usize; 2],
    lying: Lying,
) -> xpu::Result<()> {
    // Positive, so that a zero from past a tile's side would show in its minima.
    let mut random = fastrand::Rng::with_seed(1);
    let a = Matrix::from_fn(shape, |_, _| random.u8(1..200).into());
    let summary = |line: Vec<f64>| {
        [f64::min, f64::max, |a, b| a + b].map(|it| line.iter().copied().reduce(it).unwrap())
    };
    let of_row = |y, x| summary((x / C * C..).take(C).map(|x| a.at(y, x)).collect());
    let of_column = |y, x| summary((y / R * R..).take(R).map(|y| a.at(y, x)).collect());
    let by_rows = Matrix::from_fn(shape, |y, x| {
        let [least, most, sum] = of_row(y, x);
        a.at(y, x) + sum * 2.0 + least * 3.0 + most * 5.0
    });
    let tops = Matrix::from_fn([shape[0].div_ceil(R), shape[1].div_ceil(C)], |y, x| {
        (x * C..).take(C).map(|x| of_column(y * R, x)[1]).sum()
    });
    let by_columns = Matrix::from_fn(shape, |y, x| {
        let [least, _, sum] = of_column(y, x);
        a.at(y, x) + sum * 2.0 + least * 3.0 + tops.at(y / R, x / C) * 5.0
    });
    let (stored, mut first, mut second) =
        (a.store(device, lying)?, a.blank(device)?, a.blank(device)?);
    summarise::launch::<T, R, C>(
        &device.queue(),
        a.extent(),
        stored.view()?,
        &mut first,
        &mut second,
    )?;
    by_rows.assert_is(&first, "by rows")?;
    by_columns.assert_is(&second, "by columns")
}

#[test]
fn rows_and_columns_are_reduced_and_repeated() {
    everywhere(|device| {
        check_summaries::<f32, 16, 32>(device, [20, 40], Lying::Rows)?;
        check_summaries::<i64, 7, 13>(device, [15, 14], Lying::Askew)?;
        check_summaries::<i32, 1, 600>(device, [2, 600], Lying::Rows)?;
        check_summaries::<u32, 100, 1>(device, [104, 2], Lying::Columns)
    });
}

#[kernel]
fn turn(corner: Corner, a: Strided<u8, 2>, down: i32, across: i32, b: &mut Tile<i32, 24, 40>) {
    let first = [corner.x() + down as u32, corner.y() + across as u32];
    let loaded = a.tile::<40, 24>([first[0], first[1]]);
    let marked =
        loaded.enumerate().map(|((row, column), it)| it as i32 + (row * 100 + column) as i32);
    *b = marked
        .transposed()
        .zip(&loaded.transposed())
        .map(|(marked, it)| marked + 10_000 * it as i32);
}

#[test]
fn tiles_turn_and_read_zeros_on_every_side_of_an_array() {
    everywhere(|device| {
        let mut a = Matrix::random(2, [45, 32]);
        a.values.iter_mut().for_each(|it| *it += 4.0);
        let stored = a.store(device, Lying::Rows)?;
        for [down, across] in [[0, 0], [-3, -5], [7, 9], [-1000, 0]] {
            let expected = Matrix::from_fn([32, 45], |y, x| {
                let it = a.at(x.wrapping_add_signed(down), y.wrapping_add_signed(across));
                10_001.0 * it + (x % 40 * 100 + y % 24) as f64
            });
            let (mut b, extent) = (expected.blank(device)?, expected.extent());
            turn::launch(
                &device.queue(),
                extent,
                stored.view()?,
                down as i32,
                across as i32,
                &mut b,
            )?;
            expected.assert_is(&b, &format!("from {down}, {across}"))?;
        }
        Ok(())
    });
}

#[kernel_fn]
fn doubled(x: f32) -> f32 {
    2.0 * x
}

#[kernel]
fn update(
    corner: Corner,
    a: Strided<f16, 4>,
    bias: Strided<f32, 1>,
    table: &[f32],
    b: &mut Tile<f32, 4, 8>,
) {
    let layer = a.tile::<4, 8>([corner.z(), 1, corner.y(), corner.x()]);
    *b = b.zip(&layer).map(|(old, it)| doubled(old) + table[it as u32]);
    *b = b.zip(&bias.tile::<1, 8>([corner.x()])).map(|(old, bias)| {
        assert!(bias >= 0.0, "a bias of {bias}");
        old + bias
    });
}

#[test]
fn an_output_can_be_updated_and_a_map_reports_its_faults() {
    everywhere(|device| {
        let a =
            device.upload(&Vec::from_iter((0..180).map(|it| f16::from_f32((it % 7) as f32))))?;
        // Its last layer is missing, and so reads as zeros.
        let a = Strided::new(&a, [2, 2, 5, 9])?;
        let table = device.upload(&[0.0, 1.0, 4.0, 9.0, 16.0, 25.0, 36.0])?;
        let run = |bias: f32, entries: usize| {
            let (bias, mut b) = (device.upload(&[bias; 9])?, device.upload(&[500.0; 135])?);
            let (bias, table) = (Strided::new(&bias, [9])?, table.slice(..entries)?);
            update::launch(&device.new_queue()?, [9, 5, 3], a, bias, table, &mut b)?;
            b.to_vec()
        };
        let index = |at: usize| if at < 90 { (at / 45 * 90 + 45 + at % 45) % 7 } else { 0 };
        assert_eq!(
            run(0.5, 7)?,
            Vec::from_iter((0..135).map(|at| 1000.5 + index(at).pow(2) as f32))
        );
        for (error, words) in [(run(-2.0, 7), "a bias of -2"), (run(0.5, 6), "`table`")] {
            let message = error.unwrap_err().to_string();
            assert!(message.contains(words) && message.contains("tile"), "{message}");
        }
        Ok(())
    });
}

#[test]
fn an_output_must_have_the_launchs_extent() {
    everywhere(|device| {
        let (a, mut b) = (device.zeros(4)?, device.zeros(5)?);
        let outcome =
            turn::launch(&device.queue(), [2, 3], Strided::new(&a, [2, 2])?, 0, 0, &mut b);
        assert!(
            matches!(outcome, Err(xpu::Error::Length { expected: 6, actual: 5, .. })),
            "{outcome:?}"
        );
        Ok(())
    });
}

#[kernel]
fn zips_unequal_tiles(_corner: Corner, b: &mut Tile<f32, 4, 8>) {
    *b = b.zip(&Tile::<f32, 4, 2>::splat(1.0)).map(|(a, b)| a + b);
}

#[kernel]
fn owns_unequal_tiles(_corner: Corner, a: &mut Tile<f32, 4, 8>, b: &mut Tile<f32, 8, 8>) {
    *a = Tile::<f32, 4, 8>::splat(1.0);
    *b = Tile::<f32, 8, 8>::splat(1.0);
}

#[test]
fn sides_that_do_not_fit_are_refused_on_every_device() {
    everywhere(|device| {
        let (queue, mut a, mut b) = (device.queue(), device.zeros(32)?, device.zeros(32)?);
        let message = zips_unequal_tiles::launch(&queue, [8, 4], &mut a).unwrap_err().to_string();
        assert!(message.contains("4 x 2 cannot be zipped to one of 4 x 8"), "{message}");
        let message =
            owns_unequal_tiles::launch(&queue, [8, 4], &mut a, &mut b).unwrap_err().to_string();
        assert!(message.contains("must have one size"), "{message}");
        Ok(())
    });
}
