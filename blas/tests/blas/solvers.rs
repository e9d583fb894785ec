use xpu_blas::{
    Blas, DType, Error, Field, Matrix, MatrixMut, Refinement, Transpose, Triangle, c32, c64,
};

use crate::cases::{Case, FLOATS, check, everywhere};
use crate::operand::{Form, Operand, Role};
use crate::reference::{Sum, epsilon};

#[test]
fn lu_with_pivoting_multiplies_back_and_solves() {
    check(&FLOATS, 12, 1, |case| typed!(pivoted(case) for F32 f32, F64 f64, C32 c32, C64 c64));
}

/// On Hopper, each item of the panel's kernel then holds several rows.
#[test]
fn lu_of_a_tall_matrix_multiplies_back() {
    check(&FLOATS, 2, 1, |case| typed!(tall(case) for F32 f32, F64 f64, C32 c32, C64 c64));
}

/// These take several panels or bands, with products between them.
#[test]
fn large_matrices_on_cards_multiply_back() {
    fn large<T: Field>(case: &mut Case) {
        if case.blas.device().info().kind != xpu::DeviceKind::Gpu {
            return;
        }
        let [m, n] = [(); 2].map(|()| case.shape.usize(1100..2600));
        match case.shape.u8(..3) {
            0 => pivoted_at::<T>(case, (m, n, None)),
            1 => unpivoted_at::<T>(case, (m, n, None)),
            _ => cholesky_at::<T>(case, n, None),
        }
    }
    check(&FLOATS, 0, 1, |case| typed!(large(case) for F32 f32, F64 f64, C32 c32, C64 c64));
}

#[test]
fn lu_without_pivoting_multiplies_back_and_solves() {
    check(&FLOATS, 12, 1, |case| typed!(unpivoted(case) for F32 f32, F64 f64, C32 c32, C64 c64));
}

#[test]
fn choleskys_factor_multiplies_back_and_solves() {
    check(&FLOATS, 12, 1, |case| typed!(cholesky(case) for F32 f32, F64 f64, C32 c32, C64 c64));
}

#[test]
fn refinement_reaches_double_precision() {
    check(&[DType::F64, DType::C64], 4, 1, |case| typed!(refined(case) for F64 f64, C64 c64));
}

/// Rows, columns and items. Half of the matrices are square.
fn sizes(case: &mut Case) -> (usize, usize, Option<usize>) {
    let batch = case.batch();
    let most = if batch.is_some() { 70 } else { 330 };
    let rows = case.size(most);
    (rows, if case.shape.bool() { rows } else { case.size(most) }, batch)
}

fn strengthen_diagonal(case: &Case, a: &mut Operand) {
    let size = 2.0 + 2.0 * (a.shape.rows.max(a.shape.columns) as f64).sqrt();
    a.change(case, |_, i, j, value| if i == j { value + size } else { value });
}

/// Checks that `l * u` is `a` with its rows exchanged.
fn verify_lu(case: &Case, a: &Operand, factors: &Operand, pivots: Option<&[u32]>) {
    let order = a.shape.rows.min(a.shape.columns);
    let sources_of = |item: usize| {
        let mut rows = Vec::from_iter(0..a.shape.rows);
        let own = pivots.map_or(&[][..], |all| &all[item * order..][..order]);
        own.iter().enumerate().for_each(|(row, &pivot)| rows.swap(row, pivot as usize));
        rows
    };
    let sources = Vec::from_iter((0..a.shape.items()).map(sources_of));
    a.for_sample(order, &|item, i, j, _| {
        let lower = |k| if k == i { c64::ONE } else { factors.at(item, i, k) };
        let product = Sum::of((0..=i.min(j)).map(|k| (lower(k), factors.at(item, k, j))));
        let expected = a.at(item, sources[item][i], j);
        assert!(product.admits(case.kind, expected), "item {item} ({i}, {j}) is {product:?}");
        // A complex pivot is chosen by the sum of its parts.
        let most = if case.kind.is_complex() { 1.415 } else { 1.0 + 2.0 * epsilon(case.kind) };
        assert!(pivots.is_none() || j >= i || lower(j).norm() <= most, "({i}, {j}) was no pivot");
    });
}

