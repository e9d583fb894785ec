//! Prints steps as scalar assembly, which is the same for both generations.
//!
//! No function recurses, so there is no stack: `sp` stays where it is, and each variable without a
//! register has a word of its own below it. All other memory is reached through `p7`, which keeps
//! those accesses in order under `.noalias`.

use std::collections::HashMap;

use super::code::{Address, Prim, Routine, Sign, Step, Var, Width, Word, ZERO, walk};
use super::program::Program;
use super::registers;

/// Divides `r31` by `r30`, and leaves the remainder in `r29`.
const DIVIDE: &str = "divide:\nmova r29, #0\n.rept 32\ndivs r29, r31, r29, r30\n.endr\nret lr";

struct Printer<'a> {
    program: &'a mut Program,
    lines: Vec<String>,
    registers: HashMap<Var, u32>,
    slots: HashMap<Var, String>,
    divides: bool,
}

/// The lines of the main loop and of the routines that it needs.
pub fn print(program: &mut Program, main: &Routine) -> Vec<String> {
    let routines = std::mem::take(&mut program.routines);
    let mut is_called = vec![false; routines.len()];
    let mut waiting = vec![main];
    while let Some(routine) = waiting.pop() {
        walk(&routine.body, &mut |step| match *step {
            Step::Call(_, number, _) if !std::mem::replace(&mut is_called[number], true) => {
                waiting.push(&routines[number].0)
            }
            _ => {}
        });
    }
    let mut printer = Printer {
        program,
        lines: Vec::new(),
        registers: HashMap::new(),
        slots: HashMap::new(),
        divides: false,
    };
    let mut clobbers = vec![0; routines.len()];
    for (number, (routine, name)) in routines.iter().enumerate().filter(|it| is_called[it.0]) {
        (printer.registers, clobbers[number]) = registers::allocate(routine, &clobbers);
        printer.line(format!("routine{number}: // {}", name.unwrap_or("a helper")));
        printer.routine(routine);
    }
    let called = std::mem::take(&mut printer.lines);
    printer.registers = registers::allocate(main, &clobbers).0;
    printer.steps(&main.body);
    printer.lines.extend(called);
    printer.lines.extend(printer.divides.then(|| DIVIDE.to_owned()));
    printer.lines
}

/// The instruction that puts a constant in a register.
pub fn constant(register: &str, value: u32) -> String {
    match is_small(value) {
        true => format!("mova {register}, #{}", value as i32),
        false => format!("movxm {register}, #{value:#x}"),
    }
}

/// Whether the constant fits an instruction that takes only one slot.
pub fn is_small(value: u32) -> bool {
    (-1024..1024).contains(&(value as i32))
}

/// The mnemonic of a load.
pub fn load(width: Width) -> String {
    let sign = if width.sign == Sign::Signed { 's' } else { 'u' };
    if width.bytes == 4 { "lda".into() } else { format!("lda.{sign}{}", width.bits()) }
}

