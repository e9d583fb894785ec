//! A kernel's parameters and its entry point.
//!
//! Each parameter is passed in order, a buffer followed by its length if the body uses that. An item
//! kernel then takes the launch's shape and, if it checks any index, its queue's fault record.

use super::code::{Binding, Code, Space};
use super::function::definition;
use super::{Emitter, names};
use crate::kernel::definition::{Parts, Passing};
use crate::kernel::value::Type;

/// Items to a thread, in a large launch of a short kernel.
const BATCH: usize = 4;
const MAX_BATCHED_LINES: usize = 32;

const SHAPE: &str = "typedef struct { u32 count, width, height, batch, number; } $NAME;";

pub struct KernelParameter {
    name: String,
    type_name: String,
    passing: Passing,
    /// The name of a buffer's length.
    pub length: Option<String>,
}

impl KernelParameter {
    fn element(&self) -> String {
        let (Passing::Value { mutable }
        | Passing::Reference { mutable }
        | Passing::Slice { mutable }) = self.passing;
        format!("{}{}", if mutable { "" } else { "const " }, self.type_name)
    }

    fn is_value(&self) -> bool {
        matches!(self.passing, Passing::Value { .. })
    }

    /// Its declarations, given the one for a buffer.
    fn declared(&self, buffer: impl Fn(&Self) -> String) -> impl Iterator<Item = String> {
        let itself = if self.is_value() {
            format!("{} {}", self.element(), self.name)
        } else {
            buffer(self)
        };
        std::iter::once(itself)
            .chain(self.length.iter().map(|length| format!("const u32 {length}")))
    }
}

impl Emitter {
    pub fn kernel_parameter(&mut self, wanted: &str, passing: Passing, ty: Type) -> Code {
        let (name, type_name) = (self.variable_name(wanted, true), self.type_name(&ty));
        let length = matches!(passing, Passing::Slice { .. })
            .then(|| self.variable_name(&format!("{wanted}_len"), true));
        let code = match passing {
            Passing::Value { mutable } => Code { is_fixed: !mutable, ..Code::primary(&name, ty) },
            Passing::Reference { .. } => {
                Code { space: Space::Global, ..Code::new(format!("*{name}"), Binding::Prefix, ty) }
            }
            Passing::Slice { .. } => {
                let length = length.as_ref().map(|length| Box::new(Code::fixed(length, Type::U32)));
                Code { space: Space::Global, length, ..Code::fixed(&name, ty) }
            }
        };
        self.parameters.push(KernelParameter { name, type_name, passing, length });
        code
    }

    pub fn position(&mut self, question: &str) -> Code {
        if !self.guards {
            return self.group_position(question);
        }
        let text = match question {
            "index" => return Code::fixed("xpu_index", Type::U32),
            "x" => "xpu_index % xpu_shape.width",
            "y" => "xpu_index / xpu_shape.width % xpu_shape.height",
            "z" => "xpu_index / xpu_shape.width / xpu_shape.height",
            side => return Code::fixed(format!("xpu_shape.{side}"), Type::U32),
        };
        Code::new(text, Binding::Product, Type::U32)
    }

    /// Writes the entry point around the traced body, and gives the items that a thread can take on.
    pub fn entry_point(&mut self, entry: &str, parts: &Parts) -> u32 {
        let body = self.close_block();
        self.open_block();
        let mentions = |name: &String| body.iter().any(|line| line.contains(name.as_str()));
        for parameter in &mut self.parameters {
            parameter.length = parameter.length.take().filter(mentions);
        }
        // Items of a group see each other's writes after a barrier, which `restrict` would deny.
        let buffer = |it: &KernelParameter| {
            let is_aliased = it.passing == Passing::Slice { mutable: true };
            format!(
                "XPU_{}BUFFER({}, {})",
                if is_aliased { "ALIASED_" } else { "" },
                it.element(),
                it.name
            )
        };
        let mut parameters: Vec<_> =
            self.parameters.iter().flat_map(|it| it.declared(buffer)).collect();
        let buffers = self.parameters.iter().filter(|it| !it.is_value());
        let mut lines: Vec<_> =
            buffers.map(|it| format!("XPU_BIND({}, {});", it.element(), it.name)).collect();
        let mut batch = 1;
        if parts.is_group {
            lines.append(&mut self.shared);
            lines.extend(body);
        } else {
            batch = if parts.may_be_long || body.len() > MAX_BATCHED_LINES { 1 } else { BATCH };
            self.item_entry(parts.name, body, batch, &mut parameters);
            lines.append(&mut self.close_block());
        }
        let head = format!("XPU_KERNEL({}) {entry}", self.group_size);
        self.definitions.push(definition(&head, &parameters, lines) + "\n");
        batch as u32
    }

