//! Runs a kernel once for all of a launch's items. Branches, loops and helpers are followed, and
//! what differs between items becomes the graph.

use std::collections::HashMap;

use xpu_core::kernel::ir::{
    Block, Effect, Expr, For, Function, Kernel, Kind, Literal, Passing, Position, Site, SiteId,
    Statement, Stepping, Type,
};
use xpu_core::{Backend, Error, Result, Selector};

use super::arithmetic::{BRANCHES, GATHERS, Outcome, cast};
use super::graph::{Graph, Node, NodeId};
use super::value::{Value, size};

/// The most statements and turns of loops in an item.
const MOST_STEPS: usize = 1 << 16;

pub(super) const DEVICE: Selector = Selector::new(Backend::PimEmulator, 0);

/// An argument, and the element of it that the first item reads.
pub(super) type Input = (usize, usize);

/// What the items of a launch compute.
pub(super) struct Unfolded {
    pub(super) graph: Graph,
    pub(super) inputs: Vec<Input>,
    /// Each argument that changes, with its node.
    pub(super) outputs: Vec<(usize, NodeId)>,
}

/// `arguments` are the bytes of each value and buffer.
pub(super) fn unfold(kernel: &Kernel, sides: [u32; 3], arguments: &[&[u8]]) -> Result<Unfolded> {
    let (graph, inputs) = Default::default();
    let mut run = Run { kernel, sides, arguments, graph, inputs, steps: 0 };
    let parameters =
        || kernel.entry.parameters.iter().map(|&id| (id, &kernel.entry[id])).enumerate();
    let mut values = Vec::new();
    for (argument, (_, parameter)) in parameters() {
        let bytes = arguments[argument];
        values.push(match parameter.passing {
            Passing::Value { .. } => Value::decode(&parameter.ty, bytes),
            Passing::Reference { .. } => run.input((argument, 0)),
            _ => Value::Slice {
                argument,
                start: 0,
                length: bytes.len() / size(&parameter.ty).max(1),
            },
        });
    }
    let mut frame = Frame::new(&kernel.entry, values.clone());
    run.block(&mut frame, &kernel.entry.body)?;

    let mut outputs = Vec::new();
    for (argument, (id, parameter)) in parameters() {
        if !parameter.passing.is_value() && frame.values[id.0] != values[argument] {
            let node = run.graph.node(&frame.values[id.0]);
            outputs.push((argument, run.or_refuse(&frame, &kernel.entry.read(id), node)?));
        }
    }
    let mut inputs = vec![(0, 0); run.inputs.len()];
    run.inputs.into_iter().for_each(|(input, number)| inputs[number] = input);
    Ok(Unfolded { graph: run.graph, inputs, outputs })
}

pub(super) fn refusal(kernel: &Kernel, what: &str, reason: &str) -> Error {
    Error::unsupported(DEVICE, format!("{what} in the kernel `{}`", kernel.entry.name), reason)
}

struct Run<'a> {
    kernel: &'a Kernel,
    sides: [u32; 3],
    arguments: &'a [&'a [u8]],
    graph: Graph,
    inputs: HashMap<Input, usize>,
    steps: usize,
}

struct Frame<'a> {
    function: &'a Function,
    values: Vec<Value>,
}

impl<'a> Frame<'a> {
    fn new(function: &'a Function, arguments: Vec<Value>) -> Self {
        let blank = |ty| Value::decode(ty, &[]);
        let mut values: Vec<_> = function.variables.iter().map(|it| blank(&it.ty)).collect();
        function.parameters.iter().zip(arguments).for_each(|(id, value)| values[id.0] = value);
        Self { function, values }
    }
}

enum Flow {
    Next,
    Break,
    Continue,
    Return(Value),
}

