//! Packets as MPI messages.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::{Bell, Link, Packet, Patience, wire};
use crate::call::{Header, Span};
use crate::mpi::{Handle, Mpi, Status, call};
use crate::{Fault, Operation, Result};

const PIECE: usize = 256 << 10;
/// A message starts with its kind, its sender and its length, which spares reading MPI's status.
const ENVELOPE_BYTES: usize = 8;
const ROOM: usize = ENVELOPE_BYTES + Header::BYTES + PIECE;
/// Shorter messages are copied out of the posted buffer, so that a backlog of them stays small.
const COPIED_BYTES: usize = 4096;
const SENDS_IN_FLIGHT: usize = 8;

const PACKET_TAG: c_int = 0;
const LOAN_TAG: c_int = 1;

/// The kinds of message. A loan is a header and the data's length; a request asks for that data.
const PACKET: u8 = 0;
const LOAN: u8 = 1;
const REQUEST: u8 = 2;
const FAREWELL: u8 = 3;

/// A buffer that MPI may be using.
struct Transfer {
    request: Handle,
    bytes: Vec<u8>,
}

#[derive(Default)]
struct Peer {
    sends: VecDeque<Transfer>,
    packets: VecDeque<Vec<u8>>,
    /// Data that the peer has yet to ask for, and how many it has.
    loans: VecDeque<Span>,
    returned: u64,
    has_left: bool,
}

// SAFETY: a loan's data stays put until it is sent, or a fault cancels it.
unsafe impl Send for Peer {}

pub(crate) struct MpiLink {
    mpi: &'static Mpi,
    communicator: Handle,
    peers: Vec<Peer>,
    receive: Option<Transfer>,
    /// The buffer of the next receive, which is posted only once the last one has been dealt with.
    room: Vec<u8>,
    spare: Vec<Vec<u8>>,
    fault: Option<Fault>,
    timeout: Duration,
    is_reserved: bool,
}

impl Transfer {
    fn is_complete(&mut self, mpi: &Mpi) -> Result<bool> {
        let mut flag = 0;
        // SAFETY: the request is MPI's own, and its buffer is alive.
        unsafe { call!(mpi, MPI_Test(&mut self.request, &mut flag, &mut Status::default())) }?;
        Ok(flag != 0)
    }
}

impl MpiLink {
    pub(crate) fn new(mpi: &'static Mpi, timeout: Duration) -> Result<Self> {
        let peers = (0..mpi.size).map(|_| Peer::default()).collect();
        let communicator = mpi.private_world()?;
        Ok(Self {
            mpi,
            communicator,
            peers,
            receive: None,
            room: Vec::new(),
            spare: Vec::new(),
            fault: None,
            timeout,
            is_reserved: false,
        })
    }

    fn listen(&mut self) -> Result<()> {
        let (mpi, mut request, mut bytes) = (self.mpi, 0, std::mem::take(&mut self.room));
        bytes.resize(ROOM, 0);
        // SAFETY: the buffer has that room, and is kept until the request completes.
        unsafe {
            call!(
                mpi,
                MPI_Irecv(
                    bytes.as_mut_ptr(),
                    ROOM as c_int,
                    mpi.byte,
                    mpi.any_source,
                    PACKET_TAG,
                    self.communicator,
                    &mut request
                )
            )
        }?;
        self.receive = Some(Transfer { request, bytes });
        Ok(())
    }

    fn post(&mut self, peer: usize, kind: u8, parts: [&[u8]; 2]) -> Result<()> {
        let (mpi, mut request) = (self.mpi, 0);
        let length = ENVELOPE_BYTES + parts[0].len() + parts[1].len();
        let mut bytes = self.spare.pop().unwrap_or_default();
        bytes.clear();
        for part in [
            &((mpi.rank as u32) << 8 | u32::from(kind)).to_le_bytes(),
            &(length as u32).to_le_bytes(),
            parts[0],
            parts[1],
        ] {
            bytes.extend_from_slice(part);
        }
        // SAFETY: the buffer is kept until the request completes.
        unsafe {
            call!(
                mpi,
                MPI_Isend(
                    bytes.as_mut_ptr(),
                    length as c_int,
                    mpi.byte,
                    peer as c_int,
                    PACKET_TAG,
                    self.communicator,
                    &mut request
                )
            )
        }?;
        self.peers[peer].sends.push_back(Transfer { request, bytes });
        Ok(())
    }

    fn recycle(&mut self, bytes: Option<Vec<u8>>) {
        if self.spare.len() < 2 * SENDS_IN_FLIGHT {
            self.spare.extend(bytes);
        }
    }

