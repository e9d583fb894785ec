//! The cores on which a measurement runs.

use std::collections::BTreeSet;

use crate::{Error, Result};

const MOST_CPUS: usize = 1024;

/// Keeps this thread, and the threads and processes that it starts from now on, to the CPUs in
/// `list`, as in `0-3,6`. Call it before opening a device: the CPU device then has a thread for each.
pub fn use_cpus(list: &str) -> Result<()> {
    let wanted = parse(list).ok_or_else(|| {
        Error::Invalid(format!("`{list}` is not a list of CPUs below {MOST_CPUS}, such as 0-3,6"))
    })?;
    let allowed = cpu_list().unwrap_or_default();
    if let Some(absent) = parse(&allowed).and_then(|it| wanted.difference(&it).next().copied()) {
        return Err(Error::Invalid(format!(
            "there is no CPU {absent} to use; choose from {allowed}"
        )));
    }
    set_affinity(&wanted)
        .map_err(|error| Error::Invalid(format!("cannot use CPUs {list}: {error}")))
}

/// The CPUs that this thread may use, where the system says.
pub(crate) fn cpu_list() -> Option<String> {
    let status = std::fs::read_to_string("/proc/thread-self/status").ok()?;
    let list = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"))?;
    Some(list.trim().to_owned())
}

fn parse(list: &str) -> Option<BTreeSet<usize>> {
    let mut cpus = BTreeSet::new();
    for range in list.split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let (first, last): (usize, usize) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
        cpus.extend((first <= last && last < MOST_CPUS).then_some(first..=last)?);
    }
    Some(cpus)
}

#[cfg(target_os = "linux")]
fn set_affinity(cpus: &BTreeSet<usize>) -> std::io::Result<()> {
    // SAFETY: a set of zeros is valid, each CPU is below its 1024 bits, and its size is passed.
    let status = unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        cpus.iter().for_each(|&cpu| libc::CPU_SET(cpu, &mut set));
        libc::sched_setaffinity(0, size_of_val(&set), &set)
    };
    if status == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()) }
}

#[cfg(not(target_os = "linux"))]
fn set_affinity(_: &BTreeSet<usize>) -> std::io::Result<()> {
    Err(std::io::Error::other("only Linux lets xpu choose"))
}
