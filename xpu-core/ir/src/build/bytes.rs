//! A value's bytes as another type.

use super::Builder;
use crate::{Expr, Kind, Literal, Op, Type};

impl Builder {
    /// The `ty` that has the bytes of `value`, cut off or followed by zeros. Neither has padding.
    pub fn repack(&mut self, value: Expr, ty: &Type) -> Expr {
        let value = self.save(value);
        let mut numbers = Vec::new();
        self.list_numbers(value, &mut numbers);
        let packed = self.pack(&numbers, ty, &mut 0);
        self.declare("", false, packed)
    }

    /// Appends each number in `value`, as an unsigned integer.
    fn list_numbers(&mut self, value: Expr, numbers: &mut Vec<Expr>) {
        if let Type::Scalar(_) = value.ty {
            let bits = Type::unsigned(value.ty.bits());
            return numbers.push(self.with_bits_of(value, &bits));
        }
        for (position, ty) in value.ty.parts().into_iter().enumerate() {
            let part = match value.ty {
                Type::Array(..) => {
                    let operands = [value.clone(), Expr::count(position)];
                    Expr::new(ty.clone(), Kind::Element(None), operands)
                }
                _ => self.field(value.clone(), position),
            };
            self.list_numbers(part, numbers);
        }
    }

    fn with_bits_of(&mut self, number: Expr, ty: &Type) -> Expr {
        match number.ty.is_integer() && ty.is_integer() {
            true => self.cast(number, ty),
            false => self.reinterpret(number, ty),
        }
    }

    /// The `ty` that starts at bit `offset` of `numbers`. The offset moves past it.
    fn pack(&mut self, numbers: &[Expr], ty: &Type, offset: &mut u32) -> Expr {
        if ty.dtype().is_none() {
            let parts: Vec<_> =
                ty.parts().iter().map(|it| self.pack(numbers, it, offset)).collect();
            return Expr::new(ty.clone(), Kind::Aggregate, parts);
        }
        let wanted = *offset..*offset + ty.bits();
        *offset = wanted.end;
        let bits = Type::unsigned(ty.bits());
        let mut packed = Expr::from(Literal::from_bits(&bits, 0));
        let mut start = 0;
        for number in numbers {
            if start < wanted.end && wanted.start < start + number.ty.bits() {
                let skipped = Expr::count(wanted.start.saturating_sub(start) as usize);
                let raised = Expr::count(start.saturating_sub(wanted.start) as usize);
                let piece = self.operation(Op::Shr, &[number.clone(), skipped]);
                let piece = self.cast(piece, &bits);
                let piece = self.operation(Op::Shl, &[piece, raised]);
                packed = self.operation(Op::Or, &[packed, piece]);
            }
            start += number.ty.bits();
        }
        self.with_bits_of(packed, ty)
    }
}
