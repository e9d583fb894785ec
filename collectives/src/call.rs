//! One call with its element type erased, and the header that describes it to other ranks.

use std::fmt;

use xpu_core::View;

use crate::arithmetic::{self, Arithmetic, Store};
use crate::pattern::{Operation, Pattern};
use crate::{DType, Reduction, Result};

/// What ranks must agree on.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Signature {
    pub(crate) pattern: Pattern,
    pub(crate) arithmetic: Arithmetic,
    /// The elements in one block.
    pub(crate) count: usize,
    /// Whether the result overwrites data that other ranks need, which changes the algorithm.
    pub(crate) overwrites: bool,
    /// Whether the `f16` elements stand for the caller's `f32`.
    pub(crate) compressed: bool,
}

impl Signature {
    pub(crate) fn new(operation: Operation, data_type: DType, count: usize) -> Self {
        Self {
            pattern: Pattern { operation, root: 0 },
            arithmetic: Arithmetic { data_type, reduction: Reduction::Sum },
            count,
            overwrites: false,
            compressed: false,
        }
    }

    pub(crate) fn block_bytes(&self) -> usize {
        self.count * self.arithmetic.data_type.size()
    }

    pub(crate) fn header(&self, context: u32, tag: u32) -> Header {
        let flags = self.arithmetic.reduction as u8
            | if self.overwrites { Header::OVERWRITES } else { 0 }
            | if self.compressed { Header::COMPRESSED } else { 0 };
        Header {
            count: self.count as u64,
            context,
            tag,
            root: self.pattern.root as u32,
            operation: self.pattern.operation as u8,
            data_type: self.arithmetic.data_type as u8,
            flags,
            offer: 0,
        }
    }
}

/// A checked call. An operand that this rank does not use is empty.
#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub(crate) signature: Signature,
    pub(crate) input: View<'a, u8>,
    /// Borrowed exclusively by the call. When the call is in place, it overlaps the input.
    pub(crate) output: View<'a, u8>,
}

impl<'a> Call<'a> {
    pub(crate) fn output_mut(&self) -> xpu_core::ViewMut<'a, u8> {
        // SAFETY: the output came from a `ViewMut`, and one thread runs the call.
        unsafe { self.output.assume_mut() }
    }

    /// Runs `work` on a copy of the input in host memory, and copies its result to the output.
    pub(crate) fn staged(&self, work: impl FnOnce(&[u8], &mut [u8]) -> Result<()>) -> Result<()> {
        let mut output = vec![0; self.output.len()];
        work(&self.input.to_vec()?, &mut output)?;
        Ok(View::from(&output).copy_to(self.output_mut())?)
    }

    /// The operands, if the host can address both.
    #[inline]
    pub(crate) fn on_host(&self) -> Option<(Span, Span)> {
        Some((Span::of_view(self.input)?, Span::of_view(self.output)?))
    }
}

/// Host bytes that outlive the call that uses them. Unlike slices, spans may overlap.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Span {
    pub(crate) start: *mut u8,
    pub(crate) length: usize,
}

impl Span {
    pub(crate) const EMPTY: Self = Self { start: std::ptr::dangling_mut(), length: 0 };

    /// Bytes that will only be read.
    pub(crate) fn of(bytes: &[u8]) -> Self {
        Self { start: bytes.as_ptr().cast_mut(), length: bytes.len() }
    }

    pub(crate) fn of_mut(bytes: &mut [u8]) -> Self {
        Self { start: bytes.as_mut_ptr(), length: bytes.len() }
    }

    #[inline]
    fn of_view(view: View<'_, u8>) -> Option<Self> {
        Some(Self { start: view.host_address()?, length: view.len() })
    }

    /// The part of `range` that lies within the span.
    #[inline]
    pub(crate) fn part(self, range: std::ops::Range<usize>) -> Self {
        let end = range.end.min(self.length);
        let start = range.start.min(end);
        Self { start: self.start.wrapping_add(start), length: end - start }
    }

    /// Copies as much as both spans hold.
    ///
    /// # Safety
    ///
    /// Both are alive and `to` is writable. They start at the same place or do not overlap.
    #[inline]
    pub(crate) unsafe fn copy_to(self, to: Self) {
        // SAFETY: as the caller promises.
        unsafe { arithmetic::copy(self.start, to.start, self.length.min(to.length), Store::Cached) }
    }

