//! One vector type for all element types and instruction sets.

use std::marker::PhantomData;

use bytemuck::cast;
use pulp::{MemMask, Simd};
use xpu_core::host::{self, Level};

use crate::{DType, Field, c64};

/// An instruction set, as proof that the processor has it.
pub(super) trait Instructions: Simd {
    /// Whether it multiplies and adds in one instruction.
    const FUSED: bool = true;

    /// Core's proof of the same instructions.
    type Proof: Proof<Instructions = Self>;

    /// Runs `work` compiled for them. Whatever it calls with `self` must be `inline(always)`.
    #[inline(always)]
    fn call<R>(self, work: impl FnOnce() -> R) -> R {
        // SAFETY: core's proofs are empty, and `self` was made from one.
        host::Simd::call(unsafe { std::mem::zeroed::<Self::Proof>() }, work)
    }

    /// The 32-bit lanes `start..end`. Neither is past the last lane's end.
    #[inline(always)]
    fn lanes_between(self, start: u32, end: u32) -> Self::m32s {
        const INDICES: [i32; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
        let indices = pulp::cast_lossy(INDICES);
        let from_start = self.greater_than_i32s(indices, self.splat_i32s(start as i32 - 1));
        self.and_m32s(from_start, self.greater_than_i32s(self.splat_i32s(end as i32), indices))
    }

    /// A register of `f32` from as many 16-bit numbers of `kind`.
    #[inline(always)]
    unsafe fn widen(self, from: *const u16, kind: DType) -> Self::u32s {
        let mut words = self.splat_u32s(0);
        let lanes: &mut [u32] = bytemuck::cast_slice_mut(std::slice::from_mut(&mut words));
        for (index, lane) in lanes.iter_mut().enumerate() {
            let bits = from.add(index).read();
            *lane = match kind {
                DType::F16 => crate::f16::from_bits(bits).to_f32().to_bits(),
                _ => u32::from(bits) << 16,
            };
        }
        words
    }

    /// The first lane in `mask`, or the number of lanes.
    #[inline(always)]
    fn first_lane(self, mask: Self::m32s) -> usize {
        self.first_true_m32s(mask)
    }
}

#[cfg(target_arch = "x86_64")]
impl Instructions for pulp::x86::V4 {
    type Proof = host::Avx512;

    #[inline(always)]
    fn lanes_between(self, start: u32, end: u32) -> Self::m32s {
        pulp::b16(((u32::MAX << start) & !(u32::MAX << end)) as u16)
    }

    #[inline(always)]
    unsafe fn widen(self, from: *const u16, kind: DType) -> Self::u32s {
        use std::arch::x86_64::*;
        let halves = _mm256_loadu_si256(from.cast());
        match kind {
            DType::F16 => cast(_mm512_cvtph_ps(halves)),
            _ => cast(_mm512_slli_epi32::<16>(_mm512_cvtepu16_epi32(halves))),
        }
    }

    // pulp counts this kind of mask from the other end.
    #[inline(always)]
    fn first_lane(self, mask: Self::m32s) -> usize {
        mask.0.trailing_zeros() as usize
    }
}
#[cfg(target_arch = "x86_64")]
impl Instructions for pulp::x86::V3 {
    type Proof = host::Avx2;

    #[inline(always)]
    unsafe fn widen(self, from: *const u16, kind: DType) -> Self::u32s {
        use std::arch::x86_64::*;
        let halves = _mm_loadu_si128(from.cast());
        match kind {
            DType::F16 => cast(_mm256_cvtph_ps(halves)),
            _ => cast(_mm256_slli_epi32::<16>(_mm256_cvtepu16_epi32(halves))),
        }
    }
}
#[cfg(target_arch = "aarch64")]
impl Instructions for pulp::aarch64::Neon {
    type Proof = host::Neon;
}
impl Instructions for pulp::Scalar128b {
    const FUSED: bool = false;
    type Proof = host::Baseline;
}

/// One of core's proofs of an instruction set, which stands for one of pulp's.
pub(super) trait Proof: host::Simd {
    type Instructions: Instructions;

