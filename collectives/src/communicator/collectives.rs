//! The collective operations.

use xpu_core::{View, ViewMut};

use super::Communicator;
use super::dispatch::Operands;
use crate::pattern::Operation::{self, *};
use crate::{DType, Element, Reduction, Result};

/// A block is one rank's share. Its length comes from the operands, and must be the same on every
/// rank. An operand that only the root uses is ignored on the other ranks, and may be empty.
impl Communicator {
    /// Waits until every rank has called it.
    pub fn barrier(&self) -> Result<()> {
        let nothing = Operands::InPlace(ViewMut::from(&mut [] as &mut [u8]));
        self.collective(Barrier, DType::F16, Reduction::Sum, 0, nothing)
    }

    /// Copies the root's `data` over every other rank's.
    pub fn broadcast<'a, T: Element>(
        &self,
        data: impl Into<ViewMut<'a, T>>,
        root: usize,
    ) -> Result<()> {
        self.in_place(Broadcast, data.into(), Reduction::Sum, root)
    }

    /// Gives rank `i` block `i` of the root's `input`.
    pub fn scatter<'a, T: Element>(
        &self,
        input: impl Into<View<'a, T>>,
        output: impl Into<ViewMut<'a, T>>,
        root: usize,
    ) -> Result<()> {
        self.apart(Scatter, input.into(), output.into(), Reduction::Sum, root)
    }

    /// [`scatter`](Self::scatter) where `data` is all the blocks on the root, and one elsewhere.
    pub fn scatter_in_place<'a, T: Element>(
        &self,
        data: impl Into<ViewMut<'a, T>>,
        root: usize,
    ) -> Result<()> {
        self.in_place(Scatter, data.into(), Reduction::Sum, root)
    }

    /// Puts rank `i`'s `input` in block `i` of the root's `output`.
    pub fn gather<'a, T: Element>(
        &self,
        input: impl Into<View<'a, T>>,
        output: impl Into<ViewMut<'a, T>>,
        root: usize,
    ) -> Result<()> {
        self.apart(Gather, input.into(), output.into(), Reduction::Sum, root)
    }

    /// [`gather`](Self::gather) where `data` is all the blocks on the root, its own already in
    /// position, and one block elsewhere.
    pub fn gather_in_place<'a, T: Element>(
        &self,
        data: impl Into<ViewMut<'a, T>>,
        root: usize,
    ) -> Result<()> {
        self.in_place(Gather, data.into(), Reduction::Sum, root)
    }

    /// Puts rank `i`'s `input` in block `i` of every rank's `output`.
    pub fn allgather<'a, T: Element>(
        &self,
        input: impl Into<View<'a, T>>,
        output: impl Into<ViewMut<'a, T>>,
    ) -> Result<()> {
        self.apart(Allgather, input.into(), output.into(), Reduction::Sum, 0)
    }

    /// [`allgather`](Self::allgather) where each rank's own block is already in position.
    pub fn allgather_in_place<'a, T: Element>(
        &self,
        data: impl Into<ViewMut<'a, T>>,
    ) -> Result<()> {
        self.in_place(Allgather, data.into(), Reduction::Sum, 0)
    }

    /// Puts block `j` of rank `i`'s `input` in block `i` of rank `j`'s `output`.
    pub fn alltoall<'a, T: Element>(
        &self,
        input: impl Into<View<'a, T>>,
        output: impl Into<ViewMut<'a, T>>,
    ) -> Result<()> {
        self.apart(Alltoall, input.into(), output.into(), Reduction::Sum, 0)
    }

    /// [`alltoall`](Self::alltoall) whose output replaces its input, by way of a copy.
    pub fn alltoall_in_place<'a, T: Element>(&self, data: impl Into<ViewMut<'a, T>>) -> Result<()> {
        self.in_place(Alltoall, data.into(), Reduction::Sum, 0)
    }

    /// Combines every rank's `input`, element by element, into the root's `output`.
    pub fn reduce<'a, T: Element>(
        &self,
        input: impl Into<View<'a, T>>,
        output: impl Into<ViewMut<'a, T>>,
        reduction: Reduction,
        root: usize,
    ) -> Result<()> {
        self.apart(Reduce, input.into(), output.into(), reduction, root)
    }

    /// [`reduce`](Self::reduce) whose result replaces the root's `data`.
    pub fn reduce_in_place<'a, T: Element>(
        &self,
        data: impl Into<ViewMut<'a, T>>,
        reduction: Reduction,
        root: usize,
    ) -> Result<()> {
        self.in_place(Reduce, data.into(), reduction, root)
    }

    /// Combines every rank's `input`, element by element, into every rank's `output`.
    pub fn allreduce<'a, T: Element>(
        &self,
        input: impl Into<View<'a, T>>,
        output: impl Into<ViewMut<'a, T>>,
        reduction: Reduction,
    ) -> Result<()> {
        self.apart(Allreduce, input.into(), output.into(), reduction, 0)
    }

    /// [`allreduce`](Self::allreduce) whose result replaces `data`. All ranks use the same one of
    /// the two.
    pub fn allreduce_in_place<'a, T: Element>(
        &self,
        data: impl Into<ViewMut<'a, T>>,
        reduction: Reduction,
    ) -> Result<()> {
        self.in_place(Allreduce, data.into(), reduction, 0)
    }

    /// Combines block `i` of every rank's `input` into rank `i`'s `output`.
    pub fn reduce_scatter<'a, T: Element>(
        &self,
        input: impl Into<View<'a, T>>,
        output: impl Into<ViewMut<'a, T>>,
        reduction: Reduction,
    ) -> Result<()> {
        self.apart(ReduceScatter, input.into(), output.into(), reduction, 0)
    }

    /// [`reduce_scatter`](Self::reduce_scatter) whose result replaces rank `i`'s block `i`.
    pub fn reduce_scatter_in_place<'a, T: Element>(
        &self,
        data: impl Into<ViewMut<'a, T>>,
        reduction: Reduction,
    ) -> Result<()> {
        self.in_place(ReduceScatter, data.into(), reduction, 0)
    }

    fn apart<'a, T: Element>(
        &self,
        operation: Operation,
        input: View<'a, T>,
        output: ViewMut<'a, T>,
        reduction: Reduction,
        root: usize,
    ) -> Result<()> {
        let operands = Operands::Apart(input.into_bytes(), output.into_bytes());
        self.collective(operation, T::DTYPE, reduction, root, operands)
    }

    fn in_place<T: Element>(
        &self,
        operation: Operation,
        data: ViewMut<'_, T>,
        reduction: Reduction,
        root: usize,
    ) -> Result<()> {
        self.collective(operation, T::DTYPE, reduction, root, Operands::InPlace(data.into_bytes()))
    }
}
