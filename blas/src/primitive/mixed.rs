//! The product of mixed types.

use super::{Memory, Product};
use crate::function::Parts;
use crate::{DType, Format, c64};

/// `c = function(epilogue(alpha * scales * (a * b) + beta * c))`, for each item of a batch.
///
/// An engine sees it with general, real operands, a result that is neither empty nor transposed, and
/// no size past 2^30. The depth may be 0, and is if `alpha` is.
#[derive(Clone, Copy, Debug)]
pub struct Mixed<'a> {
    /// Its `kind` is that of `c` and of the bias. Offsets count each operand's own elements.
    pub product: Product<'a>,
    /// Those of `a`, `b` and `c`. Both factors are `i8`, or neither.
    pub formats: [Format; 3],
    /// A factor for each row and one for each column, in the type that results are finished in.
    /// Every item of a batch shares them.
    pub scales: [Option<Memory<'a>>; 2],
    pub function: Option<&'static Parts>,
    /// Whether the function must see the rows as columns, since `c` was transposed.
    pub is_turned: bool,
}

impl<'a> Mixed<'a> {
    pub fn new(product: Product<'a>, formats: [Format; 3]) -> Self {
        Self { product, formats, scales: [None; 2], function: None, is_turned: false }
    }

    /// Whether `product` says it all.
    pub fn is_plain(&self) -> bool {
        self.formats == [Format::Plain(self.product.kind); 3]
            && self.scales.iter().all(Option::is_none)
            && self.function.is_none()
    }

    /// The type of `alpha`, `beta` and the scales, and of a result until it is rounded.
    pub fn finished_in(&self) -> DType {
        self.product.kind.accumulator()
    }

    /// Whether the old results matter.
    pub fn reads_result(&self) -> bool {
        self.product.beta != c64::ZERO || self.function.is_some_and(|it| it.reads_old)
    }

    /// The same computation, as an engine takes it.
    pub fn normalized(mut self) -> Self {
        if self.product.c.transposed {
            self.product = self.product.normalized();
            self.formats.swap(0, 1);
            self.scales.reverse();
            self.is_turned = true;
        }
        if self.product.alpha == c64::ZERO || self.product.a.columns == 0 {
            self.product.alpha = c64::ZERO;
            self.product.a.columns = 0;
            self.product.b.rows = 0;
            self.scales = [None; 2];
        }
        self
    }
}
