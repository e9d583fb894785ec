//! What `f16` cannot compute is an error, and never a result.

use fastrand::Rng;
use xpu_blas::Blas;
use xpu_core::f16;
use xpu_pim::{BatchNorm, Error, FeatureShape, Gemm, Matrix, Result, Route, Unit};

use crate::shapes::cpu;
use crate::{assert_refused, halves, pim};

fn normalize(input: &[f16], parameters: [f32; 4], epsilon: f64) -> Result<Vec<f16>> {
    let [mean, variance, gamma, beta] = &halves(parameters).map(|it| [it]);
    let shape = FeatureShape { batch: 1, features: 1, spatial: input.len() };
    let mut output = vec![f16::NAN; input.len()];
    pim().batch_norm(
        input,
        shape,
        BatchNorm { mean, variance, gamma, beta, epsilon },
        &mut output,
    )?;
    Ok(output)
}

#[test]
fn batch_norm_holds_however_far_the_mean_is_from_zero() {
    assert_eq!(normalize(&halves([255.0]), [255.0, 0.0, 1.0, 0.0], 1e-5).unwrap(), [f16::ZERO]);
    let mut random = Rng::with_seed(4);
    let mut cases = vec![[100.0, 0.09, 1.0, 0.0], [-6e4, 6e4, 1e-3, 0.0], [0.01, 0.0, 300.0, 1.0]];
    let mut scaled = |powers| 2f32.powi(random.i32(powers)) * (1.0 + random.f32());
    cases.extend(
        (0..200).map(|_| [scaled(-10..12), scaled(-14..14), scaled(-12..4), scaled(-4..4)]),
    );
    for parameters in cases {
        let [mean, variance, gamma, beta] = halves(parameters).map(f16::to_f64);
        let deviation = (variance + 1e-5).sqrt();
        let input = [-3.0, -0.4, 0.0, 1.0, 2.5].map(|it| f16::from_f64(mean + it * deviation));
        for (x, actual) in input.iter().zip(normalize(&input, parameters, 1e-5).unwrap()) {
            let scaled = (x.to_f64() - mean) / deviation * gamma;
            // Four roundings, each of half a unit in the last place.
            let bound = 2.0 * f16::EPSILON.to_f64() * (scaled.abs() + beta) + 1e-7;
            assert!((actual.to_f64() - scaled - beta).abs() <= bound, "{x} with {parameters:?}");
        }
    }
    let far = normalize(&halves([6e4]), [-6e4, 1e4, 1.0, 0.0], 0.0).unwrap();
    assert_eq!(far, halves([1200.0]));
    assert_refused(normalize(&[f16::ONE], [1.0, 0.0, 1.0, 0.0], 0.0), "feature 0 cannot be");
    assert_refused(normalize(&[f16::ONE], [1.0, -1.0, 1.0, 0.0], 1e-5), "variance -1");
}

#[test]
fn overflow_is_an_error_unless_an_operand_was_not_finite() {
    let pim = pim();
    let large = halves([1.0, 6e4]);
    let mut output = [f16::ZERO; 2];
    let weights = Matrix::output_major(&large, 2, 1);
    let blas = Blas::new(&cpu().queue()).unwrap();
    let two = halves([2.0]);
    for outcome in [
        pim.add(&large, &large, &mut output),
        pim.mul(&large, &large, &mut output),
        pim.add_scalar(&large, large[1], &mut output),
        pim.mul_scalar(&large, -two[0], &mut output),
        pim.gemm(Gemm::new(weights, &[f16::ONE]).bias(&large), &mut output),
        pim.gemm(Gemm::new(weights, &two).route(Route::Blas(&blas)), &mut output),
    ] {
        assert!(matches!(outcome, Err(Error::Overflow { index: 1, .. })), "{outcome:?}");
    }
    let normalized = normalize(&large, [0.0, 0.25, 1.0, 0.0], 0.0);
    assert!(matches!(normalized, Err(Error::Overflow { index: 1, .. })));

    pim.add(&large, &[f16::NAN, f16::INFINITY], &mut output).unwrap();
    pim.unchecked().add(&large, &large, &mut output).unwrap();
    assert_eq!(output, [two[0], f16::INFINITY]);
}

#[test]
fn a_sum_that_stops_growing_is_an_error_or_goes_to_the_blas() {
    let pim = pim();
    // Each lane adds 4096 quarters, and stops at 512.
    let input = vec![f16::from_f32(0.25); 65536];
    let ones = vec![f16::ONE; input.len()];
    let row = Matrix::output_major(&ones, 1, input.len());
    let mut sum = [f16::ZERO];
    let error = pim.gemv(row, &input, &mut sum).unwrap_err();
    assert!(error.to_string().contains("is 8192, but the true sum is 16384"), "{error}");
    pim.unchecked().gemv(row, &input, &mut sum).unwrap();
    assert_eq!(sum, halves([8192.0]));

    // PIM is the faster for this shape, but a large first term swallows each lane's others.
    let mut input = vec![f16::ONE; 2048];
    input[..16].fill(f16::from_f32(2048.0));
    let ones = vec![f16::ONE; 4096 * input.len()];
    let blas = Blas::new(&cpu().queue()).unwrap();
    let gemm = Gemm::new(Matrix::output_major(&ones, 4096, input.len()), &input);
    let mut sums = vec![f16::ZERO; 4096];
    let report = pim.gemm(gemm.route(Route::Auto(&blas)), &mut sums).unwrap();
    assert!(report.pim_wins() && report.ran_on == Unit::Blas);
    assert_eq!(sums[7], f16::from_f32(16.0 * 2048.0 + 2032.0));
}
