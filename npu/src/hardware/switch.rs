//! Stream switches: their ports, and where a stream that enters one comes out.

use std::fmt;

use serde::Serialize;

use super::{Channel, Direction, Registers, Tile, TileKind};

pub const PORT_ENABLE: u32 = 1 << 31;
pub const PORT_PACKETS: u32 = 1 << 30;
pub const DROP_HEADER: u32 = 1 << 7;
pub const SHIM_MUX: u32 = 0x1_F000;
pub const SHIM_DEMUX: u32 = 0x1_F004;

/// What a group of a switch's ports is wired to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub enum Side {
    /// The core's own stream.
    Core,
    /// The DMA channels.
    Dma,
    /// The tile's control packet handler.
    Control,
    /// A FIFO that leads back into the switch.
    Fifo,
    /// The tile below, or a shim's DMA.
    South,
    /// The tile to the left.
    West,
    /// The tile above.
    North,
    /// The tile to the right.
    East,
    /// The trace units.
    Trace,
}

/// A port of a tile's switch. Data enters at a slave port and leaves at a master port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Port {
    /// The tile.
    pub tile: Tile,
    /// The group of ports.
    pub side: Side,
    /// The number within the group.
    pub index: u8,
}

/// Where a stream starts or ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Endpoint {
    /// A DMA channel.
    Dma(Channel),
    /// A core's stream port.
    Core(Tile),
    /// A trace unit; a core tile has one for the core (0) and one for its memory (1).
    Trace(Tile, u8),
    /// A tile's control packet handler.
    Control(Tile),
    /// A port that leads nowhere, because nothing is set up to take data from it.
    Open(Port),
}

/// One way from a source to a destination.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Route {
    /// Where it ends.
    pub destination: Endpoint,
    /// The master port by which it leaves each switch.
    pub hops: Vec<Port>,
    /// Whether a switch on the way routes by packet id.
    pub by_packet: bool,
    /// Whether a switch on the way removes the packet header.
    pub drops_header: bool,
}

impl TileKind {
    /// The groups of master or slave ports, in the order of their registers.
    #[rustfmt::skip]
    fn ports(self, master: bool) -> &'static [(Side, u8)] {
        use Side::*;
        match (self, master) {
            (Self::Shim, true) => &[(Control, 1), (Fifo, 1), (South, 6), (West, 4), (North, 6), (East, 4)],
            (Self::Shim, false) => &[(Control, 1), (Fifo, 1), (South, 8), (West, 4), (North, 4), (East, 4), (Trace, 1)],
            (Self::Memory, true) => &[(Dma, 6), (Control, 1), (South, 4), (North, 6)],
            (Self::Memory, false) => &[(Dma, 6), (Control, 1), (South, 6), (North, 4), (Trace, 1)],
            (Self::Core, true) => &[(Core, 1), (Dma, 2), (Control, 1), (Fifo, 1), (South, 4), (West, 4), (North, 6), (East, 4)],
            (Self::Core, false) => &[(Core, 1), (Dma, 2), (Control, 1), (Fifo, 1), (South, 6), (West, 4), (North, 4), (East, 4), (Trace, 2)],
        }
    }
}

impl Tile {
    pub(crate) fn ports(self, master: bool) -> impl Iterator<Item = Port> {
        let groups = self.kind().ports(master).iter();
        groups.flat_map(move |&(side, count)| {
            (0..count).map(move |index| Port { tile: self, side, index })
        })
    }

    /// Everything in the tile that can send on a stream.
    pub(crate) fn sources(self) -> impl Iterator<Item = Endpoint> {
        let channels = self.channels().filter(|channel| channel.direction == Direction::ToStream);
        let others = self.ports(false).filter_map(move |port| match port.side {
            Side::Core => Some(Endpoint::Core(self)),
            Side::Control => Some(Endpoint::Control(self)),
            Side::Trace => Some(Endpoint::Trace(self, port.index)),
            _ => None,
        });
        channels.map(Endpoint::Dma).chain(others)
    }
}

/// A shim's DMA hangs on south ports, behind a multiplexer: the port, the multiplexer's register
/// and the position of its two-bit field there, which is 1 for the DMA.
pub fn shim_dma_port(channel: Channel) -> (u8, u32, u32) {
    match (channel.direction, channel.index) {
        (Direction::ToStream, 0) => (3, SHIM_MUX, 10),
        (Direction::ToStream, _) => (7, SHIM_MUX, 14),
        (Direction::ToMemory, 0) => (2, SHIM_DEMUX, 4),
        (Direction::ToMemory, _) => (3, SHIM_DEMUX, 6),
    }
}

impl Port {
    /// Its position among the tile's master or slave ports, if there is such a port.
    pub(crate) fn number(self, master: bool) -> Option<u32> {
        self.tile.ports(master).position(|port| port == self).map(|number| number as u32)
    }

    /// The slave port that this master port is wired to.
    pub(crate) fn across(self) -> Option<Self> {
        let (tile, side) = match self.side {
            Side::North => (self.tile.shifted(0, 1)?, Side::South),
            Side::South => (self.tile.shifted(0, -1)?, Side::North),
            Side::East => (self.tile.shifted(1, 0)?, Side::West),
            Side::West => (self.tile.shifted(-1, 0)?, Side::East),
            Side::Fifo => (self.tile, Side::Fifo),
            _ => return None,
        };
        Some(Self { tile, side, index: self.index })
    }
}

impl Endpoint {
    /// The tile that it is in.
    pub fn tile(self) -> Tile {
        self.port().tile
    }

