//! One level of all three planes in a launch. A group does a tile: each item lifts a column in its
//! registers, and the rows go through shared memory.
//!
//! `STEPS` is the number of lifting steps, which is also how far they reach: 2 for the 5/3 wavelet
//! and 4 for the 9/7. Both compute in `f32`, which holds the 5/3's integers exactly.

use xpu::kernel::{Group, PerDevice, Scalar};
use xpu::{kernel, kernel_fn, kernel_struct};

/// The columns of a tile, with `MARGIN` on each side that it only reads.
pub const COLUMNS: PerDevice = PerDevice::with(528, |it| it.max_group_size.min(128));
pub const MARGIN: u32 = 4;
pub const ROWS: u32 = 16;
/// A column of a tile with its margins, from an even row to an even row.
const WINDOW: usize = 25;

const LIFTS: [f32; 4] = [-1.586_134_3, -0.052_980_118, 0.882_911_1, 0.443_506_87];
const SCALE: f32 = 1.230_174_1;

#[kernel_struct]
pub struct Level {
    pub width: u32,
    pub height: u32,
    /// The distance between the planes of the coefficients.
    pub area: u32,
    /// Samples are `value * scale + offset`.
    pub scale: f32,
    pub offset: f32,
    /// Whether the low band is among the coefficients rather than in a buffer of its own.
    pub is_last: u32,
}

/// Reflects a position about the ends, without repeating them. The length is at least 2.
#[kernel_fn]
fn mirrored(position: i32, length: u32) -> u32 {
    let mut position = position.abs();
    while position >= length as i32 {
        position = (2 * length as i32 - 2 - position).abs();
    }
    position as u32
}

/// Where the coefficient of an interleaved position lies in its plane.
#[kernel_fn]
fn place(x: u32, y: u32, level: Level) -> u32 {
    let (low_x, low_y) = ((level.width + 1) / 2, (level.height + 1) / 2);
    let (above, rows) =
        if y & 1 == 0 { (0, low_y) } else { (level.width * low_y, level.height / 2) };
    let (before, columns) = if x & 1 == 0 { (0, low_x) } else { (low_x * rows, level.width / 2) };
    above + before + y / 2 * columns + x / 2
}

#[kernel_fn]
fn lifting<const STEPS: u32>(step: u32, sum: f32) -> f32 {
    if STEPS == 4 {
        LIFTS[step] * sum
    } else if step == 0 {
        -(0.5 * sum).trunc()
    } else {
        (0.25 * sum + 0.5).trunc()
    }
}

/// Lifts a window that starts at an even position. Only what lies `STEPS` from its ends is right,
/// and the compiler drops the work for whatever the caller does not read.
#[kernel_fn]
fn lift<const STEPS: u32, const N: usize>(values: &mut [f32; N], is_inverse: bool) {
    #[unroll]
    for turn in 0..4 {
        if turn < STEPS {
            let step = if is_inverse { STEPS - 1 - turn } else { turn };
            #[unroll]
            for pair in 0..12 {
                let at = 2 * pair + 1 + step % 2;
                if at + 1 < N {
                    let change = lifting::<STEPS>(step, values[at - 1] + values[at + 1]);
                    values[at] += if is_inverse { -change } else { change };
                }
            }
        }
    }
}

/// What the 9/7 multiplies a coefficient by, for being odd or even along each axis.
#[kernel_fn]
fn gain<const STEPS: u32>(x: u32, y: u32) -> f32 {
    match (x & 1) + (y & 1) {
        0 if STEPS == 4 => 1.0 / (SCALE * SCALE),
        2 if STEPS == 4 => SCALE * SCALE,
        _ => 1.0f32,
    }
}

