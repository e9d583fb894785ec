//! A core's main loop, and the parameters through which a launch steers it.
//!
//! Buffers come and go in objects of three FIFOs: `in0`, `in1` and `out`. Each object has a segment
//! for each of its buffers, which serves a chunk of consecutive items. Where segments lie, and all
//! sizes and scalars, are parameters, so one program serves every launch.

use xpu_core::kernel::ir::{
    Block, Expr, Kernel, Kind, Message, Passing, Shape, Statement, Type, VariableId,
};

use super::code::{Address, Prim, Region, Routine, Sign, Step, Turns, Var, Width, Word};
use super::lower::{Failure, Lowered, Lowering, Place, layout, refuse, width};
use super::program::{MEMORY, Program};

/// The positions of the words that every kernel has.
pub mod word {
    /// The first item of the core's first chunk.
    pub const FIRST: usize = 0;
    pub const OBJECTS: usize = 1;
    /// The items in a chunk, and from the start of one to that of the core's next.
    pub const CHUNK: usize = 2;
    pub const STRIDE: usize = 3;
    /// The launch's count, width and height.
    pub const SIZES: usize = 4;
    pub const COMMON: usize = 7;

    /// From a buffer's first word: its elements, and its bytes for each item.
    pub const LENGTH: usize = 0;
    pub const SLOPE: usize = 1;
    /// Where the bytes of a chunk's first item lie, in the objects that come and that go.
    pub const INPUT: usize = 2;
    pub const OUTPUT: usize = 3;
    pub const PER_BUFFER: usize = 4;
}

/// A record of a failure is a site, a position and the values of a message.
pub const RECORD_WORDS: usize = 2 + Message::MAX_VALUES;

/// How one of a kernel's parameters reaches a core.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: &'static str,
    pub passing: Passing,
    /// The bytes of the value or of an element.
    pub size: usize,
    /// The position of its first word among the parameters.
    pub word: usize,
    /// The FIFO by which a buffer comes in. An output that is wholly overwritten does not.
    pub input: Option<usize>,
}

impl Parameter {
    pub fn is_buffer(&self) -> bool {
        !self.passing.is_value()
    }

    pub fn is_output(&self) -> bool {
        self.is_buffer() && self.passing.is_mutable()
    }

    /// Where a parameter that is no buffer has its value.
    pub fn value(&self, code: &mut Program, ty: &Type) -> Place {
        match ty {
            Type::Bool | Type::Scalar(_) => {
                Place::Word(code.load(width(ty), address_of(self.word)))
            }
            _ => Place::Memory(address_of(self.word)),
        }
    }
}

/// What an item does, for an analysis of where it reads.
#[derive(Clone, Default)]
pub struct Item {
    pub index: Var,
    /// The variables that hold where each slice's first element would be.
    pub origins: Vec<Var>,
    /// The loads of the parameters, and then the item's own steps.
    pub steps: Vec<Step>,
    pub expressions: Vec<String>,
}

#[derive(Clone)]
pub struct Driver {
    pub program: Program,
    pub main: Routine,
    pub parameters: Vec<Parameter>,
    pub words: usize,
    pub inputs: usize,
    pub may_fail: bool,
    pub item: Item,
}

/// Whether `block` sets the variable before it can read it or return; `None` if it does neither.
fn overwrites(block: &Block, id: VariableId) -> Option<bool> {
    let mentions = |expr: &Expr| expr.any(&|it| it.kind == Kind::Variable(id));
    block.0.iter().find_map(|statement| match statement {
        Statement::Assign(to, value) if to.kind == Kind::Variable(id) => Some(!mentions(value)),
        Statement::If(test, yes, no) if !mentions(test) => {
            match (overwrites(yes, id), overwrites(no, id)) {
                (None, None) => None,
                both => Some(both == (Some(true), Some(true))),
            }
        }
        _ => {
            let block = Block(vec![statement.clone()]);
            let interferes =
                block.any_expr(mentions) || block.any(|it| matches!(it, Statement::Return(_)));
            interferes.then_some(false)
        }
    })
}

pub fn parameters(kernel: &Kernel) -> (Vec<Parameter>, usize) {
    let (entry, mut words, mut inputs) = (&kernel.entry, word::COMMON, 0);
    let parameters = entry.parameters.iter().map(|&id| {
        let (variable, word) = (&entry[id], words);
        let (passing, size) = (variable.passing, layout(&variable.ty).0 as usize);
        let size = variable.ty.tile().map_or(size, |(element, _)| element.size());
        words += if passing.is_value() { size.div_ceil(4) } else { word::PER_BUFFER };
        let is_fresh = passing == Passing::Reference { mutable: true }
            && overwrites(&entry.body, id) == Some(true);
        let input = (!passing.is_value() && !is_fresh).then_some(inputs % 2);
        inputs += usize::from(input.is_some());
        Parameter { name: variable.name, passing, size, word, input }
    });
    (parameters.collect(), words)
}