    /// Makes `body` a function of one item, and writes the statements that call it.
    fn item_entry(
        &mut self,
        name: &str,
        body: Vec<String>,
        batch: usize,
        entry_parameters: &mut Vec<String>,
    ) {
        let (shape, may_fail, size) = (
            self.define("xpu_shape", "_t", SHAPE.to_owned()),
            !self.arrays.is_empty(),
            self.group_size,
        );
        let pointer = |it: &KernelParameter| format!("XPU_GLOBAL {}* {}", it.element(), it.name);
        let mut parameters =
            vec!["const u32 xpu_index".to_owned(), format!("const {shape} xpu_shape")];
        parameters.extend(self.parameters.iter().flat_map(|it| it.declared(pointer)));
        parameters.extend(may_fail.then(|| "u32* xpu_fault".to_owned()));
        let function = self.define(
            &format!("{}_item", names::plain(name)),
            "_fn",
            definition("XPU_FN void $NAME", &parameters, body),
        );

        let mut arguments = vec!["xpu_first + xpu_k".to_owned(), "xpu_shape".to_owned()];
        for it in &self.parameters {
            let is_own = matches!(it.passing, Passing::Reference { .. });
            arguments.push(if is_own {
                format!("{} + xpu_first + xpu_k", it.name)
            } else {
                it.name.clone()
            });
            arguments.extend(it.length.clone());
        }
        arguments.extend(may_fail.then(|| "&xpu_fault".to_owned()));
        let mut call = vec![format!("{function}({});", arguments.join(", "))];
        entry_parameters.push(format!("const {shape} xpu_shape"));
        if may_fail {
            entry_parameters.push("XPU_BUFFER(u32, xpu_record)".to_owned());
            self.line("XPU_BIND(u32, xpu_record);");
            self.line("u32 xpu_fault = 0, xpu_failed = 0;");
            call.push(format!("if (!xpu_fault) xpu_failed = xpu_k + {size};"));
        }

        self.line(format!("const u32 xpu_span = xpu_shape.batch * {size};"));
        self.line("const u32 xpu_first = xpu_group_x() * xpu_span + xpu_item_x();");
        let careful = format!(
            "for (u32 xpu_k = 0; xpu_k < xpu_span && xpu_first + xpu_k < xpu_shape.count; xpu_k += {size})"
        );
        if batch > 1 {
            // Without a test between them, the loads of all the items are issued together.
            self.line(format!(
                "if (xpu_shape.batch == {batch} && xpu_first + {} < xpu_shape.count) {{",
                (batch - 1) * size
            ));
            self.open_block();
            self.line("XPU_UNROLL");
            self.nest(
                &format!("for (u32 xpu_k = 0; xpu_k < {}; xpu_k += {size})", batch * size),
                call.clone(),
            );
            let unrolled = self.close_block();
            self.lines(super::function::indented(unrolled));
            // The shortest launches take this loop, and pay for every instruction that they fetch.
            self.nest(&format!("}} else XPU_NO_UNROLL {careful}"), call);
        } else {
            call.insert(0, "const u32 xpu_k = 0;".to_owned());
            self.nest("if (xpu_first < xpu_shape.count)", call);
        }
        if may_fail {
            let report = [
                "xpu_record[1] = xpu_fault;",
                "xpu_record[2] = xpu_first + xpu_failed;",
                "xpu_raise_flag(xpu_record + 4);",
            ];
            self.nest(
                "if (xpu_fault && xpu_atomic_compare_swap(xpu_record, 0u, xpu_shape.number) == 0)",
                report.map(str::to_owned).into(),
            );
        }
    }
}