    #[inline(always)]
    fn instructions(self) -> Self::Instructions {
        // SAFETY: pulp's proofs are empty, and each needs only instructions that `self` proves.
        unsafe { std::mem::zeroed() }
    }
}

impl Proof for host::Baseline {
    type Instructions = pulp::Scalar128b;
}
#[cfg(target_arch = "aarch64")]
impl Proof for host::Neon {
    type Instructions = pulp::aarch64::Neon;
}
#[cfg(target_arch = "x86_64")]
impl Proof for host::Avx2 {
    type Instructions = pulp::x86::V3;
}
#[cfg(target_arch = "x86_64")]
impl Proof for host::Avx512 {
    type Instructions = pulp::x86::V4;
}

/// The device's instruction set.
#[derive(Clone, Copy)]
pub(crate) struct Isa(pub(super) Level);

/// Evaluates `$body` with `$simd` as the proof of `$isa`, but not compiled for it.
macro_rules! with_isa {
    ($isa:expr, $simd:ident => $body:expr) => {
        xpu_core::host::with_simd!($isa.0, proof => {
            let $simd = $crate::cpu::simd::Proof::instructions(proof);
            $body
        })
    };
}

/// The size of a register, and their number.
#[inline(always)]
fn registers<S: Simd>(_: S) -> (usize, usize) {
    (size_of::<S::u32s>(), S::REGISTER_COUNT)
}

impl Isa {
    /// The elements in a register.
    #[inline(always)]
    pub(super) fn lanes<T>(self) -> usize {
        with_isa!(self, simd => registers(simd).0 / size_of::<T>())
    }

    #[inline(always)]
    pub(super) fn has_32_registers(self) -> bool {
        with_isa!(self, simd => registers(simd).1 >= 32)
    }

    /// The instruction set for runs of `bytes`. A narrower register that they fill needs no mask.
    #[inline(always)]
    #[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
    pub(super) fn fitted(self, bytes: usize) -> Self {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512(proof) if bytes == 32 => Self(Level::Avx2(proof.avx2())),
            _ => self,
        }
    }
}

/// Evaluates `$body` compiled for `$isa`. Whatever it calls with `$simd` must be `inline(always)`.
macro_rules! vectorized {
    ($isa:expr, $simd:ident => $body:expr) => {
        with_isa!($isa, $simd => $crate::cpu::simd::Instructions::call($simd, #[inline(always)] move || $body))
    };
}

/// Asks for the cache lines of `length` elements that will soon be used. Any address will do.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub(super) fn prefetch<T>(first: *const T, length: usize) {
    #[cfg(target_arch = "x86_64")]
    for line in 0..(length * size_of::<T>()).div_ceil(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 processor has the instruction, which never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(first.wrapping_byte_add(64 * line).cast()) };
    }
}

/// A register of elements. Arithmetic on it treats real and imaginary parts alike.
#[derive(Clone, Copy)]
pub(super) struct Pack<S: Simd, T> {
    simd: S,
    words: S::u32s,
    element: PhantomData<T>,
}

/// Some lanes of a [`Pack`], or `None` for all.
pub(super) type Mask<S> = Option<<S as Simd>::m32s>;

macro_rules! partwise {
    ($($name:ident($($operand:ident),*) = $single:ident, $double:ident;)*) => {$(
        #[inline(always)]
        pub(super) fn $name(self, $($operand: Self),*) -> Self {
            let simd = self.simd;
            Self::of(simd, if T::DTYPE.is_double() {
                cast(simd.$double(cast(self.words), $(cast($operand.words)),*))
            } else {
                cast(simd.$single(cast(self.words), $(cast($operand.words)),*))
            })
        }
    )*};
}

impl<S: Instructions, T: Field> Pack<S, T> {
    pub(super) const LANES: usize = size_of::<S::u32s>() / size_of::<T>();

    #[inline(always)]
    fn of(simd: S, words: S::u32s) -> Self {
        Self { simd, words, element: PhantomData }
    }

