//! The kernels of cards that may be absent, through their own compiler.
//!
//! They have a process of their own, since some builds of ROCm cannot share one with OpenCL.

use xpu::backends::{cuda, hip};
use xpu::{Architecture, DeviceInfo};
use xpu_blas::{
    Blas, Diagonal, Element, Entry, Epilogue, Gives, IntegerUnits, Matrix, MatrixMut, Output, Side,
    Stored, Target, Triangle, bf16, c64, f8e4m3, f16,
};

/// The names of the programs for a large trmm, each of which must compile.
fn compiled<T: Entry>(target: Target, plain: bool) -> Option<Vec<String>> {
    let (host, n) = (xpu::open("cpu").unwrap(), 1024);
    let (a, mut b) = (host.zeros::<T>(n * n).unwrap(), host.zeros::<T>(n * n).unwrap());
    let a = Matrix::column_major(&a, n, n).triangular(Triangle::Upper, Diagonal::Unit);
    let sources = Blas::sources(&host.queue(), &target.info(), |blas| {
        blas.set_plain_arithmetic(plain);
        blas.trmm(Side::Left, T::Wide::from_c64(c64::ONE), a, MatrixMut::column_major(&mut b, n, n))
    });
    names_if_compiled(&target.info(), sources.unwrap().split_off(1))
}

fn names_if_compiled(card: &DeviceInfo, sources: Vec<xpu::Source>) -> Option<Vec<String>> {
    for source in &sources {
        let (compiler, image) = match &card.capabilities.architecture {
            Architecture::Nvidia(generation) => ("nvrtc", cuda::compile(source, *generation)),
            Architecture::Amd(chip) => ("hiprtc", hip::compile(source, chip)),
            other => panic!("no compiler for {other:?}"),
        };
        match image {
            Ok(image) => assert!(!image.is_empty()),
            Err(error @ xpu::Error::Unsupported { .. }) => {
                xpu::testing::skip(compiler, error);
                return None;
            }
            Err(error) => panic!("{error}"),
        }
    }
    Some(sources.into_iter().map(|source| source.name).collect())
}

#[test]
fn tensor_core_kernels_compile_for_hopper_and_ampere() {
    let Some(names) = compiled::<f32>(Target::Hopper, false) else { return };
    assert_eq!(names, ["pack_f32", "hopper_f32", "portable_f32"]);
    assert_eq!(compiled::<f64>(Target::Hopper, false).unwrap()[1], "hopper_f64");
    assert_eq!(compiled::<bf16>(Target::Hopper, false).unwrap()[1], "hopper_bf16");
    assert_eq!(compiled::<f32>(Target::Ampere, false).unwrap()[1], "mma_f32");
    assert_eq!(compiled::<f64>(Target::Ampere, false).unwrap()[1], "mma_f64");
    assert_eq!(compiled::<f32>(Target::Hopper, true).unwrap(), ["portable_f32"]);
}

/// Checks that a thin product takes the direct kernel on a matrix unit, and that this compiles.
fn thin_product_compiles<A: Stored, C: Output>(card: &DeviceInfo)
where
    (A, A): Gives<C>,
{
    let (host, [m, n, k]) = (xpu::open("cpu").unwrap(), [1000, 16, 2000]);
    let a = vec![A::zeroed(); m * k];
    let mut c = host.zeros::<C>(m * n).unwrap();
    let sources = Blas::sources(&host.queue(), card, |blas| {
        let (left, right) = (Matrix::row_major(&a[..], m, k), Matrix::row_major(&a[..], k, n));
        let (one, c) = (C::Factor::from_c64(c64::ONE), MatrixMut::column_major(&mut c, m, n));
        blas.gemm_mixed::<A, A, C>(one, left, right, one, c, Epilogue::default())
    });
    let sources = sources.unwrap();
    assert!(sources[0].text.contains("#define PLAIN_UNIT 0"), "{}", sources[0].name);
    names_if_compiled(card, sources);
}

