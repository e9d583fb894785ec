//! The memory system under study.

use crate::address::{BURST_BYTES, COLUMNS, DATA_ROWS};
use crate::{Error, Result};

/// The longest that any one timing may be, in cycles.
const LONGEST: u32 = 1_000_000;

macro_rules! config {
    ($($(#[$doc:meta])+ $field:ident, $key:literal, $default:literal, $range:expr;)*) => {
        /// Geometry and timings, in cycles of 1 ns. The default is Samsung's HBM2-PIM.
        #[derive(Debug, Clone, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Config {
            $($(#[$doc])+ pub $field: u32,)*
            /// Applies the JEDEC rules that Samsung's simulator leaves out: `tXAW`, `tWTRS`,
            /// `tRTPL` in full, `tRP` before a refresh, and no refresh put off or dropped.
            pub strict_jedec: bool,
        }

        impl Default for Config {
            fn default() -> Self {
                Self { $($field: $default,)* strict_jedec: false }
            }
        }

        impl Config {
            fn number_mut(&mut self, key: &str) -> Result<&mut u32> {
                $(if is_same_key(key, $key) {
                    return Ok(&mut self.$field);
                })*
                let known = concat!($($key, ", ",)* "strict_jedec");
                Err(Error::key(key, format!("is not a setting; the settings are {known}")))
            }

            fn check_ranges(&self) -> Result<()> {
                $(if !$range.contains(&self.$field) {
                    let (value, least, most) = (self.$field, $range.start(), $range.end());
                    return Err(Error::key($key, format!("is {value}; it must be {least} to {most}")));
                })*
                Ok(())
            }
        }
    };
}

config! {
    /// Independent pseudo-channels.
    channels, "channels", 64, 1..=1024;
    /// Bank groups in a channel.
    bank_groups, "bank_groups", 4, 1..=16;
    /// Banks in a group. Each pair of banks has a PIM block.
    banks_per_group, "banks_per_group", 4, 2..=16;
    /// Ranks that refresh in turn. PIM uses rank 0.
    ranks, "ranks", 2, 1..=8;
    /// Requests that a channel's controller holds.
    queue_depth, "queue_depth", 64, 1..=64;
    /// The most MiB that the PIM heap may take of the banks.
    heap_mib, "heap_mib", 8192, 18..=1 << 20;
    /// Beats in a burst, two to a cycle.
    burst_length, "BL", 4, 2..=32;
    /// From a read to its data.
    read_latency, "RL", 20, 1..=LONGEST;
    /// From a write to its data.
    write_latency, "WL", 8, 1..=LONGEST;
    /// Between column commands of different bank groups.
    t_ccds, "tCCDS", 2, 1..=LONGEST;
    /// Between column commands of one bank group.
    t_ccdl, "tCCDL", 4, 1..=LONGEST;
    /// From an activation to a read.
    t_rcdrd, "tRCDRD", 14, 1..=LONGEST;
    /// From an activation to a write.
    t_rcdwr, "tRCDWR", 10, 1..=LONGEST;
    /// From an activation to the precharge.
    t_ras, "tRAS", 33, 1..=LONGEST;
    /// From a precharge to the next activation.
    t_rp, "tRP", 14, 1..=LONGEST;
    /// Between activations of one bank.
    t_rc, "tRC", 47, 1..=LONGEST;
    /// Between activations in different bank groups.
    t_rrds, "tRRDS", 4, 1..=LONGEST;
    /// Between activations in one bank group.
    t_rrdl, "tRRDL", 6, 1..=LONGEST;
    /// From a read to the precharge.
    t_rtpl, "tRTPL", 5, 1..=LONGEST;
    /// From written data to the precharge.
    t_wr, "tWR", 16, 1..=LONGEST;
    /// From written data to a read in another bank group, under strict timing.
    t_wtrs, "tWTRS", 4, 1..=LONGEST;
    /// From written data to a read.
    t_wtrl, "tWTRL", 9, 1..=LONGEST;
    /// To turn the bus from reading to writing.
    t_rtrs, "tRTRS", 1, 0..=LONGEST;
    /// The window that holds at most four activations, under strict timing.
    t_xaw, "tXAW", 16, 1..=LONGEST;
    /// Between refreshes of one rank.
    t_refi, "tREFI", 3900, 1..=u32::MAX;
    /// From a refresh to the next activation.
    t_rfc, "tRFC", 350, 1..=LONGEST;
}

fn is_same_key(typed: &str, key: &str) -> bool {
    let letters = |text: &str| text.replace(['_', '-'], "").to_lowercase();
    letters(typed) == letters(key)
}

impl Config {
    /// Reads TOML such as `channels = 32`. Keys ignore case; those left out keep their defaults.
    pub fn from_toml(text: &str) -> Result<Self> {
        let table: toml::Table = text.parse().map_err(|error| Error::Syntax(format!("{error}")))?;
        let mut config = Self::default();
        for (key, value) in &table {
            if table.keys().filter(|other| is_same_key(other, key)).count() > 1 {
                return Err(Error::key(key, "is set twice, in different spellings"));
            }
            if is_same_key(key, "strict_jedec") {
                let wrong = || Error::key(key, "must be true or false");
                config.strict_jedec = value.as_bool().ok_or_else(wrong)?;
            } else {
                let setting = config.number_mut(key)?;
                let number = value.as_integer().and_then(|number| number.try_into().ok());
                let wrong = || Error::key(key, "must be a whole number from 0 to 4294967295");
                *setting = number.ok_or_else(wrong)?;
            }
        }
        config.check()?;
        Ok(config)
    }

    /// Fails, naming the key, if no memory could work this way.
    pub fn check(&self) -> Result<()> {
        self.check_ranges()?;
        for (key, value) in [("banks_per_group", self.banks_per_group), ("BL", self.burst_length)] {
            if value % 2 != 0 {
                return Err(Error::key(key, format!("is {value}; it must be even")));
            }
        }
        let banks = self.banks();
        if !banks.is_multiple_of(4) || banks > 64 {
            let problem = format!("x `banks_per_group` is {banks}; it must be 4, 8, 12... to 64");
            return Err(Error::key("bank_groups", problem));
        }
        let refresh_turn = self.t_rfc + 2 * self.t_rc + self.t_wr + self.write_latency;
        let lower_bounds = [
            ("tCCDS", self.t_ccds, "BL / 2", self.burst_length / 2),
            ("tCCDL", self.t_ccdl, "tCCDS", self.t_ccds),
            ("tRRDL", self.t_rrdl, "tRRDS", self.t_rrds),
            ("tWTRL", self.t_wtrl, "tWTRS", self.t_wtrs),
            ("tRAS", self.t_ras, "tRCDRD", self.t_rcdrd),
            ("tRAS", self.t_ras, "tRCDWR", self.t_rcdwr),
            ("tRC", self.t_rc, "tRAS + tRP", self.t_ras + self.t_rp),
            ("tRFC", self.t_rfc, "tRC", self.t_rc),
            ("tREFI", self.t_refi, "ranks x (tRFC + 2 tRC + tWR + WL)", self.ranks * refresh_turn),
        ];
        match lower_bounds.into_iter().find(|&(_, value, _, least)| value < least) {
            Some((key, value, bound, least)) => {
                Err(Error::key(key, format!("is {value}; it must be at least {bound} = {least}")))
            }
            None => Ok(()),
        }
    }

    /// Banks in a channel.
    pub fn banks(&self) -> usize {
        self.bank_groups as usize * self.banks_per_group as usize
    }

    /// PIM blocks in a channel.
    pub fn blocks(&self) -> usize {
        self.banks() / 2
    }

    /// Bytes that the banks hold.
    pub fn capacity(&self) -> u64 {
        self.row_bytes() * DATA_ROWS as u64
    }

    /// Bytes in one row of every bank.
    pub(crate) fn row_bytes(&self) -> u64 {
        u64::from(self.channels) * (self.banks() * COLUMNS * BURST_BYTES) as u64
    }
}