    #[inline(always)]
    pub(super) fn zero(simd: S) -> Self {
        Self::of(simd, simd.splat_u32s(0))
    }

    #[inline(always)]
    pub(super) fn splat(simd: S, value: T) -> Self {
        let words = match size_of::<T>() {
            4 => cast(simd.splat_f32s(cast(value))),
            8 => cast(simd.splat_f64s(cast(value))),
            _ => cast(simd.splat_c64s(cast(value))),
        };
        Self::of(simd, words)
    }

    /// `value` in every real and every imaginary part.
    #[inline(always)]
    pub(super) fn splat_part(simd: S, value: T::Real) -> Self {
        Self::of(simd, Pack::splat(simd, value).words)
    }

    /// Lanes `start..end`, of those that there are.
    #[inline(always)]
    pub(super) fn mask(simd: S, start: usize, end: usize) -> Mask<S> {
        let word = |lane: usize| (lane.min(Self::LANES) * size_of::<T>() / 4) as u32;
        Some(simd.lanes_between(word(start), word(end)))
    }

    /// Lanes outside `mask` are not read, and are zero.
    #[inline(always)]
    pub(super) unsafe fn load(simd: S, from: *const T, mask: Mask<S>) -> Self {
        let words = match mask {
            Some(mask) => simd.mask_load_ptr_u32s(MemMask::new(mask), from.cast()),
            None => from.cast::<S::u32s>().read_unaligned(),
        };
        Self::of(simd, words)
    }

    /// A whole pack, or `count` elements and zeros, from `T` or a 16-bit type that is computed as it.
    #[inline(always)]
    pub(super) unsafe fn widen<E: crate::Entry>(
        simd: S,
        from: *const E,
        count: Option<usize>,
    ) -> Self {
        match count {
            None if size_of::<E>() == 2 => Self::of(simd, simd.widen(from.cast(), E::DTYPE)),
            Some(count) if size_of::<E>() == 2 => {
                let mut padded = [0_u16; 16];
                padded.as_mut_ptr().copy_from_nonoverlapping(from.cast(), count);
                Self::of(simd, simd.widen(padded.as_ptr(), E::DTYPE))
            }
            None => Self::load(simd, from.cast(), None),
            Some(count) => Self::load(simd, from.cast(), Self::mask(simd, 0, count)),
        }
    }

    #[inline(always)]
    pub(super) unsafe fn store(self, to: *mut T, mask: Mask<S>) {
        match mask {
            Some(mask) => self.simd.mask_store_ptr_u32s(MemMask::new(mask), to.cast(), self.words),
            None => to.cast::<S::u32s>().write_unaligned(self.words),
        }
    }

    /// Its own lanes within `mask`, and `other`'s elsewhere.
    #[inline(always)]
    pub(super) fn within(self, mask: Mask<S>, other: Self) -> Self {
        let Some(mask) = mask else { return self };
        Self::of(self.simd, self.simd.select_u32s(mask, self.words, other.words))
    }

    /// `then` in the parts where it is greater than `bound`, and `otherwise` elsewhere.
    #[inline(always)]
    pub(super) fn where_above(self, bound: Self, then: Self, otherwise: Self) -> Self {
        let simd = self.simd;
        let words = if T::DTYPE.is_double() {
            let above = simd.greater_than_f64s(cast(self.words), cast(bound.words));
            cast(simd.select_u64s(above, cast(then.words), cast(otherwise.words)))
        } else {
            let above = simd.greater_than_f32s(cast(self.words), cast(bound.words));
            simd.select_u32s(above, then.words, otherwise.words)
        };
        Self::of(simd, words)
    }

    /// The sizes of its parts, brought between `least` and about `most` with no floating-point
    /// operation. A NaN counts as the largest, and stays one if `most` is a NaN of all ones.
    #[inline(always)]
    pub(super) fn clamped_sizes(self, least: Self, most: Self) -> Self {
        let simd = self.simd;
        Self::of(simd, simd.min_u32s(simd.max_u32s(self.abs().words, least.words), most.words))
    }

