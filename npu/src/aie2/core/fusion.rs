//! Joins a product and the later op that adds it, so that it need not wait in memory.

use super::op::{NOWHERE, Op};
use super::operands::Places;
use super::passage::Passage;

/// The first `waiting` sums of the passage take products from before it.
pub(super) fn fuse_products(passage: &mut Passage, waiting: usize) {
    let ops = &mut passage.ops;
    let positions = |is_wanted: fn(&Op) -> bool| {
        Vec::from_iter((0..ops.len()).filter(|&at| is_wanted(&ops[at])))
    };
    let products = positions(|op| matches!(op, Op::Multiply(_)));
    let sums = positions(|op| matches!(op, Op::Add(_)));
    let mut is_kept = vec![true; ops.len()];
    for (early, late) in products.into_iter().zip(sums.into_iter().skip(waiting)) {
        let (Op::Multiply(multiply), Op::Add(add)) = (ops[early], ops[late]) else { continue };
        let registers = [add.to, add.first, add.second].map(Places::of_rows);
        let flags = (add.flags != NOWHERE).then(|| Places::of_scalar(add.flags.register));
        let used = registers.into_iter().chain(flags).fold(Places::default(), Places::with);
        if (early + 1..late).all(|at| !is_kept[at] || !Places::of(ops[at]).meets(&used)) {
            ops[early] = Op::Accumulate(multiply, add);
            is_kept[late] = false;
        }
    }
    for (_, first_op) in &mut passage.bundles {
        *first_op = is_kept[..*first_op as usize].iter().filter(|it| **it).count() as u32;
    }
    let mut is_kept = is_kept.into_iter();
    ops.retain(|_| is_kept.next() == Some(true));
}
