//! Following a cell: diffuse the edges around it into a field, then let a ring of rays settle there.

use std::f32::consts::TAU;

use xpu::prelude::*;

pub const RAYS: u32 = 20;
pub const RADIUS: f32 = 10.0;

/// The window is at most 81 x 41, and has a border that repeats its edges.
const PITCH: u32 = 83;
const ROWS: u32 = 41;
const ITEMS: PerDevice =
    PerDevice::with(128, |it| if it.max_group_size >= 1024 { 512 } else { 64 });
/// Where there are enough items, bands of rows share them, and an item's pixels lie one below the
/// other, which saves it most of its loads. Elsewhere they lie a group's size apart.
const BANDS: PerDevice = PerDevice::with(0, |it| ITEMS.given(it) / PITCH);
const RUNS: PerDevice = PerDevice::with((ROWS * PITCH).div_ceil(128), |it| match BANDS.given(it) {
    0 => (ROWS * PITCH).div_ceil(ITEMS.given(it)),
    bands => ROWS.div_ceil(bands),
});
/// Items whose changes are added up before they go through shared memory.
const LANES: PerDevice = PerDevice::new(128, 32);

/// An item's `run`th pixel, counted from the window's first.
#[kernel_fn]
fn pixel(item: u32, run: u32) -> u32 {
    if BANDS == 0 { run * ITEMS + item } else { (item / PITCH * RUNS + run) * PITCH + item % PITCH }
}

#[kernel_struct]
pub struct Setup {
    pub width: u32,
    pub height: u32,
    pub frames: u32,
    pub iterations: u32,
}

/// The gradient of `field` at a pixel of a `size` window: central, and one-sided at the edges.
#[kernel_fn]
fn slope(field: &[f32], size: [u32; 2], x: u32, y: u32) -> [f32; 2] {
    let at = (y + 1) * PITCH + x + 1;
    let across = if x == 0 || x == size[0] - 1 { 1.0 } else { 0.5 };
    let down = if y == 0 || y == size[1] - 1 { 1.0 } else { 0.5 };
    [across * (field[at + 1] - field[at - 1]), down * (field[at + PITCH] - field[at - PITCH])]
}

/// The field and its unit gradient, between pixels.
#[kernel_fn]
fn sample(field: &[f32], size: [u32; 2], x: f32, y: f32) -> [f32; 3] {
    let (left, top) = ((x as u32).min(size[0] - 2), (y as u32).min(size[1] - 2));
    let mut sums = [0.0; 3];
    #[unroll]
    for corner in 0..4 {
        let (column, row) = (left + corner % 2, top + corner / 2);
        let weight = (1.0 - (x - column as f32).abs()) * (1.0 - (y - row as f32).abs());
        let [dx, dy] = slope(field, size, column, row);
        let scale = weight / (dx * dx + dy * dy).sqrt().max(1e-30);
        sums = [
            sums[0] + weight * field[(row + 1) * PITCH + column + 1],
            sums[1] + scale * dx,
            sums[2] + scale * dy,
        ];
    }
    sums
}

/// Copies the window's edge to the `i`th cell of its border.
#[kernel_fn]
fn repeat_edge(field: &mut [f32], size: [u32; 2], i: u32) {
    let [width, height] = size;
    let (x, y) = if i / 2 < width + 2 {
        (i / 2, i % 2 * (height + 1))
    } else {
        (i % 2 * (width + 1), i / 2 - width - 1)
    };
    field[y * PITCH + x] = field[y.clamp(1, height) * PITCH + x.clamp(1, width)];
}

