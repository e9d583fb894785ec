//! Functions, their lines and the names of their variables.

use std::collections::HashMap;

use super::code::{Binding, Code, qualifier};
use super::{Printer, names};
use crate::{Expr, Function, FunctionId, Kernel, Passing, Type, VariableId};

pub struct Scope<'a> {
    /// One past the last helper stands for the entry.
    pub id: FunctionId,
    pub function: &'a Function,
    pub lines: Vec<String>,
    depth: usize,
    /// The names in the open blocks.
    names: Vec<String>,
    temporaries: usize,
    /// What each variable is in C, and the length of each slice.
    pub variables: HashMap<VariableId, Code>,
    pub lengths: HashMap<VariableId, Code>,
    /// The length of a kernel's buffer divided by the launch's count.
    pub widths: HashMap<VariableId, Code>,
    pub is_in_items: bool,
    /// The log for the code being written.
    pub log: &'static str,
}

impl<'a> Scope<'a> {
    pub fn new(kernel: &'a Kernel, id: FunctionId) -> Self {
        Self {
            id,
            function: kernel.functions.get(id.0).unwrap_or(&kernel.entry),
            lines: Vec::new(),
            depth: 1,
            names: Vec::new(),
            temporaries: 0,
            variables: HashMap::new(),
            lengths: HashMap::new(),
            widths: HashMap::new(),
            is_in_items: false,
            log: "xpu_log",
        }
    }
}

/// A function's text. A long list of parameters gets a line for each.
pub fn definition(head: &str, parameters: &[String], body: &[String]) -> String {
    let mut list = parameters.join(", ");
    if head.len() + list.len() > 88 {
        list = format!("\n    {}\n", parameters.join(",\n    "));
    }
    format!("{head}({list}) {{\n{}\n}}", body.join("\n"))
}

impl Printer<'_> {
    pub(super) fn line(&mut self, line: impl AsRef<str>) {
        self.scope.lines.push("    ".repeat(self.scope.depth) + line.as_ref());
    }

    /// Writes `head`, an opening brace, and a block.
    pub(super) fn open_nest(&mut self, head: &str, body: impl FnOnce(&mut Self)) {
        self.line(format!("{head} {{").trim_start());
        let names = self.scope.names.len();
        self.scope.depth += 1;
        body(self);
        self.scope.depth -= 1;
        self.scope.names.truncate(names);
    }

    /// Writes `head`, then a block in braces.
    pub(super) fn nest(&mut self, head: &str, body: impl FnOnce(&mut Self)) {
        self.open_nest(head, body);
        self.line("}");
    }

    /// Gives a name back once `body` has run.
    pub(super) fn with_names(&mut self, body: impl FnOnce(&mut Self)) {
        let names = self.scope.names.len();
        body(self);
        self.scope.names.truncate(names);
    }

    /// Reserves a name in the open block. Rust shadows; C cannot always.
    pub(super) fn name(&mut self, wanted: &str) -> String {
        if wanted.is_empty() {
            self.scope.temporaries += 1;
            return format!("xpu_{}", self.scope.temporaries);
        }
        let taken = &mut self.scope.names;
        let name =
            names::unique(&names::local(wanted), "", |it| taken.iter().any(|name| name == it));
        taken.push(name.clone());
        name
    }

    /// Names a variable, and gives its declaration.
    pub(super) fn bind(&mut self, id: VariableId) -> String {
        let variable = &self.scope.function[id];
        let (name, element) = (self.name(variable.name), self.element_type(id));
        let code = match variable.passing {
            Passing::Reference { .. } => {
                Code::new(format!("*{name}"), Binding::Prefix, variable.ty.clone())
            }
            _ => Code::primary(&name, self.scope.function.read(id).ty),
        };
        self.scope.variables.insert(id, code);
        match variable.passing {
            Passing::Value { .. } => format!("{element} {name}"),
            _ => format!("{}{element}* {name}", qualifier(variable.space)),
        }
    }

    /// The type of a variable's value or elements, with `const` where that holds.
    pub(super) fn element_type(&mut self, id: VariableId) -> String {
        let variable = &self.scope.function[id];
        let constness = if variable.passing.is_mutable() { "" } else { "const " };
        format!("{constness}{}", self.type_name(&variable.ty))
    }

    /// Names a slice's length, and gives that name.
    pub(super) fn bind_length(&mut self, id: VariableId) -> String {
        let slice = self.scope.function[id].name;
        let name =
            self.name(&if slice.is_empty() { String::new() } else { format!("{slice}_len") });
        self.scope.lengths.insert(id, Code::primary(&name, Type::U32));
        name
    }

    /// Defines a helper at its first call.
    fn helper(&mut self, id: FunctionId) -> String {
        if let Some(name) = self.output.function_names.get(&id) {
            return name.clone();
        }
        let function = &self.kernel[id];
        let caller = std::mem::replace(&mut self.scope, Scope::new(self.kernel, id));
        let mut parameters = Vec::new();
        for &parameter in &function.parameters {
            parameters.push(self.bind(parameter));
            if function[parameter].passing.is_slice() {
                parameters.push(format!("const u32 {}", self.bind_length(parameter)));
            }
        }
        parameters.extend(self.needs_fault[id.0].then(|| "u32* xpu_fault".to_owned()));
        parameters
            .extend(self.needs_log[id.0].then(|| format!("const {} xpu_log", self.log_type())));
        self.block(&function.body.0);
        let body = std::mem::replace(&mut self.scope, caller).lines;
        let head = format!("XPU_FN {} $NAME", self.type_name(&function.result));
        let text = definition(&head, &parameters, &body);
        let name = self.define(&names::plain(function.name), "_fn", &text);
        self.output.function_names.insert(id, name.clone());
        name
    }

    pub(super) fn call(&mut self, id: FunctionId, arguments: &[Expr]) -> Code {
        let (name, callee) = (self.helper(id), &self.kernel[id]);
        let mut passed = Vec::new();
        for (parameter, argument) in callee.parameters.iter().zip(arguments) {
            match callee[*parameter].passing {
                Passing::Value { .. } => passed.push(self.expr(argument).text),
                Passing::Reference { .. } => passed.push(self.address(argument)),
                _ => passed.extend([self.expr(argument).text, self.length(argument).text]),
            }
        }
        passed.extend(self.needs_fault[id.0].then(|| "xpu_fault".to_owned()));
        passed.extend(self.needs_log[id.0].then(|| self.scope.log.to_owned()));
        Code::primary(format!("{name}({})", passed.join(", ")), callee.result.clone())
    }
}
