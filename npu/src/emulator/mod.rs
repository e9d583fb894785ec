//! The array of either generation: shims, memory tiles and cores, with their DMAs, locks and switches.
//!
//! Each core and DMA channel runs until it has to wait, so a round in which none moves is a
//! deadlock. Each keeps a clock of its own, which locks and streams carry from one to the next.
//! The clocks count a cycle for a bundle or a word; they are not hardware timings.

mod activity;
mod control;
mod cores;
mod diagnosis;
mod dma;
mod dump;
mod fabric;
mod host;
mod locks;
mod mistakes;
mod orders;
mod overreads;
mod packing;
mod pattern;
mod polling;
mod streams;
mod trace_units;
mod turns;

use std::sync::Arc;

pub use activity::{ChannelStatistics, CoreStatistics, Stalls, Statistics};
pub use diagnosis::{Actor, Cause, Diagnosis, Waiter};
pub use host::{HostMap, Window};

use self::activity::Activity;
use self::control::Controller;
use self::cores::CoreState;
use self::dma::{Pace, QUEUE_DEPTH};
use self::fabric::Fabric;
use self::orders::Order;
use self::overreads::Overread;
use crate::format::{Generation, Image, Instructions, Operation, patch_writes};
use crate::hardware::{Channel, PROGRAM_MEMORY, ROWS, Register, Tile, TileKind};
use crate::{Error, Result};

/// What a step that ends the run returns.
type Step<T> = std::result::Result<T, Box<Diagnosis>>;

/// A word as it lies in memory.
type Word = [u8; 4];

/// The rounds for which the array runs on when nothing waits for it.
const SETTLING_ROUNDS: usize = 256;

/// The default of [`Settings::max_bundles`]: a tenth of a second on the hardware.
pub const DEFAULT_MAX_BUNDLES: u64 = 100_000_000;

/// How an [`Emulator`] runs.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// A core is a runaway after this many bundles without a lock, stream or cascade operation,
    /// and the array after ten times as many bundles and words without host traffic.
    pub max_bundles: u64,
    /// Whether to record for [`Emulator::timeline`].
    pub timeline: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { max_bundles: DEFAULT_MAX_BUNDLES, timeline: false }
    }
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

/// An array with a design loaded. Like the hardware, it keeps its state between runs.
pub struct Emulator {
    generation: Generation,
    settings: Settings,
    /// The configuration that the next run starts with, and the one that the array has.
    pending: Option<Arc<[Operation]>>,
    configuration: Option<Arc<[Operation]>>,
    /// By [`Tile::index`], then two empty ones that stand for missing neighbours.
    memories: Vec<Vec<CacheLine>>,
    programs: Vec<Vec<u8>>,
    cores: Vec<CoreState>,
    controllers: Vec<Controller>,
    fabric: Fabric,
    /// When the current run started.
    started: u64,
    /// Without one, each channel and core runs in turn until it has to wait.
    order: Option<Order>,
    /// The loads past a buffer's end that have been found to change no result.
    harmless: Vec<Overread>,
}

impl Emulator {
    /// An array set up for the first kernel of `image` whose name starts with `kernel`. It is of
    /// the image's [generation](Image::generation), and npu1 if the image suits both.
    pub fn new(image: &Image, kernel: &str, settings: Settings) -> Result<Self> {
        Self::of(image.generation().unwrap_or_default(), image, kernel, settings)
    }

    /// The same, of a given generation.
    pub fn of(
        generation: Generation,
        image: &Image,
        kernel: &str,
        settings: Settings,
    ) -> Result<Self> {
        let mut emulator = Self::blank(generation, image.columns(), settings);
        emulator.load(image, kernel)?;
        Ok(emulator)
    }

    /// A partition of an array that nothing has configured.
    pub fn blank(generation: Generation, columns: u8, settings: Settings) -> Self {
        let columns = columns.min(generation.columns());
        let lines = Tile::all(columns).map(|tile| tile.kind().memory_bytes() as usize / 64);
        let memories: Vec<_> =
            lines.chain([0, 0]).map(|lines| vec![CacheLine([0; 64]); lines]).collect();
        Self {
            generation,
            settings,
            pending: None,
            configuration: None,
            programs: vec![Vec::new(); memories.len()],
            memories,
            cores: Vec::new(),
            controllers: Tile::all(columns).map(|_| Controller::default()).collect(),
            fabric: Fabric::new(columns, settings.timeline),
            started: 0,
            order: None,
            harmless: Vec::new(),
        }
    }

