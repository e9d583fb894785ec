//! The terms of the slopes of calmodulin's states, in rows 2 and 3. Concentrations are in µM and
//! rates in 1/s.
//!
//! A block holds calmodulin with 0, 2 and 4 calcium ions; the same three bound to a buffer; five
//! fractions of CaMKII; calcineurin with calcium; and the three calmodulins bound to that.

use xpu::kernel_fn;

use super::membrane::{CA, binding};
use super::solver::PITCH;

const FIRST: u32 = 46;
const BLOCK: u32 = 15;
const PER_MS: f32 = 1e-3;

/// How fast the first and the second pair of ions bind, among 135 mM of K and 1 mM of Mg.
const FIRST_ON: f32 =
    10.0 / (0.0025 * (1.0 + 135.0 / 0.94 - 1.0 / 0.012) * (1.0 + 135.0 / 8.1 + 1.0 / 0.022));
const SECOND_ON: f32 =
    500.0 / (0.128 * (1.0 + 135.0 / 0.64 + 1.0 / 0.0014) * (1.0 + 135.0 / 13.0 - 1.0 / 0.153));
const BUFFER_ON: f32 = 0.007;
const BUFFER_OFF: [f32; 3] = [1.4e-3, 1.4e-5, 1.4e-5];
const CALCINEURIN_OFF: [f32; 3] = [165.0 * 2508.0 * 0.0013, 2508.0 * 0.0013, 0.0013];
const KINASE_ON: f32 = 2.2 / 33.5e-3;

/// The reactions within one block.
#[kernel_fn]
pub fn signalling(y: &[f32], parameters: &[f32], terms: &mut [f32], block: u32) {
    let (at, totals) = (FIRST + BLOCK * block, 1 + 5 * block);
    let (kinase, phosphatase) = (parameters[totals + 2], 1.72 * parameters[totals + 4]);
    let pairs = 1e6 * y[CA + block] * y[CA + block];

    // The free, the buffered and calcineurin's calmodulin each take two pairs of ions in turn.
    let (starts, first_off, second_off) =
        ([0u32, 3, 12], [10.0f32, 0.1, 10.0 / 165.0], [500.0f32, 500.0, 10.0 / 2508.0]);
    let (mut slopes, mut taken) = ([0.0f32; 15], 0.0f32);
    #[unroll]
    for kind in 0..3 {
        let start = starts[kind];
        let first = binding(FIRST_ON, pairs, y[at + start], first_off[kind], y[at + start + 1]);
        let second =
            binding(SECOND_ON, pairs, y[at + start + 1], second_off[kind], y[at + start + 2]);
        slopes[start] = -first;
        slopes[start + 1] = first - second;
        slopes[start + 2] = second;
        taken += first + second;
    }
    let buffer = parameters[totals + 1] - y[at + 3] - y[at + 4] - y[at + 5];
    let idle = parameters[totals + 3] - y[at + 11] - y[at + 12] - y[at + 13] - y[at + 14];
    slopes[11] = binding(2.0, pairs, idle, 1.0, y[at + 11]);
    taken += slopes[11];
    #[unroll]
    for load in 0..3 {
        let buffered = binding(BUFFER_ON, y[at + load], buffer, BUFFER_OFF[load], y[at + 3 + load]);
        let held =
            binding(46.0, y[at + load], y[at + 11], CALCINEURIN_OFF[load], y[at + 12 + load]);
        slopes[load] -= buffered + held;
        slopes[3 + load] += buffered;
        slopes[11] -= held;
        slopes[12 + load] += held;
    }

    let (half, bound, trapped, half_trapped, autonomous) =
        (y[at + 6], y[at + 7], y[at + 8], y[at + 9], y[at + 10]);
    let active = bound + trapped + half_trapped + autonomous;
    let inactive = 1.0 - half - active;
    let to_half = binding(KINASE_ON, y[at + 1], inactive, 5.0 * KINASE_ON, half);
    let half_to_bound = binding(SECOND_ON, pairs, half, 3.35, bound);
    let to_bound = binding(KINASE_ON, y[at + 2], inactive, 2.2, bound);
    let to_trapped = active * (0.055 + active * (0.0074 + 0.015 * active)) * bound
        - phosphatase * trapped / (11.5 + kinase * trapped);
    let to_half_trapped = -binding(SECOND_ON, pairs, half_trapped, 3.35e-3, trapped);
    let trapped_to_autonomous = -binding(KINASE_ON, y[at + 2], autonomous, 2.2e-3, trapped);
    let half_to_autonomous =
        -binding(KINASE_ON, y[at + 1], autonomous, 5.0 * KINASE_ON, half_trapped);
    let back_to_half = phosphatase * half_trapped / (11.5 + kinase * half_trapped);
    let to_inactive = phosphatase * autonomous / (11.5 + kinase * autonomous);
    slopes[1] += kinase * (half_to_autonomous - to_half);
    slopes[2] += kinase * (trapped_to_autonomous - to_bound);
    slopes[6] = to_half - half_to_bound + back_to_half;
    slopes[7] = to_bound + half_to_bound - to_trapped;
    slopes[8] = to_trapped - trapped_to_autonomous - to_half_trapped;
    slopes[9] = to_half_trapped - half_to_autonomous - back_to_half;
    slopes[10] = trapped_to_autonomous + half_to_autonomous - to_inactive;
    #[unroll]
    for state in 0..15 {
        terms[3 * PITCH + at + state] = PER_MS * slopes[state];
    }
    terms[3 * PITCH + CA + block] =
        2e-3 * PER_MS * (kinase * (to_half_trapped - half_to_bound) - taken);
}

/// How free calmodulin with `load` pairs of ions moves between the three blocks.
#[kernel_fn]
pub fn exchange(y: &[f32], parameters: &[f32], terms: &mut [f32], load: u32) {
    let mut buffer = parameters[2];
    #[unroll]
    for state in 0..15 {
        if state < 6 || state >= 12 {
            buffer -= y[FIRST + state];
        } else if state < 10 {
            buffer -= parameters[3] * y[FIRST + state];
        }
    }
    let (junction, under, cytosol) = (FIRST + load, FIRST + BLOCK + load, FIRST + 2 * BLOCK + load);
    let released = -PER_MS * binding(BUFFER_ON, y[under], buffer, BUFFER_OFF[load], y[junction]);
    let diffused = 8.587e-15 * (y[under] - y[cytosol]);
    terms[2 * PITCH + junction] = -released;
    terms[2 * PITCH + under] = (released * 1.779e-14 - diffused) * (1.0 / 6.6013e-13);
    terms[2 * PITCH + cytosol] = diffused * (1.0 / 2.1454e-11);
}
