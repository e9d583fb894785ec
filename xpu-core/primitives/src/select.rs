//! Keeping some of the values, in their order. Each subgroup packs those of its stretch in shared
//! memory, and writes them out as a run once it knows how many came before.

use xpu_core::kernel::{Group, Number, PerDevice, repack};
use xpu_core::{Queue, Result, View, ViewMut, kernel, kernel_fn, kernel_impl};

use crate::carry::{ONLY_TOTALS, carry_in, look_ahead, own_tile, sweep};
use crate::lanes::{ITEMS, LANES, VECTOR, is_aligned};
use crate::operator::{Predicate, Size, Sum};
use crate::scan::load_vector;
use crate::{check_length, tiles_of};

const RESIDENT: PerDevice = PerDevice::new(1, 5);
/// The vectors that an item holds, where each element is a word or less.
const ROUNDS: PerDevice = PerDevice::with(2048, |it| if it.subgroup_width > 1 { 8 } else { 2 });

/// What decides: the predicate on the value, on the value and the one before it, or a flag.
const BY_VALUE: u32 = 0;
const BY_NEIGHBOUR: u32 = 1;
const BY_FLAG: u32 = 2;

struct Differs;

#[kernel_impl]
impl<T: Number> Predicate<T> for Differs {
    fn holds(value: T, argument: T) -> bool {
        value != argument
    }
}

#[xpu_core::kernel_struct]
struct Plan {
    tag: u32,
    is_aligned: u32,
}

/// A bit for each value of the vector at `at` that is kept.
#[kernel_fn]
fn kept_bits<T: Number, P: Predicate<T>, const RULE: u32>(
    values: &[T],
    flags: &[u8],
    argument: T,
    at: u32,
    is_wide: bool,
    vector: [T; VECTOR],
) -> u32 {
    let flags = if RULE == BY_FLAG { load_vector(flags, at, is_wide, 0) } else { [0; VECTOR] };
    let has_neighbour = RULE == BY_NEIGHBOUR && at > 0 && at < values.len();
    let mut other = if has_neighbour { values[at - 1] } else { argument };
    let mut bits = 0;
    #[unroll]
    for k in 0..VECTOR {
        let is_kept = match RULE {
            BY_FLAG => flags[k] != 0,
            BY_VALUE => P::holds(vector[k], argument),
            _ => at + k == 0 || P::holds(vector[k], other),
        };
        bits |= ((is_kept & (is_wide | (at + k < values.len()))) as u32) << k;
        other = vector[k];
    }
    bits
}

#[kernel(group_size = ITEMS, resident_groups = RESIDENT)]
#[allow(clippy::too_many_arguments)]
fn select_tiles<T: Number, P: Predicate<T>, const RULE: u32>(
    group: Group,
    values: &[T],
    flags: &[u8],
    argument: T,
    kept: &mut [T],
    count: &mut [u32],
    board: &mut [u32],
    totals: &mut [u32],
    plan: Plan,
) {
    // The words of a wide value lie a stretch apart.
    let mut packed = group.shared::<u32>(ITEMS * VECTOR * ROUNDS);
    let (words, rounds) = (Size::<T>::WORDS, ROUNDS / Size::<T>::WORDS);
    let (step, stretch) = (LANES * VECTOR, LANES * VECTOR * rounds);
    let tile = own_tile(group, board, plan.tag);
    look_ahead::<T>(group, values, tile, ITEMS * VECTOR * rounds);
    let first = tile * ITEMS * VECTOR * rounds;
    let is_wide = plan.is_aligned != 0 && values.len() - first >= ITEMS * VECTOR * rounds;
    let mut held = group.per_item([[0 as T; VECTOR]; ROUNDS]);
    let mut bits = group.per_item([0u32; ROUNDS]);
    for item in group.items() {
        let own = first + item / LANES * stretch + item % LANES * VECTOR;
        let mut load = |round: u32, is_wide: bool| {
            let at = own + round * step;
            held[round] = load_vector(values, at, is_wide, argument);
            bits[round] =
                kept_bits::<T, P, RULE>(values, flags, argument, at, is_wide, held[round]);
        };
        if is_wide {
            #[unroll]
            for round in 0..rounds {
                load(round, true);
            }
        } else {
            #[unroll]
            for round in 0..rounds {
                load(round, false);
            }
        }
    }

    let mut running = group.per_item(0u32);
    #[unroll]
    for round in 0..rounds {
        let through = group.subgroups(LANES).inclusive_sum(bits[round].count_ones());
        let whole = group.subgroups(LANES).shuffle(through, LANES - 1);
        for item in group.items() {
            let mut place =
                item / LANES * stretch * words + running + through - bits[round].count_ones();
            #[unroll]
            for k in 0..VECTOR {
                let value = repack::<T, [u32; 2]>(held[round][k]);
                let is_kept = bits[round] >> k & 1;
                // A lone item can write each value over the last one that it did not keep, with no branch.
                if ITEMS == 1 || is_kept == 1 {
                    packed[place] = value[0];
                    if words == 2 {
                        packed[place + stretch] = value[1];
                    }
                }
                place += is_kept;
            }
            running += whole;
        }
    }

    let mut stretches = group.shared::<u32>(ITEMS / LANES);
    for item in group.items() {
        if item % LANES == 0 {
            stretches[item / LANES] = running;
        }
    }
    group.barrier();
    let mut before = group.per_item(0u32);
    let mut total = 0;
    #[unroll]
    for subgroup in 0..ITEMS / LANES {
        for item in group.items() {
            if item / LANES == subgroup {
                before = total;
            }
        }
        total += stretches[subgroup];
    }
    let carry = carry_in::<u32, Sum>(group, board, totals, plan.tag, tile, total);
    for item in group.items() {
        if plan.tag != ONLY_TOTALS {
            let own = item / LANES * stretch * words;
            for i in (item % LANES..running).step_by(LANES) {
                let high = if words == 2 { packed[own + stretch + i] } else { 0 };
                kept[carry + before + i] = repack::<[u32; 2], T>([packed[own + i], high]);
            }
            if item == 0 && tile + 1 == group.count() {
                count[0] = carry + total;
            }
        }
    }
}

