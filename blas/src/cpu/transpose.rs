//! Transposes in registers, which no portable vector type offers.

use super::simd::Isa;

/// Copies whole tiles from the top left of a row-major block to a column-major one, and gives the
/// rows and columns that they cover.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub(super) unsafe fn tiles<T>(
    isa: Isa,
    from: *const T,
    from_ld: usize,
    to: *mut T,
    to_ld: usize,
    rows: usize,
    columns: usize,
) -> (usize, usize) {
    #[cfg(target_arch = "x86_64")]
    if !matches!(isa.0, xpu_core::host::Level::Baseline(_)) && size_of::<T>() <= 8 {
        return avx::tiles(from, from_ld, to, to_ld, rows, columns);
    }
    (0, 0)
}

#[cfg(target_arch = "x86_64")]
mod avx {
    use std::arch::x86_64::*;

    /// A tile is a register high and half a register wide: row `i` is loaded beside row
    /// `i + height / 2`, so that no shuffle has to cross the register's halves.
    #[target_feature(enable = "avx")]
    pub(super) unsafe fn tiles<T>(
        from: *const T,
        from_ld: usize,
        to: *mut T,
        to_ld: usize,
        rows: usize,
        columns: usize,
    ) -> (usize, usize) {
        let width = 16 / size_of::<T>();
        let (rows, columns) = (rows / (2 * width) * 2 * width, columns / width * width);
        for top in (0..rows).step_by(2 * width) {
            for left in (0..columns).step_by(width) {
                let row = |index: usize| from.add((top + index) * from_ld + left).cast();
                let pair = |index| _mm256_loadu2_m128(row(index + width), row(index));
                let store = |index: usize, column| {
                    _mm256_storeu_pd(to.add(top + (left + index) * to_ld).cast(), column)
                };
                let interleave = |index, a, b| {
                    let (a, b) = (_mm256_castps_pd(a), _mm256_castps_pd(b));
                    store(index, _mm256_unpacklo_pd(a, b));
                    store(index + 1, _mm256_unpackhi_pd(a, b));
                };
                if width == 2 {
                    interleave(0, pair(0), pair(1));
                } else {
                    let [a, b, c, d] = [pair(0), pair(1), pair(2), pair(3)];
                    interleave(0, _mm256_unpacklo_ps(a, b), _mm256_unpacklo_ps(c, d));
                    interleave(2, _mm256_unpackhi_ps(a, b), _mm256_unpackhi_ps(c, d));
                }
            }
        }
        (rows, columns)
    }
}
