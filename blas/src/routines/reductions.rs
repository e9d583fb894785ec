//! The reductions. Each has a form that returns its result, and so waits, and one ending in `_into`
//! that leaves it in the first element of a view on the device.

use xpu_core::{Pod, ViewMut};

use super::Blas;
use crate::check::Call;
use crate::primitive::{Memory, Reduce, Reduction};
use crate::{DType, Entry, Result, Vector};

/// How [`Blas::iamax_into`] and [`Blas::iamin_into`] store their result. An empty vector gives 0.
#[derive(Debug)]
pub enum Index<'a> {
    /// As an index from 0.
    FromZero(ViewMut<'a, u64>),
    /// As a position from 1, like Fortran and clBLAS.
    FromOne(ViewMut<'a, u32>),
}

macro_rules! reductions {
    ($($(#[$attribute:meta])* $name:ident, $into:ident ($x:ident $(, $y:ident)?) -> $result:ty = $reduction:expr;)*) => {$(
        $(#[$attribute])*
        #[inline(always)]
        pub fn $name<'a, T: Entry>(
            &self,
            $x: impl Into<Vector<'a, T>>,
            $($y: impl Into<Vector<'a, T>>,)?
        ) -> Result<$result> {
            let vectors = [&$x.into(), $(&$y.into())?];
            let call = self.call::<T>(stringify!($name));
            returned(|result| self.reduce(call, $reduction, &vectors, 0.0, result))
        }

        #[doc = concat!("[`", stringify!($name), "`](Self::", stringify!($name), ") without the wait: it is left in `result`.")]
        #[inline(always)]
        pub fn $into<'a, T: Entry>(
            &self,
            $x: impl Into<Vector<'a, T>>,
            $($y: impl Into<Vector<'a, T>>,)?
            result: impl Into<ViewMut<'a, $result>>,
        ) -> Result<()> {
            let call = self.call::<T>(stringify!($name));
            let result = first_of(call, result.into())?;
            self.reduce(call, $reduction, &[&$x.into(), $(&$y.into())?], 0.0, result)
        }
    )*};
}

impl Blas {
    reductions! {
        /// The sum of `x * y`.
        #[doc(alias = "dotu")]
        dot, dot_into(x, y) -> T::Wide = Reduction::Dot;
        /// The sum of `conjugate(x) * y`.
        dotc, dotc_into(x, y) -> T::Wide = Reduction::DotConjugated;
        /// The sum of the elements.
        sum, sum_into(x) -> T::Wide = Reduction::Sum;
        /// The sum of `|re| + |im|` over the elements.
        asum, asum_into(x) -> T::Real = Reduction::AbsoluteSum;
        /// The Euclidean norm. It overflows or underflows only if the result does.
        nrm2, nrm2_into(x) -> T::Real = Reduction::Norm;
    }

    /// The sum of `x * y`, computed in double precision.
    pub fn dsdot<'a>(
        &self,
        x: impl Into<Vector<'a, f32>>,
        y: impl Into<Vector<'a, f32>>,
    ) -> Result<f64> {
        returned(|result| self.dot_in_double("dsdot", None, &x.into(), &y.into(), result))
    }

    /// [`dsdot`](Self::dsdot) without the wait: it is left in `result`.
    pub fn dsdot_into<'a>(
        &self,
        x: impl Into<Vector<'a, f32>>,
        y: impl Into<Vector<'a, f32>>,
        result: impl Into<ViewMut<'a, f64>>,
    ) -> Result<()> {
        let result = first_of(self.call::<f32>("dsdot"), result.into())?;
        self.dot_in_double("dsdot", None, &x.into(), &y.into(), result)
    }

    /// `addend` plus the sum of `x * y`, computed in double precision.
    pub fn sdsdot<'a>(
        &self,
        addend: f32,
        x: impl Into<Vector<'a, f32>>,
        y: impl Into<Vector<'a, f32>>,
    ) -> Result<f32> {
        returned(|result| self.dot_in_double("sdsdot", Some(addend), &x.into(), &y.into(), result))
    }

    /// [`sdsdot`](Self::sdsdot) without the wait: it is left in `result`.
    pub fn sdsdot_into<'a>(
        &self,
        addend: f32,
        x: impl Into<Vector<'a, f32>>,
        y: impl Into<Vector<'a, f32>>,
        result: impl Into<ViewMut<'a, f32>>,
    ) -> Result<()> {
        let result = first_of(self.call::<f32>("sdsdot"), result.into())?;
        self.dot_in_double("sdsdot", Some(addend), &x.into(), &y.into(), result)
    }

    /// The index of the first element with the largest `|re| + |im|`, or 0 if there is none. As in
    /// the reference BLAS, a NaN is passed over unless it is the first element.
    #[inline(always)]
    pub fn iamax<'a, T: Entry>(&self, x: impl Into<Vector<'a, T>>) -> Result<usize> {
        self.extreme("iamax", false, &x.into())
    }

    /// [`iamax`](Self::iamax) without the wait: it is left in `result`.
    #[inline(always)]
    pub fn iamax_into<'a, T: Entry>(
        &self,
        x: impl Into<Vector<'a, T>>,
        result: Index,
    ) -> Result<()> {
        self.extreme_into("iamax", false, &x.into(), result)
    }

    /// Like [`iamax`](Self::iamax), for the smallest.
    #[inline(always)]
    pub fn iamin<'a, T: Entry>(&self, x: impl Into<Vector<'a, T>>) -> Result<usize> {
        self.extreme("iamin", true, &x.into())
    }

    /// [`iamin`](Self::iamin) without the wait: it is left in `result`.
    pub fn iamin_into<'a, T: Entry>(
        &self,
        x: impl Into<Vector<'a, T>>,
        result: Index,
    ) -> Result<()> {
        self.extreme_into("iamin", true, &x.into(), result)
    }

    fn dot_in_double(
        &self,
        routine: &'static str,
        addend: Option<f32>,
        x: &Vector<f32>,
        y: &Vector<f32>,
        result: Memory,
    ) -> Result<()> {
        let call = Call { kind: DType::F32, ..self.call::<f64>(routine) };
        let reduction = Reduction::DotInDouble { narrowed: addend.is_some() };
        self.reduce(call, reduction, &[x, y], addend.unwrap_or(0.0).into(), result)
    }

    #[inline(always)]
    fn extreme<T: Entry>(
        &self,
        routine: &'static str,
        smallest: bool,
        x: &Vector<T>,
    ) -> Result<usize> {
        let reduction = Reduction::Extreme { smallest, from_one: false };
        returned(|result| self.reduce(self.call::<T>(routine), reduction, &[x], 0.0, result))
            .map(|index: u64| index as usize)
    }

    #[inline(always)]
    fn extreme_into<T: Entry>(
        &self,
        routine: &'static str,
        smallest: bool,
        x: &Vector<T>,
        result: Index,
    ) -> Result<()> {
        let call = self.call::<T>(routine);
        let (result, from_one) = match result {
            Index::FromZero(view) => (first_of(call, view)?, false),
            Index::FromOne(view) if u32::try_from(x.len()).is_ok() => (first_of(call, view)?, true),
            Index::FromOne(_) => {
                let problem = format!("cannot count to {}; use `Index::FromZero`", x.len());
                return Err(call.invalid("result", problem));
            }
        };
        self.reduce(call, Reduction::Extreme { smallest, from_one }, &[x], 0.0, result)
    }

    #[inline(always)]
    fn reduce<T: Entry>(
        &self,
        call: Call,
        reduction: Reduction,
        vectors: &[&Vector<T>],
        addend: f64,
        result: Memory,
    ) -> Result<()> {
        let (x, y) = (*vectors[0], *vectors[vectors.len() - 1]);
        if let Some(shortcut) = self.shortcut()
            && shortcut.reduce::<T, _>(reduction, [&x, &y], addend, result).is_some()
        {
            return Ok(());
        }
        // Only these copies need an address, so the shortcut's vectors stay in registers.
        self.checked_reduce(call, reduction, &[x, y], addend, result)
    }

    #[inline(never)]
    fn checked_reduce<T: Entry>(
        &self,
        call: Call,
        reduction: Reduction,
        [x, y]: &[Vector<T>; 2],
        addend: f64,
        result: Memory,
    ) -> Result<()> {
        call.vector("x", x, x.len())?;
        call.vector("y", y, x.len())?;
        if result.view().device().is_none() && self.queue.is_recording() {
            let problem = "cannot reach the host while a sequence is recorded; leave it in a \
                           buffer with the routine's `_into` form";
            return Err(call.invalid("result", problem.to_owned()));
        }
        let (x, y) = (&x.strided, &y.strided);
        self.engine.reduce(&Reduce { kind: T::DTYPE, reduction, x, y, addend, result })
    }
}

/// Gives `reduce` a place on the host for its result.
#[inline(always)]
fn returned<R: Pod>(reduce: impl FnOnce(Memory) -> Result<()>) -> Result<R> {
    let mut result = [R::zeroed()];
    reduce(Memory::new(ViewMut::from(&mut result)))?;
    Ok(result[0])
}

#[inline(always)]
fn first_of<'a, R: Pod>(call: Call, view: ViewMut<'a, R>) -> Result<Memory<'a>> {
    call.elements("result", Memory::new(view), 1, size_of::<R>())
}
