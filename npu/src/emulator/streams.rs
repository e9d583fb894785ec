//! The stream network. Routes are traced once, and words then go straight to their destinations.
//!
//! A route holds as many words as its switches would. On top of that, a destination accepts what
//! its running descriptor is certain to consume, so whole buffers move in one step and a design
//! still stalls exactly where back pressure would stall it.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Word;
use crate::hardware::{Endpoint, Registers, Side, Tile};

const WORDS_PER_SWITCH: usize = 8;
const WORDS_AT_THE_ENDS: usize = 32;
const ENDPOINTS_PER_TILE: usize = 10;

/// Words that arrived together, one a cycle until `time`.
struct Arrival {
    count: usize,
    time: u64,
    last: bool,
}

/// The receiving end of a stream.
#[derive(Default)]
pub struct Inbox {
    words: Vec<Word>,
    taken: usize,
    arrivals: VecDeque<Arrival>,
    /// The words that the receiver has committed to take, and since when.
    pub demand: usize,
    pub demand_since: u64,
    /// The source whose packet is under way.
    pub owner: Option<Endpoint>,
}

impl Inbox {
    pub fn len(&self) -> usize {
        self.words.len() - self.taken
    }

    /// Up to `most` words, when the last of them arrived, and whether it ends a packet.
    pub fn take(&mut self, most: usize) -> Option<(&[Word], u64, bool)> {
        let arrival = self.arrivals.front_mut()?;
        let count = most.min(arrival.count);
        arrival.count -= count;
        let time = arrival.time.saturating_sub(arrival.count as u64);
        let last = arrival.count == 0 && self.arrivals.pop_front().is_some_and(|done| done.last);
        self.demand = self.demand.saturating_sub(count);
        self.taken += count;
        Some((&self.words[self.taken - count..self.taken], time, last))
    }

    fn put(&mut self, words: &[Word], time: u64, last: bool) {
        if self.taken >= self.len() {
            self.words.drain(..std::mem::take(&mut self.taken));
        }
        self.words.extend_from_slice(words);
        self.arrivals.push_back(Arrival { count: words.len(), time, last });
    }
}

/// A destination as its source sees it.
pub struct Target {
    pub destination: Endpoint,
    /// `None` if nothing there takes data.
    inbox: Option<usize>,
    depth: usize,
    drops_header: bool,
    by_packet: bool,
}

/// The sending end of a stream.
#[derive(Default)]
struct Outlet {
    /// Where each packet id goes.
    routes: Vec<Option<Arc<[Target]>>>,
    /// Where the next word goes; `None` between packets.
    current: Option<Arc<[Target]>>,
    by_packet: bool,
    /// The header of a packet that has yet to get its destinations, with its time and last flag.
    header: Option<(Word, u64, bool)>,
}

pub struct Streams {
    columns: u8,
    inboxes: Vec<Inbox>,
    outlets: Vec<Outlet>,
    routes_are_stale: bool,
    /// The tiles that control packets have been routed to.
    pub controlled: Vec<Tile>,
}

fn index(endpoint: Endpoint) -> usize {
    let (tile, slot) = match endpoint {
        Endpoint::Dma(channel) => (channel.tile, channel.index),
        Endpoint::Trace(tile, unit) => (tile, 7 + unit),
        Endpoint::Control(tile) => (tile, 9),
        other => (other.tile(), 6),
    };
    tile.index() * ENDPOINTS_PER_TILE + usize::from(slot)
}

impl Streams {
    pub fn new(columns: u8) -> Self {
        let count = Tile::all(columns).count() * ENDPOINTS_PER_TILE;
        Self {
            columns,
            inboxes: (0..count).map(|_| Inbox::default()).collect(),
            outlets: (0..count).map(|_| Outlet::default()).collect(),
            routes_are_stale: false,
            controlled: Vec::new(),
        }
    }

    pub fn forget_routes(&mut self) {
        self.routes_are_stale = true;
    }

    pub fn inbox(&self, destination: Endpoint) -> &Inbox {
        &self.inboxes[index(destination)]
    }

    pub fn inbox_mut(&mut self, destination: Endpoint) -> &mut Inbox {
        &mut self.inboxes[index(destination)]
    }

