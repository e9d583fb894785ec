//! A kernel's parameters and its entry point.

use super::code::Code;
use super::expression::width_of;
use super::function::definition;
use super::summing::LOADED_AHEAD;
use super::{Printer, Program, Sizes, names};
use crate::{
    Effect, Expr, Function, Kind, Passing, Position, Shape, Space, Statement, Type, VariableId,
};

/// Items to a thread, in a large launch of a short kernel.
const BATCH: usize = 4;
const MAX_BATCHED_STATEMENTS: usize = 32;

const SHAPE: &str = "typedef struct { u32 count, width, height, batch, number; } $NAME;";

pub(super) struct Parameter {
    pub(super) id: VariableId,
    pub(super) name: String,
    pub(super) passing: Passing,
    /// Where the body finds it.
    pub(super) space: Space,
    /// The type of its value or its elements.
    element: String,
    /// How a function declares it.
    declaration: String,
    /// The names of a buffer's sizes.
    length: Option<String>,
    width: Option<String>,
}

impl Parameter {
    fn sizes(&self) -> impl Iterator<Item = &String> {
        self.length.iter().chain(&self.width)
    }

    fn with_sizes(&self, itself: String) -> impl Iterator<Item = String> {
        std::iter::once(itself).chain(self.sizes().map(|it| format!("const u32 {it}")))
    }
}

pub(super) fn uses_length(function: &Function, slice: VariableId) -> bool {
    let has_slice = |operands: &[Expr]| operands.iter().any(|it| it.kind == Kind::Variable(slice));
    function.body.any_expr(|it| {
        matches!(it.kind, Kind::Length | Kind::Element(Some(_)) | Kind::Call(_)) && has_slice(&it.operands)
    }) || function.body.any(|it| {
        matches!(it, Statement::Perform(_, Effect::Call(_) | Effect::Slice(Some(_)), all) if has_slice(all))
    })
}

/// Whether an item is little but its loads and stores.
fn is_short(function: &Function) -> bool {
    let mut statements = 0;
    function.body.walk(&mut |_| statements += 1);
    statements <= MAX_BATCHED_STATEMENTS && !has_loop(function) && function.callees().is_empty()
}

fn has_loop(function: &Function) -> bool {
    function.body.any(|it| matches!(it, Statement::For(_) | Statement::Loop(_)))
}

