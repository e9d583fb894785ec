//! One turn of a loop as pure functions, each computed once, with what is known of their values.
//!
//! A word that is the same in every turn has no node: its steps go before the loop.

use std::collections::HashMap;

use crate::compiler::code::Prim::*;
use crate::compiler::code::Sign::{Signed, Unsigned};
use crate::compiler::code::{ONE, Prim, Sign, Var, Width, Word, ZERO};
use crate::compiler::library::Native;
use crate::compiler::program::Program;

/// The turns that run side by side.
pub const LANES: u32 = 32;
/// A longer loop stays scalar.
pub const MOST_TURNS: u32 = 1 << 16;

/// The least and the greatest value of a word, read as signed.
pub type Range = (i64, i64);
const ANY: Range = (i32::MIN as i64, i32::MAX as i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Counter,
    Prim(Prim, [Word; 3]),
    /// Consecutive elements, from the stream with this number.
    Stream(usize, Width),
    /// An element at any address.
    Gather(Word, Width),
    Native(Native, [Word; 2]),
}

/// How the 32 bits of a word are best held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A vector of the low halves, and one of the high halves if those are wanted.
    Halves,
    /// Two vectors of whole words.
    Whole,
    /// An accumulator.
    Sums,
}

/// A word that is `start` plus `slope` times the turn's number, or its lane's if it `repeats`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line {
    pub start: Word,
    pub slope: u32,
    pub repeats: bool,
}

#[derive(Clone, Copy)]
pub struct Node {
    pub source: Source,
    pub form: Form,
    pub line: Option<Line>,
    /// The longest chain of nodes that ends in it.
    pub depth: u32,
}

pub struct Graph<'a> {
    pub program: &'a mut Program,
    pub ranges: HashMap<Var, Range>,
    /// 1 if the vector code may run at all. It is known before the loop.
    pub is_safe: Word,
    nodes: HashMap<Var, Node>,
    known: HashMap<Source, Word>,
}

impl<'a> Graph<'a> {
    pub fn new(program: &'a mut Program, ranges: HashMap<Var, Range>) -> Self {
        Self { program, ranges, is_safe: ONE, nodes: HashMap::new(), known: HashMap::new() }
    }

    pub fn require(&mut self, test: Word) {
        self.is_safe = self.op(And, self.is_safe, test);
    }

    pub fn node(&self, word: Word) -> Option<Node> {
        self.nodes.get(&word.var()?).copied()
    }

    pub fn varies(&self, word: Word) -> bool {
        self.node(word).is_some()
    }

    pub fn form(&self, word: Word) -> Form {
        self.node(word).map_or(Form::Halves, |it| it.form)
    }

    pub fn range(&self, word: Word) -> Range {
        match word {
            Word::Const(value) => ((value as i32).into(), (value as i32).into()),
            Word::Var(var) => self.ranges.get(&var).copied().unwrap_or(ANY),
        }
    }

    fn lies_in(&self, word: Word, (least, greatest): Range) -> bool {
        let (low, high) = self.range(word);
        least <= low && high <= greatest
    }

    pub fn is_natural(&self, word: Word) -> bool {
        self.range(word).0 >= 0
    }

    pub fn is_bool(&self, word: Word) -> bool {
        self.lies_in(word, (0, 1))
    }

    /// How the low halves of all these words extend to them, if they do.
    pub fn half_sign(&self, words: &[Word]) -> Option<Sign> {
        let fits =
            |sign| words.iter().all(|it| self.lies_in(*it, Width { bytes: 2, sign }.range()));
        [Signed, Unsigned].into_iter().find(|sign| fits(*sign))
    }

    pub fn line(&self, word: Word) -> Option<Line> {
        self.node(word).map_or(Some(Line { start: word, slope: 0, repeats: false }), |it| it.line)
    }

    pub fn op(&mut self, prim: Prim, a: impl Into<Word>, b: impl Into<Word>) -> Word {
        self.compute(prim, [a.into(), b.into(), ZERO])
    }

