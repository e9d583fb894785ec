//! One channel's memory controller.

use super::queue::{Queue, members};
use super::rules::Rules;
use super::{Command, Cost, Request};
use crate::address::{CONTROL_COLUMN, REGISTER_ROW, holds_data};
use crate::mode::Mode;
use crate::{Config, Error, Result};

/// A queue that serves nothing through this many refresh periods never will.
const PATIENCE: u64 = 1000;

/// The first cycles at which a bank, a group or the channel takes each command.
#[derive(Clone, Copy, Default)]
struct Ready {
    activate: u64,
    /// For a read, then a write.
    column: [u64; 2],
}

#[derive(Clone, Default)]
struct Bank {
    open_row: Option<u16>,
    group: usize,
    ready: Ready,
    precharge: u64,
}

fn delay(ready: &mut u64, until: u64) {
    *ready = until.max(*ready);
}

/// Takes requests as fast as its queue allows, and accounts for every cycle.
#[derive(Clone)]
pub(crate) struct Controller {
    pub(super) channel: usize,
    pub(super) log: Option<Vec<(u64, Command)>>,
    rules: Rules,
    depth: usize,
    queue: Queue,
    mode: Mode,
    now: u64,
    /// While a cycle is searched: no command can issue before this one.
    wake: u64,

    banks: Vec<Bank>,
    groups: Vec<Ready>,
    ready: Ready,
    /// When each of the last four activations leaves the window, oldest first.
    window: [u64; 4],
    open_banks: u64,
    /// Open banks that may have no hit in the current group. One that has keeps it until served.
    maybe_idle: u64,
    last_closed: usize,

    refreshes_due: u64,
    next_refresh: u64,
    pending_rank: Option<u32>,
    refresh_ready: u64,
    refresh_end: u64,

    cost: Cost,
    last_column: u64,
    accounted: u64,
    is_stuck: bool,
}

impl Controller {
    pub(crate) fn new(config: &Config, channel: usize) -> Self {
        let rules = Rules::new(config);
        let bank = |bank| Bank { group: bank / config.banks_per_group as usize, ..Bank::default() };
        Self {
            channel,
            log: None,
            depth: config.queue_depth as usize,
            queue: Queue::new(config.banks()),
            mode: Mode::new(config.banks()),
            now: 0,
            wake: 0,
            banks: (0..config.banks()).map(bank).collect(),
            groups: vec![Ready::default(); config.bank_groups as usize],
            ready: Ready::default(),
            window: [0; 4],
            open_banks: 0,
            maybe_idle: 0,
            last_closed: 0,
            refreshes_due: 0,
            next_refresh: rules.refresh_period,
            pending_rank: None,
            refresh_ready: 0,
            refresh_end: 0,
            cost: Cost::default(),
            last_column: 0,
            accounted: 0,
            is_stuck: false,
            rules,
        }
    }

    /// Runs until the request has entered the queue.
    pub(crate) fn push(&mut self, request: Request) {
        while !self.is_stuck {
            let next = self.issue();
            if self.queue.len() < self.depth {
                self.queue.push(request, self.banks[usize::from(request.bank)].open_row);
                self.now += 1;
                return;
            }
            self.now = next;
        }
    }

    /// Runs until every request has been served.
    pub(crate) fn finish(&mut self) -> Result<Cost> {
        while let Some((Request { bank, row, .. }, request)) = self.queue.oldest() {
            if self.is_stuck {
                let problem = if self.mode.may_activate(bank, row) {
                    "refresh leaves it no time; raise `tREFI`".to_owned()
                } else {
                    format!("bank {bank} cannot be opened in all-bank mode; only 0 and 1 can")
                };
                return Err(Error::Stream { channel: self.channel, request, problem });
            }
            self.now = self.issue();
        }
        let mut cost = self.cost;
        let last_burst = cost.cycles - self.accounted;
        match cost.breakdown.mode_switches {
            0 => cost.breakdown.transfers += last_burst,
            _ => cost.breakdown.mode_switches += last_burst,
        }
        Ok(cost)
    }

