//! Functions, their blocks and their variables.

use super::code::{Binding, Code};
use super::{Emitter, names};
use crate::kernel::definition::Passing;
use crate::kernel::value::Type;

/// Helpers that call each other this deeply are taken to be recursive.
const MAX_CALL_DEPTH: usize = 64;

pub struct Function {
    name: &'static str,
    pub result: Type,
    /// The open blocks, outermost first. There is always one.
    blocks: Vec<Block>,
    /// A helper's parameters, and what its call passes for them.
    parameters: Vec<String>,
    arguments: Vec<String>,
    writes_arguments: bool,
}

#[derive(Default)]
struct Block {
    lines: Vec<String>,
    names: Vec<String>,
}

impl Default for Function {
    fn default() -> Self {
        let (name, parameters, arguments, writes_arguments) = Default::default();
        Self {
            name,
            result: Type::Unit,
            blocks: vec![Block::default()],
            parameters,
            arguments,
            writes_arguments,
        }
    }
}

pub fn indented(lines: Vec<String>) -> impl Iterator<Item = String> {
    lines.into_iter().map(|line| format!("    {line}"))
}

/// A function's text. A long list of parameters gets a line for each.
pub fn definition(head: &str, parameters: &[String], body: Vec<String>) -> String {
    let mut list = parameters.join(", ");
    if head.len() + list.len() > 88 {
        list = format!("\n    {}\n", parameters.join(",\n    "));
    }
    let body: String = indented(body).map(|line| line + "\n").collect();
    format!("{head}({list}) {{\n{body}}}")
}

impl Emitter {
    pub fn line(&mut self, line: impl Into<String>) {
        self.lines([line.into()]);
    }

    pub fn lines(&mut self, lines: impl IntoIterator<Item = String>) {
        if let Some(block) = self.function.blocks.last_mut() {
            block.lines.extend(lines);
        }
    }

    pub fn open_block(&mut self) {
        self.function.blocks.push(Block::default());
    }

    pub fn close_block(&mut self) -> Vec<String> {
        self.function.blocks.pop().map(|block| block.lines).unwrap_or_default()
    }

    /// Reserves a name in the open block, or in the whole function. Rust shadows; C cannot always.
    pub fn variable_name(&mut self, wanted: &str, is_function_wide: bool) -> String {
        let blocks = &mut self.function.blocks;
        let is_taken = |name: &str| blocks.iter().flat_map(|it| &it.names).any(|it| it == name);
        let name = names::unique(&names::local(wanted), "", is_taken);
        let block = if is_function_wide { blocks.first_mut() } else { blocks.last_mut() };
        block.into_iter().for_each(|block| block.names.push(name.clone()));
        name
    }

    pub fn temporary_name(&mut self) -> String {
        self.temporaries += 1;
        format!("xpu_{}", self.temporaries)
    }

    pub fn uninitialized(&mut self, ty: Type) -> Code {
        let (name, type_name) = (self.temporary_name(), self.type_name(&ty));
        self.line(format!("{type_name} {name};"));
        Code::primary(name, ty)
    }

    pub fn declare(&mut self, wanted: &str, mutable: bool, value: Code) -> Code {
        if value.ty == Type::Unit {
            return value;
        }
        let name = self.variable_name(wanted, false);
        self.declare_as(name, mutable, value)
    }

    pub fn declare_as(&mut self, name: String, mutable: bool, value: Code) -> Code {
        let (constness, type_name) =
            (if mutable { "" } else { "const " }, self.type_name(&value.ty));
        self.line(format!("{constness}{type_name} {name} = {};", value.text));
        let known = value.known.filter(|_| !mutable);
        Code { known, is_fixed: !mutable, ..Code::primary(name, value.ty) }
    }

    /// Evaluates `value` now, where later statements might change it or would repeat its work.
    pub fn save(&mut self, value: Code) -> Code {
        if value.is_fixed {
            return value;
        }
        let name = self.temporary_name();
        self.declare_as(name, false, value)
    }

    /// Evaluates, now, a value that has an effect.
    pub fn perform(&mut self, value: Code) -> Code {
        if value.ty != Type::Unit {
            return self.save(value);
        }
        self.line(format!("{};", value.text));
        Code::unit()
    }

