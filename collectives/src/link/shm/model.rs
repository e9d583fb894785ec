//! The rings and the notices under `loom`, which tries every order of their atomic operations and
//! fails on any access that they leave unordered.

#![allow(clippy::duplicate_mod, dead_code, reason = "the same code, on other primitives")]

#[path = "notice.rs"]
mod notice;
#[path = "ring.rs"]
mod ring;

mod sync {
    pub(super) use loom::sync::atomic::AtomicU32;

    pub(super) type Shared<T> = loom::cell::UnsafeCell<T>;
    pub(super) const SLOTS: usize = 2;
}

use loom::thread::{spawn, yield_now};

use self::notice::{Kind, Notice, Notices};
use self::ring::{Content, Control, Letter, Receiver, Ring, Sender, Slot};
use self::sync::{AtomicU32, Shared};
use super::{heap, prefetch};
use crate::call::{Header, Signature};
use crate::{DType, Operation};

fn header(tag: u32) -> Header {
    Signature::new(Operation::Send, DType::U8, 0).header(0, tag)
}

fn explore(model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(model);
}

/// Sends packets of these lengths, where 0 is a loan, through a ring of 2 slots and 1 KiB.
fn through_ring(lengths: &'static [usize]) {
    explore(move || {
        let letter = || Letter { length: 0, header: header(0), body: [0; _] };
        let slots =
            [(); _].map(|()| Slot { stamp: AtomicU32::new(0), letter: Shared::new(letter()) });
        let control = Box::new(Control { slots, released: AtomicU32::new(0) });
        let mut buffer = [0; 1024];
        let ring = Ring { control: &*control, buffer: crate::call::Span::of_mut(&mut buffer) };
        // What a lender may write once its loan is back.
        let lent = std::rc::Rc::new(Shared::new(1));
        // SAFETY: the ring outlives both ends.
        let (mut sender, mut receiver) = unsafe { (Sender::new(ring), Receiver::new(ring)) };
        let borrowed = lent.clone();
        let reader = spawn(move || {
            for (&length, tag) in lengths.iter().zip(1..) {
                let (found, content) = loop {
                    match receiver.peek() {
                        Some(packet) => break packet,
                        None => yield_now(),
                    }
                };
                assert_eq!(found, header(tag));
                // The sender gets its chance to overwrite the data before it is compared.
                yield_now();
                // SAFETY: the packet has not been released.
                unsafe {
                    match content {
                        Content::Copied(data) => assert_eq!(data.bytes(), vec![tag as u8; length]),
                        Content::Lent(_) => assert_eq!(borrowed.with(|it| *it), 1),
                    }
                }
                receiver.release();
            }
        });
        for (&length, tag) in lengths.iter().zip(1..) {
            if length > 0 {
                while !sender.send(&header(tag), &vec![tag as u8; length]) {
                    yield_now();
                }
                continue;
            }
            let ticket = loop {
                match sender.lend(&header(tag), bytemuck::Zeroable::zeroed()) {
                    Some(ticket) => break ticket,
                    None => yield_now(),
                }
            };
            while !sender.is_released(ticket) {
                yield_now();
            }
            // SAFETY: the loan is back.
            lent.with_mut(|it| unsafe { *it = 2 });
        }
        reader.join().unwrap();
    });
}

#[test]
fn a_slot_is_reused_only_when_it_has_been_released() {
    through_ring(&[8, 200, 8, 16]);
}

#[test]
fn the_buffer_wraps_only_over_released_data() {
    through_ring(&[640, 512, 300, 640]);
}

#[test]
fn a_lender_writes_only_after_its_reader() {
    through_ring(&[8, 0, 8]);
}

#[test]
fn a_notice_is_replaced_only_when_all_have_read_it() {
    explore(|| {
        let content = || notice::Content { kind: Kind::Copied, header: header(0), body: [0; _] };
        let board =
            [(); 4].map(|()| Notice { stamp: AtomicU32::new(0), content: Shared::new(content()) });
        let board = Box::new(board);
        // SAFETY: the board outlives both members.
        let [first, second] = [0, 1].map(|own| unsafe { Notices::new(board.as_ptr(), own) });
        let take_part = |mut notices: Notices, other| {
            for step in 1..=4 {
                // SAFETY: each step waits for the other member.
                unsafe {
                    notices.post(|_, content| content.header = header(step));
                    while !notices.has_posted(other) {
                        yield_now();
                    }
                    assert_eq!({ notices.read(other).header }, header(step));
                }
            }
        };
        let other = spawn(move || take_part(second, 0));
        take_part(first, 1);
        other.join().unwrap();
    });
}
