//! MPI's nonblocking calls, and what happens when one never ends.

use std::ffi::c_int;
use std::io::Write;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::{Handle, Mpi, Status, call};
use crate::call::Span;
use crate::{Error, Result};

/// How long a request has to end after a fault.
pub(crate) const GRACE: Duration = Duration::from_secs(1);

/// One of MPI's requests, which it turns into the null request on completion.
pub(crate) struct Request(pub(super) Handle);

/// Calls `is_over` until it says so or `limit` has passed, and returns its last answer.
pub(crate) fn poll_for(limit: Duration, mut is_over: impl FnMut() -> Result<bool>) -> Result<bool> {
    let mut start = None;
    loop {
        for _ in 0..32 {
            if is_over()? {
                return Ok(true);
            }
        }
        if start.get_or_insert_with(Instant::now).elapsed() >= limit {
            return Ok(false);
        }
        std::thread::yield_now();
    }
}

impl Mpi {
    /// # Safety
    ///
    /// The data stays put until the request completes, and has less than 2 GiB.
    #[inline]
    pub(crate) unsafe fn start_send(
        &self,
        data: Span,
        to: usize,
        tag: c_int,
        communicator: Handle,
    ) -> Result<Request> {
        let (length, to, mut request) = (data.length as c_int, to as c_int, 0);
        // SAFETY: as the caller promises.
        unsafe {
            call!(
                self,
                MPI_Isend(data.start, length, self.byte, to, tag, communicator, &mut request)
            )
        }?;
        Ok(Request(request))
    }

    /// Starts to receive a message with any tag, from one rank or from any.
    ///
    /// # Safety
    ///
    /// The room stays writable until the request completes, and has less than 2 GiB.
    #[inline]
    pub(crate) unsafe fn start_receive(
        &self,
        room: Span,
        from: Option<usize>,
        communicator: Handle,
    ) -> Result<Request> {
        let (any_source, tag) = (if self.is_open_mpi { -1 } else { -2 }, -1);
        let from = from.map_or(any_source, |rank| rank as c_int);
        let (length, mut request) = (room.length as c_int, 0);
        // SAFETY: as the caller promises.
        unsafe {
            call!(
                self,
                MPI_Irecv(room.start, length, self.byte, from, tag, communicator, &mut request)
            )
        }?;
        Ok(Request(request))
    }

    /// The sender and the tag of a receive, once it has completed.
    #[inline]
    pub(crate) fn test(&self, request: &mut Request) -> Result<Option<(c_int, c_int)>> {
        let (mut flag, mut status) = (0, Status::default());
        // SAFETY: the request is MPI's own, and whoever started it keeps its buffers alive.
        unsafe { call!(self, MPI_Test(&mut request.0, &mut flag, &mut status)) }?;
        let source = if self.is_open_mpi { 0 } else { 2 };
        Ok((flag != 0).then(|| (status.0[source], status.0[source + 1])))
    }

    #[inline]
    pub(crate) fn is_complete(&self, request: &mut Request) -> Result<bool> {
        Ok(self.test(request)?.is_some())
    }

    /// Tries to end a receive, and says whether MPI has let go of its buffer. It does not if the
    /// sender stopped halfway.
    pub(crate) fn cancel(&self, request: &mut Request) -> bool {
        let mut attempt = || {
            if !self.is_complete(request)? {
                // SAFETY: the request is MPI's own, and is active.
                unsafe { call!(self, MPI_Cancel(&mut request.0)) }?;
            }
            poll_for(GRACE, || self.is_complete(request))
        };
        // A request that ends in an error has ended.
        attempt().unwrap_or(true)
    }

    /// Reports `error` in the only safe way while MPI holds the caller's memory: it has no way to
    /// give that back, and would write there if the missing rank woke.
    pub(crate) fn end_process(&self, error: &Error) -> ! {
        self.is_broken.store(true, Ordering::Relaxed);
        let line = format!(
            "error: {error}; rank {} ends, because MPI cannot abandon that call\n",
            self.rank
        );
        // There is nobody else to tell if this fails.
        let _ = std::io::stderr().write_all(line.as_bytes());
        std::process::exit(1)
    }
}
