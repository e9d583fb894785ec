//! A plan as register writes, in the order that AMD's compiler uses.

use super::Design;
use super::allocation::{Plan, TilePlan};
use super::routing::Switches;
use crate::format::Operation;
use crate::hardware::{
    CASCADE_CONTROL, CORE_CONTROL, DROP_HEADER, PORT_ENABLE, PORT_PACKETS, PROGRAM_MEMORY, Port,
    Task, Tile, TileKind, shim_dma_port,
};

const ENABLE: u32 = 1;
const RESET: u32 = 2;

/// The packet id under which a shim's tokens reach the firmware.
pub const TOKEN_PACKET: u32 = 15;

/// Offsets in a shim's switch, and what sends tokens from its control port to South 0 through
/// arbiter 5 and selector 3.
const TOKEN_ROUTE: [(u32, u32); 3] = [
    (0x008, PORT_ENABLE | PORT_PACKETS | 1 << (3 + 3) | 5),
    (0x100, PORT_ENABLE | PORT_PACKETS),
    (0x200, TOKEN_PACKET << 24 | 31 << 16 | 1 << 8 | 3 << 4 | 5),
];

#[derive(Default)]
pub struct Writes(pub Vec<Operation>);

impl Writes {
    pub fn word(&mut self, tile: Tile, offset: u32, value: u32) {
        self.0.push(Operation::Write { address: tile.address(offset), value });
    }

    pub fn bits(&mut self, tile: Tile, offset: u32, mask: u32, value: u32) {
        self.0.push(Operation::MaskWrite { address: tile.address(offset), mask, value });
    }

    pub fn block(&mut self, tile: Tile, offset: u32, words: &[u32]) {
        self.0.push(Operation::BlockWrite { address: tile.address(offset), words: words.to_vec() });
    }

    fn bytes(&mut self, tile: Tile, offset: u32, bytes: &[u8]) {
        let word =
            |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
        if !bytes.is_empty() {
            self.block(tile, offset, &bytes.chunks(4).map(word).collect::<Vec<_>>());
        }
    }

    fn load_core(&mut self, tile: Tile, plan: &TilePlan) {
        self.bits(tile, CORE_CONTROL, ENABLE, 0);
        tile.channels().for_each(|channel| self.bits(tile, channel.control_offset(), RESET, RESET));
        self.bytes(tile, PROGRAM_MEMORY, &plan.program);
        plan.data.iter().for_each(|(offset, bytes)| self.bytes(tile, *offset, bytes));
        tile.channels().for_each(|channel| self.bits(tile, channel.control_offset(), RESET, 0));
        self.bits(tile, CORE_CONTROL, RESET, RESET);
        self.bits(tile, CORE_CONTROL, RESET, 0);
    }

    fn start_dmas(&mut self, tile: Tile, plan: &TilePlan) {
        let kind = tile.kind();
        for (id, &value) in (0..).zip(&plan.locks) {
            self.word(tile, tile.lock_offset(id), value.into());
        }
        for (&id, descriptor) in &plan.descriptors {
            self.block(
                tile,
                tile.descriptor_offset(id),
                &descriptor.encode(kind)[..kind.descriptor_words()],
            );
        }
        for &(channel, first) in &plan.channels {
            if let Some(first) = first {
                self.word(
                    tile,
                    channel.queue_offset(),
                    Task { first, runs: 1, token: false }.encode(),
                );
            }
        }
    }

    fn connect(&mut self, switches: &Switches) {
        let mut set = |port: Port, is_master, first: u32, step: u32, value| {
            if let Some(number) = port.number(is_master) {
                self.word(port.tile, port.tile.switch_offset() + first + step * number, value);
            }
        };
        for (&master, &slave) in &switches.circuits {
            set(master, true, 0, 4, PORT_ENABLE | slave.number(false).unwrap_or(0));
            set(slave, false, 0x100, 4, PORT_ENABLE);
        }
        for (&master, shared) in &switches.shared {
            let is_last = master.across().is_none();
            let drop = if is_last && !shared.carries_trace { DROP_HEADER } else { 0 };
            // Each has an arbiter to itself, and takes its selector 0.
            set(master, true, 0, 4, PORT_ENABLE | PORT_PACKETS | drop | 1 << 3 | shared.arbiter);
        }
        for (&slave, slots) in &switches.slots {
            set(slave, false, 0x100, 4, PORT_ENABLE | PORT_PACKETS);
            for (slot, (&id, master)) in (0..).zip(slots) {
                let rule =
                    u32::from(id) << 24 | 31 << 16 | 1 << 8 | switches.shared[master].arbiter;
                set(slave, false, 0x200 + 4 * slot, 16, rule);
            }
        }
    }

    fn connect_shim(&mut self, tile: Tile, plan: &TilePlan) {
        for (offset, value) in TOKEN_ROUTE {
            self.word(tile, tile.switch_offset() + offset, value);
        }
        for &(channel, _) in &plan.channels {
            let (_, multiplexer, shift) = shim_dma_port(channel);
            self.bits(tile, multiplexer, 3 << shift, 1 << shift);
        }
    }
}

pub fn operations(design: &Design, plan: &Plan, switches: Switches) -> Vec<Operation> {
    let of_kind = |kind: TileKind| plan.tiles.iter().filter(move |(tile, _)| tile.kind() == kind);
    let mut writes = Writes::default();
    of_kind(TileKind::Core).for_each(|(&tile, plan)| writes.load_core(tile, plan));
    plan.tiles.iter().for_each(|(&tile, plan)| writes.start_dmas(tile, plan));
    writes.connect(&switches);
    for &[from, to] in &design.cascades {
        let sideways = u32::from(from.row == to.row);
        writes.bits(from, CASCADE_CONTROL, 2, sideways << 1);
        writes.bits(to, CASCADE_CONTROL, 1, sideways);
    }
    of_kind(TileKind::Shim).for_each(|(&tile, plan)| writes.connect_shim(tile, plan));
    of_kind(TileKind::Core).for_each(|(&tile, _)| writes.bits(tile, CORE_CONTROL, ENABLE, ENABLE));
    writes.0
}
