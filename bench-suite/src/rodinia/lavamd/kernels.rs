//! With `u = r - CENTRE`, a pair's factor splits as `exp(u_i . u_j / 2) * scale_i * scale_j`. Only the
//! first part needs both particles, and its argument is so small that a short series gives it.

use xpu::prelude::*;

pub const PARTICLES: u32 = 100;
/// Coordinates lie between 0.1 and 1, so `|u_i . u_j / 2|` is at most 0.304.
const CENTRE: f64 = 0.55;

/// Items that share one particle's neighbours between them, to fill a group.
const SLICES: PerDevice = PerDevice::with(1, |it| if it.max_group_size >= 512 { 5 } else { 1 });
const GROUP_SIZE: PerDevice =
    PerDevice::with(104, |it| if it.max_group_size >= 512 { 512 } else { PARTICLES });

/// A particle's `u` and its scale, from its `[v, x, y, z]`.
#[kernel_fn]
fn centred<T: Float>(particle: [T; 4]) -> [T; 4] {
    let centre = CENTRE as T;
    let u = [particle[1] - centre, particle[2] - centre, particle[3] - centre];
    let exponent = centre * (u[0] + u[1] + u[2] + 1.5 as T * centre) - particle[0];
    [u[0], u[1], u[2], (0.5 as T * exponent).exp()]
}

/// Each particle as others see it: `u`, and its charge times its scale.
#[kernel]
pub fn weigh<T: Float>(_item: Item, particle: &[T; 4], charge: &T, source: &mut [T; 4]) {
    let [x, y, z, scale] = centred(*particle);
    *source = [x, y, z, *charge * scale];
}

/// `exp(t)` for `|t| <= 0.304`, to 2e-15: its Taylor series through the 11th power.
#[kernel_fn]
fn small_exp<T: Float>(t: T) -> T {
    let one = 1 as T;
    let high = one / 362_880 as T + t * (one / 3_628_800 as T + t * (one / 39_916_800 as T));
    let middle = one / 720 as T + t * (one / 5040 as T + t * (one / 40_320 as T + t * high));
    let low = one / 6 as T + t * (one / 24 as T + t * (one / 120 as T + t * middle));
    one + t * (one + t * (0.5 as T + t * low))
}

/// The potential and force on each particle of a box, from that box and those that touch it.
#[kernel(group_size = GROUP_SIZE)]
pub fn interact<T: Float>(
    group: Group,
    particles: &[T],
    sources: &[T],
    forces: &mut [T],
    side: u32,
) {
    let first = group.index() * PARTICLES;
    let mut own = group.per_item([0 as T; 4]);
    let mut sums = group.per_item([0 as T; 4]);
    let mut slice = group.per_item(0);
    for item in group.items() {
        let [x, y, z, scale] = centred(particles.load::<4>(4 * (first + item % PARTICLES)));
        own[0] = 0.5 as T * x;
        own[1] = 0.5 as T * y;
        own[2] = 0.5 as T * z;
        own[3] = scale;
        slice = (item / PARTICLES).min(SLICES - 1);
    }

    // Boxes along x are adjacent in memory, so each row of neighbours is one run of particles.
    let (left, right) = (group.x().saturating_sub(1), (group.x() + 2).min(side));
    for z in group.z().saturating_sub(1)..(group.z() + 2).min(side) {
        for y in group.y().saturating_sub(1)..(group.y() + 2).min(side) {
            let start = ((z * side + y) * side + left) * PARTICLES;
            for step in 0..(right - left) * (PARTICLES / SLICES / 4) {
                for _ in group.items() {
                    let next = start + 4 * (step * SLICES + if SLICES > 1 { slice } else { 0 });
                    #[unroll]
                    for j in 0..4 {
                        let [x, y, z, weight] = sources.load::<4>(4 * (next + j));
                        let term = weight * small_exp(own[0] * x + own[1] * y + own[2] * z);
                        sums[0] += term * x;
                        sums[1] += term * y;
                        sums[2] += term * z;
                        sums[3] += term;
                    }
                }
            }
        }
    }

    let mut parts = group.shared::<T>(4 * GROUP_SIZE);
    for item in group.items() {
        let potential = own[3] * sums[3];
        parts[item] = potential;
        #[unroll]
        for axis in 0..3 {
            parts[(axis + 1) * GROUP_SIZE + item] =
                4 as T * own[axis] * potential - 2 as T * own[3] * sums[axis];
        }
    }
    group.barrier();
    for (particle, part) in group.tile(0..PARTICLES, 0..4) {
        let mut total = 0 as T;
        for slice in 0..SLICES {
            total += parts[part * GROUP_SIZE + slice * PARTICLES + particle];
        }
        forces[4 * (first + particle) + part] = total;
    }
}
