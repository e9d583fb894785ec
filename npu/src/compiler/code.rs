//! The compiler's own form of a kernel: structured steps on words of 32 bits.
//!
//! A narrower integer is kept extended to a word, a `bool` is 0 or 1, and a float is its bits.

/// A variable that holds a word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Var(pub usize);

/// The end of a [`Step::Block`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Word {
    Var(Var),
    Const(u32),
}

pub const ZERO: Word = Word::Const(0);
pub const ONE: Word = Word::Const(1);

impl From<Var> for Word {
    fn from(var: Var) -> Self {
        Self::Var(var)
    }
}

impl From<u32> for Word {
    fn from(value: u32) -> Self {
        Self::Const(value)
    }
}

impl Word {
    pub fn constant(self) -> Option<u32> {
        match self {
            Self::Const(value) => Some(value),
            Self::Var(_) => None,
        }
    }

    pub fn var(self) -> Option<Var> {
        match self {
            Self::Var(var) => Some(var),
            Self::Const(_) => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sign {
    Unsigned,
    Signed,
}

/// The size of an integer in memory, and how it extends to a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Width {
    pub bytes: u32,
    pub sign: Sign,
}

impl Width {
    pub const WORD: Self = Self { bytes: 4, sign: Sign::Unsigned };

    pub fn bits(self) -> u32 {
        8 * self.bytes
    }

    pub fn extend(self, value: u32) -> u32 {
        let unused = 32 - self.bits();
        Prim::Shr(self.sign).evaluate([value << unused, unused, 0])
    }

    /// The least and the greatest value.
    pub fn range(self) -> (i64, i64) {
        match self.sign {
            Sign::Unsigned => (0, (1 << self.bits()) - 1),
            Sign::Signed => (-1 << (self.bits() - 1), (1 << (self.bits() - 1)) - 1),
        }
    }
}

/// A function of up to three words. A shift's count is below 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Prim {
    Move,
    Add,
    Sub,
    Mul,
    /// Unsigned. A divisor of 0 gives anything.
    Div,
    Rem,
    And,
    Or,
    Xor,
    Shl,
    Shr(Sign),
    Eq,
    Ne,
    Lt(Sign),
    Ge(Sign),
    Min(Sign),
    Max(Sign),
    LeadingZeros,
    Extend(Width),
    /// The second word if the first is not 0, and else the third.
    Select,
    /// The first word, an index that is known to be below the second.
    Within,
}

impl Prim {
    pub fn evaluate(self, [a, b, c]: [u32; 3]) -> u32 {
        let is_below = |sign| if sign == Sign::Signed { (a as i32) < b as i32 } else { a < b };
        let either = |first| if first { a } else { b };
        match self {
            Self::Move | Self::Within => a,
            Self::Add => a.wrapping_add(b),
            Self::Sub => a.wrapping_sub(b),
            Self::Mul => a.wrapping_mul(b),
            Self::Div => a.checked_div(b).unwrap_or(0),
            Self::Rem => a.checked_rem(b).unwrap_or(a),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Shl => a.wrapping_shl(b),
            Self::Shr(Sign::Unsigned) => a.wrapping_shr(b),
            Self::Shr(Sign::Signed) => (a as i32).wrapping_shr(b) as u32,
            Self::Eq => (a == b).into(),
            Self::Ne => (a != b).into(),
            Self::Lt(sign) => is_below(sign).into(),
            Self::Ge(sign) => (!is_below(sign)).into(),
            Self::Min(sign) => either(is_below(sign)),
            Self::Max(sign) => either(!is_below(sign)),
            Self::LeadingZeros => a.leading_zeros(),
            Self::Extend(width) => width.extend(a),
            Self::Select if a != 0 => b,
            Self::Select => c,
        }
    }

    /// The same value in its plainest form. A `Move` means that nothing is left to compute.
    pub fn simplify(self, words: [Word; 3]) -> (Self, [Word; 3]) {
        use {Prim::*, Word::Const};
        let just = |word| (Move, [word, ZERO, ZERO]);
        match (self, words) {
            (_, [Const(a), Const(b), Const(c)]) => just(Const(self.evaluate([a, b, c]))),
            (Within, [index @ Const(_), ..]) => (Within, [index, words[1], ZERO]),
            (Add | Mul | And | Or | Xor | Eq | Ne | Min(_) | Max(_), [a @ Const(_), b, c]) => {
                self.simplify([b, a, c])
            }
            (Sub, [a, Const(b), c]) => Add.simplify([a, Const(b.wrapping_neg()), c]),
            (Add | Or | Xor | Shl | Shr(_) | Max(Sign::Unsigned), [a, ZERO, _]) => just(a),
            (Mul | And, [_, ZERO, _]) | (Shl | Shr(_), [ZERO, ..]) => just(ZERO),
            (And, [a, Const(u32::MAX), _]) | (Extend(Width { bytes: 4, .. }), [a, ..]) => just(a),
            (Mul, [a, Const(b), c]) if b.is_power_of_two() => {
                Shl.simplify([a, b.ilog2().into(), c])
            }
            (Div, [a, Const(b), c]) if b.is_power_of_two() => {
                Shr(Sign::Unsigned).simplify([a, b.ilog2().into(), c])
            }
            (Rem, [a, Const(b), c]) if b.is_power_of_two() => And.simplify([a, Const(b - 1), c]),
            (Select, [Const(test), yes, no]) => just(if test != 0 { yes } else { no }),
            (Select, [_, yes, no]) if yes == no => just(yes),
            _ => (self, words),
        }
    }
}

/// What a load or a store reaches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Region {
    /// Variables of the core's own.
    Private,
    /// Tables and the launch's parameters, which no step writes.
    Constant,
    /// The item's own element of a buffer.
    Own,
    /// The slice in this parameter, through the expression with this number.
    Slice { parameter: usize, expression: usize },
    /// An item's copy of the variable whose copies start at this address.
    PerItem(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub base: Word,
    pub offset: u32,
    pub region: Region,
}

impl Address {
    pub fn fixed(address: u32, region: Region) -> Self {
        Self { base: ZERO, offset: address, region }
    }