    /// Lets timers and refresh run, with no new requests, up to the start of `cycle`.
    pub(super) fn idle_until(&mut self, cycle: u64) {
        while self.now < cycle {
            self.now = self.issue().min(cycle);
        }
    }

    /// Issues this cycle's command, if any, and gives the next cycle that may have one.
    #[inline]
    fn issue(&mut self) -> u64 {
        if self.now == self.next_refresh {
            let rank = (self.refreshes_due % u64::from(self.rules.ranks)) as u32;
            // Samsung's controller remembers one refresh, so a late one is dropped for the next.
            if !(self.rules.refresh_first && self.pending_rank.is_some()) {
                self.pending_rank = Some(rank);
            }
            self.refreshes_due += 1;
            self.next_refresh += self.rules.refresh_period;
            self.is_stuck |= self.now - self.last_column > PATIENCE * self.rules.refresh_period;
        }
        self.wake = self.next_refresh;
        let pending = self.pending_rank;
        let issued = match pending {
            Some(rank) if self.try_refresh(rank) => true,
            Some(_) if self.rules.refresh_first => false,
            _ => self.try_column() || self.try_activate() || self.try_precharge(),
        };
        if issued { self.now + 1 } else { self.wake }
    }

    /// Whether `cycle` has come. If not, the search wakes by then.
    fn reached(&mut self, cycle: u64) -> bool {
        if cycle > self.now {
            self.wake = self.wake.min(cycle);
        }
        cycle <= self.now
    }

    #[cold]
    fn try_refresh(&mut self, rank: u32) -> bool {
        if rank == 0 {
            if self.open_banks != 0 {
                return members(self.open_banks).any(|bank| self.try_close(bank));
            }
            if !self.reached(self.refresh_ready) {
                return false;
            }
            self.refresh_end = self.now + self.rules.refresh_to_activate;
            delay(&mut self.ready.activate, self.refresh_end);
            self.cost.commands.refreshes += 1;
        }
        self.pending_rank = None;
        self.record(Command::Refresh { rank });
        true
    }

    #[inline]
    fn try_column(&mut self) -> bool {
        let mut candidates = self.queue.hits & self.queue.issuable();
        let kinds = [!self.queue.writes, self.queue.writes];
        for (kind, requests) in kinds.into_iter().enumerate() {
            if candidates & requests != 0 && !self.reached(self.ready.column[kind]) {
                candidates &= !requests;
            }
        }
        while candidates != 0 {
            let position = candidates.trailing_zeros() as usize;
            let request = self.queue.get(position);
            let (bank, kind) = (&self.banks[usize::from(request.bank)], usize::from(request.write));
            if !self.reached(bank.ready.column[kind].max(self.groups[bank.group].column[kind])) {
                candidates &= !(self.queue.of_bank(request.bank) & kinds[kind]);
            } else if self.queue.is_overtaking(position) {
                candidates &= candidates - 1;
            } else {
                self.serve(position, request);
                return true;
            }
        }
        false
    }

    #[inline]
    fn serve(&mut self, position: usize, request: Request) {
        self.account(request);
        let (now, rules, kind) = (self.now, &self.rules, usize::from(request.write));
        let bank = &mut self.banks[usize::from(request.bank)];
        let group = &mut self.groups[bank.group];
        for next in 0..2 {
            delay(&mut group.column[next], now + rules.column_in_group[kind][next]);
            delay(&mut self.ready.column[next], now + rules.column_in_channel[kind][next]);
        }
        delay(&mut bank.precharge, now + rules.column_to_precharge[kind]);
        delay(&mut self.cost.cycles, now + rules.column_to_finish[kind]);
        self.maybe_idle |= 1 << request.bank;
        self.last_column = now;
        let request = self.queue.remove(position);
        self.record(Command::Column { request });
    }

