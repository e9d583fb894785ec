//! The reference BLAS's answers in the corners where other libraries have differed from it. Zero
//! factors over NaN, unused triangles, Hermitian diagonals and empty sizes are in the random cases.

use xpu::Buffer;
use xpu_blas::{
    Blas, Diagonal, Entry, Layout, Matrix, MatrixMut, Side, Triangle, Vector, VectorMut, c32,
};

use crate::cases::{everywhere, on, other_cpus};

const NAN: f32 = f32::NAN;
const INFINITY: f32 = f32::INFINITY;

fn upload<T: Entry>(blas: &Blas, values: &[T]) -> Buffer<T> {
    blas.device().upload(values).unwrap()
}

fn counting(length: usize) -> Vec<f32> {
    (0..length).map(|index| (index * 7 % 11) as f32 - 5.0).collect()
}

#[test]
fn zero_factors_hide_nan_except_in_scal() {
    for blas in everywhere() {
        let (nan, ones) = (upload(blas, &[NAN; 4]), upload(blas, &[1.0_f32; 4]));
        let (bad, good) = (Matrix::column_major(&nan, 2, 2), Matrix::column_major(&ones, 2, 2));
        let run = |initial: f32, call: &dyn Fn(&mut Buffer<f32>) -> xpu_blas::Result<()>| {
            let mut result = upload(blas, &[initial; 4]);
            call(&mut result).unwrap();
            result.to_vec().unwrap()
        };
        fn square(buffer: &mut Buffer<f32>) -> MatrixMut<'_, f32> {
            MatrixMut::column_major(buffer, 2, 2)
        }
        let symmetric = good.symmetric(Triangle::Upper);
        assert_eq!(run(NAN, &|c| blas.gemm(1.0, good, good, 0.0, square(c))), [2.0; 4]);
        assert_eq!(
            run(NAN, &|c| blas.symm(Side::Left, 1.0, symmetric, good, 0.0, square(c))),
            [2.0; 4]
        );
        assert_eq!(run(3.0, &|c| blas.gemm(0.0, bad, good, 2.0, square(c))), [6.0; 4]);
        assert_eq!(run(3.0, &|y| blas.axpy(0.0, &nan, y)), [3.0; 4]);
        assert!(run(NAN, &|x| blas.scal(0.0, x)).iter().all(|it| it.is_nan()));

        let column = |columns| Matrix::column_major(&ones, 4, columns);
        let none = Vector::strided(&ones, 0, 1);
        assert_eq!(
            run(NAN, &|y| blas.gemv(2.0, column(1), Vector::strided(&ones, 1, 1), 0.0, y)),
            [2.0; 4]
        );
        assert_eq!(run(3.0, &|y| blas.gemv(1.0, column(0), none, 2.0, y)), [3.0; 4]);
        let empty = Matrix::column_major(&nan, 2, 0);
        assert_eq!(run(3.0, &|c| blas.gemm(1.0, empty, empty.t(), 2.0, square(c))), [6.0; 4]);
    }
}

#[test]
fn a_real_factor_keeps_an_infinite_part_to_itself() {
    let (infinite, both) = (c32::new(INFINITY, 1.0), c32::new(1.0, 1.0));
    for (blas, order) in everywhere().iter().flat_map(|blas| [(blas, 2), (blas, 70)]) {
        let [zeros, ones] = [c32::ZERO, both].map(|it| upload(blas, &vec![it; order * order]));
        let [zero, one] = [&zeros, &ones].map(|it| Matrix::column_major(it, order, order));
        let x = Vector::strided(&zeros, order, 1);
        let first_after = |call: &dyn Fn(MatrixMut<c32>) -> xpu_blas::Result<()>| {
            let mut values = vec![c32::ZERO; order * order];
            values[0] = infinite;
            let mut result = upload(blas, &values);
            call(MatrixMut::column_major(&mut result, order, order)).unwrap();
            result.to_vec().unwrap()[0]
        };
        let unit = c32::ONE;
        let lower = Triangle::Lower;
        let identity = zero.triangular(lower, Diagonal::Unit);
        let kept = [
            first_after(&|c| blas.gemm(unit, zero, zero, unit, c)),
            first_after(&|c| blas.gemm(unit, zero.h(), zero, unit, c)),
            first_after(&|c| blas.syr2k(unit, zero, zero, unit, c.symmetric(lower))),
            first_after(&|c| blas.gemv(unit, zero, x, unit, c.column(0)?)),
            first_after(&|c| blas.gemv(unit, zero.t(), x, unit, c.column(0)?)),
            first_after(&|c| blas.hemv(unit, zero.hermitian(lower), x, unit, c.column(0)?)),
            first_after(&|c| blas.axpby(unit, x, unit, c.column(0)?)),
            first_after(&|c| blas.trsm(Side::Left, unit, identity, c)),
        ];
        assert_eq!(kept, [infinite; 8], "{blas:?}, order {order}");

        let source = upload(blas, &vec![infinite; order * order]);
        let a = Matrix::column_major(&source, order, order);
        let sum = first_after(&|c| blas.axpy(unit, a.column(0)?, c.column(0)?));
        assert_eq!(sum, c32::new(INFINITY, 2.0), "{blas:?}");
        let product = first_after(&|c| blas.gemm(unit, a, one, c32::ZERO, c));
        assert_eq!(product, both * INFINITY, "{blas:?}, order {order}");
    }
}

