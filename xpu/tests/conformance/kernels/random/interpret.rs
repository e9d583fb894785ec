//! The reference: runs one item of a kernel, statement by statement.

use xpu::kernel::ir::{
    Block, Effect, Expr, For, FunctionId, Kernel, Kind, Literal, Op, Statement, Stepping, Type,
};

#[derive(Clone)]
enum Value {
    Scalar(Literal),
    Parts(Vec<Value>),
}

/// Why a block stopped before its end.
enum Stop {
    Break,
    Continue,
    Return(Value),
    BadIndex,
}

/// The item's own element afterwards, or `None` if it used a bad index.
pub fn item<const N: usize>(
    kernel: &Kernel,
    index: u32,
    table: &[u64],
    own: [u64; N],
) -> Option<[u64; N]> {
    let ty = &kernel.entry[kernel.entry.parameters[0]].ty;
    let word = |bits: &u64| Value::Scalar(Literal::from_bits(ty, *bits));
    let mut variables = vec![Value::Parts(Vec::new()); kernel.entry.variables.len()];
    for (parameter, words) in kernel.entry.parameters.iter().zip([table, &own]) {
        variables[parameter.0] = Value::Parts(words.iter().map(word).collect());
    }
    let mut frame = Frame { kernel, index, variables };
    if let Err(Stop::BadIndex) = frame.block(&kernel.entry.body) {
        return None;
    }
    let own = frame.variables[kernel.entry.parameters[1].0].parts();
    Some(std::array::from_fn(|position| own[position].scalar().bits()))
}

impl Value {
    fn scalar(&self) -> Literal {
        let Self::Scalar(it) = self else { panic!("not a scalar") };
        *it
    }

    fn parts(&mut self) -> &mut Vec<Self> {
        let Self::Parts(it) = self else { panic!("a scalar has no parts") };
        it
    }
}

struct Frame<'a> {
    kernel: &'a Kernel,
    index: u32,
    variables: Vec<Value>,
}

