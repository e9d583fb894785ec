//! A launch on the CPU: how it is cut up, and how a body finds its arguments.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use xpu_ir::Shape;

use super::context::{Context, Mode};
use super::partial_sums::{Accumulator, PartialSums};
use super::place::{Atomically, Contended, Slice};
use super::position::{Group, Item, Row};
use super::races::Races;
use super::tile::{Corner, Output};
use crate::allocation::Access;
use crate::host::Level;
use crate::kernel::definition::Parts;
use crate::kernel::report::{self, Reports};
use crate::launch::ArgKind;
use crate::{Arg, Device, Error, Plain, Result};

/// Short items that are worth another thread.
const SHORT_ITEM_GRAIN: usize = 8192;

/// A guess at the updates that a row or a group makes.
const ITEMS_OF_A_GROUP: usize = 256;

/// What a kernel's trace tells the CPU.
#[derive(Clone)]
pub(in crate::kernel) struct Host {
    pub(in crate::kernel) accumulators: Vec<Accumulator>,
    /// The columns and rows of a tile, or ones.
    pub(in crate::kernel) tile: [u32; 2],
}

/// Some consecutive items or groups of a launch.
pub struct Work<'a> {
    args: &'a [Arg<'a>],
    sides: [u32; 3],
    /// The columns and rows of a tile, or ones.
    tile: [u32; 2],
    range: Range<usize>,
    /// The copy of the body to run, or none for the checked one.
    version: Option<Level>,
    /// Whether no other thread works on the launch.
    is_alone: bool,
    /// This thread's own copies of buffers, by their parameters' positions.
    copies: &'a [(usize, *mut u64)],
    reports: &'a Reports,
    races: RefCell<Races>,
}

