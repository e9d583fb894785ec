//! Packets as MPI messages. No call here blocks inside MPI, so every wait has a deadline.

mod abbreviation;
mod join;

use std::collections::VecDeque;
use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use self::abbreviation::{Recent, SPELLED_OUT};
pub(crate) use self::join::join;
use super::{Bell, Link, Packet, Patience, wire};
use crate::call::{Header, Span};
use crate::mpi::{GRACE, Handle, Mpi, Request, poll_for};
use crate::{Fault, Operation, Result};

/// How data is cut, to stay below the size at which MPI waits for its receiver.
#[derive(Clone, Copy)]
struct Sizes {
    piece: usize,
    /// Less is copied, which costs less than announcing a loan and waiting for it.
    fewest_lent: usize,
}

const OPEN_MPI_IN_A_HOST: Sizes = Sizes { piece: 3968, fewest_lent: 32 << 10 };
const MPICH_IN_A_HOST: Sizes = Sizes { piece: 7936, fewest_lent: 32 << 10 };
const ACROSS_HOSTS: Sizes = Sizes { piece: 48 << 10, fewest_lent: 256 << 10 };
/// The most in one loan, as MPI counts in an `int`.
const WHOLE_LOAN: usize = 1 << 30;
/// The most in one loan of operands, which the receiver combines while they are in its cache.
const OPERAND_LOAN: usize = 1 << 20;
/// A message that is spelled out starts with its kind and its length, as two `u32`s.
const ENVELOPE_BYTES: usize = 8;
const ROOM: usize = ENVELOPE_BYTES + Header::BYTES + ACROSS_HOSTS.piece;
const SENDS_IN_FLIGHT: usize = 8;

/// The kinds of message. A loan is a header and a length; its data has a communicator of its own.
const PACKET: u32 = 0;
const LOAN: u32 = 1;
const FAREWELL: u32 = 2;

struct Arrival {
    header: Header,
    length: usize,
    /// Ends with the data, unless that is a loan which has yet to be fetched.
    bytes: Option<Vec<u8>>,
}

/// A request, with the buffer that MPI may be using unless that is the caller's.
struct Transfer {
    request: Request,
    bytes: Vec<u8>,
}

#[derive(Default)]
struct Peer {
    sends: VecDeque<Transfer>,
    completed_sends: u64,
    packets: VecDeque<Arrival>,
    sent: Recent,
    received: Recent,
    has_left: bool,
}

impl Peer {
    /// The value of `completed_sends` once all the present ones have.
    fn ticket(&self) -> u64 {
        self.completed_sends + self.sends.len() as u64
    }
}

pub(crate) struct MpiLink {
    mpi: &'static Mpi,
    communicator: Handle,
    loans: Handle,
    sizes: Sizes,
    peers: Vec<Peer>,
    receive: Option<Request>,
    /// The buffer of that receive, which is posted only once the last one has been dealt with.
    room: Vec<u8>,
    spare: Vec<Vec<u8>>,
    fault: Option<Fault>,
    has_announced: bool,
    timeout: Duration,
    bell: Arc<Polling>,
}

impl MpiLink {
    pub(crate) fn new(mpi: &'static Mpi, is_on_one_host: bool, timeout: Duration) -> Result<Self> {
        Ok(Self {
            mpi,
            communicator: mpi.private_world()?,
            loans: mpi.private_world()?,
            sizes: match (is_on_one_host, mpi.is_open_mpi) {
                (true, true) => OPEN_MPI_IN_A_HOST,
                (true, false) => MPICH_IN_A_HOST,
                (false, _) => ACROSS_HOSTS,
            },
            peers: (0..mpi.size).map(|_| Peer::default()).collect(),
            receive: None,
            room: Vec::new(),
            spare: Vec::new(),
            fault: None,
            has_announced: false,
            timeout,
            bell: Arc::default(),
        })
    }

    fn buffer(&mut self) -> Vec<u8> {
        self.spare.pop().unwrap_or_default()
    }

    fn recycle(&mut self, mut bytes: Vec<u8>) {
        if self.spare.len() < 2 * SENDS_IN_FLIGHT && bytes.capacity() > 0 {
            bytes.clear();
            self.spare.push(bytes);
        }
    }

