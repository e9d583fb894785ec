//! What the runtime itself costs: launches, transfers, allocation and compiling, and the ceilings
//! of memory and arithmetic that an item kernel reaches.

mod compile;
#[cfg(feature = "cudarc")]
mod cudarc_peer;
mod launch;
mod throughput;
mod transfer;

use xpu::{Backend, Device, DeviceKind, Language};

use crate::{Case, Error, Request, Result, Session, Suite};

/// `xpu bench runtime`.
pub const SUITE: Suite = Suite {
    name: "runtime",
    about: "Launch latency, transfers, memory bandwidth, peak arithmetic and compile time",
    help,
    has: |name| BENCHMARKS.iter().any(|it| crate::is_same_name(it.name, name)),
    flags: &[],
    peers: &[
        #[cfg(feature = "cudarc")]
        "cudarc",
        "rayon",
    ],
    default_device: xpu::default_device,
    run,
};

struct Benchmark {
    name: &'static str,
    about: &'static str,
    measure: fn(&mut Trial<'_>),
}

const BENCHMARKS: &[Benchmark] = &[
    Benchmark {
        name: "launch",
        about: "one of many tiny launches in a row",
        measure: launch::in_a_row,
    },
    Benchmark {
        name: "wait",
        about: "a tiny launch and the wait for it",
        measure: launch::with_waits,
    },
    Benchmark {
        name: "replay",
        about: "one launch of a recorded sequence",
        measure: launch::replayed,
    },
    Benchmark {
        name: "allocate",
        about: "making, clearing and dropping a buffer",
        measure: transfer::allocate,
    },
    Benchmark { name: "upload", about: "from the host to the device", measure: transfer::upload },
    Benchmark {
        name: "download",
        about: "from the device to the host",
        measure: transfer::download,
    },
    Benchmark {
        name: "copy",
        about: "within the device, counting bytes read and written",
        measure: transfer::copy,
    },
    Benchmark {
        name: "triad",
        about: "a = b + s * c as an item kernel",
        measure: throughput::triad,
    },
    Benchmark { name: "flops", about: "independent f32 multiply-adds", measure: throughput::flops },
    Benchmark {
        name: "compile",
        about: "a small program, from the compiler and from the disk cache",
        measure: compile::measure,
    },
];

fn help() -> String {
    let list: String =
        BENCHMARKS.iter().map(|it| format!("  {:9} {}\n", it.name, it.about)).collect();
    format!(
        "Benchmarks:\n{list}
Keys for --set:
  bytes=N,...             the sizes of buffers (default 4KiB and 256MiB; 1GiB for copy and triad)
  launches=N              launches in a row (default 1000)
  memory=ordinary|pinned  the host's side of a transfer (default: both on a GPU, else ordinary)

Examples:
  xpu bench runtime
  xpu bench runtime launch replay upload -d cuda:0 --against cudarc
  xpu bench runtime triad -d cpu --set bytes=1MiB,128MiB --against rayon"
    )
}

/// A request's benchmarks on one device.
struct Trial<'a> {
    session: &'a mut Session,
    device: &'a Device,
    name: &'static str,
    against: Option<&'a str>,
    bytes: Option<&'a [usize]>,
    launches: u32,
    /// `ordinary` or `pinned`, if only one was asked for.
    memory: Option<&'a str>,
}

impl Trial<'_> {
    fn case(&self) -> Case<'static> {
        Case::new(self.name, self.device)
    }

    fn is_emulated(&self) -> bool {
        self.device.info().kind == DeviceKind::Emulator
    }

    /// The sizes to measure, in words of 4 bytes: those asked for, or `usual` bytes as far as the
    /// device has room.
    fn word_counts(&self, usual: &[usize]) -> Vec<usize> {
        let info = self.device.info();
        let room =
            if self.is_emulated() { 64 << 10 } else { info.max_allocation.min(info.memory / 16) };
        let room = 1 << room.clamp(4, 1 << 30).ilog2();
        let usual: Vec<usize> = usual.iter().map(|&bytes| bytes.min(room)).collect();
        self.bytes.unwrap_or(&usual).iter().map(|bytes| bytes.div_ceil(4)).collect()
    }
}

fn run(request: &Request, session: &mut Session) -> Result<()> {
    let (settings, against) = (&request.settings, request.against.as_deref());
    settings.allow(&["bytes", "launches", "memory"])?;
    let bytes = settings.counts("bytes", 1..=isize::MAX as usize)?;
    let launches = settings.count("launches", 1..=1_000_000)?;
    let memory = settings.choice("memory", &["ordinary", "pinned"])?;
    let benchmarks = request.select(BENCHMARKS, |benchmark| benchmark.name)?;
    request.devices.iter().try_for_each(|device| check_peer(against, device))?;
    for device in &request.devices {
        let usual_launches = if device.info().kind == DeviceKind::Emulator { 10 } else { 1000 };
        let (launches, bytes) = (launches.unwrap_or(usual_launches) as u32, bytes.as_deref());
        for &&Benchmark { name, measure, .. } in &benchmarks {
            if name != "compile" || device.compiles(Language::Portable) || !request.names.is_empty()
            {
                measure(&mut Trial { session, device, name, against, bytes, launches, memory });
            }
        }
    }
    Ok(())
}

fn check_peer(against: Option<&str>, device: &Device) -> Result<()> {
    let Some(peer) = against else { return Ok(()) };
    let (backend, example) =
        if peer == "rayon" { (Backend::Cpu, "cpu") } else { (Backend::Cuda, "cuda:0") };
    if device.info().backend == backend {
        return Ok(());
    }
    Err(Error::Invalid(format!("{peer} does not run on {device}; add `-d {example}`")))
}

#[cfg(test)]
mod tests {
    use super::throughput::{SCALE, triad_inputs, verify_triad};
    use super::transfer::{pattern, verify_pattern};

    #[test]
    fn one_wrong_element_fails_verification() {
        let mut words: Vec<u32> = (0..3000).map(pattern).collect();
        let [b, c] = triad_inputs(3000);
        let mut a: Vec<f32> = b.iter().zip(c).map(|(b, c)| b + SCALE * c).collect();
        assert!(verify_pattern(&words).is_ok() && verify_triad(&a).is_ok());
        (words[2999], a[2999]) = (0, 0.0);
        assert!(verify_pattern(&words).is_err() && verify_triad(&a).is_err());
    }
}
