//! Messages in flight, which own their memory.
//!
//! MPI cannot abandon a message whose other end has stopped halfway, and uses its memory again if
//! that rank wakes. So it is never given the caller's, and a transfer that is dropped leaks its own.

use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::{Handle, Mpi, Status, call};
use crate::Result;

const ANY_TAG: c_int = -1;
/// One send in [`Mpi::sending`], which leaves room for any rank below it.
const ONE_SEND: u32 = 2 * xpu_collectives_base::MAX_RANKS as u32;

/// How long ranks that still work have to answer, once the job has failed.
pub(crate) const GRACE: Duration = Duration::from_secs(1);

/// Calls `is_over` until it says so or `limit` has passed, and returns its last answer.
pub(crate) fn poll_for(limit: Duration, mut is_over: impl FnMut() -> Result<bool>) -> Result<bool> {
    let start = Instant::now();
    while !is_over()? {
        match start.elapsed() {
            waited if waited >= limit => return Ok(false),
            waited if waited.as_millis() < 20 => std::thread::yield_now(),
            _ => std::thread::sleep(Duration::from_micros(200)),
        }
    }
    Ok(true)
}

pub(crate) struct Transfer {
    request: Handle,
    bytes: ManuallyDrop<Vec<u8>>,
}

/// A transfer that has ended. Only a receive has a sender and a tag.
pub(crate) struct Message {
    pub(crate) sender: usize,
    pub(crate) tag: c_int,
    pub(crate) bytes: Vec<u8>,
}

/// One of MPI's communicators.
#[derive(Clone, Copy)]
pub(crate) struct Channel {
    pub(crate) mpi: &'static Mpi,
    pub(super) handle: Handle,
}

impl Channel {
    /// The program's own `MPI_COMM_WORLD`.
    pub(crate) fn world(mpi: &'static Mpi) -> Self {
        Self { mpi, handle: mpi.world }
    }

    /// Another channel of the same ranks, which returns its errors. `wait` is given a test of
    /// whether all have made this call, and polls it until it passes, or fails.
    pub(crate) fn duplicate(
        self,
        wait: impl FnOnce(&mut dyn FnMut() -> Result<bool>) -> Result<()>,
    ) -> Result<Self> {
        // MPI may write the handle at any time until all have called, which may be never.
        let (mpi, handle, mut request) = (self.mpi, Box::into_raw(Box::new(0)), 0);
        // SAFETY: the other handles are MPI's own, and the new one is never freed.
        unsafe { call!(mpi, MPI_Comm_idup(self.handle, handle, &mut request)) }?;
        wait(&mut || Ok(mpi.test(&mut request)?.is_some()))?;
        // SAFETY: MPI has written the handle.
        unsafe {
            call!(mpi, MPI_Comm_set_errhandler(*handle, mpi.errors_return))?;
            Ok(Self { mpi, handle: *handle })
        }
    }

    /// The channel of the ranks that give the same `side`, in their order. MPI can only do this
    /// blocking, so call it when all ranks have just been heard from.
    pub(super) fn split(self, side: bool) -> Result<Self> {
        let (mpi, mut handle) = (self.mpi, 0);
        // SAFETY: the handles are MPI's own, and it writes the new one before it returns.
        unsafe {
            call!(mpi, MPI_Comm_split(self.handle, side.into(), 0, &mut handle))?;
            call!(mpi, MPI_Comm_set_errhandler(handle, mpi.errors_return))?;
        }
        Ok(Self { mpi, handle })
    }

    #[inline]
    pub(crate) fn send(self, bytes: Vec<u8>, to: usize, tag: c_int) -> Result<Transfer> {
        let (Self { mpi, handle }, to) = (self, to as c_int);
        let (mut transfer, start, length) = Transfer::of(bytes);
        let _turn = mpi.turn.lock();
        let begun = mpi.sending.load(Relaxed).wrapping_add(ONE_SEND);
        mpi.sending.store(begun + 1 + to as u32, Relaxed);
        // SAFETY: the transfer keeps the bytes until the request completes.
        let status = unsafe {
            (mpi.functions.MPI_Isend)(
                start,
                length,
                mpi.byte,
                to,
                tag,
                handle,
                &mut transfer.request,
            )
        };
        mpi.sending.store(begun, Relaxed);
        mpi.check("MPI_Isend", status).map(|()| transfer)
    }

