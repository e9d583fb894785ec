//! One round of a call: sends to some ranks, receives from some, and copies or reduces what comes.

use smallvec::SmallVec;

use crate::arithmetic::{self, Arithmetic, Store};
use crate::call::{Header, Span};
use crate::endpoint::{Progress, Task};
use crate::mailbox::Mailbox;
use crate::roll_call::mismatch;
use crate::{Fault, Result};

/// Less is copied, which is quicker than waiting for the reader to finish.
const LOAN_BYTES: usize = 4096;

/// The own block is copied in steps of this, in turn with the sends.
const COPIED_BYTES: usize = 64 << 10;

/// The traffic with one peer. An empty span still makes one packet, for its header.
pub(crate) struct Leg {
    peer: usize,
    /// What is left to send.
    outgoing: Option<Span>,
    /// Where the bytes that are yet to come will go.
    incoming: Option<Span>,
    loan: Option<u64>,
    /// The bytes already taken from the peer's oldest packet.
    taken: usize,
    has_called: bool,
    /// Whether the peer hears from this rank, and so needs no other answer to an offer.
    is_told: bool,
    owes_refusal: bool,
    /// Whether the last poll found nothing from the peer, and whether it could not send to it.
    is_awaited: bool,
    is_blocked: bool,
}

impl Leg {
    #[inline]
    pub(crate) fn new(peer: usize, outgoing: Option<Span>, incoming: Option<Span>) -> Self {
        Self {
            peer,
            outgoing,
            incoming,
            loan: None,
            taken: 0,
            has_called: false,
            is_told: outgoing.is_some(),
            owes_refusal: false,
            is_awaited: false,
            is_blocked: false,
        }
    }

    #[inline]
    fn send(&mut self, mailbox: &mut Mailbox, header: &Header, plan: &Plan) -> Result<bool> {
        let link = &mut mailbox.link;
        if let Some(ticket) = self.loan {
            let is_returned = link.is_returned(self.peer, ticket);
            self.loan = self.loan.filter(|_| !is_returned);
            self.is_blocked = !is_returned;
            return Ok(is_returned);
        }
        let Some(rest) = self.outgoing else { return Ok(false) };
        if rest.length >= LOAN_BYTES && !plan.overwrites {
            self.loan = link.lend(self.peer, header, rest)?;
            if self.loan.is_some() {
                self.outgoing = None;
                return Ok(true);
            }
        }
        let piece = rest.part(0..link.next_piece(self.peer, rest.length));
        // SAFETY: the span outlives the exchange, and nothing is written during the send.
        let is_sent = link.send(self.peer, header, unsafe { piece.bytes() })?;
        if is_sent {
            self.outgoing = after(rest, piece.length);
            if self.outgoing.is_none() && piece.length > 0 {
                self.loan = link.unfinished(self.peer);
            }
        }
        self.is_blocked = !is_sent;
        Ok(is_sent)
    }

    /// The bytes that have arrived and are not yet taken.
    #[inline]
    fn arrived(
        &mut self,
        mailbox: &mut Mailbox,
        header: &Header,
        room: Span,
    ) -> Result<Option<Span>> {
        let Some(packet) = mailbox.front(self.peer, header)? else {
            self.is_awaited = true;
            return Ok(None);
        };
        let data = packet.data.part(self.taken..usize::MAX);
        let element = header.data_type().map_or(1, |data_type| data_type.size());
        let fits = (room.length.min(1)..=room.length).contains(&data.length);
        if packet.header != *header || !fits || data.length & (element - 1) != 0 {
            return Err(Fault::malformed(self.peer).into());
        }
        Ok(Some(data))
    }

    /// Marks `bytes` of the `arrived` ones as taken.
    #[inline]
    fn take(
        &mut self,
        mailbox: &mut Mailbox,
        header: &Header,
        bytes: usize,
        arrived: usize,
    ) -> Result<()> {
        self.incoming = self.incoming.and_then(|room| after(room, bytes));
        if bytes < arrived {
            self.taken += bytes;
            return Ok(());
        }
        self.taken = 0;
        mailbox.pop(self.peer, header)
    }
}