    pub fn select(&mut self, test: Word, yes: Word, no: Word) -> Word {
        self.compute(Select, [test, yes, no])
    }

    /// 1 where `word` is not 0.
    pub fn truth(&mut self, word: Word) -> Word {
        if self.is_bool(word) { word } else { self.op(Lt(Unsigned), 0, word) }
    }

    pub fn compute(&mut self, prim: Prim, words: [Word; 3]) -> Word {
        let (prim, words) = prim.simplify(words);
        if let Some(word) = self.settled(prim, words) {
            return word;
        } else if let Some(&word) = self.known.get(&Source::Prim(prim, words)) {
            return word;
        }
        let word = if words.iter().any(|it| self.varies(*it)) {
            self.expanded(prim, words).unwrap_or_else(|| self.add(Source::Prim(prim, words)))
        } else {
            let (range, word) = (self.range_of(prim, words), self.program.compute(prim, words));
            self.ranges.extend(word.var().map(|var| (var, range)));
            word
        };
        self.known.insert(Source::Prim(prim, words), word);
        word
    }

    /// The result, where it is an operand or the ranges leave no choice.
    fn settled(&self, prim: Prim, [a, b, c]: [Word; 3]) -> Option<Word> {
        let are_ordered = |sign, a, b| {
            (sign == Signed || self.is_natural(a)) && self.range(a).1 <= self.range(b).0
        };
        match (prim, b) {
            (Move | Within, _) => Some(a),
            (Extend(width), _) if self.lies_in(a, width.range()) => Some(a),
            (And, Word::Const(mask))
                if mask.wrapping_add(1).is_power_of_two() && self.lies_in(a, (0, mask.into())) =>
            {
                Some(a)
            }
            (Select, ONE) if c == ZERO && self.is_bool(a) => Some(a),
            (Min(sign), _) if are_ordered(sign, a, b) => Some(a),
            (Max(sign), _) if are_ordered(sign, b, a) => Some(a),
            _ => None,
        }
    }

    /// The same value from what the vector unit has.
    fn expanded(&mut self, prim: Prim, [a, b, _]: [Word; 3]) -> Option<Word> {
        Some(match (prim, b) {
            (Eq, ZERO) if self.is_bool(a) => self.op(Xor, a, 1),
            (Eq | Ne, _) => {
                let mut difference = self.op(Sub, a, b);
                if self.half_sign(&[a, b]).is_some() && b != ZERO {
                    difference = self.op(And, difference, 0xffff);
                }
                self.op(if prim == Eq { Ge(Unsigned) } else { Lt(Unsigned) }, 0, difference)
            }
            (Extend(Width { bytes, sign: Unsigned }), _) => self.op(And, a, (1 << (8 * bytes)) - 1),
            (Extend(Width { bytes: 1, .. }), _) => {
                let (size, sign) = (self.op(And, a, 0x7f), self.op(And, a, 0x80));
                self.op(Sub, size, sign)
            }
            (Shl, Word::Const(count @ 17..)) => {
                let raised = self.op(Shl, a, count - 16);
                self.op(Shl, raised, 16)
            }
            (Shl | Shr(_), Word::Var(_)) => {
                let most = if self.is_natural(b) { self.range(b).1 } else { 31 };
                let steps = [16, 8, 4, 2, 1].into_iter().filter(|step| i64::from(*step) <= most);
                steps.fold(a, |value, step: u32| {
                    let (is_due, moved) = (self.op(And, b, step), self.op(prim, value, step));
                    self.select(is_due, moved, value)
                })
            }
            (Div, Word::Const(by @ 1..)) if self.lies_in(a, (0, 0x7fff)) => {
                // A reciprocal whose error, times any dividend, stays below the last bit kept.
                let (most, by) = (self.range(a).1 as u64, u64::from(by));
                let factor = |shift: u32| (1u64 << shift).div_ceil(by);
                let shift = (0..32).find(|&it| most * (factor(it) * by - (1 << it)) < 1 << it)?;
                u32::try_from(most * factor(shift)).ok()?;
                let scaled = self.op(Mul, a, factor(shift) as u32);
                self.op(Shr(Unsigned), scaled, shift)
            }
            (Div, _) if !self.varies(b) => self.quotient(a, b)?,
            (Rem, _) if !self.varies(b) => {
                let quotient = self.op(Div, a, b);
                let multiple = self.op(Mul, quotient, b);
                self.op(Sub, a, multiple)
            }
            (LeadingZeros, _) => {
                let (mut rest, mut zeros) = (a, Word::Const(32));
                for step in [16, 8, 4, 2, 1] {
                    let upper = self.op(Shr(Unsigned), rest, step);
                    let lower = self.op(And, rest, (1 << step) - 1);
                    let fewer = self.op(Sub, zeros, step);
                    rest = self.select(upper, upper, lower);
                    zeros = self.select(upper, fewer, zeros);
                }
                self.op(Sub, zeros, rest)
            }
            _ => return None,
        })
    }