/// Checks that `x` solves a system as well as a backward stable method does.
fn verify_solved(
    case: &Case,
    matrix: impl Fn(usize, usize, usize) -> c64,
    x: &Operand,
    sides: impl Fn(usize, usize, usize) -> c64,
) {
    let n = x.shape.rows;
    x.for_sample(n, &|item, i, j, _| {
        let product = Sum::of((0..n).map(|k| (matrix(item, i, k), x.at(item, k, j))));
        let length = (0..n).map(|k| x.at(item, k, j).norm_sqr()).sum::<f64>().sqrt();
        let residual = (product.value() - sides(item, i, j)).norm();
        let most = (8.0 + 2.0 * n as f64) * epsilon(case.kind) * length;
        assert!(residual <= most, "item {item} ({i}, {j}) has residual {residual}, over {most}");
    });
}

fn identity(_: usize, i: usize, j: usize) -> c64 {
    f64::from(i == j).into()
}

fn choose_transpose(case: &mut Case) -> Transpose {
    case.choose(&[Transpose::None, Transpose::Plain, Transpose::Conjugate])
}

fn transposed(a: &Operand, transpose: Transpose) -> impl Fn(usize, usize, usize) -> c64 {
    move |item, i, j| match transpose {
        Transpose::None => a.at(item, i, j),
        Transpose::Plain => a.at(item, j, i),
        Transpose::Conjugate => a.at(item, j, i).conj(),
    }
}

fn right_hand_sides(case: &mut Case, n: usize, batch: Option<usize>) -> Operand {
    let count = if case.shape.bool() { 1 } else { case.size(40) };
    case.dense((n, count), Form::General, Role::Updated, batch)
}

fn pivoted<T: Field>(case: &mut Case) {
    let sizes = sizes(case);
    pivoted_at::<T>(case, sizes);
}

fn tall<T: Field>(case: &mut Case) {
    let sizes = (case.shape.usize(4097..20_000), case.shape.usize(1..70), None);
    pivoted_at::<T>(case, sizes);
}

fn pivoted_at<T: Field>(case: &mut Case, (m, n, batch): (usize, usize, Option<usize>)) {
    let blas = case.blas;
    let a = case.dense((m, n), Form::General, Role::Updated, batch);
    let mut on_device = a.upload::<T>(case);
    let mut pivots = blas.device().zeros(m.min(n) * a.shape.items()).unwrap();
    blas.getrf(a.shape.dense(on_device.view_mut()), &mut pivots).unwrap();
    verify_lu(case, &a, &a.after(&on_device), Some(&pivots.to_vec().unwrap()));
    if m != n {
        return;
    }

    let (transpose, b) = (choose_transpose(case), right_hand_sides(case, n, batch));
    let (factors, mut x) = (a.shape.dense(on_device.view()), b.upload::<T>(case));
    blas.getrs(transpose, factors, &pivots, b.shape.dense(x.view_mut())).unwrap();
    verify_solved(case, transposed(&a, transpose), &b.after(&x), |item, i, j| b.at(item, i, j));

    let inverse = case.dense((n, n), Form::General, Role::Overwritten, batch);
    let mut x = inverse.upload::<T>(case);
    blas.getri(factors, &pivots, inverse.shape.dense(x.view_mut())).unwrap();
    verify_solved(case, transposed(&a, Transpose::None), &inverse.after(&x), identity);

    let (mut again, mut x) = (a.upload::<T>(case), b.upload::<T>(case));
    blas.gesv(a.shape.dense(again.view_mut()), &mut pivots, b.shape.dense(x.view_mut())).unwrap();
    let matrix = transposed(&a, Transpose::None);
    verify_solved(case, matrix, &b.after(&x), |item, i, j| b.at(item, i, j));
}

