//! Why a run stopped: who waits for what, and who should have provided it.

use std::collections::VecDeque;
use std::fmt;

use serde::Serialize;

use super::Emulator;
use super::cores::CoreState;
use super::locks::LockId;
use crate::aie2::{Stop, Wait};
use crate::hardware::{Channel, Direction, Endpoint, Tile};

/// The waiters that the text of a diagnosis shows.
const MOST_LINES: usize = 24;

/// Something that runs by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Actor {
    /// The instruction stream.
    Host,
    /// A tile's core.
    Core(Tile),
    /// A DMA channel.
    Dma(Channel),
}

/// The kind of thing that stopped a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    /// Everything waits.
    Deadlock,
    /// Something runs on and on, and the host's wait does not end.
    Runaway,
    /// A shim's DMA left its host buffer.
    HostAccess,
    /// A DMA or the instruction stream used memory, a lock or a register that is not there.
    BadAccess,
    /// A core made a bad access or met an instruction without semantics.
    CoreFault,
    /// The design uses a part of the hardware that the emulator lacks.
    NotEmulated,
}

/// One party to a deadlock or a runaway.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Waiter {
    /// Who it is.
    pub actor: Actor,
    /// What it waits for, or why it does nothing.
    pub state: String,
    /// Who could end its wait.
    pub depends_on: Vec<Actor>,
}

/// Why a run stopped.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Diagnosis {
    /// The kind of stop.
    pub cause: Cause,
    /// Where to look first.
    pub actor: Actor,
    /// What happened there.
    pub reason: String,
    /// All that the host's wait depends on, nearest first.
    pub waiters: Vec<Waiter>,
    /// The [warnings](Emulator::warnings) up to the stop.
    pub warnings: Vec<String>,
}

impl Actor {
    /// Its tile.
    pub fn tile(self) -> Option<Tile> {
        match self {
            Self::Host => None,
            Self::Core(tile) => Some(tile),
            Self::Dma(channel) => Some(channel.tile),
        }
    }

    fn at(endpoint: Endpoint) -> Option<Self> {
        match endpoint {
            Endpoint::Dma(channel) => Some(Self::Dma(channel)),
            Endpoint::Core(tile) => Some(Self::Core(tile)),
            _ => None,
        }
    }
}

impl Diagnosis {
    pub(super) fn new(cause: Cause, actor: Actor, reason: String) -> Box<Self> {
        Box::new(Self { cause, actor, reason, waiters: Vec::new(), warnings: Vec::new() })
    }
}

/// What something waits for, and who could provide it.
type Need = (String, Vec<Actor>);

