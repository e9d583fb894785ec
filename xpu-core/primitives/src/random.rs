//! Counter-based random numbers: each is a function of a seed and of its place alone.

use xpu_core::kernel::{Group, PerDevice, Scalar};
use xpu_core::{Queue, Result, ViewMut, kernel, kernel_fn};

/// Philox4x32-10 of Salmon and others: four random words for each `counter` under each `seed`.
///
/// Kernels call it to draw numbers of their own, with the item and the step in the counter.
#[kernel_fn]
pub fn philox(counter: [u32; 4], seed: u64) -> [u32; 4] {
    let mut words = counter;
    let mut key = [seed as u32, (seed >> 32) as u32];
    #[unroll]
    for _ in 0..10 {
        let first = words[0] as u64 * 0xD251_1F53;
        let second = words[2] as u64 * 0xCD9E_8D57;
        words = [
            (second >> 32) as u32 ^ words[1] ^ key[0],
            second as u32,
            (first >> 32) as u32 ^ words[3] ^ key[1],
            first as u32,
        ];
        key = [key[0] + 0x9E37_79B9, key[1] + 0xBB67_AE85];
    }
    words
}

/// One of the 2²⁴ multiples of 2⁻²⁴ below 1, from a random word.
#[kernel_fn]
pub fn unit_interval(word: u32) -> f32 {
    (word >> 8) as f32 * (f32::EPSILON / 2.0)
}

/// Two standard normal numbers from two random words, by Box and Muller's method.
#[kernel_fn]
pub fn normal_pair(first: u32, second: u32) -> [f32; 2] {
    // All 32 bits count near zero, so that the tails reach 6.7.
    let share = (first as f32 + 0.5) * (1.0 / 4_294_967_296.0);
    let radius = (-2.0 * share.ln()).max(0.0).sqrt();
    let angle = (unit_interval(second) - 0.5) * std::f32::consts::TAU;
    [radius * angle.cos(), radius * angle.sin()]
}

const BITS: u32 = 0;
const UNIFORM: u32 = 1;
const NORMAL: u32 = 2;

/// The counters that a group takes.
const TILE: PerDevice = PerDevice::new(4096, 1024);

#[kernel_fn]
fn draw<T: Scalar, const LAW: u32>(counter: u32, seed: u64, stream: u64) -> [T; 4] {
    let words = philox([counter, 0, stream as u32, (stream >> 32) as u32], seed);
    if LAW == BITS {
        return [words[0] as T, words[1] as T, words[2] as T, words[3] as T];
    }
    let [a, b] = if LAW == NORMAL {
        normal_pair(words[0], words[1])
    } else {
        [unit_interval(words[0]), unit_interval(words[1])]
    };
    let [c, d] = if LAW == NORMAL {
        normal_pair(words[2], words[3])
    } else {
        [unit_interval(words[2]), unit_interval(words[3])]
    };
    [a as T, b as T, c as T, d as T]
}

#[kernel]
fn fill_random<T: Scalar, const LAW: u32>(group: Group, values: &mut [T], seed: u64, stream: u64) {
    let whole = values.len() / 4;
    let first = group.index() * TILE;
    for counter in group.items(first..whole.min(first + TILE)) {
        let numbers = draw::<T, LAW>(counter, seed, stream);
        #[unroll]
        for k in 0..4 {
            values[4 * counter + k] = numbers[k];
        }
    }
    if group.index() == 0 {
        for i in group.items(4 * whole..values.len()) {
            let numbers = draw::<T, LAW>(whole, seed, stream);
            values[i] = numbers[i % 4];
        }
    }
}

/// A source of random numbers, which fills buffers.
///
/// Each fill takes the next of the seed's 2⁶⁴ streams. An element depends only on the seed, the
/// stream and its index, so it is the same on every device, and a shorter fill is the start of a
/// longer one. A fill that is recorded in a sequence gives the same numbers at each replay.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Random {
    /// Chooses all the streams.
    pub seed: u64,
    /// The stream of the next fill.
    pub stream: u64,
}

impl Random {
    /// A source at its first stream.
    pub fn new(seed: u64) -> Self {
        Self { seed, stream: 0 }
    }

    /// Fills `values` with random bits.
    pub fn bits<'a>(&mut self, queue: &Queue, values: impl Into<ViewMut<'a, u32>>) -> Result<()> {
        self.fill::<_, BITS>(queue, values.into())
    }

    /// Fills `values` with numbers from 0 up to, but not including, 1.
    pub fn uniform<'a>(
        &mut self,
        queue: &Queue,
        values: impl Into<ViewMut<'a, f32>>,
    ) -> Result<()> {
        self.fill::<_, UNIFORM>(queue, values.into())
    }

    /// Fills `values` with standard normal numbers. These pass through the device's logarithm, sine
    /// and cosine, so devices differ in their last bits.
    pub fn normal<'a>(&mut self, queue: &Queue, values: impl Into<ViewMut<'a, f32>>) -> Result<()> {
        self.fill::<_, NORMAL>(queue, values.into())
    }

    fn fill<T: Scalar, const LAW: u32>(
        &mut self,
        queue: &Queue,
        values: ViewMut<'_, T>,
    ) -> Result<()> {
        let groups = values.len().div_ceil(4 * TILE.on(queue.device()) as usize);
        // SAFETY: each counter has four elements of its own, and the first group takes the rest.
        unsafe { fill_random::launch::<T, LAW>(queue, groups, values, self.seed, self.stream)? };
        self.stream = self.stream.wrapping_add(1);
        Ok(())
    }
}
