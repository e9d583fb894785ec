//! One level of all three planes in a launch. A group does a tile: each item lifts its columns in
//! registers, and the rows go through shared memory.
//!
//! `STEPS` is the number of lifting steps, which is also how far they reach: 2 for the 5/3 wavelet
//! and 4 for the 9/7. Both compute in `f32`, which holds the 5/3's integers exactly.

use xpu::prelude::*;

/// The pairs of columns in a tile of the forward transform. The outer `STEPS` pairs are only read.
pub const PAIRS: PerDevice = PerDevice::with(144, |it| it.max_group_size.min(128));
/// The columns in a tile of the inverse, with `MARGIN` on each side that it only reads.
pub const COLUMNS: PerDevice = PerDevice::with(528, |it| it.max_group_size.min(128));
pub const MARGIN: u32 = 4;
pub const ROWS: u32 = 16;
/// A column of a tile with its margins, from an even row to an even row.
const WINDOW: usize = 25;

const LIFTS: [f32; 4] = [-1.586_134_3, -0.052_980_118, 0.882_911_1, 0.443_506_87];
const SCALE: f32 = 1.230_174_1;
/// A sum with this keeps no fraction.
const ROUNDER: f32 = 12_582_912.0;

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
        // A little under half, rounded to the nearest. A GPU adds much faster than it truncates.
        ROUNDER - (0.499_996 * sum + ROUNDER)
    } else {
        (0.25 * sum + 0.5).trunc()
    }
}

/// A coefficient as it is stored. The 5/3's are whole, so their bits do without a cast's tests.
#[kernel_fn]
fn stored<T: Scalar, const STEPS: u32>(value: f32) -> T {
    if STEPS == 2 { (value + ROUNDER).to_bits() as i16 as T } else { value as T }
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

/// Stores a tile's part of one column of a band, which has `rows` more rows.
#[kernel_fn]
fn store_column<T: Scalar, const STEPS: u32>(
    band: &mut [T],
    at: u32,
    pitch: u32,
    rows: u32,
    value: impl Fn(u32) -> f32,
) {
    #[unroll]
    for row in 0..8 {
        if row < rows {
            band[at + row * pitch] = stored::<T, STEPS>(value(row));
        }
    }
}

/// Group `(plane + 3 * column, row)`. The samples' planes are `CHANNELS` apart if interleaved.
#[kernel(group_size = PAIRS)]
pub fn analyse<S: Scalar, T: Scalar, const STEPS: u32, const CHANNELS: u32>(
    group: Group,
    samples: &[S],
    low: &mut [T],
    coefficients: &mut [T],
    level: Level,
) {
    const LINE: u32 = PAIRS + 2;
    // The even columns and the odd ones, with a 0 at each end of a row.
    let mut lines = group.shared::<f32>(2 * ROWS * LINE);
    for line in group.items(0..2 * ROWS) {
        lines[line * LINE] = 0.0;
        lines[line * LINE + LINE - 1] = 0.0;
    }
    let (width, height) = (level.width, level.height);
    let (plane, top) = (group.x() % 3, group.y() * ROWS);
    let first = group.x() / 3 * (PAIRS - STEPS) - STEPS / 2;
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

    let mut given = group.per_item([0 as S; 2 * WINDOW]);
    for item in group.items() {
        let x = (2 * (first + item) as i32).min((width + STEPS) as i32);
        let columns = [mirrored(x, width), mirrored(x + 1, width)];
        #[unroll]
        for row in 0..25 {
            if row + STEPS >= MARGIN && row + 1 < MARGIN + ROWS + STEPS {
                given[row] = samples[rows[row] + CHANNELS * columns[0]];
                given[WINDOW + row] = samples[rows[row] + CHANNELS * columns[1]];
            }
        }
    }
    let mut values = group.per_item([0.0f32; 2 * ROWS]);
    #[unroll]
    for side in 0..2 {
        for _ in group.items() {
            let mut column = [0.0f32; WINDOW];
            #[unroll]
            for row in 0..25 {
                let sample = given[side * WINDOW + row] as f32;
                column[row] =
                    if CHANNELS == 1 { sample } else { sample * level.scale + level.offset };
            }
            lift::<STEPS, WINDOW>(&mut column, false);
            #[unroll]
            for row in 0..16 {
                values[side * ROWS + row] = column[row + MARGIN];
            }
        }
    }
    #[unroll]
    for step in 0..4 {
        if step < STEPS {
            // An odd column draws on the even one after it too, and an even one on the odd one before.
            let (read, changed) = (step % 2 * ROWS, ROWS - step % 2 * ROWS);
            for item in group.items() {
                #[unroll]
                for row in 0..16 {
                    lines[(read + row) * LINE + item + 1] = values[read + row];
                }
            }
            group.barrier();
            for item in group.items() {
                #[unroll]
                for row in 0..16 {
                    let beside = lines[(read + row) * LINE + item + 2 - step % 2 * 2];
                    values[changed + row] += lifting::<STEPS>(step, values[read + row] + beside);
                }
            }
        }
    }

    #[unroll]
    for band in 0..4 {
        let (x, y) = (band % 2, band / 2);
        let (columns, all_rows) = ((width + 1 - x) / 2, (height + 1 - y) / 2);
        let is_low = band == 0 && level.is_last == 0;
        let start =
            place(x, top + y, level) + plane * if is_low { columns * all_rows } else { level.area };
        let left = all_rows - top / 2;
        for item in group.items() {
            if item - STEPS / 2 >= PAIRS - STEPS || first + item >= columns {
                continue;
            }
            let value = |row: u32| values[x * ROWS + 2 * row + y] * gain::<STEPS>(x, y);
            if is_low {
                store_column::<T, STEPS>(low, start + first + item, columns, left, value);
            } else {
                store_column::<T, STEPS>(coefficients, start + first + item, columns, left, value);
            }
        }
    }
}

/// The inverse of `analyse`, whose items have one column each.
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