fn unpivoted<T: Field>(case: &mut Case) {
    let sizes = sizes(case);
    unpivoted_at::<T>(case, sizes);
}

fn unpivoted_at<T: Field>(case: &mut Case, (m, n, batch): (usize, usize, Option<usize>)) {
    let blas = case.blas;
    let mut a = case.dense((m, n), Form::General, Role::Updated, batch);
    strengthen_diagonal(case, &mut a);
    let mut on_device = a.upload::<T>(case);
    blas.getrf_unpivoted(a.shape.dense(on_device.view_mut())).unwrap();
    verify_lu(case, &a, &a.after(&on_device), None);
    if m != n {
        return;
    }

    let (transpose, b) = (choose_transpose(case), right_hand_sides(case, n, batch));
    let (factors, mut x) = (a.shape.dense(on_device.view()), b.upload::<T>(case));
    blas.getrs_unpivoted(transpose, factors, b.shape.dense(x.view_mut())).unwrap();
    let matrix = transposed(&a, transpose);
    let scale = 3.0 + 2.0 * (n as f64).sqrt();
    let scaled = |item, i, j| matrix(item, i, j) / scale;
    verify_solved(case, scaled, &b.after(&x), |item, i, j| b.at(item, i, j) / scale);
}

fn cholesky<T: Field>(case: &mut Case) {
    let (n, _, batch) = sizes(case);
    cholesky_at::<T>(case, n, batch);
}

fn cholesky_at<T: Field>(case: &mut Case, n: usize, batch: Option<usize>) {
    let blas = case.blas;
    let mut a = case.dense((n, n), Form::Hermitian, Role::Updated, batch);
    strengthen_diagonal(case, &mut a);
    let (triangle, mut on_device) = (a.shape.triangle, a.upload::<T>(case));
    blas.potrf(a.shape.dense(on_device.view_mut()).hermitian(triangle)).unwrap();
    let factor = a.after(&on_device);
    a.for_sample(n, &|item, i, j, _| {
        let terms = (0..=i.min(j)).map(|k| (factor.at(item, i, k), factor.at(item, j, k).conj()));
        let product = Sum::of(terms);
        assert!(product.admits(case.kind, a.at(item, i, j)), "item {item} ({i}, {j}): {product:?}");
    });

    let scale = 3.0 + 2.0 * (n as f64).sqrt();
    let scaled = |item, i, j| a.at(item, i, j) / scale;
    let inverse = case.dense((n, n), Form::General, Role::Overwritten, batch);
    let mut x = inverse.upload::<T>(case);
    let factor = a.shape.dense(on_device.view()).hermitian(triangle);
    blas.potri(factor, inverse.shape.dense(x.view_mut())).unwrap();
    verify_solved(case, scaled, &inverse.after(&x), |item, i, j| identity(item, i, j) / scale);

    let b = right_hand_sides(case, n, batch);
    let (mut again, mut x, mut y) = (a.upload::<T>(case), b.upload::<T>(case), b.upload::<T>(case));
    blas.potrs(factor, b.shape.dense(x.view_mut())).unwrap();
    let matrix = a.shape.dense(again.view_mut()).hermitian(triangle);
    blas.posv(matrix, b.shape.dense(y.view_mut())).unwrap();
    for solution in [x, y] {
        verify_solved(case, scaled, &b.after(&solution), |item, i, j| b.at(item, i, j) / scale);
    }
}

