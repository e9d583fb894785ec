//! The key-value store of a PMIx launcher, such as Open MPI's or `srun --mpi=pmix`, as a register
//! of ranks. It uses the connection that MPI's start-up has opened.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, Ordering};

use libloading::Library;
use libloading::os::unix::{self, RTLD_NOW};

use crate::mpi::{GRACE, poll_for};

/// Open MPI 4 may have a copy of its own in a plug-in.
const LIBRARIES: [&str; 3] = ["mca_pmix_pmix3x.so", "libpmix.so.2", "libpmix.2.dylib"];
const KEY: &CStr = c"xpu.waiting";
const GLOBAL_SCOPE: u8 = 3;
/// A `pmix_value_t` of type `PMIX_BOOL` that is true, with room to spare.
const TRUE: [u64; 8] = [1, 1, 0, 0, 0, 0, 0, 0];

/// `pmix_proc_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Process {
    namespace: [c_char; 256],
    rank: u32,
}

type Answer = unsafe extern "C" fn(c_int, *mut c_void, *const AtomicBool);

crate::library::functions! {
    struct Functions {
        PMIx_Initialized();
        PMIx_Init(*mut Process, *mut c_void, usize);
        PMIx_Finalize(*const c_void, usize);
        PMIx_Put(u8, *const c_char, *const [u64; 8]);
        PMIx_Commit();
        PMIx_Get_nb(*const Process, *const c_char, *const c_void, usize, Answer, *const AtomicBool);
    }
}

#[derive(Default)]
pub(super) struct Store(Option<(Functions, Process)>);

/// The library, if MPI has loaded it and connected it to the launcher.
fn connected() -> Option<Functions> {
    // SAFETY: this runs no initialiser, and the signatures are the PMIx standard's.
    unsafe {
        let loaded = |name| unix::Library::open(Some(name), RTLD_NOW | libc::RTLD_NOLOAD).ok();
        let library = Library::from(LIBRARIES.into_iter().find_map(loaded)?);
        // It returns a `bool`, so only the low byte counts.
        let pmix =
            Functions::find(&library).ok().filter(|it| (it.PMIx_Initialized)() as u8 != 0)?;
        std::mem::forget(library);
        Some(pmix)
    }
}

unsafe extern "C" fn answer(status: c_int, _value: *mut c_void, has_signed: *const AtomicBool) {
    // SAFETY: the flag is never freed.
    unsafe { (*has_signed).store(status == 0, Ordering::Relaxed) };
}

impl Store {
    /// Enters this rank, and says whether it could yet.
    pub(super) fn sign(&mut self) -> bool {
        let Some(pmix) = connected() else { return false };
        let mut own = Process { namespace: [0; 256], rank: 0 };
        // SAFETY: PMIx is thread-safe, and counts its users. The arguments have its layouts.
        unsafe {
            if (pmix.PMIx_Init)(&mut own, null_mut(), 0) != 0 {
                return false;
            }
            let is_put = (pmix.PMIx_Put)(GLOBAL_SCOPE, KEY.as_ptr(), &TRUE) == 0;
            let has_signed = is_put && (pmix.PMIx_Commit)() == 0;
            (pmix.PMIx_Finalize)(null(), 0);
            self.0 = has_signed.then_some((pmix, own));
        }
        true
    }

    /// The ranks that have not signed.
    pub(super) fn absentees(self, size: usize) -> Option<Vec<usize>> {
        let (pmix, own) = self.0?;
        // A question about a missing rank stays open for ever.
        let ranks = (0..size as u32).map(|rank| (Process { rank, ..own }, AtomicBool::new(false)));
        let ranks = &*Vec::from_iter(ranks).leak();
        for (process, has_signed) in ranks {
            // SAFETY: MPI is still connected, and the arguments are never freed.
            if unsafe { (pmix.PMIx_Get_nb)(process, KEY.as_ptr(), null(), 0, answer, has_signed) }
                != 0
            {
                return None;
            }
        }
        // All ranks ask about all, so a large job's launcher needs longer.
        poll_for(GRACE * (1 + size as u32 / 256), || Ok(false)).ok()?;
        Some((0..size).filter(|&rank| !ranks[rank].1.load(Ordering::Relaxed)).collect())
    }
}
