//! What the rings and the notices are made of. Their model has `loom`'s versions instead.

use std::cell::UnsafeCell;
pub(super) use std::sync::atomic::AtomicU32;

/// The packets that a ring holds.
pub(super) const SLOTS: usize = 32;

/// Memory that ranks use in turns.
#[repr(transparent)]
pub(super) struct Shared<T>(UnsafeCell<T>);

impl<T> Shared<T> {
    #[inline(always)]
    pub(super) fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        read(self.0.get())
    }

    #[inline(always)]
    pub(super) fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        write(self.0.get())
    }
}
