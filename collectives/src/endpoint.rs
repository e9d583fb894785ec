//! One rank's end of a job: matches packets to calls, waits, and turns silence into errors.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::blame::{self, Reports};
use crate::call::{Channel, Header, Span};
use crate::link::{Bell, Link, Packet, Patience};
use crate::pattern::Operation;
use crate::streams::Streams;
use crate::{Error, Fault, Result};

type Kept = (Header, Vec<u8>);

/// The state that the calls of all the rank's communicators and threads take turns at.
pub(crate) struct Mailbox {
    pub(crate) link: Box<dyn Link>,
    pub(crate) streams: Streams,
    /// The lowest context that none of this rank's communicators has.
    pub(crate) next_context: u32,
    rank: usize,
    /// For each peer, packets that arrived before their call.
    early: Vec<HashMap<Channel, VecDeque<Kept>>>,
    reports: Reports,
    fault: Option<Fault>,
}

impl Mailbox {
    /// The oldest packet from `peer` on the channel of `call`.
    #[inline]
    pub(crate) fn front(&mut self, peer: usize, call: &Header) -> Result<Option<Packet>> {
        if let Some((header, data)) =
            self.early[peer].get(&call.channel()).and_then(|it| it.front())
        {
            return Ok(Some(Packet { header: *header, data: Span::of(data) }));
        }
        self.set_aside_until(peer, Some(call))
    }

