//! Shared arrays whose lengths a launch settles.

use super::Builder;
use crate::{Expr, Kind, Launch, Passing, Position, Space, Statement, Type, VariableId};

impl Builder {
    /// Declares an array for the group. `length` is a `u32` that follows from constants, the
    /// launch's count, the parameters that are values and the lengths of those that are buffers.
    pub fn shared_of_length(&mut self, name: &'static str, ty: Type, length: Expr) -> Expr {
        let Some(length) = self.in_parameters(&length).filter(|it| it.ty == Type::U32) else {
            return self.refuse(format!(
                "the host must know the length of `{name}`: make it of constants, integer \
                 parameters without `mut` and the lengths of whole buffers"
            ));
        };
        let is_constant =
            !length.any(&|it| matches!(it.kind, Kind::Variable(_) | Kind::Position(_)));
        let constant = Launch { count: 0, arguments: &[] }.evaluate(&length);
        if let Some(constant) = constant.filter(|_| is_constant) {
            return self.shared(name, ty, constant.bits() as usize);
        }
        self.require_uniform("a shared array");
        let variable = self.variable(name, ty, Passing::Slice { mutable: true }, Space::Shared);
        self.kernel.launch_shared.push((variable, length));
        self.read(variable)
    }

    /// `expr` with each variable replaced by its definition, if that leaves what a [`Launch`] knows.
    fn in_parameters(&self, expr: &Expr) -> Option<Expr> {
        let function = &self.frame.function;
        let is_parameter = |id| function.parameters.contains(&id);
        if let Some(part) = self.part_given(expr) {
            return self.in_parameters(part);
        }
        match (expr.kind, &*expr.operands) {
            // Devices may round in other ways than the host.
            _ if expr.ty.is_float() || expr.ty.is_half() => None,
            (Kind::Literal(_) | Kind::Position(Position::Count), _) => Some(expr.clone()),
            (Kind::Length, [slice]) => is_parameter(slice.root()?).then(|| expr.clone()),
            (Kind::Variable(id), _)
                if function[id].passing != (Passing::Value { mutable: false }) =>
            {
                None
            }
            (Kind::Variable(id), _) if is_parameter(id) => Some(expr.clone()),
            (Kind::Variable(id), _) => self.in_parameters(self.definition(id)?),
            (
                Kind::Field(_) | Kind::Element(_) | Kind::Operation(_) | Kind::Cast | Kind::Select,
                all,
            ) => {
                let operands = all.iter().map(|it| self.in_parameters(it));
                Some(Expr::new(expr.ty.clone(), expr.kind, operands.collect::<Option<Vec<_>>>()?))
            }
            _ => None,
        }
    }

    /// For a field of a tuple or a struct that the kernel makes, what it is made with.
    fn part_given(&self, field: &Expr) -> Option<&Expr> {
        let (Kind::Field(position), [whole]) = (field.kind, &*field.operands) else { return None };
        let mut whole = self.definition_of(whole)?;
        while whole.kind != Kind::Aggregate {
            whole = self.definition_of(whole)?;
        }
        whole.operands.get(position)
    }

    fn definition_of(&self, variable: &Expr) -> Option<&Expr> {
        let Kind::Variable(id) = variable.kind else { return None };
        self.definition(id).filter(|_| !self.frame.function[id].passing.is_mutable())
    }

    fn definition(&self, id: VariableId) -> Option<&Expr> {
        let outer = self.frame.outer.iter().map(|(block, _)| block);
        let mut statements = outer.chain([&self.frame.function.body]).flat_map(|it| &it.0);
        statements.find_map(|statement| match statement {
            Statement::Let(declared, value) if *declared == id => value.as_ref(),
            _ => None,
        })
    }
}
