//! `f64` and `c64` products on integer matrix units, by the Ozaki scheme with the Chinese remainder
//! theorem: scale each line to integers, multiply their residues as bytes, and join the results.
//!
//! Only the rounding to integers loses anything. The kernel that splits decides whether that keeps
//! the bound of a plain product, and if not, the ordinary kernels run in place of the rest.

mod moduli;
mod trial;
mod units;

use bytemuck::Zeroable;
use xpu_core::{Arg, Grid, Source};

use self::moduli::Moduli;
pub(super) use self::trial::Verdicts;
use self::units::Unit;
use super::call::Call;
use super::variant::{OPERAND, PROBLEM, is_rolled, is_tabled, is_triangular};
use super::{IntegerUnits, halve, launch, most_groups, route, tensor, try_scratch};
use crate::Result;
use crate::gpu::{Gpu, Text};
use crate::primitive::{Memory, Product, Structure};

/// Under this depth few inputs would pass, since the bound is so small.
const SHALLOWEST: usize = 256;
/// Sums of so many products of bytes stay under 2^31.
const DEEPEST: usize = 1 << 15;
const STAGE_DEPTH: usize = 128;
/// Windows start at multiples of this, which every tile divides.
const GRAIN: usize = 256;
/// The unit of positions in scratch memory. The first says whether the residues were given up.
const CHUNK: u64 = 16;
/// The share of a full line that each must have; see [`sizeable`].
const LEAST_FULLNESS: f64 = 0.625;

kernel_argument! {
    /// Where things are in scratch memory, in chunks. Each pair is for the rows, then the columns.
    struct Planes {
        factors: [u64; 2],
        /// What undoes each line's scaling.
        unscales: [u64; 2],
        results: u64,
        /// A line's fullness is the sum of its scaled elements' sizes, each held to this.
        sizeable: f64,
        least_fullness: f64,
        /// The lines, padded to whole tiles.
        counts: [u32; 2],
        stages: u32,
        unused: u32,
    }
}

/// The size `s` with which two lines that are full enough keep the bound.
///
/// Rounding moves a result by at most `sqrt(depth) * longest_line`, or root 2 times that if it is
/// complex. Sizes `x` and `y` that are held to `s` have `x * y >= s * (x + y - s)`, so the sum of
/// the products' sizes is at least `(2 * LEAST_FULLNESS - 1) * depth * s * s`. The rounding may take
/// `depth - 3` times 2^-53 of that, since joining the residues rounds twice.
fn sizeable(moduli: &Moduli, depth: f64) -> f64 {
    let allowed = (depth - 3.0) * f64::EPSILON / 2.0 * (2.0 * LEAST_FULLNESS - 1.0) * depth;
    (depth.sqrt() * moduli.longest_line() / allowed).sqrt()
}

pub(super) fn suits(gpu: &Gpu, product: &Product) -> bool {
    let (&Product { kind, a, b, c, .. }, (m, n, k)) = (product, product.shape());
    let is_general = [a, b].iter().all(|it| it.structure == Structure::General);
    kind.is_double()
        && m.min(n) > 0
        && k >= SHALLOWEST
        && (k <= DEEPEST || is_general && k >= m.max(n))
        && ![a, b].iter().any(is_triangular)
        && ![a, b, c].iter().any(is_tabled)
        && match gpu.level3.integer_units() {
            IntegerUnits::Never => false,
            IntegerUnits::Always => true,
            IntegerUnits::WhereFaster => !product.cancels && trial::is_faster(gpu, product),
        }
}

/// Computes a product that [`suits`] residues.
pub(super) fn product(gpu: &Gpu, product: &Product) -> Result<()> {
    for half in &product.halves()[..1 + usize::from(product.mirrored)] {
        if half.a.columns > DEEPEST {
            halve(half).iter().try_for_each(|part| super::product(gpu, part))?;
            continue;
        }
        for item in 0..product.batch {
            compute_window(gpu, &Call::new(half, item..item + 1))?;
        }
    }
    Ok(())
}

fn compute_window(gpu: &Gpu, call: &Call) -> Result<()> {
    let plan = Plan::new(gpu, call);
    let fits = plan.bytes <= gpu.level3.scratch_limit(gpu.info())
        && plan.joining_groups().max(plan.tiles()) <= most_groups(gpu);
    // Only the kernels with tiles from a ladder can be called off.
    let ordinarily = |call: &Call| {
        launch(gpu, std::slice::from_ref(call), route::choose_tile(gpu, call)?.kernel)
    };
    if fits && let Some(scratch) = try_scratch(gpu, plan.bytes as usize)? {
        plan.run(scratch.memory())?;
        let mut fallback = call.clone();
        fallback.condition = Some(scratch.memory());
        return ordinarily(&fallback);
    }
    if call.rows.len().max(call.columns.len()) <= GRAIN {
        return ordinarily(call);
    }
    call.halved(GRAIN).iter().try_for_each(|half| compute_window(gpu, half))
}

