//! The terms of the slopes of states 0 to 45: ion channels, pumps, and calcium's stores and buffers.
//!
//! Concentrations are in mM, voltages in mV, times in ms, volumes in litres and currents in A/F.
//! Rows 0 and 1 of the terms belong to the junction and to the space under the membrane, and row 2
//! to the rest.

use xpu::kernel::Float;
use xpu::kernel_fn;

use super::solver::{PITCH, rounded};

const NA_BOUND: u32 = 16;
const SR_CA: u32 = 30;
/// The first of three, for the junction, the space under the membrane and the cytosol.
const NA: u32 = 31;
const K: u32 = 34;
pub const CA: u32 = 35;
const VOLTAGE: u32 = 38;
const REST: u32 = 2 * PITCH;

const FARADAY: f32 = 96485.0;
/// RT/F at 310 K.
const THERMAL: f32 = 8314.0 * 310.0 / FARADAY;
/// The charge of the membrane, in moles for each unit of current.
const CHARGE: f32 = 1.381e-10 / FARADAY;
#[allow(clippy::approx_constant, reason = "the model rounds pi")]
const CELL: f32 = 3.1416 * 10.25 * 10.25 * 100.0 * 1e-15;
const CYTOSOL: f32 = 0.65 * CELL;
const SR: f32 = 0.035 * CELL;
const UNDER: f32 = 0.02 * CELL;
const JUNCTION: f32 = 0.000539 * CELL;
/// Diffusion between the junction and the space under the membrane, and from there to the cytosol.
const CA_DIFFUSION: [f32; 2] = [1.0 / 1.2134e12, 1.0 / 2.6851e11];
const NA_DIFFUSION: [f32; 2] = [0.03 / 1.6382e12, 0.03 / 1.8308e10];
const NA_OUTSIDE: f32 = 140.0;
const K_OUTSIDE: f32 = 5.4;
const CA_OUTSIDE: f32 = 1.8;
/// The reversal potential of chloride, at a tenth of its outside concentration.
const CL_REVERSAL: f32 = -THERMAL * std::f32::consts::LN_10;

#[kernel_fn]
fn falling(x: f32) -> f32 {
    1.0 / (1.0 + x.exp())
}

#[kernel_fn]
fn cube(x: f32) -> f32 {
    x * x * x
}

#[kernel_fn]
fn power(x: f32, exponent: f32) -> f32 {
    (exponent * x.log2()).exp2()
}

/// The rate at which `ion` binds to the `free` sites, less that at which it leaves the `bound` ones.
#[kernel_fn]
pub fn binding(on: f32, ion: f32, free: f32, off: f32, bound: f32) -> f32 {
    on * ion * free - off * bound
}

/// The fastest gate. As in the original, its two rates are worked out in `f64` and rounded once.
#[kernel_fn]
pub fn sodium_activation<Wide: Float>(y: &[f32], terms: &mut [f32]) {
    let shifted = y[VOLTAGE] as Wide + 47.13 as Wide;
    let opening = 0.32 as Wide * shifted / (1 as Wide - (-0.1 as Wide * shifted).exp());
    let closing = 0.08 as Wide * ((-y[VOLTAGE] / 11.0) as Wide).exp();
    terms[REST] = rounded(opening as f32, 1.0 - y[0]) - rounded(closing as f32, y[0]);
}

