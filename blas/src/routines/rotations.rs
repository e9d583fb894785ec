//! Plane rotations.

use xpu_core::{View, ViewMut};

use super::Blas;
use crate::primitive::{Map, Mapping, Memory, Rotation, Strided};
use crate::{Element, Entry, Real, Result, VectorMut, c64};

/// The number of parameters of a modified rotation: a flag, then a 2 x 2 matrix by columns.
const PARAMETERS: usize = 5;

impl Blas {
    /// `(x, y) = (c * x + s * y, c * y - s * x)`
    #[doc(alias = "csrot", alias = "zdrot")]
    #[inline(always)]
    pub fn rot<'a, T: Entry>(
        &self,
        x: impl Into<VectorMut<'a, T>>,
        y: impl Into<VectorMut<'a, T>>,
        c: T::Real,
        s: T::Real,
    ) -> Result<()> {
        let (c, s) = (c.to_c64().re, s.to_c64().re);
        let rows = [c64::new(c, s), c64::new(-s, c)];
        self.map("rot", Some(Mapping::Rotate), rows, x.into().view(), y.into().view())
    }

    /// Applies the modified rotation whose five `parameters` [`rotmg`](Self::rotmg) made.
    pub fn rotm<'a, T: Real>(
        &self,
        x: impl Into<VectorMut<'a, T>>,
        y: impl Into<VectorMut<'a, T>>,
        parameters: impl Into<View<'a, T>>,
    ) -> Result<()> {
        let (call, x, y) = (self.call::<T>("rotm"), x.into(), y.into());
        call.vector("x", &x, x.len())?;
        call.vector("y", &y, x.len())?;
        let parameters =
            call.elements("parameters", Memory::new(parameters), PARAMETERS, size_of::<T>())?;
        if x.is_empty() {
            return Ok(());
        }
        let (x, y, w) = (&x.strided, &y.strided, &Strided::contiguous(parameters, PARAMETERS));
        let (mapping, alpha, beta) = (Mapping::RotateModified, c64::ZERO, c64::ZERO);
        self.engine.map(&Map { kind: T::DTYPE, mapping, alpha, beta, x, y, w, batch: 1 })
    }

    /// Makes the rotation `(c, s)` that takes `(a, b)` to `(r, 0)`, from and into the first element
    /// of each view. `a` becomes `r`; a real `b` becomes the reference BLAS's `z`.
    pub fn rotg<'a, T: Entry>(
        &self,
        a: impl Into<ViewMut<'a, T>>,
        b: impl Into<ViewMut<'a, T>>,
        c: impl Into<ViewMut<'a, T::Real>>,
        s: impl Into<ViewMut<'a, T::Wide>>,
    ) -> Result<()> {
        let call = self.call::<T>("rotg");
        let a = call.elements("a", Memory::new(a.into()), 1, size_of::<T>())?;
        let b = call.elements("b", Memory::new(b.into()), 1, size_of::<T>())?;
        let c = call.elements("c", Memory::new(c.into()), 1, size_of::<T::Real>())?;
        let s = call.elements("s", Memory::new(s.into()), 1, size_of::<T::Wide>())?;
        self.engine.rotation(&Rotation {
            kind: T::DTYPE,
            modified: false,
            operands: [a, b, c, s, b],
        })
    }

    /// Makes the five `parameters` of the modified rotation that zeroes the second element of
    /// `(sqrt(d1) * x1, sqrt(d2) * y1)`, and updates `d1`, `d2` and `x1`.
    pub fn rotmg<'a, T: Real>(
        &self,
        d1: impl Into<ViewMut<'a, T>>,
        d2: impl Into<ViewMut<'a, T>>,
        x1: impl Into<ViewMut<'a, T>>,
        y1: impl Into<View<'a, T>>,
        parameters: impl Into<ViewMut<'a, T>>,
    ) -> Result<()> {
        let (call, size) = (self.call::<T>("rotmg"), size_of::<T>());
        let operands = [
            call.elements("d1", Memory::new(d1.into()), 1, size)?,
            call.elements("d2", Memory::new(d2.into()), 1, size)?,
            call.elements("x1", Memory::new(x1.into()), 1, size)?,
            call.elements("parameters", Memory::new(parameters.into()), PARAMETERS, size)?,
            call.elements("y1", Memory::new(y1), 1, size)?,
        ];
        self.engine.rotation(&Rotation { kind: T::DTYPE, modified: true, operands })
    }
}
