//! A program as it is put together: its steps, its routines and the memory that it sets aside.

use super::code::{
    Address, Assembly, Count, Label, Prim, Routine, Step, Turns, Var, Width, Word, ZERO,
};

/// Where a core sees its own memory.
pub const MEMORY: u32 = 0x7_0000;
/// The bytes of a vector register.
pub const VECTOR: u32 = 64;

#[derive(Clone, Default)]
pub struct Program {
    /// The steps of the innermost open block.
    pub steps: Vec<Step>,
    /// Each after those that it calls, with its name if it is the library's.
    pub routines: Vec<(Routine, Option<&'static str>)>,
    /// The start of the core's memory, as the design loads it.
    pub memory: Vec<u8>,
    /// The words just below `sp` that are taken.
    pub slots: u32,
    /// The vectors below those, from the nearest, as the design loads them.
    pub vectors: Vec<[u8; VECTOR as usize]>,
    /// For each variable, whether only one step writes it.
    is_fixed: Vec<bool>,
    labels: usize,
}

impl Program {
    /// A variable that one step will write.
    pub fn temporary(&mut self) -> Var {
        self.is_fixed.push(true);
        Var(self.is_fixed.len() - 1)
    }

    /// A variable that any step may write.
    pub fn variable(&mut self) -> Var {
        self.is_fixed.push(false);
        Var(self.is_fixed.len() - 1)
    }

    pub fn variable_from(&mut self, value: impl Into<Word>) -> Var {
        let var = self.variable();
        self.set(var, value);
        var
    }

    pub fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels)
    }

    /// A word below `sp`, as an operand.
    pub fn slot(&mut self) -> String {
        self.slots += 1;
        format!("[sp, #-{}]", 4 * self.slots)
    }

    /// Keeps whole vectors below those words, and gives how far below they start.
    pub fn vector(&mut self, bytes: &[u8]) -> u32 {
        self.vectors.extend(bytes.as_chunks().0.iter().rev());
        VECTOR * self.vectors.len() as u32
    }

    /// Sets zeroed memory aside, and gives its address.
    pub fn reserve(&mut self, bytes: u32, alignment: u32) -> u32 {
        let start = self.memory.len().next_multiple_of(alignment as usize);
        // Far more than a core has is refused later, and need not be allocated for that.
        self.memory.resize((start + bytes as usize).min(1 << 20), 0);
        MEMORY + start as u32
    }

    pub fn constant(&mut self, bytes: &[u8], alignment: u32) -> u32 {
        let address = self.reserve(0, alignment);
        self.memory.extend(bytes);
        address
    }

    /// The value that `word` has now, whatever is written later.
    pub fn keep(&mut self, word: Word) -> Word {
        match word {
            Word::Var(var) if !self.is_fixed[var.0] => {
                let copy = self.temporary();
                self.steps.push(Step::Set(copy, Prim::Move, [word, ZERO, ZERO]));
                copy.into()
            }
            _ => word,
        }
    }

    pub fn set(&mut self, var: Var, value: impl Into<Word>) {
        self.steps.push(Step::Set(var, Prim::Move, [value.into(), ZERO, ZERO]));
    }

    /// Sets `var` to a function of itself.
    pub fn update(&mut self, var: Var, prim: Prim, other: impl Into<Word>) {
        let (prim, words) = prim.simplify([var.into(), other.into(), ZERO]);
        self.steps.push(Step::Set(var, prim, words));
    }

    pub fn compute(&mut self, prim: Prim, words: [Word; 3]) -> Word {
        let (prim, words) = prim.simplify(words);
        if prim == Prim::Move {
            return words[0];
        }
        let result = self.temporary();
        self.steps.push(Step::Set(result, prim, words));
        result.into()
    }

    pub fn op(&mut self, prim: Prim, a: impl Into<Word>, b: impl Into<Word>) -> Word {
        self.compute(prim, [a.into(), b.into(), ZERO])
    }

    pub fn select(&mut self, test: Word, yes: impl Into<Word>, no: impl Into<Word>) -> Word {
        self.compute(Prim::Select, [test, yes.into(), no.into()])
    }

    pub fn load(&mut self, width: Width, address: Address) -> Word {
        let result = self.temporary();
        self.steps.push(Step::Load(result, width, address));
        result.into()
    }

    pub fn store(&mut self, value: impl Into<Word>, width: Width, address: Address) {
        self.steps.push(Step::Store(value.into(), width, address));
    }

    /// The address `index` elements of `size` bytes further on.
    pub fn element(&mut self, address: Address, index: Word, size: u32) -> Address {
        match self.op(Prim::Mul, index, size) {
            Word::Const(bytes) => address.after(bytes),
            bytes => Address { base: self.op(Prim::Add, address.base, bytes), ..address },
        }
    }

    pub fn call(&mut self, routine: usize, arguments: Vec<Word>) -> Vec<Word> {
        let count = self.routines[routine].0.results.len();
        let results: Vec<_> = (0..count).map(|_| self.temporary()).collect();
        self.steps.push(Step::Call(results.clone(), routine, arguments));
        results.into_iter().map(Word::Var).collect()
    }

    pub fn assembly(&mut self, text: String, reads: &[Word], result: Option<Var>) {
        let names = text.split(|it: char| !it.is_ascii_alphanumeric());
        let registers = names.filter_map(|name| name.strip_prefix('r')?.parse::<u32>().ok());
        let clobbers = registers.fold(0, |all, register| all | 1 << register);
        self.steps.push(Step::Assembly(Assembly { text, reads: reads.to_vec(), result, clobbers }));
    }

    /// Starts a block, and gives what [`close`](Self::close) needs.
    pub fn open(&mut self) -> Vec<Step> {
        std::mem::take(&mut self.steps)
    }

    pub fn close(&mut self, outer: Vec<Step>) -> Vec<Step> {
        std::mem::replace(&mut self.steps, outer)
    }

    pub fn branch(&mut self, test: Word, yes: Vec<Step>, no: Vec<Step>) {
        match test {
            ZERO => self.steps.extend(no),
            Word::Const(_) => self.steps.extend(yes),
            Word::Var(_) => self.steps.push(Step::If(test, yes, no)),
        }
    }

    /// Closes a block that runs only if `test` holds.
    pub fn close_if(&mut self, outer: Vec<Step>, test: Word) {
        let yes = self.close(outer);
        self.branch(test, yes, Vec::new());
    }

    pub fn exit_if(&mut self, test: Word, label: Label) {
        self.branch(test, vec![Step::Exit(label)], Vec::new());
    }

    pub fn close_block(&mut self, outer: Vec<Step>, label: Label) {
        let body = self.close(outer);
        self.steps.push(Step::Block(label, body));
    }

    /// Closes a block that repeats until it exits to `label`.
    pub fn close_loop(&mut self, outer: Vec<Step>, label: Label) {
        let body = self.close(outer);
        self.steps.push(Step::Block(label, vec![Step::Loop(body)]));
    }

    /// Closes a block that runs with `counter` at each value below `count`.
    pub fn close_count(&mut self, outer: Vec<Step>, counter: Var, count: Word, turns: Turns) {
        let body = self.close(outer);
        let last = self.op(Prim::Sub, count, 1);
        self.branch(count, vec![Step::Count(Count { counter, last, turns, body })], Vec::new());
    }
}
