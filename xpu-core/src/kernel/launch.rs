//! Launching a `#[kernel]`: the checks that make it safe, and its way to each kind of device.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::definition::{Definition, Parts, Passing};
use super::{Extent, cpu, emit};
use crate::allocation::Access;
use crate::backend::RawArg;
use crate::program::LoadedKernel;
use crate::{Arg, Device, Error, Grid, Queue, Result};

/// A prime, since addresses are evenly spaced.
const SLOTS: usize = 509;

/// The kernels that are ready on a device, by the address of their definitions.
pub(crate) struct Kernels {
    all: Mutex<HashMap<usize, Arc<Prepared>>>,
    /// The first kernel whose address fell on each slot, which a launch finds without a lock.
    slots: Box<[Slot]>,
}

type Slot = OnceLock<(usize, Arc<Prepared>)>;

impl Default for Kernels {
    fn default() -> Self {
        Self { all: Mutex::default(), slots: vec![OnceLock::new(); SLOTS].into() }
    }
}

pub(super) struct Prepared {
    pub(super) name: &'static str,
    /// The arrays whose indices it checks.
    pub(super) arrays: Vec<&'static str>,
    /// From 1, for the fault record.
    number: u32,
    /// `None` on the CPU.
    loaded: Option<Arc<LoadedKernel>>,
    group_size: u32,
    /// Whether each parameter is followed by its length.
    takes_length: Vec<bool>,
    /// How many items one thread can take on.
    batch: u32,
}

impl Kernels {
    pub(super) fn numbered(&self, number: u32) -> Option<Arc<Prepared>> {
        self.all.lock().values().find(|kernel| kernel.number == number).cloned()
    }
}

/// Translates and compiles a kernel. The CPU translates too, so that it refuses what a GPU would.
pub(super) fn prepare(device: &Device, definition: &'static Definition) -> Result<Arc<Prepared>> {
    let (key, parts) = (std::ptr::from_ref(definition).addr(), &definition.0);
    if let Some(prepared) = device.0.kernels.all.lock().get(&key) {
        return Ok(prepared.clone());
    }
    if !device.capabilities().kernels {
        let remedy = device.info().note.as_deref().unwrap_or("choose the CPU or a GPU");
        return Err(Error::unsupported(device.selector(), "general kernels", remedy));
    }
    let mut group_size = (parts.group_size)(device.capabilities());
    let (translation, loaded) = loop {
        let translation = emit::translate(parts, device.info(), group_size)?;
        if device.executor().is_some() {
            break (translation, None);
        }
        let kernel = device.compile(&translation.source)?.kernel(&translation.entry)?;
        // An item kernel that needs many registers can do with smaller groups.
        if parts.is_group || group_size == 1 || kernel.max_group_size() as usize >= group_size {
            break (translation, Some(kernel.loaded));
        }
        group_size /= 2;
    };
    let emit::Translation { arrays, takes_length, batch, .. } = translation;
    let mut kernels = device.0.kernels.all.lock();
    let (name, number, group_size) = (parts.name, kernels.len() as u32 + 1, group_size as u32);
    let prepared = Prepared { name, arrays, number, loaded, group_size, takes_length, batch };
    let prepared = kernels.entry(key).or_insert(Arc::new(prepared));
    device.0.kernels.slots[key % SLOTS].get_or_init(|| (key, prepared.clone()));
    Ok(prepared.clone())
}

