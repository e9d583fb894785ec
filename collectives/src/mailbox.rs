//! Matches the packets that arrive to the calls that want them.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};

use crate::call::{Channel, Header, Span};
use crate::link::{Link, Packet};
use crate::roll_call::Register;
use crate::streams::Streams;
use crate::{Fault, Operation, Result};

type Kept = (Header, Vec<u8>);

/// The state that the calls of all the rank's communicators and threads take turns at.
pub(crate) struct Mailbox {
    pub(crate) link: Box<dyn Link>,
    pub(crate) streams: Streams,
    pub(crate) register: Register,
    /// The lowest context that none of this rank's communicators has.
    pub(crate) next_context: u32,
    /// What broke the job, once a call of this rank has failed.
    pub(crate) fault: Option<Fault>,
    pub(crate) rank: usize,
    /// Packets that arrived before their call, by sender.
    pub(crate) early: HashMap<(usize, Channel), VecDeque<Kept>>,
}

impl Mailbox {
    pub(crate) fn new(link: Box<dyn Link>, rank: usize) -> Self {
        Self {
            link,
            streams: Streams::default(),
            register: Register::default(),
            next_context: 1,
            fault: None,
            rank,
            early: HashMap::new(),
        }
    }

    /// The oldest packet from `peer` on the channel of `call`.
    #[inline]
    pub(crate) fn front(&mut self, peer: usize, call: &Header) -> Result<Option<Packet>> {
        let kept = self.early.get(&(peer, call.channel())).and_then(VecDeque::front);
        if let Some((header, data)) = kept {
            return Ok(Some(Packet { header: *header, data: Span::of(data) }));
        }
        self.set_aside_until(peer, Some(call))
    }

    /// Discards the packet that [`front`](Self::front) showed.
    #[inline]
    pub(crate) fn pop(&mut self, peer: usize, call: &Header) -> Result<()> {
        if self.early.is_empty() {
            return self.link.release(peer);
        }
        match self.early.entry((peer, call.channel())) {
            Entry::Occupied(mut queue) if queue.get().len() > 1 => {
                drop(queue.get_mut().pop_front())
            }
            Entry::Occupied(queue) => drop(queue.remove()),
            Entry::Vacant(_) => self.link.release(peer)?,
        }
        Ok(())
    }

    /// Keeps a packet for a later call.
    pub(crate) fn keep(&mut self, peer: usize, header: Header, data: &[u8]) -> Result<()> {
        if header.is(Operation::StreamPut) {
            return self.streams.receive(peer, &header, data);
        }
        if !self.register.take(peer, &header, data) {
            let queue = self.early.entry((peer, header.channel())).or_default();
            queue.push_back((header, data.to_vec()));
        }
        Ok(())
    }

    /// Empties the link, so that no sender waits for this rank. It stops at a packet of the call
    /// that `spared` gives for a peer, which that call will take where it lies.
    pub(crate) fn drain(&mut self, spared: impl Fn(usize) -> Option<Header>) -> Result<()> {
        for peer in self.link.senders() {
            self.set_aside_until(peer, spared(peer).as_ref())?;
        }
        Ok(())
    }

    #[inline]
    fn set_aside_until(&mut self, peer: usize, call: Option<&Header>) -> Result<Option<Packet>> {
        while peer != self.rank
            && let Some(packet) = self.link.peek(peer)?
        {
            if call.is_some_and(|call| call.channel() == packet.header.channel()) {
                return Ok(Some(packet));
            }
            // SAFETY: the packet has not been released.
            self.keep(peer, packet.header, unsafe { packet.data.bytes() })?;
            self.link.release(peer)?;
        }
        Ok(None)
    }
}
