//! What a core has no instruction for, written in the kernel language and compiled with the kernels
//! that use it. A function that stands for an operation has that operation's name.

mod bfloats;
mod floats;
mod maths;

use std::sync::LazyLock;

use xpu_core::kernel::Item;
use xpu_core::kernel::ir::{Function, Kernel};
use xpu_core::{Backend, DeviceInfo, kernel, kernel_fn};

pub use self::bfloats::Native;
use self::bfloats::*;
use self::floats::*;
pub use self::floats::{INFINITY, SIGN};
use self::maths::*;

#[kernel_fn]
fn count_ones(bits: u32) -> u32 {
    let pairs = bits - (bits >> 1 & 0x5555_5555);
    let fours = (pairs & 0x3333_3333) + (pairs >> 2 & 0x3333_3333);
    (((fours + (fours >> 4)) & 0x0f0f_0f0f) * 0x0101_0101) >> 24
}

#[kernel_fn]
fn dot_i8(a: u32, b: u32) -> i32 {
    (0..4u32).map(|at| (a >> (8 * at)) as i8 as i32 * (b >> (8 * at)) as i8 as i32).sum()
}

#[kernel_fn]
fn dot_u8(a: u32, b: u32) -> u32 {
    (0..4u32).map(|at| (a >> (8 * at) & 255) * (b >> (8 * at) & 255)).sum()
}

/// Never runs: tracing it gives the IR of every function.
#[kernel]
fn everything(_item: Item, x: f32, n: u32, floats: &mut [f32; 42], words: &mut [u32; 10]) {
    *floats = [
        add(x, x),
        mul(x, x),
        div(x, x),
        rem(x, x),
        mul_add(x, x, x),
        sqrt(x),
        min(x, x),
        max(x, x),
        clamp(x, x, x),
        trunc(x),
        floor(x),
        ceil(x),
        round(x),
        round_ties_even(x),
        fract(x),
        signum(x),
        from_integer(n, n),
        from_f16(n),
        exp(x),
        exp2(x),
        exp_m1(x),
        ln(x),
        log2(x),
        log10(x),
        ln_1p(x),
        powf(x, x),
        powi(x, n as i32),
        cbrt(x),
        hypot(x, x),
        sin(x),
        cos(x),
        tan(x),
        atan(x),
        atan2(x, x),
        asin(x),
        acos(x),
        sinh(x),
        cosh(x),
        tanh(x),
        asinh(x) + acosh(x),
        atanh(x),
        erf(x),
    ];
    let order = (lt(x, x) | le(x, x) | eq(x, x)) as u32;
    *words = [
        order,
        to_integer(x, n, n),
        to_bf16(x),
        to_f16(x),
        count_ones(n),
        dot_i8(n, n) as u32,
        dot_u8(n, n),
        add_bf16(n, n),
        mul_bf16(n, n),
        exp_bf16(n),
    ];
}

/// The function of this name, and the kernel that has its tables and callees.
pub fn find(name: &str) -> Option<(&'static Kernel, &'static Function)> {
    static LIBRARY: LazyLock<Option<Kernel>> = LazyLock::new(|| {
        everything::definition().ir(&DeviceInfo::in_host_memory(Backend::NpuEmulator, "")).ok()
    });
    let library = LIBRARY.as_ref()?;
    Some((library, library.functions.iter().find(|it| it.name == name)?))
}
