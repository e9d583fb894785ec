//! Starts MPI within a deadline, which its own start-up does not have.

use std::sync::mpsc;
use std::thread::Builder;
use std::time::Duration;

use crate::error::Attempt;
use crate::mpi::Mpi;
use crate::{Error, Fault, Job, Result};

/// Loads MPI and runs `connect`, on a thread that is left behind if some rank never does the same.
pub(crate) fn join<R: Send + 'static>(
    job: &Job,
    timeout: Duration,
    connect: impl FnOnce(&'static Mpi) -> Result<R> + Send + 'static,
) -> Result<R> {
    let ((report, outcome), own, half) = (mpsc::channel(), job.clone(), timeout / 2);
    let thread = || Builder::new().name("xpu-mpi-start".into());
    thread()
        .spawn(move || drop(report.send(Mpi::load(&own).and_then(connect))))
        .trying_to("start MPI")?;
    if let Ok(outcome) = outcome.recv_timeout(half) {
        return outcome;
    }
    let own = job.clone();
    let roll_call = thread().spawn(move || absentees(&own, half)).trying_to("start MPI")?;
    if let Ok(outcome) = outcome.recv_timeout(half) {
        return outcome;
    }
    let seconds = timeout.as_secs_f64();
    Err(match roll_call.join().ok().flatten() {
        Some(ranks) => Fault::NeverJoined { ranks, seconds }.into(),
        None => Error::system(
            "start MPI",
            format_args!(
                "it still waits for some rank after {seconds} s, and does not say which; look for the one that does not report this"
            ),
        ),
    })
}

/// The ranks that are not waiting for MPI too, where that can be found out without it.
fn absentees(job: &Job, limit: Duration) -> Option<Vec<usize>> {
    if job.size == 2 {
        return Some(vec![1 - job.rank]);
    }
    let outcome = match &job.meeting {
        Some(place) => crate::link::zeromq::meet(job, place, limit).map(drop),
        #[cfg(target_os = "linux")]
        None if job.is_on_one_host => crate::link::shm::join(job, limit).map(drop),
        None => Ok(()),
    };
    match outcome {
        Err(Error::Fault(Fault::NeverJoined { ranks, .. })) => Some(ranks),
        _ => None,
    }
}
