//! Launching a compiled kernel on any NPU's backend, real or emulated.

use std::ptr::NonNull;
use std::sync::Arc;

use parking_lot::Mutex;
use xpu_core::backend::{
    DeviceBackend, Extent, IrArg, IrKernelBackend, KernelBackend, Memory, Place, QueueBackend,
    RawArg,
};
use xpu_core::kernel::ir::{self, Literal, Shape, Site, SiteId, Type};
use xpu_core::{Error, Result, Selector};

use super::driver::RECORD_WORDS;
use super::layout::{Grid, RECORD_BYTES};
use super::product::{Operand, Plan};
use super::{Argument, Compiled};
use crate::Generation;
use crate::builder::Design;
use crate::launch::RUN_TRANSACTIONS;

/// Each loaded design holds one of the few contexts that an NPU's firmware has.
const MOST_LOADED: usize = 6;

/// What a backend's `compile_ir` returns. `device` is a handle of the backend's own device.
pub fn for_device(
    device: Box<dyn DeviceBackend>,
    selector: Selector,
    generation: Generation,
    kernel: &ir::Kernel,
) -> Result<Box<dyn IrKernelBackend>> {
    let compiled = Compiled::from_ir(kernel, generation, selector)?;
    let sites = kernel
        .sites
        .iter()
        .enumerate()
        .map(|(id, site)| (*site, kernel.reported_types(SiteId(id))));
    Ok(Box::new(OnDevice {
        device,
        compiled: Arc::new(compiled),
        shape: kernel.shape,
        sites: sites.collect(),
    }))
}

struct OnDevice {
    device: Box<dyn DeviceBackend>,
    compiled: Arc<Compiled>,
    shape: Shape,
    sites: Vec<(Site, Vec<Type>)>,
}

/// An xclbin on a device.
struct Loaded {
    owner: std::sync::Weak<Compiled>,
    /// Its grid, and whether it takes a spare buffer.
    key: (Grid, bool),
    kernel: Arc<dyn KernelBackend>,
}

/// The designs of all kernels, from the one that was used longest ago.
static LOADED: Mutex<Vec<Loaded>> = Mutex::new(Vec::new());

/// A view of an emulator's buffer, or of a host slice.
struct Lent(NonNull<u8>);

// SAFETY: it is only an address, and the launch that makes it borrows what is there.
unsafe impl Send for Lent {}
// SAFETY: as above.
unsafe impl Sync for Lent {}

impl Memory for Lent {
    fn host_address(&self) -> Option<NonNull<u8>> {
        Some(self.0)
    }
}

/// A buffer as the array is given it.
struct Given<'a> {
    place: Place<'a>,
    bytes: usize,
    is_written: bool,
    /// A copy, for a view that does not start and end on whole words, or else a host address.
    substitute: Option<Box<dyn Memory>>,
    is_copy: bool,
}

