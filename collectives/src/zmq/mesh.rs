//! Ordered messages between all ranks: a PULL socket each, and a PUSH socket to every other.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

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

pub(crate) enum Event {
    Joined(usize),
    Message(usize, Bytes),
    Left(usize),
    Died(usize),
    /// A backlog has fallen below [`Mesh::BACKLOG`].
    Drained,
}

struct Outbox {
    queue: mpsc::UnboundedSender<Vec<u8>>,
    backlog: AtomicUsize,
}

struct Shared {
    rank: usize,
    outboxes: Vec<Outbox>,
    notify: Box<dyn Fn(Event) + Send + Sync>,
}

impl Shared {
    fn message(&self, kind: u8, parts: &[&[u8]]) -> Vec<u8> {
        let [size, rank] =
            [self.outboxes.len(), self.rank].map(|number| (number as u16).to_le_bytes());
        let envelope: [u8; ENVELOPE_BYTES] = [kind, 0, size[0], size[1], rank[0], rank[1], 0, 0];
        [&[&envelope[..]], parts].concat().concat()
    }

    fn post(&self, peer: usize, kind: u8, parts: &[&[u8]]) {
        let message = self.message(kind, parts);
        self.outboxes[peer].backlog.fetch_add(message.len(), Ordering::Relaxed);
        // Only this rank's own outbox has no reader.
        let _ = self.outboxes[peer].queue.send(message);
    }

    fn open(&self, message: &[u8]) -> Option<(u8, usize)> {
        let envelope = message.first_chunk::<ENVELOPE_BYTES>()?;
        let [size, peer] =
            [2, 4].map(|at| usize::from(u16::from_le_bytes([envelope[at], envelope[at + 1]])));
        (size == self.outboxes.len() && peer < size && peer != self.rank)
            .then_some((envelope[0], peer))
    }
}

pub(crate) struct Mesh {
    shared: Arc<Shared>,
    running: Option<(oneshot::Sender<Duration>, JoinHandle<()>)>,
    /// How long dropping it waits for its last messages to arrive.
    pub(crate) linger: Duration,
}

impl Mesh {
    /// The unsent bytes for one peer at which a sender should pause.
    pub(crate) const BACKLOG: usize = 4 << 20;

    /// Starts a thread that connects to the other `addresses` as they appear, and that calls
    /// `notify`. Messages longer than `limit` are refused.
    pub(crate) fn start(
        listener: TcpListener,
        addresses: &[SocketAddr],
        rank: usize,
        limit: usize,
        notify: impl Fn(Event) + Send + Sync + 'static,
    ) -> Result<Self> {
        let (senders, queues): (Vec<_>, Vec<_>) =
            addresses.iter().map(|_| mpsc::unbounded_channel()).unzip();
        let outboxes =
            senders.into_iter().map(|queue| Outbox { queue, backlog: 0.into() }).collect();
        let shared = Arc::new(Shared { rank, outboxes, notify: Box::new(notify) });
        let runtime = super::runtime()?;
        for (peer, queue) in queues.into_iter().enumerate().filter(|(peer, _)| *peer != rank) {
            runtime.spawn(push(shared.clone(), peer, addresses[peer], queue));
        }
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
    pub(crate) fn send(&self, peer: usize, parts: &[&[u8]]) {
        self.shared.post(peer, DATA, parts);
    }

    pub(crate) fn backlog(&self, peer: usize) -> usize {
        self.shared.outboxes[peer].backlog.load(Ordering::Relaxed)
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

async fn push(
    shared: Arc<Shared>,
    peer: usize,
    address: SocketAddr,
    mut queue: mpsc::UnboundedReceiver<Vec<u8>>,
) {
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
            let before = shared.outboxes[peer].backlog.fetch_sub(bytes, Ordering::Relaxed);
            if before >= Mesh::BACKLOG && before - bytes < Mesh::BACKLOG {
                (shared.notify)(Event::Drained);
            }
        }
        tracing::debug!(peer, ?outcome, "lost a connection");
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

async fn pull(shared: &Shared, mut socket: PullSocket, mut closing: oneshot::Receiver<Duration>) {
    let mut monitor = socket.monitor();
    // The ranks that may still be waiting for messages from this one.
    let mut is_present = vec![false; shared.outboxes.len()];
    let mut deadline = None;
    while deadline.is_none() || is_present.contains(&true) {
        tokio::select! {
            message = socket.recv() => {
                let message = message.ok().and_then(|it| it.get(0).cloned()).unwrap_or_default();
                match shared.open(&message) {
                    Some((DATA, peer)) => (shared.notify)(Event::Message(peer, message.slice(ENVELOPE_BYTES..))),
                    Some((HELLO, peer)) => {
                        is_present[peer] = true;
                        (shared.notify)(Event::Joined(peer));
                    }
                    Some((FAREWELL, peer)) => {
                        is_present[peer] = false;
                        shared.post(peer, FAREWELL_HEARD, &[]);
                        (shared.notify)(Event::Left(peer));
                    }
                    Some((FAREWELL_HEARD, peer)) => is_present[peer] = false,
                    _ => tracing::debug!("ignored a message that is not from this job"),
                }
            }
            Some(event) = monitor.next() => {
                if let SocketEvent::Disconnected(identity) = event
                    && let Ok(peer) = String::from_utf8_lossy(&identity).parse::<usize>()
                    && is_present.get_mut(peer).is_some_and(std::mem::take)
                {
                    (shared.notify)(Event::Died(peer));
                }
            }
            linger = &mut closing, if deadline.is_none() => {
                let linger = linger.unwrap_or_default().min(Duration::from_secs(3600));
                deadline = Some(tokio::time::Instant::now() + linger);
                (0..is_present.len()).filter(|&peer| is_present[peer]).for_each(|peer| shared.post(peer, FAREWELL, &[]));
            }
            () = tokio::time::sleep_until(deadline.unwrap_or_else(tokio::time::Instant::now)), if deadline.is_some() => return,
        }
    }
}
