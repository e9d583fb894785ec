//! Operators, methods and casts, with the results that the CPU gives.

use super::code::{Binding, Code};
use super::{Printer, library};
use crate::{DType, Literal, Op, Type};

/// `a op b`, in C's own meaning.
fn infix(op: Op, a: &Code, b: &Code, ty: Type) -> Code {
    let binding = match op {
        Op::Mul | Op::Div | Op::Rem | Op::DivByPositive | Op::RemByPositive => Binding::Product,
        Op::Add | Op::Sub => Binding::Sum,
        Op::And | Op::Or | Op::Xor | Op::Shl | Op::Shr => Binding::Bitwise,
        _ => Binding::Comparison,
    };
    Code::infix(a, op.symbol().unwrap_or_default(), binding, b, ty)
}

/// The C library's name for a float's method.
fn maths_function(op: Op) -> &'static str {
    match op {
        Op::Abs => "fabs",
        Op::Min => "fmin",
        Op::Max => "fmax",
        Op::Rem => "fmod",
        Op::Ln => "log",
        Op::Ln1p => "log1p",
        Op::ExpM1 => "expm1",
        Op::Powf => "pow",
        Op::MulAdd => "fma",
        Op::RoundTiesEven => "rint",
        Op::IsNan => "isnan",
        Op::IsFinite => "isfinite",
        Op::IsInfinite => "isinf",
        same => same.name(),
    }
}

