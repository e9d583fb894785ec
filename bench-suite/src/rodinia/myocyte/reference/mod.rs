//! Each step again in `f64`, from the state and with the length that the device recorded.
//!
//! The equations are stiff, so whole trajectories in two precisions drift apart; single steps do not.

mod equations;
mod fehlberg;

use rayon::prelude::*;

use self::fehlberg::{EIGHTH_ORDER, SEVENTH_ORDER, STAGES};
use super::Myocyte;
use crate::rodinia::Outputs;
use crate::{Result, verify};

const STATES: usize = 91;
const ATTEMPTS: usize = 12;

type State = [f64; STATES];

pub fn verify(problem: &Myocyte, outputs: &Outputs) -> Result<()> {
    let (history, lengths) = (outputs.get::<f32>("y")?, outputs.get::<f32>("step_length")?);
    let (first, first_lengths) =
        (&history[..(problem.steps + 1) * STATES], &lengths[..problem.steps]);
    // The instances are alike, as in the original.
    history
        .chunks(first.len())
        .try_for_each(|other| verify::equal("an instance's y", other, first))?;
    lengths
        .chunks(problem.steps)
        .try_for_each(|it| verify::equal("its step_length", it, first_lengths))?;
    let states = first.as_chunks::<STATES>().0;
    verify::equal("y at step 0", &states[0], &problem.initial)?;

    let parameters: Vec<f64> = problem.parameters.iter().map(|&it| it.into()).collect();
    (0..problem.steps).into_par_iter().try_for_each(|step| {
        let (before, after) = (states[step].map(f64::from), states[step + 1].map(f64::from));
        let (time, tolerance) = (step as f64, 10.0 / problem.steps as f64);
        let attempt = |length, noise: &mut dyn FnMut() -> f64| attempt(&before, &parameters, time, length, tolerance, noise);
        let (length, name) = (f64::from(first_lengths[step]), format!("y at step {}", step + 1));
        let (expected, mut excess) = attempt(length, &mut || 0.0);

        // Stiff stages magnify rounding, so each state is allowed what noise of that size does to it.
        let (mut random, mut noise) = (fastrand::Rng::with_seed(1), [0.0f64; STATES]);
        for _ in 0..8 {
            let (noisy, noisy_excess) = attempt(length, &mut || (random.f64() - 0.5) * 4e-7);
            noise = std::array::from_fn(|it| noise[it].max((noisy[it] - expected[it]).abs()));
            excess = excess.min(noisy_excess);
        }
        let range = |state: usize| {
            let (new, old) = (expected[state], before[state]);
            let allowed = 1e-3 * (new - old).abs() + 1e-6 * new.abs() + 10.0 * noise[state] + 1e-30;
            new - allowed..=new + allowed
        };
        verify::each(&name, &after, &Vec::from_iter((0..STATES).map(range)), |it, range| range.contains(it))?;

        // Rounding moves an estimate of the error, and with it the length, but not far.
        let mut chosen = 1.0;
        for _ in 1..ATTEMPTS {
            let (_, excess) = attempt(chosen, &mut || (random.f64() - 0.5) * 2e-6);
            if excess <= 1.0 {
                break;
            }
            chosen *= (0.8 / excess.powf(1.0 / 7.0)).max(0.125);
        }
        verify::that(excess < 4.0 && length > 0.3 * chosen, || {
            format!("{name} has length {length} and {excess} times the tolerated error; expected {chosen}")
        })
    })
}

/// The state after a step, and its largest error as a multiple of what is tolerated. `noise`
/// gives a relative error for each number of each stage.
fn attempt(
    start: &State,
    parameters: &[f64],
    time: f64,
    length: f64,
    tolerance: f64,
    noise: &mut dyn FnMut() -> f64,
) -> (State, f64) {
    let combined = |slopes: &[State], weights: &[f64], state: usize| -> f64 {
        slopes.iter().zip(weights).map(|(slope, weight)| weight * slope[state]).sum()
    };
    let advanced = |slopes: &[State], weights: &[f64]| -> State {
        std::array::from_fn(|state| start[state] + length * combined(slopes, weights, state))
    };
    let mut slopes = Vec::new();
    for (node, weights) in STAGES {
        let point = advanced(&slopes, weights).map(|it| it * (1.0 + noise()));
        let slope = equations::slopes(time + node * length, &point, parameters);
        slopes.push(slope.map(|it| if (it as f32).is_finite() { it } else { 1e-4 }));
    }
    let difference: [f64; 13] = std::array::from_fn(|it| SEVENTH_ORDER[it] - EIGHTH_ORDER[it]);
    let excess = |state: usize| {
        let size = if start[state] == 0.0 { tolerance } else { start[state].abs() };
        combined(&slopes, &difference, state).abs() / (tolerance * size)
    };
    (advanced(&slopes, &SEVENTH_ORDER), (0..STATES).map(excess).fold(0.0, f64::max))
}
