use std::collections::HashMap;

use crate::{
    Block, Expr, Function, Kernel, Kind, Op, Passing, Statement, Stepping, Type, VariableId,
};

/// The least and the greatest value that an integer may have.
type Range = (i128, i128);

/// Removes the check of each index that is sure to be in bounds, and of each positive divisor.
///
/// It knows the ranges of arithmetic, and what the loops and branches around an access imply.
pub fn remove_proved_checks(kernel: &mut Kernel) {
    for function in &mut kernel.functions {
        prove(function, Vec::new());
    }
    let known_length = |&(array, length): &(VariableId, usize)| {
        let asked = Expr::new(Type::U32, Kind::Length, [kernel.entry.read(array)]);
        (asked, (length as i128, length as i128))
    };
    let lengths = kernel.shared.iter().map(known_length).collect();
    prove(&mut kernel.entry, lengths);
}

fn prove(function: &mut Function, limits: Vec<(Expr, Range)>) {
    let mut body = std::mem::take(&mut function.body);
    let (definitions, orders) = Default::default();
    Prover { function, definitions, limits, orders }.block(&mut body);
    function.body = body;
}

/// All its facts are about expressions that no statement can change.
struct Prover<'a> {
    function: &'a Function,
    definitions: HashMap<VariableId, Expr>,
    limits: Vec<(Expr, Range)>,
    /// Pairs of which the first is the less.
    orders: Vec<(Expr, Expr)>,
}

