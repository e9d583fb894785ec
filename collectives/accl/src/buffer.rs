//! Typed buffers in an engine's memory, and the operands of its calls.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use super::EngineMemory;
use crate::error::require;
use crate::{DType, Element, Result};

/// An array that an engine can read and write.
pub struct EngineBuffer<T> {
    memory: Arc<dyn EngineMemory>,
    length: usize,
    element: PhantomData<T>,
}

impl<T: Element> EngineBuffer<T> {
    /// Makes a buffer of memory that a device has prepared.
    ///
    /// # Safety
    ///
    /// The engine may read and write `length` elements at the memory's address.
    pub unsafe fn from_memory(memory: Box<dyn EngineMemory>, length: usize) -> Self {
        Self { memory: memory.into(), length, element: PhantomData }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.length
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    /// The address by which the engine, or an FPGA kernel, knows it.
    pub fn address(&self) -> u64 {
        self.memory.address()
    }

    /// Copies `values` to its start.
    pub fn upload(&mut self, values: &[T]) -> Result<()> {
        self.slice(0..values.len())?;
        if values.is_empty() { Ok(()) } else { self.memory.upload(0, bytemuck::cast_slice(values)) }
    }

    /// Fills `values` from its start.
    pub fn download(&self, values: &mut [T]) -> Result<()> {
        self.slice(0..values.len())?;
        if values.is_empty() {
            Ok(())
        } else {
            self.memory.download(0, bytemuck::cast_slice_mut(values))
        }
    }

    /// Copies it to the host.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); self.length];
        self.download(&mut values).map(|()| values)
    }

    /// A part of it, as an operand.
    pub fn slice(&self, range: Range<usize>) -> Result<Operand<'_>> {
        require!(
            range.start <= range.end && range.end <= self.length,
            "the range {range:?} does not lie within {} elements",
            self.length
        );
        Ok(Operand::in_memory(&self.memory, range.start * size_of::<T>(), T::DTYPE, range.len()))
    }
}

/// What a call reads or writes: all or part of a buffer, or the stream of a user's kernel.
#[derive(Clone, Copy)]
pub struct Operand<'a> {
    /// The memory and the byte offset, or `None` for the stream.
    pub(super) place: Option<(&'a Arc<dyn EngineMemory>, usize)>,
    pub(super) data_type: DType,
    pub(super) length: usize,
}

impl<'a> Operand<'a> {
    /// `count` elements from the kernel's stream, or to it.
    pub fn stream<T: Element>(count: usize) -> Self {
        Self { place: None, data_type: T::DTYPE, length: count }
    }

    /// `length` elements that start `offset` bytes into `memory`, which must hold them.
    #[doc(hidden)]
    pub fn in_memory(
        memory: &'a Arc<dyn EngineMemory>,
        offset: usize,
        data_type: DType,
        length: usize,
    ) -> Self {
        Self { place: Some((memory, offset)), data_type, length }
    }
}

impl<'a, T: Element> From<&'a EngineBuffer<T>> for Operand<'a> {
    fn from(buffer: &'a EngineBuffer<T>) -> Self {
        Self::in_memory(&buffer.memory, 0, T::DTYPE, buffer.length)
    }
}

impl<'a, T: Element> From<&'a mut EngineBuffer<T>> for Operand<'a> {
    fn from(buffer: &'a mut EngineBuffer<T>) -> Self {
        Self::from(&*buffer)
    }
}
