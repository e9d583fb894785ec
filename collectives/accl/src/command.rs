//! A call as the engine receives it.

use serde::{Deserialize, Serialize};

use crate::Operation;

/// The tag of a message that fits any receive.
pub const TAG_ANY: u32 = u32::MAX;

pub(super) const LAST_STREAM_ID: u32 = 246;

/// The twelve arguments of the `hostctrl` kernel, under their names in the emulator's protocol.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Command {
    /// The opcode.
    pub scenario: u32,
    /// The elements in a block, or a setting's value.
    pub count: u32,
    /// The offset of the communicator's record in exchange memory.
    pub comm: u32,
    /// The root, source or destination.
    pub root_src_dst: u32,
    /// The reduction, or which setting.
    pub function: u32,
    /// A message's tag or a stream's id.
    pub tag: u32,
    /// The offset of the arithmetic record in exchange memory.
    pub arithcfg: u32,
    /// Which operands are narrow, and whether the wire is.
    pub compression_flags: u32,
    /// Which operands are streams, and which are in host memory.
    pub stream_flags: u32,
    /// The first operand.
    pub addr_0: u64,
    /// The second operand.
    pub addr_1: u64,
    /// The result.
    pub addr_2: u64,
}

/// One of a call's three operands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Slot {
    First,
    Second,
    Result,
}

impl Slot {
    pub(super) const NARROW_WIRE: u32 = 8;

    pub(super) fn narrow_flag(self) -> u32 {
        1 << self as u32
    }

    pub(super) fn host_flag(self) -> u32 {
        0x100 << self as u32
    }

    /// 0 for the operand that cannot be a stream.
    pub(super) fn stream_flag(self) -> u32 {
        [1, 0, 2][self as usize]
    }
}

impl Command {
    pub(super) fn address(&self, slot: Slot) -> u64 {
        [self.addr_0, self.addr_1, self.addr_2][slot as usize]
    }

    pub(super) fn setting(setting: Setting, value: u32) -> Self {
        Self { function: setting as u32, count: value, tag: TAG_ANY, ..Self::default() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Opcode {
    Config,
    Copy,
    Combine,
    Send,
    Recv,
    Collective(Operation),
    Nop,
}

const OPCODES: [(u32, Opcode); 15] = [
    (0, Opcode::Config),
    (1, Opcode::Copy),
    (2, Opcode::Combine),
    (3, Opcode::Send),
    (4, Opcode::Recv),
    (5, Opcode::Collective(Operation::Broadcast)),
    (6, Opcode::Collective(Operation::Scatter)),
    (7, Opcode::Collective(Operation::Gather)),
    (8, Opcode::Collective(Operation::Reduce)),
    (9, Opcode::Collective(Operation::Allgather)),
    (10, Opcode::Collective(Operation::Allreduce)),
    (11, Opcode::Collective(Operation::ReduceScatter)),
    (12, Opcode::Collective(Operation::Barrier)),
    (13, Opcode::Collective(Operation::Alltoall)),
    (255, Opcode::Nop),
];

impl Opcode {
    pub(super) fn from_number(number: u32) -> Option<Self> {
        OPCODES.iter().find(|it| it.0 == number).map(|it| it.1)
    }

    pub(super) fn number(self) -> u32 {
        OPCODES.iter().find(|it| it.1 == self).map_or(u32::MAX, |it| it.0)
    }

    pub(super) fn name(self) -> String {
        match self {
            Self::Collective(operation) => operation.to_string(),
            other => format!("{other:?}").to_lowercase(),
        }
    }
}

/// What a config call does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Setting {
    Reset,
    Enable,
    Timeout,
    EagerLimit,
    RendezvousLimit,
}

impl Setting {
    pub(super) const ALL: [Self; 5] =
        [Self::Reset, Self::Enable, Self::Timeout, Self::EagerLimit, Self::RendezvousLimit];
}