    #[inline]
    fn post(&mut self, peer: usize, tag: c_int, parts: &[&[u8]]) -> Result<()> {
        let mut bytes = self.buffer();
        parts.iter().for_each(|part| bytes.extend_from_slice(part));
        // SAFETY: the buffer is kept until the request completes.
        let request =
            unsafe { self.mpi.start_send(Span::of(&bytes), peer, tag, self.communicator) }?;
        self.peers[peer].sends.push_back(Transfer { request, bytes });
        Ok(())
    }

    fn spell_out(&mut self, peer: usize, kind: u32, head: &[u8], data: &[u8]) -> Result<()> {
        let envelope =
            [kind, (ENVELOPE_BYTES + head.len() + data.len()) as u32].map(u32::to_le_bytes);
        self.post(peer, SPELLED_OUT, &[envelope.as_flattened(), head, data])
    }

    /// Forgets the sends that have completed, and says how many have not.
    fn reap(&mut self, peer: usize) -> Result<usize> {
        while let Some(oldest) = self.peers[peer].sends.front_mut()
            && self.mpi.is_complete(&mut oldest.request)?
            && let Some(done) = self.peers[peer].sends.pop_front()
        {
            self.peers[peer].completed_sends += 1;
            self.recycle(done.bytes);
        }
        Ok(self.peers[peer].sends.len())
    }

    /// Posts the receive for the next message, unless it is posted.
    #[inline]
    fn listen(&mut self) -> Result<&mut Request> {
        let request = match self.receive.take() {
            Some(request) => request,
            None => {
                self.room.clear();
                self.room.reserve_exact(ROOM);
                self.room.resize(ENVELOPE_BYTES, 0);
                let room = Span { start: self.room.as_mut_ptr(), length: ROOM };
                // SAFETY: the buffer has that room, and is left alone until the request completes.
                unsafe { self.mpi.start_receive(room, None, self.communicator) }?
            }
        };
        Ok(self.receive.insert(request))
    }

    /// Takes in one message, if one has come.
    #[inline]
    fn take_in(&mut self) -> Result<bool> {
        let mpi = self.mpi;
        let Some((peer, tag)) = mpi.test(self.listen()?)? else { return Ok(false) };
        self.receive = None;
        let peer = peer as usize;
        if tag == SPELLED_OUT {
            return self.read_out(peer).map(|()| true);
        }
        let known = self.peers[peer].received.expand(tag);
        let (header, length) = known.ok_or_else(|| Fault::malformed(peer))?;
        let bytes = Some(self.take_room(peer, length));
        self.peers[peer].packets.push_back(Arrival { header, length, bytes });
        Ok(true)
    }

    /// The message of `length` bytes that has just been received.
    #[inline]
    fn take_room(&mut self, peer: usize, length: usize) -> Vec<u8> {
        // SAFETY: only `post` sends on this communicator, so MPI wrote as many bytes as it said.
        unsafe { self.room.set_len(length.min(ROOM)) };
        let mut message = self.buffer();
        // A backlog is copied out, so that each short message does not hold a whole buffer.
        if self.peers[peer].packets.is_empty() {
            std::mem::swap(&mut message, &mut self.room);
        } else {
            message.extend_from_slice(&self.room);
        }
        message
    }

    /// Deals with a message that is spelled out.
    fn read_out(&mut self, peer: usize) -> Result<()> {
        let [kind, length] = bytemuck::pod_read_unaligned::<[u32; 2]>(&self.room).map(u32::from_le);
        let message = self.take_room(peer, (length as usize).max(ENVELOPE_BYTES));
        let (body, sender) = (&message[ENVELOPE_BYTES..], &mut self.peers[peer]);
        if let Some(fault) = wire::fault_in(body, peer) {
            self.fault.get_or_insert(fault);
        } else if kind == FAREWELL {
            sender.has_left = true;
        } else if kind == LOAN {
            let header = wire::packet(body, peer)?.header;
            let length = body.last_chunk().map_or(0, |it| u32::from_le_bytes(*it) as usize);
            sender.packets.push_back(Arrival { header, length, bytes: None });
        } else {
            let Packet { header, data: Span { length, .. } } = wire::packet(body, peer)?;
            sender.received.abbreviate(&header, length);
            sender.packets.push_back(Arrival { header, length, bytes: Some(message) });
            return Ok(());
        }
        self.recycle(message);
        Ok(())
    }

    /// Fails if a rank has announced a fault, after which what it lent may have changed.
    fn check_loans(&mut self) -> Result<()> {
        while self.take_in()? {}
        self.fault.clone().map_or(Ok(()), |fault| Err(fault.into()))
    }

