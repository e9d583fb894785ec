//! Turns a C call's pointers and buffers into views on the device that runs it.

use std::cell::OnceCell;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};

use xpu::backends::opencl;
use xpu::{Buffer, Pod, Rect, View, ViewMut};
use xpu_blas::form::General;
use xpu_blas::storage::{Banded, Packed};
use xpu_blas::{Blas, Elements, Layout, MatrixOf, VectorOf};

pub type Result<T = ()> = std::result::Result<T, Box<Fault>>;

/// Why a call did nothing.
pub enum Fault {
    Argument(&'static str, Problem),
    Blas(xpu_blas::Error),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Problem {
    /// A flag or a size has no meaning.
    Value,
    /// An array's leading dimension or increment is not allowed.
    Stride,
    /// A buffer is none of this context's.
    Buffer,
    /// A buffer ends too early.
    Short,
}

impl Fault {
    #[cold]
    pub fn argument(name: &'static str, problem: Problem) -> Box<Self> {
        Box::new(Self::Argument(name, problem))
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Argument(name, _) => write!(f, "`{name}` is not valid"),
            Self::Blas(error) => error.fmt(f),
        }
    }
}

impl From<xpu_blas::Error> for Box<Fault> {
    #[cold]
    fn from(error: xpu_blas::Error) -> Self {
        Self::new(Fault::Blas(error))
    }
}

impl From<xpu::Error> for Box<Fault> {
    fn from(error: xpu::Error) -> Self {
        xpu_blas::Error::from(error).into()
    }
}

/// Runs `work`, and keeps a panic from reaching C.
#[inline(always)]
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let panicked = |_| Err(xpu::Error::Invalid("libxpublas has a bug: it panicked".into()).into());
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(panicked)
}

#[derive(Clone, Copy)]
pub enum Place {
    Host(*mut u8),
    /// A `cl_mem`, and an offset in elements.
    OpenCl(*mut c_void, usize),
}

impl Place {
    #[inline(always)]
    pub fn host<T>(address: *const T) -> Self {
        Self::Host(address.cast_mut().cast())
    }
}

/// An argument that holds elements.
#[derive(Clone, Copy)]
pub struct Array {
    pub name: &'static str,
    pub place: Place,
    /// Its leading dimension or increment.
    pub stride: isize,
    pub read: bool,
    pub written: bool,
}

impl Array {
    #[inline(always)]
    pub fn result(place: Place) -> Self {
        Self { name: "result", place, stride: 1, read: false, written: true }
    }

    /// What follows the first `count` columns or rows of a matrix on the host.
    pub fn after_lines<T>(&self, count: usize) -> Self {
        let Place::Host(address) = self.place else { return *self };
        let count = if address.is_null() { 0 } else { count };
        let elements = self.stride.wrapping_mul(count as isize);
        Self { place: Place::host(address.cast::<T>().wrapping_offset(elements)), ..*self }
    }
}

/// The elements of an array that a call may touch: `lines` runs, which start `pitch` apart.
#[derive(Clone, Copy)]
struct Extent {
    run: usize,
    lines: usize,
    pitch: usize,
}

impl Extent {
    #[inline(always)]
    fn span(self) -> usize {
        let is_empty = self.run == 0 || self.lines == 0;
        if is_empty {
            0
        } else {
            (self.lines - 1).saturating_mul(self.pitch).saturating_add(self.run)
        }
    }
}

/// The device's buffers for one call.
#[derive(Default)]
pub struct Buffers<'a> {
    bound: [OnceCell<Bound>; 5],
    /// The BLAS on a second queue, if the call's arrays are all on the host.
    other_queue: Option<&'a Blas>,
}

impl<'a> Buffers<'a> {
    pub fn beside(other_queue: &'a Blas) -> Self {
        Self { other_queue: Some(other_queue), ..Self::default() }
    }

    /// Runs `routine` on a device with its own memory.
    #[inline(never)]
    pub unsafe fn run(self, blas: &Blas, routine: &mut dyn FnMut(&Site) -> Result) -> Result {
        routine(&Site { blas, buffers: Some(&self) })?;
        self.bring_back(blas)
    }

    /// Copies back what belongs on the host.
    unsafe fn bring_back(self, blas: &Blas) -> Result {
        for Bound { buffer, destination } in self.bound.iter().filter_map(OnceCell::get) {
            if let &Some((address, extent @ Extent { run, lines, pitch })) = destination {
                let host = ViewMut::from_raw_parts(address, extent.span());
                copy(blas, buffer.view(), host, Rect::rows(run, lines, run, pitch))?;
            }
        }
        Ok(())
    }
}

