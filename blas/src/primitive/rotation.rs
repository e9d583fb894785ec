//! The arithmetic of rotmg, for every device.

use xpu_core::kernel::Float;
use xpu_core::kernel_fn;

/// From `[d1, d2, x1]` and `y`: the new three; the flag, `h11`, `h21`, `h12` and `h22`; and which of
/// those five the flag does not imply.
#[kernel_fn]
pub(crate) fn modified_rotation<T: Float>(state: [T; 3], y: T) -> ([T; 3], [T; 5], [bool; 5]) {
    let zero = 0 as T;
    let one = 1 as T;
    let [d1, d2, x] = state;
    let p1 = d1 * x;
    let p2 = d2 * y;
    if d1 >= zero && p2 == zero {
        return (state, [-(2 as T); 5], [true, false, false, false, false]);
    }
    let keeps_order = (p1 * x).abs() > (p2 * y).abs();
    let mut h = if keeps_order {
        [zero, one, -y / x, p2 / p1, one]
    } else {
        [one, p1 / p2, -one, one, x / y]
    };
    let determinant = h[1] * h[4] - h[3] * h[2];
    if d1 < zero || determinant <= zero || !keeps_order && p2 * y < zero {
        return ([zero; 3], [-one, zero, zero, zero, zero], [true; 5]);
    }
    let ordered = if keeps_order { state } else { [d2, d1, y] };
    let mut next = [ordered[0] / determinant, ordered[1] / determinant, ordered[2] * determinant];
    // Scales are kept within this factor's square of 1.
    let gamma = 4096 as T;
    for row in 0..2 {
        while next[row].is_finite()
            && next[row] != zero
            && (next[row].abs() <= one / (gamma * gamma) || next[row].abs() >= gamma * gamma)
        {
            let factor = if next[row].abs() < one { one / gamma } else { gamma };
            next[row] /= factor * factor;
            next[2] *= if row == 0 { factor } else { one };
            h[0] = -one;
            h[1 + row] *= factor;
            h[3 + row] *= factor;
        }
    }
    let has_diagonal = h[0] != zero;
    let has_others = h[0] != one;
    (next, h, [true, has_diagonal, has_others, has_others, has_diagonal])
}
