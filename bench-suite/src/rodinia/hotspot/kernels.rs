use xpu::prelude::*;

/// A tile's columns, one for each item.
pub const WIDTH: PerDevice = PerDevice::with(256, |it| it.max_group_size.min(128));
/// A tile's rows, which each item keeps in registers.
pub const HEIGHT: PerDevice =
    PerDevice::with(32, |it| if it.shared_memory >= 48 << 10 { 48 } else { 16 });

/// One step adds `power * P + neighbour * (sum of differences) + sink * (AMBIENT - T)`.
#[kernel_struct]
pub struct Rates {
    pub power: f32,
    pub neighbour: f32,
    pub sink: f32,
}

const AMBIENT: f32 = 80.0;

/// An insulated edge behaves as a mirror, so the `n` rows beyond it reflect those inside.
#[kernel_fn]
fn reflect(row: i32, n: u32) -> u32 {
    let folded = row.max(!row) as u32;
    folded.min(2 * n - 1 - folded).min(n - 1)
}

/// Advances a tile by `steps`. Each step spoils one more cell of its rim, so tiles overlap by that.
#[kernel(group_size = WIDTH)]
pub fn advance(
    group: Group,
    temperature: &[f32],
    power: &[f32],
    result: &mut [f32],
    n: u32,
    steps: u32,
    rates: Rates,
) {
    let left = group.x() * (WIDTH - 2 * steps) - steps;
    let top = group.y() * (HEIGHT - 2 * steps) - steps;
    let mut cells = group.per_item([0.0f32; HEIGHT]);
    let mut sources = group.per_item([0.0f32; HEIGHT]);
    let mut west_rate = group.per_item(0.0f32);
    let mut east_rate = group.per_item(0.0f32);
    let mut north = group.per_item(0.0f32);
    // The tile, with a spare cell at each end for the first and last item to read.
    let mut tile = group.shared::<f32>(WIDTH * HEIGHT + 2);

    for item in group.items() {
        west_rate = if left + item == 0 { 0.0 } else { rates.neighbour };
        east_rate = if left + item == n - 1 { 0.0 } else { rates.neighbour };
    }
    for end in group.items(0..2) {
        tile[end * (WIDTH * HEIGHT + 1)] = 0.0;
    }
    #[unroll]
    for row in 0..HEIGHT {
        let start = reflect((top + row) as i32, n) * n + left;
        for item in group.items() {
            let is_inside = left + item < n;
            cells[row] = if is_inside { temperature[start + item] } else { 0.0 };
            let watts = if is_inside { power[start + item] } else { 0.0 };
            sources[row] = watts * rates.power + AMBIENT * rates.sink;
        }
    }

    for _ in 0..steps {
        #[unroll]
        for row in 0..HEIGHT {
            for item in group.items() {
                tile[1 + row * WIDTH + item] = cells[row];
            }
        }
        group.barrier();
        for _ in group.items() {
            north = cells[0];
        }
        #[unroll]
        for row in 1..HEIGHT - 1 {
            for item in group.items() {
                let (at, here) = (1 + row * WIDTH + item, cells[row]);
                let mut change = sources[row] - rates.sink * here;
                change += rates.neighbour * (north + cells[row + 1] - 2.0 * here);
                change += west_rate * (tile[at - 1] - here);
                change += east_rate * (tile[at + 1] - here);
                cells[row] = here + change;
                north = here;
            }
        }
        group.barrier();
    }

    #[unroll]
    for row in 1..HEIGHT - 1 {
        if row >= steps && row < HEIGHT - steps && top + row < n {
            for item in group.items() {
                if item >= steps && item < WIDTH - steps && left + item < n {
                    result[(top + row) * n + left + item] = cells[row];
                }
            }
        }
    }
}
