//! ZeroMQ over TCP.

use std::collections::{HashMap, VecDeque};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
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

#[derive(Default)]
struct News {
    /// Only those that there is news of.
    peers: HashMap<usize, Peer>,
    /// A fault that another rank has announced, or this one.
    fault: Option<Fault>,
    rings: u32,
}

#[derive(Default)]
struct Inbox {
    news: Mutex<News>,
    changed: Condvar,
    /// The bell that the rank sleeps on, if not this one.
    forward: OnceLock<Arc<dyn Bell>>,
}

impl Inbox {
    fn note(&self, event: Event) {
        let mut news = self.news.lock();
        let News { peers, fault, .. } = &mut *news;
        match event {
            Event::Joined(rank) => {
                let peer = peers.entry(rank).or_default();
                if std::mem::replace(&mut peer.has_joined, true) {
                    peer.is_cut = true;
                    peer.absence = Some(Fault::Died { rank });
                }
            }
            Event::Message(rank, message) => {
                let peer = peers.entry(rank).or_default();
                match wire::fault_in(&message, rank) {
                    _ if peer.is_cut => {}
                    Some(announced) => drop(fault.get_or_insert(announced)),
                    None => peer.packets.push_back(message),
                }
            }
            Event::Left(rank) => {
                peers.entry(rank).or_default().absence = Some(Fault::Left { rank })
            }
            Event::Died(rank) => {
                peers.entry(rank).or_default().absence = Some(Fault::Died { rank })
            }
            Event::Drained => {}
        }
        drop(news);
        self.forward.get().map_or_else(|| self.ring(), |bell| bell.ring());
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
    size: usize,
    has_announced: bool,
    mesh: Mesh,
    inbox: Arc<Inbox>,
}

/// Lets a link be told that every rank has joined.
pub(crate) struct Attendance(Arc<AtomicBool>);

impl Attendance {
    pub(crate) fn complete(self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl ZeroMq {
    fn start(
        listener: TcpListener,
        addresses: &[SocketAddr],
        rank: usize,
        timeout: Duration,
    ) -> Result<Self> {
        let inbox = Arc::new(Inbox::default());
        let writer = inbox.clone();
        let mut mesh = Mesh::start(listener, addresses, rank, PIECE, move |it| writer.note(it))?;
        mesh.linger = timeout;
        Ok(Self { rank, size: addresses.len(), has_announced: false, mesh, inbox })
    }

    pub(crate) fn attendance(&self) -> Attendance {
        Attendance(self.mesh.is_complete())
    }
}

/// The links of `size` ranks within this process.
pub(crate) fn threads(size: usize, timeout: Duration) -> Result<Vec<ZeroMq>> {
    let listeners: Vec<_> =
        (0..size).map(|_| listen((Ipv4Addr::LOCALHOST, 0).into())).collect::<Result<_>>()?;
    let addresses: Vec<_> = listeners.iter().map(address_of).collect::<Result<_>>()?;
    let ranks = listeners.into_iter().enumerate();
    let start = |(rank, listener)| ZeroMq::start(listener, &addresses, rank, timeout);
    ranks.map(|it| start(it).inspect(|link| link.attendance().complete())).collect()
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
    ZeroMq::start(listener, &addresses, job.rank, options.timeout)
}

/// Each rank listens on the interface by which it reaches rank 0, and all learn where.
fn meet(job: &Job, place: &str, timeout: Duration) -> Result<(TcpListener, Vec<SocketAddr>)> {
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

    fn senders(&mut self) -> Vec<usize> {
        let news = self.inbox.news.lock();
        news.peers.iter().filter(|it| !it.1.packets.is_empty()).map(|it| *it.0).collect()
    }

    fn peek(&mut self, peer: usize) -> Result<Option<Packet>> {
        // The bytes are on the heap, and stay there until this rank pops them.
        let news = self.inbox.news.lock();
        let oldest = news.peers.get(&peer).and_then(|it| it.packets.front());
        oldest.map(|it| wire::packet(it, peer)).transpose()
    }

    fn release(&mut self, peer: usize) -> Result<()> {
        self.inbox.news.lock().peers.entry(peer).or_default().packets.pop_front();
        Ok(())
    }

    fn watch(&mut self, peer: usize) {
        self.mesh.connect(peer);
    }

    fn absence(&mut self, peer: usize) -> Option<Fault> {
        self.inbox.news.lock().peers.get(&peer)?.absence.clone()
    }

    fn fault(&mut self) -> Option<Fault> {
        self.inbox.news.lock().fault.clone()
    }

    fn announce(&mut self, fault: &Fault) {
        if std::mem::replace(&mut self.has_announced, true) {
            return;
        }
        let mut news = self.inbox.news.lock();
        // A fault from another is passed on to partners, so that it comes before this rank's farewell.
        let hearers: Vec<_> = match news.fault {
            Some(_) => self.mesh.partners().collect(),
            None => (0..self.size).filter(|&peer| peer != self.rank).collect(),
        };
        let message = wire::announcement(news.fault.get_or_insert_with(|| fault.clone()));
        hearers.into_iter().for_each(|peer| self.mesh.send(peer, &[&message]));
        self.mesh.linger = self.mesh.linger.min(Duration::from_secs(1));
    }

    fn bell(&self) -> Arc<dyn Bell> {
        self.inbox.clone()
    }

    #[cfg(target_os = "linux")]
    fn forward_news(&mut self, bell: Arc<dyn Bell>) -> bool {
        self.inbox.forward.set(bell).is_ok()
    }
}

#[test]
fn nothing_is_taken_from_a_rank_whose_connection_broke() {
    let mut links = threads(2, Duration::from_secs(60)).unwrap();
    let header = crate::call::Signature::new(crate::Operation::Send, crate::DType::I32, 0);
    let packet = || Event::Message(1, header.header(0, 0).encode().to_vec().into());
    [Event::Joined(1), packet(), Event::Joined(1), packet()]
        .into_iter()
        .for_each(|it| links[0].inbox.note(it));
    assert_eq!(links[0].inbox.news.lock().peers[&1].packets.len(), 1);
    assert_eq!(links[0].absence(1), Some(Fault::Died { rank: 1 }));
}
