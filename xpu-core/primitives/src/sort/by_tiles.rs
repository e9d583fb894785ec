//! A pass of the sort on a GPU. A group orders its tile's indices in shared memory, so that it writes
//! runs of keys.
//!
//! A key's place among those with its digit is what an atomic counter gives it. That is stable only
//! if lanes that meet at a counter are served in their order, which hardware does but does not
//! promise. So the group checks the order that it got, and mends it if it must.

use xpu_core::kernel::{Group, Integer, PerDevice, prefetch};
use xpu_core::{Capabilities, Queue, Result, ViewMut, kernel, kernel_fn, kernel_struct};

use super::Side;
use super::digits::{DIGIT_BITS, DIGITS, MAX_PASSES, digit_of};
use crate::board::turn;
use crate::lanes::{LANES, items_up_to};
use crate::operator::Size;
use crate::tiles_of;

/// Whether a compute unit has the shared memory for two of the largest tiles.
fn is_roomy(capabilities: &Capabilities) -> bool {
    capabilities.dynamic_shared_memory >= 200_000
}

const ITEMS: PerDevice = PerDevice::with(1, |it| items_up_to(it, 256));
/// The keys that an item takes, where each is a word. Memory is slow to take the ends of each digit's
/// run, so tiles are as long as they can be.
const RUN: PerDevice = PerDevice::with(2, |it| match it.shared_memory {
    _ if is_roomy(it) => 40,
    48_000.. if it.subgroup_width > 1 => 22,
    32_000.. => 8,
    _ => 4,
});
/// Values double those ends, which then matter more than a third group on each compute unit.
const RUN_WITH_VALUES: PerDevice =
    PerDevice::with(2, |it| if is_roomy(it) { 60 } else { RUN.given(it) });
const SHORT_RUN: u32 = 16;
const RESIDENT: u32 = 3;
/// The earlier tiles that an item asks about at once.
const WINDOW: PerDevice = PerDevice::new(1, 4);
/// How many tiles ahead a group asks for keys.
const AHEAD: PerDevice = PerDevice::new(0, 100);

/// The board has the tickets, the count of each digit in each pass, and two sets of posts. The
/// passes take turns with those, and each clears the other set. A window that reaches past the first
/// tile's posts stays on the board.
pub(super) const FIRST_COUNT: u32 = 32;
pub(super) const FIRST_POST: u32 = FIRST_COUNT + MAX_PASSES * DIGITS;
/// Marks a post of how many keys with a digit a tile has.
pub(super) const OWN: u32 = 1 << 30;
/// Marks a post of where a tile's keys with a digit end in the output.
const END: u32 = 1 << 31;

#[kernel_struct]
pub(super) struct Pass {
    pub number: u32,
    /// If not, the board has where each digit of each tile starts, digit by digit.
    pub looks_back: u32,
}

/// How the keys are cut into tiles.
#[derive(Clone, Copy)]
pub(super) struct Tiling {
    pub tiles: u32,
    pub length: u32,
    /// Few keys take shorter tiles, so that more compute units have one.
    is_short: bool,
}

/// The keys that an item takes, of so many words each.
#[kernel_fn]
fn run_of(longest: u32, words: u32, is_short: bool) -> u32 {
    (if is_short { longest.min(SHORT_RUN) } else { longest }) / words
}

impl Tiling {
    pub(super) fn new<B: Integer>(queue: &Queue, (keys, values): &Side<'_, B>) -> Self {
        let device = queue.device();
        let longest = if values.is_empty() { RUN } else { RUN_WITH_VALUES }.on(device);
        let length = |is_short| ITEMS.on(device) * run_of(longest, Size::<B>::WORDS, is_short);
        let is_short = tiles_of(keys.len(), length(false)) < device.capabilities().compute_units;
        Self { tiles: tiles_of(keys.len(), length(is_short)), length: length(is_short), is_short }
    }

