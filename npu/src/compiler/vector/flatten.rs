//! From a loop's steps to its graph: branches become selections, and calls and short loops unfold.

use std::collections::HashMap;

use super::graph::{Graph, LANES, Line, MOST_TURNS, Source, range_of_width};
use crate::aie2::DATA_MEMORY_BYTES;
use crate::compiler::code::Prim::*;
use crate::compiler::code::Sign::Unsigned;
use crate::compiler::code::{
    Address, Count, Label, ONE, Region, Step, Turns, Var, Width, Word, ZERO,
};
use crate::compiler::library::Native;
use crate::compiler::program::{MEMORY, VECTOR};

/// No core would hold the vector code of more steps, or of a longer chain of them.
const MOST_STEPS: usize = 3000;
const MOST_DEPTH: u32 = 300;

/// Elements that consecutive turns load or store.
#[derive(Clone, Copy)]
pub struct Stream {
    pub line: Line,
    pub is_aligned: bool,
    pub is_read: bool,
    /// What a turn leaves in its element.
    pub stored: Option<Word>,
    region: Region,
}

/// All that a turn does.
pub struct Turn {
    pub streams: Vec<Stream>,
    /// 1 if it fails a check.
    pub fails: Word,
}

/// The values on one path, and in which turns it is taken.
#[derive(Clone)]
struct Path {
    taken: Word,
    values: HashMap<Var, Word>,
}

/// `None` if the steps have no vector form, and `Some(None)` if no turn reaches their end.
type Flattened = Option<Option<Path>>;

struct Flattener<'a, 'b> {
    graph: &'a mut Graph<'b>,
    count: &'a Count,
    turn: Turn,
    /// The open blocks, each with the paths that have left it. Any other label is a failure's.
    blocks: Vec<(Label, Vec<Path>)>,
    /// What is read other than in streams.
    scattered: Vec<Region>,
    steps: usize,
}

pub fn flatten(graph: &mut Graph<'_>, count: &Count) -> Option<Turn> {
    let values = HashMap::from([(count.counter, graph.add(Source::Counter))]);
    let turn = Turn { streams: Vec::new(), fails: ZERO };
    if count.turns != Turns::Padded {
        let is_short = graph.op(Lt(Unsigned), count.last, MOST_TURNS);
        graph.require(is_short);
    }
    let mut it =
        Flattener { graph, count, turn, blocks: Vec::new(), scattered: Vec::new(), steps: 0 };
    it.steps(&count.body, Path { taken: ONE, values })??;
    let streams = &it.turn.streams;
    for written in streams.iter().filter(|it| it.stored.is_some()) {
        let regions = streams.iter().map(|it| &it.region).chain(&it.scattered);
        let is_shared = regions.filter(|it| may_meet(**it, written.region)).count() > 1;
        // After a failure the scalar loop runs again, to find the turn.
        if is_shared || written.is_read && it.turn.fails != ZERO {
            return None;
        }
    }
    Some(it.turn)
}

fn may_meet(a: Region, b: Region) -> bool {
    match (a, b) {
        (Region::Slice { parameter: a, .. }, Region::Slice { parameter: b, .. }) => a == b,
        (Region::Own, _) => false,
        _ => a == b,
    }
}

impl Path {
    fn read(&self, word: Word) -> Word {
        word.var().and_then(|var| self.values.get(&var).copied()).unwrap_or(word)
    }
}

impl Flattener<'_, '_> {
    fn steps(&mut self, steps: &[Step], mut path: Path) -> Flattened {
        if self.ends_in_failure(steps) {
            self.fail(path.taken);
            return Some(None);
        }
        for step in steps {
            let Some(next) = self.step(step, path)? else { return Some(None) };
            path = next;
        }
        Some(Some(path))
    }

    fn ends_in_failure(&self, steps: &[Step]) -> bool {
        matches!(steps.last(), Some(Step::Exit(to)) if self.blocks.iter().all(|it| it.0 != *to))
    }

