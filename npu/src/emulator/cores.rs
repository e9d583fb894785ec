//! Cores in the array: how they are started, and how they reach locks, streams and the cascade.

use super::activity::{Activity, CoreStatistics};
use super::fabric::Fabric;
use super::{Actor, CacheLine, Cause, Diagnosis, Emulator, Step};
use crate::aie2::{CascadeWord, Core, DataMemory, Fault, Ports, Stop, StreamWord, Wait};
use crate::hardware::{CASCADE_CONTROL, CORE_CONTROL, Endpoint, Register, Tile, TileKind};

const BUNDLES_PER_ROUND: u64 = 16 * 1024;
/// A core that runs this many bundles without using its tile is taken to be computing.
const QUIET_BUNDLES: u64 = 32;
const CASCADE_DEPTH: usize = 4;
/// The most rounds for which a write over the processor bus lets DMAs go first.
const BUS_PATIENCE: u32 = 256;

const ENABLE: u32 = 1;
const RESET: u32 = 2;
const CORE_STATUS: u32 = 0x3_2004;
const DONE: u32 = 1 << 20;

/// A core that has left reset.
pub struct CoreState {
    pub core: Core,
    pub enabled: bool,
    pub stop: Stop,
    pub account: Account,
    /// The bundles that it may still run in this round.
    pub allowance: u64,
    /// A running mean of the bundles for which it computes at a stretch.
    pub stretch: u64,
}

/// What the array records about a core.
pub struct Account {
    pub tile: Tile,
    /// The core's count of bundles at its latest call, and at its latest synchronisation.
    pub bundles: u64,
    pub synchronised_at: u64,
    /// The bundles and the approximate instructions that have been reported.
    counted: u64,
    approximations: usize,
    /// The cycles in which it ran no bundle.
    idle: u64,
    running_since: u64,
    pub statistics: CoreStatistics,
    /// The rounds for which its next write over the processor bus still waits for busy DMAs.
    bus_patience: u32,
    /// Why its last stream or cascade operation can never succeed.
    failure: Option<String>,
}

impl CoreState {
    pub fn clock(&self) -> u64 {
        self.core.bundles() + self.account.idle
    }

    /// Gives the core its bundles for this round.
    pub fn begin_turn(&mut self, fabric: &Fabric) {
        if self.stop == Stop::Waiting(Wait::Bus) {
            let patience = &mut self.account.bus_patience;
            *patience = if fabric.dmas_moved { patience.saturating_sub(1) } else { 0 };
        }
        self.allowance =
            if self.enabled && self.stop != Stop::Done { BUNDLES_PER_ROUND } else { 0 };
    }

    /// Runs the core until it has to wait or has left the tile alone for a while, and says whether it moved.
    pub fn step(&mut self, memories: &mut [Vec<CacheLine>], fabric: &mut Fabric) -> Step<bool> {
        let tile = self.account.tile;
        if let Stop::Waiting(Wait::Lock { lock, value }) = self.stop
            && fabric.core_lock(tile, lock).is_some_and(|id| !fabric.locks.get(id).grants(value))
        {
            self.allowance = 0;
        }
        let (before, was) = (self.core.bundles(), self.stop);
        while self.allowance > 0 {
            let Ok(view) = memories.get_disjoint_mut(self.view(memories.len())) else {
                self.allowance = 0;
                break;
            };
            let mut ports = TilePorts { account: &mut self.account, fabric, is_used: false };
            let outcome =
                self.core.run(view.map(|lines| data_memory(lines)), &mut ports, QUIET_BUNDLES);
            let is_used = ports.is_used;
            self.settle_up(outcome, fabric)?;
            if !is_used {
                break;
            }
        }
        Ok(self.core.bundles() > before || self.stop != was)
    }

    /// Where its four memories are among `count`. Whatever lies in place of a missing neighbour has no
    /// core's memory size.
    pub fn view(&self, count: usize) -> [usize; 4] {
        let (tile, own) = (self.account.tile, self.account.tile.index());
        [own - 1, tile.shifted(-1, 0).map_or(count - 1, Tile::index), own + 1, own]
    }

