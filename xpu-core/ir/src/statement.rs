//! Statements, and ways to walk them.

use crate::{AtomicOp, Expr, FunctionId, Reduction, SiteId, SubgroupOp, TileOp, VariableId};

/// Statements, in order. A variable lives to the end of the block that declares it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Block(pub Vec<Statement>);

/// One step of a function.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Statement {
    /// Declares a variable. One with no value is assigned before it is read.
    Let(VariableId, Option<Expr>),
    /// Sets a place to a value.
    Assign(Expr, Expr),
    /// Does something to its operands, and may declare a variable for the result.
    Perform(Option<VariableId>, Effect, Vec<Expr>),
    /// Runs the first block if the condition holds, and else the second.
    If(Expr, Block, Block),
    /// A counting loop.
    For(Box<For>),
    /// Repeats until a `Break` or a `Return`.
    Loop(Block),
    /// A block that the items of a group run side by side.
    Items(Box<Items>),
    /// Leaves the innermost `For` or `Loop`.
    Break,
    /// Ends a turn of the innermost `For`, `Loop` or `Items`.
    Continue,
    /// Leaves the function with a value, which may be [`Expr::unit`].
    Return(Expr),
}

/// What must happen at a fixed point among the statements.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// A call of a function that writes or reports.
    Call(FunctionId),
    /// Takes a place in a slice, and then the operation's operands.
    Atomic(AtomicOp),
    /// The part of a slice from a start to an end, which are checked if there is a site.
    Slice(Option<SiteId>),
    /// Reads an array from a slice at an aligned index.
    WideLoad,
    /// Takes a slice, an aligned index and an array.
    WideStore,
    /// Asks for a buffer's elements to be cached. Takes the slice, its length, the first and their count.
    Prefetch,
    /// Waits for the group, and makes its writes visible.
    Barrier,
    /// A barrier that also orders the group's accesses to buffers, as other groups see them.
    Fence,
    /// An operation within each run of so many items.
    Subgroup(SubgroupOp, u32),
    /// Combines the items' numbers, or each element of their arrays, into one for all of them. It
    /// is also a barrier.
    Reduce(Reduction),
    /// Replaces each item's variable by the sum of those before it, and gives the total. It is
    /// also a barrier.
    ExclusiveSum,
    /// Fails an assertion or prints a line, with the values for its message.
    Report(SiteId),
    /// An operation on tiles.
    Tile(TileOp),
}

/// A loop over integers, in which no step overflows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct For {
    /// The counter, which the body cannot assign.
    pub variable: VariableId,
    /// The low end. Nothing in the body changes it, nor the end or the step.
    pub start: Expr,
    /// The high end.
    pub end: Expr,
    /// How it counts.
    pub stepping: Stepping<Expr>,
    /// Whether the program asks for it to be unrolled.
    pub unroll: bool,
    /// What it repeats.
    pub body: Block,
}

/// How a [`For`] counts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Stepping<T> {
    /// `start..end`.
    Up,
    /// `start..=end`.
    UpThrough,
    /// `(start..end).rev()`.
    Down,
    /// `(start..end).step_by(step)`, with a step of at least 1.
    By(T),
}

/// Deals the values `0..count` to the items of a group: item `value % size` gets `value`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Items {
    /// The dealt `u32`.
    pub variable: VariableId,
    /// A `u32` that nothing in the body changes.
    pub count: Expr,
    /// What runs for each value.
    pub body: Block,
}

/// Writes a function for shared references and one for exclusive references.
macro_rules! children {
    ($exprs:ident, $blocks:ident, $iter:ident, $($mutable:tt)?) => {
        /// The expressions that it evaluates itself, outside its blocks.
        pub fn $exprs(&$($mutable)? self) -> Vec<&$($mutable)? Expr> {
            match self {
                Self::Let(_, value) => value.$iter().collect(),
                Self::Assign(place, value) => vec![place, value],
                Self::Perform(_, _, operands) => operands.$iter().collect(),
                Self::If(value, ..) | Self::Return(value) => vec![value],
                Self::For(it) => match &$($mutable)? **it {
                    For { start, end, stepping: Stepping::By(step), .. } => vec![start, end, step],
                    For { start, end, .. } => vec![start, end],
                },
                Self::Items(it) => vec![&$($mutable)? it.count],
                Self::Loop(_) | Self::Break | Self::Continue => Vec::new(),
            }
        }

        /// The blocks directly inside it.
        pub fn $blocks(&$($mutable)? self) -> Vec<&$($mutable)? Block> {
            match self {
                Self::If(_, yes, no) => vec![yes, no],
                Self::For(it) => vec![&$($mutable)? it.body],
                Self::Items(it) => vec![&$($mutable)? it.body],
                Self::Loop(body) => vec![body],
                _ => Vec::new(),
            }
        }
    };
}

impl Statement {
    children!(exprs, blocks, iter,);
    children!(exprs_mut, blocks_mut, iter_mut, mut);

    /// The variable that it declares.
    pub fn declared_mut(&mut self) -> Option<&mut VariableId> {
        match self {
            Self::Let(variable, _) => Some(variable),
            Self::Perform(result, ..) => result.as_mut(),
            Self::For(it) => Some(&mut it.variable),
            Self::Items(it) => Some(&mut it.variable),
            _ => None,
        }
    }

    /// Whether the statement after it is never reached.
    pub fn leaves(&self) -> bool {
        match self {
            Self::Break | Self::Continue | Self::Return(_) => true,
            Self::If(_, yes, no) => yes.leaves() && no.leaves(),
            Self::Loop(body) => !body.has_jump(&Self::Break),
            _ => false,
        }
    }
}

impl Block {
    /// Whether its end is never reached.
    pub fn leaves(&self) -> bool {
        self.0.iter().any(Statement::leaves)
    }

    /// Whether it has `jump`, a `Break` or a `Continue`, outside any loop of its own.
    pub fn has_jump(&self, jump: &Statement) -> bool {
        self.0.iter().any(|statement| match statement {
            Statement::If(_, yes, no) => yes.has_jump(jump) || no.has_jump(jump),
            other => other == jump,
        })
    }

    /// Calls `visit` on each statement, and then on those inside it.
    pub fn walk(&self, visit: &mut impl FnMut(&Statement)) {
        for statement in &self.0 {
            visit(statement);
            statement.blocks().into_iter().for_each(|block| block.walk(visit));
        }
    }

    /// Calls `change` on each statement, and then on those inside it.
    pub fn walk_mut(&mut self, change: &mut impl FnMut(&mut Statement)) {
        for statement in &mut self.0 {
            change(statement);
            statement.blocks_mut().into_iter().for_each(|block| block.walk_mut(change));
        }
    }

    /// Whether any statement, at any depth, passes `test`.
    pub fn any(&self, test: impl Fn(&Statement) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |statement| found = found || test(statement));
        found
    }

    /// Whether any expression, at any depth, passes `test`.
    pub fn any_expr(&self, test: impl Fn(&Expr) -> bool) -> bool {
        self.any(|statement| statement.exprs().iter().any(|expr| expr.any(&test)))
    }
}
