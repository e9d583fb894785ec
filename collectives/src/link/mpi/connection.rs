//! The packets to and from one rank. Each rank has receives of its own, so that one which stops
//! halfway through a message holds up no other's.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::ops::Range;

use super::abbreviation::{Recent, SPELLED_OUT};
use crate::call::{Header, Span};
use crate::link::Packet;
use crate::mpi::{Channel, Message, Transfer};
use crate::{Error, Fault, Result};

/// The tag of a rank's last message.
const FAREWELL: c_int = 32_767;
/// A packet that is spelled out starts with its header, and its data's length as a `u64`.
const ENVELOPE_BYTES: usize = Header::BYTES + 8;

const SENDS_IN_FLIGHT: usize = 8;

/// How data is cut. Pieces are copied at both ends, so those in flight should fit in the cache.
#[derive(Clone, Copy)]
pub(super) struct Sizes {
    pub(super) piece: usize,
    /// How many whole pieces may be on their way.
    pub(super) window: usize,
    /// The most that MPI sends without waiting for its receiver.
    pub(super) eager: usize,
}

pub(super) struct Connection {
    channel: Channel,
    peer: usize,
    sizes: Sizes,
    sends: VecDeque<Transfer>,
    completed_sends: u64,
    spare: Vec<Vec<u8>>,
    receives: VecDeque<Transfer>,
    /// How many receives are kept posted: one, until the peer sends a whole piece.
    depth: usize,
    /// The packets that have arrived: a header, and where in a buffer the data lies.
    packets: VecDeque<(Header, Range<usize>, Vec<u8>)>,
    /// The room of the last one, until it is posted again.
    room: Vec<u8>,
    sent: Recent,
    received: Recent,
    /// Whether anything has come, so that a farewell will too.
    has_heard: bool,
    /// Why nothing more will come.
    pub(super) absence: Option<Fault>,
}

impl Connection {
    pub(super) fn new(channel: Channel, peer: usize, sizes: Sizes) -> Self {
        let (sends, completed_sends, spare, receives, room, packets, sent, received, absence) =
            Default::default();
        Self {
            channel,
            peer,
            sizes,
            sends,
            completed_sends,
            spare,
            receives,
            depth: 1,
            packets,
            room,
            sent,
            received,
            has_heard: false,
            absence,
        }
    }

    /// Blames the peer for an error of MPI's, as it is the only other party.
    #[cold]
    fn lose(&mut self, error: Error) -> Error {
        self.sends.clear();
        self.receives.clear();
        let reason = format!("MPI lost its connection ({error})");
        self.absence.insert(Fault::Failed { rank: self.peer, reason }).clone().into()
    }

    #[inline]
    fn post(&mut self, tag: c_int, parts: &[&[u8]]) -> Result<()> {
        let mut bytes = self.spare.pop().unwrap_or_default();
        bytes.clear();
        parts.iter().for_each(|part| bytes.extend_from_slice(part));
        let transfer = self.channel.send(bytes, self.peer, tag).map_err(|it| self.lose(it))?;
        self.sends.push_back(transfer);
        Ok(())
    }

    /// Copies a packet towards the peer, unless too many are on their way.
    #[inline]
    pub(super) fn send(&mut self, header: &Header, data: &[u8]) -> Result<bool> {
        let is_whole = data.len() == self.sizes.piece;
        let most = if is_whole { self.sizes.window } else { SENDS_IN_FLIGHT };
        // A buffer that has just come back is still in the cache.
        if (is_whole || self.sends.len() >= most) && self.reap()? >= most {
            return Ok(false);
        }
        match self.sent.abbreviate(header, data.len()) {
            SPELLED_OUT => {
                let length = (data.len() as u64).to_le_bytes();
                self.post(SPELLED_OUT, &[&header.encode(), &length, data])?;
            }
            tag => self.post(tag, &[data])?,
        }
        Ok(true)
    }

    /// Forgets the sends that have completed, and says how many have not.
    #[inline]
    pub(super) fn reap(&mut self) -> Result<usize> {
        while let Some(oldest) = self.sends.front_mut()
            && let Some(done) = oldest.finish(self.channel.mpi).map_err(|it| self.lose(it))?
        {
            self.sends.pop_front();
            self.completed_sends += 1;
            self.spare.push(done.bytes);
        }
        Ok(self.sends.len())
    }