    /// Turns the declaration that [`perform`](Self::perform) just made into a plain statement.
    pub fn discard(&mut self, value: &Code) {
        let declared = format!(" {} = ", value.text);
        if value.text.starts_with("xpu_")
            && let Some(line) = self.function.blocks.last_mut().and_then(|it| it.lines.last_mut())
            && let Some((_, call)) = line.split_once(&declared).filter(|(_, it)| it.ends_with(");"))
        {
            *line = call.to_owned();
        }
    }

    pub fn assign(&mut self, place: &Code, value: &Code) {
        // `x = x + y` reads better as `x += y`, when `y` is the whole right operand.
        let compound = value.right_operand.as_ref().filter(|(operator, right)| {
            value.text.strip_prefix(&place.text).is_some_and(|rest| {
                rest == format!(" {operator} {right}") || rest == format!(" {operator} ({right})")
            })
        });
        match compound {
            Some((operator, right)) => self.line(format!("{} {operator}= {right};", place.text)),
            None => self.line(format!("{} = {};", place.text, value.text)),
        }
    }

    pub fn open_helper(&mut self, name: &'static str, result: Type) -> bool {
        if self.callers.len() == MAX_CALL_DEPTH {
            self.refuse(format!("`{name}` is recursive, and a GPU has no call stack; use a loop"));
        }
        if self.refusal.is_some() {
            return false;
        }
        let helper = Function { name, result, ..Function::default() };
        self.callers.push(std::mem::replace(&mut self.function, helper));
        true
    }

    /// Binds a parameter. Its C type follows the argument, whose address space Rust does not show.
    pub fn helper_parameter(&mut self, wanted: &str, passing: Passing, argument: &Code) -> Code {
        let (name, type_name) = (self.variable_name(wanted, true), self.type_name(&argument.ty));
        let mutable = match passing {
            Passing::Value { mutable } => {
                self.pass(format!("{type_name} {name}"), argument.text.clone());
                return Code { is_fixed: !mutable, ..Code::primary(name, argument.ty.clone()) };
            }
            Passing::Reference { mutable } | Passing::Slice { mutable } => mutable,
        };
        self.function.writes_arguments |= mutable;
        let (qualifier, constness) =
            (argument.space.qualifier(), if mutable { "" } else { "const " });
        let pointer = format!("{qualifier}{constness}{type_name}* {name}");
        let Some(length) = self.length_of(argument).filter(|_| argument.length.is_some()) else {
            let address = argument.text.strip_prefix('*').map(str::to_owned);
            self.pass(pointer, address.unwrap_or(format!("&{}", argument.text)));
            let referent = Code::new(format!("*{name}"), Binding::Prefix, argument.ty.clone());
            return Code { space: argument.space, ..referent };
        };
        let length_name = self.variable_name(&format!("{wanted}_len"), true);
        self.pass(pointer, argument.text.clone());
        self.pass(format!("u32 {length_name}"), length.text);
        let length = Some(Box::new(Code::fixed(length_name, Type::U32)));
        Code { space: argument.space, length, ..Code::fixed(name, argument.ty.clone()) }
    }

    fn pass(&mut self, parameter: String, argument: String) {
        self.function.parameters.push(parameter);
        self.function.arguments.push(argument);
    }

    /// Ends a helper with its last `value`, and gives its call.
    pub fn close_helper(&mut self, value: &Code) -> Code {
        if value.ty != Type::Unit {
            self.line(format!("return {};", value.text));
            // A length chosen per device makes the C type differ from the declared one.
            self.function.result = value.ty.clone();
        }
        let body = self.close_block();
        if body.iter().any(|line| line.contains("xpu_fault")) {
            self.pass("u32* xpu_fault".to_owned(), "xpu_fault".to_owned());
        }
        let helper = std::mem::replace(&mut self.function, self.callers.pop().unwrap_or_default());
        let head = format!("XPU_FN {} $NAME", self.type_name(&helper.result));
        let name = self.define(
            &names::plain(helper.name),
            "_fn",
            definition(&head, &helper.parameters, body),
        );
        let call = Code::primary(format!("{name}({})", helper.arguments.join(", ")), helper.result);
        if helper.writes_arguments || call.ty == Type::Unit { self.perform(call) } else { call }
    }
}
