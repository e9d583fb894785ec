//! Matrices and vectors over buffers and slices.

mod batch;
mod matrix;
mod vector;

use xpu_core::{View, ViewMut};

pub(crate) use self::batch::Items;
pub use self::matrix::{Layout, Matrix, MatrixMut, MatrixOf};
pub use self::vector::{Vector, VectorMut, VectorOf};
use crate::Stored;

/// Elements that a matrix or a vector can lie in: a [`View`] or a [`ViewMut`].
pub trait Elements<'a>: Into<View<'a, Self::Entry>> + sealed::Sealed {
    /// The element type.
    type Entry: Stored;
}

impl<'a, T: Stored> Elements<'a> for View<'a, T> {
    type Entry = T;
}

impl<'a, T: Stored> Elements<'a> for ViewMut<'a, T> {
    type Entry = T;
}

mod sealed {
    pub trait Sealed {}
    impl<T> Sealed for super::View<'_, T> {}
    impl<T> Sealed for super::ViewMut<'_, T> {}
}

/// What a matrix's stored elements stand for. Each routine takes one form.
pub mod form {
    /// Every element is its own.
    #[derive(Clone, Copy, Debug)]
    pub enum General {}
    /// One triangle is stored, and the other mirrors it.
    #[derive(Clone, Copy, Debug)]
    pub enum Symmetric {}
    /// One triangle is stored, the other is its conjugate, and the diagonal is real.
    #[derive(Clone, Copy, Debug)]
    pub enum Hermitian {}
    /// One triangle is stored, and the other is zero.
    #[derive(Clone, Copy, Debug)]
    pub enum Triangular {}
}

/// How a matrix's elements are laid out.
pub mod storage {
    /// Whole rows or columns, a leading dimension apart.
    #[derive(Clone, Copy, Debug)]
    pub enum Dense {}
    /// The rows or columns of one triangle, end to end.
    #[derive(Clone, Copy, Debug)]
    pub enum Packed {}
    /// The diagonals around the main one.
    #[derive(Clone, Copy, Debug)]
    pub enum Banded {}

    /// Storage that can hold a general matrix.
    pub trait DenseOrBanded {}
    impl DenseOrBanded for Dense {}
    impl DenseOrBanded for Banded {}

    /// Storage that a rank update stays within.
    pub trait DenseOrPacked {}
    impl DenseOrPacked for Dense {}
    impl DenseOrPacked for Packed {}
}
