//! What a kernel's failed assertions and printed lines become on the host.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use xpu_ir::c::record::MAX_LINES;
use xpu_ir::{Literal, Message, Shape, Site};

pub(super) fn describe_position(shape: Shape) -> &'static str {
    match shape {
        Shape::Item => "item",
        Shape::Row => "row",
        Shape::Group => "group",
        Shape::Tile => "tile",
    }
}

pub(super) fn describe_assertion(shape: Shape, position: u32, text: &str) -> String {
    format!("{} {position} failed an assertion: {text}", describe_position(shape))
}

/// What an [`Error::KernelFault`](crate::Error::KernelFault) says of a device's record of a failure.
#[doc(hidden)]
pub fn describe_fault(shape: Shape, position: u32, site: Site, values: &[Literal]) -> String {
    match site {
        Site::Index(array) => format!(
            "{} {position} used an index outside `{array}`; the CPU device also gives the index",
            describe_position(shape)
        ),
        Site::Assertion(message) | Site::Print(message) => {
            describe_assertion(shape, position, &(message.format)(values))
        }
    }
}

/// A kernel's own `println!`, which goes where the program's would.
pub(super) fn print(message: Message, values: &[Literal]) {
    println!("{}", (message.format)(values));
}

pub(super) fn print_omitted(lines: usize) {
    if lines > MAX_LINES {
        println!("({} more lines from kernels are left out)", lines - MAX_LINES);
    }
}

/// Those of one launch on the CPU.
#[derive(Default)]
pub(super) struct Reports {
    /// The first to fail, with its position.
    pub(super) assertion: OnceLock<(u32, String)>,
    pub(super) lines: AtomicUsize,
    /// Set once work is run a second time, to explain a fault.
    pub(super) is_muted: AtomicBool,
}

impl Reports {
    pub(super) fn add(&self, position: u32, site: Site, values: &[Literal]) {
        match site {
            _ if self.is_muted.load(Relaxed) => {}
            Site::Assertion(it) => {
                _ = self.assertion.get_or_init(|| (position, (it.format)(values)))
            }
            Site::Print(it) if self.lines.fetch_add(1, Relaxed) < MAX_LINES => print(it, values),
            _ => {}
        }
    }
}
