//! An emulator as the driver's device.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::runtime::Runtime;
use zeromq::{ReqSocket, Socket, SocketRecv, SocketSend};

use super::protocol::{self, Data, Reply, Request};
use crate::error::Attempt;
use crate::model::Addresses;
use crate::{Command, EngineDevice, EngineMemory, Placement};
use crate::{Error, Result, zmq};

/// The most data in one request.
const PIECE: usize = 1 << 20;

struct Connection {
    socket: ReqSocket,
    runtime: Runtime,
    address: SocketAddr,
    timeout: Duration,
    addresses: Addresses,
}

impl Connection {
    fn failure(&self, cause: impl ToString) -> Error {
        Error::system(format_args!("use the emulator at {}", self.address), cause)
    }

    fn exchange(&mut self, request: &Request) -> Result<Reply> {
        let text = serde_json::to_vec(request).trying_to("write a request")?;
        let answer = self.runtime.block_on(async {
            let exchange = async {
                self.socket.send(text.into()).await?;
                self.socket.recv().await
            };
            tokio::time::timeout(self.timeout, exchange).await
        });
        let answer = answer.map_err(|_| {
            self.failure(format_args!("it did not answer within {:?}", self.timeout))
        })?;
        let answer = answer.map_err(|cause| self.failure(cause))?;
        serde_json::from_slice(answer.get(0).map_or(&[], |it| it))
            .map_err(|cause| self.failure(cause))
    }

    fn ask(&mut self, request: Request) -> Result<Data> {
        match self.exchange(&request)? {
            Reply { status: protocol::OK, rdata } => Ok(rdata),
            Reply { status, .. } => Err(self.failure(format_args!(
                "a request of type {} at {:#x} got status {status}",
                request.kind, request.addr
            ))),
        }
    }
}

/// A connection to one rank's emulator, ours or ACCL's. Its calls block, so asynchronous code makes
/// them on a blocking thread.
pub struct Client(Arc<Mutex<Connection>>);

impl Client {
    /// Connects to `port` on this host. It waits `timeout` for the emulator, and for each answer.
    pub fn connect(port: u16, timeout: Duration) -> Result<Self> {
        let (runtime, address) = (zmq::runtime()?, SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
        let connect = async {
            drop(zmq::reach(address).await);
            let mut socket = ReqSocket::new();
            socket.connect(&format!("tcp://{address}")).await.map(|()| socket)
        };
        let unavailable = |reason: String| {
            Error::unavailable(
                "the ACCL emulator",
                reason,
                "start one for each rank with `xpu collectives emulate`",
            )
        };
        let socket = runtime
            .block_on(async { tokio::time::timeout(timeout, connect).await })
            .map_err(|_| unavailable(format!("nothing answered at {address} within {timeout:?}")))?
            .map_err(|cause| unavailable(format!("{address}: {cause}")))?;
        let connection =
            Connection { socket, runtime, address, timeout, addresses: Addresses::default() };
        Ok(Self(Arc::new(Mutex::new(connection))))
    }
}

impl EngineDevice for Client {
    fn read(&mut self, offset: u32) -> Result<u32> {
        let mut connection = self.0.lock();
        match connection.ask(Request {
            kind: protocol::READ_REGISTER,
            addr: offset.into(),
            ..Request::default()
        })? {
            Data::Word(word) => Ok(word),
            _ => Err(connection.failure("a register read got no word")),
        }
    }

    fn write(&mut self, offset: u32, value: u32) -> Result<()> {
        let request = Request {
            kind: protocol::WRITE_REGISTER,
            addr: offset.into(),
            wdata: Data::Word(value),
            ..Request::default()
        };
        self.0.lock().ask(request).map(drop)
    }

    fn allocate(&mut self, bytes: usize, placement: Placement) -> Result<Box<dyn EngineMemory>> {
        let (address, is_host) =
            (self.0.lock().addresses.take(bytes)?, placement == Placement::Host);
        let memory = EmulatedMemory { connection: self.0.clone(), address, is_host };
        self.0.lock().ask(memory.request(protocol::ALLOCATE, 0, bytes))?;
        Ok(Box::new(memory))
    }

    fn start(&mut self, command: &Command) -> Result<()> {
        self.0
            .lock()
            .ask(Request { kind: protocol::START, command: *command, ..Request::default() })
            .map(drop)
    }

    fn poll(&mut self) -> Result<bool> {
        let mut connection = self.0.lock();
        match connection.exchange(&Request { kind: protocol::POLL, ..Request::default() })?.status {
            protocol::OK => Ok(true),
            protocol::REFUSED => Ok(false),
            status => Err(connection.failure(format_args!("a poll got status {status}"))),
        }
    }
}

struct EmulatedMemory {
    connection: Arc<Mutex<Connection>>,
    address: u64,
    is_host: bool,
}

impl EmulatedMemory {
    fn request(&self, kind: u32, offset: usize, bytes: usize) -> Request {
        Request {
            kind,
            addr: self.address + offset as u64,
            len: bytes as u64,
            host: self.is_host,
            ..Request::default()
        }
    }
}

impl EngineMemory for EmulatedMemory {
    fn address(&self) -> u64 {
        self.address
    }

    fn is_host(&self) -> bool {
        self.is_host
    }

    fn upload(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        for (piece, offset) in bytes.chunks(PIECE).zip((offset..).step_by(PIECE)) {
            let request = self.request(protocol::WRITE_MEMORY, offset, piece.len());
            self.connection
                .lock()
                .ask(Request { wdata: Data::Bytes(piece.to_vec()), ..request })?;
        }
        Ok(())
    }

    fn download(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let mut connection = self.connection.lock();
        for (piece, offset) in bytes.chunks_mut(PIECE).zip((offset..).step_by(PIECE)) {
            match connection.ask(self.request(protocol::READ_MEMORY, offset, piece.len()))? {
                Data::Bytes(data) if data.len() == piece.len() => piece.copy_from_slice(&data),
                _ => return Err(connection.failure("a memory read got the wrong number of bytes")),
            }
        }
        Ok(())
    }
}

impl Drop for EmulatedMemory {
    fn drop(&mut self) {
        self.connection.lock().addresses.free(self.address);
    }
}
