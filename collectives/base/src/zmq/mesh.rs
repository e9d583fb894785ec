//! Ordered messages between all ranks: a PULL socket each, and a PUSH socket to each partner.
//!
//! Two ranks connect, in both directions, when one of them first needs the other.

use std::net::{SocketAddr, TcpListener};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::StreamExt;
use tokio::sync::{mpsc, oneshot};
use zeromq::util::PeerIdentity;
use zeromq::{PullSocket, PushSocket, Socket, SocketEvent, SocketOptions, SocketRecv, SocketSend};

use super::{Gate, reach};
use crate::Result;
use crate::error::Attempt;

/// Every message starts with a kind, then the job's size and the sender's rank as `u16`s, padded so
/// that data stays aligned.
const ENVELOPE_BYTES: usize = 8;
const HELLO: u8 = 1;
const DATA: u8 = 2;
const FAREWELL: u8 = 3;
/// Says that everything up to a farewell has arrived, so that its sender may close.
const FAREWELL_HEARD: u8 = 4;

/// News from the network. A number is a rank.
pub enum Event {
    /// It has connected to this rank.
    Joined(usize),
    /// It has sent these bytes.
    Message(usize, Bytes),
    /// It has closed, or had gone before this rank called it.
    Left(usize),
    /// Its connection broke.
    Died(usize),
    /// A backlog has fallen below [`Mesh::BACKLOG`].
    Drained,
}

struct Outbox {
    queue: mpsc::UnboundedSender<Vec<u8>>,
    backlog: AtomicUsize,
}

#[derive(Default)]
struct Peer {
    outbox: OnceLock<Outbox>,
    has_joined: AtomicBool,
    /// It waits for nothing more from this rank.
    is_gone: AtomicBool,
}

struct Shared {
    rank: usize,
    addresses: Vec<SocketAddr>,
    peers: Vec<Peer>,
    /// Whether all ranks are known to have listened, so that one which does not has gone.
    is_complete: Arc<AtomicBool>,
    runtime: tokio::runtime::Handle,
    notify: Box<dyn Fn(Event) + Send + Sync>,
}

impl Shared {
    fn message(&self, kind: u8, parts: &[&[u8]]) -> Vec<u8> {
        let [size, rank] =
            [self.peers.len(), self.rank].map(|number| (number as u16).to_le_bytes());
        let envelope: [u8; ENVELOPE_BYTES] = [kind, 0, size[0], size[1], rank[0], rank[1], 0, 0];
        [&[&envelope[..]], parts].concat().concat()
    }

    fn connect(self: &Arc<Self>, peer: usize) -> &Outbox {
        self.peers[peer].outbox.get_or_init(|| {
            let (queue, messages) = mpsc::unbounded_channel();
            self.runtime.spawn(push(self.clone(), peer, messages));
            self.runtime.spawn(await_answer(self.clone(), peer));
            Outbox { queue, backlog: 0.into() }
        })
    }

    fn post(self: &Arc<Self>, peer: usize, kind: u8, parts: &[&[u8]]) {
        let (outbox, message) = (self.connect(peer), self.message(kind, parts));
        outbox.backlog.fetch_add(message.len(), Ordering::Relaxed);
        // It has no reader only once the mesh has closed.
        let _ = outbox.queue.send(message);
    }

    /// The ranks that may still be waiting for messages from this one.
    fn partners(&self) -> impl Iterator<Item = usize> {
        let is_partner =
            |peer: &Peer| peer.outbox.get().is_some() && !peer.is_gone.load(Ordering::Relaxed);
        (0..self.peers.len()).filter(move |&peer| is_partner(&self.peers[peer]))
    }

    /// Notes that `peer` has gone, and says whether that is news.
    fn dismiss(&self, peer: usize) -> bool {
        !self.peers[peer].is_gone.swap(true, Ordering::Relaxed)
    }

    fn open(&self, message: &[u8]) -> Option<(u8, usize)> {
        let envelope = message.first_chunk::<ENVELOPE_BYTES>()?;
        let [size, peer] =
            [2, 4].map(|at| usize::from(u16::from_le_bytes([envelope[at], envelope[at + 1]])));
        (size == self.peers.len() && peer < size && peer != self.rank)
            .then_some((envelope[0], peer))
    }
}

/// One rank's sockets, and the thread that serves them.
pub struct Mesh {
    shared: Arc<Shared>,
    running: Option<(oneshot::Sender<Duration>, JoinHandle<()>)>,
    /// How long dropping it waits for its last messages to arrive.
    pub linger: Duration,
}

impl Mesh {
    /// The unsent bytes for one peer at which a sender should pause.
    pub const BACKLOG: usize = 4 << 20;

    /// Starts a thread that connects to the other `addresses` when they are needed and appear, and
    /// that calls `notify`. Messages longer than `limit` are refused.
    pub fn start(
        listener: TcpListener,
        addresses: &[SocketAddr],
        rank: usize,
        limit: usize,
        notify: impl Fn(Event) + Send + Sync + 'static,
    ) -> Result<Self> {
        let runtime = super::runtime()?;
        let shared = Arc::new(Shared {
            rank,
            addresses: addresses.to_vec(),
            peers: addresses.iter().map(|_| Peer::default()).collect(),
            is_complete: Arc::default(),
            runtime: runtime.handle().clone(),
            notify: Box::new(notify),
        });
        let (close, closing) = oneshot::channel();
        let (reader, (report, opened)) = (shared.clone(), std::sync::mpsc::channel());
        let work = async move {
            let mut socket = PullSocket::new();
            let gate = Gate::before(&mut socket, limit + 1024).await;
            let outcome = gate.and_then(|gate| gate.admit(listener));
            if report.send(outcome).is_ok() {
                pull(&reader, socket, closing).await;
            }
        };
        let thread = std::thread::Builder::new().name("xpu-zeromq".into());
        let thread = thread.spawn(move || runtime.block_on(work)).trying_to("start network I/O")?;
        let mesh = Self { shared, running: Some((close, thread)), linger: Duration::from_secs(1) };
        opened.recv().trying_to("start network I/O")?.map(|()| mesh)
    }

