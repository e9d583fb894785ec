//! State that a forked child must not take over: its locks may be held, and its threads are gone.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

/// The forks that lie between this process and the first one that made a value.
static FORKS: AtomicUsize = AtomicUsize::new(0);

/// A value that each process makes for itself when it first needs it. A parent's is never dropped.
pub struct PerProcess<T> {
    /// Null, or a box with the value and the count of forks that it was made at.
    current: AtomicPtr<(usize, T)>,
    shared_like: PhantomData<std::sync::OnceLock<T>>,
}

impl<T> PerProcess<T> {
    /// One with no value yet.
    pub const fn new() -> Self {
        Self { current: AtomicPtr::new(std::ptr::null_mut()), shared_like: PhantomData }
    }

    /// This process's value. Threads that come at once may each `make` one, of which one is kept:
    /// they cannot wait for each other, since a fork could leave the waiter alone.
    #[inline(always)]
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        let current = self.current.load(Acquire);
        // SAFETY: a box that has been published lives as long as `self`.
        match unsafe { current.as_ref() } {
            Some((forks, value)) if *forks == FORKS.load(Relaxed) => value,
            _ => self.replace(current, make),
        }
    }

    #[cold]
    fn replace(&self, stale: *mut (usize, T), make: impl FnOnce() -> T) -> &T {
        count_forks();
        let made = Box::into_raw(Box::new((FORKS.load(Relaxed), make())));
        // SAFETY: as above, and a box that was not published is still this thread's.
        unsafe {
            match self.current.compare_exchange(stale, made, AcqRel, Acquire) {
                Ok(_) => &(*made).1,
                Err(earlier) => {
                    drop(Box::from_raw(made));
                    &(*earlier).1
                }
            }
        }
    }
}

impl<T> Default for PerProcess<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        let current = *self.current.get_mut();
        // SAFETY: it is null or the box, which nothing borrows any more.
        unsafe {
            if current.as_ref().is_some_and(|(forks, _)| *forks == FORKS.load(Relaxed)) {
                drop(Box::from_raw(current));
            }
        }
    }
}

fn count_forks() {
    #[cfg(unix)]
    {
        use std::sync::atomic::{AtomicBool, Ordering::Release};

        extern "C" fn in_child() {
            FORKS.fetch_add(1, Relaxed);
        }
        // Threads that come at once may each register it, which does no harm.
        static IS_COUNTING: AtomicBool = AtomicBool::new(false);
        if !IS_COUNTING.load(Acquire) {
            // SAFETY: the handler only adds to an atomic.
            let status = unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
            IS_COUNTING.store(status == 0, Release);
        }
    }
}
