//! The matrix-matrix primitives as generated kernels.
//!
//! A product is cut into calls that fit the kernels' indices and the scratch memory. Each call gets
//! a [route](route): a kernel, a tile from the device's [ladder](ladder) and a number of slices.

mod call;
mod cost;
mod direct;
pub(crate) mod ladder;
mod method;
mod mixture;
mod modular;
mod plain;
mod route;
mod settings;
mod solve;
mod state;
mod tensor;
mod tensor_text;
mod tile_cost;
pub(crate) mod tiles;
mod variant;
mod vector;

use self::call::{Call, pieces};
use self::ladder::{Family, Ladder};
pub(crate) use self::method::{Method, Paces};
use self::mixture::Mixture;
use self::route::{Kernel, Route};
pub use self::settings::IntegerUnits;
pub(crate) use self::solve::{solve_block, solve_order};
pub(crate) use self::state::State;
use self::tiles::{PortableTile, Tile};
pub(crate) use self::vector::as_product;
use super::{Gpu, Scratch};
use crate::primitive::{Bias, Epilogue, Mixed, Operand, Product, Step, Triangular};
use crate::{DType, Error, Result, c64, decompose};

/// The kernels index rows, columns and depth with 32 bits.
const LONGEST: usize = 1 << 30;
/// The most jobs in a launch that packs, which has them along its third axis.
const MOST_JOBS: usize = 65535;

fn most_groups(gpu: &Gpu) -> usize {
    // Some stacks count a launch's items with 32 bits.
    gpu.capabilities().max_groups[0].min(1 << 22) as usize
}

pub(crate) fn required_ladder(gpu: &Gpu, family: Family, kind: DType) -> Result<Ladder> {
    gpu.level3.ladder(gpu.info(), family, kind).ok_or_else(|| no_tile(gpu, kind))
}

fn no_tile(gpu: &Gpu, kind: DType) -> Error {
    let what = format!("level 3 in {kind}, since no tile fits its groups and shared memory");
    xpu_core::Error::unsupported(gpu.info().selector, what, "choose another device").into()
}

/// The tile with which plain arithmetic stands in for the tensor cores.
fn repair_tile(gpu: &Gpu, call: &Call) -> Result<PortableTile> {
    match required_ladder(gpu, Family::Portable, call.product.kind)?[2] {
        Tile::Portable(tile) => Ok(tile),
        _ => unreachable!("a ladder holds tiles of its own family"),
    }
}

/// Scratch memory, unless the device has no room for it.
fn try_scratch(gpu: &Gpu, bytes: usize) -> Result<Option<Scratch<'_>>> {
    match gpu.scratch(bytes) {
        Err(Error::Device(xpu_core::Error::OutOfMemory { .. })) => Ok(None),
        other => other.map(Some),
    }
}

pub(crate) fn product(gpu: &Gpu, product: &Product) -> Result<()> {
    let (m, n, k) = product.shape();
    if m.max(n).max(k) > LONGEST {
        return halve(product).iter().try_for_each(|half| self::product(gpu, half));
    }
    if product.batch > u32::MAX as usize {
        let what = format!("a batch of {} products", product.batch);
        return Err(xpu_core::Error::unsupported(gpu.info().selector, what, "split it").into());
    }
    if modular::suits(gpu, product) {
        return modular::product(gpu, product);
    }
    compute_items(gpu, product, Mixture::default())
}

pub(crate) fn mixed(gpu: &Gpu, problem: &Mixed) -> Result<()> {
    let (mixture, product) = Mixture::of(gpu, problem)?;
    compute_items(gpu, &product, mixture)
}

