//! The shapes of PIMLibrary's integration tests, with their inputs and absolute tolerances,
//! against `f32` arithmetic.

use fastrand::Rng;
use half::slice::HalfFloatSliceExt;
use xpu_blas::Blas;
use xpu_core::{Backend, Device, Pitch, Rect, f16};
use xpu_pim::{BatchNorm, FeatureShape, Gemm, GemmWeights, Matrix, Order, Pim, Route, Unit};

use crate::{pim, uniform};

pub(crate) fn cpu() -> Device {
    xpu::open("cpu").unwrap()
}

#[track_caller]
fn assert_close(actual: &[f16], expected: &[f32], tolerance: f32) {
    assert_eq!(actual.len(), expected.len());
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert!(
            (actual.to_f32() - expected).abs() <= tolerance,
            "{index}: {actual} for {expected}"
        );
    }
}

/// Runs operations on operands that live on `device`.
struct Bench {
    pim: Pim,
    device: Device,
    blas: Option<Blas>,
    random: Rng,
}

/// Matrices, batch, inputs and outputs.
type Shape = [usize; 4];

/// `input` times `weights` plus `bias`, with a row of weights for each input.
fn product(
    [_, batch, inputs, outputs]: Shape,
    weights: &[f16],
    input: &[f16],
    bias: &[f16],
) -> Vec<f32> {
    let (mut result, mut row) = (bias.to_f32_vec(), vec![0.0; outputs]);
    for (index, weights) in weights.chunks(outputs).enumerate() {
        weights.convert_to_f32_slice(&mut row);
        for item in index / inputs * batch..(index / inputs + 1) * batch {
            let factor = input[item * inputs + index % inputs].to_f32();
            result[item * outputs..]
                .iter_mut()
                .zip(&row)
                .for_each(|(sum, weight)| *sum += factor * weight);
        }
    }
    result
}

fn transpose<T: Copy>(values: &[T], rows: usize, columns: usize) -> Vec<T> {
    let element = |index| {
        index / (rows * columns) * rows * columns + index % rows * columns + index / rows % columns
    };
    (0..values.len()).map(|index| values[element(index)]).collect()
}

impl Bench {
    fn on(device: Device) -> Self {
        Self { pim: pim(), device, blas: None, random: Rng::with_seed(1) }
    }

    fn elementwise(&mut self, length: usize) {
        let (Self { pim, device, random, .. }, scalar) = (self, f16::from_f32(0.37));
        let [left, right] = [(); 2].map(|()| uniform(random, length, 0.5));
        let (a, b) = (device.upload(&left).unwrap(), device.upload(&right).unwrap());
        let mut output = device.zeros(length).unwrap();
        let expected = |operation: &dyn Fn(f32, f32) -> f32| -> Vec<_> {
            left.iter().zip(&right).map(|(a, b)| operation(a.to_f32(), b.to_f32())).collect()
        };
        pim.add(&a, &b, &mut output).unwrap();
        assert_close(&output.to_vec().unwrap(), &expected(&|a, b| a + b), 0.001);
        pim.mul(&a, &b, &mut output).unwrap();
        assert_close(&output.to_vec().unwrap(), &expected(&|a, b| a * b), 0.001);
        pim.add_scalar(&a, scalar, &mut output).unwrap();
        assert_close(&output.to_vec().unwrap(), &expected(&|a, _| a + 0.37), 0.001);
        pim.mul_scalar(&a, scalar, &mut output).unwrap();
        assert_close(&output.to_vec().unwrap(), &expected(&|a, _| a * 0.37), 0.001);
        pim.relu(&a, &mut output).unwrap();
        assert_close(&output.to_vec().unwrap(), &expected(&|a, _| a.max(0.0)), 0.0);
        pim.copy(&b, &mut output).unwrap();
        assert_close(&output.to_vec().unwrap(), &expected(&|_, b| b), 0.0);
    }