    /// Forgets the sends that have completed, and says how many have not.
    fn reap(&mut self, peer: usize) -> Result<usize> {
        while let Some(oldest) = self.peers[peer].sends.front_mut()
            && oldest.is_complete(self.mpi)?
        {
            let done = self.peers[peer].sends.pop_front();
            self.recycle(done.map(|it| it.bytes));
        }
        Ok(self.peers[peer].sends.len())
    }

    /// Takes in one message, if one has come.
    fn take_in(&mut self) -> Result<bool> {
        if self.receive.is_none() {
            self.listen()?;
        }
        let has_come = self.receive.as_mut().map(|it| it.is_complete(self.mpi)).transpose()?;
        let Some(Transfer { bytes: mut room, .. }) =
            self.receive.take_if(|_| has_come == Some(true))
        else {
            return Ok(false);
        };
        let word = |at: usize| {
            u32::from_le_bytes([room[at], room[at + 1], room[at + 2], room[at + 3]]) as usize
        };
        let (peer, length) = (word(0) >> 8, word(4));
        if peer >= self.peers.len() || !(ENVELOPE_BYTES..=ROOM).contains(&length) {
            return Err(Fault::malformed(peer).into());
        }
        let mut message = self.spare.pop().unwrap_or_default();
        if length <= COPIED_BYTES {
            message.clear();
            message.extend_from_slice(&room[..length]);
        } else {
            std::mem::swap(&mut message, &mut room);
            message.truncate(length);
        }
        match wire::fault_in(&message[ENVELOPE_BYTES..], peer) {
            Some(fault) => drop(self.fault.get_or_insert(fault)),
            None if message[0] == FAREWELL => self.peers[peer].has_left = true,
            None if message[0] == REQUEST => self.hand_over(peer)?,
            None => self.peers[peer].packets.push_back(message),
        }
        self.room = room;
        Ok(true)
    }

    /// Sends the oldest loan, for which the peer has posted a receive.
    fn hand_over(&mut self, peer: usize) -> Result<()> {
        let (mpi, Some(data)) = (self.mpi, self.peers[peer].loans.pop_front()) else {
            return Ok(());
        };
        self.peers[peer].returned += 1;
        // SAFETY: the lender's call lasts until the loan is returned or cancelled.
        unsafe {
            call!(
                mpi,
                MPI_Send(
                    data.start,
                    data.length as c_int,
                    mpi.byte,
                    peer as c_int,
                    LOAN_TAG,
                    self.communicator
                )
            )
        }
    }

    /// Ends a receive, after which MPI no longer uses its buffer.
    fn cancel(mpi: &Mpi, receive: &mut Transfer) -> Result<()> {
        // SAFETY: the request is MPI's own.
        unsafe { call!(mpi, MPI_Cancel(&mut receive.request)) }?;
        while !receive.is_complete(mpi)? {
            std::thread::yield_now();
        }
        Ok(())
    }

    fn await_loan(&mut self, peer: usize, receive: &mut Transfer) -> Result<()> {
        self.post(peer, REQUEST, [&[], &[]])?;
        let start = Instant::now();
        while !receive.is_complete(self.mpi)? {
            self.take_in()?;
            if let Some(fault) = &self.fault {
                return Err(fault.clone().into());
            }
            if start.elapsed() > self.timeout {
                let (call, seconds) = (Operation::Send.to_string(), self.timeout.as_secs_f64());
                return Err(Fault::Timeout { ranks: vec![peer], call, seconds }.into());
            }
        }
        Ok(())
    }

    fn others(&self) -> impl Iterator<Item = usize> + use<> {
        let rank = self.mpi.rank;
        (0..self.mpi.size).filter(move |&peer| peer != rank)
    }

    /// MPI must not be finalised with messages in flight, so ranks leave together.
    fn close(&mut self) -> Result<bool> {
        self.others().try_for_each(|peer| self.post(peer, FAREWELL, [&[], &[]]))?;
        let start = Instant::now();
        for peer in self.others() {
            while self.reap(peer)? > 0 || !self.peers[peer].has_left {
                if self.fault.is_some() || start.elapsed() > self.timeout {
                    return Ok(false);
                }
                if !self.take_in()? {
                    std::thread::sleep(Duration::from_micros(200));
                }
            }
        }
        let Some(receive) = &mut self.receive else { return Ok(true) };
        Self::cancel(self.mpi, receive).map(|()| true)
    }
}

impl Drop for MpiLink {
    fn drop(&mut self) {
        if !matches!(self.close(), Ok(true)) {
            self.mpi.is_broken.store(true, Ordering::Relaxed);
            // MPI may still use these buffers.
            std::mem::forget((self.receive.take(), std::mem::take(&mut self.peers)));
        }
    }
}

