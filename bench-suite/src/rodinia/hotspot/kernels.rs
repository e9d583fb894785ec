//! Several steps in one pass over memory.
//!
//! A group sweeps down a strip with a pipeline: each step works one row behind the step before it.
//! An item keeps what it needs of its columns, and passes the outer ones through shared memory.

use xpu::prelude::*;

pub const ITEMS: PerDevice = PerDevice::with(272, |it| it.max_group_size.clamp(5, 128));
/// The adjacent columns of an item.
pub const COLUMNS: PerDevice = PerDevice::new(1, 4);
/// The steps of a launch at most. Each spoils one more column at a strip's sides.
pub const MOST_STEPS: u32 = 8;
/// Rows whose loads are under way.
const AHEAD: PerDevice = PerDevice::new(1, 2);
const AMBIENT: f32 = 80.0;

/// One step adds `power * P + neighbour * (sum of differences) + sink * (AMBIENT - T)`.
#[kernel_struct]
pub struct Rates {
    pub power: f32,
    pub neighbour: f32,
    pub sink: f32,
}

#[kernel_struct]
pub struct Grid {
    pub n: u32,
    pub pitch: u32,
    /// The columns and the rows that one group produces.
    pub span: u32,
    pub strip: u32,
}

/// Where a row starts. An insulated edge is a mirror, so the `n` rows beyond it reflect those inside.
#[kernel_fn]
fn row_start(row: i32, grid: Grid) -> u32 {
    let folded = row.max(!row) as u32;
    folded.min(2 * grid.n - 1 - folded).min(grid.n - 1) * grid.pitch
}

#[kernel_fn]
fn columns(cells: &[f32], at: u32) -> [f32; 4] {
    if COLUMNS == 4 { cells.load::<4>(at) } else { [cells[at]; 4] }
}

#[kernel(group_size = ITEMS)]
pub fn advance<const STEPS: u32>(
    group: Group,
    from: &[f32],
    power: &[f32],
    to: &mut [f32],
    grid: Grid,
    rates: Rates,
) {
    const LINE: u32 = ITEMS + 2;
    // For each step, the items' first columns and, if they differ, their last. Two sets, used in
    // turn, need one barrier for each row.
    const SET: u32 = MOST_STEPS * LINE * (1 + COLUMNS / 4);
    let mut lines = group.shared::<f32>(2 * SET);
    for line in group.items(0..2 * SET / LINE) {
        lines[line * LINE] = 0.0;
        lines[line * LINE + LINE - 1] = 0.0;
    }
    let (first, top) = (group.x() * grid.span, group.y() * grid.strip);
    let (end, bottom) = (grid.n.min(first + grid.span), grid.n.min(top + grid.strip));
    let (left, start) = (first.saturating_sub(MOST_STEPS), top as i32 - STEPS as i32);

    // For each step: its latest row, that row's change so far, and the heat of its next.
    let mut latest = group.per_item([0.0f32; MOST_STEPS * COLUMNS]);
    let mut change = group.per_item([0.0f32; MOST_STEPS * COLUMNS]);
    let mut heat = group.per_item([0.0f32; MOST_STEPS * COLUMNS]);
    // The rate across each column's left side, and the last one's right.
    let mut sides = group.per_item([0.0f32; COLUMNS + 1]);
    let mut cells_ahead = group.per_item([0.0f32; AHEAD * COLUMNS]);
    let mut watts_ahead = group.per_item([0.0f32; AHEAD * COLUMNS]);
    for item in group.items() {
        #[unroll]
        for k in 0..COLUMNS + 1 {
            let x = left + item * COLUMNS + k;
            sides[k] = if x > 0 && x < grid.n { rates.neighbour } else { 0.0 };
        }
    }

    // The first turns only fetch.
    for batch in (start - AHEAD as i32..(bottom + STEPS) as i32).step_by(AHEAD as i32) {
        #[unroll]
        for slot in 0..AHEAD {
            let row = batch + slot as i32;
            let next = row_start(row + AHEAD as i32, grid) + left;
            // Memory has short blocks to itself, in which a CPU can wait for many cache lines at once.
            let mut value = group.per_item([0.0f32; COLUMNS]);
            let mut warmth = group.per_item([0.0f32; COLUMNS]);
            for item in group.items() {
                let cells = columns(from, next + item * COLUMNS);
                let watts = columns(power, next + item * COLUMNS);
                #[unroll]
                for k in 0..COLUMNS {
                    value[k] = cells_ahead[slot * COLUMNS + k];
                    warmth[k] =
                        watts_ahead[slot * COLUMNS + k] * rates.power + AMBIENT * rates.sink;
                    cells_ahead[slot * COLUMNS + k] = cells[k];
                    watts_ahead[slot * COLUMNS + k] = watts[k];
                }
            }
            let firsts = (row & 1) as u32 * SET + 1;
            let lasts = firsts + SET - MOST_STEPS * LINE;
            for item in group.items() {
                #[unroll]
                for step in 0..8 {
                    if step < STEPS {
                        lines[firsts + step * LINE + item] = value[0];
                        lines[lasts + step * LINE + item] = value[COLUMNS - 1];
                        #[unroll]
                        for k in 0..COLUMNS {
                            let (at, here) = (step * COLUMNS + k, value[k]);
                            let (rise, passed) = (here - latest[at], heat[at]);
                            value[k] = latest[at] + (change[at] + rates.neighbour * rise);
                            change[at] = warmth[k] - rates.sink * here - rates.neighbour * rise;
                            latest[at] = here;
                            heat[at] = warmth[k];
                            warmth[k] = passed;
                        }
                    }
                }
            }
            let finished = (row - STEPS as i32) as u32;
            let kept = if finished - top < bottom - top { end - first } else { 0 };
            for item in group.items() {
                let x = left + item * COLUMNS;
                if x - first < kept && COLUMNS == 4 {
                    let all =
                        [value[0], value[1 % COLUMNS], value[2 % COLUMNS], value[3 % COLUMNS]];
                    to.store(finished * grid.pitch + x, all);
                } else if x - first < kept {
                    to[finished * grid.pitch + left + item] = value[0];
                }
            }
            group.barrier();
            for item in group.items() {
                #[unroll]
                for step in 0..8 {
                    if step < STEPS {
                        let mut rise =
                            latest[step * COLUMNS] - lines[lasts + step * LINE + item - 1];
                        let beyond = lines[firsts + step * LINE + item + 1];
                        #[unroll]
                        for k in 0..COLUMNS {
                            let at = step * COLUMNS + k;
                            let east = if k + 1 < COLUMNS { latest[at + 1] } else { beyond };
                            change[at] -= sides[k] * rise;
                            rise = east - latest[at];
                            change[at] += sides[k + 1] * rise;
                        }
                    }
                }
            }
        }
    }
}
