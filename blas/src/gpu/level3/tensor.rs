//! The products on tensor cores: pack the factors, multiply, and repair in plain arithmetic what
//! the tensor cores could not compute soundly.

use bytemuck::Zeroable;
use smallvec::SmallVec;
use xpu_core::{Arg, Backend, Grid, TileLayout, TileMap};

use super::call::{Call, Problem, common_stride, levels};
use super::plain::{self, Gates};
use super::tensor_text::{Multiply, Pack, is_split};
use super::tiles::{STAGE_BYTES, Tile, parts, tensor_generation};
use super::variant::{Form, is_tabled, is_triangular};
use crate::gpu::Gpu;
use crate::primitive::{Memory, Operand, Product, Step, Structure};
use crate::{DType, Result};

/// The unit of positions in scratch memory.
const CHUNK: u64 = 16;
/// A strip of 16-bit results for each of a group's eight warps.
const OUTGOING_BYTES: u32 = 8 * 64 * 16 * 2;

kernel_argument! {
    /// Where things are in scratch memory, in chunks. Each pair is for the rows, then the columns.
    pub(super) struct Packing {
        /// The packed factors.
        factors: [u64; 2],
        /// Their `Line`s.
        lines: [u64; 2],
        /// The lines in a stage, padded to whole tiles.
        counts: [u32; 2],
        /// Those of one job.
        stages: u32,
        unused: u32,
    }
}

/// How a call runs on the tensor cores, and where it keeps things in scratch memory.
pub(super) struct Plan {
    multiply: Multiply,
    packing: Packing,
    /// Those of the factors and of the result.
    maps: [Option<TileMap>; 3],
    /// Whether the columns are the rows over again, as in syrk.
    shared: bool,
    gates_offset: u64,
    /// The scratch memory that it needs.
    pub(super) bytes: u64,
}

impl Plan {
    pub(super) fn new(gpu: &Gpu, call: &Call, tile: Tile) -> Self {
        let Product { kind, a, b, .. } = call.product;
        let variant = call.variant();
        let [rows, columns] = [a, b.transpose()].map(|factor| match tile {
            Tile::Hopper(_) => factor_map(gpu, &call.product, &factor),
            _ => None,
        });
        let outgoing =
            if variant.result().size() == 2 { outgoing_strips(gpu, tile, kind) } else { 0 };
        let results = (outgoing > 0).then(|| tile_map(gpu, &call.product, &call.product.c, 16));
        let maps = [rows, columns, results.flatten()];
        let multiply = Multiply {
            variant,
            tile,
            direct: [rows.is_some(), columns.is_some()],
            outgoing: if maps[2].is_some() { outgoing } else { 0 },
            gated: is_split(kind) || is_triangular(&a) || is_triangular(&b),
        };
        let (rows, columns) = tile.shape(kind);
        let mut counts = [
            (call.rows.len() as u32).next_multiple_of(rows) * parts(kind),
            (call.columns.len() as u32).next_multiple_of(columns),
        ];
        let symmetric = is_symmetric(call);
        if symmetric {
            counts = [counts[0].max(counts[1]); 2];
        }
        let shared = symmetric && is_same(&a, &b.transpose());
        let stages = call.slice_depth.div_ceil(STAGE_BYTES as usize / kind.size()) as u32;
        let mut packing = Packing { counts, stages, ..Packing::zeroed() };
        let (jobs, mut chunks) = (call.jobs() as u64, 0);
        for (side, count) in counts.into_iter().enumerate().take(2 - usize::from(shared)) {
            if !multiply.direct[side] {
                let lines = jobs * u64::from(count);
                packing.factors[side..].fill(chunks);
                chunks += lines * u64::from(stages) * u64::from(STAGE_BYTES) / CHUNK;
                packing.lines[side..].fill(chunks);
                chunks += lines;
            }
        }
        let strips = jobs * u64::from(counts[0] / 64) * u64::from(counts[1] / 16);
        let gates_offset = chunks * CHUNK;
        let bytes = gates_offset + CHUNK + if multiply.gated { strips } else { 0 };
        Self { multiply, packing, maps, shared, gates_offset, bytes }
    }

    pub(super) fn run(&self, gpu: &Gpu, call: &Call, scratch: Memory) -> Result<()> {
        if self.multiply.direct != [true; 2] {
            self.pack(gpu, call, scratch)?;
        }
        self.multiply(gpu, call, scratch)
    }

    /// Computes `call`, whose factors are those that [`run`](Self::run) just packed, exchanged and
    /// transposed. Only if [`is_symmetric`].
    pub(super) fn run_mirrored(&self, gpu: &Gpu, call: &Call, scratch: Memory) -> Result<()> {
        let mut plan = Self { packing: self.packing, ..Self::new(gpu, call, self.multiply.tile) };
        plan.packing.factors.reverse();
        plan.packing.lines.reverse();
        plan.multiply(gpu, call, scratch)
    }

    fn pack(&self, gpu: &Gpu, call: &Call, scratch: Memory) -> Result<()> {
        let Self { multiply: Multiply { variant, tile, direct, .. }, packing, .. } = *self;
        let kind = variant.kind;
        let large_groups = gpu.info().backend == Backend::Cuda;
        // Few lines in many items keep a long line in cache between its two readings.
        let (lines, group, unroll) = match packing.stages {
            64.. if is_split(kind) && large_groups => (8, 1024, 2),
            _ if is_split(kind) => (8, 256, 4),
            _ => (16, 256, 2),
        };
        let triangular = is_triangular(&call.product.a) || is_triangular(&call.product.b);
        let shape = if triangular { tile.shape(kind) } else { (256, 256) };
        let pack = Pack { variant: variant.factors_only(), shape, direct, lines, group, unroll };
        let kernel = gpu.kernel(&pack, "pack", || pack.source())?;

        let count = u32::from(!direct[0]) * packing.counts[0] / parts(kind)
            + u32::from(!direct[1] && !self.shared) * packing.counts[1];
        // A split line has one scale, so one group must see all of it.
        let deep =
            if is_split(kind) { 1 } else { packing.stages.div_ceil(group / 4 / lines * unroll) };
        let grid = Grid::new([count / lines, deep.min(1 << 15), call.jobs() as u32], [group, 1, 1]);
        let (problem, [a, a_table, b, b_table]) = (call.problem(), call.factors());
        let args =
            [Arg::value(&problem), Arg::value(&packing), a, a_table, b, b_table, scratch.write()];
        // SAFETY: these are the kernel's parameters, and `scratch` has the bytes that were planned.
        unsafe { gpu.launch(&kernel, grid, &args) }
    }