    pub fn after(self, bytes: u32) -> Self {
        Self { offset: self.offset.wrapping_add(bytes), ..self }
    }
}

/// Whether the turns of a loop depend on each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turns {
    InOrder,
    /// They may run side by side.
    Independent,
    /// So may further turns, up to a multiple of 32, if they touch only their own elements. There
    /// are no more than a core has bytes.
    Padded,
}

/// Runs its body with the counter at each value from 0 up to and including `last`.
#[derive(Clone, Debug)]
pub struct Count {
    pub counter: Var,
    pub last: Word,
    pub turns: Turns,
    pub body: Vec<Step>,
}

/// Lines for the assembler, in which `{0}` and so on name the registers of `reads`, and `{d}` that
/// of `result`.
#[derive(Clone, Debug, Default)]
pub struct Assembly {
    pub text: String,
    pub reads: Vec<Word>,
    pub result: Option<Var>,
    /// A bit for each register from `r0` on that it overwrites.
    pub clobbers: u32,
}

#[derive(Clone, Debug)]
pub enum Step {
    Set(Var, Prim, [Word; 3]),
    Load(Var, Width, Address),
    Store(Word, Width, Address),
    /// The results, the routine's number and the arguments.
    Call(Vec<Var>, usize, Vec<Word>),
    If(Word, Vec<Step>, Vec<Step>),
    Block(Label, Vec<Step>),
    Exit(Label),
    /// Repeats until an `Exit`.
    Loop(Vec<Step>),
    Count(Count),
    Assembly(Assembly),
}

impl Step {
    /// The words that it reads itself, outside its blocks.
    pub fn reads(&self) -> Vec<Word> {
        match self {
            Self::Set(_, _, words) => words.to_vec(),
            Self::Load(_, _, address) => vec![address.base],
            Self::Store(word, _, address) => vec![*word, address.base],
            Self::Call(_, _, words) | Self::Assembly(Assembly { reads: words, .. }) => {
                words.clone()
            }
            Self::If(word, ..) | Self::Count(Count { last: word, .. }) => vec![*word],
            Self::Block(..) | Self::Exit(_) | Self::Loop(_) => Vec::new(),
        }
    }

    pub fn writes(&self) -> &[Var] {
        match self {
            Self::Set(var, ..) | Self::Load(var, ..) | Self::Count(Count { counter: var, .. }) => {
                std::slice::from_ref(var)
            }
            Self::Call(results, ..) => results,
            Self::Assembly(it) => it.result.as_slice(),
            _ => &[],
        }
    }

    pub fn blocks(&self) -> Vec<&Vec<Self>> {
        match self {
            Self::If(_, yes, no) => vec![yes, no],
            Self::Block(_, body) | Self::Loop(body) | Self::Count(Count { body, .. }) => vec![body],
            _ => Vec::new(),
        }
    }

    pub fn blocks_mut(&mut self) -> Vec<&mut Vec<Self>> {
        match self {
            Self::If(_, yes, no) => vec![yes, no],
            Self::Block(_, body) | Self::Loop(body) | Self::Count(Count { body, .. }) => vec![body],
            _ => Vec::new(),
        }
    }
}

/// Calls `visit` on each step, and then on those inside it.
pub fn walk(steps: &[Step], visit: &mut impl FnMut(&Step)) {
    for step in steps {
        visit(step);
        step.blocks().into_iter().for_each(|block| walk(block, visit));
    }
}

/// A function of words that writes no memory but its own, and cannot fail.
#[derive(Clone, Debug, Default)]
pub struct Routine {
    pub parameters: Vec<Var>,
    pub results: Vec<Word>,
    pub body: Vec<Step>,
}

impl Routine {
    /// Removes the steps whose results nothing reads, and the jumps that lead nowhere.
    pub fn prune(&mut self) {
        loop {
            let mut read: std::collections::HashSet<_> = self.results.iter().copied().collect();
            walk(&self.body, &mut |step| read.extend(step.reads()));
            if !prune(&mut self.body, &|var| read.contains(&Word::Var(var))) {
                return;
            }
        }
    }
}

/// Says whether anything went.
fn prune(steps: &mut Vec<Step>, is_read: &impl Fn(Var) -> bool) -> bool {
    let (before, mut has_changed) = (steps.len(), false);
    if let Some(exit) = steps.iter().position(|step| matches!(step, Step::Exit(_))) {
        steps.truncate(exit + 1);
    }
    steps.retain_mut(|step| {
        for block in step.blocks_mut() {
            has_changed |= prune(block, is_read);
        }
        match step {
            Step::Set(..) | Step::Load(..) | Step::Call(..) => {
                step.writes().iter().any(|var| is_read(*var))
            }
            Step::Block(label, body) => {
                body.pop_if(|last| matches!(last, Step::Exit(to) if to == label));
                !body.is_empty()
            }
            Step::If(_, yes, no) => !yes.is_empty() || !no.is_empty(),
            _ => true,
        }
    });
    has_changed || steps.len() != before
}
