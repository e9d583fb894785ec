//! The instruction stream: host transfers as shim tasks, and the waits that free their descriptors.

use std::collections::BTreeMap;

use super::allocation::Plan;
use super::configuration::{TOKEN_PACKET, Writes};
use super::{Design, FifoId, tracing};
use crate::format::Operation;
use crate::hardware::{Channel, Descriptor, Task, TileKind};
use crate::{Error, Result};

/// A channel queues four tasks, and a shim's four channels share sixteen descriptors.
const TASKS_IN_FLIGHT: usize = 4;

#[derive(Clone, Copy)]
struct Piece {
    /// Its transfer's position in the design.
    transfer: usize,
    buffer: usize,
    descriptor: Descriptor,
    runs: u32,
}

impl Piece {
    fn words(&self) -> f64 {
        f64::from(self.descriptor.length) * f64::from(self.runs)
    }
}

pub fn operations(design: &Design, plan: &Plan) -> Result<Vec<Operation>> {
    let mut queues = BTreeMap::<Channel, Vec<Piece>>::new();
    for position in 0..design.transfers.len() {
        let (channel, pieces) = pieces(design, plan, position)?;
        queues.entry(channel).or_default().extend(pieces);
    }
    let mut shim_ends =
        plan.ends.iter().filter(|(_, channel)| channel.tile.kind() == TileKind::Shim);
    let is_moved = |id| design.transfers.iter().any(|transfer| transfer.fifo == id);
    if let Some((&(id, tile), _)) =
        shim_ends.find(|(end, channel)| !is_moved(end.0) || !queues.contains_key(channel))
    {
        return Err(design
            .get(id)?
            .error(format!("has a loose end in {tile}; `send` or `receive` there")));
    }
    // The host blocks while it waits for a free descriptor, so the channels advance in proportion.
    let mut order = Vec::new();
    for (&channel, pieces) in &queues {
        let (total, mut done) = (pieces.iter().map(Piece::words).sum::<f64>(), 0.0);
        for (number, piece) in pieces.iter().enumerate() {
            let turn = if design.keeps_order { piece.transfer as f64 } else { done / total };
            order.push((turn, channel, number, piece));
            done += piece.words();
        }
    }
    order.sort_by(|a, b| a.0.total_cmp(&b.0));
    let wait = |channel| Operation::Wait { channel, columns: 1, rows: 1 };
    let mut writes = Writes::default();
    plan.parameters.iter().for_each(|&(tile, offset, value)| writes.word(tile, offset, value));
    for (tile, kernel) in design.kernels.iter().filter(|it| !it.1.arguments.is_empty()) {
        writes.block(*tile, 0, &kernel.arguments);
    }
    let trace = design.trace.as_ref().zip(plan.trace);
    if let Some(((cores, bytes), channel)) = trace {
        let descriptor =
            Descriptor { valid: true, length: *bytes as u32 / 4, ..Descriptor::default() };
        let first = describe(&mut writes, channel, 0, design.host_buffers.len(), descriptor);
        writes.word(
            channel.tile,
            channel.queue_offset(),
            Task { first, runs: 1, token: false }.encode(),
        );
        tracing::start(&mut writes, cores, channel.tile);
    }
    for (_, channel, number, &Piece { buffer, descriptor, runs, .. }) in order {
        let tile = channel.tile;
        if number >= TASKS_IN_FLIGHT {
            writes.0.push(wait(channel));
        }
        let first = describe(&mut writes, channel, number, buffer, descriptor);
        if number == 0 {
            writes.bits(tile, channel.control_offset(), 31 << 8, TOKEN_PACKET << 8);
        }
        writes.word(tile, channel.queue_offset(), Task { first, runs, token: true }.encode());
    }
    for (&channel, pieces) in &queues {
        writes.0.extend(std::iter::repeat_n(wait(channel), pieces.len().min(TASKS_IN_FLIGHT)));
    }
    if let Some((_, channel)) = trace {
        tracing::stop(&mut writes, channel.tile);
    }
    Ok(writes.0)
}

/// Writes the descriptor of a channel's task `number`, and gives its id.
fn describe(
    writes: &mut Writes,
    channel: Channel,
    number: usize,
    buffer: usize,
    descriptor: Descriptor,
) -> u8 {
    let id = channel.position() * TASKS_IN_FLIGHT as u8 + (number % TASKS_IN_FLIGHT) as u8;
    let (tile, at) = (channel.tile, channel.tile.descriptor_offset(id));
    writes.block(tile, at, &descriptor.encode(TileKind::Shim));
    let (address, offset) = (tile.address(at + 4), 4 * descriptor.address);
    writes.0.push(Operation::Patch { address, buffer: buffer as u32, offset });
    id
}

fn pieces(design: &Design, plan: &Plan, position: usize) -> Result<(Channel, Vec<Piece>)> {
    let transfer = &design.transfers[position];
    let (id, buffer): (FifoId, _) = (transfer.fifo, transfer.buffer.0);
    let fifo = design.get(id)?;
    let ends = if transfer.sends { std::slice::from_ref(&fifo.producer) } else { &fifo.consumers };
    let mut shims = ends.iter().filter(|tile| tile.kind() == TileKind::Shim);
    let Some(&channel) = shims.find_map(|&tile| plan.ends.get(&(id, tile))) else {
        let (verb, end) = if transfer.sends { ("send", "start") } else { ("receive", "end") };
        return Err(
            fifo.error(format!("does not {end} in a shim, so the host cannot {verb} on it"))
        );
    };
    let bytes = *(design.host_buffers.get(buffer))
        .ok_or_else(|| Error::Invalid("a host buffer belongs to another design".into()))?;
    let pieces = transfer.access.in_host(bytes).map_err(|problem| {
        fifo.error(format!("has an access to host buffer {buffer} that {problem}"))
    })?;
    let packet = fifo.packet.filter(|_| transfer.sends);
    let piece = |(descriptor, runs)| Piece {
        transfer: position,
        buffer,
        descriptor: Descriptor { packet, ..descriptor },
        runs,
    };
    Ok((channel, pieces.into_iter().map(piece).collect()))
}
