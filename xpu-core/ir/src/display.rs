//! A kernel as text, in the syntax of `#[kernel]` with every type spelt out.

use std::fmt::{self, Display, Formatter};

use crate::passes::Uniformity;
use crate::{
    Block, Effect, Expr, Function, Kernel, Kind, Literal, Op, Passing, Shape, Site, Statement,
    Stepping, Type, VariableId,
};

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unit => f.write_str("()"),
            Self::Bool => f.write_str("bool"),
            Self::Scalar(dtype) => f.write_str(dtype.name()),
            Self::Array(element, length) => write!(f, "[{element}; {length}]"),
            Self::Slice(element) => write!(f, "[{element}]"),
            Self::Tile(dtype, [rows, columns]) => write!(f, "Tile<{dtype}, {rows}, {columns}>"),
            Self::Struct(_) if is_tuple(self) => write!(f, "({})", list(self.parts())),
            Self::Struct(it) => f.write_str(it.name),
        }
    }
}

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let entry = Printer { kernel: self, function: &self.entry, uniformity: None };
        for (number, table) in self.tables.iter().enumerate() {
            writeln!(
                f,
                "const TABLE_{number}: {} = {};\n",
                table.value.ty,
                entry.expr(&table.value)
            )?;
        }
        let mut is_called = vec![false; self.functions.len()];
        let mut waiting = self.entry.callees();
        while let Some(id) = waiting.pop() {
            if !std::mem::replace(&mut is_called[id.0], true) {
                waiting.extend(self[id].callees());
            }
        }
        for (number, function) in self.functions.iter().enumerate().filter(|it| is_called[it.0]) {
            let helper = Printer { function, uniformity: None, ..entry };
            let parameters = list(helper.parameters());
            write!(f, "#[kernel_fn]\nfn {}_{number}({parameters}) ", function.name)?;
            writeln!(f, "-> {} {}\n", function.result, helper.block(&function.body))?;
        }
        let entry = Printer { uniformity: Some(Uniformity::of(self)), ..entry };
        match self.shape {
            Shape::Item | Shape::Tile => writeln!(f, "#[kernel]")?,
            _ => writeln!(f, "#[kernel(group_size = {})]", self.group_size)?,
        }
        let first = format!("{}: {:?}", entry.position(), self.shape);
        let parameters = list([first].into_iter().chain(entry.parameters()));
        writeln!(f, "fn {}({parameters}) {}", self.entry.name, entry.block(&self.entry.body))
    }
}

impl Kernel {
    /// An expression in one of its functions, as Rust.
    pub fn show(&self, function: &Function, expr: &Expr) -> String {
        Printer { kernel: self, function, uniformity: None }.expr(expr)
    }
}

struct Printer<'a> {
    kernel: &'a Kernel,
    function: &'a Function,
    uniformity: Option<Uniformity<'a>>,
}

fn list(parts: impl IntoIterator<Item = impl ToString>) -> String {
    parts.into_iter().map(|it| it.to_string()).collect::<Vec<_>>().join(", ")
}

fn is_tuple(ty: &Type) -> bool {
    matches!(ty, Type::Struct(it) if it.fields.first().is_some_and(|(name, _)| name.starts_with('0')))
}

fn literal(value: Literal) -> String {
    match (value.ty(), value.float()) {
        (Type::Bool, _) => value.to_string(),
        (ty, Some(float)) if !float.is_finite() || ty.is_half() => {
            format!("{ty}::from_bits({value:#x})")
        }
        (ty, _) => format!("{value:?}{ty}"),
    }
}

