//! Seeded item kernels whose results the language fixes to the bit.
//!
//! So a float is never multiplied, which might fuse, and shows only through a cast or a comparison,
//! which hide the sign of a zero and the bits of a NaN.

use fastrand::Rng;
use xpu::DType::{self, *};
use xpu::kernel::ir::{
    Builder, Expr, Kernel, Literal, Op, Passing, Position, Shape, Stepping, Type,
};

/// The length of the buffer that every item reads.
pub const TABLE: usize = 12;
/// The length of the array that an item reads and writes.
pub const OUTPUTS: usize = 4;

const INTEGERS: [DType; 10] = [I8, U8, I16, U16, I32, U32, I32, U32, I64, U64];
const EXACT_ON_FLOATS: [Op; 21] = {
    use Op::*;
    [
        Neg,
        Abs,
        Add,
        Sub,
        Min,
        Max,
        Clamp,
        Floor,
        Ceil,
        Round,
        RoundTiesEven,
        Trunc,
        Fract,
        Lt,
        Le,
        Gt,
        Ge,
        Eq,
        Ne,
        IsNan,
        IsFinite,
    ]
};

/// Its buffers hold `word`s, which is `U64` or `U32`, and none of its types is wider.
pub fn generate(seed: u64, word: DType) -> Kernel {
    let word = Type::from(word);
    let mut b = Builder::new("random", Shape::Item, 64);
    let table = b.parameter("table", Passing::Slice { mutable: false }, word.clone());
    let own = b.parameter("own", Passing::Reference { mutable: true }, word.clone().array(OUTPUTS));
    let index = b.position(Position::Index);
    let scope = Scope { values: vec![index], arrays: vec![own.clone()], ..Scope::new(table) };
    let mut it = Generator {
        b,
        random: Rng::with_seed(seed),
        scope,
        word,
        own: Some(own),
        is_careless: seed % 3 == 1,
    };
    for position in 0..OUTPUTS {
        let given = it.b.element(it.scope.arrays[0].clone(), Expr::count(position), "own");
        let ty = it.number();
        let given = it.b.cast(given, &ty);
        it.declare(given);
    }
    (0..10).for_each(|_| it.statement(3));
    for value in it.scope.values.clone() {
        it.observe(value);
    }
    it.b.finish().unwrap()
}

#[derive(Clone)]
struct Scope {
    table: Expr,
    values: Vec<Expr>,
    variables: Vec<Expr>,
    arrays: Vec<Expr>,
    is_in_loop: bool,
    /// What a `return` gives.
    result: Type,
}

impl Scope {
    fn new(table: Expr) -> Self {
        let (values, variables, arrays) = Default::default();
        Self { table, values, variables, arrays, is_in_loop: false, result: Type::Unit }
    }
}

struct Generator {
    b: Builder,
    random: Rng,
    scope: Scope,
    word: Type,
    /// The item's output, which a helper does not have.
    own: Option<Expr>,
    /// Whether some indices are off by one.
    is_careless: bool,
}

impl Generator {
    fn narrowed(&self, dtype: DType) -> Type {
        match (dtype, self.word.bits()) {
            (I64, 32) => I32.into(),
            (U64, 32) => U32.into(),
            (F64, 32) => F32.into(),
            _ => dtype.into(),
        }
    }

    fn integer(&mut self) -> Type {
        let dtype = self.random.choice(INTEGERS).unwrap();
        self.narrowed(dtype)
    }

    fn number(&mut self) -> Type {
        match self.random.u8(..12) {
            0 | 1 => F32.into(),
            2 => self.narrowed(F64),
            _ => self.integer(),
        }
    }

    fn literal(&mut self, ty: &Type) -> Literal {
        let (least, greatest) = ty.range().unwrap_or((-1 << 31, 1 << 32));
        let base = self.random.choice([0, 0, 0, 8, 32, least, greatest]).unwrap();
        match ty.is_float() {
            true => Literal::from_float(ty, base as f64 + f64::from(self.random.i8(-9..9)) / 4.0),
            false => Literal::from_integer(ty, base + self.random.i128(-2..=2)),
        }
    }