    /// Takes note of a run.
    pub fn settle_up(&mut self, outcome: Result<Stop, Fault>, fabric: &mut Fabric) -> Step<()> {
        let account = &mut self.account;
        account.bundles = self.core.bundles();
        let ran = account.bundles - std::mem::replace(&mut account.counted, self.core.bundles());
        account.statistics.bundles += ran;
        fabric.idle_work += ran;
        let tile = account.tile;
        let stop = |reason| Diagnosis::new(Cause::CoreFault, Actor::Core(tile), reason);
        self.stop = outcome.map_err(|fault| stop(fault.to_string()))?;
        if let Some(reason) = account.failure.take() {
            return Err(stop(format!("at {:#06x}: {reason}", self.core.pc())));
        }
        for name in &self.core.approximations()[account.approximations..] {
            account.approximations += 1;
            fabric.warn(format!(
                "`{name}` is approximate: the emulator gives the nearest value, which an NPU may not"
            ));
        }
        self.allowance =
            if self.stop == Stop::Budget { self.allowance.saturating_sub(ran) } else { 0 };
        if self.allowance == 0 {
            account.log_running(fabric);
        }
        Ok(())
    }
}

pub fn data_memory(lines: &mut [CacheLine]) -> Option<&mut DataMemory> {
    bytemuck::cast_slice_mut::<_, u8>(lines).try_into().ok()
}

impl Account {
    fn now(&self) -> u64 {
        self.bundles + self.idle
    }

    fn log_running(&mut self, fabric: &mut Fabric) {
        fabric.log.span(Actor::Core(self.tile), self.running_since, self.now(), Activity::Running);
        self.running_since = self.now();
    }
}

impl Fabric {
    /// The cores that a core's cascade input and output are switched to.
    pub fn cascade_neighbours(&self, tile: Tile) -> [Option<Tile>; 2] {
        let control = self.registers.get(tile, CASCADE_CONTROL);
        let input = if control & 1 == 0 { tile.shifted(0, 1) } else { tile.shifted(-1, 0) };
        let output = if control & 2 == 0 { tile.shifted(0, -1) } else { tile.shifted(1, 0) };
        [input, output]
            .map(|tile| tile.filter(|&tile| self.has(tile) && tile.kind() == TileKind::Core))
    }
}

struct TilePorts<'a> {
    account: &'a mut Account,
    fabric: &'a mut Fabric,
    is_used: bool,
}

impl TilePorts<'_> {
    /// Notes a completed synchronisation, which could not have completed before `time`.
    fn synchronise(&mut self, time: u64, activity: Activity) {
        let account = &mut *self.account;
        account.synchronised_at = account.bundles;
        let now = account.now();
        if time > now {
            account.log_running(self.fabric);
            self.fabric.log.span(Actor::Core(account.tile), now, time, activity);
            let stalls = match activity {
                Activity::LockStall(_) => &mut account.statistics.lock_stalls,
                _ => &mut account.statistics.stream_stalls,
            };
            account.idle += stalls.add(now, time);
            account.running_since = time;
        }
    }

    fn mark(&mut self, activity: Activity) {
        self.fabric.log.instant(Actor::Core(self.account.tile), self.account.now(), activity);
    }

    fn lock(&self, number: u32) -> Result<(Tile, u8), String> {
        self.fabric.core_lock(self.account.tile, number).ok_or_else(|| {
            format!("lock {number} belongs to no neighbouring core tile; its own are 48 to 63")
        })
    }
}