    /// A check that the first and the last turn settle is made before the loop.
    fn fail(&mut self, test: Word) {
        let graph = &mut *self.graph;
        let passes = match graph.node(test).map(|it| it.source) {
            None => Some(graph.op(Eq, test, 0)),
            Some(Source::Prim(Ge(Unsigned), [index, length, _])) if !graph.varies(length) => {
                graph.line(index).filter(|it| it.slope == 1 && !it.repeats).map(|line| {
                    let first = graph.op(Min(Unsigned), line.start, length);
                    let room = graph.op(Sub, length, first);
                    graph.op(Lt(Unsigned), self.count.last, room)
                })
            }
            Some(_) => None,
        };
        match passes {
            Some(passes) => self.graph.require(passes),
            None => self.turn.fails = self.graph.op(Or, self.turn.fails, test),
        }
    }

    /// How many paths wait for the end of a block.
    fn waiting(&self) -> usize {
        self.blocks.iter().map(|it| it.1.len()).sum()
    }

    fn step(&mut self, step: &Step, mut path: Path) -> Flattened {
        self.steps += 1;
        let results = match step {
            _ if self.steps > MOST_STEPS => return None,
            Step::Set(_, prim, words) => {
                vec![self.graph.compute(*prim, words.map(|it| path.read(it)))]
            }
            Step::Load(_, width, address) => vec![self.load(*width, *address, &path)],
            Step::Store(word, width, address) => {
                self.store(path.read(*word), *width, *address, &path)?;
                Vec::new()
            }
            Step::Call(_, routine, arguments) => {
                self.call(*routine, arguments.iter().map(|it| path.read(*it)).collect())?
            }
            Step::If(test, yes, no) => return self.branch(path.read(*test), [yes, no], path),
            Step::Block(label, body) => {
                let (taken, waiting) = (path.taken, self.waiting());
                self.blocks.push((*label, Vec::new()));
                let end = self.steps(body, path)?;
                let paths = self.blocks.pop()?.1.into_iter().chain(end);
                let end = paths.rev().reduce(|rest, it| self.merge(it.taken, it, rest));
                return Some(self.rejoined(end, taken, waiting));
            }
            Step::Exit(label) => {
                self.blocks.iter_mut().rfind(|it| it.0 == *label)?.1.push(path);
                return Some(None);
            }
            Step::Count(count) => {
                for turn in 0..=path.read(count.last).constant().filter(|it| *it < 256)? {
                    path.values.insert(count.counter, turn.into());
                    let Some(next) = self.steps(&count.body, path)? else { return Some(None) };
                    path = next;
                }
                return Some(Some(path));
            }
            Step::Loop(_) | Step::Assembly(_) => return None,
        };
        if results.iter().filter_map(|it| self.graph.node(*it)).any(|it| it.depth > MOST_DEPTH) {
            return None;
        }
        path.values.extend(step.writes().iter().copied().zip(results));
        Some(Some(path))
    }

    fn branch(&mut self, test: Word, [yes, no]: [&[Step]; 2], path: Path) -> Flattened {
        if let Word::Const(test) = test {
            return self.steps(if test != 0 { yes } else { no }, path);
        }
        let (test, taken, waiting) = (self.graph.truth(test), path.taken, self.waiting());
        let other = self.graph.op(Xor, test, 1);
        let [first, second] = [test, other].map(|it| self.graph.op(And, it, taken));
        let yes = self.steps(yes, Path { taken: first, ..path.clone() })?;
        // A failure voids all results, so what follows a check may run in any turn.
        let second = if yes.is_none() && self.waiting() == waiting { taken } else { second };
        let end = match (yes, self.steps(no, Path { taken: second, ..path })?) {
            (Some(yes), Some(no)) => Some(self.merge(test, yes, no)),
            (yes, no) => yes.or(no),
        };
        Some(self.rejoined(end, taken, waiting))
    }

    /// If no path has left for an outer block, the end is reached whenever the start is.
    fn rejoined(&self, end: Option<Path>, taken: Word, waiting: usize) -> Option<Path> {
        end.map(|end| if self.waiting() == waiting { Path { taken, ..end } } else { end })
    }

    fn merge(&mut self, test: Word, yes: Path, mut no: Path) -> Path {
        let mut values = Vec::from_iter(yes.values);
        values.sort_unstable_by_key(|it| it.0);
        for (var, value) in values {
            let other = no.values.entry(var).or_insert(value);
            *other = self.graph.select(test, value, *other);
        }
        Path { taken: self.graph.op(Or, yes.taken, no.taken), ..no }
    }

