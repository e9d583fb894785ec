//! Hands the shared file to the ranks, over a socket that has no name in the file system.

use std::collections::HashSet;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::Arc;
use std::time::Duration;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use rustix::thread::{CpuSet, sched_getaffinity};

use super::segment::Segment;
use super::{MAX_RANKS, SharedMemory};
use crate::error::{Attempt, require};
use crate::meeting::Meeting;
use crate::{Job, Result};

const CONTROL_BYTES: usize = rustix::cmsg_space!(ScmRights(MAX_RANKS + 1));

fn check_size(size: usize) -> Result<()> {
    require!(size <= MAX_RANKS, "shared memory joins at most {MAX_RANKS} ranks, not {size}");
    Ok(())
}

/// The links of `size` ranks within this process.
pub(crate) fn threads(size: usize) -> Result<Vec<SharedMemory>> {
    check_size(size)?;
    let segment = Arc::new(Segment::create(size)?);
    Ok((0..size)
        .map(|rank| {
            SharedMemory::new(segment.clone(), rank, Vec::new(), None, allowed_cores().len())
        })
        .collect())
}

/// Joins the ranks of `job`, which are all on this host.
pub(crate) fn join(job: &Job, timeout: Duration) -> Result<SharedMemory> {
    check_size(job.size)?;
    if job.size == 1 {
        return Ok(SharedMemory::new(Arc::new(Segment::create(1)?), 0, Vec::new(), None, 1));
    }
    let name = format!("xpu-collectives/{}/{}", rustix::process::geteuid().as_raw(), job.name);
    let action = format!("open the meeting point of the job `{}`", job.name);
    let address = SocketAddr::from_abstract_name(name).trying_to(&action)?;
    let meeting = Meeting::new(job, timeout);
    if job.rank > 0 {
        let mut stream =
            meeting.reach(|| UnixStream::connect_addr(&address).and_then(of_this_user))?;
        let cores = distinct(meeting.attend(&mut stream, allowed_cores())?);
        let mut descriptors = receive(&stream, job.size + 1).trying_to("receive shared memory")?;
        let segment = Arc::new(Segment::open(descriptors.remove(0).into(), job.size)?);
        return Ok(SharedMemory::new(segment, job.rank, descriptors, Some(stream.into()), cores));
    }

    let listener = UnixListener::bind_addr(&address).trying_to(&action)?;
    listener.set_nonblocking(true).trying_to(&action)?;
    let segment = Arc::new(Segment::create(job.size)?);
    let (guests, cores) =
        meeting.host(move || of_this_user(listener.accept()?.0), allowed_cores())?;
    // Each rank alone holds one end of a connection, and all ranks watch the other end.
    let (own, watched) = UnixStream::pair().trying_to(&action)?;
    let lifelines: Vec<OwnedFd> = std::iter::once(watched).chain(guests).map(Into::into).collect();
    let descriptors: Vec<_> =
        std::iter::once(segment.file.as_fd()).chain(lifelines.iter().map(AsFd::as_fd)).collect();
    for (rank, guest) in lifelines.iter().enumerate().skip(1) {
        if let Err(error) = send(guest, &descriptors) {
            // The others still get their memory, and then see its lifeline hang up.
            tracing::warn!(%error, rank, "cannot pass shared memory");
        }
    }
    Ok(SharedMemory::new(segment, 0, lifelines, Some(own.into()), distinct(cores)))
}

fn allowed_cores() -> Vec<usize> {
    let allowed = sched_getaffinity(None).unwrap_or_default();
    (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).collect()
}

/// A launcher may have bound each rank to one core, so only all together know how many there are.
fn distinct(cores: Vec<Vec<usize>>) -> usize {
    cores.into_iter().flatten().collect::<HashSet<_>>().len()
}

fn of_this_user(stream: UnixStream) -> io::Result<UnixStream> {
    if rustix::net::sockopt::socket_peercred(&stream)?.uid != rustix::process::geteuid() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    Ok(stream)
}

fn send(socket: impl AsFd, descriptors: &[BorrowedFd<'_>]) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(descriptors));
    rustix::net::sendmsg(socket, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL)?;
    Ok(())
}

fn receive(socket: impl AsFd, count: usize) -> io::Result<Vec<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); CONTROL_BYTES];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let flags = RecvFlags::CMSG_CLOEXEC;
    rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, flags)?;
    let descriptors: Vec<_> = match control.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(descriptors)) => descriptors.collect(),
        _ => Vec::new(),
    };
    if descriptors.len() != count {
        return Err(io::Error::other("rank 0 died, or this process may open no more files"));
    }
    Ok(descriptors)
}
