//! Branches and loops.

use super::Builder;
use crate::{Block, Expr, For, Kind, Literal, Op, Statement, Stepping, Type};

/// Statements that were built apart from those around them, and the value that they end in.
#[derive(Debug, Clone)]
pub struct Branch {
    block: Block,
    value: Expr,
}

impl From<Expr> for Branch {
    fn from(value: Expr) -> Self {
        Self { block: Block::default(), value }
    }
}

impl Builder {
    /// Starts a branch, or the condition or the body of a `while`.
    pub fn open(&mut self) {
        self.open_body_of(None);
    }

    pub(super) fn open_body_of(&mut self, head: Option<Statement>) {
        let outer = std::mem::take(&mut self.frame.function.body);
        self.frame.outer.push((outer, head));
    }

    pub(super) fn close_body(&mut self) -> (Block, Option<Statement>) {
        let (outer, head) = self.frame.outer.pop().unwrap_or_default();
        (std::mem::replace(&mut self.frame.function.body, outer), head)
    }

    /// Ends what [`open`](Self::open) started.
    pub fn close(&mut self, value: Expr) -> Branch {
        Branch { block: self.close_body().0, value }
    }

    /// `if condition { yes } else { no }`.
    pub fn choose(&mut self, condition: Expr, mut yes: Branch, mut no: Branch) -> Expr {
        // A branch that leaves has no value, so the other one gives the type.
        let ty = if yes.block.leaves() { &no.value.ty } else { &yes.value.ty }.clone();
        if condition.ty != Type::Bool || !no.block.leaves() && no.value.ty != ty {
            return self.mistyped("`if`", &[condition, yes.value, no.value]);
        }
        let mut result = Expr::unit();
        if ty != Type::Unit {
            if yes.block.0.is_empty() && no.block.0.is_empty() {
                return Expr::new(ty, Kind::Select, [condition, yes.value, no.value]);
            }
            let variable = self.local("", ty, true);
            self.push(Statement::Let(variable, None));
            result = self.read(variable);
            for branch in [&mut yes, &mut no].into_iter().filter(|it| !it.block.leaves()) {
                branch.block.0.push(Statement::Assign(result.clone(), branch.value.clone()));
            }
        }
        self.push(Statement::If(condition, yes.block, no.block));
        result
    }

    /// `left && right`.
    pub fn and(&mut self, left: Expr, right: Branch) -> Expr {
        self.choose(left, right, Expr::from(Literal::from(false)).into())
    }

    /// `left || right`.
    pub fn or(&mut self, left: Expr, right: Branch) -> Expr {
        self.choose(left, Expr::from(Literal::from(true)).into(), right)
    }

    /// A `while` loop, or without a condition a `loop`.
    pub fn repeat_while(&mut self, condition: Option<Branch>, body: Branch) {
        let mut statements = Vec::new();
        if let Some(Branch { block, value }) = condition {
            if value.ty != Type::Bool && !block.leaves() {
                self.mistyped("`while`", &[value]);
                return;
            }
            let stop = Expr::new(Type::Bool, Kind::Operation(Op::Not), [value]);
            statements = block.0;
            statements.push(Statement::If(stop, Block(vec![Statement::Break]), Block::default()));
        }
        statements.extend(body.block.0);
        self.push(Statement::Loop(Block(statements)));
    }

    /// Leaves the innermost loop.
    pub fn break_loop(&mut self) {
        self.push(Statement::Break);
    }

    /// Ends a turn of the innermost loop or block over items.
    pub fn continue_loop(&mut self) {
        self.push(Statement::Continue);
    }

    /// Starts a counting loop, and gives its counter. A step below 1 counts as 1.
    pub fn open_for(
        &mut self,
        name: &'static str,
        bounds: [Expr; 2],
        stepping: Stepping<Expr>,
        unroll: bool,
    ) -> Expr {
        let ty = bounds[0].ty.clone();
        if !ty.is_integer() || ty != bounds[1].ty {
            self.mistyped("a range", &bounds);
        }
        let [start, end] = bounds.map(|it| self.save(it));
        let stepping = match stepping {
            Stepping::By(step) => {
                let step = self.operation(Op::Max, &[step, Literal::from_integer(&ty, 1).into()]);
                Stepping::By(self.save(step))
            }
            other => other,
        };
        let (variable, body) = (self.local(name, ty, false), Block::default());
        let head = For { variable, start, end, stepping, unroll, body };
        self.open_body_of(Some(Statement::For(head.into())));
        self.read(variable)
    }

    /// Ends a counting loop or a block over items.
    pub fn close_loop(&mut self) {
        let (body, Some(mut head)) = self.close_body() else {
            self.refuse("no loop is open");
            return;
        };
        if matches!(head, Statement::Items(_)) {
            self.order_outputs(&body);
        }
        if let Some(block) = head.blocks_mut().pop() {
            *block = body;
        }
        self.push(head);
    }
}