impl Printer<'_> {
    fn parameter(&mut self, id: VariableId) -> Parameter {
        let (function, declaration) = (self.scope.function, self.bind(id));
        let passing = function[id].passing;
        let name = match passing {
            Passing::Reference { .. } => self.address(&function.read(id)),
            _ => self.scope.variables[&id].text.clone(),
        };
        let length =
            (passing.is_slice() && uses_length(function, id)).then(|| self.bind_length(id));
        let is_divided = function.body.any_expr(|it| width_of(it) == Some(id));
        let width = is_divided.then(|| self.name(&format!("{name}_width")));
        self.scope.widths.extend(width.iter().map(|it| (id, Code::primary(it, Type::U32))));
        let (space, element) = (function[id].space, self.element_type(id));
        Parameter { id, name, passing, space, element, declaration, length, width }
    }

    /// Declares the shared arrays that a launch sizes, and gives their parameters.
    fn launch_shared(&mut self, given: &[Parameter]) -> Vec<String> {
        let (kernel, mut parameters) = (self.kernel, Vec::new());
        for (id, _) in &kernel.launch_shared {
            let (name, sizes) = match given.iter().find(|it| it.id == *id) {
                Some(it) => (format!("xpu_{}_shared", it.name), format!("xpu_{}", it.name)),
                None => {
                    self.bind(*id);
                    let name = self.scope.variables[id].text.clone();
                    let length = Code::primary(format!("xpu_{name}_count"), Type::U32);
                    self.scope.lengths.insert(*id, length);
                    (name.clone(), format!("xpu_{name}"))
                }
            };
            let is_first = parameters.is_empty();
            parameters.extend(self.place_shared(&name, &kernel.entry[*id].ty, &sizes, is_first));
        }
        parameters
    }

    pub(super) fn entry_point(&mut self) -> Program {
        let (kernel, id) = (self.kernel, self.scope.id.0);
        let given: Vec<_> = kernel.entry.parameters.iter().map(|it| self.parameter(*it)).collect();
        let (mut parameters, mut lines) = (Vec::new(), Vec::new());
        for it @ Parameter { name, passing, element, .. } in &given {
            if passing.is_value() {
                parameters.push(it.declaration.clone());
                continue;
            }
            // Items see each other's writes, after a barrier or atomically; `restrict` would deny it.
            let is_shared = kernel.shape != Shape::Item || passing.is_slice();
            let aliased = if passing.is_mutable() && is_shared { "ALIASED_" } else { "" };
            parameters.extend(it.with_sizes(format!("XPU_{aliased}BUFFER({element}, {name})")));
            lines.push(format!("    XPU_BIND({element}, {name});"));
        }
        parameters.extend(self.launch_shared(&given));
        let may_report = self.needs_fault[id] || self.needs_log[id];
        let mut batch = 1;
        if kernel.shape == Shape::Item {
            batch = if is_short(&kernel.entry) { BATCH } else { 1 };
            parameters.push(format!("const {} xpu_shape", self.define("xpu_shape", "_t", SHAPE)));
            self.item_body(&given, batch);
        } else {
            parameters.extend(may_report.then(|| "const u32 xpu_number".to_owned()));
            self.group_body(&given);
        }
        if may_report {
            parameters.push("XPU_ALIASED_BUFFER(u32, xpu_record)".to_owned());
            lines.push("    XPU_BIND(u32, xpu_record);".to_owned());
        }
        lines.append(&mut self.output.shared);
        lines.append(&mut self.scope.lines);
        let entry = format!("{}_kernel", names::plain(kernel.entry.name));
        let head = match kernel.resident_groups {
            0 => format!("XPU_KERNEL({}) {entry}", kernel.group_size),
            groups => format!("XPU_RESIDENT_KERNEL({}, {groups}) {entry}", kernel.group_size),
        };
        self.output.definitions.push(definition(&head, &parameters, &lines) + "\n");
        Program {
            text: self.output.definitions.join("\n"),
            entry,
            sizes: given
                .iter()
                .map(|it| Sizes { length: it.length.is_some(), width: it.width.is_some() })
                .collect(),
            may_report,
            batch: batch as u32,
            uses_f64: self.output.uses_f64,
            shared_bytes: self.output.shared_bytes,
            tiles: None,
        }
    }

    fn group_body(&mut self, given: &[Parameter]) {
        let (kernel, id) = (self.kernel, self.scope.id.0);
        for &(array, length) in &kernel.shared {
            self.bind(array);
            let name = self.scope.variables[&array].text.clone();
            self.declare_shared(&name, &kernel.entry[array].ty, length);
            self.scope.lengths.insert(array, Code::count(length));
        }
        let index = self.position(Position::Index).text;
        for own in given.iter().filter(|it| matches!(it.passing, Passing::Reference { .. })) {
            self.line(format!("{} += {index};", own.name));
        }
        if self.needs_fault[id] {
            self.line("u32 xpu_fault[1] = {0};");
        }
        if self.needs_log[id] {
            self.declare_log("xpu_log", &index, "xpu_item_x() == 0");
            self.declare_log("xpu_item_log", &index, "true");
        }
        self.block(&kernel.entry.body.0);
        self.end_row();
    }

    /// Makes the body a function of one item, and gives the statement that calls it.
    fn item_function(&mut self, given: &[Parameter]) -> String {
        let (entry, id) = (&self.kernel.entry, self.scope.id.0);
        let shape = self.define("xpu_shape", "_t", SHAPE);
        let mut parameters =
            vec!["const u32 xpu_index".to_owned(), format!("const {shape} xpu_shape")];
        let mut arguments = vec!["xpu_first + xpu_k".to_owned(), "xpu_shape".to_owned()];
        for it in given {
            let is_own = matches!(it.passing, Passing::Reference { .. });
            parameters.extend(it.with_sizes(it.declaration.clone()));
            arguments.push(match &it.name {
                name if it.is_loaded_ahead() => format!("xpu_{name}_loaded + xpu_at"),
                name if it.space == Space::Shared => format!("xpu_{name}_shared"),
                name if is_own => format!("{name} + xpu_first + xpu_k"),
                name => name.clone(),
            });
            arguments.extend(it.sizes().cloned());
        }
        if self.needs_fault[id] {
            parameters.push("u32* xpu_fault".to_owned());
            arguments.push("&xpu_fault".to_owned());
        }
        if self.needs_log[id] {
            parameters.push("XPU_GLOBAL u32* xpu_record".to_owned());
            arguments.push("xpu_record".to_owned());
            self.declare_log("xpu_log", "xpu_index", "true");
        }
        self.block(&entry.body.0);
        let text =
            definition("XPU_FN void $NAME", &parameters, &std::mem::take(&mut self.scope.lines));
        let name = self.define(&format!("{}_item", names::plain(entry.name)), "_fn", &text);
        format!("{name}({});", arguments.join(", "))
    }

    fn item_body(&mut self, given: &[Parameter], batch: usize) {
        let (size, may_fail) = (self.kernel.group_size, self.needs_fault[self.scope.id.0]);
        let call = self.item_function(given);
        let run = |it: &mut Self| {
            it.line(&call);
            if may_fail {
                it.line(format!("if (!xpu_fault) xpu_failed = xpu_k + {size};"));
            }
        };
        if may_fail {
            self.line("u32 xpu_fault = 0, xpu_failed = 0;");
        }
        self.line(format!("const u32 xpu_span = xpu_shape.batch * {size};"));
        self.line("const u32 xpu_first = xpu_group_x() * xpu_span + xpu_item_x();");
        if !self.kernel.launch_shared.is_empty() {
            let ahead = if has_loop(&self.kernel.entry) { 1 } else { LOADED_AHEAD };
            self.summing_body(given, ahead, &run);
        } else if batch > 1 {
            // Without a test between them, the loads of all the items are issued together.
            let last = (batch - 1) * size;
            let is_whole =
                format!("xpu_shape.batch == {batch} && xpu_first + {last} < xpu_shape.count");
            let each = |test: &str| format!("for (u32 xpu_k = 0; {test}; xpu_k += {size})");
            self.open_nest(&format!("if ({is_whole})"), |it| {
                it.nest(&format!("XPU_UNROLL {}", each(&format!("xpu_k < {}", batch * size))), run);
            });
            // The shortest launches take this loop, and pay for every instruction that they fetch.
            let careful = each("xpu_k < xpu_span && xpu_first + xpu_k < xpu_shape.count");
            self.nest(&format!("}} else XPU_NO_UNROLL {careful}"), run);
        } else {
            self.nest("if (xpu_first < xpu_shape.count)", |it| {
                it.line("const u32 xpu_k = 0;");
                run(it);
            });
        }
        if may_fail {
            self.report_fault("xpu_fault", "xpu_first + xpu_failed");
        }
    }
}
