//! Which kernel computes a product, with which tile, in how many slices of the depth.
//!
//! A rough model gives the cycles of each tile that the device has, and the fewest win. Its figures
//! were taken on an H200; only their ratios matter.

use super::call::Call;
use super::direct;
use super::ladder::Family;
use super::tensor_text::is_split;
use super::tiles::{HopperTile, Tile, parts};
use super::variant::is_triangular;
use crate::gpu::Gpu;
use crate::primitive::{Operand, Product, Structure};
use crate::{DType, Result};

/// Under this depth the split's own errors could pass the bound of a plain product.
const SHALLOWEST_SPLIT: usize = 128;
/// No slice is shallower.
const SHALLOWEST_SLICE: usize = 256;
/// The cycles that one more launch adds.
const LAUNCH: f64 = 5000.0;
/// The bytes that a compute unit moves in a cycle, when all do.
const BANDWIDTH: f64 = 16.0;

#[derive(Clone, Copy, Debug)]
pub(super) enum Kernel {
    /// One whose tile comes from a ladder.
    Tiled(Tile),
    Direct(direct::Plan),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Route {
    pub(super) kernel: Kernel,
    pub(super) slice_depth: usize,
    pub(super) cycles: f64,
}

/// Whether `product` is a batch of matrices so small that an item should read its own factors.
pub(super) fn is_tiny(product: &Product) -> bool {
    let (m, n, k) = product.shape();
    let triangular = is_triangular(&product.a) || is_triangular(&product.b);
    let most = if product.kind.size() >= 8 { 24 } else { 32 };
    product.batch >= 16 && m.max(n) <= most && k <= 64 && !triangular
}

pub(super) fn choose(gpu: &Gpu, call: &Call) -> Result<Route> {
    let kind = call.product.kind;
    if call.suits_every_kernel() {
        return choose_tile(gpu, call);
    }
    let may_use_units = !(is_split(kind) && gpu.level3.is_plain());
    direct::choose(gpu, call, may_use_units).ok_or_else(|| super::no_tile(gpu, kind))
}

/// The best of the kernels whose tiles come from a ladder.
pub(super) fn choose_tile(gpu: &Gpu, call: &Call) -> Result<Route> {
    let kind = call.product.kind;
    let [first, others @ ..] = super::required_ladder(gpu, Family::Portable, kind)?;
    let must_be_plain =
        is_split(kind) && (gpu.level3.is_plain() || call.product.a.columns < SHALLOWEST_SPLIT);
    let tensor = gpu.level3.ladder(gpu.info(), Family::Tensor, kind).filter(|_| !must_be_plain);
    let units = gpu.capabilities().compute_units.max(1) as usize;
    // A cluster's wide tiles reach further past a triangle's diagonal, so it may do better without.
    let unclustered = match tensor {
        Some([.., Tile::Hopper(tile)]) if call.product.c.triangle().is_some() => {
            Some(Tile::Hopper(HopperTile { cluster: 1, ..tile }))
        }
        _ => None,
    };
    let tiles = others.into_iter().chain(tensor.into_iter().flatten()).chain(unclustered);
    let routes = tiles.map(|tile| route(call, tile, units));
    Ok(routes.fold(
        route(call, first, units),
        |best, next| if next.cycles < best.cycles { next } else { best },
    ))
}

/// How a kernel spends its time on one compute unit.
struct Pace {
    /// Real multiply-adds in a cycle.
    rate: f64,
    /// What fetching a line of a tile costs, in multiply-adds for each step of the depth.
    edge: f64,
    /// The cycles before and after a tile's sums in which the unit does nothing else.
    idle: f64,
    /// The groups that keep a unit busy.
    crowd: usize,
}

fn pace(tile: Tile, kind: DType) -> Pace {
    let rate = |[double, split, half]: [f64; 3]| match kind {
        _ if kind.is_double() => double,
        _ if is_split(kind) => split,
        _ => half,
    };
    match tile {
        Tile::Hopper(_) => {
            Pace { rate: rate([140.0, 600.0, 1900.0]), edge: 16.0, idle: 4000.0, crowd: 1 }
        }
        Tile::Mma(_) => {
            Pace { rate: rate([130.0, 330.0, 800.0]), edge: 12.0, idle: 1000.0, crowd: 2 }
        }
        _ => Pace { rate: rate([50.0, 128.0, 128.0]), edge: 32.0, idle: 200.0, crowd: 4 },
    }
}

fn route(call: &Call, tile: Tile, all_units: usize) -> Route {
    let Product { kind, a, b, c, .. } = call.product;
    let triangular = is_triangular(&a) || is_triangular(&b);
    let cluster = if let Tile::Hopper(hopper) = tile { hopper.cluster } else { 1 };
    let (shape, pace, units) =
        (tile.shape(kind), pace(tile, kind), (all_units / cluster as usize).max(1));
    let mut tiles = call.tiles(shape);
    let is_half = c.triangle().is_some() && c.rows == c.columns;
    if is_half && !call.folds(shape) && !matches!(tile, Tile::Hopper(_)) {
        tiles = tiles.div_ceil(2);
    }
    let slices = match a.columns / SHALLOWEST_SLICE {
        most @ 4.. if !triangular && 2 * tiles <= units => most.min(pace.crowd * units / tiles),
        _ => 1,
    };
    let slice_depth =
        if slices > 1 { a.columns.div_ceil(slices).next_multiple_of(64) } else { a.columns };

    let (rows, columns) = (f64::from(shape.0 * parts(kind)), f64::from(shape.1 / cluster));
    let step = (rows * columns + pace.edge * (rows + columns)) * f64::from(parts(kind)) / pace.rate;
    let waves = (tiles * a.columns.div_ceil(slice_depth)).div_ceil(units) as f64;
    let mut cycles = if triangular {
        // The tiles go from the whole depth down to their own length, and the longest start first.
        let own = f64::from(if is_triangular(&a) { shape.0 } else { shape.1 });
        let depths = (slice_depth as f64 + own) / 2.0 * tiles as f64 / units as f64;
        depths.max(slice_depth as f64) * step + waves * pace.idle
    } else {
        waves * (slice_depth as f64 * step + pace.idle)
    };

    let mut bytes = 0.0;
    if slices > 1 {
        cycles += LAUNCH;
        bytes += (2 * slices * kind.accumulator().size()) as f64 * (c.rows * c.columns) as f64;
    }
    if !matches!(tile, Tile::Portable(_)) {
        let in_place =
            matches!((tile, kind), (Tile::Hopper(_), DType::F16 | DType::Bf16 | DType::F64));
        let packed = |factor: &Operand, lines: usize| match factor.structure {
            Structure::General if in_place && (factor.ld * kind.size()).is_multiple_of(16) => 0.0,
            _ => 3.0 * lines as f64 * a.columns as f64 * kind.size() as f64,
        };
        let packing =
            packed(&a, c.rows.max(shape.0 as usize)) + packed(&b, c.columns.max(shape.1 as usize));
        bytes += packing;
        cycles +=
            LAUNCH * f64::from(u8::from(packing > 0.0) + u8::from(is_split(kind) || triangular));
    }
    cycles += bytes * call.items.len() as f64 / (BANDWIDTH * all_units as f64);
    Route { kernel: Kernel::Tiled(tile), slice_depth, cycles }
}
