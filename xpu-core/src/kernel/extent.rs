use std::fmt;

use crate::{Error, Result};

/// How many items or groups a launch has: a count, `[width, height]` or `[width, height, depth]`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Extent([i128; 3]);

impl Extent {
    /// The most items or groups in a launch, and elements in a kernel's buffer. Indices are `u32`,
    /// and a group may step a little past the end.
    pub const LIMIT: u32 = u32::MAX - 0xffff;

    /// Its sides, and their product.
    ///
    /// # Errors
    ///
    /// If it is past the limit. The message names `kernel`.
    pub fn checked(self, kernel: &str) -> Result<([u32; 3], u32)> {
        let within = |count: i128| u32::try_from(count).ok().filter(|&it| it <= Self::LIMIT);
        let count = self.0.iter().try_fold(1, |count, &side| {
            within(side).and_then(|_| within(i128::from(count) * side))
        });
        count.map(|count| (self.0.map(|side| side as u32), count)).ok_or_else(|| {
            Error::Invalid(format!(
                "`{kernel}` cannot be launched over {self}: a launch has \
                 from 0 to {} items or groups; split it",
                Self::LIMIT
            ))
        })
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [width, height, depth] = self.0;
        write!(f, "{width} x {height} x {depth}")
    }
}

macro_rules! from_counts {
    ($($ty:ty)*) => {$(
        impl From<$ty> for Extent {
            fn from(count: $ty) -> Self {
                [count, 1, 1].into()
            }
        }

        impl From<[$ty; 2]> for Extent {
            fn from([width, height]: [$ty; 2]) -> Self {
                [width, height, 1].into()
            }
        }

        impl From<[$ty; 3]> for Extent {
            fn from(sides: [$ty; 3]) -> Self {
                Self(sides.map(|side| side as i128))
            }
        }
    )*};
}

from_counts!(i32 u32 u64 usize);
