//! The way to the kernels for short vectors and small matrices. Describing such a call as a primitive would
//! take several times as long as its arithmetic, so this is inlined into the routines.

use super::block::Block;
use super::direct::{Direct, SMALL};
use super::map::{self, Operation};
use super::reduce::{self, PIECE_BYTES};
use super::run::Run;
use super::simd::Isa;
use super::{Address, Cpu, direct_vector};
use crate::primitive::{Mapping, Memory, Operand, Reduction, Storage, Strided, Structure};
use crate::view::{Items, VectorOf};
use crate::{Element, Entry, c64};

#[derive(Clone, Copy)]
pub(crate) struct Shortcut(Isa);

impl Cpu {
    pub(crate) fn shortcut(&self) -> Shortcut {
        Shortcut(self.isa)
    }
}

/// The address of a vector that would pass the checks, has `length` adjacent elements, and is short.
#[inline(always)]
fn address<T: Entry, E>(vector: &VectorOf<E>, length: usize) -> Option<Address> {
    let x = &vector.strided;
    let is_plain = T::DTYPE == T::Wide::DTYPE
        && x.increment == 1
        && matches!(vector.items, Items::One | Items::Part);
    let room = (x.memory.view().len() / size_of::<T>()).checked_sub(x.offset)?;
    let fits = x.length == length && length <= room.min(PIECE_BYTES / size_of::<T>());
    let start = x.memory.view().host_address().filter(|_| is_plain && fits)?;
    Some(Address(start.wrapping_add(x.offset * size_of::<T>())))
}

impl Shortcut {
    /// Runs a mapping that takes no third vector, or gives `None` and does nothing.
    #[inline(always)]
    pub(crate) fn map<T: Entry, X, Y>(
        self,
        mapping: Mapping,
        [alpha, beta]: [c64; 2],
        x: &VectorOf<X>,
        y: &VectorOf<Y>,
    ) -> Option<()> {
        let length = y.strided.length;
        let (x, y) = (address::<T, X>(x, length)?, address::<T, Y>(y, length)?);
        // SAFETY: both vectors lie within their memory, and routines write only exclusive views.
        unsafe {
            map::contiguous(self.0, T::DTYPE, &Operation { mapping, alpha, beta }, length, x, y, x)
        };
        Some(())
    }

    /// Runs a checked matrix-vector product of one item, or gives `None` and does nothing.
    #[inline(always)]
    pub(crate) fn matrix_vector<T: Entry>(
        self,
        factors: [c64; 2],
        a: &Operand,
        [x, y]: [&Strided; 2],
    ) -> Option<()> {
        let is_small = (a.rows.wrapping_sub(1) | a.columns.wrapping_sub(1)) < SMALL;
        let is_plain = T::DTYPE == T::Wide::DTYPE
            && (a.storage, a.structure) == (Storage::Dense, Structure::General)
            && (x.increment, y.increment) == (1, 1);
        let a = &Block::of(a, T::DTYPE, 0);
        if !is_small || !is_plain || a.conjugated && a.down == 1 || factors[0] == c64::ZERO {
            return None;
        }
        let (x, y) = (Run::of::<T::Wide>(x, T::DTYPE, 0), Run::of::<T::Wide>(y, T::DTYPE, 0));
        // SAFETY: the operands were checked.
        unsafe { direct_vector::run(self.0, &factors, a, x.first, y.first) };
        Some(())
    }

    /// Runs a checked matrix-matrix product of one item, or gives `None` and does nothing.
    #[inline(always)]
    pub(crate) fn product<T: Entry>(
        self,
        factors: [c64; 2],
        [a, b, c]: [&Operand; 3],
    ) -> Option<()> {
        if T::DTYPE != T::Wide::DTYPE || factors[0] == c64::ZERO {
            return None;
        }
        let product = if c.transposed {
            Direct::of::<T::Wide>(factors, [&b.transpose(), &a.transpose(), &c.transpose()])
        } else {
            Direct::of::<T::Wide>(factors, [a, b, c])
        }?;
        // SAFETY: the operands were checked.
        unsafe { product.run(self.0, T::DTYPE) };
        Some(())
    }

    /// Runs a reduction into a result that was checked, or gives `None` and does nothing.
    #[inline(always)]
    pub(crate) fn reduce<T: Entry, E>(
        self,
        reduction: Reduction,
        [x, y]: [&VectorOf<E>; 2],
        addend: f64,
        result: Memory,
    ) -> Option<()> {
        let length = x.strided.length;
        let vectors = [address::<T, E>(x, length)?, address::<T, E>(y, length)?];
        // SAFETY: both vectors lie within their memory, and the result is exclusive.
        unsafe {
            reduce::short::<T::Wide>(
                self.0,
                reduction,
                length,
                vectors,
                addend,
                Address::of(result),
            )
        };
        Some(())
    }
}
