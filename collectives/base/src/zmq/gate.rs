//! Keeps oversized messages from a socket.
//!
//! The `zeromq` crate allocates whatever length a frame declares, so nine stray bytes would end the
//! process. Peers therefore connect to a relay, which hangs up on a message past the limit.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use tokio::io::{AsyncBufRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, BufWriter};
use tokio::net::{TcpListener, TcpStream};
use zeromq::Socket;

use crate::Result;
use crate::error::Attempt;

const GREETING_BYTES: u64 = 64;
const MORE: u8 = 1;
const LONG: u8 = 2;
/// A command may come between the frames of a message, so it ends none.
const COMMAND: u8 = 4;
/// What a frame counts for beyond its bytes, so that endless empty ones reach the limit too.
const FRAME_COST: u64 = 64;

/// The relay before one socket.
#[derive(Clone, Copy)]
pub struct Gate {
    inner: SocketAddr,
    limit: u64,
}

impl Gate {
    /// Binds `socket` to a private port, to be reached by messages of at most `limit` bytes.
    pub async fn before(socket: &mut impl Socket, limit: usize) -> Result<Self> {
        let listener = super::listen((Ipv4Addr::LOCALHOST, 0).into())?;
        let inner = listener.local_addr().trying_to("open a socket")?;
        socket.bind_listener(listener).await.trying_to("open a socket")?;
        Ok(Self { inner, limit: limit as u64 })
    }

    /// Admits the peers that call on `listener`.
    pub fn admit(self, listener: std::net::TcpListener) -> Result<()> {
        let listener =
            listener.set_nonblocking(true).and_then(|()| TcpListener::from_std(listener));
        let listener = listener.trying_to("open a socket")?;
        tokio::spawn(async move {
            loop {
                match listener.accept().await {
                    Ok((peer, _)) => drop(tokio::spawn(self.relay(peer))),
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept a connection");
                        tokio::time::sleep(Duration::from_millis(100)).await;
                    }
                }
            }
        });
        Ok(())
    }

    /// Connects to `peer` whenever it listens.
    pub fn dial(self, peer: SocketAddr) {
        tokio::spawn(async move {
            loop {
                self.relay(reach(peer).await).await;
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        });
    }

    async fn relay(self, mut peer: TcpStream) {
        let relay = async {
            let mut inner = TcpStream::connect(self.inner).await?;
            peer.set_nodelay(true).and(inner.set_nodelay(true))?;
            let ((from_peer, mut to_peer), (mut from_inner, to_inner)) =
                (peer.split(), inner.split());
            let (from_peer, to_inner) =
                (BufReader::with_capacity(1 << 16, from_peer), BufWriter::new(to_inner));
            tokio::select! {
                end = self.forward(from_peer, to_inner) => end,
                end = tokio::io::copy(&mut from_inner, &mut to_peer) => end.map(drop),
            }
        };
        if let Err(error) = relay.await
            && error.kind() == io::ErrorKind::InvalidData
        {
            tracing::warn!(%error, "refused a message");
        }
    }

    async fn forward(
        self,
        mut from: impl AsyncBufRead + Unpin,
        mut to: impl AsyncWrite + Unpin,
    ) -> io::Result<()> {
        let (mut length, mut total) = (GREETING_BYTES, 0_u64);
        loop {
            tokio::io::copy_buf(&mut (&mut from).take(length), &mut to).await?;
            let flags = from.read_u8().await?;
            length = if flags & LONG == 0 {
                from.read_u8().await?.into()
            } else {
                from.read_u64().await?
            };
            total = total.saturating_add(length).saturating_add(FRAME_COST);
            if total > self.limit {
                let message = format!("it has more than {} bytes", self.limit);
                return Err(io::Error::new(io::ErrorKind::InvalidData, message));
            }
            if flags & (MORE | COMMAND) == 0 {
                total = 0;
            }
            to.write_u8(flags).await?;
            to.write_all(&length.to_be_bytes()[if flags & LONG == 0 { 7 } else { 0 }..]).await?;
        }
    }
}

/// Calls `address` until it answers.
pub async fn reach(address: SocketAddr) -> TcpStream {
    let mut pause = Duration::from_millis(5);
    loop {
        match TcpStream::connect(address).await {
            // A call to a closed port on this host can be answered by the calling socket itself.
            Ok(stream) if stream.local_addr().ok() != Some(address) => return stream,
            _ => tokio::time::sleep(pause).await,
        }
        pause = (2 * pause).min(Duration::from_millis(250));
    }
}