    /// Stands for all that has been sent so far.
    pub(super) fn ticket(&self) -> u64 {
        self.completed_sends + self.sends.len() as u64
    }

    pub(super) fn is_lost(&self) -> bool {
        matches!(self.absence, Some(Fault::Failed { .. }))
    }

    pub(super) fn has_sent(&mut self, ticket: u64) -> bool {
        !self.is_lost() && self.reap().is_ok() && self.completed_sends >= ticket
    }

    /// Posts the receives that are missing, unless a packet still has its room.
    #[inline]
    pub(super) fn listen(&mut self) -> Result<()> {
        if self.packets.is_empty() { self.post_receives() } else { Ok(()) }
    }

    #[inline]
    fn post_receives(&mut self) -> Result<()> {
        while self.receives.len() < self.depth && self.absence.is_none() {
            let mut room = std::mem::take(&mut self.room);
            if room.len() < ENVELOPE_BYTES + self.sizes.piece {
                room = vec![0; ENVELOPE_BYTES + self.sizes.piece];
            }
            let receive =
                self.channel.receive(room, Some(self.peer)).map_err(|it| self.lose(it))?;
            self.receives.push_back(receive);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn peek(&mut self) -> Result<Option<Packet>> {
        if self.packets.is_empty() {
            self.receive()?;
        }
        let show = |(header, data, bytes): &(Header, Range<usize>, Vec<u8>)| Packet {
            header: *header,
            data: Span::of(bytes).part(data.clone()),
        };
        Ok(self.packets.front().map(show))
    }

    /// Takes in the next message if it has come, and gives the length of its data.
    #[inline]
    pub(super) fn receive(&mut self) -> Result<Option<usize>> {
        self.post_receives()?;
        let Some(next) = self.receives.front_mut() else { return Ok(None) };
        let Some(message) = next.finish(self.channel.mpi).map_err(|it| self.lose(it))? else {
            return Ok(None);
        };
        self.receives.pop_front();
        self.has_heard = true;
        Ok(Some(self.take_in(message).ok_or_else(|| Fault::malformed(self.peer))?))
    }

    #[inline]
    fn take_in(&mut self, Message { tag, bytes, .. }: Message) -> Option<usize> {
        let (start, (header, length)) = match tag {
            FAREWELL => {
                self.absence = Some(Fault::Left { rank: self.peer });
                return Some(0);
            }
            SPELLED_OUT => {
                let (header, rest) = Header::decode(&bytes)?;
                let length = u64::from_le_bytes(*rest.first_chunk()?).try_into().ok()?;
                self.received.abbreviate(&header, length);
                (ENVELOPE_BYTES, (header, length))
            }
            _ => (0, self.received.expand(tag)?),
        };
        if length == self.sizes.piece {
            self.depth = self.sizes.window;
        }
        let data = bytes.get(start..)?.get(..length)?;
        // A backlog is copied out, so that each short message does not hold a whole room.
        if self.packets.is_empty() {
            self.packets.push_back((header, start..start + length, bytes));
        } else {
            self.packets.push_back((header, 0..length, data.to_vec()));
            self.room = bytes;
        }
        Some(length)
    }

    #[inline]
    pub(super) fn release(&mut self) {
        if let Some((.., bytes)) = self.packets.pop_front()
            && bytes.len() > self.room.len()
        {
            self.room = bytes;
        }
    }

    /// Tells a peer that has been sent anything that nothing more will come.
    pub(super) fn say_farewell(&mut self) -> Result<()> {
        if self.ticket() > 0 { self.post(FAREWELL, &[]) } else { Ok(()) }
    }

    /// Discards what arrives, and says whether each end that has spoken has said farewell.
    pub(super) fn close(&mut self) -> Result<bool> {
        while self.peek()?.is_some() {
            self.release();
        }
        let is_sending = self.reap()? > 0;
        match &self.absence {
            None if self.has_heard || is_sending => return Ok(false),
            None | Some(Fault::Left { .. }) => {}
            Some(fault) => return Err(fault.clone().into()),
        }
        self.depth = 0;
        self.receives.drain(..).try_for_each(|receive| receive.cancel(self.channel.mpi))?;
        Ok(!is_sending)
    }
}
