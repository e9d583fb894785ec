//! Packets as MPI messages. No call here asks MPI to wait, so every wait has a deadline.

mod abbreviation;
mod alarm;
mod connection;
mod join;
mod watchdog;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use self::alarm::Alarm;
use self::connection::{Connection, Sizes};
use self::watchdog::Watchdog;
use super::{Bell, Link, Packet, Patience};
use crate::call::Header;
use crate::mpi::{Channel, Mpi, poll_for};
use crate::{Fault, Job, Result};

const ACROSS_HOSTS: Sizes = Sizes { piece: 63 << 10, window: 4, eager: 63 << 10 };
/// Less goes in eager pieces, as several of them cost less than waiting for the receiver.
const FEWEST_AWAITED: usize = 32 << 10;
const PACKETS_PER_SWEEP: usize = 64;
/// How many ranks are probed for a first packet at a time.
const PROBED: usize = 8;

pub(crate) struct MpiLink {
    packets: Channel,
    released: usize,
    sizes: Sizes,
    /// Each is made when it is first used.
    connections: Vec<Option<Box<Connection>>>,
    partners: Vec<usize>,
    /// The next rank to be probed for a first packet.
    stranger: usize,
    alarm: Alarm,
    watchdog: Watchdog,
    bell: Arc<Polling>,
}

impl MpiLink {
    pub(crate) fn join(job: &Job, timeout: Duration) -> Result<Self> {
        let [packets, faults] = join::join(job, timeout)?;
        let mpi = packets.mpi;
        let in_a_host = Sizes {
            // The pieces of all a rank's peers share its cache.
            piece: if mpi.size > 2 { 64 << 10 } else { 256 << 10 },
            window: 1,
            eager: if mpi.is_open_mpi { 3968 } else { 7936 },
        };
        let sizes = if job.is_on_one_host { in_a_host } else { ACROSS_HOSTS };
        let connections = (0..mpi.size).map(|_| None).collect();
        let (alarm, bell) = (Alarm::new(faults)?, Arc::default());
        let watchdog = Watchdog::start(mpi, timeout)?;
        Ok(Self {
            packets,
            released: 0,
            sizes,
            connections,
            partners: Vec::new(),
            stranger: 0,
            alarm,
            watchdog,
            bell,
        })
    }

    #[inline]
    fn to(&mut self, peer: usize) -> &mut Connection {
        self.connections[peer].get_or_insert_with(|| {
            self.partners.push(peer);
            Box::new(Connection::new(self.packets, peer, self.sizes))
        })
    }

    /// Takes in the short messages that MPI has set aside, oldest first. MPICH searches them all
    /// for each receive, so one rank's backlog would slow the packets of every other.
    fn sweep(&mut self) -> Result<()> {
        while let Some(peer) = self.packets.probe(None, None)?
            && self.to(peer).receive()?.is_some_and(|length| length < FEWEST_AWAITED)
        {}
        Ok(())
    }

    /// MPI must not be finalised with messages in flight, so partners leave together. One that is only
    /// slow to leave is waited for when MPI is finalised; without that, `mpirun` would kill it.
    fn close(&mut self) -> Result<()> {
        self.connections.iter_mut().flatten().try_for_each(|it| it.say_farewell())?;
        let timeout = *self.watchdog.timeout.lock();
        poll_for(timeout, || {
            let close = |all, it: &mut Box<Connection>| Ok(it.close()? && all);
            let mut connections = self.connections.iter_mut().flatten();
            if self.alarm.fault().is_some() { Ok(true) } else { connections.try_fold(true, close) }
        })?;
        self.alarm.close()
    }
}

impl Drop for MpiLink {
    fn drop(&mut self) {
        if self.alarm.fault().is_some() || self.close().is_err() {
            Mpi::abandon();
        }
    }
}

impl Link for MpiLink {
    fn piece(&self) -> usize {
        self.sizes.piece
    }

    fn next_piece(&self, _peer: usize, left: usize) -> usize {
        if left < FEWEST_AWAITED { self.sizes.eager } else { self.sizes.piece }
    }

    fn send(&mut self, peer: usize, header: &Header, data: &[u8]) -> Result<bool> {
        let is_sent = self.to(peer).send(header, data)?;
        self.bell.is_sending.store(!is_sent, Ordering::Relaxed);
        Ok(is_sent)
    }

    fn unfinished(&mut self, peer: usize) -> Option<u64> {
        let connection = self.to(peer);
        // Listening first spares MPI setting aside what arrives meanwhile.
        let left = connection.listen().and_then(|()| connection.reap());
        (left.ok() != Some(0)).then(|| connection.ticket())
    }

    fn is_returned(&mut self, peer: usize, ticket: u64) -> bool {
        // After an error it never is, and the peer's absence says why.
        let is_returned = self.to(peer).has_sent(ticket);
        self.bell.is_sending.store(!is_returned, Ordering::Relaxed);
        is_returned
    }

    fn senders(&mut self) -> Vec<usize> {
        // One rank's backlog would hide the others from a probe for any, so each also has its turn.
        let size = self.connections.len();
        let turns = (self.stranger..self.stranger + PROBED.min(size)).map(|it| Some(it % size));
        self.stranger = (self.stranger + PROBED) % size;
        let probed = turns.chain([None]).filter_map(|from| self.packets.probe(None, from).ok()?);
        probed.chain(self.partners.iter().copied()).collect()
    }

    fn peek(&mut self, peer: usize) -> Result<Option<Packet>> {
        self.to(peer).peek()
    }

    fn release(&mut self, peer: usize) -> Result<()> {
        self.to(peer).release();
        self.released = (self.released + 1) % PACKETS_PER_SWEEP;
        if self.released == 0 { self.sweep() } else { Ok(()) }
    }

    fn set_timeout(&mut self, timeout: Duration) {
        self.watchdog.set_timeout(timeout);
    }

    fn absence(&mut self, peer: usize) -> Option<Fault> {
        self.connections[peer].as_ref()?.absence.clone()
    }

    fn fault(&mut self) -> Option<Fault> {
        self.alarm.fault()
    }

    fn announce(&mut self, fault: &Fault) {
        let is_gone = |peer: usize| {
            *fault == Fault::Died { rank: peer }
                || self.connections[peer].as_ref().is_some_and(|it| it.is_lost())
        };
        self.alarm.raise(fault, self.packets.mpi.others().filter(|&peer| !is_gone(peer)));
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
