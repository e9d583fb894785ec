//! Engines that can run a whole collective: GPUs, NCCL and ACCL.
//!
//! A rank whose engine suits a call offers it in place of its first packet. The engine runs only if
//! all ranks made the same call and the same offer, so it never sees a mismatch or a missing rank.
//! Otherwise the call goes through the link, and ranks that made no offer have lost nothing.

#[cfg(feature = "accl")]
pub(crate) mod accl;
#[cfg(feature = "gpu")]
pub(crate) mod gpu;

use crate::Result;
use crate::algorithms::Peers;
use crate::call::Call;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(dead_code, reason = "each belongs to a feature")]
pub(crate) enum Offer {
    Accl = 2,
    Cuda = 3,
    Hip = 4,
}

pub(crate) trait Offload: Send {
    /// The offer to make for `call`, if this engine suits it.
    fn offer(&self, call: &Call<'_>) -> Option<Offer>;

    /// Runs a call that every rank offered. Returns false, on every rank, to leave it to the link.
    fn run(&mut self, peers: &Peers<'_>, call: &Call<'_>) -> Result<bool>;

    /// Frees what it keeps for a communicator that has been dropped.
    fn forget(&mut self, context: u32);
}

/// Runs `call` on the first engine that suits it, if every rank agrees.
pub(crate) fn attempt(
    engines: &mut [Box<dyn Offload>],
    peers: &Peers<'_>,
    call: &Call<'_>,
) -> Result<bool> {
    let Some((offer, engine)) = engines.iter_mut().find_map(|it| Some((it.offer(call)?, it)))
    else {
        return Ok(false);
    };
    let reserve = |is_reserved| peers.endpoint.mailbox.lock().link.reserve(is_reserved);
    reserve(true);
    let outcome = peers
        .vote(&call.signature, offer as u8)
        .and_then(|is_unanimous| Ok(is_unanimous && engine.run(peers, call)?));
    reserve(false);
    outcome
}
