//! Has the kernel copy from another rank's own memory, where the system allows it.

use std::io;

use crate::call::Span;
use crate::layout::Layout;
use crate::{Error, Fault};

/// A place in some process.
#[derive(Clone, Copy)]
pub(super) struct Address {
    process: libc::pid_t,
    start: usize,
}

impl Address {
    pub(super) fn of(data: Span) -> Self {
        static PROCESS: std::sync::LazyLock<u32> = std::sync::LazyLock::new(std::process::id);
        Self { process: *PROCESS as libc::pid_t, start: data.start.expose_provenance() }
    }

    pub(super) fn after(self, bytes: usize) -> Self {
        Self { start: self.start + bytes, ..self }
    }

    /// # Safety
    ///
    /// `to` is writable.
    pub(super) unsafe fn fetch(self, to: Span) -> io::Result<()> {
        let mut done = 0;
        while done < to.length {
            let rest = to.part(done..to.length);
            let local = libc::iovec { iov_base: rest.start.cast(), iov_len: rest.length };
            let iov_base = std::ptr::with_exposed_provenance_mut(self.start + done);
            let remote = libc::iovec { iov_base, ..local };
            // SAFETY: it writes only `rest`, and the kernel checks the other process's address.
            match unsafe { libc::process_vm_readv(self.process, &local, 1, &remote, 1, 0) } {
                copied @ 1.. => done += copied as usize,
                _ => return Err(io::Error::last_os_error()),
            }
        }
        Ok(())
    }
}

/// The error for a fetch from the local rank `member`.
pub(super) fn failure(cause: io::Error, layout: &Layout, member: usize) -> Error {
    let rank = layout.local.as_ref().map_or(member, |local| local.ranks[member]);
    match cause.raw_os_error() {
        Some(libc::ESRCH) => Fault::Died { rank }.into(),
        _ => Fault::Failed { rank, reason: format!("its memory cannot be read ({cause})") }.into(),
    }
}
