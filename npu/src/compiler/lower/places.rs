//! Where values live, and moving them.

use xpu_core::kernel::Extent;
use xpu_core::kernel::ir::{Expr, Kind, SiteId, Type, VariableId};

use super::{Lowered, Lowering, UNSIGNED, is_long};
use crate::compiler::code::{Address, Prim, Region, Sign, Turns, Width, Word, ZERO};

/// A value of more numbers than this lives in memory.
pub const MOST_WORDS: usize = 8;

#[derive(Clone, Debug)]
pub enum Place {
    Word(Word),
    /// The fields or elements of a small value.
    Parts(Vec<Place>),
    /// The one that an index picks.
    Choice(Word, Vec<Place>),
    Memory(Address),
    /// The first element, and the length.
    Slice(Address, Word),
    /// A copy for each of a row's items, from this address on.
    PerItem(u32),
}

pub fn width(ty: &Type) -> Width {
    Width { bytes: ty.bytes() as u32, sign: if ty.is_signed() { Sign::Signed } else { UNSIGNED } }
}

/// The size and the alignment of `repr(C)`.
pub fn layout(ty: &Type) -> (u32, u32) {
    match ty {
        Type::Array(element, length) => {
            let (size, alignment) = layout(element);
            (size.saturating_mul(*length as u32), alignment)
        }
        Type::Struct(it) => {
            let alignment = it.fields.iter().map(|it| layout(&it.1).1).max().unwrap_or(1);
            (offset(ty, it.fields.len()).next_multiple_of(alignment), alignment)
        }
        _ => (ty.bytes() as u32, ty.bytes().max(1) as u32),
    }
}

/// Where a field or an element starts.
fn offset(ty: &Type, position: usize) -> u32 {
    let Type::Struct(it) = ty else {
        return ty.element().map_or(0, |it| layout(it).0 * position as u32);
    };
    let end = it.fields[..position].iter().map(|it| layout(&it.1));
    let end = end.fold(0u32, |end, (size, alignment)| {
        end.next_multiple_of(alignment).saturating_add(size).min(1 << 30)
    });
    end.next_multiple_of(it.fields.get(position).map_or(1, |it| layout(&it.1).1))
}

/// How many numbers and booleans it has.
pub fn words(ty: &Type) -> usize {
    match ty {
        Type::Unit => 0,
        Type::Array(element, length) => words(element).saturating_mul(*length),
        Type::Struct(it) => it.fields.iter().map(|it| words(&it.1)).sum(),
        _ => 1,
    }
}

fn is_single(ty: &Type) -> bool {
    matches!(ty, Type::Bool | Type::Scalar(_))
}

fn write_constant(value: &Expr, bytes: &mut [u8]) {
    if let Some(literal) = value.literal() {
        let size = value.ty.bytes();
        return bytes[..size].copy_from_slice(&literal.bits().to_le_bytes()[..size]);
    }
    for (position, part) in value.operands.iter().enumerate() {
        write_constant(part, &mut bytes[offset(&value.ty, position) as usize..]);
    }
}

impl Place {
    /// A field or an element of a value of `ty`.
    fn part(&self, ty: &Type, position: usize) -> Self {
        match self {
            // An index past the end has failed its check, so what it gives is never used.
            Self::Parts(parts) => parts.get(position).cloned().unwrap_or(Self::Word(ZERO)),
            Self::Choice(index, all) => {
                Self::Choice(*index, all.iter().map(|it| it.part(ty, position)).collect())
            }
            Self::Memory(address) => Self::Memory(address.after(offset(ty, position))),
            other => other.clone(),
        }
    }

    /// A value of `ty` that is made of `words`, in order.
    pub fn of_words(ty: &Type, words: &mut impl FnMut() -> Word) -> Self {
        match is_single(ty) {
            true => Self::Word(words()),
            false => {
                Self::Parts(ty.parts().into_iter().map(|it| Self::of_words(it, words)).collect())
            }
        }
    }
}

impl<'a> Lowering<'a> {
    /// Room for a value.
    pub(super) fn fresh(&mut self, ty: &Type) -> Place {
        if words(ty) <= MOST_WORDS {
            return Place::of_words(ty, &mut || self.program.variable().into());
        }
        Place::Memory(Address::fixed(self.program.reserve(layout(ty).0, 4), Region::Private))
    }

    pub(super) fn declare(&mut self, id: VariableId, value: Option<&'a Expr>) -> Lowered<()> {
        let variable = &self.scope.function[id];
        if let Some(value) = value.filter(|it| is_long(&it.ty) && !variable.passing.is_mutable()) {
            let words = self.long(value)?.map(Place::Word);
            self.scope.places.insert(id, Place::Parts(words.into()));
            return Ok(());
        }
        self.check_type(&variable.ty, || value.map_or(variable.name.into(), |it| self.show(it)))?;
        let place = match value {
            Some(value) if is_single(&value.ty) && !variable.passing.is_mutable() => {
                Place::Word(self.kept(value)?)
            }
            _ => {
                let place = self.fresh(&variable.ty);
                value.map_or(Ok(()), |value| self.assign(&place, value))?;
                place
            }
        };
        self.scope.places.insert(id, place);
        Ok(())
    }

