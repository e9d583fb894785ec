//! Finds out whether every rank offers the same engine for a call.
//!
//! Offers take the way of the call's first packets. Ranks that make none go straight on with the
//! call, so an offer may meet their data. It is then refused, and its rank makes the call as they do.

use super::circle::Reach;
use super::{Flow, Peers, Round};
use crate::call::{Header, Signature, Span};
use crate::endpoint::{Progress, Task};
use crate::layout::Circle;
use crate::mailbox::Mailbox;
use crate::{Operation, Result};

impl Peers<'_> {
    /// Whether all ranks make this call with this `offer`. Every one that offers learns the same.
    pub(crate) fn vote(&self, signature: &Signature, offer: u8) -> Result<bool> {
        self.endpoint.check()?;
        let mut flow = self.flow(signature);
        flow.header = flow.header.with_offer(offer);
        let layout = self.layout;
        let (Some(local), Some(board)) = (&layout.local, &layout.board) else {
            return flow.vote_in(&layout.tree);
        };
        let is_shared = board.lock().offer(&flow)?;
        if !is_shared || layout.hosts == 1 {
            return Ok(is_shared);
        }
        let mut outcome = [u8::from(flow.vote_in(&layout.tree)?)];
        let span = Span::of_mut(&mut outcome);
        let round = Round::new(Operation::Broadcast, 0, Reach::Down, span);
        // SAFETY: it is a broadcast of one byte, in place.
        unsafe { flow.in_circle(local, round, 1, span, span) }?;
        Ok(outcome == [1])
    }
}

impl Flow<'_> {
    fn vote_in(&self, circles: &[Circle]) -> Result<bool> {
        let Some((circle, above)) = circles.split_first() else { return Ok(true) };
        if circle.position > 0 {
            let first = &circle.ranks[..1];
            return Ok(self.ballot(self.header, first, first)?.is_unanimous);
        }
        let below = self.ballot(self.header, &[], &circle.ranks[1..])?;
        let is_unanimous = below.is_unanimous && self.vote_in(above)?;
        let answer =
            if is_unanimous { self.header } else { self.header.with_offer(Header::REFUSED) };
        self.ballot(answer, &below.voters, &[]).map(|_| is_unanimous)
    }

    /// Sends `header` to the `untold` ranks, and hears from the `unheard` ones.
    fn ballot(&self, header: Header, untold: &[usize], unheard: &[usize]) -> Result<Ballot> {
        let mut ballot = Ballot {
            header,
            untold: untold.to_vec(),
            unheard: unheard.to_vec(),
            voters: Vec::new(),
            is_unanimous: true,
            disagrees: false,
        };
        self.peers.endpoint.drive(&mut ballot, self.peers.members).map(|()| ballot)
    }
}

struct Ballot {
    header: Header,
    untold: Vec<usize>,
    unheard: Vec<usize>,
    /// Those that sent an offer and not data, and so wait for an answer.
    voters: Vec<usize>,
    is_unanimous: bool,
    disagrees: bool,
}

impl Task for Ballot {
    fn poll(&mut self, mailbox: &mut Mailbox) -> Result<Progress> {
        while let Some(&peer) = self.untold.last()
            && mailbox.link.send(peer, &self.header, &[])?
        {
            self.untold.pop();
        }
        for index in (0..self.unheard.len()).rev() {
            let peer = self.unheard[index];
            let Some(packet) = mailbox.front(peer, &self.header)? else { continue };
            if packet.header.with_offer(0) != self.header.with_offer(0) {
                self.disagrees = true;
                continue;
            }
            self.is_unanimous &= packet.header == self.header;
            if packet.header.offer != 0 {
                mailbox.pop(peer, &self.header)?;
                self.voters.push(peer);
            }
            self.unheard.remove(index);
        }
        let is_over = self.untold.is_empty() && self.unheard.is_empty();
        Ok(if is_over { Progress::Done } else { Progress::Stuck })
    }

    fn header(&self) -> Option<&Header> {
        Some(&self.header)
    }

    fn awaited(&self) -> Vec<usize> {
        if self.unheard.is_empty() { self.untold.clone() } else { self.unheard.clone() }
    }

    fn disagrees(&self) -> bool {
        self.disagrees
    }
}