impl Printer<'_> {
    fn line(&mut self, line: String) {
        self.lines.push(line);
    }

    fn slot(&mut self, var: Var) -> String {
        self.slots.entry(var).or_insert_with(|| self.program.slot()).clone()
    }

    fn register(&self, word: Word) -> Option<u32> {
        self.registers.get(&word.var()?).copied()
    }

    fn fetch(&mut self, word: Word, to: u32) {
        let line = match (word, self.register(word)) {
            (_, Some(from)) if from == to => return,
            (_, Some(from)) => format!("mov r{to}, r{from}"),
            (Word::Const(value), _) => constant(&format!("r{to}"), value),
            (Word::Var(var), _) => format!("lda r{to}, {}", self.slot(var)),
        };
        self.line(line);
    }

    /// A register that holds the word: its own, or else `spare`.
    fn read(&mut self, word: Word, spare: u32) -> String {
        let register = self.register(word).unwrap_or(spare);
        self.fetch(word, register);
        format!("r{register}")
    }

    fn put(&mut self, from: u32, var: Var) {
        let line = match self.register(var.into()) {
            Some(to) if from == to => return,
            Some(to) => format!("mov r{to}, r{from}"),
            None => format!("st r{from}, {}", self.slot(var)),
        };
        self.line(line);
    }

    /// Prints lines in which `{d}` is the register for `var`.
    fn write(&mut self, var: Var, text: &str) {
        let register = self.register(var.into()).unwrap_or(28);
        let text = text.replace("{d}", &format!("r{register}"));
        let idle = format!("mov r{register}, r{register}");
        self.lines.extend(text.lines().filter(|line| *line != idle).map(str::to_owned));
        self.put(register, var);
    }

    /// Copies between registers as if all at once. Each pair is a target and a source.
    fn shuffle(&mut self, mut moves: Vec<(u32, u32)>) {
        moves.retain(|(to, from)| to != from);
        while !moves.is_empty() {
            let (to, from) =
                match moves.iter().position(|it| moves.iter().all(|other| other.1 != it.0)) {
                    Some(free) => moves.remove(free),
                    None => (28, std::mem::replace(&mut moves[0].1, 28)),
                };
            self.line(format!("mov r{to}, r{from}"));
        }
    }

    /// Puts words in the registers from `r0` on.
    fn pass(&mut self, words: &[Word]) {
        let passed = || (0..).zip(words.iter().copied());
        self.shuffle(passed().filter_map(|(to, word)| Some((to, self.register(word)?))).collect());
        for (to, word) in passed() {
            if self.register(word).is_none() {
                self.fetch(word, to);
            }
        }
    }

    fn receive(&mut self, vars: &[Var]) {
        let mut moves = Vec::new();
        for (from, &var) in (0..).zip(vars) {
            match self.register(var.into()) {
                Some(to) => moves.push((to, from)),
                None => self.put(from, var),
            }
        }
        self.shuffle(moves);
    }

    fn routine(&mut self, routine: &Routine) {
        let mut calls = false;
        walk(&routine.body, &mut |step| {
            calls |= matches!(step, Step::Call(..) | Step::Set(_, Prim::Div | Prim::Rem, _))
        });
        let link = calls.then(|| self.program.slot());
        self.lines.extend(link.iter().map(|slot| format!("st lr, {slot}")));
        self.receive(&routine.parameters);
        self.steps(&routine.body);
        self.pass(&routine.results);
        self.lines.extend(link.iter().map(|slot| format!("lda lr, {slot}")));
        self.line("ret lr".into());
    }

    fn steps(&mut self, steps: &[Step]) {
        steps.iter().for_each(|step| self.step(step));
    }

    fn step(&mut self, step: &Step) {
        match step {
            Step::Set(var, prim, words) => self.set(*var, *prim, *words),
            Step::Load(var, width, address) => {
                let place = self.point_at(*address, *width);
                self.write(*var, &format!("{} {{d}}, {place}", load(*width)));
            }
            Step::Store(word, width, address) => {
                let (place, value) = (self.point_at(*address, *width), self.read(*word, 30));
                let kind =
                    if width.bytes == 4 { String::new() } else { format!(".s{}", width.bits()) };
                self.line(format!("st{kind} {value}, {place}"));
            }
            Step::Call(results, routine, arguments) => {
                self.pass(arguments);
                self.line(format!("jl #routine{routine}"));
                self.receive(results);
            }
            Step::If(test, yes, no) => self.branch(*test, yes, no),
            Step::Block(label, body) => {
                self.steps(body);
                let mut is_target = false;
                walk(body, &mut |step| is_target |= matches!(step, Step::Exit(to) if to == label));
                self.lines.extend(is_target.then(|| format!("at{}:", label.0)));
            }
            Step::Exit(label) => self.line(format!("j #at{}", label.0)),
            Step::Loop(body) => {
                let top = self.program.label().0;
                self.line(format!("at{top}:"));
                self.steps(body);
                self.line(format!("j #at{top}"));
            }
            Step::Count(count) => {
                let top = self.program.label().0;
                self.set(count.counter, Prim::Move, [ZERO; 3]);
                self.line(format!("at{top}:"));
                self.steps(&count.body);
                let (counter, last) =
                    (self.read(count.counter.into(), 28), self.read(count.last, 29));
                self.line(format!("ne r31, {counter}, {last}"));
                self.write(count.counter, &format!("add {{d}}, {counter}, #1"));
                self.line(format!("jnz r31, #at{top}"));
            }
            Step::Assembly(assembly) => {
                let mut text = assembly.text.clone();
                for (at, word) in (0..).zip(&assembly.reads) {
                    text = text.replace(&format!("{{{at}}}"), &self.read(*word, 28 + at));
                }
                match assembly.result {
                    Some(var) => self.write(var, &text),
                    None => self.line(text),
                }
            }
        }
    }

    fn branch(&mut self, test: Word, yes: &[Step], no: &[Step]) {
        let test = self.read(test, 28);
        if let [Step::Exit(label)] = yes {
            self.line(format!("jnz {test}, #at{}", label.0));
            return self.steps(no);
        } else if let [Step::Exit(label)] = no {
            self.line(format!("jz {test}, #at{}", label.0));
            return self.steps(yes);
        }
        let (otherwise, end) = (self.program.label().0, self.program.label().0);
        self.line(format!("jz {test}, #at{otherwise}"));
        self.steps(yes);
        let skips = !no.is_empty() && !matches!(yes.last(), Some(Step::Exit(_)));
        self.lines.extend(skips.then(|| format!("j #at{end}")));
        self.line(format!("at{otherwise}:"));
        self.steps(no);
        self.lines.extend(skips.then(|| format!("at{end}:")));
    }

    /// Gives the operand of a load or a store.
    fn point_at(&mut self, Address { base, offset, .. }: Address, width: Width) -> String {
        let is_near = width.bytes == 4 && offset < 32;
        match base {
            Word::Const(base) => {
                self.line(format!("movxm p7, #{:#x}", base.wrapping_add(offset) & 0xf_ffff))
            }
            _ if is_near || offset == 0 => {
                let base = self.read(base, 28);
                self.line(format!("mov p7, {base}"));
                return format!("[p7, #{offset}]");
            }
            _ => {
                let (base, offset) = (self.read(base, 28), self.read(offset.into(), 29));
                self.line(format!("add r28, {base}, {offset}\nmov p7, r28"));
            }
        }
        "[p7, #0]".into()
    }

    fn set(&mut self, var: Var, prim: Prim, [a, b, c]: [Word; 3]) {
        let unsigned = |sign| if sign == Sign::Unsigned { "u" } else { "" };
        let text = match (prim, b) {
            (Prim::Move | Prim::Within, _) => {
                let register = self.register(var.into()).or(self.register(a)).unwrap_or(28);
                self.fetch(a, register);
                return self.put(register, var);
            }
            (Prim::Div | Prim::Rem, _) => {
                self.divides = true;
                self.fetch(a, 31);
                self.fetch(b, 30);
                self.line("jl #divide".into());
                return self.put(if prim == Prim::Div { 31 } else { 29 }, var);
            }
            (Prim::Select, _) => {
                self.fetch(a, 27);
                format!("sel.nez {{d}}, {}, {}, r27", self.read(b, 29), self.read(c, 30))
            }
            (Prim::Add, Word::Const(value)) if (-64..64).contains(&(value as i32)) => {
                format!("add {{d}}, {}, #{}", self.read(a, 28), value as i32)
            }
            (Prim::Eq, ZERO) => format!("eqz {{d}}, {}", self.read(a, 28)),
            (Prim::Ne, ZERO) => format!("nez {{d}}, {}", self.read(a, 28)),
            (Prim::LeadingZeros, _) => format!("clz {{d}}, {}", self.read(a, 28)),
            (Prim::And, Word::Const(mask @ (0xff | 0xffff))) => {
                format!("extend.u{} {{d}}, {}", mask.count_ones(), self.read(a, 28))
            }
            (Prim::Extend(width), _) => {
                let sign = if width.sign == Sign::Signed { 's' } else { 'u' };
                format!("extend.{sign}{} {{d}}, {}", width.bits(), self.read(a, 28))
            }
            // A negative count shifts right.
            (Prim::Shr(sign), _) => {
                let (value, name) =
                    (self.read(a, 28), if sign == Sign::Signed { "ashl" } else { "lshl" });
                let count = self.read(b.constant().map_or(b, |it| it.wrapping_neg().into()), 29);
                match b {
                    Word::Const(_) => format!("{name} {{d}}, {value}, {count}"),
                    Word::Var(_) => {
                        format!("mova r30, #0\nsub r29, r30, {count}\n{name} {{d}}, {value}, r29")
                    }
                }
            }
            (Prim::Min(sign) | Prim::Max(sign), _) => {
                let (a, b) = (self.read(a, 28), self.read(b, 29));
                let test = if prim == Prim::Min(sign) { "nez" } else { "eqz" };
                format!("lt{} r27, {a}, {b}\nsel.{test} {{d}}, {a}, {b}, r27", unsigned(sign))
            }
            (Prim::Lt(sign), _) => self.binary(&format!("lt{}", unsigned(sign)), a, b),
            (Prim::Ge(sign), _) => self.binary(&format!("ge{}", unsigned(sign)), a, b),
            (Prim::Add, _) => self.binary("add", a, b),
            (Prim::Sub, _) => self.binary("sub", a, b),
            (Prim::Mul, _) => self.binary("mul", a, b),
            (Prim::And, _) => self.binary("and", a, b),
            (Prim::Or, _) => self.binary("or", a, b),
            (Prim::Xor, _) => self.binary("xor", a, b),
            (Prim::Shl, _) => self.binary("lshl", a, b),
            (Prim::Eq, _) => self.binary("eq", a, b),
            (Prim::Ne, _) => self.binary("ne", a, b),
        };
        self.write(var, &text);
    }

    fn binary(&mut self, name: &str, a: Word, b: Word) -> String {
        format!("{name} {{d}}, {}, {}", self.read(a, 28), self.read(b, 29))
    }
}
