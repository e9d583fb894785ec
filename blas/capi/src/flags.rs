//! How each interface spells its choices.

use std::ffi::c_int;

use xpu_blas::{Diagonal, Entry, Layout, Matrix, Side, Triangle};

use crate::site::{Fault, Problem, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transpose {
    None,
    Plain,
    Conjugate,
    /// Conjugates, and does not transpose.
    OnlyConjugate,
}

impl Transpose {
    /// The stored shape of a matrix that has this shape once it is applied.
    #[inline(always)]
    pub fn shape(self, rows: usize, columns: usize) -> (usize, usize) {
        if matches!(self, Self::None | Self::OnlyConjugate) {
            (rows, columns)
        } else {
            (columns, rows)
        }
    }

    #[inline(always)]
    pub fn of<T: Entry, F, S>(self, matrix: Matrix<T, F, S>) -> Matrix<T, F, S> {
        match self {
            Self::None => matrix,
            Self::Plain => matrix.t(),
            Self::Conjugate => matrix.h(),
            Self::OnlyConjugate => matrix.conjugate(),
        }
    }
}

/// The codes of an interface, in the order of the values that the methods give.
pub trait Flags {
    const LAYOUTS: [c_int; 2];
    const TRANSPOSES: [c_int; 3];
    const TRIANGLES: [c_int; 2];
    const DIAGONALS: [c_int; 2];
    const SIDES: [c_int; 2];
    const ONLY_CONJUGATE: Option<c_int> = None;

    #[inline(always)]
    fn layout(name: &'static str, code: c_int) -> Result<Layout> {
        decode(name, code, Self::LAYOUTS, [Layout::RowMajor, Layout::ColumnMajor])
    }

    #[inline(always)]
    fn transpose(name: &'static str, code: c_int) -> Result<Transpose> {
        decode(
            name,
            code,
            Self::TRANSPOSES,
            [Transpose::None, Transpose::Plain, Transpose::Conjugate],
        )
    }

    #[inline(always)]
    fn symmetric_transpose(name: &'static str, code: c_int) -> Result<Transpose> {
        let [none, plain, _] = Self::TRANSPOSES;
        decode(name, code, [none, plain], [Transpose::None, Transpose::Plain])
    }

    #[inline(always)]
    fn hermitian_transpose(name: &'static str, code: c_int) -> Result<Transpose> {
        let [none, _, conjugate] = Self::TRANSPOSES;
        decode(name, code, [none, conjugate], [Transpose::None, Transpose::Conjugate])
    }

    fn copy_transpose(name: &'static str, code: c_int) -> Result<Transpose> {
        if Some(code) == Self::ONLY_CONJUGATE {
            Ok(Transpose::OnlyConjugate)
        } else {
            Self::transpose(name, code)
        }
    }

    #[inline(always)]
    fn triangle(name: &'static str, code: c_int) -> Result<Triangle> {
        decode(name, code, Self::TRIANGLES, [Triangle::Upper, Triangle::Lower])
    }

    #[inline(always)]
    fn diagonal(name: &'static str, code: c_int) -> Result<Diagonal> {
        decode(name, code, Self::DIAGONALS, [Diagonal::NonUnit, Diagonal::Unit])
    }

    #[inline(always)]
    fn side(name: &'static str, code: c_int) -> Result<Side> {
        decode(name, code, Self::SIDES, [Side::Left, Side::Right])
    }
}

#[inline(always)]
fn decode<T: Copy, const N: usize>(
    name: &'static str,
    code: c_int,
    codes: [c_int; N],
    values: [T; N],
) -> Result<T> {
    let index = codes.iter().position(|&known| known == code);
    index.map(|index| values[index]).ok_or_else(|| Fault::argument(name, Problem::Value))
}

pub enum Fortran {}
pub enum Cblas {}
pub enum ClBlas {}

impl Flags for Fortran {
    const LAYOUTS: [c_int; 2] = [b'R' as _, b'C' as _];
    const TRANSPOSES: [c_int; 3] = [b'N' as _, b'T' as _, b'C' as _];
    const TRIANGLES: [c_int; 2] = [b'U' as _, b'L' as _];
    const DIAGONALS: [c_int; 2] = [b'N' as _, b'U' as _];
    const SIDES: [c_int; 2] = [b'L' as _, b'R' as _];
    const ONLY_CONJUGATE: Option<c_int> = Some(b'R' as _);
}

impl Flags for Cblas {
    const LAYOUTS: [c_int; 2] = [101, 102];
    const TRANSPOSES: [c_int; 3] = [111, 112, 113];
    const TRIANGLES: [c_int; 2] = [121, 122];
    const DIAGONALS: [c_int; 2] = [131, 132];
    const SIDES: [c_int; 2] = [141, 142];
    const ONLY_CONJUGATE: Option<c_int> = Some(114);
}

impl Flags for ClBlas {
    const LAYOUTS: [c_int; 2] = [0, 1];
    const TRANSPOSES: [c_int; 3] = [0, 1, 2];
    const TRIANGLES: [c_int; 2] = [0, 1];
    const DIAGONALS: [c_int; 2] = [1, 0];
    const SIDES: [c_int; 2] = [0, 1];
}