impl Ports for TilePorts<'_> {
    fn clock(&mut self, bundles: u64) {
        self.is_used = true;
        self.account.bundles = bundles;
    }

    fn acquire(&mut self, lock: u32, value: i32) -> Result<bool, String> {
        let id = self.lock(lock)?;
        let Some(time) = self.fabric.locks.get_mut(id).acquire(value) else { return Ok(false) };
        self.mark(Activity::Acquire);
        self.synchronise(time, Activity::LockStall(id));
        Ok(true)
    }

    fn release(&mut self, lock: u32, value: i32) -> Result<(), String> {
        let id = self.lock(lock)?;
        self.fabric.locks.get_mut(id).releasing_cores |= 1 << self.account.tile.index();
        self.fabric.release(id, value, self.account.now());
        self.mark(Activity::Release);
        self.account.bus_patience = BUS_PATIENCE;
        self.account.synchronised_at = self.account.bundles;
        Ok(())
    }

    fn read_stream(&mut self) -> Option<StreamWord> {
        let inbox = self.fabric.streams.inbox_mut(Endpoint::Core(self.account.tile));
        let (words, time, last) = inbox.take(1)?;
        let data = u32::from_le_bytes(words[0]);
        self.synchronise(time, Activity::StreamStall);
        Some(StreamWord { data, last })
    }

    fn write_stream(&mut self, word: StreamWord) -> bool {
        let Fabric { streams, registers, .. } = &mut *self.fabric;
        let source = Endpoint::Core(self.account.tile);
        if streams.room(registers, source) == 0 {
            return false;
        }
        let words = [word.data.to_le_bytes()];
        let time = streams.send(registers, source, &words, word.last, self.account.now());
        self.synchronise(time - 1, Activity::StreamStall);
        true
    }

    fn read_cascade(&mut self) -> Option<CascadeWord> {
        let (word, time) = self.fabric.cascades[self.account.tile.index()].pop_front()?;
        self.synchronise(time, Activity::CascadeStall);
        Some(word)
    }

    fn write_cascade(&mut self, word: &CascadeWord) -> bool {
        let tile = self.account.tile;
        let [_, receiver] = self.fabric.cascade_neighbours(tile);
        let Some(receiver) = receiver else {
            self.account.failure =
                Some("it writes to a cascade that no core is switched to".into());
            return false;
        };
        // Kernels switch their cascades as they run, so the receiver may be yet to.
        if self.fabric.cascade_neighbours(receiver)[0] != Some(tile) {
            return false;
        }
        let cascade = &mut self.fabric.cascades[receiver.index()];
        if cascade.len() == CASCADE_DEPTH {
            return false;
        }
        cascade.push_back((*word, self.account.now()));
        self.account.synchronised_at = self.account.bundles;
        true
    }

    fn read_register(&mut self, offset: u32) -> Result<u32, String> {
        Ok(self.fabric.read(self.account.tile, self.bus_register(offset)?))
    }

    /// Kernels reset locks and channels soon after a release, when the hardware's DMAs have long
    /// acted on it. Here those have yet to get their turn.
    fn is_bus_ready(&mut self) -> bool {
        self.account.bus_patience == 0
    }

    fn write_register(&mut self, offset: u32, value: u32) -> Result<(), String> {
        self.fabric.write(self.account.tile, self.bus_register(offset)?, value, self.account.now());
        Ok(())
    }

    fn event(&mut self, event: u32, bundles: u64) {
        self.account.bundles = bundles;
        self.mark(Activity::Event(event));
    }
}

impl TilePorts<'_> {
    fn bus_register(&self, offset: u32) -> Result<u32, String> {
        let is_own = matches!(
            self.account.tile.register(offset),
            Register::Data | Register::Program | Register::CoreControl
        );
        if is_own || !offset.is_multiple_of(4) || offset >= 1 << 20 {
            return Err(format!("{offset:#x} is not emulated on the processor bus"));
        }
        Ok(offset)
    }
}

impl Emulator {
    pub(super) fn core(&self, tile: Tile) -> Option<&CoreState> {
        self.cores.iter().find(|core| core.account.tile == tile)
    }

    pub(super) fn control_core(&mut self, tile: Tile, value: u32, now: u64) {
        self.fabric.registers.set(tile, CORE_CONTROL, value);
        let enabled = value & ENABLE != 0;
        match self.cores.binary_search_by_key(&tile, |core| core.account.tile) {
            Ok(position) if value & RESET != 0 => drop(self.cores.remove(position)),
            Ok(position) => self.cores[position].enabled = enabled,
            Err(position) if enabled && value & RESET == 0 => {
                let account = Account {
                    tile,
                    bundles: 0,
                    synchronised_at: 0,
                    counted: 0,
                    approximations: 0,
                    idle: now,
                    running_since: now,
                    statistics: CoreStatistics::new(tile),
                    bus_patience: 0,
                    failure: None,
                };
                let core =
                    Core::of(self.generation, &self.programs[tile.index()], tile.column, tile.row);
                self.cores.insert(
                    position,
                    CoreState {
                        core,
                        enabled,
                        stop: Stop::Budget,
                        account,
                        allowance: 0,
                        stretch: 0,
                    },
                );
            }
            Err(_) => {}
        }
    }

    /// A core's status register, if that is what `offset` is.
    pub(super) fn core_status(&self, tile: Tile, offset: u32) -> Option<u32> {
        let core = self.core(tile).filter(|_| offset == CORE_STATUS)?;
        Some(if core.stop == Stop::Done { DONE } else { core.enabled.into() })
    }
}
