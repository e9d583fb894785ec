//! ZeroMQ over TCP.

use std::collections::VecDeque;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::{Condvar, Mutex};

use super::{Bell, Link, Packet, Patience, wire};
use crate::call::Header;
use crate::error::{Attempt, require};
use crate::meeting::Meeting;
use crate::zmq::{Event, Mesh, listen};
use crate::{Error, Fault, Job, Options, Result};

const PIECE: usize = 256 << 10;

#[derive(Default, Clone)]
struct Peer {
    has_joined: bool,
    /// It connected a second time, so packets may be missing, and no later one can be trusted.
    is_cut: bool,
    packets: VecDeque<Bytes>,
    absence: Option<Fault>,
}

struct News {
    peers: Vec<Peer>,
    fault: Option<Fault>,
    rings: u32,
}

struct Inbox {
    news: Mutex<News>,
    changed: Condvar,
}

impl Inbox {
    fn note(&self, event: Event) {
        let mut news = self.news.lock();
        match event {
            Event::Joined(rank) if news.peers[rank].has_joined => {
                news.peers[rank].is_cut = true;
                news.peers[rank].absence = Some(Fault::Died { rank });
            }
            Event::Message(peer, _) if news.peers[peer].is_cut => {}
            Event::Joined(peer) => news.peers[peer].has_joined = true,
            Event::Message(peer, message) => match wire::fault_in(&message, peer) {
                Some(fault) => drop(news.fault.get_or_insert(fault)),
                None => news.peers[peer].packets.push_back(message),
            },
            Event::Left(rank) => news.peers[rank].absence = Some(Fault::Left { rank }),
            Event::Died(rank) => news.peers[rank].absence = Some(Fault::Died { rank }),
            Event::Drained => {}
        }
        drop(news);
        self.ring();
    }
}

impl Bell for Inbox {
    fn patience(&self) -> Patience {
        Patience { spins: 0, yielding: Duration::ZERO }
    }

    fn arm(&self) -> u32 {
        self.news.lock().rings
    }

    fn sleep(&self, armed: u32, limit: Duration) {
        self.changed.wait_while_for(&mut self.news.lock(), |news| news.rings == armed, limit);
    }

    fn ring(&self) {
        let mut news = self.news.lock();
        news.rings = news.rings.wrapping_add(1);
        self.changed.notify_all();
    }
}

pub(crate) struct ZeroMq {
    rank: usize,
    mesh: Mesh,
    inbox: Arc<Inbox>,
}

impl ZeroMq {
    fn start(listener: TcpListener, addresses: &[SocketAddr], rank: usize) -> Result<Self> {
        let mut peers = vec![Peer::default(); addresses.len()];
        peers[rank].has_joined = true;
        let news = Mutex::new(News { peers, fault: None, rings: 0 });
        let inbox = Arc::new(Inbox { news, changed: Condvar::new() });
        let writer = inbox.clone();
        let mesh = Mesh::start(listener, addresses, rank, PIECE, move |event| writer.note(event))?;
        Ok(Self { rank, mesh, inbox })
    }

    fn await_peers(mut self, timeout: Duration) -> Result<Self> {
        let missing = |news: &News| -> Vec<_> {
            (0..news.peers.len()).filter(|&peer| !news.peers[peer].has_joined).collect()
        };
        let mut news = self.inbox.news.lock();
        self.inbox.changed.wait_while_for(&mut news, |news| !missing(news).is_empty(), timeout);
        let ranks = missing(&news);
        drop(news);
        if !ranks.is_empty() {
            return Err(Fault::NeverJoined { ranks, seconds: timeout.as_secs_f64() }.into());
        }
        self.mesh.linger = timeout;
        Ok(self)
    }
}

/// The links of `size` ranks within this process.
pub(crate) fn threads(size: usize, timeout: Duration) -> Result<Vec<ZeroMq>> {
    let listeners: Vec<_> =
        (0..size).map(|_| listen((Ipv4Addr::LOCALHOST, 0).into())).collect::<Result<_>>()?;
    let addresses: Vec<_> = listeners.iter().map(address_of).collect::<Result<_>>()?;
    let ranks = listeners.into_iter().enumerate();
    let links: Vec<_> = ranks
        .map(|(rank, listener)| ZeroMq::start(listener, &addresses, rank))
        .collect::<Result<_>>()?;
    links.into_iter().map(|link| link.await_peers(timeout)).collect()
}

