//! Vectors as arrays of numbers. The loops have fixed lengths, so the compiler makes host SIMD of them.

/// An integer that can be a lane.
pub(super) trait Lane: Copy + Default {
    const BYTES: usize;
    fn load(bytes: &[u8]) -> Self;
    fn store(self, bytes: &mut [u8]);
    /// Keeps the low bits.
    fn wrap(value: i64) -> Self;
    fn signed(self) -> i64;
    fn unsigned(self) -> i64;
}

macro_rules! lanes {
    ($($signed:ty: $unsigned:ty),*) => {$(
        impl Lane for $signed {
            const BYTES: usize = size_of::<Self>();
            #[inline(always)]
            fn load(bytes: &[u8]) -> Self {
                Self::from_le_bytes(*bytes.first_chunk().expect("a whole lane"))
            }
            #[inline(always)]
            fn store(self, bytes: &mut [u8]) {
                bytes[..Self::BYTES].copy_from_slice(&self.to_le_bytes());
            }
            #[inline(always)]
            fn wrap(value: i64) -> Self {
                value as Self
            }
            #[inline(always)]
            fn signed(self) -> i64 {
                self as i64
            }
            #[inline(always)]
            fn unsigned(self) -> i64 {
                self as $unsigned as i64
            }
        }
    )*};
}
lanes!(i8: u8, i16: u16, i32: u32, i64: u64);

/// The array of `each(0)`, `each(1)` and so on. Unlike `array::from_fn` it is always inlined,
/// and so compiled with its caller's SIMD features.
#[inline(always)]
pub(super) fn array<T: Copy + Default, const N: usize>(mut each: impl FnMut(usize) -> T) -> [T; N] {
    let mut values = [T::default(); N];
    for (index, value) in values.iter_mut().enumerate() {
        *value = each(index);
    }
    values
}

#[inline(always)]
pub(super) fn load<T: Lane, const N: usize>(bytes: &[u8]) -> [T; N] {
    array(|index| T::load(&bytes[index * T::BYTES..]))
}

#[inline(always)]
pub(super) fn store<T: Lane, const N: usize>(values: [T; N], bytes: &mut [u8]) {
    for (index, value) in values.into_iter().enumerate() {
        value.store(&mut bytes[index * T::BYTES..]);
    }
}

/// Loads lanes of type `T` into wider ones.
#[inline(always)]
pub(super) fn widen<T: Lane, Wider: Lane, const N: usize>(
    bytes: &[u8],
    signed: bool,
) -> [Wider; N] {
    let lanes = load::<T, N>(bytes);
    if signed {
        array(|index| Wider::wrap(lanes[index].signed()))
    } else {
        array(|index| Wider::wrap(lanes[index].unsigned()))
    }
}

/// Loads 4-bit lanes, the low half of each byte first.
#[inline(always)]
pub(super) fn widen_nibbles<const N: usize>(bytes: &[u8], signed: bool) -> [u8; N] {
    let sign = if signed { 8 } else { 0 };
    array(|index| ((bytes[index / 2] >> (index % 2 * 4) & 15) ^ sign).wrapping_sub(sign))
}
