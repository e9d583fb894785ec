//! The cycles of the direct kernel, and so its shape and its slices for a call.
//!
//! The figures are fitted to the times of all plans on 890 shapes, most of them random, on an H100.

use super::unit::Unit;
use super::{Plan, join, plans};
use crate::gpu::Gpu;
use crate::gpu::level3::call::Call;
use crate::gpu::level3::cost::{BANDWIDTH, LAUNCH, overlapped, traffic};
use crate::gpu::level3::route::{Kernel, Route};
use crate::gpu::level3::tiles::parts;
use crate::primitive::Structure;

// What a compute unit spends on a group.
/// A byte that is copied, if it is aligned or not.
const COPY: [f64; 2] = [0.017, 0.031];
/// A number that a team reads: in whole blocks, in pieces of a term, to widen it, or as it is.
const READ_IN_BLOCKS: f64 = 0.0044;
const READ_IN_PIECES: f64 = 0.026;
const READ_AND_WIDEN: f64 = 0.033;
const READ: f64 = 0.0081;
/// A multiply-add of 16-bit numbers on a unit, and any other.
const NARROW_TERM: f64 = 0.0014;
const WIDE_TERM: f64 = 0.0071;
/// A team's start and end.
const TEAM: f64 = 84.0;
/// A byte of sums that is shared, one that is stored, and one that is left for other slices.
const SHARED_SUM: f64 = 0.022;
const STORED_SUM: f64 = 0.0054;
const PARTIAL_SUM: f64 = 0.082;
/// What a stored one adds if the result's columns are not aligned.
const SHIFTED_SUM: f64 = 0.032;
/// The share that is lost without another group to fill the gaps.
const LONELINESS: f64 = 0.33;
/// The share of memory's speed that is lost to runs of 128 bytes. Shorter ones lose by the square.
const SCATTERING: f64 = 0.021;
/// The cache's time for a byte of a factor, and for a run.
const CACHED_BYTE: f64 = 0.018;
const RUN: f64 = 2.4;

// What a group waits for.
const START: f64 = 610.0;
const STAGE: f64 = 820.0;
/// So many teams keep a compute unit busy.
const BUSY_TEAMS: f64 = 3.0;
/// A level of slices, and a byte that is added there.
const JOIN: f64 = 4700.0;
const JOINED_BYTE: f64 = 0.013;

/// The best plan for general factors, on the device's matrix units or else in plain arithmetic.
pub(in crate::gpu::level3) fn choose(gpu: &Gpu, call: &Call, on_units: bool) -> Option<Route> {
    if [call.product.a, call.product.b].iter().any(|it| it.structure != Structure::General) {
        return None;
    }
    let [a, b, _] = call.formats();
    let unit = if on_units { Unit::of(gpu.info(), [a, b])? } else { Unit::Plain };
    let (k, units) = (call.product.a.columns, gpu.compute_units());
    let traffic = traffic(call, units);
    let mut best: Option<Route> = None;
    plans::each(gpu, call, unit, |plan| {
        let tiles = call.tiles(plan.tile());
        let mut last = 0;
        for groups in [0, units / 8, units / 2, units, 2 * units, 4 * units, 8 * units] {
            let slices = (groups.min(join::MOST_GROUPS) / tiles).clamp(1, 2 * units);
            let grain = plan.shape.depth.max(64) as usize;
            let slice_depth = k.div_ceil(slices).next_multiple_of(grain).min(k).max(1);
            if std::mem::replace(&mut last, slice_depth) != slice_depth {
                let cycles = cycles(gpu, call, plan, slice_depth, traffic);
                let route = Route { kernel: Kernel::Direct(plan), slice_depth, cycles };
                best = Some(best.map_or(route, |best| best.cheaper(route)));
            }
        }
    });
    best
}

