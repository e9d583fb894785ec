//! Threads for launches that follow each other within microseconds.
//!
//! A general pool puts its caller to sleep and waits for every thread that it woke, which costs
//! more than a short kernel does. Here the caller works too, never waits for a thread that has not
//! joined, and finds the others still spinning after the last launch. Each thread starts on the
//! same share of every job, where its cache is warm, and then helps with the other shares.

use std::any::Any;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

/// How long an idle thread spins before it sleeps.
const SPIN: Duration = Duration::from_micros(300);

/// A shared array is on the stack, and several may be live.
const STACK_BYTES: usize = 8 << 20;

pub(super) struct Pool {
    shared: Arc<Shared>,
    /// Started by the first job that needs them. Holding the lock is holding the pool.
    workers: Mutex<Option<Vec<JoinHandle<()>>>>,
}

/// The grains that one thread starts on, on cache lines of their own.
#[derive(Default)]
#[repr(align(128))]
struct Share {
    next: AtomicUsize,
    end: AtomicUsize,
}

#[derive(Default)]
struct Shared {
    shares: Box<[Share]>,
    /// The [`Job`] in progress, on its caller's stack.
    job: AtomicPtr<()>,
    jobs_started: AtomicUsize,
    working: AtomicUsize,
    sleeping: AtomicUsize,
    closed: AtomicBool,
    sleep: Mutex<()>,
    wake: Condvar,
}

struct Job<'a> {
    count: usize,
    grain: usize,
    work: &'a (dyn Fn(Range<usize>) + Sync),
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Pool {
    pub(super) fn new(threads: usize) -> Self {
        let shares = (0..threads).map(|_| Share::default()).collect();
        Self { shared: Arc::new(Shared { shares, ..Shared::default() }), workers: Mutex::default() }
    }

    pub(super) fn for_each(
        &self,
        count: usize,
        grain: usize,
        work: &(dyn Fn(Range<usize>) + Sync),
    ) {
        let (shared, grain) = (&*self.shared, grain.max(1));
        let threads = shared.shares.len();
        if count == 0 {
            return;
        }
        let turn = (count > grain && threads > 1).then(|| self.workers.try_lock()).flatten();
        let Some(mut workers) = turn else { return work(0..count) };
        workers.get_or_insert_with(|| self.start_workers());

        let grains = count.div_ceil(grain);
        let boundary = |index: usize| grains / threads * index + index.min(grains % threads);
        for (index, share) in shared.shares.iter().enumerate() {
            share.next.store(boundary(index), Relaxed);
            share.end.store(boundary(index + 1), Relaxed);
        }
        let job = Job { count, grain, work, panic: Mutex::default() };
        shared.job.store((&raw const job).cast_mut().cast(), SeqCst);
        shared.announce();
        shared.take_part(&job, 0);
        shared.job.store(std::ptr::null_mut(), SeqCst);
        while !spin_until(|| shared.working.load(SeqCst) == 0) {
            thread::sleep(Duration::from_micros(20));
        }
        if let Some(payload) = job.panic.into_inner() {
            panic::resume_unwind(payload);
        }
    }

    fn start_workers(&self) -> Vec<JoinHandle<()>> {
        let start = |index| {
            let shared = self.shared.clone();
            thread::Builder::new()
                .name(format!("xpu-cpu-{index}"))
                .stack_size(STACK_BYTES)
                .spawn(move || shared.serve(index))
                .inspect_err(|error| tracing::warn!(%error, "running with a thread fewer"))
                .ok()
        };
        (1..self.shared.shares.len()).filter_map(start).collect()
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.shared.closed.store(true, SeqCst);
        self.shared.announce();
        for worker in self.workers.get_mut().take().into_iter().flatten() {
            // Workers catch the panics of their jobs, so there is nothing to learn here.
            let _ = worker.join();
        }
    }
}

impl Shared {
    fn announce(&self) {
        self.jobs_started.fetch_add(1, SeqCst);
        if self.sleeping.load(SeqCst) > 0 {
            drop(self.sleep.lock());
            self.wake.notify_all();
        }
    }

    fn serve(&self, index: usize) {
        let mut seen = 0;
        loop {
            let has_news = || self.jobs_started.load(SeqCst) != seen;
            if !spin_until(has_news) {
                let mut sleep = self.sleep.lock();
                self.sleeping.fetch_add(1, SeqCst);
                self.wake.wait_while(&mut sleep, |()| !has_news());
                self.sleeping.fetch_sub(1, SeqCst);
            }
            seen = self.jobs_started.load(SeqCst);
            if self.closed.load(SeqCst) {
                return;
            }
            self.working.fetch_add(1, SeqCst);
            // SAFETY: the caller clears the pointer and waits for `working` to reach 0 before its
            // job goes away, and this thread was counted before it read the pointer.
            if let Some(job) = unsafe { self.job.load(SeqCst).cast::<Job<'_>>().as_ref() } {
                self.take_part(job, index);
            }
            self.working.fetch_sub(1, SeqCst);
        }
    }

    fn take_part(&self, job: &Job<'_>, index: usize) {
        let (before, from_own) = self.shares.split_at(index);
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
            for share in from_own.iter().chain(before) {
                while let Some(grains) = share.take() {
                    let end = grains.end.saturating_mul(job.grain).min(job.count);
                    (job.work)(grains.start * job.grain..end);
                }
            }
        }));
        if let Err(payload) = outcome {
            *job.panic.lock() = Some(payload);
        }
    }
}

impl Share {
    /// Takes a quarter of what is left: few atomic steps, and small pieces at the end.
    fn take(&self) -> Option<Range<usize>> {
        let end = self.end.load(Relaxed);
        let after = |next: usize| next + (end - next).div_ceil(4);
        let next = self.next.fetch_update(Relaxed, Relaxed, |it| (it < end).then(|| after(it)));
        next.ok().map(|next| next..after(next))
    }
}

/// Spins for at most [`SPIN`], yielding to any thread that needs the core.
fn spin_until(done: impl Fn() -> bool) -> bool {
    let mut start = None;
    loop {
        for _ in 0..128 {
            if done() {
                return true;
            }
            std::hint::spin_loop();
        }
        if start.get_or_insert_with(Instant::now).elapsed() > SPIN {
            return false;
        }
        thread::yield_now();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_index_is_visited_once_from_many_callers() {
        let pool = Pool::new(3);
        let visit_all = |count: usize, grain: usize| {
            let visits: Vec<_> = (0..count).map(|_| AtomicUsize::new(0)).collect();
            pool.for_each(count, grain, &|range| {
                assert_eq!(range.start % grain, 0);
                visits[range].iter().for_each(|it| _ = it.fetch_add(1, Relaxed));
            });
            assert!(visits.iter().all(|it| it.load(Relaxed) == 1), "{count} by {grain}");
        };
        thread::scope(|scope| {
            for grain in [1, 3, 64] {
                scope.spawn(move || (0..400).for_each(|count| visit_all(count, grain)));
            }
        });
    }

    #[test]
    fn a_panic_reaches_the_caller_and_the_pool_goes_on() {
        let pool = Pool::new(2);
        let fail = || pool.for_each(100, 1, &|range| assert!(!range.contains(&99)));
        assert!(panic::catch_unwind(AssertUnwindSafe(fail)).is_err());
        let total = AtomicUsize::new(0);
        pool.for_each(100, 1, &|range| _ = total.fetch_add(range.len(), Relaxed));
        assert_eq!(total.into_inner(), 100);
    }
}
