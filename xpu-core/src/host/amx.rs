//! Intel's tile registers. Stable Rust has no intrinsics for them.

use std::arch::asm;
use std::arch::x86_64::{__cpuid_count, _xgetbv};
use std::marker::PhantomData;
use std::sync::LazyLock;

use super::Avx512;

/// While it lives, this thread's eight AMX registers are tiles of 16 rows of 64 bytes, which can
/// multiply `bf16` and `i8`. It then restores the earlier shapes, since other libraries set theirs once.
pub struct Amx {
    earlier: Shapes,
    on_this_thread: PhantomData<*const ()>,
}

/// The operand of `ldtilecfg`.
#[derive(Default)]
#[repr(C, align(64))]
struct Shapes {
    palette: [u8; 16],
    row_bytes: [u16; 16],
    rows: [u8; 16],
}

impl Amx {
    /// Whether the processor has the registers, and the system lets this process use them.
    pub fn is_usable(_: Avx512) -> bool {
        const BF16_TILE_INT8: u32 = 1 << 22 | 1 << 24 | 1 << 25;
        const SAVED_STATE: u64 = 0b11 << 17;
        static IS_USABLE: LazyLock<bool> = LazyLock::new(|| {
            // SAFETY: a processor with AVX-512 has both instructions.
            let (features, saved) = unsafe { (__cpuid_count(7, 0).edx, _xgetbv(0)) };
            let is_usable = features & BF16_TILE_INT8 == BF16_TILE_INT8
                && saved & SAVED_STATE == SAVED_STATE
                && is_permitted();
            tracing::debug!(is_usable, "looked for AMX");
            is_usable
        });
        *IS_USABLE
    }

    /// Takes the registers, if they are usable.
    pub fn claim(simd: Avx512) -> Option<Self> {
        if !Self::is_usable(simd) {
            return None;
        }
        let [mut earlier, mut whole] = [Shapes::default(), Shapes::default()];
        whole.palette[0] = 1;
        whole.row_bytes[..8].fill(64);
        whole.rows[..8].fill(16);
        // SAFETY: the registers are usable, and these shapes are valid.
        unsafe {
            asm!(
                "sttilecfg [{}]",
                "ldtilecfg [{}]",
                in(reg) &raw mut earlier,
                in(reg) &raw const whole,
                options(nostack, preserves_flags),
            );
        }
        Some(Self { earlier, on_this_thread: PhantomData })
    }
}

impl Drop for Amx {
    fn drop(&mut self) {
        let earlier = &raw const self.earlier;
        // SAFETY: the processor stored these shapes itself. If it had none, this frees the registers.
        unsafe { asm!("ldtilecfg [{}]", in(reg) earlier, options(nostack, readonly)) };
    }
}

/// Linux wants to be asked, since the registers make each signal's frame 8 KiB larger.
#[cfg(target_os = "linux")]
fn is_permitted() -> bool {
    const REQUEST_PERMISSION: libc::c_long = 0x1023;
    const TILE_DATA: libc::c_long = 18;
    // SAFETY: this request takes a number, and touches no memory.
    unsafe { libc::syscall(libc::SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0 }
}

#[cfg(not(target_os = "linux"))]
fn is_permitted() -> bool {
    true
}
