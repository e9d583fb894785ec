//! The name service of MPICH's launcher, as a register of ranks.
//!
//! A rank has one socket to that launcher, and MPI's start-up blocks in reading it. So while MPI
//! starts, it gets another socket under the same number, and this passes its traffic on.

use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags, Timespec};

use super::Register;
use crate::mpi::GRACE;
use crate::{Job, Launcher};

pub(super) struct Relay {
    number: RawFd,
    rank: usize,
    launcher: UnixStream,
    mpi: UnixStream,
    /// Whether MPI speaks version 1 of the protocol, and awaits no reply but that of a barrier.
    is_quiet: bool,
    /// The job's name, once this rank has signed.
    job: Option<String>,
}

/// Whether each socket has data or has closed, once one has or `wait` is over.
fn ready<const N: usize>(sockets: [&UnixStream; N], wait: Timespec) -> io::Result<[bool; N]> {
    let mut watched = sockets.map(|it| PollFd::new(it, PollFlags::IN));
    rustix::io::retry_on_intr(|| rustix::event::poll(&mut watched, Some(&wait)))?;
    Ok(watched.map(|it| !it.revents().is_empty()))
}

fn field<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    line.split_whitespace().find_map(|it| it.strip_prefix(name)?.strip_prefix('='))
}

impl Relay {
    pub(super) fn new(job: &Job) -> Option<Self> {
        let is_mpich = job.launcher == Some(Launcher::Mpich);
        let number = std::env::var("PMI_FD").ok().filter(|_| is_mpich)?.parse().ok();
        // SAFETY: the launcher opened this descriptor for MPI, which keeps it until it is finalised.
        let given = unsafe { BorrowedFd::borrow_raw(number.filter(|&it| it > 2)?) };
        rustix::net::sockopt::socket_type(given).ok()?;
        let launcher = given.try_clone_to_owned().ok()?.into();
        let (mpi, stand_in) = UnixStream::pair().ok()?;
        let (number, rank) = (given.as_raw_fd(), job.rank);
        let relay = Self { number, rank, launcher, mpi, is_quiet: false, job: None };
        relay.give_mpi(&stand_in);
        Some(relay)
    }

    fn give_mpi(&self, socket: &UnixStream) {
        // SAFETY: the number stays open, and stays a socket that leads to the launcher.
        unsafe { libc::dup2(socket.as_raw_fd(), self.number) };
    }

    fn pass_on(&mut self) -> io::Result<()> {
        let moment = Timespec { tv_sec: 0, tv_nsec: 2_000_000 };
        let ([has_request, has_reply], mut bytes) =
            (ready([&self.mpi, &self.launcher], moment)?, [0; 4096]);
        let (mut from, mut to) = match (has_request, has_reply) {
            (true, _) => (&self.mpi, &self.launcher),
            (_, true) => (&self.launcher, &self.mpi),
            _ => return Ok(()),
        };
        let length = from.read(&mut bytes)?;
        if length == 0 {
            return to.shutdown(std::net::Shutdown::Write);
        }
        let text = String::from_utf8_lossy(&bytes[..length]);
        self.is_quiet = text.ends_with('\n')
            && match field(&text, "cmd") {
                Some("response_to_init") | None => false,
                Some(command) => !has_request || command == "barrier_in",
            };
        to.write_all(&bytes[..length])
    }

    /// Makes a request of its own, if the reply cannot be mistaken for MPI's.
    fn ask(&mut self, request: &str) -> Option<String> {
        self.is_quiet.then_some(())?;
        self.launcher.write_all(format!("cmd={request}\n").as_bytes()).ok()?;
        let (mut line, mut byte) = (String::new(), [0]);
        while ready([&self.launcher], (5 * GRACE).try_into().ok()?).ok()? == [true] {
            self.launcher.read_exact(&mut byte).ok()?;
            line.push(byte[0].into());
            if line.ends_with('\n') {
                if field(&line, "cmd") != Some("barrier_out") {
                    return Some(line);
                }
                self.mpi.write_all(std::mem::take(&mut line).as_bytes()).ok()?;
            }
        }
        None
    }

    fn has_signed(&mut self, rank: usize) -> Option<bool> {
        let reply = self.ask(&format!("lookup_name service=xpu-{}-{rank}", self.job.as_ref()?))?;
        Some(field(&reply, "port").is_some())
    }
}

impl Register for Relay {
    fn tend(&mut self) {
        if let Err(error) = self.pass_on() {
            tracing::debug!(%error, "cannot pass MPI's traffic on to its launcher");
        }
    }

    fn sign(&mut self) -> bool {
        if let Some(reply) = self.ask("get_my_kvsname")
            && let Some(job) = field(&reply, "kvsname")
        {
            self.ask(&format!("publish_name service=xpu-{job}-{} port=here", self.rank));
            self.job = Some(job.into());
        }
        self.job.is_some()
    }

    fn absentees(self: Box<Self>, size: usize) -> Option<Vec<usize>> {
        // If either socket closed, MPI or the launcher would end the process.
        let relay = Box::leak(self);
        // A launcher without a name service finds no rank, not even this one.
        relay.has_signed(relay.rank).filter(|&it| it)?;
        let absentee = |rank| relay.has_signed(rank).map(|it| (!it).then_some(rank));
        Some((0..size).map(absentee).collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.give_mpi(&self.launcher);
    }
}