    /// How many words `source` may send now.
    pub fn room(&mut self, registers: &Registers, source: Endpoint) -> usize {
        if std::mem::take(&mut self.routes_are_stale) {
            for outlet in &mut self.outlets {
                outlet.routes.clear();
                outlet.current.take_if(|_| !outlet.by_packet);
            }
        }
        let at = index(source);
        if self.outlets[at].routes.is_empty() {
            self.outlets[at].routes.resize(32, None);
            let targets = self.targets(registers, source, 0);
            let outlet = &mut self.outlets[at];
            outlet.by_packet = targets.iter().any(|target| target.by_packet);
            if !outlet.by_packet {
                outlet.current = Some(targets);
            }
        }
        if !self.forward_header(source) {
            return 0;
        }
        let Some(targets) = &self.outlets[at].current else { return 1 };
        targets.iter().map(|target| self.room_at(target, source)).min().unwrap_or(0)
    }

    /// Sends words for which there is [room](Self::room), one a cycle from `now` or from when the
    /// destinations were ready. Returns the time of the last.
    pub fn send(
        &mut self,
        registers: &Registers,
        source: Endpoint,
        words: &[Word],
        last: bool,
        now: u64,
    ) -> u64 {
        let at = index(source);
        let Some(targets) = &self.outlets[at].current else {
            let targets = self.targets(registers, source, words[0][0] & 31);
            self.outlets[at].current = Some(targets);
            self.outlets[at].header = Some((words[0], now + 1, last));
            self.forward_header(source);
            return now + 1;
        };
        let inboxes = || targets.iter().filter_map(|target| Some((target.inbox?, target.depth)));
        let held_up_until = inboxes().map(|(inbox, depth)| {
            let inbox = &self.inboxes[inbox];
            if inbox.len() + words.len() > depth { inbox.demand_since } else { 0 }
        });
        let time = held_up_until.fold(now, u64::max) + words.len() as u64;
        for (inbox, _) in inboxes() {
            self.inboxes[inbox].put(words, time, last);
        }
        if last {
            self.end_packet(at);
        }
        time
    }

    /// The destinations that keep `source` from sending.
    pub fn blockers(&self, source: Endpoint) -> impl Iterator<Item = Endpoint> {
        let targets = self.outlets[index(source)].current.as_deref().unwrap_or_default();
        let full = targets.iter().filter(move |target| self.room_at(target, source) == 0);
        full.map(|target| target.destination)
    }

    fn room_at(&self, target: &Target, source: Endpoint) -> usize {
        let inbox = target.inbox.map(|inbox| &self.inboxes[inbox]);
        let inbox = inbox.filter(|inbox| inbox.owner.is_none_or(|owner| owner == source));
        inbox.map_or(0, |inbox| {
            target.depth.saturating_add(inbox.demand).saturating_sub(inbox.len())
        })
    }

    /// Gives a waiting packet all its destinations at once. Says whether none is waiting now.
    fn forward_header(&mut self, source: Endpoint) -> bool {
        let at = index(source);
        let Some((header, time, last)) = self.outlets[at].header else { return true };
        if self.blockers(source).next().is_some() {
            return false;
        }
        let outlet = &mut self.outlets[at];
        outlet.header = None;
        for target in outlet.current.as_deref().unwrap_or_default() {
            let Some(inbox) = target.inbox else { continue };
            self.inboxes[inbox].owner = Some(source);
            if !target.drops_header {
                self.inboxes[inbox].put(&[header], time, last);
            }
        }
        if last {
            self.end_packet(at);
        }
        true
    }

    fn end_packet(&mut self, outlet: usize) {
        let outlet = &mut self.outlets[outlet];
        let Some(targets) = outlet.current.take_if(|_| outlet.by_packet) else { return };
        for inbox in targets.iter().filter_map(|target| target.inbox) {
            self.inboxes[inbox].owner = None;
        }
    }

    fn targets(&mut self, registers: &Registers, source: Endpoint, packet: u8) -> Arc<[Target]> {
        let (columns, controlled) = (self.columns, &mut self.controlled);
        let trace = || {
            let targets = registers.routes(source, packet).into_iter().map(|route| {
                let receives = !matches!(route.destination, Endpoint::Open(_))
                    && route.destination.tile().column < columns;
                if let Endpoint::Control(tile) = route.destination
                    && receives
                    && !controlled.contains(&tile)
                {
                    controlled.push(tile);
                }
                let fifos = route.hops.iter().filter(|hop| hop.side == Side::Fifo).count();
                Target {
                    destination: route.destination,
                    inbox: receives.then(|| index(route.destination)),
                    depth: WORDS_AT_THE_ENDS + WORDS_PER_SWITCH * (route.hops.len() + fifos),
                    drops_header: route.drops_header,
                    by_packet: route.by_packet,
                }
            });
            targets.collect()
        };
        self.outlets[index(source)].routes[usize::from(packet)].get_or_insert_with(trace).clone()
    }
}