#[inline]
fn after(span: Span, bytes: usize) -> Option<Span> {
    (bytes < span.length).then(|| span.part(bytes..span.length))
}

/// What stays the same through an exchange.
pub(crate) struct Plan {
    /// This rank's position among the legs, which are in the order of the communicator's ranks.
    pub(crate) position: usize,
    /// Reduces all that comes with the rank's own block, where otherwise each is copied.
    pub(crate) arithmetic: Option<Arithmetic>,
    /// Whether the result replaces the very bytes that are being sent.
    pub(crate) overwrites: bool,
    pub(crate) store: Store,
}

pub(crate) struct Exchange {
    header: Header,
    plan: Plan,
    pub(crate) legs: SmallVec<[Leg; 3]>,
    /// What is left of the rank's own block, and where it goes.
    own: Option<(Span, Span)>,
    is_agreed: bool,
    disagrees: bool,
}

impl Exchange {
    /// # Safety
    ///
    /// All spans, those of legs added later too, stay valid while it is driven. Those it writes are
    /// writable and equal or avoid the own block. When reducing, those are as long as it.
    #[inline]
    pub(crate) unsafe fn new(header: Header, plan: Plan, own: Option<(Span, Span)>) -> Self {
        Self { header, plan, legs: SmallVec::new(), own, is_agreed: false, disagrees: false }
    }

    /// Waits for a first packet from every source, and checks that all made the same call.
    #[inline]
    fn agree(&mut self, mailbox: &mut Mailbox) -> Result<bool> {
        let mut is_complete = true;
        for leg in self.legs.iter_mut().filter(|leg| leg.incoming.is_some()) {
            let mut first = mailbox.front(leg.peer, &self.header)?;
            leg.has_called |= first.is_some();
            // A rank whose offer is refused goes on to send its data.
            if first
                .is_some_and(|it| it.header.offer != 0 && it.header.with_offer(0) == self.header)
            {
                mailbox.pop(leg.peer, &self.header)?;
                leg.owes_refusal = !leg.is_told;
                first = mailbox.front(leg.peer, &self.header)?;
            }
            if leg.owes_refusal {
                let refusal = self.header.with_offer(Header::REFUSED);
                leg.owes_refusal = !mailbox.link.send(leg.peer, &refusal, &[])?;
            }
            leg.is_awaited |= first.is_none();
            is_complete &= first.is_some();
            if let Some(other) = first.map(|it| it.header).filter(|it| *it != self.header) {
                if !self.header.is_collective() {
                    return Err(
                        mismatch(vec![(mailbox.rank, self.header), (leg.peer, other)]).into()
                    );
                }
                self.disagrees = true;
            }
        }
        Ok(is_complete && !self.disagrees)
    }

    /// Copies a piece of the own block, in step with the sends so that it is read from the cache.
    #[inline]
    fn copy_own(&mut self) -> bool {
        let Some((from, to)) = self.own else { return false };
        let bytes = if from.start == to.start { to.length } else { COPIED_BYTES.min(to.length) };
        // SAFETY: both spans hold `bytes`, and are equal or apart.
        unsafe { arithmetic::copy(from.start, to.start, bytes, self.plan.store) };
        self.own = after(from, bytes).zip(after(to, bytes));
        true
    }

    #[inline]
    fn copy_arrivals(&mut self, mailbox: &mut Mailbox) -> Result<bool> {
        let mut moved = false;
        for leg in &mut self.legs {
            if let Some(room) = leg.incoming
                && let Some(data) = leg.arrived(mailbox, &self.header, room)?
            {
                // SAFETY: the data fits the room, and lies in a packet that is not yet released.
                unsafe { arithmetic::copy(data.start, room.start, data.length, self.plan.store) };
                leg.take(mailbox, &self.header, data.length, data.length)?;
                moved = true;
            }
        }
        Ok(moved)
    }

