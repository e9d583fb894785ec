//! Messages through ACCL's engine, beside another link that says when each has been sent.
//!
//! The engine runs one call at a time, cannot reorder messages, and would wait for ever for one that
//! does not come. So a receive starts only on a notice that its send has finished. Eager senders
//! take no account of free receive buffers, so each notice is answered with a receipt. The next piece
//! waits for that: with several in flight, ACCL's own emulator stalls over TCP.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::{Bell, Link, Packet};
use crate::accl::{Call, Driver, EngineMemory, Operand, Placement};
use crate::call::{Header, Signature, Span};
use crate::error::Attempt;
use crate::{DType, Fault, Operation, Result};

/// In a message's header, in place of an offer. A notice's data is the length of the engine's.
const NOTICE: u8 = 0x80;
const RECEIPT: u8 = 0x81;
/// Not `TAG_ANY`, which the receives within collectives would match.
const TAG: u32 = 0;
const WORD: usize = size_of::<i32>();

#[derive(Default)]
struct Peer {
    packets: VecDeque<(Header, Vec<u8>)>,
    /// Whether the last notice to it has no receipt yet.
    is_in_flight: bool,
    /// A notice that the other link had no room for, though the engine has sent its data.
    notice: Option<(Header, u32)>,
    receipts_owed: usize,
}

pub(crate) struct EngineLink {
    staging: Arc<dyn EngineMemory>,
    /// Shared with the offload, which holds it through each call of a collective.
    driver: Arc<Mutex<Driver>>,
    inner: Box<dyn Link>,
    peers: Vec<Peer>,
    piece: usize,
    is_reserved: bool,
}

impl EngineLink {
    pub(crate) fn new(inner: Box<dyn Link>, driver: Arc<Mutex<Driver>>) -> Result<Self> {
        let mut engine = driver.lock();
        let (size, piece) = (engine.world().size(), engine.piece().min(inner.piece()));
        let staging = engine.allocate(piece, Placement::Device)?.into();
        drop(engine);
        let peers = (0..size).map(|_| Peer::default()).collect();
        Ok(Self { staging, driver, inner, peers, piece, is_reserved: false })
    }

    fn operand(&self, bytes: usize) -> Operand<'_> {
        Operand::in_memory(&self.staging, 0, DType::I32, bytes.div_ceil(WORD))
    }

    /// Sends what `peer` is owed, and says whether a notice is left.
    fn settle(&mut self, peer: usize) -> Result<bool> {
        let state = &mut self.peers[peer];
        if let Some((header, length)) = state.notice
            && self.inner.send(peer, &header.with_offer(NOTICE), &length.to_le_bytes())?
        {
            state.notice = None;
        }
        let receipt = Signature::new(Operation::Send, DType::I32, 0).header(0, 0);
        while state.receipts_owed > 0 && self.inner.send(peer, &receipt.with_offer(RECEIPT), &[])? {
            state.receipts_owed -= 1;
        }
        Ok(state.notice.is_some())
    }

    /// Takes one packet from the other link, unless there is none or it needs a busy engine.
    fn take_in(&mut self, peer: usize) -> Result<bool> {
        self.settle(peer)?;
        let Some(Packet { header, data }) = self.inner.peek(peer)? else { return Ok(false) };
        // SAFETY: the packet has not been released.
        let data = unsafe { data.bytes() };
        let packet = match header.offer {
            RECEIPT => {
                self.peers[peer].is_in_flight = false;
                None
            }
            NOTICE => {
                let length = data.try_into().map(|it| u32::from_le_bytes(it) as usize).ok();
                let length = length.filter(|&it| it <= self.piece).ok_or(Fault::malformed(peer))?;
                let Some(mut driver) = self.driver.try_lock() else { return Ok(false) };
                driver
                    .run(Call::recv(self.operand(length), peer, TAG))
                    .trying_to(format_args!("receive from the engine of rank {peer}"))?;
                let mut data = vec![0; length];
                self.staging.download(0, &mut data)?;
                self.peers[peer].receipts_owed += 1;
                Some((header.with_offer(0), data))
            }
            _ => Some((header, data.to_vec())),
        };
        self.inner.release(peer)?;
        self.peers[peer].packets.extend(packet);
        self.settle(peer).map(|_| true)
    }
}

impl Link for EngineLink {
    fn piece(&self) -> usize {
        self.piece
    }

    fn send(&mut self, peer: usize, header: &Header, data: &[u8]) -> Result<bool> {
        if self.settle(peer)? {
            return Ok(false);
        }
        // A message cannot wait for a collective, whose last rank may be waiting for the message.
        if header.is_collective() || data.is_empty() || self.is_reserved {
            return self.inner.send(peer, header, data);
        }
        while self.peers[peer].is_in_flight {
            if !self.take_in(peer)? {
                return Ok(false);
            }
        }
        self.staging.upload(0, data)?;
        self.driver.lock().run(Call::send(self.operand(data.len()), peer, TAG))?;
        self.peers[peer].is_in_flight = true;
        self.peers[peer].notice = Some((*header, data.len() as u32));
        self.settle(peer).map(|_| true)
    }

    fn unfinished(&mut self, peer: usize) -> Option<u64> {
        (!self.is_returned(peer, 0)).then_some(0)
    }

    fn is_returned(&mut self, peer: usize, _ticket: u64) -> bool {
        // An error here comes again from the next look at the link.
        matches!(self.settle(peer), Ok(false)) && self.inner.unfinished(peer).is_none()
    }

    fn senders(&mut self) -> Vec<usize> {
        let is_busy = |peer: &Peer| !peer.packets.is_empty() || peer.receipts_owed > 0;
        let mut senders = self.inner.senders();
        senders.extend((0..self.peers.len()).filter(|&peer| is_busy(&self.peers[peer])));
        senders
    }

    fn peek(&mut self, peer: usize) -> Result<Option<Packet>> {
        while self.peers[peer].packets.is_empty() && self.take_in(peer)? {}
        let oldest = self.peers[peer].packets.front();
        Ok(oldest.map(|(header, data)| Packet { header: *header, data: Span::of(data) }))
    }

    fn release(&mut self, peer: usize) -> Result<()> {
        self.peers[peer].packets.pop_front();
        Ok(())
    }

    fn reserve(&mut self, is_reserved: bool) {
        self.is_reserved = is_reserved;
    }

    fn set_timeout(&mut self, timeout: Duration) {
        self.inner.set_timeout(timeout);
    }

    fn watch(&mut self, peer: usize) {
        self.inner.watch(peer);
    }

    fn absence(&mut self, peer: usize) -> Option<Fault> {
        // What a rank sent before it left may be waiting for the engine.
        let absence = self.inner.absence(peer)?;
        let is_pending =
            matches!((&absence, self.inner.peek(peer)), (Fault::Left { .. }, Ok(Some(_))));
        (!is_pending).then_some(absence)
    }

    fn fault(&mut self) -> Option<Fault> {
        self.inner.fault()
    }

    fn announce(&mut self, fault: &Fault) {
        self.inner.announce(fault);
    }

    fn bell(&self) -> Arc<dyn Bell> {
        self.inner.bell()
    }
}
