//! Which bytes of each slice an item can reach, in one launch.
//!
//! A core cannot ask for data, so the host must know beforehand what to send it. With the launch's
//! sizes and scalars filled in, each word is followed as a multiple of the item's `x`, `y` and `z`
//! plus a range, modulo 2^32.

use std::collections::HashMap;

use super::code::{Count, Label, Prim, Region, Sign, Step, Var, Word, walk};
use super::driver::Item;
use super::program::MEMORY;

/// Item `i` reaches only the bytes from `slope * i + low` to before `slope * i + high`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub slope: i64,
    pub low: i64,
    pub high: i64,
}

/// What is known of the accesses to one slice.
#[derive(Clone, Copy, Debug)]
pub struct Reach {
    /// `None` if they may be anywhere.
    pub window: Option<Window>,
    /// The expression that reaches furthest.
    pub expression: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Form {
    slopes: [i64; 3],
    low: i64,
    high: i64,
}

/// Past this, a product could overflow, and a form says nothing of a word anyway.
const LIMIT: i64 = 1 << 31;

impl Form {
    fn range(low: i64, high: i64) -> Self {
        Self { slopes: [0; 3], low, high }
    }

    fn constant(self) -> Option<i64> {
        (self == Self::range(self.low, self.low)).then_some(self.low)
    }

    fn plus(self, other: Self) -> Self {
        let slopes = [0, 1, 2].map(|axis| self.slopes[axis] + other.slopes[axis]);
        Self { slopes, low: self.low + other.low, high: self.high + other.high }
    }

    fn times(self, factor: i64) -> Self {
        let (low, high) = (self.low * factor, self.high * factor);
        Self { slopes: self.slopes.map(|it| it * factor), low: low.min(high), high: low.max(high) }
    }

    fn spread(self) -> i64 {
        self.high - self.low
    }
}

/// A variable that is missing may hold anything.
type State = HashMap<Var, Form>;

struct Analysis<'a> {
    sides: [i64; 3],
    parameters: &'a [u8],
    /// The states in which each label has been reached so far.
    exits: HashMap<Label, Vec<State>>,
    reaches: HashMap<usize, Reach>,
}

/// For each slice that is accessed, by its position among the kernel's parameters.
pub fn analyse(item: &Item, sides: [u32; 3], parameters: &[u8]) -> HashMap<usize, Reach> {
    let sides = sides.map(i64::from);
    let mut analysis =
        Analysis { sides, parameters, exits: HashMap::new(), reaches: HashMap::new() };
    let mut state: State = item.origins.iter().map(|&var| (var, Form::range(0, 0))).collect();
    state.insert(item.index, Form { slopes: analysis.slopes_of(1), low: 0, high: 0 });
    analysis.steps(&item.steps, state);
    analysis.reaches
}

