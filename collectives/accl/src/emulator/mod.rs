//! ACCL's emulator protocol, JSON over ZeroMQ on loopback: a server around our engine model, and a
//! client for that server or ACCL's own.
//!
//! With base port B and W ranks, rank r takes requests on B + r and other emulators' messages on
//! B + W + r. It publishes its kernel's input on B + 2W + r and subscribes to the kernel's output
//! on B + 3W + r.

mod client;
mod protocol;
mod server;

pub use self::client::Client;
pub use self::server::{Emulator, EmulatorOptions};
