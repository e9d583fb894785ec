//! Values and places.

use super::code::{Binding, Code};
use super::{Printer, library, names, types};
use crate::{Expr, Kind, Op, Position, Shape, SiteId, Space, Type, VariableId};

/// The slice whose length `expr` divides by the launch's count.
pub fn width_of(expr: &Expr) -> Option<VariableId> {
    match (expr.kind, &*expr.operands) {
        (Kind::Operation(Op::Div | Op::DivByPositive), [length, count])
            if length.kind == Kind::Length && count.kind == Kind::Position(Position::Count) =>
        {
            length.operands[0].root()
        }
        _ => None,
    }
}

impl Printer<'_> {
    pub(super) fn expr(&mut self, expr: &Expr) -> Code {
        let ty = expr.ty.clone();
        if ty.is_float() {
            // Naming the type notes that `f64` is in use.
            self.type_name(&ty);
        }
        if let Some(width) = width_of(expr).and_then(|slice| self.scope.widths.get(&slice)) {
            return width.clone();
        }
        match (expr.kind, &*expr.operands) {
            (Kind::Literal(value), _) => Code::literal(value),
            (Kind::Variable(id), _) => self.scope.variables[&id].clone(),
            (Kind::Table(id), _) => {
                let (table, type_name) = (&self.kernel[id], self.type_name(&ty));
                let value = self.initializer(&table.value);
                let text = format!("XPU_CONSTANT {type_name} $NAME = {value};");
                Code::primary(self.define(&names::local(table.name), "_table", &text), ty)
            }
            (Kind::Position(position), _) => self.position(position),
            (Kind::Length, [slice]) => self.length(slice),
            (Kind::Field(position), [whole @ Expr { ty: Type::Struct(it), .. }]) => {
                let whole = self.expr(whole).at(Binding::Primary);
                Code::primary(format!("{whole}.{}", types::field_names(it)[position]), ty)
            }
            (Kind::Element(check), [array, index]) => self.element(array, index, check, ty),
            (Kind::Operation(op), operands) => {
                let operands: Vec<_> = operands.iter().map(|it| self.expr(it)).collect();
                self.operation(op, &operands, ty)
            }
            (Kind::Cast, [value]) => {
                let value = self.expr(value);
                self.cast(value, &ty)
            }
            (Kind::Reinterpret, [value]) => {
                let value = self.expr(value);
                self.reinterpret(&value, &ty)
            }
            (Kind::Select, [condition, yes, no]) => self.select(condition, yes, no),
            (Kind::Call(callee), arguments) => self.call(callee, arguments),
            _ => Code::primary("", Type::Unit),
        }
    }

    pub(super) fn address(&mut self, place: &Expr) -> String {
        let code = self.expr(place);
        match place.kind {
            // A reference is a pointer behind a star.
            Kind::Variable(id) if !self.scope.function[id].passing.is_value() => {
                code.text[1..].to_owned()
            }
            _ => format!("&{}", code.text),
        }
    }

    pub(super) fn space(&self, place: &Expr) -> Space {
        place.root().map_or(Space::Private, |id| self.scope.function[id].space)
    }

    pub(super) fn length(&self, array: &Expr) -> Code {
        match (&array.ty, array.kind) {
            (Type::Slice(_), Kind::Variable(id)) => self.scope.lengths[&id].clone(),
            (Type::Array(_, length), _) => Code::count(*length),
            _ => Code::count(0),
        }
    }

    /// A bad index reads element 0: every buffer has one, and a select is cheaper than a branch.
    fn element(&mut self, array: &Expr, index: &Expr, check: Option<SiteId>, ty: Type) -> Code {
        let inner = if matches!(array.ty, Type::Array(..)) { ".at" } else { "" };
        let elements = self.expr(array).at(Binding::Primary);
        let mut index = self.expr(index);
        if let Some(site) = check {
            index = self.checked(&library::CHECK, vec![index, self.length(array)], site);
        }
        Code::primary(format!("{elements}{inner}[{}]", index.text), ty)
    }

    /// Calls a function that notes `site` in `xpu_fault` if its operands are out of bounds.
    pub(super) fn checked(
        &mut self,
        template: &library::Template,
        mut operands: Vec<Code>,
        site: SiteId,
    ) -> Code {
        let function = self.library(template, &operands[0].ty);
        operands.extend([Code::count(site.0 + 1), Code::primary("xpu_fault", Type::Unit)]);
        Code::call(&function, &operands, Type::U32)
    }

    fn select(&mut self, condition: &Expr, yes: &Expr, no: &Expr) -> Code {
        let [test, first, second] = [condition, yes, no].map(|it| self.expr(it));
        if no.boolean() == Some(false) {
            return Code::infix(&test, "&&", Binding::Logic, &first, Type::Bool);
        }
        if yes.boolean() == Some(true) {
            return Code::infix(&test, "||", Binding::Logic, &second, Type::Bool);
        }
        let [test, first, second] = [test, first, second].map(|it| it.at(Binding::Logic));
        let text = format!("{test} ? {first} : {second}");
        self.narrowed(Code::new(text, Binding::Choice, yes.ty.clone()))
    }

    pub(super) fn position(&self, position: Position) -> Code {
        use Binding::{Primary, Product, Sum};
        let (text, binding) = match (self.kernel.shape, position) {
            (Shape::Item, Position::Index) => ("xpu_index", Primary),
            (Shape::Item, Position::X) => ("xpu_index % xpu_shape.width", Product),
            (Shape::Item, Position::Y) => {
                ("xpu_index / xpu_shape.width % xpu_shape.height", Product)
            }
            (Shape::Item, Position::Z) => {
                ("xpu_index / xpu_shape.width / xpu_shape.height", Product)
            }
            (Shape::Item, Position::Count) => ("xpu_shape.count", Primary),
            (Shape::Item | Shape::Tile, Position::Width) => ("xpu_shape.width", Primary),
            (Shape::Item | Shape::Tile, Position::Height) => ("xpu_shape.height", Primary),
            (Shape::Tile, Position::Index) => ("xpu_corner.index", Primary),
            (Shape::Tile, Position::X) => ("xpu_corner.x", Primary),
            (Shape::Tile, Position::Y) => ("xpu_corner.y", Primary),
            (Shape::Tile, Position::Z) => ("xpu_corner.z", Primary),
            (Shape::Tile, Position::Count) => {
                ("xpu_shape.across * xpu_shape.down * xpu_shape.depth", Product)
            }
            (_, Position::Index) => (
                "(xpu_group_z() * xpu_groups_y() + xpu_group_y()) * xpu_groups_x() + xpu_group_x()",
                Sum,
            ),
            (_, Position::X) => ("xpu_group_x()", Primary),
            (_, Position::Y) => ("xpu_group_y()", Primary),
            (_, Position::Z) => ("xpu_group_z()", Primary),
            (_, Position::Count) => ("xpu_groups_x() * xpu_groups_y() * xpu_groups_z()", Product),
            (_, Position::Width) => ("xpu_groups_x()", Primary),
            (_, Position::Height) => ("xpu_groups_y()", Primary),
        };
        Code::new(text, binding, Type::U32)
    }
}
