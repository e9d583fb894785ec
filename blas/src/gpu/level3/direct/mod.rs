//! The product of general factors in one launch, which reads them where they are.
//!
//! It serves what is thin, shallow, small or not aligned, every mixture of types, and the matrix
//! units that no other kernel uses.

mod cost;
mod join;
mod plans;
mod shape;
mod unit;

use xpu_core::{Architecture, Arg, Backend, DeviceInfo, Grid, Source};

pub(super) use self::cost::choose;
pub(super) use self::join::{Counters, joins};
pub(super) use self::plans::sides;
use self::shape::{Setting, Shape, Side};
use self::unit::Unit;
use super::call::Call;
use super::tensor_text::SHARED_MEMORY;
use super::variant::{OPERAND, PROBLEM, Variant, is_rolled};
use crate::gpu::Gpu;
use crate::primitive::Memory;
use crate::{DType, Format, Result};

/// How the kernel runs a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Plan {
    setting: Setting,
    shape: Shape,
    /// Whether the columns lie along the unit's longer side.
    is_swapped: bool,
}

/// The compute capability of an NVIDIA card, or 0.
fn nvidia_generation(info: &DeviceInfo) -> u32 {
    if let Architecture::Nvidia(generation) = info.capabilities.architecture {
        generation
    } else {
        0
    }
}

/// Whether it runs on matrix units for factors of `kind`.
pub(super) fn has_units(gpu: &Gpu, kind: DType) -> bool {
    Unit::of(gpu.info(), [Format::Plain(kind); 2]).is_some()
}

fn has_async_copies(info: &DeviceInfo) -> bool {
    nvidia_generation(info) >= 80
}

/// The formats' numbers in the kernel's text. Any other is that of the sums.
const FORMATS: [(Format, &str); 5] = [
    (Format::Plain(DType::F16), "f16"),
    (Format::Plain(DType::Bf16), "bf16"),
    (Format::Plain(DType::I8), "i8"),
    (Format::E4m3, "e4m3"),
    (Format::E5m2, "e5m2"),
];

fn number(format: Format) -> usize {
    FORMATS.iter().position(|it| it.0 == format).unwrap_or(FORMATS.len())
}

impl Plan {
    /// The rows and columns of a group's results.
    pub(super) fn tile(&self) -> (u32, u32) {
        let [x, y] = self.shape.lines;
        if self.is_swapped { (y, x) } else { (x, y) }
    }

    pub(super) fn run(&self, gpu: &Gpu, call: &Call) -> Result<()> {
        let Self { setting, shape, .. } = self;
        let variant = call.variant();
        let kernel = gpu.kernel(&(variant, *self), "direct", || self.source(gpu, variant))?;
        let mut grid = Grid::linear(call.tiles(self.tile()) as u32, setting.group_size(shape));
        if gpu.info().backend == Backend::Cuda {
            let stages = call.slice_depth.div_ceil(shape.depth as usize);
            grid.shared_bytes = setting.shared_bytes(shape, stages as u32);
        }
        let mut problem = call.problem();
        let mut meeting = None;
        if call.sums.is_none() && call.slices() > 1 {
            let layer = setting.layer_bytes(shape);
            problem.radix = join::tree(call.slices(), layer).radix;
            let partials = gpu.scratch(grid.groups[0] as usize * layer as usize)?;
            meeting = Some((partials, gpu.level3.counters.get(gpu)?));
        }
        let [a, a_table, b, b_table] = call.factors();
        let [c, c_table, bias] = call.result();
        let [rows, columns] = call.mixture.scales.map(|scales| scales.map_or(a, |it| it.read()));
        let [partials, counters] = meeting.as_ref().map_or([a; 2], |(partials, counters)| {
            [partials.memory().write(), Memory::new(&**counters).write()]
        });
        let problem = Arg::value(&problem);
        let args =
            [problem, a, a_table, b, b_table, c, c_table, bias, rows, columns, partials, counters];
        // SAFETY: these are the kernel's parameters. It keeps within the checked operands, but for
        // reading all of an aligned chunk of 16 bytes that has one of their elements.
        unsafe { gpu.launch(&kernel, grid, &args) }
    }

    fn source(&self, gpu: &Gpu, variant: Variant) -> Source {
        let Self { setting, shape, is_swapped } = *self;
        let mut text = setting.unit.define(variant.text());
        for (index, (_, name)) in FORMATS.iter().enumerate() {
            text = text.define(&format!("OF_{}", name.to_uppercase()), index);
        }
        let factors = if is_swapped { ["B", "A"] } else { ["A", "B"] };
        for (index, axis) in ["X", "Y"].into_iter().enumerate() {
            let (side, lines, factor) = (setting.sides[index], shape.lines[index], factors[index]);
            let Side { format, is_aligned, .. } = side;
            let name = FORMATS.get(number(format)).map_or("", |it| it.1);
            let (size, pitch) = (side.size(), side.pitch(lines, shape.depth));
            let constants =
                format!("{axis}_FORMAT, {size}, {factor}_FORM, {lines}, {pitch}, {is_aligned}");
            text = (text.define(&format!("{axis}_FORMAT"), number(format)))
                .define(&format!("{axis}_NAME"), format_args!("\"{name}\""))
                .define(&format!("TILE_{axis}"), lines)
                .define(&format!("TEAMS_{axis}"), shape.teams[index])
                .define(&format!("{factor}_SOURCE"), format_args!("{{0, 0, 0, {constants}}}"));
        }
        let generation = nvidia_generation(gpu.info());
        let addresses = if generation >= 75 { SHARED_MEMORY } else { "" };
        let own = [
            include_str!("units.cl"),
            include_str!("stages.cl"),
            include_str!("results.cl"),
            include_str!("direct.cl"),
        ];
        text.define("NVIDIA", generation)
            .flag("ROLLED", is_rolled(gpu))
            // OpenCL may check each access against the end of its buffer.
            .flag("READS_WHOLE_CHUNKS", generation > 0 || gpu.info().backend == Backend::Hip)
            .flag("SWAPPED", is_swapped)
            .flag("JOINS", joins(gpu))
            .define("LEVELS", join::LEVELS)
            .define("TILE_DEPTH", shape.depth)
            .define("TEAMS_DEEP", shape.teams[2])
            .define("GROUP", setting.group_size(&shape))
            .define("RESIDENT", setting.resident(&shape))
            .define("STAGES", shape.stages)
            .define("X_BYTES", setting.sides[0].bytes(shape.lines[0], shape.depth))
            .define("STAGE_BYTES", setting.stage_bytes(&shape))
            .define("SHARED_BYTES", setting.shared_bytes(&shape, shape.stages))
            .source("direct", &[&[OPERAND, PROBLEM, addresses][..], &own].concat())
    }
}
