//! The devices that calls over host pointers run on, and the calls that choose them.

use std::ffi::{CStr, CString, c_char, c_int};
use std::num::NonZeroUsize;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};
use std::sync::{Mutex, PoisonError};

use xpu::Registry;
use xpu::backends::cpu::{self, CpuOptions};
use xpu::host::PerProcess;
use xpu_blas::Blas;

use crate::offload::Card;
use crate::site::{Fault, Result, guarded};
use crate::xerbla::{fail, print};

pub struct Route {
    pub cpu: Blas,
    pub card: Option<Card>,
    choice: Choice,
    device_name: CString,
}

/// What the program has set. The environment settles the rest.
#[derive(Clone, Default, PartialEq)]
struct Choice {
    threads: Option<NonZeroUsize>,
    device: Option<String>,
}

/// Routes are never freed, since other threads may be using them. There is one for each choice made.
#[derive(Default)]
struct Routes {
    current: AtomicPtr<Route>,
    known: Mutex<Vec<&'static Route>>,
}

static ROUTES: PerProcess<Routes> = PerProcess::new();

/// The latest route of this process or its parents, whose choice a forked child makes again.
static LATEST: AtomicPtr<Route> = AtomicPtr::new(null_mut());

/// The process that has called a card's driver. No driver works in a fork of that.
static CARD_PROCESS: AtomicU32 = AtomicU32::new(0);

#[inline(always)]
pub fn current() -> Result<&'static Route> {
    // SAFETY: it is null or a route.
    match unsafe { ROUTES.get_or_init(Routes::default).current.load(Acquire).as_ref() } {
        Some(route) => Ok(route),
        None => choose(&|_| ()),
    }
}

#[cold]
fn choose(change: &dyn Fn(&mut Choice)) -> Result<&'static Route> {
    let routes = ROUTES.get_or_init(Routes::default);
    let mut known = routes.known.lock().unwrap_or_else(PoisonError::into_inner);
    // SAFETY: it is null or a route.
    let latest = unsafe { LATEST.load(Acquire).as_ref() };
    let mut choice = latest.map(|it| it.choice.clone()).unwrap_or_default();
    change(&mut choice);
    let route = match known.iter().find(|it| it.choice == choice) {
        Some(&route) => route,
        None => {
            let route = &*Box::leak(Box::new(Route::open(choice)?));
            known.push(route);
            route
        }
    };
    for place in [&LATEST, &routes.current] {
        place.store(std::ptr::from_ref(route).cast_mut(), Release);
    }
    Ok(route)
}

impl Route {
    fn open(choice: Choice) -> Result<Self> {
        let mut options = CpuOptions::from_environment()?;
        if let Some(threads) = choice.threads.or_else(openmp_threads) {
            options.threads = threads.min(options.threads.max(CpuOptions::default().threads));
        }
        let cpu = Blas::new(&cpu::open(options)?.queue())?;
        let selector = choice.device.clone().or_else(Registry::selector_from_environment);
        let card = selector
            .filter(|it| !["cpu", "cpu:0"].contains(&&*it.trim().to_ascii_lowercase()))
            .filter(|_| may_call_drivers())
            .map(|it| Card::open(&it, cpu.device()))
            .transpose()?;
        let device = card.as_ref().map_or(cpu.device(), Card::device);
        let device_name = CString::new(device.selector().to_string()).unwrap_or_default();
        Ok(Self { cpu, card, choice, device_name })
    }
}

/// The count for the outermost level, unless xpu's own variable is set.
fn openmp_threads() -> Option<NonZeroUsize> {
    let value = |name| std::env::var(name).ok().filter(|it| !it.trim().is_empty());
    let counts = value("OMP_NUM_THREADS").filter(|_| value("XPU_CPU_THREADS").is_none())?;
    counts.split(',').next()?.trim().parse().ok()
}

fn may_call_drivers() -> bool {
    let own = std::process::id();
    CARD_PROCESS.compare_exchange(0, own, Relaxed, Relaxed).err().is_none_or(|first| first == own)
}

fn or_fail(name: &CStr, route: impl FnOnce() -> Result<&'static Route>) -> &'static Route {
    guarded(route).unwrap_or_else(|fault| fail(name, &fault))
}

#[unsafe(no_mangle)]
extern "C" fn xpublas_set_num_threads(count: c_int) {
    let threads = usize::try_from(count).ok().and_then(NonZeroUsize::new);
    or_fail(c"xpublas_set_num_threads", || choose(&|it| it.threads = threads));
}

#[unsafe(no_mangle)]
extern "C" fn xpublas_get_num_threads() -> c_int {
    or_fail(c"xpublas_get_num_threads", current).cpu.device().capabilities().compute_units as c_int
}

#[unsafe(no_mangle)]
unsafe extern "C" fn xpublas_set_device(selector: *const c_char) -> c_int {
    let selector = selector.as_ref().map(|_| CStr::from_ptr(selector).to_string_lossy());
    let outcome = guarded(|| choose(&|it| it.device = selector.as_deref().map(str::to_owned)));
    let complain = |fault: Box<Fault>| print(b"xpublas_set_device", &fault);
    outcome.map_err(complain).is_err().into()
}

#[unsafe(no_mangle)]
extern "C" fn xpublas_get_device() -> *const c_char {
    or_fail(c"xpublas_get_device", current).device_name.as_ptr()
}
