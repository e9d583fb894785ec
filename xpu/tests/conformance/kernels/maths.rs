//! The error bounds that the manual states, against the standard library in `f64`.

use xpu::Backend;
use xpu::prelude::*;

use super::{awkward_bits, everywhere, has_f64, on_npus_too};
use crate::support::scaled;

/// The standard library lacks `erf`, and its inverse hyperbolic functions lose digits.
mod c {
    unsafe extern "C" {
        pub safe fn erf(x: f64) -> f64;
        pub safe fn asinh(x: f64) -> f64;
        pub safe fn acosh(x: f64) -> f64;
        pub safe fn atanh(x: f64) -> f64;
    }
}

/// Name, reference, and the bound in units in the last place on the CPU and on any device.
type Function = (&'static str, fn(f64) -> f64, f64, f64);

const FUNCTIONS: [Function; 30] = [
    ("exp", f64::exp, 2.0, 4.0),
    ("exp2", f64::exp2, 2.0, 4.0),
    ("ln", f64::ln, 2.0, 4.0),
    ("log2", f64::log2, 3.0, 4.0),
    ("log10", f64::log10, 3.0, 4.0),
    ("sin", f64::sin, 3.0, 5.0),
    ("cos", f64::cos, 3.0, 5.0),
    ("atan", f64::atan, 3.0, 6.0),
    ("tanh", f64::tanh, 4.0, 6.0),
    ("sqrt", f64::sqrt, 0.5, 3.0),
    ("recip", f64::recip, 0.5, 3.0),
    ("tan", f64::tan, 6.0, 6.0),
    ("asin", f64::asin, 4.0, 5.0),
    ("acos", f64::acos, 4.0, 5.0),
    ("exp_m1", f64::exp_m1, 4.0, 4.0),
    ("ln_1p", f64::ln_1p, 3.0, 3.0),
    ("sinh", f64::sinh, 5.0, 5.0),
    ("cosh", f64::cosh, 5.0, 5.0),
    ("asinh", |x| c::asinh(x), 5.0, 5.0),
    ("acosh", |x| c::acosh(x), 5.0, 5.0),
    ("atanh", |x| c::atanh(x), 5.0, 6.0),
    ("cbrt", f64::cbrt, 2.0, 3.0),
    ("hypot", |x| x.hypot(3.0), 3.0, 5.0),
    ("erf", |x| c::erf(x), 6.0, 16.0),
    ("to_degrees", f64::to_degrees, 2.0, 2.0),
    ("round_ties_even", f64::round_ties_even, 0.0, 0.0),
    ("fract", f64::fract, 0.0, 0.0),
    ("signum", f64::signum, 0.0, 0.0),
    ("round", |x| x.round(), 0.0, 0.0),
    ("floor and ceil", |x| x.floor().max(-x.ceil()).copysign(x.trunc()), 0.0, 0.0),
];

#[kernel]
fn evaluate<T: Float>(_item: Item, x: &T, results: &mut [T; 30]) {
    let x = *x;
    *results = [
        x.exp(),
        x.exp2(),
        x.ln(),
        x.log2(),
        x.log10(),
        x.sin(),
        x.cos(),
        x.atan(),
        x.tanh(),
        x.sqrt(),
        x.recip(),
        x.tan(),
        x.asin(),
        x.acos(),
        x.exp_m1(),
        x.ln_1p(),
        x.sinh(),
        x.cosh(),
        x.asinh(),
        x.acosh(),
        x.atanh(),
        T::cbrt(x),
        x.hypot(3 as T),
        x.erf(),
        x.to_degrees(),
        x.round_ties_even(),
        x.fract(),
        x.signum(),
        x.round(),
        x.floor().max(-x.ceil()).copysign(x.trunc()),
    ];
}

fn allowance<T: Float>(device: &Device, exact: f64, [on_cpu, anywhere]: [f64; 2]) -> f64 {
    let least_normal =
        if size_of::<T>() == 4 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
    let binade = f64::from_bits(exact.abs().max(least_normal).to_bits() & 0x7ff << 52);
    let units = if device.info().backend == Backend::Cpu { on_cpu } else { anywhere };
    binade * T::EPSILON.cast::<f64>() * units
}

fn is_within<T: Float>(allowed: f64, result: f64, exact: f64) -> bool {
    exact.is_finite() && (result - exact).abs() <= allowed
        || result == exact.cast::<T>().cast::<f64>()
        || result.is_nan() && exact.is_nan()
}

fn stays_within_bounds<T: Float>(device: &Device) -> xpu::Result<()> {
    let (mut random, count) = (fastrand::Rng::with_seed(5), scaled(device, 6000));
    let mut inputs = awkward_bits::<T>(6, count);
    for scale in [1.0, 4.0, 110.0, 760.0, 1e6] {
        inputs.extend((0..count).map(|_| ((random.f64() * 2.0 - 1.0) * scale).cast::<T>()));
    }
    inputs.extend(
        [0.0, 1.0, 0.5, 2.5, f64::INFINITY, f64::NAN]
            .iter()
            .flat_map(|&x| [x.cast::<T>(), (-x).cast()]),
    );
    let mut results = device.zeros(inputs.len())?;
    evaluate::launch(&device.queue(), inputs.len(), &device.upload(&inputs)?, &mut results)?;

    for (x, results) in inputs.into_iter().map(|x| x.cast::<f64>()).zip(results.to_vec()?) {
        for ((name, reference, on_cpu, anywhere), result) in FUNCTIONS.into_iter().zip(results) {
            let (exact, result) = (reference(x), result.cast::<f64>());
            let mut allowed = allowance::<T>(device, exact, [on_cpu, anywhere]);
            if matches!(name, "sin" | "cos") && x.abs() > 1e6 {
                allowed += if x.abs() < 1e15 { x.abs() * 2.0 * f64::EPSILON } else { 2.0 };
            }
            if name == "tan" && x.abs() > 1e6 {
                continue;
            }
            let agrees = is_within::<T>(allowed, result, exact);
            assert!(agrees, "{name}({x:e}) is {result:e}, not {exact:e}");
        }
    }
    Ok(())
}

#[test]
fn f32_functions_keep_their_bounds() {
    on_npus_too(stays_within_bounds::<f32>);
}

#[test]
fn f64_functions_keep_their_bounds() {
    everywhere(|device| match has_f64(device) {
        true => stays_within_bounds::<f64>(device),
        false => Ok(()),
    });
}

#[kernel]
fn evaluate_pair<T: Float>(_item: Item, pair: &mut [T; 2]) {
    let [x, y] = *pair;
    *pair = [x.powf(y), x.atan2(y)];
}

fn pairs_stay_within_bounds<T: Float>(device: &Device) -> xpu::Result<()> {
    let (mut random, count) = (fastrand::Rng::with_seed(7), scaled(device, 6000));
    let special = [0.0, 0.5, 1.0, 2.0, 3.0, 1e30, T::MAX.cast(), f64::INFINITY, f64::NAN];
    let special = || special.into_iter().flat_map(|x| [x.cast::<T>(), (-x).cast()]);
    let mut pairs = Vec::from_iter(special().flat_map(|x| special().map(move |y| [x, y])));
    pairs.extend(awkward_bits::<T>(8, 2 * count).as_chunks().0);
    let mut centred = |scale: f64| (random.f64() * 2.0 - 1.0) * scale;
    for _ in 0..count {
        // Exponents that bring the power anywhere in the type's range, where they magnify the most.
        for x in [centred(0.001).exp(), centred(0.5).exp(), centred(80.0).exp()] {
            pairs.push([x, centred(1.1 * T::MAX.cast::<f64>().ln()) / x.ln()].map(|it| it.cast()));
        }
        pairs.push([centred(4.0), centred(4.0)].map(|it| it.cast()));
        pairs.push([centred(9.0), centred(30.0).round()].map(|it| it.cast()));
    }
    let mut results = device.upload(&pairs)?;
    evaluate_pair::launch(&device.queue(), pairs.len(), &mut results)?;
    for (pair, results) in pairs.into_iter().zip(results.to_vec()?) {
        let [x, y] = pair.map(|it| it.cast::<f64>());
        let references = [("powf", x.powf(y), [1.0, 16.0]), ("atan2", x.atan2(y), [2.0, 7.0])];
        for ((name, exact, bounds), result) in references.into_iter().zip(results) {
            let result = result.cast::<f64>();
            let agrees = is_within::<T>(allowance::<T>(device, exact, bounds), result, exact)
                && (exact.is_nan() || result.is_sign_negative() == exact.is_sign_negative());
            assert!(agrees, "{name}({x:e}, {y:e}) is {result:e}, not {exact:e}");
        }
    }
    Ok(())
}

#[test]
fn functions_of_two_numbers_keep_their_bounds() {
    on_npus_too(|device| {
        pairs_stay_within_bounds::<f32>(device)?;
        if has_f64(device) { pairs_stay_within_bounds::<f64>(device) } else { Ok(()) }
    });
}

#[kernel]
fn classify(_item: Item, x: &f32, facts: &mut [f32; 8]) {
    let flipped = f32::from_bits(x.to_bits() ^ 0x8000_0000);
    let kind = x.is_nan() as u32 + 2 * x.is_finite() as u32 + 4 * x.is_infinite() as u32;
    *facts = [
        kind as f32,
        flipped,
        x.min(1.0),
        x.max(1.0),
        x.clamp(-1.0, 1.0),
        x.powi(3),
        *x % 2.0,
        x.mul_add(2.0, 1.0),
    ];
}

#[test]
fn special_values_behave_as_in_rust() {
    on_npus_too(|device| {
        let inputs = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 0.5, -3.0, 7.0];
        let mut facts = device.zeros(inputs.len())?;
        classify::launch(&device.queue(), inputs.len(), &device.upload(&inputs)?, &mut facts)?;
        for (x, facts) in inputs.into_iter().zip(facts.to_vec()?) {
            let kind = if x.is_nan() {
                1.0
            } else if x.is_finite() {
                2.0
            } else {
                4.0
            };
            let expected = [
                kind,
                -x,
                x.min(1.0),
                x.max(1.0),
                x.clamp(-1.0, 1.0),
                x * x * x,
                x % 2.0,
                2.0 * x + 1.0,
            ];
            assert_eq!(format!("{facts:?}"), format!("{expected:?}"));
        }
        Ok(())
    });
}
