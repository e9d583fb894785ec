//! Chooses instructions for a graph, from its stores back. Each word is computed only in the forms
//! that its readers want, so arithmetic on narrow types never touches a high half.

use std::collections::HashMap;

use super::flatten::{Stream, Turn, alignment};
use super::graph::{Form, Graph, LANES, Source};
use super::machine::{Class, Code, INTERLEAVE, Instruction, SEPARATE, Unit, Value, below_stack};
use crate::Generation;
use crate::compiler::code::Prim::*;
use crate::compiler::code::Sign::{Signed, Unsigned};
use crate::compiler::code::{ONE, Prim, Sign, Width, Word, ZERO};
use crate::compiler::library::Native;
use crate::compiler::program::VECTOR;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Part {
    Low,
    High,
    /// Whole words, of the first 16 lanes or of the rest.
    Words(usize),
    Sums,
    /// A bit for each lane that is not 0.
    Mask,
}

const WORDS: [Part; 2] = [Part::Words(0), Part::Words(1)];

/// A turn's instructions, and what they need before the loop.
pub struct Selected {
    pub code: Code,
    /// Where each pointer starts, and the bytes that it moves on by.
    pub pointers: Vec<(Word, u32)>,
    /// Words that are read from below `sp`.
    pub passed: Vec<(Word, String)>,
}

struct Selector<'a, 'b> {
    graph: &'a mut Graph<'b>,
    streams: &'a [Stream],
    code: Code,
    pointers: Vec<(Word, u32)>,
    passed: Vec<(Word, String)>,
    parts: HashMap<(Word, Part), Value>,
    constants: usize,
}

pub fn select(generation: Generation, graph: &mut Graph<'_>, turn: &Turn) -> Option<Selected> {
    let pointers = turn.streams.iter().map(|Stream { line, is_aligned, .. }| {
        let kept = if *is_aligned { u32::MAX } else { !(alignment(line.slope) - 1) };
        (graph.op(And, line.start, kept), if line.repeats { 0 } else { LANES * line.slope })
    });
    let mut it = Selector {
        pointers: pointers.collect(),
        graph,
        streams: &turn.streams,
        code: Code::new(generation),
        passed: Vec::new(),
        parts: HashMap::new(),
        constants: 0,
    };
    if turn.fails != ZERO {
        let operands = [it.get(turn.fails, Part::Mask)?];
        let record = Instruction::new((Unit::Alu, 1, None), "or r26, r26, r{0}", &operands);
        it.code.add(record);
    }
    // Every load must come before the stores that replace its elements.
    let mut stores = Vec::new();
    for (pointer, stream) in turn.streams.iter().enumerate() {
        let Some(word) = stream.stored else { continue };
        let word = if stream.line.slope < 4 { it.without_extension(word) } else { word };
        let parts: &[Part] = match stream.line.slope {
            4 => &WORDS,
            2 if it.graph.form(word) == Form::Sums && it.is_plain_product(word) => &[Part::Sums],
            _ => &[Part::Low],
        };
        for &part in parts {
            stores.push((pointer, stream.line.slope, part, it.get(word, part)?));
        }
    }
    for (pointer, bytes, part, value) in stores {
        match (part, bytes) {
            (Part::Words(half), _) => it.code.store(pointer, VECTOR * half as u32, value),
            (Part::Sums, _) => it.code.store_narrowed(pointer, value),
            (_, 2) => it.code.store(pointer, 0, value),
            _ => it.code.store_bytes(pointer, value),
        }
    }
    Some(Selected { code: it.code, pointers: it.pointers, passed: it.passed })
}

impl Selector<'_, '_> {
    fn prim(&self, word: Word) -> Option<(Prim, [Word; 3])> {
        match self.graph.node(word)?.source {
            Source::Prim(prim, words) => Some((prim, words)),
            _ => None,
        }
    }

    /// A word with the same low half.
    fn without_extension(&self, word: Word) -> Word {
        match self.prim(word) {
            Some((Extend(_), [a, ..]) | (And, [a, Word::Const(0xffff), _])) => {
                self.without_extension(a)
            }
            _ => word,
        }
    }