    fn multiply(&self, gpu: &Gpu, call: &Call, scratch: Memory) -> Result<()> {
        let Multiply { variant, tile, gated, outgoing, .. } = self.multiply;
        let kernel = gpu.kernel(&self.multiply, "tensor", || {
            self.multiply.source(tensor_generation(gpu.info()).unwrap_or_default())
        })?;
        let memory = scratch.skip(self.gates_offset as usize)?;
        let gates =
            Gates { memory, ticket: gpu.level3.next_ticket(), packed: (&self.packing, scratch) };
        let tiles = call.tiles(tile.shape(variant.kind)) as u32;
        let problem = &mut call.problem();
        (problem.tiles, problem.ticket) = (tiles, gates.ticket);

        let maps = self.maps.map(|map| map.unwrap_or(TileMap::zeroed()));
        let mut args = SmallVec::<[Arg; 14]>::new();
        args.extend([Arg::value::<Problem>(problem), Arg::value(&self.packing), scratch.read()]);
        args.extend(call.result());
        args.push(gates.memory.write());
        let mut grid = Grid::linear(tiles, tile.group_size());
        if let Tile::Hopper(tile) = tile {
            // The factors are arguments so that they outlive the copy engine's reads.
            args.extend(call.factors().into_iter().chain(maps.iter().map(Arg::value)));
            let clusters = (gpu.capabilities().compute_units / tile.cluster).max(1);
            grid.groups[0] = tiles.min(clusters) * tile.cluster;
        }
        if gpu.info().backend == Backend::Cuda {
            grid.shared_bytes = tile.shared_bytes(variant.kind) + outgoing * OUTGOING_BYTES;
        }
        // SAFETY: these are the kernel's parameters; it reads what `pack` wrote, or the factors.
        unsafe { gpu.launch(&kernel, grid, &args) }?;
        if gated {
            plain::portable(gpu, call, super::repair_tile(gpu, call)?, Some(gates))?;
        }
        Ok(())
    }
}

/// Whether the rows and the columns of `call` pack to the same layout.
pub(super) fn is_symmetric(call: &Call) -> bool {
    call.product.c.triangle().is_some()
        && call.rows == call.columns
        && !call.product.kind.is_complex()
}

pub(super) fn is_same(x: &Operand, y: &Operand) -> bool {
    let same = |x: Memory, y: Memory| x.view().has_same_start(y.view());
    let same_steps = match (x.step, y.step) {
        (Step::Stride(x), Step::Stride(y)) => x == y,
        (Step::Table(x), Step::Table(y)) => same(x, y),
        _ => false,
    };
    same(x.memory, y.memory)
        && same_steps
        && (x.offset, x.ld, Form::of(x)) == (y.offset, y.ld, Form::of(y))
}

/// How many strips of each warp fit the shared memory that the stages leave: a power of two, or 0.
fn outgoing_strips(gpu: &Gpu, tile: Tile, kind: DType) -> u32 {
    let Tile::Hopper(hopper) = tile else { return 0 };
    let room = gpu.capabilities().dynamic_shared_memory.saturating_sub(tile.shared_bytes(kind));
    (room / OUTGOING_BYTES).min(hopper.lines / 32).checked_ilog2().map_or(0, |log| 1 << log)
}

/// A description for the copy engine of a factor whose rows are its lines, if it needs no packing.
fn factor_map(gpu: &Gpu, product: &Product, factor: &Operand) -> Option<TileMap> {
    let (Structure::General, DType::F16 | DType::Bf16 | DType::F64) =
        (factor.structure, product.kind)
    else {
        return None;
    };
    let runs = if factor.transposed { 64 } else { STAGE_BYTES / product.kind.size() as u32 };
    tile_map(gpu, product, factor, runs)
}

/// A description of an operand of the product's type, in boxes of so many `runs` of 128 bytes.
fn tile_map(gpu: &Gpu, product: &Product, operand: &Operand, runs: u32) -> Option<TileMap> {
    if is_tabled(operand) {
        return None;
    }
    let (size, (rows, columns)) = (product.kind.size(), operand.stored_shape());
    let (items, stride) = match common_stride(levels(operand).1) {
        0 => (1, operand.ld),
        stride => (operand.step.of(product.batch - 1) / stride + 1, stride),
    };
    let layout = TileLayout {
        shape: [rows, columns, i32::try_from(items).ok()? as usize],
        strides: [operand.ld, stride],
        tile: [STAGE_BYTES / size as u32, runs],
    };
    let start = operand.start(product.kind).ok()?;
    if !start.is_aligned(0, 16) || layout.strides.iter().any(|stride| stride * size % 16 != 0) {
        return None;
    }
    match size {
        _ if gpu.is_dry_run() => Some(TileMap::zeroed()),
        2 => start.view().cast::<u16>().ok()?.tile_map(&layout),
        _ => start.view().cast::<u64>().ok()?.tile_map(&layout),
    }
}