impl Printer<'_> {
    pub(super) fn operation(&mut self, op: Op, operands: &[Code], ty: Type) -> Code {
        match (op, operands) {
            (Op::Eq | Op::Ne | Op::Lt | Op::Le | Op::Gt | Op::Ge, [a, b]) => infix(op, a, b, ty),
            (_, [a, ..]) if a.ty.is_integer() => self.integer_operation(op, operands, ty),
            (Op::Not, [a]) => Code::prefix("!", a, ty),
            (Op::Neg, [a]) => a.negated(),
            (Op::Recip, [a]) => infix(Op::Div, &Code::whole(&ty, 1), a, ty),
            (Op::Add | Op::Sub | Op::Mul | Op::Div, [a, b]) => infix(op, a, b, ty),
            // These give an `int`, which C++ does not narrow in an initializer.
            (Op::And | Op::Or | Op::Xor, [a, b]) => {
                Code::prefix("(bool)", &infix(op, a, b, Type::Bool), ty)
            }
            (Op::Powi, [a, exponent]) => {
                let exponent = self.cast(exponent.clone(), &Type::Scalar(DType::I32));
                self.library_call(op, &[a.clone(), exponent], ty)
            }
            (Op::Clamp | Op::Fract | Op::Signum, _) => self.library_call(op, operands, ty),
            (Op::IsNan | Op::IsFinite | Op::IsInfinite, _) => {
                Code::prefix("(bool)", &Code::call(maths_function(op), operands, Type::Bool), ty)
            }
            _ => Code::call(maths_function(op), operands, ty),
        }
    }

    fn integer_operation(&mut self, op: Op, operands: &[Code], ty: Type) -> Code {
        match (op, operands) {
            (Op::Add | Op::Sub | Op::Mul, [a, b]) => {
                let (a, b) = (self.unsigned(a), self.unsigned(b));
                self.wrapped(infix(op, &a, &b, a.ty.clone()), &ty)
            }
            (Op::Neg | Op::Not, [a]) => {
                let a = self.unsigned(a);
                let changed =
                    if op == Op::Neg { a.negated() } else { Code::prefix("~", &a, a.ty.clone()) };
                self.wrapped(changed, &ty)
            }
            (Op::Shl, [a, count]) => {
                let (count, a) = (self.shift_count(count, &ty), self.unsigned(a));
                self.wrapped(infix(op, &a, &count, a.ty.clone()), &ty)
            }
            (Op::Shr, [a, count]) => {
                let count = self.shift_count(count, &ty);
                self.narrowed(infix(op, a, &count, ty))
            }
            (Op::And | Op::Or | Op::Xor, [a, b]) => self.narrowed(infix(op, a, b, ty)),
            // A compiler may reject a literal 0 even where it is never reached.
            (Op::DivByPositive | Op::RemByPositive, [a, b]) if b.integer != Some(0) => {
                self.narrowed(infix(op, a, b, ty))
            }
            (Op::RotateLeft | Op::RotateRight, [a, count]) => {
                let count = self.cast(count.clone(), &Type::U32);
                self.library_call(op, &[a.clone(), count], ty)
            }
            _ => self.library_call(op, operands, ty),
        }
    }

    fn library_call(&mut self, op: Op, operands: &[Code], ty: Type) -> Code {
        let function = library::of(op).map(|template| self.library(template, &operands[0].ty));
        Code::call(function.as_deref().unwrap_or(op.name()), operands, ty)
    }

    fn shift_count(&mut self, count: &Code, shifted: &Type) -> Code {
        let mask = shifted.bits() as usize - 1;
        match count.integer {
            Some(count) => Code::count(count as usize & mask),
            None => {
                infix(Op::And, &self.cast(count.clone(), &Type::U32), &Code::count(mask), Type::U32)
            }
        }
    }

    /// An integer as `u32` or `u64`: the only types whose arithmetic C defines to wrap.
    fn unsigned(&mut self, value: &Code) -> Code {
        let ty = Type::unsigned(value.ty.bits().max(32));
        value.unsigned.as_deref().cloned().unwrap_or_else(|| self.cast(value.clone(), &ty))
    }

    fn wrapped(&mut self, unsigned: Code, ty: &Type) -> Code {
        if unsigned.ty == *ty {
            return unsigned;
        }
        Code { unsigned: Some(Box::new(unsigned.clone())), ..self.cast(unsigned, ty) }
    }

    /// Undoes C's promotion of small integers.
    pub(super) fn narrowed(&self, value: Code) -> Code {
        match value.ty.bits() {
            8 | 16 => Code::prefix(&format!("({})", value.ty), &value, value.ty.clone()),
            _ => value,
        }
    }

    /// Between a float and its bits, in either direction.
    pub(super) fn reinterpret(&self, value: &Code, to: &Type) -> Code {
        match (value.ty.is_float(), to.is_float()) {
            (true, _) => Code::call(&format!("xpu_{}_to_bits", value.ty), [value], to.clone()),
            (_, true) => Code::call(&format!("xpu_{to}_from_bits"), [value], to.clone()),
            // A 16-bit float is stored as its bits.
            _ => Code::prefix(&format!("({to})"), value, to.clone()),
        }
    }

    pub(super) fn cast(&mut self, value: Code, to: &Type) -> Code {
        let (from, single) = (value.ty.clone(), Type::Scalar(DType::F32));
        if from == *to {
            value
        } else if let Some(integer) = value.integer {
            Code::whole(to, integer)
        } else if from.is_half() {
            self.cast(Code::call(&format!("xpu_{from}_to_f32"), [&value], single), to)
        } else if to.is_half() {
            Code::call(&format!("xpu_f32_to_{to}"), [&self.cast(value, &single)], to.clone())
        } else if let Some((least, greatest)) = to.range().filter(|_| from.is_float()) {
            let [low, high] = [least, greatest + 1].map(|it| Literal::from_integer(&from, it));
            let words = [
                ("$FLOAT", from.to_string()),
                ("$LOW", Code::literal(low).text),
                ("$HIGH", Code::literal(high).text),
            ];
            let function =
                self.library_with(&library::SATURATE, to, &format!("_{from}_to"), &words);
            Code::call(&function, [&value], to.clone())
        } else {
            Code::prefix(&format!("({to})"), &value, to.clone())
        }
    }
}
