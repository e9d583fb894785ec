//! Collectives, on every transport at hand.

mod driver;
mod emulator;
mod faults;
mod gpu;
mod hardware;
mod job;
mod messages;
mod processes;
mod properties;
mod support;
