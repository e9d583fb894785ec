//! The core's run loop.

use super::{Fault, Memories, Ports, Stop};

/// One AIE2 core: its program, registers and pipeline.
#[derive(Debug)]
pub struct Core {
    pc: u32,
    bundles: u64,
}

impl Core {
    /// A core fresh from reset, about to run `program` from address 0.
    /// `column` and `row` are what it reads from `CORE_ID`.
    pub fn new(_program: &[u8], _column: u8, _row: u8) -> Self {
        Self { pc: 0, bundles: 0 }
    }

    /// Runs until the core stalls, is done or has run `budget` bundles.
    pub fn run(
        &mut self,
        _memories: Memories<'_>,
        _ports: &mut dyn Ports,
        _budget: u64,
    ) -> Result<Stop, Fault> {
        Err(Fault { pc: self.pc, bundle: String::new(), reason: "no semantics".into() })
    }

    /// The address of the next bundle.
    pub fn pc(&self) -> u32 {
        self.pc
    }

    /// The bundles run since reset. A stall counts for none.
    pub fn bundles(&self) -> u64 {
        self.bundles
    }

    /// Every register's name and its value in hexadecimal.
    pub fn registers(&self) -> Vec<(String, String)> {
        Vec::new()
    }
}
