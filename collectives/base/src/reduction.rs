use std::fmt;

/// How elements are combined.
///
/// Integers wrap, a NaN wins [`Max`](Self::Max) and [`Min`](Self::Min), and 16-bit floats are
/// combined in `f32` and rounded once. Complex numbers have no order, so only a sum and a product.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// The sum.
    Sum,
    /// The largest.
    Max,
    /// The smallest.
    Min,
    /// The product.
    Product,
}

impl Reduction {
    /// Every reduction.
    pub const ALL: [Self; 4] = [Self::Sum, Self::Max, Self::Min, Self::Product];
}

impl fmt::Display for Reduction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["sum", "max", "min", "product"][*self as usize])
    }
}
