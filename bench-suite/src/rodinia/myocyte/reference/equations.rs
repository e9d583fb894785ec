//! The model as a list of flows, each of which takes from some states and gives to others.

use super::{STATES, State};

const F: f64 = 96485.0;
const RT_F: f64 = 8314.0 * 310.0 / F;
#[allow(clippy::approx_constant, reason = "the model rounds pi")]
const CELL: f64 = 3.1416 * 10.25 * 10.25 * 1e-13;
/// The junction, the space under the membrane, the cytosol and the reticulum.
const VOLUMES: [f64; 4] = [5.39e-4 * CELL, 0.02 * CELL, 0.65 * CELL, 0.035 * CELL];
const MOLES_PER_CURRENT: f64 = 1.381e-10 / F;

struct Cell<'a> {
    y: &'a State,
    slopes: State,
}

pub fn slopes(time: f64, y: &State, parameters: &[f64]) -> State {
    let mut cell = Cell { y, slopes: [0.0; STATES] };
    cell.slopes[38] = if time % parameters[0] <= 5.0 { 9.5 } else { 0.0 };
    cell.gates();
    cell.potassium();
    (0..2).for_each(|side| cell.membrane(side));
    cell.calcium();
    (0..3).for_each(|block| cell.calmodulin(block, &parameters[1 + 5 * block..]));
    cell.calmodulin_transport(parameters[2], parameters[3]);
    cell.slopes
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

impl Cell<'_> {
    /// Adds `rate` to each of the states, times its factor.
    fn flow(&mut self, rate: f64, states: &[(usize, f64)]) {
        states.iter().for_each(|&(state, factor)| self.slopes[state] += factor * rate);
    }

    fn gates(&mut self) {
        let (y, v) = (self.y, self.y[38]);
        let exp = |rate: f64, shift: f64| (rate * (v + shift)).exp();
        let ramp = |rate: f64, shift: f64| (v + shift) / (1.0 - exp(-rate, shift));
        let step = |shift: f64, width: f64| sigmoid((v + shift) / width);
        let m = (0.32 * ramp(0.1, 47.13), 0.08 * exp(-1.0 / 11.0, 0.0));
        let (h, j) = if v >= -40.0 {
            ((0.0, step(10.66, 11.1) / 0.13), (0.0, 0.3 * exp(-2.535e-7, 0.0) * step(32.0, 10.0)))
        } else {
            let j = (-127140.0 * exp(0.2444, 0.0) - 3.474e-5 * exp(-0.04391, 0.0)) * (v + 37.78);
            (
                (0.135 * exp(-1.0 / 6.8, 80.0), 3.56 * exp(0.079, 0.0) + 3.1e5 * exp(0.35, 0.0)),
                (
                    j / (1.0 + exp(0.311, 79.23)),
                    0.1212 * exp(-0.01052, 0.0) / (1.0 + exp(-0.1378, 40.14)),
                ),
            )
        };
        let by_calcium = [y[35], y[36]].map(|ca| (1.7 * ca, 11.9e-3));
        for (gate, (opens, closes)) in
            [(0, m), (1, h), (2, j), (5, by_calcium[0]), (6, by_calcium[1])]
        {
            self.slopes[gate] = opens * (1.0 - y[gate]) - closes * y[gate];
        }
        let f_rate = 0.0197 * (-(0.0337 * (v + 14.5)).powi(2)).exp() + 0.02;
        let rapid_rate = 0.00138 * ramp(0.123, 7.0) - 6.1e-4 * ramp(-0.145, 10.0);
        let slow_rate = 7.19e-5 * ramp(0.148, 30.0) - 1.31e-4 * ramp(-0.0687, 30.0);
        for (gate, settled, time) in [
            (3, step(14.5, 6.0), step(14.5, 6.0) / (0.035 * ramp(1.0 / 6.0, 14.5))),
            (4, step(35.06, -3.6) + 0.6 * step(-50.0, 20.0), 1.0 / f_rate),
            (7, step(3.0, 15.0), 9.0 * step(3.0, -15.0) + 0.5),
            (8, step(33.5, -10.0), 3000.0 * step(60.0, -10.0) + 30.0),
            (39, step(33.5, -10.0), 2800.0 * step(60.0, -10.0) + 220.0),
            (9, step(3.0, 15.0), 3.5 * (-(v / 30.0).powi(2)).exp() + 1.5),
            (10, step(33.5, -10.0), 20.0 * step(33.5, -10.0) + 20.0),
            (11, step(50.0, 7.5), 1.0 / rapid_rate),
            (12, step(-1.5, 16.7), 1.0 / slow_rate),
        ] {
            self.slopes[gate] = (settled - y[gate]) / time;
        }
    }

    fn potassium(&mut self) {
        let (y, v) = (self.y, self.y[38]);
        let u = v - RT_F * (5.4 / y[34]).ln();
        let a = 1.02 * sigmoid(0.2385 * (59.215 - u));
        let b = 0.49124 * (0.08032 * (u + 5.476)).exp() + (0.06175 * (u - 594.31)).exp();
        let conductances = [
            0.03 * y[11] * sigmoid(-(v + 33.0) / 22.4),
            0.001 * sigmoid(v / 5.98 - 7.488),
            0.06 * y[7] * (y[8] + y[39] / 2.0) + 0.02 * y[9] * y[10],
            0.9 * a / (a + b * sigmoid(0.5143 * (u + 4.753))),
        ];
        self.slopes[38] -= conductances.iter().sum::<f64>() * u + 0.009 * (v - RT_F * 0.1f64.ln());
    }

    fn membrane(&mut self, side: usize) {
        let (y, v, u) = (self.y, self.y[38], self.y[38] / RT_F);
        let (na, ca, part) = (y[31 + side], y[35 + side], [0.11, 0.89][side]);
        // A current that carries `na` and `ca` ions out for each unit, and what it adds to a total.
        let mut current = |current: f64, na: f64, ca: f64, total: Option<usize>| {
            let moles = -MOLES_PER_CURRENT / VOLUMES[side];
            self.flow(current, &[(38, -1.0), (31 + side, na * moles), (35 + side, ca * moles)]);
            if let Some(total) = total {
                self.flow(current, &[(total, -1e3 * ca * MOLES_PER_CURRENT / VOLUMES[2])]);
            }
        };
        let fast = 16.0 * y[0].powi(3) * y[1] * y[2];
        current(part * (fast + 0.297e-3) * (v - RT_F * (140.0 / na).ln()), 1.0, 0.0, None);
        let sigma = (140.0f64 / 67.3).exp_m1() / 7.0;
        let pump = 1.90719 / (1.0 + 0.1245 * (-0.1 * u).exp() + 0.0365 * sigma * (-u).exp());
        current(part * pump * 5.4 / 6.9 / (1.0 + (11.0 / na).powi(4)), 3.0, 0.0, None);
        let slow = 0.07 * (0.057 + 0.19 * sigmoid((7.2 - (3.0 - ca.log10())) / 0.6));
        let reversal = RT_F * ((5.4 + 0.01833 * 140.0) / (y[34] + 0.01833 * y[33])).ln();
        current(part * slow * y[11 + side].powi(2) * (v - reversal), 0.0, 0.0, None);
        current(part * 0.109625 / (1.0 + 0.1 / ca) * (v - RT_F * 0.1f64.ln()), 0.0, 0.0, None);

        let open = 0.45 * [0.9, 0.1][side] * y[3] * y[4] * (1.0 - y[5 + side]);
        let channel = |permeability: f64, charge: f64, inside: f64, outside: f64| {
            let drive = (inside * (charge * u).exp() - outside) / (charge * u).exp_m1();
            open * permeability * charge * charge * F * u * drive
        };
        current(channel(0.341 * 5.4e-4, 2.0, ca, 1.8), 0.0, 0.5, Some(42));
        current(channel(0.75 * 2.7e-7, 1.0, y[34], 5.4), 0.0, 0.0, None);
        current(channel(0.75 * 1.5e-8, 1.0, na, 140.0), 1.0, 0.0, None);

        let [inside, outside, half, half_outside] =
            [na, 140.0, 12.29, 87.5].map(|it: f64| it.powi(3));
        let sites = 3.59e-3 * outside * (1.0 + inside / half)
            + half_outside * ca
            + half * 1.8 * (1.0 + ca / 3.59e-3)
            + 3.1 * inside
            + outside * ca;
        let turnover = (0.35 * u).exp() * inside * 1.8 - (-0.65 * u).exp() * outside * ca;
        let active = 9.0 / (1.0 + (0.256e-3 / ca).powi(3)) / (1.0 + 0.27 * (-0.65 * u).exp());
        current(part * active * turnover / sites, 3.0, -1.0, Some(44));
        current(part * 0.0673 / (1.0 + (0.5e-3 / ca).powf(1.6)), 0.0, 0.5, Some(43));
        current(part * 2.513e-4 * (v - RT_F / 2.0 * (1.8 / ca).ln()), 0.0, 0.5, Some(45));
    }

    fn calcium(&mut self) {
        let (y, [junction, under, cytosol, _]) = (self.y, VOLUMES);
        // The state, its ion's, its sites, a rival for them, and its rates. Magnesium is 1 mM.
        for (bound, ion, sites, rival, on, off) in [
            (16, 31, 7.561, 0.0, 1e-4 * y[31], 1e-3),
            (17, 32, 1.65, 0.0, 1e-4 * y[32], 1e-3),
            (18, 37, 0.07, 0.0, 32.7 * y[37], 19.6e-3),
            (19, 37, 0.14, y[20], 2.37 * y[37], 3.2e-5),
            (20, 37, 0.14, y[19], 3e-3, 3.33e-3),
            (22, 37, 0.14, y[23], 13.8 * y[37], 4.6e-4),
            (23, 37, 0.14, y[22], 0.0157, 5.7e-5),
            (24, 37, 0.0171, 0.0, 100.0 * y[37], 0.06),
            (25, 35, 4.62e-4 * cytosol / junction, 0.0, 100.0 * y[35], 1.3),
            (26, 36, 0.03738 * cytosol / under, 0.0, 100.0 * y[36], 1.3),
            (27, 35, 1.65e-4 * cytosol / junction, 0.0, 100.0 * y[35], 0.03),
            (28, 36, 0.01335 * cytosol / under, 0.0, 100.0 * y[36], 0.03),
            (29, 30, 2.7, 0.0, 100.0 * y[30], 65.0),
        ] {
            self.flow(
                on * (sites - y[bound] - rival) - off * y[bound],
                &[(bound, 1.0), (ion, -1.0)],
            );
        }

        let k = 15.0 - 14.0 / (1.0 + (0.45 / y[30]).powf(2.5));
        let (opens, blocks, fourth) =
            (10.0 / k * y[35].powi(2), 0.5 * k * y[35], 1.0 - y[13] - y[14] - y[15]);
        self.flow(0.005 * fourth - blocks * y[13], &[(13, 1.0)]);
        self.flow(opens * y[13] - 0.06 * y[14], &[(13, -1.0), (14, 1.0)]);
        self.flow(blocks * y[14] - 0.005 * y[15], &[(14, -1.0), (15, 1.0)]);
        self.flow(0.06 * y[15] - opens * fourth, &[(15, -1.0)]);

        let [up, down] = [y[37] / 0.246e-3, y[30] / 1.7].map(|it| it.powf(1.787));
        let release = 25.0 * y[14] * VOLUMES[3] + 5.348e-6 * cytosol;
        // Moles that go from one state, in one volume, to another.
        for (moles, (from, source), (to, target)) in [
            (2.86e-4 * cytosol * (up - down) / (1.0 + up + down), (37, 2), (30, 3)),
            (release * (y[30] - y[35]), (30, 3), (35, 0)),
            ((y[35] - y[36]) / 1.2134e12, (35, 0), (36, 1)),
            ((y[36] - y[37]) / 2.6851e11, (36, 1), (37, 2)),
            ((y[31] - y[32]) * 3.0 / 1.6382e14, (31, 0), (32, 1)),
            ((y[32] - y[33]) * 3.0 / 1.8308e12, (32, 1), (33, 2)),
        ] {
            self.flow(moles, &[(from, -1.0 / VOLUMES[source]), (to, 1.0 / VOLUMES[target])]);
        }
    }

    fn calmodulin(&mut self, block: usize, totals: &[f64]) {
        let (at, ca) = (46 + 15 * block, 35 + block);
        let (y, square) = (&self.y[at..at + 15], (1e3 * self.y[ca]).powi(2));
        let first =
            square * 4e3 / ((1.0 + 135.0 / 0.94 - 1.0 / 0.012) * (1.0 + 135.0 / 8.1 + 1.0 / 0.022));
        let second = square * 500.0
            / (0.128 * (1.0 + 135.0 / 0.64 + 1.0 / 0.0014) * (1.0 + 135.0 / 13.0 - 1.0 / 0.153));
        let sum = |states: std::ops::Range<usize>| y[states].iter().sum::<f64>();
        let (buffer, inactive, idle) =
            (totals[1] - sum(3..6), 1.0 - sum(6..11), totals[3] - sum(11..15));
        let (kinase, on, active) = (totals[2], 2.2 / 0.0335, sum(7..11));
        let cleared = |state: usize| 1.72 * totals[4] * y[state] / (11.5 + kinase * y[state]);
        let trapping = 0.055 * active + 0.0074 * active.powi(2) + 0.015 * active.powi(3);

        // The rate in each second, the states that it drains and fills, and what else it uses up.
        let (ions, kinase_ions) = (Some((ca, 2e-3)), Some((ca, 2e-3 * kinase)));
        let (half, full) = (Some((at + 1, kinase)), Some((at + 2, kinase)));
        let reactions = [
            (first * y[0] - 10.0 * y[1], Some(0), 1, ions),
            (second * y[1] - 500.0 * y[2], Some(1), 2, ions),
            (first * y[3] - 0.1 * y[4], Some(3), 4, ions),
            (second * y[4] - 500.0 * y[5], Some(4), 5, ions),
            (0.007 * y[0] * buffer - 1.4e-3 * y[3], Some(0), 3, None),
            (0.007 * y[1] * buffer - 1.4e-5 * y[4], Some(1), 4, None),
            (0.007 * y[2] * buffer - 1.4e-5 * y[5], Some(2), 5, None),
            (2.0 * square * idle - y[11], None, 11, ions),
            (first * y[12] - 10.0 / 165.0 * y[13], Some(12), 13, ions),
            (second * y[13] - 10.0 / 2508.0 * y[14], Some(13), 14, ions),
            (46.0 * y[0] * y[11] - 537.966 * y[12], Some(11), 12, Some((at, 1.0))),
            (46.0 * y[1] * y[11] - 3.2604 * y[13], Some(11), 13, Some((at + 1, 1.0))),
            (46.0 * y[2] * y[11] - 0.0013 * y[14], Some(11), 14, Some((at + 2, 1.0))),
            (on * y[1] * inactive - 5.0 * on * y[6], None, 6, half),
            (on * y[2] * inactive - 2.2 * y[7], None, 7, full),
            (second * y[6] - 3.35 * y[7], Some(6), 7, kinase_ions),
            (trapping * y[7] - cleared(8), Some(7), 8, None),
            (second * y[9] - 0.00335 * y[8], Some(9), 8, kinase_ions),
            (on * y[2] * y[10] - 0.0022 * y[8], Some(10), 8, full),
            (on * y[1] * y[10] - 5.0 * on * y[9], Some(10), 9, half),
            (cleared(9), Some(9), 6, None),
            (-cleared(10), None, 10, None),
        ];
        for (rate, from, to, used) in reactions {
            let drained = from.map(|from| (at + from, 1.0)).into_iter().chain(used);
            drained.for_each(|drained| self.flow(-1e-3 * rate, &[drained]));
            self.slopes[at + to] += 1e-3 * rate;
        }
    }

    fn calmodulin_transport(&mut self, sites: f64, kinase: f64) {
        let (y, [junction, under, cytosol]) = (self.y, [1.779e-14, 6.6013e-13, 2.1454e-11]);
        let sum = |states: std::ops::Range<usize>| y[states].iter().sum::<f64>();
        let free = sites - sum(46..52) - kinase * sum(52..56) - sum(58..61);
        for (state, off) in [(46, 1.4e-3), (47, 1.4e-5), (48, 1.4e-5)] {
            let (second, third) = (state + 15, state + 30);
            let released = 1e-3 * (off * y[state] - 0.007 * free * y[second]);
            self.flow(released, &[(state, -1.0), (second, junction / under)]);
            let moles = 8.587e-15 * (y[second] - y[third]);
            self.flow(moles, &[(second, -1.0 / under), (third, 1.0 / cytosol)]);
        }
    }
}
