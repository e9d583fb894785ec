//! One rank's end of a job: drives its calls, waits, and turns silence into errors.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::call::Header;
use crate::link::{Bell, Link, Patience};
use crate::mailbox::Mailbox;
use crate::roll_call::RollCall;
use crate::{Error, Fault, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    Done,
    Moved,
    Stuck,
}

/// Work that advances without blocking.
pub(crate) trait Task {
    fn poll(&mut self, mailbox: &mut Mailbox) -> Result<Progress>;

    /// The call that the task is part of.
    fn header(&self) -> Option<&Header>;

    /// Whether it takes packets from `peer`.
    fn receives_from(&self, _peer: usize) -> bool {
        false
    }

    /// Whether it is a message on its way out, whose receiver may be waiting to send one too.
    fn only_sends(&self) -> bool {
        false
    }

    /// The ranks that held up the last poll.
    fn awaited(&self) -> Vec<usize> {
        Vec::new()
    }

    /// Whether it has seen a rank make another collective call, and so will never end.
    fn disagrees(&self) -> bool {
        false
    }

    /// Whether it moves only while it is polled, without saying so, and so must not sleep.
    fn needs_polling(&self) -> bool {
        false
    }

    /// The error for a task that is no collective, and has been held up for `seconds`.
    fn overdue(&self, seconds: f64) -> Error {
        let call = self.header().map(Header::to_string).unwrap_or_default();
        Fault::Timeout { ranks: self.awaited(), call, seconds }.into()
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
    /// Before it sleeps, a rank takes in other calls' packets this often.
    const DRAINING: Duration = Duration::from_micros(200);

    pub(crate) fn new(link: Box<dyn Link>, rank: usize, timeout: Duration) -> Self {
        Self::with(Mailbox::new(link, rank), timeout)
    }

    fn with(mailbox: Mailbox, timeout: Duration) -> Self {
        let bell = mailbox.link.bell();
        Self {
            rank: mailbox.rank,
            mailbox: Mutex::new(mailbox),
            patience: bell.patience(),
            bell,
            timeout: Mutex::new(timeout),
        }
    }

    /// The same end of the job, with its link wrapped in another.
    #[cfg(any(feature = "accl", target_os = "linux"))]
    pub(crate) fn wrap_link(
        self,
        wrap: impl FnOnce(Box<dyn Link>) -> Result<Box<dyn Link>>,
    ) -> Result<Self> {
        let mailbox = self.mailbox.into_inner();
        Ok(Self::with(Mailbox { link: wrap(mailbox.link)?, ..mailbox }, self.timeout.into_inner()))
    }

    /// Runs `task` to its end, or until the job breaks. `members` are those of its communicator.
    pub(crate) fn drive(&self, task: &mut impl Task, members: &[usize]) -> Result<()> {
        let mut mailbox = self.mailbox.lock();
        let mut spins = 0;
        loop {
            if let Some(fault) = &mailbox.fault {
                return Err(fault.clone().into());
            }
            let mut progress = task.poll(&mut mailbox);
            if spins >= self.patience.spins && matches!(progress, Ok(Progress::Stuck)) {
                drop(mailbox);
                progress = self.wait(task, members);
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
    fn wait(&self, task: &mut dyn Task, members: &[usize]) -> Result<Progress> {
        let start = Instant::now();
        match self.keep_looking(task, self.patience.yielding)? {
            Progress::Stuck => {}
            progress => return Ok(progress),
        }
        let call = task.header().copied();
        let mut roll_call = call.map(|call| RollCall::new(&call, members, start));
        loop {
            let armed = self.bell.arm();
            let mut mailbox = self.mailbox.lock();
            // A rank's last packets come before its absence, so look for them after it.
            let mut absent = Vec::new();
            for peer in task.awaited().into_iter().filter(|&peer| peer != self.rank) {
                mailbox.link.watch(peer);
                absent.extend(mailbox.link.absence(peer).map(|fault| (peer, fault)));
            }
            match task.poll(&mut mailbox)? {
                Progress::Stuck => {}
                progress => return Ok(progress),
            }
            let waited = start.elapsed();
            // A roll call may lie behind packets that the task cannot take.
            let spares = waited < Self::LONGEST_SLEEP && !task.disagrees();
            mailbox.drain(|peer| call.filter(|_| spares && task.receives_from(peer)))?;
            let awaited = task.awaited();
            let absence = absent.into_iter().find(|(peer, _)| awaited.contains(peer));
            if let Some(fault) = mailbox.link.fault().or(absence.map(|(_, fault)| fault)) {
                return Err(fault.into());
            }
            let timeout = *self.timeout.lock();
            if let Some(roll_call) = &mut roll_call {
                roll_call.answer(&mut mailbox);
            }
            if let Some(roll_call) = &mut roll_call
                && call.is_some_and(|call| call.is_collective())
            {
                let verdict = roll_call.verdict(&mut mailbox, timeout, task.disagrees(), &awaited);
                verdict.map_or(Ok(()), Err)?;
            } else if waited >= timeout {
                return Err(task.overdue(timeout.as_secs_f64()));
            }
            drop(mailbox);
            let pause = waited.clamp(Duration::from_millis(1), Self::LONGEST_SLEEP);
            if !task.needs_polling() {
                self.bell.sleep(armed, pause);
            } else if self.keep_looking(task, pause)? == Progress::Done {
                return Ok(Progress::Done);
            }
        }
    }

    /// Polls `task` for at most `limit` until it moves, and yields the core between looks.
    fn keep_looking(&self, task: &mut dyn Task, limit: Duration) -> Result<Progress> {
        let start = Instant::now();
        let mut drained = Duration::ZERO;
        while let Some(waited) = Some(start.elapsed()).filter(|&waited| waited < limit) {
            std::thread::yield_now();
            let mut mailbox = self.mailbox.lock();
            match task.poll(&mut mailbox)? {
                Progress::Stuck if task.only_sends() => mailbox.drain(|_| None)?,
                // The awaited rank may have to finish a message to this one first.
                Progress::Stuck if waited > drained + Self::DRAINING => {
                    drained = waited;
                    mailbox.drain(|_| task.header().copied())?;
                }
                Progress::Stuck => {}
                progress => return Ok(progress),
            }
        }
        Ok(Progress::Stuck)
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

    /// Fails if a call of this rank has.
    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        self.mailbox.lock().fault.as_ref().map_or(Ok(()), |fault| Err(fault.clone().into()))
    }

    /// Fails if the job has broken or one of `ranks` has died, for work that waits outside the link.
    #[cfg(any(feature = "accl", feature = "gpu"))]
    pub(crate) fn check_alive(&self, ranks: &[usize]) -> Result<()> {
        let link = &mut self.mailbox.lock().link;
        let fault = link.fault().or_else(|| {
            let peers = ranks.iter().filter(|&&peer| peer != self.rank);
            peers.filter_map(|&peer| link.absence(peer)).find(|it| matches!(it, Fault::Died { .. }))
        });
        fault.map_or(Ok(()), |fault| Err(fault.into()))
    }
}