    /// Moves the keys, and their values if there are any, from one side to the other in the order of a digit.
    ///
    /// # Safety
    ///
    /// The tiling is that of these sides, and `board` is what `pass` says.
    pub(super) unsafe fn scatter<B: Integer>(
        self,
        queue: &Queue,
        [(keys, values), (moved_keys, moved_values)]: &mut [Side<'_, B>; 2],
        board: ViewMut<'_, u32>,
        flips: [B; 2],
        pass: Pass,
    ) -> Result<()> {
        let (keys, values) = (keys.view(), values.view());
        let (moved_keys, moved_values): (ViewMut<'_, B>, ViewMut<'_, u32>) =
            (moved_keys.into(), moved_values.into());
        macro_rules! launch {
            ($has_values:literal, $is_short:literal) => {
                // SAFETY: the board gives every key a place of its own.
                unsafe {
                    scatter_by_tiles::launch::<B, $has_values, $is_short>(
                        queue,
                        self.tiles,
                        keys,
                        values,
                        board,
                        moved_keys,
                        moved_values,
                        flips,
                        pass,
                        self.length,
                    )
                }
            };
        }
        match (!values.is_empty(), self.is_short) {
            (false, false) => launch!(0, false),
            (false, true) => launch!(0, true),
            (true, false) => launch!(1, false),
            (true, true) => launch!(1, true),
        }
    }
}

/// Where the keys of a digit end in the tiles before the one whose post of it is at `own`.
#[kernel_fn]
fn look_back(board: &mut [u32], own: u32) -> u32 {
    let mut end = 0;
    let mut read = own;
    let mut last = 0;
    while last < END {
        let window = &mut board[read - WINDOW * DIGITS..];
        let mut posts = [0; WINDOW];
        #[unroll]
        for k in 0..WINDOW {
            posts[k] = window[(WINDOW - 1 - k) * DIGITS].atomic_load();
        }
        let mut goes_on = true;
        #[unroll]
        for k in 0..WINDOW {
            if goes_on {
                last = posts[k];
                end += last;
                read -= if last == 0 { 0 } else { DIGITS };
            }
            goes_on &= posts[k] as i32 > 0;
        }
    }
    end % OWN
}

/// Exchanges the neighbours among `length` indices that are out of order: the even pairs, then the odd.
#[kernel_fn]
fn exchange_neighbours(
    group: Group,
    indices: &mut [u16],
    length: u32,
    digit_at: impl Fn(u16) -> u32,
) {
    for parity in 0..2u32 {
        for pair in group.items(0..length / 2 - parity) {
            let at = 1 + 2 * pair + parity;
            let (left, right) = (indices[at], indices[at + 1]);
            if left > right && digit_at(left) == digit_at(right) {
                indices[at] = right;
                indices[at + 1] = left;
            }
        }
        group.barrier();
    }
}

/// Each key has 0 or 1 `VALUES`.
#[kernel(group_size = ITEMS, resident_groups = RESIDENT - VALUES)]
#[allow(clippy::too_many_arguments)]
fn scatter_by_tiles<B: Integer, const VALUES: usize, const IS_SHORT: bool>(
    group: Group,
    keys: &[B],
    values: &[u32],
    board: &mut [u32],
    moved_keys: &mut [B],
    moved_values: &mut [u32],
    flips: [B; 2],
    pass: Pass,
    room: u32,
) {
    const SUBGROUPS: u32 = ITEMS / LANES;
    const DIGITS_EACH: u32 = (DIGITS + ITEMS - 1) / ITEMS;
    let mut counts = group.shared::<u32>(SUBGROUPS * DIGITS);
    // Where each digit starts in the tile, and from a place there to that in the output.
    let mut starts = group.shared::<u32>(DIGITS + 1);
    let mut moves = group.shared::<u32>(DIGITS);
    let mut has_one_digit = group.shared::<u32>(1);
    // The tile's keys, and later its values. A launch may have more room than a kernel may declare.
    let mut staged = group.shared::<B>(room);
    // A zero, and then the index of the key for each place.
    let mut indices = group.shared::<u16>(room + 1);

    let run = run_of(if VALUES == 1 { RUN_WITH_VALUES } else { RUN }, Size::<B>::WORDS, IS_SHORT);
    let length = ITEMS * run;
    let shift = pass.number * DIGIT_BITS;
    let looks_back = pass.looks_back != 0;
    let tile = turn(group, board, looks_back);
    let count = length.min(keys.len() - tile * length);
    let posts = FIRST_POST + (pass.number % 2 * group.count() + tile) * DIGITS;
    let next_posts = FIRST_POST + ((pass.number + 1) % 2 * group.count() + tile) * DIGITS;
    // Each subgroup takes a stretch of the tile, and has its own counts.
    let index = |item: u32, k: u32| item / LANES * LANES * run + item % LANES + k * LANES;

    let mut held = group.per_item([0 as B; RUN_WITH_VALUES]);
    for item in group.items() {
        let first = tile * length + index(item, 0);
        if count == length {
            let own = &keys[first..];
            #[unroll]
            for k in 0..run {
                held[k] = own[k * LANES];
            }
        } else {
            #[unroll]
            for k in 0..run {
                // The greatest key fills the last tile, and stays at its end.
                held[k] = if index(item, k) < count { keys[first + k * LANES] } else { !flips[0] };
            }
        }
        #[unroll]
        for k in 0..DIGITS / LANES {
            counts[k * ITEMS + item] = 0;
        }
        if item == 0 {
            indices[0] = 0;
            has_one_digit[0] = 0;
            starts[DIGITS] = length;
            if AHEAD > 0 {
                prefetch(keys, (tile + AHEAD) * length, length);
                prefetch(values, tile * length, length);
            }
        }
    }
    group.barrier();
    let mut counters = group.per_item([0u32; RUN_WITH_VALUES]);
    for item in group.items() {
        #[unroll]
        for k in 0..run {
            staged[index(item, k)] = held[k];
            counters[k] = item / LANES * DIGITS + digit_of(held[k], flips, shift);
            counts[counters[k]].atomic_add(1);
        }
    }
    group.barrier();

    let mut before = group.per_item(0u32);
    for item in group.items(0..DIGITS / DIGITS_EACH) {
        for digit in item * DIGITS_EACH..(item + 1) * DIGITS_EACH {
            let mut total = 0;
            #[unroll]
            for subgroup in 0..SUBGROUPS {
                total += counts[subgroup * DIGITS + digit];
            }
            before += total;
            if total == length {
                has_one_digit[0] = 1;
            }
            if looks_back && tile > 0 {
                board[posts + digit].atomic_store(OWN | total);
            }
        }
    }
    group.exclusive_sum(&mut before);
    for item in group.items(0..DIGITS / DIGITS_EACH) {
        for digit in item * DIGITS_EACH..(item + 1) * DIGITS_EACH {
            starts[digit] = before;
            #[unroll]
            for subgroup in 0..SUBGROUPS {
                let of_subgroup = counts[subgroup * DIGITS + digit];
                counts[subgroup * DIGITS + digit] = before;
                before += of_subgroup;
            }
        }
    }
    group.barrier();
    if looks_back && tile == 0 {
        let all_tiles = FIRST_COUNT + pass.number * DIGITS;
        let mut start = group.per_item(0u32);
        for item in group.items(0..DIGITS / DIGITS_EACH) {
            for digit in item * DIGITS_EACH..(item + 1) * DIGITS_EACH {
                start += board[all_tiles + digit];
            }
        }
        group.exclusive_sum(&mut start);
        for item in group.items(0..DIGITS / DIGITS_EACH) {
            for digit in item * DIGITS_EACH..(item + 1) * DIGITS_EACH {
                moves[digit] = start;
                board[posts + digit]
                    .atomic_store(END | (start + starts[digit + 1] - starts[digit]));
                start += board[all_tiles + digit];
            }
        }
    }

    if has_one_digit[0] == 1 {
        // All the lanes would wait for one counter.
        for place in group.items(0..length) {
            indices[1 + place] = place as u16;
        }
    } else {
        #[unroll]
        for k in 0..run {
            for _ in group.items() {
                counters[k] = counts[counters[k]].atomic_add(1);
            }
            group.subgroups(LANES).barrier();
        }
        for item in group.items() {
            #[unroll]
            for k in 0..run {
                indices[1 + counters[k]] = index(item, k) as u16;
            }
        }
    }
    for item in group.items(0..DIGITS / DIGITS_EACH) {
        for digit in item * DIGITS_EACH..(item + 1) * DIGITS_EACH {
            let start = if !looks_back {
                board[digit * group.count() + tile]
            } else if tile == 0 {
                moves[digit]
            } else {
                let start = look_back(board, posts + digit);
                board[posts + digit]
                    .atomic_store(END | (start + starts[digit + 1] - starts[digit]));
                start
            };
            moves[digit] = start - starts[digit];
            if looks_back {
                board[next_posts + digit] = 0;
            }
        }
    }
    group.barrier();

    // The indices may fall only where a digit starts. If they do elsewhere, all is written again.
    let mut targets = group.per_item([0u32; RUN_WITH_VALUES]);
    loop {
        let mut falls = group.per_item(0u32);
        for item in group.items() {
            #[unroll]
            for k in 0..run {
                let place = k * ITEMS + item;
                let from = indices[1 + place];
                falls += (indices[place] > from) as u32;
                let key = staged[from];
                targets[k] = moves[digit_of(key, flips, shift)] + place;
                if place < count {
                    moved_keys[targets[k]] = key;
                }
            }
        }
        for digit in group.items(0..DIGITS) {
            let start = starts[digit];
            falls -= (start < starts[digit + 1] && indices[start] > indices[start + 1]) as u32;
        }
        if group.sum(falls) == 0 {
            break;
        }
        exchange_neighbours(group, indices, length, |from| digit_of(staged[from], flips, shift));
    }
    if VALUES == 0 {
        return;
    }

    for item in group.items() {
        let own = &values[tile * length..];
        if count == length {
            let own = &own[item..];
            #[unroll]
            for k in 0..run {
                staged[k * ITEMS + item] = own[k * ITEMS] as B;
            }
        } else {
            for i in (item..count).step_by(ITEMS) {
                staged[i] = own[i] as B;
            }
        }
    }
    group.barrier();
    for item in group.items() {
        #[unroll]
        for k in 0..run {
            let place = k * ITEMS + item;
            let value = staged[indices[1 + place]] as u32;
            if place < count {
                moved_values[targets[k]] = value;
            }
        }
    }
}