#[test]
fn on_the_cpu_a_row_or_column_is_rounded_as_in_the_whole_product() {
    fn compare<T: xpu_blas::Field>(blas: &Blas, order: usize) {
        let mut random = fastrand::Rng::with_seed(3);
        let mut number = || T::from_c64(xpu::c64::new(random.f64() - 0.5, random.f64() - 0.5));
        let (alpha, values) = (number(), Vec::from_iter((0..order * order).map(|_| number())));
        let plain = Matrix::column_major(&values, order, order);
        for (a, b) in [(plain, plain), (plain.h(), plain), (plain, plain.h())] {
            let product = |rows: usize, columns: usize| {
                let (a, b) = (a.block(0..rows, 0..order), b.block(0..order, 0..columns));
                let mut c = vec![T::ZERO; rows * columns];
                let result = MatrixMut::column_major(&mut c, rows, columns);
                blas.gemm(alpha, a.unwrap(), b.unwrap(), T::ZERO, result).unwrap();
                c
            };
            let whole = product(order, order);
            assert!(product(order, 1) == whole[..order], "a column of {order}");
            assert!(product(1, order).iter().eq(whole.iter().step_by(order)), "a row of {order}");
        }
    }
    let others = other_cpus();
    for blas in everywhere().iter().filter(|it| it.device().is_host()).chain(&others) {
        for order in [5, 33, 130] {
            compare::<f64>(blas, order);
            compare::<c32>(blas, order);
        }
    }
}

#[test]
fn increments_may_be_negative_or_zero() {
    for blas in everywhere() {
        let (x, mut y) = (upload(blas, &[1.0_f32, 2.0, 3.0]), upload(blas, &[0.0_f32; 3]));
        blas.axpy(1.0, Vector::strided(&x, 3, -1), &mut y).unwrap();
        assert_eq!(y.to_vec().unwrap(), [3.0, 2.0, 1.0]);
        blas.axpy(1.0, Vector::strided(&x, 3, 0), &mut y).unwrap();
        assert_eq!(y.to_vec().unwrap(), [4.0, 3.0, 2.0]);
        blas.axpy(1.0, &x, VectorMut::strided(&mut y, 3, 0)).unwrap();
        assert_eq!(y.to_vec().unwrap(), [10.0, 3.0, 2.0]);
    }
}

#[test]
fn norms_neither_overflow_nor_underflow() {
    for blas in everywhere() {
        for (value, length) in [(1e20, 4), (1e-30, 4), (1e36, 40_000), (3e-25, 40_000), (0.0, 4)] {
            let norm = blas.nrm2(&upload(blas, &vec![value; length])).unwrap();
            let expected = value * (length as f32).sqrt();
            assert!((norm - expected).abs() <= 1e-5 * expected, "{norm} for {value} on {blas:?}");
        }
        assert_eq!(blas.nrm2(&upload(blas, &[1.0, INFINITY, 2.0, -INFINITY])).unwrap(), INFINITY);
        assert!(blas.nrm2(&upload(blas, &[INFINITY, NAN])).unwrap().is_nan());
        for value in [1e200_f64, 1e-200].into_iter().filter(|_| blas.device().capabilities().f64) {
            assert!((blas.nrm2(&upload(blas, &[value; 4])).unwrap() / value - 2.0).abs() < 1e-15);
        }
    }
}