/// Computes a product whose sizes fit the kernels, as many items at a time as a launch takes.
fn compute_items(gpu: &Gpu, product: &Product, mixture: Mixture) -> Result<()> {
    let (m, n, _) = product.shape();
    let halves = product.halves();
    let halves = &halves[..1 + usize::from(product.mirrored)];
    let groups = m.div_ceil(16).saturating_mul(n.div_ceil(16));
    for items in pieces(0..product.batch, most_groups(gpu) / groups) {
        let calls = halves.iter().map(|half| Call::new(half, items.clone()).with(mixture));
        let calls: smallvec::SmallVec<[Call; 2]> = calls.collect();
        let route = route::choose(gpu, &calls[0])?;
        match (route.kernel, &calls[..]) {
            // A plan suits only its own call's factors, which the second half exchanges.
            (Kernel::Direct(_), [_, second]) => {
                follow(gpu, &calls[..1], route)?;
                follow(gpu, &calls[1..], route::choose(gpu, second)?)?;
            }
            _ => follow(gpu, &calls, route)?,
        }
    }
    Ok(())
}

fn follow(gpu: &Gpu, calls: &[Call], route: Route) -> Result<()> {
    if route.slice_depth < calls[0].product.a.columns {
        return calls.iter().try_for_each(|call| compute_in_slices(gpu, call, route));
    }
    launch(gpu, calls, route.kernel)
}

fn launch(gpu: &Gpu, calls: &[Call], kernel: Kernel) -> Result<()> {
    match kernel {
        Kernel::Tiled(tile) => compute(gpu, calls, tile),
        Kernel::Direct(plan) => calls.iter().try_for_each(|call| plan.run(gpu, call)),
        Kernel::Tiny => calls.iter().try_for_each(|call| plain::tiny(gpu, call)),
    }
}

/// A small, plain product with the tile that the tuner is trying.
pub(crate) fn product_with(gpu: &Gpu, product: &Product, tile: Tile) -> Result<()> {
    compute(gpu, &[Call::new(product, 0..product.batch)], tile)
}

/// A small, plain product by the `method` that is being measured.
pub(crate) fn product_by(gpu: &Gpu, product: &Product, method: Method) -> Result<()> {
    let call = Call::new(product, 0..product.batch);
    let route = route::best_by(gpu, &call, method).ok_or_else(|| no_tile(gpu, product.kind))?;
    follow(gpu, &[call], route)
}

/// What the model expects of that, if the device has `method`.
pub(crate) fn expected_seconds(gpu: &Gpu, product: &Product, method: Method) -> Option<f64> {
    let route = route::best_by(gpu, &Call::new(product, 0..product.batch), method)?;
    Some((route.cycles + cost::LAUNCH) / cost::CYCLES_IN_A_SECOND)
}

/// Two products that make up one whose longest dimension, which has no structure, is halved.
fn halve<'a>(product: &Product<'a>) -> [Product<'a>; 2] {
    let (&Product { a, b, c, epilogue, .. }, (m, n, k)) = (product, product.shape());
    let longest = m.max(n).max(k);
    [0..longest / 2, longest / 2..longest].map(|part| {
        let (start, length) = (part.start, part.len());
        let moved = |per_row: bool| {
            let offset = |bias: Bias| bias.offset + if bias.per_row == per_row { start } else { 0 };
            Epilogue {
                bias: epilogue.bias.map(|bias| Bias { offset: offset(bias), ..bias }),
                ..epilogue
            }
        };
        if longest == k {
            let (a, b) = (a.block(0, start, m, length), b.block(start, 0, length, n));
            match start {
                0 => Product { a, b, epilogue: Epilogue::default(), ..*product },
                _ => Product { a, b, beta: c64::ONE, ..*product },
            }
        } else if longest == m {
            let (a, c) = (a.block(start, 0, length, k), c.block(start, 0, length, n));
            Product { a, c, epilogue: moved(true), ..*product }
        } else {
            let (b, c) = (b.block(0, start, k, length), c.block(0, start, m, length));
            Product { b, c, epilogue: moved(false), ..*product }
        }
    })
}

