use xpu::prelude::*;

/// The largest template's radius, and the most shifts along each axis.
pub const MOST_RADIUS: u32 = 25;
pub const MOST_MOVES: u32 = 16;
/// Frames after which the template is renewed.
const RENEWAL: u32 = 10;
const SIDE: u32 = 2 * MOST_RADIUS + 1;

/// The shifts that are scored together. An item has one of those across, and all of those down.
const ACROSS: PerDevice = PerDevice::new(16, 10);
const DOWN: u32 = 10;
/// Sets of items that share the template's columns.
const PARTS: PerDevice = PerDevice::with(1, |it| {
    if it.shared_memory >= 48 << 10 && it.max_group_size >= 512 { 32 } else { 1 }
});
/// The pixels that those shifts cover.
const WIDTH: PerDevice = PerDevice::new(SIDE + 15, SIDE + 9);
const HEIGHT: u32 = SIDE + DOWN - 1;

#[kernel_struct]
pub struct Setup {
    pub width: u32,
    pub height: u32,
    pub frames: u32,
    pub radius: i32,
    pub search: i32,
    pub moves: i32,
    /// The old template's share in a renewed one.
    pub memory: f32,
}

/// A pixel, counted from 1, or 0 outside the frame.
#[kernel_fn]
fn pixel(video: &[u8], setup: Setup, frame: u32, row: i32, column: i32) -> f32 {
    let (y, x) = ((row - 1) as u32, (column - 1) as u32);
    if y < setup.height && x < setup.width {
        video[(frame * setup.height + y) * setup.width + x] as f32
    } else {
        0.0
    }
}

/// For each part and shift, the window's product with some of the template's columns.
#[kernel_fn]
fn correlate(group: Group, window: &[f32], template: &[f32], side: u32, products: &mut [f32]) {
    let mut sums = group.per_item([0.0f32; DOWN]);
    for first in (0..side).step_by(PARTS) {
        for top in (0..side).step_by(17) {
            for item in group.items() {
                let x = first + item / ACROSS;
                if x >= side {
                    continue;
                }
                // Each pixel is loaded once for all the shifts down.
                let mut column = [0.0f32; 26];
                #[unroll]
                for y in 0..26 {
                    column[y] = window[(top + y) * WIDTH + x + item % ACROSS];
                }
                #[unroll]
                for y in 0..17 {
                    let weight = template[(top + y) * SIDE + x];
                    #[unroll]
                    for down in 0..10 {
                        sums[down] += weight * column[y + down];
                    }
                }
            }
        }
    }
    for down in 0..DOWN {
        for item in group.items() {
            products[(item / ACROSS * DOWN + down) * ACROSS + item % ACROSS] = sums[down];
        }
    }
}

/// For each shift down and each of the window's columns, the sum of `side` pixels and of their squares.
#[kernel_fn]
fn sum_columns(group: Group, window: &[f32], side: u32, sums: &mut [f32], squares: &mut [f32]) {
    for x in group.items(0..WIDTH) {
        let (mut sum, mut square) = (0.0f32, 0.0f32);
        #[unroll]
        for y in 0..51 {
            let value = if y < side { window[y * WIDTH + x] } else { 0.0 };
            sum += value;
            square += value * value;
        }
        #[unroll]
        for down in 0..10 {
            sums[down * WIDTH + x] = sum;
            squares[down * WIDTH + x] = square;
            let leaving = window[down * WIDTH + x];
            let entering = window[(down + side).min(HEIGHT - 1) * WIDTH + x];
            sum += entering - leaving;
            square += entering * entering - leaving * leaving;
        }
    }
}