impl Run<'_> {
    fn block(&mut self, frame: &mut Frame, block: &Block) -> Result<Flow> {
        self.steps += 1 + block.0.len();
        if self.steps > MOST_STEPS {
            let what = format!("over {MOST_STEPS} steps for an item");
            return Err(refusal(self.kernel, &what, "PIM unrolls every loop, so split the work"));
        }
        for statement in &block.0 {
            match self.statement(frame, statement)? {
                Flow::Next => {}
                jump => return Ok(jump),
            }
        }
        Ok(Flow::Next)
    }

    fn statement(&mut self, frame: &mut Frame, statement: &Statement) -> Result<Flow> {
        match statement {
            Statement::Let(_, None) => {}
            Statement::Let(id, Some(value)) => frame.values[id.0] = self.value(frame, value)?,
            Statement::Assign(place, value) => {
                let value = self.value(frame, value)?;
                self.assign(frame, place, value)?;
            }
            Statement::Perform(result, effect, operands) => {
                let value = self.perform(frame, *effect, operands)?;
                if let Some(id) = result {
                    frame.values[id.0] = value;
                }
            }
            Statement::If(condition, yes, no) => {
                let holds = self.known(frame, condition)?.bits() != 0;
                return self.block(frame, if holds { yes } else { no });
            }
            Statement::For(it) => return self.count(frame, it),
            Statement::Loop(body) => loop {
                if let Some(flow) = self.turn(frame, body)? {
                    return Ok(flow);
                }
            },
            Statement::Break => return Ok(Flow::Break),
            Statement::Continue => return Ok(Flow::Continue),
            Statement::Return(value) => return Ok(Flow::Return(self.value(frame, value)?)),
            _ => return Err(refusal(self.kernel, "groups", "PIM runs only item kernels")),
        }
        Ok(Flow::Next)
    }

    /// Runs a loop's body, and says how to go on if the loop ends there.
    fn turn(&mut self, frame: &mut Frame, body: &Block) -> Result<Option<Flow>> {
        Ok(match self.block(frame, body)? {
            Flow::Next | Flow::Continue => None,
            Flow::Break => Some(Flow::Next),
            leave => Some(leave),
        })
    }

    fn count(&mut self, frame: &mut Frame, it: &For) -> Result<Flow> {
        let start = self.integer(frame, &it.start)?;
        let end = self.integer(frame, &it.end)?;
        let (mut counter, step) = match &it.stepping {
            Stepping::Up | Stepping::UpThrough => (start, 1),
            Stepping::Down => (end - 1, -1),
            Stepping::By(step) => (start, self.integer(frame, step)?),
        };
        while (start..end + i128::from(it.stepping == Stepping::UpThrough)).contains(&counter) {
            frame.values[it.variable.0] =
                Value::Known(Literal::from_integer(&it.start.ty, counter));
            if let Some(flow) = self.turn(frame, &it.body)? {
                return Ok(flow);
            }
            counter += step;
        }
        Ok(Flow::Next)
    }

    fn perform(&mut self, frame: &mut Frame, effect: Effect, operands: &[Expr]) -> Result<Value> {
        let values = self.values(frame, operands)?;
        match (effect, values.as_slice()) {
            (Effect::Call(callee), _) => {
                let mut inner = Frame::new(&self.kernel[callee], values);
                let result = self.call(&mut inner)?;
                for (id, place) in inner.function.parameters.iter().zip(operands) {
                    let passing = inner.function[*id].passing;
                    if passing.is_mutable() && !passing.is_value() {
                        self.assign(frame, place, inner.values[id.0].clone())?;
                    }
                }
                Ok(result)
            }
            (
                Effect::Slice(site),
                &[Value::Slice { argument, start, length }, ref from, ref to],
            ) => {
                let ends = from.integer().zip(to.integer()).ok_or(GATHERS);
                let (from, to) = self.or_refuse(frame, &operands[1], ends)?;
                if from < 0 || from > to || to > length as i128 {
                    return Err(self.fault(site, 0, &[]));
                }
                let start = start + from as usize;
                Ok(Value::Slice { argument, start, length: (to - from) as usize })
            }
            (Effect::Report(site), _) if matches!(self.kernel[site], Site::Assertion(_)) => {
                let values = operands.iter().map(|operand| self.known(frame, operand));
                let values = values.collect::<Result<Vec<_>>>()?;
                Err(self.fault(Some(site), 0, &values))
            }
            (Effect::Report(_), _) => Err(refusal(self.kernel, "`println!`", "PIM cannot print")),
            _ => {
                let what = operands.first().map(|it| self.kernel.show(frame.function, it));
                let what = format!("the access to `{}`", what.unwrap_or_default());
                Err(refusal(self.kernel, &what, GATHERS))
            }
        }
    }

    fn call(&mut self, frame: &mut Frame) -> Result<Value> {
        let function = frame.function;
        Ok(match self.block(frame, &function.body)? {
            Flow::Return(value) => value,
            _ => Value::NOTHING,
        })
    }

    fn assign(&mut self, frame: &mut Frame, place: &Expr, value: Value) -> Result<()> {
        if let Kind::Variable(id) = place.kind {
            frame.values[id.0] = value;
            return Ok(());
        }
        let Value::Parts(mut parts) = self.value(frame, &place.operands[0])? else {
            return self.or_refuse(frame, place, Err("an item on PIM writes only its own element"));
        };
        let position = self.position(frame, place, parts.len())?;
        parts[position] = value;
        self.assign(frame, &place.operands[0], Value::Parts(parts))
    }

    fn value(&mut self, frame: &Frame, expr: &Expr) -> Result<Value> {
        let operands = &expr.operands[..];
        let outcome = match expr.kind {
            Kind::Unit => Ok(Value::NOTHING),
            Kind::Literal(literal) => Ok(Value::Known(literal)),
            Kind::Variable(id) => Ok(frame.values[id.0].clone()),
            Kind::Table(id) => return self.value(frame, &self.kernel[id].value),
            Kind::Position(position) => self.place_in_launch(position),
            Kind::Length => match self.value(frame, &operands[0])? {
                Value::Slice { length, .. } => Ok(count(length)),
                Value::Parts(parts) => Ok(count(parts.len())),
                _ => Err(GATHERS),
            },
            Kind::Field(_) | Kind::Element(_) => return self.part(frame, expr),
            Kind::Operation(op) => {
                let values = self.values(frame, operands)?;
                self.graph.operate(op, &values)
            }
            Kind::Cast => cast(self.value(frame, &operands[0])?, &expr.ty),
            Kind::Reinterpret => match self.value(frame, &operands[0])? {
                Value::Known(it) => Ok(Value::Known(Literal::from_bits(&expr.ty, it.bits()))),
                _ => Err("PIM has no operations on bits"),
            },
            Kind::Select => match self.value(frame, &operands[0])? {
                Value::Known(holds) => {
                    return self.value(frame, &operands[if holds.bits() != 0 { 1 } else { 2 }]);
                }
                condition => match (condition, self.values(frame, &operands[1..])?.as_slice()) {
                    (Value::IsPositive(tested), [yes, no])
                        if *yes == Value::Exact(tested) && no.is_zero() =>
                    {
                        self.graph.relu(yes)
                    }
                    _ => Err(BRANCHES),
                },
            },
            Kind::Call(callee) => {
                let values = self.values(frame, operands)?;
                return self.call(&mut Frame::new(&self.kernel[callee], values));
            }
            Kind::Aggregate => Ok(Value::Parts(self.values(frame, operands)?)),
            Kind::Repeat => {
                Ok(Value::Parts(vec![self.value(frame, &operands[0])?; expr.ty.parts().len()]))
            }
        };
        self.or_refuse(frame, expr, outcome)
    }

    fn values(&mut self, frame: &Frame, exprs: &[Expr]) -> Result<Vec<Value>> {
        exprs.iter().map(|expr| self.value(frame, expr)).collect()
    }

    fn known(&mut self, frame: &Frame, expr: &Expr) -> Result<Literal> {
        let literal = self.value(frame, expr)?.literal();
        self.or_refuse(frame, expr, literal.ok_or(BRANCHES))
    }

    fn integer(&mut self, frame: &Frame, expr: &Expr) -> Result<i128> {
        Ok(self.known(frame, expr)?.integer().unwrap_or_default())
    }

    fn items(&self) -> usize {
        self.sides.iter().map(|&side| side as usize).product()
    }

    fn place_in_launch(&self, position: Position) -> Outcome {
        let is_line = self.sides[1..] == [1, 1];
        match position {
            Position::Index => Ok(Value::Index(0)),
            Position::X if is_line => Ok(Value::Index(0)),
            Position::Y | Position::Z if is_line => Ok(count(0)),
            Position::Count => Ok(count(self.items())),
            Position::Width => Ok(count(self.sides[0] as usize)),
            Position::Height => Ok(count(self.sides[1] as usize)),
            _ => Err(GATHERS),
        }
    }

    /// Which of `length` fields or elements `part` is.
    fn position(&mut self, frame: &Frame, part: &Expr, length: usize) -> Result<usize> {
        let site = match part.kind {
            Kind::Field(position) => return Ok(position),
            Kind::Element(site) => site,
            _ => None,
        };
        let index = self.value(frame, &part.operands[1])?.integer();
        let index = usize::try_from(self.or_refuse(frame, part, index.ok_or(GATHERS))?);
        index.ok().filter(|&index| index < length).ok_or_else(|| self.fault(site, 0, &[]))
    }

    fn part(&mut self, frame: &Frame, part: &Expr) -> Result<Value> {
        let (argument, start, length) = match self.value(frame, &part.operands[0])? {
            Value::Slice { argument, start, length } => (argument, start, length),
            Value::Parts(mut parts) => {
                let position = self.position(frame, part, parts.len())?;
                return Ok(parts.swap_remove(position));
            }
            _ => return self.or_refuse(frame, part, Err(GATHERS)),
        };
        let Value::Index(shift) = self.value(frame, &part.operands[1])? else {
            let offset = (start + self.position(frame, part, length)?) * size(&part.ty);
            return Ok(Value::decode(&part.ty, &self.arguments[argument][offset..]));
        };
        if part.ty != Type::Scalar(xpu_core::DType::F16) {
            return self.or_refuse(frame, part, Err("PIM has only f16"));
        }
        let readable = length.saturating_sub(shift as usize);
        if readable < self.items() {
            let site = if let Kind::Element(site) = part.kind { site } else { None };
            return Err(self.fault(site, readable, &[]));
        }
        Ok(self.input((argument, start + shift as usize)))
    }

    fn input(&mut self, input: Input) -> Value {
        let next = self.inputs.len();
        Value::Exact(self.graph.add(Node::Input(*self.inputs.entry(input).or_insert(next))))
    }

    fn or_refuse<T>(&self, frame: &Frame, expr: &Expr, outcome: Outcome<T>) -> Result<T> {
        outcome.map_err(|reason| {
            refusal(self.kernel, &format!("`{}`", self.kernel.show(frame.function, expr)), reason)
        })
    }

    fn fault(&self, site: Option<SiteId>, item: usize, values: &[Literal]) -> Error {
        let site = site.map_or(Site::Index("an array"), |site| self.kernel[site]);
        let fault = xpu_core::kernel::describe_fault(self.kernel.shape, item as u32, site, values);
        Error::KernelFault { device: DEVICE, kernel: self.kernel.entry.name.to_owned(), fault }
    }
}

fn count(value: usize) -> Value {
    Value::Known(Literal::from_bits(&Type::U32, value as u64))
}
