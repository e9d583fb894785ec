//! Types in C, and the values of those that have parts.
//!
//! An array is a struct around one, so that it is copied and returned as in Rust.

use super::{Printer, names};
use crate::{DType, Expr, Kind, Struct, Type, wide_alignment};

/// The names of a struct's fields in C.
pub fn field_names(structure: &Struct) -> Vec<String> {
    let mut taken = Vec::new();
    for (name, _) in &structure.fields {
        let name = names::unique(&names::local(name), "", |it| taken.iter().any(|name| name == it));
        taken.push(name);
    }
    taken
}

impl Printer<'_> {
    pub(super) fn type_name(&mut self, ty: &Type) -> String {
        if let Some(name) = self.output.type_names.get(ty) {
            return name.clone();
        }
        self.output.uses_f64 |= *ty == Type::Scalar(DType::F64);
        let name = match ty {
            Type::Unit => "void".to_owned(),
            Type::Bool | Type::Scalar(_) => ty.to_string(),
            Type::Slice(element) => self.type_name(element) + "*",
            Type::Tile(dtype, sides) => self.tile_type(*dtype, *sides),
            Type::Array(element, length) => {
                let element = self.type_name(element);
                let stem = format!("{}x{length}", element.trim_end_matches("_t"));
                let text = format!("typedef struct {{ {element} at[{length}]; }} $NAME;");
                self.define(&stem, "_t", &text)
            }
            Type::Struct(it) => {
                let declared = it.fields.iter().zip(field_names(it));
                let fields: String = declared
                    .map(|((_, ty), field)| format!("{} {field}; ", self.type_name(ty)))
                    .collect();
                let aligned = if it.is_wide { "XPU_ALIGN(16) " } else { "" };
                let text = format!("typedef struct {aligned}{{ {fields}}} $NAME;");
                self.define(&names::of_type(it.name), "_t", &text)
            }
        };
        self.output.type_names.insert(ty.clone(), name.clone());
        name
    }

    /// An aligned struct around an array, which compilers move in as few instructions as they can.
    pub(super) fn wide_type(&mut self, array: &Type) -> String {
        let (name, alignment) = (self.type_name(array), wide_alignment(array.bytes()));
        let text = format!("typedef struct XPU_ALIGN({alignment}) {{ {name} value; }} $NAME;");
        self.define(&format!("wide_{}", name.trim_end_matches("_t")), "_t", &text)
    }

    /// What may follow the `=` of a declaration.
    pub(super) fn initializer(&mut self, value: &Expr) -> String {
        if value.kind != Kind::Aggregate {
            return self.expr(value).text;
        }
        let parts: Vec<_> = value.operands.iter().map(|part| self.initializer(part)).collect();
        let parts =
            parts.chunks(12).map(|line| line.join(", ")).collect::<Vec<_>>().join(",\n    ");
        match value.ty {
            Type::Array(..) => format!("{{{{{parts}}}}}"),
            _ => format!("{{{parts}}}"),
        }
    }
}
