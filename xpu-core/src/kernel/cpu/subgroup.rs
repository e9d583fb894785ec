//! Operations within subgroups. A per-item variable is an array here, and a subgroup a run of it.
//!
//! Tracing has refused any width that is not a power of two or does not divide the group's size.

use std::sync::atomic::{Ordering, fence};

use xpu_ir::Lane;

use super::context::{Context, Mode};
use super::loops::reduce;
use crate::kernel::{Number, Value};

#[inline(always)]
pub fn subgroup_shuffle<T: Value, const N: usize>(
    values: [T; N],
    picks: [u32; N],
    width: usize,
    how: Lane,
) -> [T; N] {
    let mut shuffled = values;
    for (item, place) in shuffled.iter_mut().enumerate() {
        let (lane, pick) = (item % width, picks[item] as usize);
        let source = match how {
            Lane::At => pick % width,
            Lane::Xor => (lane ^ pick) % width,
            Lane::Up => lane.checked_sub(pick).unwrap_or(lane),
            Lane::Down if pick < width - lane => lane + pick,
            Lane::Down => lane,
        };
        *place = values[item - lane + source];
    }
    shuffled
}

#[inline(always)]
pub fn subgroup_ballot<const N: usize>(holds: [bool; N], width: usize) -> [u64; N] {
    let mut ballots = [0; N];
    for (holds, ballots) in holds.chunks_exact(width).zip(ballots.chunks_exact_mut(width)) {
        let bits = holds.iter().enumerate().map(|(lane, &holds)| u64::from(holds) << lane);
        ballots.fill(bits.fold(0, |all, bit| all | bit));
    }
    ballots
}

#[inline(always)]
pub fn subgroup_reduce<T: Number, const N: usize>(
    mut values: [T; N],
    width: usize,
    combine: impl Fn(T, T) -> T,
) -> [T; N] {
    for lanes in values.chunks_exact_mut(width) {
        for step in (0..width.ilog2()).rev() {
            let (kept, folded) = lanes.split_at_mut(1 << step);
            for (kept, folded) in kept.iter_mut().zip(folded) {
                *kept = combine(*kept, *folded);
            }
        }
        lanes.fill(lanes[0]);
    }
    values
}

#[inline(always)]
pub fn subgroup_running_sum<T: Number, const N: usize>(
    mut values: [T; N],
    width: usize,
    is_inclusive: bool,
) -> [T; N] {
    for lanes in values.chunks_exact_mut(width) {
        let mut before = T::default();
        for value in lanes {
            let through = T::sum(before, *value);
            *value = if is_inclusive { through } else { before };
            before = through;
        }
    }
    values
}

/// Combines each element of a per-item array.
#[inline(always)]
pub fn reduce_each<T: Number, const N: usize, const LENGTH: usize>(
    arrays: &[[T; N]; LENGTH],
    combine: impl Fn(T, T) -> T,
) -> [T; LENGTH] {
    let mut totals = [T::BLANK; LENGTH];
    for (total, values) in totals.iter_mut().zip(arrays) {
        *total = reduce(*values, &combine);
    }
    totals
}

impl<M: Mode> Context<'_, M> {
    #[inline(always)]
    pub fn fence(&self) {
        self.barrier();
        fence(Ordering::SeqCst);
    }
}