    fn whole(ty: &Type, value: usize) -> Expr {
        Literal::from_integer(ty, value as i128).into()
    }

    fn leaf(&mut self, ty: &Type) -> Expr {
        let value = self.random.choice(&self.scope.values).unwrap().clone();
        match ty {
            Type::Bool if value.ty != Type::Bool => {
                let other = self.literal(&value.ty).into();
                self.b.operation(Op::Lt, &[value, other])
            }
            _ => self.b.cast(value, ty),
        }
    }

    fn expr(&mut self, ty: &Type, depth: u32) -> Expr {
        match (self.random.u8(..12), depth) {
            (0 | 1, _) => self.literal(ty).into(),
            (2, _) | (_, 0) => self.leaf(ty),
            (3, _) if *ty != Type::Bool => {
                let from = self.number();
                let mut value = self.expr(&from, depth - 1);
                if self.random.u8(..6) == 0 {
                    value = self.b.cast(value, &self.random.choice([F16, Bf16]).unwrap().into());
                }
                self.b.cast(value, ty)
            }
            (4, _) => {
                let condition = self.expr(&Type::Bool, depth - 1);
                let [yes, no] = [(); 2].map(|()| self.expr(ty, depth - 1));
                self.b.choose(condition, yes.into(), no.into())
            }
            (5, _) if *ty != Type::Bool => {
                let element = self.read(depth - 1);
                self.b.cast(element, ty)
            }
            _ => self.operation(ty, depth - 1),
        }
    }

    fn operation(&mut self, ty: &Type, depth: u32) -> Expr {
        loop {
            let op = *self.random.choice(Op::ALL).unwrap();
            let first = if self.random.bool() { ty.clone() } else { self.number() };
            let other = self.integer();
            let shapes = [vec![&first], vec![&first, &other], vec![&first; 2], vec![&first; 3]];
            let is_exact = !first.is_float() || EXACT_ON_FLOATS.contains(&op);
            if is_exact
                && !matches!(op, Op::DivByPositive | Op::RemByPositive)
                && let Some(types) = shapes.iter().find(|it| op.result(it).as_ref() == Some(ty))
            {
                let mut operands: Vec<_> = types.iter().map(|it| self.expr(it, depth)).collect();
                // Rust would take `-1u32` for one literal.
                if op == Op::Neg && operands[0].literal().is_some() {
                    operands[0] = self.leaf(ty);
                }
                return self.b.operation(op, &operands);
            }
        }
    }

    /// An index for `length` elements, in one of the ways that programs keep within bounds.
    fn index(&mut self, length: usize, depth: u32) -> Expr {
        let length = length + usize::from(self.is_careless && self.random.u8(..8) == 0);
        let dtype = self.random.choice([U8, U32, U64, I32]).unwrap();
        let ty = self.narrowed(dtype);
        let (value, last) = (self.expr(&ty, depth), Self::whole(&ty, length - 1));
        match self.random.u8(..4) {
            0 if !ty.is_signed() => self.b.operation(Op::Rem, &[value, Self::whole(&ty, length)]),
            1 if !ty.is_signed() => self.b.operation(Op::Min, &[value, last]),
            2 => self.b.operation(Op::And, &[value, last]),
            _ => self.b.operation(Op::Clamp, &[value, Self::whole(&ty, 0), last]),
        }
    }

    fn read(&mut self, depth: u32) -> Expr {
        let table = self.scope.table.clone();
        let array = match (self.random.u8(..4), self.random.choice(&self.scope.arrays)) {
            (0, _) => {
                let (index, length) = (self.leaf(&Type::U32), self.b.length(table.clone()));
                let test = if self.is_careless && self.random.bool() { Op::Le } else { Op::Lt };
                let is_inside = self.b.operation(test, &[index.clone(), length]);
                let element = self.b.element(table, index, "table");
                return self.b.choose(is_inside, element.into(), Self::whole(&self.word, 5).into());
            }
            (1, _) => {
                let ty = self.integer();
                let scalars = [(); 6].map(|()| self.literal(&ty));
                self.b.constant("TABLE", &ty.array(6), &scalars)
            }
            (2, Some(array)) => array.clone(),
            _ => table,
        };
        self.element(array, depth)
    }