impl Analysis<'_> {
    /// Those of `slope` times the item's index.
    fn slopes_of(&self, slope: i64) -> [i64; 3] {
        let [width, height, _] = self.sides;
        let slopes = [slope, slope.saturating_mul(width), slope.saturating_mul(width * height)];
        [0, 1, 2].map(|axis| if self.sides[axis] > 1 { slopes[axis] } else { 0 })
    }

    /// The same values with other slopes, and so a wider range.
    fn with_slopes(&self, form: Form, slopes: [i64; 3]) -> Form {
        (0..3).fold(Form { slopes, ..form }, |result, axis| {
            let change =
                form.slopes[axis].saturating_sub(slopes[axis]).saturating_mul(self.sides[axis] - 1);
            let change = change.clamp(-4 * LIMIT, 4 * LIMIT);
            Form { low: result.low + change.min(0), high: result.high + change.max(0), ..result }
        })
    }

    fn bounds(&self, form: Form) -> Form {
        self.with_slopes(form, [0; 3])
    }

    /// The form, if a word that is read with `sign` has just its value.
    fn exact(&self, form: Option<Form>, sign: Sign) -> Option<Form> {
        let least = if sign == Sign::Signed { -LIMIT } else { 0 };
        form.filter(|it| self.bounds(*it).low >= least)
    }

    fn either(&self, a: Form, b: Form) -> Form {
        self.tightest(a, b, |a, b| (a.low.min(b.low), a.high.max(b.high)))
    }

    /// Combines two forms under the slopes of one, whichever leaves less in doubt.
    fn tightest(&self, a: Form, b: Form, combine: impl Fn(Form, Form) -> (i64, i64)) -> Form {
        let [first, second] = [a.slopes, b.slopes].map(|slopes| {
            let (low, high) = combine(self.with_slopes(a, slopes), self.with_slopes(b, slopes));
            Form { slopes, low, high }
        });
        if first.spread() <= second.spread() { first } else { second }
    }

    fn merge(&self, states: impl IntoIterator<Item = State>) -> Option<State> {
        states.into_iter().reduce(|mut merged, other| {
            merged.retain(|var, form| {
                other.get(var).map(|it| *form = self.either(*form, *it)).is_some()
            });
            merged
        })
    }

    fn compute(&self, prim: Prim, [a, b, c]: [Option<Form>; 3]) -> Option<Form> {
        if let [Some(a), Some(b), Some(c)] = [a, b, c].map(|it| it?.constant()) {
            let value = (prim.evaluate([a, b, c].map(|it| it as u32)) as i32).into();
            return Some(Form::range(value, value));
        }
        let natural = |form| self.exact(form, Sign::Unsigned);
        let positive = b.and_then(Form::constant).filter(|it| *it > 0);
        let below = |limit: Form| Form::range(0, (self.bounds(limit).high - 1).max(0));
        let form = match prim {
            Prim::Move => a?,
            Prim::Add => a?.plus(b?),
            Prim::Sub => a?.plus(b?.times(-1)),
            Prim::Mul => b?
                .constant()
                .and_then(|it| Some(a?.times(it)))
                .or_else(|| Some(b?.times(a?.constant()?)))?,
            Prim::Shl => a?.times(1 << positive?.min(31)),
            Prim::Shr(_) => self.divide(natural(a)?, 1 << positive?.min(31)).0,
            Prim::Div => self.divide(natural(a)?, positive?).0,
            Prim::Rem => natural(a)
                .zip(positive)
                .map(|(a, by)| self.divide(a, by).1)
                .or(natural(b).map(below))?,
            Prim::And => Form::range(0, self.bounds(natural(b).or(natural(a))?).high),
            Prim::Min(sign) => match [a, b].map(|it| self.exact(it, sign)) {
                [Some(a), Some(b)] => {
                    self.tightest(a, b, |a, b| (a.low.min(b.low), a.high.min(b.high)))
                }
                [a, b] => {
                    Form::range(0, self.bounds(a.or(b).filter(|_| sign == Sign::Unsigned)?).high)
                }
            },
            Prim::Max(sign) => {
                let (a, b) = (self.exact(a, sign)?, self.exact(b, sign)?);
                self.tightest(a, b, |a, b| (a.low.max(b.low), a.high.max(b.high)))
            }
            Prim::Extend(width) => {
                let (least, greatest) = width.range();
                let fits =
                    |it: &Form| self.bounds(*it).low >= least && self.bounds(*it).high <= greatest;
                a.filter(fits).unwrap_or(Form::range(least, greatest))
            }
            Prim::Select => match a.and_then(Form::constant) {
                Some(0) => c?,
                Some(_) => b?,
                None => self.either(b?, c?),
            },
            Prim::Within => {
                [a, natural(b).map(below)].into_iter().flatten().min_by_key(|it| it.spread())?
            }
            _ => return None,
        };
        let bounds = self.bounds(form);
        let parts = [bounds.low, bounds.high, form.low, form.high].into_iter().chain(form.slopes);
        parts.into_iter().all(|it| it.abs() < LIMIT).then_some(form)
    }

    /// The quotient and the remainder of a form that is never negative.
    fn divide(&self, form: Form, by: i64) -> (Form, Form) {
        let whole = form.slopes.map(|it| if it % by == 0 { it } else { 0 });
        let rest = Form { slopes: [0, 1, 2].map(|axis| form.slopes[axis] - whole[axis]), ..form };
        let bounds = self.bounds(rest);
        let (low, high) = (bounds.low.div_euclid(by), bounds.high.div_euclid(by));
        let remainder = if low == high {
            rest.plus(Form::range(-low * by, -low * by))
        } else {
            Form::range(0, by - 1)
        };
        (Form { slopes: whole.map(|it| it / by), low, high }, remainder)
    }

    fn access(&mut self, parameter: usize, expression: usize, start: Option<Form>, bytes: u32) {
        let window = start.map(|form| {
            // The slope is that of the first axis along which the launch has several items.
            let axis = self.sides.iter().position(|side| *side > 1).unwrap_or(0);
            let slope = form.slopes[axis].max(0);
            let form = self.with_slopes(form, self.slopes_of(slope));
            Window { slope, low: form.low, high: form.high + i64::from(bytes) }
        });
        let last = self.sides.iter().product::<i64>() - 1;
        let reach = self.reaches.entry(parameter).or_insert(Reach { window, expression });
        let Some(known) = reach.window else { return };
        let joined = window.map(|new| {
            let slope = new.slope.min(known.slope);
            let high = |it: Window| it.high + (it.slope - slope) * last;
            Window { slope, low: new.low.min(known.low), high: high(new).max(high(known)) }
        });
        if joined != reach.window {
            *reach = Reach { window: joined, expression };
        }
    }

    /// The state after the steps, unless their end is never reached.
    fn steps(&mut self, steps: &[Step], state: State) -> Option<State> {
        steps.iter().try_fold(state, |state, step| self.step(step, state))
    }

    fn step(&mut self, step: &Step, mut state: State) -> Option<State> {
        let form = |word: &Word| match *word {
            Word::Var(var) => state.get(&var).copied(),
            Word::Const(value) => Some(Form::range((value as i32).into(), (value as i32).into())),
        };
        let result = match step {
            Step::Set(_, prim, words) => self.compute(*prim, words.each_ref().map(form)),
            Step::Load(_, width, address) | Step::Store(_, width, address) => {
                let start = self.compute(
                    Prim::Add,
                    [form(&address.base), form(&address.offset.into()), form(&0.into())],
                );
                if let Region::Slice { parameter, expression } = address.region {
                    self.access(parameter, expression, start, width.bytes);
                }
                let at =
                    start.and_then(Form::constant).filter(|_| address.region == Region::Constant);
                let bytes = at.and_then(|at| {
                    self.parameters
                        .get(usize::try_from(at - i64::from(MEMORY)).ok()?..)?
                        .get(..width.bytes as usize)
                });
                bytes.and_then(|it| {
                    form(
                        &width
                            .extend(it.iter().rfold(0, |sum, byte| sum << 8 | u32::from(*byte)))
                            .into(),
                    )
                })
            }
            Step::If(test, yes, no) => {
                let test = form(test).and_then(Form::constant);
                let taken = [(yes, test != Some(0)), (no, test.is_none_or(|it| it == 0))];
                let ends: Vec<_> = taken
                    .iter()
                    .filter(|it| it.1)
                    .filter_map(|it| self.steps(it.0, state.clone()))
                    .collect();
                return self.merge(ends);
            }
            Step::Block(label, body) => {
                let end = self.steps(body, state);
                let exits = self.exits.remove(label).unwrap_or_default();
                return self.merge(exits.into_iter().chain(end));
            }
            Step::Exit(label) => {
                self.exits.entry(*label).or_default().push(state);
                return None;
            }
            Step::Loop(body) | Step::Count(Count { body, .. }) => {
                let last = step.reads().first().and_then(form).map(|it| self.bounds(it));
                walk(body, &mut |step| step.writes().iter().for_each(|var| _ = state.remove(var)));
                let mut inside = state.clone();
                let counter =
                    self.exact(last, Sign::Unsigned).map(|last| Form::range(0, last.high));
                inside.extend(step.writes().first().copied().zip(counter));
                self.steps(body, inside);
                return matches!(step, Step::Count(_)).then_some(state);
            }
            Step::Call(..) | Step::Assembly(_) => None,
        };
        for var in step.writes() {
            match result {
                Some(form) => state.insert(*var, form),
                None => state.remove(var),
            };
        }
        Some(state)
    }
}
