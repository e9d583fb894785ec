//! Where the time went: counts for each core and channel, and a timeline.

use std::fmt;

use serde::Serialize;

use super::locks::LockId;
use super::{Actor, Emulator};
use crate::hardware::{Channel, Tile};
use crate::timeline::Timeline;

const MOST_SPANS: usize = 2_000_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    Running,
    LockStall(LockId),
    StreamStall,
    CascadeStall,
    /// With the descriptor's number.
    Transfer(u8),
    Awaiting(Channel),
    Event(u32),
    Acquire,
    Release,
    TaskStarted,
    TaskFinished,
}

pub struct Span {
    pub actor: Actor,
    pub start: u64,
    pub end: u64,
    pub activity: Activity,
}

/// The record of one run, kept for a timeline or for trace units.
pub struct Log {
    pub recording: bool,
    pub spans: Vec<Span>,
}

impl Log {
    pub fn new(recording: bool) -> Self {
        Self { recording, spans: Vec::new() }
    }

    #[inline]
    pub fn span(&mut self, actor: Actor, start: u64, end: u64, activity: Activity) {
        if self.recording && start < end && !self.is_full() {
            self.spans.push(Span { actor, start, end, activity });
        }
    }

    #[inline]
    pub fn instant(&mut self, actor: Actor, time: u64, activity: Activity) {
        self.span(actor, time, time + 1, activity);
    }

    pub fn is_full(&self) -> bool {
        self.spans.len() >= MOST_SPANS
    }
}

/// How often and how long something waited.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Stalls {
    /// The waits.
    pub count: u64,
    /// Their cycles together.
    pub cycles: u64,
}

impl Stalls {
    /// Counts a wait from `now` until `time`, if that is later, and returns its length.
    pub(super) fn add(&mut self, now: u64, time: u64) -> u64 {
        let cycles = time.saturating_sub(now);
        self.count += u64::from(cycles > 0);
        self.cycles += cycles;
        cycles
    }
}

/// What a core did in a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct CoreStatistics {
    /// Its tile.
    pub tile: Tile,
    /// The bundles that it ran.
    pub bundles: u64,
    /// Its waits for locks.
    pub lock_stalls: Stalls,
    /// Its waits for streams and the cascade.
    pub stream_stalls: Stalls,
}

impl CoreStatistics {
    pub(super) fn new(tile: Tile) -> Self {
        Self { tile, bundles: 0, lock_stalls: Stalls::default(), stream_stalls: Stalls::default() }
    }
}

/// What a DMA channel did in a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ChannelStatistics {
    /// The channel.
    pub channel: Channel,
    /// The bytes that it moved.
    pub bytes: u64,
    /// Its waits for locks.
    pub lock_stalls: Stalls,
    /// Its waits for data, or for room on its stream.
    pub stream_stalls: Stalls,
}

/// Counts for one run. A cycle is a bundle or a stream word; these are not hardware timings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Statistics {
    /// From the start of the run until the host's last wait ended.
    pub cycles: u64,
    /// Each core that has left reset.
    pub cores: Vec<CoreStatistics>,
    /// Each channel that moved data.
    pub channels: Vec<ChannelStatistics>,
}

impl Statistics {
    /// The bundles of all cores together.
    pub fn bundles(&self) -> u64 {
        self.cores.iter().map(|core| core.bundles).sum()
    }
}

impl Emulator {
    pub(super) fn begin_run(&mut self) {
        self.started = self.fabric.host_clock;
        self.fabric.log.spans.clear();
        for core in &mut self.cores {
            core.account.statistics = CoreStatistics::new(core.account.tile);
        }
        for dma in &mut self.fabric.dmas {
            (dma.words, dma.lock_stalls, dma.stream_stalls) = Default::default();
        }
    }

    /// Counts for the latest run. Those of the first include the cores' start-up.
    pub fn statistics(&self) -> Statistics {
        let channels = Tile::all(self.fabric.columns).flat_map(Tile::channels).map(|channel| {
            let dma = self.fabric.dma(channel);
            let (lock_stalls, stream_stalls) = (dma.lock_stalls, dma.stream_stalls);
            ChannelStatistics { channel, bytes: 4 * dma.words, lock_stalls, stream_stalls }
        });
        Statistics {
            cycles: self.fabric.host_clock - self.started,
            cores: self.cores.iter().map(|core| core.account.statistics.clone()).collect(),
            channels: channels.filter(|channel| channel.bytes > 0).collect(),
        }
    }

    /// The latest run, also one that stopped, if [`Settings::timeline`](super::Settings) was set.
    pub fn timeline(&self) -> Timeline {
        let mut timeline = Timeline::default();
        let mut spans: Vec<_> = self.fabric.log.spans.iter().collect();
        spans.sort_by_key(|span| (span.actor, span.start, std::cmp::Reverse(span.end)));
        for span in spans {
            let name = match span.activity {
                Activity::Running => "running".to_owned(),
                Activity::LockStall((tile, lock)) => format!("waiting for lock {lock} of {tile}"),
                Activity::StreamStall => "waiting for its stream".to_owned(),
                Activity::CascadeStall => "waiting for the cascade".to_owned(),
                Activity::Transfer(id) => format!("descriptor {id}"),
                Activity::Awaiting(channel) => format!("waiting for {channel}"),
                Activity::Event(number) => format!("event {number}"),
                _ => continue,
            };
            let group = span.actor.tile().map_or("host".to_owned(), |tile| tile.to_string());
            let [start, end] = [span.start, span.end].map(|time| time.saturating_sub(self.started));
            timeline.add(group, span.actor.to_string(), name, start..end);
        }
        if self.fabric.log.is_full() {
            tracing::warn!("the timeline holds only the first {MOST_SPANS} events of the run");
        }
        timeline
    }
}

impl fmt::Display for Statistics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stalls = |stalls: Stalls| format!("{} ({})", stalls.cycles, stalls.count);
        let mut line = |name: &str, work: &str, locks: &str, streams: &str| {
            writeln!(f, "{name:<26}{work:>18}{locks:>20}{streams:>20}")
        };
        line("stalls in cycles (count)", "work", "on locks", "on streams")?;
        for core in &self.cores {
            let (name, work) =
                (Actor::Core(core.tile).to_string(), format!("{} bundles", core.bundles));
            line(&name, &work, &stalls(core.lock_stalls), &stalls(core.stream_stalls))?;
        }
        for dma in &self.channels {
            let (name, work) = (dma.channel.to_string(), format!("{} bytes", dma.bytes));
            line(&name, &work, &stalls(dma.lock_stalls), &stalls(dma.stream_stalls))?;
        }
        write!(f, "{} cycles of the model, which are not hardware timings", self.cycles)
    }
}
