//! Whether a test's buffers fit what an instruction stream does with them.

use std::ops::Range;

use super::{Argument, LARGEST_BUFFER, Options};
use crate::hardware::{Endpoint, TileKind};
use crate::inspect::Inspection;
use crate::{Binary, Error, Result};

/// Host programs pass a few bytes for an argument that the design does not use.
const LARGEST_PLACEHOLDER: u64 = 64;

/// The buffers to allocate.
pub struct Fit {
    /// Their sizes, which leave room for a trace.
    pub sizes: Vec<usize>,
    /// The buffer that receives a trace, and where.
    pub trace: Option<(usize, Range<usize>)>,
    /// How the design could reach host memory outside its buffers.
    pub escape: Option<String>,
    pub warnings: Vec<String>,
}

pub fn fit(arguments: &[Argument], binary: &Binary, options: &Options) -> Result<Fit> {
    let invalid = |reason: String| Err(Error::Invalid(reason));
    let design = Inspection::new(Some(&binary.image), &options.kernel, Some(&binary.instructions))?;
    let needed =
        design.buffers.iter().rposition(|used| used.bytes() > 0).map_or(0, |last| last + 1);
    if arguments.len() < needed {
        let uses =
            design.buffers.iter().enumerate().map(|(index, used)| format!("{index}: {used}"));
        return invalid(format!(
            "the instruction stream needs {needed} buffers, but got {} ({})",
            arguments.len(),
            uses.collect::<Vec<_>>().join("; ")
        ));
    }
    let count = arguments.len().max(design.buffers.len());
    if let Some(kernel) = binary.image.kernel(&options.kernel)? {
        let most = kernel.host_buffers();
        if count > most {
            return invalid(format!(
                "kernel {:?} takes at most {most} buffers, not {count}",
                kernel.name
            ));
        }
    }
    let unpatched = design.transfers.iter().find(|transfer| {
        transfer.descriptors.iter().any(|(_, it)| it.length > 0 && it.host_place().is_none())
    });
    let controlled = design
        .flows
        .iter()
        .map(|flow| flow.route.destination)
        .find(|end| matches!(end, Endpoint::Control(tile) if tile.kind() == TileKind::Shim));
    let escape = unpatched
        .map(|it| format!("{} is started without the address of a host buffer", it.channel))
        .or(controlled.map(|end| format!("packets to {end} could point its DMA anywhere")));
    let mut fit = Fit { sizes: Vec::new(), trace: None, escape, warnings: Vec::new() };
    for index in 0..count {
        let used = design.buffers.get(index).cloned().unwrap_or_default();
        let size = arguments.get(index).map_or(0, |argument| argument.size) as u64;
        let end = used.trace.as_ref().map_or(size, |trace| trace.end.max(size));
        if end > LARGEST_BUFFER {
            return invalid(format!(
                "buffer {index} would have {end} bytes; the limit is {LARGEST_BUFFER}"
            ));
        } else if size < used.bytes() {
            let (verb, needed) = (if used.read > size { "reads" } else { "writes" }, used.bytes());
            return invalid(format!(
                "buffer {index} has {size} bytes, but the instruction stream {verb} {needed}"
            ));
        }
        let reached = used.reached();
        if let Some(trace) = used.trace {
            if trace.start < size {
                return invalid(format!(
                    "the design writes its trace to bytes {trace:?} of buffer {index}, which \
                     overlaps the {size} bytes of data there; the trace must follow the data"
                ));
            }
            fit.trace = Some((index, trace.start as usize..trace.end as usize));
        }
        if size > 0 && arguments[index].is_output && used.written == 0 {
            fit.warnings
                .push(format!("buffer {index} is an output, but the design never writes it"));
        } else if size >= reached + 4
            && (reached > 0 || size > LARGEST_PLACEHOLDER)
            && fit.escape.is_none()
        {
            fit.warnings.push(format!(
                "buffer {index} has {size} bytes, but the instruction stream uses only {reached} \
                 of them; are its size and element type those that the design was built for?"
            ));
        }
        fit.sizes.push(end.next_multiple_of(4).max(4) as usize);
    }
    if options.trace_bytes > 0 && fit.trace.is_none() {
        return invalid(
            "a trace was asked for, but the design sends none to the host; \
                        build it with tracing, or leave the trace size at 0"
                .into(),
        );
    }
    Ok(fit)
}
