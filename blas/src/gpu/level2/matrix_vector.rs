//! The product of a matrix in any storage and a vector.
//!
//! Small, thin, banded and batched matrices are gathered, usually in one launch. Large and
//! triangular ones are swept in tiles, which reads them once and lets the result replace `x`.
//! That takes warps: summing a tile's columns through barriers in a loop is miscompiled by PoCL 5.

use xpu_core::{Grid, Source};

use super::{Form, KernelProfile, has_warps, line};
use crate::Result;
use crate::gpu::{Arguments, Gpu, Kernel, LEAST_GROUP, level1};
use crate::primitive::{Map, Mapping, MatrixVector, Memory, Profile, Storage, Strided, Structure};

/// Loads that a gathering item has in flight.
const UNROLL: usize = 8;
/// The rows of a tile that each item has.
const ROWS_EACH: usize = 2;
/// Neighbouring items read at least this many adjacent bytes.
const ADJACENT_BYTES: usize = 64;
/// Bytes from which a matrix is no longer in cache, so that reading it well pays for a second launch.
const TILED_BYTES: usize = 48 << 20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Variant {
    form: Form,
    tiled: bool,
    group: u32,
}

impl Variant {
    /// With the largest group that both the kernels of a gathering take.
    fn new(gpu: &Gpu, form: Form, tiled: bool) -> Result<Self> {
        let group = if has_warps(gpu) && !tiled { 512 } else { gpu.group_size() };
        let mut variant = Self { form, tiled, group };
        // The compilers of cards with warps fit each kernel to its group.
        while !has_warps(gpu) && variant.group > LEAST_GROUP {
            let limit = |entry| variant.kernel(gpu, entry).map(|it| it.max_group_size());
            if limit("gather")?.min(limit("finish")?) >= variant.group {
                break;
            }
            variant.group /= 2;
        }
        Ok(variant)
    }

    fn kernel(self, gpu: &Gpu, entry: &'static str) -> Result<Kernel> {
        gpu.kernel(&self, entry, || self.source())
    }

    /// The columns that a tile's items load at once.
    fn step(self) -> usize {
        64 / self.form.kind.accumulator().size()
    }

    fn most_columns(self) -> usize {
        1024 / self.form.kind.accumulator().size()
    }

    fn source(self) -> Source {
        let warp = if self.tiled { include_str!("warp.cl") } else { "" };
        let files =
            [include_str!("profile.cl"), warp, include_str!("teams.cl"), include_str!("tiles.cl")];
        (self.form.text().flag("TILED", self.tiled))
            .define("GROUP", self.group)
            .define("UNROLL", UNROLL)
            .define("ROW_BITS", (self.group as usize * ROWS_EACH).ilog2())
            .define("RESIDENT", if self.tiled { 3 } else { 2 })
            .define("FOLDED", self.step())
            .define("MOST_COLUMNS", self.most_columns())
            .declare::<Teams>()
            .source("matrix_vector", &files)
    }
}

kernel_argument! {
    struct Teams {
        /// A team has `2^output_bits * 2^part_bits` items.
        output_bits: u32,
        part_bits: u32,
        /// The length of `y`, and the teams that cover it.
        outputs: u32,
        teams: u32,
    }
}

/// One product on its way to the device.
struct Plan<'a> {
    gpu: &'a Gpu,
    problem: &'a MatrixVector<'a>,
    variant: Variant,
    profile: Profile,
}

pub(in crate::gpu) fn matrix_vector(gpu: &Gpu, problem: &MatrixVector) -> Result<()> {
    let &MatrixVector { kind, a, x, y, .. } = problem;
    let (form, mut profile) = (Form::of(kind, a), Profile::of(a));
    if let Structure::Symmetric(triangle) | Structure::Hermitian(triangle) = a.structure {
        profile = profile.without_diagonal(triangle);
    }
    let in_place = matches!(a.structure, Structure::Triangular(..));
    let bytes = a.rows.saturating_mul(a.columns).saturating_mul(kind.size());
    let is_large = a.rows.min(a.columns) >= 512 && bytes >= TILED_BYTES;
    let tiled = has_warps(gpu)
        && is_single(problem)
        && !matches!(a.storage, Storage::Band { .. })
        && (in_place || is_large);
    let variant = Variant::new(gpu, form, tiled)?;
    let plan = |problem| Plan { gpu, problem, variant, profile };
    if tiled {
        return plan(problem).sweep();
    }
    if !in_place {
        return plan(problem).gather();
    }
    let scratch = gpu.scratch(x.length * kind.size())?;
    let copy = Strided::contiguous(scratch.memory(), x.length);
    let MatrixVector { alpha, beta, .. } = *problem;
    level1::map(
        gpu,
        &Map { kind, mapping: Mapping::Copy, alpha, beta, x, y: &copy, w: x, batch: 1 },
    )?;
    let problem = MatrixVector { x: &copy, y, ..*problem };
    Plan { gpu, problem: &problem, variant, profile }.gather()
}

fn is_single(problem: &MatrixVector) -> bool {
    problem.batch == 1
        && ![problem.a.step, problem.x.step, problem.y.step].iter().any(|it| it.is_table())
}

impl<'a> Plan<'a> {
    fn kernel(&self, entry: &'static str) -> Result<Kernel> {
        self.variant.kernel(self.gpu, entry)
    }