#[test]
fn the_largest_element_is_the_first_of_its_size() {
    for blas in everywhere() {
        let cases = [
            ([1.0, 7.0, 1.0, 7.0], 1),
            ([0.0; 4], 0),
            ([NAN, 1.0, 7.0, 1.0], 0),
            ([1.0, NAN, 7.0, 1.0], 2),
            ([1.0, NAN, -INFINITY, INFINITY], 2),
        ];
        for (values, index) in cases {
            assert_eq!(
                blas.iamax(&upload(blas, &values)).unwrap(),
                index,
                "{values:?} on {blas:?}"
            );
        }
        let rising = upload(blas, &(0..27).map(|it| 1.0 + it as f32 / 10.0).collect::<Vec<_>>());
        assert_eq!(blas.iamax(Vector::strided(&rising, 14, 2)).unwrap(), 13);
        let mut long = vec![1.0; 100_000];
        (long[16_384], long[20_000], long[70_000]) = (NAN, 5.0, -5.0);
        assert_eq!(blas.iamax(&upload(blas, &long)).unwrap(), 20_000);
    }
}

#[test]
fn hermitian_diagonals_are_read_and_stored_as_real() {
    for blas in everywhere() {
        let (x, mut a) = (upload(blas, &[c32::new(1.0, 2.0)]), upload(blas, &[c32::new(3.0, 9.0)]));
        let mut y = upload(blas, &[c32::ZERO]);
        blas.hemv(
            c32::ONE,
            Matrix::column_major(&a, 1, 1).hermitian(Triangle::Lower),
            &x,
            c32::ZERO,
            &mut y,
        )
        .unwrap();
        assert_eq!(y.to_vec().unwrap(), [c32::new(3.0, 6.0)]);
        blas.her(1.0, &x, MatrixMut::column_major(&mut a, 1, 1).hermitian(Triangle::Lower))
            .unwrap();
        assert_eq!(a.to_vec().unwrap(), [c32::new(8.0, 0.0)]);
    }
}

#[test]
fn an_infinity_reaches_only_the_results_that_depend_on_it() {
    const ORDER: usize = 40;
    for blas in everywhere() {
        let ones = upload(blas, &[1.0_f32; ORDER * ORDER]);
        let lower = Matrix::column_major(&ones, ORDER, ORDER)
            .triangular(Triangle::Lower, Diagonal::NonUnit);
        let mut values = [1.0; ORDER];
        values[21] = INFINITY;
        let (mut product, mut solution) = (upload(blas, &values), upload(blas, &values));
        blas.trmv(lower, &mut product).unwrap();
        blas.trsv(lower, &mut solution).unwrap();
        assert_eq!(product.to_vec().unwrap()[19..23], [20.0, 21.0, INFINITY, INFINITY]);
        assert_eq!(solution.to_vec().unwrap()[19..22], [0.0, 0.0, INFINITY]);

        let mut sides = upload(blas, &[[1.0; ORDER], values].concat());
        blas.trmm(Side::Left, 2.0, lower, MatrixMut::column_major(&mut sides, ORDER, 2)).unwrap();
        let sides = sides.to_vec().unwrap();
        assert_eq!(sides[19..22], [40.0, 42.0, 44.0]);
        assert_eq!(sides[ORDER + 19..ORDER + 22], [40.0, 42.0, INFINITY]);
    }
}

#[test]
fn solves_take_pivots_and_elements_of_any_size() {
    for blas in everywhere() {
        // The second row divided by its pivot would underflow.
        let (a, mut x) =
            (upload(blas, &[1.0, 1e-30, NAN, 1e20_f32]), upload(blas, &[1e30_f32, 3.0]));
        let lower = Matrix::column_major(&a, 2, 2).triangular(Triangle::Lower, Diagonal::NonUnit);
        blas.trsv(lower, &mut x).unwrap();
        assert!((x.to_vec().unwrap()[1] / 2e-20 - 1.0).abs() < 1e-6, "{:?}", x.to_vec());
    }
}

