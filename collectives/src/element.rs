use std::fmt;

use half::{bf16, f16};

/// A type of element that ranks can exchange and reduce.
pub trait Element: xpu_core::Pod + Send + Sync + private::Sealed {
    /// Its name at run time.
    const TYPE: DataType;
}

mod private {
    pub trait Sealed {}
}

macro_rules! elements {
    ($($variant:ident: $type:ident),*) => {
        /// The run-time name of an [`Element`].
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum DataType {
            $(#[doc = concat!("`", stringify!($type), "`")] $variant),*
        }

        impl DataType {
            /// Every type.
            pub const ALL: [Self; 6] = [$(Self::$variant),*];

            /// The bytes of one element.
            pub const fn size(self) -> usize {
                match self { $(Self::$variant => size_of::<$type>()),* }
            }
        }

        impl fmt::Display for DataType {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(match self { $(Self::$variant => stringify!($type)),* })
            }
        }

        $(
            impl private::Sealed for $type {}
            impl Element for $type {
                const TYPE: DataType = DataType::$variant;
            }
        )*
    };
}

elements!(F16: f16, Bf16: bf16, F32: f32, F64: f64, I32: i32, I64: i64);

/// How elements are combined.
///
/// Integers wrap, a NaN wins [`Max`](Self::Max) and [`Min`](Self::Min), and 16-bit floats are
/// combined in `f32` and rounded once.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// The sum.
    Sum,
    /// The largest.
    Max,
    /// The smallest.
    Min,
    /// The product.
    Product,
}

impl Reduction {
    /// Every reduction.
    pub const ALL: [Self; 4] = [Self::Sum, Self::Max, Self::Min, Self::Product];
}

impl fmt::Display for Reduction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(["sum", "max", "min", "product"][*self as usize])
    }
}
