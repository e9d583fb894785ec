//! The BLAS in a recorded sequence, through a `Blas` that was made before it.

use xpu::prelude::*;
use xpu::{ViewMut, primitives};
use xpu_blas::{
    Blas, Diagonal, Epilogue, Index, Matrix, MatrixMut, Result, Side, Transpose, Triangle, Vector,
    VectorMut,
};

use crate::cases::everywhere;

#[kernel]
fn descend(_item: Item, p: &f32, q: &f32, rr: &[f32], pq: &[f32], x: &mut f32, r: &mut f32) {
    let step = rr[0] / pq[0];
    *x += step * *p;
    *r -= step * *q;
}

#[kernel]
fn turn(_item: Item, r: &f32, rr: &[f32], next_rr: &[f32], p: &mut f32) {
    *p = *r + next_rr[0] / rr[0] * *p;
}

fn conjugate_gradients(blas: &Blas) -> Result<()> {
    const ORDER: usize = 150;
    let device = blas.device();
    let entry = |i: usize, j: usize| 0.5_f32.powi(i.abs_diff(j) as i32);
    let matrix: Vec<f32> = (0..ORDER * ORDER).map(|at| entry(at / ORDER, at % ORDER)).collect();
    let b: Vec<f32> = (0..ORDER).map(|i| (i % 7) as f32 - 2.5).collect();
    let a = device.upload(&matrix)?;
    let mut x = device.zeros::<f32>(ORDER)?;
    let [mut r, mut p] = [device.upload(&b)?, device.upload(&b)?];
    let mut rr = device.zeros::<f32>(1)?;
    blas.dot_into(&r, &r, &mut rr)?;
    let iteration = device.queue().record_sequence(|queue| -> Result<()> {
        let mut q = device.zeros::<f32>(ORDER)?;
        let [mut pq, mut next_rr] = [device.zeros::<f32>(1)?, device.zeros(1)?];
        blas.gemv(1.0, Matrix::row_major(&a, ORDER, ORDER), &p, 0.0, &mut q)?;
        blas.dot_into(&p, &q, &mut pq)?;
        descend::launch(queue, ORDER, &p, &q, &rr, &pq, &mut x, &mut r)?;
        blas.dot_into(&r, &r, &mut next_rr)?;
        turn::launch(queue, ORDER, &r, &rr, &next_rr, &mut p)?;
        blas.copy(&next_rr, &mut rr)
    })?;
    assert!(x.to_vec()? == [0.0; ORDER], "the recording ran on {device}");
    for _ in 0..20 {
        iteration.replay((&a, [&mut x, &mut r, &mut p, &mut rr]))?;
        // Plain calls between the replays use the scratch memory of the same `Blas`.
        assert!(blas.nrm2(&r)?.is_finite());
    }
    let x = x.to_vec()?;
    for (i, b) in b.iter().enumerate() {
        let product: f64 = (0..ORDER).map(|j| f64::from(entry(i, j)) * f64::from(x[j])).sum();
        assert!((product - f64::from(*b)).abs() < 1e-4, "row {i} on {device}: {product}, not {b}");
    }
    Ok(())
}

#[test]
fn a_recorded_iteration_of_conjugate_gradients_converges() -> Result<()> {
    everywhere().iter().try_for_each(conjugate_gradients)
}

/// Calls each primitive once, on matrices of order `n`, so that each result feeds later calls.
fn every_primitive(
    blas: &Blas,
    n: usize,
    a: &Buffer<f32>,
    [b, c, x, y, scalars]: &mut [Buffer<f32>; 5],
    position: &mut Buffer<u64>,
) -> Result<()> {
    fn square(buffer: &mut Buffer<f32>, n: usize) -> MatrixMut<'_, f32> {
        MatrixMut::column_major(buffer, n, n)
    }
    let a_matrix = Matrix::column_major(a, n, n);
    let lower = a_matrix.triangular(Triangle::Lower, Diagonal::Unit);
    blas.axpy(0.5, &*x, &mut *y)?;
    blas.swap(&mut *x, &mut *y)?;
    let offsets = vec![n / 2, 0];
    let halves = VectorMut::strided(&mut *y, n / 2, 1).batch(&offsets);
    blas.axpy(0.25, Vector::strided(&*x, n / 2, 1).strided_batch(2, n / 2), halves)?;
    drop(offsets);
    blas.gemv(1.0, a_matrix.t(), &*x, 0.5, &mut *y)?;
    blas.trmv(lower, &mut *x)?;
    blas.trsv(lower, &mut *y)?;
    blas.ger(0.125, &*x, &*y, square(b, n))?;
    let epilogue = Epilogue::bias_per_row(&*x).relu();
    blas.gemm_with(1.0, a_matrix, square(b, n).view(), 0.5, square(c, n), epilogue)?;
    blas.trmm(Side::Left, 0.5, lower, square(c, n))?;
    blas.trsm(Side::Left, 0.5, lower, square(b, n))?;
    blas.omatcopy(0.5, square(c, n).view().t(), square(b, n))?;
    blas.iamax_into(&*b, Index::FromZero(position.view_mut()))?;
    let (first, rest) = scalars.view_mut().split_at(1)?;
    let (mut second, rest): (ViewMut<f32>, _) = rest.split_at(1)?;
    let (cosine, sine) = rest.split_at(1)?;
    blas.nrm2_into(&*c, &mut second)?;
    blas.rotg(first, second, cosine, sine)?;
    Ok(primitives::sum(blas.queue(), &*y, x.slice_mut(..1)?)?)
}

