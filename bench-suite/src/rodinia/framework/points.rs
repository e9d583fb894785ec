//! Points to cluster, a row for each.

use std::collections::HashSet;

use xpu::prelude::*;

use super::{Numbers, Params};
use crate::Result;

/// The number of coordinates and their values, without a first column that only numbers the rows.
pub fn points(mut numbers: Numbers, params: &mut Params) -> Result<(usize, Vec<f32>)> {
    match numbers.shape[..] {
        [count] => numbers.shape = vec![count, 1],
        [_, _] => {}
        _ => return Err(numbers.misshapen("points in rows")),
    }
    let table = &numbers.table;
    if let [first, second, ..] = &table.columns[..]
        && table.left_out.iter().all(|it| it.number > first.number)
        && !params.is_set("columns")
        && numbers.column(0).all(|it| it.fract() == 0.0)
    {
        // In Rodinia's own files every label is 1.
        let is_constant = numbers.column(0).all(|it| it == table.values[0]);
        let is_unique =
            || HashSet::<_>::from_iter(numbers.column(0).map(f64::to_bits)).len() == table.rows();
        let is_axis = first.name.trim_end_matches(char::is_numeric).eq_ignore_ascii_case("x");
        if !is_axis && (numbers.has_row_numbers() || is_constant && !table.has_header) {
            numbers.keep_columns(&Vec::from_iter(1..numbers.width()));
        } else if !table.has_header || !is_axis && is_unique() {
            let all = table.columns.iter().map(|it| it.number.to_string());
            let [without, with] = match table.left_out[..] {
                [] => [format!("{}-", second.number), "all".into()],
                _ => [1, 0].map(|skipped| Vec::from_iter(all.clone().skip(skipped)).join(",")),
            };
            return Err(numbers.error(format!(
                "column {first} may be labels or coordinates; add `--set columns={without}` or \
                 `--set columns={with}`"
            )));
        }
    }
    numbers.check_differences(params)?;
    Ok((numbers.width(), numbers.into_f32("coordinates", params)?))
}

/// A power of two that takes the largest of `values` to about `2^exponent`, so that squared distances
/// neither vanish nor overflow. It changes no digit of a result that has neither trouble.
pub fn scale_to(exponent: i32, values: &[f32]) -> f64 {
    let largest = values.iter().fold(f32::MIN_POSITIVE, |most, it| most.max(it.abs()));
    2f64.powi(exponent - largest.log2().ceil() as i32)
}

/// Multiplies each value by `scale`.
pub fn scaled(values: &[f32], scale: f64) -> Vec<f32> {
    values.iter().map(|&it| (f64::from(it) * scale) as f32).collect()
}

const ITEMS: PerDevice = PerDevice::with(128, |it| it.max_group_size.min(128));
/// The coordinates of a point that an item reads together, since they share a cache line.
const RUN: u32 = 16;

/// Copies the points of one tile of `tile`, so that each coordinate's values are adjacent. Points
/// and coordinates that only pad it are 0.
#[kernel(group_size = ITEMS)]
pub fn transpose(row: Row, points: &[f32], coordinates: u32, tile: u32, tiles: &mut [f32]) {
    let (first, lines) = (row.index() * tile, tiles.len() / tile);
    let count = tile.min((points.len() / coordinates).saturating_sub(first));
    for start in (0..tile).step_by(ITEMS) {
        let end = tile.min(start + ITEMS);
        for line in (0..lines).step_by(RUN) {
            let mut values = row.per_item([0.0f32; RUN]);
            for point in row.items(start..end.min(count)) {
                #[unroll]
                for k in 0..RUN {
                    if line + k < coordinates {
                        values[k] = points[(first + point) * coordinates + line + k];
                    }
                }
            }
            #[unroll]
            for k in 0..RUN {
                let (offset, width) =
                    ((line + k) * tile + start, if line + k < lines { end - start } else { 0 });
                for at in row.items(offset..offset + width) {
                    tiles[at] = values[k];
                }
            }
        }
    }
}