/// Group `(plane + 3 * column, row)`. The samples' planes are `CHANNELS` apart if interleaved.
#[kernel(group_size = COLUMNS)]
pub fn analyse<S: Scalar, T: Scalar, const STEPS: u32, const CHANNELS: u32>(
    group: Group,
    samples: &[S],
    low: &mut [T],
    coefficients: &mut [T],
    level: Level,
) {
    let mut tile = group.shared::<f32>(ROWS * COLUMNS);
    let (width, height) = (level.width, level.height);
    let (plane, top) = (group.x() % 3, group.y() * ROWS);
    let left = group.x() / 3 * (COLUMNS - 2 * MARGIN);
    let right = width.min(left + COLUMNS - 2 * MARGIN);
    let origin = if CHANNELS == 1 { plane * width * height } else { plane };
    let mut rows = [0u32; WINDOW];
    #[unroll]
    for row in 0..25 {
        rows[row] = origin + (top + row - MARGIN) * width * CHANNELS;
    }
    if top < MARGIN || top + WINDOW - MARGIN > height {
        #[unroll]
        for row in 0..25 {
            rows[row] = origin + mirrored((top + row - MARGIN) as i32, height) * width * CHANNELS;
        }
    }
    let first = left.saturating_sub(MARGIN);
    for x in group.items(first..width.min(right + MARGIN)) {
        let mut column = [0.0f32; WINDOW];
        #[unroll]
        for row in 0..25 {
            column[row] = samples[rows[row] + CHANNELS * x] as f32 * level.scale + level.offset;
        }
        lift::<STEPS, WINDOW>(&mut column, false);
        #[unroll]
        for row in 0..16 {
            tile[row * COLUMNS + x + MARGIN - left] = column[row + MARGIN];
        }
    }
    group.barrier();
    if left == 0 || right + MARGIN > width {
        for (row, side) in group.tile(0..ROWS, 0..2 * MARGIN) {
            let x = if side < MARGIN { left + side - MARGIN } else { right + side - MARGIN };
            if x >= width {
                let line = row * COLUMNS + MARGIN - left;
                tile[line + x] = tile[line + mirrored(x as i32, width)];
            }
        }
        group.barrier();
    }
    for (parity, pair) in group.tile(0..2, 0..COLUMNS / 2) {
        let (x, y) = (left + 2 * pair, top + parity);
        if x >= right {
            continue;
        }
        let is_low = parity == 0 && level.is_last == 0;
        let (low_x, high_x, column) = ((width + 1) / 2, width / 2, left / 2 + pair);
        let even_at = place(0, y, level)
            + column
            + plane * if is_low { low_x * ((height + 1) / 2) } else { level.area };
        let odd_at = place(1, y, level) + column + plane * level.area;
        #[unroll]
        for row in 0..8 {
            let mut line = [0.0f32; 9];
            #[unroll]
            for at in 0..9 {
                line[at] = tile[(2 * row + parity) * COLUMNS + 2 * pair + at];
            }
            lift::<STEPS, 9>(&mut line, false);
            let (even, odd) = (line[4] * gain::<STEPS>(0, y), line[5] * gain::<STEPS>(1, y));
            if y + 2 * row < height {
                if is_low {
                    low[even_at + row * low_x] = even as T;
                } else {
                    coefficients[even_at + row * low_x] = even as T;
                }
                if x + 1 < right {
                    coefficients[odd_at + row * high_x] = odd as T;
                }
            }
        }
    }
}

/// The inverse of `analyse`, with the same groups.
#[kernel(group_size = COLUMNS)]
pub fn synthesise<S: Scalar, T: Scalar, const STEPS: u32, const CHANNELS: u32>(
    group: Group,
    samples: &mut [S],
    low: &[T],
    coefficients: &[T],
    level: Level,
) {
    let mut tile = group.shared::<f32>(WINDOW * COLUMNS);
    let mut lines = group.shared::<f32>(WINDOW * COLUMNS);
    let (width, height) = (level.width, level.height);
    let (plane, top) = (group.x() % 3, group.y() * ROWS);
    let left = group.x() / 3 * (COLUMNS - 2 * MARGIN);
    let count = (COLUMNS - 2 * MARGIN).min(width - left);
    let pairs = count.div_ceil(2);
    for row in 0..WINDOW {
        let y = mirrored((top + row - MARGIN) as i32, height);
        for column in group.items(0..2 * pairs + 2 * MARGIN) {
            let x = mirrored((left + column - MARGIN) as i32, width);
            let value = if (x | y) & 1 == 0 && level.is_last == 0 {
                low[plane * ((width + 1) / 2) * ((height + 1) / 2) + place(x, y, level)]
            } else {
                coefficients[plane * level.area + place(x, y, level)]
            };
            lines[row * COLUMNS + column] = value as f32 * gain::<STEPS>(x + 1, y + 1);
        }
    }
    group.barrier();
    for (row, pair) in group.tile(0..WINDOW, 0..pairs) {
        let mut line = [0.0f32; 11];
        #[unroll]
        for at in 0..10 {
            line[at] = lines[row * COLUMNS + 2 * pair + at];
        }
        lift::<STEPS, 11>(&mut line, true);
        tile[row * COLUMNS + 2 * pair] = line[4];
        tile[row * COLUMNS + 2 * pair + 1] = line[5];
    }
    group.barrier();
    let origin = if CHANNELS == 1 { plane * width * height } else { plane };
    for x in group.items(0..count) {
        let mut column = [0.0f32; WINDOW];
        #[unroll]
        for row in 0..25 {
            column[row] = tile[row * COLUMNS + x];
        }
        lift::<STEPS, WINDOW>(&mut column, true);
        #[unroll]
        for row in 0..16 {
            if top + row < height {
                let value = column[row + MARGIN] * level.scale + level.offset;
                samples[origin + ((top + row) * width + left + x) * CHANNELS] = value as S;
            }
        }
    }
}
