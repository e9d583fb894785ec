//! The C library's generators, as glibc has them, so that inputs match the originals'.

/// `rand()`.
#[derive(Debug, Clone)]
pub struct Rand {
    /// The last 31 terms of `r[i] = r[i - 31] + r[i - 3]`, oldest first.
    terms: [u32; 31],
    used: usize,
}

impl Rand {
    /// `RAND_MAX`.
    pub const MAX: u32 = i32::MAX as u32;

    /// As after `srand(seed)`. A program that never calls it has seed 1.
    pub fn new(seed: u32) -> Self {
        let mut terms = [seed.max(1); 31];
        for index in 1..31 {
            let previous = i64::from(terms[index - 1] as i32);
            terms[index] = (16807 * previous).rem_euclid(Self::MAX.into()) as u32;
        }
        terms.rotate_left(3);
        let mut generator = Self { terms, used: 31 };
        (0..10).for_each(|_| generator.advance());
        generator
    }

    /// The next value, from 0 to [`MAX`](Self::MAX).
    #[inline]
    pub fn draw(&mut self) -> u32 {
        if self.used >= 31 {
            self.advance();
            self.used = 0;
        }
        self.used += 1;
        self.terms[self.used - 1] >> 1
    }

    /// `(float) rand() / RAND_MAX`.
    #[inline]
    pub fn unit(&mut self) -> f32 {
        self.draw() as f32 / Self::MAX as f32
    }

    fn advance(&mut self) {
        for index in 0..31 {
            self.terms[index] = self.terms[index].wrapping_add(self.terms[(index + 28) % 31]);
        }
    }
}

/// `lrand48()`.
#[derive(Debug, Clone)]
pub struct Rand48(u64);

impl Rand48 {
    /// As after `srand48(seed)`.
    pub fn new(seed: u32) -> Self {
        Self(u64::from(seed) << 16 | 0x330E)
    }

    /// The next value, from 0 to [`Rand::MAX`].
    #[inline]
    pub fn draw(&mut self) -> u32 {
        self.0 = self.0.wrapping_mul(0x5_DEEC_E66D).wrapping_add(11) & ((1 << 48) - 1);
        (self.0 >> 17) as u32
    }

    /// `(float) lrand48() / (float) INT_MAX`.
    #[inline]
    pub fn unit(&mut self) -> f32 {
        self.draw() as f32 / Rand::MAX as f32
    }
}
