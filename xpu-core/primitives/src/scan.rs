//! Running totals. Each subgroup scans its stretch of a tile in registers, a round at a time.

use xpu_core::kernel::{Group, Number, PerDevice};
use xpu_core::{Device, Queue, Result, View, ViewMut, kernel, kernel_fn};

use crate::carry::{ONLY_TOTALS, carry_in, look_ahead, own_tile, sweep};
use crate::lanes::{ITEMS, LANES, VECTOR, is_aligned, scan_lanes};
use crate::operator::{Data, Operator, Size, Sum};
use crate::{check_length, tiles_of};

const RESIDENT: PerDevice = PerDevice::new(1, 3);
/// The vectors that an item holds, where each element is a word or less.
const ROUNDS: PerDevice = PerDevice::with(2048, |it| if it.subgroup_width > 1 { 12 } else { 2 });

pub(crate) fn tiles<T>(device: &Device, length: usize) -> u32 {
    let rounds = ROUNDS.on(device).div_ceil(Size::<T>::WORDS);
    tiles_of(length, ITEMS.on(device) * rounds * VECTOR as u32)
}

/// Scans this group's tile of `length` elements. The closures take an index, and whether the whole
/// vector there may be accessed at once. Past the end, `load` gives the identity.
#[kernel_fn]
pub(crate) fn scan_tile<T: Data, Op: Operator<T>>(
    group: Group,
    board: &mut [u32],
    totals: &mut [T],
    plan: Plan,
    load: impl Fn(u32, bool) -> [T; VECTOR],
    store: impl Fn(u32, bool, [T; VECTOR]),
) {
    let rounds = (ROUNDS + Size::<T>::WORDS - 1) / Size::<T>::WORDS;
    let (step, stretch) = (LANES * VECTOR, LANES * VECTOR * rounds);
    let tile = own_tile(group, board, plan.tag);
    let first = tile * ITEMS * VECTOR * rounds;
    let is_wide = plan.is_aligned != 0 && plan.length - first >= ITEMS * VECTOR * rounds;
    let mut held = group.per_item([[Op::identity(); VECTOR]; ROUNDS]);
    for item in group.items() {
        let own = first + item / LANES * stretch + item % LANES * VECTOR;
        if is_wide {
            #[unroll]
            for round in 0..rounds {
                held[round] = load(own + round * step, true);
            }
        } else {
            #[unroll]
            for round in 0..rounds {
                held[round] = load(own + round * step, false);
            }
        }
    }

    let mut running = group.per_item(Op::identity());
    #[unroll]
    for round in 0..rounds {
        let mut through = group.per_item(Op::identity());
        for _ in group.items() {
            let [a, b, c, d] = held[round];
            let second = Op::combine(a, b);
            let third = Op::combine(second, c);
            through = Op::combine(third, d);
            held[round] = [a, second, third, through];
        }
        scan_lanes::<T, Op>(group, &mut through);
        let earlier = group.subgroups(LANES).shuffle_up(through, 1);
        let whole = group.subgroups(LANES).shuffle(through, LANES - 1);
        for item in group.items() {
            let before = if item % LANES == 0 { running } else { Op::combine(running, earlier) };
            let [a, b, c, d] = after::<T, Op>(before, held[round]);
            held[round] = if plan.is_inclusive != 0 { [a, b, c, d] } else { [before, a, b, c] };
            running = Op::combine(running, whole);
        }
    }

    let mut stretches = group.shared::<T>(ITEMS / LANES);
    for item in group.items() {
        if item % LANES == 0 {
            stretches[item / LANES] = running;
        }
    }
    group.barrier();
    let mut total = Op::identity();
    #[unroll]
    for subgroup in 0..ITEMS / LANES {
        for item in group.items() {
            if item / LANES == subgroup {
                running = total;
            }
        }
        total = Op::combine(total, stretches[subgroup]);
    }
    let carry = carry_in::<T, Op>(group, board, totals, plan.tag, tile, total);
    for item in group.items() {
        let own = first + item / LANES * stretch + item % LANES * VECTOR;
        let before = Op::combine(carry, running);
        if plan.tag != ONLY_TOTALS {
            #[unroll]
            for round in 0..rounds {
                store(own + round * step, is_wide, after::<T, Op>(before, held[round]));
            }
        }
    }
}

