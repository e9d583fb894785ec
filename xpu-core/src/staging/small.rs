//! Small copies, whose cost is in waiting rather than in moving bytes.

use std::mem::MaybeUninit;

use parking_lot::Mutex;

use crate::backend::{EventBackend, Memory, Place, QueueBackend};
use crate::view::Region;
use crate::{Queue, Result};

pub(super) const MAX_UPLOAD: usize = 64 << 10;
const MAX_DOWNLOAD: usize = 256 << 10;
const HALF_RING: usize = 256 << 10;

/// Holds the bytes of a queue's small uploads until the device has taken them, so that the caller
/// need not wait for the work before them. One half is filled while the other drains.
#[derive(Default)]
pub(crate) struct UploadRing {
    halves: [Half; 2],
}

#[derive(Default)]
struct Half {
    /// Never grows past its first capacity, so its bytes stay in place.
    bytes: Vec<MaybeUninit<u8>>,
    drained: Option<Box<dyn EventBackend>>,
}

impl UploadRing {
    /// # Safety
    ///
    /// `to` is valid for `bytes`, of which there are at most [`MAX_UPLOAD`], and the ring outlives
    /// the work of `queue`.
    pub(super) unsafe fn upload(
        &mut self,
        queue: &dyn QueueBackend,
        bytes: &[MaybeUninit<u8>],
        to: Place<'_>,
    ) -> Result<()> {
        let [current, other] = &mut self.halves;
        if current.bytes.len() + bytes.len() > HALF_RING {
            current.drained = Some(queue.record()?);
            other.drained.as_ref().map_or(Ok(()), |event| event.wait())?;
            other.bytes.clear();
            std::mem::swap(current, other);
        }
        let start = current.bytes.len();
        current.bytes.reserve_exact(HALF_RING - start);
        current.bytes.extend_from_slice(bytes);
        // SAFETY: these bytes stay as they are until the event after their half.
        unsafe {
            queue.start_copy(
                Place::Host(current.bytes.as_mut_ptr().add(start).cast()),
                to,
                bytes.len(),
            )
        }
    }
}

/// Pinned memory that no download is using.
#[derive(Default)]
pub(super) struct Landings(Mutex<Vec<Box<dyn Memory>>>);

/// Downloads through pinned memory, which is quicker than the driver's own staging, and says
/// whether it did.
///
/// # Safety
///
/// `to` may be written for the length of `from`, which is on the queue's device.
pub(super) unsafe fn download(queue: &Queue, from: Region<'_>, to: *mut u8) -> Result<bool> {
    if from.bytes > MAX_DOWNLOAD || queue.device.0.pinned.contains(to) {
        return Ok(false);
    }
    let (device, idle) = (&queue.device.0, &queue.device.0.staging.landings.0);
    let landing = idle.lock().pop();
    let landing = landing.or_else(|| device.backend.allocate_pinned(MAX_DOWNLOAD).ok()?);
    let Some(start) = landing.as_ref().and_then(|it| it.host_address()) else { return Ok(false) };
    // SAFETY: the bytes fit the landing, which is this call's alone.
    unsafe {
        queue.state.backend.copy(from.place(), Place::Host(start.as_ptr()), from.bytes)?;
        to.copy_from_nonoverlapping(start.as_ptr(), from.bytes);
    }
    idle.lock().extend(landing);
    Ok(true)
}
