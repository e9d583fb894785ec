//! Reductions on a device, in the order and precision of the host's, so with the same bits.

use xpu_core::kernel::{Item, Number};
use xpu_core::{Buffer, Queue, View, ViewMut, bf16, f16, kernel};

use crate::arithmetic::Arithmetic;
use crate::{DType, Result};

/// `reduction` is a [`Reduction`](crate::Reduction)'s number.
#[kernel]
#[allow(clippy::eq_op, reason = "only a NaN differs from itself")]
fn accumulate<T: Number>(_item: Item, reduction: u32, value: &T, total: &mut T) {
    let next = *value;
    if reduction == 0 {
        *total += next;
    } else if reduction == 3 {
        *total *= next;
    } else if next != next || (reduction == 1 && next > *total) || (reduction == 2 && next < *total)
    {
        *total = next;
    }
}

#[kernel]
fn widen_f16(_item: Item, narrow: &f16, wide: &mut f32) {
    *wide = *narrow as f32;
}

#[kernel]
fn widen_bf16(_item: Item, narrow: &bf16, wide: &mut f32) {
    *wide = *narrow as f32;
}

#[kernel]
fn narrow_f16(_item: Item, wide: &f32, narrow: &mut f16) {
    *narrow = *wide as f16;
}

#[kernel]
fn narrow_bf16(_item: Item, wide: &f32, narrow: &mut bf16) {
    *narrow = *wide as bf16;
}

/// Folds `sources`, of which there is at least one, from first to last into `output`. They are real.
pub(super) fn reduce(
    queue: &Queue,
    arithmetic: Arithmetic,
    sources: &[View<'_, u8>],
    mut output: ViewMut<'_, u8>,
) -> Result<()> {
    let (data_type, reduction) = (arithmetic.data_type, arithmetic.reduction as u32);
    let count = output.len() / data_type.size();
    if count == 0 {
        return Ok(());
    }
    if data_type.accumulator() == data_type {
        queue.copy(sources[0], &mut output)?;
        for source in &sources[1..] {
            macro_rules! launch {
                ($($variant:ident: $type:ty),*) => {
                    match data_type {
                        $(DType::$variant => accumulate::launch::<$type>(queue, count, reduction, source.cast()?, output.view_mut().cast()?),)*
                        _ => accumulate::launch::<f32>(queue, count, reduction, source.cast()?, output.view_mut().cast()?),
                    }
                };
            }
            launch!(I8: i8, U8: u8, I16: i16, U16: u16, I32: i32, U32: u32, I64: i64, U64: u64, F64: f64)?;
        }
        return Ok(());
    }
    let widen = |source: &View<'_, u8>, wide: &mut Buffer<f32>| match data_type {
        DType::F16 => widen_f16::launch(queue, count, source.cast::<f16>()?, wide),
        _ => widen_bf16::launch(queue, count, source.cast::<bf16>()?, wide),
    };
    let (mut total, mut next) = (queue.device().zeros(count)?, queue.device().zeros(count)?);
    widen(&sources[0], &mut total)?;
    for source in &sources[1..] {
        widen(source, &mut next)?;
        accumulate::launch::<f32>(queue, count, reduction, &next, &mut total)?;
    }
    Ok(match data_type {
        DType::F16 => narrow_f16::launch(queue, count, &total, output.cast::<f16>()?),
        _ => narrow_bf16::launch(queue, count, &total, output.cast::<bf16>()?),
    }?)
}
