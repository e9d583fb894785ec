//! A layer is five launches. Each normalisation, rotation, activation and residual sum is part of the
//! product beside it.
//!
//! A layer's cache has a line for each eight numbers of its keys, and then of its values. A line has
//! those of every position, so that neighbouring items read neighbouring memory.

use xpu::kernel::repack;
use xpu::prelude::*;

use super::HEAD;
use super::matrix::{
    Block, FEW_BANDS, Floats, MANY_BANDS, RESIDENT, add_products, band_times, fetch_ahead, numbers,
    sum_of_lanes, widened,
};

/// The eights in a head.
const EIGHTS: usize = HEAD / 8;
/// How many of them a row of `attend` sums. A GPU needs more rows than there are heads.
pub const PIECE: PerDevice = PerDevice::new(EIGHTS as u32, 2);
const POSITIONS: PerDevice = PerDevice::with(1, |it| it.max_group_size.min(512));

/// What changes from one replay to the next.
#[kernel_struct]
pub struct Cursor {
    pub token: u32,
    pub position: u32,
}

#[kernel_struct]
pub struct Shape {
    pub heads: u32,
    pub key_heads: u32,
    pub capacity: u32,
    pub epsilon: f32,
}

#[kernel]
pub fn embed(item: Item, table: &[Block], cursor: &[Cursor], hidden: &mut Floats) {
    *hidden = Floats { at: widened(table[cursor[0].token * item.count() + item.index()]) };
}

/// The band times `x` over its root mean square, with a gain for each number.
#[kernel_fn]
fn band_times_normalised<const BITS: u32>(
    row: Row,
    weights: &[Block],
    scales: &[Block],
    gains: &[Block],
    x: &[Floats],
    epsilon: f32,
) -> [f32; 8] {
    let mut products = band_times::<BITS>(row, weights, scales, x.len(), |column| {
        let mut eight = numbers(x[column]);
        let gain = widened(gains[column]);
        #[unroll]
        for k in 0..8 {
            eight[k] *= gain[k];
        }
        eight
    });
    let mut squares = row.per_item(0.0f32);
    for item in row.items() {
        let mut lanes = [0.0f32; 8];
        for column in (item..x.len()).step_by(row.size()) {
            let eight = numbers(x[column]);
            lanes = add_products(lanes, eight, eight);
        }
        squares = sum_of_lanes(lanes);
    }
    let factor = (row.sum(squares) / (8 * x.len()) as f32 + epsilon).sqrt().recip();
    #[unroll]
    for r in 0..8 {
        products[r] *= factor;
    }
    products
}

/// An index that is not a constant would move the array out of a GPU's registers.
#[kernel_fn]
fn pair_of(eight: [f32; 8], pair: u32) -> [f32; 2] {
    let [a, b, c, d, e, f, g, h] = eight;
    match pair {
        0 => [a, b],
        1 => [c, d],
        2 => [e, f],
        _ => [g, h],
    }
}

/// Makes the queries, keys and values, turns each pair of the first two by the position, and caches
/// the last two.
#[kernel(group_size = FEW_BANDS, resident_groups = RESIDENT / FEW_BANDS)]
#[allow(clippy::too_many_arguments)]
pub fn project<const BITS: u32>(
    row: Row,
    weights: &[Block],
    scales: &[Block],
    gains: &[Block],
    hidden: &[Floats],
    frequencies: &[Floats],
    cursor: &[Cursor],
    shape: Shape,
    cache: &[Atomic<u32>],
    projected: &mut [[f32; 2]],
) {
    let position = cursor[0].position;
    let head = row.index() / EIGHTS;
    let frequencies = numbers(frequencies[row.index() % EIGHTS]);
    let products =
        band_times_normalised::<BITS>(row, weights, scales, gains, hidden, shape.epsilon);
    for pair in row.items(0..4) {
        let [frequency, _] = pair_of(frequencies, pair);
        let is_turned = head < shape.heads + shape.key_heads;
        let (sin, cos) = (if is_turned { position as f32 * frequency } else { 0.0 }).sin_cos();
        let [x, y] = pair_of(products, pair);
        let turned = [x * cos - y * sin, y * cos + x * sin];
        projected[pair] = turned;
        if head >= shape.heads {
            let place = (row.index() - shape.heads * EIGHTS) * shape.capacity + position;
            let word = repack::<[bf16; 2], u32>([turned[0] as bf16, turned[1] as bf16]);
            cache[4 * place + pair].atomic_store(word);
        }
    }
}