    fn factors(&self, word: Word) -> Option<[Word; 2]> {
        match self.prim(word)? {
            (Mul, [a, b, _]) => Some([a, b]),
            (Shl, [a, Word::Const(count @ ..16), _]) => Some([a, Word::Const(1 << count)]),
            _ => None,
        }
    }

    fn is_plain_product(&self, word: Word) -> bool {
        self.factors(word)
            .is_some_and(|it| it.iter().all(|it| self.graph.half_sign(&[*it]).is_some()))
    }

    fn get(&mut self, word: Word, part: Part) -> Option<Value> {
        if let Some(&value) = self.parts.get(&(word, part)) {
            return Some(value);
        }
        let value = match part {
            _ if !self.graph.varies(word) => self.uniform(word, part)?,
            Part::Low => self.low(word)?,
            Part::High => self.high(word)?,
            Part::Words(half) => self.words(word, half)?,
            Part::Sums => self.sums(word)?,
            Part::Mask => self.mask(word)?,
        };
        self.parts.insert((word, part), value);
        Some(value)
    }

    fn pair(&mut self, [a, b]: [Word; 2], part: Part) -> Option<[Value; 2]> {
        Some([self.get(a, part)?, self.get(b, part)?])
    }

    fn both(&mut self, word: Word, [first, second]: [Part; 2]) -> Option<[Value; 2]> {
        let second = self.get(word, second)?;
        Some([self.get(word, first)?, second])
    }

    fn scalar(&mut self, word: Word, class: Class) -> Value {
        if let Word::Const(value) = word {
            return self.code.constant(class, value);
        }
        let known = self.passed.iter().position(|it| it.0 == word).unwrap_or_else(|| {
            self.passed.push((word, self.graph.program.slot()));
            self.passed.len() - 1
        });
        let text = format!("lda r{{d}}, {}", self.passed[known].1);
        self.code.emit((Unit::LoadA, 7, Some(class)), text, &[])
    }

    fn table(&mut self, class: Class, words: &[u32]) -> Value {
        let depth = self.graph.program.vector(bytemuck::cast_slice(words));
        let text = below_stack(self.code.generation, "vlda", class, depth);
        self.code.emit((Unit::LoadA, 7, Some(class)), text, &[])
    }

    fn uniform(&mut self, word: Word, part: Part) -> Option<Value> {
        Some(match (part, word) {
            (Part::High, _) => {
                let high = self.graph.op(Shr(Unsigned), word, 16);
                self.get(high, Part::Low)?
            }
            (Part::Mask, _) => {
                let truth = self.graph.truth(word);
                let all = self.graph.op(Sub, 0, truth);
                self.scalar(all, Class::Mask)
            }
            (Part::Sums, Word::Const(value)) => self.table(Class::Sums, &[value; LANES as usize]),
            (Part::Sums, _) => {
                let whole = self.both(word, WORDS)?;
                self.code.sums_of(whole)
            }
            (Part::Words(1), _) => self.get(word, Part::Words(0))?,
            (Part::Low, Word::Const(value)) => {
                self.get(Word::Const((value & 0xffff) * 0x1_0001), Part::Words(0))?
            }
            // AIE2 loads a vector in two turns, so the move slot makes every other constant.
            (_, Word::Const(value))
                if self.code.generation == Generation::Npu2 || self.constants % 2 == 1 =>
            {
                self.constants += 1;
                self.table(Class::Vector, &[value; LANES as usize / 2])
            }
            _ => {
                self.constants += 1;
                let scalar = self.scalar(word, Class::Scalar);
                self.code.broadcast(if part == Part::Low { 16 } else { 32 }, scalar)
            }
        })
    }

