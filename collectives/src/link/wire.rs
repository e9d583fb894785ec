//! Packets and faults as the messages of a network.

use super::Packet;
use crate::call::{Header, Span};
use crate::{Fault, Result};

/// In place of a header, whose count is never this large.
const FAULT_MARK: [u8; 8] = [0xff; 8];

pub(crate) fn packet(message: &[u8], sender: usize) -> Result<Packet> {
    let (header, data) = Header::decode(message).ok_or_else(|| Fault::malformed(sender))?;
    Ok(Packet { header, data: Span::of(data) })
}

pub(crate) fn announcement(fault: &Fault) -> Vec<u8> {
    [&FAULT_MARK[..], &fault.encode()].concat()
}

pub(crate) fn fault_in(message: &[u8], sender: usize) -> Option<Fault> {
    message.strip_prefix(&FAULT_MARK).map(|text| Fault::decode(text, sender))
}
