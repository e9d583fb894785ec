//! Launching a `#[kernel]`: the checks that make it safe, and its way to each kind of device.

use std::sync::Arc;

use smallvec::SmallVec;
use xpu_ir::{Kernel, Passing, Shape};

use super::definition::{Definition, Parameter};
use super::prepare::{self, Compiled, Prepared};
use super::{Extent, cpu, tiles};
use crate::allocation::Access;
use crate::backend::{IrArg, IrKernelBackend, QueueBackend, RawArg};
use crate::launch::ArgKind;
use crate::{Arg, Device, Error, Grid, Language, Queue, Result};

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
    check_buffers(device, (parts.name, parts.shape), parts.parameters, count, args)?;
    let prepared = match device.0.kernels.find(definition) {
        Some(prepared) => prepared,
        None => &prepare::prepare(device, definition)?,
    };
    if let Prepared::Host(_, Some(shared)) = &**prepared {
        shared.place(device, count, args)?;
    }
    match &**prepared {
        _ if count == 0 => Ok(()),
        // SAFETY: the arguments are checked, and the caller promises the rest.
        Prepared::Compiled(it) => unsafe { enqueue(queue, parts.parameters, it, sides, args) },
        // SAFETY: as above.
        Prepared::Direct(it) => unsafe { enqueue_direct(queue, parts.name, it, sides, args) },
        // SAFETY: as above.
        Prepared::Tiles(it) => unsafe { it.enqueue(queue, sides, args) },
        Prepared::Host(host, _) if queue.is_recording() => {
            let (device, host) = (device.clone(), host.clone());
            // SAFETY: as above; a replay is lent the same buffers again.
            queue.record_command(args, move |_, args| unsafe {
                cpu::work::run(&device, parts, &host, sides, args)
            })
        }
        Prepared::Host(host, _) => {
            queue.note_running(args.iter().filter_map(Arg::region));
            // SAFETY: as above.
            unsafe { cpu::work::run(device, parts, host, sides, args) }
        }
    }
}

