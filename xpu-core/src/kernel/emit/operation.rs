//! Operators, methods and casts, with the results that the CPU gives.

use super::Emitter;
use super::code::{Binding, Code};
use crate::kernel::value::{Literal, Type};

fn symbol(name: &str) -> Option<&'static str> {
    const SYMBOLS: [(&str, &str); 16] = [
        ("add", "+"),
        ("sub", "-"),
        ("mul", "*"),
        ("div", "/"),
        ("rem", "%"),
        ("and", "&"),
        ("or", "|"),
        ("xor", "^"),
        ("shl", "<<"),
        ("shr", ">>"),
        ("eq", "=="),
        ("ne", "!="),
        ("lt", "<"),
        ("le", "<="),
        ("gt", ">"),
        ("ge", ">="),
    ];
    SYMBOLS.iter().find(|(known, _)| *known == name).map(|(_, symbol)| *symbol)
}

/// The C library's name for a float's method.
fn maths_function(name: &str) -> &str {
    match name {
        "abs" => "fabs",
        "min" => "fmin",
        "max" => "fmax",
        "rem" => "fmod",
        "ln" => "log",
        "powf" => "pow",
        "mul_add" => "fma",
        "is_nan" => "isnan",
        "is_finite" => "isfinite",
        "is_infinite" => "isinf",
        same => same,
    }
}

impl Emitter {
    /// An operation whose result has the type of its first operand.
    pub fn operation(&mut self, name: &str, operands: &[Code]) -> Code {
        let Some(first) = operands.first() else { return Code::unit() };
        let (ty, symbol) = (first.ty.clone(), symbol(name).unwrap_or_default());
        // Naming the type notes that `f64` is in use.
        self.type_name(&ty);
        match (&ty, operands) {
            (Type::Integer { .. }, _) => self.integer_operation(name, operands, ty),
            (Type::Bool, [a]) => Code::prefix("!", a, ty),
            (_, [a]) if name == "neg" => Code::prefix("-", a, ty),
            (_, [a]) if name == "recip" => {
                Code::infix(&Code::literal(Literal::Float(1.0), ty.clone()), "/", a, ty)
            }
            (_, [a, exponent]) if name == "powi" => {
                let exponent =
                    self.cast(exponent.clone(), &Type::Integer { signed: true, bits: 32 });
                Code::call(&self.library(name, &ty), &[a, &exponent], ty)
            }
            (_, [a, b]) if name != "rem" && !symbol.is_empty() => Code::infix(a, symbol, b, ty),
            (_, [a, low, high]) if name == "clamp" => {
                Code::call(&self.library(name, &ty), &[a, low, high], ty)
            }
            _ => Code::call(maths_function(name), &operands.iter().collect::<Vec<_>>(), ty),
        }
    }

    fn integer_operation(&mut self, name: &str, operands: &[Code], ty: Type) -> Code {
        if let [a, b] = operands
            && let Some(value) = folded(name, a, b)
        {
            return Code::literal(Literal::Integer(value), ty);
        }
        let width = ty.bytes() as i128 * 8;
        match (name, operands, symbol(name).unwrap_or_default()) {
            ("add" | "sub" | "mul", [a, b], symbol) => {
                let (a, b) = (self.unsigned(a), self.unsigned(b));
                self.wrapped(Code::infix(&a, symbol, &b, a.ty.clone()), &ty)
            }
            ("neg" | "not", [a], _) => {
                let a = self.unsigned(a);
                self.wrapped(
                    Code::prefix(if name == "neg" { "-" } else { "~" }, &a, a.ty.clone()),
                    &ty,
                )
            }
            ("shl" | "shr", [a, count], symbol) => {
                let count = match count.integer() {
                    Some(count) => Code::count(count.rem_euclid(width) as usize),
                    None => Code::infix(
                        &self.cast(count.clone(), &Type::U32),
                        "&",
                        &Code::count(width as usize - 1),
                        Type::U32,
                    ),
                };
                if name == "shr" {
                    return self.narrowed(Code::infix(a, symbol, &count, ty));
                }
                let a = self.unsigned(a);
                self.wrapped(Code::infix(&a, symbol, &count, a.ty.clone()), &ty)
            }
            ("and" | "or" | "xor", [a, b], symbol) => self.narrowed(Code::infix(a, symbol, b, ty)),
            ("div" | "rem", [a, b], symbol) if b.integer().is_some_and(|divisor| divisor > 0) => {
                self.narrowed(Code::infix(a, symbol, b, ty))
            }
            ("rotate_left" | "rotate_right", [a, count], _) => {
                let count = self.cast(count.clone(), &Type::U32);
                Code::call(&self.library(name, &ty), &[a, &count], ty)
            }
            _ => Code::call(&self.library(name, &ty), &operands.iter().collect::<Vec<_>>(), ty),
        }
    }

