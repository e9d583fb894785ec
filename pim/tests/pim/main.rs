//! Tests of the PIM runtime, its emulator and its formats.

mod equivalence;
mod formats;
mod interpreter;
mod isa;
mod kernels;
mod losses;
mod models;
mod published;
mod runtime;
mod scheduler;
mod shapes;

use fastrand::Rng;
use xpu_core::f16;
use xpu_pim::{Config, Pim};

fn pim() -> Pim {
    Pim::emulated(Config::default()).unwrap()
}

fn uniform(random: &mut Rng, count: usize, bound: f32) -> Vec<f16> {
    let levels: Vec<_> =
        (0..4096).map(|_| f16::from_f32((random.f32() * 2.0 - 1.0) * bound)).collect();
    (0..count).map(|_| levels[random.u64(..) as usize % 4096]).collect()
}

fn halves<const N: usize>(values: [f32; N]) -> [f16; N] {
    values.map(f16::from_f32)
}

/// Bit patterns, with all NaNs as one: their payloads depend on the host.
fn bits(values: &[f16]) -> Vec<u16> {
    values.iter().map(|it| if it.is_nan() { 0x7E00 } else { it.to_bits() }).collect()
}

#[track_caller]
fn assert_refused<T>(result: xpu_pim::Result<T>, expected: &str) {
    let Err(error) = result else { panic!("accepted, but `{expected}` was expected") };
    assert!(
        error.is_bad_input() && error.to_string().contains(expected),
        "`{error}` lacks `{expected}`"
    );
}

/// A small memory with arbitrary timings and frequent refresh.
fn random_config(random: &mut Rng) -> Config {
    let mut config = Config::default();
    config.channels = random.u32(1..=6);
    (config.bank_groups, config.banks_per_group) =
        random.choice([(4, 4), (2, 2), (1, 4), (2, 6), (8, 8)]).unwrap();
    config.ranks = random.u32(1..=3);
    config.queue_depth = random.choice([1, 5, 33, 64]).unwrap();
    config.strict_jedec = random.bool();
    config.t_ccds = random.u32(2..5);
    config.t_ccdl = config.t_ccds + random.u32(0..4);
    config.t_rrdl = random.u32(4..9);
    config.t_rcdrd = random.u32(1..30);
    config.t_xaw = random.u32(10..40);
    config.write_latency = random.u32(1..12);
    config.t_rfc = random.u32(47..90);
    config.t_refi = config.ranks * random.u32(215..700);
    config
}
