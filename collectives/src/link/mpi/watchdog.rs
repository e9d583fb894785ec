//! Ends a process that MPI will never give back.
//!
//! `MPI_Isend` must return at once, yet MPICH over libfabric retries for ever to reach a dead rank.
//! No error can be returned from in there, and the job would hold its hosts until it is cancelled.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::Builder;
use std::time::Duration;

use parking_lot::Mutex;

use crate::error::Attempt;
use crate::mpi::{GRACE, Mpi};
use crate::{Fault, Result};

/// Time is counted in looks, so that a process which was suspended is not taken for stuck.
const LOOKS: u32 = 8;

pub(super) struct Watchdog {
    pub(super) timeout: Arc<Mutex<Duration>>,
    /// Wakes the thread, and ends it when dropped.
    bell: Sender<()>,
}

impl Watchdog {
    pub(super) fn start(mpi: &'static Mpi, timeout: Duration) -> Result<Self> {
        Self::watch(timeout, || mpi.current_send(), |fault| give_up(&fault))
    }

    fn watch(
        timeout: Duration,
        current_send: impl Fn() -> Option<(u32, usize)> + Send + 'static,
        report: impl FnOnce(Fault) + Send + 'static,
    ) -> Result<Self> {
        let (timeout, (bell, rung)) = (Arc::new(Mutex::new(timeout)), mpsc::channel());
        let limit = timeout.clone();
        let watch = move || {
            let (mut last, mut looks) = (None, 0);
            loop {
                let limit = (*limit.lock()).max(GRACE);
                match rung.recv_timeout(limit / LOOKS) {
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => return,
                    Ok(()) => continue,
                }
                let send = current_send();
                looks = if std::mem::replace(&mut last, send) == send { looks + 1 } else { 0 };
                if let Some((_, rank)) = send.filter(|_| looks >= LOOKS) {
                    let (call, seconds) = ("MPI_Isend".into(), limit.as_secs_f64());
                    return report(Fault::Timeout { ranks: vec![rank], call, seconds });
                }
            }
        };
        Builder::new().name("xpu-mpi-watchdog".into()).spawn(watch).trying_to("watch MPI")?;
        Ok(Self { timeout, bell })
    }

    pub(super) fn set_timeout(&self, timeout: Duration) {
        if std::mem::replace(&mut *self.timeout.lock(), timeout) != timeout {
            self.bell.send(()).unwrap_or_default();
        }
    }
}

fn give_up(fault: &Fault) -> ! {
    tracing::error!("MPI does not return, so this process ends: {fault}");
    // SAFETY: it runs no exit handlers, which would call the stuck library.
    unsafe { libc::_exit(1) }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;

    #[test]
    fn only_a_send_that_stays_in_progress_is_reported() {
        let (looks, (sender, reports)) = (AtomicU32::new(0), mpsc::channel());
        // No send for longer than the timeout, then as long a run of different ones, then one.
        let current_send = move || match looks.fetch_add(1, Ordering::Relaxed) {
            0..10 => None,
            look @ 10..20 => Some((look, 1)),
            _ => Some((20, 2)),
        };
        let report = move |fault| sender.send(fault).unwrap();
        let watchdog = Watchdog::watch(Duration::from_secs(999), current_send, report).unwrap();
        watchdog.set_timeout(GRACE);
        assert_eq!(reports.recv_timeout(Duration::from_secs(60)).unwrap().ranks(), [2]);
    }
}
