//! Joins the ranks within a deadline, and names those that do not come. MPI does neither.

#[cfg(unix)]
mod pmix;

use std::ffi::c_int;
use std::sync::mpsc;
use std::thread::Builder;
use std::time::{Duration, Instant};

use crate::error::Attempt;
use crate::mpi::{Channel, GRACE, Mpi, poll_for};
use crate::{Error, Fault, Job, Result};

/// The tag of the one message that is ever sent on `MPI_COMM_WORLD`, once joining has failed.
const ROLL_CALL: c_int = 30_837;

/// Two private channels between all the job's ranks.
pub(super) fn join(job: &Job, timeout: Duration) -> Result<[Channel; 2]> {
    let outcome = start(job, timeout).and_then(|mpi| {
        let world = Channel::world(mpi);
        Ok([duplicate(world, timeout)?, duplicate(world, timeout)?])
    });
    outcome.inspect_err(|_| Mpi::abandon())
}

fn never_joined(ranks: Option<Vec<usize>>, timeout: Duration) -> Error {
    let seconds = timeout.as_secs_f64();
    let cause = format!(
        "some rank has not started it after {seconds} s, and this launcher cannot say which; it is the one that does not report this error"
    );
    match ranks.filter(|ranks| !ranks.is_empty()) {
        Some(ranks) => Fault::NeverJoined { ranks, seconds }.into(),
        None => Error::system("start MPI", cause),
    }
}

/// Loads MPI, on a thread that is left behind if some rank never does the same.
fn start(job: &Job, timeout: Duration) -> Result<&'static Mpi> {
    let ((report, outcome), own, began) = (mpsc::channel(), job.clone(), Instant::now());
    let thread = Builder::new().name("xpu-mpi-start".into());
    thread.spawn(move || drop(report.send(Mpi::load(&own)))).trying_to("start MPI")?;
    #[cfg(unix)]
    let (mut register, mut has_signed) = (pmix::Store::default(), false);
    while began.elapsed() < timeout {
        if let Ok(outcome) = outcome.recv_timeout(Duration::from_millis(20)) {
            return outcome;
        }
        // A start that goes well asks nothing of the launcher.
        #[cfg(unix)]
        if !has_signed && began.elapsed() > timeout / 8 {
            has_signed = register.sign();
        }
    }
    #[cfg(unix)]
    let listed = register.absentees(job.size);
    #[cfg(not(unix))]
    let listed = None;
    Err(never_joined(listed.or_else(|| (job.size == 2).then(|| vec![1 - job.rank])), timeout))
}

/// A rank may have started MPI and yet never join. The first to tire of waiting calls the roll.
fn duplicate(world: Channel, timeout: Duration) -> Result<Channel> {
    world.duplicate(|is_made| {
        let mut is_called = false;
        let is_over = poll_for(timeout, || {
            is_called = world.probe(Some(ROLL_CALL), None)?.is_some();
            Ok(is_called || is_made()?)
        })?;
        if is_over && !is_called {
            return Ok(());
        }
        world.tell(world.mpi.others(), &[], ROLL_CALL);
        let mut absent: Vec<_> = world.mpi.others().collect();
        poll_for(GRACE, || {
            absent.retain(|&rank| !matches!(world.probe(Some(ROLL_CALL), Some(rank)), Ok(Some(_))));
            Ok(absent.is_empty())
        })?;
        Err(never_joined(Some(absent), timeout))
    })
}
