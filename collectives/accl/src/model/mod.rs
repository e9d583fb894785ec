//! A functional model of the engine: its call interface and results, not its timing.
//!
//! It has no thread. Whoever holds it feeds it calls, messages and stream data, and passes on what
//! it emits. Every message is eager, and receive buffers never run out.

mod cluster;
mod execute;
mod inbox;
mod memory;

use std::collections::{HashMap, VecDeque};
use std::time::Instant;

pub use self::cluster::{Cluster, ModelDevice};
use self::execute::Stage;
use self::inbox::Inbox;
pub use self::memory::Memory;
pub(super) use self::memory::{Addresses, ROOM};
use super::command::{Opcode, Setting};
use super::{Command, Stack, Status, layout};

/// The most bytes in an emitted message.
pub(super) const MESSAGE_BYTES: usize = inbox::LABEL_BYTES + inbox::SEGMENT_BYTES;

/// What leaves an engine.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Emission {
    /// A message for the engine at the other end of a session, to be [delivered](Engine::deliver).
    Message {
        /// The session.
        session: u32,
        /// The message.
        bytes: Vec<u8>,
    },
    /// Data for the user's kernel.
    Stream {
        /// The stream's id.
        id: u32,
        /// The data.
        bytes: Vec<u8>,
    },
}

/// A source of calls: the host, or a kernel.
#[derive(Default)]
struct Controller {
    calls: VecDeque<(Command, Instant)>,
    stage: Stage,
    completions: u64,
}

/// The model of one engine.
pub struct Engine {
    words: Vec<u32>,
    /// The card's memory, then the host's.
    memories: [Memory; 2],
    controllers: [Controller; Self::CONTROLLERS],
    inboxes: HashMap<u32, Inbox>,
    from_kernel: VecDeque<u8>,
    emissions: Vec<Emission>,
    loops_back: bool,
    eager_limit: u32,
}

impl Engine {
    /// The number of sources of calls.
    pub const CONTROLLERS: usize = 3;
    const MOST_QUEUED_CALLS: usize = 4096;
    const INITIAL_EAGER_LIMIT: u32 = 32 << 10;
    /// Internal DMA, arithmetic, compression and kernel streams.
    const FEATURES: u32 = 0b11_1100;

    /// An engine that reports `stack`. If it `loops_back`, its stream output is its stream input.
    pub fn new(stack: Stack, loops_back: bool) -> Self {
        let (memories, controllers, inboxes, from_kernel, emissions) = Default::default();
        let (words, eager_limit) = (vec![0; layout::BYTES as usize / 4], Self::INITIAL_EAGER_LIMIT);
        let mut engine = Self {
            words,
            memories,
            controllers,
            inboxes,
            from_kernel,
            emissions,
            loops_back,
            eager_limit,
        };
        engine.write(layout::HARDWARE_ID, Self::FEATURES | stack as u32);
        engine
    }

    /// The word at a byte offset of exchange memory, if there is one.
    pub fn read(&self, offset: u32) -> Option<u32> {
        self.words.get(offset as usize / 4).copied()
    }

    /// Writes the word at a byte offset of exchange memory, and says whether there is one.
    pub fn write(&mut self, offset: u32, value: u32) -> bool {
        self.words.get_mut(offset as usize / 4).map(|word| *word = value).is_some()
    }

    /// The host's memory or the card's.
    pub fn memory(&mut self, is_host: bool) -> &mut Memory {
        &mut self.memories[usize::from(is_host)]
    }

    /// Queues a call. Returns false if there is no such controller, or its queue is full.
    pub fn start(&mut self, controller: usize, command: Command) -> bool {
        let Some(source) = self.controllers.get_mut(controller) else { return false };
        if (command.scenario, command.function) == (Opcode::Config.number(), Setting::Reset as u32)
        {
            self.reset(controller);
        } else if source.calls.len() < Self::MOST_QUEUED_CALLS {
            source.calls.push_back((command, Instant::now()));
            self.advance();
        } else {
            return false;
        }
        true
    }

