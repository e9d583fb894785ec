//! Types in C, and the values of those that have parts.
//!
//! An array is a struct around one, so that it is copied and returned as in Rust.

use super::code::Code;
use super::{Emitter, names};
use crate::kernel::value::{Literal, Type};

/// Constants with more scalars than this go to a table in constant memory.
const MAX_INLINE_SCALARS: usize = 4;

/// The names of a struct's fields in C.
pub fn field_names(fields: &[(&'static str, Type)]) -> Vec<String> {
    let mut taken = Vec::new();
    for (name, _) in fields {
        taken
            .push(names::unique(&names::local(name), "", |it| taken.iter().any(|name| name == it)));
    }
    taken
}

impl Emitter {
    /// Adds a definition, unless the same one exists, and gives its name. `$NAME` in `text` stands
    /// for that name.
    pub fn define(&mut self, stem: &str, ending: &str, text: String) -> String {
        let key = format!("{stem}{ending} {text}");
        if let Some(name) = self.defined.get(&key) {
            return name.clone();
        }
        let name = names::unique(stem, ending, |it| self.defined.values().any(|name| name == it));
        self.definitions.push(text.replace("$NAME", &name) + "\n");
        self.defined.insert(key, name.clone());
        name
    }

    pub fn type_name(&mut self, ty: &Type) -> String {
        if let Some(name) = self.type_names.get(ty) {
            return name.clone();
        }
        let name = match ty {
            Type::Unit => "void".to_owned(),
            Type::Bool => "bool".to_owned(),
            Type::Integer { signed, bits } => format!("{}{bits}", if *signed { 'i' } else { 'u' }),
            Type::Half(name) => (*name).to_owned(),
            Type::Float(bits) => {
                self.uses_f64 |= *bits == 64;
                format!("f{bits}")
            }
            Type::Array(element, length) => {
                if *length == 0 {
                    self.refuse("an array has no elements");
                }
                let element = self.type_name(element);
                let stem = format!("{}x{length}", element.trim_end_matches("_t"));
                self.define(
                    &stem,
                    "_t",
                    format!("typedef struct {{ {element} at[{length}]; }} $NAME;"),
                )
            }
            Type::Struct(name, fields) => {
                let declared = fields.iter().zip(field_names(fields));
                let fields: String = declared
                    .map(|((_, ty), field)| format!("{} {field}; ", self.type_name(ty)))
                    .collect();
                self.define(
                    &names::plain(name),
                    "_t",
                    format!("typedef struct {{ {fields}}} $NAME;"),
                )
            }
        };
        self.type_names.insert(ty.clone(), name.clone());
        name
    }

    /// An array, a tuple or a struct of `parts`, which are in the type's order.
    pub fn aggregate(&mut self, ty: Type, parts: &[Code]) -> Code {
        let parts: Vec<_> = parts.iter().map(|part| part.text.as_str()).collect();
        let initializer = braced(&ty, &parts);
        let name = self.temporary_name();
        let type_name = self.type_name(&ty);
        self.line(format!("const {type_name} {name} = {initializer};"));
        Code::fixed(name, ty)
    }

    pub fn repeat(&mut self, value: Code, length: usize) -> Code {
        let value = self.save(value);
        let array = self.uninitialized(Type::Array(value.ty.clone().into(), length));
        let (name, value) = (&array.text, &value.text);
        self.line("XPU_UNROLL");
        self.line(format!(
            "for (u32 xpu_k = 0; xpu_k < {length}; xpu_k++) {name}.at[xpu_k] = {value};"
        ));
        Code { is_fixed: true, ..array }
    }

    /// A named constant, given its scalars in order.
    pub fn constant(&mut self, name: &str, ty: Type, scalars: &[Literal]) -> Code {
        if let ([value], false) = (scalars, matches!(ty, Type::Array(..) | Type::Struct(..))) {
            return Code::literal(*value, ty);
        }
        let initializer = initializer(&ty, &mut scalars.iter().copied());
        let type_name = self.type_name(&ty);
        // C has no constant expression for an infinity that every stack accepts.
        let is_finite = |it: &Literal| !matches!(it, Literal::Float(value) if !value.is_finite());
        if scalars.len() > MAX_INLINE_SCALARS && scalars.iter().all(is_finite) {
            let table = format!("XPU_CONSTANT {type_name} $NAME = {initializer};");
            return Code::fixed(self.define(&names::local(name), "_table", table), ty);
        }
        let name = self.temporary_name();
        self.line(format!("const {type_name} {name} = {initializer};"));
        Code::fixed(name, ty)
    }
}

fn braced(ty: &Type, parts: &[impl AsRef<str>]) -> String {
    let lines =
        parts.chunks(12).map(|line| line.iter().map(AsRef::as_ref).collect::<Vec<_>>().join(", "));
    let parts = lines.collect::<Vec<_>>().join(",\n    ");
    if matches!(ty, Type::Array(..)) { format!("{{{{{parts}}}}}") } else { format!("{{{parts}}}") }
}

fn initializer(ty: &Type, scalars: &mut dyn Iterator<Item = Literal>) -> String {
    let parts: Vec<_> = match ty {
        Type::Array(element, length) => {
            (0..*length).map(|_| initializer(element, scalars)).collect()
        }
        Type::Struct(_, fields) => fields.iter().map(|(_, ty)| initializer(ty, scalars)).collect(),
        _ => {
            return scalars.next().map(|it| Code::literal(it, ty.clone()).text).unwrap_or_default();
        }
    };
    braced(ty, &parts)
}