pub(crate) fn join(job: &Job, options: &Options) -> Result<ZeroMq> {
    let (listener, addresses) = match (&options.rank_file, &job.meeting) {
        (Some(file), _) => {
            let listed = file.ips.len();
            require!(
                listed == job.size,
                "the rank file lists {listed} ranks, and the job has {}",
                job.size
            );
            let addresses = file.addresses(options.first_port)?;
            (listen(addresses[job.rank])?, addresses)
        }
        _ if job.size == 1 => return Ok(threads(1, options.timeout)?.remove(0)),
        (None, Some(place)) => meet(job, place, options.timeout)?,
        (None, None) if job.is_on_one_host => {
            meet(job, &format!("127.0.0.1:{}", options.first_port), options.timeout)?
        }
        (None, None) => {
            let remedy = "set XPU_MEETING=HOST:PORT to an address of rank 0, or XPU_RANK_FILE";
            return Err(Error::unavailable(
                "zeromq",
                "the ranks have no address to meet at",
                remedy,
            ));
        }
    };
    ZeroMq::start(listener, &addresses, job.rank)?.await_peers(options.timeout)
}

/// Each rank listens on the interface by which it reaches rank 0, and all learn where.
pub(super) fn meet(
    job: &Job,
    place: &str,
    timeout: Duration,
) -> Result<(TcpListener, Vec<SocketAddr>)> {
    let resolved = place.to_socket_addrs().ok().and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
    let place = resolved.ok_or_else(|| {
        Error::Invalid(format!("the meeting address `{place}` is not a known HOST:PORT"))
    })?;
    let meeting = Meeting::new(job, timeout);
    if job.rank == 0 {
        let (door, listener) = (listen(place)?, listen((place.ip(), 0).into())?);
        door.set_nonblocking(true).trying_to("open a socket")?;
        let (_, addresses) = meeting.host(move || Ok(door.accept()?.0), address_of(&listener)?)?;
        return Ok((listener, addresses));
    }
    let (mut host, own) = meeting.reach(|| {
        let host = TcpStream::connect_timeout(&place, Duration::from_secs(2))?;
        let own = host.local_addr()?;
        if own == place {
            Err(std::io::ErrorKind::ConnectionRefused.into())
        } else {
            Ok((host, own.ip()))
        }
    })?;
    let listener = listen((own, 0).into())?;
    let addresses = meeting.attend(&mut host, address_of(&listener)?)?;
    Ok((listener, addresses))
}

fn address_of(listener: &TcpListener) -> Result<SocketAddr> {
    listener.local_addr().trying_to("open a socket")
}

impl Link for ZeroMq {
    fn piece(&self) -> usize {
        PIECE
    }

    fn send(&mut self, peer: usize, header: &Header, data: &[u8]) -> Result<bool> {
        let has_room = self.mesh.backlog(peer) < Mesh::BACKLOG;
        if has_room {
            self.mesh.send(peer, &[&header.encode(), data]);
        }
        Ok(has_room)
    }

    fn peek(&mut self, peer: usize) -> Result<Option<Packet>> {
        // The bytes are on the heap, and stay there until this rank pops them.
        self.inbox.news.lock().peers[peer]
            .packets
            .front()
            .map(|it| wire::packet(it, peer))
            .transpose()
    }

    fn release(&mut self, peer: usize) -> Result<()> {
        self.inbox.news.lock().peers[peer].packets.pop_front();
        Ok(())
    }

    fn absence(&mut self, peer: usize) -> Option<Fault> {
        self.inbox.news.lock().peers[peer].absence.clone()
    }

    fn fault(&mut self) -> Option<Fault> {
        self.inbox.news.lock().fault.clone()
    }

    fn announce(&mut self, fault: &Fault) {
        let mut news = self.inbox.news.lock();
        // Passed on even when heard from another, so that it arrives before this rank's farewell.
        let message = wire::announcement(news.fault.get_or_insert_with(|| fault.clone()));
        (0..news.peers.len())
            .filter(|&peer| peer != self.rank)
            .for_each(|peer| self.mesh.send(peer, &[&message]));
        self.mesh.linger = self.mesh.linger.min(Duration::from_secs(1));
    }

    fn bell(&self) -> Arc<dyn Bell> {
        self.inbox.clone()
    }
}

#[test]
fn nothing_is_taken_from_a_rank_whose_connection_broke() {
    let mut links = threads(2, Duration::from_secs(60)).unwrap();
    let header = crate::call::Signature::new(crate::Operation::Send, crate::DataType::I32, 0);
    let packet = || Event::Message(1, header.header(0, 0).encode().to_vec().into());
    [packet(), Event::Joined(1), packet()].into_iter().for_each(|it| links[0].inbox.note(it));
    assert_eq!(links[0].inbox.news.lock().peers[1].packets.len(), 1);
    assert_eq!(links[0].absence(1), Some(Fault::Died { rank: 1 }));
}