/// The other gates that only the voltage moves.
#[kernel_fn]
pub fn gates(y: &[f32], terms: &mut [f32]) {
    let v = y[VOLTAGE];
    if v >= -40.0 {
        terms[REST + 1] = -falling((v + 10.66) * (-1.0 / 11.1)) * (1.0 / 0.13) * y[1];
        terms[REST + 2] = -0.3 * (-2.535e-7 * v).exp() * falling(-0.1 * (v + 32.0)) * y[2];
    } else {
        let closing = 3.56 * (0.079 * v).exp() + 3.1e5 * (0.35 * v).exp();
        terms[REST + 1] = 0.135 * ((80.0 + v) * (-1.0 / 6.8)).exp() * (1.0 - y[1]) - closing * y[1];
        let drive = -127140.0 * (0.2444 * v).exp() - 3.474e-5 * (-0.04391 * v).exp();
        let opening = drive * (v + 37.78) * falling(0.311 * (v + 79.23));
        let closing = 0.1212 * (-0.01052 * v).exp() * falling(-0.1378 * (v + 40.14));
        terms[REST + 2] = opening * (1.0 - y[2]) - closing * y[2];
    }

    let (shifted, growth) = (v + 14.5, ((v + 14.5) * (-1.0 / 6.0)).exp());
    terms[REST + 3] = (1.0 - (1.0 + growth) * y[3]) * 0.035 * shifted / (1.0 - growth);
    let settled = falling((v + 35.06) * (1.0 / 3.6)) + 0.6 * falling((50.0 - v) * 0.05);
    let rate = 0.0197 * (-(0.0337 * shifted) * (0.0337 * shifted)).exp() + 0.02;
    terms[REST + 4] = (settled - y[4]) * rate;

    let (closed, available) = (falling((v + 3.0) * (1.0 / 15.0)), falling((v + 33.5) * 0.1));
    let (open, slowness) = (falling((v + 3.0) * (-1.0 / 15.0)), falling((v + 60.0) * 0.1));
    terms[REST + 7] = (open - y[7]) / (9.0 * closed + 0.5);
    terms[REST + 8] = (available - y[8]) / (3000.0 * slowness + 30.0);
    terms[REST + 39] = (available - y[39]) / (2800.0 * slowness + 220.0);
    terms[REST + 9] = (open - y[9]) / (3.5 * (v * v * (-1.0 / 900.0)).exp() + 1.5);
    terms[REST + 10] = (available - y[10]) / (20.0 * available + 20.0);

    let rate = 0.00138 * (v + 7.0) / (1.0 - (-0.123 * (v + 7.0)).exp())
        + 6.1e-4 * (v + 10.0) / ((0.145 * (v + 10.0)).exp() - 1.0);
    terms[REST + 11] = (falling((v + 50.0) * (-1.0 / 7.5)) - y[11]) * rate;
    let rate = 7.19e-5 / (1.0 - (-0.148 * (v + 30.0)).exp())
        + 1.31e-4 / ((0.0687 * (v + 30.0)).exp() - 1.0);
    terms[REST + 12] = (falling((v - 1.5) * (-1.0 / 16.7)) - y[12]) * rate * (v + 30.0);
}

