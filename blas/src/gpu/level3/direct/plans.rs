//! The shapes that the direct kernel may take for a call.

use xpu_core::DeviceKind;

use super::Plan;
use super::shape::{Setting, Side};
use super::unit::Unit;
use crate::Format;
use crate::gpu::Gpu;
use crate::gpu::level3::call::Call;
use crate::primitive::{Operand, Step};

/// About the sizes of a stage that are tried.
const STAGE_BYTES: [u32; 2] = [12 << 10, 24 << 10];

/// How the factors lie in memory.
pub(in crate::gpu::level3) fn sides(call: &Call) -> [Side; 2] {
    let (product, [a, b, _]) = (&call.product, call.formats());
    [side(&product.a, a, product.batch), side(&product.b.transpose(), b, product.batch)]
}

/// The rows of `factor` are its lines.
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

/// The least power of two, from `least` to `most`, that covers `length`.
fn covering(length: usize, least: u32, most: u32) -> u32 {
    (length.min(most as usize) as u32).next_power_of_two().max(least)
}

/// Calls `visit` with each plan that is worth rating.
pub(super) fn each(gpu: &Gpu, call: &Call, unit: Unit, mut visit: impl FnMut(Plan)) {
    let (m, n, k) = call.product.shape();
    let mut sides = sides(call);
    // Wide elements lose little without alignment, so they share kernels.
    if unit.packing() == 1 && sides[0].format == sides[1].format {
        let is_aligned = sides.iter().all(|side| side.is_aligned);
        sides = sides.map(|side| Side { is_aligned, ..side });
    }
    let is_swapped = m < n && m <= 64;
    if is_swapped {
        sides.reverse();
    }
    let [long, short] = if is_swapped { [n, m] } else { [m, n] };
    let [unit_x, unit_y, _] = unit.block();
    let is_cpu = gpu.info().kind == DeviceKind::Cpu;
    let widest = covering(short, unit_y, if is_cpu { 16 } else { 128 });
    for y in [widest, widest / 2, widest / 4, widest / 8] {
        if y < widest.min(16) {
            break;
        }
        let mut setting = Setting { unit, scalar: call.product.kind.accumulator(), sides };
        // Tiles of so few bytes start within chunks.
        setting.sides[1].is_aligned &= sides[1].runs_deep || y * sides[1].size() >= 16;
        let most = if y == 8 { 256 } else { 128 };
        let longest = covering(long, unit_x, if is_cpu { 32 } else { most });
        let shortest = if long > 1024 { 2 * unit_x } else { unit_x }.max(y);
        for x in (0..5).map(|halvings| longest >> halvings).filter(|&x| x >= shortest) {
            let [shallow, deep] = STAGE_BYTES.map(|it| setting.shape([x, y], it, k, gpu.info()));
            for shape in shallow.into_iter().chain(deep.filter(|_| deep != shallow)) {
                visit(Plan { setting, shape, is_swapped });
            }
        }
    }
}
