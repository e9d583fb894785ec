//! The kernel subset, after `match` and patterns have been reduced to `if` and `let`.

use proc_macro2::{Span, TokenStream};
use syn::{BinOp, Ident, Member, Path, Type};

/// What kind of function a body belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Item,
    Group,
    Helper,
}

pub struct Parameter {
    pub name: Ident,
    pub passing: Passing,
    /// The type of the value, or of one element.
    pub ty: Type,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passing {
    Value { mutable: bool },
    Reference { mutable: bool },
    Slice { mutable: bool },
}

#[derive(Clone, Default)]
pub struct Block {
    pub statements: Vec<Statement>,
    pub result: Option<Box<Expr>>,
}

#[derive(Clone)]
pub enum Statement {
    Let {
        name: Ident,
        mutable: bool,
        ty: Option<Box<Type>>,
        value: Expr,
    },
    Shared {
        name: Ident,
        ty: Box<Type>,
        length: Length,
    },
    /// `length` is that of an array of `value`s for each item.
    PerItem {
        name: Ident,
        value: Expr,
        length: Option<Length>,
    },
    Expr(Expr),
}

/// An array's length: arithmetic on constants, some of which depend on the device.
#[derive(Clone)]
pub enum Length {
    Literal(usize),
    Constant(Path),
    /// A const parameter, which rustc allows in a length only on its own.
    Generic(Ident),
    Binary(Box<Length>, BinOp, Box<Length>),
}

#[derive(Clone)]
pub struct Expr {
    pub kind: Kind,
    pub span: Span,
}

#[derive(Clone)]
pub enum Kind {
    Literal(TokenStream),
    Constant(TokenStream),
    Variable(Ident),
    /// What a reference parameter points to.
    Referent(Ident),
    /// A buffer or a shared array.
    Slice(Ident),
    /// The current item's value, or one element of its array.
    PerItem(Ident, Option<Box<Expr>>),
    Field(Box<Expr>, Member),
    Index(Box<Expr>, Box<Expr>),
    Len(Box<Expr>),
    /// A question to the `Item` or `Group`, such as `x`.
    Position(Ident),

    /// An operator or a method, by the name of its function in core.
    Operation(&'static str, Signature, Vec<Expr>),
    Cast(Box<Expr>, Box<Type>),
    FromBits(Box<Expr>, Ident),
    And(Box<Expr>, Box<Expr>),
    Or(Box<Expr>, Box<Expr>),
    Call(Path, Vec<Argument>),

    Array(Vec<Expr>),
    Repeat(Box<Expr>, Length),
    Tuple(Vec<Expr>),
    Struct(Path, Vec<(Ident, Expr)>),

    Assign {
        place: Box<Expr>,
        operation: Option<(&'static str, Signature)>,
        value: Box<Expr>,
    },
    Atomic {
        name: Ident,
        place: Box<Expr>,
        operands: Vec<Expr>,
    },
    WideLoad {
        slice: Ident,
        index: Box<Expr>,
        width: TokenStream,
    },
    WideStore {
        slice: Ident,
        index: Box<Expr>,
        value: Box<Expr>,
    },

    Block(Block),
    If(Box<Expr>, Block, Block),
    For(Box<For>),
    /// `loop` has no condition.
    While(Option<Box<Expr>>, Block),
    Break,
    Continue,
    Return(Option<Box<Expr>>),

    Items(Box<Items>),
    Barrier,
    Reduce(&'static str, Box<Expr>),
    ExclusiveSum(Ident),
}

/// How an operation's result and operands are typed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Signature {
    /// All have one type.
    Same,
    /// Operands of one type give a `bool`.
    Test,
    /// An integer gives a `u32`.
    Count,
    /// The second operand is any integer.
    ByInteger,
    /// A float gives its bits.
    Bits,
}

#[derive(Clone)]
pub enum Argument {
    Value(Expr),
    Reference { place: Expr, mutable: bool },
    Slice { name: Ident, writable: bool },
}

#[derive(Clone)]
pub struct Range {
    pub start: Expr,
    pub end: Expr,
}

#[derive(Clone)]
pub struct For {
    pub variable: Ident,
    pub range: Range,
    pub stepping: Stepping,
    pub unroll: bool,
    pub has_jumps: bool,
    pub body: Block,
}

#[derive(Clone)]
pub enum Stepping {
    Up,
    UpThrough,
    Down,
    By(Expr),
}

/// A block that the items of a group run side by side.
#[derive(Clone)]
pub struct Items {
    pub space: Space,
    pub uses_per_item: bool,
    pub has_continue: bool,
    pub body: Block,
}

#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "it is always inside a box")]
pub enum Space {
    Group(Ident),
    Line(Ident, Range),
    Tile { row: Ident, rows: Range, column: Ident, columns: Range },
}

impl Kind {
    pub fn at(self, span: Span) -> Expr {
        Expr { kind: self, span }
    }
}

impl From<Expr> for Block {
    fn from(result: Expr) -> Self {
        Self { statements: Vec::new(), result: Some(Box::new(result)) }
    }
}

impl Expr {
    /// The variable, buffer or constant of which a place is a part.
    pub fn root(&self) -> &Self {
        match &self.kind {
            Kind::Field(base, _) | Kind::Index(base, _) => base.root(),
            _ => self,
        }
    }

    /// Whether evaluating it might change what another operand reads.
    pub fn may_write(&self) -> bool {
        let any = |operands: &[Expr]| operands.iter().any(Self::may_write);
        let block = |block: &Block| {
            !block.statements.is_empty() || block.result.as_deref().is_some_and(Self::may_write)
        };
        match &self.kind {
            Kind::Literal(_) | Kind::Constant(_) | Kind::Variable(_) | Kind::Referent(_) => false,
            Kind::Slice(_) | Kind::Position(_) => false,
            Kind::PerItem(_, index) => index.as_deref().is_some_and(Self::may_write),
            Kind::Field(it, _) | Kind::Len(it) | Kind::Cast(it, _) | Kind::FromBits(it, _) => {
                it.may_write()
            }
            Kind::Repeat(it, _) | Kind::WideLoad { index: it, .. } => it.may_write(),
            Kind::Index(a, b) | Kind::And(a, b) | Kind::Or(a, b) => a.may_write() || b.may_write(),
            Kind::Operation(_, _, all) | Kind::Array(all) | Kind::Tuple(all) => any(all),
            Kind::Struct(_, fields) => fields.iter().any(|(_, value)| value.may_write()),
            Kind::Call(_, arguments) => arguments.iter().any(Argument::may_write),
            Kind::Block(inner) => block(inner),
            Kind::If(condition, yes, no) => condition.may_write() || block(yes) || block(no),
            _ => true,
        }
    }
}

impl Argument {
    pub fn may_write(&self) -> bool {
        match self {
            Self::Value(value) => value.may_write(),
            Self::Reference { mutable, .. } => *mutable,
            Self::Slice { writable, .. } => *writable,
        }
    }
}