    /// Makes a parameter stand for its argument, or for a copy if the function changes that.
    pub(super) fn bind(&mut self, id: VariableId, mut place: Place) -> Lowered<()> {
        let parameter = &self.scope.function[id];
        self.check_type(&parameter.ty, || parameter.name.into())?;
        if parameter.passing.is_value() && parameter.passing.is_mutable() {
            let copy = self.fresh(&parameter.ty);
            self.copy(&copy, &place, &parameter.ty);
            place = copy;
        }
        self.scope.places.insert(id, place);
        Ok(())
    }

    pub(super) fn place(&mut self, expr: &'a Expr) -> Lowered<Place> {
        Ok(match (expr.kind, &*expr.operands) {
            (Kind::Variable(id), _) => match self.scope.places.get(&id).cloned() {
                Some(Place::PerItem(first)) => self.own_copy(first, layout(&expr.ty).0),
                Some(place) => place,
                None => return self.unknown(self.show(expr)),
            },
            (Kind::Table(id), _) => {
                let value = &self.scope.kernel[id].value;
                let address = *self.tables.entry(value).or_insert_with(|| {
                    let mut bytes = vec![0; layout(&value.ty).0 as usize];
                    write_constant(value, &mut bytes);
                    self.program.constant(&bytes, 4)
                });
                Place::Memory(Address::fixed(address, Region::Constant))
            }
            (Kind::Field(position), [whole]) => self.place(whole)?.part(&whole.ty, position),
            (Kind::Element(site), [array, index]) => self.element(expr, array, index, site)?,
            (Kind::Call(id), arguments) => self.call(&self.scope.kernel[id], arguments)?,
            (Kind::Select, [test, yes, no]) => {
                let (test, result) = (self.word(test)?, self.fresh(&expr.ty));
                let yes = self.steps_of(|it| it.assign(&result, yes))?;
                let no = self.steps_of(|it| it.assign(&result, no))?;
                self.program.branch(test, yes, no);
                result
            }
            (
                Kind::Literal(_)
                | Kind::Position(_)
                | Kind::Length
                | Kind::Operation(_)
                | Kind::Cast
                | Kind::Reinterpret,
                _,
            ) => Place::Word(self.word(expr)?),
            (Kind::Unit, _) => Place::Parts(Vec::new()),
            _ => return self.unknown(self.show(expr)),
        })
    }

    fn element(
        &mut self,
        expr: &Expr,
        array: &'a Expr,
        index: &'a Expr,
        site: Option<SiteId>,
    ) -> Lowered<Place> {
        // A view chooses an index outside any buffer for one outside its shape. The choice would hide
        // how near the other is to the item's own.
        if let (Kind::Select, [is_inside, inside, outside], Some(site)) =
            (index.kind, &*index.operands, self.checked(site))
            && outside.literal().is_some_and(|it| it.bits() >= Extent::LIMIT.into())
        {
            let is_inside = self.word(is_inside)?;
            let is_outside = self.program.op(Prim::Eq, is_inside, 0);
            self.fail_if(is_outside, site);
            return self.element(expr, array, inside, Some(site));
        }
        let (mut whole, mut index) = (self.place(array)?, self.index(index)?);
        let length = match (&whole, &array.ty) {
            (Place::Slice(_, length), _) => *length,
            (_, ty) => Word::Const(ty.parts().len() as u32),
        };
        if let Some(site) = self.checked(site) {
            let is_outside = self.program.op(Prim::Ge(UNSIGNED), index, length);
            self.fail_if(is_outside, site);
        }
        if let Place::Slice(first, _) = whole {
            index = self.program.op(Prim::Within, index, length);
            whole = Place::Memory(first);
            if let Region::Slice { parameter, .. } = first.region {
                let region = Region::Slice { parameter, expression: self.expressions.len() };
                self.expressions.push(self.show(expr));
                whole = Place::Memory(Address { region, ..first });
            }
        } else if matches!(whole, Place::Memory(Address { region: Region::Slice { .. }, .. })) {
            index = self.program.op(Prim::Within, index, length);
        }
        Ok(self.indexed(whole, index, &array.ty))
    }

    fn indexed(&mut self, whole: Place, index: Word, ty: &Type) -> Place {
        match (whole, index) {
            (Place::Memory(first), _) => {
                Place::Memory(self.program.element(first, index, offset(ty, 1)))
            }
            (Place::Choice(outer, all), _) => Place::Choice(
                outer,
                all.into_iter().map(|it| self.indexed(it, index, ty)).collect(),
            ),
            (Place::Parts(parts), Word::Var(_)) => Place::Choice(index, parts),
            (whole, _) => whole.part(ty, index.constant().unwrap_or(0) as usize),
        }
    }

