use crate::{Block, Effect, Expr, Function, Kernel, Kind, Position, Shape, Statement, VariableId};

/// Which values of a kernel's entry are the same for all the items that run together: those of a
/// group, or of the whole launch for an item kernel.
pub struct Uniformity<'a> {
    entry: &'a Function,
    functions: &'a [Function],
    shape: Shape,
    varies: Vec<bool>,
    has_divergent_barrier: bool,
}

/// The ways in which some items may have left the others behind.
#[derive(Clone, Copy, Default)]
struct Departures {
    from_loop: bool,
    from_function: bool,
}

impl<'a> Uniformity<'a> {
    /// Analyses a kernel.
    pub fn of(kernel: &'a Kernel) -> Self {
        let (entry, shape) = (&kernel.entry, kernel.shape);
        let is_own = |it: &crate::Variable| !it.passing.is_value() && !it.passing.is_slice();
        let varies = entry.variables.iter().map(|it| shape == Shape::Item && is_own(it)).collect();
        let functions = &kernel.functions;
        let mut analysis = Self { entry, functions, shape, varies, has_divergent_barrier: false };
        loop {
            let before = analysis.varies.clone();
            analysis.block(&entry.body, false);
            if analysis.varies == before {
                return analysis;
            }
        }
    }

    /// Whether items may differ in `expr`.
    pub fn varies(&self, expr: &Expr) -> bool {
        expr.any(&|part| match part.kind {
            Kind::Variable(id) => self.varies[id.0],
            Kind::Position(Position::Index | Position::X | Position::Y | Position::Z) => {
                self.shape == Shape::Item
            }
            _ => false,
        })
    }

    /// Whether only some items of a group might reach a barrier or a block over items.
    pub fn has_divergent_barrier(&self) -> bool {
        self.has_divergent_barrier
    }

    /// Memory that a group writes is the same for all its items after a barrier.
    fn written(&mut self, variable: Option<VariableId>, varies: bool) {
        if let Some(id) = variable.filter(|it| self.entry[*it].passing.is_value()) {
            self.varies[id.0] |= varies;
        }
    }

    fn block(&mut self, block: &Block, is_divergent: bool) -> Departures {
        let mut all = Departures::default();
        for statement in &block.0 {
            let more =
                self.statement(statement, is_divergent || all.from_loop || all.from_function);
            all.from_loop |= more.from_loop;
            all.from_function |= more.from_function;
        }
        all
    }

    fn statement(&mut self, statement: &Statement, is_divergent: bool) -> Departures {
        let varies = statement.exprs().iter().any(|it| self.varies(it));
        let none = Departures::default();
        match statement {
            Statement::Let(variable, _) => self.varies[variable.0] |= varies,
            Statement::Assign(place, _) => self.written(place.root(), varies || is_divergent),
            Statement::Perform(result, effect, operands) => {
                let is_shared =
                    matches!(effect, Effect::Barrier | Effect::Reduce(_) | Effect::ExclusiveSum);
                let is_joint = matches!(effect, Effect::Fence | Effect::Subgroup(..));
                self.has_divergent_barrier |= (is_shared || is_joint) && is_divergent;
                if let Some(result) = result {
                    let is_own = matches!(effect, Effect::Atomic(_) | Effect::Subgroup(..));
                    self.varies[result.0] |= is_own || varies && !is_shared;
                }
                self.effect_on_operands(*effect, operands, varies || is_divergent);
            }
            Statement::If(_, yes, no) => {
                let [a, b] = [yes, no].map(|it| self.block(it, is_divergent || varies));
                return Departures {
                    from_loop: a.from_loop || b.from_loop,
                    from_function: a.from_function || b.from_function,
                };
            }
            Statement::For(it) => {
                self.varies[it.variable.0] |= varies;
                return self.repeated(&it.body, is_divergent || varies);
            }
            Statement::Loop(body) => return self.repeated(body, is_divergent),
            Statement::Items(it) => {
                self.has_divergent_barrier |= is_divergent || varies;
                self.varies[it.variable.0] = true;
                return self.repeated(&it.body, true);
            }
            Statement::Break | Statement::Continue => {
                return Departures { from_loop: is_divergent, ..none };
            }
            Statement::Return(_) => return Departures { from_function: is_divergent, ..none },
        }
        none
    }

    fn effect_on_operands(&mut self, effect: Effect, operands: &[Expr], varies: bool) {
        match effect {
            Effect::ExclusiveSum => self.written(operands[0].root(), true),
            Effect::Call(callee) => {
                let callee = &self.functions[callee.0];
                for (parameter, argument) in callee.parameters.iter().zip(operands) {
                    let passing = callee[*parameter].passing;
                    self.written(
                        argument.root(),
                        varies && !passing.is_value() && passing.is_mutable(),
                    );
                }
            }
            _ => {}
        }
    }

    /// Once some items have left a loop, its next turn has only the others.
    fn repeated(&mut self, body: &Block, is_divergent: bool) -> Departures {
        let mut left = self.block(body, is_divergent);
        if !is_divergent && (left.from_loop || left.from_function) {
            left = self.block(body, true);
        }
        Departures { from_loop: false, ..left }
    }
}