/// The currents through one side of the membrane, 0 for the junction and 1 for the rest, and what
/// they do to the space behind it.
#[kernel_fn]
pub fn compartment(y: &[f32], terms: &mut [f32], side: u32) {
    let (row, v, na, ca) = (side * PITCH, y[VOLTAGE], y[NA + side], y[CA + side]);
    let (share, channel_share, per_volume) =
        if side == 0 { (0.11f32, 0.9f32, 1.0 / JUNCTION) } else { (0.89, 0.1, 1.0 / UNDER) };
    let (field, log_ca) = (v * (1.0 / THERMAL), ca.ln());
    let boltzmann = field.exp();

    let na_drive = v - THERMAL * (NA_OUTSIDE / na).ln();
    let i_na = share * (16.0 * cube(y[0]) * y[1] * y[2] + 0.297e-3) * na_drive;
    let sigma = ((NA_OUTSIDE / 67.3).exp() - 1.0) / 7.0;
    let slowing = 1.0 + 0.1245 * (-0.1 * field).exp() + 0.0365 * sigma / boltzmann;
    let saturation = 1.0 + (11.0 / na).powi(4);
    let i_pump = share * (1.90719 * K_OUTSIDE / (K_OUTSIDE + 1.5)) / (slowing * saturation);

    // In the junction the original takes the gate of the rapid current for that of the slow one.
    let slow_gate = y[11 + side];
    let conductance =
        0.07 * (0.057 + 0.19 * falling(-7.0 - log_ca * (std::f32::consts::LOG10_E / 0.6)));
    let reversal =
        THERMAL * ((K_OUTSIDE + 0.01833 * NA_OUTSIDE) / (y[K] + 0.01833 * y[NA + 2])).ln();
    let i_slow_k = share * conductance * slow_gate * slow_gate * (v - reversal);
    let i_cl = share * 0.109625 * ca / (ca + 0.1) * (v - CL_REVERSAL);

    let inactivated = y[5 + side];
    terms[row + 5 + side] = binding(1.7, ca, 1.0 - inactivated, 11.9e-3, inactivated);
    let open = 0.45 * channel_share * y[3] * y[4] * (1.0 - inactivated) * FARADAY * field;
    let (doubled, single) = (boltzmann * boltzmann, 0.75 * open / (boltzmann - 1.0));
    let i_channel_ca = 5.4e-4 * 4.0 * 0.341 * open * (ca * doubled - CA_OUTSIDE) / (doubled - 1.0);
    let i_channel_k = 2.7e-7 * single * (y[K] * boltzmann - K_OUTSIDE);
    let i_channel_na = 1.5e-8 * single * (na * boltzmann - NA_OUTSIDE);

    let (outward, inward) = ((0.35 * field).exp(), (-0.65 * field).exp());
    let sites = 3.59e-3 * cube(NA_OUTSIDE) * (1.0 + cube(na * (1.0 / 12.29)))
        + (cube(87.5) + cube(NA_OUTSIDE)) * ca
        + cube(12.29) * CA_OUTSIDE * (1.0 + ca * (1.0 / 3.59e-3))
        + (1.3 + CA_OUTSIDE) * cube(na);
    let turnover = outward * cube(na) * CA_OUTSIDE - inward * cube(NA_OUTSIDE) * ca;
    let i_exchange =
        share * 9.0 * turnover / ((1.0 + cube(0.256e-3 / ca)) * sites * (1.0 + 0.27 * inward));
    let i_ca_pump = share * 0.0673 * falling(1.6 * (0.5e-3f32.ln() - log_ca));
    let i_ca_leak = share * 2.513e-4 * (v - 0.5 * THERMAL * (CA_OUTSIDE.ln() - log_ca));

    let to_flux = -500.0 * CHARGE / CYTOSOL;
    terms[row + 42] = to_flux * i_channel_ca;
    terms[row + 43] = to_flux * i_ca_pump;
    terms[row + 44] = -2.0 * to_flux * i_exchange;
    terms[row + 45] = to_flux * i_ca_leak;

    let (na_sites, low_sites, high_sites) = if side == 0 {
        (7.561f32, 4.62e-4 * CYTOSOL / JUNCTION, 1.65e-4 * CYTOSOL / JUNCTION)
    } else {
        (1.65, 37.38e-3 * CYTOSOL / UNDER, 13.35e-3 * CYTOSOL / UNDER)
    };
    let na_bound = binding(1e-4, na, na_sites - y[NA_BOUND + side], 1e-3, y[NA_BOUND + side]);
    let low = binding(100.0, ca, low_sites - y[25 + side], 1.3, y[25 + side]);
    let high = binding(100.0, ca, high_sites - y[27 + side], 0.03, y[27 + side]);
    terms[row + NA_BOUND + side] = na_bound;
    terms[row + 25 + side] = low;
    terms[row + 27 + side] = high;

    let all_na = i_na + 3.0 * (i_exchange + i_pump) + i_channel_na;
    let all_ca = i_channel_ca + i_ca_leak + i_ca_pump - 2.0 * i_exchange;
    let inner = side as f32;
    let na_in =
        NA_DIFFUSION[0] * (y[NA + 1 - side] - na) + inner * NA_DIFFUSION[1] * (y[NA + 2] - na);
    let ca_in =
        CA_DIFFUSION[0] * (y[CA + 1 - side] - ca) + inner * CA_DIFFUSION[1] * (y[CA + 2] - ca);
    terms[row + NA + side] = (na_in - CHARGE * all_na) * per_volume - na_bound;
    terms[row + CA + side] = (ca_in - 0.5 * CHARGE * all_ca) * per_volume - low - high;
    terms[row + VOLTAGE] = -(all_na + all_ca + i_slow_k + i_channel_k - 2.0 * i_pump + i_cl);
}

