//! The IR's operations and casts, from those of words.

use xpu_core::DType;
use xpu_core::kernel::ir::{Op, Type};

use super::places::width;
use super::{Lowered, Lowering, UNSIGNED};
use crate::compiler::code::Prim::*;
use crate::compiler::code::{Sign, Width, Word, ZERO};
use crate::compiler::library::{INFINITY, SIGN};
use crate::compiler::program::Program;

impl Lowering<'_> {
    /// `ty` is that of the first operand.
    pub(super) fn operation(&mut self, op: Op, ty: &Type, words: &[Word]) -> Lowered<Word> {
        let operands = [0, 1, 2].map(|at| words.get(at).copied().unwrap_or(ZERO));
        match ty {
            Type::Bool if op == Op::Not => Ok(self.program.op(Xor, operands[0], 1)),
            _ if ty.is_float() => {
                let result = self.on_floats(op, operands, words)?;
                let narrow = words.iter().map(|it| match it {
                    Word::Const(bits) => (bits & 0xffff == 0).then_some(Word::Const(bits >> 16)),
                    Word::Var(_) => self.widened.get(it).copied(),
                });
                self.unrounded.extend(narrow.collect::<Option<_>>().map(|it| (result, (op, it))));
                Ok(result)
            }
            _ => self.on_integers(op, width(ty), operands),
        }
    }

    fn on_floats(&mut self, op: Op, [a, b, _]: [Word; 3], words: &[Word]) -> Lowered<Word> {
        let code = &mut self.program;
        let magnitude = code.op(And, a, !SIGN);
        Ok(match op {
            Op::Neg => code.op(Xor, a, SIGN),
            Op::Abs => magnitude,
            Op::Copysign => {
                let sign = code.op(And, b, SIGN);
                code.op(Or, magnitude, sign)
            }
            Op::IsNan => code.op(Lt(UNSIGNED), INFINITY, magnitude),
            Op::IsFinite => code.op(Lt(UNSIGNED), magnitude, INFINITY),
            Op::IsInfinite => code.op(Eq, magnitude, INFINITY),
            Op::Sub => {
                let negated = code.op(Xor, b, SIGN);
                self.library(Op::Add.name(), &[a, negated])?
            }
            Op::Gt => self.library(Op::Lt.name(), &[b, a])?,
            Op::Ge => self.library(Op::Le.name(), &[b, a])?,
            Op::Ne => {
                let is_equal = self.library(Op::Eq.name(), words)?;
                self.program.op(Xor, is_equal, 1)
            }
            Op::Recip => self.library(Op::Div.name(), &[1f32.to_bits().into(), a])?,
            _ => self.library(op.name(), words)?,
        })
    }

    fn on_integers(&mut self, op: Op, width: Width, [a, b, c]: [Word; 3]) -> Lowered<Word> {
        let (code, Width { sign, .. }, bits) = (&mut self.program, width, width.bits());
        let unsigned = code.op(Extend(Width { sign: UNSIGNED, ..width }), a, 0);
        let count = code.op(And, b, bits - 1);
        let wrapping = match op {
            Op::And => return Ok(code.op(And, a, b)),
            Op::Or => return Ok(code.op(Or, a, b)),
            Op::Xor => return Ok(code.op(Xor, a, b)),
            Op::Min => return Ok(code.op(Min(sign), a, b)),
            Op::Max => return Ok(code.op(Max(sign), a, b)),
            Op::Eq => return Ok(code.op(Eq, a, b)),
            Op::Ne => return Ok(code.op(Ne, a, b)),
            Op::Lt => return Ok(code.op(Lt(sign), a, b)),
            Op::Gt => return Ok(code.op(Lt(sign), b, a)),
            Op::Ge => return Ok(code.op(Ge(sign), a, b)),
            Op::Le => return Ok(code.op(Ge(sign), b, a)),
            Op::Shr => return Ok(code.op(Shr(sign), a, count)),
            Op::Clamp => return Ok(clamp(code, sign, a, b, c)),
            Op::SaturatingAdd | Op::SaturatingSub => return Ok(saturate(code, op, width, a, b)),
            Op::CountOnes | Op::DotI8 | Op::DotU8 => {
                let arguments = [unsigned, b];
                return self
                    .library(op.name(), &arguments[..if op == Op::CountOnes { 1 } else { 2 }]);
            }
            Op::LeadingZeros => {
                let zeros = code.op(LeadingZeros, unsigned, 0);
                return Ok(code.op(Sub, zeros, 32 - bits));
            }
            Op::TrailingZeros => {
                let (inverted, less) = (code.op(Xor, a, u32::MAX), code.op(Sub, a, 1));
                let trailing = code.op(And, inverted, less);
                let others = code.op(LeadingZeros, trailing, 0);
                let zeros = code.op(Sub, 32, others);
                return Ok(code.op(Min(UNSIGNED), zeros, bits));
            }
            Op::Neg => code.op(Sub, 0, a),
            Op::Abs => magnitude(code, sign, a),
            Op::Not => code.op(Xor, a, u32::MAX),
            Op::Add => code.op(Add, a, b),
            Op::Sub => code.op(Sub, a, b),
            Op::Mul => code.op(Mul, a, b),
            Op::Shl => code.op(Shl, a, count),
            Op::RotateLeft | Op::RotateRight => {
                let negated = code.op(Sub, 0, b);
                let rest = code.op(And, negated, bits - 1);
                let (left, right) =
                    if op == Op::RotateLeft { (count, rest) } else { (rest, count) };
                let (high, low) =
                    (code.op(Shl, unsigned, left), code.op(Shr(UNSIGNED), unsigned, right));
                code.op(Or, high, low)
            }
            Op::DivByPositive if sign == UNSIGNED => return Ok(code.op(Div, a, b)),
            Op::RemByPositive if sign == UNSIGNED => return Ok(code.op(Rem, a, b)),
            Op::Div | Op::DivByPositive => divide(code, sign, a, b).0,
            Op::Rem | Op::RemByPositive => divide(code, sign, a, b).1,
            Op::DivCeil => {
                let (quotient, rest) = divide(code, sign, a, b);
                let signs = code.op(Xor, a, b);
                let is_positive = code.op(Ge(sign), signs, 0);
                let rounds = code.select(rest, is_positive, 0);
                let rounds = code.select(b, rounds, 0);
                code.op(Add, quotient, rounds)
            }
            _ => return self.unknown(op),
        };
        Ok(code.op(Extend(width), wrapping, 0))
    }

    /// One operation on `bf16`s need not pass through `f32`.
    fn round_to_bf16(&mut self, float: Word) -> Lowered<Word> {
        match self.unrounded.get(&float).cloned() {
            Some((op @ (Op::Add | Op::Mul | Op::Exp), bits)) => {
                self.library(&format!("{}_bf16", op.name()), &bits)
            }
            Some((Op::Sub, bits)) => {
                let negated = self.program.op(Xor, bits[1], SIGN >> 16);
                self.library("add_bf16", &[bits[0], negated])
            }
            _ => self.library("to_bf16", &[float]),
        }
    }

    pub(super) fn cast(&mut self, word: Word, from: &Type, to: &Type) -> Lowered<Word> {
        let code = &mut self.program;
        let float = match from.dtype() {
            Some(DType::F32) => word,
            Some(DType::Bf16) => {
                let (bits, float) = (code.keep(word), code.op(Shl, word, 16));
                self.widened.insert(float, bits);
                float
            }
            Some(DType::F16) => self.library("from_f16", &[word])?,
            _ if to.is_integer() => {
                let (own, wanted) = (width(from).range(), width(to).range());
                let fits = wanted.0 <= own.0 && own.1 <= wanted.1;
                return Ok(if fits { word } else { code.op(Extend(width(to)), word, 0) });
            }
            _ => {
                let sign = if from.is_signed() { code.op(And, word, SIGN) } else { ZERO };
                let magnitude = magnitude(code, width(from).sign, word);
                self.library("from_integer", &[sign, magnitude])?
            }
        };
        match to.dtype() {
            Some(DType::F32) => Ok(float),
            Some(DType::Bf16) => self.round_to_bf16(float),
            Some(DType::F16) => self.library("to_f16", &[float]),
            _ => {
                let (least, greatest) = width(to).range();
                self.library(
                    "to_integer",
                    &[float, Word::Const(-least as u32), Word::Const(greatest as u32)],
                )
            }
        }
    }
}

