//! Kernels that are driven through their registers, and `hostctrl`, which makes an engine's calls.

use super::Command;
use crate::{Error, Result};

/// The 32-bit registers of one block on a card, by byte offset.
pub trait Registers: Send {
    /// Reads one.
    fn read(&mut self, offset: u32) -> Result<u32>;

    /// Writes one.
    fn write(&mut self, offset: u32, value: u32) -> Result<()>;
}

const CONTROL: u32 = 0;
const START: u32 = 1;
/// Cleared by reading it.
const DONE: u32 = 2;
const IDLE: u32 = 4;

/// Starts a kernel that is idle, after writing `arguments` at their offsets.
pub(super) fn start_kernel(
    kernel: &mut dyn Registers,
    name: &str,
    arguments: impl IntoIterator<Item = (u32, u32)>,
) -> Result<()> {
    if kernel.read(CONTROL)? & IDLE == 0 {
        return Err(Error::system(
            format_args!("start {name}"),
            "it is still in an earlier call; reset or reprogram the card",
        ));
    }
    arguments.into_iter().try_for_each(|(offset, value)| kernel.write(offset, value))?;
    kernel.write(CONTROL, START)
}

pub(super) fn is_done(kernel: &mut dyn Registers) -> Result<bool> {
    Ok(kernel.read(CONTROL)? & DONE != 0)
}

/// The two registers of a 64-bit argument.
pub(super) fn wide(offset: u32, value: u64) -> [(u32, u32); 2] {
    [(offset, value as u32), (offset + 4, (value >> 32) as u32)]
}

/// Starts a call. It writes all twelve arguments, as the engine reads all for any opcode.
pub(super) fn start(hostctrl: &mut dyn Registers, command: &Command) -> Result<()> {
    let Command {
        scenario,
        count,
        comm,
        root_src_dst,
        function,
        tag,
        arithcfg,
        compression_flags,
        stream_flags,
        ..
    } = *command;
    let words = [
        scenario,
        count,
        comm,
        root_src_dst,
        function,
        tag,
        arithcfg,
        compression_flags,
        stream_flags,
    ];
    let addresses =
        [wide(0x58, command.addr_0), wide(0x64, command.addr_1), wide(0x70, command.addr_2)];
    start_kernel(
        hostctrl,
        "the engine",
        (0x10..).step_by(8).zip(words).chain(addresses.into_iter().flatten()),
    )
}
