//! Making a kernel ready on a device, once.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use xpu_ir::c::{self, Program};
use xpu_ir::{Kernel, Passing, Shape, Site, SiteId, Type, passes};

use super::cpu::partial_sums::Accumulator;
use super::cpu::work::Host;
use super::definition::Definition;
use super::launch_shared::LaunchShared;
use super::summing::Summing;
use super::tiles::{self, TileKernel, Trials};
use crate::backend::IrKernelBackend;
use crate::program::LoadedKernel;
use crate::{Device, DeviceInfo, Error, Language, Result, Source};

/// A prime, since addresses are evenly spaced.
const SLOTS: usize = 509;

/// The kernels that are ready on a device, by the address of their definitions.
pub(crate) struct Kernels {
    all: Mutex<HashMap<usize, Arc<Prepared>>>,
    /// The first kernel whose address fell on each slot, which a launch finds without a lock.
    slots: Box<[Slot]>,
    pub(super) reporters: Reporters,
    pub(super) trials: Trials,
}

type Slot = OnceLock<(usize, Arc<Prepared>)>;

impl Default for Kernels {
    fn default() -> Self {
        let slots = vec![OnceLock::new(); SLOTS].into();
        Self {
            all: Mutex::default(),
            slots,
            reporters: Reporters::default(),
            trials: Trials::default(),
        }
    }
}

impl Kernels {
    #[inline]
    pub(super) fn find(&self, definition: &'static Definition) -> Option<&Arc<Prepared>> {
        let key = std::ptr::from_ref(definition).addr();
        self.slots[key % SLOTS].get().filter(|(owner, _)| *owner == key).map(|(_, it)| it)
    }
}

/// The kernels that may write to a queue's record, by their numbers from 1.
#[derive(Clone, Default)]
pub(super) struct Reporters(Arc<Mutex<Vec<Arc<Reporter>>>>);

pub(super) struct Reporter {
    pub(super) name: &'static str,
    pub(super) shape: Shape,
    /// Each with the types of its message's values.
    pub(super) sites: Vec<(Site, Vec<Type>)>,
}

impl Reporters {
    pub(super) fn add(&self, kernel: &Kernel) -> u32 {
        let sites = kernel.sites.iter().enumerate();
        let sites = sites.map(|(id, site)| (*site, kernel.reported_types(SiteId(id)))).collect();
        let mut all = self.0.lock();
        all.push(Arc::new(Reporter { name: kernel.entry.name, shape: kernel.shape, sites }));
        all.len() as u32
    }

    pub(super) fn numbered(&self, number: u32) -> Option<Arc<Reporter>> {
        self.0.lock().get((number as usize).wrapping_sub(1)).cloned()
    }
}

pub(super) enum Prepared {
    /// The CPU's body is compiled already.
    Host(Host, Option<LaunchShared>),
    Compiled(Compiled),
    /// Compiled at each launch that lays its arrays out in a new way.
    Tiles(Box<TileKernel>),
    /// By the device's own compiler, from the IR.
    Direct(Arc<dyn IrKernelBackend>),
}

pub(super) struct Compiled {
    pub(super) loaded: Arc<LoadedKernel>,
    pub(super) shape: Shape,
    pub(super) group_size: u32,
    /// Its number among the reporters, if it is one.
    pub(super) number: Option<u32>,
    pub(super) sizes: Vec<c::Sizes>,
    /// How many items one thread can take on.
    pub(super) batch: u32,
    pub(super) shared: Option<LaunchShared>,
    pub(super) summing: Option<Box<Summing>>,
}

/// Traces and compiles a kernel. The CPU traces too, so that it refuses what a GPU would.
pub(super) fn prepare(device: &Device, definition: &'static Definition) -> Result<Arc<Prepared>> {
    let (key, kernels) = (std::ptr::from_ref(definition).addr(), &device.0.kernels);
    if let Some(prepared) = kernels.all.lock().get(&key) {
        return Ok(prepared.clone());
    }
    require_kernels(device)?;
    let kernel = definition.ir(device.info())?;
    let prepared = match device.executor() {
        Some(_) => {
            let declared = print(&kernel, device.info())?.shared_bytes;
            Prepared::Host(host(&kernel), LaunchShared::of(&kernel, declared))
        }
        None => compile(device, kernel)?,
    };
    let prepared = kernels.all.lock().entry(key).or_insert(Arc::new(prepared)).clone();
    kernels.slots[key % SLOTS].get_or_init(|| (key, prepared.clone()));
    Ok(prepared)
}

