//! The plain matrix product, which the BLAS and the built-in designs use.

use xpu_core::backend::Multiplier;
use xpu_core::kernel::{Corner, Factor, Strided, Tile};
use xpu_core::{DType, Queue, Result, bf16, kernel};

/// `c = a b`.
#[kernel]
pub fn matmul<T: Factor>(
    corner: Corner,
    a: Strided<T, 2>,
    b: Strided<T, 2>,
    c: &mut Tile<T::Sum, 32, 32>,
) {
    let mut sums = Tile::<T::Sum, 32, 32>::splat(0 as T::Sum);
    for k in (0..a.shape()[1]).step_by(64) {
        sums.add_product(&a.tile::<32, 64>([corner.y(), k]), &b.tile::<64, 32>([k, corner.x()]));
    }
    *c = sums;
}

/// What an NPU's backend offers the BLAS.
#[derive(Clone, Copy, Debug)]
pub struct ArrayMultiplier;

impl Multiplier for ArrayMultiplier {
    fn takes(&self) -> &'static str {
        "gemm and gemv in bf16 and i8"
    }

    fn accepts(&self, factors: DType, _: [usize; 3]) -> bool {
        matches!(factors, DType::Bf16 | DType::I8)
    }

    fn multiply(
        &self,
        queue: &Queue,
        factors: DType,
        shape: [usize; 3],
        a_and_b: [&[u8]; 2],
        sums: &mut [u8],
    ) -> Result<()> {
        match factors {
            DType::I8 => multiply::<i8>(queue, shape, a_and_b, sums),
            _ => multiply::<bf16>(queue, shape, a_and_b, sums),
        }
    }
}

fn multiply<T: Factor>(
    queue: &Queue,
    [m, n, k]: [usize; 3],
    [a, b]: [&[u8]; 2],
    sums: &mut [u8],
) -> Result<()> {
    let device = queue.device();
    let (a, b) = (
        device.upload::<T>(bytemuck::cast_slice(a))?,
        device.upload::<T>(bytemuck::cast_slice(b))?,
    );
    let mut c = device.zeros::<T::Sum>(m * n)?;
    matmul::launch::<T>(
        queue,
        [n, m],
        Strided::new(&a, [m, k])?,
        Strided::new(&b, [k, n])?,
        &mut c,
    )?;
    sums.copy_from_slice(bytemuck::cast_slice(&c.to_vec()?));
    Ok(())
}
