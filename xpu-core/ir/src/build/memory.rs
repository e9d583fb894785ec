//! Elements, slices, atomics and reports.

use super::Builder;
use crate::{
    AtomicOp, DType, Effect, Expr, Kind, Literal, Message, Op, Shape, Site, SiteId, Space,
    Statement, Type,
};

impl Builder {
    /// The site of a bad index in the array `name`, in a kernel that checks indices.
    fn check(&mut self, name: &'static str) -> Option<SiteId> {
        let sites = &mut self.kernel.sites;
        (self.kernel.shape != Shape::Group).then(|| {
            let known = sites.iter().position(|it| matches!(it, Site::Index(it) if *it == name));
            SiteId(known.unwrap_or_else(|| {
                sites.push(Site::Index(name));
                sites.len() - 1
            }))
        })
    }

    /// The length of an array or a slice.
    pub fn length(&mut self, array: Expr) -> Expr {
        let mut shared = self.kernel.shared.iter().filter(|_| self.callers.is_empty());
        match (&array.ty, shared.find(|(it, _)| array.kind == Kind::Variable(*it))) {
            (Type::Array(_, length), _) | (_, Some((_, length))) => Expr::count(*length),
            (Type::Slice(_), _) => Expr::new(Type::U32, Kind::Length, [array]),
            _ => self.mistyped("`len`", &[array]),
        }
    }

    /// An element of an array or a slice, which a message about a bad index calls `name`.
    pub fn element(&mut self, array: Expr, index: Expr, name: &'static str) -> Expr {
        let Some(ty) = array.ty.element().filter(|_| index.ty.is_integer()).cloned() else {
            return self.mistyped("indexing", &[array, index]);
        };
        if self.is_in_items() && self.is_output(&array) {
            let index = self.save(index);
            self.end_turn_if_outside(&array, &index, name);
            return Expr::new(ty, Kind::Element(None), [array, index]);
        }
        Expr::new(ty, Kind::Element(self.check(name)), [array, index])
    }

    /// A bad index reads some other element instead, which in an output is another item's.
    fn end_turn_if_outside(&mut self, output: &Expr, index: &Expr, name: &'static str) {
        let ty = if index.ty == Type::U32 { Type::U32 } else { DType::U64.into() };
        let operands = [index.clone(), self.length(output.clone())].map(|it| self.cast(it, &ty));
        let is_outside = self.operation(Op::Ge, &operands);
        self.open();
        // No slice ends before it starts, so this check fails.
        self.slice("", output.clone(), [Expr::count(1), Expr::count(0)], name);
        self.continue_loop();
        let fails = self.close(Expr::unit());
        self.choose(is_outside, fails, Expr::unit().into());
    }

    /// Declares the part of the slice `whole` from `start` to `end`.
    pub fn slice(
        &mut self,
        name: &'static str,
        whole: Expr,
        bounds: [Expr; 2],
        whole_name: &'static str,
    ) -> Expr {
        let check = self.check(whole_name);
        self.slice_with(name, whole, bounds, check)
    }

    pub(super) fn slice_with(
        &mut self,
        name: &'static str,
        whole: Expr,
        bounds: [Expr; 2],
        check: Option<SiteId>,
    ) -> Expr {
        let [start, end] = bounds.map(|it| self.save(it));
        let fits =
            matches!(whole.ty, Type::Slice(_)) && start.ty.is_integer() && start.ty == end.ty;
        let Some(it) = self.root(&whole).filter(|_| fits).cloned() else {
            return self.mistyped("a slice", &[whole, start, end]);
        };
        let part = self.variable(name, it.ty, it.passing, it.space);
        self.push(Statement::Perform(Some(part), Effect::Slice(check), vec![whole, start, end]));
        self.read(part)
    }

    /// The `width` elements of a slice from `index` on. Where indices are checked, each is read alone.
    pub fn wide_load(
        &mut self,
        slice: Expr,
        index: Expr,
        width: usize,
        name: &'static str,
    ) -> Expr {
        let (Type::Slice(element), true) = (&slice.ty, index.ty.is_integer()) else {
            return self.mistyped("`load`", &[slice, index]);
        };
        if self.kernel.shape == Shape::Group {
            let ty = Type::Array(element.clone(), width);
            return self.perform(Effect::WideLoad, vec![slice, index], ty);
        }
        // The steps must not wrap a narrow index.
        let ty = if index.ty.bits() < 32 { Type::Scalar(DType::I32) } else { index.ty.clone() };
        let first = self.cast(index, &ty);
        let first = self.save(first);
        let element = |step| {
            let step = Literal::from_integer(&ty, step as i128).into();
            let index = self.operation(Op::Add, &[first.clone(), step]);
            self.element(slice.clone(), index, name)
        };
        let elements: Vec<_> = (0..width).map(element).collect();
        self.array(&elements)
    }

    /// Writes an array to a slice from `index` on, in a group kernel.
    pub fn wide_store(&mut self, slice: Expr, index: Expr, array: Expr) {
        if self.kernel.shape != Shape::Group {
            self.refuse("only a group kernel has `store`; assign each element");
        }
        let fits = matches!((&slice.ty, &array.ty), (Type::Slice(a), Type::Array(b, _)) if a == b);
        if fits && index.ty.is_integer() && self.is_writable(&slice) {
            self.require_one_item();
            self.perform(Effect::WideStore, vec![slice, index, array], Type::Unit);
        } else {
            self.mistyped("`store`", &[slice, index, array]);
        }
    }

    /// Asks for `count` elements of a buffer to be cached. A shared array needs no cache.
    pub fn prefetch(&mut self, slice: Expr, first: Expr, count: Expr) {
        if self.root(&slice).is_some_and(|it| it.space == Space::Global) {
            let length = self.length(slice.clone());
            self.perform(Effect::Prefetch, vec![slice, length, first, count], Type::Unit);
        }
    }

    /// An atomic access to a number of 32 or 64 bits in a slice.
    pub fn atomic(&mut self, op: AtomicOp, place: Expr, operands: &[Expr]) -> Expr {
        let ty = place.ty.clone();
        let count = match op {
            AtomicOp::Load => 0,
            AtomicOp::CompareSwap => 2,
            _ => 1,
        };
        let fits = ty.bits() >= 32
            && operands.len() == count
            && operands.iter().all(|it| it.ty == ty)
            && op.operation().is_none_or(|it| it.result(&[&ty, &ty]).is_some())
            && self.is_writable(&place)
            && self.root(&place).is_some_and(|it| it.space != Space::Private);
        let operands: Vec<_> = [place].into_iter().chain(operands.iter().cloned()).collect();
        if !fits {
            return self.mistyped(&format!("`atomic_{}`", op.name()), &operands);
        }
        self.require_one_item();
        let result = if op == AtomicOp::Store { Type::Unit } else { ty };
        self.perform(Effect::Atomic(op), operands, result)
    }

    /// Fails an assertion or prints a line, whose message takes these numbers and booleans.
    pub fn report(&mut self, site: Site, values: &[Expr]) {
        let fits = |it: &Expr| matches!(it.ty, Type::Bool | Type::Scalar(_));
        if values.len() > Message::MAX_VALUES || !values.iter().all(fits) {
            self.mistyped("a message", values);
            return;
        }
        self.kernel.sites.push(site);
        let site = SiteId(self.kernel.sites.len() - 1);
        let values = values.iter().map(|it| self.save(it.clone())).collect();
        self.perform(Effect::Report(site), values, Type::Unit);
    }
}
