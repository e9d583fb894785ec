//! From the IR to steps on words. Whatever an NPU cannot do is refused here.

mod calls;
mod items;
mod long;
mod maps;
mod operations;
mod places;

use std::collections::HashMap;

use xpu_core::kernel::ir::passes::Uniformity;
use xpu_core::kernel::ir::{
    Block, Effect, Expr, For, Function, Kernel, Kind, Op, Position, Shape, Site, SiteId, Statement,
    Stepping, Type, VariableId,
};

use self::long::is_long;
pub use self::places::{Place, layout, width};
use super::code::{Address, Count, Label, ONE, Prim, Sign, Step, Turns, Var, Width, Word, ZERO};
use super::program::Program;

/// What a kernel needs and an NPU lacks, and what to do about it.
#[derive(Debug)]
pub struct Refusal {
    pub what: String,
    pub remedy: String,
}

pub type Lowered<T> = Result<T, Refusal>;

pub fn refuse<T>(what: impl Into<String>, remedy: impl Into<String>) -> Lowered<T> {
    Err(Refusal { what: what.into(), remedy: remedy.into() })
}

/// Where a failed check goes, and what it leaves there.
#[derive(Clone, Copy)]
pub struct Failure {
    pub label: Label,
    /// The site, counted from 1.
    pub site: Var,
    pub position: Var,
    /// Room for the values of an assertion.
    pub values: Address,
}

/// The function whose statements are being lowered.
struct Scope<'a> {
    kernel: &'a Kernel,
    function: &'a Function,
    places: HashMap<VariableId, Place>,
    /// Where `Return` puts its value, and where it goes.
    result: Option<Place>,
    end: Label,
    /// Where `Break` and `Continue` go.
    loops: Vec<(Label, Label)>,
}

pub struct Lowering<'a> {
    pub program: Program,
    /// The text of each expression that reads or writes a slice.
    pub expressions: Vec<String>,
    pub may_fail: bool,
    kernel: &'a Kernel,
    scope: Scope<'a>,
    /// The number of each function that has become a routine, and the address of each table.
    routines: HashMap<*const Function, usize>,
    tables: HashMap<*const Expr, u32>,
    positions: Vec<(Position, Word)>,
    /// Each `f32` that is a `bf16`, and each that one operation has made of such, with their bits.
    widened: HashMap<Word, Word>,
    unrounded: HashMap<Word, (Op, Vec<Word>)>,
    failure: Failure,
    uniformity: Uniformity<'a>,
    /// Which of a row's items runs the step.
    lane: Option<Word>,
}

impl<'a> Lowering<'a> {
    pub fn new(kernel: &'a Kernel, mut program: Program, failure: Failure) -> Self {
        Self {
            scope: Scope::new(kernel, &kernel.entry, program.label()),
            program,
            expressions: Vec::new(),
            may_fail: false,
            kernel,
            routines: HashMap::new(),
            tables: HashMap::new(),
            positions: Vec::new(),
            widened: HashMap::new(),
            unrounded: HashMap::new(),
            failure,
            uniformity: Uniformity::of(kernel),
            lane: None,
        }
    }

    /// The work of item or row `index`, given its parameters and the launch's count, width and height.
    pub fn entry(&mut self, index: Word, sizes: [Word; 3], parameters: Vec<Place>) -> Lowered<()> {
        let (code, [count, width, height]) = (&mut self.program, sizes);
        let line = code.op(Prim::Div, index, width);
        self.positions = vec![
            (Position::Index, index),
            (Position::X, code.op(Prim::Rem, index, width)),
            (Position::Y, code.op(Prim::Rem, line, height)),
            (Position::Z, code.op(Prim::Div, line, height)),
            (Position::Count, count),
            (Position::Width, width),
            (Position::Height, height),
        ];
        for (&id, place) in self.kernel.entry.parameters.iter().zip(parameters) {
            self.bind(id, place)?;
        }
        self.body()
    }

    fn body(&mut self) -> Lowered<()> {
        let outer = self.program.open();
        self.block(&self.scope.function.body)?;
        self.program.close_block(outer, self.scope.end);
        Ok(())
    }

    fn show(&self, expr: &Expr) -> String {
        self.scope.kernel.show(self.scope.function, expr)
    }

    fn unknown<T>(&self, what: impl std::fmt::Debug) -> Lowered<T> {
        let name = self.scope.function.name;
        let remedy = match self.kernel.shape {
            Shape::Tile => super::product::SHAPE,
            _ => "an NPU has no such operation; use the CPU or a GPU",
        };
        refuse(format!("{what:?}, in `{name}`"), remedy)
    }

    fn block(&mut self, block: &'a Block) -> Lowered<()> {
        block.0.iter().try_for_each(|statement| self.statement(statement))
    }

    fn steps_of(&mut self, lower: impl FnOnce(&mut Self) -> Lowered<()>) -> Lowered<Vec<Step>> {
        let outer = self.program.open();
        lower(self)?;
        Ok(self.program.close(outer))
    }

