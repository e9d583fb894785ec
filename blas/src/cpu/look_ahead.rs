//! Shares a factorisation among the threads by blocks of columns, so that one factors the next
//! block while the others still apply the earlier ones.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use super::Cpu;
use crate::Result;

/// The bit of a block's state that a thread sets while it works there. The rest counts its steps.
const TAKEN: usize = 1;
const STEP: usize = 2;

struct Board {
    blocks: Vec<AtomicUsize>,
    factored: AtomicUsize,
    is_over: AtomicBool,
}

/// Releases the other threads when one ends, even by a panic.
struct Leaving<'a>(&'a Board);

impl Drop for Leaving<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, Relaxed);
    }
}

impl Board {
    /// Takes the step that the longest chain of others waits for, of those that can start.
    fn take(&self) -> Option<(usize, usize)> {
        let factored = self.factored.load(Acquire);
        let ready = |block: usize| {
            let state = self.blocks[block].load(Relaxed);
            let step = state / STEP;
            (state & TAKEN == 0 && (step < factored || step == block)).then_some((step, block))
        };
        let steps = (factored..self.blocks.len()).filter_map(ready);
        let (step, block) = steps.min_by_key(|(step, block)| step + block)?;
        let free = step * STEP;
        let taken = self.blocks[block].compare_exchange(free, free + TAKEN, Acquire, Relaxed);
        taken.is_ok().then_some((step, block))
    }
}

impl Cpu {
    /// The columns in a block of a matrix of this order, if threads gain by such blocks.
    pub(crate) fn block_width(&self, order: usize) -> Option<usize> {
        // With five blocks to two threads, all still have work when most of it is done.
        let even = 2 * order / (5 * self.threads.max(4));
        (self.threads > 1 && order >= 128).then_some(even.next_multiple_of(16).clamp(32, 256))
    }

    /// Calls `work` with one thread's engine, a step and a block, for each of a block's steps in
    /// turn. Step `i` applies block `i` once that is finished, and a block's last step factors it.
    pub(crate) fn look_ahead(
        &self,
        blocks: usize,
        work: impl Fn(&Self, usize, usize) -> Result<()> + Sync,
    ) -> Result<()> {
        let board = Board {
            blocks: (0..blocks).map(|_| AtomicUsize::new(0)).collect(),
            factored: AtomicUsize::new(0),
            is_over: AtomicBool::new(false),
        };
        let failure = OnceLock::new();
        // A thread waits only for steps that others have begun, so any number of them finishes.
        self.for_each_part(self.threads.min(blocks), usize::MAX, |alone, _| {
            let _leaving = Leaving(&board);
            while !board.is_over.load(Relaxed) && board.factored.load(Relaxed) < blocks {
                let Some((step, block)) = board.take() else {
                    std::thread::yield_now();
                    continue;
                };
                if let Err(error) = work(alone, step, block) {
                    return drop(failure.set(error));
                }
                if step == block {
                    board.factored.store(block + 1, Release);
                } else {
                    board.blocks[block].store((step + 1) * STEP, Release);
                }
            }
        });
        failure.into_inner().map_or(Ok(()), Err)
    }
}
