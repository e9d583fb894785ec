//! The cycles of the kernels whose tiles come from a ladder, and of that for tiny products.

use super::call::Call;
use super::cost::{BANDWIDTH, LAUNCH, overlapped, traffic};
use super::ladder::Family;
use super::route::{Kernel, Route};
use super::tensor_text::is_split;
use super::tiles::{HopperTile, STAGE_BYTES, Tile, parts};
use super::variant::is_triangular;
use crate::DType;
use crate::gpu::Gpu;
use crate::primitive::{Operand, Product, Structure};

/// No slice is shallower.
const SHALLOWEST_SLICE: usize = 256;
/// The cycles in which the portable kernel gets a slab from memory, and its groups that wait at once.
const SLAB_WAIT: f64 = 1350.0;
const WAITING_GROUPS: f64 = 4.0;

/// Whether `product` is a batch of matrices so small that an item may read its own factors.
pub(super) fn is_tiny(product: &Product) -> bool {
    let (m, n, k) = product.shape();
    let triangular = is_triangular(&product.a) || is_triangular(&product.b);
    let most = if product.kind.size() >= 8 { 24 } else { 32 };
    product.batch >= 16 && m.max(n) <= most && k <= 64 && !triangular
}

pub(super) fn tiny(gpu: &Gpu, call: &Call) -> Route {
    let (kind, (m, n, k)) = (call.product.kind, call.product.shape());
    let units = gpu.compute_units();
    let terms: f64 = [m, n, k].map(|it| it.next_multiple_of(4) as f64).iter().product();
    let bytes = terms * call.items.len() as f64 * kind.accumulator().size() as f64;
    let cycles = overlapped([traffic(call, units), bytes / 120.0 / units as f64, 150.0 * k as f64]);
    Route { kernel: Kernel::Tiny, slice_depth: k, cycles }
}

/// The best tile of `family`, if the device has that.
pub(super) fn choose(gpu: &Gpu, call: &Call, family: Family) -> Option<Route> {
    let ladder = gpu.level3.ladder(gpu.info(), family, call.product.kind)?;
    // A cluster's wide tiles reach further past a triangle's diagonal, so it may do better without.
    let unclustered = match ladder {
        [.., Tile::Hopper(tile)] if call.product.c.triangle().is_some() => {
            Some(Tile::Hopper(HopperTile { cluster: 1, ..tile }))
        }
        _ => None,
    };
    let tiles = ladder.into_iter().chain(unclustered);
    tiles.map(|tile| route(call, tile, gpu.compute_units())).reduce(Route::cheaper)
}

/// Whether the columns of `factor` are a multiple of 16 bytes apart.
pub(super) fn is_level(factor: &Operand, kind: DType) -> bool {
    factor.ld.wrapping_mul(kind.size()).is_multiple_of(16)
}

/// The cycles that a kernel spends on a tile.
struct Prices {
    /// For each step of the depth: a thousand real multiply-adds, and the fetching of a line.
    arithmetic: f64,
    line: f64,
    /// Once: the tile, and each of its results if their columns are aligned or not.
    tile: f64,
    result: [f64; 2],
    /// The groups that keep a compute unit busy.
    crowd: usize,
}

fn prices(tile: Tile, kind: DType) -> Prices {
    let [arithmetic, line, whole, level, shifted] = match (tile, kind.real()) {
        (Tile::Hopper(_), DType::F64) => [6.7, 0.045, 250.0, 0.28, 0.8],
        (Tile::Hopper(_), DType::F32) => [0.54, 0.059, 160.0, 0.49, 0.63],
        (Tile::Hopper(_), _) => [0.003, 0.042, 570.0, 0.165, 0.55],
        (Tile::Mma(_), DType::F64) => [7.7, 0.092, 1000.0, 0.3, 0.5],
        (Tile::Mma(_), DType::F32) => [3.0, 0.036, 1000.0, 0.5, 0.6],
        (Tile::Mma(_), _) => [1.25, 0.015, 1000.0, 0.3, 0.55],
        (_, DType::F64) => [15.0, 0.42, 570.0, 0.6, 0.6],
        _ => [7.7, 0.22, 830.0, 0.36, 0.5],
    };
    let crowd = match tile {
        Tile::Hopper(_) => 1,
        Tile::Mma(_) => 2,
        _ => 4,
    };
    Prices { arithmetic, line, tile: whole, result: [level, shifted], crowd }
}