    /// An integer as `u32` or `u64`: the only types whose arithmetic C defines to wrap.
    fn unsigned(&mut self, value: &Code) -> Code {
        let ty = Type::Integer { signed: false, bits: (value.ty.bytes() as u32 * 8).max(32) };
        value.unsigned.as_deref().cloned().unwrap_or_else(|| self.cast(value.clone(), &ty))
    }

    fn wrapped(&mut self, unsigned: Code, ty: &Type) -> Code {
        if unsigned.ty == *ty {
            return unsigned;
        }
        Code { unsigned: Some(Box::new(unsigned.clone())), ..self.cast(unsigned, ty) }
    }

    /// Undoes C's promotion of small integers.
    fn narrowed(&mut self, value: Code) -> Code {
        if value.ty.bytes() >= 4 {
            return value;
        }
        Code::prefix(&format!("({})", self.type_name(&value.ty)), &value, value.ty.clone())
    }

    /// An operation whose result is a `bool`.
    pub fn test(&mut self, name: &str, operands: &[Code]) -> Code {
        operands.iter().for_each(|operand| _ = self.type_name(&operand.ty));
        match (operands, symbol(name)) {
            ([a, b], Some(symbol)) => Code::infix(a, symbol, b, Type::Bool),
            _ => {
                let nonzero = Code::call(
                    maths_function(name),
                    &operands.iter().collect::<Vec<_>>(),
                    Type::Bool,
                );
                Code::prefix("(bool)", &nonzero, Type::Bool)
            }
        }
    }

    /// Between a float and its bits, in either direction.
    pub fn reinterpret(&mut self, value: &Code, to: Type) -> Code {
        let function = match to {
            Type::Float(_) => format!("xpu_{}_from_bits", self.type_name(&to)),
            _ => format!("xpu_{}_to_bits", self.type_name(&value.ty)),
        };
        Code::call(&function, &[value], to)
    }

    pub fn cast(&mut self, value: Code, to: &Type) -> Code {
        let single = Type::Float(32);
        match (&value.ty, to) {
            (from, _) if from == to => value,
            (Type::Half(from), _) => {
                self.cast(Code::call(&format!("xpu_{from}_to_f32"), &[&value], single), to)
            }
            (_, Type::Half(name)) => {
                Code::call(&format!("xpu_f32_to_{name}"), &[&self.cast(value, &single)], to.clone())
            }
            (_, Type::Integer { .. }) if value.integer().is_some() => {
                Code::literal(Literal::Integer(value.integer().unwrap_or_default()), to.clone())
            }
            (Type::Float(_), &Type::Integer { signed, bits }) => {
                let high = 2f64.powi(bits as i32 - i32::from(signed));
                let bound = |bound| Code::literal(Literal::Float(bound), value.ty.clone()).text;
                let (float, low) =
                    (self.type_name(&value.ty), bound(if signed { -high } else { 0.0 }));
                let words = [("$FLOAT", float.as_str()), ("$LOW", &low), ("$HIGH", &bound(high))];
                Code::call(
                    &self.library_with("saturate", to, &format!("_{float}_to"), &words),
                    &[&value],
                    to.clone(),
                )
            }
            _ => {
                self.type_name(&value.ty);
                Code::prefix(&format!("({})", self.type_name(to)), &value, to.clone())
            }
        }
    }

    /// `condition ? yes : no`.
    pub fn select(&mut self, condition: &Code, yes: &Code, no: &Code) -> Code {
        self.type_name(&yes.ty);
        let [condition, first, second] = [condition, yes, no].map(|it| it.at(Binding::Logic));
        let choice =
            Code::new(format!("{condition} ? {first} : {second}"), Binding::Choice, yes.ty.clone());
        if matches!(yes.ty, Type::Integer { .. } | Type::Half(_)) {
            self.narrowed(choice)
        } else {
            choice
        }
    }
}

/// Works out tile arithmetic, so that loops over constant ranges are seen as such.
fn folded(name: &str, a: &Code, b: &Code) -> Option<i128> {
    let (a, b) = (a.integer()?, b.integer()?);
    match name {
        "add" => Some(a + b),
        "sub" => Some(a - b),
        "mul" => Some(a.wrapping_mul(b)),
        "div" => a.checked_div(b),
        "min" => Some(a.min(b)),
        "max" => Some(a.max(b)),
        _ => None,
    }
}
