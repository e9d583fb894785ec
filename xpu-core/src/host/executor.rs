use std::cell::Cell;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::pool::Pool;
use super::{CpuOptions, InstructionSet, Level, PerProcess};
use crate::{Backend, Error, Result, Selector};

thread_local! {
    static MOST_THREADS: Cell<usize> = const { Cell::new(usize::MAX) };
}

/// The threads and vector instructions that work on the host uses.
#[derive(Clone)]
pub struct Executor {
    options: CpuOptions,
    level: Level,
    /// Started by the first job that needs it.
    pool: Arc<PerProcess<Pool>>,
}

impl Executor {
    /// The process's own, set up by [`CpuOptions::from_environment`].
    ///
    /// A setting that is not valid is an error when the CPU device opens. Here it is logged and
    /// the defaults hold.
    #[inline]
    pub fn shared() -> &'static Self {
        static SHARED: PerProcess<Executor> = PerProcess::new();
        SHARED.get_or_init(|| {
            let open = |options| Self::with_pool(options, Arc::default());
            let chosen = CpuOptions::from_environment().and_then(open);
            let chosen = chosen.inspect_err(|error| tracing::warn!(%error, "using the defaults"));
            chosen.or_else(|_| open(CpuOptions::default())).expect("the best set is available")
        })
    }

    /// One with `options`. It works on the [shared](Self::shared) threads if they are as many.
    pub fn new(options: CpuOptions) -> Result<Self> {
        let shared = Some(Self::shared()).filter(|it| it.options.threads == options.threads);
        Self::with_pool(options, shared.map(|it| it.pool.clone()).unwrap_or_default())
    }

    fn with_pool(options: CpuOptions, pool: Arc<PerProcess<Pool>>) -> Result<Self> {
        let set = options.instruction_set;
        let level = Level::of(set).ok_or_else(|| {
            let remedy = format!("its best is {:?}", InstructionSet::detect());
            Error::unsupported(Selector::new(Backend::Cpu, 0), format!("{set:?}"), remedy)
        })?;
        Ok(Self { options, level, pool })
    }

    /// How many threads work at once, the caller's included.
    pub fn threads(&self) -> usize {
        self.options.threads.get()
    }

    /// The instructions to use.
    #[inline]
    pub fn level(&self) -> Level {
        self.level
    }

    /// Whether kernels run with every access checked.
    pub fn is_checked(&self) -> bool {
        self.options.checked
    }

    /// Calls `work` on ranges that together cover `0..count` once, and returns when all are done.
    ///
    /// Each range starts at a multiple of `grain`. A job of one grain runs on the calling thread,
    /// and so does one that finds the threads busy: calls must not wait for each other. Every thread
    /// rounds as the caller does.
    pub fn for_each(&self, count: usize, grain: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
        let grain = grain.max(1);
        if count > grain
            && let threads @ 2.. = self.threads().min(MOST_THREADS.get())
        {
            self.pool.get_or_init(|| Pool::new(self.threads())).run(count, grain, threads, work);
        } else if count > 0 {
            work(0..count);
        }
    }

    /// Calls `work` with each of `tasks`, which should take some microseconds each.
    pub fn for_each_of<T>(&self, tasks: impl Iterator<Item = T> + Send, work: impl Fn(T) + Sync) {
        let takers = tasks.size_hint().1.unwrap_or(usize::MAX).min(self.threads());
        let tasks = Mutex::new(tasks.fuse());
        let next = || tasks.lock().ok()?.next();
        self.for_each(takers, 1, &|_| std::iter::from_fn(next).for_each(&work));
    }

    /// The results of `work` on each of `tasks`, in their order.
    pub fn map<T, R: Send>(
        &self,
        tasks: impl ExactSizeIterator<Item = T> + Send,
        work: impl Fn(T) -> R + Sync,
    ) -> Vec<R> {
        let mut results: Vec<_> = (0..tasks.len()).map(|_| None).collect();
        self.for_each_of(tasks.zip(&mut results), |(task, result)| *result = Some(work(task)));
        results.into_iter().flatten().collect()
    }

    /// Runs `work`, in which the jobs that this thread starts get at most `threads` threads.
    pub fn with_at_most<R>(threads: usize, work: impl FnOnce() -> R) -> R {
        struct Restore(usize);
        impl Drop for Restore {
            fn drop(&mut self) {
                MOST_THREADS.set(self.0);
            }
        }
        let _outer = Restore(MOST_THREADS.replace(threads));
        work()
    }
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
    use std::thread;
    use std::time::Duration;

    use super::*;

    fn with_threads(threads: usize) -> Executor {
        let options = CpuOptions { threads: threads.try_into().unwrap(), ..CpuOptions::default() };
        Executor::with_pool(options, Arc::default()).unwrap()
    }

    #[test]
    fn every_index_is_visited_once_from_many_callers() {
        let executor = with_threads(3);
        let visit_all = |count: usize, grain: usize| {
            let visits: Vec<_> = (0..count).map(|_| AtomicUsize::new(0)).collect();
            executor.for_each(count, grain, &|range| {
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
        let executor = with_threads(2);
        let fail = || executor.for_each(100, 1, &|range| assert!(!range.contains(&99)));
        assert!(catch_unwind(AssertUnwindSafe(fail)).is_err());
        assert!(executor.map(0..100, |it| it + 1).into_iter().eq(1..101));
    }

    #[test]
    fn a_limit_holds() {
        let executor = with_threads(5);
        let active = AtomicUsize::new(0);
        let crowd = |_| {
            let present = active.fetch_add(1, Relaxed) + 1;
            thread::sleep(Duration::from_millis(1));
            active.fetch_sub(1, Relaxed);
            present
        };
        let crowds = Executor::with_at_most(2, || executor.map(0..40, crowd));
        assert!(crowds.iter().all(|&it| it <= 2), "{crowds:?}");
    }
}
