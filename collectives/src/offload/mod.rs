//! Engines that can run a whole collective: GPUs, NCCL and ACCL.
//!
//! A rank whose engine suits a call offers it in place of its first packet. The engine runs only if
//! all ranks made the same call and the same offer, so it never sees a mismatch or a missing rank.
//! Otherwise the call goes through the link, and ranks that made no offer have lost nothing.

pub(crate) mod accl;
#[cfg(feature = "gpu")]
pub(crate) mod gpu;

use crate::Result;
use crate::algorithms::Peers;
use crate::call::{Call, Header, Signature};
use crate::endpoint::{Mailbox, Progress, Task};
use crate::exchange::mismatch;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Offer {
    Accl = 2,
    #[cfg(feature = "gpu")]
    Cuda = 3,
    #[cfg(feature = "gpu")]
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
    let outcome = vote(peers, &call.signature, offer)
        .and_then(|is_unanimous| Ok(is_unanimous && engine.run(peers, call)?));
    reserve(false);
    outcome
}

/// Makes `offer` to every rank, and says whether all made it too.
fn vote(peers: &Peers<'_>, signature: &Signature, offer: Offer) -> Result<bool> {
    let rank = peers.endpoint.rank;
    let others: Vec<_> = peers.members.iter().copied().filter(|&peer| peer != rank).collect();
    let header = peers.header(signature).with_offer(offer as u8);
    let (untold, unheard) = (others.clone(), others.clone());
    let mut vote = Vote { header, rank, others, untold, unheard, is_unanimous: true };
    peers.endpoint.drive(&mut vote).map(|()| vote.is_unanimous)
}

struct Vote {
    header: Header,
    rank: usize,
    others: Vec<usize>,
    untold: Vec<usize>,
    unheard: Vec<usize>,
    is_unanimous: bool,
}

impl Task for Vote {
    fn poll(&mut self, mailbox: &mut Mailbox) -> Result<Progress> {
        while let Some(&peer) = self.untold.last()
            && mailbox.link.send(peer, &self.header, &[])?
        {
            self.untold.pop();
        }
        let call = self.header.with_offer(0);
        let mut is_same = true;
        self.unheard.clear();
        for &peer in &self.others {
            match mailbox.front(peer, &call)? {
                Some(first) => {
                    self.is_unanimous &= first.header == self.header;
                    is_same &= first.header.with_offer(0) == call;
                }
                None => self.unheard.push(peer),
            }
        }
        if !self.untold.is_empty() || !self.unheard.is_empty() {
            return Ok(Progress::Stuck);
        }
        if !is_same {
            return Err(mismatch(mailbox, self.rank, &call, self.others.iter().copied())?.into());
        }
        if self.is_unanimous {
            self.others.iter().try_for_each(|&peer| mailbox.pop(peer, &call))?;
        }
        Ok(Progress::Done)
    }

    fn header(&self) -> Option<&Header> {
        Some(&self.header)
    }

    fn awaited(&self) -> Vec<usize> {
        if self.unheard.is_empty() { self.untold.clone() } else { self.unheard.clone() }
    }
}