    fn statement(&mut self, statement: &'a Statement) -> Lowered<()> {
        match statement {
            Statement::Let(id, value) if self.is_per_item(*id) => {
                self.declare_per_item(*id, value.as_ref())?
            }
            Statement::Let(id, value) => self.declare(*id, value.as_ref())?,
            Statement::Assign(to, _) if to.root().is_some_and(|id| self.is_per_item(id)) => {
                self.for_each_item(|it| it.statement(statement))?
            }
            Statement::Assign(to, value) => {
                let to = self.place(to)?;
                self.assign(&to, value)?;
            }
            Statement::Perform(result, effect, operands) => {
                let place = self.perform(*effect, operands)?;
                self.scope.places.extend(result.zip(place));
            }
            Statement::If(test, yes, no) => {
                let test = self.word(test)?;
                let yes = self.steps_of(|it| it.block(yes))?;
                let no = self.steps_of(|it| it.block(no))?;
                self.program.branch(test, yes, no);
            }
            Statement::For(it) => self.counting_loop(it)?,
            Statement::Loop(body) => {
                let (end, outer) = (self.program.label(), self.program.open());
                self.turn(end, body)?;
                self.program.close_loop(outer, end);
            }
            Statement::Items(it) => self.items(it)?,
            Statement::Break => {
                self.program.steps.extend(self.scope.loops.last().map(|it| Step::Exit(it.0)))
            }
            Statement::Continue => {
                self.program.steps.extend(self.scope.loops.last().map(|it| Step::Exit(it.1)))
            }
            Statement::Return(value) => {
                if let Some(result) = self.scope.result.clone().filter(|_| value.ty != Type::Unit) {
                    self.assign(&result, value)?;
                }
                self.program.steps.push(Step::Exit(self.scope.end));
            }
        }
        Ok(())
    }

    /// One turn of the loop that ends at `end`.
    fn turn(&mut self, end: Label, body: &'a Block) -> Lowered<()> {
        let (next, outer) = (self.program.label(), self.program.open());
        self.scope.loops.push((end, next));
        self.block(body)?;
        self.scope.loops.pop();
        self.program.close_block(outer, next);
        Ok(())
    }

    fn counting_loop(&mut self, it: &'a For) -> Lowered<()> {
        let sign = width(&it.start.ty).sign;
        let (start, end) = (self.kept(&it.start)?, self.kept(&it.end)?);
        let step = if let Stepping::By(step) = &it.stepping { self.kept(step)? } else { ONE };
        let code = &mut self.program;
        let (has_turns, top) = match it.stepping {
            Stepping::UpThrough => (code.op(Prim::Ge(sign), end, start), end),
            _ => (code.op(Prim::Lt(sign), start, end), code.op(Prim::Sub, end, 1)),
        };
        let span = code.op(Prim::Sub, top, start);
        let last = code.op(Prim::Div, span, step);
        let (counter, label, outer) = (code.temporary(), code.label(), code.open());
        let steps = code.op(Prim::Mul, counter, step);
        let value = match it.stepping {
            Stepping::Down => code.op(Prim::Sub, top, steps),
            _ => code.op(Prim::Add, start, steps),
        };
        self.scope.places.insert(it.variable, Place::Word(value));
        self.turn(label, &it.body)?;
        let body = self.program.close(outer);
        let count = Step::Count(Count { counter, last, turns: Turns::InOrder, body });
        self.program.branch(has_turns, vec![Step::Block(label, vec![count])], Vec::new());
        Ok(())
    }

    /// Gives where its result is.
    fn perform(&mut self, effect: Effect, operands: &'a [Expr]) -> Lowered<Option<Place>> {
        Ok(match (effect, operands) {
            (Effect::Call(id), _) => Some(self.call(&self.scope.kernel[id], operands)?),
            (Effect::Slice(site), [whole, start, end]) => {
                Some(self.slice(whole, start, end, site)?)
            }
            (Effect::Barrier | Effect::Fence | Effect::Prefetch, _) => None,
            (Effect::Tile(op), _) => self.in_map(op, operands)?,
            (Effect::Reduce(reduction), [value]) if value.ty.dtype().is_some() => {
                Some(self.reduce(reduction, value)?)
            }
            (Effect::ExclusiveSum, [variable]) => Some(self.exclusive_sum(variable)?),
            (Effect::Report(site), _) => {
                if let Site::Print(message) = self.scope.kernel[site] {
                    let remedy = "an NPU cannot print; run the kernel on the CPU to see its lines";
                    return refuse(format!("`println!({:?})`", message.text), remedy);
                }
                for (at, value) in (0..).zip(operands) {
                    let value = self.word(value)?;
                    self.program.store(value, Width::WORD, self.failure.values.after(4 * at));
                }
                self.fail_if(ONE, site);
                None
            }
            (Effect::Atomic(op), [place, ..]) => {
                let what =
                    format!("atomics, as in `{}.atomic_{}(..)`", self.show(place), op.name());
                return refuse(
                    what,
                    "an NPU's cores share no memory; give each item its own element",
                );
            }
            _ => return self.unknown(effect),
        })
    }

