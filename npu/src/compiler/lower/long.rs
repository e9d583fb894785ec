//! Integers of 64 bits, as far as the language's own iterators, `get` and views use them: to count
//! and compare narrower ones without overflow.

use xpu_core::kernel::ir::{Expr, Kind, Op, Type};

use super::{Lowered, Lowering, Place, UNSIGNED, width};
use crate::compiler::code::Prim::*;
use crate::compiler::code::{Sign, Word, ZERO};
use crate::compiler::program::Program;

/// The low word and the high word.
type Long = [Word; 2];

pub fn is_long(ty: &Type) -> bool {
    ty.is_integer() && ty.bits() == 64
}

fn is_below(code: &mut Program, sign: Sign, a: Long, b: Long) -> Word {
    let (by_low, by_high) = (code.op(Lt(UNSIGNED), a[0], b[0]), code.op(Lt(sign), a[1], b[1]));
    let is_tied = code.op(Eq, a[1], b[1]);
    code.select(is_tied, by_low, by_high)
}

fn either(code: &mut Program, test: Word, yes: Long, no: Long) -> Long {
    [0, 1].map(|at| code.select(test, yes[at], no[at]))
}

fn add(code: &mut Program, a: Long, b: Long) -> Long {
    let (low, high) = (code.op(Add, a[0], b[0]), code.op(Add, a[1], b[1]));
    let carry = code.op(Lt(UNSIGNED), low, a[0]);
    [low, code.op(Add, high, carry)]
}

impl<'a> Lowering<'a> {
    pub(super) fn long(&mut self, expr: &'a Expr) -> Lowered<Long> {
        let sign = width(&expr.ty).sign;
        match (expr.kind, &*expr.operands) {
            (Kind::Literal(it), _) => {
                return Ok([0, 32].map(|at| ((it.bits() >> at) as u32).into()));
            }
            (Kind::Cast, [value]) if is_long(&value.ty) => return self.long(value),
            (Kind::Cast, [value]) if value.ty.is_integer() || value.ty == Type::Bool => {
                let low = self.kept(value)?;
                let high = self.program.op(Shr(Sign::Signed), low, 31);
                return Ok([low, if value.ty.is_signed() { high } else { ZERO }]);
            }
            (Kind::Variable(id), _) => {
                if let Some(Place::Parts(parts)) = self.scope.places.get(&id)
                    && let [Place::Word(low), Place::Word(high)] = parts[..]
                {
                    return Ok([low, high]);
                }
            }
            (Kind::Operation(op), [a, b])
                if matches!(op, Op::Add | Op::Sub | Op::Min | Op::Max)
                    || (op, sign) == (Op::SaturatingAdd, UNSIGNED) =>
            {
                let (a, b) = (self.long(a)?, self.long(b)?);
                return Ok(arithmetic(&mut self.program, op, sign, a, b));
            }
            _ => {}
        }
        self.check_type(&expr.ty, || self.show(expr)).map(|()| [ZERO; 2])
    }

    pub(super) fn compare_long(&mut self, op: Op, a: &'a Expr, b: &'a Expr) -> Lowered<Word> {
        let (sign, first, second) = (width(&a.ty).sign, self.long(a)?, self.long(b)?);
        let code = &mut self.program;
        let (less, more) =
            (is_below(code, sign, first, second), is_below(code, sign, second, first));
        let strictly = match op {
            Op::Lt | Op::Ge => less,
            Op::Gt | Op::Le => more,
            Op::Eq | Op::Ne => code.op(Or, less, more),
            _ => return self.check_type(&a.ty, || self.show(a)).map(|()| ZERO),
        };
        Ok(code.op(Xor, strictly, u32::from(matches!(op, Op::Ge | Op::Le | Op::Eq))))
    }

    /// An index as a word. One that no word holds becomes one that no slice has.
    pub(super) fn index(&mut self, expr: &'a Expr) -> Lowered<Word> {
        if !is_long(&expr.ty) {
            return self.kept(expr);
        }
        let [low, high] = self.long(expr)?;
        Ok(self.program.select(high, u32::MAX, low))
    }
}

fn arithmetic(code: &mut Program, op: Op, sign: Sign, a: Long, b: Long) -> Long {
    let is_less = is_below(code, sign, a, b);
    match op {
        Op::Min => either(code, is_less, a, b),
        Op::Max => either(code, is_less, b, a),
        Op::Sub => {
            let (borrow, high) = (code.op(Lt(UNSIGNED), a[0], b[0]), code.op(Sub, a[1], b[1]));
            [code.op(Sub, a[0], b[0]), code.op(Sub, high, borrow)]
        }
        Op::SaturatingAdd => {
            let sum = add(code, a, b);
            let overflows = is_below(code, sign, sum, a);
            either(code, overflows, [u32::MAX.into(); 2], sum)
        }
        _ => add(code, a, b),
    }
}
