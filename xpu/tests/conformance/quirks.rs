//! The faults of drivers that are not here, put on those that are by `backends/tests/mocks`.

use std::time::{Duration, Instant};

use xpu::prelude::*;
use xpu::{Backend, DeviceKind, primitives};

use crate::drivers::{build_library, entry_points, stub_text};
use crate::support::{Stepper, is_child, random_words, run_in_child};

/// Runs `check` on an OpenCL CPU behind the mock, in a process for each of `cases`.
#[track_caller]
fn behind_the_mock(cases: &[&[(&str, &str)]], check: impl Fn(&Device) -> xpu::Result<()>) {
    if is_child() {
        return check(&xpu::default_device().unwrap()).unwrap_or_else(|error| panic!("{error}"));
    }
    let devices = xpu::testing::devices_of(Backend::OpenCl);
    let Some(device) = devices.iter().find(|device| device.info().kind == DeviceKind::Cpu) else {
        return xpu::testing::skip("an OpenCL CPU", "the mock stands in front of one");
    };
    let folder = tempfile::tempdir().unwrap();
    let text = include_str!("../../../backends/tests/mocks/opencl.rs");
    let Some(mock) = build_library(folder.path(), "quirks", text) else {
        return xpu::testing::skip("rustc", "the mock was not built");
    };
    let selector = device.selector().to_string();
    for case in cases {
        let mut variables: Vec<_> = case.iter().map(|(name, it)| (*name, it.as_ref())).collect();
        variables.push(("OPENCL_DYLIB_PATH", mock.as_os_str()));
        variables.push(("XPU_DEVICE", selector.as_ref()));
        run_in_child(&variables);
    }
}

#[test]
fn group_kernels_are_shaped_by_the_limit_of_a_demanding_kernel() {
    behind_the_mock(&[&[("MOCK_GROUP", "128")]], |device| {
        let capabilities = device.capabilities();
        assert!(capabilities.max_group_size == 128 && capabilities.largest_group() > 128);
        let values: Vec<u32> = random_words(1, 5000).iter().map(|word| word % 100).collect();
        let mut sums = device.zeros(values.len())?;
        primitives::inclusive_sum(&device.queue(), &device.upload(&values)?, &mut sums)?;
        assert_eq!(sums.to_vec()?[4999], values.iter().sum::<u32>());
        Ok(())
    });
}

const WIDE: u32 = 256;

#[kernel(group_size = WIDE)]
fn wide(group: Group, size: &mut [u32]) {
    for _ in group.items(0..1) {
        size[0] = group.size();
    }
}

#[test]
fn a_simple_kernel_may_still_have_the_largest_group() {
    let mut info =
        xpu::DeviceInfo::new(xpu::Selector::new(Backend::OpenCl, 0), DeviceKind::Gpu, "");
    info.capabilities.max_group_size = WIDE / 2;
    assert!(wide::definition().source(&info).is_err());
    info.capabilities.max_simple_group_size = Some(WIDE);
    wide::definition().source(&info).unwrap();
}

#[test]
#[cfg(feature = "blas")]
fn the_blas_fits_each_kernel_to_its_own_limit() {
    use xpu::blas::{Blas, Diagonal, Matrix, MatrixMut, Side, Triangle};

    const N: usize = 70;
    behind_the_mock(&[&[("MOCK_GROUP", "32"), ("MOCK_SPARES_PROBE", "1")]], |device| {
        let blas = Blas::new(&device.queue())?;
        let ones = device.upload(&[1.0_f32; N * N])?;
        let (matrix, x) = (Matrix::column_major(&ones, N, N), ones.slice(..N)?);
        let lower = matrix.triangular(Triangle::Lower, Diagonal::Unit);
        let (mut y, mut c) = (device.zeros::<f32>(N)?, device.zeros::<f32>(N * N)?);
        blas.axpy(2.0, x, &mut y)?;
        blas.gemv(1.0, matrix, x, 1.0, &mut y)?;
        assert_eq!(blas.dot(x, &y)?, (N * (N + 2)) as f32);
        blas.trsv(lower, &mut y)?;
        assert_eq!(y.to_vec()?, [&[N as f32 + 2.0][..], &[0.0; N - 1]].concat());
        blas.omatcopy(3.0, matrix, MatrixMut::column_major(&mut c, N, N))?;
        blas.ger(1.0, x, x, MatrixMut::column_major(&mut c, N, N))?;
        blas.gemm(1.0, matrix, matrix, 1.0, MatrixMut::column_major(&mut c, N, N))?;
        blas.trsm(Side::Left, 1.0, lower, MatrixMut::column_major(&mut c, N, N))?;
        assert!(c.to_vec()? == [&[N as f32 + 4.0][..], &[0.0; N - 1]].concat().repeat(N));
        Ok(())
    });
}

