//! The fast path against the interpreter: the same bits, cycles and commands.

use fastrand::Rng;
use xpu_core::f16;
use xpu_pim::{
    BatchNorm, Config, Emulator, FeatureShape, Gemm, Matrix, Order, Pim, Report, Result,
};

use crate::{bits, random_config, uniform};

#[track_caller]
fn assert_equal(config: &Config, length: usize, call: impl Fn(&Pim, &mut [f16]) -> Result<Report>) {
    let fast = Emulator::new(config.clone()).unwrap();
    let [fast, reference] = [fast.clone(), fast.interpreted()].map(|emulator| {
        let mut output = vec![f16::PI; length];
        (
            call(&Pim::with_driver(emulator).unwrap().unchecked(), &mut output).unwrap(),
            bits(&output),
        )
    });
    assert_eq!(fast.0, reference.0, "{config:?}");
    assert!(fast.1 == reference.1, "{} differs on {config:?}", fast.0.operation);
}

/// The real memory first, then random ones.
fn configs(seed: u64, count: usize) -> impl Iterator<Item = (Config, Rng)> {
    let mut random = Rng::with_seed(seed);
    (0..count).map(move |index| {
        (if index == 0 { Config::default() } else { random_config(&mut random) }, random.fork())
    })
}

#[test]
fn elementwise_operations_agree_on_every_kind_of_value() {
    for (config, mut random) in configs(1, 25) {
        let length = random.usize(1..config.channels as usize * config.banks() * 300);
        let mut any = || (0..length).map(|_| f16::from_bits(random.u16(..))).collect::<Vec<_>>();
        let (left, right) = (any(), any());
        assert_equal(&config, length, |pim, output| pim.add(&left, &right, output));
        assert_equal(&config, length, |pim, output| pim.mul(&left, &right, output));
        assert_equal(&config, length, |pim, output| pim.add_scalar(&left, right[0], output));
        assert_equal(&config, length, |pim, output| pim.mul_scalar(&left, right[0], output));
        assert_equal(&config, length, |pim, output| pim.relu(&left, output));
        assert_equal(&config, length, |pim, output| pim.copy(&left, output));
    }
}

#[test]
fn batch_norm_agrees_though_channels_get_unequal_streams() {
    for (config, mut random) in configs(2, 40) {
        let spatial = random.choice([1, 7, 100, 2500]).unwrap();
        let shape =
            FeatureShape { batch: random.usize(1..4), features: random.usize(1..20), spatial };
        let input = uniform(&mut random, shape.batch * shape.features * spatial, 4.0);
        let [mean, gamma, beta, root] = [(); 4].map(|()| uniform(&mut random, shape.features, 2.0));
        let variance: Vec<_> = root.iter().map(|it| it * it).collect();
        let parameters = BatchNorm {
            mean: &mean,
            variance: &variance,
            gamma: &gamma,
            beta: &beta,
            epsilon: 1e-5,
        };
        assert_equal(&config, input.len(), |pim, output| {
            pim.batch_norm(&input, shape, parameters, output)
        });
    }
}

#[test]
fn products_agree_on_any_shape() {
    for (config, mut random) in configs(3, 60) {
        let [matrices, batch, outputs, inputs] = [4, 4, 150, 700].map(|end| random.usize(1..end));
        // Small values reach the subnormals, and large ones overflow.
        let bound = random.choice([0.003, 1.0, 100.0]).unwrap();
        let weights = uniform(&mut random, matrices * outputs * inputs, bound);
        let input = uniform(&mut random, matrices * batch * inputs, bound);
        let order = random.choice([Order::InputTimesWeight, Order::WeightTimesInput]).unwrap();
        assert_equal(&config, matrices * batch * outputs, |pim, output| {
            let weights = pim.convert_weights(
                Matrix::output_major(&weights, outputs, inputs).stacked(matrices),
            )?;
            pim.gemm(Gemm::new(&weights, &input).order(order), output)
        });
    }
}
