//! MPI's own blocking calls, for benchmarks to stand beside.

use std::ffi::c_int;
use std::ptr::{null_mut, without_provenance_mut};

use super::{Mpi, Status, call};
use crate::{DType, Element, Error, Operation, Result};

impl Mpi {
    /// Makes MPI's own call on `MPI_COMM_WORLD`, with none of xpu's checks between ranks, so that
    /// a benchmark can stand beside it. Reductions sum, and a broadcast, or an allreduce
    /// with no `input`, uses only `output`.
    /// [`Operation::Send`] sends `input` to `root` or, given an `output`, receives from it.
    ///
    /// # Safety
    ///
    /// All ranks make matching calls, with operands of the lengths that MPI requires for `count`.
    #[inline]
    pub unsafe fn call_directly<T: Element>(
        &self,
        operation: Operation,
        count: usize,
        root: usize,
        input: &[T],
        output: &mut [T],
    ) -> Result<()> {
        let lacks = || Error::Invalid(format!("MPI has no {operation} of {count} x {}", T::DTYPE));
        let bytes = c_int::try_from(count.saturating_mul(size_of::<T>())).map_err(|_| lacks())?;
        let summed = [DType::F32, DType::F64, DType::I32, DType::I64];
        let element = match summed.iter().position(|&it| it == T::DTYPE) {
            None if operation.reduces() => return Err(lacks()),
            index => self.types[index.unwrap_or(0)],
        };
        // An empty slice's address may be 1, which is Open MPI's MPI_IN_PLACE.
        let to = if output.is_empty() { null_mut() } else { output.as_mut_ptr().cast() };
        let from = match (input, operation) {
            ([], Operation::Allreduce) => {
                without_provenance_mut(if self.is_open_mpi { 1 } else { usize::MAX })
            }
            ([], _) => null_mut(),
            _ => input.as_ptr().cast_mut().cast(),
        };
        let (Self { byte, sum, world, .. }, count, root) = (self, count as c_int, root as c_int);
        let (byte, sum, world) = (*byte, *sum, *world);
        // SAFETY: as the caller promises.
        unsafe {
            match operation {
                Operation::Barrier => call!(self, MPI_Barrier(world)),
                Operation::Broadcast => call!(self, MPI_Bcast(to, bytes, byte, root, world)),
                Operation::Scatter => {
                    call!(self, MPI_Scatter(from, bytes, byte, to, bytes, byte, root, world))
                }
                Operation::Gather => {
                    call!(self, MPI_Gather(from, bytes, byte, to, bytes, byte, root, world))
                }
                Operation::Allgather => {
                    call!(self, MPI_Allgather(from, bytes, byte, to, bytes, byte, world))
                }
                Operation::Alltoall => {
                    call!(self, MPI_Alltoall(from, bytes, byte, to, bytes, byte, world))
                }
                Operation::Reduce => {
                    call!(self, MPI_Reduce(from, to, count, element, sum, root, world))
                }
                Operation::Allreduce => {
                    call!(self, MPI_Allreduce(from, to, count, element, sum, world))
                }
                Operation::ReduceScatter => {
                    call!(self, MPI_Reduce_scatter_block(from, to, count, element, sum, world))
                }
                _ if to.is_null() => {
                    call!(self, MPI_Send(from, bytes, byte, root, 0, world))
                }
                _ => {
                    call!(self, MPI_Recv(to, bytes, byte, root, 0, world, &mut Status::default()))
                }
            }
        }
    }
}
