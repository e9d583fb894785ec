//! Copies of ordinary host memory, each by the fastest way for its size.

mod large;
mod small;

pub(crate) use small::UploadRing;

use crate::view::Region;
use crate::{Queue, Result};

/// The pinned memory that a device keeps for copies.
#[derive(Default)]
pub(crate) struct Staging {
    lanes: large::Lanes,
    landings: small::Landings,
}

/// Copies between two regions, of which at least one is on the queue's device.
///
/// # Safety
///
/// They are equally long and do not overlap, and `to` may be written.
pub(crate) unsafe fn copy(queue: &Queue, from: Region<'_>, to: Region<'_>) -> Result<()> {
    let (device, backend) = (&queue.device.0, queue.state.backend.as_ref());
    let host = from.host_address().or(to.host_address());
    // SAFETY: the caller vouches for the regions, and a host region is valid for its bytes.
    unsafe {
        let is_staged = match host.filter(|_| !queue.device.is_host()) {
            Some(host)
                if from.owner.is_none()
                    && from.bytes <= small::MAX_UPLOAD
                    && !device.backend.uploads_at_once() =>
            {
                let bytes = std::slice::from_raw_parts(host.cast(), from.bytes);
                return queue.state.uploads.lock().upload(backend, bytes, to.place());
            }
            Some(host) if device.backend.prefers_staging() => {
                to.owner.is_none() && small::download(queue, from, host)?
                    || large::copy(queue, from, to, host)?
            }
            _ => false,
        };
        if is_staged { Ok(()) } else { backend.copy(from.place(), to.place(), from.bytes) }
    }
}