    /// Divides 16 bits that vary, plus any word that does not, as an item's `x` and `y` need.
    fn quotient(&mut self, dividend: Word, by: Word) -> Option<Word> {
        let (small, large) = match self.node(dividend)?.source {
            _ if self.lies_in(dividend, (0, 0xffff)) => (dividend, ZERO),
            Source::Prim(Add, [a, b, _]) if !self.varies(b) => (a, b),
            Source::Prim(Add, [a, b, _]) if !self.varies(a) => (b, a),
            _ => return None,
        };
        self.lies_in(small, (0, 0xffff)).then_some(())?;
        let cannot_wrap = self.op(Ge(Signed), large, 0);
        self.require(cannot_wrap);
        let reciprocal = self.op(Div, 0xffff, by);
        let reciprocal = self.op(And, reciprocal, 0xffff);
        let scaled = self.op(Mul, small, reciprocal);
        // This is short by at most one, and the remainder of the large part adds at most one more.
        let mut part = self.op(Shr(Unsigned), scaled, 16);
        let (used, carried) = (self.op(Mul, part, by), self.op(Rem, large, by));
        let left = self.op(Sub, small, used);
        let mut rest = self.op(Add, left, carried);
        for _ in 0..2 {
            let (fits, less) = (self.op(Ge(Unsigned), rest, by), self.op(Sub, rest, by));
            part = self.op(Add, part, fits);
            rest = self.select(fits, less, rest);
        }
        let (part, whole) = (self.op(And, part, 0xffff), self.op(Div, large, by));
        Some(self.op(Add, part, whole))
    }

    fn range_of(&self, prim: Prim, words: [Word; 3]) -> Range {
        let [a, b, c] = words.map(|it| self.range(it));
        let count = words[1].constant().map(|it| it % 32);
        let are_natural = a.0 >= 0 && b.0 >= 0;
        let least_natural = [a, b].into_iter().filter(|it| it.0 >= 0).map(|it| (0, it.1)).min();
        let range = match (prim, count) {
            (Add, _) => (a.0 + b.0, a.1 + b.1),
            (Sub, _) => (a.0 - b.1, a.1 - b.0),
            (Mul, _) => [a.0 * b.0, a.0 * b.1, a.1 * b.0, a.1 * b.1]
                .into_iter()
                .fold((i64::MAX, i64::MIN), |(low, high), it| (low.min(it), high.max(it))),
            (Shl, Some(count)) => (a.0 << count, a.1 << count),
            (Shr(Unsigned), Some(count)) if a.0 < 0 => (0, (u32::MAX >> count).into()),
            (Shr(_), Some(count)) => (a.0 >> count, a.1 >> count),
            (Eq | Ne | Lt(_) | Ge(_), _) => (0, 1),
            (Min(sign), _) if sign == Signed || are_natural => (a.0.min(b.0), a.1.min(b.1)),
            (Max(sign), _) if sign == Signed || are_natural => (a.0.max(b.0), a.1.max(b.1)),
            (And | Min(_), _) if least_natural.is_some() => least_natural.unwrap_or(ANY),
            (And | Or | Xor, _) => {
                let reach = [!a.0, a.1, !b.0, b.1].into_iter().fold(0, i64::max);
                let limit = (reach as u64 + 1).next_power_of_two() as i64;
                (if are_natural { 0 } else { -limit }, limit - 1)
            }
            (Select, _) => (b.0.min(c.0), b.1.max(c.1)),
            (Extend(width), _) => width.range(),
            (LeadingZeros, _) => (0, 32),
            _ => ANY,
        };
        if ANY.0 <= range.0 && range.1 <= ANY.1 { range } else { ANY }
    }