pub(super) fn require_kernels(device: &Device) -> Result<()> {
    let can = device.capabilities();
    if can.kernels || can.some_kernels.is_some() {
        return Ok(());
    }
    let remedy = device.info().note.as_deref().unwrap_or("choose the CPU or a GPU");
    Err(Error::unsupported(device.selector(), "general kernels", remedy))
}

fn host(kernel: &Kernel) -> Host {
    let [rows, columns] = kernel.tile().unwrap_or([1, 1]);
    Host { accumulators: accumulators(kernel), tile: [columns as u32, rows as u32] }
}

pub(super) fn accumulators(kernel: &Kernel) -> Vec<Accumulator> {
    let entry = &kernel.entry;
    let atomics = entry.parameters.iter().enumerate().filter(|(_, id)| {
        entry[**id].passing == Passing::Atomic && passes::only_accumulates(kernel, **id)
    });
    atomics.filter_map(|(position, id)| Some((position, entry[*id].ty.dtype()?))).collect()
}

pub(super) fn compile(device: &Device, mut kernel: Kernel) -> Result<Prepared> {
    if let Some(direct) = device.0.backend.compile_ir(&kernel) {
        return Ok(Prepared::Direct(direct?.into()));
    }
    if kernel.shape == Shape::Tile {
        return Ok(Prepared::Tiles(Box::new(TileKernel::new(kernel))));
    }
    loop {
        let program = print(&kernel, device.info())?;
        let compiled = device.compile(&source(&kernel, &program))?.kernel(&program.entry)?;
        // An item kernel that needs many registers can do with smaller groups.
        let is_too_large = kernel.group_size > compiled.max_group_size().max(1) as usize;
        if kernel.shape == Shape::Item && is_too_large {
            kernel.group_size /= 2;
            continue;
        }
        return Ok(Prepared::Compiled(Compiled {
            loaded: compiled.loaded,
            shape: kernel.shape,
            group_size: kernel.group_size as u32,
            number: program.may_report.then(|| device.0.kernels.reporters.add(&kernel)),
            shared: LaunchShared::of(&kernel, program.shared_bytes),
            summing: Summing::of(&kernel).map(Box::new),
            sizes: program.sizes,
            batch: program.batch,
        }));
    }
}

pub(super) fn source(kernel: &Kernel, program: &Program) -> Source {
    Source::new(kernel.entry.name, Language::Portable, program.text.as_str())
}

/// A kernel as C, unless it needs what `device` lacks.
pub(super) fn print(kernel: &Kernel, device: &DeviceInfo) -> Result<Program> {
    let program = match kernel.shape {
        Shape::Tile => tiles::print_usual(kernel, &device.capabilities),
        _ => c::print(kernel),
    };
    supported(program, kernel, device)
}

/// Passes `program` on, unless it needs what `device` lacks.
pub(super) fn supported(program: Program, kernel: &Kernel, device: &DeviceInfo) -> Result<Program> {
    let (name, size, capabilities) = (kernel.entry.name, kernel.group_size, &device.capabilities);
    let unsupported = |what: String, remedy: String| {
        Err(Error::unsupported(device.selector, format!("{what}, which `{name}` needs"), remedy))
    };
    if !(1..=capabilities.largest_group() as usize).contains(&size) {
        let remedy = format!("its groups have from 1 to {}", capabilities.largest_group());
        return unsupported(format!("groups of {size} items"), remedy);
    }
    if program.uses_f64 && !capabilities.f64 {
        let remedy = "use f32, and give a type to literals such as `1.0f32` that have no other";
        return unsupported("f64".to_owned(), remedy.to_owned());
    }
    if program.shared_bytes > capabilities.shared_memory as usize {
        let remedy = format!("it has {}; size tiles with `PerDevice`", capabilities.shared_memory);
        return unsupported(format!("{} bytes of shared memory", program.shared_bytes), remedy);
    }
    Ok(program)
}
