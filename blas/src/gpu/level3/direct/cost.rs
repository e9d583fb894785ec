//! Which shape the direct kernel takes for a call, and in how many slices of the depth.

use xpu_core::DeviceKind;

use super::Plan;
use super::shape::{Setting, Side};
use super::unit::Unit;
use crate::Format;
use crate::gpu::Gpu;
use crate::gpu::level3::call::Call;
use crate::gpu::level3::route::{Kernel, Route};
use crate::primitive::{Operand, Step};

/// How `factor`, whose rows are its lines, lies in memory.
fn side(factor: &Operand, format: Format, batch: usize) -> Side {
    let size = format.dtype().size();
    let strides = match factor.step {
        _ if size == 16 => [0; 2],
        Step::Stride(stride) => [if batch > 1 { stride } else { 0 }, 0],
        Step::Nested { strides, .. } => strides,
        Step::Table(_) => [1, 0],
    };
    let ld = if factor.stored_shape().1 > 1 { factor.ld } else { 0 };
    let is_aligned = factor.memory.is_aligned(factor.offset * size, 16)
        && [ld, strides[0], strides[1]].iter().all(|it| it.wrapping_mul(size) % 16 == 0);
    Side { format, runs_deep: factor.transposed, is_aligned }
}

/// Calls `visit` with each plan that is worth rating.
pub(in crate::gpu) fn plans(gpu: &Gpu, call: &Call, unit: Unit, mut visit: impl FnMut(Plan)) {
    let (product, (m, n, k)) = (&call.product, call.product.shape());
    let [a, b, _] = call.formats();
    let mut sides =
        [side(&product.a, a, product.batch), side(&product.b.transpose(), b, product.batch)];
    // Wide elements lose little without alignment, so they share kernels.
    if unit.packing() == 1 && sides[0].is_aligned != sides[1].is_aligned && a == b {
        sides = sides.map(|side| Side { is_aligned: false, ..side });
    }
    let [unit_x, unit_y, _] = unit.block();
    let fitting = |length: usize, least: u32, most: u32| {
        (length.min(most as usize) as u32).next_power_of_two().max(least)
    };
    let is_cpu = gpu.info().kind == DeviceKind::Cpu;
    let is_swapped = m < n && m <= 64;
    if is_swapped {
        sides.reverse();
    }
    let [long, short] = if is_swapped { [n, m] } else { [m, n] };
    let widest = fitting(short, unit_y, if is_cpu { 16 } else { 128 });
    for y in [widest, widest / 2, widest / 4] {
        if y < widest && y < 16 {
            break;
        }
        let longest = fitting(
            long,
            unit_x,
            if is_cpu {
                32
            } else if y <= 16 {
                256
            } else {
                128
            },
        );
        for x in (0..5).map(|halvings| longest >> halvings).filter(|&x| x >= unit_x.max(y)) {
            let mut setting = Setting { unit, scalar: product.kind.accumulator(), sides };
            // Tiles of so few bytes start within chunks.
            setting.sides[1].is_aligned &= sides[1].runs_deep || y * sides[1].size() >= 16;
            let mut last = None;
            for stage_bytes in [12 << 10, 24 << 10] {
                let shape = setting.shape([x, y], stage_bytes, k, gpu.info());
                if let Some(shape) = shape.filter(|_| shape != last) {
                    visit(Plan { setting, shape, is_swapped });
                }
                last = shape;
            }
        }
    }
}

pub(in crate::gpu) fn choose(gpu: &Gpu, call: &Call, may_use_units: bool) -> Option<Route> {
    let [a, b, _] = call.formats();
    let unit = Unit::of(gpu.info(), [a, b]).filter(|_| may_use_units);
    let unit = unit.or((!call.suits_every_kernel()).then_some(Unit::Plain))?;
    let mut best: Option<Route> = None;
    plans(gpu, call, unit, |plan| {
        let route = rate(gpu, call, plan);
        if best.is_none_or(|best| route.cycles < best.cycles) {
            best = Some(route);
        }
    });
    best
}

pub(in crate::gpu) fn rate(gpu: &Gpu, call: &Call, plan: Plan) -> Route {
    let Plan { setting, shape, .. } = plan;
    let units = gpu.capabilities().compute_units.max(1) as usize;
    let (tiles, k) = (call.tiles(plan.tile()), call.product.a.columns);
    let slices = ((2 * units).min(super::join::MOST_GROUPS) / tiles)
        .min(k / (4 * shape.depth as usize).max(64))
        .max(1);
    let slice_depth = if slices > 1 { k.div_ceil(slices).next_multiple_of(64) } else { k.max(1) };
    let [x, y] = shape.lines.map(f64::from);
    let rate = if setting.unit.packing() > 1 {
        2000.0
    } else if setting.scalar.is_complex() {
        30.0
    } else {
        120.0
    };
    let step = x * y / rate + (x + y) * f64::from(setting.sides[0].size()) / 30.0;
    let waves = (tiles * k.div_ceil(slice_depth).max(1)).div_ceil(units) as f64;
    let depth = slice_depth.next_multiple_of(shape.depth as usize) as f64;
    let levels =
        if slices > 1 { super::join::tree(slices, setting.layer_bytes(&shape)).levels } else { 0 };
    let cycles = waves * (depth * step + x * y / 8.0 + 200.0) + 5000.0 * f64::from(levels);
    Route { kernel: Kernel::Direct(plan), slice_depth, cycles }
}
