use crate::{Effect, Expr, Kernel, Kind, Op, Position, Statement, Stepping, Type};

/// What each `u32` of a kernel's entry is sure to be a multiple of, among the powers of two.
pub struct Multiples {
    /// For each variable, the zeros that it ends in.
    zeros: Vec<u32>,
    tile: [usize; 2],
}

impl Multiples {
    /// Analyses a kernel.
    pub fn of(kernel: &Kernel) -> Self {
        let entry = &kernel.entry;
        let zeros = vec![u32::BITS; entry.variables.len()];
        let mut analysis = Self { zeros, tile: kernel.tile().unwrap_or([1, 1]) };
        entry.parameters.iter().for_each(|id| analysis.zeros[id.0] = 0);
        loop {
            let before = analysis.zeros.clone();
            entry.body.walk(&mut |statement| analysis.statement(statement));
            if analysis.zeros == before {
                return analysis;
            }
        }
    }

    /// The greatest power of two, up to `most`, that divides every value of `expr`.
    pub fn factor(&self, expr: &Expr, most: usize) -> usize {
        1 << self.zeros_of(expr).min(most.max(1).ilog2())
    }

    fn statement(&mut self, statement: &Statement) {
        let changes = match statement {
            Statement::Let(id, Some(value)) => vec![(Some(*id), self.zeros_of(value))],
            Statement::Assign(place, value) => vec![(place.root(), self.zeros_of(value))],
            Statement::For(it) => {
                let step =
                    if let Stepping::By(step) = &it.stepping { self.zeros_of(step) } else { 0 };
                vec![(Some(it.variable), step.min(self.zeros_of(&it.start)))]
            }
            Statement::Items(it) => vec![(Some(it.variable), 0)],
            Statement::Perform(result, Effect::Tile(_) | Effect::Report(_), _) => {
                vec![(*result, 0)]
            }
            // Any other effect may write what it is given.
            Statement::Perform(result, _, operands) => {
                operands.iter().map(Expr::root).chain([*result]).map(|it| (it, 0)).collect()
            }
            _ => Vec::new(),
        };
        for (variable, zeros) in changes {
            if let Some(id) = variable {
                self.zeros[id.0] = self.zeros[id.0].min(zeros);
            }
        }
    }

    fn zeros_of(&self, expr: &Expr) -> u32 {
        let of = |position: usize| self.zeros_of(&expr.operands[position]);
        let zeros = match expr.kind {
            _ if expr.ty != Type::U32 => 0,
            Kind::Literal(value) => value.bits().trailing_zeros(),
            Kind::Variable(id) => self.zeros[id.0],
            Kind::Position(Position::Y) => self.tile[0].trailing_zeros(),
            Kind::Position(Position::X) => self.tile[1].trailing_zeros(),
            Kind::Select => of(1).min(of(2)),
            Kind::Operation(Op::Add | Op::Sub | Op::Min | Op::Max | Op::Or) => of(0).min(of(1)),
            Kind::Operation(Op::And) => of(0).max(of(1)),
            Kind::Operation(Op::Mul) => of(0) + of(1),
            Kind::Operation(Op::Shl) => {
                of(0) + expr.operands[1].integer().map_or(0, |it| it as u32 % u32::BITS)
            }
            _ => 0,
        };
        zeros.min(u32::BITS)
    }
}
