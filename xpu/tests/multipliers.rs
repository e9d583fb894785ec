//! The BLAS on NPUs and PIM, against the CPU's. The numbers are small and whole, so every sum is exact.

use fastrand::Rng;
use xpu::blas::{
    Blas, Epilogue, Gives, Layout, Matrix, MatrixMut, Output, Stored, Vector, VectorMut,
};
use xpu::{Element, bf16, c64, f16};

const NPUS: [&str; 2] = ["npu-emu", "npu2-emu"];

fn blas(device: &str) -> Blas {
    Blas::new(&xpu::open(device).unwrap().queue()).unwrap()
}

fn whole<T: Element>(random: &mut Rng) -> T {
    T::from_c64(c64::from(f64::from(random.i8(-2..=2))))
}

fn wholes<T: Element>(random: &mut Rng, count: usize) -> Vec<T> {
    (0..count).map(|_| whole(random)).collect()
}

/// A layout, a leading dimension with gaps, and the elements in an item.
fn storage(random: &mut Rng, rows: usize, columns: usize) -> (Layout, usize, usize) {
    let (layout, length, lines) = match random.bool() {
        true => (Layout::RowMajor, columns, rows),
        false => (Layout::ColumnMajor, rows, columns),
    };
    let ld = length.max(1) + random.usize(..3);
    (layout, ld, ld * lines)
}

/// One random batch with an epilogue, which must leave the gaps of its result as they were.
fn product<T, C>(device: &str, [m, n, k]: [usize; 3], seed: u64) -> Vec<C>
where
    T: Stored + Element,
    C: Output,
    (T, T): Gives<C>,
{
    let random = &mut Rng::with_seed(seed);
    let count = random.usize(1..3);
    let [a, b, c] = [(m, k), (k, n), (m, n)].map(|(rows, columns)| storage(random, rows, columns));
    let left = wholes::<T>(random, a.2 * count);
    let right = wholes::<T>(random, b.2);
    let mut results = wholes::<C>(random, c.2 * count);
    let bias = wholes::<C>(random, m);
    let scales = wholes::<C::Factor>(random, n);
    let epilogue = match random.bool() {
        true => Epilogue::bias_per_row(&bias).scale_columns(&scales).relu(),
        false => Epilogue::default(),
    };
    let a = Matrix::new(&left, a.0, m, k, a.1).strided_batch(count, a.2);
    let b = Matrix::new(&right, b.0, k, n, b.1);
    let c = MatrixMut::new(&mut results, c.0, m, n, c.1).strided_batch(count, c.2);
    blas(device).gemm_mixed::<T, T, C>(whole(random), a, b, whole(random), c, epilogue).unwrap();
    results
}

fn products_agree<T, C>(device: &str, most: [usize; 3])
where
    T: Stored + Element,
    C: Output + PartialEq,
    (T, T): Gives<C>,
{
    let mut random = Rng::with_seed(1);
    for seed in 0..8 {
        let mut shape = most.map(|most| random.usize(1..=most));
        shape[2] *= usize::from(seed > 0);
        let results = [device, "cpu"].map(|device| product::<T, C>(device, shape, seed));
        assert!(results[0] == results[1], "{device}, {shape:?}, seed {seed}");
    }
}

#[test]
fn an_npu_multiplies_bf16_and_i8() {
    for device in NPUS {
        products_agree::<bf16, bf16>(device, [70, 70, 70]);
        products_agree::<bf16, f32>(device, [70, 1, 70]);
        products_agree::<i8, i32>(device, [70, 70, 70]);
    }
}

#[test]
fn pim_multiplies_one_row_or_column_of_f16() {
    products_agree::<f16, f16>("pim-emu", [300, 1, 300]);
    products_agree::<f16, f32>("pim-emu", [1, 300, 300]);
}

#[test]
fn gemv_takes_increments_and_an_alpha_of_zero() {
    let random = &mut Rng::with_seed(2);
    let [a, x, y] = [35, 21, 10].map(|count| wholes::<f16>(random, count));
    for alpha in [0.0, 2.0] {
        let [ours, expected] = ["pim-emu", "cpu"].map(|device| {
            let mut y = y.clone();
            let (a, x) = (Matrix::row_major(&a, 7, 5).t(), Vector::strided(&x, 7, 3));
            blas(device).gemv(alpha, a, x, -1.0, VectorMut::strided(&mut y, 5, 2)).unwrap();
            y
        });
        assert_eq!(ours, expected);
    }
}

#[test]
fn a_product_is_recorded_and_replayed() -> xpu::Result<()> {
    let blas = blas("pim-emu");
    let a = blas.device().upload(&[f16::ONE; 6])?;
    let x = blas.device().upload(&[f16::ONE; 3])?;
    let mut y = blas.device().zeros::<f16>(2)?;
    let sequence = blas.queue().record_sequence(|_| -> xpu::Result<()> {
        Ok(blas.gemv(1.0, Matrix::row_major(&a, 2, 3), &x, 1.0, &mut y)?)
    })?;
    for _ in 0..2 {
        sequence.replay((&a, &x, &mut y))?;
    }
    assert_eq!(y.to_vec()?, [f16::from_f32(6.0); 2]);
    Ok(())
}

#[test]
fn the_rest_is_refused_by_name() {
    let refused = |outcome: xpu::blas::Result<()>, parts: [&str; 2]| {
        let error = outcome.unwrap_err().to_string();
        assert!(parts.iter().all(|part| error.contains(part)), "{error}");
    };
    let ones = [f16::ONE; 4];
    let square = Matrix::row_major(&ones, 2, 2);
    let mut results = ones;
    for (device, takes) in [("pim-emu", "gemv in f16"), (NPUS[0], "bf16")] {
        let blas = blas(device);
        refused(blas.axpy(1.0, &ones, &mut results), ["axpy in f16", takes]);
        refused(blas.dot(&ones, &ones).map(drop), ["dot in f16", takes]);
        let c = MatrixMut::row_major(&mut results, 2, 2);
        refused(blas.gemm(1.0, square, square, 0.0, c), ["f16 and f16, 2 x 2 x 2", takes]);
    }
    assert_eq!(results, ones);
}
