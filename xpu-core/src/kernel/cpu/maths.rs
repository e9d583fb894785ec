//! Elementary functions as branch-free polynomials, since a call into the C library keeps a loop
//! from vectorising. Each reduces its argument to a short interval and sums a Taylor series there.

use super::arithmetic::inlined;
use super::context::Mode;

pub trait Maths: Copy {
    fn square_root(x: Self) -> Self;
    fn rounded_down(x: Self) -> Self;
    fn rounded_up(x: Self) -> Self;
    fn rounded(x: Self) -> Self;
    fn rounded_to_even(x: Self) -> Self;
    fn truncated(x: Self) -> Self;
    fn with_sign(x: Self, sign: Self) -> Self;

    fn exponential<M: Mode>(x: Self) -> Self;
    fn power_of_two<M: Mode>(x: Self) -> Self;
    /// `e^x - 1`, for `|x|` up to 50.
    fn exponential_less_one<M: Mode>(x: Self) -> Self;
    fn error_function<M: Mode>(x: Self) -> Self;
    /// `e` and `ln m`, where `x` is `m * 2^e`.
    fn logarithm_parts<M: Mode>(x: Self) -> (Self, Self);
    /// `sin(x + quarters * pi / 2)`.
    fn sine<M: Mode>(x: Self, quarters: u32) -> Self;
    fn arc_tangent<M: Mode>(x: Self) -> Self;
    fn angle<M: Mode>(y: Self, x: Self) -> Self;
}

/// The coefficients `sign^k / d(first + k * step)`, where `d` is the factorial or the identity.
macro_rules! series {
    ($count:expr, sign $sign:literal, from $first:literal by $step:literal, factorial $factorial:literal) => {
        const {
            let mut coefficients = [0.0; $count];
            let (mut k, mut sign, ratio) = (0, 1.0, $sign);
            while k < $count {
                let mut factor = $first + k * $step;
                let mut divisor = factor as f64;
                while $factorial && factor > 2 {
                    factor -= 1;
                    divisor *= factor as f64;
                }
                coefficients[k] = (sign / divisor) as F;
                (k, sign) = (k + 1, sign * ratio);
            }
            coefficients
        }
    };
}
pub(super) use series;

/// `x - n * pi / 2` and the low bits of `n`, for the nearest `n`.
#[inline(always)]
fn quarter_turns<M: Mode>(x: f64) -> (f64, u64) {
    // pi / 2 in pieces of 33 bits, whose products with an `n` below 2^20 are exact.
    const PIECES: [f64; 3] =
        [1.570_796_326_734_125_6, 6.077_100_506_303_966e-11, 2.022_266_248_795_950_6e-21];
    let shifted = double::madd::<M>(x, std::f64::consts::FRAC_2_PI, double::ROUNDER);
    let n = shifted - double::ROUNDER;
    let mut rest = x;
    for piece in PIECES {
        rest = double::madd::<M>(-n, piece, rest);
    }
    // The limit keeps the result of a huge argument within [-1, 1]. NaN passes through.
    (rest.clamp(-1.0, 1.0), shifted.to_bits())
}

