//! Element-wise operations.

use xpu_core::Grid;

use super::{chunk_length, text};
use crate::gpu::structs::Factor;
use crate::gpu::{Arguments, Gpu};
use crate::primitive::{Map, Mapping};
use crate::{DType, Result};

kernel_argument! {
    struct Factors {
        alpha: Factor,
        beta: Factor,
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Variant {
    kind: DType,
    mapping: Mapping,
    chunk: usize,
    sequential: bool,
    batched: bool,
}

/// The new `x` and the new `y`, in C.
fn expressions(mapping: Mapping) -> [&'static str; 2] {
    match mapping {
        Mapping::Zero => ["x", "none"],
        Mapping::Copy => ["x", "x"],
        Mapping::Swap => ["y", "x"],
        Mapping::Scale => ["x", "scale_by(beta, y)"],
        Mapping::ScaleParts => ["x", "scale_parts(h21, y)"],
        Mapping::Assign => ["x", "scale_by(alpha, x)"],
        Mapping::Axpy => ["x", "scale_add(alpha, x, y)"],
        Mapping::Axpby => ["x", "scale_add(alpha, x, scale_by(beta, y))"],
        Mapping::Hadamard => ["x", "scale_by(alpha, multiply(x, w))"],
        Mapping::HadamardAdd => ["x", "scale_add(alpha, multiply(x, w), scale_by(beta, y))"],
        Mapping::Rotate | Mapping::RotateModified => [
            "add(scale_parts(h11, x), scale_parts(h12, y))",
            "add(scale_parts(h21, x), scale_parts(h22, y))",
        ],
    }
}

pub(in crate::gpu) fn map(gpu: &Gpu, problem: &Map) -> Result<()> {
    let &Map { kind, mapping, alpha, beta, x, y, w, batch } = problem;
    let (sequential, batched) =
        (problem.is_sequential(), batch > 1 || x.step.is_table() || y.step.is_table());
    let chunk = if batched {
        1
    } else {
        chunk_length(kind, &[x, y, if mapping.reads_w() { w } else { y }])
    };
    let unroll = if chunk > 1 { 2 } else { 4 };
    let variant = Variant { kind, mapping, chunk, sequential, batched };
    let (kernel, group) = gpu.fitted_kernel(&variant, "map", gpu.group_size(), |group| {
        let [new_x, new_y] = expressions(mapping);
        text(group, kind, chunk, unroll)
            .define("NEW_X", new_x)
            .define("NEW_Y", new_y)
            .flag("READS_X", mapping.reads_x())
            .flag("WRITES_X", mapping.writes_x())
            .flag("READS_Y", mapping.reads_y())
            .flag("READS_W", mapping.reads_w())
            .flag("MODIFIED_ROTATION", mapping == Mapping::RotateModified)
            .flag("SEQUENTIAL", sequential)
            .flag("BATCHED", batched)
            .declare::<Factors>()
            .source("map", &[include_str!("chunk.cl"), include_str!("map.cl")])
    })?;
    let mut arguments = Arguments::default();
    arguments.index(y.length).index(batch);
    arguments.value(Factors { alpha: Factor::new(kind, alpha), beta: Factor::new(kind, beta) });
    arguments.vector(x, mapping.writes_x()).step(x.step, x.memory);
    arguments.vector(y, true).step(y.step, y.memory).vector(w, false);
    let items = if sequential { batch } else { (y.length * batch).div_ceil(chunk * unroll) };
    let grid = Grid::linear(gpu.at_most_groups(items.div_ceil(group as usize)), group);
    // SAFETY: these are the kernel's parameters, and it keeps within the checked vectors.
    unsafe { arguments.launch(gpu, &kernel, grid) }
}
