//! ZeroMQ sockets for the transport, the emulator and its client.

mod gate;
mod mesh;

use std::net::{SocketAddr, TcpListener};

use tokio::runtime::Runtime;

pub(crate) use self::gate::{Gate, reach};
pub(crate) use self::mesh::{Event, Mesh};
use crate::Result;
use crate::error::Attempt;

/// A runtime that works only while its owner blocks on it.
pub(crate) fn runtime() -> Result<Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .trying_to("start network I/O")
}

pub(crate) fn listen(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).trying_to(format_args!("listen on {address}"))
}
