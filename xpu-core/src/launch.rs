//! Launching a compiled kernel.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::allocation::Access;
use crate::backend::{Extent, Memory, RawArg};
use crate::program::LoadedKernel;
use crate::view::Region;
use crate::{Device, Error, Kernel, Plain, Pod, Queue, Result, View, ViewMut};

/// The shape of a launch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Grid {
    /// Groups along each axis.
    pub groups: [u32; 3],
    /// Items in a group along each axis.
    pub group_size: [u32; 3],
    /// Bytes of dynamic shared memory, on CUDA and HIP. OpenCL takes an [`Arg::shared`].
    pub shared_bytes: u32,
}

impl Grid {
    /// `groups` groups of `group_size` items each.
    pub fn new(groups: [u32; 3], group_size: [u32; 3]) -> Self {
        Self { groups, group_size, shared_bytes: 0 }
    }

    /// A line of `groups` groups of `group_size` items each.
    pub fn linear(groups: u32, group_size: u32) -> Self {
        Self::new([groups, 1, 1], [group_size, 1, 1])
    }

    fn check(&self, device: &Device, kernel: &LoadedKernel) -> Result<()> {
        let capabilities = device.capabilities();
        let unsupported = |what: String, limit: String| {
            let what = format!("{what} for kernel `{}`", kernel.name);
            Err(Error::unsupported(device.selector(), what, format!("it takes {limit}")))
        };
        let items = self.group_size.iter().map(|&size| u128::from(size)).product::<u128>();
        if items == 0 || items > kernel.max_group_size.into() {
            let limit = format!("from 1 to {}", kernel.max_group_size);
            return unsupported(format!("groups of {items} items"), limit);
        }
        if self.groups.iter().zip(capabilities.max_groups).any(|(&groups, most)| groups > most) {
            let limit = format!("at most {:?}", capabilities.max_groups);
            return unsupported(format!("{:?} groups", self.groups), limit);
        }
        if self.shared_bytes > capabilities.dynamic_shared_memory {
            let limit = format!("at most {}", capabilities.dynamic_shared_memory);
            return unsupported(format!("{} bytes of shared memory", self.shared_bytes), limit);
        }
        Ok(())
    }
}

/// An argument of a kernel.
#[derive(Clone, Copy)]
pub struct Arg<'a>(pub(crate) ArgKind<'a>);

#[derive(Clone, Copy)]
pub(crate) enum ArgKind<'a> {
    Memory(Region<'a>, Access),
    Value(&'a [u8]),
    Shared(usize),
}

impl<'a> Arg<'a> {
    /// A pointer to elements that the kernel only reads.
    pub fn read<T: Plain>(view: impl Into<View<'a, T>>) -> Self {
        Self(ArgKind::Memory(view.into().region, Access::Read))
    }

    /// A pointer to elements that the kernel may write.
    pub fn write<T: Plain>(view: impl Into<ViewMut<'a, T>>) -> Self {
        Self(ArgKind::Memory(view.into().region, Access::Write))
    }

    /// A scalar or a struct, by value.
    pub fn value<T: Pod>(value: &'a T) -> Self {
        Self::bytes(bytemuck::bytes_of(value))
    }

    /// A value whose type is known only at run time.
    pub fn bytes(value: &'a [u8]) -> Self {
        Self(ArgKind::Value(value))
    }

    /// An OpenCL `local` pointer to `bytes` of shared memory.
    pub fn shared(bytes: usize) -> Self {
        Self(ArgKind::Shared(bytes))
    }

    pub(crate) fn region(&self) -> Option<(Region<'a>, Access)> {
        match self.0 {
            ArgKind::Memory(region, access) => Some((region, access)),
            ArgKind::Value(_) | ArgKind::Shared(_) => None,
        }
    }

    fn extent(&self) -> Extent {
        self.region().map_or_else(Extent::default, |(region, access)| Extent {
            bytes: region.bytes,
            is_written: matches!(access, Access::Write).into(),
        })
    }

    /// The backend's form of an argument that has been checked to be on its device.
    pub(crate) fn raw(&self) -> Option<RawArg<'a>> {
        Some(match self.0 {
            // An empty view may lie past its buffer's last element; the first always exists.
            ArgKind::Memory(region, _) => RawArg::Memory(
                region.owner?.memory.as_ref(),
                if region.bytes == 0 { 0 } else { region.offset },
            ),
            ArgKind::Value(bytes) => RawArg::Value(bytes),
            ArgKind::Shared(bytes) => RawArg::Shared(bytes),
        })
    }
}

