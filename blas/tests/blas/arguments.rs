//! A bad argument is named, and nothing is written.

use xpu::{Architecture, Backend};
use xpu_blas::{
    Blas, Diagonal, Error, Layout, Matrix, MatrixMut, Result, Side, Triangle, Vector, VectorMut,
};

use crate::cases::{everywhere, on};

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T>, expected: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(expected), "{message}");
}

#[test]
fn errors_name_the_argument_and_leave_the_result_alone() {
    for blas in everywhere() {
        let (input, mut output) = (
            blas.device().upload(&[1.0_f32; 12]).unwrap(),
            blas.device().upload(&[5.0_f32; 12]).unwrap(),
        );
        let matrix =
            |rows, columns, ld| Matrix::new(&input, Layout::ColumnMajor, rows, columns, ld);
        let mut gemm = |a, b| blas.gemm(1.0, a, b, 0.0, MatrixMut::column_major(&mut output, 3, 3));
        let square = matrix(3, 3, 3);
        assert_fails(gemm(square, matrix(3, 3, 5)), "gemm: `b` needs 13 elements but has 12");
        assert_fails(
            gemm(matrix(3, 3, 2), square),
            "the leading dimension of `a` is 2; make it at least 3",
        );
        assert_fails(gemm(matrix(3, 0, 0), matrix(0, 3, 1)), "the leading dimension of `a` is 0");
        assert_fails(
            gemm(matrix(3, 4, 3), square),
            "`b` is 3 x 3, but the other arguments need 4 x 3",
        );
        assert_fails(gemm(matrix(3, 3, usize::MAX), square), "`a` needs");
        assert_fails(
            gemm(square.strided_batch(2, 3), square),
            "`a` is a batch of 2 in a call on 1",
        );

        let triangle = matrix(3, 4, 3).triangular(Triangle::Lower, Diagonal::Unit);
        assert_fails(
            blas.trsm(Side::Left, 1.0, triangle, MatrixMut::column_major(&mut output, 3, 3)),
            "`a` is 3 x 4, but it must be square",
        );
        let packed = Matrix::packed(&input, Layout::RowMajor, 5).symmetric(Triangle::Upper);
        let (x, y) = (Vector::strided(&input, 5, 1), VectorMut::strided(&mut output, 5, 1));
        assert_fails(blas.symv(1.0, packed, x, 0.0, y), "`a` needs 15 elements");
        let y = VectorMut::strided(&mut output, 3, 1);
        assert_fails(
            blas.gemv(1.0, square, Vector::strided(&input, 3, 0), 0.0, y),
            "`x` has increment 0",
        );
        assert_fails(
            blas.axpy(1.0, &input, VectorMut::strided(&mut output, 12, isize::MIN)),
            "`y` needs",
        );
        assert_fails(
            blas.copy(x, &mut output),
            "`y` has 12 elements, but the other arguments need 5",
        );
        assert_fails(
            blas.nrm2_into(x, output.slice_mut(..0).unwrap()),
            "`result` needs 1 elements",
        );
        assert_fails(square.block(1..4, 0..1), "is 3 x 3, so it has no part");
        assert_eq!(output.to_vec().unwrap(), [5.0; 12]);
    }
}

#[test]
fn the_items_of_a_result_may_interleave_but_not_overlap() {
    let blas = on(&xpu::open("cpu").unwrap());
    let (a, mut b) = (Matrix::column_major(&[1.0_f32; 4], 2, 2), [0.0; 16]);
    fn item(b: &mut [f32; 16]) -> MatrixMut<'_, f32> {
        MatrixMut::new(b, Layout::ColumnMajor, 2, 2, 4)
    }
    assert_fails(blas.omatcopy(1.0, a, item(&mut b).strided_batch(3, 2)), "items overlap");
    assert_fails(blas.omatcopy(1.0, a, item(&mut b).batch(&[3, 9, 0])), "items overlap");
    assert_fails(blas.omatcopy(1.0, a, item(&mut b).batch(&[0, 11])), "`b` needs 17 elements");
    let (top, _) = item(&mut b).split_at_row(1).unwrap();
    assert_fails(
        blas.omatcopy(1.0, a.block(0..1, 0..2).unwrap(), top.strided_batch(2, 1)),
        "cannot be a batch",
    );
    blas.omatcopy(1.0, a, item(&mut b).batch(&[10, 0, 8, 2])).unwrap();
    assert_eq!(b, [1.0; 16]);
}

#[test]
fn host_memory_is_refused_where_a_device_cannot_reach_it() {
    for blas in everywhere().iter().filter(|blas| !blas.device().is_host()) {
        assert_fails(blas.asum(&[1.0_f32; 3]), "`x` of asum");
    }
}

#[test]
fn a_device_without_f64_names_the_argument_that_needs_it() {
    let cpu = xpu::open("cpu").unwrap();
    let mut target = cpu.info().clone();
    target.capabilities.f64 = false;
    let error =
        Blas::sources(&cpu.queue(), &target, |blas| blas.scal(2.0, &mut [1.0_f64])).unwrap_err();
    assert!(matches!(error, Error::NoDouble { routine: "scal", argument: "x", .. }), "{error}");
    assert_fails(
        Blas::sources(&cpu.queue(), &target, |blas| blas.dsdot(&[1.0], &[1.0]).map(drop)),
        "f64",
    );
}

#[test]
fn the_kernels_for_warps_compile_without_a_card() {
    let cpu = xpu::open("cpu").unwrap();
    let mut target = cpu.info().clone();
    target.backend = Backend::Cuda;
    target.capabilities.architecture = Architecture::Nvidia(90);
    target.capabilities.max_group_size = 1024;
    let (a, mut x) = (vec![0.0_f32; 100], [0.0; 10]);
    let triangle = Matrix::row_major(&a, 10, 10).triangular(Triangle::Lower, Diagonal::NonUnit);
    let calls =
        |blas: &Blas| blas.trsv(triangle, &mut x).and_then(|()| blas.trmv(triangle, &mut x));
    let sources = Blas::sources(&cpu.queue(), &target, calls).unwrap();
    assert_eq!(sources.len(), 2);
    for source in sources {
        match xpu::backends::cuda::compile(&source, 90) {
            Err(error @ xpu::Error::Compile { .. }) => panic!("{error}"),
            Err(missing) => return xpu::testing::skip("nvrtc", missing),
            Ok(image) => assert!(!image.is_empty()),
        }
    }
}