pub fn address_of(word: usize) -> Address {
    Address::fixed(MEMORY + 4 * word as u32, Region::Constant)
}

pub fn at(base: Word, region: Region) -> Address {
    Address { base, offset: 0, region }
}

/// A core's end of a FIFO.
#[derive(Clone, Copy)]
pub struct Port {
    name: &'static str,
    /// The address of the next object.
    pub cursor: Var,
}

impl Port {
    pub fn open(code: &mut Program, name: &'static str) -> Self {
        let cursor = code.variable();
        code.assembly(format!("open {name}, {{d}}"), &[], Some(cursor));
        Self { name, cursor }
    }

    pub fn acquire(self, code: &mut Program) {
        code.assembly(format!("mova r30, #-1\nacq #{}.acquire, r30", self.name), &[], None);
    }

    pub fn release(self, code: &mut Program) {
        let text = format!("mov {{d}}, {{0}}\nrelease {}, {{d}}", self.name);
        code.assembly(text, &[self.cursor.into()], Some(self.cursor));
    }
}

/// The words of a buffer.
#[derive(Clone, Copy)]
struct Loaded([Word; word::PER_BUFFER]);

fn copy_words(code: &mut Program, to: Word, from: Word, count: Word, turns: Turns) {
    let (counter, outer) = (code.temporary(), code.open());
    let [from, to] = [from, to].map(|base| code.element(at(base, Region::Own), counter.into(), 4));
    let value = code.load(Width::WORD, from);
    code.store(value, Width::WORD, to);
    code.close_count(outer, counter, count, turns);
}

/// The name of an output that is not cut into equal rows. A view's layout follows its buffer.
fn writable_view(kernel: &Kernel) -> Option<&'static str> {
    let parameters = Vec::from_iter(kernel.entry.parameters.iter().map(|id| &kernel.entry[*id]));
    let is_layout = |ty: &Type| (1..=4).any(|axes| *ty == Type::U32.array(axes).array(4));
    parameters.iter().enumerate().find_map(|(at, it)| {
        let is_view = kernel.shape == Shape::Item
            || parameters.get(at + 1).is_some_and(|next| is_layout(&next.ty));
        (is_view && it.passing == Passing::Slice { mutable: true }).then_some(it.name)
    })
}

