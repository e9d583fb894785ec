//! Huge pages, which move between the host and the card as a whole.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Shell;
use crate::EngineMemory;
use crate::{Error, Result};

const PAGE_BYTES: u32 = 2 << 20;

pub(super) struct Pages {
    shell: Arc<dyn Shell>,
    address: u64,
    bytes: u32,
    stays_on_host: bool,
    is_on_card: Mutex<bool>,
}

impl Pages {
    pub(super) fn new(shell: Arc<dyn Shell>, bytes: usize, stays_on_host: bool) -> Result<Self> {
        let too_large =
            |_| Error::Invalid(format!("a Coyote buffer holds less than 4 GiB, not {bytes} bytes"));
        let bytes = u32::try_from(bytes).map_err(too_large)?;
        let address = shell.allocate(bytes.div_ceil(PAGE_BYTES))?;
        let pages = Self { shell, address, bytes, stays_on_host, is_on_card: Mutex::new(false) };
        pages.place(!stays_on_host).map(|()| pages)
    }

    fn place(&self, on_card: bool) -> Result<()> {
        let mut is_on_card = self.is_on_card.lock();
        if *is_on_card != on_card {
            self.shell.migrate(self.address, self.bytes, on_card)?;
            *is_on_card = on_card;
        }
        Ok(())
    }
}

impl EngineMemory for Pages {
    fn address(&self) -> u64 {
        self.address
    }

    fn is_host(&self) -> bool {
        !*self.is_on_card.lock()
    }

    fn upload(&self, offset: usize, bytes: &[u8]) -> Result<()> {
        if bytes.len() == self.bytes as usize {
            // Nothing on the card is worth fetching.
            *self.is_on_card.lock() = false;
        }
        self.place(false)?;
        self.shell.store(self.address + offset as u64, bytes)?;
        self.place(!self.stays_on_host)
    }

    fn download(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        self.place(false)?;
        self.shell.load(self.address + offset as u64, bytes)
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        if let Err(error) = self.shell.free(self.address) {
            tracing::warn!(%error, "cannot free a Coyote buffer");
        }
    }
}