    /// Consumes a completion if there is one. `None` if there is no such controller.
    pub fn poll(&mut self, controller: usize) -> Option<bool> {
        let completions = &mut self.controllers.get_mut(controller)?.completions;
        Some(completions.checked_sub(1).map(|left| *completions = left).is_some())
    }

    /// Takes a message that another engine emitted, from this end of `session`.
    pub fn deliver(&mut self, session: u32, message: &[u8]) {
        match inbox::parse(message) {
            Some((label, data)) if label.is_put() => self.emit_stream(label.tag, data.to_vec()),
            Some((label, data)) => self.inboxes.entry(session).or_default().push(label, data),
            None => tracing::warn!(session, "refused a malformed message"),
        }
        self.advance();
    }

    /// Takes data from the user's kernel.
    pub fn feed(&mut self, bytes: &[u8]) {
        self.from_kernel.extend(bytes);
        self.advance();
    }

    /// What has left the engine since this was last called, in order.
    pub fn take_emissions(&mut self) -> Vec<Emission> {
        std::mem::take(&mut self.emissions)
    }

    fn emit_stream(&mut self, id: u32, bytes: Vec<u8>) {
        if self.loops_back {
            self.from_kernel.extend(&bytes);
        }
        self.emissions.push(Emission::Stream { id, bytes });
    }

    /// Runs calls until each controller's oldest is waiting for data.
    fn advance(&mut self) {
        while (0..Self::CONTROLLERS).any(|controller| self.step(controller)) {}
    }

    fn step(&mut self, controller: usize) -> bool {
        let Some(&(command, start)) = self.controllers[controller].calls.front() else {
            return false;
        };
        let mut stage = std::mem::take(&mut self.controllers[controller].stage);
        let status = match self.execute(&command, &mut stage) {
            Ok(false) => {
                self.controllers[controller].stage = stage;
                return false;
            }
            Ok(true) => Status::SUCCESS,
            Err(status) => {
                // ACCL's own driver never looks at the return code.
                tracing::warn!(?command, %status, "a call failed");
                status
            }
        };
        self.controllers[controller].calls.pop_front();
        self.controllers[controller].completions += 1;
        let cycles = start.elapsed().as_nanos() / u128::from(layout::NANOSECONDS_PER_CYCLE);
        self.write(layout::CYCLES, cycles.try_into().unwrap_or(u32::MAX));
        self.write(layout::RETURN_CODE, status.0);
        true
    }

    fn configure(&mut self, command: &Command) -> Result<(), Status> {
        match Setting::ALL.get(command.function as usize).ok_or(Status::NOT_IMPLEMENTED)? {
            Setting::EagerLimit if Some(command.count) < self.read(layout::RX_BYTES) => {
                return Err(Status::BAD_EAGER_LIMIT);
            }
            Setting::EagerLimit => self.eager_limit = command.count,
            Setting::RendezvousLimit if command.count <= self.eager_limit => {
                return Err(Status::BAD_RENDEZVOUS_LIMIT);
            }
            Setting::Enable => {
                let records = (layout::RX_RECORDS..layout::RECORDS_END)
                    .step_by(4 * layout::RX_RECORD_WORDS as usize);
                for status in records.take(self.read(layout::RX_COUNT).unwrap_or(0) as usize) {
                    self.write(status, 1);
                }
            }
            Setting::Reset | Setting::Timeout | Setting::RendezvousLimit => {}
        }
        Ok(())
    }

    fn reset(&mut self, controller: usize) {
        // What reaches an engine that is not yet set up comes from a rank that started sooner.
        if self.read(layout::CONFIGURED) != Some(0) {
            self.inboxes.clear();
            self.from_kernel.clear();
        }
        let drops_calls = self.controllers.iter().any(|it| !it.calls.is_empty());
        for source in &mut self.controllers {
            *source = Controller {
                completions: source.completions + source.calls.len() as u64,
                ..Controller::default()
            };
        }
        self.controllers[controller].completions = 1;
        self.eager_limit = Self::INITIAL_EAGER_LIMIT;
        self.write(layout::CONFIGURED, 0);
        self.write(layout::RETURN_CODE, if drops_calls { Status::NOT_READY.0 } else { 0 });
    }
}