#[test]
fn a_band_that_is_taller_than_wide_overwrites_all_of_y() {
    for blas in everywhere() {
        let (a, x, mut y) =
            (upload(blas, &[1.0_f32; 4 * 32]), upload(blas, &[1.0; 32]), upload(blas, &[NAN; 33]));
        let band = Matrix::banded(&a, Layout::ColumnMajor, (33, 32), (1, 2), 4);
        blas.gemv(1.0, band, &x, 0.0, &mut y).unwrap();
        assert_eq!(y.to_vec().unwrap()[28..], [4.0, 4.0, 3.0, 2.0, 1.0]);
    }
}

#[test]
fn syr2_is_the_same_on_a_spaced_vector() {
    for blas in everywhere() {
        let values = counting(18);
        let compact: Vec<f32> = values.iter().copied().step_by(2).collect();
        let (spaced, compact, y) =
            (upload(blas, &values), upload(blas, &compact), upload(blas, &counting(9)));
        let [from_spaced, from_compact] = [Vector::strided(&spaced, 9, 2), Vector::new(&compact)]
            .map(|x| {
                let mut a = upload(blas, &counting(81));
                blas.syr2(
                    2.0,
                    x,
                    &y,
                    MatrixMut::column_major(&mut a, 9, 9).symmetric(Triangle::Upper),
                )
                .unwrap();
                a.to_vec().unwrap()
            });
        assert_eq!(from_spaced, from_compact);
        assert_ne!(from_spaced, counting(81));
    }
}

/// Multiplies small integers at offsets 1, 3 and 5, with one factor transposed.
fn check_small_product(
    blas: &Blas,
    values: &Buffer<f32>,
    [m, n, k]: [usize; 3],
    layouts: [Layout; 2],
) {
    let input = |offset, layout, rows, columns| {
        Matrix::new(values.slice(offset..).unwrap(), layout, rows, columns, 16)
    };
    let mut c = blas.device().zeros::<f32>(5 + m * n).unwrap();
    let result = MatrixMut::column_major(c.slice_mut(5..).unwrap(), m, n);
    blas.gemm(1.0, input(1, layouts[0], m, k), input(3, layouts[1], k, n), 0.0, result).unwrap();
    let values = counting(values.len());
    let at = |offset: usize, layout, i: usize, j: usize| {
        values[offset + if layout == Layout::RowMajor { i * 16 + j } else { i + j * 16 }]
    };
    let sum = |index: usize| {
        (0..k).map(|l| at(1, layouts[0], index % m, l) * at(3, layouts[1], l, index / m)).sum()
    };
    let expected: Vec<f32> = [0.0; 5].into_iter().chain((0..m * n).map(sum)).collect();
    assert_eq!(c.to_vec().unwrap(), expected, "{m} x {n} x {k}, {layouts:?} on {blas:?}");
}

#[test]
fn small_products_are_exact_at_every_size() {
    for blas in everywhere() {
        let values = upload(blas, &counting(260));
        for index in 0..16 * 16 * 16 {
            let size = [index % 16 + 1, index / 16 % 16 + 1, index / 256 + 1];
            check_small_product(blas, &values, size, [Layout::RowMajor, Layout::ColumnMajor]);
            check_small_product(blas, &values, size, [Layout::ColumnMajor, Layout::RowMajor]);
        }
    }
}

#[test]
fn a_product_may_be_wider_than_the_cpu_copies_at_once() {
    let (m, n, k) = (70, 4100, 3);
    let (a, b) = (counting(m * k), counting(k * n));
    let sum = |index: usize| (0..k).map(|l| a[index % m + l * m] * b[l * n + index / m]).sum();
    let expected: Vec<f32> = (0..m * n).map(sum).collect();
    for blas in everywhere().iter().filter(|blas| blas.device().is_host()) {
        let (a, b) = (Matrix::column_major(&a, m, k), Matrix::row_major(&b, k, n));
        let mut c = vec![NAN; m * n];
        blas.gemm(1.0, a, b, 0.0, MatrixMut::column_major(&mut c, m, n)).unwrap();
        assert!(c == expected);
    }
}

