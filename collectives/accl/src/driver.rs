//! Starts an engine, keeps its exchange memory, and runs its calls.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::command::{Command, Opcode, Setting};
use super::{
    Call, EngineBuffer, EngineDevice, EngineMemory, HardwareId, Placement, Rank, Stack, Status,
    layout,
};
use crate::error::require;
use crate::{DType, Element, Error, Result};

/// How an engine is set up. The defaults are ACCL's.
#[derive(Debug, Clone, Copy)]
pub struct Settings {
    /// The number of buffers that eager messages land in.
    pub rx_buffers: u32,
    /// The bytes in each.
    pub rx_buffer_bytes: u32,
    /// The most bytes of a message that does not need rendezvous.
    pub eager_limit: u32,
    /// The bytes in each of the scratch buffers of rendezvous reductions.
    pub rendezvous_limit: u32,
    /// How long to wait for a call. The engine itself would wait for ever.
    pub timeout: Duration,
    /// The engine's stack, where its hardware id does not say. ACCL's emulator reports UDP always.
    pub stack: Option<Stack>,
}

impl Default for Settings {
    fn default() -> Self {
        Self::with_eager_limit(1024)
    }
}

impl Settings {
    /// The defaults, with buffers for eager messages of `bytes`.
    pub fn with_eager_limit(bytes: u32) -> Self {
        Self {
            rx_buffers: 16,
            rx_buffer_bytes: bytes,
            eager_limit: bytes,
            rendezvous_limit: bytes.saturating_mul(2).max(32 << 10),
            timeout: Duration::from_secs(120),
            stack: None,
        }
    }
}

/// A communicator in an engine's exchange memory.
#[derive(Debug, Clone, Default)]
pub struct Group {
    address: u32,
    rank: usize,
    ranks: Vec<Rank>,
}

impl Group {
    /// This rank's number in it.
    pub fn rank(&self) -> usize {
        self.rank
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.ranks.len()
    }

    /// How the engine reaches each.
    pub fn ranks(&self) -> &[Rank] {
        &self.ranks
    }

    /// Its offset in exchange memory, for an FPGA kernel that makes calls.
    pub fn address(&self) -> u32 {
        self.address
    }
}

struct Running {
    opcode: Opcode,
    _operands: Vec<Arc<dyn EngineMemory>>,
}

/// The driver of one rank's engine. Dropping it resets the engine.
pub struct Driver {
    running: Option<Running>,
    /// The receive and scratch buffers.
    internal: Vec<Box<dyn EngineMemory>>,
    // After the memory that it allocated.
    pub(super) device: Box<dyn EngineDevice>,
    settings: Settings,
    hardware_id: HardwareId,
    world: Group,
    arithmetic: u32,
    /// Where the next record goes.
    end: u32,
}

impl Driver {
    const RESET_TIMEOUT: Duration = Duration::from_secs(5);

    /// Resets the engine and sets it up as `rank` of `ranks`.
    pub fn new(
        mut device: impl EngineDevice,
        ranks: &[Rank],
        rank: usize,
        settings: Settings,
    ) -> Result<Self> {
        let Settings { rx_buffers, rx_buffer_bytes, .. } = settings;
        require!(
            rx_buffers > 0 && rx_buffer_bytes > 0,
            "an engine cannot have {rx_buffers} receive buffers of {rx_buffer_bytes} bytes"
        );
        let hardware_id = HardwareId(device.read(layout::HARDWARE_ID)?);
        let (device, world, end) = (Box::new(device), Group::default(), layout::RX_RECORDS);
        let mut driver = Self {
            running: None,
            internal: Vec::new(),
            device,
            settings,
            hardware_id,
            world,
            arithmetic: 0,
            end,
        };
        driver.start_up(ranks, rank).map(|()| driver)
    }

