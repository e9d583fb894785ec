//! Copies and fills.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use cl3::types::{CL_BLOCKING, cl_mem};
use xpu_core::backend::Place;
use xpu_core::{Pitch, Rect, Result};

use super::api::call;
use super::memory::DeviceMemory;
use super::queue::CommandQueue;
use crate::shared::{foreign_object, own, row_offsets};

/// Bytes that the host writes of a fill, where the driver has none that works.
const FILL_SEED: usize = 64 << 10;

#[derive(Clone, Copy)]
enum Side {
    Host(*mut c_void),
    Device(cl_mem, usize),
}

fn side(place: Place<'_>) -> Result<Side> {
    Ok(match place {
        Place::Host(address) => Side::Host(address.cast()),
        Place::Device(memory, offset) => {
            Side::Device(own::<DeviceMemory>(memory)?.handle.get(), offset)
        }
    })
}

/// NVIDIA's driver wants the gap after a box's last row or layer to lie within the buffer too.
fn padding_overruns(place: Place<'_>, pitch: Pitch, rect: &Rect) -> Result<bool> {
    let Place::Device(memory, offset) = place else { return Ok(false) };
    let (step, count) =
        if rect.depth > 1 { (pitch.layer, rect.depth) } else { (pitch.row, rect.height) };
    Ok(step.saturating_mul(count) > own::<DeviceMemory>(memory)?.bytes - offset)
}

/// A box without its last layer, or row if it has one layer; that part; and that part's offsets.
fn split_off_last(rect: &Rect) -> (Rect, Rect, [usize; 2]) {
    let pitches = [rect.from, rect.to];
    if rect.depth > 1 {
        let depth = rect.depth - 1;
        (Rect { depth, ..*rect }, Rect { depth: 1, ..*rect }, pitches.map(|it| it.layer * depth))
    } else {
        let height = rect.height - 1;
        (Rect { height, ..*rect }, Rect { height: 1, ..*rect }, pitches.map(|it| it.row * height))
    }
}

/// Enqueues a command that waits for no event and gives none.
macro_rules! enqueue {
    ($queue:expr, $function:ident($($argument:expr),*)) => {
        $queue.in_order(|| {
            let handle = $queue.handle.get();
            call!($queue.device(), $function(handle, $($argument,)* 0, null(), null_mut()))
        })
    };
}

impl CommandQueue {
    /// # Safety
    ///
    /// Both places are valid for `bytes` until the copy is done, and do not overlap.
    pub(super) unsafe fn enqueue_copy(
        &self,
        from: Place<'_>,
        to: Place<'_>,
        bytes: usize,
        blocks: bool,
    ) -> Result<()> {
        let blocks = u32::from(blocks);
        match (side(from)?, side(to)?) {
            (Side::Host(from), Side::Device(to, offset)) => {
                enqueue!(self, clEnqueueWriteBuffer(to, blocks, offset, bytes, from))
            }
            (Side::Device(from, offset), Side::Host(to)) => {
                enqueue!(self, clEnqueueReadBuffer(from, blocks, offset, bytes, to))
            }
            (Side::Device(from, source), Side::Device(to, target)) => {
                enqueue!(self, clEnqueueCopyBuffer(from, to, source, target, bytes))
            }
            (Side::Host(_), Side::Host(_)) => Err(foreign_object()),
        }
    }