impl IrKernelBackend for OnDevice {
    unsafe fn launch(
        &self,
        queue: &dyn QueueBackend,
        sides: [u32; 3],
        args: &[IrArg<'_>],
    ) -> Result<()> {
        let arguments = args.iter().map(|arg| match *arg {
            IrArg::Buffer { bytes, .. } => Argument::Buffer(bytes),
            IrArg::Value(bytes) => Argument::Value(bytes),
        });
        let arguments = Vec::from_iter(arguments);
        if let Some(plan) = self.compiled.plan(sides, &arguments, None)? {
            // SAFETY: the caller vouches for the views.
            return unsafe { self.multiply(queue, &plan, args) };
        }
        let layout = self.compiled.layout(sides, &arguments, None)?;
        let mut given = Vec::new();
        for (arg, parameter) in args.iter().zip(&self.compiled.parameters) {
            if let IrArg::Buffer { place, bytes, .. } = *arg {
                // SAFETY: as above.
                given.push(unsafe { self.given(queue, place, bytes, parameter.is_output()) }?);
            }
        }
        let (design, spare) = layout.design();
        // SAFETY: these are the buffers that the design was made for.
        unsafe { self.run(queue, &design, layout.grid, &given, spare) }
    }
}

impl OnDevice {
    /// Matrices that are not whole tiles, row after row, pass through padded copies on the host.
    ///
    /// # Safety
    ///
    /// `args` are those of the plan, and their views are valid.
    unsafe fn multiply(
        &self,
        queue: &dyn QueueBackend,
        plan: &Plan<'_>,
        args: &[IrArg<'_>],
    ) -> Result<()> {
        let view = |it: &Operand| match args[it.parameter] {
            IrArg::Buffer { place, bytes, .. } => (place, bytes),
            IrArg::Value(_) => (Place::Host(std::ptr::null_mut()), 0),
        };
        let mut padded =
            plan.operands.map(|it| (!it.is_padded()).then(|| vec![0u8; it.padded_bytes()]));
        let mut given = Vec::new();
        for (position, (operand, padded)) in plan.operands.iter().zip(&mut padded).enumerate() {
            let (mut place, bytes) = view(operand);
            if let Some(padded) = padded {
                if position < 2 && bytes > 0 {
                    let mut elements = vec![0u8; bytes];
                    // SAFETY: both have that many bytes.
                    unsafe { queue.copy(place, Place::Host(elements.as_mut_ptr()), bytes) }?;
                    operand.for_each_run(|run, at| {
                        padded[at..][..run.len()].copy_from_slice(&elements[run])
                    });
                }
                place = Place::Host(padded.as_mut_ptr());
            }
            // SAFETY: the view or its copy has the whole matrix.
            given.push(unsafe { self.given(queue, place, operand.padded_bytes(), position == 2) }?);
        }
        // SAFETY: these are the buffers that the design was made for.
        unsafe { self.run(queue, &plan.design(), Grid::of_columns(plan.columns()), &given, None) }?;
        let ([.., result], [.., Some(padded)]) = (plan.operands, padded) else { return Ok(()) };
        let (place, bytes) = view(&result);
        let mut elements = vec![0u8; bytes];
        result.for_each_run(|run, at| {
            elements[run.clone()].copy_from_slice(&padded[at..][..run.len()])
        });
        // SAFETY: both have that many bytes, and the launch has the view to itself.
        unsafe { queue.copy(Place::Host(elements.as_mut_ptr()), place, bytes) }
    }

    /// # Safety
    ///
    /// `given` are valid, and have the sizes of the design's host buffers before any spare one.
    unsafe fn run(
        &self,
        queue: &dyn QueueBackend,
        design: &Design,
        grid: Grid,
        given: &[Given<'_>],
        spare: Option<usize>,
    ) -> Result<()> {
        let kernel = self.loaded(design, (grid, spare.is_some()))?;
        let stream = design.instructions()?;
        let words: &[u8] = bytemuck::cast_slice(stream.words());
        let length = (stream.words().len() as u32).to_le_bytes();

        // SAFETY: the words are a host slice, which is only read.
        let stream = unsafe {
            self.copied(queue, Place::Host(words.as_ptr().cast_mut()), words.len(), false)
        }?;
        let spare =
            spare.map(|bytes| Ok::<_, Error>((self.device.allocate(bytes)?, bytes))).transpose()?;
        if let Some((memory, bytes)) = &spare {
            // SAFETY: the memory has that size.
            unsafe { queue.fill(self.place(memory.as_ref()), &[0], *bytes) }?;
        }

        let opcode = RUN_TRANSACTIONS.to_le_bytes();
        let mut all =
            vec![(RawArg::Value(&opcode), [0; 2]), stream.raw(), (RawArg::Value(&length), [0; 2])];
        all.extend(given.iter().map(Given::raw));
        all.extend(
            spare.iter().map(|(memory, bytes)| (RawArg::Memory(memory.as_ref(), 0), [*bytes, 1])),
        );
        let (mut raw, extents): (Vec<_>, Vec<_>) = all.into_iter().unzip();
        let extents: &[Extent] = bytemuck::cast_slice(&extents);
        raw.extend(kernel.takes_extents().then(|| RawArg::Value(bytemuck::cast_slice(extents))));
        // SAFETY: the builder has checked each transfer against its buffer, and only outputs and
        // the spare buffer receive any. All of them outlive the wait.
        unsafe { queue.launch(kernel.as_ref(), &xpu_core::Grid::linear(1, 1), &raw) }?;
        queue.finish()?;

        for it in given.iter().filter(|it| it.is_copy && it.is_written && it.bytes > 0) {
            let copy = it.substitute.as_deref().map_or(it.place, |memory| self.place(memory));
            // SAFETY: both hold the view's bytes, and the launch has the view to itself.
            unsafe { queue.copy(copy, it.place, it.bytes) }?;
        }
        match spare {
            Some((memory, _)) if self.compiled.may_fail => self.check(queue, memory.as_ref(), grid),
            _ => Ok(()),
        }
    }
}

impl Given<'_> {
    /// The argument, and its [`Extent`].
    fn raw(&self) -> (RawArg<'_>, [usize; 2]) {
        let arg = match (&self.substitute, self.place) {
            (Some(memory), _) => RawArg::Memory(memory.as_ref(), 0),
            (None, Place::Device(memory, offset)) => RawArg::Memory(memory, offset),
            (None, Place::Host(_)) => RawArg::Value(&[]),
        };
        (arg, [self.bytes.next_multiple_of(4), self.is_written.into()])
    }
}

impl OnDevice {
    fn place<'a>(&self, memory: &'a dyn Memory) -> Place<'a> {
        let address = memory.host_address().filter(|_| self.device.is_host());
        address.map_or(Place::Device(memory, 0), |address| Place::Host(address.as_ptr()))
    }

