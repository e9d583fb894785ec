//! The primitives over one matrix and vectors as generated kernels.

mod matrix_vector;
mod rank_update;
mod vector_solve;

use xpu_core::{Architecture, Grid};

pub(super) use self::matrix_vector::matrix_vector;
pub(super) use self::rank_update::rank_update;
pub(super) use self::vector_solve::vector_solve;
use super::{Gpu, Text};
use crate::primitive::{Operand, Profile, Storage, Structure};
use crate::{DType, Diagonal, Result, Triangle};

/// Rows and columns are counted in 32 bits, with room for their differences and for whole tiles.
const MOST_ROWS: usize = 1 << 30;

/// What a kernel is specialised for in its matrix. Dense and banded storage share their kernels.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Form {
    kind: DType,
    packed: Option<Triangle>,
    transposed: bool,
    conjugated: bool,
    /// Whether the stored triangle stands for the other too.
    mirrored: bool,
    hermitian: bool,
    unit: bool,
}

impl Form {
    fn of(kind: DType, a: &Operand) -> Self {
        Self {
            kind,
            packed: a.structure.triangle().filter(|_| a.storage == Storage::Packed),
            transposed: a.transposed,
            conjugated: a.conjugated,
            mirrored: matches!(a.structure, Structure::Symmetric(_) | Structure::Hermitian(_)),
            hermitian: matches!(a.structure, Structure::Hermitian(_)),
            unit: matches!(a.structure, Structure::Triangular(_, Diagonal::Unit)),
        }
    }

    /// The definitions that `profile.cl` and the kernels after it expect.
    fn text(self) -> Text {
        Text::new(self.kind)
            .flag("PACKED_UPPER", self.packed == Some(Triangle::Upper))
            .flag("PACKED_LOWER", self.packed == Some(Triangle::Lower))
            .flag("TRANSPOSED", self.transposed)
            .flag("CONJUGATED", self.conjugated)
            .flag("MIRRORED", self.mirrored)
            .flag("HERMITIAN", self.hermitian)
            .flag("UNIT", self.unit)
            .declare::<KernelProfile>()
    }
}

kernel_argument! {
    /// Which elements `(i, j)` of a stored matrix exist, and where: those with
    /// `top <= i - j <= bottom`, at `column_start(j) + i`. That covers dense, packed and banded storage.
    struct KernelProfile {
        origin: i64,
        pitch: i64,
        rows: i32,
        columns: i32,
        top: i32,
        bottom: i32,
    }
}

impl KernelProfile {
    fn new(gpu: &Gpu, profile: Profile) -> Result<Self> {
        let Profile { rows, columns, top, bottom, origin, pitch, .. } = profile;
        if rows.max(columns) >= MOST_ROWS {
            let what = format!("level 2 on a matrix of {rows} x {columns}");
            let remedy = format!("split it into parts of under {MOST_ROWS} rows and columns");
            return Err(xpu_core::Error::unsupported(gpu.info().selector, what, remedy).into());
        }
        let (origin, pitch) = (origin as i64, pitch as i64);
        Ok(Self {
            origin,
            pitch,
            rows: rows as i32,
            columns: columns as i32,
            top: top as i32,
            bottom: bottom as i32,
        })
    }
}

/// Whether kernels can use `warp.cl`, and started groups can wait for each other.
fn has_warps(gpu: &Gpu) -> bool {
    matches!(gpu.capabilities().architecture, Architecture::Nvidia(70..))
}

/// A line of `groups`. A count that is too large stays so, for the launch to refuse.
fn line(groups: usize, group_size: u32) -> Grid {
    Grid::linear(u32::try_from(groups).unwrap_or(u32::MAX), group_size)
}
