//! Each routine's positional arguments as a call of the Rust API. Arrays are bound in the order of
//! the arguments, so that the first bad one is reported. For real types, Hermitian means symmetric.

mod extensions;
mod level1;
mod level2;
mod level3;

pub use self::extensions::*;
pub use self::level1::*;
pub use self::level2::*;
pub use self::level3::*;
