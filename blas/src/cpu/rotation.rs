//! Constructs plane rotations, in double precision whatever the type.

use super::run::Run;
use super::{Address, Cpu};
use crate::primitive::{Rotation, modified_rotation};
use crate::{Element, Field, c64};

pub(super) unsafe fn run<T: Field>(_: &Cpu, problem: &Rotation) {
    let runs =
        problem.operands.map(|it| Run { first: Address::of(it), increment: 1, kind: problem.kind });
    let get = |operand: usize| runs[operand].get::<T>(0).to_c64();
    let set = |operand: usize, index, value: c64| runs[operand].set(index, T::from_c64(value));
    if problem.modified {
        let state = [0, 1, 2].map(|operand| get(operand).re);
        let (state, parameters, is_given) = modified_rotation(state, get(4).re);
        state.iter().enumerate().for_each(|(operand, value)| set(operand, 0, value.into()));
        for index in (0..parameters.len()).filter(|&index| is_given[index]) {
            set(3, index, parameters[index].into());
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
