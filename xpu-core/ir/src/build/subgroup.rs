//! Operations within subgroups, on per-item arrays, and between groups.

use super::Builder;
use crate::{Effect, Expr, Op, Reduction, SubgroupOp, Type};

impl Builder {
    /// Does `op` within each run of `width` items, and gives each item's result.
    pub fn subgroup(&mut self, op: SubgroupOp, width: usize, operands: &[Expr]) -> Expr {
        self.require_uniform("a subgroup operation");
        let size = self.kernel.group_size;
        if !width.is_power_of_two() || !size.is_multiple_of(width) {
            return self.refuse(format!(
                "a group of {size} items has no subgroups of {width}; their width is a power of \
                 two that divides the group's size"
            ));
        }
        if op == SubgroupOp::Ballot && width > 64 {
            return self.refuse(format!("a ballot has 64 bits, too few for subgroups of {width}"));
        }
        match op.result(&operands.iter().map(|it| &it.ty).collect::<Vec<_>>()) {
            Some(ty) => self.perform(Effect::Subgroup(op, width as u32), operands.into(), ty),
            None => self.mistyped(&format!("a subgroup's `{}`", op.name()), operands),
        }
    }

    /// Combines the items' arrays, element by element.
    pub fn reduce_each(&mut self, reduction: Reduction, array: Expr) -> Expr {
        self.require_uniform("an operation across items");
        match &array.ty {
            Type::Array(number, _) if Op::Add.result(&[number, number]).is_some() => {
                let ty = array.ty.clone();
                self.perform(Effect::Reduce(reduction), vec![array], ty)
            }
            _ => self.mistyped("an operation across items", &[array]),
        }
    }

    /// A barrier that also orders the group's accesses to buffers, as other groups see them.
    pub fn fence(&mut self) {
        self.require_uniform("a fence");
        self.perform(Effect::Fence, Vec::new(), Type::Unit);
    }
}
