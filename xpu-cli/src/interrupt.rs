//! Keeps what is finished when Ctrl-C or a request to terminate ends the command.

use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use signal_hook::consts::{SIGINT, SIGTERM};

use crate::failure::Failure;

type Save = Box<dyn FnOnce() -> Result<(), Failure> + Send>;

static PENDING: Mutex<Vec<Save>> = Mutex::new(Vec::new());

fn pending() -> MutexGuard<'static, Vec<Save>> {
    PENDING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Does `work` and then `save`. If a signal comes first, it does `save` at once and ends the process.
pub fn saving_after(
    work: impl FnOnce() -> Result<(), Failure>,
    save: impl FnOnce() -> Result<(), Failure> + Send + 'static,
) -> Result<(), Failure> {
    static LISTENER: Once = Once::new();
    LISTENER.call_once(|| {
        listen().unwrap_or_else(|error| tracing::warn!(%error, "Ctrl-C will lose the results"));
    });
    pending().push(Box::new(save));
    let worked = work();
    // While this is held, a signal waits for the files to be whole.
    let mut pending = pending();
    let saved = pending.pop().map_or(Ok(()), |save| save());
    [worked, saved].into_iter().filter_map(Result::err).reduce(Failure::and).map_or(Ok(()), Err)
}

fn listen() -> std::io::Result<()> {
    let has_come = std::sync::Arc::default();
    for signal in [SIGINT, SIGTERM] {
        // A second signal ends the process without waiting.
        signal_hook::flag::register_conditional_default(signal, Clone::clone(&has_come))?;
        signal_hook::flag::register(signal, Clone::clone(&has_come))?;
    }
    #[cfg(unix)]
    let wait = {
        let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
        move || signals.forever().next().unwrap_or(SIGINT)
    };
    #[cfg(not(unix))]
    let wait = move || {
        while !has_come.load(std::sync::atomic::Ordering::Relaxed) {
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
        SIGINT
    };
    std::thread::Builder::new().name("signals".into()).spawn(move || save_and_end(wait)).map(drop)
}

fn save_and_end(wait: impl FnOnce() -> i32) {
    let signal = wait();
    let mut pending = pending();
    while let Some(save) = pending.pop() {
        let _ = save().map_err(Failure::report);
    }
    // Ending by the signal tells a shell to stop its loop too.
    let _ = signal_hook::low_level::emulate_default_handler(signal);
}
