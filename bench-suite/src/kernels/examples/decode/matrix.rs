//! Weights in `bf16` or in 4 bits, and their product with a vector.
//!
//! A row of the launch takes a band of eight rows of the matrix, which share each load of the vector.

use xpu::kernel::{prefetch, repack};
use xpu::prelude::*;
use xpu::{Result, View};

/// The items that share a band of a matrix that has few bands, and of one that has many. On the CPU
/// a single item has the lanes of a vector instead.
pub const FEW_BANDS: PerDevice = PerDevice::with(1, |it| it.max_group_size.min(256));
pub const MANY_BANDS: PerDevice = PerDevice::with(1, |it| it.max_group_size.min(128));
/// The items whose registers a GPU's compute unit has room for.
pub const RESIDENT: PerDevice = PerDevice::new(1, 1024);
const LANES: PerDevice = PerDevice::new(8, 1);
/// How much of the next matrix a launch asks a GPU to cache.
const AHEAD_BYTES: usize = 8 << 20;

/// Eight numbers of a vector.
#[kernel_struct(wide)]
pub struct Floats {
    pub at: [f32; 8],
}

/// Eight numbers in `bf16`, or 32 in 4 bits.
#[kernel_struct(wide)]
pub struct Block {
    words: [u32; 4],
}

#[kernel_fn]
pub fn widened(block: Block) -> [f32; 8] {
    let halves = repack::<Block, [bf16; 8]>(block);
    let mut floats = [0.0; 8];
    #[unroll]
    for k in 0..8 {
        floats[k] = halves[k] as f32;
    }
    floats
}

/// Taking the struct whole makes its load a wide one.
#[kernel_fn]
pub fn numbers(floats: Floats) -> [f32; 8] {
    floats.at
}

/// The sum of the first `LANES`.
#[kernel_fn]
pub fn sum_of_lanes(lanes: [f32; 8]) -> f32 {
    let [a, b, c, d, e, f, g, h] = lanes;
    if LANES == 1 { a } else { ((a + e) + (c + g)) + ((b + f) + (d + h)) }
}

#[kernel_fn]
pub fn add_products(lanes: [f32; 8], a: [f32; 8], b: [f32; 8]) -> [f32; 8] {
    let mut sums = lanes;
    #[unroll]
    for k in 0..8 {
        sums[k % LANES] += a[k] * b[k];
    }
    sums
}

/// A word's nibbles start at this bit and wrap around, so that two lie atop a float's fraction.
const FIRST_NIBBLE: u32 = 15;

/// Adds the products of `x` with the eight weights in `word`, each `scale * (nibble - 8)`.
#[kernel_fn]
fn add_nibbles(lanes: [f32; 8], word: u32, scale: f32, x: [f32; 8], bases: [f32; 2]) -> [f32; 8] {
    // Converting an integer is slow on a GPU. Putting its bits into a base, 256 or 16, adds it to that.
    // The sum that takes the bases away again is the same for all the rows.
    let mut products = [0.0f32; 8];
    #[unroll]
    for k in 0..8 {
        products[k % LANES] -= (bases[k % 2] + 8.0) * x[k];
    }
    #[unroll]
    for k in 0..8 {
        let bits = word.rotate_right(k / 2 * 8) & 15 << (FIRST_NIBBLE + k % 2 * 4);
        products[k % LANES] += f32::from_bits(bits | bases[k % 2].to_bits()) * x[k];
    }
    let mut sums = lanes;
    #[unroll]
    for k in 0..8 {
        if k < LANES {
            sums[k] += scale * products[k];
        }
    }
    sums
}

/// This row's band of a matrix, times the vector that has `length` eights.
#[kernel_fn]
pub fn band_times<const BITS: u32>(
    row: Row,
    weights: &[Block],
    scales: &[Block],
    length: u32,
    vector: impl Fn(u32) -> [f32; 8],
) -> [f32; 8] {
    let band = row.of(weights);
    let scales = row.of(scales);
    // As constants, NVIDIA's compiler would load them again for each weight.
    let bases = if LANES == 1 && weights.is_empty() { [0.0f32; 2] } else { [256.0, 16.0] };
    let mut totals = row.per_item([0.0f32; 8]);
    for item in row.items() {
        let mut sums = [[0.0f32; 8]; 8];
        for column in (item..length).step_by(row.size()) {
            let x = vector(column);
            if LANES > 1 {
                // A processor's own prefetching starts anew on each page. This takes the next band.
                prefetch(weights, (row.index() + 1) * band.len() + column * BITS / 2, BITS / 2);
            }
            if BITS == 16 {
                #[unroll]
                for r in 0..8 {
                    sums[r] = add_products(sums[r], widened(band[r * length + column]), x);
                }
            } else {
                let scale = widened(scales[column / 4]);
                let words = repack::<[Block; 2], [u32; 8]>([band[column], band[length + column]]);
                #[unroll]
                for r in 0..8 {
                    sums[r] = add_nibbles(sums[r], words[r], scale[r], x, bases);
                }
            }
        }
        #[unroll]
        for r in 0..8 {
            totals[r] = sum_of_lanes(sums[r]);
        }
    }
    row.sum(totals)
}