    /// Charges the cycles since the last column command: the bus's own spacing to this request's
    /// purpose, and any longer wait to refresh or to changing rows.
    #[inline]
    fn account(&mut self, request: Request) {
        let kind = usize::from(request.write);
        let group = &self.groups[self.banks[usize::from(request.bank)].group];
        let bus_free = self.ready.column[kind].max(group.column[kind]).max(self.accounted);
        let refresh_start = self.refresh_end.saturating_sub(self.rules.refresh_to_activate);
        let refresh = self.refresh_end.min(self.now).saturating_sub(refresh_start.max(bus_free));
        let (spacing, wait) = (bus_free - self.accounted, self.now - bus_free - refresh);
        self.accounted = self.now;

        let Cost { breakdown, commands, .. } = &mut self.cost;
        let on_all_banks = self.mode.is_all_banks() && holds_data(request.row);
        let (purpose, count) = match (on_all_banks, request.write) {
            (true, false) => (&mut breakdown.macs, &mut commands.all_bank_reads),
            (true, true) => (&mut breakdown.stores, &mut commands.all_bank_writes),
            (false, false) => (&mut breakdown.transfers, &mut commands.reads),
            (false, true) => (&mut breakdown.transfers, &mut commands.writes),
        };
        *count += 1;
        breakdown.refresh += refresh;
        if holds_data(request.row) {
            *purpose += spacing;
        } else if request.row == REGISTER_ROW && request.column != CONTROL_COLUMN {
            breakdown.loads += spacing;
        } else {
            breakdown.mode_switches += spacing + wait;
            return;
        }
        breakdown.row_changes += wait;
    }

    #[inline]
    fn try_activate(&mut self) -> bool {
        let mut candidates = self.queue.closed & self.queue.openable();
        if candidates == 0 || !self.reached(self.ready.activate) {
            return false;
        }
        while candidates != 0 {
            let Request { bank, row, .. } = self.queue.get(candidates.trailing_zeros() as usize);
            let state = &self.banks[usize::from(bank)];
            if !self.mode.may_activate(bank, row) {
                candidates &= candidates - 1;
            } else if self.reached(state.ready.activate.max(self.groups[state.group].activate)) {
                self.activate(bank, row);
                return true;
            } else {
                candidates &= !self.queue.of_bank(bank);
            }
        }
        false
    }

    fn activate(&mut self, bank: u8, row: u16) {
        let (now, rules, state) = (self.now, &self.rules, &mut self.banks[usize::from(bank)]);
        state.open_row = Some(row);
        state.ready.activate = now + rules.activate_in_bank;
        state.ready.column = rules.activate_to_column.map(|cycles| now + cycles);
        state.precharge = now + rules.activate_to_precharge;
        self.groups[state.group].activate = now + rules.activate_in_group;
        let [_, second, third, fourth] = self.window;
        self.window = [second, third, fourth, now + rules.activate_window];
        self.ready.activate = second.max(now + rules.activate_in_channel);
        self.open_banks |= 1 << bank;
        self.maybe_idle |= 1 << bank;
        self.queue.open(bank, row);
        if self.mode.is_all_banks() && holds_data(row) {
            self.cost.commands.all_bank_activates += 1;
        } else {
            self.cost.commands.activates += 1;
        }
        self.mode.activate(bank, row);
        self.record(Command::Activate { bank, row });
    }

    #[inline]
    fn try_precharge(&mut self) -> bool {
        let wanted = self.queue.hits & self.queue.current_group();
        let start = self.last_closed;
        for distance in members(self.maybe_idle.rotate_right(start as u32)) {
            let bank = (start + distance) % 64;
            if self.queue.of_bank(bank as u8) & wanted != 0 {
                self.maybe_idle &= !(1 << bank);
            } else if self.try_close(bank) {
                self.last_closed = bank;
                return true;
            }
        }
        false
    }

    fn try_close(&mut self, index: usize) -> bool {
        if !self.reached(self.banks[index].precharge) {
            return false;
        }
        let (state, bank) = (&mut self.banks[index], index as u8);
        let row = state.open_row.take().unwrap_or_default();
        delay(&mut state.ready.activate, self.now + self.rules.precharge_to_activate);
        self.refresh_ready = self.now + self.rules.precharge_to_refresh;
        self.open_banks &= !(1 << bank);
        self.maybe_idle &= !(1 << bank);
        self.queue.close(bank);
        self.mode.precharge(bank, row);
        self.record(Command::Precharge { bank, row });
        true
    }

    fn record(&mut self, command: Command) {
        if let Some(log) = &mut self.log {
            log.push((self.now, command));
        }
    }
}