macro_rules! maths {
    ($module:ident, $float:ident, $bits:ty, terms: exp $exp:literal, ln $ln:literal, sin $sin:literal, atan $atan:literal, erf $erf:literal, erfc $erfc:literal) => {
        pub(super) mod $module {
            use std::$float::consts;

            use super::*;

            type F = $float;

            const FRACTION_BITS: u32 = F::MANTISSA_DIGITS - 1;
            const BIAS: $bits = F::MAX_EXP as $bits - 1;
            /// Adding this rounds to an integer, and leaves that integer in the low bits.
            pub const ROUNDER: F = (3u64 << (FRACTION_BITS - 1)) as F;
            /// ln 2 in two pieces; the first is short enough that its multiples are exact.
            pub const LN_2_HIGH: F = F::from_bits(consts::LN_2.to_bits() & !0xfff);
            pub const LN_2_LOW: F =
                (std::f64::consts::LN_2 - LN_2_HIGH as f64 + 2.319_046_813_846_299_6e-17) as F;
            /// Powers of two beyond these are 0 and infinity.
            const EXPONENTS: (F, F) =
                ((F::MIN_EXP - F::MANTISSA_DIGITS as i32 - 3) as F, (F::MAX_EXP + 1) as F);

            #[inline(always)]
            pub fn madd<M: Mode>(a: F, b: F, c: F) -> F {
                if M::FUSES { a.mul_add(b, c) } else { a * b + c }
            }

            #[inline(always)]
            pub fn polynomial<M: Mode, const N: usize>(x: F, coefficients: [F; N]) -> F {
                let (mut sum, mut k) = (coefficients[N - 1], N - 1);
                while k > 0 {
                    k -= 1;
                    sum = madd::<M>(sum, x, coefficients[k]);
                }
                sum
            }

            /// `2^n`, given `n + ROUNDER`.
            #[inline(always)]
            pub fn two_to(shifted: F) -> F {
                F::from_bits(shifted.to_bits().wrapping_add(BIAS) << FRACTION_BITS)
            }

            /// `x * 2^n` in two steps, so that subnormals and infinity come out right.
            #[inline(always)]
            pub fn scaled<M: Mode>(x: F, shifted: F) -> F {
                let half = madd::<M>(shifted - ROUNDER, 0.5, ROUNDER);
                x * two_to(half) * two_to(shifted - (half - ROUNDER))
            }

            /// `(e^r - 1) / r` for `|r| <= ln 2 / 2`.
            #[inline(always)]
            fn growth<M: Mode>(r: F) -> F {
                polynomial::<M, $exp>(r, series!($exp, sign 1.0, from 1 by 1, factorial true))
            }

            /// `n + ROUNDER` and `r`, where `x` is `n * ln 2 + r`.
            #[inline(always)]
            pub fn doublings<M: Mode>(x: F) -> (F, F) {
                let shifted = madd::<M>(x, consts::LOG2_E, ROUNDER);
                let n = shifted - ROUNDER;
                (shifted, madd::<M>(-n, LN_2_LOW, madd::<M>(-n, LN_2_HIGH, x)))
            }

            /// `e` and `m`, where `x` is `m * 2^e`. Where the logarithm is not finite, `e` is that.
            #[inline(always)]
            pub fn exponent_and_mantissa(x: F) -> (F, F) {
                const LIFT: u32 = FRACTION_BITS + 1;
                let is_tiny = x < F::MIN_POSITIVE;
                let normal = if is_tiny { x * (1u64 << LIFT) as F } else { x };
                // Counting from the root of a half puts `m` within a factor of root 2 of 1.
                let floor = consts::FRAC_1_SQRT_2.to_bits();
                let bits = normal.to_bits().wrapping_add((1.0 as F).to_bits() - floor);
                let m = F::from_bits((bits & ((1 << FRACTION_BITS) - 1)) + floor);
                let biased = F::from_bits(ROUNDER.to_bits() + (bits >> FRACTION_BITS)) - ROUNDER;
                let e = biased - (BIAS as F + if is_tiny { LIFT as F } else { 0.0 });
                let special = if x == 0.0 { F::NEG_INFINITY } else if x > 0.0 { x } else { F::NAN };
                (if x > 0.0 && x < F::INFINITY { e } else { special }, m)
            }

            /// The angle of a point whose distances from the axes are given.
            #[inline(always)]
            fn turned<M: Mode>(up: F, across: F, is_left: bool) -> F {
                const EIGHTH_HIGH: F = F::from_bits(consts::FRAC_PI_4.to_bits() & !3);
                const EIGHTH_LOW: F =
                    (std::f64::consts::FRAC_PI_4 - EIGHTH_HIGH as f64 + 3.061_616_997_868_383e-17) as F;
                // Turning by an eighth or a quarter of a circle leaves a slope of at most a half.
                let (is_steep, is_flat) = (up > across + across, up + up < across);
                let pick = |steep, flat, between| if is_steep { steep } else if is_flat { flat } else { between };
                let (z, eighths) = (pick(-across, up, up - across) / pick(up, across, up + across), pick(2.0, 0.0, 1.0));
                let (z, eighths) = if is_left { (-z, 4.0 - eighths) } else { (z, eighths) };
                let tail = polynomial::<M, $atan>(z * z, series!($atan, sign -1.0, from 3 by 2, factorial false));
                madd::<M>(eighths, EIGHTH_HIGH, z + madd::<M>(-z * z * z, tail, eighths * EIGHTH_LOW))
            }

            impl Maths for F {
                inlined! {
                    square_root(x: F) -> F = x.sqrt();
                    rounded_down(x: F) -> F = x.floor();
                    rounded_up(x: F) -> F = x.ceil();
                    rounded(x: F) -> F = x.round();
                    rounded_to_even(x: F) -> F = x.round_ties_even();
                    truncated(x: F) -> F = x.trunc();
                    with_sign(x: F, sign: F) -> F = x.copysign(sign);
                }

                #[inline(always)]
                fn exponential<M: Mode>(x: F) -> F {
                    let x = x.clamp(EXPONENTS.0 * consts::LN_2, EXPONENTS.1 * consts::LN_2);
                    let (shifted, r) = doublings::<M>(x);
                    scaled::<M>(madd::<M>(growth::<M>(r), r, 1.0), shifted)
                }

                #[inline(always)]
                fn power_of_two<M: Mode>(x: F) -> F {
                    let x = x.clamp(EXPONENTS.0, EXPONENTS.1);
                    let shifted = x + ROUNDER;
                    let r = (x - (shifted - ROUNDER)) * consts::LN_2;
                    scaled::<M>(madd::<M>(growth::<M>(r), r, 1.0), shifted)
                }

                #[inline(always)]
                fn exponential_less_one<M: Mode>(x: F) -> F {
                    let (shifted, r) = doublings::<M>(x);
                    let scale = two_to(shifted);
                    madd::<M>(growth::<M>(r) * r, scale, scale - 1.0)
                }

                #[inline(always)]
                fn error_function<M: Mode>(x: F) -> F {
                    // Below 3/2, the sum of 2^k x^(2k + 1) / (2k + 1)!!, in which nothing cancels.
                    const NEAR: [F; $erf] = {
                        let (mut terms, mut term, mut k) = ([0.0; $erf], std::f64::consts::FRAC_2_SQRT_PI, 0);
                        while k < $erf {
                            terms[k] = term as F;
                            (term, k) = (term * 2.0 / (2 * k + 3) as f64, k + 1);
                        }
                        terms
                    };
                    // Beyond, the continued fraction x + 1/2 / (x + 1 / (x + 3/2 / ..)) for the
                    // complement, as two polynomials in x^2.
                    const FAR: [[F; $erfc + 1]; 2] = {
                        let mut last = [[0.0; $erfc + 2]; 2];
                        let mut next = [[0.0; $erfc + 2]; 2];
                        (last[1][0], next[0][0], next[1][0], next[1][1]) = (1.0, 1.0, 0.5, 1.0);
                        let mut n = 1;
                        while n < $erfc {
                            let (offset, weight) = (2.0 * n as f64 + 0.5, n as f64 * (n as f64 - 0.5));
                            let (mut further, mut at) = ([[0.0; $erfc + 2]; 2], 0);
                            while at < 2 * ($erfc + 1) {
                                let (side, k) = (at % 2, at / 2);
                                further[side][k] += offset * next[side][k] - weight * last[side][k];
                                further[side][k + 1] += next[side][k];
                                at += 1;
                            }
                            (last, next, n) = (next, further, n + 1);
                        }
                        let (mut narrowed, mut at) = ([[0.0; $erfc + 1]; 2], 0);
                        while at < 2 * ($erfc + 1) {
                            narrowed[at % 2][at / 2] = next[at % 2][at / 2] as F;
                            at += 1;
                        }
                        narrowed
                    };
                    let t = x.abs().clamp(0.0, 6.0);
                    let square = t * t;
                    let weight = t * Self::exponential::<M>(-square);
                    let near = weight * polynomial::<M, $erf>(square, NEAR);
                    let [above, below] = [0, 1].map(#[inline(always)] |side| polynomial::<M, { $erfc + 1 }>(square, FAR[side]));
                    let far = 1.0 - weight * (0.5 * consts::FRAC_2_SQRT_PI) * above / below;
                    (if t < 1.5 { near } else { far }).copysign(x)
                }

                #[inline(always)]
                fn logarithm_parts<M: Mode>(x: F) -> (F, F) {
                    let (e, m) = exponent_and_mantissa(x);
                    // With f = m - 1 and s = f / (m + 1), ln m = 2 atanh s = f - s (f - 2 s^2 / 3 ..).
                    let (f, s) = (m - 1.0, (m - 1.0) / (m + 1.0));
                    let tail = polynomial::<M, $ln>(s * s, series!($ln, sign 1.0, from 3 by 2, factorial false));
                    (e, madd::<M>(-s, madd::<M>(-2.0 * s * s, tail, f), f))
                }

                #[inline(always)]
                fn sine<M: Mode>(x: F, quarters: u32) -> F {
                    let (r, turns) = quarter_turns::<M>(x.into());
                    let (r, turns) = (r as F, (turns as $bits).wrapping_add(quarters.into()));
                    let square = r * r;
                    let odd = polynomial::<M, $sin>(square, series!($sin, sign -1.0, from 3 by 2, factorial true));
                    let even = polynomial::<M, { $sin + 1 }>(square, series!($sin + 1, sign -1.0, from 2 by 2, factorial true));
                    let (sine, cosine) = (madd::<M>(-square * r, odd, r), madd::<M>(-square, even, 1.0));
                    let value = if turns & 1 == 0 { sine } else { cosine };
                    if turns & 2 == 0 { value } else { -value }
                }

                #[inline(always)]
                fn arc_tangent<M: Mode>(x: F) -> F {
                    turned::<M>(x.abs(), 1.0, false).copysign(x)
                }

                #[inline(always)]
                fn angle<M: Mode>(y: F, x: F) -> F {
                    let (up, across) = (y.abs(), x.abs());
                    // Their sum must not overflow, and two zeros or two infinities have no quotient.
                    let scale = if up > 1.0 && across > 1.0 { 0.5 } else { 1.0 };
                    let diagonal = (if up == 0.0 { 0.0 } else { 1.0 }, 1.0);
                    let (up, across) = if up == across { diagonal } else { (up * scale, across * scale) };
                    turned::<M>(up, across, x.is_sign_negative()).copysign(y)
                }
            }
        }
    };
}

maths!(single, f32, u32, terms: exp 7, ln 4, sin 4, atan 10, erf 16, erfc 8);
maths!(double, f64, u64, terms: exp 13, ln 10, sin 8, atan 24, erf 27, erfc 40);