    /// Has the next run start from the configuration of a kernel, unless the array still has it.
    pub fn load(&mut self, image: &Image, kernel: &str) -> Result<()> {
        self.generation.check("the xclbin", image.generation())?;
        if !image.is_elf() {
            self.pending = Some(image.shared_configuration(kernel)?.clone());
        }
        Ok(())
    }

    /// Changes how later runs go.
    pub fn adjust(&mut self, settings: Settings) {
        self.fabric.log.recording |= settings.timeline;
        self.settings = settings;
    }

    /// Carries out an instruction stream on host buffers, which are in argument order.
    ///
    /// A deadlock, a runaway or a bad access is an [`Error::Stopped`].
    pub fn run(&mut self, instructions: &Instructions, host: &mut [&mut [u8]]) -> Result<()> {
        self.run_mapped(instructions, host, HostMap::of_arguments(0..host.len()))
    }

    /// The same, on host memory that lies where `map` says.
    pub fn run_mapped(
        &mut self,
        instructions: &Instructions,
        host: &mut [&mut [u8]],
        mut map: HostMap,
    ) -> Result<()> {
        self.generation.check("the instruction stream", Some(instructions.generation()))?;
        instructions.check_patches()?;
        let mut packets: Vec<u8> = bytemuck::cast_slice(instructions.control_packets()).to_vec();
        if !packets.is_empty() {
            map.add_control_packets(host.len());
        }
        let mut host: Vec<_> = host.iter_mut().map(|it| &mut **it).collect();
        host.push(&mut packets);
        self.fabric.host_map = map;
        self.begin_run();
        let operations = instructions.operations();
        let outcome = self.carry_out(operations, &mut host);
        let mut outcome = outcome.and_then(|()| self.check_overreads(operations, &host));
        for (core, overgrown) in self.overgrown_stacks() {
            match &mut outcome {
                Err(stop) if stop.actor == core => stop.reason += &format!("; {overgrown}"),
                _ => self.fabric.warn(overgrown),
            }
        }
        outcome.map_err(|mut diagnosis| {
            diagnosis.warnings.clone_from(&self.fabric.warnings);
            // As the driver does, so that the next run starts afresh.
            self.pending = self.configuration.take();
            Error::Stopped(diagnosis)
        })
    }

    /// The kind of NPU that it emulates.
    pub fn generation(&self) -> Generation {
        self.generation
    }

    /// What the design has done so far that would not stop the hardware, but is likely a mistake.
    pub fn warnings(&self) -> &[String] {
        &self.fabric.warnings
    }

    /// A tile's data memory, which is empty for a shim or a tile outside the design's columns.
    pub fn memory(&self, tile: Tile) -> &[u8] {
        if self.fabric.has(tile) { bytemuck::cast_slice(&self.memories[tile.index()]) } else { &[] }
    }

    fn carry_out(&mut self, operations: &[Operation], host: &mut [&mut [u8]]) -> Step<()> {
        if let Some(configuration) = self.pending.take() {
            self.configure(&configuration, host)?;
        }
        for operation in operations {
            self.delay_the_host(host)?;
            self.apply(operation, host)?;
        }
        self.settle(host)?;
        self.fabric.warn_of_late_results();
        self.warn_of_unread_input();
        self.send_traces(host)
    }

    /// Loads a PDI, as the firmware does unless it is the one that it loaded last.
    fn configure(&mut self, configuration: &Arc<[Operation]>, host: &mut [&mut [u8]]) -> Step<()> {
        let is_same = |own: &Arc<_>| Arc::ptr_eq(own, configuration) || own == configuration;
        if self.configuration.as_ref().is_some_and(is_same) {
            return Ok(());
        }
        self.configuration = Some(configuration.clone());
        self.cores.clear();
        self.programs.fill(Vec::new());
        self.controllers.fill_with(Controller::default);
        self.fabric.reset();
        configuration.iter().try_for_each(|operation| self.apply(operation, host))?;
        // On the hardware the cores have long been running when the stream goes on.
        self.settle(host)?;
        let clocks = self.cores.iter().map(CoreState::clock);
        self.fabric.host_clock = clocks.fold(self.fabric.host_clock, u64::max);
        Ok(())
    }

