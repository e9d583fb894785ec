//! Intel's tile registers. Stable Rust has no intrinsics for them.

use std::arch::asm;
use std::arch::x86_64::{__cpuid_count, _xgetbv};
use std::sync::LazyLock;

use super::pack::{LINES, Tile};
use super::{Factors, Sums};

/// Whether the processor multiplies tiles of `bf16` and `i8`, and the system lets this process.
pub(super) fn is_usable() -> bool {
    const BF16_TILE_INT8: u32 = 1 << 22 | 1 << 24 | 1 << 25;
    const SAVED_STATE: u64 = 0b11 << 17;
    static IS_USABLE: LazyLock<bool> = LazyLock::new(|| {
        // SAFETY: a processor with AVX-512, which callers have found, has both instructions.
        let (features, saved) = unsafe { (__cpuid_count(7, 0).edx, _xgetbv(0)) };
        let is_usable = features & BF16_TILE_INT8 == BF16_TILE_INT8
            && saved & SAVED_STATE == SAVED_STATE
            && is_permitted();
        tracing::debug!(is_usable, "looked for AMX");
        is_usable
    });
    *IS_USABLE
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

/// The operand of `ldtilecfg`.
#[derive(Default)]
#[repr(C, align(64))]
struct Shapes {
    palette: [u8; 16],
    row_bytes: [u16; 16],
    rows: [u8; 16],
}

/// While it lives, this thread's eight registers are whole tiles. It keeps the earlier shapes, since
/// other libraries set theirs once.
pub(super) struct Registers(Shapes);

impl Registers {
    pub(super) unsafe fn claim() -> Self {
        let [mut earlier, mut whole] = [Shapes::default(), Shapes::default()];
        whole.palette[0] = 1;
        whole.row_bytes[..8].fill(64);
        whole.rows[..8].fill(LINES as u8);
        asm!(
            "sttilecfg [{}]",
            "ldtilecfg [{}]",
            in(reg) &raw mut earlier,
            in(reg) &raw const whole,
            options(nostack, preserves_flags),
        );
        Self(earlier)
    }
}

impl Drop for Registers {
    fn drop(&mut self) {
        // SAFETY: the processor stored these shapes itself. If it had none, this frees the registers.
        unsafe { asm!("ldtilecfg [{}]", in(reg) &raw const self.0, options(nostack, readonly)) };
    }
}

/// A register's rows are columns of the sums, so `b` is the instruction's first factor.
#[inline(always)]
pub(super) unsafe fn square<const SIZE: usize>(factors: &Factors, sums: &mut Sums) {
    macro_rules! with {
        ($multiply:literal) => {
            asm!(
                "tilezero tmm0",
                "tilezero tmm1",
                "tilezero tmm2",
                "tilezero tmm3",
                "2:",
                "tileloadd tmm4, [{b} + {pitch} * 1]",
                "tileloaddt1 tmm6, [{a} + {pitch} * 1]",
                concat!($multiply, " tmm0, tmm4, tmm6"),
                "tileloaddt1 tmm7, [{next_a} + {pitch} * 1]",
                concat!($multiply, " tmm1, tmm4, tmm7"),
                "tileloadd tmm5, [{next_b} + {pitch} * 1]",
                concat!($multiply, " tmm2, tmm5, tmm6"),
                concat!($multiply, " tmm3, tmm5, tmm7"),
                "add {a}, {tile}",
                "add {next_a}, {tile}",
                "add {b}, {tile}",
                "add {next_b}, {tile}",
                "dec {count}",
                "jnz 2b",
                "tilestored [{sums} + {pitch} * 2], tmm0",
                "tilestored [{sums} + {pitch} * 2 + 64], tmm1",
                "tilestored [{sums} + {pitch} * 2 + 2 * {tile}], tmm2",
                "tilestored [{sums} + {pitch} * 2 + 2 * {tile} + 64], tmm3",
                a = inout(reg) factors.a => _,
                next_a = inout(reg) factors.a.add(factors.tiles) => _,
                b = inout(reg) factors.b => _,
                next_b = inout(reg) factors.b.add(factors.tiles) => _,
                count = inout(reg) factors.tiles => _,
                pitch = in(reg) 64_usize,
                sums = in(reg) sums.as_mut_ptr(),
                tile = const size_of::<Tile>(),
                options(nostack),
            )
        };
    }
    if SIZE == 1 { with!("tdpbssd") } else { with!("tdpbf16ps") }
}
