//! Finding cells: places around which the image's gradient points steadily outwards or inwards.

use xpu::prelude::*;

/// The original's full turn. It decides to which pixel some offsets are truncated.
#[allow(clippy::approx_constant)]
const TURN: f64 = 2.0 * 3.14159;

const CIRCLES: u32 = 7;
const ANGLES: u32 = 150;
/// Scores are found for pixels at least this far from the strip's edges.
pub const MARGIN: u32 = 22;
const THRESHOLD: f64 = 1.8;
/// A peak has the greatest score within this distance.
const REACH: i32 = 12;
pub const ITEMS: PerDevice = PerDevice::with(64, |it| it.max_group_size.min(128));

/// For each radius from 8 to 20 and each angle: the pixel's offset down and across, and the angle's
/// sine and cosine.
pub fn circles() -> impl Iterator<Item = ([i32; 2], [f64; 2])> {
    (0..CIRCLES * ANGLES).map(|sample| {
        let (radius, angle) = (
            f64::from(8 + 2 * (sample / ANGLES)),
            f64::from(sample % ANGLES) * TURN / f64::from(ANGLES),
        );
        let direction = [angle.sin(), angle.cos()];
        (direction.map(|it| (it * radius) as i32), direction)
    })
}

#[kernel_struct]
pub struct Sample {
    pub offset: i32,
    pub sine: f32,
    pub cosine: f32,
}

/// Central differences. Those at the edges are never used.
#[kernel]
pub fn gradients(item: Item, strip: &[u8], down: &mut f32, across: &mut f32) {
    let (i, width) = (item.index(), item.width());
    if i >= width && i + width < strip.len() {
        *down = 0.5 * (strip[i + width] as f32 - strip[i - width] as f32);
        *across = 0.5 * (strip[i + 1] as f32 - strip[i - 1] as f32);
    }
}

/// Each pixel's best circle: the mean of the outward gradient on it, over its standard deviation.
#[kernel(group_size = ITEMS)]
pub fn score(
    row: Row,
    down: &[f32],
    across: &[f32],
    samples: &[Sample],
    scores: StridedMut<f32, 2>,
) {
    // The last tile of a row overlaps the margin, where it has pixels to read but none to score.
    let width = scores.shape()[1] + 2 * MARGIN;
    let first = (MARGIN + row.y()) * width + MARGIN + row.x() * ITEMS;
    let mut best = row.per_item(0.0f32);
    for circle in 0..CIRCLES {
        let mut sum = row.per_item(0.0f32);
        let mut squares = row.per_item(0.0f32);
        for angle in 0..ANGLES {
            let sample = samples[circle * ANGLES + angle];
            for item in row.items() {
                let at = first + sample.offset as u32 + item;
                let outward = across[at] * sample.cosine + down[at] * sample.sine;
                sum += outward;
                squares += outward * outward;
            }
        }
        for _ in row.items() {
            let mean = sum / ANGLES as f32;
            let variance = (squares - sum * mean) / (ANGLES - 1) as f32;
            let score = mean / variance.sqrt();
            if variance > 0.0 && score.abs() > best.abs() {
                best = score;
            }
        }
    }
    for x in row.items(scores.range(1)) {
        scores[[row.y(), x]] = best;
    }
}

/// The sign of each score that is a peak, and 0 elsewhere.
#[kernel]
pub fn peaks(item: Item, scores: &[f32], sign: &mut i8) {
    let own = scores[item.index()];
    *sign = 0;
    if own.abs() <= THRESHOLD as f32 {
        return;
    }
    for dy in -REACH..=REACH {
        for dx in -REACH..=REACH {
            let other = scores[item.index() + (dy * item.width() as i32 + dx) as u32];
            if dx * dx + dy * dy <= REACH * REACH && other.abs() > own.abs() {
                return;
            }
        }
    }
    *sign = if own > 0.0 { 1 } else { -1 };
}