/// Asks for this row's share of `next`, which a later launch reads, so that a GPU's memory does not
/// idle between the two.
#[kernel_fn]
pub fn fetch_ahead(row: Row, next: &[Block]) {
    let share = next.len().div_ceil(row.count());
    for _ in row.items(0..(LANES == 1) as u32) {
        prefetch(next, row.index() * share, share);
    }
}

/// Gives each run of 32 weights the scale that takes the largest to -8.
#[kernel]
fn choose_scales(item: Item, weights: &[bf16], scale: &mut bf16) {
    let (r, run, band) = (item.x(), item.y(), item.z());
    let first = ((band * 8 + r) * item.height() + run) * 32;
    let mut largest = 0.0f32;
    for weight in &weights[first..first + 32] {
        largest = if (*weight as f32).abs() > largest.abs() { *weight as f32 } else { largest };
    }
    *scale = (largest / -8.0) as bf16;
}

/// A band becomes two lines of 16-byte blocks. Each block has a word for each of four rows.
#[kernel]
fn round_to_nibbles(item: Item, weights: &[Block], scales: &[bf16], word: &mut u32) {
    let (column, length, band) = (item.y(), item.height(), item.z() / 2);
    let r = item.z() % 2 * 4 + item.x();
    let scale = scales[(band * length + column) / 4 * 8 + r] as f32;
    let eight = widened(weights[(band * 8 + r) * length + column]);
    *word = 0;
    for k in 0..8u32 {
        let steps = if scale == 0.0 { 0.0 } else { (eight[k] / scale).round_ties_even() };
        *word |= ((steps + 8.0) as u32).min(15).rotate_left(FIRST_NIBBLE + 4 * k);
    }
}

/// A matrix of one shape for each layer.
pub struct Matrices<const BITS: u32> {
    pub weights: Buffer<Block>,
    pub scales: Buffer<Block>,
    pub bands: usize,
    /// The eights in a row.
    length: usize,
}

impl<const BITS: u32> Matrices<BITS> {
    /// Takes `layer(i)`, in row-major order, for each of so many `layers`.
    pub fn new(
        device: &Device,
        [layers, rows, columns]: [usize; 3],
        layer: impl Fn(usize) -> Result<Vec<bf16>>,
    ) -> Result<Self> {
        const { assert!(BITS == 16 || BITS == 4) };
        let (bands, length) = (rows / 8, columns / 8);
        let [weights_each, scales_each] = Self::blocks(bands, length);
        let mut weights = device.zeros::<Block>(layers * weights_each)?;
        let mut scales = device.zeros::<Block>(layers * scales_each)?;
        let queue = device.queue();
        for i in 0..layers {
            let own = weights.slice_mut(i * weights_each..(i + 1) * weights_each)?;
            if BITS == 16 {
                queue.copy(&layer(i)?, own.cast::<bf16>()?)?;
                continue;
            }
            let whole = device.upload(&layer(i)?)?;
            let mut scales = scales.slice_mut(i * scales_each..(i + 1) * scales_each)?.cast()?;
            choose_scales::launch(&queue, [8, length / 4, bands], &whole, &mut scales)?;
            let (whole, words) = (whole.view().cast()?, own.cast()?);
            round_to_nibbles::launch(&queue, [4, length, 2 * bands], whole, scales.view(), words)?;
        }
        Ok(Self { weights, scales, bands, length })
    }

    /// The blocks in a layer's weights, and in its scales.
    fn blocks(bands: usize, length: usize) -> [usize; 2] {
        let eights = bands * length;
        if BITS == 16 { [8 * eights, 0] } else { [2 * eights, eights / 4] }
    }

    /// The start of a layer's weights, for [`fetch_ahead`]. Past the last layer there are none.
    pub fn start_of(&self, layer: usize) -> Result<View<'_, Block>> {
        let [each, _] = Self::blocks(self.bands, self.length);
        let count = each.min(AHEAD_BYTES / size_of::<Block>());
        let [start, end] = [0, count].map(|it| (layer * each + it).min(self.weights.len()));
        self.weights.slice(start..end)
    }

    /// A layer's weights and scales.
    pub fn of(&self, layer: usize) -> Result<(View<'_, Block>, View<'_, Block>)> {
        let [weights, scales] =
            Self::blocks(self.bands, self.length).map(|it| layer * it..(layer + 1) * it);
        Ok((self.weights.slice(weights)?, self.scales.slice(scales)?))
    }
}
