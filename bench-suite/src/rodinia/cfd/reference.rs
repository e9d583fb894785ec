//! The solver in `f64`, face by face.

use rayon::prelude::*;

use super::Cfd;
use super::mesh::{Beyond, Element};
use crate::rodinia::Outputs;
use crate::{Result, verify};

type State = [f64; 5];

/// Air of density 1.4 and pressure 1, at a speed of 1.2 along `x`.
const FAR_FIELD: State = [1.4, 1.68, 0.0, 0.0, 3.508];

/// A run with more elements times steps than this would take minutes to repeat.
const LONGEST_REPEATED: f64 = 3e6;

/// Every element is physical and follows from the state before the last step. A short run is also
/// repeated from the start.
pub fn verify(problem: &Cfd, outputs: &Outputs) -> Result<()> {
    let elements = &problem.mesh.elements;
    let [density, momentum, energy, before] =
        ["density", "momentum", "density_energy", "before_last_step"].map(|it| outputs.to_f64(it));
    let (density, momentum, energy, before) = (density?, momentum?, energy?, before?);
    let parts = density.iter().zip(momentum.as_chunks::<3>().0).zip(&energy);
    let last: Vec<State> = parts.map(|((&rho, &[x, y, z]), &e)| [rho, x, y, z, e]).collect();
    if let Some(index) = last.iter().position(|it| !(it[0] > 0.0 && pressure(it) > 0.0)) {
        return verify::that(false, || {
            format!("element {index} has no positive density and pressure")
        });
    }
    let stepped = step(elements, before.as_chunks().0);
    verify::close("the last step", last.as_flattened(), stepped.as_flattened(), 2e-6, 2e-6)?;
    if elements.len() as f64 * problem.steps as f64 > LONGEST_REPEATED {
        return Ok(());
    }
    let start = vec![FAR_FIELD; elements.len()];
    let repeated = (0..problem.steps).fold(start, |states, _| step(elements, &states));
    let tolerance = 2e-6 + 2e-7 * problem.steps as f64;
    verify::close("the state", last.as_flattened(), repeated.as_flattened(), tolerance, tolerance)
}

fn step(elements: &[Element], start: &[State]) -> Vec<State> {
    [4.0, 3.0, 2.0].into_iter().fold(start.to_vec(), |states, divisor| {
        let advance = |(index, (element, start)): (usize, (&Element, &State))| {
            let time = 0.5 / (f64::from(element.size).sqrt() * wave_speed(start)) / divisor;
            let residual = residual(element, &states[index], &states);
            std::array::from_fn(|part| start[part] + time * residual[part])
        };
        elements.par_iter().zip(start).enumerate().with_min_len(4096).map(advance).collect()
    })
}

fn residual(element: &Element, own: &State, states: &[State]) -> State {
    let mut sum = [0.0; 5];
    for face in element.faces {
        let normal @ [x, y, z] = face.normal.map(f64::from);
        let central = |other: &State, smoothing: f64| {
            let (inside, outside) = (flux(own, normal), flux(other, normal));
            std::array::from_fn(|it| {
                (inside[it] + outside[it]) / 2.0 - smoothing * (own[it] - other[it])
            })
        };
        let through: State = match face.beyond {
            Beyond::Wall => [0.0, x, y, z, 0.0].map(|part| part * pressure(own)),
            Beyond::FarField => central(&FAR_FIELD, 0.0),
            Beyond::Element(other) => {
                let (other, area) = (&states[other as usize], (x * x + y * y + z * z).sqrt());
                central(other, 0.1 * area * (wave_speed(own) + wave_speed(other)))
            }
        };
        sum.iter_mut().zip(through).for_each(|(sum, through)| *sum += through);
    }
    sum
}

fn flux(state: &State, [x, y, z]: [f64; 3]) -> State {
    let &[density, mx, my, mz, energy] = state;
    let (p, speed) = (pressure(state), (mx * x + my * y + mz * z) / density);
    [
        density * speed,
        mx * speed + p * x,
        my * speed + p * y,
        mz * speed + p * z,
        (energy + p) * speed,
    ]
}

fn speed_squared(&[density, mx, my, mz, _]: &State) -> f64 {
    (mx * mx + my * my + mz * mz) / (density * density)
}

fn pressure(state: &State) -> f64 {
    0.4 * (state[4] - 0.5 * state[0] * speed_squared(state))
}

fn wave_speed(state: &State) -> f64 {
    speed_squared(state).sqrt() + (1.4 * pressure(state) / state[0]).sqrt()
}
