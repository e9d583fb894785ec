//! A kernel in the portable C dialect, for OpenCL, CUDA and HIP.
//!
//! The entry point takes each parameter in order, and after a buffer the [`Sizes`] that the body
//! uses. If a launch sizes shared arrays, OpenCL takes their memory next, and every stack two `u32`
//! for each: its offset in bytes and its length. An item kernel then takes five `u32`: the launch's count, width and height, the items to
//! a thread, and the kernel's number. Another kernel that may report takes only its number. Last,
//! any kernel that may report takes a [`record`].

mod atomic;
mod code;
mod control;
mod entry;
mod expression;
mod function;
mod group;
mod library;
mod names;
mod operation;
pub mod record;
mod statement;
mod subgroup;
mod summing;
pub mod tile;
mod types;

use std::collections::HashMap;

use crate::{Function, FunctionId, Kernel, Shape, Site, Statement, Type};

/// A kernel as C, and what a launch must know to call it.
#[derive(Debug, Clone)]
pub struct Program {
    /// The source text, without the dialect's prelude.
    pub text: String,
    /// The name of the entry point.
    pub entry: String,
    /// What follows each parameter.
    pub sizes: Vec<Sizes>,
    /// Whether it takes a [`record`].
    pub may_report: bool,
    /// How many items of an item kernel one thread can take on.
    pub batch: u32,
    /// Whether it needs a device with `f64`.
    pub uses_f64: bool,
    /// The shared memory that it declares.
    pub shared_bytes: usize,
    /// What a tile kernel adds to that.
    pub tiles: Option<tile::Launch>,
}

/// The `u32` that may follow a buffer, in this order.
#[derive(Debug, Clone, Copy, Default)]
pub struct Sizes {
    /// Its length.
    pub length: bool,
    /// Its length divided by the launch's count, which would otherwise delay each group's first load.
    pub width: bool,
}

/// Prints a kernel for any device.
pub fn print(kernel: &Kernel) -> Program {
    print_for(kernel, &tile::Target::default())
}

/// Prints a kernel, whose tiles are laid out for `target`.
pub fn print_for(kernel: &Kernel, target: &tile::Target) -> Program {
    let asserts = |function: &Function| {
        function.reports().iter().any(|(site, _)| matches!(kernel[*site], Site::Assertion(_)))
    };
    let has_loop = |function: &Function| function.body.any(|it| matches!(it, Statement::Loop(_)));
    let may_fail = |function: &Function| function.has_checks() || asserts(function);
    let entry = kernel.functions.len();
    let guards_loops = kernel.shape != Shape::Group
        && kernel.reaches(may_fail)[entry]
        && kernel.reaches(has_loop)[entry];
    let mut printer = Printer {
        kernel,
        guards_loops,
        needs_fault: kernel.reaches(|it| may_fail(it) || guards_loops && has_loop(it)),
        needs_log: kernel.reaches(|it| !it.reports().is_empty()),
        scope: function::Scope::new(kernel, FunctionId(entry)),
        tiles: tile::Plan::new(kernel, target),
        output: Output::default(),
    };
    if kernel.shape == Shape::Tile { printer.tile_entry_point() } else { printer.entry_point() }
}

struct Printer<'a> {
    kernel: &'a Kernel,
    /// Whether a `Loop` ends once a check has failed: a search might never end on a wrong value.
    guards_loops: bool,
    /// For each helper and then the entry, whether it uses `xpu_fault` and `xpu_log`.
    needs_fault: Vec<bool>,
    needs_log: Vec<bool>,
    /// The function being written.
    scope: function::Scope<'a>,
    tiles: tile::Plan,
    output: Output,
}

#[derive(Default)]
struct Output {
    /// Types, tables and functions, each after those that it uses.
    definitions: Vec<String>,
    /// The name of each definition, by its text without the name.
    defined: HashMap<String, String>,
    type_names: HashMap<Type, String>,
    function_names: HashMap<FunctionId, String>,
    /// The declarations of shared arrays.
    shared: Vec<String>,
    shared_bytes: usize,
    uses_f64: bool,
}

impl Printer<'_> {
    /// Adds a definition, unless the same one exists, and gives its name. `$NAME` in `text` stands
    /// for that name.
    fn define(&mut self, stem: &str, ending: &str, text: &str) -> String {
        let Output { definitions, defined, .. } = &mut self.output;
        let key = format!("{stem}{ending} {text}");
        if let Some(name) = defined.get(&key) {
            return name.clone();
        }
        let name = names::unique(stem, ending, |it| defined.values().any(|name| name == it));
        definitions.push(text.trim_end().replace("$NAME", &name) + "\n");
        defined.insert(key, name.clone());
        name
    }
}