    fn start_up(&mut self, ranks: &[Rank], rank: usize) -> Result<()> {
        self.reset_engine()?;
        if self.device.read(layout::CONFIGURED)? != 0 {
            return Err(Error::system(
                "set up the engine",
                "it is still configured after a reset, so another program may be using it",
            ));
        }
        let settings = self.settings;
        self.check_room(
            u64::from(settings.rx_buffers) * u64::from(layout::RX_RECORD_WORDS),
            "the receive buffers",
        )?;
        for _ in 0..settings.rx_buffers {
            let [low, high] = self.allocate_internal(settings.rx_buffer_bytes)?;
            self.append(&[0, low, high, 0, 0, 0, 0], "the receive buffers")?;
        }
        self.device.write(layout::RX_BYTES, settings.rx_buffer_bytes)?;
        // The engine starts to use the buffers when it sees their number.
        self.device.write(layout::RX_COUNT, settings.rx_buffers)?;
        for index in 0..3 {
            let address = self.allocate_internal(settings.rendezvous_limit)?;
            self.write_words(layout::SCRATCH + 8 * index, &address)?;
        }
        self.world = self.create_group(ranks, rank)?;
        self.arithmetic = self.append(
            layout::ARITHMETIC.map(layout::arithmetic_record).as_flattened(),
            "the arithmetic records",
        )?;
        self.write_words(
            layout::TUNING,
            &[2, 32 << 10, 3, 4, (settings.rendezvous_limit / 4).min(32 << 10)],
        )?;
        self.device.write(layout::CONFIGURED, 1)?;
        // The firmware stores its timeout and never reads it.
        self.configure(Setting::Timeout, 1_000_000)?;
        self.configure(Setting::EagerLimit, settings.eager_limit)?;
        self.configure(Setting::RendezvousLimit, settings.rendezvous_limit)?;
        self.configure(Setting::Enable, 1)
    }

    fn allocate_internal(&mut self, bytes: u32) -> Result<[u32; 2]> {
        let memory = self.device.allocate(bytes.max(1) as usize, Placement::Internal)?;
        let address = memory.address();
        self.internal.push(memory);
        Ok([address as u32, (address >> 32) as u32])
    }

    fn check_room(&self, words: u64, what: &str) -> Result<()> {
        let room = layout::RECORDS_END - self.end;
        require!(
            4 * words <= room.into(),
            "{what} need {} bytes of exchange memory, and {room} of its 8 KiB are left; use fewer receive buffers, ranks or communicators",
            4 * words
        );
        Ok(())
    }

    fn append(&mut self, words: &[u32], what: &str) -> Result<u32> {
        self.check_room(words.len() as u64, what)?;
        let address = self.end;
        self.write_words(address, words)?;
        self.end += 4 * words.len() as u32;
        Ok(address)
    }

    fn write_words(&mut self, offset: u32, words: &[u32]) -> Result<()> {
        words
            .iter()
            .zip((offset..).step_by(4))
            .try_for_each(|(&word, at)| self.device.write(at, word))
    }

    /// Adds a communicator in which this is `rank`. No other rank takes part, and it cannot be freed.
    pub fn create_group(&mut self, ranks: &[Rank], rank: usize) -> Result<Group> {
        require!(rank < ranks.len(), "a communicator of {} has no rank {rank}", ranks.len());
        let segment = self.settings.rx_buffer_bytes;
        let records = ranks
            .iter()
            .flat_map(|it| [it.ip.to_bits(), it.port.into(), 0, 0, it.session, segment]);
        let words: Vec<_> = [ranks.len() as u32, rank as u32].into_iter().chain(records).collect();
        Ok(Group {
            address: self.append(&words, "the communicator's ranks")?,
            rank,
            ranks: ranks.to_vec(),
        })
    }

    /// The communicator of all ranks.
    pub fn world(&self) -> &Group {
        &self.world
    }

    /// How it was set up.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// The bytes of one eager message, in whole elements of any type.
    pub fn piece(&self) -> usize {
        // Only ACCL's emulator has no id. Over TCP it stalls on messages that overflow a 4 KiB packet.
        let most = if self.hardware_id.0 == 0 { 3072 } else { u32::MAX };
        (self.settings.rx_buffer_bytes.min(most) as usize / 16 * 16).max(16)
    }

    /// Changes how long it waits for a call.
    pub fn set_timeout(&mut self, timeout: Duration) {
        self.settings.timeout = timeout;
    }

    /// What the engine says about its build.
    pub fn hardware_id(&self) -> HardwareId {
        self.hardware_id
    }

    pub(super) fn stack(&self) -> Stack {
        self.settings.stack.unwrap_or(self.hardware_id.stack())
    }

    /// The offset of the arithmetic record for a pair of types, for an FPGA kernel that makes calls.
    pub fn arithmetic_address(&self, wide: DType, narrow: DType) -> Result<u32> {
        let index = layout::ARITHMETIC.iter().position(|&it| it == (wide, narrow)).ok_or_else(|| {
            Error::Invalid(format!("the engine has f16, f32, f64, i32 and i64, and mixes f32 with f16, not {wide} with {narrow}"))
        })?;
        Ok(self.arithmetic
            + (index * size_of_val(&layout::arithmetic_record((wide, narrow)))) as u32)
    }

