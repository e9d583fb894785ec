//! Causal attention that never stores its scores. A tile of queries walks over the keys, and keeps
//! for each query the greatest score so far, and sums that are scaled by it.

use xpu::prelude::*;

/// The numbers in each query, key and value.
pub const HEAD: usize = 128;
const QUERIES: PerDevice = PerDevice::with(256, |gpu| side(gpu.dynamic_shared_memory));
const KEYS: PerDevice = PerDevice::with(128, |gpu| side(gpu.dynamic_shared_memory));

fn side(shared_bytes: u32) -> u32 {
    if shared_bytes > 200_000 { 128 } else { 64 }
}

#[kernel]
fn attend(
    corner: Corner,
    q: Strided<bf16, 3>,
    k: Strided<bf16, 3>,
    v: Strided<bf16, 3>,
    scale: f32,
    out: &mut Tile<bf16, QUERIES, HEAD>,
) {
    let (head, first) = (corner.z(), corner.y());
    let queries = q.tile::<QUERIES, HEAD>([head, first, 0]);
    let mut top = Tile::<f32, QUERIES, 1>::splat(f32::NEG_INFINITY);
    let mut total = Tile::<f32, QUERIES, 1>::splat(0.0);
    let mut sums = Tile::<f32, QUERIES, HEAD>::splat(0.0);
    for key in (0..first + QUERIES).step_by(KEYS) {
        let keys = k.tile::<KEYS, HEAD>([head, key, 0]);
        let mut scores = queries.product(&keys.transposed());
        if key + KEYS > first {
            scores = scores.enumerate().map(|((row, column), score)| {
                if key + column <= first + row { score } else { f32::NEG_INFINITY }
            });
        }
        let new_top = top.zip(&scores.row_maxima()).map(|(top, score)| top.max(score * scale));
        let fade = top.zip(&new_top).map(|(old, new)| (old - new).exp2());
        let weights = scores.zip(&new_top).map(|(score, top)| (score * scale - top).exp2());
        let added = weights.row_sums();
        total = total.zip(&fade).zip(&added).map(|((total, fade), added)| total * fade + added);
        top = new_top;

        sums = sums.zip(&fade).map(|(sum, fade)| sum * fade);
        let values = v.tile::<KEYS, HEAD>([head, key, 0]);
        sums.add_product(&weights.map(|weight| weight as bf16), &values);
    }
    let share = total.map(|total| total.recip());
    *out = sums.zip(&share).map(|(sum, share)| (sum * share) as bf16);
}

/// Each token attends to itself and those before it. All four arrays are heads by tokens by [`HEAD`].
pub fn attention(
    queue: &Queue,
    [q, k, v]: [Strided<bf16, 3>; 3],
    out: &mut Buffer<bf16>,
) -> xpu::Result<()> {
    let [heads, tokens, _] = q.shape();
    let shapes = [q.shape(), k.shape(), v.shape()];
    if shapes != [[heads, tokens, HEAD]; 3] {
        return Err(xpu::Error::Invalid(format!("{shapes:?} must be equal, and end in {HEAD}")));
    }
    // Powers of two are cheaper than those of e.
    let scale = std::f32::consts::LOG2_E / (HEAD as f32).sqrt();
    attend::launch(queue, [HEAD, tokens, heads], q, k, v, scale, out)
}