/// Compiles and enqueues a kernel that was made with the IR's [`Builder`](xpu_ir::Builder).
///
/// # Errors
///
/// As for a `#[kernel]`. The CPU runs only Rust, so it refuses.
///
/// # Safety
///
/// `args` have the types of the kernel's parameters, and those that it writes are
/// [`Arg::write`]s. Every access that it does not check is in bounds, and none races.
pub unsafe fn launch_ir(
    queue: &Queue,
    kernel: &Kernel,
    extent: impl Into<Extent>,
    args: &[Arg<'_>],
) -> Result<()> {
    let (device, entry) = (queue.device(), &kernel.entry);
    let (sides, count) = extent.into().checked(entry.name)?;
    let parameters: Vec<_> = (entry.parameters.iter().map(|id| &entry[*id]).enumerate())
        .map(|(at, it)| Parameter {
            name: it.name,
            passing: it.passing,
            size: tiles::element_bytes(kernel, at),
            is_strided: false,
        })
        .collect();
    check_buffers(device, (entry.name, kernel.shape), &parameters, count, args)?;
    prepare::require_kernels(device)?;
    match &prepare::compile(device, kernel.clone())? {
        // SAFETY: the arguments are checked, and the caller promises the rest.
        Prepared::Compiled(it) => unsafe { enqueue(queue, &parameters, it, sides, args) },
        // SAFETY: as above.
        Prepared::Direct(it) if count > 0 => unsafe {
            enqueue_direct(queue, entry.name, it, sides, args)
        },
        // SAFETY: as above.
        Prepared::Tiles(it) if count > 0 => unsafe { it.enqueue(queue, sides, args) },
        _ => Ok(()),
    }
}

fn check_buffers(
    device: &Device,
    (kernel, shape): (&str, Shape),
    parameters: &[Parameter],
    count: u32,
    args: &[Arg<'_>],
) -> Result<()> {
    let buffers = parameters.iter().zip(args).filter_map(|(it, arg)| Some((it, arg.region()?)));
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
        } else if shape == Shape::Row
            && !parameter.is_strided
            && parameter.passing == (Passing::Slice { mutable: true })
            && !(region.bytes as u64).is_multiple_of(bytes_of(count))
        {
            return Err(Error::Invalid(format!(
                "{} has {} elements, which do not make {count} equal rows",
                what(),
                actual()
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
    parameters: &[Parameter],
    prepared: &Compiled,
    sides: [u32; 3],
    args: &[Arg<'_>],
) -> Result<()> {
    let (device, count) = (queue.device(), sides.iter().product::<u32>());
    let summing = prepared.summing.as_ref().and_then(|it| it.choose(device, count, args));
    let prepared = summing.as_ref().map_or(prepared, |(form, _)| form);
    let shared = prepared.shared.as_ref().map(|it| it.place(device, count, args)).transpose()?;
    // Filled in place: `collect` would copy each whole array.
    let mut sizes = SmallVec::<[[u32; 2]; 16]>::new();
    for ((parameter, arg), wanted) in parameters.iter().zip(args).zip(&prepared.sizes) {
        let length = arg.region().map_or(0, |(region, _)| (region.bytes / parameter.size) as u32);
        sizes.push([length, if wanted.width { length / count.max(1) } else { 0 }]);
    }
    let shape;
    let number = prepared.number.unwrap_or(0);
    let mut raw = SmallVec::<[RawArg<'_>; 32]>::new();
    for ((arg, [length, width]), wanted) in args.iter().zip(&sizes).zip(&prepared.sizes) {
        if let Some(arg) = arg.raw() {
            raw.push(arg);
        }
        if wanted.length {
            raw.push(RawArg::Value(bytemuck::bytes_of(length)));
        }
        if wanted.width {
            raw.push(RawArg::Value(bytemuck::bytes_of(width)));
        }
    }
    let mut grid = Grid::new(sides, [prepared.group_size, 1, 1]);
    if let Some(shared) = &shared {
        match device.capabilities().language {
            Some(Language::OpenCl) => raw.push(RawArg::Shared(shared.bytes as usize)),
            _ => grid.shared_bytes = shared.bytes,
        }
        raw.extend(shared.arrays.iter().flatten().map(|it| RawArg::Value(bytemuck::bytes_of(it))));
    }
    let may_fail = prepared.number.is_some();
    if prepared.shape == Shape::Item {
        // Several items to a thread keep more loads in flight, once there are enough to go round.
        let plenty = queue.device().capabilities().compute_units.saturating_mul(2048);
        let batch = if count / prepared.batch >= plenty { prepared.batch } else { 1 };
        let batch = summing.as_ref().map_or(batch, |(_, items)| *items);
        grid.groups = [count.div_ceil(prepared.group_size * batch), 1, 1];
        shape = [count, sides[0], sides[1], batch, number];
        raw.push(RawArg::Value(bytemuck::bytes_of(&shape)));
    } else if may_fail {
        raw.push(RawArg::Value(bytemuck::bytes_of(&number)));
    }
    if may_fail {
        raw.push(RawArg::Memory(queue.state.fault_record(queue.device())?, 0));
    }
    // SAFETY: `raw` has the layout that the printer of C declared.
    unsafe { queue.launch_loaded(&prepared.loaded, &grid, args, &raw)? };
    if may_fail {
        queue.expect_fault();
    }
    Ok(())
}

/// # Safety
///
/// As for [`launch`], whose checks have passed.
unsafe fn enqueue_direct(
    queue: &Queue,
    name: &str,
    kernel: &Arc<dyn IrKernelBackend>,
    sides: [u32; 3],
    args: &[Arg<'_>],
) -> Result<()> {
    let kernel = kernel.clone();
    let run = move |backend: &dyn QueueBackend, args: &[Arg<'_>]| {
        let args = args.iter().map(|arg| match arg.0 {
            ArgKind::Memory(region, _) => IrArg::Buffer {
                place: region.place(),
                bytes: region.bytes,
                offset: region.owner.map(|_| region.offset),
            },
            ArgKind::Value(bytes) => IrArg::Value(bytes),
            ArgKind::Shared(_) => IrArg::Value(&[]),
        });
        // SAFETY: the caller's promise is the same, and a replay is lent the same buffers again.
        unsafe { kernel.launch(backend, sides, &args.collect::<Vec<_>>()) }
    };
    if queue.is_recording() {
        return queue.record_command(args, run);
    }
    let device = queue.device().selector();
    let _span = tracing::trace_span!("launch", %device, kernel = name).entered();
    queue.submit_timed(name, args.iter().filter_map(Arg::region), |backend| run(backend, args))
}