    /// Discards the packet that [`front`](Self::front) showed.
    #[inline]
    pub(crate) fn pop(&mut self, peer: usize, call: &Header) -> Result<()> {
        if self.early[peer].is_empty() {
            return self.link.release(peer);
        }
        match self.early[peer].entry(call.channel()) {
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
        if !self.reports.take(peer, &header, data) {
            self.early[peer]
                .entry(header.channel())
                .or_default()
                .push_back((header, data.to_vec()));
        }
        Ok(())
    }

    /// Empties the link of what other calls will need, so that no sender waits for this rank.
    pub(crate) fn drain(&mut self, task: &dyn Task) -> Result<()> {
        (0..self.early.len()).try_for_each(|peer| {
            self.set_aside_until(peer, task.header().filter(|_| task.receives_from(peer))).map(drop)
        })
    }

    /// The ranks to blame for a task that has been stuck since `start`, and is being given up.
    fn culprits(&mut self, task: &dyn Task, start: Instant) -> Vec<usize> {
        let Some(call) = task.header() else { return task.awaited() };
        // A report may lie behind data that the task could not take.
        task.partners().into_iter().for_each(|peer| drop(self.set_aside_until(peer, None)));
        self.reports.culprits(self.rank, call, task.awaited(), start)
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

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    Done,
    Moved,
    Stuck,
}

/// Work that advances without blocking.
pub(crate) trait Task {
    fn poll(&mut self, mailbox: &mut Mailbox) -> Result<Progress>;

    /// The call whose packets the task takes.
    fn header(&self) -> Option<&Header>;

    /// Whether it takes any from `peer`.
    fn receives_from(&self, _peer: usize) -> bool {
        true
    }

    /// Whether it is a message on its way out, whose receiver may be waiting to send one too.
    fn only_sends(&self) -> bool {
        false
    }

    /// The ranks that held up the last poll.
    fn awaited(&self) -> Vec<usize>;

    /// The ranks that may be held up in turn while the task is.
    fn partners(&self) -> Vec<usize> {
        Vec::new()
    }

    /// The error for a task that `ranks` have held up for `seconds`.
    fn overdue(&self, ranks: Vec<usize>, seconds: f64) -> Error {
        let call = self.header().map(Header::to_string).unwrap_or_default();
        Fault::Timeout { ranks, call, seconds }.into()
    }
}

pub(crate) struct Endpoint {
    pub(crate) mailbox: Mutex<Mailbox>,
    pub(crate) bell: Arc<dyn Bell>,
    pub(crate) timeout: Mutex<Duration>,
    pub(crate) rank: usize,
    patience: Patience,
}

impl Endpoint {
    /// Not every death rings the bell, so a sleeper looks around this often.
    const LONGEST_SLEEP: Duration = Duration::from_millis(50);
    const GRACE: Duration = Duration::from_secs(1);

    pub(crate) fn new(link: Box<dyn Link>, rank: usize, size: usize, timeout: Duration) -> Self {
        let (bell, early) = (link.bell(), vec![HashMap::new(); size]);
        let (streams, reports) = Default::default();
        let mailbox = Mailbox { link, streams, next_context: 1, rank, early, reports, fault: None };
        let (mailbox, timeout) = (Mutex::new(mailbox), Mutex::new(timeout));
        Self { mailbox, patience: bell.patience(), bell, timeout, rank }
    }

    /// The same end of the job, with its link wrapped in another.
    pub(crate) fn wrap_link(
        self,
        wrap: impl FnOnce(Box<dyn Link>) -> Result<Box<dyn Link>>,
    ) -> Result<Self> {
        let mailbox = self.mailbox.into_inner();
        let mailbox = Mutex::new(Mailbox { link: wrap(mailbox.link)?, ..mailbox });
        Ok(Self { mailbox, ..self })
    }

    /// Runs `task` to its end, or until the job breaks.
    pub(crate) fn drive(&self, task: &mut impl Task) -> Result<()> {
        let mut mailbox = self.mailbox.lock();
        let mut spins = 0;
        loop {
            if let Some(fault) = &mailbox.fault {
                return Err(fault.clone().into());
            }
            let mut progress = task.poll(&mut mailbox);
            if spins >= self.patience.spins && matches!(progress, Ok(Progress::Stuck)) {
                drop(mailbox);
                progress = self.wait(task);
                mailbox = self.mailbox.lock();
            }
            match progress {
                Ok(Progress::Done) => return Ok(()),
                Ok(Progress::Moved) => spins = 0,
                Ok(Progress::Stuck) => {
                    spins += 1;
                    std::hint::spin_loop();
                }
                Err(error) => {
                    drop(mailbox);
                    return Err(if task.header().is_some() { self.fail(error) } else { error });
                }
            }
            parking_lot::MutexGuard::bump(&mut mailbox);
        }
    }

    /// Yields, then sleeps, until `task` moves.
    fn wait(&self, task: &mut dyn Task) -> Result<Progress> {
        let start = Instant::now();
        while start.elapsed() < self.patience.yielding {
            std::thread::yield_now();
            let mut mailbox = self.mailbox.lock();
            match task.poll(&mut mailbox)? {
                Progress::Stuck if task.only_sends() => mailbox.drain(task)?,
                Progress::Stuck => {}
                progress => return Ok(progress),
            }
        }
        let mut untold = task.partners();
        loop {
            let armed = self.bell.arm();
            let mut mailbox = self.mailbox.lock();
            // A rank's last packets come before its absence, so look for them after it.
            let absent: Vec<_> = (task.awaited().into_iter())
                .filter(|&peer| peer != self.rank)
                .filter_map(|peer| Some((peer, mailbox.link.absence(peer)?)))
                .collect();
            match task.poll(&mut mailbox)? {
                Progress::Stuck => {}
                progress => return Ok(progress),
            }
            mailbox.drain(task)?;
            let awaited = task.awaited();
            let absence = absent.into_iter().find(|(peer, _)| awaited.contains(peer));
            if let Some(fault) = mailbox.link.fault().or(absence.map(|(_, fault)| fault)) {
                return Err(fault.into());
            }
            let (waited, timeout) = (start.elapsed(), *self.timeout.lock());
            if let Some(call) = task.header().filter(|_| waited >= timeout / 4) {
                untold.retain(|&peer| !blame::report(&mut *mailbox.link, peer, call, &awaited));
            }
            // Of several ranks, some may only be waiting for another, and get time to name it.
            let grace =
                if awaited.len() > 1 { Self::GRACE.min(timeout / 8) } else { Duration::ZERO };
            if waited >= timeout.saturating_add(grace) {
                return Err(task.overdue(mailbox.culprits(task, start), timeout.as_secs_f64()));
            }
            drop(mailbox);
            self.bell.sleep(armed, waited.clamp(Duration::from_millis(1), Self::LONGEST_SLEEP));
        }
    }

    /// Breaks the job, so that no rank waits for a call that this one has abandoned.
    pub(crate) fn fail(&self, error: Error) -> Error {
        let mut mailbox = self.mailbox.lock();
        let fault = error.fault(self.rank);
        mailbox.link.announce(&fault);
        let first = mailbox.link.fault().unwrap_or(fault);
        mailbox.fault = Some(first.clone());
        if matches!(error, Error::Fault(_)) { first.into() } else { error }
    }

    /// Fails if the job has broken or one of `ranks` has died, for work that waits outside the link.
    pub(crate) fn check_alive(&self, ranks: &[usize]) -> Result<()> {
        let link = &mut self.mailbox.lock().link;
        let fault = link.fault().or_else(|| {
            let peers = ranks.iter().filter(|&&peer| peer != self.rank);
            peers.filter_map(|&peer| link.absence(peer)).find(|it| matches!(it, Fault::Died { .. }))
        });
        fault.map_or(Ok(()), |fault| Err(fault.into()))
    }
}