    /// The `PRODUCT` parameters.
    fn arguments(&self, partials: Memory<'a>) -> Result<Arguments<'a>> {
        let mut arguments = Arguments::default();
        arguments.value(KernelProfile::new(self.gpu, self.profile)?).read(self.problem.a.memory);
        arguments.vector(self.problem.x, false).write(partials);
        Ok(arguments)
    }

    /// Those, and the parameters of the kernels that can store `y`.
    fn output_arguments(&self, partials: Memory<'a>, teams: Teams) -> Result<Arguments<'a>> {
        let &MatrixVector { kind, alpha, beta, y, .. } = self.problem;
        let mut arguments = self.arguments(partials)?;
        arguments.value(teams).scalar(kind, alpha).scalar(kind, beta).vector(y, true);
        Ok(arguments)
    }

    /// Divides each output's `terms` into enough parts to fill the device. Items that read down a
    /// column, or along a row of `partials`, must be enough to use the memory that they touch.
    fn teams(&self, terms: usize, by_rows: bool, by_columns: bool) -> (Teams, usize) {
        let (outputs, batch) = (self.problem.y.length, self.problem.batch);
        let group = self.variant.group as usize;
        let adjacent = ADJACENT_BYTES / self.problem.kind.size();
        let least_outputs = if by_rows { adjacent.min(outputs.next_power_of_two()) } else { 1 };
        let least_parts = if by_columns { adjacent.min(terms.next_power_of_two()) } else { 1 };
        let filling = (self.gpu.resident_items() / 4).div_ceil(outputs * batch);
        let parts = filling.min(terms.div_ceil(UNROLL)).max(least_parts).next_power_of_two();
        let parts = parts.min(group / least_outputs);
        let each = (group / parts).min(outputs.next_power_of_two());
        let teams = outputs.div_ceil(each);
        let shape = Teams {
            output_bits: each.ilog2(),
            part_bits: parts.ilog2(),
            outputs: outputs as u32,
            teams: teams as u32,
        };
        (shape, (teams * batch).div_ceil(group / (each * parts)))
    }

    fn gather(&self) -> Result<()> {
        /// The terms that an item should have in a slice, to be worth a second launch.
        const LEAST_TERMS: usize = 64;
        let Self { gpu, problem, variant, profile } = *self;
        let MatrixVector { a, x, y, .. } = problem;
        let Form { mirrored, transposed, .. } = variant.form;
        let (terms, group) = (x.length.min(profile.width()).max(1), variant.group);
        let (teams, groups) = self.teams(terms, mirrored || !transposed, mirrored || transposed);
        let room = gpu.resident_items() / (groups * group as usize);
        let slices = room.min((terms >> teams.part_bits) / LEAST_TERMS).max(1);
        let slices = if is_single(problem) && room >= 8 { slices } else { 1 };
        let scratch = (slices > 1)
            .then(|| gpu.scratch(slices * y.length * problem.kind.accumulator().size()))
            .transpose()?;
        let partials = scratch.as_ref().map_or(y.memory, |it| it.memory());
        let plan = Plan { gpu, problem, variant, profile };
        let mut arguments = plan.output_arguments(partials, teams)?;
        arguments
            .index(problem.batch)
            .step(a.step, a.memory)
            .step(x.step, x.memory)
            .step(y.step, y.memory);
        arguments.value(x.length.div_ceil(slices) as i32);
        let grid = Grid::new([line(groups, group).groups[0], slices as u32, 1], [group, 1, 1]);
        // SAFETY: these are the kernel's parameters; it keeps within the checked operands and, if
        // there are slices, within a row of partial sums for each.
        unsafe { arguments.launch(gpu, &self.kernel("gather")?, grid)? };
        if slices > 1 { plan.finish(partials, slices, 1) } else { Ok(()) }
    }

    fn sweep(&self) -> Result<()> {
        let Self { gpu, problem, variant, profile } = *self;
        let (Form { mirrored, transposed, kind, .. }, group) = (variant.form, variant.group);
        let down = profile.rows.div_ceil(group as usize * ROWS_EACH);
        let wanted = gpu.resident_items() / group as usize * 4;
        let width = (profile.columns * down / wanted).next_power_of_two();
        let width = width.clamp(variant.step().max(16), variant.most_columns());
        let across = profile.columns.div_ceil(width);
        let count = if mirrored {
            across + down
        } else if transposed {
            down
        } else {
            across
        };
        let scratch = gpu.scratch(count * problem.y.length * kind.accumulator().size())?;
        let plan = Plan { gpu, problem, variant, profile };
        let mut arguments = plan.arguments(scratch.memory())?;
        // SAFETY: these are the kernel's parameters; it keeps within the checked operands and
        // `count` rows of partial sums.
        unsafe {
            arguments.value(width.ilog2()).launch(
                gpu,
                &self.kernel("sweep")?,
                line(down * across, group),
            )?
        };
        plan.finish(scratch.memory(), count, width)
    }

    fn finish(&self, partials: Memory<'a>, count: usize, tile_columns: usize) -> Result<()> {
        let (teams, groups) = self.teams(count, true, false);
        let mut arguments = self.output_arguments(partials, teams)?;
        arguments.value(count as i32).value(tile_columns.ilog2());
        let grid = line(groups, self.variant.group);
        // SAFETY: these are the kernel's parameters; it reads the partial sums that were written.
        unsafe { arguments.launch(self.gpu, &self.kernel("finish")?, grid) }
    }
}