    fn line_of(&mut self, prim: Prim, [a, b, _]: [Word; 3]) -> Option<Line> {
        let (first, second) = (self.line(a)?, self.line(b)?);
        let slope = match prim {
            Add | Sub
                if first.slope == 0 || second.slope == 0 || first.repeats == second.repeats =>
            {
                prim.evaluate([first.slope, second.slope, 0])
            }
            Mul | Shl => prim.evaluate([first.slope, b.constant()?, 0]),
            And if (first.start, first.slope, b) == (ZERO, 1, Word::Const(LANES - 1)) => {
                return Some(Line { repeats: true, ..first });
            }
            _ => return None,
        };
        let start = self.op(prim, first.start, second.start);
        let repeats = [first, second].iter().any(|it| it.repeats && it.slope != 0);
        Some(Line { start, slope, repeats })
    }

    pub fn add(&mut self, source: Source) -> Word {
        if let Some(&word) = self.known.get(&source) {
            return word;
        }
        let (range, line, words) = match source {
            Source::Counter => (
                (0, MOST_TURNS as i64 - 1),
                Some(Line { start: ZERO, slope: 1, repeats: false }),
                [ZERO; 3],
            ),
            Source::Prim(prim, words) => {
                (self.range_of(prim, words), self.line_of(prim, words), words)
            }
            Source::Stream(_, width) => (range_of_width(width), None, [ZERO; 3]),
            Source::Gather(address, width) => (range_of_width(width), None, [address, ZERO, ZERO]),
            Source::Native(Native::FixedPoint, [a, b]) => (ANY, None, [a, b, ZERO]),
            Source::Native(_, [a, b]) => ((0, 0xffff), None, [a, b, ZERO]),
        };
        let var = self.program.temporary();
        self.ranges.insert(var, range);
        let [a, b, c] = words.map(|it| self.form(it));
        let form = match source {
            Source::Counter | Source::Gather(..) => Form::Whole,
            Source::Prim(Mul, _) => Form::Sums,
            Source::Prim(Shl, [_, count, _]) if count != Word::Const(16) => Form::Sums,
            Source::Prim(Add | Sub, _) if a == Form::Sums || b == Form::Sums => Form::Sums,
            Source::Prim(Min(_) | Max(_), _) if self.half_sign(&words).is_none() => Form::Whole,
            _ if self.half_sign(&[var.into()]).is_some() => Form::Halves,
            Source::Prim(And | Or | Xor, _) if a != Form::Whole && b != Form::Whole => Form::Halves,
            Source::Prim(Select, _) if b != Form::Whole && c != Form::Whole => Form::Halves,
            Source::Prim(Shl | Shr(_), _) => Form::Halves,
            _ => Form::Whole,
        };
        let depths = words.iter().filter_map(|it| self.node(*it)).map(|it| it.depth + 1);
        self.nodes.insert(var, Node { source, form, line, depth: depths.max().unwrap_or(0) });
        self.known.insert(source, var.into());
        var.into()
    }
}

pub fn range_of_width(width: Width) -> Range {
    if width.bytes < 4 { width.range() } else { ANY }
}
