//! The pool's own source on loom's threads, which try its interleavings and stale reads.
#![cfg(loom)]

#[path = "../src/host/pool.rs"]
mod pool;

use loom::cell::UnsafeCell;
use pool::Pool;

mod threads {
    pub use loom::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};
    pub use loom::sync::{Condvar, Mutex};
    pub use loom::thread::JoinHandle;
    // The count of owners is no part of what is modelled.
    pub use std::sync::Arc;

    pub fn spawn(_: usize, work: impl FnOnce() + Send + 'static) -> Option<JoinHandle<()>> {
        Some(loom::thread::spawn(work))
    }

    /// One look, so that a worker may go to sleep at any moment.
    pub fn spin_until(done: impl Fn() -> bool) -> bool {
        done()
    }

    pub fn sleep(_: std::time::Duration) {
        loom::thread::yield_now();
    }

    #[derive(Clone, Copy)]
    pub struct FloatMode;

    impl FloatMode {
        pub fn current() -> Self {
            Self
        }

        pub fn adopt(self) {}
    }
}

/// Plain memory, on which loom reports any access that is not ordered after the last.
struct Visits(UnsafeCell<u32>);

// SAFETY: that the pool orders the accesses is what is being tested.
unsafe impl Sync for Visits {}

impl Visits {
    fn add(&self) -> u32 {
        // SAFETY: loom runs one thread at a time.
        self.0.with_mut(|count| unsafe { count.replace(*count + 1) })
    }
}

fn visit_all(pool: &Pool, count: usize) {
    let visits: Vec<_> = (0..count).map(|_| Visits(UnsafeCell::new(0))).collect();
    visits.iter().for_each(|it| _ = it.add());
    pool.run(count, 1, usize::MAX, &|range| visits[range].iter().for_each(|it| _ = it.add()));
    assert!(visits.iter().all(|it| it.add() == 2));
}

fn model(preemptions: usize, scenario: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(scenario);
}

#[test]
fn jobs_follow_each_other() {
    model(2, || {
        let pool = Pool::new(2);
        visit_all(&pool, 2);
        visit_all(&pool, 3);
    });
}

#[test]
fn a_job_needs_only_some_of_the_workers() {
    model(1, || visit_all(&Pool::new(3), 2));
}

#[test]
fn callers_come_at_once() {
    model(2, || {
        let pool = std::sync::Arc::new(Pool::new(2));
        let theirs = pool.clone();
        let other = loom::thread::spawn(move || visit_all(&theirs, 2));
        visit_all(&pool, 2);
        other.join().unwrap();
    });
}

#[test]
fn a_job_wakes_a_sleeping_worker() {
    model(3, || {
        let begun = threads::Mutex::new(0);
        let both_begun = threads::Condvar::new();
        Pool::new(2).run(2, 1, 2, &|_| {
            let mut begun = begun.lock().unwrap();
            *begun += 1;
            both_begun.notify_all();
            while *begun < 2 {
                begun = both_begun.wait(begun).unwrap();
            }
        });
    });
}
