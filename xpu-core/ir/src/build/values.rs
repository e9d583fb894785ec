//! Constants, operations and aggregates.

use super::Builder;
use crate::{DType, Expr, Kind, Literal, Op, Position, Table, TableId, Type};

/// Constants with more scalars than this become tables.
const MAX_INLINE_SCALARS: usize = 4;

impl Builder {
    /// A constant of `ty`, given its numbers and booleans in order. Those not given are zero.
    pub fn constant(&mut self, name: &'static str, ty: &Type, scalars: &[Literal]) -> Expr {
        self.check_type(ty);
        let value = Expr::constant(ty, &mut scalars.iter().copied());
        if value.kind != Kind::Aggregate {
            return value;
        }
        // C has no constant expression for an infinity that every stack accepts.
        let is_finite = |it: &Literal| it.float().is_none_or(f64::is_finite);
        if scalars.len() <= MAX_INLINE_SCALARS || !scalars.iter().all(is_finite) {
            return self.declare("", false, value);
        }
        let (tables, table) = (&mut self.kernel.tables, Table { name, value });
        let position = tables.iter().position(|it| *it == table).unwrap_or_else(|| {
            tables.push(table);
            tables.len() - 1
        });
        Expr::new(ty.clone(), Kind::Table(TableId(position)), [])
    }

    /// Where the item, row or group is.
    pub fn position(&mut self, position: Position) -> Expr {
        if !self.callers.is_empty() {
            return self.refuse("a helper has no position; pass it the index");
        }
        Expr::new(Type::U32, Kind::Position(position), [])
    }

    /// An operator or a method. One on `f16` or `bf16` computes in `f32`, and rounds its result.
    pub fn operation(&mut self, op: Op, operands: &[Expr]) -> Expr {
        if let Some(half) = operands.first().map(|it| &it.ty).filter(|ty| ty.is_half()) {
            let single = Type::Scalar(DType::F32);
            let wide: Vec<_> = operands.iter().map(|it| self.cast(it.clone(), &single)).collect();
            let result = self.operation(op, &wide);
            return if result.ty == single { self.cast(result, half) } else { result };
        }
        match op.result(&operands.iter().map(|it| &it.ty).collect::<Vec<_>>()) {
            Some(ty) => Expr::new(ty, Kind::Operation(op), operands),
            None => self.mistyped(&format!("`{}`", op.name()), operands),
        }
    }

    /// `value as ty`.
    pub fn cast(&mut self, value: Expr, ty: &Type) -> Expr {
        match (&value.ty, ty) {
            (from, _) if from == ty => value,
            (Type::Bool | Type::Scalar(_), Type::Scalar(_)) => {
                Expr::new(ty.clone(), Kind::Cast, [value])
            }
            _ => self.mistyped("`as`", &[value]),
        }
    }

    /// The bits of a float as an unsigned integer, or the other way round.
    pub fn reinterpret(&mut self, value: Expr, ty: &Type) -> Expr {
        let has_bits = |float: &Type, bits: &Type| {
            (float.is_float() || float.is_half()) && *bits == Type::unsigned(float.bits())
        };
        if has_bits(&value.ty, ty) || has_bits(ty, &value.ty) {
            return Expr::new(ty.clone(), Kind::Reinterpret, [value]);
        }
        self.mistyped("a change of type that keeps the bits", &[value])
    }

    /// An array of `elements`.
    pub fn array(&mut self, elements: &[Expr]) -> Expr {
        let element = elements.first().map_or(Type::Unit, |it| it.ty.clone());
        if element == Type::Unit || elements.iter().any(|it| it.ty != element) {
            return self.mistyped("an array", elements);
        }
        self.declare("", false, Expr::new(element.array(elements.len()), Kind::Aggregate, elements))
    }

    /// An array of `length` copies.
    pub fn repeat(&mut self, value: Expr, length: usize) -> Expr {
        let value = self.save(value);
        self.declare("", false, Expr::new(value.ty.clone().array(length), Kind::Repeat, [value]))
    }

    /// A struct of `fields`, in order.
    pub fn structure(&mut self, name: &'static str, fields: &[(&'static str, Expr)]) -> Expr {
        let types: Vec<_> = fields.iter().map(|(name, it)| (*name, it.ty.clone())).collect();
        let values: Vec<_> = fields.iter().map(|(_, it)| it.clone()).collect();
        self.assemble(Type::structure(name, &types), &values)
    }

    /// The struct of type `ty` whose fields have these `values`.
    pub fn assemble(&mut self, ty: Type, values: &[Expr]) -> Expr {
        let fits = values.iter().map(|it| &it.ty).eq(ty.parts());
        if !fits || values.is_empty() || values.iter().any(|it| it.ty == Type::Unit) {
            return self.mistyped("a struct or a tuple", values);
        }
        self.declare("", false, Expr::new(ty, Kind::Aggregate, values))
    }

    /// A struct's field, by its position.
    pub fn field(&mut self, whole: Expr, position: usize) -> Expr {
        match &whole.ty {
            Type::Struct(it) if position < it.fields.len() => {
                Expr::new(it.fields[position].1.clone(), Kind::Field(position), [whole])
            }
            _ => self.mistyped("a field", &[whole]),
        }
    }
}