impl Printer<'_> {
    fn position(&self) -> String {
        format!("{:?}", self.kernel.shape).to_lowercase()
    }

    fn name(&self, id: VariableId) -> String {
        let name = self.function[id].name;
        if name.is_empty() || self.function.variables[..id.0].iter().any(|it| it.name == name) {
            return format!("{name}_{}", id.0);
        }
        name.to_owned()
    }

    fn declaration(&self, id: VariableId) -> String {
        let (name, variable) = (self.name(id), &self.function[id]);
        let (ty, mutable) = (&variable.ty, if variable.passing.is_mutable() { "mut " } else { "" });
        match variable.passing {
            Passing::Value { .. } => format!("{mutable}{name}: {ty}"),
            Passing::Reference { .. } => format!("{name}: &{mutable}{ty}"),
            Passing::Slice { .. } => format!("{name}: &{mutable}[{ty}]"),
            Passing::Atomic => format!("{name}: &[Atomic<{ty}>]"),
        }
    }

    fn parameters(&self) -> impl Iterator<Item = String> {
        self.function.parameters.iter().map(|it| self.declaration(*it))
    }

    fn block(&self, block: &Block) -> String {
        let fixed = self.kernel.shared.iter().map(|(id, length)| (id, length.to_string()));
        let is_entry = std::ptr::eq(block, &self.kernel.entry.body);
        let sized = self.kernel.launch_shared.iter().filter(|_| is_entry);
        let shared = fixed.filter(|_| is_entry).chain(sized.map(|(id, it)| (id, self.expr(it))));
        let shared = shared.map(|(id, length)| {
            format!("let {} = group.shared::<{}>({length});", self.name(*id), self.function[*id].ty)
        });
        let statements: Vec<_> =
            shared.chain(block.0.iter().map(|it| self.statement(it))).collect();
        let lines = statements.iter().flat_map(|it| it.lines());
        format!("{{\n{}}}", lines.map(|line| format!("    {line}\n")).collect::<String>())
    }

    fn binding(&self, id: VariableId, value: String) -> String {
        let is_uniform =
            self.uniformity.as_ref().is_some_and(|it| !it.varies(&self.function.read(id)));
        format!(
            "let {} = {value};{}",
            self.declaration(id),
            if is_uniform { " // uniform" } else { "" }
        )
    }

    fn statement(&self, statement: &Statement) -> String {
        match statement {
            Statement::Let(id, Some(value)) => self.binding(*id, self.expr(value)),
            Statement::Let(id, None) if self.function[*id].ty.tile().is_some() => {
                format!("let {};", self.declaration(*id))
            }
            Statement::Let(id, None) => {
                let zeros = Expr::constant(&self.function[*id].ty, &mut std::iter::empty());
                self.binding(*id, self.expr(&zeros))
            }
            Statement::Assign(place, value) => {
                format!("{} = {};", self.expr(place), self.expr(value))
            }
            Statement::Perform(Some(id), effect, operands) => {
                self.binding(*id, self.effect(*effect, operands))
            }
            Statement::Perform(None, effect, operands) => self.effect(*effect, operands) + ";",
            Statement::If(condition, yes, no) if no.0.is_empty() => {
                format!("if {} {}", self.expr(condition), self.block(yes))
            }
            Statement::If(condition, yes, no) => {
                format!("if {} {} else {}", self.expr(condition), self.block(yes), self.block(no))
            }
            Statement::For(it) => {
                let (start, end) = (self.operand(&it.start), self.operand(&it.end));
                let range = match &it.stepping {
                    Stepping::Up => format!("{start}..{end}"),
                    Stepping::UpThrough => format!("{start}..={end}"),
                    Stepping::Down => format!("({start}..{end}).rev()"),
                    Stepping::By(step) => format!("({start}..{end}).step_by({})", self.expr(step)),
                };
                let unroll = if it.unroll { "#[unroll]\n" } else { "" };
                format!(
                    "{unroll}for {} in {range} {}",
                    self.name(it.variable),
                    self.block(&it.body)
                )
            }
            Statement::Loop(body) => format!("loop {}", self.block(body)),
            Statement::Items(it) => {
                let (name, count) = (self.name(it.variable), self.operand(&it.count));
                format!(
                    "for {name} in {}.items(0..{count}) {}",
                    self.position(),
                    self.block(&it.body)
                )
            }
            Statement::Break => "break;".to_owned(),
            Statement::Continue => "continue;".to_owned(),
            Statement::Return(value) if value.ty == Type::Unit => "return;".to_owned(),
            Statement::Return(value) => format!("return {};", self.expr(value)),
        }
    }

    fn effect(&self, effect: Effect, operands: &[Expr]) -> String {
        let across = |name: &str| format!("{}.{name}({})", self.position(), self.exprs(operands));
        match effect {
            Effect::Call(callee) => self.call(callee.0, operands),
            Effect::Atomic(op) => self.method(&format!("atomic_{}", op.name()), operands),
            Effect::Slice(_) => {
                let [whole, start, end] = [0, 1, 2].map(|it| self.operand(&operands[it]));
                format!("&{whole}[{start}..{end}]")
            }
            Effect::WideLoad => self.method("load", operands),
            Effect::Prefetch => self.method("prefetch", operands),
            Effect::WideStore => self.method("store", operands),
            Effect::Tile(op) => format!("Tile::{op:?}({})", self.exprs(operands)),
            Effect::Barrier => across("barrier"),
            Effect::Fence => across("fence"),
            Effect::Subgroup(op, width) => across(&format!("subgroups({width}).{}", op.name())),
            Effect::Reduce(reduction) => across(&format!("{reduction:?}").to_lowercase()),
            Effect::ExclusiveSum => across("exclusive_sum"),
            Effect::Report(site) => {
                let (head, text) = match self.kernel[site] {
                    Site::Print(message) => ("println!(", message.text),
                    Site::Assertion(message) => ("assert!(false, ", message.text),
                    Site::Index(name) => ("assert!(false, ", name),
                };
                let values = operands.iter().map(|it| self.expr(it));
                format!("{head}{})", list([format!("{text:?}")].into_iter().chain(values)))
            }
        }
    }

    fn call(&self, number: usize, arguments: &[Expr]) -> String {
        let callee = &self.kernel.functions[number];
        let arguments = callee.parameters.iter().zip(arguments).map(|(parameter, argument)| {
            let borrow = match callee[*parameter].passing {
                Passing::Reference { mutable: true } => "&mut ",
                Passing::Reference { mutable: false } => "&",
                _ => "",
            };
            format!("{borrow}{}", self.expr(argument))
        });
        format!("{}_{number}({})", callee.name, list(arguments))
    }

    fn method(&self, name: &str, operands: &[Expr]) -> String {
        format!("{}.{name}({})", self.operand(&operands[0]), self.exprs(&operands[1..]))
    }

    fn exprs(&self, exprs: &[Expr]) -> String {
        list(exprs.iter().map(|it| self.expr(it)))
    }

    /// An expression inside an operator, or before a dot.
    fn operand(&self, expr: &Expr) -> String {
        let is_loose = match expr.kind {
            Kind::Literal(value) => value.cast(&Type::Scalar(crate::DType::F64)).bits() >> 63 == 1,
            Kind::Variable(id) => matches!(self.function[id].passing, Passing::Reference { .. }),
            Kind::Operation(op) => op.symbol().is_some(),
            kind => matches!(kind, Kind::Cast | Kind::Select),
        };
        if is_loose { format!("({})", self.expr(expr)) } else { self.expr(expr) }
    }

    fn expr(&self, expr: &Expr) -> String {
        let (ty, operands) = (&expr.ty, &*expr.operands);
        let operand = |position: usize| self.operand(&operands[position]);
        match expr.kind {
            Kind::Unit => "()".to_owned(),
            Kind::Literal(value) => literal(value),
            Kind::Variable(id)
                if matches!(self.function[id].passing, Passing::Reference { .. }) =>
            {
                format!("*{}", self.name(id))
            }
            Kind::Variable(id) => self.name(id),
            Kind::Table(id) => format!("TABLE_{}", id.0),
            Kind::Position(it) => format!("{}.{it:?}()", self.position()).to_lowercase(),
            Kind::Length => self.method("len", operands),
            Kind::Field(position) => match &operands[0].ty {
                Type::Struct(it) => format!("{}.{}", operand(0), it.fields[position].0),
                _ => operand(0),
            },
            Kind::Element(check) => {
                let is_proved = check.is_none() && self.kernel.shape != Shape::Group;
                let note = if is_proved { " /* proved */" } else { "" };
                format!("{}[{}{note}]", operand(0), self.expr(&operands[1]))
            }
            Kind::Operation(op) => self.operation(op, operands),
            Kind::Cast => format!("{} as {ty}", operand(0)),
            Kind::Reinterpret if ty.is_integer() => self.method("to_bits", operands),
            Kind::Reinterpret => format!("{ty}::from_bits({})", self.exprs(operands)),
            Kind::Select => {
                let [yes, no] = [1, 2].map(|it| self.expr(&operands[it]));
                format!("if {} {{ {yes} }} else {{ {no} }}", operand(0))
            }
            Kind::Call(callee) => self.call(callee.0, operands),
            Kind::Aggregate => match ty {
                _ if is_tuple(ty) => format!("({})", self.exprs(operands)),
                Type::Struct(it) => {
                    let fields = it.fields.iter().zip(operands);
                    let fields = fields.map(|((name, _), it)| format!("{name}: {}", self.expr(it)));
                    format!("{ty} {{ {} }}", list(fields))
                }
                _ => format!("[{}]", self.exprs(operands)),
            },
            Kind::Repeat => format!("[{}; {}]", self.exprs(operands), ty.parts().len()),
        }
    }

    fn operation(&self, op: Op, operands: &[Expr]) -> String {
        match (op.symbol(), operands) {
            (Some(symbol), [a]) => format!("{symbol}{}", self.operand(a)),
            (Some(symbol), [a, b]) => format!("{} {symbol} {}", self.operand(a), self.operand(b)),
            _ => self.method(op.name(), operands),
        }
    }
}
