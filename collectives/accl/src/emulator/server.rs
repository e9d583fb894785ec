//! One emulated rank.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::thread::JoinHandle;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;
use zeromq::{PubSocket, RouterSocket, Socket, SocketRecv, SocketSend, SubSocket, ZmqMessage};

use super::protocol::{self, Data, Reply, Request, StreamData};
use crate::Stack;
use crate::error::{Attempt, require};
use crate::model::{self, Emission, Engine};
use crate::zmq::{self, Event, Gate, Mesh};
use crate::{RankFile, Result};

/// Clients poll in a tight loop, so an answer of "not yet" is held back this long.
const POLL_PATIENCE: Duration = Duration::from_millis(20);

/// The flags of ACCL's `cclo_emu`.
#[derive(Debug, Clone, Copy)]
pub struct EmulatorOptions {
    /// The number of ranks.
    pub size: usize,
    /// This one.
    pub rank: usize,
    /// The first of the `4 * size` ports that the job uses.
    pub first_port: u16,
    /// Whether the kernel's input comes back as its output.
    pub loops_back: bool,
    /// The stack in the hardware id. Every call works with each.
    pub stack: Stack,
}

impl Default for EmulatorOptions {
    fn default() -> Self {
        Self {
            size: 1,
            rank: 0,
            first_port: RankFile::FIRST_PORT,
            loops_back: false,
            stack: Stack::Tcp,
        }
    }
}

impl EmulatorOptions {
    /// The address of `rank` in one of the four rows of ports.
    fn address(&self, row: usize, rank: usize) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.first_port + (row * self.size + rank) as u16).into()
    }
}

/// A running emulator. Dropping it stops it.
pub struct Emulator {
    stop: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<Result<()>>>,
}

impl Emulator {
    /// Listens on loopback, and serves on a thread that sleeps when there is nothing to do.
    pub fn start(options: EmulatorOptions) -> Result<Self> {
        let EmulatorOptions { size, rank, first_port, .. } = options;
        xpu_collectives_base::check_place(rank, size)?;
        require!(
            first_port > 0 && usize::from(first_port) + 4 * size <= 1 << 16,
            "{} ports from {first_port} do not all lie in 1..=65535",
            4 * size
        );
        let [requests, network, kernel] =
            [0, 1, 2].map(|row| zmq::listen(options.address(row, rank)));
        let (requests, network, kernel) = (requests?, network?, kernel?);
        let peers: Vec<_> = (0..size).map(|peer| options.address(1, peer)).collect();
        let (arrival, arrivals) = mpsc::unbounded_channel();
        let mesh = Mesh::start(network, &peers, rank, model::MESSAGE_BYTES, move |event| {
            if let Event::Message(peer, message) = event {
                // Nobody receives only while the emulator stops.
                let _ = arrival.send((peer, message));
            }
        })?;
        let (runtime, (stop, stopped)) = (zmq::runtime()?, oneshot::channel());
        let serve = async move {
            let server = Server::open(options, mesh, requests, kernel).await?;
            tokio::select! { () = server.serve(arrivals) => {}, _ = stopped => {} }
            Ok(())
        };
        let thread = std::thread::Builder::new().name("xpu-emulator".into());
        let thread =
            thread.spawn(move || runtime.block_on(serve)).trying_to("start the emulator")?;
        Ok(Self { stop: Some(stop), thread: Some(thread) })
    }

    /// Serves until the process ends, unless the sockets fail.
    pub fn wait(mut self) -> Result<()> {
        let outcome = self.thread.take().map(JoinHandle::join).transpose();
        outcome.map_err(|_| "its thread panicked").trying_to("emulate")?.unwrap_or(Ok(()))
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        drop(self.stop.take());
        if let Some(Ok(Err(error))) = self.thread.take().map(JoinHandle::join) {
            tracing::warn!(%error, "the emulator had failed");
        }
    }
}

struct Server {
    options: EmulatorOptions,
    engine: Engine,
    mesh: Mesh,
    // A ROUTER looks like a REP to its clients, and can answer them out of turn.
    requests: RouterSocket,
    to_kernel: PubSocket,
    from_kernel: SubSocket,
    /// Polls that are held back, oldest first, each with its return address and its deadline.
    polls: Vec<(Request, Vec<Bytes>, Instant)>,
}

