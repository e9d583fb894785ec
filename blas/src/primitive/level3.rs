//! The matrix-matrix primitives.

use super::{Memory, Operand, Structure};
use crate::{DType, c64};

/// `c = epilogue(alpha * a * b + beta * c)`, for each item of a batch.
///
/// An engine sees it with no empty dimension, `alpha != 0`, and `c` neither transposed nor
/// conjugated. At most one of `a` and `b` is not general. `c` overlaps neither.
#[derive(Clone, Copy, Debug)]
pub struct Product<'a> {
    /// The type of every operand.
    pub kind: DType,
    /// The factor of the product.
    pub alpha: c64,
    /// The left factor, `m` by `k`.
    pub a: Operand<'a>,
    /// The right factor, `k` by `n`.
    pub b: Operand<'a>,
    /// The factor of `c`. When it is zero, `c` is not read.
    pub beta: c64,
    /// The result, `m` by `n`. When it is symmetric or Hermitian only its triangle is read and
    /// written; a Hermitian diagonal is read as real and stored as real. On a GPU a lower triangle
    /// may have more rows than columns.
    pub c: Operand<'a>,
    /// Whether the transpose of `alpha * a * b` is added too, conjugated when `c` is Hermitian
    /// (syr2k and her2k). See [`Product::halves`].
    pub mirrored: bool,
    /// Whether the terms mostly cancel, as in an elimination. The partial sums are then small, so
    /// rounding them loses less than rounding the factors would.
    pub cancels: bool,
    /// What happens to a result before it is stored. Real types and general `c` only.
    pub epilogue: Epilogue<'a>,
    /// The number of items.
    pub batch: usize,
}

impl<'a> Product<'a> {
    /// The product of one item, with no epilogue.
    #[inline(always)]
    pub fn new(
        kind: DType,
        alpha: c64,
        a: Operand<'a>,
        b: Operand<'a>,
        beta: c64,
        c: Operand<'a>,
    ) -> Self {
        let epilogue = Epilogue::default();
        Self { kind, alpha, a, b, beta, c, mirrored: false, cancels: false, epilogue, batch: 1 }
    }

    /// The dimensions `(m, n, k)`.
    #[inline(always)]
    pub fn shape(&self) -> (usize, usize, usize) {
        (self.c.rows, self.c.columns, self.a.columns)
    }

    /// The same computation, with `c` not transposed.
    #[inline(always)]
    pub fn normalized(self) -> Self {
        if !self.c.transposed {
            return self;
        }
        let bias = self.epilogue.bias.map(|bias| Bias { per_row: !bias.per_row, ..bias });
        Self {
            a: self.b.transpose(),
            b: self.a.transpose(),
            c: self.c.transpose(),
            epilogue: Epilogue { bias, ..self.epilogue },
            ..self
        }
    }

    /// A mirrored product as two plain ones, to be run in order.
    pub fn halves(self) -> [Self; 2] {
        let hermitian = matches!(self.c.structure, Structure::Hermitian(_));
        let first = Self { mirrored: false, ..self };
        let second = Self {
            alpha: if hermitian { self.alpha.conj() } else { self.alpha },
            a: self.b.transpose().conjugate_if(hermitian),
            b: self.a.transpose().conjugate_if(hermitian),
            beta: c64::ONE,
            ..first
        };
        [first, second]
    }
}

/// What happens to each result of a product before it is stored: the bias first, then ReLU.
#[derive(Clone, Copy, Debug, Default)]
pub struct Epilogue<'a> {
    /// A vector to add. Every item of a batch shares it.
    pub bias: Option<Bias<'a>>,
    /// Whether negative results become zero. NaN stays NaN.
    pub relu: bool,
}

impl Epilogue<'_> {
    /// Whether it does nothing.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.bias.is_none() && !self.relu
    }
}

/// A contiguous vector of the product's type, added to its result.
#[derive(Clone, Copy, Debug)]
pub struct Bias<'a> {
    /// The memory that holds it.
    pub memory: Memory<'a>,
    /// The position in `memory` of the first element, in elements.
    pub offset: usize,
    /// Whether `c[i, j]` gets `bias[i]`; otherwise it gets `bias[j]`.
    pub per_row: bool,
}

/// `b = alpha * a * b` (trmm) or `b = alpha * inverse(a) * b` (trsm), in place, for each item of a
/// batch.
///
/// The triangle is always on the left: a right-side problem arrives with both operands
/// transposed. An engine sees it with no empty dimension and `alpha != 0`.
#[derive(Clone, Copy, Debug)]
pub struct Triangular<'a> {
    /// The type of both operands.
    pub kind: DType,
    /// The factor of the result.
    pub alpha: c64,
    /// The triangular matrix, `m` by `m`.
    pub a: Operand<'a>,
    /// The general matrix, `m` by `n`. It may be transposed, and is never conjugated.
    pub b: Operand<'a>,
    /// The number of items.
    pub batch: usize,
}

/// `to = epilogue(alpha * from)`, element by element, for each item of a batch.
///
/// With `alpha == 0`, `from` is not read. A real `alpha` scales each part of a complex element by
/// itself. An engine sees it with no empty dimension and `to` neither transposed nor conjugated.
#[derive(Clone, Copy, Debug)]
pub struct Transfer<'a> {
    /// The type of both operands.
    pub kind: DType,
    /// The factor.
    pub alpha: c64,
    /// A dense matrix, read as a general one. Without one, `to` is scaled in place.
    pub from: Option<Operand<'a>>,
    /// The result, with the meaning of [`Product::c`].
    pub to: Operand<'a>,
    /// What happens to a result before it is stored.
    pub epilogue: Epilogue<'a>,
    /// The number of items.
    pub batch: usize,
}

impl<'a> Transfer<'a> {
    /// A transfer with no epilogue, between operands that may both be transposed.
    #[inline(always)]
    pub fn new(kind: DType, alpha: c64, from: Operand<'a>, to: Operand<'a>, batch: usize) -> Self {
        let (from, to) =
            if to.transposed { (from.transpose(), to.transpose()) } else { (from, to) };
        Self { kind, alpha, from: Some(from), to, epilogue: Epilogue::default(), batch }
    }
}
