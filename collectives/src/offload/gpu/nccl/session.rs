//! The life of one of NCCL's communicators, with a deadline on every wait.
//!
//! It is a non-blocking one, since a blocking one can wait for ever for another rank while it starts,
//! and in any collective that has connections to make.

use std::ffi::c_int;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::api::{Api, Config, IN_PROGRESS, Pointer, UniqueId};
use crate::endpoint::Endpoint;
use crate::{Error, Result};

/// How long an abort is waited for.
const ABORTING: Duration = Duration::from_secs(2);

pub(super) struct Session {
    pub(super) api: &'static Api,
    /// 0 once it has been aborted.
    communicator: Pointer,
    endpoint: Arc<Endpoint>,
    members: Vec<usize>,
}

impl Session {
    /// Joins as `rank` of `members`, on the device whose context is current.
    pub(super) fn open(
        api: &'static Api,
        id: UniqueId,
        endpoint: Arc<Endpoint>,
        members: &[usize],
        rank: usize,
    ) -> Result<Self> {
        let mut communicator = 0;
        let (size, rank) = (members.len() as c_int, rank as c_int);
        let start = api.functions.ncclCommInitRankConfig;
        // SAFETY: it writes the communicator before it returns, and copies the rest.
        let status = unsafe { start(&mut communicator, size, id, rank, &Config::NOT_BLOCKING) };
        let mut session = Self { api, communicator, endpoint, members: members.to_vec() };
        session.settle("start NCCL, which needs a GPU for each rank", status).map(|()| session)
    }

    /// Makes a call, and waits until NCCL has put its work on the stream.
    pub(super) fn call(&mut self, action: &str, call: impl FnOnce(Pointer) -> c_int) -> Result<()> {
        if self.communicator == 0 {
            return Err(Error::system(action, "NCCL has been stopped after a failure"));
        }
        self.settle(action, call(self.communicator))
    }

    /// Waits for the end of a call that gave `status`, and aborts unless it went well.
    fn settle(&mut self, action: &str, mut status: c_int) -> Result<()> {
        let start = Instant::now();
        let mut wait = || {
            while status == IN_PROGRESS {
                let timeout = *self.endpoint.timeout.lock();
                if start.elapsed() > timeout {
                    let cause = format!(
                        "NCCL did not finish within {} s; NCCL_DEBUG=WARN may show why",
                        timeout.as_secs_f64()
                    );
                    return Err(Error::system(action, cause));
                } else if start.elapsed() > Duration::from_millis(20) {
                    self.endpoint.check_alive(&self.members)?;
                    std::thread::sleep(Duration::from_millis(1));
                }
                status = self.status();
            }
            self.api.check(action, status)
        };
        wait().inspect_err(|_| self.abort())
    }

    fn status(&self) -> c_int {
        let mut status = 0;
        // SAFETY: it checks the communicator, and fills the status.
        match unsafe { (self.api.functions.ncclCommGetAsyncError)(self.communicator, &mut status) }
        {
            0 => status,
            failure => failure,
        }
    }

    /// Fails if NCCL has met an error in the background.
    pub(super) fn check(&self) -> Result<()> {
        match (self.communicator != 0).then(|| self.status()) {
            None | Some(IN_PROGRESS) => Ok(()),
            Some(status) => self.api.check("finish a collective", status),
        }
    }

    /// Ends NCCL's kernels, and drops what they have not yet sent.
    pub(super) fn abort(&mut self) {
        let communicator = std::mem::take(&mut self.communicator);
        if communicator == 0 {
            return;
        }
        // Some versions wait here for a start that never ends.
        let (abort, (report, outcome)) = (self.api.functions.ncclCommAbort, mpsc::channel());
        // SAFETY: the communicator is alive, and is used no more.
        let work = move || report.send(unsafe { abort(communicator) }).unwrap_or_default();
        let thread = std::thread::Builder::new().name("xpu-nccl-abort".into()).spawn(work);
        if thread.is_err() || outcome.recv_timeout(ABORTING) != Ok(0) {
            tracing::warn!("cannot free an NCCL communicator");
        }
    }
}

impl Drop for Session {
    /// A kernel may end before its data has left the host, so a healthy job lets NCCL drain.
    fn drop(&mut self) {
        if self.endpoint.check().is_err() || self.communicator == 0 {
            return self.abort();
        }
        let functions = &self.api.functions;
        // SAFETY: the communicator is alive, and is destroyed only once it has been finalised.
        let outcome = unsafe {
            self.call("close NCCL", |it| (functions.ncclCommFinalize)(it)).and_then(|()| {
                self.api.check("close NCCL", (functions.ncclCommDestroy)(self.communicator))
            })
        };
        if let Err(error) = outcome {
            tracing::warn!(%error, "other ranks may lack this one's last data");
        }
    }
}

/// With a mock of the library. A communicator's number is the first byte of its id, and says which
/// call never ends.
#[cfg(test)]
mod tests {
    use parking_lot::Mutex;

    use super::super::api::{Functions, Stream};
    use super::*;
    use crate::Fault;

