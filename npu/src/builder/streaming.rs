//! The design around a kernel that only streams the host's buffers through its core.

use super::{Access, Design, Fifo, Kernel};
use crate::aie2::DATA_MEMORY_BYTES;
use crate::{Error, Result, Tile};

/// What a core's memory leaves for objects, beside the stack.
const ROOM: usize = DATA_MEMORY_BYTES - 1024;

/// A host buffer of a [streaming](Design::streaming) design, with its size in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Streamed {
    /// The kernel's next input.
    In(usize),
    /// Its next output.
    Out(usize),
    /// Both.
    InOut(usize),
}

impl Design {
    /// Streams `buffers` through `kernel`, whose ports are `in0`, `in1`, `out0` and `out1`.
    ///
    /// Each of `cores` columns gets an equal share of every buffer, cut into `objects` objects.
    pub fn streaming(
        kernel: &Kernel,
        buffers: &[Streamed],
        cores: u8,
        objects: usize,
    ) -> Result<Self> {
        let mut design = Self::new();
        let parts = objects.saturating_mul(cores.into());
        let [mut inputs, mut outputs] = [Vec::new(), Vec::new()];
        for (index, &buffer) in buffers.iter().enumerate() {
            let (Streamed::In(bytes) | Streamed::Out(bytes) | Streamed::InOut(bytes)) = buffer;
            if bytes == 0 || !bytes.is_multiple_of(parts.saturating_mul(4)) {
                return Err(Error::Invalid(format!(
                    "buffer {index} has {bytes} bytes, which do not divide into {parts} objects \
                     of whole words"
                )));
            }
            let port = (design.host_buffer(bytes), bytes / parts);
            inputs.extend((!matches!(buffer, Streamed::Out(_))).then_some(port));
            outputs.extend((!matches!(buffer, Streamed::In(_))).then_some(port));
        }
        if inputs.len() > 2 || !(1..=2).contains(&outputs.len()) {
            return Err(Error::Invalid(format!(
                "a core streams up to two inputs and one or two outputs, not {} and {}",
                inputs.len(),
                outputs.len()
            )));
        }
        let depth = objects.min(2);
        let sizes = inputs.iter().chain(&outputs).map(|&(_, object)| object);
        let needed = sizes.fold(0, usize::saturating_add).saturating_mul(depth);
        if needed > ROOM {
            return Err(Error::Invalid(format!(
                "the objects need {needed} bytes of a core's {ROOM}; cut the buffers into more \
                 objects (--objects)"
            )));
        }
        for column in 0..cores {
            let (shim, core) = (Tile::shim(column), Tile::core(column, 0));
            let share =
                |object| Access::bytes(object * objects).at(usize::from(column) * object * objects);
            let mut kernel = kernel.clone();
            for (index, &(buffer, object)) in inputs.iter().enumerate() {
                let name = format!("in{index}");
                let fifo = design.fifo(Fifo::new(&name, object, shim, [core]).depth(depth));
                design.send(fifo, buffer, share(object));
                kernel = kernel.port(name, fifo);
            }
            for (index, &(buffer, object)) in outputs.iter().enumerate() {
                let name = format!("out{index}");
                let fifo = design.fifo(Fifo::new(&name, object, core, [shim]).depth(depth));
                design.receive(fifo, buffer, share(object));
                kernel = kernel.port(name, fifo);
            }
            design.kernel(core, kernel);
        }
        Ok(design)
    }
}