    /// A part of a function that treats each part of its operands alike.
    fn lanewise(&mut self, prim: Prim, [a, b, c]: [Word; 3], part: Part) -> Option<Value> {
        let bits = if WORDS.contains(&part) { 32 } else { 16 };
        if prim == Select {
            let ([yes, no], mut mask) = (self.pair([b, c], part)?, self.get(a, Part::Mask)?);
            if part == Part::Words(1) {
                let count = self.code.constant(Class::Scalar, -16i32 as u32);
                mask = self.code.on_masks("lshl", mask, count);
            }
            return Some(self.code.select(bits, mask, yes, no));
        }
        let shift = if part == Part::High { 16 } else { 0 };
        match (prim, b.constant().filter(|_| bits == 16).map(|it| (it >> shift) as u16)) {
            (And, Some(u16::MAX)) | (Or | Xor, Some(0)) => return self.get(a, part),
            (And, Some(0)) => return self.get(ZERO, part),
            _ => {}
        }
        let pair @ [first, second] = self.pair([a, b], part)?;
        let (code, narrow) = (&mut self.code, self.graph.half_sign(&[a, b]).filter(|_| bits == 16));
        // Low halves that extend with their signs are in the order of the words, however those are read.
        let sign = |sign| if narrow == Some(Unsigned) { Unsigned } else { sign };
        Some(match prim {
            Add => code.lanewise(&format!("vadd.{bits}"), first, second),
            Sub => code.lanewise(&format!("vsub.{bits}"), first, second),
            And => code.lanewise("vband", first, second),
            Or => code.or(first, second),
            Xor => code.xor(first, second),
            Min(own) => code.min(bits, sign(own), pair),
            Max(own) => code.max(bits, sign(own), pair),
            Lt(own) => code.less(bits, sign(own), pair),
            Ge(own) => code.at_least(bits, sign(own), pair),
            _ => return None,
        })
    }

    /// 16 bits of `word >> count`.
    fn shifted(&mut self, word: Word, sign: Sign, count: u32) -> Option<Value> {
        if count == 16 {
            return self.get(word, Part::High);
        }
        let sums = self.get(word, Part::Sums)?;
        let bits = self.code.narrow(sums, count);
        if count < 16 || sign == Signed || self.graph.is_natural(word) {
            return Some(bits);
        }
        let kept = self.get(Word::Const(u32::MAX >> count), Part::Low)?;
        Some(self.code.lanewise("vband", bits, kept))
    }

    fn low(&mut self, word: Word) -> Option<Value> {
        let node = self.graph.node(word)?;
        let has = |part| self.parts.contains_key(&(word, part));
        match (node.source, node.form) {
            (Source::Prim(Mul | Shl, _), Form::Sums) if !has(Part::Sums) => {
                let [a, b] = self.factors(word)?;
                let factors = [self.factor(a)?, self.factor(b)?];
                let product = self.code.multiply(None, false, factors);
                Some(self.code.narrow(product, 0))
            }
            (_, Form::Sums) => self.shifted(word, Signed, 0),
            (Source::Prim(Lt(_) | Ge(_), _), _) => {
                self.lanewise(Select, [word, ONE, ZERO], Part::Low)
            }
            (Source::Prim(prim @ (Add | Sub | And | Or | Xor | Select), words), _)
                if !has(WORDS[0]) =>
            {
                self.lanewise(prim, words, Part::Low)
            }
            (_, Form::Whole) => {
                let whole = self.both(word, WORDS)?;
                Some(self.code.shuffle(SEPARATE, whole))
            }
            (Source::Prim(Shl, _), _) => self.get(ZERO, Part::Low),
            (Source::Prim(Shr(sign), [a, count, _]), _) => self.shifted(a, sign, count.constant()?),
            (Source::Prim(Extend(_), [a, ..]), _) => self.get(a, Part::Low),
            (Source::Prim(prim, words), _) => self.lanewise(prim, words, Part::Low),
            (Source::Stream(pointer, Width { bytes: 1, sign }), _) => {
                let excess = self.excess(pointer);
                let mut bytes = self.code.load_halves(pointer, excess.is_some());
                if let Some(excess) = excess {
                    bytes = self.code.slide(bytes, bytes, excess);
                }
                Some(self.code.unpack(bytes, sign))
            }
            (Source::Stream(pointer, _), _) => Some(self.load(pointer, 0)),
            (Source::Native(native, words), _) => self.on_bfloats(native, words),
            (Source::Counter | Source::Gather(..), _) => None,
        }
    }