fn route(call: &Call, tile: Tile, all_units: usize) -> Route {
    let Product { kind, a, b, c, .. } = call.product;
    let triangular = is_triangular(&a) || is_triangular(&b);
    let cluster = if let Tile::Hopper(hopper) = tile { hopper.cluster } else { 1 };
    let (shape, prices) = (tile.shape(kind), prices(tile, kind));
    let units = (all_units / cluster as usize).max(1);
    let mut tiles = call.tiles(shape);
    let is_half = c.triangle().is_some() && c.rows == c.columns;
    if is_half && !call.folds(shape) && !matches!(tile, Tile::Hopper(_)) {
        tiles = tiles.div_ceil(2);
    }
    let slices = match a.columns / SHALLOWEST_SLICE {
        most @ 4.. if !triangular && 2 * tiles <= units => most.min(prices.crowd * units / tiles),
        _ => 1,
    };
    let slice_depth =
        if slices > 1 { a.columns.div_ceil(slices).next_multiple_of(64) } else { a.columns };

    let (rows, columns) = (f64::from(shape.0 * parts(kind)), f64::from(shape.1 / cluster));
    let step = rows * columns * prices.arithmetic / 1000.0 + (rows + columns) * prices.line;
    let step = step * f64::from(parts(kind));
    let waves = (tiles * a.columns.div_ceil(slice_depth)).div_ceil(units) as f64;
    let stage = match tile {
        Tile::Portable(tile) => tile.depth as usize,
        _ => STAGE_BYTES as usize / kind.size(),
    };
    let mut depths = waves * slice_depth.next_multiple_of(stage) as f64;
    if triangular {
        // The tiles go from the whole depth down to their own length, and the longest start first.
        let own = f64::from(if is_triangular(&a) { shape.0 } else { shape.1 });
        depths = (slice_depth as f64 + own) / 2.0 * tiles as f64 / units as f64;
        depths = depths.max(slice_depth as f64);
    }
    let result = prices.result[usize::from(slices > 1 || !call.has_level_result())];
    let mut busy = depths * step + waves * (prices.tile + result * rows * columns);
    if let Tile::Portable(_) = tile {
        let slabs = slice_depth.div_ceil(stage) as f64;
        busy = busy.max((waves / WAITING_GROUPS).max(1.0) * slabs * SLAB_WAIT);
    }
    let mut cycles = overlapped([busy, traffic(call, all_units)]);

    let mut bytes = 0.0;
    if slices > 1 {
        cycles += LAUNCH;
        // The sums are written and read at about half of memory's speed.
        bytes += (4 * slices * kind.accumulator().size()) as f64 * (c.rows * c.columns) as f64;
    }
    if !matches!(tile, Tile::Portable(_)) {
        let in_place =
            matches!((tile, kind), (Tile::Hopper(_), DType::F16 | DType::Bf16 | DType::F64));
        let packed = |factor: &Operand, lines: usize| match factor.structure {
            Structure::General if in_place && is_level(factor, kind) => 0.0,
            _ => 2.8 * lines as f64 * a.columns.next_multiple_of(stage) as f64 * kind.size() as f64,
        };
        let packing =
            packed(&a, c.rows.max(shape.0 as usize)) + packed(&b, c.columns.max(shape.1 as usize));
        bytes += packing;
        let launches = u8::from(packing > 0.0) + u8::from(is_split(kind) || triangular);
        // Its own start takes a third of a launch more than that of a plain kernel.
        cycles += LAUNCH * (f64::from(launches) + 0.35);
    }
    cycles += bytes * call.items.len() as f64 / (BANDWIDTH * all_units as f64);
    Route { kernel: Kernel::Tiled(tile), slice_depth, cycles }
}