    fn call(&mut self, number: usize, arguments: Vec<Word>) -> Option<Vec<Word>> {
        let (routine, name) = self.graph.program.routines[number].clone();
        // The library's functions end on any argument, so they may run before the loop.
        if name.is_some() && !arguments.iter().any(|it| self.graph.varies(*it)) {
            return Some(self.graph.program.call(number, arguments));
        } else if let Some(native) = name.and_then(Native::named) {
            let words = [0, 1].map(|at| arguments.get(at).copied().unwrap_or(ZERO));
            return Some(vec![self.graph.add(Source::Native(native, words))]);
        }
        let values = routine.parameters.iter().copied().zip(arguments).collect();
        let end = self.steps(&routine.body, Path { taken: ONE, values })??;
        Some(routine.results.iter().map(|it| end.read(*it)).collect())
    }

    fn load(&mut self, width: Width, address: Address, path: &Path) -> Word {
        let at = self.graph.op(Add, path.read(address.base), address.offset);
        if let Some(number) = self.stream(at, width, address.region) {
            return self.current(number, width);
        }
        self.scattered.push(address.region);
        // A turn that would not load may have any address, and all of the core's own are harmless.
        let offset = self.graph.op(And, at, DATA_MEMORY_BYTES as u32 - 1);
        let at = self.graph.op(Or, offset, MEMORY);
        if self.graph.varies(at) {
            return self.graph.add(Source::Gather(at, width));
        }
        let value = self.graph.program.load(width, Address { base: at, offset: 0, ..address });
        self.graph.ranges.extend(value.var().map(|var| (var, range_of_width(width))));
        value
    }

    fn current(&mut self, number: usize, width: Width) -> Word {
        let stream = &mut self.turn.streams[number];
        stream.is_read |= stream.stored.is_none();
        match stream.stored {
            Some(value) => self.graph.op(Extend(width), value, 0),
            None => self.graph.add(Source::Stream(number, width)),
        }
    }

    fn store(&mut self, mut value: Word, width: Width, to: Address, path: &Path) -> Option<()> {
        let at = self.graph.op(Add, path.read(to.base), to.offset);
        let number = self.stream(at, width, to.region)?;
        if path.taken != ONE {
            // The turns that store nothing may lie past the end of a slice.
            matches!(to.region, Region::PerItem(_) | Region::Own).then_some(())?;
            let old = self.current(number, width);
            value = self.graph.select(path.taken, value, old);
        }
        let stream = &mut self.turn.streams[number];
        stream.stored = Some(value);
        if !std::mem::replace(&mut stream.is_aligned, true) {
            let excess = self.graph.op(And, stream.line.start, alignment(width.bytes) - 1);
            let is_aligned = self.graph.op(Eq, excess, 0);
            self.graph.require(is_aligned);
        }
        Some(())
    }

    /// The number of the stream, if consecutive turns have consecutive elements.
    fn stream(&mut self, address: Word, width: Width, region: Region) -> Option<usize> {
        let line = self.graph.line(address).filter(|it| it.slope == width.bytes)?;
        if let Some(known) = self.turn.streams.iter().position(|it| it.line == line) {
            return Some(known);
        }
        let is_aligned = match region {
            Region::Own => self.count.turns == Turns::Padded,
            Region::PerItem(first) if line.repeats && line.start == first.into() => true,
            _ if line.repeats => return None,
            _ => false,
        };
        if !is_aligned {
            let end = DATA_MEMORY_BYTES as u32 - VECTOR;
            let offset = self.graph.op(Sub, line.start, MEMORY);
            let offset = self.graph.op(Min(Unsigned), offset, end);
            let bytes = self.graph.op(Sub, end, offset);
            let room = self.graph.op(Div, bytes, width.bytes);
            let is_inside = self.graph.op(Lt(Unsigned), self.count.last, room);
            self.graph.require(is_inside);
        }
        self.turn.streams.push(Stream { line, is_aligned, is_read: false, stored: None, region });
        Some(self.turn.streams.len() - 1)
    }
}

/// What the address of a vector's worth of such elements is a multiple of.
pub fn alignment(element_bytes: u32) -> u32 {
    (LANES * element_bytes).min(VECTOR)
}
