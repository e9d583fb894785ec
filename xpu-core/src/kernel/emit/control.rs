//! Branches and loops.

use super::Emitter;
use super::code::{Binding, Code};
use super::function::indented;
use super::handle::Stepping;
use crate::kernel::value::{Literal, Type};

/// Statements that were traced apart from those around them, and the value that they end in.
#[derive(Clone)]
pub struct Branch {
    pub lines: Vec<String>,
    pub value: Code,
}

impl Emitter {
    /// Writes `head`, then `lines` in braces.
    pub fn nest(&mut self, head: &str, lines: Vec<String>) {
        self.line(format!("{head} {{").trim_start());
        self.lines(indented(lines));
        self.line("}");
    }

    pub fn choose(&mut self, condition: &Code, mut yes: Branch, mut no: Branch) -> Code {
        // A branch that leaves has no value, so the other one gives the type.
        let ty = if yes.value.ty == Type::Unit { &no.value.ty } else { &yes.value.ty }.clone();
        let mut result = Code::unit();
        if ty != Type::Unit {
            if yes.lines.is_empty() && no.lines.is_empty() {
                return self.select(condition, &yes.value, &no.value);
            }
            result = Code { is_fixed: true, ..self.uninitialized(ty) };
            for branch in [&mut yes, &mut no].into_iter().filter(|it| it.value.ty != Type::Unit) {
                branch.lines.push(format!("{} = {};", result.text, branch.value.text));
            }
        }
        self.line(format!("if ({}) {{", condition.text));
        self.lines(indented(yes.lines));
        match no.lines.split_first() {
            None => self.line("}"),
            Some((first, rest))
                if first.starts_with("if (")
                    && rest.iter().all(|it| it.starts_with([' ', '}'])) =>
            {
                self.line(format!("}} else {first}"));
                self.lines(rest.to_vec());
            }
            Some(_) => self.nest("} else", no.lines),
        }
        result
    }

    pub fn short_circuit(&mut self, is_and: bool, left: &Code, right: Branch) -> Code {
        if right.lines.is_empty() {
            return Code::infix(left, if is_and { "&&" } else { "||" }, &right.value, Type::Bool);
        }
        let decided = Code::literal(Literal::Integer((!is_and).into()), Type::Bool);
        let decided = Branch { lines: Vec::new(), value: decided };
        if is_and { self.choose(left, right, decided) } else { self.choose(left, decided, right) }
    }

    /// A `while` loop, or without a condition a `loop`.
    pub fn repeat_while(&mut self, condition: Option<Branch>, mut body: Vec<String>) {
        if self.guards && !self.arrays.is_empty() {
            // A refused read gives a wrong value, on which a search might never end.
            let leave = match &self.function.result.clone() {
                Type::Unit => "return;".to_owned(),
                ty => {
                    format!("{{ const {} xpu_none = {{0}}; return xpu_none; }}", self.type_name(ty))
                }
            };
            body.insert(0, format!("if (*xpu_fault) {leave}"));
        }
        match condition {
            None => self.nest("for (;;)", body),
            Some(Branch { lines, value }) if lines.is_empty() => {
                self.nest(&format!("while ({})", value.text), body)
            }
            Some(Branch { lines, value }) => {
                self.open_block();
                self.lines(lines);
                self.line(format!("if (!{}) break;", value.at(Binding::Prefix)));
                self.nest("", body);
                let lines = self.close_block();
                self.nest("for (;;)", lines);
            }
        }
    }

    /// Starts a counting loop, and gives its head and its variable. No step overflows.
    pub fn open_for(
        &mut self,
        name: &str,
        start: Code,
        end: Code,
        stepping: Stepping<Code>,
    ) -> (String, Code) {
        let (ty, type_name) = (start.ty.clone(), self.type_name(&start.ty));
        let is_small = |it: &Code| {
            it.integer().is_some_and(|it| it.unsigned_abs() < 1 << (ty.bytes() * 8 - 2))
        };
        let one = Code::literal(Literal::Integer(1), ty.clone());
        let (start, end) = if matches!(stepping, Stepping::Down) {
            (self.save(start), end)
        } else {
            (start, self.save(end))
        };
        let stepping = match stepping {
            Stepping::By(step) => {
                let step = self.operation("max", &[step, one]);
                Stepping::By(self.save(step))
            }
            other => other,
        };
        let more = self.temporary_name();
        self.open_block();
        let i = self.variable_name(name, false);
        let variable = Code::fixed(&i, ty.clone());
        let (first, last) = (start.at(Binding::Sum), end.at(Binding::Sum));
        let clauses = match stepping {
            Stepping::Up => format!("{first}; {i} < {last}; {i}++"),
            Stepping::UpThrough if is_small(&end) => format!("{first}; {i} <= {last}; {i}++"),
            Stepping::UpThrough => format!(
                "{first}, {more} = {i} <= {last}; {more}; {more} = {i} != {last}, {i} += {more}"
            ),
            Stepping::Down => {
                self.line(format!("{i}--;"));
                format!("{last}; {i} > {first};")
            }
            Stepping::By(step) if is_small(&end) && is_small(&step) => {
                format!("{first}; {i} < {last}; {i} += {}", step.text)
            }
            Stepping::By(step) => {
                let next = self.operation("saturating_add", &[variable.clone(), step]);
                format!("{first}; {i} < {last}; {i} = {}", next.text)
            }
        };
        (format!("for ({type_name} {i} = {clauses})"), variable)
    }
}
