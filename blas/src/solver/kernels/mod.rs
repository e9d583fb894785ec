//! The solvers' own kernels. All but the smallest part of the arithmetic is in the BLAS's products.
//!
//! An element is `[T; P]`: one real part, or a real and an imaginary one.

mod block;
mod border;
mod number;
mod panel;
mod precision;
mod rows;

use xpu_core::kernel::PerDevice;
use xpu_core::kernel_struct;

pub(super) use self::block::{BLOCK, factor_block};
pub(super) use self::border::{BORDER, CORNER, factor_border};
pub(super) use self::panel::factor_panel;
pub(super) use self::precision::{Lines, convert};
pub(super) use self::rows::{
    MOVED_ELEMENTS, Moves, SWAPPED_COLUMNS, Swaps, move_rows, set_diagonal_to_one, swap_at_once,
    swap_in_turn,
};

/// 1 on the CPU. A kernel that only GPUs run returns at once there, and so costs no build time.
const ON_HOST: PerDevice = PerDevice::new(1, 0);

/// Element `(i, j)` of matrix `b` is at `i * down + j * across + b * stride`.
#[kernel_struct]
pub(super) struct Shape {
    pub(super) rows: u32,
    pub(super) columns: u32,
    pub(super) down: u32,
    pub(super) across: u32,
    pub(super) stride: u32,
}
