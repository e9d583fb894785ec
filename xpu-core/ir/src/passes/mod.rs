//! Changes to a kernel that keep its meaning, and analyses of it.

mod accumulators;
mod bounds;
mod dead;
mod fold;
mod multiples;
mod uniformity;
mod unroll;

pub use accumulators::{accumulate_in_shared, only_accumulates};
pub use bounds::remove_proved_checks;
pub use dead::remove_dead_code;
pub use fold::fold_constants;
pub use multiples::Multiples;
pub use uniformity::Uniformity;
pub use unroll::unroll_loops;

use crate::{Kernel, Shape};

/// Longer loops read better rolled up, and a C compiler unrolls them itself when it is asked to.
const MAX_UNROLLED_STATEMENTS: usize = 16;

/// Runs the passes that suit every target.
pub fn optimize(kernel: &mut Kernel) {
    fold_constants(kernel);
    // A group kernel is tuned to its registers, of which NVIDIA's compiler may take more for a loop
    // that arrives written out.
    if kernel.shape != Shape::Group {
        unroll_loops(kernel, MAX_UNROLLED_STATEMENTS);
        fold_constants(kernel);
    }
    remove_proved_checks(kernel);
    remove_dead_code(kernel);
}