impl Frame<'_> {
    fn block(&mut self, block: &Block) -> Result<(), Stop> {
        block.0.iter().try_for_each(|statement| self.statement(statement))
    }

    /// Whether the loop goes on.
    fn turn(&mut self, body: &Block) -> Result<bool, Stop> {
        match self.block(body) {
            Ok(()) | Err(Stop::Continue) => Ok(true),
            Err(Stop::Break) => Ok(false),
            Err(stop) => Err(stop),
        }
    }

    fn statement(&mut self, statement: &Statement) -> Result<(), Stop> {
        match statement {
            Statement::Let(_, None) => {}
            Statement::Let(id, Some(value)) => self.variables[id.0] = self.expr(value)?,
            Statement::Assign(place, value) => *self.place(place)? = self.expr(value)?,
            Statement::Perform(result, Effect::Call(callee), arguments) => {
                let value = self.call(*callee, arguments)?;
                result.inspect(|id| self.variables[id.0] = value);
            }
            Statement::If(condition, yes, no) => {
                let holds = self.holds(condition)?;
                self.block(if holds { yes } else { no })?;
            }
            Statement::For(it) => self.count(it)?,
            Statement::Loop(body) => while self.turn(body)? {},
            Statement::Break => return Err(Stop::Break),
            Statement::Continue => return Err(Stop::Continue),
            Statement::Return(value) => return Err(Stop::Return(self.expr(value)?)),
            other => panic!("the generator makes no {other:?}"),
        }
        Ok(())
    }

    fn count(&mut self, it: &For) -> Result<(), Stop> {
        let (start, end) = (self.integer(&it.start)?, self.integer(&it.end)?);
        let values: Vec<_> = match &it.stepping {
            Stepping::Up => (start..end).collect(),
            Stepping::UpThrough => (start..=end).collect(),
            Stepping::Down => (start..end).rev().collect(),
            Stepping::By(step) => {
                (start..end).step_by(self.integer(step)?.min(1 << 30) as usize).collect()
            }
        };
        for value in values {
            self.variables[it.variable.0] =
                Value::Scalar(Literal::from_integer(&it.start.ty, value));
            if !self.turn(&it.body)? {
                break;
            }
        }
        Ok(())
    }

    fn call(&mut self, callee: FunctionId, arguments: &[Expr]) -> Result<Value, Stop> {
        let callee = &self.kernel[callee];
        let mut frame =
            Frame { variables: vec![Value::Parts(Vec::new()); callee.variables.len()], ..*self };
        for (parameter, argument) in callee.parameters.iter().zip(arguments) {
            frame.variables[parameter.0] = self.expr(argument)?;
        }
        let result = match frame.block(&callee.body) {
            Err(Stop::Return(value)) => value,
            other => other.map(|()| Value::Parts(Vec::new()))?,
        };
        for (parameter, argument) in callee.parameters.iter().zip(arguments) {
            let passing = callee[*parameter].passing;
            if passing.is_mutable() && !passing.is_value() {
                *self.place(argument)? = frame.variables[parameter.0].clone();
            }
        }
        Ok(result)
    }

    fn place(&mut self, place: &Expr) -> Result<&mut Value, Stop> {
        match (place.kind, &*place.operands) {
            (Kind::Variable(id), _) => Ok(&mut self.variables[id.0]),
            (Kind::Field(position), [whole]) => Ok(&mut self.place(whole)?.parts()[position]),
            (Kind::Element(check), [array, index]) => {
                let index = self.integer(index)?;
                element(self.place(array)?, index, check.is_some())
            }
            _ => panic!("{place:?} is not a place"),
        }
    }

    fn integer(&mut self, expr: &Expr) -> Result<i128, Stop> {
        Ok(self.expr(expr)?.scalar().integer().unwrap())
    }

    fn holds(&mut self, expr: &Expr) -> Result<bool, Stop> {
        Ok(self.expr(expr)?.scalar().boolean().unwrap())
    }

    fn expr(&mut self, expr: &Expr) -> Result<Value, Stop> {
        let count = |count: usize| Value::Scalar(Literal::from_bits(&Type::U32, count as u64));
        match (expr.kind, &*expr.operands) {
            (Kind::Select, [condition, yes, no]) => {
                let holds = self.holds(condition)?;
                return self.expr(if holds { yes } else { no });
            }
            (Kind::Call(callee), arguments) => return self.call(callee, arguments),
            _ => {}
        }
        let mut operands =
            expr.operands.iter().map(|it| self.expr(it)).collect::<Result<Vec<_>, _>>()?;
        Ok(match expr.kind {
            Kind::Literal(value) => Value::Scalar(value),
            Kind::Variable(id) => self.variables[id.0].clone(),
            Kind::Table(id) => self.expr(&self.kernel[id].value)?,
            Kind::Position(_) => count(self.index as usize),
            Kind::Length => count(operands[0].parts().len()),
            Kind::Field(position) => operands[0].parts()[position].clone(),
            Kind::Element(check) => {
                let index = operands[1].scalar().integer().unwrap();
                element(&mut operands[0], index, check.is_some())?.clone()
            }
            Kind::Operation(op) => {
                let operands: Vec<_> = operands.iter().map(Value::scalar).collect();
                let trusts_divisor = matches!(op, Op::DivByPositive | Op::RemByPositive);
                assert!(!trusts_divisor || operands[1].integer() > Some(0), "a false proof");
                Value::Scalar(op.evaluate(&operands).unwrap())
            }
            Kind::Cast => Value::Scalar(operands[0].scalar().cast(&expr.ty)),
            Kind::Unit | Kind::Aggregate => Value::Parts(operands),
            Kind::Repeat => Value::Parts(vec![operands[0].clone(); expr.ty.parts().len()]),
            other => panic!("the generator makes no {other:?}"),
        })
    }
}

fn element(array: &mut Value, index: i128, is_checked: bool) -> Result<&mut Value, Stop> {
    let found = usize::try_from(index).ok().and_then(|index| array.parts().get_mut(index));
    assert!(found.is_some() || is_checked, "index {index} was proved to be in bounds");
    found.ok_or(Stop::BadIndex)
}
