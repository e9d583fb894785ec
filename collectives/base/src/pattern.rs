//! Who sends which block to whom. Every transport and the engine model work from this one table.

use std::fmt;

/// An operation between ranks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the `Communicator` method of that name")]
pub enum Operation {
    Send,
    StreamPut,
    Barrier,
    Broadcast,
    Scatter,
    Gather,
    Allgather,
    Alltoall,
    Reduce,
    Allreduce,
    ReduceScatter,
}

use Operation::*;

impl Operation {
    /// Every operation.
    pub const ALL: [Self; 11] = [
        Send,
        StreamPut,
        Barrier,
        Broadcast,
        Scatter,
        Gather,
        Allgather,
        Alltoall,
        Reduce,
        Allreduce,
        ReduceScatter,
    ];

    /// Whether it combines elements.
    #[inline]
    pub fn reduces(self) -> bool {
        matches!(self, Reduce | Allreduce | ReduceScatter)
    }

    /// Whether one rank alone gives, or takes.
    #[inline]
    pub fn has_root(self) -> bool {
        matches!(self, Broadcast | Scatter | Gather | Reduce)
    }

    /// Whether the input has a block for each rank.
    #[inline]
    pub fn splits_input(self) -> bool {
        matches!(self, Scatter | Alltoall | ReduceScatter)
    }

    /// Whether the output has a block from each rank.
    #[inline]
    pub fn splits_output(self) -> bool {
        matches!(self, Gather | Allgather | Alltoall)
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Send => "send/recv",
            StreamPut => "stream_put",
            Barrier => "barrier",
            Broadcast => "broadcast",
            Scatter => "scatter",
            Gather => "gather",
            Allgather => "allgather",
            Alltoall => "alltoall",
            Reduce => "reduce",
            Allreduce => "allreduce",
            ReduceScatter => "reduce_scatter",
        })
    }
}

/// The flow of blocks in a collective.
#[derive(Debug, Clone, Copy)]
pub struct Pattern {
    /// The collective.
    pub operation: Operation,
    /// Its root, or 0 if it has none.
    pub root: usize,
}

/// A block on its way from one rank's input to another's output.
#[derive(Debug, Clone, Copy)]
pub struct Route {
    /// Its number in the input.
    pub input_block: usize,
    /// Its number in the output.
    pub output_block: usize,
}

impl Pattern {
    /// Whether `rank` has an input.
    #[inline]
    pub fn gives(self, rank: usize) -> bool {
        match self.operation {
            Barrier => false,
            Broadcast | Scatter => rank == self.root,
            _ => true,
        }
    }

    /// Whether `rank` has an output.
    #[inline]
    pub fn takes(self, rank: usize) -> bool {
        match self.operation {
            Barrier => false,
            Gather | Reduce => rank == self.root,
            _ => true,
        }
    }

    /// The block that goes from one rank to another, if any does.
    #[inline]
    pub fn route(self, from: usize, to: usize) -> Option<Route> {
        (self.gives(from) && self.takes(to)).then(|| Route {
            input_block: if self.operation.splits_input() { to } else { 0 },
            output_block: if self.operation.splits_output() { from } else { 0 },
        })
    }

    /// How many blocks `rank` reads, among `size` ranks.
    #[inline]
    pub fn input_blocks(self, rank: usize, size: usize) -> usize {
        usize::from(self.gives(rank)) * if self.operation.splits_input() { size } else { 1 }
    }

    /// How many blocks `rank` writes, among `size` ranks.
    #[inline]
    pub fn output_blocks(self, rank: usize, size: usize) -> usize {
        usize::from(self.takes(rank)) * if self.operation.splits_output() { size } else { 1 }
    }
}
