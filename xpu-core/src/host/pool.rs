//! Threads for launches that follow each other within microseconds.
//!
//! A general pool puts its caller to sleep and waits for every thread that it woke, which costs
//! more than a short kernel does. Here the caller works too, never waits for a thread that has not
//! joined, and finds the others still spinning after the last launch. Each thread starts on the
//! same share of every job, where its cache is warm, and then helps with the other shares.

use std::any::Any;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::PoisonError;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use super::threads::{
    Arc, AtomicPtr, AtomicU64, AtomicUsize, Condvar, FloatMode, JoinHandle, Mutex, sleep, spawn,
    spin_until,
};

// The fields of `Shared::gate`. What shares a word is seen to change in one order by every thread.
/// Workers may join the job.
const OPEN: u64 = 1;
/// Counts the workers that have looked for a job and not left again.
const WORKING: u64 = 1 << 1;

// The fields of `Shared::board`.
const CLOSING_DOWN: u64 = 1;
const SLEEPING: u64 = 1 << 1;
/// Counts the announcements, and wraps.
const NEWS: u64 = 1 << 16;

fn count_of(field: u64, word: u64) -> usize {
    (word / field % (1 << 15)) as usize
}

pub(super) struct Pool {
    shared: Arc<Shared>,
    workers: Vec<JoinHandle<()>>,
    /// Held by the caller whose job it runs.
    turn: Mutex<()>,
}

/// The grains that one thread starts on, on cache lines of their own.
#[derive(Default)]
#[repr(align(128))]
struct Share {
    next: AtomicUsize,
    end: AtomicUsize,
}

/// A word on cache lines of its own.
#[derive(Default)]
#[repr(align(128))]
struct Apart(AtomicU64);

#[derive(Default)]
struct Shared {
    shares: Box<[Share]>,
    /// The [`Job`] in progress, on its caller's stack.
    job: AtomicPtr<()>,
    /// What idle workers watch.
    board: Apart,
    gate: Apart,
    sleep: Mutex<()>,
    wake: Condvar,
}

struct Job<'a> {
    count: usize,
    grain: usize,
    helpers: usize,
    float_mode: FloatMode,
    work: &'a (dyn Fn(Range<usize>) + Sync),
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

impl Pool {
    pub(super) fn new(threads: usize) -> Self {
        let shares = (0..threads).map(|_| Share::default()).collect();
        let shared = Arc::new(Shared { shares, ..Shared::default() });
        let start = |index| {
            let shared = shared.clone();
            spawn(index, move || shared.serve(index))
        };
        Self { workers: (1..threads).filter_map(start).collect(), shared, turn: Mutex::default() }
    }

    /// Covers `0..count`, which is not empty, with at most `most_threads` threads.
    pub(super) fn run(
        &self,
        count: usize,
        grain: usize,
        most_threads: usize,
        work: &(dyn Fn(Range<usize>) + Sync),
    ) {
        let Ok(turn) = self.turn.try_lock() else { return work(0..count) };
        let shared = &*self.shared;
        let threads = shared.shares.len();
        let grains = count.div_ceil(grain);
        let boundary = |index: usize| grains / threads * index + index.min(grains % threads);
        for (index, share) in shared.shares.iter().enumerate() {
            share.next.store(boundary(index), Relaxed);
            share.end.store(boundary(index + 1), Relaxed);
        }
        let helpers = most_threads - 1;
        let float_mode = FloatMode::current();
        let job = Job { count, grain, helpers, float_mode, work, panic: Mutex::default() };
        shared.job.store((&raw const job).cast_mut().cast(), Relaxed);
        shared.gate.0.fetch_add(OPEN, Release);
        self.announce(0, helpers.min(grains - 1));
        shared.take_part(&job, 0);
        shared.gate.0.fetch_sub(OPEN, Relaxed);
        while !spin_until(|| count_of(WORKING, shared.gate.0.load(Acquire)) == 0) {
            sleep(Duration::from_micros(20));
        }
        drop(turn);
        if let Ok(Some(payload)) = job.panic.into_inner() {
            panic::resume_unwind(payload);
        }
    }

    /// Raises `flag`, and sees that `wanted` workers are awake.
    fn announce(&self, flag: u64, wanted: usize) {
        let shared = &*self.shared;
        let sleeping = count_of(SLEEPING, shared.board.0.fetch_add(NEWS + flag, Release));
        let missing = wanted.saturating_sub(self.workers.len() - sleeping).min(sleeping);
        if missing > 0 {
            drop(shared.sleep.lock());
            if missing == sleeping {
                shared.wake.notify_all();
            } else {
                (0..missing).for_each(|_| shared.wake.notify_one());
            }
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.announce(CLOSING_DOWN, usize::MAX);
        for worker in self.workers.drain(..) {
            // Workers catch the panics of their jobs, so there is nothing to learn here.
            let _ = worker.join();
        }
    }
}

impl Shared {
    fn serve(&self, index: usize) {
        let mut seen = 0;
        while seen & CLOSING_DOWN == 0 {
            let has_news = || self.board.0.load(Relaxed) / NEWS != seen / NEWS;
            if !spin_until(has_news) {
                let mut guard = self.sleep.lock().unwrap_or_else(PoisonError::into_inner);
                self.board.0.fetch_add(SLEEPING, Relaxed);
                while !has_news() {
                    guard = self.wake.wait(guard).unwrap_or_else(PoisonError::into_inner);
                }
                self.board.0.fetch_sub(SLEEPING, Relaxed);
            }
            seen = self.board.0.load(Acquire);
            if self.gate.0.load(Relaxed) & OPEN == 0 {
                continue;
            }
            let gate = self.gate.0.fetch_add(WORKING, Acquire);
            if gate & OPEN != 0 {
                // SAFETY: this thread was counted while the job was open, and the caller keeps the
                // job until it has closed it and none is counted.
                let job = unsafe { &*self.job.load(Relaxed).cast::<Job<'_>>() };
                if count_of(WORKING, gate) < job.helpers {
                    job.float_mode.adopt();
                    self.take_part(job, index);
                }
            }
            self.gate.0.fetch_sub(WORKING, Release);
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
            *job.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(payload);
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
