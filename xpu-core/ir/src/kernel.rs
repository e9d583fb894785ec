//! A whole kernel: its functions, variables, tables and sites.

use std::ops::Index;

use crate::{Block, Effect, Expr, Kind, Literal, Statement, Type};

/// A kernel, traced for one device.
#[derive(Debug, Clone)]
pub struct Kernel {
    /// What it runs once for.
    pub shape: Shape,
    /// The items in a group.
    pub group_size: usize,
    /// The groups that a compute unit should have registers for, or 0 if its compiler chooses.
    pub resident_groups: usize,
    /// Its own body. No other function has positions, blocks over items or barriers.
    pub entry: Function,
    /// Its helpers, each after those that it calls.
    pub functions: Vec<Function>,
    /// The entry's shared arrays, with their lengths.
    pub shared: Vec<(VariableId, usize)>,
    /// Those that a launch sizes, each with a length that a [`Launch`](crate::Launch) evaluates.
    pub launch_shared: Vec<(VariableId, Expr)>,
    /// Its larger constants.
    pub tables: Vec<Table>,
    /// What it may report.
    pub sites: Vec<Site>,
}

/// What a kernel runs once for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// An item, which owns an element of each output. Indices are checked.
    Item,
    /// A group that owns a row or an element of each output. Indices are checked.
    Row,
    /// A group that may write anywhere. Indices are trusted.
    Group,
    /// A tile of each output, which it owns. The launch counts elements, and indices are checked.
    Tile,
}

/// A kernel's body or a helper. A helper has a copy for each kind of memory that it is given.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Function {
    /// Its name in Rust.
    pub name: &'static str,
    /// Its parameters, in order.
    pub parameters: Vec<VariableId>,
    /// The type that it returns.
    pub result: Type,
    /// Its parameters and variables. Each is declared once at most.
    pub variables: Vec<Variable>,
    /// Its statements.
    pub body: Block,
}

/// A parameter or a variable.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Variable {
    /// Its name in Rust, which is empty for a temporary.
    pub name: &'static str,
    /// The type of the value, or of one element of a slice.
    pub ty: Type,
    /// Whether it holds a value or points to some.
    pub passing: Passing,
    /// Where the value or the elements are.
    pub space: Space,
}

/// What a variable is, and whether it may be written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "`mutable` is the parameter's `mut`")]
pub enum Passing {
    /// `T`.
    Value { mutable: bool },
    /// `&T`. For a kernel it is the item's or the row's own element of a buffer.
    Reference { mutable: bool },
    /// `&[T]`.
    Slice { mutable: bool },
    /// `&[Atomic<T>]`: a slice that has only atomic accesses.
    Atomic,
}

/// A kind of memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Space {
    /// An item's own.
    Private,
    /// A buffer.
    Global,
    /// A group's own.
    Shared,
}

/// A named constant.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Table {
    /// Its name in Rust.
    pub name: &'static str,
    /// An aggregate of literals.
    pub value: Expr,
}

/// Something that a kernel may report.
#[derive(Debug, Clone, Copy)]
pub enum Site {
    /// An index outside the array of this name.
    Index(&'static str),
    /// An assertion that failed.
    Assertion(Message),
    /// A line to print.
    Print(Message),
}

/// Text that the host makes of a few numbers from the device.
#[derive(Debug, Clone, Copy)]
pub struct Message {
    /// The format string.
    pub text: &'static str,
    /// Fills it in.
    pub format: fn(&[Literal]) -> String,
}

impl Message {
    /// The most values that one has.
    pub const MAX_VALUES: usize = 8;
}

macro_rules! ids {
    ($($id:ident: $item:ident in $owner:ident.$list:ident;)*) => {$(
        #[doc = concat!("A position in [`", stringify!($owner), "::", stringify!($list), "`].")]
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub struct $id(pub usize);

        impl Index<$id> for $owner {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$list[id.0]
            }
        }
    )*};
}

ids! {
    VariableId: Variable in Function.variables;
    FunctionId: Function in Kernel.functions;
    TableId: Table in Kernel.tables;
    SiteId: Site in Kernel.sites;
}

impl Passing {
    /// Whether it may be written.
    pub fn is_mutable(self) -> bool {
        match self {
            Self::Value { mutable } | Self::Reference { mutable } | Self::Slice { mutable } => {
                mutable
            }
            Self::Atomic => true,
        }
    }

