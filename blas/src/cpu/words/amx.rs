//! A square of sums in Intel's tile registers. Stable Rust has no intrinsics for them.

use std::arch::asm;

use super::pack::Tile;
use super::{Factors, Sums};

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