    /// # Safety
    ///
    /// `place` is valid for `bytes`.
    unsafe fn given<'a>(
        &self,
        queue: &dyn QueueBackend,
        place: Place<'a>,
        bytes: usize,
        is_written: bool,
    ) -> Result<Given<'a>> {
        let (start, substitute) = match place {
            Place::Host(address) => {
                (address.addr(), NonNull::new(address).map(|it| Box::new(Lent(it)) as _))
            }
            Place::Device(_, offset) => (offset, None),
        };
        let is_reached = substitute.is_none() || self.device.is_host();
        if bytes > 0 && is_reached && (start | bytes).is_multiple_of(4) {
            return Ok(Given { place, bytes, is_written, substitute, is_copy: false });
        }
        // SAFETY: the caller's promise is the same.
        unsafe { self.copied(queue, place, bytes, is_written) }
    }

    /// # Safety
    ///
    /// `place` is valid for `bytes`.
    unsafe fn copied<'a>(
        &self,
        queue: &dyn QueueBackend,
        place: Place<'a>,
        bytes: usize,
        is_written: bool,
    ) -> Result<Given<'a>> {
        let whole = bytes / 4 * 4;
        let memory = self.device.allocate(whole + 4)?;
        let copy = self.place(memory.as_ref());
        // SAFETY: the new memory has room for the bytes and for the rest of their last word.
        unsafe {
            queue.fill(copy.after(whole), &[0], 4)?;
            if bytes > 0 {
                queue.copy(place, copy, bytes)?;
            }
        }
        Ok(Given { place, bytes, is_written, substitute: Some(memory), is_copy: true })
    }

    fn loaded(&self, design: &Design, key: (Grid, bool)) -> Result<Arc<dyn KernelBackend>> {
        let owner = Arc::downgrade(&self.compiled);
        let known = {
            let mut all = LOADED.lock();
            let position = all.iter().position(|it| it.key == key && it.owner.ptr_eq(&owner));
            let known = position.map(|at| all.remove(at).kernel);
            let excess = (all.len() + 1).saturating_sub(MOST_LOADED);
            all.drain(..excess);
            known
        };
        let kernel = match known {
            Some(kernel) => kernel,
            None => {
                let image = design.build()?.image;
                self.device.load(image.bytes())?.kernel(&image.signature("")?.name)?.into()
            }
        };
        LOADED.lock().push(Loaded { owner, key, kernel: kernel.clone() });
        Ok(kernel)
    }

    /// Reports the failure with the lowest position, among those that the cores have recorded.
    fn check(&self, queue: &dyn QueueBackend, spare: &dyn Memory, grid: Grid) -> Result<()> {
        let mut records = vec![[0u32; RECORD_BYTES / 4]; grid.columns * grid.rows];
        let to = Place::Host(records.as_mut_ptr().cast());
        // SAFETY: the spare buffer starts with that many records.
        unsafe { queue.copy(self.place(spare), to, size_of_val(&records[..])) }?;
        let failures = records
            .iter()
            .filter_map(|it| Some((self.sites.get((it[0] as usize).checked_sub(1)?)?, it)));
        let Some(((site, types), record)) = failures.min_by_key(|(_, record)| record[1]) else {
            return Ok(());
        };
        let values = types
            .iter()
            .zip(&record[2..RECORD_WORDS])
            .map(|(ty, bits)| Literal::from_bits(ty, (*bits).into()));
        let fault = xpu_core::kernel::describe_fault(
            self.shape,
            record[1],
            *site,
            &values.collect::<Vec<_>>(),
        );
        Err(Error::KernelFault {
            device: self.compiled.device,
            kernel: self.compiled.name.into(),
            fault,
        })
    }
}

impl Drop for OnDevice {
    fn drop(&mut self) {
        let owner = Arc::downgrade(&self.compiled);
        LOADED.lock().retain(|it| !it.owner.ptr_eq(&owner));
    }
}