/// The currents that are the same on both sides, the reticulum, and the cytosol.
#[kernel_fn]
pub fn bulk(y: &[f32], terms: &mut [f32], stimulus: f32) {
    let v = y[VOLTAGE];
    let drive = v - THERMAL * (K_OUTSIDE / y[K]).ln();
    let opening = 1.02 * falling(0.2385 * (drive - 59.215));
    let closing = (0.49124 * (0.08032 * (drive + 5.476)).exp()
        + (0.06175 * (drive - 594.31)).exp())
        * falling(-0.5143 * (drive + 4.753));
    let conductance = 0.03 * y[11] * falling((v + 33.0) * (1.0 / 22.4))
        + 0.001 * falling(7.488 - v * (1.0 / 5.98))
        + 0.06 * y[7] * (y[8] + 0.5 * y[39])
        + 0.02 * y[9] * y[10]
        + 0.9 * opening / (opening + closing);
    terms[REST + VOLTAGE] = stimulus - conductance * drive - 9e-3 * (v - CL_REVERSAL);

    let (junction, ca, stored) = (y[CA], y[CA + 2], y[SR_CA]);
    let sensitivity = 15.0 - 14.0 / (1.0 + power(0.45 / stored, 2.5));
    let (opens, blocks) = (10.0 / sensitivity * junction * junction, 0.5 * sensitivity * junction);
    let (resting, open, blocked) = (y[13], y[14], y[15]);
    let refractory = 1.0 - resting - open - blocked;
    let (to_open, to_blocked) = (opens * resting - 0.06 * open, blocks * open - 0.005 * blocked);
    terms[REST + 13] = 0.005 * refractory - blocks * resting - to_open;
    terms[REST + 14] = to_open - to_blocked;
    terms[REST + 15] = to_blocked - (0.06 * blocked - opens * refractory);
    let (release, leak) = (25.0 * open * (stored - junction), 5.348e-6 * (stored - junction));
    let (forward, back) = (power(ca * (1.0 / 0.246e-3), 1.787), power(stored * (1.0 / 1.7), 1.787));
    let uptake = 2.86e-4 * (forward - back) / (1.0 + forward + back);

    let (troponin, myosin) = (0.14 - y[19] - y[20], 0.14 - y[22] - y[23]);
    let buffered = [
        binding(32.7, ca, 0.07 - y[18], 19.6e-3, y[18]),
        binding(2.37, ca, troponin, 0.032e-3, y[19]),
        binding(3e-3, 1.0, troponin, 3.33e-3, y[20]),
        0.0,
        binding(13.8, ca, myosin, 0.46e-3, y[22]),
        binding(0.0157, 1.0, myosin, 0.057e-3, y[23]),
        binding(100.0, ca, 0.0171 - y[24], 0.06, y[24]),
    ];
    let mut lost = uptake;
    #[unroll]
    for buffer in 0..7 {
        terms[REST + 18 + buffer] = buffered[buffer];
        lost += buffered[buffer];
    }
    let sequestered = rounded(100.0 * stored, 2.7 - y[29]) - rounded(65.0, y[29]);
    terms[REST + 29] = sequestered;
    terms[REST + SR_CA] = (uptake - leak) * (CYTOSOL / SR) - release - sequestered;
    terms[REST + NA + 2] = NA_DIFFUSION[1] / CYTOSOL * (y[NA + 1] - y[NA + 2]);
    terms[REST + CA] = release * (SR / JUNCTION) + leak * (CYTOSOL / JUNCTION);
    terms[REST + CA + 2] = CA_DIFFUSION[1] / CYTOSOL * (y[CA + 1] - ca) - lost;
}