/// Follows one cell through all the frames, from its place in frame 0.
#[kernel(group_size = ITEMS)]
pub fn track(
    group: Group,
    video: &[u8],
    starts: &[[f32; 2]],
    xs: &mut [f32],
    ys: &mut [f32],
    radii: &mut [f32],
    rounds: &mut [u32],
    setup: Setup,
) {
    let mut field = group.shared::<f32>(RUNS * (ITEMS + PITCH) + 2 * PITCH + 2);
    let mut changes = group.shared::<f32>(ITEMS / LANES);
    // Each ray's point, then its part in each of the ring's sums.
    let mut ring = group.shared::<[f32; 2]>(RAYS);
    let mut parts = group.shared::<[f32; 4]>(RAYS);
    let mut radius = group.per_item(RADIUS);
    let first = group.index() * setup.frames;
    let [mut x, mut y] = starts[group.index()];
    let mut diffusions = 0;
    let mut direction = group.per_item([0.0f32; 2]);
    for ray in group.items(0..RAYS) {
        let angle = TAU * ray as f32 / RAYS as f32;
        direction[0] = angle.cos();
        direction[1] = angle.sin();
    }
    for i in group.items(0..field.len()) {
        field[i] = 0.0;
    }

    for frame in 0..setup.frames {
        group.barrier();
        let (left, top) = ((x - 39.5) as u32, (y - 18.5) as u32);
        let (right, bottom) =
            (((x + 40.5) as u32).min(setup.width - 1), ((y + 21.5) as u32).min(setup.height - 1));
        if frame > 0 && right > left && bottom > top {
            let size = [(right - left + 1).min(81), (bottom - top + 1).min(41)];
            let border = 2 * (size[0] + 2 + size[1]);
            for (row, column) in group.tile(0..size[1] + 2, 0..size[0] + 2) {
                let (row_in, column_in) =
                    (top + row.clamp(1, size[1]) - 1, left + column.clamp(1, size[0]) - 1);
                field[row * PITCH + column] =
                    video[(frame * setup.height + row_in) * setup.width + column_in] as f32;
            }
            group.barrier();

            // Each item's pixels: 1 if in the window, the edge strength there, and the field.
            let mut inside = group.per_item([0.0f32; RUNS]);
            let mut edges = group.per_item([0.0f32; RUNS]);
            let mut values = group.per_item([0.0f32; RUNS]);
            let mut least = group.per_item(f32::MAX);
            let mut most = group.per_item(0.0f32);
            #[unroll]
            for run in 0..RUNS {
                for item in group.items() {
                    let (row, column) = (pixel(item, run) / PITCH, pixel(item, run) % PITCH);
                    if row < size[1] && column < size[0] {
                        let [dx, dy] = slope(&field, size, column, row);
                        inside[run] = 1.0;
                        edges[run] = (dx * dx + dy * dy).sqrt();
                        least = least.min(edges[run]);
                        most = most.max(edges[run]);
                    }
                }
            }
            let weakest = group.min(least);
            let scale = (group.max(most) - weakest + 1e-13).recip();
            #[unroll]
            for run in 0..RUNS {
                for _ in group.items() {
                    edges[run] = (edges[run] - weakest) * scale * inside[run];
                    values[run] = edges[run];
                }
            }

            for iteration in 0..setup.iterations + 1 {
                #[unroll]
                for run in 0..RUNS {
                    for item in group.items() {
                        field[PITCH + 1 + pixel(item, run)] = values[run];
                    }
                }
                group.barrier();
                for i in group.items(0..border) {
                    repeat_edge(&mut field, size, i);
                }
                let change = if iteration > 0 { changes.iter().sum::<f32>() } else { f32::MAX };
                group.barrier();
                if iteration == setup.iterations || change <= 1e-5 * (size[0] * size[1]) as f32 {
                    break;
                }
                let mut own = group.per_item(0.0f32);
                #[unroll]
                for run in 0..RUNS {
                    for item in group.items() {
                        let (at, old) = (PITCH + 1 + pixel(item, run), values[run]);
                        // Cells move down and to the right: rises spread from there, and falls from behind.
                        let ahead = larger(field[at + 1], old)
                            + larger(field[at + PITCH], old)
                            + larger(field[at + PITCH + 1], old);
                        let behind = smaller(field[at - 1], old)
                            + smaller(field[at - PITCH], old)
                            + smaller(field[at - PITCH - 1], old);
                        let aside = field[at - PITCH + 1] + field[at + PITCH - 1];
                        let spread = 0.3 * old + 0.1 * (ahead + behind + 0.5 * aside);
                        let kept = inside[run] - 0.2 * edges[run];
                        values[run] = kept * spread + 0.2 * edges[run] * edges[run];
                        own += (values[run] - old).abs();
                    }
                }
                let total = group.subgroups(LANES).sum(own);
                for item in group.items() {
                    if item % LANES == 0 {
                        changes[item / LANES] = total;
                    }
                }
                group.barrier();
                diffusions += 1;
            }

            let mut recent = 0.0;
            for earlier in frame.saturating_sub(10)..frame {
                recent += ys[first + earlier];
            }
            let origin = [left as f32, top as f32 - 1.0];
            recent = recent / frame.min(10) as f32 - origin[1];
            x -= origin[0];
            y -= origin[1];
            for _ in 0..2 * setup.iterations {
                let mut outside = group.per_item(0u32);
                for ray in group.items(0..RAYS) {
                    let point = [x + radius * direction[0], y + radius * direction[1]];
                    let is_inside = point[0].min(point[1]) >= 0.0
                        && point[0] <= (size[0] - 1) as f32
                        && point[1] <= (size[1] - 1) as f32;
                    ring[ray] = point;
                    outside = !is_inside as u32;
                }
                if group.max(outside) == 1 {
                    break;
                }
                let mut push = group.per_item(0.0f32);
                for ray in group.items(0..RAYS) {
                    let ([px, py], [nx, ny]) = (ring[ray], ring[(ray + 1) % RAYS]);
                    let [value, dx, dy] = sample(&field, size, px, py);
                    parts[ray] =
                        [((nx - px) * (nx - px) + (ny - py) * (ny - py)).sqrt(), value, dx, dy];
                    push = value + dx * (px - x) + dy * (py - y);
                }
                group.barrier();
                let mut sums = [0.0f32; 4];
                for ray in 0..RAYS {
                    let part = parts[ray];
                    sums = [
                        sums[0] + part[0],
                        sums[1] + part[1],
                        sums[2] + part[2],
                        sums[3] + part[3],
                    ];
                }
                let (rate, old) = (0.2 / sums[0], [x, y]);
                x += rate * sums[2];
                y = (y + rate * sums[3] + 0.01 * recent) / 1.01;
                let mut moved = group.per_item(0.0f32);
                for _ in group.items(0..RAYS) {
                    let new = (radius + rate * (push - sums[1] / sums[0]) + 0.04 * RADIUS) / 1.04;
                    moved = (new - radius).abs();
                    radius = new;
                }
                if group.sum(moved) + (x - old[0]).abs() + (y - old[1]).abs() <= 0.1 {
                    break;
                }
            }
            x += origin[0];
            y += origin[1];
        }
        for ray in group.items(0..RAYS) {
            radii[(first + frame) * RAYS + ray] = radius;
            if ray == 0 {
                xs[first + frame] = x;
                ys[first + frame] = y;
                rounds[group.index()] = diffusions;
            }
        }
    }
}

/// As `max`, without the care for NaN that costs a CPU two more instructions.
#[kernel_fn]
fn larger(a: f32, b: f32) -> f32 {
    if BANDS > 0 {
        a.max(b)
    } else if a > b {
        a
    } else {
        b
    }
}

#[kernel_fn]
fn smaller(a: f32, b: f32) -> f32 {
    if BANDS > 0 {
        a.min(b)
    } else if a < b {
        a
    } else {
        b
    }
}
