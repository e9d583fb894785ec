//! The kernel subset, after patterns, closures and iterators have been reduced to `if`, `let`
//! and `for`.

use proc_macro2::{Span, TokenStream};
use syn::{BinOp, ExprPath, Ident, LitStr, Member, Path, Type};

/// What kind of function a body belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Item,
    Row,
    Group,
    Tile,
    Helper,
}

pub struct Parameter {
    pub name: Ident,
    pub passing: Passing,
    /// The type of the value, or of one element.
    pub ty: Type,
    pub origin: Origin,
}

/// What the user wrote for a parameter.
pub enum Origin {
    Itself,
    /// A method's `self`.
    Receiver,
    /// A kernel's `bool` of this name, which travels as a byte.
    Flag(Ident),
    /// An `Atomic<T>`.
    Atomic(Box<Type>),
    /// A `Strided<T, N>` or a `StridedMut<T, N>`, with its `N`. This is its elements, and the next parameter its layout.
    Strided(Box<Type>, TokenStream),
    Layout,
    /// A `&mut Tile<T, R, C>`, with the path of `Tile` and the two sides.
    Tile(Path, [Length; 2]),
    /// A `PerItem<T>`.
    PerItem(Box<Type>),
    /// An `impl Fn(..) -> T`, with the types of its arguments and of its result.
    Callable(Vec<Type>, Box<Type>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Passing {
    Value { mutable: bool },
    Reference { mutable: bool },
    Slice { mutable: bool },
    Atomic,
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
        may_be_unused: bool,
    },
    /// A part of the slice `whole`.
    Slice {
        name: Ident,
        whole: Ident,
        range: Range,
    },
    /// Has rustc check that these patterns cover the variable's type.
    Exhaustive(Ident, Vec<TokenStream>),
    Shared {
        name: Ident,
        ty: Box<Type>,
        length: Length,
    },
    /// A shared array whose length, a `u32`, is no constant of Rust's.
    SharedOfLength {
        name: Ident,
        ty: Box<Type>,
        length: Expr,
    },
    /// Leaves a shared array only its atomic accesses. The type is its element's, as the user wrote it.
    Atomics(Ident, Box<Type>),
    /// `length` is that of an array of `value`s for each item.
    PerItem {
        name: Ident,
        value: Expr,
        length: Option<Length>,
    },
    /// A per-item variable for the results of a [`Kind::Subgroup`].
    EachItem {
        name: Ident,
        value: Expr,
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

    Operation(Operation, Vec<Expr>),
    Cast(Box<Expr>, Box<Type>),
    /// `T::from(value)`.
    Widen(Box<Expr>, Box<Type>),
    FromBits(Box<Expr>, Ident),
    And(Box<Expr>, Box<Expr>),
    Or(Box<Expr>, Box<Expr>),
    Call(Callee, Vec<Argument>),

    Array(Vec<Expr>),
    Repeat(Box<Expr>, Length),
    Tuple(Vec<Expr>),
    /// A struct or a variant.
    Struct(Path, Vec<(Member, Expr)>),
    /// Whether a value matches `Path { .. }`.
    IsVariant(Box<Expr>, Path),
    /// A field of the variant or struct `Path`, or a blank for another variant.
    VariantField(Box<Expr>, Path, Member),

    Assign {
        place: Box<Expr>,
        operation: Option<Operation>,
        value: Box<Expr>,
    },
    Atomic {
        name: &'static str,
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

    Report(Report),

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
    Reduce(Reduction, Box<Expr>),
    ExclusiveSum(Ident),
    /// Combines each element of a per-item array.
    ReduceEach(Reduction, Ident),
    Subgroup(Box<Subgroup>),
    Fence,

    Tile(Box<TileCall>),
}

/// An operation within each run of `width` items.
#[derive(Clone)]
pub struct Subgroup {
    pub op: SubgroupOp,
    pub width: Length,
    pub operands: Vec<Expr>,
}

#[derive(Clone, Copy)]
pub enum SubgroupOp {
    /// With the name of the IR's `Lane`.
    Shuffle(&'static str),
    Ballot,
    Reduce(Reduction),
    RunningSum {
        is_inclusive: bool,
    },
    Barrier,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    /// One that a struct may have too.
    Operator(Operator),
    /// One of numbers alone, by the name of its function in core.
    Function(&'static str, Signature),
}

/// Each is named as its trait is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Neg,
}

impl Operator {
    pub const ALL: [Self; 6] = [Self::Add, Self::Sub, Self::Mul, Self::Div, Self::Rem, Self::Neg];

    pub fn name(self, span: Span) -> Ident {
        Ident::new(&format!("{self:?}"), span)
    }
}

/// Each is named as the IR's is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reduction {
    Sum,
    Min,
    Max,
}

impl Reduction {
    /// The function in core that combines two values.
    pub fn function(self) -> &'static str {
        match self {
            Self::Sum => "add",
            Self::Min => "min",
            Self::Max => "max",
        }
    }
}

#[derive(Clone)]
pub enum Callee {
    /// A `#[kernel_fn]`.
    Helper(Path),
    /// A helper's parameter that is a closure.
    Callable(Ident),
    /// A function of a `#[kernel_impl]`, as in `Type::name`.
    Associated(ExprPath),
    Method {
        receiver: Box<Expr>,
        /// Whether the method may borrow the receiver itself mutably. Otherwise it gets a copy.
        is_lent: bool,
        name: Ident,
        turbofish: TokenStream,
    },
}

/// Something that a tile kernel does to tiles.
#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "it is always inside a box")]
pub enum TileCall {
    Splat {
        ty: Type,
        sides: [Length; 2],
        value: Expr,
    },
    /// From a `Strided`.
    Load {
        array: Ident,
        layout: Ident,
        sides: [Length; 2],
        indices: Vec<Expr>,
    },
    /// Reads the kernel's own tile of an output.
    Read(Ident),
    Store(Ident, Expr),
    /// One whose receiver and arguments are all tiles.
    Method(Ident, Vec<Expr>),
    /// `body` sees an element of each tile by the name beside it, and the element's place.
    Map {
        tiles: Vec<(Ident, Expr)>,
        coordinates: [Ident; 2],
        body: Expr,
    },
}

impl From<TileCall> for Kind {
    fn from(call: TileCall) -> Self {
        Self::Tile(Box::new(call))
    }
}

/// A failed assertion or a printed line.
#[derive(Clone)]
pub struct Report {
    pub is_assertion: bool,
    pub text: LitStr,
    /// The format's arguments, some of which have names.
    pub values: Vec<(Option<Ident>, Expr)>,
}

/// How an operation's result and operands are typed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Signature {
    /// All have one type.
    Same,
    /// A float gives a `bool`.
    Test,
    /// Two of one type give a `bool`.
    Compare,
    /// Two `u32` give an `i32`.
    SignedDot,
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
    Reference {
        place: Expr,
        mutable: bool,
    },
    Slice {
        name: Ident,
        writable: bool,
    },
    /// The `Item`, the `Row` or the `Group`.
    Position(Ident),
    /// A row's own part of an output.
    Output(Ident),
    /// The elements of a `StridedMut`.
    StridedMut(Ident),
    /// `borrow` says whether a `&` before it has `mut`.
    PerItem {
        name: Ident,
        borrow: Option<bool>,
    },
    /// A closure's parameters and body.
    Closure(Vec<Ident>, Expr),
    /// A helper's parameter that is a closure.
    Callable(Ident),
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
    /// The slices from outside that it indexes by a name, which may be the item's.
    pub indexed: Vec<Ident>,
    pub body: Block,
}

#[derive(Clone)]
#[allow(clippy::large_enum_variant, reason = "it is always inside a box")]
pub enum Space {
    Group(Ident),
    Line(Ident, Range),
    Tile { row: Ident, rows: Range, column: Ident, columns: Range },
}

impl Parameter {
    pub fn is_strided_mut(&self) -> bool {
        matches!(self.origin, Origin::Strided(..)) && self.passing.is_mutable()
    }
}

impl Length {
    /// Whether rustc takes it as an array's length, which arithmetic on a const parameter is not.
    pub fn suits_an_array(&self) -> bool {
        let is_generic = |it: &Self| matches!(it, Self::Generic(_)) || !it.suits_an_array();
        !matches!(self, Self::Binary(left, _, right) if is_generic(left) || is_generic(right))
    }
}

impl Passing {
    pub fn is_mutable(self) -> bool {
        match self {
            Self::Value { mutable } | Self::Reference { mutable } | Self::Slice { mutable } => {
                mutable
            }
            Self::Atomic => true,
        }
    }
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

    /// Whether it is a place that has no index.
    pub fn is_variable_or_field(&self) -> bool {
        match &self.kind {
            Kind::Field(base, _) => base.is_variable_or_field(),
            kind => matches!(kind, Kind::Variable(_) | Kind::Referent(_)),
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
            Kind::Widen(it, _) | Kind::IsVariant(it, _) | Kind::VariantField(it, ..) => {
                it.may_write()
            }
            Kind::Repeat(it, _) | Kind::WideLoad { index: it, .. } => it.may_write(),
            Kind::Index(a, b) | Kind::And(a, b) | Kind::Or(a, b) => a.may_write() || b.may_write(),
            Kind::Operation(_, all) | Kind::Array(all) | Kind::Tuple(all) => any(all),
            Kind::Struct(_, fields) => fields.iter().any(|(_, value)| value.may_write()),
            Kind::Call(Callee::Method { receiver, is_lent, .. }, _)
                if *is_lent || receiver.may_write() =>
            {
                true
            }
            Kind::Call(Callee::Callable(_), _) => true,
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
            _ => true,
        }
    }
}
