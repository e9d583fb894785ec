//! Arrays, tuples, structs and enums.
//!
//! An enum is traced as a struct: its tag, then a struct for each variant that has data.

use xpu_ir::{Builder, Expr, Literal, Op, Type};

use super::{Handle, Tracer, steps};
use crate::kernel::Value;
use crate::kernel::value::Field;

type Name = &'static str;
/// A variant's tag and name. A struct has none.
type Variant = Option<(u32, Name)>;

steps! { t, b:
    fn repeat[T, const N: usize](length: usize;; value: T) -> [T; N] { b.repeat(value, length) }
    fn listed[T](elements: &[usize];;) -> T {
        b.array(&elements.iter().map(|it| t.expr(*it)).collect::<Vec<_>>())
    }
    fn field_at[T, F](position: usize;; whole: T) -> F { b.field(whole, position) }
    fn has_tag[T](variant: Variant;; value: T) -> bool {
        match variant {
            Some((tag, _)) => {
                let found = b.field(value, 0);
                b.operation(Op::Eq, &[found, Expr::count(tag as usize)])
            }
            None => Literal::from(true).into(),
        }
    }
    fn named_field[T, F](variant: Variant, name: Name;; whole: T) -> F {
        let data = variant.iter().fold(whole, |whole, (_, name)| named(b, whole, name));
        named(b, data, name)
    }
    fn assembled[T: Value](variant: Variant, parts: &[(Name, Handle<()>)]; ty: fn() -> Type = T::describe;) -> T {
        let parts: Vec<_> = parts.iter().map(|(name, it)| (*name, t.expr(it.0))).collect();
        match variant {
            Some(variant) => tagged(b, &ty(), variant, &parts),
            None => assemble(b, &ty(), &parts),
        }
    }
}

impl Tracer {
    pub fn array<T, const N: usize>(&self, elements: [Handle<T>; N]) -> Handle<[T; N]> {
        self.listed(&elements.map(|it| it.0))
    }

    #[inline(always)]
    pub fn field<T, F>(&self, whole: Handle<T>, field: Field<T, F>) -> Handle<F> {
        self.field_at(field.position, whole)
    }

    /// A tuple, a struct or a variant, of which `example` shows the type and the tag.
    pub fn aggregate<T: Value>(&self, example: T, parts: &[(Name, Handle<()>)]) -> Handle<T> {
        let tag = example.variant_tag();
        self.assembled(T::variant_with_tag(tag).map(|(_, name)| (tag, name)), parts)
    }

    /// `take` gives something for one variant only.
    pub fn is_variant<T: Value>(
        &self,
        value: Handle<T>,
        take: fn(T) -> Option<()>,
    ) -> Handle<bool> {
        self.has_tag(variant_of(take), value)
    }

    pub fn variant_field<T: Value, F>(
        &self,
        whole: Handle<T>,
        name: Name,
        take: fn(T) -> Option<F>,
    ) -> Handle<F> {
        self.named_field(variant_of(take), name, whole)
    }
}

fn variant_of<T: Value, F>(take: fn(T) -> Option<F>) -> Variant {
    let mut variants = (0..).map_while(|tag| Some((tag, T::variant_with_tag(tag)?)));
    variants.find_map(|(tag, (example, name))| take(example).map(|_| (tag, name)))
}

fn named(builder: &mut Builder, whole: Expr, name: &str) -> Expr {
    let Type::Struct(it) = &whole.ty else { return Expr::unit() };
    let position = it.fields.iter().position(|(field, _)| *field == name);
    builder.field(whole, position.unwrap_or(usize::MAX))
}

/// Puts `parts` in the order of the fields of `ty`.
fn assemble(builder: &mut Builder, ty: &Type, parts: &[(Name, Expr)]) -> Expr {
    let Type::Struct(it) = ty else { return Expr::unit() };
    let given = it.fields.iter().filter_map(|(name, _)| parts.iter().find(|it| it.0 == *name));
    builder.assemble(ty.clone(), &given.map(|(_, value)| value.clone()).collect::<Vec<_>>())
}

fn tagged(
    builder: &mut Builder,
    ty: &Type,
    (tag, variant): (u32, Name),
    parts: &[(Name, Expr)],
) -> Expr {
    let Type::Struct(it) = ty else { return Expr::unit() };
    let mut fields = vec![(it.fields[0].0, Expr::count(tag as usize))];
    for (name, ty) in &it.fields[1..] {
        let data = match *name == variant {
            true => assemble(builder, ty, parts),
            false => builder.constant("", ty, &[]),
        };
        fields.push((name, data));
    }
    builder.structure(it.name, &fields)
}