    /// A buffer of `length` elements, which have no particular values yet.
    pub fn buffer<T: Element>(
        &mut self,
        length: usize,
        placement: Placement,
    ) -> Result<EngineBuffer<T>> {
        let bytes = length.checked_mul(size_of::<T>());
        let bytes = bytes
            .ok_or_else(|| Error::Invalid(format!("{length} elements cannot be addressed")))?;
        // SAFETY: the device allocated that much.
        Ok(unsafe { EngineBuffer::from_memory(self.allocate(bytes, placement)?, length) })
    }

    /// Memory of the engine, with no type.
    pub fn allocate(
        &mut self,
        bytes: usize,
        placement: Placement,
    ) -> Result<Box<dyn EngineMemory>> {
        self.device.allocate(bytes.max(1), placement)
    }

    /// Runs a call, and returns the time that the engine measured.
    pub fn run(&mut self, call: Call<'_>) -> Result<Duration> {
        self.start(call)?.wait()
    }

    /// Starts a call, which the engine runs while the caller does something else.
    pub fn start<'a>(&'a mut self, call: Call<'a>) -> Result<Pending<'a>> {
        self.finish(self.settings.timeout)?;
        if let Some(command) = call.command(self)? {
            let operands =
                call.operands.iter().filter_map(|it| Some(it.as_ref()?.place?.0.clone()));
            self.device.start(&command)?;
            self.running = Some(Running { opcode: call.opcode, _operands: operands.collect() });
        }
        Ok(Pending { driver: self, outcome: Ok(Duration::ZERO) })
    }

    fn configure(&mut self, setting: Setting, value: u32) -> Result<()> {
        self.device.start(&Command::setting(setting, value))?;
        self.running = Some(Running { opcode: Opcode::Config, _operands: Vec::new() });
        self.finish(Self::RESET_TIMEOUT).map(drop)
    }

    fn reset_engine(&mut self) -> Result<()> {
        let abandoned = self.running.take();
        match self.configure(Setting::Reset, 1) {
            // The calls that a reset drops leave their return code behind.
            Ok(()) | Err(Error::Engine { .. }) => Ok(()),
            Err(error) => {
                // The engine may yet write these.
                std::mem::forget((abandoned, std::mem::take(&mut self.internal)));
                Err(error)
            }
        }
    }

    /// The duration of the running call, if it has just ended.
    fn poll(&mut self) -> Result<Option<Duration>> {
        let Some(opcode) = self.running.as_ref().map(|it| it.opcode) else {
            return Ok(Some(Duration::ZERO));
        };
        if !self.device.poll()? {
            return Ok(None);
        }
        self.running = None;
        match Status(self.device.read(layout::RETURN_CODE)?) {
            Status::SUCCESS => {
                let cycles = u64::from(self.device.read(layout::CYCLES)?);
                Ok(Some(Duration::from_nanos(cycles * layout::NANOSECONDS_PER_CYCLE)))
            }
            status => Err(Error::Engine { call: opcode.name(), status }),
        }
    }

    fn poll_for(&mut self, limit: Duration) -> Result<Option<Duration>> {
        let start = Instant::now();
        loop {
            let (duration, waited) = (self.poll()?, start.elapsed());
            if duration.is_some() || waited >= limit {
                return Ok(duration);
            }
            if waited > Duration::from_micros(200) {
                std::thread::sleep((waited / 16).min(Duration::from_millis(2)));
            }
        }
    }

    fn finish(&mut self, limit: Duration) -> Result<Duration> {
        self.poll_for(limit)?.ok_or_else(|| {
            let name = self.running.as_ref().map(|it| it.opcode.name()).unwrap_or_default();
            let cause = format!("the engine is still waiting after {limit:?}; see that every rank makes a matching call");
            Error::system(format_args!("finish a call of {name}"), cause)
        })
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        if let Err(error) = self.reset_engine() {
            tracing::warn!(%error, "cannot reset the engine");
        }
    }
}

/// A call that the engine is running. If this is dropped, the next call waits for it.
#[must_use = "only waiting shows whether the call failed"]
pub struct Pending<'a> {
    driver: &'a mut Driver,
    /// The engine reports the end of a call only once.
    outcome: Result<Duration>,
}

impl Pending<'_> {
    /// Waits at most `limit`, which may be zero, and says whether the call has ended.
    pub fn wait_for(&mut self, limit: Duration) -> Result<bool> {
        let so_far = self.outcome.clone()?;
        let polled = self.driver.poll_for(limit);
        self.outcome = polled.clone().map(|duration| so_far + duration.unwrap_or_default());
        let duration = polled?;
        Ok(duration.is_some())
    }

    /// Waits for the call, and returns the time that the engine measured.
    pub fn wait(self) -> Result<Duration> {
        Ok(self.outcome? + self.driver.finish(self.driver.settings.timeout)?)
    }
}
