use std::alloc::{self, Layout};
use std::ptr::NonNull;

use crate::backend::Memory;

const CACHE_LINE: usize = 64;

pub(crate) struct HostMemory {
    address: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it owns its bytes, and views control all access to them.
unsafe impl Send for HostMemory {}
// SAFETY: as above.
unsafe impl Sync for HostMemory {}

impl HostMemory {
    pub(crate) fn new(bytes: usize) -> Option<Self> {
        let layout = Layout::from_size_align(bytes.max(1), CACHE_LINE).ok()?;
        // SAFETY: the layout is not empty.
        let address = NonNull::new(unsafe { alloc::alloc(layout) })?;
        advise_huge_pages(address, bytes);
        Some(Self { address, layout })
    }
}

/// Huge pages spare a large buffer most of its page faults and TLB misses.
pub(crate) fn advise_huge_pages(address: NonNull<u8>, bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = address.align_offset(HUGE_PAGE);
    let whole_pages = bytes.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if whole_pages > 0 {
        #[cfg(target_os = "linux")]
        // SAFETY: the range lies within the allocation, and advice does not change its contents.
        unsafe {
            libc::madvise(address.add(skipped).as_ptr().cast(), whole_pages, libc::MADV_HUGEPAGE)
        };
    }
}

/// Copies with streaming stores, which do not first read the memory that they replace.
///
/// # Safety
///
/// Both places are valid for `bytes` and do not overlap.
pub unsafe fn copy_past_caches(from: *const u8, to: *mut u8, bytes: usize) {
    let head = if cfg!(target_arch = "x86_64") { to.align_offset(64).min(bytes) } else { bytes };
    let end = bytes - (bytes - head) % 64;
    // SAFETY: the three parts make up the bytes, and the middle one is aligned. The fence orders
    // its stores before whatever follows, as ordinary ones are.
    unsafe {
        to.copy_from_nonoverlapping(from, head);
        to.add(end).copy_from_nonoverlapping(from.add(end), bytes - end);
        #[cfg(target_arch = "x86_64")]
        super::with_simd!(super::Executor::shared().level(), simd => stream(simd, from, to, head..end));
    }
}

#[cfg(target_arch = "x86_64")]
unsafe fn stream<S: super::Simd>(
    simd: S,
    from: *const u8,
    to: *mut u8,
    lines: std::ops::Range<usize>,
) {
    use std::arch::x86_64::*;

    simd.call(
        #[inline(always)]
        // SAFETY: the caller vouches for the lines, and `simd` for the instructions.
        move || unsafe {
            if S::SET >= super::InstructionSet::Avx2 {
                for at in lines.step_by(32) {
                    _mm256_stream_si256(to.add(at).cast(), _mm256_loadu_si256(from.add(at).cast()));
                }
            } else {
                for at in lines.step_by(16) {
                    _mm_stream_si128(to.add(at).cast(), _mm_loadu_si128(from.add(at).cast()));
                }
            }
            _mm_sfence();
        },
    );
}

impl Memory for HostMemory {
    fn host_address(&self) -> Option<NonNull<u8>> {
        Some(self.address)
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        // SAFETY: `new` allocated this address with this layout.
        unsafe { alloc::dealloc(self.address.as_ptr(), self.layout) };
    }
}

/// The bytes of memory that this process may use: the machine's, its container's or its own limit.
pub(crate) fn installed_memory() -> u64 {
    use sysinfo::{MemoryRefreshKind, System};

    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let address_space = process_limit().min(isize::MAX as u64);
    match system.total_memory() {
        0 => address_space,
        total => system.cgroup_limits().map_or(total, |it| it.total_memory).min(address_space),
    }
}

/// The lower of `ulimit -v` and `ulimit -d`, which batch systems set.
#[cfg(target_os = "linux")]
fn process_limit() -> u64 {
    let limit_of = |resource| {
        let mut limit = libc::rlimit64 { rlim_cur: u64::MAX, rlim_max: u64::MAX };
        // SAFETY: it writes only `limit`, and leaves it alone if it fails.
        unsafe { libc::getrlimit64(resource, &mut limit) };
        limit.rlim_cur
    };
    limit_of(libc::RLIMIT_AS).min(limit_of(libc::RLIMIT_DATA))
}

#[cfg(not(target_os = "linux"))]
fn process_limit() -> u64 {
    u64::MAX
}
