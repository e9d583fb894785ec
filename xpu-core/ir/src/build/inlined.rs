//! Helpers whose statements join their caller's: those that take the group or a closure.

use super::Builder;
use crate::{Block, Expr, Literal, Passing, Statement, Type};

/// A helper that is being written out.
pub(super) struct Inlined {
    /// How many statements the open block had, and how many shared arrays the kernel.
    statements: usize,
    shared: usize,
}

impl Builder {
    /// Starts a call of a helper that is written out in place, and so may do all that its caller
    /// may. `false` means that it is refused.
    pub fn open_inlined(&mut self, name: &'static str) -> bool {
        if !self.may_call(name) {
            return false;
        }
        let statements = self.frame.function.body.0.len();
        self.frame.inlined.push(Inlined { statements, shared: self.shared_arrays() });
        true
    }

    fn shared_arrays(&self) -> usize {
        self.kernel.shared.len() + self.kernel.launch_shared.len()
    }

    /// What a parameter of such a helper stands for.
    pub(super) fn inlined_parameter(
        &mut self,
        name: &'static str,
        passing: Passing,
        argument: Expr,
    ) -> Expr {
        if passing.is_value() || argument.root().is_none() {
            return self.declare(name, passing.is_mutable(), argument);
        }
        argument
    }

    /// Ends such a helper with its last `value`, and gives its result.
    pub(super) fn close_inlined(&mut self, helper: Inlined, value: Expr) -> Expr {
        let body = &mut self.frame.function.body.0;
        let mut own = Block(body.split_off(helper.statements));
        let result = if has_return(&own) {
            if !own.leaves() {
                own.0.push(Statement::Return(value));
            }
            self.run_once(own)
        } else {
            body.append(&mut own.0);
            self.save(value)
        };
        // The next turn of a loop has the same shared arrays.
        if self.shared_arrays() > helper.shared && !self.frame.outer.is_empty() {
            self.barrier();
        }
        result
    }

    /// Puts `body` in a loop that each of its `return`s leaves.
    fn run_once(&mut self, body: Block) -> Expr {
        let mut ty = Type::Unit;
        body.walk(&mut |statement| match statement {
            Statement::Return(value) if value.ty != Type::Unit => ty = value.ty.clone(),
            _ => {}
        });
        let blank = self.constant("", &ty, &[]);
        let result = self.declare("", true, blank);
        let has_left = self.declare("", true, Literal::from(false).into());
        let mut body = without_returns(body, &result, &has_left);
        if !body.leaves() {
            body.0.push(Statement::Break);
        }
        self.push(Statement::Loop(body));
        result
    }
}

fn has_return(block: &Block) -> bool {
    block.any(|it| matches!(it, Statement::Return(_)))
}

fn without_returns(block: Block, result: &Expr, has_left: &Expr) -> Block {
    let mut statements = Vec::new();
    for mut statement in block.0 {
        if let Statement::Return(value) = statement {
            if value.ty != Type::Unit {
                statements.push(Statement::Assign(result.clone(), value));
            }
            statements.push(Statement::Assign(has_left.clone(), Literal::from(true).into()));
            statements.push(Statement::Break);
            continue;
        }
        let is_loop = matches!(statement, Statement::For(_) | Statement::Loop(_));
        let passes_on = is_loop && statement.blocks().into_iter().any(has_return);
        for inner in statement.blocks_mut() {
            *inner = without_returns(std::mem::take(inner), result, has_left);
        }
        statements.push(statement);
        if passes_on {
            let leave = Block(vec![Statement::Break]);
            statements.push(Statement::If(has_left.clone(), leave, Block::default()));
        }
    }
    Block(statements)
}
