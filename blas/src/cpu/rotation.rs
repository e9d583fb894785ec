//! Constructs plane rotations, in double precision whatever the type.

use super::run::Run;
use super::{Address, Cpu};
use crate::primitive::Rotation;
use crate::{Element, Field, c64};

pub(super) unsafe fn run<T: Field>(_: &Cpu, problem: &Rotation) {
    let runs =
        problem.operands.map(|it| Run { first: Address::of(it), increment: 1, kind: problem.kind });
    let get = |operand: usize| runs[operand].get::<T>(0).to_c64();
    let set = |operand: usize, index, value: c64| runs[operand].set(index, T::from_c64(value));
    if problem.modified {
        let mut state = [0, 1, 2].map(|operand| get(operand).re);
        let parameters = modified(&mut state, get(4).re);
        state.iter().enumerate().for_each(|(operand, value)| set(operand, 0, value.into()));
        for (index, value) in parameters.iter().enumerate() {
            value.inspect(|value| set(3, index, value.into()));
        }
        return;
    }
    let (a, b) = (get(0), get(1));
    let (r, c, s) = if T::DTYPE.is_complex() { complex(a, b) } else { real(a.re, b.re) };
    set(0, 0, r);
    if !T::DTYPE.is_complex() {
        let encodes_sine = a.re.abs() > b.re.abs() || b.re == 0.0;
        set(1, 0, if encodes_sine { s } else { (if c == 0.0 { 1.0 } else { 1.0 / c }).into() });
    }
    runs[2].first.cast::<T::Real>().write(T::Real::from_c64(c.into()));
    runs[3].first.cast::<T>().write(T::from_c64(s));
}

/// `(r, c, s)`, where `r` has the sign of the larger argument.
fn real(a: f64, b: f64) -> (c64, f64, c64) {
    if b == 0.0 {
        return (a.into(), 1.0, c64::ZERO);
    }
    let r = a.hypot(b).copysign(if a.abs() > b.abs() { a } else { b });
    (r.into(), a / r, (b / r).into())
}

/// `(r, c, s)`, where `r` has the phase of `a`.
fn complex(a: c64, b: c64) -> (c64, f64, c64) {
    if b == c64::ZERO {
        return (a, 1.0, c64::ZERO);
    }
    let size = a.norm().hypot(b.norm());
    let phase = if a == c64::ZERO { c64::ONE } else { a / a.norm() };
    (phase * size, a.norm() / size, phase * (b.conj() / size))
}

/// The flag and those of `h11`, `h21`, `h12` and `h22` that it does not imply.
fn modified([d1, d2, x1]: &mut [f64; 3], y1: f64) -> [Option<f64>; 5] {
    /// Scales are kept within this factor's square of 1.
    const GAMMA: f64 = 4096.0;
    let (p1, p2) = (*d1 * *x1, *d2 * y1);
    if *d1 >= 0.0 && p2 == 0.0 {
        return [Some(-2.0), None, None, None, None];
    }
    let (q1, q2) = (p1 * *x1, p2 * y1);
    let (mut flag, mut rows) = if q1.abs() > q2.abs() {
        (0.0, [[1.0, p2 / p1], [-y1 / *x1, 1.0]])
    } else {
        (1.0, [[p1 / p2, 1.0], [-1.0, *x1 / y1]])
    };
    let determinant = rows[0][0] * rows[1][1] - rows[0][1] * rows[1][0];
    if *d1 < 0.0 || determinant <= 0.0 || flag == 1.0 && q2 < 0.0 {
        (*d1, *d2, *x1) = (0.0, 0.0, 0.0);
        return [-1.0, 0.0, 0.0, 0.0, 0.0].map(Some);
    }
    if flag == 1.0 {
        (*d1, *d2, *x1) = (*d2, *d1, y1);
    }
    (*d1, *d2, *x1) = (*d1 / determinant, *d2 / determinant, *x1 * determinant);
    for (row, scale) in [d1, d2].into_iter().enumerate() {
        while scale.is_finite()
            && *scale != 0.0
            && (scale.abs() <= GAMMA.powi(-2) || scale.abs() >= GAMMA.powi(2))
        {
            let factor = if scale.abs() < 1.0 { GAMMA.recip() } else { GAMMA };
            *scale /= factor * factor;
            rows[row] = rows[row].map(|it| it * factor);
            *x1 *= if row == 0 { factor } else { 1.0 };
            flag = -1.0;
        }
    }
    let [[h11, h12], [h21, h22]] = rows;
    let (diagonal, others) = (flag != 0.0, flag != 1.0);
    [
        Some(flag),
        diagonal.then_some(h11),
        others.then_some(h21),
        others.then_some(h12),
        diagonal.then_some(h22),
    ]
}