    fn element(&mut self, array: Expr, depth: u32) -> Expr {
        let length = if let Type::Array(_, length) = array.ty { length } else { TABLE };
        let index = self.index(length, depth);
        self.b.element(array, index, "array")
    }

    fn declare(&mut self, value: Expr) {
        let mutable = self.random.bool();
        let variable = self.b.declare("v", mutable, value);
        self.scope.variables.extend(mutable.then(|| variable.clone()));
        self.scope.values.push(variable);
    }

    /// Mixes a value into the output, or into a helper's variable.
    fn observe(&mut self, value: Expr) {
        let place = match self.own.clone() {
            Some(own) => self.b.element(own, Expr::count(self.random.usize(..OUTPUTS)), "own"),
            None => self.scope.variables[0].clone(),
        };
        let value =
            if value.ty.is_float() { self.b.cast(value, &self.narrowed(I64)) } else { value };
        let value = self.b.cast(value, &self.word);
        let scaled = self.b.operation(Op::Mul, &[place.clone(), Self::whole(&self.word, 31)]);
        let mixed = self.b.operation(Op::Add, &[scaled, value]);
        self.b.assign(place, mixed);
    }

    /// Statements whose variables end with them, and a value of `ty`.
    fn block(&mut self, depth: u32, ty: &Type) -> Expr {
        let outer = self.scope.clone();
        (0..self.random.u8(1..4)).for_each(|_| self.statement(depth));
        let last = self.scope.values.last().unwrap().clone();
        self.observe(last);
        let value = if *ty == Type::Unit { Expr::unit() } else { self.expr(ty, 2) };
        self.scope = outer;
        value
    }

    fn statement(&mut self, depth: u32) {
        let ty = self.number();
        match self.random.u8(..if depth == 0 { 7 } else { 13 }) {
            0 | 1 => {
                let ty = if self.random.u8(..5) == 0 { Type::Bool } else { ty };
                let value = self.expr(&ty, 3);
                self.declare(value);
            }
            2 | 3 => {
                let place = match self.random.choice(&self.scope.arrays).cloned() {
                    Some(array) if self.random.bool() => Some(self.element(array, 1)),
                    _ => self.random.choice(&self.scope.variables).cloned(),
                };
                if let Some(place) = place {
                    let value = self.expr(&place.ty, 3);
                    self.b.assign(place, value);
                }
            }
            4 => {
                let elements = [(); 3].map(|()| self.expr(&ty, 1));
                let array = match self.random.bool() {
                    true => self.b.array(&elements),
                    false => self.b.repeat(elements[0].clone(), 5),
                };
                let array = self.b.declare("array", true, array);
                self.scope.arrays.push(array);
            }
            5 => {
                let fields = [("0", self.expr(&ty, 1)), ("1", self.expr(&Type::Bool, 1))];
                let pair = self.b.structure("tuple", &fields);
                let fields = [0, 1].map(|position| self.b.field(pair.clone(), position));
                self.scope.values.extend(fields);
            }
            6 => self.jump(),
            7 | 8 => self.branch(depth - 1, ty),
            9 | 10 => self.count(depth - 1),
            11 => self.search(depth - 1),
            _ => self.call(depth - 1, ty),
        }
    }