/// The best of the shifts from `first` on, as the bits of its fit above its number, inverted, or 0.
#[kernel_fn]
fn best_shift(
    group: Group,
    window: &[f32],
    template: &[f32],
    setup: Setup,
    first: [u32; 2],
) -> u64 {
    let side = (2 * setup.radius + 1) as u32;
    let mut products = group.shared::<f32>(PARTS * DOWN * ACROSS);
    let mut sums = group.shared::<f32>(DOWN * WIDTH);
    let mut squares = group.shared::<f32>(DOWN * WIDTH);
    correlate(group, window, template, side, &mut products);
    sum_columns(group, window, side, &mut sums, &mut squares);
    group.barrier();

    let mut best = group.per_item(0u64);
    for top in (0..DOWN).step_by(PARTS) {
        for item in group.items() {
            let (down, across) = (top + item / ACROSS, item % ACROSS);
            if down >= DOWN {
                continue;
            }
            let (mut product, mut sum, mut square) = (0.0f32, 0.0f32, 0.0f32);
            for part in 0..PARTS {
                product += products[(part * DOWN + down) * ACROSS + across];
            }
            #[unroll]
            for x in 0..51 {
                sum += if x < side { sums[down * WIDTH + across + x] } else { 0.0 };
                square += if x < side { squares[down * WIDTH + across + x] } else { 0.0 };
            }
            let spread = square - sum * sum / (side * side) as f32;
            // The template's own spread is the same for every shift, so it is left out.
            let fit = product / spread.sqrt();
            let (y, x) = (first[0] + down, first[1] + across);
            if y.max(x) < setup.moves as u32 && spread > 1e-5 * square && fit > 0.0 {
                best = best.max((fit.to_bits() as u64) << 32 | !(x * MOST_MOVES + y) as u64);
            }
        }
    }
    group.max(best)
}

/// Follows one point through all the frames, by the normalised correlation of its template.
#[kernel(group_size = PARTS * ACROSS)]
pub fn track(
    group: Group,
    video: &[u8],
    starts: &[[i32; 2]],
    rows: &mut [i32],
    columns: &mut [i32],
    setup: Setup,
) {
    let (side, moves) = ((2 * setup.radius + 1) as u32, setup.moves as u32);
    // Less its mean, and with zeros beyond its side.
    let mut template = group.shared::<f32>(SIDE * SIDE);
    // Less 128, so that sums of squares keep their precision.
    let mut window = group.shared::<f32>(HEIGHT * WIDTH);
    let [mut row, mut column] = starts[group.index()];
    let mut anchor = [row, column];
    let mut mean = 0.0;

    for frame in 0..setup.frames {
        let first = [row - setup.moves / 2, column - setup.moves / 2];
        let mut best = 0u64;
        for down in (0..if frame > 0 { moves } else { 0 }).step_by(DOWN) {
            for across in (0..moves).step_by(ACROSS) {
                let top = first[0] - setup.radius + down as i32;
                let left = first[1] - setup.radius + across as i32;
                for (y, x) in group.tile(0..HEIGHT, 0..WIDTH) {
                    let at = [top + y as i32, left + x as i32];
                    let reach = (at[0] - anchor[0]).abs().max((at[1] - anchor[1]).abs());
                    let seen = pixel(video, setup, frame, at[0], at[1]);
                    window[y * WIDTH + x] = if reach <= setup.search { seen } else { 0.0 } - 128.0;
                }
                group.barrier();
                best = best.max(best_shift(group, &window, &template, setup, [down, across]));
            }
        }
        if best > 0 {
            row = first[0] + (!best as u32 % MOST_MOVES) as i32;
            column = first[1] + (!best as u32 / MOST_MOVES) as i32;
        }
        for _ in group.items(0..1) {
            rows[group.index() * setup.frames + frame] = row;
            columns[group.index() * setup.frames + frame] = column;
        }

        if frame % RENEWAL == 0 {
            anchor = [row, column];
            let mut sum = group.per_item(0.0f32);
            for i in group.items(0..SIDE * SIDE) {
                let (y, x) = ((i / SIDE) as i32 - setup.radius, (i % SIDE) as i32 - setup.radius);
                let seen = pixel(video, setup, frame, row + y, column + x);
                let kept =
                    if frame == 0 { 0.0 } else { setup.memory * (template[i] + mean - seen) };
                template[i] = if y.max(x) <= setup.radius { seen + kept } else { 0.0 };
                sum += template[i];
            }
            mean = group.sum(sum) / (side * side) as f32;
            for i in group.items(0..SIDE * SIDE) {
                template[i] -= if (i / SIDE).max(i % SIDE) < side { mean } else { 0.0 };
            }
        }
    }
}
