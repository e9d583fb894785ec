use crate::{Block, Effect, Expr, Function, Kernel, Kind, Statement};

/// Removes what is never reached, and values that are never read. A check that may fail stays.
pub fn remove_dead_code(kernel: &mut Kernel) {
    let may_fail = &kernel.reaches(Function::has_checks);
    for function in kernel.all_functions_mut() {
        let mut body = std::mem::take(&mut function.body);
        loop {
            let is_read = vec![false; function.variables.len()];
            let mut sweeper = Sweeper { function, may_fail, is_read, has_changed: false };
            body.walk(&mut |statement| sweeper.note_reads(statement));
            sweeper.sweep(&mut body);
            if !sweeper.has_changed {
                break;
            }
        }
        // Nothing follows a kernel's last barrier.
        while matches!(body.0.last(), Some(Statement::Perform(_, Effect::Barrier, _))) {
            body.0.pop();
        }
        function.body = body;
    }
}

struct Sweeper<'a> {
    function: &'a Function,
    /// For each helper, whether a check in it may fail.
    may_fail: &'a [bool],
    is_read: Vec<bool>,
    has_changed: bool,
}

impl Sweeper<'_> {
    fn has_check(&self, statement: &Statement) -> bool {
        let checks = |part: &Expr| match part.kind {
            Kind::Call(callee) => self.may_fail[callee.0],
            kind => matches!(kind, Kind::Element(Some(_))),
        };
        statement.exprs().iter().any(|expr| expr.any(&checks))
    }

    /// The variable for whose sake alone a statement runs.
    fn serves(&self, statement: &Statement) -> Option<usize> {
        let variable = match statement {
            Statement::Let(variable, _)
            | Statement::Perform(Some(variable), Effect::WideLoad | Effect::Slice(None), _) => {
                *variable
            }
            Statement::Assign(place, _) => {
                place.root().filter(|it| self.function[*it].passing.is_value())?
            }
            _ => return None,
        };
        (!self.has_check(statement)).then_some(variable.0)
    }

    fn note_reads(&mut self, statement: &Statement) {
        let served = self.serves(statement);
        for expr in statement.exprs() {
            expr.walk(&mut |part| {
                if let Kind::Variable(id) = part.kind {
                    self.is_read[id.0] |= served != Some(id.0);
                }
            });
        }
    }

    fn sweep(&mut self, block: &mut Block) {
        let length = block.0.len();
        if let Some(last) = block.0.iter().position(Statement::leaves) {
            block.0.truncate(last + 1);
        }
        block.0.retain_mut(|statement| {
            statement.blocks_mut().into_iter().for_each(|inner| self.sweep(inner));
            let is_dead = match statement {
                Statement::If(..) | Statement::For(_) | Statement::Items(_) => {
                    statement.blocks().iter().all(|it| it.0.is_empty())
                        && !self.has_check(statement)
                }
                _ => self.serves(statement).is_some_and(|it| !self.is_read[it]),
            };
            if let Statement::Perform(result, effect, _) = statement
                && !matches!(effect, Effect::WideLoad | Effect::Slice(_))
            {
                result.take_if(|it| !self.is_read[it.0]);
            }
            !is_dead
        });
        self.has_changed |= block.0.len() != length;
    }
}
