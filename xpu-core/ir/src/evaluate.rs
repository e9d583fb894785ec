//! What operations give for constants.

use std::cmp::Ordering;

use crate::{Literal, Op, Type};

impl Op {
    /// Its result, or `None` for a function that devices only approximate, such as `exp`.
    pub fn evaluate(self, operands: &[Literal]) -> Option<Literal> {
        let types: Vec<_> = operands.iter().map(|it| it.ty()).collect();
        let result = self.result(&types.iter().collect::<Vec<_>>())?;
        if !types[0].is_float() {
            let whole = |it: &Literal| it.integer().unwrap_or(it.bits().into());
            let values: Vec<_> = operands.iter().map(whole).collect();
            return Some(Literal::from_integer(&result, self.of_integers(&types[0], &values)?));
        }
        let values = operands.iter().map(|it| it.float()).collect::<Option<Vec<_>>>()?;
        match result {
            Type::Bool => self.test_of_floats(&values).map(Literal::from),
            _ => Some(Literal::from_float(&result, self.of_floats(&result, &values)?)),
        }
    }

    fn comparison(self, order: Option<Ordering>) -> Option<bool> {
        Some(match self {
            Self::Eq => order.is_some_and(Ordering::is_eq),
            Self::Ne => order.is_none_or(Ordering::is_ne),
            Self::Lt => order.is_some_and(Ordering::is_lt),
            Self::Le => order.is_some_and(Ordering::is_le),
            Self::Gt => order.is_some_and(Ordering::is_gt),
            Self::Ge => order.is_some_and(Ordering::is_ge),
            _ => return None,
        })
    }

    /// The caller wraps the result to its type.
    fn of_integers(self, ty: &Type, operands: &[i128]) -> Option<i128> {
        let width = i128::from(ty.bits());
        let (least, greatest) = ty.range().unwrap_or_default();
        let unsigned = |value: i128| Literal::from_integer(ty, value).bits();
        let rotated = |value, count: i128| {
            let (bits, count) = (u128::from(unsigned(value)), count.rem_euclid(width));
            (bits << count | bits >> (width - count)) as i128
        };
        let dot = |a: i128, b: i128, byte: fn(i128) -> i128| {
            [0, 8, 16, 24].iter().map(|at| byte(a >> at) * byte(b >> at)).sum()
        };
        Some(match (self, operands) {
            (Self::Neg, &[a]) => -a,
            (Self::Abs, &[a]) => a.abs(),
            (Self::Not, &[a]) => !a,
            (Self::CountOnes, &[a]) => unsigned(a).count_ones().into(),
            (Self::LeadingZeros, &[a]) => i128::from(unsigned(a).leading_zeros()) + width - 64,
            (Self::TrailingZeros, &[a]) => width.min(unsigned(a).trailing_zeros().into()),
            (Self::Add, &[a, b]) => a + b,
            (Self::Sub, &[a, b]) => a - b,
            (Self::Mul, &[a, b]) => a.wrapping_mul(b),
            (Self::Div | Self::DivByPositive, &[a, b]) => a.checked_div(b).unwrap_or(0),
            (Self::Rem | Self::RemByPositive, &[a, b]) => a.checked_rem(b).unwrap_or(a),
            (Self::DivCeil, &[_, 0]) => 0,
            (Self::DivCeil, &[a, b]) => -(-a * b.signum()).div_euclid(b.abs()),
            (Self::Min, &[a, b]) => a.min(b),
            (Self::Max, &[a, b]) => a.max(b),
            (Self::And, &[a, b]) => a & b,
            (Self::Or, &[a, b]) => a | b,
            (Self::Xor, &[a, b]) => a ^ b,
            (Self::Shl, &[a, b]) => a << b.rem_euclid(width),
            (Self::Shr, &[a, b]) => a >> b.rem_euclid(width),
            (Self::RotateLeft, &[a, b]) => rotated(a, b),
            (Self::RotateRight, &[a, b]) => rotated(a, -b),
            (Self::SaturatingAdd, &[a, b]) => (a + b).clamp(least, greatest),
            (Self::SaturatingSub, &[a, b]) => (a - b).clamp(least, greatest),
            (Self::DotI8, &[a, b]) => dot(a, b, |it| (it as i8).into()),
            (Self::DotU8, &[a, b]) => dot(a, b, |it| (it as u8).into()),
            (Self::Clamp, &[a, low, high]) => a.max(low).min(high),
            (_, [a, b]) => self.comparison(Some(a.cmp(b)))?.into(),
            _ => return None,
        })
    }

    fn test_of_floats(self, operands: &[f64]) -> Option<bool> {
        match (self, operands) {
            (Self::IsNan, [a]) => Some(a.is_nan()),
            (Self::IsFinite, [a]) => Some(a.is_finite()),
            (Self::IsInfinite, [a]) => Some(a.is_infinite()),
            (_, [a, b]) => self.comparison(a.partial_cmp(b)),
            _ => None,
        }
    }

    /// `f64` has over twice the digits of `f32`, so rounding a sum, product, quotient or root to it
    /// first changes nothing.
    fn of_floats(self, ty: &Type, operands: &[f64]) -> Option<f64> {
        Some(match (self, operands) {
            (Self::Neg, &[a]) => -a,
            (Self::Abs, &[a]) => a.abs(),
            (Self::Sqrt, &[a]) => a.sqrt(),
            (Self::Recip, &[a]) => a.recip(),
            (Self::Floor, &[a]) => a.floor(),
            (Self::Ceil, &[a]) => a.ceil(),
            (Self::Round, &[a]) => a.round(),
            (Self::RoundTiesEven, &[a]) => a.round_ties_even(),
            (Self::Trunc, &[a]) => a.trunc(),
            (Self::Fract, &[a]) => a.fract(),
            (Self::Signum, &[a]) => a.signum(),
            (Self::Add, &[a, b]) => a + b,
            (Self::Sub, &[a, b]) => a - b,
            (Self::Mul, &[a, b]) => a * b,
            (Self::Div, &[a, b]) => a / b,
            (Self::Rem, &[a, b]) => a % b,
            (Self::Min, &[a, b]) => a.min(b),
            (Self::Max, &[a, b]) => a.max(b),
            (Self::Copysign, &[a, b]) => a.copysign(b),
            (Self::Clamp, &[a, low, high]) => {
                let raised = if a < low { low } else { a };
                if raised > high { high } else { raised }
            }
            (Self::MulAdd, &[a, b, c]) if ty.bits() == 32 => {
                (a as f32).mul_add(b as f32, c as f32).into()
            }
            (Self::MulAdd, &[a, b, c]) => a.mul_add(b, c),
            _ => return None,
        })
    }
}