impl Queue {
    /// Enqueues a kernel from source text or an image. A grid without groups does nothing.
    ///
    /// # Safety
    ///
    /// xpu keeps the buffers alive and orders this launch with other work on them. The caller
    /// promises the rest: the arguments have the kernel's number and types, and the kernel stays
    /// within them, writes only those given by [`Arg::write`], and has no data race.
    pub unsafe fn launch(&self, kernel: &Kernel, grid: Grid, args: &[Arg<'_>]) -> Result<()> {
        let name = kernel.name();
        self.device.check_owner(&kernel.device, format_args!("kernel `{name}`"))?;
        for (position, arg) in args.iter().enumerate() {
            if let Some((region, _)) = arg.region() {
                region.check_on(&self.device, format_args!("argument {position} of `{name}`"))?;
            }
        }
        let extents: Vec<Extent>;
        let mut raw: SmallVec<[RawArg<'_>; 24]> = args.iter().filter_map(Arg::raw).collect();
        if raw.len() < args.len() {
            return Err(Error::Invalid(format!("`{name}` takes buffers, not host slices")));
        }
        if kernel.loaded.backend.takes_extents() {
            extents = args.iter().map(Arg::extent).collect();
            raw.push(RawArg::Value(bytemuck::cast_slice(&extents)));
        }
        // SAFETY: the caller's promise is the same.
        unsafe { self.launch_loaded(&kernel.loaded, &grid, args, &raw) }
    }

    /// # Safety
    ///
    /// As for [`launch`](Self::launch), and everything is on this device. `raw` is what the
    /// backend gets; its memory is that of `args`, or this queue's own.
    pub(crate) unsafe fn launch_loaded(
        &self,
        kernel: &Arc<LoadedKernel>,
        grid: &Grid,
        args: &[Arg<'_>],
        raw: &[RawArg<'_>],
    ) -> Result<()> {
        if grid.groups.contains(&0) {
            return Ok(());
        }
        grid.check(&self.device, kernel)?;
        if self.is_recording() {
            return self.record_launch(kernel.clone(), *grid, args, raw);
        }
        let _span =
            tracing::trace_span!("launch", device = %self.device.selector(), kernel = kernel.name)
                .entered();
        // SAFETY: the caller vouches for the kernel and its arguments.
        self.submit_timed(&kernel.name, args.iter().filter_map(Arg::region), |backend| unsafe {
            backend.launch(kernel.backend.as_ref(), grid, raw)
        })
    }

    fn record_launch(
        &self,
        kernel: Arc<LoadedKernel>,
        grid: Grid,
        args: &[Arg<'_>],
        raw: &[RawArg<'_>],
    ) -> Result<()> {
        let kept: Vec<KeptArg> = raw.iter().map(KeptArg::new).collect();
        self.record_command(args, move |backend, _| {
            // SAFETY: the sequence holds `args` and the queue, which own all the memory, and the
            // launch was vouched for when it was recorded.
            unsafe {
                let raw: SmallVec<[RawArg<'_>; 24]> = kept.iter().map(|arg| arg.raw()).collect();
                backend.launch(kernel.backend.as_ref(), &grid, &raw)
            }
        })
    }
}

/// A [`RawArg`] without its lifetime.
enum KeptArg {
    Memory(*const dyn Memory, usize),
    Value(Box<[u8]>),
    Shared(usize),
}

// SAFETY: the pointer stands for a shared reference to memory, which is `Sync`.
unsafe impl Send for KeptArg {}
// SAFETY: as above.
unsafe impl Sync for KeptArg {}

impl KeptArg {
    fn new(arg: &RawArg<'_>) -> Self {
        match *arg {
            RawArg::Memory(memory, offset) => Self::Memory(memory, offset),
            RawArg::Value(bytes) => Self::Value(bytes.into()),
            RawArg::Shared(bytes) => Self::Shared(bytes),
        }
    }

    /// # Safety
    ///
    /// Its memory is alive.
    unsafe fn raw(&self) -> RawArg<'_> {
        match self {
            // SAFETY: the caller vouches for it.
            Self::Memory(memory, offset) => RawArg::Memory(unsafe { &**memory }, *offset),
            Self::Value(bytes) => RawArg::Value(bytes),
            Self::Shared(bytes) => RawArg::Shared(*bytes),
        }
    }
}
