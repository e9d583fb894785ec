//! Where an operand's elements are.

use std::marker::PhantomData;

/// A borrowed range of a device's memory, without an element type.
#[derive(Clone, Copy, Debug, Default)]
pub struct Memory<'a>(PhantomData<&'a ()>);