    fn high(&mut self, word: Word) -> Option<Value> {
        match (self.graph.half_sign(&[word]), self.graph.form(word)) {
            (Some(_), _) if self.graph.is_natural(word) => self.get(ZERO, Part::Low),
            (_, Form::Sums) => {
                let sums = self.get(word, Part::Sums)?;
                Some(self.code.narrow(sums, 16))
            }
            (Some(_), _) => {
                let is_negative = self.graph.op(Lt(Signed), word, 0);
                self.lanewise(Select, [is_negative, Word::Const(u32::MAX), ZERO], Part::Low)
            }
            (_, Form::Whole) => {
                let whole = self.both(word, WORDS)?;
                Some(self.code.shuffle(SEPARATE + 1, whole))
            }
            (_, Form::Halves) => match self.prim(word)? {
                (Shl, [a, ..]) => self.get(a, Part::Low),
                (Shr(sign), [a, count, _]) => self.shifted(a, sign, count.constant()? + 16),
                (prim, words) => self.lanewise(prim, words, Part::High),
            },
        }
    }

    fn words(&mut self, word: Word, half: usize) -> Option<Value> {
        let (node, part) = (self.graph.node(word)?, Part::Words(half));
        Some(match (node.form, node.source) {
            (Form::Halves, _) => {
                let halves = self.both(word, [Part::Low, Part::High])?;
                self.code.shuffle(INTERLEAVE + half as u32, halves)
            }
            (Form::Sums, _) => {
                let sums = self.get(word, Part::Sums)?;
                self.code.words_of(sums)[half]
            }
            (_, Source::Counter) => {
                let lanes: [u32; 16] = std::array::from_fn(|at| (16 * half + at) as u32);
                let lanes = self.table(Class::Vector, &lanes);
                self.code.counter(lanes)
            }
            (_, Source::Prim(prim, words)) => self.lanewise(prim, words, part)?,
            (_, Source::Stream(pointer, _)) => self.load(pointer, VECTOR * half as u32),
            (_, Source::Gather(address, width)) => {
                let addresses = self.get(address, part)?;
                self.code.gather(&crate::compiler::scalar::load(width), addresses)
            }
            (_, Source::Native(_, [a, _])) => {
                let bfloats = self.get(a, Part::Low)?;
                self.code.floor(bfloats, Native::FRACTION_BITS)[half]
            }
        })
    }

    /// The low half, with the sign under which it is all of the word, if there is one.
    fn factor(&mut self, word: Word) -> Option<(Value, Sign)> {
        Some((self.get(word, Part::Low)?, self.graph.half_sign(&[word]).unwrap_or(Unsigned)))
    }

    /// Adds a product to any `sums`, or subtracts it from them.
    fn product(
        &mut self,
        mut sums: Option<Value>,
        subtracts: bool,
        [a, b]: [Word; 2],
    ) -> Option<Value> {
        let mut crossed = None;
        for (wide, other) in [(a, b), (b, a)] {
            if self.graph.half_sign(&[wide]).is_none() {
                let factors = [(self.get(wide, Part::High)?, Unsigned), self.factor(other)?];
                crossed = Some(self.code.multiply(crossed, false, factors));
            }
        }
        if let Some(crossed) = crossed {
            let high = self.code.narrow(crossed, 0);
            let raised = self.code.upshift(high, Signed, 16);
            sums = Some(sums.map_or(raised, |sums| self.code.add_sums(subtracts, sums, raised)));
        }
        let factors = [self.factor(a)?, self.factor(b)?];
        Some(self.code.multiply(sums, subtracts, factors))
    }

    fn sums(&mut self, word: Word) -> Option<Value> {
        if let Some(factors) = self.factors(word) {
            return self.product(None, false, factors);
        }
        match (self.graph.form(word), self.graph.half_sign(&[word])) {
            (Form::Sums, _) => {
                let (prim, [a, b, _]) = self.prim(word)?;
                let swaps = prim == Add && self.term(b).is_none();
                let (first, second) = if swaps { (b, a) } else { (a, b) };
                let sums = self.get(first, Part::Sums)?;
                if let Some(factors) = self.term(second) {
                    return self.product(Some(sums), prim == Sub, factors);
                }
                let other = self.get(second, Part::Sums)?;
                Some(self.code.add_sums(prim == Sub, sums, other))
            }
            (Form::Whole, _) => {
                let whole = self.both(word, WORDS)?;
                Some(self.code.sums_of(whole))
            }
            (Form::Halves, Some(sign)) => {
                let low = self.get(word, Part::Low)?;
                Some(self.code.upshift(low, sign, 0))
            }
            (Form::Halves, None) => {
                let ([low, high], one) =
                    (self.both(word, [Part::Low, Part::High])?, self.factor(ONE)?);
                let raised = self.code.upshift(high, Signed, 16);
                Some(self.code.multiply(Some(raised), false, [(low, Unsigned), one]))
            }
        }
    }

