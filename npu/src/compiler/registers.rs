//! Gives the variables of one routine their scalar registers.

use std::collections::{BTreeMap, HashMap};

use super::code::{Prim, Routine, Step, Var, Word};

/// `r27` to `r31` are for selections, divisions, constants and values that have no register.
const REGISTERS: u32 = 27;

/// The positions from a variable's first write to its last read.
#[derive(Clone, Copy)]
struct Life {
    start: usize,
    end: usize,
    /// Its uses, where one in a loop counts for several.
    weight: f64,
}

#[derive(Default)]
struct Survey {
    /// A step reads at an even position, and writes at the next.
    position: usize,
    lives: BTreeMap<Var, Life>,
    /// The registers that are overwritten between a position and the next.
    clobbers: Vec<(usize, u32)>,
    loops: Vec<(usize, usize)>,
    /// What would save a move: the same register as another variable's, or a fixed one.
    partners: HashMap<Var, Vec<Result<Var, u32>>>,
}

impl Survey {
    fn touch(&mut self, var: Var, position: usize, weight: f64) {
        let life =
            self.lives.entry(var).or_insert(Life { start: position, end: position, weight: 0.0 });
        *life = Life { end: position, weight: life.weight + weight, ..*life };
    }

    fn passed(&mut self, words: impl Iterator<Item = Option<Var>>) {
        for (register, var) in (0..).zip(words) {
            var.into_iter()
                .for_each(|var| self.partners.entry(var).or_default().push(Err(register)));
        }
    }

    fn read(&mut self, words: &[Word], position: usize, weight: f64) {
        words.iter().filter_map(|it| it.var()).for_each(|var| self.touch(var, position, weight));
    }

    fn steps(&mut self, steps: &[Step], weight: f64, clobbers: &[u32]) {
        for step in steps {
            self.position += 2;
            let start = self.position;
            self.read(&step.reads(), start, weight);
            step.writes().iter().for_each(|var| self.touch(*var, start + 1, weight));
            match step {
                Step::Set(to, Prim::Move | Prim::Within, [Word::Var(from), ..]) => {
                    self.partners.entry(*to).or_default().push(Ok(*from));
                    self.partners.entry(*from).or_default().push(Ok(*to));
                }
                Step::Call(results, routine, arguments) => {
                    self.clobbers.push((start, clobbers[*routine]));
                    self.passed(arguments.iter().map(|it| it.var()));
                    self.passed(results.iter().copied().map(Some));
                }
                Step::Assembly(it) => self.clobbers.push((start, it.clobbers)),
                _ => {}
            }
            let repeats = matches!(step, Step::Loop(_) | Step::Count(_));
            let weight = if repeats { 8.0 * weight } else { weight };
            step.blocks().into_iter().for_each(|block| self.steps(block, weight, clobbers));
            if repeats {
                self.position += 2;
                self.loops.push((start + 2, self.position));
                let counter = step.writes().iter().map(|it| Word::Var(*it));
                self.read(&counter.chain(step.reads()).collect::<Vec<_>>(), self.position, weight);
            }
        }
    }
}

/// The register of each variable that gets one, and all that the routine overwrites. `clobbers`
/// has the latter for the routines that it calls.
pub fn allocate(routine: &Routine, clobbers: &[u32]) -> (HashMap<Var, u32>, u32) {
    let mut survey = Survey::default();
    routine.parameters.iter().for_each(|var| survey.touch(*var, 0, 1.0));
    survey.passed(routine.parameters.iter().copied().map(Some));
    survey.steps(&routine.body, 1.0, clobbers);
    survey.read(&routine.results, survey.position + 2, 1.0);
    survey.passed(routine.results.iter().map(|it| it.var()));

    let mut lives: Vec<_> = survey.lives.into_iter().collect();
    for (_, life) in &mut lives {
        for &(start, end) in &survey.loops {
            let overlaps = life.start <= end && life.end >= start;
            if overlaps && (life.start < start || life.end > end) {
                *life = Life { start: life.start.min(start), end: life.end.max(end), ..*life };
            }
        }
    }
    let density = |life: &Life| life.weight / ((life.end - life.start + 1) as f64).sqrt();
    lives.sort_by(|a, b| density(&b.1).total_cmp(&density(&a.1)));

    let mut taken = vec![0u32; survey.position + 4];
    let mut registers = HashMap::new();
    for (var, Life { start, end, .. }) in lives {
        let crossed =
            survey.clobbers.iter().filter(|it| start <= it.0 && it.0 < end).map(|it| it.1);
        let busy =
            crossed.chain(taken[start..=end].iter().copied()).fold(0, |all, some| all | some);
        let partners = survey.partners.get(&var).into_iter().flatten();
        let wanted =
            partners.filter_map(|it| it.map_or_else(Some, |other| registers.get(&other).copied()));
        if let Some(register) = wanted.chain(0..REGISTERS).find(|it| busy >> it & 1 == 0) {
            taken[start..=end].iter_mut().for_each(|it| *it |= 1 << register);
            registers.insert(var, register);
        }
    }
    let passed = (1 << routine.parameters.len().max(routine.results.len())) - 1;
    let overwritten = taken.into_iter().chain(survey.clobbers.iter().map(|it| it.1));
    (registers, overwritten.fold(passed, |all, some| all | some))
}
