//! Constructs plane rotations on the device, so that a sequence of them needs no wait.

use xpu_core::kernel::{Float, Item, Scalar};
use xpu_core::{Pod, ViewMut, bf16, f16, kernel};

use crate::gpu::Gpu;
use crate::primitive::{Memory, Rotation, modified_rotation};
use crate::{DType, Result};

pub(in crate::gpu) fn rotation(gpu: &Gpu, problem: &Rotation) -> Result<()> {
    match problem.kind {
        _ if gpu.is_dry_run() => Ok(()),
        DType::F16 => of_reals::<f16, f32>(gpu, problem),
        DType::Bf16 => of_reals::<bf16, f32>(gpu, problem),
        DType::F32 => of_reals::<f32, f32>(gpu, problem),
        DType::F64 => of_reals::<f64, f64>(gpu, problem),
        DType::C32 => of_complex::<f32>(gpu, problem),
        _ => of_complex::<f64>(gpu, problem),
    }
}

/// The first value of type `T`.
fn first<T: Pod>(memory: Memory<'_>) -> Result<ViewMut<'_, T>> {
    Ok(memory.view_mut().into_slice(..size_of::<T>())?.cast()?)
}

fn of_reals<T: Scalar, W: Float>(gpu: &Gpu, problem: &Rotation) -> Result<()> {
    let [a, b, c, d, y] = problem.operands;
    let queue = gpu.queue();
    if problem.modified {
        let y = y.view().slice(..size_of::<T>())?.cast()?;
        modified::launch::<T, W>(queue, 1, first(a)?, first(b)?, first(c)?, y, first(d)?)?;
    } else {
        real::launch::<T, W>(queue, 1, first(a)?, first(b)?, first(c)?, first(d)?)?;
    }
    Ok(())
}

fn of_complex<W: Float>(gpu: &Gpu, problem: &Rotation) -> Result<()> {
    let [a, b, c, s, _] = problem.operands;
    let b = b.view().slice(..2 * size_of::<W>())?.cast()?;
    Ok(complex::launch::<W>(gpu.queue(), 1, first(a)?, b, first(c)?, first(s)?)?)
}

#[kernel]
fn real<T: Scalar, W: Float>(_item: Item, a: &mut T, b: &mut T, cosine: &mut W, sine: &mut W) {
    let x = *a as W;
    let y = *b as W;
    *cosine = 1 as W;
    *sine = 0 as W;
    if y == 0 as W {
        return;
    }
    let x_is_larger = x.abs() > y.abs();
    let length = x.hypot(y).copysign(if x_is_larger { x } else { y });
    *cosine = x / length;
    *sine = y / length;
    let secant = if *cosine == 0 as W { 1 as W } else { 1 as W / *cosine };
    *a = length as T;
    *b = (if x_is_larger { *sine } else { secant }) as T;
}

#[kernel]
fn complex<W: Float>(_item: Item, a: &mut [W; 2], b: &[W; 2], cosine: &mut W, sine: &mut [W; 2]) {
    let x = *a;
    let y = *b;
    let x_size = x[0].hypot(x[1]);
    let y_size = y[0].hypot(y[1]);
    *cosine = 1 as W;
    *sine = [0 as W; 2];
    if y_size == 0 as W {
        return;
    }
    let length = x_size.hypot(y_size);
    let phase = if x_size == 0 as W { [1 as W, 0 as W] } else { [x[0] / x_size, x[1] / x_size] };
    let share = [y[0] / length, y[1] / length];
    *a = [phase[0] * length, phase[1] * length];
    *cosine = x_size / length;
    *sine = [phase[0] * share[0] + phase[1] * share[1], phase[1] * share[0] - phase[0] * share[1]];
}

#[kernel]
fn modified<T: Scalar, W: Float>(
    _item: Item,
    d1: &mut T,
    d2: &mut T,
    x1: &mut T,
    y1: &T,
    parameters: &mut [T; 5],
) {
    let (state, found, is_given) = modified_rotation([*d1 as W, *d2 as W, *x1 as W], *y1 as W);
    *d1 = state[0] as T;
    *d2 = state[1] as T;
    *x1 = state[2] as T;
    let mut all = *parameters;
    for index in 0..5 {
        if is_given[index] {
            all[index] = found[index] as T;
        }
    }
    *parameters = all;
}