fn keep<T: Number, P: Predicate<T>, const RULE: u32>(
    queue: &Queue,
    (values, flags, argument): (View<'_, T>, View<'_, u8>, T),
    mut kept: ViewMut<'_, T>,
    mut count: ViewMut<'_, u32>,
) -> Result<()> {
    check_length("the output of a selection", values.len(), kept.len())?;
    check_length("the count of a selection", 1, count.len())?;
    let rounds = ROUNDS.on(queue.device()) / Size::<T>::WORDS;
    let tiles = tiles_of(values.len(), ITEMS.on(queue.device()) * rounds * VECTOR as u32);
    let is_aligned = (is_aligned(values) && is_aligned(flags)).into();
    // SAFETY: the tiles partition the values, only whole, aligned ones are read widely, and the
    // counts give each kept value a place of its own that is no later than its index.
    unsafe {
        sweep::<u32, Sum>(queue, tiles, &mut |board, totals, tag| {
            let plan = Plan { tag, is_aligned };
            let launch = select_tiles::launch::<T, P, RULE>;
            launch(
                queue, tiles, values, flags, argument, &mut kept, &mut count, board, totals, plan,
            )
        })
    }
}

/// Moves the `values` whose flag is not zero to the start of `kept`, which is as long as they are,
/// and puts their number in `count`. The rest of `kept` stays as it was.
pub fn select<'a, T: Number>(
    queue: &Queue,
    values: impl Into<View<'a, T>>,
    flags: impl Into<View<'a, u8>>,
    kept: impl Into<ViewMut<'a, T>>,
    count: impl Into<ViewMut<'a, u32>>,
) -> Result<()> {
    let values = values.into();
    let flags = flags.into();
    check_length("the flags of a selection", values.len(), flags.len())?;
    keep::<T, Differs, BY_FLAG>(queue, (values, flags, T::zeroed()), kept.into(), count.into())
}

/// As [`select`], but keeps the values for which a predicate holds, with `argument`.
pub fn select_if<'a, T: Number, P: Predicate<T>>(
    queue: &Queue,
    _predicate: P,
    argument: T,
    values: impl Into<View<'a, T>>,
    kept: impl Into<ViewMut<'a, T>>,
    count: impl Into<ViewMut<'a, u32>>,
) -> Result<()> {
    let values = values.into();
    let input = (values, values.slice(..0)?.cast()?, argument);
    keep::<T, P, BY_VALUE>(queue, input, kept.into(), count.into())
}

/// As [`select`], but keeps the first of each run of equal values. A NaN equals nothing.
pub fn unique<'a, T: Number>(
    queue: &Queue,
    values: impl Into<View<'a, T>>,
    kept: impl Into<ViewMut<'a, T>>,
    count: impl Into<ViewMut<'a, u32>>,
) -> Result<()> {
    let values = values.into();
    let input = (values, values.slice(..0)?.cast()?, T::zeroed());
    keep::<T, Differs, BY_NEIGHBOUR>(queue, input, kept.into(), count.into())
}