impl Link for MpiLink {
    fn piece(&self) -> usize {
        PIECE
    }

    fn send(&mut self, peer: usize, header: &Header, data: &[u8]) -> Result<bool> {
        if self.peers[peer].sends.len() >= SENDS_IN_FLIGHT && self.reap(peer)? >= SENDS_IN_FLIGHT {
            return self.take_in().map(|_| false);
        }
        self.post(peer, PACKET, [&header.encode(), data]).map(|()| true)
    }

    /// The data goes straight between the callers' buffers, once its receiver asks for it.
    fn lend(&mut self, peer: usize, header: &Header, data: Span) -> Option<u64> {
        let length = c_int::try_from(data.length)
            .ok()
            .filter(|_| !self.is_reserved && header.is(Operation::Send))?;
        self.post(peer, LOAN, [&header.encode(), &length.to_le_bytes()]).ok()?;
        let peer = &mut self.peers[peer];
        peer.loans.push_back(data);
        Some(peer.returned + peer.loans.len() as u64)
    }

    fn unfinished(&mut self, peer: usize) -> Option<u64> {
        (self.reap(peer).ok() != Some(0)).then_some(0)
    }

    fn is_returned(&mut self, peer: usize, ticket: u64) -> bool {
        // An error here comes again from the next look at the link.
        self.reap(peer).is_ok_and(|left| left == 0 && self.peers[peer].returned >= ticket)
            || self.take_in().is_ok_and(|_| false)
    }

    fn peek(&mut self, peer: usize) -> Result<Option<Packet>> {
        while self.peers[peer].packets.is_empty() && self.take_in()? {}
        let Some(message) = self.peers[peer].packets.front() else { return Ok(None) };
        let mut packet = wire::packet(&message[ENVELOPE_BYTES..], peer)?;
        if message[0] == LOAN
            && let Some(length) = message.last_chunk()
        {
            packet.data =
                Span { start: std::ptr::null_mut(), length: u32::from_le_bytes(*length) as usize };
        }
        Ok(Some(packet))
    }

    unsafe fn fetch(&mut self, peer: usize, room: *mut u8) -> Result<()> {
        let (mpi, length) = (self.mpi, self.peek(peer)?.map_or(0, |it| it.data.length) as c_int);
        let mut receive = Transfer { request: 0, bytes: Vec::new() };
        // SAFETY: the caller vouches for the room, and the receive ends before this returns.
        unsafe {
            call!(
                mpi,
                MPI_Irecv(
                    room,
                    length,
                    mpi.byte,
                    peer as c_int,
                    LOAN_TAG,
                    self.communicator,
                    &mut receive.request
                )
            )
        }?;
        self.await_loan(peer, &mut receive)
            .or_else(|error| Self::cancel(mpi, &mut receive).and(Err(error)))
    }

    fn release(&mut self, peer: usize) -> Result<()> {
        let message = self.peers[peer].packets.pop_front();
        self.recycle(message);
        Ok(())
    }

    fn reserve(&mut self, is_reserved: bool) -> bool {
        self.is_reserved = is_reserved && self.peers.iter().all(|peer| peer.loans.is_empty());
        self.is_reserved
    }

    fn absence(&mut self, rank: usize) -> Option<Fault> {
        self.peers[rank].has_left.then_some(Fault::Left { rank })
    }

    fn fault(&mut self) -> Option<Fault> {
        self.fault.clone()
    }

    fn announce(&mut self, fault: &Fault) {
        self.peers.iter_mut().for_each(|peer| peer.loans.clear());
        let message = wire::announcement(self.fault.get_or_insert_with(|| fault.clone()));
        if !self.mpi.is_broken.swap(true, Ordering::Relaxed)
            && let Err(error) =
                self.others().try_for_each(|peer| self.post(peer, PACKET, [&message, &[]]))
        {
            tracing::warn!(%error, "cannot tell the other ranks of a fault");
        }
    }

    fn bell(&self) -> Arc<dyn Bell> {
        Arc::new(Polling)
    }
}

/// MPI moves only while it is polled, and wakes nobody.
struct Polling;

impl Bell for Polling {
    fn patience(&self) -> Patience {
        Patience { spins: 200, yielding: Duration::from_millis(20) }
    }

    fn arm(&self) -> u32 {
        0
    }

    fn sleep(&self, _armed: u32, _limit: Duration) {
        std::thread::sleep(Duration::from_micros(200));
    }

    fn ring(&self) {}
}
