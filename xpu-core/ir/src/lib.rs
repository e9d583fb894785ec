//! The typed form of a kernel, its passes, and its printer of C.
//!
//! A [`Builder`] checks types as it makes a [`Kernel`]: functions of structured [`Statement`]s over
//! trees of [`Expr`]. Methods, closures, iterators and enums are gone by then, so a target handles
//! only this core. [`passes`] simplifies a kernel, `Display` shows it, and [`c`] prints it for
//! OpenCL, CUDA and HIP. Programs get the IR of a `#[kernel]` from its `definition().ir(..)`.
//!
//! ```
//! use xpu_ir::{Builder, DType, Expr, Op, Passing, Position, Shape};
//!
//! let mut builder = Builder::new("double", Shape::Item, 256);
//! let output = builder.parameter("output", Passing::Reference { mutable: true }, DType::U32.into());
//! let index = builder.position(Position::Index);
//! let two = builder.operation(Op::Add, &[Expr::count(1), Expr::count(1)]);
//! let doubled = builder.operation(Op::Mul, &[index, two]);
//! builder.assign(output, doubled);
//! let mut kernel = builder.finish()?;
//! xpu_ir::passes::optimize(&mut kernel);
//! assert!(kernel.to_string().contains("*output = item.index() * 2u32;"));
//! assert!(xpu_ir::c::print(&kernel).text.contains("*output = xpu_index * 2u;"));
//! # Ok::<(), xpu_ir::Refusal>(())
//! ```

mod at_launch;
mod build;
pub mod c;
mod display;
mod dtype;
mod evaluate;
mod expr;
mod kernel;
mod literal;
mod operation;
pub mod passes;
mod statement;
mod subgroup;
mod tile;
mod types;

pub use at_launch::{Given, Launch};
pub use build::{Branch, Builder, Refusal};
pub use dtype::{DType, Element, UnknownDType, c32, c64};
pub use expr::{Expr, Kind, Position};
#[doc(hidden)]
pub use half::{bf16, f16};
pub use kernel::{
    Function, FunctionId, Kernel, Message, Passing, Shape, Site, SiteId, Space, Table, TableId,
    Variable, VariableId,
};
pub use literal::Literal;
pub use operation::{AtomicOp, Op, Reduction};
pub use statement::{Block, Effect, For, Items, Statement, Stepping};
pub use subgroup::{Lane, SubgroupOp};
pub use tile::{TileOp, sum_type};
pub use types::{Struct, Type, wide_alignment};