/// # Safety
///
/// `args` match the kernel and lie in host memory, and a group kernel's own conditions hold.
pub(in crate::kernel) unsafe fn run(
    device: &Device,
    parts: &Parts,
    Host { accumulators, tile }: &Host,
    sides: [u32; 3],
    args: &[Arg<'_>],
) -> Result<()> {
    let races = || watch_buffers(device, parts, args);
    let (executor, device) = (device.executor(), device.selector());
    let executor = executor.ok_or_else(|| Error::unsupported(device, "Rust", "choose the CPU"))?;
    let _span = tracing::trace_span!("launch", %device, kernel = parts.name).entered();
    let version = (!executor.is_checked()).then(|| executor.level());
    let count = (sides[0].div_ceil(tile[0]) * sides[1].div_ceil(tile[1]) * sides[2]) as usize;
    let grain = match (parts.shape, parts.may_be_long) {
        (Shape::Row | Shape::Group | Shape::Tile, _) => 1,
        (Shape::Item, true) => (count / executor.threads() / 4).clamp(1, 64),
        (Shape::Item, false) => SHORT_ITEM_GRAIN,
    };
    let is_alone = count <= grain || executor.threads() == 1;
    let items = if parts.shape == Shape::Item { 1 } else { ITEMS_OF_A_GROUP };
    let share = count.saturating_mul(items) / executor.threads();
    let sums = PartialSums::new(if is_alone { &[] } else { accumulators }, args, share);
    let (fault, reports) = (OnceLock::new(), Reports::default());
    let run_range = |range: Range<usize>| {
        if fault.get().is_some() {
            return;
        }
        sums.with_copies(|copies| {
            let copies: Vec<_> = copies.iter_mut().map(|(at, it)| (*at, it.as_mut_ptr())).collect();
            let (copies, reports) = (&copies[..], &reports);
            // SAFETY: the caller vouches for the arguments, the executor for the instruction set
            // and for no other thread having this range.
            let attempt = |version| unsafe {
                (parts.run)(&Work {
                    args,
                    sides,
                    tile: *tile,
                    range: range.clone(),
                    version,
                    is_alone,
                    copies,
                    reports,
                    races: RefCell::new(if version.is_none() { races() } else { Races::default() }),
                })
            };
            if let Err(explanation) = attempt(version) {
                // The outputs are void now, so nothing is lost by running again to learn more.
                reports.is_muted.store(true, Relaxed);
                let is_explained = reports.assertion.get().is_some();
                let again = || if is_explained { None } else { attempt(None).err()? };
                let _ = fault.set(explanation.or_else(again));
            }
        });
    };
    executor.for_each(count, grain, &run_range);
    // SAFETY: all the threads have finished.
    unsafe { sums.add_to(args) };
    report::print_omitted(reports.lines.into_inner());
    let fault = match (reports.assertion.into_inner(), fault.into_inner()) {
        (Some((position, text)), _) => report::describe_assertion(parts.shape, position, &text),
        (None, Some(explanation)) => explanation.unwrap_or("an index was out of bounds".to_owned()),
        (None, None) => return Ok(()),
    };
    Err(Error::KernelFault { device, kernel: parts.name.to_owned(), fault })
}

/// Only a group kernel's items can meet in a buffer that they write.
fn watch_buffers(device: &Device, parts: &Parts, args: &[Arg<'_>]) -> Races {
    let mut races = Races::among((parts.group_size)(device.capabilities()) as u32);
    for (parameter, arg) in parts.parameters.iter().zip(args) {
        if let (Shape::Group, Some((region, Access::Write))) = (parts.shape, arg.region()) {
            let start = region.host_base.addr() + region.offset;
            races.declare(parameter.name, start..start + region.bytes, parameter.size);
        }
    }
    races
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

    /// The body that gets it has no data race and reads no unwritten shared memory; unless the
    /// mode guards, its indices are in bounds.
    #[inline(always)]
    pub unsafe fn context<M: Mode>(&self) -> Context<'_, M> {
        // SAFETY: the caller's promise is the same.
        unsafe { Context::new(Some(self.reports), Some(&self.races)) }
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
    pub unsafe fn value<T: Plain>(&self, position: usize) -> T {
        // SAFETY: the argument holds the bytes of a `T`.
        unsafe { self.memory::<T>(position).0.read_unaligned() }
    }

    #[inline(always)]
    pub unsafe fn slice<T: Plain>(&self, position: usize) -> &[T] {
        let (start, length) = self.memory(position);
        // SAFETY: the launch borrows these elements, and nothing writes them.
        unsafe { std::slice::from_raw_parts(start, length) }
    }

    #[inline(always)]
    pub unsafe fn slice_mut<T: Plain>(&self, position: usize) -> Slice<'_, T, Contended> {
        let (start, length) = self.memory(position);
        Slice::new(start, length, Contended).watched()
    }

    #[inline(always)]
    pub unsafe fn atomics<T: Plain>(&self, position: usize) -> Slice<'_, T, Atomically> {
        let (start, length) = self.memory(position);
        match self.copies.iter().find(|(at, _)| *at == position) {
            Some((_, copy)) => Slice::new(copy.cast(), length, Atomically { is_alone: true }),
            None => Slice::new(start, length, Atomically { is_alone: self.is_alone }),
        }
    }

    /// The elements of this work's rows.
    #[inline(always)]
    pub unsafe fn rows_mut<T: Plain>(&self, position: usize) -> &mut [T] {
        let (start, length) = self.memory::<T>(position);
        let width = length / self.sides.iter().product::<u32>() as usize;
        let (first, count) = (self.range.start * width, self.range.len() * width);
        // SAFETY: the launch borrows them exclusively, and no other work has this range.
        unsafe { std::slice::from_raw_parts_mut(start.add(first), count) }
    }

    /// The row at `offset` among the `rows` of this work.
    #[inline(always)]
    pub unsafe fn own_row<'a, T>(
        &self,
        rows: &'a mut [T],
        offset: usize,
    ) -> Slice<'a, T, Contended> {
        let width = rows.len() / self.range.len();
        Slice::new(rows.as_mut_ptr().wrapping_add(offset * width), width, Contended)
    }

    /// The elements that belong to this work's items.
    #[inline(always)]
    pub unsafe fn elements<T: Plain>(&self, position: usize) -> &[T] {
        // SAFETY: the launch checked that there is an element for each item.
        unsafe { self.slice(position).get_unchecked(self.range.clone()) }
    }

    #[inline(always)]
    pub unsafe fn elements_mut<T: Plain>(&self, position: usize) -> &mut [T] {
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
    pub fn groups(&self) -> impl Iterator<Item = (usize, Group)> {
        (0..self.range.len()).map(
            #[inline(always)]
            |offset| {
                let Item { index, at, sides } = self.item(self.range.start + offset);
                (offset, Group { index, at, sides })
            },
        )
    }

    #[inline(always)]
    pub fn rows(&self) -> impl Iterator<Item = (usize, Row)> {
        self.groups().map(
            #[inline(always)]
            |(offset, Group { index, at, sides })| (offset, Row { index, at, sides }),
        )
    }

    #[inline(always)]
    pub fn corners(&self) -> impl Iterator<Item = Corner> {
        let (sides, [columns, rows]) = (self.sides, self.tile);
        let (across, down) = (sides[0].div_ceil(columns), sides[1].div_ceil(rows));
        (self.range.start as u32..self.range.end as u32).map(move |index| {
            let at =
                [index % across * columns, index / across % down * rows, index / across / down];
            Corner { index, at, sides, level: self.version }
        })
    }

    /// The tile at one of this work's `corner`s, of an output with an element for each of the extent.
    #[inline(always)]
    pub unsafe fn own_tile<'a, T, const R: usize, const C: usize>(
        &self,
        whole: Slice<'a, T, Contended>,
        corner: Corner,
    ) -> Output<'a, T, R, C> {
        Output { whole, corner }
    }

    /// The items by lines, along which `x` and the index both count up.
    #[inline(always)]
    pub fn lines(&self) -> impl Iterator<Item = Line> {
        let mut next = self.range.start;
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let first = (next < self.range.end).then(|| self.item(next))?;
                let length = (first.sides[0] - first.at[0]).min((self.range.end - next) as u32);
                let line = Line { offset: next - self.range.start, first, steps: 0..length };
                next += length as usize;
                Some(line)
            },
        )
    }
}

/// Items of one line, each with its offset among the work's elements.
pub struct Line {
    offset: usize,
    first: Item,
    steps: Range<u32>,
}

impl Iterator for Line {
    type Item = (usize, Item);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (step, Item { index, at: [x, y, z], sides }) = (self.steps.next()?, self.first);
        // SAFETY: both stay below the launch's count, which is a `u32`.
        let (index, x) = unsafe { (index.unchecked_add(step), x.unchecked_add(step)) };
        Some((self.offset + step as usize, Item { index, at: [x, y, z], sides }))
    }
}
