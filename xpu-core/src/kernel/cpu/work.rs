//! A launch on the CPU: how it is cut up, and how a body finds its arguments.

use std::ops::Range;
use std::sync::OnceLock;

use super::place::{Contended, Slice};
use super::position::{Group, Item};
use crate::host::Level;
use crate::kernel::definition::Parts;
use crate::launch::ArgKind;
use crate::{Arg, Device, Error, Pod, Result};

/// Short items that are worth another thread.
const SHORT_ITEM_GRAIN: usize = 8192;

/// Some consecutive items or groups of a launch.
pub struct Work<'a> {
    args: &'a [Arg<'a>],
    sides: [u32; 3],
    range: Range<usize>,
    /// The copy of the body to run, or none for the checked one.
    version: Option<Level>,
}

/// # Safety
///
/// `args` match the kernel and lie in host memory, and a group kernel's own conditions hold.
pub(in crate::kernel) unsafe fn run(
    device: &Device,
    parts: &Parts,
    sides: [u32; 3],
    args: &[Arg<'_>],
) -> Result<()> {
    let (executor, device) = (device.executor(), device.selector());
    let executor = executor.ok_or_else(|| Error::unsupported(device, "Rust", "choose the CPU"))?;
    let _span = tracing::trace_span!("launch", %device, kernel = parts.name).entered();
    let version = (!executor.is_checked()).then(|| executor.level());
    let count = sides.iter().product::<u32>() as usize;
    let grain = match (parts.is_group, parts.may_be_long) {
        (true, _) => 1,
        (false, true) => (count / executor.threads() / 4).clamp(1, 64),
        (false, false) => SHORT_ITEM_GRAIN,
    };
    let fault = OnceLock::new();
    executor.for_each(count, grain, &|range| {
        // SAFETY: the caller vouches for the arguments, the executor for the instruction set and
        // for no other thread having this range.
        let attempt =
            |version| unsafe { (parts.run)(&Work { args, sides, range: range.clone(), version }) };
        if fault.get().is_none()
            && let Err(explanation) = attempt(version)
        {
            // The outputs are void now, so nothing is lost by running again to learn more.
            let explanation = explanation.or_else(|| attempt(None).err()?);
            let _ = fault.set(explanation.unwrap_or("an index was out of bounds".to_owned()));
        }
    });
    match fault.into_inner() {
        Some(fault) => Err(Error::KernelFault { device, kernel: parts.name.to_owned(), fault }),
        None => Ok(()),
    }
}

/// # Safety
///
/// For each function that takes a `position`: the argument there is of that kind and element type.
#[allow(clippy::missing_safety_doc, clippy::mut_from_ref, reason = "stated once, above")]
impl Work<'_> {
    #[inline(always)]
    pub fn version(&self) -> Option<Level> {
        self.version
    }

    #[inline(always)]
    fn memory<T>(&self, position: usize) -> (*mut T, usize) {
        match self.args[position].0 {
            ArgKind::Memory(region, _) => {
                (region.host_base.wrapping_add(region.offset).cast(), region.bytes / size_of::<T>())
            }
            ArgKind::Value(bytes) => (bytes.as_ptr().cast_mut().cast(), 1),
            ArgKind::Shared(_) => (std::ptr::dangling_mut(), 0),
        }
    }

    #[inline(always)]
    pub unsafe fn value<T: Pod>(&self, position: usize) -> T {
        // SAFETY: the argument holds the bytes of a `T`.
        unsafe { self.memory::<T>(position).0.read_unaligned() }
    }

    #[inline(always)]
    pub unsafe fn slice<T: Pod>(&self, position: usize) -> &[T] {
        let (start, length) = self.memory(position);
        // SAFETY: the launch borrows these elements, and nothing writes them.
        unsafe { std::slice::from_raw_parts(start, length) }
    }

    #[inline(always)]
    pub unsafe fn slice_mut<T: Pod>(&self, position: usize) -> Slice<'_, T, Contended> {
        let (start, length) = self.memory(position);
        Slice::new(start, length)
    }

    /// The elements that belong to this work's items.
    #[inline(always)]
    pub unsafe fn elements<T: Pod>(&self, position: usize) -> &[T] {
        // SAFETY: the launch checked that there is an element for each item.
        unsafe { self.slice(position).get_unchecked(self.range.clone()) }
    }

    #[inline(always)]
    pub unsafe fn elements_mut<T: Pod>(&self, position: usize) -> &mut [T] {
        let start = self.memory::<T>(position).0;
        // SAFETY: as above; the launch borrows them exclusively, and no other work has this range.
        unsafe { std::slice::from_raw_parts_mut(start.add(self.range.start), self.range.len()) }
    }

    #[inline(always)]
    fn item(&self, index: usize) -> Item {
        let (index, sides @ [width, height, _]) = (index as u32, self.sides);
        let at = if index < width {
            [index, 0, 0]
        } else {
            [index % width, index / width % height, index / width / height]
        };
        Item { index, at, sides }
    }

    #[inline(always)]
    pub fn groups(&self) -> impl Iterator<Item = Group> {
        self.range.clone().map(
            #[inline(always)]
            |index| {
                let Item { index, at, sides } = self.item(index);
                Group { index, at, sides }
            },
        )
    }

    /// The items by rows, along which `x` and the index both count up.
    #[inline(always)]
    pub fn rows(&self) -> impl Iterator<Item = Row> {
        let mut next = self.range.start;
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let first = (next < self.range.end).then(|| self.item(next))?;
                let length = (first.sides[0] - first.at[0]).min((self.range.end - next) as u32);
                let row = Row { offset: next - self.range.start, first, steps: 0..length };
                next += length as usize;
                Some(row)
            },
        )
    }
}

/// Items of one row, each with its offset among the work's elements.
pub struct Row {
    offset: usize,
    first: Item,
    steps: Range<u32>,
}

impl Iterator for Row {
    type Item = (usize, Item);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (step, Item { index, at: [x, y, z], sides }) = (self.steps.next()?, self.first);
        // SAFETY: both stay below the launch's count, which is a `u32`.
        let (index, x) = unsafe { (index.unchecked_add(step), x.unchecked_add(step)) };
        Some((self.offset + step as usize, Item { index, at: [x, y, z], sides }))
    }
}
