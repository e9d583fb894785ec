//! Operands that do not fit fail their benchmark, where they would end the process.

use std::fmt::Display;

use sysinfo::{MemoryRefreshKind, System};

use crate::{Error, Result};

/// Less is taken for granted, since asking takes longer than a small benchmark.
const UNCHECKED_BYTES: u64 = 64 << 20;

pub(super) fn shortage(cause: impl Display) -> Error {
    Error::Failed(format!("memory is short: {cause}; lower `--set bytes=` or the number of ranks"))
}

/// Fails unless this host has `bytes` free for each of `ranks`. The system grants more than that,
/// and then kills a process that uses it.
pub(super) fn check(bytes: u64, ranks: u64) -> Result<()> {
    if bytes * ranks < UNCHECKED_BYTES {
        return Ok(());
    }
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let allowed =
        system.cgroup_limits().map_or(u64::MAX, |it| it.total_memory.saturating_sub(it.rss));
    match system.available_memory().min(allowed) {
        free @ 1.. if bytes * ranks > free => Err(shortage(format_args!(
            "{ranks} ranks need {bytes} bytes each, and their host has {free} free"
        ))),
        _ => Ok(()),
    }
}

/// A value that no call gives, `length` times.
pub(super) fn floats(length: usize) -> Result<Vec<f32>> {
    let mut values = Vec::new();
    let refused = |_| shortage(format_args!("{} bytes cannot be allocated", 4 * length));
    values.try_reserve_exact(length).map_err(refused)?;
    values.resize(length, -1.0);
    Ok(values)
}

#[test]
fn more_than_the_host_has_is_refused_before_it_is_touched() {
    assert!(check(1 << 40, 4096).unwrap_err().to_string().contains("4096 ranks need"));
    check(UNCHECKED_BYTES, 1).unwrap();
}