    /// Receives the loan at the front into `room`. `stranded` is called if, after an error, MPI
    /// may still write there.
    ///
    /// # Safety
    ///
    /// `room` is writable for the loan's length, and for ever once `stranded` has returned.
    unsafe fn borrow(
        &mut self,
        peer: usize,
        room: *mut u8,
        stranded: impl FnOnce(&mut Self, &crate::Error),
    ) -> Result<()> {
        let Packet { header, data } = self.peek(peer)?.ok_or_else(|| Fault::malformed(peer))?;
        self.check_loans()?;
        let (mpi, timeout, room) = (self.mpi, self.timeout, Span { start: room, ..data });
        // SAFETY: as the caller promises.
        let mut request = unsafe { mpi.start_receive(room, Some(peer), self.loans) }?;
        let outcome = poll_for(timeout, || {
            let is_complete = mpi.is_complete(&mut request)?;
            self.check_loans().map(|()| is_complete)
        });
        let error = match outcome {
            Ok(true) => return Ok(()),
            Ok(false) => {
                let (call, seconds) = (header.to_string(), timeout.as_secs_f64());
                Fault::Timeout { ranks: vec![peer], call, seconds }.into()
            }
            Err(error) => error,
        };
        if !mpi.cancel(&mut request) {
            stranded(self, &error);
        }
        Err(error)
    }

    fn others(&self) -> impl Iterator<Item = usize> + use<> {
        let rank = self.mpi.rank;
        (0..self.mpi.size).filter(move |&peer| peer != rank)
    }

    fn tell_all(&mut self, message: &[u8]) -> Result<()> {
        self.others().try_for_each(|peer| self.spell_out(peer, PACKET, message, &[]))?;
        // They move only while MPI is polled, and this rank will not do that again.
        let mpi = self.mpi;
        poll_for(GRACE, || {
            let mut last = self.peers.iter_mut().filter_map(|peer| peer.sends.back_mut());
            last.try_fold(true, |all, send| Ok(mpi.is_complete(&mut send.request)? && all))
        })
        .map(drop)
    }

    /// MPI must not be finalised with messages in flight, so ranks leave together.
    fn close(&mut self) -> Result<bool> {
        self.others().try_for_each(|peer| self.spell_out(peer, FAREWELL, &[], &[]))?;
        let have_left = poll_for(self.timeout, || {
            self.check_loans()?;
            for peer in self.others() {
                if self.reap(peer)? > 0 || !self.peers[peer].has_left {
                    std::thread::sleep(Duration::from_micros(200));
                    return Ok(false);
                }
            }
            Ok(true)
        })?;
        Ok(have_left && self.receive.as_mut().is_none_or(|request| self.mpi.cancel(request)))
    }
}

impl Drop for MpiLink {
    fn drop(&mut self) {
        let is_closed = if self.fault.is_none() { self.close().ok() } else { None };
        // A rank that is only slow to leave is waited for when MPI is finalised. Without that,
        // `mpirun` would kill it at its work.
        self.mpi.is_broken.fetch_or(is_closed.is_none(), Ordering::Relaxed);
        if is_closed != Some(true) {
            // MPI may still use these buffers.
            std::mem::forget((std::mem::take(&mut self.room), std::mem::take(&mut self.peers)));
        }
    }
}

impl Link for MpiLink {
    fn piece(&self) -> usize {
        self.sizes.piece
    }

    fn send(&mut self, peer: usize, header: &Header, data: &[u8]) -> Result<bool> {
        if self.peers[peer].sends.len() >= SENDS_IN_FLIGHT && self.reap(peer)? >= SENDS_IN_FLIGHT {
            return self.take_in().map(|_| false);
        }
        match self.peers[peer].sent.abbreviate(header, data.len()) {
            SPELLED_OUT => self.spell_out(peer, PACKET, &header.encode(), data)?,
            tag => self.post(peer, tag, &[data])?,
        }
        Ok(true)
    }

