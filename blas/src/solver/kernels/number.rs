//! Arithmetic on numbers of one or two parts.

use xpu_core::kernel::Float;
use xpu_core::kernel_fn;

/// A real type drops `im`.
#[kernel_fn]
pub(super) fn number<T: Float, const P: usize>(re: T, im: T) -> [T; P] {
    let mut parts = [im; P];
    parts[0] = re;
    parts
}

#[kernel_fn]
pub(super) fn imaginary<T: Float, const P: usize>(z: [T; P]) -> T {
    if P == 2 { z[P - 1] } else { 0 as T }
}

#[kernel_fn]
pub(super) fn conjugate<T: Float, const P: usize>(z: [T; P]) -> [T; P] {
    number::<T, P>(z[0], -imaginary(z))
}

/// The size by which pivots are chosen, as in LAPACK.
#[kernel_fn]
pub(super) fn magnitude<T: Float, const P: usize>(z: [T; P]) -> T {
    if P == 2 { z[0].abs() + imaginary(z).abs() } else { z[0].abs() }
}

#[kernel_fn]
pub(super) fn product<T: Float, const P: usize>(a: [T; P], b: [T; P]) -> [T; P] {
    if P == 1 {
        return [a[0] * b[0]; P];
    }
    let re = a[0] * b[0] - imaginary(a) * imaginary(b);
    number::<T, P>(re, a[0] * imaginary(b) + imaginary(a) * b[0])
}

/// `c - a * b`
#[kernel_fn]
pub(super) fn less_product<T: Float, const P: usize>(c: [T; P], a: [T; P], b: [T; P]) -> [T; P] {
    if P == 1 {
        return [c[0] - a[0] * b[0]; P];
    }
    let re = c[0] - a[0] * b[0] + imaginary(a) * imaginary(b);
    number::<T, P>(re, imaginary(c) - a[0] * imaginary(b) - imaginary(a) * b[0])
}

/// `a / b`, for complex numbers by Smith's method, which squares nothing.
#[kernel_fn]
pub(super) fn quotient<T: Float, const P: usize>(a: [T; P], b: [T; P]) -> [T; P] {
    if P == 1 {
        return [a[0] / b[0]; P];
    }
    let is_flat = b[0].abs() >= imaginary(b).abs();
    let across = if is_flat { 1 as T } else { b[0] / imaginary(b) };
    let up = if is_flat { imaginary(b) / b[0] } else { 1 as T };
    let size = b[0] * across + imaginary(b) * up;
    let re = (a[0] * across + imaginary(a) * up) / size;
    number::<T, P>(re, (imaginary(a) * across - a[0] * up) / size)
}

/// Whether an elimination without row exchanges can go on past `pivot`.
#[kernel_fn]
pub(super) fn is_usable<T: Float, const P: usize>(pivot: [T; P], is_hermitian: bool) -> bool {
    let size = magnitude(pivot);
    if is_hermitian { pivot[0] > 0 as T } else { size.is_finite() && size.recip().is_finite() }
}

/// What the column under `pivot` is multiplied by.
#[kernel_fn]
pub(super) fn scaling<T: Float, const P: usize>(pivot: [T; P], is_hermitian: bool) -> [T; P] {
    if is_hermitian {
        return number::<T, P>(pivot[0].sqrt().recip(), 0 as T);
    }
    quotient(number::<T, P>(1 as T, 0 as T), pivot)
}