/// What a compute unit spends on the sums of a group that goes so `deep`.
fn summing(Plan { setting, shape, .. }: Plan, deep: usize) -> f64 {
    let packing = setting.unit.packing();
    let copied = deep.next_multiple_of(shape.depth as usize) as f64;
    let summed = if packing > 1 { copied } else { deep.next_multiple_of(8) as f64 };
    let parts = f64::from(parts(setting.scalar));
    let fetching = (0..2).map(|index| {
        let (side, lines) = (setting.sides[index], f64::from(shape.lines[index]));
        let read = match packing {
            1 if setting.scalar.is_double() => READ,
            1 => READ_AND_WIDEN,
            _ if side.is_aligned && (side.runs_deep || packing == 2) => READ_IN_BLOCKS,
            _ => READ_IN_PIECES,
        };
        let copy = COPY[usize::from(!side.is_aligned)] * f64::from(side.size());
        lines * (copied * copy + summed * parts * f64::from(shape.teams[1 - index]) * read)
    });
    let term = if packing > 1 { NARROW_TERM * 2.0 / f64::from(packing) } else { WIDE_TERM };
    let terms = f64::from(shape.lines[0] * shape.lines[1]) * summed * parts * parts;
    (fetching.sum::<f64>().powi(2) + (terms * term).powi(2)).sqrt()
}

fn cycles(gpu: &Gpu, call: &Call, plan: Plan, slice_depth: usize, traffic: f64) -> f64 {
    let Plan { setting, shape, is_swapped } = plan;
    let (m, n, k) = call.product.shape();
    let slices = k.div_ceil(slice_depth).max(1);
    let turns = slice_depth.div_ceil(shape.depth as usize);
    let mut groups = call.tiles(plan.tile()) * slices;
    if call.product.c.triangle().is_some() && !call.folds(plan.tile()) {
        groups = groups.div_ceil(2) + slices;
    }
    let each = groups.div_ceil(gpu.compute_units()) as f64;
    // The lines that a tile really has, on average.
    let lengths = if is_swapped { [n, m] } else { [m, n] };
    let lines =
        [0, 1].map(|it| lengths[it] as f64 / lengths[it].div_ceil(shape.lines[it] as _) as f64);

    let teams = f64::from(shape.teams.iter().product::<u32>());
    let layer = setting.layer_bytes(&shape);
    let column = f64::from(plan.tile().0) * setting.scalar.size() as f64;
    let shared = column * f64::from(plan.tile().1 * shape.teams[2]);
    let mut work = summing(plan, slice_depth) + teams * TEAM + shared * SHARED_SUM;
    let storing = STORED_SUM + if call.has_level_result() { 0.0 } else { SHIFTED_SUM };
    work += column * lines[usize::from(!is_swapped)] * storing;
    let mut joining = 0.0;
    if slices > 1 {
        let tree = join::tree(slices, layer);
        work += f64::from(layer) * PARTIAL_SUM;
        joining = f64::from(tree.levels) * (JOIN + f64::from(tree.radix * layer) * JOINED_BYTE);
        joining += if join::joins(gpu) { 0.0 } else { LAUNCH };
    }

    let resident = setting.resident_with(&shape, turns as u32, gpu.info());
    let waiting = START + turns as f64 * STAGE / f64::from(shape.stages - 1);
    let alone = (each / f64::from(resident)).max(1.0) * (waiting + work * BUSY_TEAMS / teams);
    let together = each * work * (1.0 + LONELINESS / each.min(f64::from(resident)));

    let (mut caching, mut scattered) = (0.0, 0.0);
    for (index, side) in setting.sides.into_iter().enumerate() {
        let (size, tile) = (f64::from(side.size()), shape.lines[index]);
        let runs = if side.runs_deep { lines[index] * turns as f64 } else { slice_depth as f64 };
        caching += each * (runs * RUN + lines[index] * slice_depth as f64 * size * CACHED_BYTE);
        let (run, whole) = if side.runs_deep { (shape.depth, k) } else { (tile, lengths[index]) };
        if whole > run as usize {
            let bytes = lengths[index] as f64 * k as f64 * call.items.len() as f64 * size;
            scattered += bytes * SCATTERING * (128.0 / (f64::from(run) * size)).powi(2);
        }
    }
    let memory = traffic + scattered / (BANDWIDTH * gpu.compute_units() as f64);
    overlapped([together, alone, memory.max(caching)]) + joining
}
