//! A `#[kernel_fn]` as the last step of a product.

use std::fmt;
use std::marker::PhantomData;

use parking_lot::Mutex;
use xpu_core::kernel::{Definition, ir};
use xpu_core::{Capabilities, DeviceInfo, Element, Error};

use crate::Result;

/// Makes a [`Function`] for [`Epilogue::then`](crate::Epilogue::then).
///
/// It takes the name of a `#[kernel_fn]` from `f32` to `f32`, or a closure in the kernel language,
/// which may call any such helpers. After the value, a closure may name the result's row and column,
/// then its item in the batch (all `u32`), and then the value that the result had before the call.
///
/// ```
/// use xpu::prelude::*;
/// use xpu_blas::epilogue;
///
/// #[kernel_fn]
/// fn silu(x: f32) -> f32 {
///     x / (1.0 + (-x).exp())
/// }
///
/// let activation = epilogue!(silu);
/// let causal = epilogue!(|x: f32, row, column| if column > row { f32::NEG_INFINITY } else { x });
/// let gated = epilogue!(|x: f32, _row, _column, _item, old| silu(old) * x);
/// ```
#[macro_export]
macro_rules! epilogue {
    ($($name:ident)::+) => {
        $crate::epilogue!(|value: f32| $($name)::+(value))
    };
    (|$value:ident: $type:ident| $($body:tt)+) => {
        $crate::epilogue!(|$value: $type, _row, _column| $($body)+)
    };
    (|$value:ident: $type:ident, $row:ident, $column:ident| $($body:tt)+) => {
        $crate::epilogue!(|$value: $type, $row, $column, _item| $($body)+)
    };
    (|$value:ident: $type:ident, $row:ident, $column:ident, $item:ident| $($body:tt)+) => {
        $crate::epilogue!(@reads false, $type, $value, $row, $column, $item, _old, $($body)+)
    };
    (|$value:ident: $type:ident, $row:ident, $column:ident, $item:ident, $old:ident| $($body:tt)+) => {
        $crate::epilogue!(@reads true, $type, $value, $row, $column, $item, $old, $($body)+)
    };
    (
        @reads $reads:literal,
        $type:ident, $value:ident, $row:ident, $column:ident, $item:ident, $old:ident, $($body:tt)+
    ) => {{
        #[$crate::support::core::kernel_fn(crate = $crate::support::core)]
        fn xpu_epilogue($value: $type, $row: u32, $column: u32, $item: u32, $old: $type) -> $type {
            $($body)+
        }

        // Only a kernel can be traced.
        #[$crate::support::core::kernel(crate = $crate::support::core)]
        fn xpu_epilogue_caller(_item: $crate::support::Item, at: u32, value: &mut $type) {
            *value = xpu_epilogue(*value, at, at, at, *value);
        }

        static PARTS: $crate::support::Parts = $crate::support::Parts::new(
            xpu_epilogue_caller::definition,
            |line| line.apply(xpu_epilogue),
            $reads,
        );
        $crate::Function::<$type>::new(&PARTS)
    }};
}

/// What [`epilogue!`] makes: a function of the kernel language from `T` to `T`.
#[derive(Clone, Copy, Debug)]
pub struct Function<T>(pub(crate) &'static Parts, PhantomData<T>);

impl<T> Function<T> {
    #[doc(hidden)]
    pub const fn new(parts: &'static Parts) -> Self {
        Self(parts, PhantomData)
    }
}

/// A [`Function`] without its type.
pub struct Parts {
    definition: fn() -> &'static Definition,
    /// Applies it on the CPU.
    pub(crate) on_host: fn(Line),
    pub(crate) reads_old: bool,
    /// Its C for each sort of device so far.
    texts: Mutex<Vec<(Capabilities, &'static str)>>,
}

impl Parts {
    /// Puts together what the macro defined.
    pub const fn new(
        definition: fn() -> &'static Definition,
        on_host: fn(Line),
        reads_old: bool,
    ) -> Self {
        Self { definition, on_host, reads_old, texts: Mutex::new(Vec::new()) }
    }

    /// The C that defines `xpu_epilogue_fn`, unless `device` cannot run the function.
    pub(crate) fn text(&self, device: &DeviceInfo) -> Result<&'static str> {
        let mut texts = self.texts.lock();
        if let Some((_, text)) = texts.iter().find(|it| it.0 == device.capabilities) {
            return Ok(text);
        }
        let program = ir::c::print(&(self.definition)().ir(device)?);
        if program.may_report {
            let problem = "an epilogue cannot assert, print, or use an index that may be out of \
                           bounds; limit the index with `min`";
            return Err(Error::Invalid(problem.to_owned()).into());
        }
        if program.uses_f64 && !device.capabilities.f64 {
            let remedy = "use f32, and give a type to literals such as `1.0f32` that have no other";
            return Err(Error::unsupported(device.selector, "f64 in an epilogue", remedy).into());
        }
        let text = program.text.leak();
        texts.push((device.capabilities.clone(), text));
        Ok(text)
    }
}

impl fmt::Debug for Parts {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("epilogue!(..)")
    }
}

/// Neighbouring results on the CPU, in the type in which they are finished.
pub struct Line<'a> {
    pub(crate) values: &'a mut [u8],
    /// What they were before the call, or anything if the function does not ask.
    pub(crate) old: &'a [u8],
    /// The row, column and item of the first.
    pub(crate) first: [u32; 3],
    /// Whether they lie along a row of the caller's matrix, and not down a column.
    pub(crate) is_row: bool,
}

impl Line<'_> {
    /// Replaces each value.
    #[inline(always)]
    pub fn apply<T: Element>(self, function: impl Fn(T, u32, u32, u32, T) -> T) {
        let [row, column, item] = self.first;
        let [down, across] = if self.is_row { [0, 1] } else { [1, 0] };
        let values = bytemuck::cast_slice_mut::<u8, T>(self.values);
        for ((value, old), i) in values.iter_mut().zip(bytemuck::cast_slice(self.old)).zip(0..) {
            *value = function(*value, row + i * down, column + i * across, item, *old);
        }
    }
}
