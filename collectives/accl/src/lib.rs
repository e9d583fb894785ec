//! ACCL's FPGA collective engine, the CCLO: its driver, a model of it, and an emulator.
//!
//! The [`Driver`] is written once over [`EngineDevice`], which an emulator, an XRT card and a
//! Coyote shell each provide. The two hardware devices have run only against register-level models.
//!
//! ```
//! use xpu_accl::{Call, Driver, Placement, Rank, Reduction, Settings, model::Cluster};
//!
//! let ranks = Rank::loopback(1, 5500)?;
//! let mut driver = Driver::new(Cluster::new(1).device(0)?, &ranks, 0, Settings::default())?;
//! let mut values = driver.buffer::<f32>(2, Placement::Device)?;
//! let mut sums = driver.buffer::<f32>(2, Placement::Host)?;
//! values.upload(&[1.5, 2.0])?;
//! driver.run(Call::combine(&values, &values, &mut sums, Reduction::Sum))?;
//! assert_eq!(sums.to_vec()?, [3.0, 4.0]);
//! # Ok::<(), xpu_accl::Error>(())
//! ```

mod buffer;
mod call;
mod command;
pub mod coyote;
mod device;
mod driver;
mod dump;
pub mod emulator;
mod hostctrl;
mod layout;
pub mod model;
mod world;
pub mod xrt;

use std::time::Duration;

pub use xpu_collectives_base::{Error, Operation, RankFile, Reduction, Result, Status};
use xpu_collectives_base::{arithmetic, error, library, pattern, zmq};
use xpu_core::{DType, Element};

pub use self::buffer::{EngineBuffer, Operand};
pub use self::call::Call;
pub use self::command::{Command, TAG_ANY};
pub use self::device::{EngineDevice, EngineMemory, Placement};
pub use self::driver::{Driver, Group, Pending, Settings};
pub use self::hostctrl::Registers;
pub use self::layout::{HardwareId, Rank, Stack};
pub use self::world::World;

/// Starts the driver of `rank` on its emulator, ours or ACCL's, on this host.
pub fn connect_emulated(
    rank: usize,
    size: usize,
    first_port: u16,
    timeout: Duration,
) -> Result<Driver> {
    let ranks = Rank::loopback(size, first_port)?;
    let device = emulator::Client::connect(ranks[rank].port, timeout)?;
    Driver::new(device, &ranks, rank, Settings { timeout, ..Settings::with_eager_limit(16 << 10) })
}
