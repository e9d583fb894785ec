//! An engine on an Alveo card, through XRT. It has run against a register-level model, and not on
//! an FPGA.

#[cfg(feature = "xrt")]
mod alveo;
mod tcp;
mod udp;

#[cfg(feature = "xrt")]
pub use self::alveo::Alveo;
use super::{Command, EngineDevice, EngineMemory, Placement, Rank, Registers, hostctrl};
use crate::error::require;
use crate::{Result, World};

/// A card that has been programmed with one of ACCL's designs.
pub trait Card: Send + 'static {
    /// Opens a block, named as in `hostctrl:{hostctrl_0_0}`.
    fn open(&mut self, name: &str) -> Result<Box<dyn Registers>>;

    /// The register offset of each of a kernel's arguments, in order.
    fn argument_offsets(&mut self, kernel: &str) -> Result<Vec<u32>>;

    /// Allocates in `bank`. `placement` matters only if it is host or peer-to-peer memory.
    fn allocate(
        &mut self,
        bytes: usize,
        bank: u32,
        placement: Placement,
    ) -> Result<Box<dyn EngineMemory>>;
}

/// One of ACCL's reference designs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Design {
    /// Three ranks on one card, with no network.
    Axis3x,
    /// The VNx UDP stack.
    Udp {
        /// Whether the link uses Reed-Solomon error correction.
        rs_fec: bool,
    },
    /// The TCP stack.
    Tcp,
}

/// The engine of one rank on a [`Card`].
pub struct XrtDevice {
    exchange: Box<dyn Registers>,
    hostctrl: Box<dyn Registers>,
    _tcp: Option<tcp::Stack>,
    /// The bank for user data. The next is the engine's own.
    first_bank: u32,
    card: Box<dyn Card>,
}

impl XrtDevice {
    /// Opens this rank's engine, connects its network to the other `ranks`, and writes the sessions
    /// into them for [`Driver::new`](super::Driver::new). Every rank of `world` calls it.
    pub fn open(
        mut card: impl Card,
        design: Design,
        ranks: &mut [Rank],
        world: &dyn World,
    ) -> Result<Self> {
        require!(
            ranks.len() == world.size(),
            "{} ranks are listed, and the job has {}",
            ranks.len(),
            world.size()
        );
        require!(
            design != Design::Axis3x || ranks.len() <= 3,
            "the AXIS3x design has 3 ranks, not {}",
            ranks.len()
        );
        let engine = if design == Design::Axis3x { world.rank() as u32 } else { 0 };
        let exchange = card.open(&format!("ccl_offload:{{ccl_offload_{engine}}}"))?;
        let hostctrl = card.open(&format!("hostctrl:{{hostctrl_{engine}_0}}"))?;
        for (rank, session) in ranks.iter_mut().zip(0..) {
            rank.session = session;
        }
        let tcp = match design {
            Design::Axis3x => None,
            Design::Udp { rs_fec } => {
                udp::connect(&mut card, rs_fec, ranks, world).map(|()| None)?
            }
            Design::Tcp => Some(tcp::Stack::connect(&mut card, ranks, world)?),
        };
        Ok(Self { exchange, hostctrl, _tcp: tcp, first_bank: 6 * engine, card: Box::new(card) })
    }
}

impl EngineDevice for XrtDevice {
    fn read(&mut self, offset: u32) -> Result<u32> {
        self.exchange.read(offset)
    }

    fn write(&mut self, offset: u32, value: u32) -> Result<()> {
        self.exchange.write(offset, value)
    }

    fn allocate(&mut self, bytes: usize, placement: Placement) -> Result<Box<dyn EngineMemory>> {
        let bank = match placement {
            Placement::Bank(bank) => bank,
            Placement::Internal => self.first_bank + 1,
            _ => self.first_bank,
        };
        self.card.allocate(bytes, bank, placement)
    }

    fn start(&mut self, command: &Command) -> Result<()> {
        hostctrl::start(self.hostctrl.as_mut(), command)
    }

    fn poll(&mut self) -> Result<bool> {
        hostctrl::is_done(self.hostctrl.as_mut())
    }
}

/// Polls `condition` for up to five seconds, and says whether it came to hold.
fn eventually(mut condition: impl FnMut() -> Result<bool>) -> Result<bool> {
    for _ in 0..500 {
        if condition()? {
            return Ok(true);
        }
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    Ok(false)
}
