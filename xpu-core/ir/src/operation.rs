//! Operations, and the types that each takes.

use crate::{DType, Type};

/// The types that an operation's first operand may have.
#[derive(Clone, Copy)]
enum Domain {
    Number,
    Integer,
    Float,
    /// Integers and `bool`.
    Logical,
    /// Numbers and `bool`.
    Comparable,
    /// Four bytes in a `u32`.
    Packed,
}

/// What follows the first operand.
#[derive(Clone, Copy)]
enum Others {
    /// This many of its type.
    Same(usize),
    AnyInteger,
}

macro_rules! operations {
    ($($domain:ident, $others:expr => $result:expr, { $($op:ident $name:literal $($symbol:literal)?,)* })*) => {
        /// A function of values. Each means what the manual's page on kernels says of the operator
        /// or method that has its [`name`](Self::name).
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Op {
            $($(#[doc = concat!("`", $name, "`.")] $op,)*)*
        }

        impl Op {
            /// All of them.
            pub const ALL: &[Self] = &[$($(Self::$op,)*)*];

            /// Its name as a method.
            pub fn name(self) -> &'static str {
                match self { $($(Self::$op => $name,)*)* }
            }

            /// Its operator in Rust.
            pub fn symbol(self) -> Option<&'static str> {
                match self { $($(Self::$op => None$(.or(Some($symbol)))?,)*)* }
            }

            /// The last part is the result's type, unless that is the first operand's.
            fn signature(self) -> (Domain, Others, Option<Type>) {
                use Others::*;
                match self { $($(Self::$op)|* => (Domain::$domain, $others, $result),)* }
            }
        }
    };
}

operations! {
    Number, Same(0) => None, { Neg "neg" "-", Abs "abs", }
    Number, Same(1) => None, {
        Add "add" "+", Sub "sub" "-", Mul "mul" "*", Div "div" "/", Rem "rem" "%", Min "min", Max "max",
    }
    Number, Same(2) => None, { Clamp "clamp", }
    Number, Same(1) => Some(Type::Bool), { Lt "lt" "<", Le "le" "<=", Gt "gt" ">", Ge "ge" ">=", }
    Comparable, Same(1) => Some(Type::Bool), { Eq "eq" "==", Ne "ne" "!=", }
    Logical, Same(0) => None, { Not "not" "!", }
    Logical, Same(1) => None, { And "and" "&", Or "or" "|", Xor "xor" "^", }
    Integer, AnyInteger => None, {
        Shl "shl" "<<", Shr "shr" ">>", RotateLeft "rotate_left", RotateRight "rotate_right",
    }
    Integer, Same(1) => None, {
        DivCeil "div_ceil", SaturatingAdd "saturating_add", SaturatingSub "saturating_sub",
        DivByPositive "div_by_positive" "/", RemByPositive "rem_by_positive" "%",
    }
    Integer, Same(0) => Some(Type::U32), {
        CountOnes "count_ones", LeadingZeros "leading_zeros", TrailingZeros "trailing_zeros",
    }
    Packed, Same(1) => Some(Type::Scalar(DType::I32)), { DotI8 "dot_i8", }
    Packed, Same(1) => None, { DotU8 "dot_u8", }
    Float, Same(0) => None, {
        Sqrt "sqrt", Cbrt "cbrt", Recip "recip", Floor "floor", Ceil "ceil", Round "round",
        RoundTiesEven "round_ties_even", Trunc "trunc", Fract "fract", Signum "signum",
        Exp "exp", Exp2 "exp2", ExpM1 "exp_m1", Ln "ln", Ln1p "ln_1p", Log2 "log2", Log10 "log10",
        Sin "sin", Cos "cos", Tan "tan", Asin "asin", Acos "acos", Atan "atan",
        Sinh "sinh", Cosh "cosh", Tanh "tanh", Asinh "asinh", Acosh "acosh", Atanh "atanh", Erf "erf",
    }
    Float, Same(1) => None, { Powf "powf", Atan2 "atan2", Copysign "copysign", Hypot "hypot", }
    Float, Same(2) => None, { MulAdd "mul_add", }
    Float, AnyInteger => None, { Powi "powi", }
    Float, Same(0) => Some(Type::Bool), { IsNan "is_nan", IsFinite "is_finite", IsInfinite "is_infinite", }
}

impl Op {
    /// The type of its result, or `None` if it does not take such operands.
    pub fn result(self, operands: &[&Type]) -> Option<Type> {
        let (domain, others, result) = self.signature();
        let (&first, rest) = operands.split_first()?;
        let is_number = first.is_integer() || first.is_float();
        let takes_first = match domain {
            Domain::Number => is_number,
            Domain::Integer => first.is_integer(),
            Domain::Float => first.is_float(),
            Domain::Logical => first.is_integer() || *first == Type::Bool,
            Domain::Comparable => is_number || *first == Type::Bool,
            Domain::Packed => *first == Type::U32,
        };
        let takes_rest = match others {
            Others::Same(count) => rest.len() == count && rest.iter().all(|ty| *ty == first),
            Others::AnyInteger => matches!(rest, [ty] if ty.is_integer()),
        };
        (takes_first && takes_rest).then(|| result.unwrap_or_else(|| first.clone()))
    }
}

/// A relaxed atomic access. All but `Store` give the old value.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each is the method `atomic_` of the same name")]
pub enum AtomicOp {
    Load,
    Store,
    Swap,
    CompareSwap,
    Add,
    Sub,
    Min,
    Max,
    And,
    Or,
    Xor,
}

impl AtomicOp {
    /// Its name, after `atomic_`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Load => "load",
            Self::Store => "store",
            Self::Swap => "swap",
            Self::CompareSwap => "compare_swap",
            _ => self.operation().map_or("", Op::name),
        }
    }

    /// What makes the new value of the old one and the operand.
    pub fn operation(self) -> Option<Op> {
        match self {
            Self::Load | Self::Store | Self::Swap | Self::CompareSwap => None,
            Self::Add => Some(Op::Add),
            Self::Sub => Some(Op::Sub),
            Self::Min => Some(Op::Min),
            Self::Max => Some(Op::Max),
            Self::And => Some(Op::And),
            Self::Or => Some(Op::Or),
            Self::Xor => Some(Op::Xor),
        }
    }
}

/// How the values of a group's items combine.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[allow(missing_docs, reason = "each is the group's method of the same name")]
pub enum Reduction {
    Sum,
    Min,
    Max,
}

impl Reduction {
    /// What combines two values.
    pub fn operation(self) -> Op {
        match self {
            Self::Sum => Op::Add,
            Self::Min => Op::Min,
            Self::Max => Op::Max,
        }
    }
}
