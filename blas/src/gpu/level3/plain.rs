//! The products in plain arithmetic, which every device runs.

use xpu_core::{Arg, Grid};

use super::call::Call;
use super::ladder::fitting;
use super::tensor::Packing;
use super::tensor_text::{PACKED, is_split};
use super::tiles::{PortableTile, Tile};
use super::variant::{OPERAND, PROBLEM, is_rolled};
use crate::Result;
use crate::gpu::Gpu;
use crate::primitive::Memory;

/// The strips that the tensor cores left to plain arithmetic: `Gates` of `problem.cl`.
#[derive(Clone, Copy)]
pub(super) struct Gates<'a> {
    pub(super) memory: Memory<'a>,
    pub(super) ticket: u32,
    /// Where split factors are described.
    pub(super) packed: (&'a Packing, Memory<'a>),
}

/// Computes `call`, or only the strips that `gates` name.
pub(super) fn portable(
    gpu: &Gpu,
    call: &Call,
    tile: PortableTile,
    gates: Option<Gates>,
) -> Result<()> {
    let (variant, gated) = (call.variant(), gates.is_some());
    let selects = gated && is_split(variant.kind);
    let kernel = gpu.kernel(&(variant, tile, gated), "portable", || {
        let select = if selects { &[PACKED, include_str!("kernels/select.cl")][..] } else { &[] };
        let files = [&[OPERAND, PROBLEM], select, &[include_str!("kernels/portable.cl")]].concat();
        (variant.text())
            .define("TILE_ROWS", tile.rows)
            .define("TILE_COLUMNS", tile.columns)
            .define("TILE_DEPTH", tile.depth)
            .define("ITEM_ROWS", tile.item_rows)
            .define("ITEM_COLUMNS", tile.item_columns)
            .define("WIDTH", tile.width)
            .flag("ROLLED", is_rolled(gpu))
            .flag("GATED", gated)
            .flag("SELECTS", selects)
            .source("portable", &files)
    })?;
    if let Some(Tile::Portable(smaller)) = fitting(gpu, Tile::Portable(tile), variant.kind, &kernel)
    {
        return portable(gpu, call, smaller, gates);
    }
    let mut problem = call.problem();
    problem.tiles = call.tiles((tile.rows, tile.columns)) as u32;
    let mut groups = problem.tiles;
    if let Some(gates) = gates {
        problem.ticket = gates.ticket;
        groups = groups.min(3 * gpu.capabilities().compute_units.max(1));
    }
    let ([a, a_table, b, b_table], [c, c_table, bias]) = (call.factors(), call.result());
    let [gates, packing, scratch] = gates.map_or([a; 3], |Gates { memory, packed, .. }| {
        [memory.read(), Arg::value(packed.0), packed.1.read()]
    });
    let args =
        [Arg::value(&problem), a, a_table, b, b_table, c, c_table, bias, gates, packing, scratch];
    let args = &args[..if selects { 11 } else { 9 }];
    let grid = Grid::linear(groups, Tile::Portable(tile).group_size());
    // SAFETY: these are the kernel's parameters, and it keeps within the checked operands.
    unsafe { gpu.launch(&kernel, grid, args) }
}

/// Computes a whole, unsliced `call` of many tiny products without a triangular factor.
pub(super) fn tiny(gpu: &Gpu, call: &Call) -> Result<()> {
    let (variant, (m, n, k)) = (call.variant(), call.product.shape());
    let size = variant.kind.accumulator().size();
    // Small matrices want narrow items, whose neighbours' stores make whole sectors; larger ones
    // want items that reuse what they load.
    let (rows, columns, depth) = match (size, m.max(n)) {
        (4, ..=4) => (4, 1, 4),
        (4, ..=16) if k >= 8 => (4, 4, 8),
        (4, _) => (4, 8, 4),
        (8, ..=4) => (2, 2, 4),
        (8, ..=8) => (2, 8, 4),
        (8, _) => (4, 4, 4),
        _ => (2, 2, 2),
    };
    let key = (variant, rows, columns, depth);
    let (kernel, group) = gpu.fitted_kernel(&key, "tiny", gpu.group_size().min(128), |group| {
        (variant.text())
            .define("GROUP", group)
            .define("ITEM_ROWS", rows)
            .define("ITEM_COLUMNS", columns)
            .define("ITEM_DEPTH", depth)
            .flag("ROLLED", is_rolled(gpu))
            .source("tiny", &[OPERAND, PROBLEM, include_str!("kernels/tiny.cl")])
    })?;
    let items = call.jobs() * m.div_ceil(rows) * n.div_ceil(columns);
    let problem = call.problem();
    let ([a, a_table, b, b_table], [c, c_table, bias]) = (call.factors(), call.result());
    let args = [Arg::value(&problem), a, a_table, b, b_table, c, c_table, bias];
    // SAFETY: these are the kernel's parameters, and it keeps within the checked operands.
    unsafe {
        gpu.launch(&kernel, Grid::linear(items.div_ceil(group as usize) as u32, group), &args)
    }
}

/// Finishes `call`, which is not sliced, from the `slices` sums of each of its results.
pub(super) fn gather(gpu: &Gpu, call: &Call, sums: Memory, slices: usize) -> Result<()> {
    let variant = call.variant();
    let sharers = if slices > 16 { 16 } else { 1 };
    let key = (variant, sharers);
    let (kernel, group) = gpu.fitted_kernel(&key, "gather", gpu.group_size(), |group| {
        (variant.text())
            .define("GROUP", group)
            .define("SHARERS", sharers)
            .source("gather", &[OPERAND, PROBLEM, include_str!("kernels/gather.cl")])
    })?;
    let results = call.jobs() * call.rows.len() * call.columns.len();
    let (problem, slices, [c, c_table, bias]) = (call.problem(), slices as u32, call.result());
    let args = [Arg::value(&problem), Arg::value(&slices), sums.read(), c, c_table, bias];
    let grid = Grid::linear(results.div_ceil((group / sharers) as usize) as u32, group);
    // SAFETY: these are the kernel's parameters, and `sums` has a matrix for every slice.
    unsafe { gpu.launch(&kernel, grid, &args) }
}