    fn jump(&mut self) {
        let (condition, result) = (self.expr(&Type::Bool, 2), self.scope.result.clone());
        self.b.open();
        match self.random.u8(..6) {
            0 | 1 if self.scope.is_in_loop => self.b.break_loop(),
            2 | 3 if self.scope.is_in_loop => self.b.continue_loop(),
            4 if result == Type::Unit => self.b.leave(Expr::unit()),
            _ if result == Type::Unit => {}
            _ => {
                let value = self.expr(&result, 1);
                self.b.leave(value);
            }
        }
        let yes = self.b.close(Expr::unit());
        self.b.choose(condition, yes, Expr::unit().into());
    }

    fn branch(&mut self, depth: u32, ty: Type) {
        let (condition, ty) =
            (self.expr(&Type::Bool, 2), if self.random.bool() { ty } else { Type::Unit });
        let [yes, no] = [(); 2].map(|()| {
            self.b.open();
            let value = self.block(depth, &ty);
            self.b.close(value)
        });
        let value = self.b.choose(condition, yes, no);
        if ty != Type::Unit {
            self.declare(value);
        }
    }

    fn count(&mut self, depth: u32) {
        let (table, is_over_table) = (self.scope.table.clone(), self.random.u8(..4) == 0);
        let ty = if is_over_table { Type::U32 } else { self.integer() };
        let bounds = if is_over_table {
            [Expr::count(0), self.b.length(table.clone())]
        } else {
            let start = self.expr(&ty, 0);
            let turns = Self::whole(&ty, self.random.usize(..5));
            [start.clone(), self.b.operation(Op::SaturatingAdd, &[start, turns])]
        };
        let stepping = match self.random.u8(..5) {
            0 if self.is_careless || !is_over_table => Stepping::UpThrough,
            1 => Stepping::Down,
            2 => Stepping::By(self.expr(&ty, 0)),
            _ => Stepping::Up,
        };
        let counter = self.b.open_for("i", bounds, stepping, self.random.bool());
        let outer = self.scope.clone();
        self.scope.values.push(counter.clone());
        if is_over_table {
            let element = self.b.element(table, counter, "table");
            self.declare(element);
        }
        self.scope.is_in_loop = true;
        self.block(depth, &Type::Unit);
        self.scope = outer;
        self.b.close_loop();
    }

    /// A `while` loop whose condition has a statement.
    fn search(&mut self, depth: u32) {
        let left = self.b.declare("left", true, Expr::count(self.random.usize(1..6)));
        self.b.open();
        let fewer = self.b.operation(Op::Sub, &[left.clone(), Expr::count(1)]);
        self.b.assign(left.clone(), fewer);
        let goes_on = self.b.operation(Op::Gt, &[left, Expr::count(0)]);
        let condition = self.b.close(goes_on);
        self.b.open();
        let was_in_loop = std::mem::replace(&mut self.scope.is_in_loop, true);
        self.block(depth, &Type::Unit);
        self.scope.is_in_loop = was_in_loop;
        let body = self.b.close(Expr::unit());
        self.b.repeat_while(Some(condition), body);
    }

    fn call(&mut self, depth: u32, result: Type) {
        let (given, ty) = (self.expr(&self.word.clone(), 1), self.number());
        let (given, other) = (self.b.declare("lent", true, given), self.expr(&ty, 1));
        let passing = match self.random.bool() {
            true => Passing::Reference { mutable: true },
            false => Passing::Value { mutable: true },
        };
        assert!(self.b.open_helper("helper"));
        let read_only = Passing::Slice { mutable: false };
        let table = self.b.helper_parameter("table", read_only, self.scope.table.clone());
        let state = self.b.helper_parameter("state", passing, given.clone());
        let other = self.b.helper_parameter("other", Passing::Value { mutable: false }, other);
        let (values, variables) = (vec![state.clone(), other], vec![state]);
        let inner = Scope { values, variables, result: result.clone(), ..Scope::new(table) };
        let (outer, own) = (std::mem::replace(&mut self.scope, inner), self.own.take());
        let value = self.block(depth, &result);
        (self.scope, self.own) = (outer, own);
        let value = self.b.close_helper(value);
        self.declare(value);
        self.scope.values.push(given);
    }
}
