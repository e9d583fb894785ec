//! Entering and leaving all-bank mode.

use crate::address::{ENTRY_ROW, EXIT_ROW};

/// The banks in which the entry row is activated: the first pair of each half.
pub(crate) fn entry_banks(banks: usize) -> [u8; 4] {
    let half = (banks / 2) as u8;
    [0, 1, half, half + 1]
}

/// Follows a channel's row commands from single-bank to all-bank mode and back.
#[derive(Clone)]
pub(crate) struct Mode {
    all_banks: bool,
    entry_banks: u64,
    /// The banks that have done their part of the next switch.
    done: u64,
}

impl Mode {
    pub(crate) fn new(banks: usize) -> Self {
        let entry_banks = entry_banks(banks).iter().map(|bank| 1 << bank).sum();
        Self { all_banks: false, entry_banks, done: 0 }
    }

    pub(crate) fn is_all_banks(&self) -> bool {
        self.all_banks
    }

    /// In all-bank mode banks 0 and 1 stand for the rest. The entry row stays within reach, since
    /// a refresh may close it between the activation that switched modes and its write.
    pub(crate) fn may_activate(&self, bank: u8, row: u16) -> bool {
        !self.all_banks || bank < 2 || row == ENTRY_ROW
    }

    pub(crate) fn activate(&mut self, bank: u8, row: u16) {
        if !self.all_banks && row == ENTRY_ROW {
            self.advance(bank, self.entry_banks);
        }
    }

    pub(crate) fn precharge(&mut self, bank: u8, row: u16) {
        if self.all_banks && row == EXIT_ROW {
            self.advance(bank, 0b11);
        }
    }

    fn advance(&mut self, bank: u8, needed: u64) {
        self.done |= 1 << bank;
        if self.done & needed == needed {
            self.all_banks = !self.all_banks;
            self.done = 0;
        }
    }
}