impl Prover<'_> {
    /// Forgets, after `work`, what was learnt in it.
    fn scoped(&mut self, work: impl FnOnce(&mut Self)) {
        let (limits, orders) = (self.limits.len(), self.orders.len());
        work(self);
        self.limits.truncate(limits);
        self.orders.truncate(orders);
    }

    fn block(&mut self, block: &mut Block) {
        for statement in &mut block.0 {
            statement.exprs_mut().into_iter().for_each(|expr| self.expr(expr));
            self.statement(statement);
        }
    }

    fn statement(&mut self, statement: &mut Statement) {
        match statement {
            Statement::Let(id, Some(value))
                if self.function[*id].passing == (Passing::Value { mutable: false }) =>
            {
                if self.function.is_stable(value) {
                    self.definitions.insert(*id, value.clone());
                }
                if value.ty.is_integer() {
                    self.limit(&self.function.read(*id), self.range(value));
                }
            }
            Statement::If(condition, yes, no) => {
                for (holds, block) in [(true, &mut *yes), (false, &mut *no)] {
                    self.scoped(|it| {
                        it.assume(condition, holds);
                        it.block(block);
                    });
                }
                if yes.leaves() || no.leaves() {
                    self.assume(condition, no.leaves());
                }
            }
            Statement::For(it) => self.scoped(|prover| {
                let counter = prover.function.read(it.variable);
                prover.order(&it.start, &counter, false);
                prover.order(&counter, &it.end, it.stepping != Stepping::UpThrough);
                prover.block(&mut it.body);
            }),
            Statement::Items(it) => self.scoped(|prover| {
                prover.order(&prover.function.read(it.variable), &it.count, true);
                prover.block(&mut it.body);
            }),
            Statement::Loop(body) => self.scoped(|it| it.block(body)),
            _ => {}
        }
    }

    fn expr(&mut self, expr: &mut Expr) {
        if let (Kind::Select, [condition, yes, no]) = (expr.kind, expr.operands_mut()) {
            self.expr(condition);
            for (holds, value) in [(true, yes), (false, no)] {
                self.scoped(|it| {
                    it.assume(condition, holds);
                    it.expr(value);
                });
            }
            return;
        }
        expr.operands_mut().iter_mut().for_each(|operand| self.expr(operand));
        let is_positive = |it: &Expr| it.ty.is_integer() && self.range(it).0 > 0;
        expr.kind = match (expr.kind, &*expr.operands) {
            (Kind::Element(Some(_)), [array, index]) if self.is_inside(index, array) => {
                Kind::Element(None)
            }
            (Kind::Operation(Op::Div), [_, it]) if is_positive(it) => {
                Kind::Operation(Op::DivByPositive)
            }
            (Kind::Operation(Op::Rem), [_, it]) if is_positive(it) => {
                Kind::Operation(Op::RemByPositive)
            }
            (kind, _) => kind,
        };
    }

    /// What a variable was declared to be, through any number of copies.
    fn defined<'a>(&'a self, expr: &'a Expr) -> &'a Expr {
        match expr.kind {
            Kind::Variable(id) => self.definitions.get(&id).map_or(expr, |it| self.defined(it)),
            _ => expr,
        }
    }

    fn assume(&mut self, condition: &Expr, holds: bool) {
        let condition = self.defined(condition).clone();
        match (condition.kind, &*condition.operands, holds) {
            (Kind::Operation(Op::Not), [inner], _) => self.assume(inner, !holds),
            (Kind::Select, [a, b, no], true) if no.boolean() == Some(false) => {
                [a, b].into_iter().for_each(|it| self.assume(it, true));
            }
            (Kind::Select, [a, yes, b], false) if yes.boolean() == Some(true) => {
                [a, b].into_iter().for_each(|it| self.assume(it, false));
            }
            (Kind::Operation(op), [a, b], _) if a.ty.is_integer() => match (op, holds) {
                (Op::Lt, true) | (Op::Ge, false) => self.order(a, b, true),
                (Op::Le, true) | (Op::Gt, false) => self.order(a, b, false),
                (Op::Gt, true) | (Op::Le, false) => self.order(b, a, true),
                (Op::Ge, true) | (Op::Lt, false) => self.order(b, a, false),
                _ => {}
            },
            _ => {}
        }
    }

    /// Notes that `low <= high`, or strictly that `low < high`.
    fn order(&mut self, low: &Expr, high: &Expr, is_strict: bool) {
        let gap = i128::from(is_strict);
        let (least, greatest) = (self.range(low).0, self.range(high).1);
        self.limit(low, (least, greatest - gap));
        self.limit(high, (least + gap, greatest));
        if is_strict && self.function.is_stable(low) && self.function.is_stable(high) {
            self.orders.push((self.defined(low).clone(), self.defined(high).clone()));
        }
    }

    fn limit(&mut self, expr: &Expr, range: Range) {
        if expr.literal().is_none() && self.function.is_stable(expr) {
            self.limits.push((self.defined(expr).clone(), range));
        }
    }

    fn is_inside(&self, index: &Expr, array: &Expr) -> bool {
        let length = match array.ty {
            Type::Array(_, length) => Expr::count(length),
            _ => Expr::new(Type::U32, Kind::Length, [array.clone()]),
        };
        let (least, greatest) = self.range(index);
        let is_ordered = |(low, high): &(Expr, Expr)| {
            low == self.defined(index) && self.is_at_most(high, &length)
        };
        least >= 0 && (greatest < self.range(&length).0 || self.orders.iter().any(is_ordered))
    }

    fn is_at_most(&self, expr: &Expr, length: &Expr) -> bool {
        let expr = self.defined(expr);
        expr == length
            || expr.kind == Kind::Operation(Op::Min)
                && expr.operands.iter().any(|it| self.is_at_most(it, length))
    }

    fn range(&self, expr: &Expr) -> Range {
        let whole = expr.ty.range().unwrap_or((0, 1));
        // Arithmetic that may leave its type wraps, and then anything is possible.
        let computed = self.computed(expr).filter(|it| whole.0 <= it.0 && it.1 <= whole.1);
        let defined = self.defined(expr);
        let limits = self.limits.iter().filter(|(it, _)| it == defined);
        limits.fold(computed.unwrap_or(whole), |a, (_, b)| (a.0.max(b.0), a.1.min(b.1)))
    }

    fn computed(&self, expr: &Expr) -> Option<Range> {
        match (expr.kind, &*expr.operands) {
            (Kind::Literal(_), _) => expr.integer().map(|it| (it, it)),
            (Kind::Cast, [value]) if value.ty.is_integer() || value.ty == Type::Bool => {
                Some(self.range(value))
            }
            (Kind::Select, [_, yes, no]) => {
                let (a, b) = (self.range(yes), self.range(no));
                Some((a.0.min(b.0), a.1.max(b.1)))
            }
            (Kind::Operation(Op::Clamp), [value, low, high]) => {
                let raised = arithmetic(Op::Max, self.range(value), self.range(low), 0)?;
                arithmetic(Op::Min, raised, self.range(high), 0)
            }
            (Kind::Operation(op), [a, b]) if expr.ty.is_integer() => {
                arithmetic(op, self.range(a), self.range(b), expr.ty.bits())
            }
            _ => None,
        }
    }
}

fn arithmetic(op: Op, a: Range, b: Range, bits: u32) -> Option<Range> {
    let are_natural = a.0 >= 0 && b.0 >= 0;
    // In code that is never reached, a range may be empty.
    let is_positive = are_natural && b.0 > 0 && b.1 > 0;
    Some(match op {
        Op::Add => (a.0 + b.0, a.1 + b.1),
        Op::Sub => (a.0 - b.1, a.1 - b.0),
        Op::Min => (a.0.min(b.0), a.1.min(b.1)),
        Op::Max => (a.0.max(b.0), a.1.max(b.1)),
        Op::Mul if are_natural => (a.0.checked_mul(b.0)?, a.1.checked_mul(b.1)?),
        Op::Div | Op::DivByPositive if is_positive => (a.0 / b.1, a.1 / b.0),
        Op::Rem | Op::RemByPositive if is_positive => (0, a.1.min(b.1 - 1)),
        Op::And if are_natural => (0, a.1.min(b.1)),
        Op::And if b.0 >= 0 => (0, b.1),
        Op::Shr if are_natural && b.0 == b.1 && b.0 < bits.into() => (a.0 >> b.0, a.1 >> b.0),
        _ => return None,
    })
}