    /// # Safety
    ///
    /// Both places are valid for the box and do not overlap.
    pub(super) unsafe fn enqueue_rect(
        &self,
        from: Place<'_>,
        to: Place<'_>,
        rect: &Rect,
    ) -> Result<()> {
        if rect.height == 1 && rect.depth == 1 {
            // SAFETY: the box is one row.
            return unsafe { self.enqueue_copy(from, to, rect.width, true) };
        }
        if padding_overruns(from, rect.from, rect)? || padding_overruns(to, rect.to, rect)? {
            let (most, last, [source, target]) = split_off_last(rect);
            // SAFETY: together the two parts are the box.
            return unsafe {
                self.enqueue_rect(from, to, &most)?;
                self.enqueue_rect(from.after(source), to.after(target), &last)
            };
        }
        let region = [rect.width, rect.height, rect.depth];
        let region = region.as_ptr();
        let origin = |offset| [offset, 0, 0];
        let zero = origin(0);
        let pitches = |pitch: Pitch| (pitch.row, if rect.depth > 1 { pitch.layer } else { 0 });
        let ((from_row, from_layer), (to_row, to_layer)) = (pitches(rect.from), pitches(rect.to));
        match (side(from)?, side(to)?) {
            (Side::Host(from), Side::Device(to, offset)) => enqueue!(
                self,
                clEnqueueWriteBufferRect(
                    to,
                    CL_BLOCKING,
                    origin(offset).as_ptr(),
                    zero.as_ptr(),
                    region,
                    to_row,
                    to_layer,
                    from_row,
                    from_layer,
                    from
                )
            ),
            (Side::Device(from, offset), Side::Host(to)) => enqueue!(
                self,
                clEnqueueReadBufferRect(
                    from,
                    CL_BLOCKING,
                    origin(offset).as_ptr(),
                    zero.as_ptr(),
                    region,
                    from_row,
                    from_layer,
                    to_row,
                    to_layer,
                    to
                )
            ),
            (Side::Device(from, source), Side::Device(to, target)) if from != to => enqueue!(
                self,
                clEnqueueCopyBufferRect(
                    from,
                    to,
                    origin(source).as_ptr(),
                    origin(target).as_ptr(),
                    region,
                    from_row,
                    from_layer,
                    to_row,
                    to_layer
                )
            ),
            // Within one buffer OpenCL refuses unequal pitches, and drivers see overlap where
            // there is none.
            _ => row_offsets(rect).try_for_each(|(source, target)| {
                // SAFETY: the caller vouches for every row.
                unsafe { self.enqueue_copy(from.after(source), to.after(target), rect.width, true) }
            }),
        }
    }

    /// # Safety
    ///
    /// The buffer has `bytes` after `offset`, and the pattern's length divides both.
    pub(super) unsafe fn driver_fill(
        &self,
        buffer: cl_mem,
        pattern: &[u8],
        offset: usize,
        bytes: usize,
    ) -> Result<()> {
        let start = pattern.as_ptr().cast();
        enqueue!(self, clEnqueueFillBuffer(buffer, start, pattern.len(), offset, bytes))
    }

    /// # Safety
    ///
    /// The place is valid for `bytes`, and the pattern's length divides them and its offset.
    pub(super) unsafe fn enqueue_fill(
        &self,
        to: Place<'_>,
        pattern: &[u8],
        bytes: usize,
    ) -> Result<()> {
        let Side::Device(buffer, offset) = side(to)? else { return Err(foreign_object()) };
        if super::probes::fill_is_good(&self.context) {
            // Drivers write one pattern at a time, so the longest that fits is the fastest.
            let length = 1 << (offset | bytes | 16).trailing_zeros();
            let wide: [u8; 16] = std::array::from_fn(|index| pattern[index % pattern.len()]);
            // SAFETY: the caller vouches for the place, and the length divides both its ends.
            return unsafe { self.driver_fill(buffer, &wide[..length], offset, bytes) };
        }
        let mut seed = pattern.repeat(bytes.min(FILL_SEED) / pattern.len());
        let mut filled = seed.len();
        // SAFETY: every part lies within the place, and each copy's source precedes its target.
        unsafe {
            self.enqueue_copy(Place::Host(seed.as_mut_ptr()), to, filled, true)?;
            while filled < bytes {
                let more = filled.min(bytes - filled);
                self.enqueue_copy(to, to.after(filled), more, true)?;
                filled += more;
            }
        }
        Ok(())
    }
}
