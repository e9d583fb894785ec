//! A struct and a helper for another crate's kernel.

use xpu::prelude::*;

#[kernel_struct]
pub struct Point {
    pub x: f32,
    pub y: f32,
}

#[kernel_fn]
pub fn length(point: Point) -> f32 {
    (point.x * point.x + point.y * point.y).sqrt()
}
