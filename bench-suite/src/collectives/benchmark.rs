//! The operations that are measured, their inputs, and what each must give.

use xpu::collectives::Operation::{self, *};

pub(super) struct Benchmark {
    pub(super) name: &'static str,
    pub(super) operation: Operation,
    pub(super) is_in_place: bool,
}

const fn apart(name: &'static str, operation: Operation) -> Benchmark {
    Benchmark { name, operation, is_in_place: false }
}

/// The root is rank 0, and a ping-pong is half a round trip between the first and last rank.
pub(super) static BENCHMARKS: [Benchmark; 11] = [
    apart("allreduce", Allreduce),
    Benchmark { name: "allreduce_in_place", operation: Allreduce, is_in_place: true },
    apart("reduce_scatter", ReduceScatter),
    apart("allgather", Allgather),
    apart("alltoall", Alltoall),
    Benchmark { name: "broadcast", operation: Broadcast, is_in_place: true },
    apart("reduce", Reduce),
    apart("scatter", Scatter),
    apart("gather", Gather),
    apart("pingpong", Send),
    apart("barrier", Barrier),
];

/// Inputs repeat with this prime period, so that a misplaced block shows.
pub(super) const PERIOD: usize = 251;

/// Whole numbers whose sums are exact, and that differ by rank and from one call to the next.
pub(super) fn input(rank: usize, index: usize, call: usize) -> f32 {
    (index % PERIOD + 7 * (rank % 64) + call % 97) as f32
}

impl Benchmark {
    /// How many blocks the larger buffer has.
    pub(super) fn blocks(&self, size: usize) -> usize {
        if self.operation.splits_input() || self.operation.splits_output() { size } else { 1 }
    }

    /// What turns the algorithm's bandwidth into that of a link, as nccl-tests has it.
    pub(super) fn bus_factor(&self, size: usize) -> f64 {
        let remote = (size - 1) as f64 / size as f64;
        match self.operation {
            Allreduce => 2.0 * remote,
            _ if self.blocks(size) > 1 => remote,
            _ => 1.0,
        }
    }

    /// How many elements of `rank`'s `output` differ from what call number `call` must give.
    pub(super) fn count_wrong(
        &self,
        output: &[f32],
        rank: usize,
        size: usize,
        count: usize,
        call: usize,
    ) -> usize {
        let totals: Vec<f32> =
            (0..PERIOD).map(|index| (0..size).map(|from| input(from, index, call)).sum()).collect();
        let expected = |index: usize| match self.operation {
            Reduce | Gather if rank > 0 => None,
            Allreduce | Reduce => Some(totals[index % PERIOD]),
            ReduceScatter => Some(totals[(rank * count + index) % PERIOD]),
            Allgather | Gather => Some(input(index / count, index % count, call)),
            Alltoall => Some(input(index / count, rank * count + index % count, call)),
            Broadcast => Some(input(0, index, call)),
            Scatter => Some(input(0, rank * count + index, call)),
            _ => (rank == 0 || rank == size - 1).then(|| input(size - 1 - rank, index, call)),
        };
        output
            .iter()
            .enumerate()
            .filter(|&(index, &value)| expected(index).is_some_and(|it| it != value))
            .count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_corrupted_or_stale_result_is_counted() {
        let mut sums: Vec<_> =
            (0..600).map(|index| input(0, index, 5) + input(1, index, 5)).collect();
        assert_eq!(BENCHMARKS[0].count_wrong(&sums, 1, 2, 600, 5), 0);
        assert_eq!(BENCHMARKS[0].count_wrong(&sums, 1, 2, 600, 6), 600);
        sums[599] += 1.0;
        assert_eq!(BENCHMARKS[0].count_wrong(&sums, 1, 2, 600, 5), 1);
    }
}
