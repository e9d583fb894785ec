//! Copies and fills.

use std::ptr::NonNull;

use crate::allocation::Access;
use crate::backend::QueueBackend;
use crate::launch::ArgKind;
use crate::view::Region;
use crate::{Arg, Backend, Error, Plain, Queue, Result, Selector, View, ViewMut, host, staging};

/// Elements from the start of one row, and of one layer, to the start of the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pitch {
    /// From row to row.
    pub row: usize,
    /// From layer to layer: a whole number of rows.
    pub layer: usize,
}

/// The shape of a rectangular copy, in elements.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rect {
    /// Elements in a row.
    pub width: usize,
    /// Rows in a layer.
    pub height: usize,
    /// Layers.
    pub depth: usize,
    /// The source's spacing.
    pub from: Pitch,
    /// The destination's spacing.
    pub to: Pitch,
}

impl Rect {
    /// One layer of `height` rows, which start `from_pitch` and `to_pitch` elements apart.
    pub fn rows(width: usize, height: usize, from_pitch: usize, to_pitch: usize) -> Self {
        let pitch = |row: usize| Pitch { row, layer: row.saturating_mul(height) };
        Self { width, height, depth: 1, from: pitch(from_pitch), to: pitch(to_pitch) }
    }

    /// Checks one side of a box that is not empty, and gives its pitch in bytes.
    fn checked_pitch<T>(&self, what: &str, pitch: Pitch, region: &Region<'_>) -> Result<Pitch> {
        let Self { width, height, depth, .. } = *self;
        let row = if height == 1 && depth == 1 { width } else { pitch.row };
        let layer = if depth == 1 { row.saturating_mul(height) } else { pitch.layer };
        if row < width || layer / row < height || layer % row != 0 && depth > 1 {
            return Err(Error::Invalid(format!(
                "{what} of a {width} x {height} x {depth} copy has rows {} and layers {} elements \
                 apart; rows must not overlap, and a layer must be whole rows that hold the box",
                pitch.row, pitch.layer
            )));
        }
        let span = (layer.saturating_mul(depth - 1))
            .saturating_add(row.saturating_mul(height - 1))
            .saturating_add(width);
        let actual = region.bytes / size_of::<T>();
        if span > actual {
            return Err(Error::Length { what: what.to_owned(), expected: span, actual });
        }
        Ok(Pitch { row: row * size_of::<T>(), layer: layer.saturating_mul(size_of::<T>()) })
    }
}