    fn batch_norm(&mut self, batch: usize, features: usize, spatial: usize) {
        let input = uniform(&mut self.random, batch * features * spatial, 0.5);
        let mut parameter =
            || (0..features).map(|_| f16::from_f32(0.001 + 0.499 * self.random.f32())).collect();
        let [mean, variance, gamma, beta]: [Vec<_>; 4] = [(); 4].map(|()| parameter());
        let parameters = BatchNorm {
            mean: &mean,
            variance: &variance,
            gamma: &gamma,
            beta: &beta,
            epsilon: 1e-5,
        };
        let (operand, mut output) =
            (self.device.upload(&input).unwrap(), self.device.zeros(input.len()).unwrap());
        self.pim
            .batch_norm(
                &operand,
                FeatureShape { batch, features, spatial },
                parameters,
                &mut output,
            )
            .unwrap();
        for (index, (&x, actual)) in input.iter().zip(output.to_vec().unwrap()).enumerate() {
            let [mean, variance, gamma, beta] =
                [&mean, &variance, &gamma, &beta].map(|it| it[index / spatial % features]);
            let scale = 1.0 / (variance.to_f64() + 1e-5).sqrt();
            let stepwise = (x - mean) * f16::from_f64(scale * gamma.to_f64()) + beta;
            let exact = (x.to_f64() - mean.to_f64()) * scale * gamma.to_f64() + beta.to_f64();
            assert_eq!(actual, stepwise);
            assert!((actual.to_f64() - exact).abs() <= 0.001 * scale, "{actual} for {exact}");
        }
    }

    /// With bias and ReLU, from plain weights and from converted ones on the host and the device.
    fn gemm(&mut self, shape: Shape, order: Order) {
        let ([matrices, batch, inputs, outputs], Self { pim, device, blas, random }) =
            (shape, self);
        let [mut weights, mut input, mut bias] =
            [inputs * outputs, batch * inputs, batch * outputs]
                .map(|it| uniform(random, matrices * it, 0.2));
        let mut expected: Vec<_> =
            product(shape, &weights, &input, &bias).iter().map(|it| it.max(0.0)).collect();
        if order == Order::WeightTimesInput {
            (weights, input) =
                (transpose(&weights, inputs, outputs), transpose(&input, batch, inputs));
            (bias, expected) =
                (transpose(&bias, batch, outputs), transpose(&expected, batch, outputs));
        }
        let [on_device, input, bias] =
            [&weights, &input, &bias].map(|it| device.upload(it).unwrap());
        let matrices = [on_device.view(), (&weights).into()].map(|view| match order {
            Order::InputTimesWeight => Matrix::input_major(view, inputs, outputs).stacked(matrices),
            Order::WeightTimesInput => {
                Matrix::output_major(view, outputs, inputs).stacked(matrices)
            }
        });
        let converted = matrices.map(|matrix| pim.convert_weights(matrix).unwrap());
        for weights in
            [GemmWeights::from(matrices[0]), (&converted[0]).into(), (&converted[1]).into()]
        {
            let mut output = device.zeros(expected.len()).unwrap();
            let gemm = Gemm::new(weights, &input).order(order).bias(&bias).relu();
            pim.gemm(gemm.route(blas.as_ref().map_or(Route::Pim, Route::Blas)), &mut output)
                .unwrap();
            assert_close(&output.to_vec().unwrap(), &expected, 0.02);
        }
    }

    fn common_shapes(&mut self) {
        [1024, 65536, 131072].into_iter().for_each(|spatial| self.batch_norm(1, 1, spatial));
        for shape in [
            [1, 1, 1024, 4096],
            [64, 1, 256, 64],
            [64, 1, 1024, 64],
            [4, 1, 4096, 1024],
            [8, 1, 4096, 1024],
        ] {
            self.gemm(shape, Order::InputTimesWeight);
        }
    }
}

#[test]
fn elementwise_shapes_in_pim_memory() {
    let mut bench = Bench::on(cpu());
    bench.device = bench.pim.device().clone();
    [1, 17, 1024, 98304, 131072, 262144, 263168, 700001]
        .into_iter()
        .for_each(|it| bench.elementwise(it));
    bench.batch_norm(3, 70, 49);
    bench.batch_norm(2, 5, 3000);
}

#[test]
fn hip_shapes() {
    let mut bench = Bench::on(cpu());
    bench.common_shapes();
    for [matrices, batch, inputs] in [[1, 2, 1024], [2, 1, 1024], [2, 2, 1024], [1, 1, 240]] {
        bench.gemm([matrices, batch, inputs, 4096], Order::InputTimesWeight);
    }
    for shape in [[1, 1, 1024, 4096], [2, 1, 1024, 4096], [1, 2, 1024, 4096], [3, 5, 77, 33]] {
        bench.gemm(shape, Order::WeightTimesInput);
    }
}