fn refined<T: Field<Real = f64>>(case: &mut Case) {
    // The tolerance of a smaller system is about one rounding, so it may fall back.
    let (blas, n) = (case.blas, 8 + case.size(200));
    let mut a = case.dense((n, n), Form::General, Role::Updated, None);
    let b = right_hand_sides(case, n, None);
    let x = case.dense((n, b.shape.columns), Form::General, Role::Overwritten, None);
    let (mut matrix, sides, mut solution) = (a.upload::<T>(case), b.upload(case), x.upload(case));
    let refinement = blas.gesv_refined::<T>(
        a.shape.dense(matrix.view_mut()),
        &mut blas.device().zeros(n).unwrap(),
        b.shape.dense(sides.view()),
        x.shape.dense(solution.view_mut()),
    );
    assert!(matches!(refinement, Ok(Refinement::Converged { steps: ..=6 })), "{refinement:?}");
    a.verify_unchanged(&matrix);
    let matrix = transposed(&a, Transpose::None);
    verify_solved(case, matrix, &x.after(&solution), |item, i, j| b.at(item, i, j));
}

/// A system whose solution is all ones, as far as its right-hand side is exact.
fn refine(blas: &Blas, n: usize, entry: impl Fn(usize, usize) -> f64) -> (Refinement, Vec<f64>) {
    let device = blas.device();
    let mut a = device.upload(&Vec::from_iter((0..n * n).map(|at| entry(at % n, at / n)))).unwrap();
    let sums = Vec::from_iter((0..n).map(|i| (0..n).map(|j| entry(i, j)).sum::<f64>()));
    let (b, mut x) = (device.upload(&sums).unwrap(), device.zeros(n).unwrap());
    let refinement = blas.gesv_refined(
        MatrixMut::column_major(&mut a, n, n),
        &mut device.zeros(n).unwrap(),
        Matrix::column_major(&b, n, 1),
        MatrixMut::column_major(&mut x, n, 1),
    );
    (refinement.unwrap(), x.to_vec().unwrap())
}

#[test]
fn refinement_falls_back_on_double_precision_and_says_why() {
    for blas in everywhere().iter().filter(|blas| blas.device().capabilities().f64) {
        let cases = [
            (refine(blas, 2, |i, j| [1e50, 3e50][usize::from(i == j)]), Refinement::OutOfRange),
            (refine(blas, 2, |i, j| 1.0 + 1e-9 * (i * j) as f64), Refinement::SingularInSingle),
            (refine(blas, 9, |i, j| 1.0 / (i + j + 1) as f64), Refinement::Stalled),
        ];
        for ((refinement, x), expected) in cases {
            assert_eq!(refinement, expected, "{blas:?}");
            assert!(x.iter().all(|it| (it - 1.0).abs() < 1e-4), "{expected:?}: {x:?}");
        }
    }
}

#[test]
fn a_matrix_that_cannot_be_factored_is_an_error_that_names_its_column() {
    let mut random = fastrand::Rng::with_seed(1);
    for blas in everywhere() {
        for (n, count, column) in [(1, 1, 0), (150, 1, 0), (150, 1, 77), (150, 1, 149), (9, 3, 4)] {
            let device = blas.device();
            let mut values = Vec::from_iter((0..count * n * n).map(|_| random.f32()));
            (0..count * n).for_each(|line| values[line * n + line % n] += n as f32);
            let last = (count - 1) * n * n;
            values[last + column * n..][..n].fill(0.0);
            let mut pivots = device.zeros(count * n).unwrap();
            let factor = |routine: &mut dyn FnMut(MatrixMut<f32>) -> Result<(), Error>| {
                let mut a = device.upload(&values).unwrap();
                let batch = MatrixMut::column_major(&mut a, n, n).strided_batch(count, n * n);
                (routine(batch).unwrap_err(), a.to_vec().unwrap())
            };
            let (singular, factors) = factor(&mut |a| blas.getrf(a, &mut pivots));
            assert!(factors.iter().all(|it| it.is_finite()), "the factors are still complete");
            let (zero, _) = factor(&mut |a| blas.getrf_unpivoted(a));
            let (indefinite, _) = factor(&mut |a| blas.potrf(a.hermitian(Triangle::Lower)));
            assert!(matches!(singular, Error::Singular { .. }));
            assert!(matches!(zero, Error::ZeroPivot { .. }));
            assert!(matches!(indefinite, Error::NotPositiveDefinite { .. }));
            for message in [singular, zero, indefinite].map(|error| error.to_string()) {
                assert!(message.contains(&format!("column {column} (from 0)")), "{message}");
                assert_eq!(message.contains("matrix 2 of the batch"), count == 3, "{message}");
            }
        }
    }
}

