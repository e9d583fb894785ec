//! Overlaps the turns of a vector loop.
//!
//! Turns start a fixed interval apart. Each instruction gets a place in its turn at which its slot
//! is free in all of them, and the turns are written out in the order of those times. The assembler
//! then packs that order into bundles, so a mistake in the times here costs only speed.

use std::collections::HashMap;

use super::machine::{Class, Code, Instruction, Unit, Value};
use super::registers::{self, CLASSES, Operand, Task};
use crate::Generation;
use crate::compiler::program::Program;

/// The lines before the loops, those of one turn, and those of several that overlap.
pub struct Pipeline {
    pub prologue: String,
    pub single: String,
    pub overlapped: Option<(usize, String)>,
}

/// How many registers of each class keep a value that is the same in every turn.
type Limits = [usize; CLASSES.len()];

/// A turn, in which each invariant that has no register of its own is made anew for each reader.
struct Plan<'a> {
    generation: Generation,
    instructions: &'a [Instruction],
    pinned: HashMap<Value, u8>,
    counts: Limits,
    tasks: Vec<Task<'a>>,
}

/// `most_turns` is a power of two. Gives nothing if one instruction needs too many registers.
pub fn pipeline(code: &Code, program: &mut Program, most_turns: usize) -> Option<Pipeline> {
    let plan = |limits| Plan::new(code, limits);
    let roomy = CLASSES.map(|class| registers::of(code.generation, class).len().saturating_sub(2));
    let mut interval = plan(roomy).busiest();
    let length = plan(roomy).times(i64::MAX >> 2).and_then(|it| Some(-it.into_iter().min()?))?;
    while most_turns > 1 && interval < 2 * length {
        let mut limits = roomy;
        loop {
            let plan = plan(limits);
            let Some(times) = plan.times(interval) else { break };
            match plan.written_out(&times, interval, most_turns) {
                Ok(pipeline) => return Some(pipeline),
                Err(class) if plan.counts[class as usize] == 0 => break,
                Err(class) => limits[class as usize] = plan.counts[class as usize] - 1,
            }
        }
        interval += 1 + interval / 12;
    }
    let plan = plan(CLASSES.map(|class| if class == Class::Scalar { 8 } else { 0 }));
    let single = plan.allocate(&plan.tasks, Some(program)).ok()?;
    Some(Pipeline { prologue: plan.prologue().ok()?, single, overlapped: None })
}

impl<'a> Plan<'a> {
    fn new(code: &'a Code, limits: Limits) -> Self {
        let (generation, instructions) = (code.generation, &code.instructions[..]);
        let mut plan = Self {
            generation,
            instructions,
            pinned: HashMap::new(),
            counts: Limits::default(),
            tasks: Vec::new(),
        };
        for class in CLASSES {
            let uses = plan.uses();
            let is_wanted = |it: &Value| uses[*it] > 0 && !instructions[*it].varies;
            let mut wanted: Vec<_> = (0..instructions.len()).filter(is_wanted).collect();
            wanted.retain(|it| instructions[*it].kind.2 == Some(class));
            wanted.sort_by_key(|it| std::cmp::Reverse(uses[*it]));
            wanted.truncate(limits[class as usize]);
            plan.counts[class as usize] = wanted.len();
            plan.pinned.extend(wanted.into_iter().zip(registers::of(generation, class).rev()));
        }
        let (uses, mut places) = (plan.uses(), HashMap::new());
        let mut tasks = Vec::new();
        for value in (0..instructions.len()).filter(|it| instructions[*it].varies && uses[*it] > 0)
        {
            let place = plan.push(value, &places, &mut tasks);
            places.insert(value, place);
        }
        Self { tasks, ..plan }
    }

    /// How often a turn reads each value.
    fn uses(&self) -> Vec<usize> {
        let mut uses = vec![0; self.instructions.len()];
        for (value, instruction) in self.instructions.iter().enumerate().rev() {
            uses[value] +=
                usize::from(instruction.kind.2.is_none() || instruction.access.is_some());
            if uses[value] > 0 && !self.pinned.contains_key(&value) {
                instruction.operands.iter().for_each(|it| uses[*it] += 1);
            }
        }
        uses
    }