    /// Reduces as many bytes as have come from every rank.
    #[inline]
    fn reduce_arrivals(&mut self, mailbox: &mut Mailbox, arithmetic: Arithmetic) -> Result<bool> {
        let Some((own, room)) = self.own else { return Ok(false) };
        let mut sources = SmallVec::<[*const u8; 16]>::new();
        let mut lengths = SmallVec::<[usize; 16]>::new();
        let mut bytes = room.length;
        let mut is_complete = true;
        for leg in self.legs.iter_mut().filter(|leg| leg.incoming.is_some()) {
            if let Some(data) = leg.arrived(mailbox, &self.header, room)? {
                sources.push(data.start);
                lengths.push(data.length);
                bytes = bytes.min(data.length);
            } else {
                is_complete = false;
            }
            if self.plan.overwrites
                && let Some(unsent) = leg.outgoing
            {
                bytes = bytes.min(room.length.saturating_sub(unsent.length));
            }
        }
        if !is_complete || (bytes == 0 && room.length > 0) {
            return Ok(false);
        }
        sources.insert(self.plan.position, own.start);
        // SAFETY: every source and the room hold `bytes` of whole elements, and no packet has been
        // released.
        unsafe { arithmetic.reduce(&sources, room.start, bytes, self.plan.store) };
        for (leg, arrived) in self.legs.iter_mut().filter(|leg| leg.incoming.is_some()).zip(lengths)
        {
            leg.take(mailbox, &self.header, bytes, arrived)?;
        }
        self.own = after(own, bytes).zip(after(room, bytes));
        Ok(true)
    }
}

impl Task for Exchange {
    #[inline]
    fn poll(&mut self, mailbox: &mut Mailbox) -> Result<Progress> {
        let mut moved = false;
        for leg in &mut self.legs {
            leg.is_awaited = false;
            moved |= leg.send(mailbox, &self.header, &self.plan)?;
        }
        if self.plan.arithmetic.is_none() {
            moved |= self.copy_own();
        }
        self.is_agreed = self.is_agreed || self.agree(mailbox)?;
        if self.is_agreed {
            moved |= match self.plan.arithmetic {
                Some(arithmetic) => self.reduce_arrivals(mailbox, arithmetic)?,
                None => self.copy_arrivals(mailbox)?,
            };
        }
        let is_over =
            |leg: &Leg| leg.outgoing.is_none() && leg.incoming.is_none() && leg.loan.is_none();
        Ok(match moved {
            _ if self.own.is_none() && self.legs.iter().all(is_over) => Progress::Done,
            true => Progress::Moved,
            false => Progress::Stuck,
        })
    }

    fn header(&self) -> Option<&Header> {
        Some(&self.header)
    }

    fn receives_from(&self, peer: usize) -> bool {
        self.legs.iter().any(|leg| leg.peer == peer && leg.incoming.is_some())
    }

    fn only_sends(&self) -> bool {
        !self.header.is_collective() && self.legs.iter().all(|leg| leg.incoming.is_none())
    }

    fn disagrees(&self) -> bool {
        self.disagrees
    }

    fn awaited(&self) -> Vec<usize> {
        // Until all have called, those that have are only waiting too. Likewise, one that takes
        // nothing in may only lack another's operand.
        let is_silent = |leg: &Leg| leg.incoming.is_some() && !leg.has_called;
        let grounds: [fn(&Leg) -> bool; 3] =
            [is_silent, |leg| leg.is_awaited, |leg| leg.is_blocked];
        let strongest = grounds.into_iter().find(|ground| self.legs.iter().any(ground));
        let is_to_blame = |leg: &&Leg| strongest.is_some_and(|ground| ground(leg));
        self.legs.iter().filter(is_to_blame).map(|leg| leg.peer).collect()
    }
}