impl Server {
    async fn open(
        options: EmulatorOptions,
        mesh: Mesh,
        clients: TcpListener,
        kernel: TcpListener,
    ) -> Result<Self> {
        let (mut requests, mut to_kernel, mut from_kernel) =
            (RouterSocket::new(), PubSocket::new(), SubSocket::new());
        Gate::before(&mut requests, protocol::MESSAGE_BYTES).await?.admit(clients)?;
        Gate::before(&mut to_kernel, 4096).await?.admit(kernel)?;
        from_kernel.subscribe("").await.trying_to("open a socket")?;
        if !options.loops_back {
            Gate::before(&mut from_kernel, protocol::MESSAGE_BYTES)
                .await?
                .dial(options.address(3, options.rank));
        }
        let engine = Engine::new(options.stack, options.loops_back);
        Ok(Self { options, engine, mesh, requests, to_kernel, from_kernel, polls: Vec::new() })
    }

    async fn serve(mut self, mut arrivals: mpsc::UnboundedReceiver<(usize, Bytes)>) {
        loop {
            let deadline = self.polls.first().map(|poll| poll.2);
            tokio::select! {
                Some((peer, message)) = arrivals.recv() => self.engine.deliver(peer as u32, &message),
                message = self.requests.recv() => match message {
                    Ok(message) => self.take_request(message.into_vec()).await,
                    Err(error) => tracing::debug!(%error, "lost a client"),
                },
                message = self.from_kernel.recv(), if !self.options.loops_back => match message {
                    Ok(message) => self.take_stream_data(message.get(1)),
                    Err(error) => tracing::debug!(%error, "lost the kernel"),
                },
                () = tokio::time::sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {}
            }
            self.pass_on_emissions().await;
            for (poll, client, deadline) in std::mem::take(&mut self.polls) {
                match poll.answer(&mut self.engine) {
                    Reply { status: protocol::REFUSED, .. } if Instant::now() < deadline => {
                        self.polls.push((poll, client, deadline))
                    }
                    reply => self.reply(client, reply).await,
                }
            }
        }
    }

    async fn take_request(&mut self, mut frames: Vec<Bytes>) {
        let text = frames.pop().unwrap_or_default();
        frames.truncate(
            frames.iter().position(Bytes::is_empty).map_or(frames.len(), |delimiter| delimiter + 1),
        );
        let reply = match Request::parse(&text) {
            Ok(poll) if poll.kind == protocol::POLL => {
                return self.polls.push((poll, frames, Instant::now() + POLL_PATIENCE));
            }
            Ok(request) => {
                if request.kind == protocol::START {
                    // A poll from a client that has since died must not take this call's completion.
                    for (_, client, _) in self
                        .polls
                        .extract_if(.., |it| it.0.ctrl_id == request.ctrl_id)
                        .collect::<Vec<_>>()
                    {
                        self.reply(client, protocol::REFUSED.into()).await;
                    }
                }
                request.answer(&mut self.engine)
            }
            Err(refusal) => refusal,
        };
        self.pass_on_emissions().await;
        self.reply(frames, reply).await;
    }

    async fn reply(&mut self, mut frames: Vec<Bytes>, reply: Reply) {
        frames.push(serde_json::to_vec(&reply).unwrap_or_default().into());
        if frames.len() > 1
            && let Ok(message) = ZmqMessage::try_from(frames)
            && let Err(error) = self.requests.send(message).await
        {
            tracing::debug!(%error, "lost a client");
        }
    }

    fn take_stream_data(&mut self, text: Option<&Bytes>) {
        match text.and_then(|text| serde_json::from_slice(text).ok()) {
            Some(StreamData { data: Data::Bytes(bytes) }) => self.engine.feed(&bytes),
            _ => tracing::warn!("refused malformed stream data"),
        }
    }

    async fn pass_on_emissions(&mut self) {
        while let emissions = self.engine.take_emissions()
            && !emissions.is_empty()
        {
            for emission in emissions {
                match emission {
                    Emission::Message { session, bytes } => match session as usize {
                        peer if peer == self.options.rank => self.engine.deliver(session, &bytes),
                        peer if peer < self.options.size => self.mesh.send(peer, &[&bytes]),
                        _ => tracing::warn!(
                            session,
                            "dropped a message for a session that is no rank"
                        ),
                    },
                    Emission::Stream { id, bytes } => {
                        let mut message = ZmqMessage::from(id.to_string());
                        message.push_back(
                            serde_json::to_vec(&StreamData { data: Data::Bytes(bytes) })
                                .unwrap_or_default()
                                .into(),
                        );
                        if let Err(error) = self.to_kernel.send(message).await {
                            tracing::debug!(%error, "lost the kernel");
                        }
                    }
                }
            }
        }
    }
}