    fn apply(&mut self, operation: &Operation, host: &mut [&mut [u8]]) -> Step<()> {
        match *operation {
            Operation::Wait { channel, columns, rows } => {
                for (column, row) in (0..columns).flat_map(|x| (0..rows).map(move |y| (x, y))) {
                    let tile = Tile {
                        column: channel.tile.column.saturating_add(column),
                        row: channel.tile.row.saturating_add(row),
                    };
                    self.wait_for_token(Channel { tile, ..channel }, host)?;
                }
                Ok(())
            }
            Operation::WaitForAny { tokens, columns } => {
                (0..tokens).try_for_each(|_| self.wait_for_any_token(columns, host))
            }
            Operation::Poll { address, mask, value } => self.poll(address, mask, value, host),
            Operation::Patch { address, buffer, offset } => {
                let arguments = &self.fabric.host_map.arguments;
                let Some(start) = arguments.get(buffer as usize) else {
                    let given = arguments.len();
                    let reason = format!("it uses buffer {buffer}, but {given} were given");
                    return Err(Diagnosis::new(Cause::HostAccess, Actor::Host, reason));
                };
                let writes = patch_writes(address, start.wrapping_add(offset));
                writes
                    .into_iter()
                    .try_for_each(|(at, mask, value)| self.write(at, mask, value, host))
            }
            Operation::LoadPdi { configuration: Some(ref configuration), .. } => {
                self.configure(configuration, host)
            }
            Operation::LoadPdi { id, .. } => {
                let reason = format!(
                    "it loads PDI {id}, which is not at its address; run the full ELF that holds both"
                );
                Err(Diagnosis::new(Cause::BadAccess, Actor::Host, reason))
            }
            Operation::Firmware { opcode } => {
                let reason = format!("operation {opcode:#x} of the instruction stream");
                Err(Diagnosis::new(Cause::NotEmulated, Actor::Host, reason))
            }
            _ => operation
                .writes()
                .try_for_each(|(address, mask, value)| self.write(address, mask, value, host)),
        }
    }

    fn wait_for_token(&mut self, channel: Channel, host: &mut [&mut [u8]]) -> Step<()> {
        if !self.fabric.has(channel.tile) || channel.index >= channel.tile.kind().channels() {
            let reason = format!("it waits for {channel}, which the design does not have");
            return Err(Diagnosis::new(Cause::BadAccess, Actor::Host, reason));
        }
        self.run_until(host, |array| !array.fabric.dma(channel).tokens.is_empty())?;
        let Some(time) = self.fabric.dma_mut(channel).tokens.pop_front() else {
            return Err(self.deadlock_on_token(channel));
        };
        let since = self.fabric.host_clock;
        self.fabric.host_clock = since.max(time);
        self.fabric.log.span(Actor::Host, since, time, Activity::Awaiting(channel));
        Ok(())
    }

    fn wait_for_any_token(&mut self, columns: u8, host: &mut [&mut [u8]]) -> Step<()> {
        let channels = |array: &Self| {
            let started = array.fabric.started_channels.iter().copied();
            Vec::from_iter(started.filter(|channel| channel.tile.column < columns))
        };
        let earliest = |array: &Self| {
            let sent = |channel| Some((*array.fabric.dma(channel).tokens.front()?, channel));
            channels(array).into_iter().filter_map(sent).min().map(|(_, channel)| channel)
        };
        self.run_until(host, |array| earliest(array).is_some())?;
        if let Some(channel) = earliest(self) {
            return self.wait_for_token(channel, host);
        }
        let will_send = |&it: &Channel| self.fabric.dma(it).tasks.iter().any(|task| task.0.token);
        let senders = channels(self).into_iter().filter(will_send).map(Actor::Dma).collect();
        Err(self.deadlock("waits for a token from any channel".into(), senders))
    }

    fn locate(&self, address: u32) -> Step<(Tile, u32)> {
        let (tile, offset) = Tile::locate(address);
        if self.fabric.has(tile) && offset % 4 == 0 {
            return Ok((tile, offset));
        }
        let reason = format!(
            "address {address:#x} is no register of the xclbin's {} columns and {ROWS} rows; \
             do the xclbin and the instructions belong together?",
            self.fabric.columns
        );
        Err(Diagnosis::new(Cause::BadAccess, Actor::Host, reason))
    }