    partwise! {
        add(other) = add_f32s, add_f64s;
        mul(other) = mul_f32s, mul_f64s;
        div(other) = div_f32s, div_f64s;
        fused(factor, addend) = mul_add_f32s, mul_add_f64s;
        abs() = abs_f32s, abs_f64s;
        neg() = neg_f32s, neg_f64s;
    }

    #[inline(always)]
    pub(super) fn mul_add(self, factor: Self, addend: Self) -> Self {
        if S::FUSED { self.fused(factor, addend) } else { self.mul(factor).add(addend) }
    }

    /// Exchanges each real part with its imaginary one.
    #[inline(always)]
    pub(super) fn swap_parts(self) -> Self {
        match T::DTYPE {
            DType::C32 => Self::of(self.simd, cast(self.simd.swap_re_im_c32s(cast(self.words)))),
            DType::C64 => Self::of(self.simd, cast(self.simd.swap_re_im_c64s(cast(self.words)))),
            _ => self,
        }
    }

    #[inline(always)]
    pub(super) fn conjugate(self) -> Self {
        let sign = Self::splat(self.simd, T::ZERO.conjugate());
        Self::of(self.simd, self.simd.xor_u32s(self.words, sign.words))
    }

    /// The products of the elements, complex or real.
    #[inline(always)]
    pub(super) fn product(self, other: Self) -> Self {
        let (simd, a, b) = (self.simd, self.words, other.words);
        match T::DTYPE {
            DType::C32 => Self::of(simd, cast(simd.mul_e_c32s(cast(a), cast(b)))),
            DType::C64 => Self::of(simd, cast(simd.mul_e_c64s(cast(a), cast(b)))),
            _ => self.mul(other),
        }
    }

    #[inline(always)]
    pub(super) fn sum(self) -> T {
        match T::DTYPE {
            DType::C32 => cast(self.simd.reduce_sum_c32s(cast(self.words))),
            DType::C64 => cast(self.simd.reduce_sum_c64s(cast(self.words))),
            DType::F64 => cast(self.simd.reduce_sum_f64s(cast(self.words))),
            _ => cast(self.simd.reduce_sum_f32s(cast(self.words))),
        }
    }

    #[inline(always)]
    pub(super) fn first(self) -> T {
        pulp::cast_lossy(self.words)
    }

    /// The first lane whose real part is `value` bit for bit, or the number of lanes.
    #[inline(always)]
    pub(super) fn first_lane_of(self, value: T::Real) -> usize {
        let (simd, value) = (self.simd, Self::splat_part(self.simd, value));
        let equal = if T::DTYPE.is_double() {
            let equal = simd.equal_u64s(cast(self.words), cast(value.words));
            let marks = simd.select_u64s(equal, simd.splat_u64s(0), simd.splat_u64s(u64::MAX));
            simd.equal_u32s(cast(marks), simd.splat_u32s(0))
        } else {
            simd.equal_u32s(self.words, value.words)
        };
        simd.first_lane(equal) / (size_of::<T>() / 4)
    }

    /// The largest part. It has no NaN.
    #[inline(always)]
    pub(super) fn largest(self) -> T::Real {
        if T::DTYPE.is_double() {
            cast(self.simd.reduce_max_f64s(cast(self.words)))
        } else {
            cast(self.simd.reduce_max_f32s(cast(self.words)))
        }
    }
}

/// A number, real or complex, spread out to multiply packs by.
#[derive(Clone, Copy)]
pub(super) struct Factor<S: Simd, T> {
    real: Pack<S, T>,
    /// The imaginary part, negated in the real parts' places.
    crossed: Pack<S, T>,
}

impl<S: Instructions, T: Field> Factor<S, T> {
    #[inline(always)]
    pub(super) fn new(simd: S, value: T) -> Self {
        if !T::DTYPE.is_complex() {
            return Self { real: Pack::splat(simd, value), crossed: Pack::zero(simd) };
        }
        let [re, im]: [T::Real; 2] = cast(value);
        let crossed = Pack::<S, T>::splat_part(simd, im).neg().conjugate();
        Self { real: Pack::splat_part(simd, re), crossed }
    }