    fn lend(&mut self, peer: usize, header: &Header, data: Span) -> Result<Option<u64>> {
        if data.length < self.sizes.fewest_lent || header.is(Operation::StreamPut) {
            return Ok(None);
        }
        let step = if header.reduces() { OPERAND_LOAN } else { WHOLE_LOAN };
        for start in (0..data.length).step_by(step) {
            let part = data.part(start..start + step);
            self.spell_out(peer, LOAN, &header.encode(), &(part.length as u32).to_le_bytes())?;
            // SAFETY: the lender's call lasts until the loan is returned or a fault is announced.
            // After that this link polls MPI no more, and no rank starts to receive a loan.
            let request = unsafe { self.mpi.start_send(part, peer, 0, self.loans) }?;
            self.peers[peer].sends.push_back(Transfer { request, bytes: Vec::new() });
        }
        Ok(Some(self.peers[peer].ticket()))
    }

    fn unfinished(&mut self, peer: usize) -> Option<u64> {
        // Listening first spares MPI setting aside what arrives meanwhile.
        let left = self.listen().map(drop).and_then(|()| self.reap(peer));
        (left.ok() != Some(0)).then(|| self.peers[peer].ticket())
    }

    fn is_returned(&mut self, peer: usize, ticket: u64) -> bool {
        // An error here comes again from the next look at the link.
        let is_returned = self.reap(peer).is_ok() && self.peers[peer].completed_sends >= ticket;
        self.bell.is_sending.store(!is_returned, Ordering::Relaxed);
        is_returned
    }

    fn peek(&mut self, peer: usize) -> Result<Option<Packet>> {
        while self.peers[peer].packets.is_empty() && self.take_in()? {}
        Ok(self.peers[peer].packets.front().map(|&Arrival { header, length, ref bytes }| {
            let data = match bytes {
                Some(bytes) => Span::of(&bytes[bytes.len() - length..]),
                None => Span { start: std::ptr::null_mut(), length },
            };
            Packet { header, data }
        }))
    }

    unsafe fn fetch(&mut self, peer: usize, room: *mut u8) -> Result<()> {
        // SAFETY: the caller vouches for the room until this returns, which it does not if stranded.
        unsafe {
            self.borrow(peer, room, |link, error| {
                link.announce(&error.fault(link.mpi.rank));
                link.mpi.end_process(error)
            })
        }
    }

    fn fetch_aside(&mut self, peer: usize) -> Result<Span> {
        let Packet { header, data } = self.peek(peer)?.ok_or_else(|| Fault::malformed(peer))?;
        let mut message = self.buffer();
        message.reserve_exact(data.length);
        let room = Span { start: message.as_mut_ptr(), ..data };
        // SAFETY: the buffer has that room and is leaked if stranded. Otherwise MPI has filled it.
        unsafe {
            self.borrow(peer, room.start, |_, _| std::mem::forget(std::mem::take(&mut message)))?;
            message.set_len(data.length);
        }
        self.peers[peer].packets[0] = Arrival { header, length: data.length, bytes: Some(message) };
        Ok(room)
    }

    fn release(&mut self, peer: usize) -> Result<()> {
        let arrival = self.peers[peer].packets.pop_front();
        self.recycle(arrival.and_then(|it| it.bytes).unwrap_or_default());
        Ok(())
    }

    fn set_timeout(&mut self, timeout: Duration) {
        self.timeout = timeout;
    }

    fn absence(&mut self, rank: usize) -> Option<Fault> {
        self.peers[rank].has_left.then_some(Fault::Left { rank })
    }

    fn fault(&mut self) -> Option<Fault> {
        self.fault.clone()
    }

    fn announce(&mut self, fault: &Fault) {
        let message = wire::announcement(self.fault.get_or_insert_with(|| fault.clone()));
        self.mpi.is_broken.store(true, Ordering::Relaxed);
        if !std::mem::replace(&mut self.has_announced, true)
            && let Err(error) = self.tell_all(&message)
        {
            tracing::warn!(%error, "cannot tell the other ranks of a fault");
        }
    }

    fn bell(&self) -> Arc<dyn Bell> {
        self.bell.clone()
    }
}

/// MPI moves only while it is polled, and wakes nobody.
#[derive(Default)]
struct Polling {
    /// Whether sleeping would slow a send.
    is_sending: AtomicBool,
}

impl Bell for Polling {
    fn patience(&self) -> Patience {
        Patience { spins: 200, yielding: Duration::from_millis(20) }
    }

    fn arm(&self) -> u32 {
        0
    }

    fn sleep(&self, _armed: u32, _limit: Duration) {
        if self.is_sending.load(Ordering::Relaxed) {
            std::thread::yield_now();
        } else {
            std::thread::sleep(Duration::from_micros(200));
        }
    }

    fn ring(&self) {}
}
