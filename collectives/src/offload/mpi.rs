//! Large collectives as MPI's own, which know the cluster's network.

use std::collections::HashMap;
use std::ffi::c_int;

use super::{Offer, Offload};
use crate::Result;
use crate::algorithms::Peers;
use crate::call::{Call, Span};
use crate::mpi::{Handle, Mpi, call};
use crate::pattern::Operation;

pub(crate) struct MpiOffload {
    mpi: &'static Mpi,
    world: Handle,
    /// The MPI communicator of each context but the world's.
    subgroups: HashMap<u32, Handle>,
}

impl MpiOffload {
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
}

impl Offload for MpiOffload {
    fn offer(&self, call: &Call<'_>) -> Option<Offer> {
        // Below this, the data goes with the packets that compare the calls, in one round.
        let is_large = call.signature.block_bytes() > 2048;
        (is_large && Mpi::supports(&call.signature)).then_some(Offer::Mpi)
    }

    fn run(&mut self, peers: &Peers<'_>, call: &Call<'_>) -> Result<bool> {
        let (mpi, communicator, signature) = (self.mpi, self.communicator(peers)?, &call.signature);
        let overlap = |one: Span, other: Span| {
            one.start.max(other.start)
                < one.start.wrapping_add(one.length).min(other.start.wrapping_add(other.length))
        };
        let may_overlap =
            signature.overwrites || signature.pattern.operation == Operation::Broadcast;
        match call.on_host() {
            // SAFETY: all ranks agreed on this checked call.
            Some((input, output)) if may_overlap || !overlap(input, output) => unsafe {
                mpi.run(communicator, signature, input, output)?;
            },
            _ => call.staged(|input, output| {
                if signature.overwrites {
                    output.copy_from_slice(input);
                }
                // SAFETY: as above, on copies that do not overlap.
                unsafe { mpi.run(communicator, signature, Span::of(input), Span::of_mut(output)) }
            })?,
        }
        Ok(true)
    }

    fn forget(&mut self, context: u32) {
        if let Some(mut communicator) = self.subgroups.remove(&context)
            // SAFETY: the handle is MPI's own, and is used no more.
            && let Err(error) = unsafe { call!(self.mpi, MPI_Comm_free(&mut communicator)) }
        {
            tracing::warn!(%error, "cannot free a communicator");
        }
    }
}