    #[inline(always)]
    pub(super) fn times(self, x: Pack<S, T>) -> Pack<S, T> {
        let direct = x.mul(self.real);
        if T::DTYPE.is_complex() { x.swap_parts().mul_add(self.crossed, direct) } else { direct }
    }

    #[inline(always)]
    pub(super) fn times_plus(self, x: Pack<S, T>, addend: Pack<S, T>) -> Pack<S, T> {
        let direct = x.mul_add(self.real, addend);
        if T::DTYPE.is_complex() { x.swap_parts().mul_add(self.crossed, direct) } else { direct }
    }
}

/// A routine's `alpha` or `beta`. A real one scales each part of a complex number by itself, since
/// its zero would turn an infinity to NaN.
#[derive(Clone, Copy)]
pub(super) struct Scale<S: Simd, T> {
    factor: Factor<S, T>,
    is_real: bool,
}

impl<S: Instructions, T: Field> Scale<S, T> {
    #[inline(always)]
    pub(super) fn new(simd: S, value: c64) -> Self {
        let is_real = !T::DTYPE.is_complex() || value.im == 0.0;
        Self { factor: Factor::new(simd, T::from_c64(value)), is_real }
    }

    #[inline(always)]
    pub(super) fn times(self, x: Pack<S, T>) -> Pack<S, T> {
        if self.is_real { x.mul(self.factor.real) } else { self.factor.times(x) }
    }

    #[inline(always)]
    pub(super) fn times_plus(self, x: Pack<S, T>, addend: Pack<S, T>) -> Pack<S, T> {
        if self.is_real {
            x.mul_add(self.factor.real, addend)
        } else {
            self.factor.times_plus(x, addend)
        }
    }
}

/// A running sum of products of packs.
#[derive(Clone, Copy)]
pub(super) struct Products<S: Simd, T> {
    direct: Pack<S, T>,
    crossed: Pack<S, T>,
}

impl<S: Instructions, T: Field> Products<S, T> {
    #[inline(always)]
    pub(super) fn zero(simd: S) -> Self {
        Self { direct: Pack::zero(simd), crossed: Pack::zero(simd) }
    }

    #[inline(always)]
    pub(super) fn include(&mut self, a: Pack<S, T>, b: Pack<S, T>, mask: Mask<S>) {
        self.direct = a.mul_add(b, self.direct).within(mask, self.direct);
        if T::DTYPE.is_complex() {
            self.crossed = a.mul_add(b.swap_parts(), self.crossed).within(mask, self.crossed);
        }
    }

    #[inline(always)]
    pub(super) fn add(self, other: Self) -> Self {
        Self { direct: self.direct.add(other.direct), crossed: self.crossed.add(other.crossed) }
    }

    /// The sum of `a * b`, or of `conjugate(a) * b`.
    #[inline(always)]
    pub(super) fn total(self, conjugated: bool) -> T {
        if !T::DTYPE.is_complex() {
            return self.direct.sum();
        }
        let (direct, crossed) = (self.direct.sum().to_c64(), self.crossed.sum().to_c64());
        let sign = if conjugated { -1.0 } else { 1.0 };
        T::from_c64(c64::new(direct.re - sign * direct.im, crossed.re + sign * crossed.im))
    }
}

/// Calls `visit` with the start and the lanes of each pack of `0..length`.
#[inline(always)]
pub(super) fn for_each_pack<S: Instructions, T: Field>(
    simd: S,
    length: usize,
    mut visit: impl FnMut(usize, Mask<S>),
) {
    let mut start = 0;
    while start + Pack::<S, T>::LANES <= length {
        visit(start, None);
        start += Pack::<S, T>::LANES;
    }
    if start < length {
        visit(start, Pack::<S, T>::mask(simd, 0, length - start));
    }
}
