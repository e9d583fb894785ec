//! Each bridge, against the other library's own arithmetic and copies.

mod arrays;
mod dlpack;
mod streams;

use xpu::prelude::*;

type Outcome = Result<(), Box<dyn std::error::Error>>;

#[kernel]
fn double(_item: Item, value: &f32, result: &mut f32) {
    *result = 2.0 * *value;
}
