//! Declarations, assignments and effects.

use super::code::{Binding, Code, qualifier};
use super::{Printer, library};
use crate::{AtomicOp, Effect, Expr, Kind, Op, Shape, SiteId, Space, Statement, Type, VariableId};

impl Printer<'_> {
    pub(super) fn block(&mut self, statements: &[Statement]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Let(id, value) => self.declare(*id, value.as_ref()),
            Statement::Assign(place, value) => self.assign(place, value),
            Statement::Perform(result, effect, operands) => {
                self.perform(*result, *effect, operands)
            }
            Statement::If(condition, yes, no) => self.branch("if", condition, yes, no),
            Statement::For(it) => self.with_names(|printer| printer.count(it)),
            Statement::Loop(body) => self.repeat(&body.0),
            Statement::Items(items) if self.kernel.shape == Shape::Tile => self.map(items),
            Statement::Items(items) => self.items(items),
            Statement::Break => self.line("break;"),
            Statement::Continue => self.line("continue;"),
            Statement::Return(value) => self.leave(value),
        }
    }

    fn declare(&mut self, id: VariableId, value: Option<&Expr>) {
        match value.map(|it| (it, it.kind, &it.ty)) {
            None => self.declare_mutable(id, ""),
            Some((value, Kind::Repeat, Type::Array(_, length))) => {
                let element = self.expr(&value.operands[0]).text;
                self.declare_mutable(id, "");
                let name = self.scope.variables[&id].text.clone();
                self.line("XPU_UNROLL");
                self.line(format!(
                    "for (u32 xpu_k = 0; xpu_k < {length}; xpu_k++) {name}.at[xpu_k] = {element};"
                ));
            }
            Some((value, ..)) => {
                let value = self.initializer(value);
                self.result(Some(id), &value);
            }
        }
    }

    /// Declares a variable that C sets later, even if the IR does not.
    pub(super) fn declare_mutable(&mut self, id: VariableId, initializer: &str) {
        self.bind(id);
        let Code { text: name, ty, .. } = self.scope.variables[&id].clone();
        let ty = self.type_name(&ty);
        self.line(format!("{ty} {name}{initializer};"));
    }

    /// Evaluates `value`, into a new variable if there is one.
    pub(super) fn result(&mut self, variable: Option<VariableId>, value: &str) {
        let declared = variable.map(|id| self.bind(id) + " = ").unwrap_or_default();
        self.line(format!("{declared}{value};"));
    }

    /// For a place in a slice that a bad index would move elsewhere, a pointer that is only written
    /// through if all is well.
    fn guarded_pointer(&mut self, place: &Expr) -> Option<String> {
        let space = self.space(place);
        let is_checked = place.any(&|it| matches!(it.kind, Kind::Element(Some(_))));
        let is_in_slice = place.root().is_some_and(|id| self.scope.function[id].passing.is_slice());
        (space != Space::Private && is_in_slice && is_checked).then(|| {
            let (name, address) = (self.name(""), self.address(place));
            let ty = self.type_name(&place.ty);
            self.line(format!("{}{ty}* const {name} = {address};", qualifier(space)));
            name
        })
    }

    fn assign(&mut self, place: &Expr, value: &Expr) {
        if let Some(pointer) = self.guarded_pointer(place) {
            let value = self.expr(value).text;
            return self.line(format!("if (!*xpu_fault) *{pointer} = {value};"));
        }
        // `x = x + y` reads better as `x += y`, where C's operator means the same.
        let is_exact = |op| match op {
            Op::Add | Op::Sub | Op::Mul => place.ty.bits() >= 32 && !place.ty.is_signed(),
            Op::And | Op::Or | Op::Xor => place.ty.bits() >= 32,
            op => op == Op::Div && place.ty.is_float(),
        };
        let (symbol, value) = match (value.kind, &*value.operands) {
            (Kind::Operation(op), [a, b]) if a == place && is_exact(op) => (op.symbol(), b),
            _ => (None, value),
        };
        let (place, value) = (self.expr(place).text, self.expr(value).text);
        self.line(format!("{place} {}= {value};", symbol.unwrap_or_default()));
    }

    fn perform(&mut self, result: Option<VariableId>, effect: Effect, operands: &[Expr]) {
        match (effect, operands, result) {
            (Effect::Call(callee), ..) => {
                let call = self.call(callee, operands);
                self.result(result, &call.text);
            }
            (Effect::Atomic(op), [place, operands @ ..], _) => {
                self.update(result, op, place, operands);
            }
            (Effect::Slice(check), [whole, start, end], Some(part)) => {
                self.slice(part, whole, [start, end], check);
            }
            (Effect::WideLoad, [slice, index], Some(id)) => {
                let (wide, name) = (self.wide_type(&self.scope.function[id].ty), self.name(""));
                let place = self.wide_place(&format!("const {wide}"), slice, index);
                self.line(format!("const {wide} {name} = {place};"));
                let value =
                    Code::primary(format!("{name}.value"), self.scope.function[id].ty.clone());
                self.scope.variables.insert(id, value);
            }
            (Effect::WideStore, [slice, index, array], _) => {
                let (wide, name) = (self.wide_type(&array.ty), self.name(""));
                let (place, array) = (self.wide_place(&wide, slice, index), self.expr(array).text);
                self.line(format!("const {wide} {name} = {{{array}}};"));
                self.line(format!("{place} = {name};"));
            }
            (Effect::Tile(op), ..) => self.tile_operation(result, op, operands),
            (Effect::Prefetch, ..) => {
                let operands: Vec<_> = operands.iter().map(|it| self.expr(it).text).collect();
                self.line(format!("xpu_prefetch({});", operands.join(", ")));
            }
            (Effect::Barrier, ..) => self.line("xpu_barrier();"),
            (Effect::Fence, ..) => self.line("xpu_barrier(); xpu_fence(); xpu_barrier();"),
            (Effect::Subgroup(op, width), ..) => self.subgroup(result, (op, width), operands),
            (Effect::Reduce(reduction), [value], _) => self.reduce(result, reduction, value),
            (Effect::ExclusiveSum, [variable], _) => self.scan(result, variable),
            (Effect::Report(site), ..) => self.report(site, operands),
            _ => {}
        }
    }

    fn wide_place(&mut self, wide: &str, slice: &Expr, index: &Expr) -> String {
        let (elements, index) = (self.expr(slice).text, self.expr(index).text);
        format!("*({}{wide}*)&{elements}[{index}]", qualifier(self.space(slice)))
    }

    fn update(
        &mut self,
        result: Option<VariableId>,
        op: AtomicOp,
        place: &Expr,
        operands: &[Expr],
    ) {
        let guarded = self.guarded_pointer(place);
        let address = guarded.clone().unwrap_or_else(|| self.address(place));
        let operands = operands.iter().map(|it| self.expr(it)).collect();
        let call = self.atomic(op, (&address, self.space(place)), operands, &place.ty).text;
        match (guarded, result) {
            (None, _) => self.result(result, &call),
            (Some(_), None) => self.line(format!("if (!*xpu_fault) {call};")),
            (Some(_), _) => self.result(result, &format!("*xpu_fault ? ({})0 : {call}", place.ty)),
        }
    }

    fn slice(&mut self, part: VariableId, whole: &Expr, bounds: [&Expr; 2], check: Option<SiteId>) {
        let [start, end] = bounds.map(|it| self.expr(it));
        let offset = self.cast(start.clone(), &Type::U32);
        let length = match check {
            Some(site) => {
                self.checked(&library::CHECK_SPAN, vec![start, end, self.length(whole)], site)
            }
            None => {
                let end = self.cast(end, &Type::U32);
                self.operation(Op::Sub, &[end, offset.clone()], Type::U32)
            }
        };
        let (whole, name) = (self.expr(whole).text, self.bind_length(part));
        self.line(format!("const u32 {name} = {};", length.text));
        // A bad index reads element 0, which an empty part at the end of its buffer would lack.
        let offset = match check {
            Some(_) => format!("({name} ? {} : 0u)", offset.at(Binding::Logic)),
            None => offset.at(Binding::Product),
        };
        self.result(Some(part), &format!("{whole} + {offset}"));
    }
}