#[test]
fn pivots_near_the_ends_of_the_range_divide_rightly() {
    // It is the product of two triangles of ones.
    let (n, entry) = (40, |at: usize| (1 + (at % 40).min(at / 40)) as f32);
    for (blas, power) in everywhere().iter().flat_map(|blas| [(blas, -110), (blas, 110)]) {
        let (device, scale) = (blas.device(), 2f32.powi(power));
        let values = Vec::from_iter((0..n * n).map(|at| entry(at) * scale));
        let [mut plain, mut pivoted, mut definite] =
            [0; 3].map(|_| device.upload(&values).unwrap());
        let mut pivots = device.zeros(n).unwrap();
        blas.getrf_unpivoted(MatrixMut::column_major(&mut plain, n, n)).unwrap();
        blas.getrf(MatrixMut::column_major(&mut pivoted, n, n), &mut pivots).unwrap();
        blas.potrf(MatrixMut::column_major(&mut definite, n, n).hermitian(Triangle::Lower))
            .unwrap();
        let [plain, pivoted, definite] = [plain, pivoted, definite].map(|it| it.to_vec().unwrap());
        for at in 0..n * n {
            let is_below = at % n > at / n;
            let lu = if is_below { 1.0 } else { scale };
            let cholesky = if is_below { definite[at] / scale.sqrt() } else { 1.0 };
            for ratio in [plain[at] / lu, pivoted[at] / lu, cholesky] {
                assert!((ratio - 1.0).abs() < 1e-3, "{blas:?}, 2^{power}: [{at}] is {ratio}");
            }
        }
    }
}

#[test]
fn the_first_of_equal_candidates_is_the_pivot() {
    for blas in everywhere() {
        let (device, m) = (blas.device(), 700);
        let entry = |at: usize| if at % m < 300 { 0.0 } else { [1.0f32, -1.0][at % 2] };
        let mut values = Vec::from_iter((0..2 * m).map(entry));
        (values[m], values[m + 5]) = (3.0, -3.0);
        let (mut a, mut pivots) = (device.upload(&values).unwrap(), device.zeros(2).unwrap());
        blas.getrf(MatrixMut::column_major(&mut a, m, 2), &mut pivots).unwrap();
        // Row 0 is by then at 300, after row 5.
        assert_eq!(pivots.to_vec().unwrap(), [300, 5], "{blas:?}");
    }
}

#[test]
fn too_few_pivots_are_refused_and_wild_ones_stay_in_bounds() {
    for blas in everywhere() {
        let (device, n) = (blas.device(), 20);
        let ones = Vec::from_iter((0..n * n).map(|at| f32::from(at % (n + 1) == 0)));
        let mut a = device.upload(&ones).unwrap();
        let mut short = device.zeros(n - 1).unwrap();
        let error = blas.getrf(MatrixMut::column_major(&mut a, n, n), &mut short).unwrap_err();
        assert!(error.to_string().contains("`pivots` needs 20 elements"), "{error}");

        let wild = device.upload(&vec![u32::MAX / 3; n]).unwrap();
        let mut b = device.upload(&vec![1.0; n]).unwrap();
        let (factors, sides) = (Matrix::column_major(&a, n, n), MatrixMut::row_major(&mut b, n, 1));
        blas.getrs(Transpose::None, factors, &wild, sides).unwrap();
        assert_eq!(b.to_vec().unwrap(), vec![1.0; n]);
    }
}
