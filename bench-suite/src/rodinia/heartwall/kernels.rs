use xpu::prelude::*;

/// The largest template's radius, and the most shifts along each axis.
pub const MOST_RADIUS: u32 = 25;
pub const MOST_MOVES: u32 = 16;
/// Frames after which the template is renewed.
const RENEWAL: u32 = 10;

/// An item scores one shift across, at this many shifts down.
const ROWS_EACH: PerDevice =
    PerDevice::with(MOST_MOVES, |it| if it.max_group_size >= 256 { 1 } else { MOST_MOVES });
const SIDE: u32 = 2 * MOST_RADIUS + 1;
const PITCH: u32 = SIDE + MOST_MOVES - 1;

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

/// Follows one point through all the frames, by the normalised correlation of its template.
#[kernel(group_size = MOST_MOVES * MOST_MOVES / ROWS_EACH)]
pub fn track(
    group: Group,
    video: &[u8],
    starts: &[[i32; 2]],
    rows: &mut [i32],
    columns: &mut [i32],
    setup: Setup,
) {
    let side = (2 * setup.radius + 1) as u32;
    let area = (side * side) as f32;
    let mut template = group.shared::<f32>(SIDE * SIDE);
    // All that the allowed shifts cover, less 128 so that sums of squares keep their precision.
    let mut window = group.shared::<f32>(PITCH * PITCH);
    let [mut row, mut column] = starts[group.index()];
    let mut anchor = [row, column];
    let mut mean = 0.0;

    for frame in 0..setup.frames {
        if frame > 0 {
            let first = [row - setup.moves / 2, column - setup.moves / 2];
            for (y, x) in group.tile(0..PITCH, 0..PITCH) {
                let at = [first[0] - setup.radius + y as i32, first[1] - setup.radius + x as i32];
                let is_searched =
                    (at[0] - anchor[0]).abs().max((at[1] - anchor[1]).abs()) <= setup.search;
                window[y * PITCH + x] =
                    if is_searched { pixel(video, setup, frame, at[0], at[1]) } else { 0.0 }
                        - 128.0;
            }
            group.barrier();

            let mut score = group.per_item(0.0f32);
            let mut shift = group.per_item(0);
            for down in 0..ROWS_EACH.min(setup.moves as u32) {
                let mut sums = group.per_item([0.0f32; 3]);
                for y in 0..side {
                    for x in 0..side {
                        let weight = template[y * side + x] - mean;
                        for item in group.items() {
                            let value = window
                                [(down + item / MOST_MOVES + y) * PITCH + item % MOST_MOVES + x];
                            sums[0] += value * weight;
                            sums[1] += value;
                            sums[2] += value * value;
                        }
                    }
                }
                for item in group.items() {
                    let (y, x) = (down + item / MOST_MOVES, item % MOST_MOVES);
                    let spread = sums[2] - sums[1] * sums[1] / area;
                    // The template's own spread is the same for every shift, so it is left out.
                    let fit = sums[0] / spread.sqrt();
                    if y.max(x) < setup.moves as u32 && spread > 1e-5 * sums[2] && fit > score {
                        score = fit;
                        shift = x * MOST_MOVES + y;
                    }
                }
            }
            let best = group.max(score);
            let chosen = group.min(if score == best { shift } else { u32::MAX });
            if best > 0.0 {
                row = first[0] + (chosen % MOST_MOVES) as i32;
                column = first[1] + (chosen / MOST_MOVES) as i32;
            }
        }
        for _ in group.items(0..1) {
            rows[group.index() * setup.frames + frame] = row;
            columns[group.index() * setup.frames + frame] = column;
        }

        if frame % RENEWAL == 0 {
            anchor = [row, column];
            let mut sum = group.per_item(0.0f32);
            for i in group.items(0..side * side) {
                let (y, x) = ((i / side) as i32 - setup.radius, (i % side) as i32 - setup.radius);
                let seen = pixel(video, setup, frame, row + y, column + x);
                template[i] =
                    if frame == 0 { seen } else { seen + setup.memory * (template[i] - seen) };
                sum += template[i];
            }
            mean = group.sum(sum) / area;
        }
    }
}