    const HEALTHY: u8 = 1;
    const BROKEN_JOB: u8 = 2;
    const NEVER_STARTS: u8 = 3;
    const NEVER_CONNECTS: u8 = 4;
    const NEVER_DRAINS: u8 = 5;
    const TIMEOUT: Duration = Duration::from_millis(50);

    static LOG: Mutex<Vec<(Pointer, &str)>> = Mutex::new(Vec::new());

    fn calls(communicator: u8) -> Vec<&'static str> {
        LOG.lock().iter().filter(|it| it.0 == usize::from(communicator)).map(|it| it.1).collect()
    }

    fn note(communicator: Pointer, call: &'static str, status: c_int) -> c_int {
        LOG.lock().push((communicator, call));
        status
    }

    unsafe extern "C" fn start(
        made: *mut Pointer,
        _: c_int,
        id: UniqueId,
        _: c_int,
        config: *const Config,
    ) -> c_int {
        // SAFETY: the session passes both.
        unsafe {
            *made = id.0[0].into();
            assert_eq!((*config).blocking, 0, "it would wait for ever");
        }
        note(id.0[0].into(), "start", IN_PROGRESS)
    }

    unsafe extern "C" fn status(communicator: Pointer, status: *mut c_int) -> c_int {
        let is_stuck = matches!(
            (communicator as u8, calls(communicator as u8).last()),
            (NEVER_STARTS, _)
                | (NEVER_CONNECTS, Some(&"collective"))
                | (NEVER_DRAINS, Some(&"finalize"))
        );
        // SAFETY: the session passes it.
        unsafe { *status = if is_stuck { IN_PROGRESS } else { 0 } };
        0
    }

    fn open(communicator: u8) -> (Arc<Endpoint>, Result<Session>) {
        macro_rules! mock {
            ($($parameter:ty),*) => {{ extern "C" fn unused($(_: $parameter),*) -> c_int { 1 } unused }};
            ($name:literal, $status:expr) => {{
                extern "C" fn noted(communicator: Pointer) -> c_int { note(communicator, $name, $status) }
                noted
            }};
        }
        extern "C" fn describe(_: c_int) -> *const std::ffi::c_char {
            c"mock".as_ptr()
        }
        type P = Pointer;
        let functions = Functions {
            ncclCommInitRankConfig: start,
            ncclCommGetAsyncError: status,
            ncclCommFinalize: mock!("finalize", IN_PROGRESS),
            ncclCommDestroy: mock!("destroy", 0),
            ncclCommAbort: mock!("abort", 0),
            ncclGetUniqueId: mock!(*mut UniqueId),
            ncclGroupStart: mock!(),
            ncclGroupEnd: mock!(),
            ncclSend: mock!(P, usize, c_int, c_int, P, Stream),
            ncclRecv: mock!(P, usize, c_int, c_int, P, Stream),
            ncclBroadcast: mock!(P, P, usize, c_int, c_int, P, Stream),
            ncclAllGather: mock!(P, P, usize, c_int, P, Stream),
            ncclReduce: mock!(P, P, usize, c_int, c_int, c_int, P, Stream),
            ncclAllReduce: mock!(P, P, usize, c_int, c_int, P, Stream),
            ncclReduceScatter: mock!(P, P, usize, c_int, c_int, P, Stream),
        };
        let api = Box::leak(Box::new(Api { functions, describe }));
        let link = crate::simulation::links(1).remove(0);
        let endpoint = Arc::new(Endpoint::new(Box::new(link), 0, TIMEOUT));
        (endpoint.clone(), Session::open(api, UniqueId([communicator; 128]), endpoint, &[0], 0))
    }

    fn collective(session: &mut Session) -> Result<()> {
        session.call("start allreduce", |it| note(it, "collective", IN_PROGRESS))
    }

    #[test]
    fn only_a_broken_job_aborts_on_its_way_out() {
        collective(&mut open(HEALTHY).1.unwrap()).unwrap();
        assert_eq!(calls(HEALTHY), ["start", "collective", "finalize", "destroy"]);

        let (endpoint, session) = open(BROKEN_JOB);
        endpoint.fail(Fault::Died { rank: 1 }.into());
        drop(session);
        assert_eq!(calls(BROKEN_JOB), ["start", "abort"]);
    }

    #[test]
    fn the_timeout_covers_starting_connecting_and_draining() {
        let error = open(NEVER_STARTS).1.err().unwrap();
        assert!(error.to_string().contains("did not finish within 0.05 s"), "{error}");
        assert_eq!(calls(NEVER_STARTS), ["start", "abort"]);

        let mut session = open(NEVER_CONNECTS).1.unwrap();
        assert!(collective(&mut session).is_err() && collective(&mut session).is_err());
        drop(session);
        assert_eq!(calls(NEVER_CONNECTS), ["start", "collective", "abort"]);

        drop(open(NEVER_DRAINS));
        assert_eq!(calls(NEVER_DRAINS), ["start", "finalize", "abort"]);
    }
}