    /// The switch port that it is wired to.
    pub(crate) fn port(self) -> Port {
        let (tile, side, index) = match self {
            Self::Dma(channel) if channel.tile.kind() == TileKind::Shim => {
                (channel.tile, Side::South, shim_dma_port(channel).0)
            }
            Self::Dma(channel) => (channel.tile, Side::Dma, channel.index),
            Self::Core(tile) => (tile, Side::Core, 0),
            Self::Trace(tile, unit) => (tile, Side::Trace, unit),
            Self::Control(tile) => (tile, Side::Control, 0),
            Self::Open(port) => return port,
        };
        Port { tile, side, index }
    }
}

impl Registers {
    /// Every way that data from `source` takes, if it is a packet with this id.
    pub fn routes(&self, source: Endpoint, packet: u8) -> Vec<Route> {
        let start = Route {
            destination: Endpoint::Open(source.port()),
            hops: Vec::new(),
            by_packet: false,
            drops_header: false,
        };
        if !self.is_connected(source) {
            return vec![start];
        }
        let mut routes = Vec::new();
        let mut visited = Vec::new();
        let mut pending = vec![(source.port(), start)];
        while let Some((slave, mut route)) = pending.pop() {
            // Packet switches can be set up in a ring, which delivers nothing.
            let looped = visited.contains(&slave);
            visited.push(slave);
            let (by_packet, masters) = self.masters_of(slave, packet);
            route.by_packet |= by_packet;
            if masters.is_empty() || looped {
                routes.push(Route { destination: Endpoint::Open(slave), ..route });
                continue;
            }
            for (master, setting) in masters {
                let mut route = route.clone();
                route.hops.push(master);
                route.drops_header |= by_packet && setting & DROP_HEADER != 0;
                match master.across() {
                    Some(next) => pending.push((next, route)),
                    None => routes.push(Route { destination: self.behind(master), ..route }),
                }
            }
        }
        routes.sort_by_key(|route| route.destination);
        routes
    }

    /// The routes from `source`, each with the packet ids that take it as bits.
    pub fn all_routes(&self, source: Endpoint) -> Vec<(Route, u32)> {
        let mut all: Vec<(Route, u32)> = Vec::new();
        for packet in 0..32 {
            let routes = self.routes(source, packet);
            if routes.iter().all(|route| !route.by_packet) {
                return routes.into_iter().map(|route| (route, !0)).collect();
            }
            for route in routes {
                match all.iter_mut().find(|(known, _)| *known == route) {
                    Some((_, packets)) => *packets |= 1 << packet,
                    None => all.push((route, 1 << packet)),
                }
            }
        }
        all
    }

    /// Everything with a route to `destination`.
    pub fn sources_of(&self, destination: Endpoint, columns: u8) -> Vec<Endpoint> {
        let reaches = |&source: &Endpoint| {
            self.all_routes(source).iter().any(|(route, _)| route.destination == destination)
        };
        Tile::all(columns).flat_map(Tile::sources).filter(reaches).collect()
    }

    fn is_connected(&self, endpoint: Endpoint) -> bool {
        let Endpoint::Dma(channel) = endpoint else { return true };
        let (_, register, shift) = shim_dma_port(channel);
        channel.tile.kind() != TileKind::Shim || self.get(channel.tile, register) >> shift & 3 == 1
    }

    fn behind(&self, master: Port) -> Endpoint {
        let tile = master.tile;
        let channels = tile.channels().filter(|channel| channel.direction == Direction::ToMemory);
        (channels.map(Endpoint::Dma).chain([Endpoint::Core(tile), Endpoint::Control(tile)]))
            .find(|&endpoint| endpoint.port() == master && self.is_connected(endpoint))
            .unwrap_or(Endpoint::Open(master))
    }

    /// Whether a slave port switches packets, and the master ports that it feeds.
    fn masters_of(&self, slave: Port, packet: u8) -> (bool, Vec<(Port, u32)>) {
        let (tile, base) = (slave.tile, slave.tile.switch_offset());
        let Some(number) = slave.number(false) else { return (false, Vec::new()) };
        let mode = self.get(tile, base + 0x100 + 4 * number) & (PORT_ENABLE | PORT_PACKETS);
        if mode & PORT_ENABLE == 0 {
            return (false, Vec::new());
        }
        let by_packet = mode & PORT_PACKETS != 0;
        let mut slots = (0..4).map(|slot| self.get(tile, base + 0x200 + 16 * number + 4 * slot));
        let slot = slots.find(|slot| {
            slot & 0x100 != 0 && (u32::from(packet) ^ slot >> 24) & (slot >> 16 & 31) == 0
        });
        let takes = |setting: u32| match (by_packet, slot) {
            (false, _) => setting & 0x7F == number,
            (true, Some(slot)) => {
                setting & 7 == slot & 7 && setting >> (3 + (slot >> 4 & 3)) & 1 == 1
            }
            (true, None) => false,
        };
        let masters = (tile.ports(true).zip(0..))
            .map(|(master, number)| (master, self.get(tile, base + 4 * number)))
            .filter(|&(_, setting)| {
                setting & (PORT_ENABLE | PORT_PACKETS) == mode && takes(setting)
            });
        (by_packet, masters.collect())
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} port {:?} {}", self.tile, self.side, self.index)
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dma(channel) => channel.fmt(f),
            Self::Core(tile) => write!(f, "core ({},{})", tile.column, tile.row),
            Self::Trace(tile, unit) => write!(f, "{tile} trace {unit}"),
            Self::Control(tile) => write!(f, "{tile} control"),
            Self::Open(port) => write!(f, "{port}, which leads nowhere"),
        }
    }
}