fn magnitude(code: &mut Program, sign: Sign, a: Word) -> Word {
    if sign == UNSIGNED {
        return a;
    }
    let negated = code.op(Sub, 0, a);
    code.op(Max(sign), a, negated)
}

fn clamp(code: &mut Program, sign: Sign, a: Word, low: Word, high: Word) -> Word {
    let raised = code.op(Max(sign), a, low);
    code.op(Min(sign), raised, high)
}

/// Limits `a` beforehand, so that nothing overflows even the type's own width.
fn saturate(code: &mut Program, op: Op, width: Width, a: Word, b: Word) -> Word {
    let (sign, (least, greatest)) = (width.sign, width.range());
    let (down, up) = match sign {
        Sign::Unsigned => (ZERO, b),
        Sign::Signed => (code.op(Min(sign), b, 0), code.op(Max(sign), b, 0)),
    };
    let (low, high, prim) = match op {
        Op::SaturatingAdd => {
            (code.op(Sub, least as u32, down), code.op(Sub, greatest as u32, up), Add)
        }
        _ => (code.op(Add, least as u32, up), code.op(Add, greatest as u32, down), Sub),
    };
    let [low, high] = [low, high].map(|limit| code.op(Extend(width), limit, 0));
    let limited = clamp(code, sign, a, low, high);
    let result = code.op(prim, limited, b);
    code.op(Extend(width), result, 0)
}

/// The quotient and the remainder.
fn divide(code: &mut Program, sign: Sign, a: Word, b: Word) -> (Word, Word) {
    let (above, below) = (magnitude(code, sign, a), magnitude(code, sign, b));
    let [quotient, rest] = [(Div, code.op(Xor, a, b)), (Rem, a)].map(|(prim, like)| {
        let result = code.op(prim, above, below);
        if sign == UNSIGNED {
            return result;
        }
        let (is_negative, negated) = (code.op(Lt(sign), like, 0), code.op(Sub, 0, result));
        code.select(is_negative, negated, result)
    });
    (code.select(b, quotient, 0), code.select(b, rest, a))
}
