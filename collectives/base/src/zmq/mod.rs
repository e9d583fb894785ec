//! ZeroMQ sockets for the transport, the emulator and its client.

mod gate;
mod mesh;

use std::net::{SocketAddr, TcpListener};

use tokio::runtime::Runtime;

pub use self::gate::{Gate, reach};
pub use self::mesh::{Event, Mesh};
use crate::Result;
use crate::error::Attempt;

/// A runtime that works only while its owner blocks on it.
pub fn runtime() -> Result<Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .trying_to("start network I/O")
}

/// Binds a socket to `address`.
pub fn listen(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).trying_to(format_args!("listen on {address}"))
}