    /// Ends the core's work, since a failure voids the launch's outputs.
    fn fail_if(&mut self, test: Word, site: SiteId) {
        self.may_fail |= test != ZERO;
        let (code, failure) = (&mut self.program, self.failure);
        let outer = code.open();
        code.set(failure.site, site.0 as u32 + 1);
        code.set(failure.position, self.positions.first().map_or(ZERO, |it| it.1));
        code.steps.push(Step::Exit(failure.label));
        code.close_if(outer, test);
    }

    /// The library's own indices are in bounds.
    fn checked(&self, site: Option<SiteId>) -> Option<SiteId> {
        site.filter(|_| std::ptr::eq(self.scope.kernel, self.kernel))
    }

    fn kept(&mut self, expr: &'a Expr) -> Lowered<Word> {
        let word = self.word(expr)?;
        Ok(self.program.keep(word))
    }

    /// The value of a number or a `bool`.
    fn word(&mut self, expr: &'a Expr) -> Lowered<Word> {
        self.check_type(&expr.ty, || self.show(expr))?;
        Ok(match (expr.kind, &*expr.operands) {
            (Kind::Literal(literal), _) => width(&expr.ty).extend(literal.bits() as u32).into(),
            (Kind::Position(position), _) => {
                match self.positions.iter().find(|it| it.0 == position) {
                    Some(&(_, word)) => word,
                    None => return self.unknown(position),
                }
            }
            (Kind::Length, [slice]) => match self.place(slice)? {
                Place::Slice(_, length) => length,
                _ => return self.unknown(expr.kind),
            },
            (Kind::Operation(op), [a, b]) if is_long(&a.ty) => self.compare_long(op, a, b)?,
            (Kind::Cast, [value]) if is_long(&value.ty) && expr.ty.is_integer() => {
                let [low, _] = self.long(value)?;
                self.cast(low, &Type::U32, &expr.ty)?
            }
            (Kind::Operation(op), operands) => {
                let words = operands.iter().map(|it| self.word(it)).collect::<Lowered<Vec<_>>>()?;
                self.operation(op, &operands[0].ty, &words)?
            }
            (Kind::Cast, [value]) => {
                let word = self.word(value)?;
                self.cast(word, &value.ty, &expr.ty)?
            }
            (Kind::Reinterpret, [value]) => self.word(value)?,
            (Kind::Select, [test, yes, no]) if is_cheap(yes) && is_cheap(no) => {
                let words = [self.word(test)?, self.word(yes)?, self.word(no)?];
                self.program.compute(Prim::Select, words)
            }
            _ => {
                let place = self.place(expr)?;
                self.read(&place, &expr.ty)
            }
        })
    }

    fn check_type(&self, ty: &Type, show: impl FnOnce() -> String) -> Lowered<()> {
        match ty {
            Type::Scalar(_) if ty.bits() > 32 => {
                let narrower = if ty.is_float() {
                    "f32, and give literals such as `1.0f32` a type"
                } else {
                    "integers of up to 32 bits"
                };
                refuse(format!("{ty}, as in `{}`", show()), format!("use {narrower}"))
            }
            Type::Array(element, _) | Type::Slice(element) => self.check_type(element, show),
            Type::Struct(it) => {
                match it.fields.iter().find(|it| self.check_type(&it.1, String::new).is_err()) {
                    Some((_, field)) => self.check_type(field, show),
                    None => Ok(()),
                }
            }
            Type::Unit | Type::Bool | Type::Scalar(_) => Ok(()),
            Type::Tile(..) => refuse(format!("{ty}, as in `{}`", show()), "use the CPU or a GPU"),
        }
    }
}

impl<'a> Scope<'a> {
    fn new(kernel: &'a Kernel, function: &'a Function, end: Label) -> Self {
        Self { kernel, function, places: HashMap::new(), result: None, end, loops: Vec::new() }
    }
}

/// Whether computing it when it is not wanted is harmless, and costs less than a jump.
fn is_cheap(expr: &Expr) -> bool {
    let mut cost = 0;
    expr.walk(&mut |part| {
        let on_floats = part.operands.iter().any(|it| it.ty.is_float() || it.ty.is_half());
        cost += match part.kind {
            Kind::Literal(_)
            | Kind::Variable(_)
            | Kind::Field(_)
            | Kind::Reinterpret
            | Kind::Length => 0,
            Kind::Operation(Op::Neg | Op::Abs | Op::Copysign)
            | Kind::Select
            | Kind::Position(_) => 1,
            Kind::Operation(Op::Div | Op::Rem | Op::DivCeil) => 100,
            Kind::Operation(_) | Kind::Cast if !on_floats && !part.ty.is_float() => 1,
            _ => 100,
        };
    });
    cost <= 8
}

const UNSIGNED: Sign = Sign::Unsigned;
