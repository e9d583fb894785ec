//! Copies, reductions and conversions in host memory.

mod combine;
mod copy;

use std::mem::MaybeUninit;

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use smallvec::SmallVec;

pub use self::copy::{Store, copy};
use crate::{DType, Reduction, Result, require};

/// Partial results stay in the first-level cache, a block at a time.
const BLOCK_BYTES: usize = 4096;

#[repr(align(64))]
struct Block([MaybeUninit<u8>; BLOCK_BYTES]);

/// An element type and what to do with it.
#[derive(Debug, Clone, Copy)]
pub struct Arithmetic {
    /// The type.
    pub data_type: DType,
    /// The way to combine it.
    pub reduction: Reduction,
}

impl Arithmetic {
    /// Refuses the largest or the smallest of complex numbers.
    #[inline]
    pub fn new(data_type: DType, reduction: Reduction) -> Result<Self> {
        require!(
            !data_type.is_complex() || matches!(reduction, Reduction::Sum | Reduction::Product),
            "{data_type} has no order, so no {reduction}; reduce the parts or the magnitudes as {}",
            data_type.real()
        );
        Ok(Self { data_type, reduction })
    }

    /// Folds `sources` from first to last into `output`. That fixed order is what gives every rank
    /// the same bits.
    ///
    /// # Safety
    ///
    /// There is a source, and all pointers are valid for `bytes`, a whole number of elements. A
    /// source either equals `output` or does not overlap it. None needs to be aligned.
    pub unsafe fn reduce(self, sources: &[*const u8], output: *mut u8, bytes: usize, store: Store) {
        // SAFETY: the caller's promises cover each call.
        unsafe {
            match (sources, self.data_type) {
                (&[only], _) => copy(only, output, bytes, store),
                (_, DType::F16) => self.reduce_halves::<f16>(sources, output, bytes),
                (_, DType::Bf16) => self.reduce_halves::<bf16>(sources, output, bytes),
                (&[left, right], _) if store == Store::Cached => {
                    combine::kernel(self.data_type, self.reduction)(left, right, output, bytes);
                }
                _ => self.reduce_blocks(sources, output, bytes, store),
            }
        }
    }

    /// [`reduce`](Self::reduce) for owned data. `sources` are as long as each other.
    pub fn reduced(self, sources: &[impl AsRef<[u8]>]) -> Vec<u8> {
        let Some(shortest) = sources.iter().map(|source| source.as_ref().len()).min() else {
            return Vec::new();
        };
        let mut output = vec![0; shortest - shortest % self.data_type.size()];
        let starts: SmallVec<[_; 8]> = sources.iter().map(|it| it.as_ref().as_ptr()).collect();
        // SAFETY: the output is new, holds whole elements, and is no longer than any source.
        unsafe { self.reduce(&starts, output.as_mut_ptr(), output.len(), Store::Cached) };
        output
    }

    unsafe fn reduce_blocks(
        self,
        sources: &[*const u8],
        output: *mut u8,
        bytes: usize,
        store: Store,
    ) {
        let combine = combine::kernel(self.data_type, self.reduction);
        let mut block = Block([MaybeUninit::uninit(); BLOCK_BYTES]);
        let partial = block.0.as_mut_ptr().cast::<u8>();
        for start in (0..bytes).step_by(BLOCK_BYTES) {
            let length = BLOCK_BYTES.min(bytes - start);
            // SAFETY: `start..start + length` lies within every operand, and `length` fits the
            // block, which is written before it is read.
            unsafe {
                let (mut left, result) = (sources[0].add(start), output.add(start));
                for (index, source) in sources.iter().enumerate().skip(1) {
                    let is_direct = index + 1 == sources.len() && store == Store::Cached;
                    let target = if is_direct { result } else { partial };
                    combine(left, source.add(start), target, length);
                    left = target;
                }
                copy(left, result, length, store);
            }
        }
    }

    unsafe fn reduce_halves<H: xpu_core::Pod>(
        self,
        sources: &[*const u8],
        output: *mut u8,
        bytes: usize,
    ) where
        [H]: HalfFloatSliceExt,
    {
        const LENGTH: usize = 512;
        let combine = combine::kernel(DType::F32, self.reduction);
        let (mut halves, mut total, mut next) =
            ([H::zeroed(); LENGTH], [0.0; LENGTH], [0.0; LENGTH]);
        for start in (0..bytes).step_by(2 * LENGTH) {
            let count = LENGTH.min((bytes - start) / 2);
            let (halves, total, next) =
                (&mut halves[..count], &mut total[..count], &mut next[..count]);
            for (index, source) in sources.iter().enumerate() {
                // SAFETY: `count` elements from `start` lie within the source.
                unsafe {
                    copy(source.add(start), halves.as_mut_ptr().cast(), 2 * count, Store::Cached)
                };
                halves.convert_to_f32_slice(if index == 0 { total } else { next });
                if index > 0 {
                    let total = total.as_mut_ptr().cast::<u8>();
                    // SAFETY: both arrays hold `count` floats.
                    unsafe { combine(total, next.as_ptr().cast(), total, 4 * count) };
                }
            }
            halves.convert_from_f32_slice(total);
            // SAFETY: `count` elements from `start` lie within the output.
            unsafe { copy(halves.as_ptr().cast(), output.add(start), 2 * count, Store::Cached) };
        }
    }
}

/// The bytes of `f32` values as those of the nearest `f16` values.
pub fn narrow(wide: &[u8]) -> Vec<u8> {
    narrow_to::<f16>(wide)
}

/// The bytes of `f16` values as those of `f32` values.
pub fn widen(narrow: &[u8]) -> Vec<u8> {
    widen_from::<f16>(narrow)
}

/// The bytes of `f32` values as those of the nearest 16-bit floats.
pub fn narrow_to<H: xpu_core::Pod>(wide: &[u8]) -> Vec<u8>
where
    [H]: HalfFloatSliceExt,
{
    let mut narrow = vec![0; wide.len() / 2];
    let (mut floats, mut halves) = ([0.0_f32; 512], [H::zeroed(); 512]);
    for (from, to) in wide.chunks(4 * 512).zip(narrow.chunks_mut(2 * 512)) {
        bytemuck::cast_slice_mut(&mut floats)[..from.len()].copy_from_slice(from);
        halves.convert_from_f32_slice(&floats);
        to.copy_from_slice(&bytemuck::cast_slice(&halves)[..to.len()]);
    }
    narrow
}

/// The bytes of 16-bit floats as those of `f32` values.
pub fn widen_from<H: xpu_core::Pod>(narrow: &[u8]) -> Vec<u8>
where
    [H]: HalfFloatSliceExt,
{
    let mut wide = Vec::with_capacity(narrow.len() * 2);
    let (mut floats, mut halves) = ([0.0_f32; 512], [H::zeroed(); 512]);
    for from in narrow.chunks(2 * 512) {
        bytemuck::cast_slice_mut(&mut halves)[..from.len()].copy_from_slice(from);
        halves.convert_to_f32_slice(&mut floats);
        wide.extend_from_slice(bytemuck::cast_slice(&floats[..from.len() / 2]));
    }
    wide
}
