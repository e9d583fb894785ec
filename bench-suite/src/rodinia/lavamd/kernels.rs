//! With `u = r - CENTRE`, a pair's factor splits as `exp(u_i . u_j / 2) * scale_i * scale_j`. Only the
//! first part needs both particles, and its argument is so small that a short series gives it.

use xpu::prelude::*;

pub const PARTICLES: u32 = 100;
/// A box's particles, padded with some that have no charge.
pub const PADDED: usize = 104;
/// The particles of an item, which all meet each neighbour that it loads.
pub const OWN: usize = 4;
/// The neighbours that have sums of their own. The CPU's vectors run along them.
const LANES: PerDevice = PerDevice::new(PADDED as u32, 1);
/// Coordinates lie between 0.1 and 1, so `|u_i . u_j / 2|` is at most 0.304.
const CENTRE: f64 = 0.55;

/// The best polynomial of its degree for `exp(t)` where `|t| <= 0.304`, which is right to 5e-15.
pub const SERIES: [f64; 10] = [
    1.000_000_000_000_003_6,
    1.000_000_000_000_001_8,
    0.499_999_999_998_033_35,
    0.166_666_666_666_273_4,
    0.041_666_666_836_890_756,
    0.008_333_333_357_160_952,
    0.001_388_883_732_468_650_9,
    0.000_198_412_109_190_037_4,
    2.486_532_933_321_167_2e-5,
    2.762_105_456_067_945_3e-6,
];

/// A particle's `u` and its scale, from its `[v, x, y, z]`.
#[kernel_fn]
fn centred<T: Float>(particle: [T; 4]) -> [T; 4] {
    let centre = CENTRE as T;
    let u = [particle[1] - centre, particle[2] - centre, particle[3] - centre];
    let exponent = centre * (u[0] + u[1] + u[2] + 1.5 as T * centre) - particle[0];
    [u[0], u[1], u[2], (0.5 as T * exponent).exp()]
}

/// Item `(particle, part, box)` gives a particle as others see it: `u`, then its charge times its scale.
#[kernel]
pub fn weigh<T: Float>(item: Item, particles: &[[T; 4]], charges: &[T], source: &mut T) {
    let (index, part) = (item.z() * PARTICLES + item.x(), item.y());
    *source = match part {
        _ if item.x() >= PARTICLES => 0 as T,
        3 => charges[index] * centred(particles[index])[3],
        _ => particles[index][part + 1] - CENTRE as T,
    };
}

/// The potential and force on some particles of a box, from that box and those that touch it.
#[kernel]
pub fn interact<T: Float>(
    item: Item,
    particles: &[[T; 4]; OWN],
    sources: &[[[T; PADDED]; 4]],
    series: [T; 10],
    side: u32,
    forces: &mut [[T; 4]; OWN],
) {
    let mut own = [[0 as T; 4]; OWN];
    #[unroll]
    for k in 0..4 {
        let [x, y, z, scale] = centred(particles[k]);
        own[k] = [0.5 as T * x, 0.5 as T * y, 0.5 as T * z, scale];
    }
    let home = item.index() / (PARTICLES / OWN);
    let mut sums = [[[0 as T; LANES]; 4]; OWN];
    // Every item takes all 27 turns, so that those of neighbouring boxes stay in step on a GPU.
    for turn in 0..27 {
        let at = [
            home % side + turn % 3,
            home / side % side + turn / 3 % 3,
            home / side / side + turn / 9,
        ];
        if (at[0] - 1).max(at[1] - 1).max(at[2] - 1) >= side {
            continue;
        }
        let other = ((at[2] - 1) * side + at[1] - 1) * side + at[0] - 1;
        for batch in 0..PARTICLES.div_ceil(LANES) {
            for lane in 0..LANES {
                let j = batch * LANES + lane;
                let u = [sources[other][0][j], sources[other][1][j], sources[other][2][j]];
                let weight = sources[other][3][j];
                #[unroll]
                for k in 0..4 {
                    let t = own[k][0] * u[0] + own[k][1] * u[1] + own[k][2] * u[2];
                    let mut exponential = series[9];
                    #[unroll]
                    for power in 0..9 {
                        exponential = exponential * t + series[8 - power];
                    }
                    let term = weight * exponential;
                    #[unroll]
                    for axis in 0..3 {
                        sums[k][axis][lane] += term * u[axis];
                    }
                    sums[k][3][lane] += term;
                }
            }
        }
    }
    #[unroll]
    for k in 0..4 {
        let mut totals = [0 as T; 4];
        for lane in 0..LANES {
            #[unroll]
            for part in 0..4 {
                totals[part] += own[k][3] * sums[k][part][lane];
            }
        }
        let push = |axis: u32| 4 as T * own[k][axis] * totals[3] - 2 as T * totals[axis];
        forces[k] = [totals[3], push(0), push(1), push(2)];
    }
}
