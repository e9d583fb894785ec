//! What the pool needs from the system. `tests/pool_model.rs` puts loom's in its place.

use std::num::NonZeroUsize;
pub(super) use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};
pub(super) use std::sync::{Arc, Condvar, Mutex};
use std::thread;
pub(super) use std::thread::{JoinHandle, sleep};
use std::time::{Duration, Instant};

/// How long an idle thread spins before it sleeps.
const SPIN: Duration = Duration::from_micros(300);

/// A shared array is on the stack, and several may be live.
const STACK_BYTES: usize = 8 << 20;

pub(super) fn spawn(index: usize, work: impl FnOnce() + Send + 'static) -> Option<JoinHandle<()>> {
    let builder = thread::Builder::new().name(format!("xpu-cpu-{index}")).stack_size(STACK_BYTES);
    let cores = OpenMpCores::find();
    let worker = builder.spawn(move || {
        cores.inspect(OpenMpCores::enter);
        work();
    });
    worker.inspect_err(|error| tracing::warn!(%error, "running with a thread fewer")).ok()
}

/// How many cores the process may use.
pub(super) fn cores() -> NonZeroUsize {
    let count = || thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
    let unbound = OpenMpCores::find().and_then(|cores| {
        let counter = thread::Builder::new().spawn(move || {
            cores.enter();
            count()
        });
        counter.ok()?.join().ok()
    });
    unbound.unwrap_or_else(count)
}

/// Spins for at most [`SPIN`], yielding to any thread that needs the core.
pub(super) fn spin_until(done: impl Fn() -> bool) -> bool {
    let mut start = None;
    loop {
        for _ in 0..128 {
            if done() {
                return true;
            }
            std::hint::spin_loop();
        }
        if start.get_or_insert_with(Instant::now).elapsed() > SPIN {
            return false;
        }
        thread::yield_now();
    }
}

/// All the places of an OpenMP runtime that binds threads. It ties the program's own thread to the
/// first one, and any thread that this starts would inherit that.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
struct OpenMpCores(#[cfg(target_os = "linux")] libc::cpu_set_t);

#[cfg(not(target_os = "linux"))]
impl OpenMpCores {
    fn find() -> Option<Self> {
        None
    }

    fn enter(&self) {}
}

#[cfg(target_os = "linux")]
impl OpenMpCores {
    fn find() -> Option<Self> {
        use std::ffi::{CString, c_int};
        use std::mem::transmute;

        let settings = ["OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"];
        settings.into_iter().find_map(std::env::var_os)?;
        // An interpreter's modules keep their runtime out of the global scope, often under a
        // longer name.
        let maps = std::fs::read_to_string("/proc/self/maps").ok()?;
        let is_runtime =
            |path: &&str| ["/libgomp", "/libomp", "/libiomp"].iter().any(|it| path.contains(it));
        let path = maps.lines().filter_map(|line| line.get(line.find('/')?..)).find(is_runtime);
        let path = path.and_then(|path| CString::new(path).ok());
        // SAFETY: nothing new is loaded, the library is never closed, and the functions have
        // OpenMP's signatures. An empty set of cores is all zeros.
        unsafe {
            let library = path.map_or(libc::RTLD_DEFAULT, |path| {
                libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD)
            });
            let names =
                [c"omp_get_num_places", c"omp_get_place_num_procs", c"omp_get_place_proc_ids"];
            type Calls = (
                Option<extern "C" fn() -> c_int>,
                Option<extern "C" fn(c_int) -> c_int>,
                Option<unsafe extern "C" fn(c_int, *mut c_int)>,
            );
            let [places, size, list] = names.map(|name| libc::dlsym(library, name.as_ptr()));
            #[allow(clippy::missing_transmute_annotations, reason = "`Calls` has them")]
            let (places, size, list): Calls = (transmute(places), transmute(size), transmute(list));
            let mut set: libc::cpu_set_t = std::mem::zeroed();
            for place in 0..places?() {
                let mut cores = vec![0; size?(place).max(0) as usize];
                list?(place, cores.as_mut_ptr());
                cores.retain(|core| (0..8 * size_of_val(&set) as c_int).contains(core));
                cores.into_iter().for_each(|core| libc::CPU_SET(core as usize, &mut set));
            }
            (libc::CPU_COUNT(&set) > 0).then_some(Self(set))
        }
    }

    /// Lets this thread run on any of them. If that fails, it stays where it is.
    fn enter(&self) {
        // SAFETY: the call only reads the set.
        unsafe { libc::sched_setaffinity(0, size_of_val(&self.0), &self.0) };
    }
}

/// How a thread rounds, and whether it flushes subnormal numbers. Callers in C may have set either.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct FloatMode(usize);

impl FloatMode {
    pub(super) fn current() -> Self {
        #[allow(unused_mut, unused_assignments, reason = "other processors keep their default")]
        let mut word = 0_usize;
        // SAFETY: each reads the control register. The masks drop the flags that it also holds.
        #[allow(unused_unsafe)]
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!("stmxcsr [{0}]", "and dword ptr [{0}], 0xFFC0", in(reg) &raw mut word);
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("mrs {}, fpcr", out(reg) word);
            #[cfg(all(target_arch = "arm", target_abi = "eabihf"))]
            std::arch::asm!("vmrs {0}, fpscr", "and {0}, {0}, #0x07C00000", out(reg) word);
        }
        Self(word)
    }

    pub(super) fn adopt(self) {
        if self != Self::current() {
            // SAFETY: the word is one that the register has held, in the thread that this one works for.
            #[allow(unused_unsafe)]
            unsafe {
                #[cfg(target_arch = "x86_64")]
                std::arch::asm!("ldmxcsr [{}]", in(reg) &raw const self.0);
                #[cfg(target_arch = "aarch64")]
                std::arch::asm!("msr fpcr, {}", in(reg) self.0);
                #[cfg(all(target_arch = "arm", target_abi = "eabihf"))]
                std::arch::asm!("vmsr fpscr, {}", in(reg) self.0);
            }
        }
    }
}
