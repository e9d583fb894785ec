//! The primitives as vectorised Rust, on the CPU device's threads.
//!
//! The code here works on addresses, because the operands of one call may interleave in memory. Its
//! `unsafe` functions all have one contract: every element that their arguments describe is valid
//! to read, a result's are valid to write, and no other thread writes either. The argument checks
//! establish that for a primitive, and each step passes on parts of what it was given.

#![allow(unsafe_op_in_unsafe_fn, reason = "one contract covers every step; see above")]

/// Evaluates `$body` with `$type` standing for the type that `$kind` is computed in.
macro_rules! with_type {
    ($kind:expr, $type:ident => $body:expr) => {
        match $kind {
            $crate::DType::F16 | $crate::DType::Bf16 | $crate::DType::F32 => {
                type $type = f32;
                $body
            }
            $crate::DType::F64 => {
                type $type = f64;
                $body
            }
            $crate::DType::C32 => {
                type $type = $crate::c32;
                $body
            }
            $crate::DType::C64 => {
                type $type = $crate::c64;
                $body
            }
            integer => unreachable!("no matrix holds {integer}"),
        }
    };
}

#[macro_use]
mod simd;

mod block;
mod columns;
mod copy;
mod direct;
mod direct_vector;
mod expand;
mod factors;
mod grid;
mod look_ahead;
mod map;
mod matrix_vector;
mod mixed;
mod panels;
mod product;
mod rank_update;
mod reduce;
mod rotation;
mod run;
mod scratch;
mod short;
mod thin;
mod tile;
mod tiny_factors;
mod transpose;
mod triangular;
mod vector_solve;
#[cfg(target_arch = "x86_64")]
mod words;

use std::ops::Range;

use xpu_core::Device;

pub(crate) use self::mixed::finish;
pub(crate) use self::short::Shortcut;
use self::simd::Isa;
pub(crate) use self::tiny_factors::Tiny;
use crate::primitive::{
    Engine, Map, MatrixVector, Memory, Mixed, Product, RankUpdate, Reduce, Rotation, Transfer,
    Triangular, VectorSolve,
};
use crate::{Field, Result, c64};

/// The CPU device, or one of its threads.
#[derive(Clone)]
pub(crate) struct Cpu {
    device: Device,
    isa: Isa,
    threads: usize,
}

impl Cpu {
    /// The engine for `device`, if that has threads on the host.
    pub(crate) fn new(device: &Device) -> Option<Self> {
        let executor = device.executor().filter(|_| device.is_host())?;
        let isa = Isa(executor.level());
        Some(Self { device: device.clone(), isa, threads: executor.threads() })
    }

    /// How many threads should share `work`, if each needs at least `least` of it to gain.
    #[inline(always)]
    fn threads_for(&self, work: usize, least: usize) -> usize {
        (work / least).clamp(1, self.threads)
    }

    /// Calls `work` on ranges that cover `0..count` and start at multiples of `grain`.
    #[inline(always)]
    fn for_each(&self, count: usize, grain: usize, work: impl Fn(Range<usize>) + Sync) {
        if self.threads > 1
            && count > grain
            && let Some(executor) = self.device.executor()
        {
            return executor.for_each(count, grain, &work);
        }
        work(0..count);
    }

    /// Calls `work` with each of `0..count`, which cost about `cost` multiplications each, and with
    /// the threads that it may use in turn.
    #[inline(always)]
    pub(crate) fn for_each_part(
        &self,
        count: usize,
        cost: usize,
        work: impl Fn(&Self, usize) + Sync,
    ) {
        const LEAST_COST: usize = 1 << 15;
        if count == 1 {
            return work(self, 0);
        }
        let alone = Self { threads: 1, ..self.clone() };
        let grain = LEAST_COST.div_ceil(cost.max(1));
        self.for_each(count, grain, |parts| parts.for_each(|part| work(&alone, part)));
    }
}

/// Defines the methods that pass a primitive on to the function for its element type.
macro_rules! primitives {
    ($($method:ident($problem:ty) = $module:ident::$function:ident;)*) => {$(
        fn $method(&self, problem: &$problem) -> Result<()> {
            // SAFETY: an engine is given only primitives whose operands were checked.
            unsafe { with_type!(problem.kind, T => $module::$function::<T>(self, problem)) };
            Ok(())
        }
    )*};
}

impl Engine for Cpu {
    primitives! {
        map(Map) = map::run;
        reduce(Reduce) = reduce::run;
        rotation(Rotation) = rotation::run;
        matrix_vector(MatrixVector) = matrix_vector::run;
        rank_update(RankUpdate) = rank_update::run;
        vector_solve(VectorSolve) = vector_solve::run;
        transfer(Transfer) = copy::run;
        product(Product) = product::run;
        triangular_product(Triangular) = triangular::multiply;
        solve_block(Triangular) = triangular::solve_block;
    }