fn list(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

impl Emulator {
    pub(super) fn deadlock_on_token(&self, channel: Channel) -> Box<Diagnosis> {
        let dma = self.fabric.dma(channel);
        let wait = format!("waits for a token from {channel}");
        if dma.tasks.iter().any(|(task, _)| task.token) {
            return self.deadlock(wait, vec![Actor::Dma(channel)]);
        }
        self.deadlock(format!("{wait}, which has no task that sends one"), Vec::new())
    }

    /// Explains an array at rest in which the host waits for `depends_on`.
    pub(super) fn deadlock(&self, state: String, depends_on: Vec<Actor>) -> Box<Diagnosis> {
        let mut waiters = vec![Waiter { actor: Actor::Host, state, depends_on }];
        let mut next = 0;
        while let Some(waiter) = waiters.get(next) {
            for actor in waiter.depends_on.clone() {
                if waiters.iter().all(|waiter| waiter.actor != actor) {
                    waiters.push(self.waiter(actor));
                }
            }
            next += 1;
        }
        let dead_end = waiters.iter().find(|waiter| waiter.depends_on.is_empty());
        let circle = waiters.iter().filter_map(|waiter| circle(&waiters, waiter.actor));
        let (actor, reason) = match (dead_end, circle.min_by_key(Vec::len)) {
            (None, Some(circle)) if circle.len() == 1 => {
                (circle[0], "waits for a lock that only it releases".to_owned())
            }
            (None, Some(circle)) => {
                (circle[0], format!("waits in a circle with {}", list(&circle[1..])))
            }
            (dead_end, _) => {
                let waiter = dead_end.unwrap_or(&waiters[0]);
                (waiter.actor, waiter.state.clone())
            }
        };
        Box::new(Diagnosis { waiters, ..*Diagnosis::new(Cause::Deadlock, actor, reason) })
    }

    pub(super) fn runaway(&self) -> Option<Box<Diagnosis>> {
        let limit = self.settings.max_bundles;
        let remedy = "if that is intended, raise the limit (--max-bundles)";
        let alone = |core: &CoreState| core.core.bundles() - core.account.synchronised_at;
        let running = || self.cores.iter().filter(|core| core.enabled && core.stop == Stop::Budget);
        if let Some(core) = running().find(|core| alone(core) > limit) {
            let (pc, bundles) = (core.core.pc(), alone(core));
            let reason = format!(
                "is at {pc:#06x} after {bundles} bundles without a lock or stream operation; {remedy}"
            );
            return Some(Diagnosis::new(Cause::Runaway, Actor::Core(core.account.tile), reason));
        }
        (self.fabric.idle_work > limit.saturating_mul(10)).then(|| {
            let work = self.fabric.idle_work;
            let reason = format!(
                "still waits after {work} bundles and words that got it no further; {remedy}"
            );
            let mut diagnosis = Diagnosis::new(Cause::Runaway, Actor::Host, reason);
            let cores = self.cores.iter().map(|core| Actor::Core(core.account.tile));
            let channels = self.fabric.started_channels.iter().map(|&channel| Actor::Dma(channel));
            diagnosis.waiters = cores.chain(channels).map(|actor| self.waiter(actor)).collect();
            diagnosis
        })
    }

    /// The core and the started channels of a tile.
    pub(super) fn actors_in(&self, tile: Tile) -> Vec<Actor> {
        let channels = tile.channels().filter(|channel| self.fabric.dma(*channel).latest.is_some());
        self.core(tile)
            .map(|_| Actor::Core(tile))
            .into_iter()
            .chain(channels.map(Actor::Dma))
            .collect()
    }

    pub(super) fn waiter(&self, actor: Actor) -> Waiter {
        let (state, depends_on) = match actor {
            Actor::Core(tile) => self.core_need(tile),
            Actor::Dma(channel) if self.fabric.has(channel.tile) => self.channel_need(channel),
            _ => ("is outside the design's columns".to_owned(), Vec::new()),
        };
        Waiter { actor, state, depends_on }
    }

    fn core_need(&self, tile: Tile) -> Need {
        let Some(core) = self.core(tile).filter(|core| core.enabled) else {
            return ("is not enabled".to_owned(), Vec::new());
        };
        let cascade = |side: usize, what: &str| {
            let peer = self.fabric.cascade_neighbours(tile)[side].map(Actor::Core);
            let name = peer.map_or("no core".to_owned(), |peer| peer.to_string());
            (format!("waits for {what} {name}"), Vec::from_iter(peer))
        };
        let (state, depends_on) = match core.stop {
            Stop::Budget | Stop::Waiting(Wait::Bus) => ("is running".to_owned(), Vec::new()),
            Stop::Done => ("has ended its program".to_owned(), Vec::new()),
            Stop::Waiting(Wait::Lock { lock, value }) => match self.fabric.core_lock(tile, lock) {
                Some(lock) => self.lock_need(Actor::Core(tile), lock, value),
                None => (format!("waits for lock {lock}, which does not exist"), Vec::new()),
            },
            Stop::Waiting(Wait::StreamIn) => self.data_need(Endpoint::Core(tile), "a word"),
            Stop::Waiting(Wait::StreamOut) => self.room_need(Endpoint::Core(tile), "a word"),
            Stop::Waiting(Wait::CascadeIn) => cascade(0, "the cascade from"),
            Stop::Waiting(Wait::CascadeOut) => {
                let receiver = self.fabric.cascade_neighbours(tile)[1];
                match receiver.and_then(|it| self.fabric.cascade_neighbours(it)[0]) == Some(tile) {
                    true => cascade(1, "room on the cascade to"),
                    false => cascade(1, "a cascade that no core is switched to; it leads to"),
                }
            }
        };
        (format!("at {:#06x} {state}", core.core.pc()), depends_on)
    }

    fn channel_need(&self, channel: Channel) -> Need {
        let dma = self.fabric.dma(channel);
        let Some(transfer) = &dma.transfer else {
            if dma.queued() > 0 && channel.is_out_of_order(dma.control) {
                return self.data_need(Endpoint::Dma(channel), "a packet");
            }
            let state = match dma.latest {
                Some(_) => {
                    format!("has ended its tasks, after {} bytes in this run", 4 * dma.words)
                }
                None => "was never given a task".to_owned(),
            };
            return (state, Vec::new());
        };
        let [remaining, length] =
            [transfer.remaining, transfer.descriptor.length].map(|words| 4 * u64::from(words));
        let amount = format!("{remaining} of {length} bytes");
        let (state, depends_on) = match (transfer.awaited, channel.direction) {
            (Some((lock, value)), _) => self.lock_need(Actor::Dma(channel), lock, value),
            (None, Direction::ToMemory) => self.data_need(Endpoint::Dma(channel), &amount),
            (None, Direction::ToStream) => self.room_need(Endpoint::Dma(channel), &amount),
        };
        (format!("in descriptor {} {state}", transfer.id), depends_on)
    }

    pub(super) fn lock_need(&self, waiter: Actor, id: LockId, request: i32) -> Need {
        let ((tile, number), lock) = (id, self.fabric.locks.get(id));
        let relation = if request < 0 { "reach" } else { "equal" };
        let (wanted, value) = (request.unsigned_abs(), lock.value());
        let wait =
            format!("waits for lock {number} of {tile} to {relation} {wanted} (it is {value})");
        let tiles = || Tile::all(self.fabric.columns);
        let cores = tiles().filter(|tile| lock.releasing_cores >> tile.index() & 1 == 1);
        let channels =
            tiles().flat_map(Tile::channels).filter(|&channel| self.releases(channel, id));
        let known: Vec<_> = cores.map(Actor::Core).chain(channels.map(Actor::Dma)).collect();
        if !known.is_empty() {
            return (format!("{wait}, which {} releases", list(&known)), known);
        }
        // A core's releases are known only once it has made one, so name those that could.
        let mut candidates: Vec<_> = (self.cores.iter().map(|core| core.account.tile))
            .filter(|&core| Actor::Core(core) != waiter && core.core_view().contains(&Some(tile)))
            .map(Actor::Core)
            .collect();
        if candidates.contains(&Actor::Core(tile)) {
            candidates = vec![Actor::Core(tile)];
        }
        if candidates.is_empty() {
            return (format!("{wait}, which no descriptor and no other core releases"), candidates);
        }
        (format!("{wait}, which {} could release but never has", list(&candidates)), candidates)
    }

    /// Whether a descriptor of one of a channel's tasks releases a lock.
    fn releases(&self, channel: Channel, lock: LockId) -> bool {
        let dma = self.fabric.dma(channel);
        let descriptors = &self.fabric.descriptors[channel.tile.index()];
        let get = |id: u8| descriptors.get(usize::from(id));
        let chains = dma.tasks.iter().map(|&(task, _)| task).chain(dma.latest).flat_map(|task| {
            std::iter::successors(get(task.first), |descriptor| get(descriptor.next?))
                .take(descriptors.len())
        });
        let any_order = dma.latest.is_some() && channel.is_out_of_order(dma.control);
        let chosen = descriptors.iter().filter(|descriptor| any_order && descriptor.valid);
        let mut steps =
            chains.filter(|_| !any_order).chain(chosen).filter_map(|descriptor| descriptor.release);
        steps.any(|step| self.fabric.dma_lock(channel.tile, step.lock) == Some(lock))
    }

    fn data_need(&self, destination: Endpoint, amount: &str) -> Need {
        let sources = match self.fabric.streams.inbox(destination).owner {
            Some(owner) => vec![owner],
            None => self.fabric.registers.sources_of(destination, self.fabric.columns),
        };
        let from =
            if sources.is_empty() { "a stream that no route feeds".into() } else { list(&sources) };
        (
            format!("waits for {amount} from {from}"),
            sources.into_iter().filter_map(Actor::at).collect(),
        )
    }

    fn room_need(&self, source: Endpoint, amount: &str) -> Need {
        let (mut names, mut depends_on) = (Vec::new(), Vec::new());
        for blocker in self.fabric.streams.blockers(source) {
            let receives = !matches!(blocker, Endpoint::Open(_)) && self.fabric.has(blocker.tile());
            let owner = receives.then(|| self.fabric.streams.inbox(blocker).owner).flatten();
            let owner = owner.filter(|&owner| owner != source);
            names.push(match (blocker, owner) {
                (_, Some(owner)) => format!("{blocker}, which is held by a packet from {owner}"),
                (Endpoint::Control(_), _) => format!("{blocker}, whose reply is not taken"),
                _ => blocker.to_string(),
            });
            depends_on.extend(Actor::at(owner.unwrap_or(blocker)));
        }
        (format!("waits to send {amount} to {}", list(&names)), depends_on)
    }
}

/// The shortest circle of waits through `start`, which comes first.
fn circle(waiters: &[Waiter], start: Actor) -> Option<Vec<Actor>> {
    let mut paths = VecDeque::from([vec![start]]);
    let mut seen = vec![start];
    while let Some(path) = paths.pop_front() {
        let waiter = waiters.iter().find(|waiter| Some(&waiter.actor) == path.last())?;
        for &next in &waiter.depends_on {
            if next == start {
                return Some(path);
            } else if !seen.contains(&next) {
                seen.push(next);
                paths.push_back([&path[..], &[next]].concat());
            }
        }
    }
    None
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Host => f.write_str("the host"),
            Self::Core(tile) => Endpoint::Core(tile).fmt(f),
            Self::Dma(channel) => channel.fmt(f),
        }
    }
}

impl fmt::Display for Diagnosis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { actor, reason, .. } = self;
        match self.cause {
            Cause::Deadlock => write!(f, "deadlock: {actor} {reason}")?,
            Cause::Runaway => write!(f, "runaway: {actor} {reason}")?,
            Cause::HostAccess => write!(f, "DMA outside a host buffer: {actor}: {reason}")?,
            Cause::BadAccess => write!(f, "bad access by {actor}: {reason}")?,
            Cause::CoreFault => write!(f, "{actor} stopped {reason}")?,
            Cause::NotEmulated => write!(f, "not emulated: {actor}: {reason}")?,
        }
        for waiter in self.waiters.iter().take(MOST_LINES) {
            write!(f, "\n  {} {}", waiter.actor, waiter.state)?;
        }
        if let more @ 1.. = self.waiters.len().saturating_sub(MOST_LINES) {
            write!(f, "\n  and {more} more, which a dump lists")?;
        }
        self.warnings.iter().try_for_each(|warning| write!(f, "\n  earlier: {warning}"))
    }
}
