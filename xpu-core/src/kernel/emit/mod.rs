//! From a kernel's trace to the portable C dialect.
//!
//! [`tracer`] is the typed face that generated code calls: through it rustc gives every literal and
//! helper its type. Behind it an untyped [`Emitter`] builds expressions as text and appends
//! statements to the open block.

mod access;
mod code;
mod control;
mod entry;
mod function;
mod group;
mod handle;
mod library;
mod names;
mod operation;
mod tracer;
mod types;

use std::collections::HashMap;

pub use handle::{Handle, SliceOf, Stepping};
pub use tracer::Tracer;

use super::definition::Parts;
use super::value::Type;
use crate::{DeviceInfo, Error, Language, Result, Source};

/// A kernel as C, and what a launch must know to call it.
pub(super) struct Translation {
    pub source: Source,
    pub entry: String,
    /// The arrays whose indices it checks; a fault names one by its position, from 1.
    pub arrays: Vec<&'static str>,
    /// Whether each parameter is followed by its length.
    pub takes_length: Vec<bool>,
    /// How many items one thread can take on.
    pub batch: u32,
}

#[derive(Default)]
struct Emitter {
    /// Whether indices are checked, as an item kernel's are.
    guards: bool,
    group_size: usize,
    /// Types, tables and functions, each after those that it uses.
    definitions: Vec<String>,
    /// The name of each definition, by its text without the name.
    defined: HashMap<String, String>,
    type_names: HashMap<Type, String>,
    /// The function being written, and those that wait for its call to end.
    function: function::Function,
    callers: Vec<function::Function>,
    parameters: Vec<entry::KernelParameter>,
    shared: Vec<String>,
    shared_bytes: usize,
    arrays: Vec<&'static str>,
    temporaries: usize,
    uses_f64: bool,
    /// The first reason why no device can run the kernel.
    refusal: Option<String>,
}

impl Emitter {
    fn refuse(&mut self, reason: impl Into<String>) {
        self.refusal.get_or_insert(reason.into());
    }
}

pub(super) fn translate(
    parts: &Parts,
    device: &DeviceInfo,
    group_size: usize,
) -> Result<Translation> {
    let (name, capabilities) = (parts.name, &device.capabilities);
    let unsupported = |what: String, remedy: String| {
        Err(Error::unsupported(device.selector, format!("{what}, which `{name}` needs"), remedy))
    };
    if !(1..=capabilities.largest_group() as usize).contains(&group_size) {
        let remedy = format!("its groups have from 1 to {}", capabilities.largest_group());
        return unsupported(format!("groups of {group_size} items"), remedy);
    }
    let emitter = Emitter { guards: !parts.is_group, group_size, ..Emitter::default() };
    let tracer = Tracer::new(emitter, capabilities.clone());
    (parts.trace)(&tracer);
    let mut emitter = tracer.finish();
    let entry = format!("{}_kernel", names::plain(name));
    let batch = emitter.entry_point(&entry, parts);

    if let Some(reason) = emitter.refusal {
        return Err(Error::Invalid(format!("kernel `{name}` cannot run: {reason}")));
    }
    if emitter.uses_f64 && !capabilities.f64 {
        let remedy = "use f32, and give a type to literals such as `1.0f32` that have no other";
        return unsupported("f64".to_owned(), remedy.to_owned());
    }
    if emitter.shared_bytes > capabilities.shared_memory as usize {
        let remedy = format!("it has {}; size tiles with `PerDevice`", capabilities.shared_memory);
        return unsupported(format!("{} bytes of shared memory", emitter.shared_bytes), remedy);
    }
    Ok(Translation {
        source: Source::new(name, Language::Portable, emitter.definitions.join("\n")),
        entry,
        arrays: emitter.arrays,
        takes_length: emitter.parameters.iter().map(|it| it.length.is_some()).collect(),
        batch,
    })
}