#[kernel_fn]
fn after<T: Data, Op: Operator<T>>(before: T, vector: [T; VECTOR]) -> [T; VECTOR] {
    let [a, b, c, d] = vector;
    [Op::combine(before, a), Op::combine(before, b), Op::combine(before, c), Op::combine(before, d)]
}

#[xpu_core::kernel_struct]
pub(crate) struct Plan {
    pub length: u32,
    pub tag: u32,
    pub is_inclusive: u32,
    pub is_aligned: u32,
}

/// The vector at `at`, with `padding` past the end.
#[kernel_fn]
pub(crate) fn load_vector<T: Data>(
    values: &[T],
    at: u32,
    is_wide: bool,
    padding: T,
) -> [T; VECTOR] {
    if is_wide {
        return values.load::<VECTOR>(at);
    }
    let mut vector = [padding; VECTOR];
    #[unroll]
    for k in 0..VECTOR {
        if at + k < values.len() {
            vector[k] = values[at + k];
        }
    }
    vector
}

#[kernel_fn]
pub(crate) fn store_vector<T: Data>(values: &mut [T], at: u32, is_wide: bool, vector: [T; VECTOR]) {
    if is_wide {
        return values.store(at, vector);
    }
    #[unroll]
    for k in 0..VECTOR {
        if at + k < values.len() {
            values[at + k] = vector[k];
        }
    }
}

#[kernel(group_size = ITEMS, resident_groups = RESIDENT)]
fn scan_tiles<T: Data, Op: Operator<T>>(
    group: Group,
    values: &[T],
    results: &mut [T],
    board: &mut [u32],
    totals: &mut [T],
    plan: Plan,
) {
    let rounds = (ROUNDS + Size::<T>::WORDS - 1) / Size::<T>::WORDS;
    look_ahead::<T>(group, values, group.index(), ITEMS * VECTOR * rounds);
    scan_tile::<T, Op>(
        group,
        board,
        totals,
        plan,
        |at, is_wide| load_vector(values, at, is_wide, Op::identity()),
        |at, is_wide, vector| store_vector(results, at, is_wide, vector),
    );
}

pub(crate) fn scan<T: Data, Op: Operator<T>>(
    queue: &Queue,
    values: View<'_, T>,
    mut results: ViewMut<'_, T>,
    is_inclusive: bool,
) -> Result<()> {
    check_length("the output of a scan", values.len(), results.len())?;
    let tiles = tiles::<T>(queue.device(), values.len());
    let is_aligned = (is_aligned(values) && is_aligned(results.view())).into();
    let (length, is_inclusive) = (values.len() as u32, is_inclusive.into());
    // SAFETY: the tiles partition both buffers, and only whole, aligned ones are accessed widely.
    unsafe {
        sweep::<T, Op>(queue, tiles, &mut |board, totals, tag| {
            let plan = Plan { length, tag, is_inclusive, is_aligned };
            scan_tiles::launch::<T, Op>(queue, tiles, values, &mut results, board, totals, plan)
        })
    }
}

/// Sets each of `results` to all the `values` before its place, combined by an operator.
pub fn exclusive_scan<'a, T: Data, Op: Operator<T>>(
    queue: &Queue,
    _operator: Op,
    values: impl Into<View<'a, T>>,
    results: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    scan::<T, Op>(queue, values.into(), results.into(), false)
}

/// As [`exclusive_scan`], with the value at the place too.
pub fn inclusive_scan<'a, T: Data, Op: Operator<T>>(
    queue: &Queue,
    _operator: Op,
    values: impl Into<View<'a, T>>,
    results: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    scan::<T, Op>(queue, values.into(), results.into(), true)
}

/// Sets each of `sums` to the sum of the `values` before its place.
pub fn exclusive_sum<'a, T: Number>(
    queue: &Queue,
    values: impl Into<View<'a, T>>,
    sums: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    exclusive_scan(queue, Sum, values, sums)
}

/// Sets each of `sums` to the sum of the `values` up to and including its place.
pub fn inclusive_sum<'a, T: Number>(
    queue: &Queue,
    values: impl Into<View<'a, T>>,
    sums: impl Into<ViewMut<'a, T>>,
) -> Result<()> {
    inclusive_scan(queue, Sum, values, sums)
}
