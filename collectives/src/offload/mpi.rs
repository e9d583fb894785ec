//! Large collectives of many ranks as MPI's own, which know the cluster's network.

use std::collections::HashMap;
use std::ffi::c_int;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::{Offer, Offload};
use crate::algorithms::Peers;
use crate::call::{Call, Signature, Span};
use crate::error::Attempt;
use crate::mpi::{GRACE, Handle, Mpi, call, poll_for};
use crate::pattern::Operation;
use crate::{Error, Result};

/// Smaller blocks go with the packets that compare the calls, which saves two rounds.
const FEWEST_BYTES: usize = 64 << 10;

pub(crate) struct MpiOffload {
    mpi: &'static Mpi,
    world: Handle,
    /// The MPI communicator of each context but the world's.
    subgroups: HashMap<u32, Handle>,
}

impl MpiOffload {
    /// Fewer ranks have no better route than straight to each other.
    pub(crate) const FEWEST_RANKS: usize = 4;

    pub(crate) fn new(mpi: &'static Mpi) -> Result<Self> {
        Ok(Self { mpi, world: mpi.private_world()?, subgroups: HashMap::new() })
    }

    fn communicator(&mut self, peers: &Peers<'_>) -> Result<Handle> {
        if peers.context == 0 {
            return Ok(self.world);
        }
        if let Some(&known) = self.subgroups.get(&peers.context) {
            return Ok(known);
        }
        let members: Vec<_> = peers.members.iter().map(|&rank| rank as c_int).collect();
        let (mpi, mut all, mut group, mut communicator) = (self.mpi, 0, 0, 0);
        let _watchdog = watch(mpi, *peers.endpoint.timeout.lock(), peers.members)?;
        // SAFETY: the handles are MPI's own, and exactly the members make these calls.
        unsafe {
            call!(mpi, MPI_Comm_group(self.world, &mut all))?;
            call!(mpi, MPI_Group_incl(all, members.len() as c_int, members.as_ptr(), &mut group))?;
            call!(mpi, MPI_Comm_create_group(self.world, group, 0, &mut communicator))?;
            call!(mpi, MPI_Group_free(&mut group))?;
            call!(mpi, MPI_Group_free(&mut all))?;
        }
        self.subgroups.insert(peers.context, communicator);
        Ok(communicator)
    }

    /// Runs MPI's collective, and then a second vote, in which a rank that stalled is the silent one.
    ///
    /// # Safety
    ///
    /// As for [`Mpi::start`], with spans that are valid until this returns.
    unsafe fn complete(
        &mut self,
        peers: &Peers<'_>,
        signature: &Signature,
        input: Span,
        output: Span,
    ) -> Result<()> {
        let (mpi, communicator) = (self.mpi, self.communicator(peers)?);
        let timeout = *peers.endpoint.timeout.lock();
        // SAFETY: this returns only once the request has completed.
        let mut request = unsafe { mpi.start(communicator, signature, input, output) }?;
        let mut wait = |limit| poll_for(limit, || mpi.is_complete(&mut request));
        // A rank that is held up votes early, before those that have finished give up on it.
        wait(timeout / 2)?;
        let outcome = super::vote(peers, signature, Offer::Mpi).map(drop);
        if wait(if outcome.is_ok() { timeout } else { GRACE })? {
            return outcome;
        }
        let error = outcome.err().unwrap_or_else(|| {
            let action = format!("finish {} in MPI", peers.header(signature));
            let cause = "it timed out, though all ranks had answered; check the network, or raise XPU_COLLECTIVES_TIMEOUT";
            peers.endpoint.fail(Error::system(action, cause))
        });
        mpi.end_process(&error)
    }
}

/// Ends the process unless the result is dropped in time. MPI makes a communicator only by blocking.
fn watch(mpi: &'static Mpi, timeout: Duration, members: &[usize]) -> Result<mpsc::Sender<()>> {
    let (alive, dropped) = mpsc::channel();
    let action = format!("make an MPI communicator of the ranks {members:?}");
    let work = move || {
        if dropped.recv_timeout(timeout) == Err(RecvTimeoutError::Timeout) {
            let cause = format!("one of them stalled for {} s", timeout.as_secs_f64());
            mpi.end_process(&Error::system(action, cause))
        }
    };
    let thread = std::thread::Builder::new().name("xpu-mpi-watch".into());
    thread.spawn(work).map(|_| alive).trying_to("start a thread")
}

impl Offload for MpiOffload {
    fn offer(&self, call: &Call<'_>) -> Option<Offer> {
        let is_large = call.signature.block_bytes() >= FEWEST_BYTES;
        // On many megabytes, Open MPI's nonblocking reduce takes twice as long as ours.
        let is_quick = call.signature.pattern.operation != Operation::Reduce;
        (is_large && is_quick && Mpi::supports(&call.signature)).then_some(Offer::Mpi)
    }

    fn run(&mut self, peers: &Peers<'_>, call: &Call<'_>) -> Result<bool> {
        if peers.size() < Self::FEWEST_RANKS {
            return Ok(false);
        }
        let signature = &call.signature;
        let overlap = |one: Span, other: Span| {
            one.start.max(other.start)
                < one.start.wrapping_add(one.length).min(other.start.wrapping_add(other.length))
        };
        let may_overlap =
            signature.overwrites || signature.pattern.operation == Operation::Broadcast;
        match call.on_host() {
            // SAFETY: all ranks agreed on this checked call.
            Some((input, output)) if may_overlap || !overlap(input, output) => unsafe {
                self.complete(peers, signature, input, output)?;
            },
            _ => call.staged(|input, output| {
                if signature.overwrites {
                    output.copy_from_slice(input);
                }
                // SAFETY: as above, on copies that do not overlap.
                unsafe { self.complete(peers, signature, Span::of(input), Span::of_mut(output)) }
            })?,
        }
        Ok(true)
    }

    fn forget(&mut self, context: u32) {
        if let Some(mut communicator) = self.subgroups.remove(&context)
            && !self.mpi.is_broken.load(Ordering::Relaxed)
            // SAFETY: the handle is MPI's own, and is used no more.
            && let Err(error) = unsafe { call!(self.mpi, MPI_Comm_free(&mut communicator)) }
        {
            tracing::warn!(%error, "cannot free a communicator");
        }
    }
}