#[test]
fn opencl_shapes_with_operands_on_opencl_devices() {
    for device in xpu::testing::devices_of(Backend::OpenCl) {
        let mut bench = Bench::on(device);
        bench.elementwise(131072);
        bench.elementwise(262144);
        bench.common_shapes();
        for [matrices, batch] in [[1, 8], [4, 1], [4, 8]] {
            bench.gemm([matrices, batch, 1024, 4096], Order::InputTimesWeight);
        }
    }
}

#[test]
fn the_blas_route_takes_operands_from_and_to_any_device() {
    for device in xpu::testing::devices() {
        for [multiplier, operands] in [[device, device], [device, &cpu()], [&cpu(), device]] {
            let blas = Blas::new(&multiplier.queue()).unwrap();
            let mut bench = Bench { blas: Some(blas), ..Bench::on(operands.clone()) };
            bench.gemm([3, 5, 77, 33], Order::InputTimesWeight);
            bench.gemm([3, 5, 77, 33], Order::WeightTimesInput);
        }
    }
}

#[test]
fn products_go_where_they_are_predicted_to_be_faster_and_can_accumulate() {
    let (pim, mut random, blas) = (pim(), Rng::with_seed(3), Blas::new(&cpu().queue()).unwrap());
    for (inputs, outputs, unit) in [(320, 1280, Unit::Blas), (1024, 4096, Unit::Pim)] {
        let [weights, input, bias] =
            [inputs * outputs, inputs, outputs].map(|it| uniform(&mut random, it, 0.1));
        let (expected, by_output) = (
            product([1, 1, inputs, outputs], &weights, &input, &bias),
            transpose(&weights, inputs, outputs),
        );
        for (matrix, order) in [
            (Matrix::input_major(&weights, inputs, outputs), Order::InputTimesWeight),
            (Matrix::output_major(&by_output, outputs, inputs), Order::WeightTimesInput),
        ] {
            let (gemm, mut output) = (Gemm::new(matrix, &input).order(order), bias.clone());
            let report =
                pim.gemm(gemm.accumulate().route(Route::Auto(&blas)), &mut output).unwrap();
            assert_eq!(report.ran_on, unit);
            assert_close(&output, &expected, 0.005);
        }
    }
}

#[test]
fn two_chained_products() {
    let (pim, mut random) = (pim(), Rng::with_seed(2));
    let mut input = uniform(&mut random, 4 * 1024, 0.2);
    let (mut reference, mut expected) = (input.clone(), Vec::new());
    for (inputs, outputs, relu) in [(1024, 4096, true), (4096, 1024, false)] {
        let [weights, bias] = [inputs, 1].map(|it| uniform(&mut random, 4 * outputs * it, 0.2));
        let gemm = Gemm::new(Matrix::input_major(&weights, inputs, outputs).stacked(4), &input)
            .bias(&bias);
        let mut output = vec![f16::ZERO; 4 * outputs];
        pim.gemm(if relu { gemm.relu() } else { gemm }, &mut output).unwrap();
        expected = product([4, 1, inputs, outputs], &weights, &reference, &bias);
        (input, reference) =
            (output, expected.iter().map(|it| f16::from_f32(it.max(0.0))).collect());
    }
    assert_close(&input, &expected, 0.1);
}

#[test]
fn a_box_goes_to_pim_memory_and_back() {
    let (device, values) = (pim().device().clone(), (0..48u8).map(f16::from).collect::<Vec<_>>());
    let (wide, tight) = (Pitch { row: 4, layer: 16 }, Pitch { row: 2, layer: 4 });
    let rect = |from, to| Rect { width: 2, height: 2, depth: 2, from, to };
    let (mut buffer, mut result) = (device.zeros(48).unwrap(), [f16::ZERO; 8]);
    let queue = device.new_queue().unwrap();
    queue.copy_rect(&values[21..], buffer.slice_mut(1..).unwrap(), rect(wide, wide)).unwrap();
    queue.copy_rect(buffer.slice(1..).unwrap(), &mut result, rect(wide, tight)).unwrap();
    assert_eq!(result, [21u8, 22, 25, 26, 37, 38, 41, 42].map(f16::from));
}