    /// A word as a product that the multiplier adds in one step.
    fn term(&self, word: Word) -> Option<[Word; 2]> {
        let whole = self.graph.half_sign(&[word]).map(|_| [word, ONE]);
        self.factors(word).filter(|_| self.is_plain_product(word)).or(whole)
    }

    fn mask(&mut self, word: Word) -> Option<Value> {
        let are_bools = |words: &[Word]| words.iter().all(|it| self.graph.is_bool(*it));
        match self.prim(word) {
            Some((prim @ (Lt(_) | Ge(_)), words)) if self.graph.half_sign(&words).is_some() => {
                self.lanewise(prim, words, Part::Low)
            }
            Some((prim @ (Lt(_) | Ge(_)), words)) => {
                let first = self.lanewise(prim, words, Part::Words(0))?;
                let second = self.lanewise(prim, words, Part::Words(1))?;
                let count = self.code.constant(Class::Scalar, 16);
                let second = self.code.on_masks("lshl", second, count);
                Some(self.code.on_masks("or", first, second))
            }
            Some((prim @ (And | Or | Xor), [a, b, _])) if are_bools(&[a, b]) => {
                let [a, b] = self.pair([a, b], Part::Mask)?;
                Some(self.code.on_masks(
                    if prim == And {
                        "and"
                    } else if prim == Or {
                        "or"
                    } else {
                        "xor"
                    },
                    a,
                    b,
                ))
            }
            Some((Select, [test, yes, no])) if are_bools(&[yes, no]) => {
                let ([yes, no], test) =
                    (self.pair([yes, no], Part::Mask)?, self.get(test, Part::Mask)?);
                let differences = self.code.on_masks("xor", yes, no);
                let changes = self.code.on_masks("and", differences, test);
                Some(self.code.on_masks("xor", no, changes))
            }
            _ => {
                let is_set = self.graph.op(Lt(Unsigned), 0, word);
                self.get(is_set, Part::Mask)
            }
        }
    }

    /// How far a stream starts past its pointer, unless it is known not to.
    fn excess(&mut self, pointer: usize) -> Option<Value> {
        let line = Some(self.streams[pointer]).filter(|it| !it.is_aligned)?.line;
        let excess = self.graph.op(And, line.start, alignment(line.slope) - 1);
        Some(self.scalar(excess, Class::Scalar))
    }

    fn load(&mut self, pointer: usize, offset: u32) -> Value {
        let first = self.code.load(pointer, offset);
        let Some(excess) = self.excess(pointer) else { return first };
        let second = self.code.load(pointer, offset + VECTOR);
        self.code.slide(first, second, excess)
    }

    fn floats(&mut self, word: Word) -> Option<Value> {
        if let Some(Source::Stream(number, Width { bytes: 2, .. })) =
            self.graph.node(word).map(|it| it.source)
            && let Stream { is_aligned: true, stored: None, .. } = self.streams[number]
        {
            self.pointers.push(self.pointers[number]);
            return Some(self.code.load_floats(self.pointers.len() - 1));
        }
        let bfloats = self.get(word, Part::Low)?;
        Some(self.code.floats_of(bfloats))
    }

    fn on_bfloats(&mut self, native: Native, [a, b]: [Word; 2]) -> Option<Value> {
        let floats = if native == Native::Sum {
            let (a, b) = (self.floats(a)?, self.floats(b)?);
            self.code.add_floats(a, b)
        } else {
            let ([a, b], zeros) = (self.pair([a, b], Part::Low)?, self.get(ZERO, Part::Low)?);
            self.code.multiply_bfloats(a, b, zeros)
        };
        Some(self.code.bfloats_of(floats))
    }
}
