//! Operations within subgroups, on per-item arrays, and between groups.

use xpu_ir::{Lane, Reduction, SubgroupOp, Type};

use super::{Handle, Tracer, steps};
use crate::kernel::Value;

steps! { t, b:
    fn subgroup_shuffle[T](how: Lane, width: usize;; value: T, pick: u32) -> T {
        b.subgroup(SubgroupOp::Shuffle(how), width, &[value, pick])
    }
    fn subgroup_ballot[](width: usize;; holds: bool) -> u64 {
        b.subgroup(SubgroupOp::Ballot, width, &[holds])
    }
    fn subgroup_combine[T](op: SubgroupOp, width: usize;; value: T) -> T {
        b.subgroup(op, width, &[value])
    }
    fn subgroup_barrier[](width: usize;;) -> () {
        b.subgroup(SubgroupOp::Barrier, width, &[])
    }
    fn reduce_each[T](reduction: Reduction;; array: T) -> T { b.reduce_each(reduction, array) }
    fn fence[](;;) -> () { b.fence() }
    fn repack[A, B: Value](; ty: fn() -> Type = B::describe; value: A) -> B { b.repack(value, &ty()) }
}