/// Checks and enqueues a launch.
///
/// # Safety
///
/// `args` have the types of the kernel's parameters, and a group kernel's own conditions hold.
pub unsafe fn launch(
    queue: &Queue,
    definition: &'static Definition,
    extent: Extent,
    args: &[Arg<'_>],
) -> Result<()> {
    let (device, parts) = (queue.device(), &definition.0);
    let (sides, count) = extent.checked(parts.name)?;
    check_buffers(device, parts, count, args)?;
    let key = std::ptr::from_ref(definition).addr();
    let prepared = match device.0.kernels.slots[key % SLOTS].get() {
        Some((owner, prepared)) if *owner == key => prepared,
        _ => &prepare(device, definition)?,
    };
    match &prepared.loaded {
        _ if count == 0 => Ok(()),
        // SAFETY: the arguments are checked, and the caller promises the rest.
        Some(loaded) => unsafe { enqueue(queue, parts, prepared, loaded, sides, args) },
        None if queue.is_recording() => {
            let device = device.clone();
            // SAFETY: as above; a replay is lent the same buffers again.
            queue.record_command(args, move |_, args| unsafe {
                cpu::work::run(&device, parts, sides, args)
            })
        }
        // SAFETY: as above.
        None => unsafe { cpu::work::run(device, parts, sides, args) },
    }
}

fn check_buffers(device: &Device, parts: &Parts, count: u32, args: &[Arg<'_>]) -> Result<()> {
    let kernel = parts.name;
    let buffers =
        parts.parameters.iter().zip(args).filter_map(|(it, arg)| Some((it, arg.region()?)));
    for (position, (parameter, (region, access))) in buffers.clone().enumerate() {
        let what = || format!("`{}` of kernel `{kernel}`", parameter.name);
        region.check_on(device, format_args!("`{}` of kernel `{kernel}`", parameter.name))?;
        let bytes_of = |elements: u32| u64::from(elements) * parameter.size as u64;
        let actual = || region.bytes / parameter.size;
        if matches!(parameter.passing, Passing::Reference { .. }) {
            if region.bytes as u64 != bytes_of(count) {
                return Err(Error::Length {
                    what: what(),
                    expected: count as usize,
                    actual: actual(),
                });
            }
        } else if region.bytes as u64 > bytes_of(Extent::LIMIT) {
            return Err(Error::Invalid(format!(
                "{} has {} elements, past the limit of {}; launch on slices of it",
                what(),
                actual(),
                Extent::LIMIT
            )));
        }
        // The borrow checker rules this out, except between buffers that wrap one native handle.
        let conflict = buffers.clone().take(position).find(|(_, (other, other_access))| {
            (access == Access::Write || *other_access == Access::Write) && region.overlaps(other)
        });
        if let Some((other, _)) = conflict {
            return Err(Error::Invalid(format!(
                "{} overlaps `{}`, and one of them is written; use separate buffers",
                what(),
                other.name
            )));
        }
    }
    Ok(())
}

/// # Safety
///
/// As for [`launch`], whose checks have passed.
unsafe fn enqueue(
    queue: &Queue,
    parts: &Parts,
    prepared: &Prepared,
    loaded: &Arc<LoadedKernel>,
    sides: [u32; 3],
    args: &[Arg<'_>],
) -> Result<()> {
    // Filled in place: `collect` would copy each whole array.
    let mut lengths = SmallVec::<[u32; 16]>::new();
    for (parameter, arg) in parts.parameters.iter().zip(args) {
        lengths.push(arg.region().map_or(0, |(region, _)| (region.bytes / parameter.size) as u32));
    }
    let shape;
    let mut raw = SmallVec::<[RawArg<'_>; 32]>::new();
    for ((arg, length), &takes_length) in args.iter().zip(&lengths).zip(&prepared.takes_length) {
        if let Some(arg) = arg.raw() {
            raw.push(arg);
        }
        if takes_length {
            raw.push(RawArg::Value(bytemuck::bytes_of(length)));
        }
    }
    let mut grid = Grid::new(sides, [prepared.group_size, 1, 1]);
    let may_fail = !prepared.arrays.is_empty();
    if !parts.is_group {
        let count = sides.iter().product::<u32>();
        // Several items to a thread keep more loads in flight, once there are enough to go round.
        let plenty = queue.device().capabilities().compute_units.saturating_mul(2048);
        let batch = if count / prepared.batch >= plenty { prepared.batch } else { 1 };
        grid.groups = [count.div_ceil(prepared.group_size * batch), 1, 1];
        shape = [count, sides[0], sides[1], batch, prepared.number];
        raw.push(RawArg::Value(bytemuck::bytes_of(&shape)));
    }
    if may_fail {
        raw.push(RawArg::Memory(queue.state.fault_record(queue.device())?, 0));
    }
    // SAFETY: `raw` has the layout that the translation declared.
    unsafe { queue.launch_loaded(loaded, &grid, args, &raw)? };
    if may_fail {
        queue.expect_fault();
    }
    Ok(())
}
