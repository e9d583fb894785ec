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
    pub(crate) const ALL: [Self; 11] = [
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

    pub(crate) fn reduces(self) -> bool {
        matches!(self, Reduce | Allreduce | ReduceScatter)
    }

    pub(crate) fn has_root(self) -> bool {
        matches!(self, Broadcast | Scatter | Gather | Reduce)
    }

    /// Whether the input has a block for each rank.
    pub fn splits_input(self) -> bool {
        matches!(self, Scatter | Alltoall | ReduceScatter)
    }

    /// Whether the output has a block from each rank.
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

#[derive(Debug, Clone, Copy)]
pub(crate) struct Pattern {
    pub(crate) operation: Operation,
    pub(crate) root: usize,
}

/// A block on its way from one rank's input to another's output.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Route {
    pub(crate) input_block: usize,
    pub(crate) output_block: usize,
}

impl Pattern {
    fn gives(self, rank: usize) -> bool {
        match self.operation {
            Barrier => false,
            Broadcast | Scatter => rank == self.root,
            _ => true,
        }
    }

    fn takes(self, rank: usize) -> bool {
        match self.operation {
            Barrier => false,
            Gather | Reduce => rank == self.root,
            _ => true,
        }
    }

    #[inline]
    pub(crate) fn route(self, from: usize, to: usize) -> Option<Route> {
        (self.gives(from) && self.takes(to)).then(|| Route {
            input_block: if self.operation.splits_input() { to } else { 0 },
            output_block: if self.operation.splits_output() { from } else { 0 },
        })
    }

    /// How many blocks `rank` reads, among `size` ranks.
    pub(crate) fn input_blocks(self, rank: usize, size: usize) -> usize {
        usize::from(self.gives(rank)) * if self.operation.splits_input() { size } else { 1 }
    }

    /// How many blocks `rank` writes, among `size` ranks.
    pub(crate) fn output_blocks(self, rank: usize, size: usize) -> usize {
        usize::from(self.takes(rank)) * if self.operation.splits_output() { size } else { 1 }
    }
}
