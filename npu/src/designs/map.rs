//! The shape of the element-wise designs: one core in each column streams through its share of the data.

use super::{MOST_ELEMENTS, Sizes, divisor};
use crate::builder::{Access, Design, Fifo, Kernel};
use crate::{Result, Tile};

/// The bytes of each stream that a kernel's `step` macro handles.
const STEP_BYTES: usize = 64;
const MOST_STEPS_IN_AN_OBJECT: usize = 128;
const MOST_UNROLLED: usize = 32;

/// A kernel's input, in the order of the host's buffers.
pub(super) enum Input {
    /// An element for each of the output's.
    Stream(&'static str),
    /// One word, which comes with every object.
    Word(&'static str),
}

/// A design with the sizes `elements` and `cores`, whose kernel is `source` followed by `map.s`.
pub(super) fn design(
    sizes: &Sizes,
    element_bytes: usize,
    inputs: &[Input],
    source: &str,
) -> Result<Design> {
    let cores = sizes.columns("cores")?;
    let elements = sizes.checked("elements", cores * STEP_BYTES / element_bytes, MOST_ELEMENTS)?;
    let share = elements * element_bytes / cores;
    let object = STEP_BYTES * divisor(share / STEP_BYTES, MOST_STEPS_IN_AN_OBJECT);
    let kernel = Kernel::assembly([source, include_str!("map.s")].concat())
        .constant("INPUTS", inputs.len() as i64)
        .constant("UNROLLED", divisor(object / STEP_BYTES, MOST_UNROLLED) as i64);
    Ok(across_columns(cores, share, object, inputs, &kernel))
}

/// Gives each core `share` bytes of every stream, `object` bytes at a time, and collects its `output`.
pub(super) fn across_columns(
    cores: usize,
    share: usize,
    object: usize,
    inputs: &[Input],
    kernel: &Kernel,
) -> Design {
    let mut design = Design::new();
    let buffers: Vec<_> = inputs
        .iter()
        .map(|input| design.host_buffer(if let Input::Word(_) = input { 4 } else { cores * share }))
        .collect();
    let result = design.host_buffer(cores * share);

    for column in 0..cores {
        let (shim, core) = (Tile::shim(column as u8), Tile::core(column as u8, 0));
        let own = Access::bytes(share).at(column * share);
        let mut kernel = kernel.clone();
        for (input, &buffer) in inputs.iter().zip(&buffers) {
            let (name, bytes, access) = match *input {
                Input::Stream(name) => (name, object, own.clone()),
                Input::Word(name) => (name, 4, Access::bytes(4).repeat(share / object, 0)),
            };
            let fifo = design.fifo(Fifo::new(format!("{name}{column}"), bytes, shim, [core]));
            design.send(fifo, buffer, access);
            kernel = kernel.port(name, fifo);
        }
        let output = design.fifo(Fifo::new(format!("output{column}"), object, core, [shim]));
        design.receive(output, result, own);
        design.kernel(core, kernel.port("output", output));
    }
    design
}