#[test]
fn replays_give_the_very_bits_that_plain_calls_do() -> Result<()> {
    for blas in everywhere() {
        let device = blas.device();
        // The small order takes the CPU's shortcuts, and the large one a GPU's tensor cores.
        for n in [6, if device.info().kind == xpu::DeviceKind::Gpu { 1100 } else { 70 }] {
            let mut random = fastrand::Rng::with_seed(n as u64);
            let mut values = |count| (0..count).map(|_| (random.f32() - 0.5) / n as f32).collect();
            let starts: [Vec<f32>; 5] = [n * n, n * n, n, n, 4].map(&mut values);
            let a = device.upload(&values(n * n))?;
            let state = || starts.each_ref().map(|start| device.upload(start).unwrap());
            let [mut plain, mut replayed] = [state(), state()];
            let mut positions = [device.zeros(1)?, device.zeros(1)?];
            let sequence = (blas.queue()).record_sequence(|_| {
                every_primitive(blas, n, &a, &mut replayed, &mut positions[1])
            })?;
            for round in 0..3 {
                for (plain, replayed) in plain.iter().zip(&replayed) {
                    assert!(plain.to_vec()? == replayed.to_vec()?, "{n}, {round} on {device}");
                }
                every_primitive(blas, n, &a, &mut plain, &mut positions[0])?;
                sequence.replay((&a, &mut replayed, &mut positions[1]))?;
                assert_eq!(positions[0].to_vec()?, positions[1].to_vec()?);
            }
            assert!(plain[1].to_vec()? != starts[1]);
        }
    }
    Ok(())
}

#[test]
fn what_cannot_be_replayed_is_refused() -> Result<()> {
    for blas in everywhere() {
        let device = blas.device();
        let mut x = device.upload(&[1.0_f32, 2.0])?;
        device.queue().record_sequence(|_| -> Result<()> {
            assert!(blas.dot(&x, &x).unwrap_err().to_string().contains("`_into`"));
            assert!(blas.scal(2.0, &mut [1.0_f32]).is_err());
            Ok(())
        })?;
        let elsewhere = device.new_queue()?.record_sequence(|_| blas.scal(2.0, &mut x));
        assert!(elsewhere.unwrap_err().to_string().contains("another queue"));
        let doubling = device.queue().record_sequence(|_| blas.scal(2.0, &mut x))?;
        assert!(doubling.replay(&x).is_err());
        assert_eq!(x.to_vec()?, [1.0, 2.0]);

        let by_another_thread = device.queue().record_sequence(|_| {
            std::thread::scope(|scope| scope.spawn(|| blas.scal(2.0, &mut x)).join().unwrap())
        })?;
        assert!(by_another_thread.replay(&mut x).unwrap_err().to_string().contains("ran once"));
    }
    Ok(())
}

#[test]
fn a_solve_is_recorded_and_a_factorisation_is_refused() -> Result<()> {
    for blas in everywhere() {
        let device = blas.device();
        let mut a = device.upload(&[0.0_f32, 2.0, 4.0, 1.0])?;
        let mut pivots = device.zeros::<u32>(2)?;
        let mut b = device.zeros::<f32>(2)?;
        let mut factor = || blas.getrf(MatrixMut::row_major(&mut a, 2, 2), &mut pivots);
        let refusal = blas.queue().record_sequence(|_| factor()).unwrap_err();
        assert!(refusal.to_string().contains("a factorisation"), "{refusal}");
        factor()?;
        let solve = blas.queue().record_sequence(|_| {
            let side = MatrixMut::column_major(&mut b, 2, 1);
            blas.getrs(Transpose::None, Matrix::row_major(&a, 2, 2), &pivots, side)
        })?;
        for (side, solution) in [([4.0, 6.0], [1.0, 2.0]), ([2.0, 13.0], [3.0, 1.0])] {
            blas.queue().copy(&side, &mut b)?;
            solve.replay((&a, &pivots, &mut b))?;
            assert_eq!(b.to_vec()?, solution);
        }
    }
    Ok(())
}
