//! The requests and replies, and what the engine model answers.

use std::fmt;

use serde::de::{self, Deserializer, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};

use crate::Command;
use crate::model::Engine;

pub(super) const READ_REGISTER: u32 = 0;
pub(super) const WRITE_REGISTER: u32 = 1;
pub(super) const READ_MEMORY: u32 = 2;
pub(super) const WRITE_MEMORY: u32 = 3;
pub(super) const ALLOCATE: u32 = 4;
pub(super) const START: u32 = 5;
pub(super) const POLL: u32 = 6;

pub(super) const OK: i32 = 0;
/// Also a poll's "not yet".
pub(super) const REFUSED: i32 = 1;
const BAD_CALL: i32 = -1;

/// The most data that one request moves.
const DATA_BYTES: u64 = 64 << 20;
/// ACCL's client spends up to eight characters on a byte.
pub(super) const MESSAGE_BYTES: usize = 8 * DATA_BYTES as usize + 4096;

/// A register's word, or one number for each byte.
#[derive(Debug, Default, Serialize)]
#[serde(untagged)]
pub(super) enum Data {
    #[default]
    Absent,
    Word(u32),
    Bytes(Vec<u8>),
}

impl Data {
    fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }
}

// By hand, because the derived form would first hold every byte as a 32-byte value.
impl<'de> Deserialize<'de> for Data {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::Absent)
    }
}

impl<'de> Visitor<'de> for Data {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a 32-bit word or a list of bytes")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(Self::Absent)
    }

    fn visit_u64<E: de::Error>(self, word: u64) -> Result<Self, E> {
        word.try_into().map(Self::Word).map_err(E::custom)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut numbers: A) -> Result<Self, A::Error> {
        let mut bytes = Vec::new();
        while let Some(number) = numbers.next_element::<i16>()? {
            // ACCL's emulator sends C's `char`, which may be signed.
            if !(-128..256).contains(&number) {
                return Err(de::Error::custom(format_args!("{number} is not a byte")));
            }
            bytes.push(number as u8);
        }
        Ok(Self::Bytes(bytes))
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Request {
    #[serde(rename = "type")]
    pub(super) kind: u32,
    pub(super) addr: u64,
    pub(super) len: u64,
    pub(super) host: bool,
    #[serde(skip_serializing_if = "Data::is_absent")]
    pub(super) wdata: Data,
    pub(super) ctrl_id: u32,
    #[serde(flatten)]
    pub(super) command: Command,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Reply {
    pub(super) status: i32,
    #[serde(default, skip_serializing_if = "Data::is_absent")]
    pub(super) rdata: Data,
}

impl From<i32> for Reply {
    fn from(status: i32) -> Self {
        Self { status, rdata: Data::Absent }
    }
}

/// A message on a kernel's port.
#[derive(Serialize, Deserialize)]
pub(super) struct StreamData {
    pub(super) data: Data,
}

impl Request {
    /// The request in `text`, or the reply that refuses it.
    pub(super) fn parse(text: &[u8]) -> Result<Self, Reply> {
        serde_json::from_slice(text).map_err(|error| {
            tracing::warn!(%error, "refused a malformed request");
            // Negative, because 1 would tell a call that it had started and a poll to go on.
            BAD_CALL.into()
        })
    }

    pub(super) fn answer(&self, engine: &mut Engine) -> Reply {
        let register = u32::try_from(self.addr).unwrap_or(u32::MAX);
        let status = |is_ok: bool| Reply::from(if is_ok { OK } else { REFUSED });
        match (self.kind, &self.wdata) {
            (READ_REGISTER, _) => {
                let word = engine.read(register);
                Reply { rdata: Data::Word(word.unwrap_or(0)), ..status(word.is_some()) }
            }
            (WRITE_REGISTER, Data::Word(word)) => status(engine.write(register, *word)),
            (WRITE_REGISTER, Data::Absent) => status(engine.write(register, 0)),
            (READ_MEMORY, _) => {
                let bytes = (self.len <= DATA_BYTES)
                    .then(|| engine.memory(self.host).read(self.addr, self.len as usize));
                match bytes.flatten() {
                    Some(bytes) => Reply { status: OK, rdata: Data::Bytes(bytes) },
                    None => Reply { status: REFUSED, rdata: Data::Bytes(vec![0]) },
                }
            }
            (WRITE_MEMORY, Data::Bytes(bytes)) => {
                let memory = engine.memory(self.host);
                status(
                    memory.allocate(self.addr, bytes.len() as u64)
                        && memory.write(self.addr, bytes),
                )
            }
            (WRITE_MEMORY, Data::Absent) => OK.into(),
            (ALLOCATE, _) => status(engine.memory(self.host).allocate(self.addr, self.len)),
            (START, _) => {
                if engine.start(self.ctrl_id as usize, self.command) { OK } else { BAD_CALL }.into()
            }
            (POLL, _) => engine.poll(self.ctrl_id as usize).map_or(BAD_CALL.into(), status),
            _ => REFUSED.into(),
        }
    }
}
