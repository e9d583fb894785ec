//! An expression in C.

use crate::{Literal, Space, Type};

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

#[derive(Debug, Clone)]
pub struct Code {
    pub text: String,
    pub binding: Binding,
    pub ty: Type,
    /// Its value, where that is a constant integer.
    pub integer: Option<i128>,
    /// For wrapping arithmetic, the unsigned form from which this was cast.
    pub unsigned: Option<Box<Code>>,
}

impl Code {
    pub fn new(text: impl Into<String>, binding: Binding, ty: Type) -> Self {
        Self { text: text.into(), binding, ty, integer: None, unsigned: None }
    }

    pub fn primary(text: impl Into<String>, ty: Type) -> Self {
        Self::new(text, Binding::Primary, ty)
    }

    pub fn call<'a>(
        function: &str,
        arguments: impl IntoIterator<Item = &'a Self>,
        ty: Type,
    ) -> Self {
        let arguments: Vec<_> = arguments.into_iter().map(|it| it.text.as_str()).collect();
        Self::primary(format!("{function}({})", arguments.join(", ")), ty)
    }

    pub fn infix(left: &Self, operator: &str, binding: Binding, right: &Self, ty: Type) -> Self {
        let (on_left, on_right) = match binding {
            Binding::Product => (Binding::Product, Binding::Prefix),
            Binding::Sum => (Binding::Sum, Binding::Product),
            Binding::Comparison => (Binding::Sum, Binding::Sum),
            Binding::Logic => (Binding::Comparison, Binding::Comparison),
            _ => (Binding::Prefix, Binding::Prefix),
        };
        Self::new(format!("{} {operator} {}", left.at(on_left), right.at(on_right)), binding, ty)
    }

    pub fn prefix(operator: &str, operand: &Self, ty: Type) -> Self {
        Self::new(format!("{operator}{}", operand.at(Binding::Prefix)), Binding::Prefix, ty)
    }

    /// Two minus signs in a row would make a decrement.
    pub fn negated(&self) -> Self {
        Self::new(format!("-{}", self.at(Binding::Primary)), Binding::Prefix, self.ty.clone())
    }

    /// Its text, for a place that needs at least `binding`.
    pub fn at(&self, binding: Binding) -> String {
        if self.binding >= binding { self.text.clone() } else { format!("({})", self.text) }
    }

    pub fn count(value: usize) -> Self {
        Self::whole(&Type::U32, value as i128)
    }

    /// `value as ty`.
    pub fn whole(ty: &Type, value: i128) -> Self {
        Self::literal(Literal::from_integer(ty, value))
    }

    pub fn literal(value: Literal) -> Self {
        let (ty, bits) = (value.ty(), value.bits());
        let (text, has_prefix) = match (value.integer(), value.float()) {
            (Some(integer), _) => (integer_text(integer, &ty), integer < 0 || ty.bits() != 32),
            (_, Some(_)) if ty.is_half() => (format!("({ty}){bits:#x}"), true),
            (_, Some(float)) if float.is_finite() => {
                let suffix = if ty.bits() == 32 { "f" } else { "" };
                (format!("{value:?}{suffix}"), float.is_sign_negative())
            }
            (_, Some(_)) => (format!("xpu_{ty}_from_bits({bits:#x}u)"), false),
            _ => (value.to_string(), false),
        };
        let binding = if has_prefix { Binding::Prefix } else { Binding::Primary };
        Self { integer: value.integer(), ..Self::new(text, binding, ty) }
    }
}

fn integer_text(value: i128, ty: &Type) -> String {
    let digits = match ty.range() {
        Some((0, _)) => format!("{value}u"),
        // The least value's digits alone would not fit its type.
        Some((least, _)) if value == least && ty.bits() >= 32 => format!("({} - 1)", value + 1),
        _ => value.to_string(),
    };
    if ty.bits() == 32 { digits } else { format!("({ty}){digits}") }
}

/// The qualifier of a pointer into `space`.
pub fn qualifier(space: Space) -> &'static str {
    match space {
        Space::Private => "",
        Space::Global => "XPU_GLOBAL ",
        Space::Shared => "XPU_LOCAL ",
    }
}
