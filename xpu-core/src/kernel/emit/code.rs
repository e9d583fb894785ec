//! An expression in C.

use crate::kernel::value::{Literal, Type};

/// How tightly an expression binds, as far as readers remember it. Anything looser than a sum is
/// put in parentheses inside another operator.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Binding {
    Choice,
    Logic,
    Comparison,
    Bitwise,
    Sum,
    Product,
    Prefix,
    Primary,
}

/// Where a place or a buffer lives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Space {
    Private,
    Global,
    Shared,
}

#[derive(Debug, Clone)]
pub struct Code {
    pub text: String,
    pub binding: Binding,
    /// For a buffer or a shared array, the type of an element.
    pub ty: Type,
    pub space: Space,
    /// The length of a buffer or a shared array.
    pub length: Option<Box<Code>>,
    /// Its value, where that is a constant.
    pub known: Option<Literal>,
    /// Whether no statement can change its value.
    pub is_fixed: bool,
    /// For wrapping arithmetic, the unsigned form from which this was cast.
    pub unsigned: Option<Box<Code>>,
    /// For arithmetic, its last operator and operand.
    pub right_operand: Option<(&'static str, String)>,
}

impl Code {
    pub fn new(text: impl Into<String>, binding: Binding, ty: Type) -> Self {
        let (length, known, is_fixed, unsigned, right_operand) = Default::default();
        let (text, space) = (text.into(), Space::Private);
        Self { text, binding, ty, space, length, known, is_fixed, unsigned, right_operand }
    }

    pub fn primary(text: impl Into<String>, ty: Type) -> Self {
        Self::new(text, Binding::Primary, ty)
    }

    pub fn fixed(text: impl Into<String>, ty: Type) -> Self {
        Self { is_fixed: true, ..Self::primary(text, ty) }
    }

    pub fn unit() -> Self {
        Self::fixed("", Type::Unit)
    }

    pub fn call(function: &str, arguments: &[&Self], ty: Type) -> Self {
        let arguments: Vec<_> = arguments.iter().map(|argument| argument.text.as_str()).collect();
        Self::primary(format!("{function}({})", arguments.join(", ")), ty)
    }

    pub fn infix(left: &Self, operator: &'static str, right: &Self, ty: Type) -> Self {
        let (binding, on_left, on_right) = match operator {
            "*" | "/" | "%" => (Binding::Product, Binding::Product, Binding::Prefix),
            "+" | "-" => (Binding::Sum, Binding::Sum, Binding::Product),
            "&" | "|" | "^" | "<<" | ">>" => (Binding::Bitwise, Binding::Prefix, Binding::Prefix),
            "&&" | "||" => (Binding::Logic, Binding::Comparison, Binding::Comparison),
            _ => (Binding::Comparison, Binding::Sum, Binding::Sum),
        };
        let text = format!("{} {operator} {}", left.at(on_left), right.at(on_right));
        let right_operand = (binding >= Binding::Bitwise).then(|| (operator, right.text.clone()));
        Self { right_operand, ..Self::new(text, binding, ty) }
    }

    pub fn prefix(operator: &str, operand: &Self, ty: Type) -> Self {
        // Two minus signs would make a decrement.
        let binding =
            if operand.text.starts_with('-') { Binding::Primary } else { Binding::Prefix };
        Self::new(format!("{operator}{}", operand.at(binding)), Binding::Prefix, ty)
    }

    /// Its text, for a place that needs at least `binding`.
    pub fn at(&self, binding: Binding) -> String {
        if self.binding >= binding { self.text.clone() } else { format!("({})", self.text) }
    }

    pub fn integer(&self) -> Option<i128> {
        match self.known {
            Some(Literal::Integer(value)) => Some(value),
            _ => None,
        }
    }

    pub fn count(value: usize) -> Self {
        Self::literal(Literal::Integer(value as i128), Type::U32)
    }

    /// A scalar constant. An integer is wrapped to the type's width.
    pub fn literal(value: Literal, ty: Type) -> Self {
        let value = match (value, &ty) {
            (Literal::Integer(value), &Type::Integer { signed, bits }) => {
                let raised = value << (128 - bits);
                let lowered = if signed {
                    raised >> (128 - bits)
                } else {
                    (raised as u128 >> (128 - bits)) as i128
                };
                Literal::Integer(lowered)
            }
            _ => value,
        };
        let text = literal_text(value, &ty);
        let binding = if text.starts_with(['-', '(']) { Binding::Prefix } else { Binding::Primary };
        Self { binding, known: Some(value), ..Self::fixed(text, ty) }
    }
}

impl Space {
    /// The qualifier of a pointer into it.
    pub fn qualifier(self) -> &'static str {
        match self {
            Self::Private => "",
            Self::Global => "XPU_GLOBAL ",
            Self::Shared => "XPU_LOCAL ",
        }
    }
}

fn literal_text(value: Literal, ty: &Type) -> String {
    match (value, ty) {
        (Literal::Integer(value), Type::Bool) => (value != 0).to_string(),
        (Literal::Integer(value), Type::Half(name)) => format!("({name}){value:#x}"),
        (Literal::Integer(value), &Type::Integer { signed, bits }) => {
            let digits = match signed {
                // The least value's digits alone would not fit its type.
                true if bits >= 32 && value == -1 << (bits - 1) => format!("({} - 1)", value + 1),
                true => value.to_string(),
                false => format!("{value}u"),
            };
            let letter = if signed { 'i' } else { 'u' };
            if bits == 32 { digits } else { format!("({letter}{bits}){digits}") }
        }
        (Literal::Float(value), Type::Float(32)) => match value as f32 {
            value if value.is_finite() => format!("{value:?}f"),
            value => format!("xpu_f32_from_bits({:#x}u)", value.to_bits()),
        },
        (Literal::Float(value), _) if value.is_finite() => format!("{value:?}"),
        (Literal::Float(value), _) => format!("xpu_f64_from_bits({:#x}u)", value.to_bits()),
        (Literal::Integer(value), _) => value.to_string(),
    }
}
