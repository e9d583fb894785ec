//! The kernels of cards that may be absent, through their own compiler.

use xpu::backends::cuda;
use xpu_blas::{Blas, Diagonal, Matrix, MatrixMut, Scalar, Side, Target, Triangle, bf16, c64};

/// The names of the programs for a large trmm, each of which must compile.
fn compiled<T: Scalar>(target: Target, capability: u32, plain: bool) -> Option<Vec<String>> {
    let (host, n) = (xpu::open("cpu").unwrap(), 1024);
    let (a, mut b) = (host.zeros::<T>(n * n).unwrap(), host.zeros::<T>(n * n).unwrap());
    let a = Matrix::column_major(&a, n, n).triangular(Triangle::Upper, Diagonal::Unit);
    let sources = Blas::sources(&host.queue(), &target.info(), |blas| {
        blas.set_plain_arithmetic(plain);
        blas.trmm(Side::Left, T::Wide::from_c64(c64::ONE), a, MatrixMut::column_major(&mut b, n, n))
    });
    let sources = sources.unwrap().split_off(1);
    for source in &sources {
        match cuda::compile(source, capability) {
            Ok(image) => assert!(!image.is_empty()),
            Err(error @ xpu::Error::Unsupported { .. }) => {
                xpu::testing::skip("nvrtc", error);
                return None;
            }
            Err(error) => panic!("{error}"),
        }
    }
    Some(sources.into_iter().map(|source| source.name).collect())
}

#[test]
fn tensor_core_kernels_compile_for_hopper_and_ampere() {
    let Some(names) = compiled::<f32>(Target::Hopper, 90, false) else { return };
    assert_eq!(names, ["pack_f32", "hopper_f32", "portable_f32"]);
    assert_eq!(compiled::<f64>(Target::Hopper, 90, false).unwrap()[1], "hopper_f64");
    assert_eq!(compiled::<bf16>(Target::Hopper, 90, false).unwrap()[1], "hopper_bf16");
    assert_eq!(compiled::<f32>(Target::Ampere, 80, false).unwrap()[1], "mma_f32");
    assert_eq!(compiled::<f64>(Target::Ampere, 80, false).unwrap()[1], "mma_f64");
    assert_eq!(compiled::<f32>(Target::Hopper, 90, true).unwrap(), ["portable_f32"]);
}