#[test]
fn products_run_from_many_threads_and_on_reopened_devices() {
    let check = |blas: &Blas| {
        let layouts = [Layout::RowMajor, Layout::ColumnMajor];
        check_small_product(blas, &upload(blas, &counting(260)), [15, 11, 7], layouts);
    };
    for shared in everywhere() {
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| (0..10).for_each(|_| check(shared)));
            }
        });
        let selector = shared.device().selector().to_string();
        let provider = || -> Box<dyn xpu::Provider> {
            match shared.device().info().backend {
                xpu::Backend::OpenCl => Box::new(xpu::backends::opencl::OpenClProvider),
                xpu::Backend::Cuda => Box::new(xpu::backends::cuda::CudaProvider),
                xpu::Backend::Hip => Box::new(xpu::backends::hip::HipProvider),
                _ => Box::new(xpu::backends::cpu::CpuProvider),
            }
        };
        for _ in 0..2 {
            check(&on(&xpu::Registry::new(vec![provider()]).open(&selector).unwrap()));
            check(shared);
        }
    }
}

#[test]
fn parts_of_one_matrix_meet_in_one_call() {
    for blas in everywhere() {
        let mut buffer = upload(blas, &[2.0_f32, 4.0, 6.0, 1.0, 5.0, 9.0, 3.0, 7.0, 8.0]);
        let (top, bottom) = MatrixMut::row_major(&mut buffer, 3, 3).split_at_row(1).unwrap();
        let (left, rest) = bottom.split_at_column(1).unwrap();
        let pivot_row = top.view().block(0..1, 1..3).unwrap().row(0).unwrap();
        blas.ger(-0.5, left.view().column(0).unwrap(), pivot_row, rest).unwrap();
        assert_eq!(buffer.to_vec().unwrap(), [2.0, 4.0, 6.0, 1.0, 3.0, 6.0, 3.0, 1.0, -1.0]);
    }
}

#[test]
#[cfg(target_pointer_width = "64")]
fn elements_may_lie_past_32_bit_indices() {
    use xpu_blas::f16;
    const FAR: usize = (1 << 32) + 8;
    // Only the pages that are touched take memory, but a device must promise all of it.
    for blas in everywhere() {
        if blas.device().info().max_allocation < 3 * FAR as u64 {
            xpu::testing::skip("large-memory", format!("{} has no room for 8 GiB", blas.device()));
            continue;
        }
        // SAFETY: the four elements that are used are written first.
        let mut buffer = unsafe { blas.device().uninitialized::<f16>(FAR + 2) }.unwrap();
        let values = upload(blas, &[1.0, 2.0, 3.0, 4.0].map(f16::from_f32));
        let mut far = MatrixMut::new(&mut buffer, Layout::ColumnMajor, 2, 2, FAR);
        blas.omatcopy(1.0, Matrix::column_major(&values, 2, 2), far.view_mut()).unwrap();
        let (far, mut result) = (far.view(), upload(blas, &[f16::ZERO; 4]));
        assert_eq!(blas.sum(far.row(1).unwrap()).unwrap(), 6.0);
        blas.gemm(1.0, far, far, 0.0, MatrixMut::column_major(&mut result, 2, 2)).unwrap();
        blas.gemv(1.0, far, far.row(0).unwrap(), 1.0, result.slice_mut(..2).unwrap()).unwrap();
        assert_eq!(result.to_vec().unwrap(), [17.0, 24.0, 15.0, 22.0].map(f16::from_f32));
    }
}

#[test]
fn a_complex_pivot_whose_reciprocal_overflows_still_divides() {
    let (blas, tiny) = (Blas::new(&xpu::open("cpu").unwrap().queue()).unwrap(), 1e-40);
    let (a, mut b) = ([c32::new(0.0, tiny)], [c32::new(tiny, 0.0), c32::new(0.0, 2.0 * tiny)]);
    let a = Matrix::column_major(&a, 1, 1).triangular(Triangle::Lower, Diagonal::NonUnit);
    blas.trsm(Side::Left, c32::ONE, a, MatrixMut::column_major(&mut b, 1, 2)).unwrap();
    assert_eq!(b, [c32::new(0.0, -1.0), c32::new(2.0, 0.0)]);
}
