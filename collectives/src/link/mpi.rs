//! Packets as MPI messages.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::{Bell, Link, Packet, Patience, wire};
use crate::call::Header;
use crate::mpi::{Handle, Mpi, Status, call};
use crate::{Fault, Result};

const PIECE: usize = 256 << 10;
/// A message starts with its sender and its length, which spares reading MPI's status. One that
/// has nothing more is a farewell.
const ENVELOPE_BYTES: usize = 8;
const ROOM: usize = ENVELOPE_BYTES + Header::BYTES + PIECE;
/// Shorter messages are copied out of the posted buffer, so that a backlog of them stays small.
const COPIED_BYTES: usize = 4096;
const SENDS_IN_FLIGHT: usize = 8;

/// A buffer that MPI may be using.
struct Transfer {
    request: Handle,
    bytes: Vec<u8>,
}

#[derive(Default)]
struct Peer {
    sends: VecDeque<Transfer>,
    packets: VecDeque<Vec<u8>>,
    has_left: bool,
}

pub(crate) struct MpiLink {
    mpi: &'static Mpi,
    communicator: Handle,
    peers: Vec<Peer>,
    receive: Option<Transfer>,
    spare: Vec<Vec<u8>>,
    fault: Option<Fault>,
    timeout: Duration,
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
        let mut link = Self {
            mpi,
            communicator,
            peers,
            receive: None,
            spare: Vec::new(),
            fault: None,
            timeout,
        };
        link.listen(Vec::with_capacity(ROOM)).map(|()| link)
    }

    fn listen(&mut self, mut bytes: Vec<u8>) -> Result<()> {
        let (mpi, mut request) = (self.mpi, 0);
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
                    0,
                    self.communicator,
                    &mut request
                )
            )
        }?;
        self.receive = Some(Transfer { request, bytes });
        Ok(())
    }

    fn post(&mut self, peer: usize, parts: [&[u8]; 2]) -> Result<()> {
        let (mpi, mut request) = (self.mpi, 0);
        let length = ENVELOPE_BYTES + parts[0].len() + parts[1].len();
        let mut bytes = self.spare.pop().unwrap_or_default();
        bytes.clear();
        for part in
            [&(mpi.rank as u32).to_le_bytes(), &(length as u32).to_le_bytes(), parts[0], parts[1]]
        {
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
                    0,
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
        let has_come = self.receive.as_mut().map(|it| it.is_complete(self.mpi)).transpose()?;
        let Some(Transfer { bytes: mut room, .. }) =
            self.receive.take_if(|_| has_come == Some(true))
        else {
            return Ok(false);
        };
        let word = |at: usize| {
            u32::from_le_bytes([room[at], room[at + 1], room[at + 2], room[at + 3]]) as usize
        };
        let (peer, length) = (word(0), word(4));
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
            None if length == ENVELOPE_BYTES => self.peers[peer].has_left = true,
            None => self.peers[peer].packets.push_back(message),
        }
        self.listen(room).map(|()| true)
    }

    fn others(&self) -> impl Iterator<Item = usize> + use<> {
        let rank = self.mpi.rank;
        (0..self.mpi.size).filter(move |&peer| peer != rank)
    }

    /// MPI must not be finalised with messages in flight, so ranks leave together.
    fn close(&mut self) -> Result<bool> {
        self.others().try_for_each(|peer| self.post(peer, [&[], &[]]))?;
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
        let Some(receive) = &mut self.receive else { return Ok(false) };
        // SAFETY: the request is MPI's own.
        unsafe { call!(self.mpi, MPI_Cancel(&mut receive.request)) }?;
        while !receive.is_complete(self.mpi)? {
            std::thread::yield_now();
        }
        Ok(true)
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
        self.post(peer, [&header.encode(), data]).map(|()| true)
    }

    fn unfinished(&mut self, peer: usize) -> Option<u64> {
        (self.reap(peer).ok() != Some(0)).then_some(0)
    }

    fn is_returned(&mut self, peer: usize, _ticket: u64) -> bool {
        // An error here comes again from the next look at the link.
        self.reap(peer).is_ok_and(|left| left == 0) || self.take_in().is_ok_and(|_| false)
    }

    fn peek(&mut self, peer: usize) -> Result<Option<Packet>> {
        while self.peers[peer].packets.is_empty() && self.take_in()? {}
        self.peers[peer]
            .packets
            .front()
            .map(|it| wire::packet(&it[ENVELOPE_BYTES..], peer))
            .transpose()
    }

    fn release(&mut self, peer: usize) -> Result<()> {
        let message = self.peers[peer].packets.pop_front();
        self.recycle(message);
        Ok(())
    }

    fn absence(&mut self, rank: usize) -> Option<Fault> {
        self.peers[rank].has_left.then_some(Fault::Left { rank })
    }

    fn fault(&mut self) -> Option<Fault> {
        self.fault.clone()
    }

    fn announce(&mut self, fault: &Fault) {
        let message = wire::announcement(self.fault.get_or_insert_with(|| fault.clone()));
        if !self.mpi.is_broken.swap(true, Ordering::Relaxed)
            && let Err(error) = self.others().try_for_each(|peer| self.post(peer, [&message, &[]]))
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