/// Only a plain copy is staged on several threads.
fn copy(blas: &Blas, from: View<u8>, to: ViewMut<u8>, rect: Rect) -> xpu::Result<()> {
    if rect.height == 1 {
        blas.queue().copy(from, to)
    } else {
        blas.queue().copy_rect(from, to, rect)
    }
}

struct Bound {
    buffer: Buffer<u8>,
    /// The host memory that it is copied back to, in bytes. Only these are written, because other
    /// arguments and other threads may own what lies between them.
    destination: Option<(*mut u8, Extent)>,
}

/// Where a call runs.
pub struct Site<'a> {
    pub blas: &'a Blas,
    /// Absent on the CPU, which uses host memory as it is.
    pub buffers: Option<&'a Buffers<'a>>,
}

impl<'a> Site<'a> {
    #[inline(always)]
    pub fn has_two_queues(&self) -> bool {
        self.buffers.is_some_and(|it| it.other_queue.is_some())
    }

    /// Calls `run` with the first and the count of each panel of independent `lines`. While one queue
    /// works on a panel, the other fetches the last one's result and sends the next.
    #[inline(never)]
    pub unsafe fn in_panels(
        &self,
        lines: usize,
        run: &dyn Fn(&Site, usize, usize) -> Result,
    ) -> Result {
        const LEAST_LINES: usize = 1024;
        let queues = [self.blas, self.buffers.and_then(|it| it.other_queue).unwrap_or(self.blas)];
        let width = lines.div_ceil(8).next_multiple_of(256).max(LEAST_LINES);
        let mut travelling = None;
        for (first, blas) in (0..lines.max(1)).step_by(width).zip(queues.into_iter().cycle()) {
            let buffers = Buffers::default();
            run(&Site { blas, buffers: Some(&buffers) }, first, width.min(lines - first))?;
            if let Some((buffers, blas)) = travelling.replace((buffers, blas)) {
                buffers.bring_back(blas)?;
            }
        }
        travelling.map_or(Ok(()), |(buffers, blas)| buffers.bring_back(blas))
    }

    /// A view of `extent`, and the pitch that it has there.
    #[inline(always)]
    unsafe fn bind<T: Pod>(
        &self,
        array: &Array,
        extent: Extent,
    ) -> Result<(ViewMut<'a, T>, usize)> {
        match (self.buffers, array.place) {
            (None, Place::Host(address)) => {
                // What is not used may be null.
                let address =
                    if address.is_null() { std::ptr::dangling_mut() } else { address.cast() };
                let length = extent.span().min(isize::MAX as usize / size_of::<T>());
                Ok((ViewMut::from_raw_parts(address, length), extent.pitch))
            }
            _ => {
                let (bytes, pitch) = self.bind_bytes(array, extent, size_of::<T>())?;
                Ok((bytes.assume_mut().cast()?, pitch))
            }
        }
    }

    #[inline(never)]
    unsafe fn bind_bytes(
        &self,
        array: &Array,
        extent: Extent,
        size: usize,
    ) -> Result<(View<'a, u8>, usize)> {
        let (device, fault) = (self.blas.device(), |problem| Fault::argument(array.name, problem));
        let free =
            self.buffers.and_then(|buffers| buffers.bound.iter().find(|cell| cell.get().is_none()));
        let keep = |bound| {
            free.map(|cell| &cell.get_or_init(|| bound).buffer)
                .ok_or_else(|| fault(Problem::Buffer))
        };
        let [run, pitch] = [extent.run, extent.pitch].map(|elements| elements.saturating_mul(size));
        let mut bytes = Extent { run, pitch, ..extent };
        if run == pitch {
            // Drivers copy many short lines far more slowly than one long one.
            bytes = Extent { run: bytes.span(), lines: 1, pitch: bytes.span() };
        }
        let Extent { run, lines, pitch } = bytes;
        match array.place {
            Place::OpenCl(memory, offset) if extent.span() > 0 => {
                let buffer =
                    opencl::wrap_buffer(device, memory).map_err(|_| fault(Problem::Buffer))?;
                let view =
                    keep(Bound { buffer, destination: None })?.slice(offset.saturating_mul(size)..);
                let view = view.and_then(|view| view.slice(..bytes.span()));
                Ok((view.map_err(|_| fault(Problem::Short))?, extent.pitch))
            }
            place => {
                let mut buffer = device.uninitialized(run.saturating_mul(lines))?;
                let mut destination = None;
                if let Place::Host(address) = place
                    && !address.is_null()
                    && extent.span() > 0
                {
                    let host = View::from_raw_parts(address, bytes.span());
                    if array.read {
                        copy(
                            self.blas,
                            host,
                            buffer.view_mut(),
                            Rect::rows(run, lines, pitch, run),
                        )?;
                    }
                    destination = array.written.then_some((address, bytes));
                }
                Ok((keep(Bound { buffer, destination })?.view(), extent.run.max(1)))
            }
        }
    }