    /// Whether it holds its own value.
    pub fn is_value(self) -> bool {
        matches!(self, Self::Value { .. })
    }

    /// Whether it has elements and a length.
    pub fn is_slice(self) -> bool {
        matches!(self, Self::Slice { .. } | Self::Atomic)
    }
}

impl Function {
    pub(crate) fn new(name: &'static str, result: Type) -> Self {
        let (parameters, variables, body) = Default::default();
        Self { name, parameters, result, variables, body }
    }

    pub(crate) fn add(&mut self, variable: Variable) -> VariableId {
        self.variables.push(variable);
        VariableId(self.variables.len() - 1)
    }

    /// A variable, as an expression.
    pub fn read(&self, id: VariableId) -> Expr {
        let Variable { ty, passing, .. } = &self[id];
        let ty = if passing.is_slice() { Type::Slice(ty.clone().into()) } else { ty.clone() };
        Expr::new(ty, Kind::Variable(id), [])
    }

    /// Whether `expr` has one value wherever it stands.
    pub(crate) fn is_stable(&self, expr: &Expr) -> bool {
        !expr.any(&|part| match part.kind {
            Kind::Variable(id) => {
                let passing = self[id].passing;
                !passing.is_slice() && passing != Passing::Value { mutable: false }
            }
            kind => matches!(kind, Kind::Element(_) | Kind::Call(_)),
        })
    }

    /// Whether `expr` is stable and costs nothing to repeat.
    pub(crate) fn is_plain(&self, expr: &Expr) -> bool {
        let is_free = |kind| {
            matches!(
                kind,
                Kind::Unit
                    | Kind::Literal(_)
                    | Kind::Variable(_)
                    | Kind::Table(_)
                    | Kind::Length
                    | Kind::Field(_)
            )
        };
        self.is_stable(expr) && !expr.any(&|part| !is_free(part.kind))
    }

    /// The functions that it calls itself.
    pub fn callees(&self) -> Vec<FunctionId> {
        let mut callees = Vec::new();
        self.body.walk(&mut |statement| {
            if let Statement::Perform(_, Effect::Call(callee), _) = statement {
                callees.push(*callee);
            }
            for expr in statement.exprs() {
                expr.walk(&mut |part| {
                    if let Kind::Call(callee) = part.kind {
                        callees.push(callee);
                    }
                });
            }
        });
        callees
    }

    /// Whether it checks an index itself.
    pub(crate) fn has_checks(&self) -> bool {
        self.body.any_expr(|it| matches!(it.kind, Kind::Element(Some(_))))
            || self.body.any(|it| matches!(it, Statement::Perform(_, Effect::Slice(Some(_)), _)))
    }

    /// The assertions and lines that it reports itself, each with the types of its values.
    pub(crate) fn reports(&self) -> Vec<(SiteId, Vec<Type>)> {
        let mut reports = Vec::new();
        self.body.walk(&mut |statement| {
            if let Statement::Perform(_, Effect::Report(site), values) = statement {
                reports.push((*site, values.iter().map(|it| it.ty.clone()).collect()));
            }
        });
        reports
    }
}

impl Kernel {
    /// Its helpers, and then its entry.
    pub fn all_functions(&self) -> impl Iterator<Item = &Function> {
        self.functions.iter().chain([&self.entry])
    }

    pub(crate) fn all_functions_mut(&mut self) -> impl Iterator<Item = &mut Function> {
        self.functions.iter_mut().chain([&mut self.entry])
    }

    /// For each of [`all_functions`](Self::all_functions), whether it or anything that it calls
    /// passes `test`.
    pub(crate) fn reaches(&self, test: impl Fn(&Function) -> bool) -> Vec<bool> {
        let mut reached = Vec::<bool>::new();
        for function in self.all_functions() {
            reached.push(test(function) || function.callees().iter().any(|it| reached[it.0]));
        }
        reached
    }

    /// The types of the values in the message of `site`.
    pub fn reported_types(&self, site: SiteId) -> Vec<Type> {
        let mut reports = self.all_functions().flat_map(Function::reports);
        reports.find(|(it, _)| *it == site).map(|(_, types)| types).unwrap_or_default()
    }
}
