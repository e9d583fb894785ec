//! How the groups of one launch hand each other values, so that the input is read only once.
//!
//! The first word of the board deals tickets. The rest are slots, in which each half of a value's
//! words lies beside the launch's tag, so that a reader needs no fence. A group waits only for those
//! with earlier turns, which have started.

use xpu_core::kernel::{Group, PerDevice, repack};
use xpu_core::{Architecture, Device, DeviceKind, kernel_fn};

use crate::operator::{Data, Size};

/// Keeps the slots out of the tickets' cache line.
const FIRST_SLOT: u32 = 32;
/// The largest value that a slot holds, in halves of a word.
const MAX_HALVES: usize = 32;
/// NVIDIA's cards start groups in the order of their indices, as that vendor's own scans require.
const STARTS_IN_ORDER: PerDevice =
    PerDevice::with(0, |it| matches!(it.architecture, Architecture::Nvidia(_)).into());

/// Whether `device` keeps a group that has started running while another waits for it.
pub(crate) fn groups_may_wait(device: &Device) -> bool {
    let architecture = &device.capabilities().architecture;
    matches!(architecture, Architecture::Nvidia(_) | Architecture::Amd(_))
        || device.info().kind == DeviceKind::Cpu
}

/// The words of a board that has so many slots for `T`s, if `device` can use one.
pub(crate) fn board_words<T>(device: &Device, slots: u32) -> Option<usize> {
    let halves = Size::<T>::HALVES as usize;
    let is_usable = groups_may_wait(device) && halves <= MAX_HALVES;
    is_usable.then_some(FIRST_SLOT as usize + slots as usize * halves)
}

/// For one item of each of so many `groups`: how many came before it. The last one starts it anew.
#[kernel_fn]
pub(crate) fn draw_ticket(board: &mut [u32], groups: u32) -> u32 {
    let ticket = board[0].atomic_add(1);
    if ticket == groups - 1 {
        board[0].atomic_store(0);
    }
    ticket
}

/// This group's number. If it `will_wait`, the order is one in which those before it have started.
#[kernel_fn]
pub(crate) fn turn(group: Group, board: &mut [u32], will_wait: bool) -> u32 {
    let mut drawn = group.shared::<u32>(1);
    if STARTS_IN_ORDER == 1 {
        group.index()
    } else {
        // The barrier is outside the condition, since PoCL 5's compiler crashes on one inside.
        for _ in group.items(0..1) {
            drawn[0] = if will_wait { draw_ticket(board, group.count()) } else { group.index() };
        }
        group.barrier();
        drawn[0]
    }
}

#[kernel_fn]
pub(crate) fn post<T: Data>(board: &mut [u32], tag: u32, slot: u32, value: T) {
    let halves = repack::<T, [u16; MAX_HALVES]>(value);
    let count = Size::<T>::HALVES.min(MAX_HALVES);
    #[unroll]
    for k in 0..count {
        board[FIRST_SLOT + slot * count + k].atomic_store(tag << 16 | halves[k] as u32);
    }
}

/// Waits until `slot` has been posted, and gives its value.
#[kernel_fn]
pub(crate) fn posted<T: Data>(board: &mut [u32], tag: u32, slot: u32) -> T {
    let count = Size::<T>::HALVES.min(MAX_HALVES);
    let mut halves = [0u16; MAX_HALVES];
    let mut stale = 1;
    while stale != 0 {
        stale = 0;
        #[unroll]
        for k in 0..count {
            let word = board[FIRST_SLOT + slot * count + k].atomic_load();
            halves[k] = word as u16;
            stale |= word >> 16 ^ tag;
        }
    }
    repack::<[u16; MAX_HALVES], T>(halves)
}
