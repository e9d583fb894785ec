//! Plain descriptions of the few primitives that every routine comes down to.
//!
//! Nothing here is generic over the element type, and nothing depends on the device. A description
//! reaches an engine only after its arguments were checked and the empty cases were dealt with.

mod level3;
mod memory;
mod operand;

pub use level3::{Bias, Epilogue, Product, Transfer, Triangular};
pub use memory::Memory;
pub use operand::{Diagonal, Operand, Step, Storage, Structure, Triangle};
