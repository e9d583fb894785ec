//! The primitives as generated kernels.

#[macro_use]
mod structs;

mod arguments;
mod engine;
mod level1;
mod level2;
pub(crate) mod level3;
mod scratch;
pub(crate) mod solver;
mod text;
mod transfer;

use std::any::{Any, TypeId};
use std::hash::Hash;

use foldhash::HashMap;
use parking_lot::Mutex;
use xpu_core::{Arg, Capabilities, DeviceInfo, DeviceKind, Grid, Queue, Source};

pub(crate) use self::arguments::Arguments;
pub(crate) use self::scratch::Scratch;
pub(crate) use self::text::Text;
use crate::Result;

/// A queue of a device that compiles C, with its kernels and its scratch memory.
pub(crate) struct Gpu {
    queue: Queue,
    /// Set in a dry run, where `queue` is another device's and nothing is compiled or launched.
    dry_run: Option<DryRun>,
    /// For each type of key, a `Kernels` of that type.
    kernels: Mutex<HashMap<TypeId, Box<dyn Any + Send>>>,
    scratch: scratch::Pool,
    pub(crate) level3: level3::State,
}

type Kernels<K> = HashMap<(K, &'static str), Kernel>;

struct DryRun {
    target: DeviceInfo,
    sources: Mutex<Vec<Source>>,
}

/// A compiled kernel, or nothing in a dry run.
#[derive(Clone)]
pub(crate) struct Kernel(Option<xpu_core::Kernel>);

impl Kernel {
    /// The most items in one of its groups. OpenCL may allow one kernel fewer than the device has.
    fn max_group_size(&self) -> u32 {
        self.0.as_ref().map_or(u32::MAX, xpu_core::Kernel::max_group_size)
    }
}

/// No kernel is written for a smaller group.
const LEAST_GROUP: u32 = 32;

impl Gpu {
    pub(crate) fn new(queue: &Queue) -> Self {
        let (kernels, scratch, level3) = Default::default();
        Self { queue: queue.clone(), dry_run: None, kernels, scratch, level3 }
    }

    /// An engine that only collects the text that it would compile for `target`.
    pub(crate) fn dry_run(queue: &Queue, target: DeviceInfo) -> Self {
        Self { dry_run: Some(DryRun { target, sources: Mutex::default() }), ..Self::new(queue) }
    }

    pub(crate) fn is_dry_run(&self) -> bool {
        self.dry_run.is_some()
    }

    /// The programs that a dry run has asked for, in order.
    pub(crate) fn sources(&self) -> Vec<Source> {
        self.dry_run.as_ref().map(|dry_run| dry_run.sources.lock().clone()).unwrap_or_default()
    }

    pub(crate) fn queue(&self) -> &Queue {
        &self.queue
    }

    /// The device that kernels are generated for. Ask this, not the queue.
    pub(crate) fn info(&self) -> &DeviceInfo {
        self.dry_run.as_ref().map_or(self.queue.device().info(), |dry_run| &dry_run.target)
    }

    pub(crate) fn capabilities(&self) -> &Capabilities {
        &self.info().capabilities
    }

    fn compute_units(&self) -> usize {
        self.capabilities().compute_units.max(1) as usize
    }

    /// The items in a group of a kernel that has no tuned shape: a power of two.
    fn group_size(&self) -> u32 {
        1 << self.capabilities().max_group_size.clamp(LEAST_GROUP, 256).ilog2()
    }

    /// About as many items as the device runs at once.
    fn resident_items(&self) -> usize {
        let each = if self.info().kind == DeviceKind::Cpu { 1024 } else { 2048 };
        self.compute_units() * each
    }

    /// `groups`, or as many as one axis of a launch takes, for kernels that loop over the rest.
    fn at_most_groups(&self, groups: usize) -> u32 {
        groups.min(self.capabilities().max_groups[0].min(1 << 22) as usize) as u32
    }

    /// The kernel `entry` of the program that `key` determines and `source` writes.
    pub(crate) fn kernel<K: Hash + Eq + Clone + Send + 'static>(
        &self,
        key: &K,
        entry: &'static str,
        source: impl FnOnce() -> Source,
    ) -> Result<Kernel> {
        let key = (key.clone(), entry);
        if let Some(kernels) = self.kernels.lock().get(&TypeId::of::<K>())
            && let Some(kernel) = kernels.downcast_ref::<Kernels<K>>().and_then(|it| it.get(&key))
        {
            return Ok(kernel.clone());
        }
        let kernel = self.compile(source(), entry)?;
        let mut all = self.kernels.lock();
        let kernels =
            all.entry(TypeId::of::<K>()).or_insert_with(|| Box::new(Kernels::<K>::default()));
        kernels.downcast_mut::<Kernels<K>>().map(|it| it.insert(key, kernel.clone()));
        Ok(kernel)
    }

    /// Like [`kernel`](Self::kernel), for a program that `source` writes for groups of any power of
    /// two. Gives the largest such size, up to `group`, that the kernel takes.
    pub(crate) fn fitted_kernel<K: Hash + Eq + Clone + Send + 'static>(
        &self,
        key: &K,
        entry: &'static str,
        mut group: u32,
        source: impl Fn(u32) -> Source,
    ) -> Result<(Kernel, u32)> {
        loop {
            let kernel = self.kernel(&(key.clone(), group), entry, || source(group))?;
            if group <= kernel.max_group_size().max(LEAST_GROUP) {
                return Ok((kernel, group));
            }
            group = 1 << kernel.max_group_size().max(LEAST_GROUP).ilog2();
        }
    }

    fn compile(&self, source: Source, entry: &str) -> Result<Kernel> {
        let Some(dry_run) = &self.dry_run else {
            return Ok(Kernel(Some(self.queue.device().compile(&source)?.kernel(entry)?)));
        };
        let mut sources = dry_run.sources.lock();
        if !sources.contains(&source) {
            sources.push(source);
        }
        Ok(Kernel(None))
    }

    /// Enqueues a kernel.
    ///
    /// # Safety
    ///
    /// As for [`Queue::launch`].
    pub(crate) unsafe fn launch(
        &self,
        kernel: &Kernel,
        grid: Grid,
        args: &[Arg<'_>],
    ) -> Result<()> {
        let Some(kernel) = &kernel.0 else { return Ok(()) };
        // SAFETY: the caller's promise is the same.
        Ok(unsafe { self.queue.launch(kernel, grid, args) }?)
    }
}