    /// # Safety
    ///
    /// The bytes are alive, and are not written while the slice is used.
    pub(crate) unsafe fn bytes<'a>(self) -> &'a [u8] {
        // SAFETY: as the caller promises.
        unsafe { std::slice::from_raw_parts(self.start, self.length) }
    }
}

/// A communicator and, unless for its collectives, a kind of message and a tag.
pub(crate) type Channel = (u32, Option<(u8, u32)>);

/// Goes with every packet, so that a rank which calls something else is noticed at no extra cost.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[repr(C)]
pub(crate) struct Header {
    pub(crate) count: u64,
    /// The communicator.
    pub(crate) context: u32,
    /// A message's tag, a stream's id, or a collective's number within its communicator.
    pub(crate) tag: u32,
    root: u32,
    operation: u8,
    data_type: u8,
    flags: u8,
    /// If not 0, the packet has no data and proposes this offload for the call.
    pub(crate) offer: u8,
}

impl Header {
    pub(crate) const BYTES: usize = 24;
    /// In place of an offer: the answer to one that not every rank makes.
    pub(crate) const REFUSED: u8 = 1;
    const REDUCTION: u8 = 3;
    const OVERWRITES: u8 = 4;
    const COMPRESSED: u8 = 8;

    pub(crate) fn with_offer(self, offer: u8) -> Self {
        Self { offer, ..self }
    }

    pub(crate) fn is(&self, operation: Operation) -> bool {
        self.operation == operation as u8
    }

    /// A digest of all but the tag.
    #[cfg(feature = "mpi")]
    pub(crate) fn family(&self) -> u64 {
        let kind = u32::from_le_bytes([self.operation, self.data_type, self.flags, self.offer]);
        (self.count << 8) ^ u64::from(kind) << 32 ^ u64::from(self.context << 12 ^ self.root) << 20
    }

    pub(crate) fn is_collective(&self) -> bool {
        !self.is(Operation::Send) && !self.is(Operation::StreamPut)
    }

    /// What the packets that must be taken in order have in common.
    #[inline]
    pub(crate) fn channel(&self) -> Channel {
        (self.context, (!self.is_collective()).then_some((self.operation, self.tag)))
    }

    pub(crate) fn data_type(&self) -> Option<DType> {
        DType::ALL.get(usize::from(self.data_type)).copied()
    }

    pub(crate) fn is_compressed(&self) -> bool {
        self.flags & Self::COMPRESSED != 0
    }

    pub(crate) fn encode(&self) -> [u8; Self::BYTES] {
        let mut bytes = [0; Self::BYTES];
        bytes[..8].copy_from_slice(&self.count.to_le_bytes());
        bytes[8..12].copy_from_slice(&self.context.to_le_bytes());
        bytes[12..16].copy_from_slice(&self.tag.to_le_bytes());
        bytes[16..20].copy_from_slice(&self.root.to_le_bytes());
        bytes[20..].copy_from_slice(&[self.operation, self.data_type, self.flags, self.offer]);
        bytes
    }

    /// Splits a packet into its header and its data.
    pub(crate) fn decode(packet: &[u8]) -> Option<(Self, &[u8])> {
        let (count, rest) = packet.split_first_chunk()?;
        let (context, rest) = rest.split_first_chunk()?;
        let (tag, rest) = rest.split_first_chunk()?;
        let (root, rest) = rest.split_first_chunk()?;
        let (&[operation, data_type, flags, offer], data) = rest.split_first_chunk()?;
        let [context, tag, root] = [*context, *tag, *root].map(u32::from_le_bytes);
        let count = u64::from_le_bytes(*count);
        Some((Self { count, context, tag, root, operation, data_type, flags, offer }, data))
    }
}

impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let operation = Operation::ALL.get(usize::from(self.operation));
        let (Some(&operation), Some(data_type)) = (operation, self.data_type()) else {
            return f.write_str("an unknown operation");
        };
        let in_place = if self.flags & Self::OVERWRITES != 0 { "_in_place" } else { "" };
        write!(f, "{operation}{in_place}(")?;
        if self.is_compressed() {
            write!(f, "{} x f32 as f16, ", self.count)?;
        } else if operation != Operation::Barrier {
            write!(f, "{} x {data_type}, ", self.count)?;
        }
        if operation.reduces() {
            write!(f, "{}, ", Reduction::ALL[usize::from(self.flags & Self::REDUCTION)])?;
        }
        if operation.has_root() {
            write!(f, "root {}, ", self.root)?;
        }
        write!(f, "{} {})", if self.is_collective() { "call" } else { "tag" }, self.tag)
    }
}