pub fn build(kernel: &Kernel) -> Lowered<Driver> {
    if !matches!(kernel.shape, Shape::Item | Shape::Row) {
        let remedy =
            "an NPU's cores write only what is streamed out of them; use an `Item` or a `Row`";
        return refuse("groups that may write anywhere", remedy);
    }
    if let Some(name) = writable_view(kernel) {
        let remedy = "an NPU's cores write only consecutive elements; take `&mut T`, or `&mut [T]` with a `Row`";
        return refuse(format!("a `StridedMut`, such as `{name}`"), remedy);
    }
    let (parameters, words) = parameters(kernel);
    let inputs = if parameters.iter().any(|it| it.input == Some(1)) { 2 } else { 1 };
    let mut code = Program::default();
    code.reserve(4 * words as u32, 4);
    let record = Address::fixed(code.reserve(4 * RECORD_WORDS as u32, 4), Region::Private);
    let failure = Failure {
        label: code.label(),
        site: code.variable(),
        position: code.variable(),
        values: record.after(8),
    };
    let mut lowering = Lowering::new(kernel, code, failure);
    let code = &mut lowering.program;

    let ports: Vec<_> =
        ["in0", "in1"][..inputs].iter().map(|name| Port::open(code, name)).collect();
    let out = Port::open(code, "out");
    let before_runs = code.open();
    // A run's parameters are in place once its first object has come.
    ports[0].acquire(code);
    let load = |code: &mut Program, word| code.load(Width::WORD, address_of(word));
    let [start, objects, chunk, stride, sizes @ ..]: [Word; word::COMMON] =
        std::array::from_fn(|word| load(code, word));
    let mut loaded = Vec::new();
    for (parameter, &id) in parameters.iter().zip(&kernel.entry.parameters) {
        loaded.push(match parameter.is_buffer() {
            true => Ok(Loaded(std::array::from_fn(|at| load(code, parameter.word + at)))),
            false => Err(parameter.value(code, &kernel.entry[id].ty)),
        });
    }
    let mut item = Item {
        index: code.temporary(),
        origins: Vec::new(),
        steps: code.steps.clone(),
        expressions: Vec::new(),
    };
    let (first, left) = (code.variable_from(start), code.variable_from(objects));
    code.set(failure.site, 0);

    let before_objects = code.open();
    ports[1..].iter().chain([&out]).for_each(|port| port.acquire(code));
    let end = code.op(Prim::Max(Sign::Unsigned), sizes[0], first);
    let remaining = code.op(Prim::Sub, end, first);
    let present = code.op(Prim::Min(Sign::Unsigned), remaining, chunk);
    let before_work = code.open();
    let mut segments = Vec::new();
    for ((parameter, loaded), &id) in parameters.iter().zip(loaded).zip(&kernel.entry.parameters) {
        let ty = &kernel.entry[id].ty;
        let is_number = kernel.shape == Shape::Item && matches!(ty, Type::Scalar(_));
        let held = (is_number && parameter.passing == Passing::Reference { mutable: true })
            .then(|| width(ty));
        segments.push(
            loaded.map(|it| Segment::new(code, parameter, it, held, (&ports, out), chunk, first)),
        );
    }

    let (counter, before_items) = (code.temporary(), code.open());
    code.steps.push(Step::Set(item.index, Prim::Add, [counter.into(), first.into(), 0.into()]));
    let before_item = code.open();
    let (mut places, mut results) = (Vec::new(), Vec::new());
    for (position, (parameter, segment)) in parameters.iter().zip(segments).enumerate() {
        let own = |code: &mut Program, start| {
            code.element(at(start, Region::Own), counter.into(), parameter.size as u32)
        };
        places.push(match segment {
            Err(place) => place,
            Ok(Segment::Slice { origin, length }) => {
                item.origins.extend(origin.var());
                Place::Slice(
                    at(origin, Region::Slice { parameter: position, expression: 0 }),
                    length,
                )
            }
            Ok(Segment::Elements(start)) => Place::Memory(own(code, start)),
            Ok(Segment::Held { width, input, output }) => {
                let from = input.map(|start| own(code, start));
                let old = from.map_or(0.into(), |from| code.load(width, from));
                let number = code.variable_from(old);
                results.push((number, width, own(code, output)));
                Place::Word(number.into())
            }
        });
    }
    lowering.entry(item.index.into(), sizes, places)?;
    results.into_iter().for_each(|(number, width, to)| lowering.program.store(number, width, to));
    let (mut program, may_fail) = (lowering.program, lowering.may_fail);
    let code = &mut program;
    let own_steps = code.close(before_item);
    item.steps.extend(own_steps.iter().cloned());
    item.expressions = lowering.expressions;
    code.steps.extend(own_steps);
    let turns = if kernel.shape == Shape::Item { Turns::Padded } else { Turns::InOrder };
    code.close_count(before_items, counter, present, turns);
    if may_fail {
        code.steps
            .insert(0, Step::If(failure.site.into(), vec![Step::Exit(failure.label)], Vec::new()));
    }
    code.close_block(before_work, failure.label);

    ports.iter().chain([&out]).for_each(|port| port.release(code));
    code.update(first, Prim::Add, stride);
    code.update(left, Prim::Sub, 1);
    let (done, is_done) = (code.label(), code.op(Prim::Eq, left, 0));
    code.exit_if(is_done, done);
    ports[0].acquire(code);
    code.close_loop(before_objects, done);
    if may_fail {
        code.store(failure.site, Width::WORD, record);
        code.store(failure.position, Width::WORD, record.after(4));
        out.acquire(code);
        copy_words(
            code,
            out.cursor.into(),
            record.offset.into(),
            (RECORD_WORDS as u32).into(),
            Turns::InOrder,
        );
        out.release(code);
    }
    let never = code.label();
    code.close_loop(before_runs, never);
    let mut main = Routine { body: code.open(), ..Routine::default() };
    main.prune();
    Ok(Driver { program, main, parameters, words, inputs, may_fail, item })
}

/// Where a chunk has the elements of a buffer.
enum Segment {
    /// With where element 0 would be.
    Slice { origin: Word, length: Word },
    /// One for each item.
    Elements(Word),
    /// A number that each item keeps in a variable, and stores at its end.
    Held { width: Width, input: Option<Word>, output: Word },
}

impl Segment {
    /// Any other output that also comes in is copied across first.
    fn new(
        code: &mut Program,
        parameter: &Parameter,
        Loaded(words): Loaded,
        held: Option<Width>,
        (ports, out): (&[Port], Port),
        chunk: Word,
        first: Var,
    ) -> Self {
        let input =
            parameter.input.map(|port| code.op(Prim::Add, ports[port].cursor, words[word::INPUT]));
        let output = code.op(Prim::Add, out.cursor, words[word::OUTPUT]);
        if let Some(width) = held {
            return Self::Held { width, input, output };
        }
        let start = input.filter(|_| !parameter.is_output()).unwrap_or(output);
        if let Some(input) = input.filter(|_| parameter.is_output()) {
            let bytes = code.op(Prim::Mul, chunk, words[word::SLOPE]);
            let count = code.op(Prim::Div, bytes, 4);
            copy_words(code, output, input, count, Turns::Independent);
        }
        if !parameter.passing.is_slice() {
            return Self::Elements(start);
        }
        let passed = code.op(Prim::Mul, first, words[word::SLOPE]);
        Self::Slice { origin: code.op(Prim::Sub, start, passed), length: words[word::LENGTH] }
    }
}
