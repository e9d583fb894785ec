//! Fields, elements, wide accesses and atomics.

use super::code::{Binding, Code};
use super::{Emitter, types};
use crate::kernel::cpu::place::wide_alignment;
use crate::kernel::value::Type;

impl Emitter {
    pub fn field(&mut self, whole: &Code, wanted: &str) -> Code {
        let Type::Struct(_, fields) = &whole.ty else { return Code::unit() };
        let mut named = fields.iter().zip(types::field_names(fields));
        let Some(((_, ty), name)) = named.find(|((name, _), _)| *name == wanted) else {
            return Code::unit();
        };
        let field = Code::primary(format!("{}.{name}", whole.at(Binding::Primary)), ty.clone());
        Code { space: whole.space, is_fixed: whole.is_fixed, ..field }
    }

    /// The length of a buffer, a shared array or an array.
    pub fn length_of(&mut self, array: &Code) -> Option<Code> {
        match (&array.length, &array.ty) {
            (Some(length), _) => Some((**length).clone()),
            (None, Type::Array(_, length)) => Some(Code::count(*length)),
            _ => None,
        }
    }

    pub fn element(&mut self, array: &Code, index: &Code, name: &'static str) -> Code {
        let (elements, ty) = match (&array.length, &array.ty) {
            (None, Type::Array(element, _)) => {
                (format!("{}.at", array.at(Binding::Primary)), &**element)
            }
            _ => (array.text.clone(), &array.ty),
        };
        let index = match self.length_of(array) {
            Some(length) if self.guards => self.guarded(index, &length, name),
            _ => index.clone(),
        };
        Code {
            space: array.space,
            ..Code::primary(format!("{elements}[{}]", index.text), ty.clone())
        }
    }

    /// `index`, or 0 if it is out of bounds: every buffer has an element 0, and a select is cheaper
    /// than a branch.
    fn guarded(&mut self, index: &Code, length: &Code, name: &'static str) -> Code {
        if index.integer().zip(length.integer()).is_some_and(|(it, end)| (0..end).contains(&it)) {
            return index.clone();
        }
        if !self.arrays.contains(&name) {
            self.arrays.push(name);
        }
        let number = self.arrays.iter().take_while(|known| **known != name).count() + 1;
        let (check, fault) =
            (self.library("check", &index.ty), Code::fixed("xpu_fault", Type::Unit));
        Code::call(&check, &[index, length, &Code::count(number), &fault], Type::U32)
    }

    pub fn wide_load(
        &mut self,
        buffer: &Code,
        index: Code,
        width: usize,
        name: &'static str,
    ) -> Code {
        let ty = Type::Array(buffer.ty.clone().into(), width);
        if self.guards {
            // The steps must not wrap a narrow index.
            let index = if index.ty.bytes() < 4 {
                self.cast(index, &Type::Integer { signed: true, bits: 32 })
            } else {
                index
            };
            let first = self.save(index);
            let parts: Vec<_> = (0..width)
                .map(|step| {
                    let step = self.cast(Code::count(step), &first.ty);
                    let index = self.operation("add", &[first.clone(), step]);
                    self.element(buffer, &index, name)
                })
                .collect();
            return self.aggregate(ty, &parts);
        }
        let wide = self.wide_type(&ty);
        let (qualifier, name) = (buffer.space.qualifier(), self.temporary_name());
        self.line(format!(
            "const {wide} {name} = *({qualifier}const {wide}*)&{}[{}];",
            buffer.text, index.text
        ));
        Code::fixed(format!("{name}.value"), ty)
    }

    pub fn wide_store(&mut self, buffer: &Code, index: &Code, value: &Code) {
        let wide = self.wide_type(&value.ty);
        let (qualifier, name) = (buffer.space.qualifier(), self.temporary_name());
        self.line(format!("const {wide} {name} = {{{}}};", value.text));
        self.line(format!("*({qualifier}{wide}*)&{}[{}] = {name};", buffer.text, index.text));
    }

    /// An aligned struct around an array, which compilers move in as few instructions as they can.
    fn wide_type(&mut self, array: &Type) -> String {
        let (name, alignment) = (self.type_name(array), wide_alignment(array.bytes()));
        let text = format!("typedef struct XPU_ALIGN({alignment}) {{ {name} value; }} $NAME;");
        self.define(&format!("wide_{}", name.trim_end_matches("_t")), "_t", text)
    }

    pub fn atomic(&mut self, name: &str, place: &Code, operands: &[Code]) -> Code {
        let mut address = format!("&{}", place.text);
        if matches!(name, "atomic_load" | "atomic_store") {
            let (qualifier, type_name) = (place.space.qualifier(), self.type_name(&place.ty));
            address = format!("({qualifier}volatile {type_name}*){address}");
        }
        let address = Code::fixed(address, Type::Unit);
        let arguments: Vec<_> = std::iter::once(&address).chain(operands).collect();
        let ty = if name == "atomic_store" { Type::Unit } else { place.ty.clone() };
        self.perform(Code::call(&format!("xpu_{name}"), &arguments, ty))
    }
}
