//! The notices on a board: each member's word to all the others, one for each step.
//!
//! A member has two places for them, and uses them in turn. It posts its next notice only when it
//! has seen everybody's last, which shows that all have finished with the one that it replaces.

use std::sync::atomic::Ordering;

use super::sync::{AtomicU32, Shared};
use crate::call::Header;

/// The data that a notice can hold. The first 32 bytes share a cache line with its stamp.
pub(super) const BODY_BYTES: usize = 96;

/// Where a notice's data is.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub(super) enum Kind {
    /// In its body, or in its member's area at the offset that the body gives.
    Copied,
    /// In a shared buffer, which the body describes.
    Lent,
    /// In its member's own memory, which the body describes.
    Private,
}

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
pub(super) struct Content {
    pub(super) kind: Kind,
    pub(super) header: Header,
    pub(super) body: [u8; BODY_BYTES],
}

/// All zeros is its initial state.
#[repr(C, align(128))]
pub(super) struct Notice {
    pub(super) stamp: AtomicU32,
    pub(super) content: Shared<Content>,
}

/// One member's view of all the notices.
pub(super) struct Notices {
    /// Two for each member.
    start: *const Notice,
    own: usize,
    step: u32,
}

// SAFETY: the stamps pass the notices between the members.
unsafe impl Send for Notices {}

impl Notices {
    /// # Safety
    ///
    /// The notices are new, outlive this, and have no other member `own`. Every `member` that is
    /// given later is one of theirs.
    pub(super) unsafe fn new(start: *const Notice, own: usize) -> Self {
        Self { start, own, step: 0 }
    }

    /// Which of a member's two places the present step uses.
    #[inline]
    pub(super) fn turn(&self) -> usize {
        self.step as usize % 2
    }

    #[inline]
    fn of(&self, member: usize) -> &Notice {
        // SAFETY: as was promised to `new`.
        unsafe { &*self.start.add(2 * member + self.turn()) }
    }

    /// Begins the next step with the notice that `write` fills, given the new turn.
    ///
    /// # Safety
    ///
    /// Every member [has posted](Self::has_posted) in the present step.
    #[inline]
    pub(super) unsafe fn post(&mut self, write: impl FnOnce(usize, &mut Content)) {
        self.step = self.step.wrapping_add(1);
        let notice = self.of(self.own);
        // SAFETY: all have gone on from the step in which they read it.
        notice.content.with_mut(|content| write(self.turn(), unsafe { &mut *content }));
        notice.stamp.store(self.step, Ordering::Release);
    }

    #[inline]
    pub(super) fn has_posted(&self, member: usize) -> bool {
        self.of(member).stamp.load(Ordering::Acquire) == self.step
    }

    /// # Safety
    ///
    /// The member [has posted](Self::has_posted) in the present step.
    #[inline]
    pub(super) unsafe fn read(&self, member: usize) -> &Content {
        // SAFETY: its member writes it again only after this one's next notice.
        self.of(member).content.with(|content| unsafe { &*content })
    }
}
