//! Branches and loops.

use super::Printer;
use super::code::{Binding, Code};
use crate::{Block, Expr, For, Kind, Op, Position, Shape, Statement, Stepping, Type};

impl Printer<'_> {
    pub(super) fn branch(&mut self, keyword: &str, condition: &Expr, yes: &Block, no: &Block) {
        let condition = self.expr(condition).text;
        self.open_nest(&format!("{keyword} ({condition})"), |it| it.block(&yes.0));
        match &no.0[..] {
            [] => self.line("}"),
            [Statement::If(condition, yes, no)] => self.branch("} else if", condition, yes, no),
            statements => self.nest("} else", |it| it.block(statements)),
        }
    }

    pub(super) fn is_in_entry(&self) -> bool {
        self.scope.id.0 == self.kernel.functions.len()
    }

    pub(super) fn leave(&mut self, value: &Expr) {
        if self.is_in_entry() {
            self.end_row();
        }
        let value = self.expr(value).text;
        self.line(format!("{};", format!("return {value}").trim_end()));
    }

    /// What a row or a tile does last. An item's caller does it for the item.
    pub(super) fn end_row(&mut self) {
        let faults: &[&str] = match self.kernel.shape {
            _ if !self.needs_fault[self.scope.id.0] => &[],
            Shape::Row => &["*xpu_fault"],
            Shape::Tile => &["*xpu_fault", "*xpu_element_fault"],
            _ => &[],
        };
        for fault in faults {
            self.report_fault(fault, &self.position(Position::Index).text);
        }
    }

    pub(super) fn repeat(&mut self, body: &[Statement]) {
        let (head, body) = match body {
            [Statement::If(stop, yes, no), rest @ ..]
                if stop.kind == Kind::Operation(Op::Not)
                    && yes.0 == [Statement::Break]
                    && no.0.is_empty() =>
            {
                (format!("while ({})", self.expr(&stop.operands[0]).text), rest)
            }
            _ => ("for (;;)".to_owned(), body),
        };
        self.nest(&head, |it| {
            if it.guards_loops {
                it.nest("if (*xpu_fault)", Self::give_up);
            }
            it.block(body);
        });
    }

    fn give_up(&mut self) {
        match &self.scope.function.result {
            // The other items still need this one at their barriers.
            _ if self.scope.is_in_items => self.line("break;"),
            Type::Unit => self.leave(&Expr::unit()),
            ty => {
                let ty = self.type_name(ty);
                self.line(format!("const {ty} xpu_none = {{0}};"));
                self.line("return xpu_none;");
            }
        }
    }

    /// A counting loop, in which no step overflows.
    pub(super) fn count(&mut self, it: &For) {
        let (ty, start, end) = (&it.start.ty, self.expr(&it.start), self.expr(&it.end));
        let is_small =
            |it: &Code| it.integer.is_some_and(|it| it.unsigned_abs() < 1 << (ty.bits() - 2));
        self.bind(it.variable);
        let counter = self.scope.variables[&it.variable].clone();
        let (i, first, last) = (&counter.text, start.at(Binding::Sum), end.at(Binding::Sum));
        let clauses = match &it.stepping {
            Stepping::Up => format!("{first}; {i} < {last}; {i}++"),
            Stepping::UpThrough if is_small(&end) => format!("{first}; {i} <= {last}; {i}++"),
            Stepping::UpThrough => {
                let more = self.name("");
                format!(
                    "{first}, {more} = {i} <= {last}; {more}; {more} = {i} != {last}, {i} += {more}"
                )
            }
            Stepping::Down => format!("{last}; {i} > {first};"),
            Stepping::By(step) => match self.expr(step) {
                step if is_small(&end) && is_small(&step) => {
                    format!("{first}; {i} < {last}; {i} += {}", step.text)
                }
                step => {
                    let next =
                        self.operation(Op::SaturatingAdd, &[counter.clone(), step], ty.clone());
                    format!("{first}; {i} < {last}; {i} = {}", next.text)
                }
            },
        };
        let unroll = if it.unroll { "XPU_UNROLL " } else { "" };
        self.nest(&format!("{unroll}for ({ty} {i} = {clauses})"), |printer| {
            if it.stepping == Stepping::Down {
                printer.line(format!("{i}--;"));
            }
            printer.block(&it.body.0);
        });
    }
}
