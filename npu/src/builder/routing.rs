//! Finding a free wire through the switches for each stream.

use std::collections::{BTreeMap, VecDeque};

use super::allocation::{Plan, exhausted};
use super::tracing::TRACE_PACKET;
use super::{Design, FifoId};
use crate::Result;
use crate::hardware::{Endpoint, Port, Side, TileKind};

/// The packet ids that one slave port tells apart.
pub const SLOTS: usize = 4;
/// A switch has six, and a shim's tokens take the last.
const ARBITERS: usize = 5;

/// What the switches are set to.
#[derive(Default)]
pub struct Switches {
    /// The slave port that feeds each master port which carries one stream.
    pub circuits: BTreeMap<Port, Port>,
    /// The master ports that carry packets.
    pub shared: BTreeMap<Port, Shared>,
    /// For each slave port, the master port to which it sends each packet id.
    pub slots: BTreeMap<Port, BTreeMap<u8, Port>>,
}

#[derive(Clone, Copy)]
pub struct Shared {
    pub arbiter: u32,
    /// Traces keep to wires of their own, since they stall once their buffer is full.
    pub carries_trace: bool,
}

pub fn route(design: &Design, plan: &Plan, columns: u8) -> Result<Switches> {
    let mut fifos: Vec<_> = (0..).map(FifoId).zip(&design.fifos).collect();
    // A stream within one column has the fewest ways to go, so it chooses first.
    fifos.sort_by_key(|(_, fifo)| fifo.ends().any(|end| end.column != fifo.producer.column));
    let mut switches = Switches::default();
    let blocked = |what: &str, from, goal: Port| {
        exhausted(goal.tile, "switch ports", format!("{what} finds no free way there from {from}"))
    };
    for (id, fifo) in fifos {
        let port = |tile| plan.ends.get(&(id, tile)).map(|&channel| Endpoint::Dma(channel).port());
        let mut tree = Vec::from_iter(port(fifo.producer));
        for goal in fifo.consumers.iter().filter_map(|&tile| port(tile)) {
            let connected = match fifo.packet {
                Some(header) => switches.connect_packets(&tree, goal, header.id, columns),
                None => switches.connect(&mut tree, goal, columns),
            };
            connected
                .ok_or_else(|| blocked(&format!("FIFO `{}`", fifo.name), fifo.producer, goal))?;
        }
    }
    if let Some(((cores, _), channel)) = design.trace.as_ref().zip(plan.trace) {
        for &core in cores {
            let (start, goal) = (Endpoint::Trace(core, 0).port(), Endpoint::Dma(channel).port());
            let connected = switches.connect_packets(&[start], goal, TRACE_PACKET, columns);
            connected.ok_or_else(|| blocked("the trace", core, goal))?;
        }
    }
    Ok(switches)
}

impl Switches {
    /// Adds a branch to a stream that already passes the slave ports of `tree`.
    fn connect(&mut self, tree: &mut Vec<Port>, goal: Port, columns: u8) -> Option<()> {
        let is_free =
            |_, master| !self.circuits.contains_key(&master) && !self.shared.contains_key(&master);
        let path = shortest_path(is_free, tree, goal, columns)?;
        tree.extend(path.iter().map(|&(_, slave)| slave));
        self.circuits.extend(path);
        Some(())
    }

    fn connect_packets(&mut self, start: &[Port], goal: Port, id: u8, columns: u8) -> Option<()> {
        let carries_trace = id == TRACE_PACKET;
        let is_open = |slave: Port, master: Port| {
            let has_slot = self.slots.get(&slave).is_none_or(|slots| {
                slots.get(&id).map_or(slots.len() < SLOTS, |&chosen| chosen == master)
            });
            has_slot
                && match self.shared.get(&master) {
                    Some(shared) => shared.carries_trace == carries_trace,
                    None => {
                        !self.circuits.contains_key(&master) && self.free_arbiter(master).is_some()
                    }
                }
        };
        for (master, slave) in shortest_path(is_open, start, goal, columns)? {
            if !self.shared.contains_key(&master) {
                let arbiter = self.free_arbiter(master)?;
                self.shared.insert(master, Shared { arbiter, carries_trace });
            }
            self.slots.entry(slave).or_default().insert(id, master);
        }
        Some(())
    }

    fn free_arbiter(&self, master: Port) -> Option<u32> {
        let taken = self.shared.keys().filter(|other| other.tile == master.tile).count();
        (taken < ARBITERS).then_some(taken as u32)
    }
}

/// A stream keeps its number when it turns back, and when it passes through a memory tile.
/// A trace leaves its tile to the south.
fn may_connect(slave: Port, master: Port) -> bool {
    let passes =
        slave.tile.kind() == TileKind::Memory && ![slave.side, master.side].contains(&Side::Dma);
    let turns = slave.side == master.side && !(slave.tile.row == 0 && slave.side == Side::South);
    (slave.index == master.index || !(passes || turns))
        && (slave.side != Side::Trace || master.side == Side::South)
}

/// The fewest connections (master, slave) from any slave port of `tree` to the master `goal`.
fn shortest_path(
    is_open: impl Fn(Port, Port) -> bool,
    tree: &[Port],
    goal: Port,
    columns: u8,
) -> Option<Vec<(Port, Port)>> {
    let mut reached_by: BTreeMap<_, Option<(Port, Port)>> =
        tree.iter().map(|&slave| (slave, None)).collect();
    let mut frontier: VecDeque<Port> = tree.iter().copied().collect();
    while let Some(slave) = frontier.pop_front() {
        let free = |master: &Port| may_connect(slave, *master) && is_open(slave, *master);
        for master in slave.tile.ports(true).filter(free) {
            if master == goal {
                return Some(
                    std::iter::successors(Some((master, slave)), |step| reached_by[&step.1])
                        .collect(),
                );
            }
            let next = master
                .across()
                .filter(|next| next.tile != slave.tile && next.tile.column < columns);
            if let Some(next) = next.filter(|next| !reached_by.contains_key(next)) {
                reached_by.insert(next, Some((master, slave)));
                frontier.push_back(next);
            }
        }
    }
    None
}