    fn mixed(&self, problem: &Mixed) -> Result<()> {
        problem.function.map(|function| function.text(self.device.info())).transpose()?;
        // SAFETY: an engine is given only primitives whose operands were checked.
        unsafe { mixed::run(self, problem) };
        Ok(())
    }

    /// LAPACK's eigenvalue solvers apply one small matrix to strips of any width, and count on an
    /// element not depending on the width.
    fn keeps_as_product(&self, problem: &Product) -> bool {
        let (m, n, k) = problem.shape();
        problem.kind.size() > 2 && m.max(n).max(k) <= panels::UNSPLIT_DEPTH
    }

    fn solve_order(&self, _: &Triangular) -> usize {
        triangular::SOLVE_ORDER
    }

    fn solve(&self, problem: &Triangular) -> Result<()> {
        triangular::solve(self, problem)
    }

    fn cpu(&self) -> Option<&Cpu> {
        Some(self)
    }
}

/// An address that the threads of one call share.
#[derive(Clone, Copy)]
struct Address(*mut u8);

// SAFETY: it is only a number until an `unsafe` function uses it, and threads write distinct parts.
unsafe impl Send for Address {}
// SAFETY: as above.
unsafe impl Sync for Address {}

impl Address {
    #[inline(always)]
    fn of(memory: Memory) -> Self {
        Self(memory.view().host_address().unwrap_or_default())
    }

    #[inline(always)]
    fn new<T>(pointer: *mut T) -> Self {
        Self(pointer.cast())
    }

    #[inline(always)]
    fn offset(self, bytes: isize) -> Self {
        Self(self.0.wrapping_offset(bytes))
    }

    #[inline(always)]
    fn cast<T>(self) -> *mut T {
        self.0.cast()
    }
}

#[inline(always)]
fn real_part<T: Field>(value: T) -> T {
    T::from_c64(value.to_c64().re.into())
}

/// `factor * value` for a routine's `alpha` or `beta`, as [`simd::Scale`] multiplies.
#[inline(always)]
fn scaled<T: Field>(factor: T, value: T) -> T {
    match factor.to_c64() {
        c64 { re, im: 0.0 } if T::DTYPE.is_complex() => T::from_c64(value.to_c64() * re),
        _ => factor * value,
    }
}

/// `a / b`, for complex numbers by Smith's method, which squares nothing.
#[inline(always)]
fn divide<T: Field>(a: T, b: T) -> T {
    if T::DTYPE == crate::DType::F32 {
        return bytemuck::cast(bytemuck::cast::<T, f32>(a) / bytemuck::cast::<T, f32>(b));
    }
    let (a, b) = (a.to_c64(), b.to_c64());
    T::from_c64(if !T::DTYPE.is_complex() {
        (a.re / b.re).into()
    } else if b.re.abs() >= b.im.abs() {
        let ratio = b.im / b.re;
        c64::new(a.re + a.im * ratio, a.im - a.re * ratio) / (b.re + b.im * ratio)
    } else {
        let ratio = b.re / b.im;
        c64::new(a.re * ratio + a.im, a.im * ratio - a.re) / (b.im + b.re * ratio)
    })
}

/// Part `index` of `count` about equal parts of `0..length`, which start at multiples of `grain`.
fn share(length: usize, grain: usize, index: usize, count: usize) -> Range<usize> {
    let edge = |index: usize| (length.div_ceil(grain) * index / count * grain).min(length);
    edge(index)..edge(index + 1)
}

/// `0..length` in about equal pieces of at most about `most`, which start at multiples of `grain`.
#[inline(always)]
fn pieces(length: usize, most: usize, grain: usize) -> impl Iterator<Item = Range<usize>> {
    let each = if length <= most {
        length
    } else {
        length.div_ceil(length.div_ceil(most)).next_multiple_of(grain)
    };
    let from = move |start: usize| (start < length).then(|| start..length.min(start + each));
    std::iter::successors(from(0), move |last| from(last.end))
}

/// Like [`share`], for the columns of a triangle: the parts have about equal areas.
fn share_of_triangle(
    triangle: crate::Triangle,
    order: usize,
    grain: usize,
    index: usize,
    count: usize,
) -> Range<usize> {
    let edge = |index: usize| {
        let area = index as f64 / count as f64;
        let fraction = match triangle {
            crate::Triangle::Upper => area.sqrt(),
            crate::Triangle::Lower => 1.0 - (1.0 - area).sqrt(),
        };
        ((order.div_ceil(grain) as f64 * fraction).round() as usize * grain).min(order)
    };
    edge(index)..edge(index + 1)
}