/// The launch has a row for each piece of each head. An item keeps a running softmax of its positions.
#[kernel(group_size = POSITIONS, resident_groups = 1)]
pub fn attend(
    row: Row,
    projected: &[Floats],
    cache: &[Block],
    cursor: &[Cursor],
    shape: Shape,
    next: &[Block],
    later: &[Block],
    attended: &mut [Floats],
) {
    fetch_ahead(row, next);
    fetch_ahead(row, later);
    let head = row.y();
    let keys = head / (shape.heads / shape.key_heads) * EIGHTS;
    let values = keys + shape.key_heads * EIGHTS + row.x() * PIECE;
    let mut top = row.per_item(f32::MIN);
    let mut total = row.per_item(0.0f32);
    let mut sums = row.per_item([0.0f32; 8 * PIECE]);
    for position in row.items(0..cursor[0].position + 1) {
        let mut lanes = [0.0f32; 8];
        #[unroll]
        for eight in 0..EIGHTS {
            let key = widened(cache[(keys + eight) * shape.capacity + position]);
            lanes = add_products(lanes, key, numbers(projected[head * EIGHTS + eight]));
        }
        let score = sum_of_lanes(lanes) * (HEAD as f32).sqrt().recip();
        let lesser = (-(score - top).abs()).exp();
        let (kept, weight) = if score > top { (lesser, 1.0) } else { (1.0, lesser) };
        top = top.max(score);
        total = total * kept + weight;
        #[unroll]
        for eight in 0..PIECE {
            let value = widened(cache[(values + eight) * shape.capacity + position]);
            #[unroll]
            for k in 0..8 {
                sums[8 * eight + k] = sums[8 * eight + k] * kept + weight * value[k];
            }
        }
    }
    let highest = row.max(top);
    for _ in row.items() {
        let kept = (top - highest).exp();
        total *= kept;
        #[unroll]
        for k in 0..8 * PIECE {
            sums[k] *= kept;
        }
    }
    let factor = row.sum(total).recip();
    let sums = row.sum(sums);
    for i in row.items(0..PIECE) {
        let mut at = [0.0f32; 8];
        #[unroll]
        for k in 0..8 * PIECE {
            at[k % 8] = if k / 8 == i { sums[k] * factor } else { at[k % 8] };
        }
        attended[i] = Floats { at };
    }
}

/// Adds a matrix times `x` to `hidden`.
#[kernel(group_size = FEW_BANDS, resident_groups = RESIDENT / FEW_BANDS)]
pub fn accumulate<const BITS: u32>(
    row: Row,
    weights: &[Block],
    scales: &[Block],
    x: &[Floats],
    next: &[Block],
    hidden: &mut Floats,
) {
    let mut at = numbers(*hidden);
    let products = band_times::<BITS>(row, weights, scales, x.len(), |column| numbers(x[column]));
    fetch_ahead(row, next);
    #[unroll]
    for r in 0..8 {
        at[r] += products[r];
    }
    *hidden = Floats { at };
}

/// The matrix has each row of the gate before the row that it gates.
#[kernel(group_size = MANY_BANDS, resident_groups = RESIDENT / MANY_BANDS)]
pub fn gate<const BITS: u32>(
    row: Row,
    weights: &[Block],
    scales: &[Block],
    gains: &[Block],
    hidden: &[Floats],
    shape: Shape,
    next: &[Block],
    inner: &mut [f32],
) {
    let products =
        band_times_normalised::<BITS>(row, weights, scales, gains, hidden, shape.epsilon);
    fetch_ahead(row, next);
    for pair in row.items(0..4) {
        let [gate, value] = pair_of(products, pair);
        inner[pair] = gate / (1.0 + (-gate).exp()) * value;
    }
}

#[kernel(group_size = MANY_BANDS, resident_groups = RESIDENT / MANY_BANDS)]
pub fn score<const BITS: u32>(
    row: Row,
    weights: &[Block],
    scales: &[Block],
    gains: &[Block],
    hidden: &[Floats],
    shape: Shape,
    logits: &mut Floats,
) {
    let at = band_times_normalised::<BITS>(row, weights, scales, gains, hidden, shape.epsilon);
    *logits = Floats { at };
}