    /// Adds a task after those for its invariants, and gives its place.
    fn push(
        &self,
        value: Value,
        places: &HashMap<Value, usize>,
        tasks: &mut Vec<Task<'a>>,
    ) -> usize {
        let instruction = &self.instructions[value];
        let operands =
            instruction.operands.iter().map(|it| match (self.pinned.get(it), places.get(it)) {
                (Some(&register), _) => Operand::Register(register),
                (_, Some(&place)) => Operand::Task(place),
                _ => Operand::Task(self.push(*it, places, tasks)),
            });
        let task = Task {
            instruction,
            operands: operands.collect(),
            to: self.pinned.get(&value).copied(),
        };
        tasks.push(task);
        tasks.len() - 1
    }

    fn allocate(&self, tasks: &[Task<'_>], spills: Option<&mut Program>) -> Result<String, Class> {
        registers::allocate(self.generation, tasks, self.counts, spills)
    }

    fn prologue(&self) -> Result<String, Class> {
        let mut tasks = Vec::new();
        for value in (0..self.instructions.len()).filter(|it| self.pinned.contains_key(it)) {
            self.push(value, &HashMap::new(), &mut tasks);
        }
        self.allocate(&tasks, None)
    }

    /// The most bundles that a turn takes of any slot.
    fn busiest(&self) -> i64 {
        let mut loads = HashMap::<Unit, i64>::new();
        for Task { instruction, .. } in &self.tasks {
            *loads.entry(instruction.kind.0).or_default() +=
                instruction.text.lines().count() as i64;
        }
        loads.into_values().max().unwrap_or(1)
    }

    /// For each task, the latest time at which it needs a register for its result. Late is best,
    /// as it keeps values short-lived.
    fn times(&self, interval: i64) -> Option<Vec<i64>> {
        (self.busiest() <= interval).then_some(())?;
        let mut times = vec![0; self.tasks.len()];
        let mut first_read = vec![0; self.tasks.len()];
        let mut taken = std::collections::HashSet::new();
        // The times of the earliest access through each pointer so far, and of its last.
        let mut accesses = HashMap::<usize, (i64, i64)>::new();
        for (place, Task { instruction, operands, .. }) in self.tasks.iter().enumerate().rev() {
            let (unit, latency, _) = instruction.kind;
            let lag = if operands.is_empty() { latency - 1 } else { 0 };
            let pointer = instruction.access.as_ref().map(|it| it.0);
            let next_access =
                pointer.and_then(|it| accesses.get(&it)).map_or(i64::MAX, |it| it.0 - lag);
            let mut time = (first_read[place] - latency + 1).min(next_access);
            for _ in instruction.text.lines() {
                time -= 1;
                while !taken.insert((unit, time.rem_euclid(interval))) {
                    time -= 1;
                }
            }
            times[place] = time + lag;
            if let Some(pointer) = pointer {
                let (first, last) = accesses.entry(pointer).or_insert((0, time + lag));
                *first = time + lag;
                // A pointer's accesses step it on, so those of two turns cannot mingle.
                (*last - *first < interval).then_some(())?;
            }
            for operand in operands {
                if let Operand::Task(source) = *operand {
                    first_read[source] = first_read[source].min(time);
                }
            }
        }
        Some(times)
    }

    fn in_order(&self, times: &[i64], interval: i64, turns: usize) -> Result<String, Class> {
        let count = self.tasks.len();
        let mut order = Vec::from_iter(0..turns * count);
        order.sort_by_key(|it| times[it % count] + (it / count) as i64 * interval);
        let mut places = vec![0; order.len()];
        order.iter().enumerate().for_each(|(place, it)| places[*it] = place);
        let tasks = order.iter().map(|it| {
            let mut task = self.tasks[it % count].clone();
            for operand in &mut task.operands {
                if let Operand::Task(source) = operand {
                    *source = places[it / count * count + *source];
                }
            }
            task
        });
        self.allocate(&Vec::from_iter(tasks), None)
    }

    fn written_out(&self, times: &[i64], interval: i64, turns: usize) -> Result<Pipeline, Class> {
        // A few turns show any shortage of registers, and more quickly.
        let span = times.iter().min().map_or(0, |first| -first / interval) as usize;
        self.in_order(times, interval, turns.min(span + 2))?;
        let overlapped = Some((turns, self.in_order(times, interval, turns)?));
        Ok(Pipeline { prologue: self.prologue()?, single: self.in_order(times, 0, 1)?, overlapped })
    }
}
