//! Finding a free wire through the switches for each stream.

use std::collections::{BTreeMap, VecDeque};

use super::allocation::{Plan, exhausted};
use super::{Design, FifoId};
use crate::Result;
use crate::hardware::{Endpoint, Port, Side, TileKind};

/// The slave port that feeds each master port in use.
pub type Connections = BTreeMap<Port, Port>;

pub fn route(design: &Design, plan: &Plan, columns: u8) -> Result<Connections> {
    let mut fifos: Vec<_> = (0..).map(FifoId).zip(&design.fifos).collect();
    // A stream within one column has the fewest ways to go, so it chooses first.
    fifos.sort_by_key(|(_, fifo)| fifo.ends().any(|end| end.column != fifo.producer.column));
    let mut connections = Connections::new();
    for (id, fifo) in fifos {
        let port = |tile| plan.ends.get(&(id, tile)).map(|&channel| Endpoint::Dma(channel).port());
        let mut tree = Vec::from_iter(port(fifo.producer));
        for goal in fifo.consumers.iter().filter_map(|&tile| port(tile)) {
            let Some(path) = shortest_path(&connections, &tree, goal, columns) else {
                let detail =
                    format!("FIFO `{}` finds no free way there from {}", fifo.name, fifo.producer);
                return Err(exhausted(goal.tile, "switch ports", detail));
            };
            tree.extend(path.iter().map(|&(_, slave)| slave));
            connections.extend(path);
        }
    }
    Ok(connections)
}

/// A stream keeps its number when it turns back, and when it passes through a memory tile.
fn may_connect(slave: Port, master: Port) -> bool {
    let passes =
        slave.tile.kind() == TileKind::Memory && ![slave.side, master.side].contains(&Side::Dma);
    let turns = slave.side == master.side && !(slave.tile.row == 0 && slave.side == Side::South);
    slave.index == master.index || !(passes || turns)
}

/// The fewest connections (master, slave) from any slave port of `tree` to the master `goal`.
fn shortest_path(
    taken: &Connections,
    tree: &[Port],
    goal: Port,
    columns: u8,
) -> Option<Vec<(Port, Port)>> {
    let mut reached_by: BTreeMap<_, Option<(Port, Port)>> =
        tree.iter().map(|&slave| (slave, None)).collect();
    let mut frontier: VecDeque<Port> = tree.iter().copied().collect();
    while let Some(slave) = frontier.pop_front() {
        let free = |master: &Port| !taken.contains_key(master) && may_connect(slave, *master);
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
