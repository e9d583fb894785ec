//! What a tile of a scan or a selection must know of the tiles before it: their combined total.
//!
//! Where groups may wait for each other, each posts its tile's total on the board. The last tile of
//! each block of 32 posts the block's too, and the last of each 32 blocks posts the total of
//! everything so far. A tile then needs at most 63 slots, which it reads side by side, and no wait
//! runs down a chain of tiles. The order of combining is fixed, so floats give the same bits in every run.
//!
//! Elsewhere one launch finds the totals, a scan combines them, and a second launch takes those.

use xpu_core::kernel::{Group, PerDevice, prefetch};
use xpu_core::{Queue, Result, ViewMut, kernel_fn};

use crate::board::{board_words, post, posted, turn};
use crate::lanes::{ITEMS, LANES, scan_lanes};
use crate::operator::{Data, Operator};
use crate::scan::scan;

/// The tiles in a block, and the blocks in a stretch.
const FAN: u32 = 32;

/// How many tiles ahead a group asks for its input. A tile waits for the slowest load of those before
/// it, so the loads had better come from the cache.
const AHEAD: PerDevice = PerDevice::with(0, |it| it.compute_units / 2);

/// In place of a tag: the launch only puts each tile's total in `totals`.
pub(crate) const ONLY_TOTALS: u32 = 1 << 16;
/// In place of a tag: `totals` has what comes before each tile.
const GIVEN_TOTALS: u32 = ONLY_TOTALS + 1;

type Launch<'a, T> = dyn FnMut(ViewMut<'_, u32>, ViewMut<'_, T>, u32) -> Result<()> + 'a;

/// Calls `launch`, once or twice, with a board, totals and a tag for [`own_tile`] and [`carry_in`].
///
/// # Safety
///
/// It launches a group of [`ITEMS`] for each of the `tiles`, which calls each of the two once.
pub(crate) unsafe fn sweep<T: Data, Op: Operator<T>>(
    queue: &Queue,
    tiles: u32,
    launch: &mut Launch<'_, T>,
) -> Result<()> {
    let items = ITEMS.on(queue.device());
    let words = board_words::<T>(queue.device(), tiles + tiles / FAN);
    if let Some(words) = words.filter(|_| items == 1 || items > 2 * FAN) {
        let with_board = |board: ViewMut<'_, u32>, tag| {
            let (none, board) = board.split_at(0)?;
            launch(board, none.cast()?, tag)
        };
        // SAFETY: the groups draw all the tickets, and write nothing else but posts.
        return unsafe { queue.with_board(words, with_board) };
    }
    // SAFETY: there is no board. The first launch writes all the totals, and the scan all the carries.
    let (mut board, mut totals, mut carries) = unsafe {
        (queue.scratch(0)?, queue.scratch(tiles as usize)?, queue.scratch(tiles as usize)?)
    };
    if tiles > 1 {
        launch(board.view_mut(), totals.view_mut(), ONLY_TOTALS)?;
        scan::<T, Op>(queue, totals.view(), carries.view_mut(), false)?;
    }
    launch(board.view_mut(), carries.view_mut(), GIVEN_TOTALS)
}

/// The tile that this group works on.
#[kernel_fn]
pub(crate) fn own_tile(group: Group, board: &mut [u32], tag: u32) -> u32 {
    turn(group, board, tag < ONLY_TOTALS)
}

/// Asks for the input of a later tile than `tile`. Each has `length` values.
#[kernel_fn]
pub(crate) fn look_ahead<T: Data>(group: Group, values: &[T], tile: u32, length: u32) {
    for _ in group.items(0..AHEAD.min(1)) {
        prefetch(values, (tile + AHEAD) * length, length);
    }
}

/// Takes the `total` of `tile`, and gives that of all before it, unless the tag is [`ONLY_TOTALS`].
#[kernel_fn]
pub(crate) fn carry_in<T: Data, Op: Operator<T>>(
    group: Group,
    board: &mut [u32],
    totals: &mut [T],
    tag: u32,
    tile: u32,
    total: T,
) -> T {
    let mut found = group.shared::<T>(3);
    let (block, block_slots) = (tile / FAN, group.count());
    let mut part = group.per_item(Op::identity());
    for item in group.items() {
        if item == 0 && tag == ONLY_TOTALS {
            totals[tile] = total;
        } else if tag >= ONLY_TOTALS {
            if item == 0 && tile > 0 {
                part = totals[tile];
            }
        } else if ITEMS == 1 {
            // A processor has few tiles under way, so each can wait for the one before it.
            if tile > 0 {
                part = posted::<T>(board, tag, tile - 1);
            }
            post(board, tag, tile, Op::combine(part, total));
        } else if item == 0 {
            post(board, tag, tile, total);
        }
    }
    for item in group.items() {
        let (kind, lane) = (item / FAN, item % FAN);
        let wanted = [tile % FAN, block % FAN, (block >= FAN) as u32];
        let first =
            [block * FAN, block_slots + block / FAN * FAN, block_slots + block / FAN * FAN - 1];
        let (wanted, first) = match kind {
            0 => (wanted[0], first[0]),
            1 => (wanted[1], first[1]),
            2 => (wanted[2], first[2]),
            _ => (0, 0),
        };
        if ITEMS > 1 && tag < ONLY_TOTALS && lane < wanted {
            part = posted::<T>(board, tag, first + lane);
        }
    }
    scan_lanes::<T, Op>(group, &mut part);
    let (ends_block, ends_stretch) = (tile % FAN == FAN - 1, tile % (FAN * FAN) == FAN * FAN - 1);
    let looks_back = ITEMS > 1 && tag < ONLY_TOTALS;
    for item in group.items() {
        if item % LANES == LANES - 1 && item < 3 * FAN {
            found[item / FAN] = part;
        }
        // This does not wait for earlier blocks, or each would wait for the one before it.
        if looks_back && item == FAN - 1 && ends_block && !ends_stretch {
            post(board, tag, block_slots + block, Op::combine(part, total));
        }
    }
    group.barrier();
    let carry =
        if looks_back { Op::combine(Op::combine(found[2], found[1]), found[0]) } else { found[0] };
    if looks_back && ends_stretch {
        for _ in group.items(0..1) {
            post(board, tag, block_slots + block, Op::combine(carry, total));
        }
    }
    carry
}