#[test]
#[cfg(feature = "blas")]
fn the_solvers_fit_each_kernel_to_its_own_limit() {
    use xpu::blas::{Blas, MatrixMut};

    const N: usize = 70;
    behind_the_mock(&[&[("MOCK_GROUP", "32"), ("MOCK_SPARES_PROBE", "1")]], |device| {
        let blas = Blas::new(&device.queue())?;
        // The product of a lower and an upper triangle of ones.
        let product = Vec::from_iter((0..N * N).map(|at| (at / N).min(at % N) as f32 + 1.0));
        let (mut a, mut b) = (device.upload(&product)?, device.upload(&product)?);
        let mut pivots = device.zeros(N)?;
        blas.getrf(MatrixMut::column_major(&mut a, N, N), &mut pivots)?;
        blas.getrf_unpivoted(MatrixMut::column_major(&mut b, N, N))?;
        assert!(a.to_vec()? == [1.0; N * N] && b.to_vec()? == [1.0; N * N]);
        Ok(())
    });
}

#[test]
fn bad_timestamps_give_way_to_the_hosts_clock() {
    let cases = ["true", "zero", "slow", "fast", "erratic"].map(|it| [("MOCK_CLOCK", it)]);
    behind_the_mock(&cases.each_ref().map(|case| &case[..]), |device| {
        let (queue, pause) = (device.queue(), Duration::from_millis(20));
        for _ in 0..2 {
            let start = Instant::now();
            let elapsed = queue.time(|| queue.finish().map(|()| std::thread::sleep(pause)))?;
            // The host saw the first marker end before the pause, and the second begin after it.
            assert!(elapsed >= pause * 3 / 4 && elapsed <= start.elapsed() * 5 / 4, "{elapsed:?}");
        }
        Ok(())
    });
}

#[test]
fn a_broken_fill_gives_way_to_copies() {
    behind_the_mock(&[&[("MOCK_FILL", "1")]], |device| {
        let mut buffer = device.zeros::<u32>(100_000)?;
        device.queue().fill(buffer.slice_mut(1..3)?, 7)?;
        assert!(buffer.to_vec()? == [&[0, 7, 7][..], &[0; 99_997]].concat());
        Ok(())
    });
}

#[kernel]
fn square(_corner: Corner, a: Strided<f32, 2>, b: &mut Tile<f32, 16, 16>) {
    let a = a.tile::<16, 16>([0, 0]);
    *b = a.product(&a);
}

#[test]
fn a_wrong_matrix_unit_gives_way_to_plain_arithmetic() {
    behind_the_mock(&[&[("MOCK_MFMA", "1"), ("XPU_KERNEL_CACHE", "off")]], |device| {
        let log = tempfile::NamedTempFile::new().unwrap();
        tracing_subscriber::fmt().with_writer(log.reopen().unwrap()).init();
        let (a, mut b) = (device.upload(&[3.0; 256])?, device.zeros(256)?);
        square::launch(&device.queue(), [16, 16], Strided::new(&a, [16, 16])?, &mut b)?;
        assert_eq!(b.to_vec()?, [144.0; 256]);
        let log = std::fs::read_to_string(log).unwrap();
        assert!(log.contains("a product is wrong"), "{log}");
        Ok(())
    });
}

#[test]
fn a_card_that_refuses_machine_code_gets_ptx() {
    if is_child() {
        let image = xpu::open("cuda:0").unwrap().compile(&Stepper::source()).unwrap().image();
        return assert!(String::from_utf8(image.unwrap()).unwrap().contains(".target sm_10"));
    }
    if let Err(missing) = xpu::backends::cuda::compile(&Stepper::source(), 103) {
        return xpu::testing::skip("nvrtc", missing);
    }
    let own = include_str!("../../../backends/tests/mocks/cuda.rs");
    let mut others = entry_points();
    others.retain(|name| !own.contains(&format!("fn {name}(")));
    let folder = tempfile::tempdir().unwrap();
    let text = own.to_owned() + &stub_text(&others, 0);
    let Some(mock) = build_library(folder.path(), "cuda", &text) else {
        return xpu::testing::skip("rustc", "the mock was not built");
    };
    run_in_child(&[("XPU_CUDA", mock.as_os_str()), ("XPU_KERNEL_CACHE", "off".as_ref())]);
}