    pub(super) fn slice(
        &mut self,
        whole: &'a Expr,
        start: &'a Expr,
        end: &'a Expr,
        site: Option<SiteId>,
    ) -> Lowered<Place> {
        let Place::Slice(first, length) = self.place(whole)? else {
            return self.unknown(self.show(whole));
        };
        let (start, end) = (self.index(start)?, self.index(end)?);
        if let Some(site) = self.checked(site) {
            let is_reversed = self.program.op(Prim::Lt(UNSIGNED), end, start);
            let is_too_long = self.program.op(Prim::Lt(UNSIGNED), length, end);
            let is_bad = self.program.op(Prim::Or, is_reversed, is_too_long);
            self.fail_if(is_bad, site);
        }
        let first = self.program.element(first, start, offset(&whole.ty, 1));
        Ok(Place::Slice(first, self.program.op(Prim::Sub, end, start)))
    }

    pub(super) fn read(&mut self, place: &Place, ty: &Type) -> Word {
        match place {
            Place::Word(word) => *word,
            Place::Memory(address) => self.program.load(width(ty), *address),
            Place::Choice(index, all) => {
                let mut chosen = all.first().map_or(ZERO, |first| self.read(first, ty));
                for (position, place) in (0..).zip(all).skip(1) {
                    let (is_it, value) =
                        (self.program.op(Prim::Eq, *index, position), self.read(place, ty));
                    chosen = self.program.select(is_it, value, chosen);
                }
                chosen
            }
            Place::Parts(_) | Place::Slice(..) | Place::PerItem(_) => ZERO,
        }
    }

    /// Every number of a small value, in order.
    pub(super) fn read_all(&mut self, place: &Place, ty: &Type) -> Vec<Word> {
        if is_single(ty) {
            return vec![self.read(place, ty)];
        }
        let parts = ty.parts().into_iter().enumerate();
        parts.flat_map(|(position, part)| self.read_all(&place.part(ty, position), part)).collect()
    }

    pub(super) fn write(&mut self, place: &Place, ty: &Type, value: Word) {
        match place {
            Place::Word(Word::Var(var)) => self.program.set(*var, value),
            Place::Memory(address) => self.program.store(value, width(ty), *address),
            Place::Choice(index, all) => {
                let value = self.program.keep(value);
                for (position, place) in (0..).zip(all) {
                    let (is_it, old) =
                        (self.program.op(Prim::Eq, *index, position), self.read(place, ty));
                    let new = self.program.select(is_it, value, old);
                    self.write(place, ty, new);
                }
            }
            _ => {}
        }
    }

    pub(super) fn assign(&mut self, to: &Place, value: &'a Expr) -> Lowered<()> {
        match (value.kind, &*value.operands) {
            _ if is_single(&value.ty) => {
                let word = self.word(value)?;
                self.write(to, &value.ty, word);
            }
            (Kind::Aggregate, parts) => {
                for (position, part) in parts.iter().enumerate() {
                    self.assign(&to.part(&value.ty, position), part)?;
                }
            }
            (Kind::Repeat, [part]) => {
                let from = self.place(part)?;
                self.for_each_part(&value.ty, |it, index| {
                    let to = it.indexed(to.clone(), index, &value.ty);
                    it.copy(&to, &from, &part.ty);
                });
            }
            _ => {
                let from = self.place(value)?;
                self.copy(to, &from, &value.ty);
            }
        }
        Ok(())
    }

    pub(super) fn copy(&mut self, to: &Place, from: &Place, ty: &Type) {
        match ty {
            Type::Bool | Type::Scalar(_) => {
                let word = self.read(from, ty);
                self.write(to, ty, word);
            }
            Type::Array(element, _) => self.for_each_part(ty, |it, index| {
                let [to, from] = [to, from].map(|whole| it.indexed(whole.clone(), index, ty));
                it.copy(&to, &from, element);
            }),
            _ => {
                for (position, part) in ty.parts().into_iter().enumerate() {
                    self.copy(&to.part(ty, position), &from.part(ty, position), part);
                }
            }
        }
    }

    /// Lowers `each` for every index of an array, in a loop if that lives in memory.
    fn for_each_part(&mut self, array: &Type, mut each: impl FnMut(&mut Self, Word)) {
        let length = array.parts().len() as u32;
        if words(array) <= MOST_WORDS {
            return (0..length).for_each(|index| each(self, index.into()));
        }
        let (counter, outer) = (self.program.temporary(), self.program.open());
        let index = self.program.op(Prim::Within, counter, length);
        each(self, index);
        self.program.close_count(outer, counter, length.into(), Turns::InOrder);
    }
}