    fn read(&self, tile: Tile, offset: u32) -> u32 {
        match tile.register(offset) {
            Register::Data => {
                u32::from_le_bytes(self.memory(tile).as_chunks().0[offset as usize / 4])
            }
            _ => self.core_status(tile, offset).unwrap_or_else(|| self.fabric.read(tile, offset)),
        }
    }

    fn write(&mut self, address: u32, mask: u32, value: u32, host: &mut [&mut [u8]]) -> Step<()> {
        let (tile, offset) = self.locate(address)?;
        let value = if mask == !0 { value } else { self.read(tile, offset) & !mask | value & mask };
        match tile.register(offset) {
            Register::Queue(channel) => {
                // The firmware is slow beside the array, so whatever can drain the queue does.
                self.run_until(host, |array| array.fabric.dma(channel).queued() < QUEUE_DEPTH)?;
            }
            Register::Descriptor { id, .. }
                if tile.kind() == TileKind::Shim && self.fabric.is_descriptor_queued(tile, id) =>
            {
                self.settle(host)?;
                self.fabric.warn_if_descriptor_queued(tile, id, value, offset);
            }
            _ => {}
        }
        self.store(tile, offset, value, self.fabric.host_clock);
        Ok(())
    }

    /// Writes a register or a word of memory, without waiting for anything.
    fn store(&mut self, tile: Tile, offset: u32, value: u32, now: u64) {
        match tile.register(offset) {
            Register::Data => {
                let words: &mut [Word] = bytemuck::cast_slice_mut(&mut self.memories[tile.index()]);
                words[offset as usize / 4] = value.to_le_bytes();
            }
            Register::Program => {
                let at = (offset - PROGRAM_MEMORY) as usize;
                let program = &mut self.programs[tile.index()];
                program.resize(program.len().max(at + 4), 0);
                program[at..at + 4].copy_from_slice(&value.to_le_bytes());
            }
            Register::CoreControl => self.control_core(tile, value, now),
            _ => self.fabric.write(tile, offset, value, now),
        }
    }

    /// Runs the array until `done`, or says `false` if it comes to rest first.
    fn run_until(&mut self, host: &mut [&mut [u8]], done: impl Fn(&Self) -> bool) -> Step<bool> {
        self.fabric.idle_work = 0;
        while !done(self) {
            if !self.round(host)? && !self.fabric.skip_a_turn() {
                return Ok(false);
            }
            if let Some(runaway) = self.runaway() {
                return Err(runaway);
            }
        }
        Ok(true)
    }

    /// Lets the array come to rest, without waiting for a core that polls memory or never stops.
    fn settle(&mut self, host: &mut [&mut [u8]]) -> Step<()> {
        let mut rounds = 0;
        while rounds < SETTLING_ROUNDS && self.round(host)? {
            rounds = if self.fabric.idle_work == 0 { 0 } else { rounds + 1 };
        }
        Ok(())
    }

    /// Gives every channel a turn, and says whether any moved.
    fn run_dmas(&mut self, host: &mut [&mut [u8]]) -> Step<bool> {
        let mut moved = false;
        for position in 0..self.fabric.started_channels.len() {
            let channel = self.fabric.started_channels[position];
            moved |= self.fabric.step(channel, Pace::FULL, &mut self.memories, host)?;
        }
        self.fabric.dmas_moved = moved;
        Ok(moved)
    }

    /// Gives every channel and core a turn, and says whether any moved.
    fn round(&mut self, host: &mut [&mut [u8]]) -> Step<bool> {
        self.fabric.host_traffic = false;
        let is_shuffled = self.order.is_some();
        let mut moved = if is_shuffled { self.shuffled_round(host)? } else { self.run_dmas(host)? };
        for position in 0..self.fabric.streams.controlled.len() {
            moved |= self.serve_control(self.fabric.streams.controlled[position])?;
        }
        moved |= !is_shuffled && self.run_cores()?;
        if self.fabric.host_traffic {
            self.fabric.idle_work = 0;
        }
        Ok(moved)
    }
}
