//! f32 products on tensor cores keep the guarantees of plain arithmetic, on every input.

use xpu::Buffer;
use xpu_blas::{Blas, Matrix, MatrixMut, Target};

const N: usize = 512;
/// So many copies of a product repay the split.
const COPIES: usize = 32;

fn matrix(seed: u64, mut element: impl FnMut(usize, usize, f32) -> f32) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..N * N)
        .map(|index| element(index / N, index % N, (random.f64() * 2.0 - 1.0) as f32))
        .collect()
}

fn product(blas: &Blas, a: &[f32], b: &[f32]) -> Vec<f32> {
    let [a, b] = [a, b].map(|values| blas.device().upload(values).unwrap());
    let mut c = blas.device().zeros(COPIES * N * N).unwrap();
    blas.queue().fill(&mut c, f32::NAN).unwrap();
    multiply(blas, [&a, &b], &mut c).unwrap();
    c.slice((COPIES - 1) * N * N..).unwrap().to_vec().unwrap()
}

fn multiply(blas: &Blas, factors: [&Buffer<f32>; 2], c: &mut Buffer<f32>) -> xpu_blas::Result<()> {
    let [a, b] = factors.map(|buffer| Matrix::row_major(buffer, N, N));
    blas.gemm(1.0, a, b, 0.0, MatrixMut::row_major(c, N, N).strided_batch(COPIES, N * N))
}

#[test]
fn these_products_are_split_on_hopper() {
    let host = xpu::open("cpu").unwrap();
    let (a, mut c) = (host.zeros(N * N).unwrap(), host.zeros(COPIES * N * N).unwrap());
    let sources = Blas::sources(&host.queue(), &Target::Hopper.info(), |blas| {
        multiply(blas, [&a, &a], &mut c)
    });
    assert_eq!(sources.unwrap()[1].name, "hopper_f32");
}

/// Each result's sum, and the sum of its products' sizes.
fn reference(a: &[f32], b: &[f32]) -> Vec<(f64, f64)> {
    let mut sums = vec![(0.0, 0.0); N * N];
    for (sums, a) in sums.chunks_mut(N).zip(a.chunks(N)) {
        for (&a, b) in a.iter().zip(b.chunks(N)) {
            for (sum, &b) in sums.iter_mut().zip(b) {
                let term = f64::from(a) * f64::from(b);
                *sum = (sum.0 + term, sum.1 + term.abs());
            }
        }
    }
    sums
}

fn each_blas(test: impl Fn(&Blas)) {
    for device in super::devices_with_tensor_cores() {
        test(&Blas::new(&device.queue()).unwrap());
    }
}

#[test]
fn hard_inputs_keep_the_elementwise_bound() {
    let power = |exponent: usize| 2_f32.powi((exponent % 101) as i32 - 50);
    let extreme = |large: bool| if large { 1e30 } else { 1e-30 };
    let dense = |seed| matrix(seed, |_, _, x| x);
    let inputs = [
        ("positive", matrix(1, |_, _, x| x.abs()), matrix(2, |_, _, x| x.abs())),
        ("graded outside", matrix(1, |i, _, x| x * power(i)), matrix(2, |_, j, x| x * power(j))),
        ("graded inside", matrix(1, |_, l, x| x * power(l)), matrix(2, |l, _, x| x / power(l))),
        (
            "scattered",
            matrix(1, |i, l, x| x * power(i * l)),
            matrix(2, |l, j, x| x * power(l + 7 * j)),
        ),
        ("1e30 by 1e-30", matrix(1, |_, _, x| x * 1e30), matrix(2, |_, _, x| x * 1e-30)),
        (
            "1e30 beside 1e-30",
            matrix(1, |_, l, x| x * extreme(l % 2 == 0)),
            matrix(2, |l, _, x| x * extreme(l % 2 == 1)),
        ),
        (
            "a giant that meets zeros",
            matrix(1, |_, l, x| if l == 3 { 1e12 } else { x }),
            matrix(2, |l, _, x| if l == 3 { 0.0 } else { x }),
        ),
        (
            "cancelling",
            matrix(1, |_, l, x| [1e3, -1e3][l % 2] + x),
            matrix(2, |_, _, x| 1.0 + x * 1e-6),
        ),
        ("subnormal", matrix(1, |_, _, x| x * 1e-40), matrix(2, |_, _, x| x * 1e20)),
        ("sparse", matrix(1, |_, _, x| if x > 0.99 { x.powi(2000) } else { 0.0 }), dense(2)),
        (
            "the identity by an infinity",
            matrix(1, |i, l, _| f32::from(i == l)),
            matrix(2, |l, j, x| if (l, j) == (5, 300) { f32::INFINITY } else { x }),
        ),
        ("zero rows", matrix(1, |i, _, x| if i % 5 == 0 { 0.0 } else { x }), dense(2)),
        (
            "not finite",
            matrix(1, |i, l, x| if (i, l) == (70, 9) { f32::INFINITY } else { x }),
            matrix(2, |l, j, x| if (l, j) == (5, 300) { f32::NAN } else { x }),
        ),
    ];
    each_blas(|blas| {
        for (name, a, b) in &inputs {
            for (index, (actual, (sum, size))) in
                product(blas, a, b).into_iter().zip(reference(a, b)).enumerate()
            {
                let actual = f64::from(actual);
                let within =
                    sum.is_finite() && (actual - sum).abs() <= N as f64 * size / f64::from(1 << 24);
                let alike = actual == sum || actual.is_nan() && sum.is_nan();
                assert!(within || alike, "{name} on {blas:?}: [{index}] is {actual}, not {sum}");
            }
        }
    });
}

#[test]
fn permutations_and_small_integers_are_exact() {
    let (dense, permutation) =
        (matrix(1, |_, _, x| x.powi(5)), matrix(0, |i, j, _| f32::from(j == i * 7 % N)));
    let scaling = matrix(3, |i, j, x| if j == i * 5 % N && i % 9 > 0 { x } else { 0.0 });
    let (small, large) =
        (matrix(1, |_, _, x| (x * 3.0).round()), matrix(2, |_, _, x| (x * 9000.0).round()));
    each_blas(|blas| {
        let pairs = [(&dense, &permutation), (&dense, &scaling), (&small, &large)];
        for (a, b) in pairs.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]) {
            let exact = reference(a, b).into_iter().map(|(sum, _)| sum as f32);
            assert!(product(blas, a, b).into_iter().eq(exact), "{blas:?}");
        }
    });
}

#[test]
fn dense_inputs_take_the_tensor_cores_unless_told_not_to_and_lose_nothing() {
    let (a, b) = (matrix(1, |_, _, x| x), matrix(2, |_, _, x| x));
    let exact = reference(&a, &b);
    let error = |c: Vec<f32>| {
        c.into_iter().zip(&exact).map(|(c, exact)| (f64::from(c) - exact.0).powi(2)).sum::<f64>()
    };
    each_blas(|blas| {
        let split = error(product(blas, &a, &b));
        blas.set_plain_arithmetic(true);
        assert!(split < 0.5 * error(product(blas, &a, &b)), "{blas:?}");
    });
}
