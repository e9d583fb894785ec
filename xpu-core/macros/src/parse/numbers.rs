//! The methods of numbers and arrays.

use proc_macro2::Span;
use quote::quote;
use syn::Ident;

use super::scope::Parser;
use super::tree::{any_number, block};
use crate::ast::{Argument, Callee, Expr, Kind, Operation, Operator, Signature};

/// Those that the IR has: their signature, how many arguments follow the receiver, and names.
const METHODS: &[(Signature, usize, &[&str])] = &[
    (Signature::Same, 0, &["abs", "sqrt", "cbrt", "recip", "signum"]),
    (Signature::Same, 0, &["floor", "ceil", "round", "round_ties_even", "trunc", "fract"]),
    (Signature::Same, 0, &["exp", "exp2", "exp_m1", "ln", "ln_1p", "log2", "log10", "erf"]),
    (Signature::Same, 0, &["sin", "cos", "tan", "asin", "acos", "atan"]),
    (Signature::Same, 0, &["sinh", "cosh", "tanh", "asinh", "acosh", "atanh"]),
    (Signature::Same, 1, &["min", "max", "powf", "atan2", "hypot", "copysign"]),
    (Signature::Same, 1, &["div_ceil", "saturating_add", "saturating_sub", "dot_u8"]),
    (Signature::Same, 2, &["clamp", "mul_add"]),
    (Signature::SignedDot, 1, &["dot_i8"]),
    (Signature::Test, 0, &["is_nan", "is_finite", "is_infinite"]),
    (Signature::Count, 0, &["count_ones", "leading_zeros", "trailing_zeros"]),
    (Signature::ByInteger, 1, &["powi", "rotate_left", "rotate_right"]),
    (Signature::Bits, 0, &["to_bits"]),
];

/// Those that are written out in others, by how many arguments follow the receiver.
const DERIVED: [&[&str]; 2] = [
    &["len", "sin_cos", "to_degrees", "to_radians", "copied", "cloned"],
    &["wrapping_add", "wrapping_sub", "wrapping_mul", "log", "rem_euclid"],
];

/// Those that are helpers in core, in the same way.
const HELPERS: [&[&str]; 2] =
    [&["is_sign_negative", "is_sign_positive", "is_power_of_two", "ilog2"], &["pow", "div_euclid"]];

/// Whether a table that goes by the number of arguments has `name`.
pub fn is_among(table: &[&[&str]], name: &str, arguments: usize) -> bool {
    table.get(arguments).is_some_and(|it| it.contains(&name))
}

fn operation(name: &str, arguments: usize) -> Option<Operation> {
    let mut fitting = METHODS.iter().filter(|(_, count, _)| *count == arguments);
    fitting.find_map(|(signature, _, names)| {
        Some(Operation::Function(names.iter().find(|known| **known == name)?, *signature))
    })
}

/// Whether a kernel takes a call with this many arguments after the receiver for one of these.
pub fn has_method(name: &str, arguments: usize) -> bool {
    operation(name, arguments).is_some()
        || is_among(&DERIVED, name, arguments)
        || is_among(&HELPERS, name, arguments)
}

/// A call that a number [has](has_method).
pub fn method(
    parser: &mut Parser,
    name: &str,
    receiver: Expr,
    rest: Vec<Expr>,
    span: Span,
) -> Expr {
    let count = rest.len();
    let mut operands: Vec<_> = [receiver].into_iter().chain(rest).collect();
    if let Some(operation) = operation(name, count) {
        return Kind::Operation(operation, operands).at(span);
    }
    if is_among(&HELPERS, name, count) {
        let (support, name) = (&parser.support, Ident::new(name, span));
        let helper = Callee::Helper(syn::parse_quote!(#support::#name));
        return Kind::Call(helper, operands.into_iter().map(Argument::Value).collect()).at(span);
    }
    let mut statements = Vec::new();
    if matches!(name, "sin_cos" | "rem_euclid") {
        operands = operands.into_iter().map(|it| parser.keep(it, &mut statements)).collect();
    }
    let (a, b) = (operands[0].clone(), operands[count].clone());
    let operator =
        |operator, a, b| Kind::Operation(Operation::Operator(operator), vec![a, b]).at(span);
    let result = match name {
        "len" => a.length(),
        "wrapping_add" => a.with("add", b),
        "wrapping_sub" => a.with("sub", b),
        "wrapping_mul" => a.with("mul", b),
        "sin_cos" => Kind::Tuple(vec![a.unary("sin"), b.unary("cos")]).at(span),
        "to_degrees" | "to_radians" => {
            let factor = if name == "to_degrees" { 1f64.to_degrees() } else { 1f64.to_radians() };
            a.with("mul", any_number(quote!(#factor), span))
        }
        "log" => operator(Operator::Div, a.unary("ln"), b.unary("ln")),
        "rem_euclid" => {
            let rest = parser.keep(operator(Operator::Rem, a, b.clone()), &mut statements);
            let is_negative = rest.clone().compare("lt", any_number(quote!(0), span));
            is_negative.choose(rest.clone().with("add", b.unary("abs")), rest)
        }
        _ => a,
    };
    block(statements, result)
}
