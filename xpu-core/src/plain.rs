//! What a buffer may hold.

use std::borrow::Cow;

use xpu_ir::{Literal, Type};

use crate::kernel::Value;
use crate::{Pod, Zeroable};

/// What buffers hold and launches take: any [`Pod`], and `#[kernel_struct]`s that have padding.
///
/// # Safety
///
/// Any bytes make a valid value. The attribute writes the only implementations outside this crate.
#[diagnostic::on_unimplemented(
    message = "a buffer cannot hold a `{Self}`, nor a launch pass one",
    note = "they take numbers, and arrays and `#[kernel_struct]`s of numbers; store a `bool` or an \
            enum as a number, and a tuple as a `#[kernel_struct]`"
)]
pub unsafe trait Plain: Zeroable + Copy + 'static {
    #[doc(hidden)]
    const BYTES: usize = size_of::<Self>();

    /// Its bytes, with zeros for any padding.
    #[doc(hidden)]
    fn plain_bytes(&self) -> Cow<'_, [u8]>;
}

// SAFETY: `Pod` promises more.
#[diagnostic::do_not_recommend]
unsafe impl<T: Pod> Plain for T {
    #[inline(always)]
    fn plain_bytes(&self) -> Cow<'_, [u8]> {
        bytemuck::bytes_of(self).into()
    }
}

/// Whether a struct has padding, as a type.
pub struct Padding<const IS_THERE: bool>;

/// Lays out each number of a struct, since its padding may not be read.
pub fn padded_bytes<T: Value>(value: &T) -> Cow<'_, [u8]> {
    let (mut scalars, mut bytes) = (Vec::new(), vec![0; size_of::<T>()]);
    value.flatten(&mut scalars);
    lay_out(&T::describe(), &mut scalars.into_iter(), &mut bytes);
    bytes.into()
}

fn lay_out(ty: &Type, scalars: &mut dyn Iterator<Item = Literal>, bytes: &mut [u8]) {
    match ty {
        Type::Struct(it) => {
            for (offset, (_, field)) in it.offsets().zip(&it.fields) {
                lay_out(field, scalars, &mut bytes[offset..]);
            }
        }
        Type::Array(element, length) => {
            for index in 0..*length {
                lay_out(element, scalars, &mut bytes[index * element.bytes()..]);
            }
        }
        _ => {
            let bits = scalars.next().map_or(0, Literal::bits).to_le_bytes();
            bytes[..ty.bytes()].copy_from_slice(&bits[..ty.bytes()]);
        }
    }
}
