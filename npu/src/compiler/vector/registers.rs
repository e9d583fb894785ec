//! Gives registers to a straight run of vector instructions.

use std::collections::VecDeque;
use std::ops::Range;

use super::machine::{Class, Instruction, below_stack};
use crate::Generation;
use crate::compiler::program::{Program, VECTOR};

/// Each after those whose invariants are made from its own.
pub const CLASSES: [Class; 5] =
    [Class::Sums, Class::Vector, Class::Mask, Class::Shift, Class::Scalar];

/// `r16` takes masks that nothing reads, and `r24` to `r26` steer the loop.
pub fn of(generation: Generation, class: Class) -> Range<u8> {
    match class {
        Class::Sums if generation == Generation::Npu1 => 0..9,
        Class::Sums => 0..5,
        Class::Vector => 0..12,
        Class::Mask => 17..24,
        Class::Shift => 0..4,
        Class::Scalar => 4..16,
    }
}

#[derive(Clone, Copy)]
pub enum Operand {
    Register(u8),
    /// The result of the task at this place.
    Task(usize),
}

#[derive(Clone)]
pub struct Task<'a> {
    pub instruction: &'a Instruction,
    pub operands: Vec<Operand>,
    /// A register that is set aside for its result.
    pub to: Option<u8>,
}

/// Lines that store register `{d}`, and lines that load it again.
type Home = [String; 2];

struct Allocator<'a> {
    generation: Generation,
    tasks: &'a [Task<'a>],
    /// From the one that came free first, which lets the assembler move its next write furthest up.
    free: [VecDeque<u8>; CLASSES.len()],
    registers: Vec<Option<u8>>,
    /// The places that have yet to read each result.
    readers: Vec<VecDeque<usize>>,
    spills: Option<&'a mut Program>,
    homes: Vec<Option<Home>>,
    free_homes: [Vec<Home>; CLASSES.len()],
    text: String,
}

/// The lines, without the last `pinned` registers of each class. Values go to memory only if there
/// is a program to set that aside. The error is the class that ran out.
pub fn allocate(
    generation: Generation,
    tasks: &[Task<'_>],
    pinned: [usize; CLASSES.len()],
    spills: Option<&mut Program>,
) -> Result<String, Class> {
    let mut readers = vec![VecDeque::new(); tasks.len()];
    for (place, task) in tasks.iter().enumerate() {
        sources(task).for_each(|source| readers[source].push_back(place));
    }
    let mut it = Allocator {
        generation,
        tasks,
        free: CLASSES
            .map(|class| of(generation, class).rev().skip(pinned[class as usize]).collect()),
        registers: vec![None; tasks.len()],
        readers,
        spills,
        homes: vec![None; tasks.len()],
        free_homes: Default::default(),
        text: String::new(),
    };
    (0..tasks.len()).try_for_each(|place| it.task(place))?;
    Ok(it.text)
}

fn sources<'a>(task: &'a Task<'_>) -> impl Iterator<Item = usize> + 'a {
    task.operands
        .iter()
        .filter_map(|it| if let Operand::Task(place) = it { Some(*place) } else { None })
}

impl Allocator<'_> {
    fn class(&self, place: usize) -> Class {
        self.tasks[place].instruction.kind.2.unwrap_or(Class::Scalar)
    }

    fn line(&mut self, text: &str, result: u8) {
        self.text += &text.replace("{d}", &result.to_string());
        self.text.push('\n');
    }

    fn task(&mut self, place: usize) -> Result<(), Class> {
        let task = &self.tasks[place];
        let mut text = task.instruction.text.clone();
        for (at, operand) in task.operands.iter().enumerate() {
            let register = match *operand {
                Operand::Register(register) => register,
                Operand::Task(source) => self.fetch(source, place)?,
            };
            text = text.replace(&format!("{{{at}}}"), &register.to_string());
        }
        // A gather writes its result before it has read the last of its addresses.
        let writes_early = text.lines().nth(2).is_some();
        if !writes_early {
            self.release(task);
        }
        if let (Some(class), None) = (task.instruction.kind.2, task.to) {
            self.registers[place] = Some(self.take(class, place)?);
        }
        if writes_early {
            self.release(task);
        }
        self.line(&text, task.to.or(self.registers[place]).unwrap_or(0));
        Ok(())
    }

    fn fetch(&mut self, source: usize, reader: usize) -> Result<u8, Class> {
        if let Some(register) = self.registers[source] {
            return Ok(register);
        }
        let register = self.take(self.class(source), reader)?;
        let [_, load] = self.homes[source].clone().ok_or(self.class(source))?;
        self.line(&load, register);
        self.registers[source] = Some(register);
        Ok(register)
    }

    fn release(&mut self, task: &Task<'_>) {
        for source in sources(task) {
            self.readers[source].pop_front();
            if self.readers[source].is_empty() {
                let class = self.class(source) as usize;
                self.free[class].extend(self.registers[source].take());
                self.free_homes[class].extend(self.homes[source].take());
            }
        }
    }

    /// A free register, or that of the value whose next reader is furthest from `place`.
    fn take(&mut self, class: Class, place: usize) -> Result<u8, Class> {
        if let Some(register) = self.free[class as usize].pop_front() {
            return Ok(register);
        }
        let next = |it: &usize| self.readers[*it].front().copied();
        let held =
            (0..place).filter(|it| self.registers[*it].is_some() && self.class(*it) == class);
        let victim = held.filter(|it| next(it) != Some(place)).max_by_key(next).ok_or(class)?;
        let program = self.spills.as_deref_mut().filter(|_| class != Class::Shift).ok_or(class)?;
        let register = self.registers[victim].take().ok_or(class)?;
        if self.homes[victim].is_none() {
            let home = self.free_homes[class as usize].pop();
            let home = home.unwrap_or_else(|| new_home(self.generation, program, class));
            self.line(&home[0], register);
            self.homes[victim] = Some(home);
        }
        Ok(register)
    }
}

fn new_home(generation: Generation, program: &mut Program, class: Class) -> Home {
    if matches!(class, Class::Mask | Class::Scalar) {
        let slot = program.slot();
        return ["st", "lda"].map(|mnemonic| format!("{mnemonic} r{{d}}, {slot}"));
    }
    let vectors = if class == Class::Sums { 2 } else { 1 };
    let depth = program.vector(&vec![0; vectors * VECTOR as usize]);
    ["vst", "vlda"].map(|mnemonic| below_stack(generation, mnemonic, class, depth))
}
