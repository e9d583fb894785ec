//! The name service of a PMI launcher, such as MPICH's or `srun --mpi=pmi2`, as a register of ranks.
//!
//! A rank has one socket to that launcher, and MPI's start-up blocks in reading it. So while MPI
//! starts, it gets another socket under the same number, and this passes its traffic on.

mod wire;

use std::io::{self, BufReader, Write};
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags};

use self::wire::Message;
use super::Register;
use crate::mpi::GRACE;
use crate::{Job, Launcher};

/// How long MPI's last request gets to be read. Slurm takes all that it reads at once for one.
const LULL: Duration = Duration::from_millis(100);

/// A request of the name service and its reply, in version 1 and in version 2.
type Command = [[&'static str; 2]; 2];
const PUBLISH: Command =
    [["publish_name", "publish_result"], ["name-publish", "name-publish-response"]];
const LOOK_UP: Command =
    [["lookup_name", "lookup_result"], ["name-lookup", "name-lookup-response"]];

type Socket = BufReader<UnixStream>;

pub(super) struct Relay {
    number: RawFd,
    rank: usize,
    launcher: Socket,
    mpi: Socket,
    last_request: Instant,
    is_version_1: bool,
    /// The job's name, which MPI asks for as soon as it has introduced itself.
    job: Option<String>,
}

/// Whether each socket has data or has closed, once one has or `wait` is over.
fn ready<const N: usize>(sockets: [&Socket; N], wait: Duration) -> io::Result<[bool; N]> {
    let has_read_ahead = sockets.map(|it| !it.buffer().is_empty());
    if has_read_ahead.contains(&true) {
        return Ok(has_read_ahead);
    }
    let mut watched = sockets.map(|it| PollFd::new(it.get_ref(), PollFlags::IN));
    let wait = wait.try_into().map_err(io::Error::other)?;
    rustix::io::retry_on_intr(|| rustix::event::poll(&mut watched, Some(&wait)))?;
    Ok(watched.map(|it| !it.revents().is_empty()))
}

impl Relay {
    pub(super) fn new(job: &Job) -> Option<Self> {
        let speaks_pmi = matches!(job.launcher, Some(Launcher::Mpich | Launcher::Slurm));
        let number = std::env::var("PMI_FD").ok().filter(|_| speaks_pmi)?.parse().ok();
        // SAFETY: the launcher opened this descriptor for MPI, which keeps it until it is finalised.
        Self::over(unsafe { BorrowedFd::borrow_raw(number.filter(|&it| it > 2)?) }, job.rank)
    }

    fn over(given: BorrowedFd<'_>, rank: usize) -> Option<Self> {
        rustix::net::sockopt::socket_type(given).ok()?;
        let (mpi, stand_in) = UnixStream::pair().ok()?;
        let relay = Self {
            number: given.as_raw_fd(),
            rank,
            launcher: BufReader::new(given.try_clone_to_owned().ok()?.into()),
            mpi: BufReader::new(mpi),
            last_request: Instant::now(),
            is_version_1: true,
            job: None,
        };
        relay.give_mpi(&stand_in);
        Some(relay)
    }

    fn give_mpi(&self, socket: &UnixStream) {
        // SAFETY: the number stays open, and stays a socket that leads to the launcher.
        unsafe { libc::dup2(socket.as_raw_fd(), self.number) };
    }

    fn pass_on(&mut self) -> io::Result<()> {
        let (from, to) = match ready([&self.mpi, &self.launcher], Duration::from_millis(2))? {
            [true, _] => {
                self.last_request = Instant::now();
                (&mut self.mpi, self.launcher.get_mut())
            }
            [_, true] => (&mut self.launcher, self.mpi.get_mut()),
            _ => return Ok(()),
        };
        let Some(message) = Message::read(from)? else {
            return to.shutdown(std::net::Shutdown::Write);
        };
        if let Some("my_kvsname" | "job-getid-response") = message.field("cmd") {
            self.job = message.field("kvsname").or(message.field("jobid")).map(str::to_owned);
            self.is_version_1 = message.is_version_1();
        }
        to.write_all(&message.0)
    }

    /// Makes a request about `rank`'s entry. Any other reply that comes meanwhile is MPI's.
    fn ask(&mut self, command: Command, rank: usize, deadline: Instant) -> Option<Message> {
        let entry = format!("xpu-{}-{rank}", self.job.as_ref()?);
        let ([request, reply], key) =
            if self.is_version_1 { (command[0], "service") } else { (command[1], "name") };
        let mut fields = vec![("cmd", request), (key, &entry)];
        fields.extend((command == PUBLISH).then_some(("port", "here")));
        fields.extend((!self.is_version_1).then_some(("infokeycount", "0")));
        self.launcher.get_mut().write_all(&Message::new(self.is_version_1, &fields).0).ok()?;
        while ready([&self.launcher], deadline.checked_duration_since(Instant::now())?).ok()?[0] {
            let message = Message::read(&mut self.launcher).ok()??;
            if message.field("cmd") == Some(reply) {
                return Some(message);
            }
            self.mpi.get_mut().write_all(&message.0).ok()?;
        }
        None
    }
}

impl Register for Relay {
    fn tend(&mut self) {
        if let Err(error) = self.pass_on() {
            tracing::debug!(%error, "cannot pass MPI's traffic on to its launcher");
        }
    }

    fn sign(&mut self) -> bool {
        let is_able = self.job.is_some() && self.last_request.elapsed() > LULL;
        if is_able {
            self.ask(PUBLISH, self.rank, Instant::now() + 5 * GRACE);
        }
        is_able
    }

    fn absentees(self: Box<Self>, size: usize) -> Option<Vec<usize>> {
        // If either socket closed, MPI or the launcher would end the process.
        let relay = Box::leak(self);
        // All ranks ask about all, so a large job's launcher needs longer.
        let deadline = Instant::now() + GRACE * (5 + size as u32 / 16);
        let mut absent = Vec::new();
        for rank in 0..size {
            let reply = relay.ask(LOOK_UP, rank, deadline)?;
            if reply.field("port").or(reply.field("value")) != Some("here") {
                absent.push(rank);
            }
        }
        // A launcher without a name service finds no rank, not even this one.
        (!absent.contains(&relay.rank)).then_some(absent)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.give_mpi(self.launcher.get_ref());
    }
}

#[cfg(test)]
mod tests;