impl Queue {
    /// Copies between two views of equal length, each on this device or a host slice.
    ///
    /// It has finished with host slices when it returns.
    pub fn copy<'a, T: Plain>(
        &self,
        from: impl Into<View<'a, T>>,
        to: impl Into<ViewMut<'a, T>>,
    ) -> Result<()> {
        let (from, to) = (from.into(), to.into());
        check_same_length(from.len(), to.len())?;
        self.copy_region(from.region, to.region, None)
    }

    /// Copies a box from the start of `from` to the start of `to`, like [`copy`](Self::copy).
    pub fn copy_rect<'a, T: Plain>(
        &self,
        from: impl Into<View<'a, T>>,
        to: impl Into<ViewMut<'a, T>>,
        rect: Rect,
    ) -> Result<()> {
        let (from, to) = (from.into().region, to.into().region);
        if rect.width == 0 || rect.height == 0 || rect.depth == 0 {
            return Ok(());
        }
        let in_bytes = Rect {
            from: rect.checked_pitch::<T>("the source", rect.from, &from)?,
            to: rect.checked_pitch::<T>("the destination", rect.to, &to)?,
            width: rect.width * size_of::<T>(),
            ..rect
        };
        self.copy_region(from, to, Some(&in_bytes))
    }

    /// Sets every element of `to` to `value`.
    pub fn fill<'a, T: Plain>(&self, to: impl Into<ViewMut<'a, T>>, value: T) -> Result<()> {
        self.fill_region(to.into().region, &value.plain_bytes())
    }

    fn copy_region(&self, from: Region<'_>, to: Region<'_>, rect: Option<&Rect>) -> Result<()> {
        for (region, what) in [(from, "the source"), (to, "the destination")] {
            if let Some(owner) = region.owner {
                self.device.check_owner(&owner.device, what)?;
            }
        }
        if from.bytes == 0 {
            return Ok(());
        }
        let regions = [(from, Access::Read), (to, Access::Write)];
        if self.is_recording() {
            let rect = rect.copied();
            // SAFETY: as below, since a replay proves the same access.
            return self.record_transfer(regions, move |backend, [from, to]| unsafe {
                match &rect {
                    Some(rect) => backend.copy_rect(from.place(), to.place(), rect),
                    None => backend.copy(from.place(), to.place(), from.bytes),
                }
            });
        }
        let device = self.device.selector();
        let _span = tracing::trace_span!("copy", %device, bytes = from.bytes).entered();
        if from.owner.is_none() && to.owner.is_none() {
            // SAFETY: both are host slices, one borrowed exclusively, and the shape was checked.
            return unsafe { host::copy(from.place(), to.place(), from.bytes, rect) };
        }
        let name = match (from.owner, to.owner) {
            (None, _) => "upload",
            (_, None) => "download",
            _ => "copy",
        };
        self.submit_timed(name, regions.into_iter(), |backend| {
            // SAFETY: the shape lies within both views, and the destination is exclusive.
            unsafe {
                match rect {
                    Some(rect) => backend.copy_rect(from.place(), to.place(), rect),
                    None => staging::copy(self, from, to),
                }
            }
        })?;
        // The host must not take the output of a failed kernel for a result.
        if let (Some(source), None) = (from.owner, to.owner) {
            source.check_faults()?;
        }
        Ok(())
    }

    fn fill_region(&self, to: Region<'_>, value: &[u8]) -> Result<()> {
        to.check_on(&self.device, "the view to fill")?;
        if to.bytes == 0 {
            return Ok(());
        }
        let regions = [(to, Access::Write)];
        if self.is_recording() {
            let value = value.to_vec();
            // SAFETY: a replay proves that the view is exclusive.
            return self.record_transfer(regions, move |backend, [to]| unsafe {
                fill(backend, to, &value)
            });
        }
        let device = self.device.selector();
        let _span = tracing::trace_span!("fill", %device, bytes = to.bytes).entered();
        // SAFETY: the view is exclusive.
        self.submit_timed("fill", regions.into_iter(), |backend| unsafe {
            fill(backend, to, value)
        })
    }

    fn record_transfer<const N: usize>(
        &self,
        regions: [(Region<'_>, Access); N],
        run: impl Fn(&dyn QueueBackend, [Region<'_>; N]) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        let args = regions.map(|(region, access)| Arg(ArgKind::Memory(region, access)));
        self.record_command(&args, move |backend, args| {
            let region = |index: usize| args[index].region().expect("recorded as memory").0;
            run(backend, std::array::from_fn(region))
        })
    }
}

/// # Safety
///
/// `to` may be written, and holds a whole number of values, at least one.
unsafe fn fill(backend: &dyn QueueBackend, to: Region<'_>, value: &[u8]) -> Result<()> {
    let mut sizes =
        [1, 2, 4].into_iter().filter(|&size| (value.len() | to.offset).is_multiple_of(size));
    let repeats = |size: &usize| value.chunks(*size).all(|chunk| chunk == &value[..*size]);
    if let Some(size) = sizes.clone().find(repeats) {
        // SAFETY: `size` divides the region's offset and length.
        return unsafe { backend.fill(to.place(), &value[..size], to.bytes) };
    }
    // No driver fills with any wider value, so write one in pieces and double it.
    let size = sizes.next_back().unwrap_or(1);
    for (index, piece) in value.chunks(size).enumerate() {
        // SAFETY: the piece lies within the first value, at a multiple of its size.
        unsafe { backend.fill(to.place().after(index * size), piece, size)? };
    }
    let mut filled = value.len();
    while filled < to.bytes {
        let bytes = filled.min(to.bytes - filled);
        // SAFETY: both parts lie within the region, one after the other.
        unsafe { backend.copy(to.place(), to.place().after(filled), bytes)? };
        filled += bytes;
    }
    Ok(())
}

impl<T: Plain> View<'_, T> {
    /// Waits for the work that writes these elements, and copies them to the host.
    pub fn to_vec(self) -> Result<Vec<T>> {
        self.refuse_download_while_recording()?;
        let (device, bytes) = (Selector::new(Backend::Cpu, 0), self.region.bytes);
        let no_room = || Error::OutOfMemory { device, bytes };
        if let Some(source) = self.as_host() {
            let mut values = Vec::new();
            values.try_reserve_exact(source.len()).map_err(|_| no_room())?;
            values.extend_from_slice(source);
            return Ok(values);
        }
        // These zeros cost nothing, so the threads of the copy are the first to touch the pages.
        let mut values =
            bytemuck::allocation::try_zeroed_vec(self.len()).map_err(|()| no_room())?;
        host::advise_huge_pages(NonNull::from(values.as_mut_slice()).cast(), bytes);
        self.copy_to(&mut values)?;
        Ok(values)
    }

    /// Copies these elements to `to`, wherever each is: between two devices too.
    ///
    /// It uses the devices' default queues, and passes through the host where it must.
    pub fn copy_to<'b>(self, to: impl Into<ViewMut<'b, T>>) -> Result<()> {
        let mut to = to.into();
        check_same_length(self.len(), to.len())?;
        if let Some(device) = self.device().filter(|&device| to.device() == Some(device)) {
            return device.queue().copy(self, &mut to);
        }
        self.refuse_download_while_recording()?;
        match (self.as_host(), self.device(), to.device()) {
            (Some(values), _, Some(device)) => device.queue().copy(values, &mut to),
            (Some(values), _, None) => {
                to.into_host().into_iter().for_each(|to| to.copy_from_slice(values));
                Ok(())
            }
            (None, device, _) => match (device, to.view_mut().into_host()) {
                (Some(device), Some(values)) => device.queue().copy(self, values),
                _ => self.stage_to(to),
            },
        }
    }

    /// The host would get what the buffer held before the recorded work.
    fn refuse_download_while_recording(self) -> Result<()> {
        self.device().map_or(Ok(()), |_| crate::refuse_while_recording("a download"))
    }

    fn stage_to(self, mut to: ViewMut<'_, T>) -> Result<()> {
        let chunk = (64 << 20) / size_of::<T>() + 1;
        for start in (0..self.len()).step_by(chunk) {
            let range = start..self.len().min(start + chunk);
            View::from(&self.slice(range.clone())?.to_vec()?).copy_to(to.slice_mut(range)?)?;
        }
        Ok(())
    }
}

fn check_same_length(expected: usize, actual: usize) -> Result<()> {
    if expected == actual {
        return Ok(());
    }
    Err(Error::Length { what: "the destination of a copy".to_owned(), expected, actual })
}