    #[inline(always)]
    unsafe fn bind_lines<T: Pod>(
        &self,
        array: &Array,
        run: usize,
        lines: usize,
    ) -> Result<(ViewMut<'a, T>, usize)> {
        match usize::try_from(array.stride) {
            Ok(pitch) if pitch >= run.max(1) => self.bind(array, Extent { run, lines, pitch }),
            _ => Err(Fault::argument(array.name, Problem::Stride)),
        }
    }

    #[inline(always)]
    pub unsafe fn elements<T: Pod>(&self, array: &Array, count: usize) -> Result<ViewMut<'a, T>> {
        Ok(self.bind(array, Extent { run: count, lines: 1, pitch: count })?.0)
    }

    /// A vector of level 1, whose increment may be 0.
    #[inline(always)]
    pub unsafe fn vector<E: Access<'a>>(
        &self,
        array: &Array,
        length: usize,
    ) -> Result<VectorOf<'a, E>> {
        let extent = match array.stride.unsigned_abs() {
            0 => Extent { run: length.min(1), lines: 1, pitch: 1 },
            pitch => Extent { run: 1, lines: length, pitch },
        };
        let (view, pitch) = self.bind(array, extent)?;
        Ok(VectorOf::<E>::strided(E::of(view), length, array.stride.signum() * pitch as isize))
    }

    /// A vector of level 2.
    #[inline(always)]
    pub unsafe fn spaced<E: Access<'a>>(
        &self,
        array: &Array,
        length: usize,
    ) -> Result<VectorOf<'a, E>> {
        if array.stride == 0 {
            return Err(Fault::argument(array.name, Problem::Stride));
        }
        self.vector(array, length)
    }

    #[inline(always)]
    pub unsafe fn dense<E: Access<'a>>(
        &self,
        array: &Array,
        layout: Layout,
        (rows, columns): (usize, usize),
    ) -> Result<MatrixOf<'a, E>> {
        let (run, lines) =
            if layout == Layout::RowMajor { (columns, rows) } else { (rows, columns) };
        let (view, ld) = self.bind_lines(array, run, lines)?;
        Ok(MatrixOf::<E>::new(E::of(view), layout, rows, columns, ld))
    }

    /// `count` matrices that start `step` apart, on the CPU.
    pub unsafe fn batch<E: Access<'a>>(
        &self,
        array: &Array,
        layout: Layout,
        (rows, columns): (usize, usize),
        count: usize,
        step: usize,
    ) -> Result<MatrixOf<'a, E>> {
        let (run, lines) =
            if layout == Layout::RowMajor { (columns, rows) } else { (rows, columns) };
        let (first, ld) = self.bind_lines::<E::Entry>(array, run, lines)?;
        let (all, _) = self.bind(array, Extent { run: first.len(), lines: count, pitch: step })?;
        Ok(MatrixOf::<E>::new(E::of(all), layout, rows, columns, ld).strided_batch(count, step))
    }

    #[inline(always)]
    pub unsafe fn packed<E: Access<'a>>(
        &self,
        array: &Array,
        layout: Layout,
        order: usize,
    ) -> Result<MatrixOf<'a, E, General, Packed>> {
        let view = self.elements(array, order.saturating_mul(order.saturating_add(1)) / 2)?;
        Ok(MatrixOf::<E, _, _>::packed(E::of(view), layout, order))
    }

    #[inline(always)]
    pub unsafe fn banded<E: Access<'a>>(
        &self,
        array: &Array,
        layout: Layout,
        (rows, columns): (usize, usize),
        (below, above): (usize, usize),
    ) -> Result<MatrixOf<'a, E, General, Banded>> {
        let lines = if rows.min(columns) == 0 {
            0
        } else if layout == Layout::RowMajor {
            rows
        } else {
            columns
        };
        let (view, ld) =
            self.bind_lines(array, below.saturating_add(above).saturating_add(1), lines)?;
        Ok(MatrixOf::<E, _, _>::banded(E::of(view), layout, (rows, columns), (below, above), ld))
    }
}

/// A view to read or to write.
pub trait Access<'a>: Elements<'a> {
    fn of(view: ViewMut<'a, Self::Entry>) -> Self;
}

impl<'a, T: xpu_blas::Entry> Access<'a> for View<'a, T> {
    #[inline(always)]
    fn of(view: ViewMut<'a, T>) -> Self {
        view.into()
    }
}

impl<'a, T: xpu_blas::Entry> Access<'a> for ViewMut<'a, T> {
    #[inline(always)]
    fn of(view: Self) -> Self {
        view
    }
}
