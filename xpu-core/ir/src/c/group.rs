//! Shared memory, blocks over items, and operations across items.

use super::Printer;
use super::code::{Binding, Code};
use super::library::{REDUCE, SCAN, Template};
use crate::{Expr, Items, Op, Reduction, Statement, Type, VariableId};

/// A block with at most this many rounds is unrolled, so that its loads are issued together.
const MAX_UNROLLED_ROUNDS: i128 = 16;

impl Printer<'_> {
    /// OpenCL declares shared memory only in a kernel's outermost block, so all of it goes there.
    pub(super) fn declare_shared(&mut self, name: &str, ty: &Type, length: usize) {
        let element = self.type_name(ty);
        let line = format!("    XPU_SHARED {element} {name}[{}] XPU_ALIGN(16);", length.max(1));
        let output = &mut self.output;
        if !output.shared.contains(&line) {
            output.shared.push(line);
            let bytes = ty.bytes().saturating_mul(length).saturating_add(15) & !15;
            output.shared_bytes = output.shared_bytes.saturating_add(bytes);
        }
    }

    /// Points `name` at its part of the launch's shared memory, and gives the parameters that say where.
    pub(super) fn place_shared(
        &mut self,
        name: &str,
        ty: &Type,
        sizes: &str,
        is_first: bool,
    ) -> [String; 2] {
        let (pointer, lines) =
            (format!("XPU_LOCAL {}*", self.type_name(ty)), &mut self.output.shared);
        lines.extend(is_first.then(|| "    XPU_BIND_LAUNCH_SHARED;".to_owned()));
        let start = format!("(XPU_LOCAL u8*)xpu_launch_shared + {sizes}_start");
        lines.push(format!("    {pointer} const {name} = ({pointer})({start});"));
        let memory = if is_first { "XPU_LAUNCH_SHARED " } else { "" };
        [format!("{memory}const u32 {sizes}_start"), format!("const u32 {sizes}_count")]
    }

    pub(super) fn items(&mut self, items: &Items) {
        let (count, size) = (self.expr(&items.count), self.kernel.group_size as i128);
        let (item, counter) = (Code::primary("xpu_item_x()", Type::U32), self.name(""));
        let mut dealt = Code::primary(&counter, Type::U32);
        let mut past_the_end = None;
        let head = match count.integer.filter(|count| *count <= MAX_UNROLLED_ROUNDS * size) {
            Some(count) if count == size && !items.body.has_jump(&Statement::Continue) => {
                dealt = item;
                String::new()
            }
            Some(count) => {
                dealt = Code::infix(&dealt, "+", Binding::Sum, &item, Type::U32);
                past_the_end = (count % size != 0)
                    .then(|| format!("{counter} + {size} > {count} && {} >= {count}", dealt.text));
                format!(
                    "XPU_UNROLL for (u32 {counter} = 0; {counter} < {count}; {counter} += {size})"
                )
            }
            None => {
                let count = count.at(Binding::Sum);
                format!(
                    "for (u32 {counter} = xpu_item_x(); {counter} < {count}; {counter} += {size})"
                )
            }
        };
        self.scope.variables.insert(items.variable, dealt);
        let log = std::mem::replace(&mut self.scope.log, "xpu_item_log");
        self.scope.is_in_items = true;
        self.nest(&head, |it| {
            if let Some(test) = past_the_end {
                it.line(format!("if ({test}) continue;"));
            }
            it.block(&items.body.0);
        });
        self.scope.is_in_items = false;
        self.scope.log = log;
        self.leave_together();
    }

    /// A fault ends loops. Were it only some items', they would part from the rest before a barrier.
    pub(super) fn leave_together(&mut self) {
        if self.guards_loops {
            // Each item takes the group's fault: PoCL 5 loses one that only some items report.
            let any = self.across_items(&REDUCE, Op::Max, "*xpu_fault", &Type::U32);
            self.line(format!("*xpu_fault = {any};"));
            self.nest("if (*xpu_fault)", |it| it.leave(&Expr::unit()));
        }
    }

    pub(super) fn reduce(
        &mut self,
        result: Option<VariableId>,
        reduction: Reduction,
        value: &Expr,
    ) {
        if let Type::Array(ty, length) = &value.ty {
            let call = self.reduce_each(reduction.operation(), value, ty, *length);
            return self.result(result, &call);
        }
        let operand = self.expr(value).text;
        let call = self.across_items(&REDUCE, reduction.operation(), &operand, &value.ty);
        self.result(result, &call);
        if !matches!(value.kind, crate::Kind::Variable(_)) {
            self.leave_together();
        }
    }

    pub(super) fn scan(&mut self, result: Option<VariableId>, variable: &Expr) {
        let address = self.address(variable);
        let call = self.across_items(&SCAN, Op::Add, &address, &variable.ty);
        self.result(result, &call);
    }

    fn across_items(&mut self, template: &Template, op: Op, operand: &str, ty: &Type) -> String {
        let scratch = self.scratch(ty);
        let words = [self.combined(op, ty)];
        let function = self.library_with(template, ty, &format!("_{}", op.name()), &words);
        format!("{function}({operand}, {scratch})")
    }
}
