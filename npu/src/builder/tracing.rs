//! Starting and stopping the cores' trace units, by events that a shim broadcasts to all at once.

use super::configuration::Writes;
use crate::Tile;
use crate::trace::Module;

/// The id of every trace packet. Its header also names its tile.
pub const TRACE_PACKET: u8 = 31;

/// `event #0`, `event #1`, an acquire, a release, and stalls on a lock, a stream and the cascade.
const EVENTS: [u8; 8] = [33, 34, 44, 45, 26, 24, 25, 0];

const TIMER_CONTROL: u32 = 0x3_4000;
const GENERATE_EVENT: u32 = 0x3_4008;
const FIRST_BROADCAST: u32 = 0x3_4010;
/// The event that broadcast line 0 raises in a core.
const BROADCAST_EVENT: u32 = 107;

/// A broadcast line, and the shim's user event that drives it.
const START: (u32, u32) = (15, 127);
const STOP: (u32, u32) = (14, 126);

pub fn start(writes: &mut Writes, cores: &[Tile], shim: Tile) {
    let control = Module::Core.control_offset();
    let [start, stop] = [START, STOP].map(|(line, _)| BROADCAST_EVENT + line);
    let events = u64::from_le_bytes(EVENTS);
    for &core in cores {
        writes.word(core, control, stop << 24 | start << 16);
        writes.word(core, control + 4, TRACE_PACKET.into());
        writes.word(core, control + 0x10, events as u32);
        writes.word(core, control + 0x14, (events >> 32) as u32);
        writes.word(core, TIMER_CONTROL, start << 8);
    }
    broadcast(writes, shim, START);
}

/// Has the units send what they still hold.
pub fn stop(writes: &mut Writes, shim: Tile) {
    broadcast(writes, shim, STOP);
}

fn broadcast(writes: &mut Writes, shim: Tile, (line, event): (u32, u32)) {
    writes.word(shim, FIRST_BROADCAST + 4 * line, event);
    writes.word(shim, GENERATE_EVENT, event);
}
