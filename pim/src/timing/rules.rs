//! The least distances between commands.

use crate::Config;

/// Cycles from one command to another. Pairs are for a read, then a write.
#[derive(Clone)]
pub(super) struct Rules {
    pub(super) activate_to_column: [u64; 2],
    pub(super) activate_to_precharge: u64,
    pub(super) activate_in_bank: u64,
    pub(super) activate_in_group: u64,
    pub(super) activate_in_channel: u64,
    /// Holds at most four activations.
    pub(super) activate_window: u64,
    pub(super) column_in_group: [[u64; 2]; 2],
    pub(super) column_in_channel: [[u64; 2]; 2],
    pub(super) column_to_precharge: [u64; 2],
    pub(super) column_to_finish: [u64; 2],
    pub(super) precharge_to_activate: u64,
    pub(super) precharge_to_refresh: u64,
    pub(super) refresh_to_activate: u64,
    /// From one rank's refresh to the next rank's.
    pub(super) refresh_period: u64,
    pub(super) ranks: u32,
    /// Whether a due refresh holds back all other work.
    pub(super) refresh_first: bool,
}

impl Rules {
    pub(super) fn new(config: &Config) -> Self {
        let strict = config.strict_jedec;
        let if_strict = |cycles: u32| if strict { cycles } else { 0 };
        let burst = config.burst_length / 2;
        let (read_end, write_end) = (config.read_latency + burst, config.write_latency + burst);
        let read_to_write = (read_end + config.t_rtrs).saturating_sub(config.write_latency);
        let columns = |spacing: u32, turn: u32| {
            let after_read = [spacing, read_to_write.max(spacing)];
            [after_read, [(write_end + turn).max(spacing), spacing]].map(|it| it.map(u64::from))
        };
        let read_to_precharge =
            (burst + config.t_rtpl.saturating_sub(config.t_ccdl)).max(if_strict(config.t_rtpl));
        Self {
            activate_to_column: [config.t_rcdrd, config.t_rcdwr].map(u64::from),
            activate_to_precharge: config.t_ras.into(),
            activate_in_bank: config.t_rc.into(),
            activate_in_group: config.t_rrdl.into(),
            activate_in_channel: config.t_rrds.into(),
            activate_window: if_strict(config.t_xaw).into(),
            column_in_group: columns(config.t_ccdl, config.t_wtrl),
            column_in_channel: columns(
                config.t_ccds,
                if strict { config.t_wtrs } else { config.t_wtrl },
            ),
            column_to_precharge: [read_to_precharge, write_end + config.t_wr].map(u64::from),
            column_to_finish: [read_end + 2, write_end + 1].map(u64::from),
            precharge_to_activate: config.t_rp.into(),
            precharge_to_refresh: if_strict(config.t_rp).into(),
            refresh_to_activate: config.t_rfc.into(),
            refresh_period: (config.t_refi / config.ranks).into(),
            ranks: config.ranks,
            refresh_first: strict,
        }
    }
}
