//! The original's random numbers, and the video that it makes from them.

use std::f64::consts::TAU;

pub const BACKGROUND: i32 = 100;
pub const DISC: i32 = 228;

/// The offsets of the pixels of the disc.
fn disc() -> impl Iterator<Item = (i32, i32)> {
    let square = (-4..=4).flat_map(|x| (-4..=4).map(move |y| (x, y)));
    square.filter(|(x, y)| x * x + y * y < 25)
}

/// One particle's generator.
#[derive(Clone, Copy)]
pub struct Stream(pub i32);

impl Stream {
    pub fn uniform(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(1_103_515_245).wrapping_add(12_345) % i32::MAX;
        f64::from(self.0.abs().max(1)) / f64::from(i32::MAX)
    }

    pub fn normal(&mut self) -> f64 {
        (-2.0 * self.uniform().ln()).sqrt() * (TAU * self.uniform()).cos()
    }
}

/// A disc that moves over a noisy background. The frame varies fastest, then `y`.
pub fn video([width, height, frames]: [i32; 3], noise: &mut Stream) -> Vec<i16> {
    let mut pixels = vec![BACKGROUND as i16; (width * height * frames) as usize];
    for frame in 0..frames {
        let moved = (frame - 1).max(0);
        let centre = ((width / 2 - 2 * moved).abs(), height / 2 + moved);
        for (x, y) in disc().map(|(x, y)| (centre.0 + x, centre.1 + y)) {
            if (0..width).contains(&x) && (0..height).contains(&y) {
                pixels[((x * height + y) * frames + frame) as usize] = DISC as i16;
            }
        }
    }
    pixels.iter_mut().for_each(|pixel| *pixel += (5.0 * noise.normal()) as i16);
    pixels
}