    /// Receives a message with any tag into the start of `room`, from one rank or from any.
    #[inline]
    pub(crate) fn receive(self, room: Vec<u8>, from: Option<usize>) -> Result<Transfer> {
        let (Self { mpi, handle }, from) = (self, self.source(from));
        let (mut transfer, start, length) = Transfer::of(room);
        // SAFETY: the transfer keeps the room until the request completes.
        unsafe {
            call!(
                mpi,
                MPI_Irecv(start, length, mpi.byte, from, ANY_TAG, handle, &mut transfer.request)
            )
        }?;
        Ok(transfer)
    }

    /// The sender of the oldest message that waits to be received, of those that fit.
    pub(crate) fn probe(self, tag: Option<c_int>, from: Option<usize>) -> Result<Option<usize>> {
        let (from, tag) = (self.source(from), tag.unwrap_or(ANY_TAG));
        let (mut flag, mut status) = (0, Status::default());
        // SAFETY: the handle is MPI's own, and the call fills the flag and the status.
        let outcome =
            unsafe { call!(self.mpi, MPI_Iprobe(from, tag, self.handle, &mut flag, &mut status)) };
        Ok(is_ready(outcome, flag)?.then(|| self.mpi.sender_and_tag(&status).0))
    }

    fn source(self, rank: Option<usize>) -> c_int {
        rank.map_or(if self.mpi.is_open_mpi { -1 } else { -2 }, |rank| rank as c_int)
    }
}

impl Transfer {
    #[inline]
    fn of(mut bytes: Vec<u8>) -> (Self, *mut u8, c_int) {
        let (start, length) = (bytes.as_mut_ptr(), bytes.len().try_into().unwrap_or(c_int::MAX));
        (Self { request: 0, bytes: ManuallyDrop::new(bytes) }, start, length)
    }

    /// Gives the memory back if the transfer has ended.
    #[inline]
    pub(crate) fn finish(&mut self, mpi: &Mpi) -> Result<Option<Message>> {
        Ok(mpi.test(&mut self.request)?.map(|status| {
            let (sender, tag) = mpi.sender_and_tag(&status);
            let bytes = std::mem::take(&mut *self.bytes);
            Message { sender, tag, bytes }
        }))
    }

    /// Withdraws a receive that no message will match.
    pub(crate) fn cancel(mut self, mpi: &Mpi) -> Result<()> {
        // SAFETY: the request is MPI's own, and is active.
        unsafe { call!(mpi, MPI_Cancel(&mut self.request)) }?;
        poll_for(GRACE, || Ok(self.finish(mpi)?.is_some())).map(drop)
    }
}

impl Mpi {
    /// The number and the target of the send that some thread is now starting.
    pub(crate) fn current_send(&self) -> Option<(u32, usize)> {
        let state = self.sending.load(Relaxed);
        Some((state / ONE_SEND, (state % ONE_SEND).checked_sub(1)? as usize))
    }

    #[inline]
    fn sender_and_tag(&self, status: &Status) -> (usize, c_int) {
        let first = if self.is_open_mpi { 0 } else { 2 };
        (status.0[first] as usize, status.0[first + 1])
    }

    #[inline]
    pub(super) fn test(&self, request: &mut Handle) -> Result<Option<Status>> {
        let (mut flag, mut status) = (0, Status::default());
        // SAFETY: the request is MPI's own, and its memory is not freed before it completes.
        let outcome = unsafe { call!(self, MPI_Test(request, &mut flag, &mut status)) };
        Ok(is_ready(outcome, flag)?.then_some(status))
    }
}

/// What a poll found. An error with nothing ready is about some other message, to any rank, and
/// the deadline will say which.
#[inline]
fn is_ready(outcome: Result<()>, flag: c_int) -> Result<bool> {
    match outcome {
        Err(error) if flag == 0 => {
            tracing::debug!(%error, "MPI failed to move some message");
            Ok(false)
        }
        outcome => outcome.map(|()| flag != 0),
    }
}