    /// Queues the concatenation of `parts`.
    pub fn send(&self, peer: usize, parts: &[&[u8]]) {
        self.shared.post(peer, DATA, parts);
    }

    /// Connects to `peer`, so that its death is noticed.
    pub fn connect(&self, peer: usize) {
        self.shared.connect(peer);
    }

    /// The ranks that are connected to this one.
    pub fn partners(&self) -> impl Iterator<Item = usize> {
        self.shared.partners()
    }

    /// A flag to set once every rank has been seen to listen. From then on, one that refuses a
    /// connection has left.
    pub fn is_complete(&self) -> Arc<AtomicBool> {
        self.shared.is_complete.clone()
    }

    /// The unsent bytes for `peer`.
    pub fn backlog(&self, peer: usize) -> usize {
        self.shared.peers[peer].outbox.get().map_or(0, |it| it.backlog.load(Ordering::Relaxed))
    }
}

impl Drop for Mesh {
    fn drop(&mut self) {
        if let Some((close, thread)) = self.running.take()
            && (close.send(self.linger).is_err() | thread.join().is_err())
        {
            tracing::warn!("the ZeroMQ thread ended early");
        }
    }
}

/// Only a rank that has called back is seen to go, so until then this watches its port.
async fn await_answer(shared: Arc<Shared>, peer: usize) {
    let is_awaited = || !shared.peers[peer].has_joined.load(Ordering::Relaxed);
    while is_awaited() {
        tokio::time::sleep(Duration::from_millis(200)).await;
        if is_awaited()
            && shared.is_complete.load(Ordering::Relaxed)
            && let Err(error) = tokio::net::TcpStream::connect(shared.addresses[peer]).await
            && error.kind() == std::io::ErrorKind::ConnectionRefused
            && is_awaited()
        {
            shared.dismiss(peer);
            return (shared.notify)(Event::Left(peer));
        }
    }
}

async fn push(shared: Arc<Shared>, peer: usize, mut queue: mpsc::UnboundedReceiver<Vec<u8>>) {
    let address = shared.addresses[peer];
    loop {
        drop(reach(address).await);
        let mut options = SocketOptions::default();
        if let Ok(identity) = shared.rank.to_string().parse::<PeerIdentity>() {
            options.peer_identity(identity);
        }
        let mut socket = PushSocket::with_options(options);
        let mut outcome = socket.connect(&format!("tcp://{address}")).await;
        if outcome.is_ok() {
            outcome = socket.send(shared.message(HELLO, &[]).into()).await;
        }
        while outcome.is_ok() {
            let Some(message) = queue.recv().await else { return };
            let bytes = message.len();
            outcome = socket.send(message.into()).await;
            let before = shared.connect(peer).backlog.fetch_sub(bytes, Ordering::Relaxed);
            if before >= Mesh::BACKLOG && before - bytes < Mesh::BACKLOG {
                (shared.notify)(Event::Drained);
            }
        }
        tracing::debug!(peer, ?outcome, "lost a connection");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

async fn pull(
    shared: &Arc<Shared>,
    mut socket: PullSocket,
    mut closing: oneshot::Receiver<Duration>,
) {
    let mut monitor = socket.monitor();
    let mut deadline = None;
    while deadline.is_none_or(|it| Instant::now() < it && shared.partners().next().is_some()) {
        tokio::select! {
            message = socket.recv() => {
                let message = message.ok().and_then(|it| it.get(0).cloned()).unwrap_or_default();
                match shared.open(&message) {
                    Some((DATA, peer)) => (shared.notify)(Event::Message(peer, message.slice(ENVELOPE_BYTES..))),
                    Some((HELLO, peer)) => {
                        shared.peers[peer].has_joined.store(true, Ordering::Relaxed);
                        shared.peers[peer].is_gone.store(false, Ordering::Relaxed);
                        if deadline.is_some() && shared.peers[peer].outbox.get().is_none() {
                            shared.post(peer, FAREWELL, &[]);
                        }
                        shared.connect(peer);
                        (shared.notify)(Event::Joined(peer));
                    }
                    Some((FAREWELL, peer)) => {
                        shared.dismiss(peer);
                        shared.post(peer, FAREWELL_HEARD, &[]);
                        (shared.notify)(Event::Left(peer));
                    }
                    Some((FAREWELL_HEARD, peer)) => drop(shared.dismiss(peer)),
                    _ => tracing::debug!("ignored a message that is not from this job"),
                }
            }
            Some(event) = monitor.next() => {
                if let SocketEvent::Disconnected(identity) = event
                    && let Ok(peer) = String::from_utf8_lossy(&identity).parse::<usize>()
                    && shared.peers.get(peer).is_some_and(|it| it.has_joined.load(Ordering::Relaxed))
                    && shared.dismiss(peer)
                {
                    (shared.notify)(Event::Died(peer));
                }
            }
            linger = &mut closing, if deadline.is_none() => {
                let linger = linger.unwrap_or_default().min(Duration::from_secs(3600));
                deadline = Some(Instant::now() + linger);
                shared.partners().for_each(|peer| shared.post(peer, FAREWELL, &[]));
            }
            () = tokio::time::sleep(Duration::from_millis(50)), if deadline.is_some() => {}
        }
    }
}