#[test]
fn the_matrix_units_of_turing_ampere_and_ada_are_used() {
    let card = |generation, shared_memory: u32| {
        let mut card = Target::Ampere.info();
        card.capabilities.architecture = Architecture::Nvidia(generation);
        card.capabilities.dynamic_shared_memory = shared_memory << 10;
        card
    };
    thin_product_compiles::<f16, f16>(&card(75, 64));
    thin_product_compiles::<i8, i32>(&card(75, 64));
    thin_product_compiles::<f64, f64>(&card(80, 163));
    thin_product_compiles::<f8e4m3, bf16>(&card(89, 99));
}

#[test]
fn the_matrix_units_of_cdna_are_used() {
    thin_product_compiles::<bf16, f32>(&Target::Hip.info());
    thin_product_compiles::<f32, f32>(&Target::Hip.info());
    thin_product_compiles::<f64, f64>(&Target::Hip.info());
}

#[test]
fn the_kernels_of_residues_compile_for_hopper_and_ampere() {
    fn compiled<T: xpu_blas::Field>(target: Target) -> Option<Vec<String>> {
        let (host, n) = (xpu::open("cpu").unwrap(), 256);
        let (a, mut c) = (host.zeros::<T>(n * n).unwrap(), host.zeros::<T>(n * n).unwrap());
        let a = Matrix::column_major(&a, n, n);
        let sources = Blas::sources(&host.queue(), &target.info(), |blas| {
            blas.set_integer_units(IntegerUnits::Always);
            blas.gemm(T::ONE, a, a, T::ZERO, MatrixMut::column_major(&mut c, n, n))
        });
        names_if_compiled(&target.info(), sources.unwrap())
    }
    let Some(names) = compiled::<f64>(Target::Hopper) else { return };
    assert_eq!(names[..4], ["split_f64", "split_f64", "bytes_hopper_f64", "join_f64"]);
    assert_eq!(compiled::<c64>(Target::Ampere).unwrap()[2], "bytes_mma_c64");
}

#[test]
fn the_portable_kernel_compiles_for_hip() {
    let Some(names) = compiled::<f32>(Target::Hip, false) else { return };
    assert_eq!(names, ["portable_f32"]);
    assert_eq!(compiled::<bf16>(Target::Hip, false).unwrap(), ["portable_bf16"]);
}

#[test]
fn the_solvers_kernels_compile_for_hopper() {
    fn panel<T: xpu_blas::Field>(rows: usize) -> Option<Vec<String>> {
        let host = xpu::open("cpu").unwrap();
        let mut a = host.zeros::<T>(rows * 4).unwrap();
        let sources = Blas::sources(&host.queue(), &Target::Hopper.info(), |blas| {
            blas.getrf(MatrixMut::column_major(&mut a, rows, 4), &mut [0; 4][..])
        });
        names_if_compiled(&Target::Hopper.info(), sources.unwrap())
    }
    let Some(names) = panel::<f32>(8192) else { return };
    assert_eq!(names, ["cluster_panel_f32"]);
    assert_eq!(panel::<c64>(100).unwrap(), ["cluster_panel_c64"]);

    fn bands<T: xpu_blas::Field>() -> Vec<String> {
        let host = xpu::open("cpu").unwrap();
        let mut a = host.zeros::<T>(16).unwrap();
        let sources = Blas::sources(&host.queue(), &Target::Hopper.info(), |blas| {
            blas.getrf_unpivoted(MatrixMut::column_major(&mut a, 4, 4))?;
            blas.potrf(MatrixMut::column_major(&mut a, 4, 4).hermitian(Triangle::Lower))
        });
        names_if_compiled(&Target::Hopper.info(), sources.unwrap()).unwrap()
    }
    assert_eq!(bands::<f32>(), ["tile_band_f32"; 2]);
    assert_eq!(bands::<f64>(), ["tile_band_f64"; 2]);
}
