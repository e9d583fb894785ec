//! Whether a test's buffers fit what an instruction stream does with them.

use std::ops::Range;

use super::{Argument, LARGEST_BUFFER, Options};
use crate::inspect::LARGEST_PLACEHOLDER;
use crate::{Error, Loaded, Result};

/// The buffers to allocate.
pub struct Fit {
    /// Their sizes, which leave room for a trace.
    pub sizes: Vec<usize>,
    /// The buffer that receives a trace, and where.
    pub trace: Option<(usize, Range<usize>)>,
    pub warnings: Vec<String>,
}

pub fn fit(arguments: &[Argument], design: &Loaded, options: &Options) -> Result<Fit> {
    let invalid = |reason: String| Err(Error::Invalid(reason));
    // A buffer that holds only a trace need not be given.
    let has_data = design.uses.iter().skip(arguments.len()).any(|used| used.bytes() > 0);
    let count = if has_data { arguments.len() } else { arguments.len().max(design.uses.len()) };
    design.check_count(count)?;
    let mut fit = Fit { sizes: Vec::new(), trace: None, warnings: Vec::new() };
    for index in 0..count {
        let used = design.uses.get(index).cloned().unwrap_or_default();
        let size = arguments.get(index).map_or(0, |argument| argument.size) as u64;
        let end = used.trace.as_ref().map_or(size, |trace| trace.end.max(size));
        if end > LARGEST_BUFFER {
            return invalid(format!(
                "buffer {index} would have {end} bytes; the limit is {LARGEST_BUFFER}"
            ));
        }
        used.check_size(index, size)?;
        let reached = used.reached();
        let is_judged = design.escape.is_none() && !options.partial_buffers;
        let underused = format!(
            "buffer {index} has {size} bytes, but the instruction stream uses only {reached} of \
             them; are its size and element type those that the design was built for?"
        );
        if is_judged && used.is_half_unused(size) {
            return invalid(format!(
                "{underused} If so, allow partial buffers (--partial-buffers)"
            ));
        }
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
        } else if size >= reached + 4 && (reached > 0 || size > LARGEST_PLACEHOLDER) && is_judged {
            fit.warnings.push(underused);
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