fn compute_in_slices(gpu: &Gpu, call: &Call, route: Route) -> Result<()> {
    let mut sliced = call.clone();
    sliced.slice_depth = route.slice_depth;
    if let Kernel::Direct(plan) = route.kernel
        && direct::joins(gpu)
    {
        return match plan.run(gpu, &sliced) {
            Err(Error::Device(xpu_core::Error::OutOfMemory { .. })) => plan.run(gpu, call),
            other => other,
        };
    }
    let results = sliced.jobs() * call.rows.len() * call.columns.len();
    let Some(sums) = try_scratch(gpu, results * call.product.kind.accumulator().size())? else {
        return launch(gpu, std::slice::from_ref(call), route.kernel);
    };
    let (mut sliced, slices) = (sliced.clone(), sliced.slices());
    sliced.sums = Some(sums.memory());
    launch(gpu, &[sliced], route.kernel)?;
    plain::gather(gpu, call, sums.memory(), slices)
}

/// Computes one call, or the two halves of a mirrored one, in as many windows as memory requires.
fn compute(gpu: &Gpu, calls: &[Call], tile: Tile) -> Result<()> {
    if let Tile::Portable(tile) = tile {
        return calls.iter().try_for_each(|call| plain::portable(gpu, call, tile, None));
    }
    let mut limit = gpu.level3.scratch_limit(gpu.info());
    if calls.len() == 2 && !tensor::is_symmetric(&calls[0]) {
        return calls.chunks(1).try_for_each(|call| compute_within(gpu, call, tile, &mut limit));
    }
    compute_within(gpu, calls, tile, &mut limit)
}

fn compute_within(gpu: &Gpu, calls: &[Call], tile: Tile, limit: &mut u64) -> Result<()> {
    let call = &calls[0];
    let plan = tensor::Plan::new(gpu, call, tile);
    if plan.bytes <= *limit && call.jobs() <= MOST_JOBS {
        if let Some(scratch) = try_scratch(gpu, plan.bytes as usize)? {
            plan.run(gpu, call, scratch.memory())?;
            return calls[1..]
                .iter()
                .try_for_each(|call| plan.run_mirrored(gpu, call, scratch.memory()));
        }
        *limit = plan.bytes - 1;
    }
    // Windows start at multiples of the largest tile. Small ones would leave the device idle.
    let narrowest = if *limit < 32 << 20 { 256 } else { 1024 };
    for call in calls {
        if call.items.len() == 1 && call.rows.len().max(call.columns.len()) <= narrowest {
            plain::portable(gpu, call, repair_tile(gpu, call)?, None)?;
            continue;
        }
        let halves = call.halved(256);
        halves.chunks(1).try_for_each(|half| compute_within(gpu, half, tile, limit))?;
    }
    Ok(())
}

/// trmm: a product from a copy of `b`, as many items and columns at a time as memory allows.
pub(crate) fn triangular_product(gpu: &Gpu, problem: &Triangular) -> Result<()> {
    let &Triangular { kind, alpha, a, b, batch } = problem;
    // Residues take no triangle, so they are given the rectangles within it.
    let (target, update, source) = decompose::triangular_steps(problem, a.rows / 512 * 256);
    if modular::suits(gpu, &update) {
        triangular_product(gpu, &target)?;
        product(gpu, &update)?;
        return triangular_product(gpu, &source);
    }
    let column_bytes = b.rows * kind.size();
    let limit = gpu.level3.scratch_limit(gpu.info()) as usize;
    let mut width = (limit / column_bytes / batch).clamp(1, b.columns);
    let scratch = loop {
        match try_scratch(gpu, width * column_bytes * batch)? {
            Some(scratch) => break scratch,
            None if width > 1 => width /= 2,
            None => break gpu.scratch(column_bytes * batch)?,
        }
    };
    for columns in pieces(0..b.columns, width) {
        let b = b.block(0, columns.start, b.rows, columns.len());
        let (rows, columns) = b.stored_shape();
        let mut copy = Operand::dense(scratch.memory(), rows, columns, rows);
        copy.step = Step::Stride(rows * columns);
        let copy = if b.transposed { copy.transpose() } else { copy };
        gpu.copy(kind, b, copy, batch)?;
        product(
            gpu,
            &Product { batch, ..Product::new(kind, alpha, a, copy, c64::ZERO, b) }.normalized(),
        )?;
    }
    Ok(())
}