struct Plan<'a> {
    gpu: &'a Gpu,
    call: &'a Call<'a>,
    moduli: Moduli,
    unit: Unit,
    planes: Planes,
    /// 1 if the columns are the rows over again, as in syrk, and otherwise 2.
    sides: usize,
    bytes: u64,
}

fn source(text: Text, name: &str, files: &[&str]) -> Source {
    let shared = [OPERAND, PROBLEM, include_str!("residues.cl")];
    text.declare::<Planes>().source(name, &[&shared, files].concat())
}

impl<'a> Plan<'a> {
    fn new(gpu: &'a Gpu, call: &'a Call<'a>) -> Self {
        let Product { kind, a, b, .. } = call.product;
        let moduli = Moduli::of(kind);
        let sizeable = sizeable(&moduli, a.columns as f64);
        let mut planes = Planes {
            sizeable,
            least_fullness: LEAST_FULLNESS * a.columns as f64 * sizeable,
            counts: [&call.rows, &call.columns].map(|it| it.len().next_multiple_of(GRAIN) as u32),
            stages: a.columns.div_ceil(STAGE_DEPTH) as u32,
            ..Planes::zeroed()
        };
        let is_shared = call.rows == call.columns && tensor::is_same(&a, &b.transpose());
        let sides = 2 - usize::from(is_shared);
        let count = moduli.plane_count() as u64;
        let [rows, columns] = planes.counts.map(u64::from);
        let mut chunks = STAGE_DEPTH as u64 / CHUNK;
        for (side, lines) in [rows, columns].into_iter().enumerate().take(sides) {
            planes.factors[side..].fill(chunks);
            chunks += count * lines * u64::from(planes.stages) * STAGE_DEPTH as u64 / CHUNK;
            planes.unscales[side..].fill(chunks);
            chunks += lines * size_of::<f64>() as u64 / CHUNK;
        }
        planes.results = chunks;
        let bytes = (rows * columns).saturating_mul(count).saturating_add(chunks * CHUNK);
        Self { gpu, call, moduli, unit: Unit::of(gpu.info()), planes, sides, bytes }
    }

    fn tiles(&self) -> usize {
        self.call.tiles(self.unit.shape()).saturating_mul(self.moduli.plane_count())
    }

    fn joining_groups(&self) -> usize {
        (self.planes.counts[0] as usize / GRAIN).saturating_mul(self.call.columns.len())
    }

    fn text(&self, text: Text) -> Text {
        self.moduli.define(text.flag("ROLLED", is_rolled(self.gpu)))
    }

    fn run(&self, scratch: Memory) -> Result<()> {
        let Self { gpu, call, unit, .. } = *self;
        if !gpu.is_dry_run() {
            gpu.queue().fill(scratch.view_mut().into_slice(..CHUNK as usize)?, 0)?;
        }
        let mut problem = call.problem();
        problem.tiles = self.tiles() as u32;
        let [problem, planes] = [Arg::value(&problem), Arg::value(&self.planes)];

        let variant = call.variant().factors_only();
        for (side, lines) in [&call.rows, &call.columns].into_iter().enumerate().take(self.sides) {
            let kernel = gpu.kernel(&(variant, side), "split", || {
                let text = self.text(variant.text()).define("SIDE", side);
                source(text, "split", &[include_str!("split.cl")])
            })?;
            let [a, a_table, b, b_table] = call.factors();
            let args = [problem, planes, a, a_table, b, b_table, scratch.write()];
            // SAFETY: these are the kernel's parameters, and `scratch` has the bytes that were planned.
            unsafe {
                gpu.launch(&kernel, Grid::linear(lines.len().div_ceil(8) as u32, 256), &args)
            }?;
        }

        let variant = call.variant().result_only();
        let kernel = gpu.kernel(&(variant, unit), "multiply_planes", || {
            unit.source(self.text(variant.text()))
        })?;
        let grid = unit.grid(gpu.info(), self.tiles() as u32);
        // SAFETY: these are the kernel's parameters, and it keeps within the planned scratch memory.
        unsafe { gpu.launch(&kernel, grid, &[problem, planes, scratch.write()]) }?;

        let kernel = gpu.kernel(&variant, "join", || {
            source(self.text(variant.text()), "join", &[include_str!("join.cl")])
        })?;
        let [c, c_table, bias] = call.result();
        let grid = Grid::linear(self.joining_groups() as u32, GRAIN as u32 / 4);
        // SAFETY: these are the kernel's parameters, and it keeps within the checked result.
        unsafe { gpu.launch(&kernel, grid, &[problem, planes, scratch.read(), c, c_table, bias]) }
    }
}
